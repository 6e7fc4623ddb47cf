"""Send a made-up claim and its outcome through a live stack, check where they should arrive, and remove them."""

import secrets
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import date, timedelta
from functools import partial
from itertools import islice
from typing import Any

import msgspec
from botocore.exceptions import BotoCoreError, ClientError

from precedent.claims.problems import PrecedentError
from precedent.cloud import deployment, names
from precedent.cloud.connections import client
from precedent.cloud.requests import Command, Trace

POLLS = 28  # for each step: about three minutes
_DEAD_LETTERS = "Run `precedent dead-letters list`, and read the {}'s log. Timeouts there mean a missing VPC endpoint."


@dataclass(frozen=True)
class Step:
    name: str
    problem: str = ""  # what is wrong, and how to mend it


class SmokeTest:
    def __init__(self, stack: deployment.Deployment, *, as_job: bool = False) -> None:
        self._stack, self._as_job, self._began = stack, as_job, time.time()
        self.org, self._patient = (
            names.SMOKE_TEST + secrets.token_hex(4).upper(),
            f"NOBODY{secrets.token_hex(6).upper()}",
        )
        day = date.today() - timedelta(2)
        line = {"line_number": 1, "procedure_code": "99213", "billed_amount": 100, "service_date": day}
        self._claim: dict[str, Any] = {
            **dict.fromkeys(("claim_id", "provider_org_id", "payer_id"), self.org),
            "patient_id": self._patient,
            "submitted_date": day,
            "diagnosis_codes": ["I10"],
            "lines": [line],
        }

    def run(self) -> Iterator[Step]:
        """It stops at the first step that fails, and then removes whatever was stored."""
        yield (reached := _step("The admin function reaches the stores and the index", self._reach))
        if reached.problem:
            return
        try:
            for name, act in (
                ("A submitted claim is decided", self._submit),
                ("Its outcome is stored, and indexed if there is a model", self._adjudicate),
                ("The functions write logs, with no patient data", self._read_logs),
            ):
                yield (step := _step(name, act))
                if step.problem:
                    break
        finally:
            removed = _step("The claim is removed", self._remove)
        yield removed

    def _reach(self) -> None:
        self._trace()

    def _submit(self) -> None:
        self._send(names.SUBMITTED, self._claim)
        _wait(lambda: self._trace().decided, f"No decision was stored. {_DEAD_LETTERS.format('scorer')}")
        if missing := set(self._trace().degraded) - {"model"}:  # which is being rebuilt after an upgrade
            raise PrecedentError(
                f"It was decided without {', '.join(sorted(missing))}. See docs/operations/runbook.md#degraded."
            )

    def _adjudicate(self) -> None:
        paid = {"line_status": "paid", "adjudicated_date": date.today() - timedelta(1), "paid_amount": 100}
        self._send(names.ADJUDICATED, self._claim | {"lines": [self._claim["lines"][0] | paid]})
        _wait(lambda: self._trace().resolved, f"The outcome was not stored. {_DEAD_LETTERS.format('learner')}")
        _wait(
            lambda: self._trace().indexed is not False,
            "A search does not find it. See docs/operations/runbook.md#the-index.",
        )

    def _read_logs(self) -> None:
        for function, metric in (("scorer", "Scored"), ("learner", "Outcomes")):
            group = self._stack.outputs[f"{function.title()}Logs"]
            _wait(
                partial(self._logged, group, metric),
                f"The {function} wrote no metrics to {group}, so its alarms cannot fire. "
                "Check that the logs key is enabled, and that no policy denies it to the function's role.",
            )
            if self._logged(group, self._patient):
                raise PrecedentError(
                    f"{group} holds the patient's id. Turn off any debug logging, and delete the group's streams."
                )

    def _remove(self) -> None:
        line = ["forget", "--org", self.org, "--yes"]
        command = Command(deployment.new_id(), [line], user=self._stack.caller())
        try:
            answer = None if self._as_job else self._stack.run(command)
            if not answer or answer.needs_job:
                answer = self._stack.run_job(command)
            if answer.status or self._trace().stored:
                raise PrecedentError(answer.stderr.decode().strip() or "It is still stored.")
        except PrecedentError as error:
            raise PrecedentError(f"{error} Run: precedent {' '.join(line)} --as-job") from None

    def _send(self, detail_type: str, claim: dict[str, Any]) -> None:
        entry = {
            "Source": "precedent.smoke-test",
            "DetailType": detail_type,
            "EventBusName": self._stack.outputs["Bus"],
        }
        answer = client("events").put_events(Entries=[entry | {"Detail": msgspec.json.encode(claim).decode()}])
        if code := answer["Entries"][0].get("ErrorCode"):
            raise PrecedentError(f"The bus refused the event with {code}. Check the bus's key and its policy.")

    def _trace(self) -> Trace:
        answer = self._stack.ask_admin({"trace": self.org})
        if cause := answer.get("postponed"):
            raise PrecedentError(f"{cause} See docs/operations/runbook.md#the-index.")
        return msgspec.convert(answer, Trace)

    def _logged(self, group: str, word: str) -> bool:
        since = int(1000 * (self._began - 60))  # this machine's clock may be fast
        pages = client("logs").get_paginator("filter_log_events")
        return any(page["events"] for page in pages.paginate(logGroupName=group, startTime=since, filterPattern=word))


def _step(name: str, act: Callable[[], None]) -> Step:
    try:
        act()
    except PrecedentError as error:
        return Step(name, str(error))
    except (BotoCoreError, ClientError) as error:
        return Step(name, f"{error} Check that you have the stack's OperatorPolicy.")
    return Step(name)


def _wait(holds: Callable[[], bool], problem: str) -> None:
    if not any(holds() for _ in islice(deployment.polls(), POLLS)):
        raise PrecedentError(problem)
