"""Inside a Glue job: training, and whatever else is too long or too large for a function."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from precedent.cloud import bucket, names, setup
from precedent.cloud.commands import Run, execute
from precedent.cloud.connections import stores
from precedent.cloud.inbox import read
from precedent.cloud.requests import Command, ReadFile, Scheduled, Training, UploadedTables
from precedent.cloud.telemetry import log_failure
from precedent.cloud.writer import refresh_as_job
from precedent.service.admin.withdrawal import retrain
from precedent.service.log_copy import update_copy
from precedent.service.reports.digest import write_digests
from precedent.service.watch import run_scheduled

# What each folder may ask for. Those who write to the last two take outside input.
_REQUESTS = {names.JOBS: Command | Scheduled, names.LARGE_FILES: ReadFile, names.SETUP: Training | UploadedTables}


def take_request(key: str, run_id: str, run: Run) -> None:
    """Unless another run has taken it. Exits with a failure unless someone is waiting to be told."""
    folder, _, request_id = key.partition("/")
    with _without_claims():
        if not bucket.work().write_once(names.RUNS + request_id, run_id.encode()):
            return
        match request := bucket.work().get(key, _REQUESTS[f"{folder}/"]):
            case ReadFile():
                read(request)
            case UploadedTables():
                setup.load_tables(request)
            case Scheduled(task="writer"):
                refresh_as_job()
            case _:
                update_copy(stores())
                _work_over_log(request, run)


def _work_over_log(request: Command | Scheduled | Training, run: Run) -> None:
    match request:
        case Command():
            do_command(request, run)
        case Training():
            setup.train(request)
        case Scheduled(task="retraining"):
            retrain(stores())
        case Scheduled(task="watcher"):
            run_scheduled(stores())
            bucket.work().write(names.CHECKED + request.id, b"")
            write_digests(stores())


def do_command(command: Command, run: Run) -> None:
    with _without_claims():
        answer = execute(command, run)
        if not command.report:
            bucket.work().put(names.ANSWERS + command.id, answer)
            return
        for name, content in (answer.files | {"output.txt": answer.stdout + answer.stderr}).items():
            bucket.inbox().write(names.REPORTS + command.report + name, content)
    if answer.status > 1:
        sys.exit(f"See {names.REPORTS}{command.report}output.txt in the inbox.")


@contextmanager
def _without_claims() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # Python would print its text, which may quote a claim
        sys.exit(log_failure(error))
