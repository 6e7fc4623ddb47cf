"""What runs on an executor. Each task turns partitions into partitions."""

import gc
import os
import pickle
import platform
import secrets
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import cache, lru_cache
from itertools import groupby
from operator import attrgetter
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from precedent.batch.faults import without_claims
from precedent.batch.openmp import load_openmp
from precedent.batch.partitions import Partition, packed, unpacked
from precedent.claims.problems import PrecedentError
from precedent.cloud.names import JOB_SETTINGS
from precedent.engine.columns import Columns, concatenate
from precedent.engine.shards import by_group
from precedent.engine.table import Array
from precedent.service.stores import Stores, home_folder, open_stores
from precedent.tuning import collect_seldom

if TYPE_CHECKING:
    from pyspark import Accumulator

Task = Callable[[Iterator[Partition]], Iterator[Partition]]
Sizes = Counter[int]  # bytes, by the rows' number. A task that is done twice may be counted twice


class Address(NamedTuple):
    """Of the driver's stores."""

    home: Path | None
    identity: tuple[str, int, int] | None
    settings: tuple[tuple[str, str], ...]
    visit: str  # an executor outlives a command, and must not answer the next from what it kept

    @staticmethod
    def of(home: str | os.PathLike[str] | None) -> "Address":
        if folder := home_folder(home):
            return Address(folder.absolute(), _identity(folder), (), secrets.token_hex(8))
        settings = tuple(pair for pair in os.environ.items() if pair[0].startswith(JOB_SETTINGS))
        return Address(None, None, settings, secrets.token_hex(8))


def run(task: bytes, sizes: "Accumulator[Sizes] | None", partitions: Iterable[Partition]) -> Iterator[Partition]:
    """The task is pickled apart, so that the process is set up before any of the engine is imported."""
    with without_claims():
        _start()
        for made in pickle.loads(task)(iter(partitions)):
            if sizes:
                sizes.add(Counter({made.number: len(made.body)}))
            yield made


def on_pieces(
    address: Address, work: Callable[[Stores, Any], Any], partitions: Iterator[Partition]
) -> Iterator[Partition]:
    for partition in partitions:
        yield partition._replace(body=packed(work(_stores(address), unpacked(partition.body))))


def on_tables(work: Callable[[Any], object], partitions: Iterator[Partition]) -> Iterator[Partition]:
    """Partitions with one number are one table."""
    for number, parts in groupby(sorted(partitions), attrgetter("number")):
        tables = [unpacked(part.body) for part in parts]
        yield Partition(number, 0, packed(work(concatenate(tables) if len(tables) > 1 else tables[0])))


def dealing(deal: Callable[[Any], tuple[Array, Columns]], partitions: Iterator[Partition]) -> Iterator[Partition]:
    for shard in partitions:
        for group, rows in by_group(*deal(unpacked(shard.body))):
            yield Partition(group, shard.number, packed(rows))


@cache
def _start() -> None:
    collect_seldom(in_bulk=True)
    load_openmp()
    # For each task Spark collects all garbage, and lists again each archive on the path. Its jar holds no Python.
    gc.freeze()
    sys.path_importer_cache.clear()
    sys.path[:] = [path for path in sys.path if not path.endswith(".jar")]


@lru_cache(1)
def _stores(address: Address) -> Stores:
    # Opening a home that is not there would make an empty one, and SQLite's locks do not reach across machines.
    if address.home and _identity(address.home) != address.identity:
        raise PrecedentError(
            f"A Spark executor cannot use the home {address.home}: it must run on the machine that has that folder, "
            "as a user who may open it. Use a local master, or the stores on AWS."
        )
    os.environ.update(address.settings)
    return open_stores(address.home)


def _identity(home: Path) -> tuple[str, int, int] | None:
    if not os.access(home, os.R_OK | os.W_OK | os.X_OK):
        return None
    found = home.stat()
    return platform.node(), found.st_dev, found.st_ino
