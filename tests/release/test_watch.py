import gzip
import os
import zipfile
from datetime import date, timedelta
from itertools import count
from types import SimpleNamespace

import pytest
from msgspec.structs import replace

from precedent.claims.claim import Outcome
from precedent.service.folder import arrivals, upkeep
from precedent.service.release import splitting
from precedent.service.stores import open_stores
from tests.release.batches import BAD_NPI, batch, claim, claims_in, command, numbers_in
from tests.x12_writer import as_835


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "drop").mkdir()
    return tmp_path / "drop"


def watch(folder, *options):
    return command(folder.parent / "home", "watch", folder, "--once", "--settle", 0, *options)


def numbers(folder, place):
    return sorted(numbers_in(*(folder / place).iterdir()))


def denial_of(data):
    denied = Outcome(status="denied", adjudicated_date=date(2026, 3, 20), carc="50", paid_cents=0)
    return as_835(replace(x, lines=(replace(x.lines[0], outcome=denied),)) for x in claims_in(data))


def test_each_kind_of_file_gets_what_it_needs(folder):
    (folder / "history").mkdir()
    (folder / "history" / "old.837").write_bytes(batch(claim("OLD")))
    (folder / "era.835.gz").write_bytes(gzip.compress(denial_of(batch(claim("OLD")))))
    (folder / "today.txt").write_bytes(batch(claim("A"), claim("B", npi=BAD_NPI)))
    (folder / "export.csv").write_text("claim_id,provider_org_id,procedure_code\nT,ORG,99213\n")
    assert watch(folder) == 0
    assert (numbers(folder, "release"), numbers(folder, "hold")) == (["A"], ["B"])
    assert open_stores(folder.parent / "home").log.find("OLD")[0].current_outcomes[0].status == "denied"
    assert sorted(path.name.split("-")[0] for path in (folder / "decisions").iterdir()) == ["export", "today"]
    assert len([path for path in (folder / "done").iterdir() if "problems" not in path.name]) == 4
    assert [path.name for path in folder.iterdir() if path.is_file()] == [".lock"]


def test_an_archive_may_hold_claims_and_answers(folder):
    with zipfile.ZipFile(folder / "both.zip", "w") as archive:
        archive.writestr("a.837", batch(claim("A")))
        archive.writestr("b.835", denial_of(batch(claim("OLD"))))
    assert watch(folder) == 0
    assert numbers(folder, "release") == ["A"] and open_stores(folder.parent / "home").log.find("OLD")


def test_what_cannot_be_read_is_set_aside_with_the_cause(folder):
    (folder / "scan.pdf").write_bytes(b"%PDF-1.4")
    (folder / "good.837").write_bytes(batch(claim("A")))
    assert watch(folder) == 1
    (cause,), (file,) = (folder.glob(f"set-aside/scan-*{ending}") for ending in (".problems.txt", ".pdf"))
    assert cause.read_text().startswith("scan.pdf: this is not a claim file") and file.read_bytes() == b"%PDF-1.4"
    assert numbers(folder, "release") == ["A"]


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_it_waits_for_a_file_that_is_cut_short_but_not_for_ever(folder, monkeypatch, pack):
    whole = pack(batch(claim("A")))
    for name in ("slow", "stuck", "copy.837.part"):
        (folder / name).write_bytes(whole[:-30])
    assert watch(folder) == 0 and (folder / "slow").exists()
    (folder / "slow").write_bytes(whole)
    monkeypatch.setattr(arrivals, "PATIENCE_SECONDS", 0)
    assert watch(folder) == 1
    assert numbers(folder, "release") == ["A"] and (folder / "copy.837.part").exists()
    assert "cut short" in next(folder.glob("set-aside/stuck*.txt")).read_text()


def test_a_file_that_is_still_growing_is_left_alone(folder):
    (folder / "history").mkdir()
    (folder / "a.csv").write_text("claim_id,procedure_code\n")
    assert arrivals.Arrivals(folder, 60).whole() == [] and arrivals.Arrivals(folder, 0).whole() == [folder / "a.csv"]


def test_a_file_that_ends_with_its_trailer_waits_less(folder, monkeypatch):
    (folder / "history").mkdir()
    (folder / "a.837").write_bytes(batch(claim("A")))
    (folder / "a.csv").write_text("claim_id,procedure_code\n")
    seen, clock = arrivals.Arrivals(folder, 2), iter((0, 0.6, 2))
    monkeypatch.setattr(arrivals, "time", SimpleNamespace(monotonic=clock.__next__))
    assert [[path.name for path in seen.whole()] for _ in range(3)] == [[], ["a.837"], ["a.837", "a.csv"]]


def test_an_interchange_that_is_added_while_the_file_is_handled_is_not_lost(folder, monkeypatch):
    write = splitting.write
    with (folder / "today.837").open("wb", buffering=0) as file, monkeypatch.context() as patched:
        file.write(batch(claim("A")))
        patched.setattr(splitting, "write", lambda *a, **k: file.write(batch(claim("B"))) and write(*a, **k))
        watch(folder)
    watch(folder)
    assert (numbers(folder, "release"), numbers(folder, "hold")) == (["A", "B"], ["A"])


def test_a_claim_is_not_released_again_from_the_same_file_or_another(folder):
    for data in (batch(claim("A")), batch(claim("A")), batch(claim("A"), claim("B"))):
        (folder / "today.837").write_bytes(data)
        watch(folder)
    assert (numbers(folder, "release"), numbers(folder, "hold")) == (["A", "B"], ["A"])
    assert "handled before" in next(folder.glob("set-aside/*.txt")).read_text()


def test_no_claim_is_lost_or_released_twice_whichever_rename_it_is_killed_at(tmp_path, monkeypatch):
    class Killed(BaseException):
        pass

    rename = os.replace

    def killing(at):
        turns = count()

        def killed_rename(*paths):
            if next(turns) == at:
                raise Killed
            rename(*paths)
            if next(turns) == at:
                raise Killed

        return killed_rename

    monkeypatch.setattr(upkeep, "check_if_due", lambda *_: [])
    (folder := tmp_path / "drop").mkdir()
    sent, held = [], []
    for at in count():
        (folder / "first.837").write_bytes(batch(claim(f"CLEARED{at}", npi=BAD_NPI)))
        watch(folder)
        command(tmp_path / "home", "override", f"CLEARED{at}", "--to", "pass", "--why", "Checked")
        (folder / "second.837").write_bytes(batch(claim(f"GOOD{at}"), claim(f"BAD{at}", npi=BAD_NPI)))
        with monkeypatch.context() as patch:
            patch.setattr(os, "replace", killing(at))
            try:
                watch(folder)
                break
            except Killed:
                pass
        watch(folder)
        sent, held = [*sent, f"CLEARED{at}", f"GOOD{at}"], [*held, f"CLEARED{at}", f"BAD{at}"]
        assert (numbers(folder, "release"), numbers(folder, "hold")) == (sorted(sent), sorted(held))
        assert not any(folder.glob(".working/*")) and not any(folder.glob("set-aside/*"))
    assert at >= 16


def test_it_trains_once_there_is_enough_history_and_monthly_after_that(tmp_path, sample):
    stores, today = open_stores(tmp_path), date.today()
    stores.log.add(sample.history[:900], "history", today)
    assert upkeep.train_if_due(stores, today) == []
    stores.log.add(sample.history[900:1100], "history", today)
    assert len(upkeep.train_if_due(stores, today)) == 1
    assert upkeep.train_if_due(stores, today + timedelta(29)) == []
    assert len(upkeep.train_if_due(stores, today + timedelta(30))) == 1 and len(stores.models.versions("")) == 2
