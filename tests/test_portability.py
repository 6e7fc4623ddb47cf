"""What works on one machine that we allow, and not on another. `make test-ends` runs the real ones."""

import ast
import re
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest

from precedent.cli.main import run

ROOT = Path(__file__).resolve().parents[1]
SOURCES = sorted(path for folder in ("layers", "lambdas", "infra") for path in (ROOT / folder).rglob("*.py"))


def texts_with(pattern, source):
    texts = (x.value for x in ast.walk(ast.parse(source)) if isinstance(x, ast.Constant) and isinstance(x.value, str))
    return [text for text in texts if re.search(pattern, text)]


possessive_groups = partial(texts_with, r"(?<!\\)\)([*+?]|\{[\d,]+\})\+")
recent_sql = partial(texts_with, r"ON CONFLICT DO UPDATE|DROP COLUMN|\b(RETURNING|MATERIALIZED|STRICT)\b|->>")


def hidden_types(source):
    """The names in a class's annotations that the class also gives to a field or a method."""
    found = []
    for body in (x.body for x in ast.walk(ast.parse(source)) if isinstance(x, ast.ClassDef)):
        fields = [x for x in body if isinstance(x, ast.AnnAssign)]
        methods = [x for x in body if isinstance(x, ast.FunctionDef | ast.AsyncFunctionDef)]
        arguments = [x for method in methods for x in ast.walk(method.args) if isinstance(x, ast.arg)]
        annotations = filter(None, [x.annotation for x in fields + arguments] + [x.returns for x in methods])
        used = {x.id for annotation in annotations for x in ast.walk(annotation) if isinstance(x, ast.Name)}
        found += used & {*(x.target.id for x in fields), *(x.name for x in methods)}
    return found


@pytest.mark.parametrize(
    ("find", "faulty"),
    [
        # Before 3.11.5 these match wrongly (CPython's issues 100061 and 106052). An atomic group does the same job.
        (possessive_groups, 'pattern = rf"{start}(?:(?!b).)*+b"'),
        # Python uses the system's SQLite, and Red Hat's is 3.26 or 3.34.
        (recent_sql, 'sql.execute("INSERT INTO t VALUES (1) ON CONFLICT DO UPDATE SET x = 1")'),
        # From 3.14 on, an annotation is read once its class is whole, and then means the field or the method.
        (hidden_types, "class Row:\n    date: date | None"),
        (hidden_types, "class Engine:\n    def similar(self) -> similar.Similar: ..."),
    ],
)
def test_the_source_has_nothing_that_some_version_reads_otherwise(find, faulty):
    assert find(faulty)
    assert SOURCES and {path.name: found for path in SOURCES if (found := find(path.read_text()))} == {}


def test_spark_is_refused_under_a_python_that_it_fails_on(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("precedent.batch.session.NEWEST_PYTHON", (3, sys.version_info.minor - 1))
    assert run(["train", "--engine", "spark", "--home", str(tmp_path / "home")]) == 2
    assert f"Spark needs Python 3.{sys.version_info.minor - 1} or earlier" in capsys.readouterr().err


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux limits a process to some cores")
def test_work_is_spread_over_the_cores_that_the_process_may_use():
    limited = "import os; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])"
    program = f"{limited}; from precedent.cli.workers import WORKERS; print(WORKERS)"
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, check=True).stdout == b"1\n"
