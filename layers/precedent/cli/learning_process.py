"""A second process for `precedent learn`. It brings the model up to date while the command does the views.

It starts before the command has imported much, and gets ready while the files are read.
"""

import importlib
import multiprocessing
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection
from typing import TYPE_CHECKING

from precedent.cli.child_process import are_large, set_up_child
from precedent.tuning import CORES, collect_seldom, let_children_reuse_memory

if TYPE_CHECKING:
    from precedent.service.learn import Learned

LEAST_BYTES = 100_000  # of files; less is learned from in the time that a process takes to start


class LearningProcess:
    def __init__(self, home: str | None) -> None:
        let_children_reuse_memory()
        context = multiprocessing.get_context("spawn")
        self._pipe, theirs = context.Pipe()
        self._process = context.Process(target=_run, args=(theirs, home), daemon=True)
        self._process.start()
        theirs.close()

    def prepare(self) -> None:
        """Once the home has been opened, and any upgrade is done."""
        self._go_on()

    @contextmanager
    def refreshing(self) -> Iterator[Callable[[], "Learned | None"]]:
        """See `workflow.Elsewhere`. The process has ended by the time that this does."""
        try:
            self._go_on()
            yield self._result
        finally:
            self.close()

    def close(self) -> None:
        self._process.kill()
        self._process.join()

    def _go_on(self) -> None:
        with suppress(OSError):  # it has died, and `_result` says so
            self._pipe.send(None)

    def _result(self) -> "Learned | None":
        try:
            learned: Learned = self._pipe.recv()
        except (EOFError, OSError):
            return None
        return learned


@contextmanager
def learning_process(home: str | None, files: Sequence[str]) -> Iterator[LearningProcess | None]:
    """None where it would save no time."""
    process = None
    if CORES > 1 and are_large(files, LEAST_BYTES):
        with suppress(OSError):
            process = LearningProcess(home)
    try:
        yield process
    finally:
        if process:
            process.close()


def _run(pipe: Connection, home: str | None) -> None:
    """After any fault it just ends. The command then does the work itself, and reports what goes wrong."""
    set_up_child()
    collect_seldom(in_bulk=True)
    with suppress(Exception):
        from precedent.service.learn import refresh
        from precedent.stores.artifacts import works_for_the_writer
        from precedent.stores.opening import connect

        importlib.import_module("scipy.special")
        pipe.recv()
        stores = connect(home)
        with suppress(FileNotFoundError):  # another writer has just replaced them
            for scope, pointer in stores.models.pointers(pooled=True).items():  # which checks their files, once
                stores.models.bundle(scope, pointer.version)
                stores.models.learned(scope, pointer)
                stores.models.rules(scope, pointer)
        pipe.recv()
        works_for_the_writer.set(True)
        pipe.send(refresh(stores))
