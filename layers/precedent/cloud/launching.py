"""Start a run of the Glue job for each request, ask for the monthly training, and count the runs that fail."""

import os

from botocore.exceptions import ClientError

from precedent.cloud import names
from precedent.cloud.bucket import work
from precedent.cloud.connections import client
from precedent.cloud.job_sizes import worker_for
from precedent.cloud.messages import Message
from precedent.cloud.requests import training
from precedent.cloud.telemetry import count, logger
from precedent.stores.aws.retrying import Throttled


def launch(messages: list[Message]) -> None:
    for event in (message.event for message in messages):
        if event["source"] == "aws.s3":
            _start(event["detail"]["object"]["key"])
        elif event["source"] == "aws.glue":
            logger.error("A job failed", extra={"job": event["detail"]["jobName"], "run": event["detail"]["jobRunId"]})
            count(f"JobsFailed.{event['detail']['jobName'].rpartition('-')[2]}")
        else:
            request = training(f"monthly-{event['time'][:7]}")
            work().put(names.JOBS + request.id, request)


def _start(key: str) -> None:
    """A repeated event may start a second run, which ends as soon as it finds the request taken."""
    request_id = key.partition("/")[2]
    if work().read(names.RUNS + request_id):
        return
    worker = worker_for(int(work().read(names.HISTORY_SIZE) or 0), is_refresh=request_id.startswith(names.REFRESH_JOB))
    try:
        client("glue").start_job_run(
            JobName=f"{os.environ[names.STACK]}-{names.ON_REQUEST}",
            Arguments={f"--{names.JOB}": key},
            WorkerType=worker.name,
            NumberOfWorkers=2,
        )
    except ClientError as error:
        if error.response["Error"]["Code"] in (
            "ConcurrentRunsExceededException",
            "ResourceNumberLimitExceededException",
        ):
            count("JobsOverQuota")
            raise Throttled("Glue has no room for another run just now, so the request waits.") from None
        raise
