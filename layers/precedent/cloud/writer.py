"""The scheduled writer: follow what is new in the log, and have the first model trained.

A refresh of the counts, the thresholds and the totals goes through all that has been learned. So over a long history
the writer only keeps the worklist up with the changes, and asks for a job each hour to do the rest.
"""

import os
import time
from datetime import date

from precedent.cloud import handover, names
from precedent.cloud.bucket import work
from precedent.cloud.connections import stores
from precedent.cloud.events import announce_all
from precedent.cloud.held import release
from precedent.cloud.loading import HISTORY_CAME
from precedent.cloud.messages import Message
from precedent.cloud.requests import Command, Scheduled, training
from precedent.cloud.telemetry import count, log_failure
from precedent.engine.layout import DIGEST
from precedent.engine.precedents.search import Unavailable
from precedent.service.admin.withdrawal import finish_withdrawals
from precedent.service.log_copy import update_copy
from precedent.service.reference import open_reference
from precedent.service.reports.position import position_reached
from precedent.service.score import has_model
from precedent.service.workflow import learn
from precedent.service.worklist.listing import relist
from precedent.stores.aws import layout
from precedent.stores.aws.indexes import OpenSearchIndexes
from precedent.stores.aws.retrying import Busy, Throttled, pieces
from precedent.stores.interface import Stores
from precedent.stores.log import SHARD_CLAIMS
from precedent.stores.migrations.steps import STEPS, migrate, pending
from precedent.stores.worklist import AT_ONCE

STALLED_SECONDS = 2 * 3600  # with no part loaded. What is left of the history is then taken to be dead letters.
MOST_PATIENTS = 20_000  # whose worklist items one run follows. More than that, as after a load, are left to the job.
_OVERDUE = 3 * 3600  # seconds since the job last refreshed
_LISTED, _REFRESHED = ("jobs", "listed to"), ("jobs", "refreshed at")  # documents


def write(_ticks: list[Message]) -> None:
    try:
        _write()
    except (Busy, Unavailable) as error:  # the outcomes are in the log, and the next tick starts from the same place
        log_failure(error)
        count("Throttled", isinstance(error, Throttled))


def _write() -> None:
    size, rebuild = handover.history_size(), f"rebuild-{DIGEST}-{len(STEPS)}"  # the job migrates and trains
    work().write(names.HISTORY_SIZE, b"%d" % size)
    open_reference(stores())  # it stores the built-in ICD-10-CM, which nothing else carries
    if size > SHARD_CLAIMS and pending(stores()):  # a function may not live long enough to migrate this
        _ask_for_training(rebuild)
        return
    migrate(stores())
    release()
    if stores().models.outdated():
        _ask_for_training(rebuild)
    elif not has_model(stores()):
        _train_first_model()
    if size > handover.MOST_CLAIMS:
        _ask(Scheduled(f"{names.REFRESH_JOB}{int(time.time() // 3600)}", "writer"), purpose="refresh")
        _list_changes()
        count("Refreshes", time.time() < int(stores().documents.get(*_REFRESHED) or 0) + _OVERDUE)
    else:
        count("LinesLearned", _refresh())
        count("Refreshes")


def refresh_as_job() -> None:
    """If another writer is at work, such as last hour's job, this one ends and does not wait at Glue's prices."""
    os.environ[layout.WRITER_WAIT] = "0"  # before the stores are opened
    try:
        _refresh()
    except (Busy, Unavailable) as error:
        log_failure(error)
    else:
        stores().documents.put(*_REFRESHED, b"%d" % time.time())


def _refresh() -> int:
    """Gives the lines learned."""
    with stores().models.artifacts.writing():
        update_copy(stores())
        finish_withdrawals(stores(), _ask_for_retraining)
        lines = learn(stores(), announce_all).lines
        if isinstance(indexes := stores().models.indexes, OpenSearchIndexes):
            indexes.finish_dropping()
    return lines


def _list_changes() -> None:
    """It takes no lock, so it goes on while a job runs."""
    log, documents = stores().log, stores().documents
    since, position = max(int(documents.get(*_LISTED) or 0), position_reached(stores()) or 0), log.position()
    if position > since:
        if len(patients := sorted(log.changed_since(since))) <= MOST_PATIENTS:
            for some in pieces(patients, AT_ONCE):
                relist(stores(), some)
        documents.put(*_LISTED, b"%d" % position)


def _ask_for_retraining(_stores: Stores) -> None:
    request = Scheduled(f"withdrawal-{time.time_ns()}", "retraining")
    work().put(names.JOBS + request.id, request)


def _train_first_model() -> None:
    """Once history has come, and no more of it is being loaded."""
    if came := stores().documents.get(*HISTORY_CAME):
        stalled = time.time() - int(came) / 1e9 > STALLED_SECONDS
        if stalled or not any(work().keys(names.RESULTS)):
            _ask_for_training(f"first-{came.decode()}")


def _ask_for_training(name: str) -> None:
    _ask(training(name), purpose="training")


def _ask(request: Command | Scheduled, *, purpose: str) -> None:
    """Again each day, since a request may be lost or expire before its job can start. One id starts one run."""
    asked = f"{request.id} {date.today()}".encode()
    if stores().documents.get("jobs", f"{purpose} asked") != asked:
        work().put(names.JOBS + request.id, request)
        stores().documents.put("jobs", f"{purpose} asked", asked)
