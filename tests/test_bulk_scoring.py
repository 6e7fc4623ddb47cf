"""A large batch is filed in lots and decided by other processes, and gets what a small one would."""

import gzip
from contextlib import closing

import numpy as np
import pytest
from msgspec.structs import astuple, replace

from precedent.claims.readers.files import read_files
from precedent.claims.readers.reading import Reading
from precedent.cli.main import run
from precedent.cli.workers import Processes
from precedent.service.intake import Intake
from precedent.service.score import score
from precedent.service.stores import open_stores
from precedent.service.x12_reading import read_files_on
from precedent.stores.decisions import PackedDecision, as_json
from tests.release.batches import BAD_NPI, batch, claim, random_file

ENDINGS = {"--release": "release", "--hold": "hold", "--out": "jsonl"}


def test_a_batch_spread_over_processes_gets_the_same_decisions(home, sample, monkeypatch):
    stores, claims = open_stores(home), [claim for week in sample.weeks[:2] for claim in week.claims]
    readings = [Reading("", [*claims, replace(claims[0], claim_id=" ")], list(range(len(claims) + 1)))]
    [at_once] = score(stores, readings, expected := Intake(), dry_run=True)
    monkeypatch.setattr("precedent.service.pieces.LINES_AT_ONCE", 150)
    monkeypatch.setattr("precedent.service.pieces.FIRST_LOT", 60)
    monkeypatch.setattr(Processes, "minimum_batch", 1)
    with closing(Processes(stores, str(home))) as executor:
        [handed_back] = score(stores, readings, intake := Intake(), executor=executor)
    assert intake == expected and len(intake.rejections) == 1
    stored = stores.decisions.get([each.record.key for each in at_once])
    for packed, plain in zip(handed_back, at_once, strict=True):
        assert replace(packed.record, received=0) == replace(plain.record, received=0)
        outline = PackedDecision.__struct_fields__[:-2]
        assert [getattr(packed.outline, x) for x in outline] == [getattr(plain.decision, x) for x in outline]
        assert as_json(packed.outline) == as_json(plain.decision)
        assert stored[plain.record.key] == packed.decision == plain.decision
        assert np.frombuffer(packed.calibration_sample) == pytest.approx(np.frombuffer(plain.calibration_sample))


def test_the_workers_read_a_folder_as_the_command_would(tmp_path, monkeypatch):
    good, folder = batch(claim("A1"), claim("A2", charge="90")), tmp_path / "in"
    files = {
        **{f"{seed}.837": random_file(seed) for seed in range(5)},
        "2 table.csv": b"claim_id,procedure_code\nT1,99213\n",
        "cut short.837": good[:-40],
        "bad charge.837": batch(claim("B1", charge="x"), claim("B2")),
        "large.837": batch(*(claim(f"L{number}") for number in range(200))),
        "zipped.gz": gzip.compress(good),
    }
    folder.mkdir()
    for name, content in files.items():
        (folder / name).write_bytes(content)
    monkeypatch.setattr("precedent.service.x12_reading.LARGEST_HANDED_OVER", len(files["large.837"]) - 1)
    with closing(Processes(open_stores(tmp_path / "home"), str(tmp_path / "home"))) as executor:
        executor.start()
        handed_back = list(read_files_on(executor, [folder]))
    plain = list(read_files([folder]))
    assert handed_back == plain and sum(bool(each.rejections) for each in plain) == 2
    assert [astuple(x.origin) for each in handed_back for x in each.claims] == [
        astuple(x.origin) for each in plain for x in each.claims
    ]
    receipts = {each.file: each.arrival.receipt for each in handed_back}
    assert len(set(receipts.values()) - {0}) == len(files)


def test_a_release_is_the_same_when_the_workers_read_and_decide(tmp_path, monkeypatch):
    (folder := tmp_path / "in").mkdir()
    for number in range(4):
        claims = claim(f"A{number}"), claim(f"B{number}", npi=BAD_NPI), claim(f"C{number}", charge="x")
        (folder / f"{number}.837").write_bytes(batch(*claims))

    def released(name):
        out = {option: tmp_path / f"{name}.{ending}" for option, ending in ENDINGS.items()}
        options = [str(word) for pair in out.items() for word in pair]
        assert run(["score", str(folder), *options, "--home", str(tmp_path / name)]) == 1
        sent = {x.claim.claim_id: x.sent for x in open_stores(tmp_path / name).log.records()}
        return out["--release"].read_bytes(), out["--out"].read_bytes(), out["--hold"].read_bytes().count(b"CLM*"), sent

    alone = released("alone")
    monkeypatch.setattr("precedent.cli.workers._BULK_BYTES", 1)
    monkeypatch.setattr("precedent.cli.workers._WORTH_HANDING_OVER", 1)
    assert released("spread") == alone and alone[0].count(b"CLM*") == 4 and alone[2] == 8
