"""Work on a home that another process does while the command goes on with its own."""

import multiprocessing
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from precedent.cli.child_process import set_up_child
from precedent.stores.interface import Stores
from precedent.stores.opening import connect
from precedent.tuning import CORES


@contextmanager
def in_second_process(home: str | None, work: Callable[[Stores], object]) -> Iterator[Callable[[], bool]]:
    """See `workflow.Meanwhile`. The process takes its own locks, and has ended by the time that this does."""
    process = multiprocessing.get_context("spawn").Process(target=_run, args=(home, work), daemon=True)
    if CORES > 1:
        with suppress(OSError):
            process.start()

    def wait() -> bool:
        if process.pid:
            process.join()
        return process.exitcode == 0

    try:
        yield wait
    finally:
        if process.pid:
            process.kill()
            process.join()


def _run(home: str | None, work: Callable[[Stores], object]) -> None:
    """After any fault it just ends. The command then does the work itself, and reports what goes wrong."""
    set_up_child()
    try:
        work(connect(home))
    except Exception:
        raise SystemExit(1) from None
