"""Lambda layers, unpacked from wheels for the runtime's platform. No Docker, no network, and each is built once."""

import hashlib
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path
from zipfile import ZipFile

from filelock import FileLock

from infra.trimming import drop_compiled_sources, strip_library
from infra.wheels import CACHE, LAYERS, PYTHON, ROOT, wheel_of, wheels_for

LIMIT = 250 << 20  # of a function and its layers, unzipped
PACKAGE = ROOT / "layers" / "precedent"
_UNUSED_FOR = 3 * 3600  # seconds before a build is deleted: another synth may still be reading it
_SERVICES = "dynamodb|s3|sqs|events|sagemaker-runtime|sts|glue|bedrock-runtime|cognito-idp|kms|logs"
_LEFT_OUT = re.compile(
    rf"/tests/|\.(pyi|pxd|pyx|h|a|tp)$|^botocore/data/(?!({_SERVICES})/)[^/]+/|^boto3/(examples|data)/"
    r"|^scipy/(io|signal|odr|datasets)/|^simple_icd_10_cm/data/.*\.txt$"
    r"|^aws_lambda_powertools/(event_handler|utilities/(parser|idempotency|parameters|feature_flags|kafka))/"
)


@cache
def layer(name: str) -> Path:
    """A folder laid out as /opt will be. `code` is our own package; the others are those of `wheels.LAYERS`."""
    if name == "code":
        return built(name, sources(PACKAGE), lambda folder: _compiled(copy_package(folder / "python"), folder))
    wheels = wheels_for(LAYERS[name]) - (set() if name == "base" else wheels_for(LAYERS["base"]))
    return built(name, wheels, lambda folder: _unpack(wheels, folder))


@cache
def size_of(name: str) -> int:
    return sum(path.stat().st_size for path in layer(name).rglob("*") if path.is_file())


def check_size(function: str, names: Iterable[str]) -> None:
    if (size := sum(map(size_of, names))) > LIMIT - (64 << 10):  # leaves room for the handler
        raise SystemExit(f"The layers of {function} come to {size >> 20} MB, and Lambda allows {LIMIT >> 20}.")


def built(name: str, inputs: Iterable[Path], build: Callable[[Path], object]) -> Path:
    """The cached folder for these inputs. Its name is their hash, and serves as the asset's."""
    digest = hashlib.sha256(f"{name} {bool(runtime_python())}".encode())
    for path in sorted({*inputs, Path(__file__), Path(__file__).with_name("trimming.py")}):
        digest.update(path.name.encode() + (b"" if path.suffix == ".whl" else path.read_bytes()))
    artifacts = CACHE / "built" / name
    folder = artifacts / digest.hexdigest()
    artifacts.mkdir(parents=True, exist_ok=True)
    with FileLock(artifacts.with_suffix(".lock")):
        if not folder.exists():
            for old in artifacts.iterdir():
                if old.stat().st_mtime < time.time() - _UNUSED_FOR:
                    shutil.rmtree(old)
            draft = Path(tempfile.mkdtemp(dir=artifacts))
            build(draft)
            draft.chmod(0o755)
            draft.rename(folder)
        os.utime(folder)
    return folder


def sources(folder: Path) -> list[Path]:
    return [path for path in folder.rglob("*") if path.is_file() and "__pycache__" not in path.parts]


def copy_package(into: Path) -> Path:
    shutil.copytree(PACKAGE, into / "precedent", ignore=shutil.ignore_patterns("__pycache__"))
    return into


@cache
def runtime_python() -> str | None:
    """An interpreter of the runtime's version. /opt is read-only, so code without bytecode compiles at every start."""
    if found := shutil.which(f"python{PYTHON}"):
        ask = [found, "-c", "import sys; print(sys.executable)"]
        answer = subprocess.run(ask, capture_output=True, text=True, env=os.environ | {"PYENV_VERSION": PYTHON})
        if not answer.returncode:
            return answer.stdout.strip()
    print(f"Warning: no python{PYTHON} on PATH, so the layers get no bytecode and start slowly.", file=sys.stderr)
    return None


def _unpack(wheels: set[Path], folder: Path) -> None:
    for wheel in wheels:
        with ZipFile(wheel) as archive:
            archive.extractall(folder / "python", [name for name in archive.namelist() if not _LEFT_OUT.search(name)])
    if wheel_of("lightgbm") in wheels:
        # LightGBM links to OpenMP, which neither its wheel nor the runtime has. scikit-learn's wheel carries a copy.
        with ZipFile(wheel_of("scikit-learn")) as archive:
            [name] = (name for name in archive.namelist() if "/libgomp" in name)
            (folder / "lib").mkdir()
            (folder / "lib" / "libgomp.so.1").write_bytes(archive.read(name))
    for library in folder.rglob("*.so*"):
        strip_library(library)
    _compiled(folder / "python", folder, "-b")
    drop_compiled_sources(folder)


def _compiled(code: Path, folder: Path, *more: str) -> None:
    """Unchecked, because zipping resets the files' times."""
    if python := runtime_python():
        options = ["-q", "-j0", "--invalidation-mode=unchecked-hash", "-s", str(folder), "-p", "/opt", *more]
        subprocess.run([python, "-m", "compileall", *options, str(code)], check=True)
