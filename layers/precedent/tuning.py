"""Settings of the process that bulk work needs."""

import gc
import importlib
import os
import sys
from functools import cache

# A container or `taskset` may allow this process only some of the machine's.
CORES = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
_OPEN_FILES = 10_240  # the most that macOS allows by default


def collect_seldom(*, in_bulk: bool = False) -> None:
    """Our work makes millions of small objects and next to no cycles, so collecting often only costs time.

    Work `in_bulk` can bear the longer pauses that come of collecting more seldom still.
    """
    gc.set_threshold(2_000_000 if in_bulk else 200_000, 50, 100)


def never_free(objects: list[object]) -> None:
    """For a process that is ending. To free a large batch, one object at a time, would take it a second."""
    objects.append(objects)
    gc.freeze()


def let_children_reuse_memory() -> None:
    """Or else glibc hands a worker's arrays back to the system after each piece, and asks for them again.

    What it does ask for comes in huge pages, where the system allows that, which take fewer page faults.
    """
    os.environ.setdefault("MALLOC_MMAP_THRESHOLD_", str(32 << 20))
    os.environ.setdefault("MALLOC_TRIM_THRESHOLD_", str(256 << 20))
    os.environ.setdefault("GLIBC_TUNABLES", "glibc.malloc.hugetlb=1")


def multiply_on_one_thread() -> None:
    """Call it before NumPy is imported. Our matrices are small, and we spread the work over the cores ourselves.

    OpenBLAS's own threads would spin between one product and the next, and take a quarter of the processor's time.
    """
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


def import_lightgbm_alone() -> None:
    """LightGBM imports scikit-learn and pandas if they are installed, which takes longer than scoring a claim."""
    hidden = [name for name in ("sklearn", "pandas") if name not in sys.modules]
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
    try:
        importlib.import_module("lightgbm")
    finally:
        for name in hidden:
            del sys.modules[name]


@cache
def allow_open_files() -> None:
    """A shell's usual limit, of 256 or 1,024, is too few for the segments of a large index."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        if 0 <= soft < _OPEN_FILES:
            resource.setrlimit(resource.RLIMIT_NOFILE, (_OPEN_FILES if hard < 0 else min(hard, _OPEN_FILES), hard))
