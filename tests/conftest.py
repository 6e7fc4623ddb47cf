import gc
import os
import shutil
from pathlib import Path

import pytest

from precedent import Precedent
from precedent.sample import simulate
from precedent.tuning import collect_seldom

IN_MEMORY = Path("/dev/shm")
pytest_plugins = ["tests.aws.fixtures"]


def pytest_configure():
    collect_seldom()  # as the command does
    # A home syncs hundreds of files for each change, which on a disk takes much of the tests' time.
    usable = IN_MEMORY.is_dir() and not os.statvfs(IN_MEMORY).f_flag & os.ST_NOEXEC
    if usable and shutil.disk_usage(IN_MEMORY).free > 8 << 30:
        os.environ.setdefault("PYTEST_DEBUG_TEMPROOT", str(IN_MEMORY))


def pytest_collection_finish():
    gc.freeze()  # the libraries and the tests themselves, which every full collection would otherwise walk


@pytest.fixture(scope="session")
def shared():
    """Third-party samples and the replay, which live beside the repository and not in it."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("needs the third-party files in ../shared")
    return folder


@pytest.fixture(scope="session")
def sample():
    """A small simulated clearinghouse."""
    return simulate(seed=3, claims=12_000, weeks=8, payers=5, orgs=4)


@pytest.fixture(scope="session")
def trained_home(sample, tmp_path_factory):
    """Trained on the sample's history. Shared by all tests: take `home` to change anything."""
    folder = tmp_path_factory.mktemp("trained") / "home"
    Precedent(folder).train(sample.history + sample.open)
    return folder


@pytest.fixture
def home(trained_home, tmp_path):
    return shutil.copytree(trained_home, tmp_path / "home")
