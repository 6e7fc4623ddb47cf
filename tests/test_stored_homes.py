"""What each release stored still opens whole, and what a later one stores is refused and left as it is."""

import json
import re
import sqlite3
from contextlib import closing
from datetime import timedelta
from pathlib import Path

import pytest

from precedent import Precedent, PrecedentError
from precedent.cli.main import run
from precedent.service.release import held
from precedent.service.stores import open_stores
from tests.small_home import all_bytes, assert_learned_exactly_the_log
from tests.stored_homes.questions import RELEASES, answers_in, command, contents, current_home, opened, unpack
from tests.stored_homes.what_people_gave import changes_since

each_release = pytest.mark.parametrize("archive", RELEASES, ids=lambda path: path.name.removesuffix(".tar.xz"))


@each_release
def test_a_stored_backup_is_restored_without_the_patient_who_was_forgotten_since(archive, tmp_path):
    about, home = unpack(archive, tmp_path), tmp_path / "home"
    gone = json.loads((tmp_path / "forgotten.jsonl").read_text())["patient_id"]
    assert Precedent.restore(tmp_path / "backup", home, replace=True).forgotten
    assert gone.encode() not in all_bytes(home)
    about["answers"].pop("audit -n 0 --json")  # it was made later than the backup
    assert changes_since(about, tmp_path) == []


@each_release
def test_a_stored_home_keeps_all_that_people_and_payers_gave_and_goes_on_to_learn_forget_and_train(
    archive, tmp_path_factory
):
    folder = opened(archive, tmp_path_factory)
    about, home = answers_in(folder), folder / "home"
    assert changes_since(about, folder) == []
    app, stores = Precedent(home), open_stores(home)
    assert app.doctor().healthy

    def is_well():
        assert_learned_exactly_the_log(stores)
        return app.doctor().healthy and app.score(folder / "claims.jsonl", dry_run=True).decisions

    app.learn([folder / "outcomes.jsonl", folder / "awaited.jsonl"])
    assert is_well() and not stores.log.waiting()
    with pytest.raises(PrecedentError, match="forgotten"):
        app.learn(folder / "forgotten.jsonl")

    claim = next(stores.log.records()).claim
    assert claim.claim_id.encode() in all_bytes(home)
    command(home, "forget", "--org", claim.provider_org_id, "--patient", claim.patient_id, "--yes")
    assert claim.claim_id.encode() not in all_bytes(home)
    assert app.train().model_versions and is_well()


@pytest.mark.parametrize("archive", RELEASES[1:], ids=lambda path: path.name.removesuffix(".tar.xz"))
def test_a_claim_that_was_held_and_cleared_before_an_upgrade_is_released_once_after_it(
    archive, tmp_path_factory, monkeypatch
):
    folder = opened(archive, tmp_path_factory)
    monkeypatch.setattr(held, "LONGEST_HOLD", timedelta.max)  # the stored home grows older every day
    for name in ("first.837", "second.837"):
        command(folder / "home", "score", "--release", folder / name)
    segments = (folder / "office/held.837").read_bytes().partition(b"CLM*")[2].partition(b"SE*")[0]
    assert segments in (folder / "first.837").read_bytes() and not (folder / "second.837").read_bytes()


def test_the_same_files_fill_in_what_was_dropped_count_nothing_twice_and_bring_no_one_back(tmp_path_factory):
    home = opened(RELEASES[0], tmp_path_factory) / "home"
    log = open_stores(home).log
    keys = {record.key for record in log.records()}
    assert not log.find("FAM2")[0].claim.referring_npi
    rejections = Precedent(home).learn(sorted(home.parent.glob("x12/*"))).rejections
    assert sorted(Path(each.file).name for each in rejections) == ["FAM3.835", "FAM3.837"]
    assert {record.key for record in log.records()} == keys and b"JAMIE" not in all_bytes(home)
    [child], [visit] = log.find("FAM2"), log.find("INST1")
    assert (child.claim.referring_npi, child.current_outcomes[0].remark_codes) == ("1234567893", ("N286",))
    assert [answer.paid_cents for answer in visit.answers] == [480_00] and visit.claim.lines[0].revenue_code == "0450"


@each_release
def test_a_stored_home_names_no_folder_of_the_machine_that_made_it(archive, tmp_path):
    unpack(archive, tmp_path)
    assert not re.search(rb"/(tmp|home|Users|root|var)/", all_bytes(tmp_path))


def from_the_future(text):
    return json.dumps(json.loads(text) | {"format": 99}).encode()


SCORE = "score FOLDER/claims.jsonl --dry-run"
NEWER = {
    "database": [SCORE, "train", "backup FOLDER/backup"],
    "list of the forgotten": [SCORE, "forget --org ORG001 --yes"],
    "cost pointer": [SCORE, "costs train"],
    "checksums": [SCORE, "train"],
    "all-bundle-": [SCORE, "train", "models rollback", "backup FOLDER/backup"],
    "all-snapshot-": [SCORE, "settings pass_risk=0.2"],
    "all-memory-": [SCORE, "settings pass_risk=0.2"],
    "all-segment-": [SCORE, "settings pass_risk=0.2"],
    "costs-contracts-": [SCORE],
    "providers.": ["providers show"],
}


@pytest.mark.parametrize("kind", NEWER)
def test_what_is_in_a_newer_format_is_refused_and_left_as_it_is(kind, tmp_path_factory, capsys):
    home = current_home(tmp_path_factory)
    stores = open_stores(home)
    if kind == "database":
        with closing(sqlite3.connect(home / "precedent.sqlite")) as connection:
            connection.execute("PRAGMA user_version = 99")
    elif kind == "cost pointer":
        stores.documents.put("costs", "live", from_the_future(stores.documents.get("costs", "live")))
    elif kind in ("list of the forgotten", "checksums"):
        for path in (
            home.glob("models/all-bundle-*/checksums.json") if kind == "checksums" else [stores.tombstones.path]
        ):
            path.write_bytes(from_the_future(path.read_bytes()))
    for name in (name for name in stores.models.artifacts.names() if name.startswith(kind)):
        head, arrays = stores.models.artifacts.get(name)
        stores.models.artifacts.put(name, (from_the_future(head), arrays))
    del stores
    before = contents(home.parent)

    def refuses(line):
        status = run([*line.replace("FOLDER", str(home.parent)).split(), "--home", str(home)])
        return status == 2 and "Upgrade" in capsys.readouterr().err

    assert refuses("doctor --repair") and contents(home.parent) == before
    assert [line for line in NEWER[kind] if not refuses(line)] == []
    after = contents(home.parent)  # the log may have taken the claims or the setting that it was given
    changed = {path.name for path in before if after.get(path) != before[path]}
    assert changed <= (set() if kind == "database" else {"precedent.sqlite"})
