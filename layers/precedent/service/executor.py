"""Who does bulk work: this process, a process for each core, or Spark. The work itself is the same for all."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from functools import partial
from typing import Protocol, TypeVar

from precedent.claims.record import Record
from precedent.engine.columns import C
from precedent.engine.shards import LocalShards, Shards
from precedent.stores.interface import Stores

T = TypeVar("T")
R = TypeVar("R")


class Executor(Protocol):
    """Each worker opens the stores for itself. Work, pieces and results are picklable, and work may be done twice."""

    minimum_batch: float  # the fewest claims that it pays to hand over for scoring

    def start(self) -> None:
        """Work is coming. It does not wait."""

    def map(self, work: Callable[[Stores, T], R], pieces: Iterable[T]) -> Iterator[R]:
        """In order, and holding few results at a time. It may begin on the first pieces before the rest are made."""

    def hold(self, work: Callable[[Stores, T], C], pieces: Sequence[T]) -> AbstractContextManager[Shards[C]]:
        """Keep the results as shards, wherever the executor likes."""


class InProcess:
    minimum_batch = float("inf")

    def __init__(self, stores: Stores) -> None:
        self.stores = stores

    def start(self) -> None:
        pass

    def map(self, work: Callable[[Stores, T], R], pieces: Iterable[T]) -> Iterator[R]:
        return (work(self.stores, piece) for piece in pieces)

    def hold(self, work: Callable[[Stores, T], C], pieces: Sequence[T]) -> AbstractContextManager[Shards[C]]:
        return nullcontext(LocalShards(list(self.map(work, pieces))))


job_executor: ContextVar[Executor | None] = ContextVar("job_executor", default=None)


@contextmanager
def all_work_on(executor: Executor) -> Iterator[None]:
    """Meanwhile, bulk work that is given no executor goes to this one, as it does in a Glue job."""
    token = job_executor.set(executor)
    try:
        yield
    finally:
        job_executor.reset(token)


def executor_in_use(stores: Stores, given: Executor | None = None) -> Executor:
    return given or job_executor.get() or InProcess(stores)


def over_log(stores: Stores, executor: Executor | None, work: Callable[[Stores, list[Record]], R]) -> Iterable[R]:
    """What the work makes of each shard of the log. There is at least one, and a patient's records are in one."""
    return executor_in_use(stores, executor).map(partial(_on_shard, work), _shards(stores))


def over_parts(stores: Stores, work: Callable[[Stores, list[Record]], R]) -> Iterable[R]:
    """As `over_log`, and quicker, for work that takes each record by itself."""
    return executor_in_use(stores).map(partial(_on_part, work), _shards(stores))


def held_log(
    stores: Stores, executor: Executor | None, work: Callable[[Stores, list[Record]], C]
) -> AbstractContextManager[Shards[C]]:
    return executor_in_use(stores, executor).hold(partial(_on_shard, work), _shards(stores))


def _shards(stores: Stores) -> list[tuple[int, int]]:
    count = stores.log.shard_count()
    return [(number, count) for number in range(count)]


def _on_shard(work: Callable[[Stores, list[Record]], R], stores: Stores, shard: tuple[int, int]) -> R:
    return work(stores, stores.log.shard(*shard))


def _on_part(work: Callable[[Stores, list[Record]], R], stores: Stores, part: tuple[int, int]) -> R:
    return work(stores, stores.log.part(*part))
