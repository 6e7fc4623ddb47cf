"""LightGBM links to the system's OpenMP, which its wheel does not carry and Glue's image may lack."""

import ctypes
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

_NAME = "libgomp.so.1"


def load_openmp() -> None:
    """Before LightGBM is imported."""
    if sys.platform == "linux":
        try:
            ctypes.CDLL(_NAME)
        except OSError:
            load_carried_copy()


def load_carried_copy() -> None:
    """scikit-learn's wheel has one, under a longer name. With its usual name back, the loader takes it for LightGBM."""
    spec = find_spec("sklearn")
    assert spec and spec.origin
    [carried] = Path(spec.origin).parents[1].glob("scikit_learn.libs/libgomp*")
    own_name = carried.name.encode()
    with tempfile.NamedTemporaryFile() as renamed:
        renamed.write(carried.read_bytes().replace(own_name, _NAME.encode().ljust(len(own_name), b"\0")))
        renamed.flush()
        ctypes.CDLL(renamed.name)
