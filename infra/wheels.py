"""The wheels that run on AWS, at their locked versions. `python -m infra.wheels` fetches them; synth only reads."""

import subprocess
import sys
from collections.abc import Container, Iterable
from email import message_from_bytes
from functools import cache
from pathlib import Path
from zipfile import ZipFile

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name, parse_wheel_filename

ROOT = Path(__file__).resolve().parents[1]
CACHE = ROOT / ".cache"
WHEELS = CACHE / "wheels"
PYTHON = "3.12"  # of the Lambda runtime and of the SageMaker image
GLUE_PYTHON = "3.11"  # of Glue 5.1
GLIBC_MINOR = 34  # Amazon Linux 2023

# Each layer's packages. What they depend on is added, less what `base` holds already.
LAYERS = {
    "base": ("numpy", "msgspec", "xxhash", "backports-zstd", "filelock", "boto3", "aws-lambda-powertools"),
    "model": ("lightgbm", "scipy", "opensearch-py", "requests-aws4auth"),
    "diagnoses": ("simple-icd-10-cm",),  # the built-in ICD-10-CM, which the writer stores
    "files": ("polars", "python-calamine"),
    "web": ("fastapi", "jinja2", "mangum", "xlsxwriter", "python-calamine"),
    "command": ("click", "rich", "xlsxwriter"),
    "parquet": ("arro3-io",),  # for the copy of the log
}
INFERENCE = ("numpy", "msgspec", "xxhash", "backports-zstd", "lightgbm", "filelock", "boto3")
# The model's layer takes OpenMP from scikit-learn's wheel.
LAMBDA = ("scikit-learn", *(package for packages in LAYERS.values() for package in packages))
# Glue has Spark. Its own pandas and pyarrow were not tested with our NumPy.
# The writer stores the built-in ICD-10-CM. The nightly job may not, so the jobs are not given it.
GLUE = (*(x for x in LAMBDA if x not in ("fastapi", "mangum", "simple-icd-10-cm")), "faiss-cpu", "pandas", "pyarrow")
_UNUSED = {"opensearch-protobufs"}  # the gRPC transport, 19 MB
_TARGET = {
    "sys_platform": "linux",
    "platform_system": "Linux",
    "platform_machine": "x86_64",
    "os_name": "posix",
    "extra": "",
}


def fetch(packages: Iterable[str], python: str) -> None:
    pip = [sys.executable, "-m", "pip", "download", "--quiet", "--disable-pip-version-check", f"--dest={WHEELS}"]
    subprocess.run([*pip, *for_target(python), f"--constraint={ROOT / 'requirements.lock'}", *packages], check=True)


def for_target(python: str) -> list[str]:
    """pip's options to choose wheels for AWS's machines, and not for this one."""
    platforms = ["manylinux2014", *(f"manylinux_2_{minor}" for minor in range(17, GLIBC_MINOR + 1))]
    return [*(f"--platform={name}_x86_64" for name in platforms), f"--python-version={python}", "--only-binary=:all:"]


def wheels_for(packages: Iterable[str], python: str = PYTHON, without: Container[str] = _UNUSED) -> set[Path]:
    """These packages, and all that they depend on."""
    found: set[Path] = set()
    wanted = list(packages)
    while wanted:
        name = canonicalize_name(wanted.pop())
        if name not in without and (wheel := wheel_of(name, python)) not in found:
            found.add(wheel)
            wanted += _requirements(wheel, python)
    return found


def wheel_of(name: str, python: str = PYTHON) -> Path:
    for wheel in WHEELS.glob("*.whl"):
        package, version, _, tags = parse_wheel_filename(wheel.name)
        fits = any(tag.abi in ("none", "abi3", f"cp{python.replace('.', '')}") for tag in tags)
        if package == name and fits and _locked(python).get(name) == str(version):
            return wheel
    raise SystemExit(f"The locked version of {name} is not in {WHEELS}. Run `make wheels` once, with a network.")


@cache
def _locked(python: str) -> dict[str, str]:
    pins = map(Requirement, (ROOT / "requirements.lock").read_text().splitlines())
    return {pin.name: next(iter(pin.specifier)).version for pin in pins if _applies(pin, python)}


@cache
def _requirements(wheel: Path, python: str) -> list[str]:
    with ZipFile(wheel) as archive:
        [name] = (name for name in archive.namelist() if name.endswith(".dist-info/METADATA") and name.count("/") == 1)
        metadata = message_from_bytes(archive.read(name))
    required = map(Requirement, metadata.get_all("Requires-Dist", []))
    return [each.name for each in required if _applies(each, python)]


def _applies(requirement: Requirement, python: str) -> bool:
    target = _TARGET | {"python_version": python, "python_full_version": f"{python}.0"}
    return not requirement.marker or requirement.marker.evaluate(target)


if __name__ == "__main__":
    fetch(LAMBDA, PYTHON)
    fetch(GLUE, GLUE_PYTHON)
