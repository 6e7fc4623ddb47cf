"""A history too long to work on at once, as shards that each hold all the lines of some patients.

Training asks two things of them, and gets back only samples, sums and one segment at a time. So the same code runs on
shards in this process and on shards that Spark holds. Work that is handed over must be picklable.
"""

from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Generic, Protocol, TypeVar, cast

import numpy as np

from precedent.engine.columns import C, Columns, Rows, concatenate
from precedent.engine.table import Array, run_starts
from precedent.tuning import CORES

T = TypeVar("T")
R = TypeVar("R")
G = TypeVar("G", bound=Columns)
S_co = TypeVar("S_co", bound=Columns, covariant=True)
AnyRows = TypeVar("AnyRows", bound=Rows | Array)


class Shards(Protocol[S_co]):
    def each(self, work: Callable[[S_co], R]) -> Iterator[R]:
        """What the work makes of each shard, in order. It must leave the shard as it is."""

    def grouped(self, deal: Callable[[S_co], tuple[Array, G]], work: Callable[[G], R]) -> Iterator[tuple[int, R]]:
        """`deal` makes rows of a shard, and gives each an integer group. `work` gets all of one group's rows.

        Gives each group that has rows, lowest first. Within one, a shard's rows stay together and in order.
        """


@dataclass
class LocalShards(Generic[C]):
    """Shards in this process."""

    shards: list[C]

    def each(self, work: Callable[[C], R]) -> Iterator[R]:
        return _in_threads(work, self.shards)

    def grouped(self, deal: Callable[[C], tuple[Array, G]], work: Callable[[G], R]) -> Iterator[tuple[int, R]]:
        groups: dict[int, list[G]] = defaultdict(list)
        for dealt in self.each(lambda shard: list(by_group(*deal(shard)))):
            for group, rows in dealt:
                groups[group].append(rows)
        return _in_threads(lambda group: (group, work(concatenate(groups.pop(group)))), sorted(groups))


@dataclass
class ShardView(Generic[C]):
    """Other shards, as a function makes them each time that they are used."""

    shards: Shards[C]
    view: Callable[[C], C]

    def each(self, work: Callable[[C], R]) -> Iterator[R]:
        return self.shards.each(partial(_after, self.view, work))

    def grouped(self, deal: Callable[[C], tuple[Array, G]], work: Callable[[G], R]) -> Iterator[tuple[int, R]]:
        return self.shards.grouped(partial(_after, self.view, deal), work)


def whole(shard: C) -> C:
    """The work that hands back what it is given."""
    return shard


def by_group(group: Array, rows: AnyRows) -> Iterator[tuple[int, AnyRows]]:
    order = np.argsort(group, kind="stable")
    for some in np.split(order, run_starts(group[order]))[1:]:
        yield int(group[some[0]]), cast(AnyRows, rows.take(some))


def in_turn(pool: Executor, work: Callable[[T], R], pieces: Iterable[T], ahead: int) -> Iterator[R]:
    """As `pool.map`, which would begin every piece at once and hold every result."""
    begun: deque[Future[R]] = deque()
    for piece in pieces:
        begun.append(pool.submit(work, piece))
        if len(begun) > ahead:
            yield begun.popleft().result()
    while begun:
        yield begun.popleft().result()


def _after(first: Callable[[C], C], then: Callable[[C], R], shard: C) -> R:
    return then(first(shard))


def _in_threads(work: Callable[[T], R], pieces: Iterable[T]) -> Iterator[R]:
    with ThreadPoolExecutor(CORES) as pool:
        yield from in_turn(pool, work, pieces, CORES)
