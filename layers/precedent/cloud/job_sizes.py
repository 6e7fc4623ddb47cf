"""Which of Glue's workers a job runs on. The driver and the executor are of one type, which grows with the history."""

from typing import NamedTuple


class Worker(NamedTuple):
    name: str
    memory_gb: int


WORKERS = (Worker("G.1X", 16), Worker("G.2X", 32), Worker("G.4X", 64), Worker("G.8X", 128), Worker("G.16X", 256))
_SET_ASIDE_GB = 6  # for Spark, the counts and the published tables
# For each million claims. A refresh also maps 1 GB of segments from disk, and each type has more disk than memory.
_REFRESH_GB, _OTHER_GB = 0.5, 2.0


def worker_for(claims: int, *, is_refresh: bool) -> Worker:
    needed = _SET_ASIDE_GB + claims / 1e6 * (_REFRESH_GB if is_refresh else _OTHER_GB)
    return next((worker for worker in WORKERS if worker.memory_gb >= needed), WORKERS[-1])
