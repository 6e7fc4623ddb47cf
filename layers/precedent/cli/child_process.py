"""Whether a command should start other processes, and what each of them does first."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from precedent.tuning import collect_seldom


def are_large(files: Sequence[str], least_bytes: int) -> bool:
    size = 0
    with suppress(OSError):  # the readers name the cause
        for given in map(Path, files):
            for path in given.rglob("*") if given.is_dir() else [given]:
                if (size := size + path.stat().st_size) >= least_bytes:
                    return True
    return False


def set_up_child() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the command reports an interruption, once
    threading.Thread(target=_end_with_parent, daemon=True).start()
    collect_seldom()


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
