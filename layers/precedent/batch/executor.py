"""An executor of Spark executors, and the shards that they hold.

Whatever they make stays with them, with the steps that led to it, so Spark makes a lost part again. These are
plain RDDs: the rows are few and opaque, so a query planner would only add its own time to each pass.
"""

import os
import pickle
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from typing import Any, Generic, NamedTuple, TypeVar

from pyspark import RDD, AccumulatorParam, SparkContext, StorageLevel

from precedent.batch import tasks
from precedent.batch.faults import explained
from precedent.batch.partitions import Partition, packed, unpacked
from precedent.engine.columns import C
from precedent.engine.shards import G, Shards, in_turn
from precedent.engine.table import Array
from precedent.stores.interface import Stores

T = TypeVar("T")
R = TypeVar("R")
AT_ONCE = 8 << 20  # bytes of results that the driver takes in one go; more come a piece at a time
PIECES_IN_A_JOB = 3  # of those that the driver makes as it goes. A job costs Java some 30 ms
KEPT_IN = StorageLevel.MEMORY_AND_DISK  # what goes to disk is encrypted, which costs each pass more than its work does


class SparkExecutor:
    minimum_batch = 0.0  # it was asked for, and has been started already

    def __init__(self, spark: SparkContext, home: str | os.PathLike[str] | None) -> None:
        """`home` is what the driver gave `open_stores`."""
        self._spark, self._address = spark, tasks.Address.of(home)

    def start(self) -> None:
        pass

    def map(self, work: Callable[[Stores, T], R], pieces: Iterable[T]) -> Iterator[R]:
        task = partial(tasks.on_pieces, self._address, work)
        if isinstance(pieces, Sequence):
            yield from (result for _, result in (_results(self._apart(pieces), task) if pieces else ()))
            return
        # The driver makes these as it goes, and stores the results. With a job for a few, the executors work meanwhile.
        with ThreadPoolExecutor(at_once := 2 * self._spark.defaultParallelism) as jobs:
            remaining = iter(pieces)
            groups = iter(lambda: list(islice(remaining, PIECES_IN_A_JOB)), [])
            yield from chain.from_iterable(in_turn(jobs, partial(self._in_one_task, task), groups, 2 * at_once))

    @contextmanager
    def hold(self, work: Callable[[Stores, T], C], pieces: Sequence[T]) -> Iterator[Shards[C]]:
        with _made(self._apart(pieces), partial(tasks.on_pieces, self._address, work)) as tables:
            yield SparkShards(tables.rows)

    def _in_one_task(self, task: tasks.Task, pieces: Sequence[object]) -> list[Any]:
        with explained():
            rows = self._sent(pieces, parts=1).mapPartitions(partial(tasks.run, pickle.dumps(task), None)).collect()
        return [unpacked(row.body) for row in rows]

    def _apart(self, pieces: Sequence[object]) -> "RDD[Partition]":
        return self._sent(pieces, parts=len(pieces) or 1)

    def _sent(self, pieces: Sequence[object], *, parts: int) -> "RDD[Partition]":
        rows = [Partition(number, 0, packed(piece)) for number, piece in enumerate(pieces)]
        with explained():
            return self._spark.parallelize(rows, parts)


@dataclass
class SparkShards(Generic[C]):
    tables: "RDD[Partition]"  # a partition for each, in order

    def each(self, work: Callable[[C], R]) -> Iterator[R]:
        return (result for _, result in _results(self.tables, partial(tasks.on_tables, work)))

    def grouped(self, deal: Callable[[C], tuple[Array, G]], work: Callable[[G], R]) -> Iterator[tuple[int, R]]:
        with _made(self.tables, partial(tasks.dealing, deal)) as parts:
            if places := _places(parts.sizes, 2 * self.tables.context.defaultParallelism):
                with explained():
                    keyed = parts.rows.keyBy(lambda part: places[part.number])
                    together = keyed.partitionBy(max(places.values()) + 1).values()
                yield from _results(together, partial(tasks.on_tables, work))


def _places(sizes: tasks.Sizes, tasks_wanted: int) -> dict[int, int]:
    """Each group's partition, in order. Small groups share one, since a task costs more than they do."""
    room, places, place, used = min(AT_ONCE, sizes.total() / tasks_wanted), {}, 0, 0
    for group, size in sorted(sizes.items()):
        if used and used + size > room:
            place, used = place + 1, 0
        places[group], used = place, used + size
    return places


class _Made(NamedTuple):
    rows: "RDD[Partition]"
    sizes: tasks.Sizes


class _Merging(AccumulatorParam[tasks.Sizes]):
    def zero(self, value: tasks.Sizes) -> tasks.Sizes:
        return tasks.Sizes()

    def addInPlace(self, value1: tasks.Sizes, value2: tasks.Sizes) -> tasks.Sizes:
        value1.update(value2)
        return value1


@contextmanager
def _made(given: "RDD[Partition]", task: tasks.Task) -> Iterator[_Made]:
    """Now, by every executor at once, and kept."""
    with explained():
        sizes = given.context.accumulator(tasks.Sizes(), _Merging())
        rows = given.mapPartitions(partial(tasks.run, pickle.dumps(task), sizes)).persist(KEPT_IN)
    try:
        with explained():
            rows._jrdd.count()  # PySpark's own count would send every row through a second Python process
        yield _Made(rows, sizes.value)
    finally:
        if SparkContext._active_spark_context:  # an iterator that was left unfinished may outlive Spark
            with explained():
                rows.unpersist()


def _results(given: "RDD[Partition]", task: tasks.Task) -> Iterator[tuple[int, Any]]:
    with _made(given, task) as made, explained():
        for row in made.rows.collect() if made.sizes.total() <= AT_ONCE else made.rows.toLocalIterator(True):
            yield row.number, unpacked(row.body)
