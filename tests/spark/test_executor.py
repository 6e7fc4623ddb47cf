"""What Spark does for any work: it keeps order, keeps secrets, and spares the driver."""

import secrets
import shutil
import sys
import tracemalloc
from functools import partial
from pathlib import Path

import numpy as np
import pytest

from precedent.claims.problems import PrecedentError
from precedent.cli.main import run
from precedent.engine.shards import LocalShards, whole
from precedent.service.score import NoModel
from precedent.service.stores import open_stores
from tests.spark import work

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


@pytest.fixture
def executor(executor_on, tmp_path):
    open_stores(tmp_path / "home")
    return executor_on(tmp_path / "home")


def exactly(table):
    return [(name, column.dtype, column.shape, column.tobytes()) for name, column in vars(table).items()]


def test_results_are_made_by_both_executors_at_once_and_reach_the_driver_a_piece_at_a_time(executor, tmp_path):
    (seen := tmp_path / "seen").mkdir()
    list(executor.map(work.as_number, ["1"]))  # the first imports much
    tracemalloc.start()
    sizes = list(map(len, executor.map(partial(work.large_in_company, seen, 1 << 20), range(12))))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()

    assert sizes == [1 << 20] * 12 and len(list(seen.iterdir())) == 2
    assert peak < sum(sizes) * 2 / 3


def test_pieces_that_are_made_as_it_goes_are_begun_before_the_last_is_made(executor):
    pieces = iter(map(str, range(30)))
    results = executor.map(work.as_number, pieces)
    assert next(results) == 0 and next(pieces) == "27"  # nine jobs of three
    assert list(results) == [*range(1, 27), 28, 29]
    with pytest.raises(NoModel):
        list(executor.map(work.scorer, iter([0])))


def test_shards_on_spark_give_the_very_tables_and_groups_that_shards_in_memory_do(executor):
    held = LocalShards([work.random_table(None, seed) for seed in range(4)])
    with executor.hold(work.random_table, range(4)) as shards:
        assert list(map(exactly, shards.each(whole))) == list(map(exactly, held.shards))
        ours, theirs = (list(each.grouped(work.by_payer, whole)) for each in (shards, held))
        assert list(shards.grouped(work.to_nobody, whole)) == []

    assert [(group, exactly(rows)) for group, rows in ours] == [(group, exactly(rows)) for group, rows in theirs]
    assert len(ours) == 5 and all(column.flags.writeable for column in vars(ours[0][1]).values())
    assert np.isclose(ours[0][1].size / sum(rows.size for _, rows in ours), 0.5, atol=0.1)


def test_our_own_error_on_an_executor_reaches_the_user_as_itself(executor):
    with pytest.raises(NoModel) as raised:
        list(executor.map(work.scorer, [0]))
    assert str(raised.value) == str(NoModel())


def test_no_patient_data_reaches_an_error_a_log_or_the_disk_in_the_clear(executor, spark, monkeypatch):
    from pyspark import StorageLevel

    monkeypatch.setattr("precedent.batch.executor.KEPT_IN", StorageLevel.DISK_ONLY)  # as when memory is full
    patient, folder = f"P{secrets.token_hex(12)}", Path(spark.getConf().get("spark.local.dir"))
    with pytest.raises(PrecedentError, match=r"failed with ValueError at \w+.py:\d+") as raised:
        list(executor.map(work.as_number, [patient]))
    with executor.hold(work.holding, [patient]):
        files = {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}

    assert "TaskFailed" in (in_sparks_words := str(raised.value.__context__)) and patient not in in_sparks_words
    assert any(path.name.startswith("rdd_") for path in files) and folder.stat().st_mode & 0o077 == 0
    assert [path for path, content in files.items() if patient.encode() in content] == []


def test_spark_has_no_ui_and_listens_on_loopback_alone(spark):
    java = spark._gateway.proc.pid
    sockets = {str(link.readlink()) for link in Path(f"/proc/{java}/fd").iterdir() if link.is_socket()}
    rows = [row.split() for table in Path("/proc/net").glob("tcp*") for row in table.read_text().splitlines()[1:]]
    listening = {row[1].partition(":")[0][-8:] for row in rows if row[3] == "0A" and f"socket:[{row[9]}]" in sockets}

    assert listening == {"0100007F"} and spark.uiWebUrl is None
    assert spark.getConf().get("spark.authenticate.secret") not in Path(f"/proc/{java}/cmdline").read_text()


def test_an_executor_that_cannot_see_the_home_says_so_and_makes_no_empty_one(executor, tmp_path):
    shutil.rmtree(tmp_path / "home")
    with pytest.raises(PrecedentError, match="cannot use the home"):
        list(executor.map(work.as_number, ["1"]))
    assert not (tmp_path / "home").exists()


def test_what_is_missing_is_named(spark, tmp_path, monkeypatch, capsys):
    line = ["train", "--engine", "spark", "--master", "local", "--home", str(tmp_path / "home")]
    monkeypatch.setenv("JAVA_HOME", str(tmp_path))
    assert run(line) == 2 and "needs Java 17" in capsys.readouterr().err
    monkeypatch.setitem(sys.modules, "pyspark", None)
    assert run(line) == 2 and "needs the `spark` extra" in capsys.readouterr().err
    assert run([word for word in line if word not in ("--engine", "spark")]) == 2
    assert "--master goes with" in capsys.readouterr().err
