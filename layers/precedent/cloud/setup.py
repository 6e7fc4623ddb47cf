"""What the setup page asks of a job: to train, and to load published tables."""

import secrets
import time

from precedent.cloud import names
from precedent.cloud.bucket import work
from precedent.cloud.connections import stores
from precedent.cloud.requests import Training, UploadedTables
from precedent.cloud.uploads import take_whole
from precedent.service import first_run

_TRAINING_UNTIL = ("setup", "training until")  # a document. After that time, the job is taken to have died
_TO_BEGIN, _TO_FINISH = 1800, 12 * 3600  # seconds


def is_training() -> bool:
    return time.time() < int(stores().documents.get(*_TRAINING_UNTIL) or 0)


def ask_to_train(who: str) -> None:
    """Nothing more is begun while one is under way."""
    if not is_training():
        _allow(_TO_BEGIN)
        request = Training(f"training-{secrets.token_hex(8)}", who)
        work().put(names.SETUP + request.id, request)


def train(request: Training) -> None:
    _allow(_TO_FINISH)
    try:
        first_run.train(stores(), request.who)
    finally:
        stores().documents.remove(*_TRAINING_UNTIL)


def load_tables(request: UploadedTables) -> None:
    take_whole(request.id)


def _allow(seconds: int) -> None:
    stores().documents.put(*_TRAINING_UNTIL, b"%d" % (time.time() + seconds))
