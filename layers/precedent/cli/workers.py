"""The command's executors. The default is a process for each core: threads would mostly wait for the interpreter."""

import atexit
import importlib
import multiprocessing
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import closing, contextmanager
from functools import cache, partial
from operator import length_hint
from typing import TypeVar

from precedent.claims.problems import PrecedentError
from precedent.cli.child_process import are_large, set_up_child
from precedent.engine.shards import in_turn
from precedent.service.executor import Executor, InProcess, all_work_on, job_executor
from precedent.stores.interface import Stores
from precedent.stores.opening import connect
from precedent.tuning import CORES, collect_seldom, let_children_reuse_memory

T = TypeVar("T")
R = TypeVar("R")
WORKERS = min(CORES, 8)  # past this, reading and storing are what take the time
_BULK_BYTES = 10_000_000
_WORTH_HANDING_OVER = 2000  # claims, once the workers have been started

_stores = cache(connect)


@contextmanager
def executor_for(stores: Stores, home: str | None, engine: str = "", master: str | None = None) -> Iterator[Executor]:
    if of_job := job_executor.get():
        yield of_job
    elif engine == "spark":
        from precedent.batch.session import spark_session

        with spark_session(master) as spark:
            from precedent.batch.executor import SparkExecutor

            yield SparkExecutor(spark, home)
    elif master:
        raise PrecedentError("--master goes with --engine spark.")
    else:
        with closing(Processes(stores, home)) as processes:
            yield processes


@contextmanager
def on_every_core(stores: Stores, home: str | None) -> Iterator[None]:
    """For reports, which take no executor."""
    with executor_for(stores, home) as executor, all_work_on(executor):
        yield


def started_for(files: Sequence[str], executor: Executor) -> Executor | None:
    """Large files will need the workers, which can get ready at once. Gives them, if they should read the files too."""
    if isinstance(executor, Processes) and are_large(files, _BULK_BYTES):
        executor.start()
        return executor if executor.is_running else None
    return None


class Processes(InProcess):
    minimum_batch = 20_000.0

    def __init__(self, stores: Stores, home: str | None) -> None:
        super().__init__(stores)
        self._home = home
        self._pool: ProcessPoolExecutor | None = None

    @property
    def is_running(self) -> bool:
        return self._pool is not None

    def start(self) -> None:
        if WORKERS > 1 and not self._pool:
            collect_seldom(in_bulk=True)
            let_children_reuse_memory()
            try:
                self._pool = ProcessPoolExecutor(WORKERS, multiprocessing.get_context("spawn"), _set_up_worker)
            except (OSError, NotImplementedError):  # there is no shared memory, as on Lambda: this process does it all
                return
            self.minimum_batch = min(self.minimum_batch, _WORTH_HANDING_OVER)
            # The pool's threads need the interpreter for each 64 KB that they move, and a worker waits on them.
            sys.setswitchinterval(2e-4)
            for _ in range(WORKERS):
                self._pool.submit(_get_ready)

    def close(self) -> None:
        if self._pool:
            self._pool.shutdown(cancel_futures=True)

    def map(self, work: Callable[[Stores, T], R], pieces: Iterable[T]) -> Iterator[R]:
        if length_hint(pieces) > 2:
            self.start()
        if not self._pool:
            yield from super().map(work, pieces)
            return
        try:
            yield from in_turn(self._pool, partial(_do, self._home, work), pieces, 6 * WORKERS)
        except BrokenProcessPool:
            raise PrecedentError("A worker was killed, perhaps because memory ran out. Run it again.") from None


def _set_up_worker() -> None:
    set_up_child()
    collect_seldom(in_bulk=True)
    atexit.register(os._exit, 0)  # it has written nothing, and the command would wait while it freed its memory
    if sys.platform != "win32":
        os.nice(10)  # the command's own process files and stores, and every worker waits on it


def _get_ready() -> None:
    for module in ("precedent.service.score", "precedent.stores.local.index"):
        importlib.import_module(module)


def _do(home: str | None, work: Callable[[Stores, T], R], piece: T) -> R:
    return work(_stores(home), piece)
