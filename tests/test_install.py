"""The package as a user gets it. The tests marked `install` need a package index, so plain pytest leaves them out."""

import os
import re
import subprocess
import sys
import tomllib
import venv
from pathlib import Path
from zipfile import ZipFile

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).resolve().parents[1]
LOCK = ROOT / "requirements.lock"


def run(*command, folder):
    environment = {name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "PRECEDENT_HOME")}
    environment["TMPDIR"] = str(folder)
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def pip(*words, folder):
    return run(sys.executable, "-m", "pip", "--disable-pip-version-check", *words, folder=folder)


def files_in(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    pip("wheel", "--no-deps", "--wheel-dir", folder, ROOT, folder=folder)
    [built] = folder.glob("*.whl")
    return built


@pytest.mark.install
def test_the_demo_runs_from_a_built_wheel(wheel, tmp_path):
    with ZipFile(wheel) as archive:
        assert "precedent/py.typed" in archive.namelist()
    venv.create(tmp_path / "env", symlinks=True)
    python = tmp_path / "env/bin/python"
    pip("--python", python, "install", "--no-compile", "--constraint", LOCK, wheel, folder=tmp_path)
    assert str(tmp_path / "env") in run(python, "-c", "import precedent; print(precedent.__file__)", folder=tmp_path)
    assert "auto_flag" in run(tmp_path / "env/bin/precedent", "demo", folder=tmp_path)


@pytest.mark.install
@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="needs a git checkout")
def test_a_git_url_installs_the_very_files_of_that_wheel(wheel, tmp_path):
    if run("git", "status", "--porcelain", "layers", "pyproject.toml", "README.md", folder=ROOT):
        pytest.skip("a git URL gives only what is committed")
    pip("install", "--no-deps", "--no-compile", "--target", tmp_path / "git", f"git+{ROOT.as_uri()}", folder=tmp_path)
    with ZipFile(wheel) as archive:
        archive.extractall(tmp_path / "built")
    built, installed = files_in(tmp_path / "built"), files_in(tmp_path / "git")
    assert [path for path in built if path.name != "RECORD" and installed.get(path) != built[path]] == []


def test_mypy_reads_each_part_of_the_cdk_that_the_stacks_import():
    overrides = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["mypy"]["overrides"]
    read = {name for each in overrides if each["follow_imports"] == "normal" for name in each["module"]}
    source = "".join(path.read_text() for path in (ROOT / "app.py", *ROOT.glob("infra/**/*.py")))
    imported = {f"aws_cdk.{name}" for name in re.findall(r"from aws_cdk(?:\.| import )([a-z]\w+)", source)}
    assert imported and imported <= read


def locked():
    return [Requirement(line) for line in LOCK.read_text().splitlines()]


def test_the_lock_pins_by_name_and_version_alone():
    assert locked()
    for pin in locked():
        assert pin.url is None
        assert [specifier.operator for specifier in pin.specifier] == ["=="]


def test_every_dependency_is_locked_at_a_version_that_it_allows():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = [line for extra in project["optional-dependencies"].values() for line in extra]
    for wanted in map(Requirement, project["dependencies"] + extras):
        if wanted.name != project["name"]:
            pins = [
                each.version for pin in locked() if pin.name == canonicalize_name(wanted.name) for each in pin.specifier
            ]
            assert pins and all(version in wanted.specifier for version in pins), f"{wanted}: run `make lock`"
