"""A deployed stack, as an operator's machine reaches it: through S3, SQS and the admin function."""

import json
import secrets
import time
from collections.abc import Iterable, Iterator
from typing import Any

import boto3
import msgspec
from botocore.config import Config

from precedent.claims.problems import PrecedentError
from precedent.claims.readers.reading import Reading
from precedent.cloud import names, parts
from precedent.cloud.bucket import Bucket
from precedent.cloud.connections import client
from precedent.cloud.requests import Answer, Command
from precedent.engine.decision import Decision
from precedent.engine.progress import Progress

PATIENCE = 7 * names.LONGEST_RUN  # seconds with no progress: longer than a queue hides a part, and than all its retries
_JOB_PATIENCE = 1200  # seconds for Glue to start its workers and install our wheels
_ENDED = ("SUCCEEDED", "FAILED", "STOPPED", "TIMEOUT", "ERROR", "EXPIRED")
# A command may run for 15 minutes, and is not always safe to repeat.
_ONCE = Config(read_timeout=910, tcp_keepalive=True, retries={"total_max_attempts": 1})


def new_id() -> str:
    return secrets.token_hex(16)


class Deployment:
    def __init__(self, name: str) -> None:
        [stack] = client("cloudformation").describe_stacks(StackName=name)["Stacks"]
        self.name, self.outputs = name, {x["OutputKey"]: x["OutputValue"] for x in stack.get("Outputs", ())}
        if "AdminFunction" not in self.outputs:
            raise PrecedentError(f"{name} is not a Precedent service stack. Give its name without `-data`.")
        self.work = Bucket(self.outputs["WorkBucket"])

    def caller(self) -> str:
        return client("sts").get_caller_identity()["Arn"]

    def load(self, order: parts.Order, readings: Iterable[Reading], progress: Progress) -> parts.Report:
        """Send claims the way that those of a file in the inbox go, and wait for the report."""
        sent, done, since = parts.send(self.work, order, readings), 0, time.monotonic()
        for _ in polls():
            if report := self._take(order.id, parts.Report):
                break
            if (now := len(list(self.work.keys(f"{names.RESULTS}{order.id}/")))) > done:
                done, since = now, time.monotonic()
                progress("Working on the stack", done / sent)
            elif time.monotonic() > since + PATIENCE:
                raise PrecedentError(f"Only {done} of {sent} parts were done. See `precedent dead-letters list`.")
        return report

    def release(self, given: parts.ReleaseOrder) -> parts.ReleaseReport:
        self.work.put(f"{names.PARTS}{given.order.id}/{parts.RELEASE}", given)
        started = time.monotonic()
        for _ in polls():
            if report := self._take(given.order.id, parts.ReleaseReport):
                break
            if time.monotonic() > started + PATIENCE:
                raise PrecedentError("The stack did not answer. See `precedent dead-letters list`.")
        return report

    def decisions(self, order: parts.Order) -> Iterator[Decision]:
        key = names.ANSWERS + order.id + parts.DECISIONS
        yield from map(msgspec.json.Decoder(Decision).decode, self.work.open(key)["Body"].iter_lines(1 << 20))
        self.work.delete(key)

    def run(self, command: Command) -> Answer:
        self.work.put(names.COMMANDS + command.id, command)
        if cause := self.ask_admin({"command": command.id}).get("postponed"):
            raise PrecedentError(cause)
        return self._take(command.id, Answer)

    def run_job(self, command: Command) -> Answer:
        self.work.put(names.JOBS + command.id, command)
        job, started = f"{self.name}-{names.ON_REQUEST}", time.monotonic()
        about: dict[str, str] = {}
        for _ in polls():
            if answer := self._take(command.id, Answer):
                break
            if about.get("JobRunState") in _ENDED:
                cause = about.get("ErrorMessage", "It was stopped.")
                raise PrecedentError(f"The run {about['Id']} of the Glue job {job} gave no answer. {cause}")
            if run_id := self.work.read(names.RUNS + command.id):
                about = client("glue").get_job_run(JobName=job, RunId=run_id.decode())["JobRun"]
            elif time.monotonic() > started + _JOB_PATIENCE:
                raise PrecedentError(
                    f"The Glue job {job} has not begun the command. If the job-quota alarm is on, it will begin once "
                    "there is room. Otherwise read the job's latest run in Glue, and `precedent dead-letters list`."
                )
        return answer

    def ask_admin(self, event: dict[str, Any]) -> dict[str, Any]:
        function = boto3.client("lambda", config=_ONCE)
        response = function.invoke(FunctionName=self.outputs["AdminFunction"], Payload=json.dumps(event))
        if "FunctionError" in response:
            raise PrecedentError("The admin function crashed, or ran out of time or memory. Try again with --as-job.")
        if cause := (answer := json.load(response["Payload"])).get("error"):
            raise PrecedentError(f"The admin function failed: {cause}")
        return answer

    def _take(self, request_id: str, kind: Any) -> Any:
        if found := self.work.get(names.ANSWERS + request_id, kind):
            self.work.delete(names.ANSWERS + request_id)
        return found


def polls() -> Iterator[None]:
    pause = 0.2
    while True:
        yield
        time.sleep(pause := min(1.5 * pause, 10))
