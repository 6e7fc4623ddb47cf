import io
import json
import random
import shutil
import subprocess
import sys
import tarfile
import threading

import pytest

from precedent import Precedent, PrecedentError
from precedent.cli.main import run
from precedent.service.admin.doctor import doctor
from precedent.service.auth.tokens import TOKEN, caller_of
from precedent.service.stores import open_stores
from precedent.stores.encoding import zstd
from tests.small_home import all_bytes
from tests.stored_homes.questions import answers_in, ask, command, contents, current_home


@pytest.fixture
def home(tmp_path_factory):
    return current_home(tmp_path_factory)


@pytest.fixture
def backup(home, tmp_path):
    command(home, "backup", tmp_path / "claims.backup")
    return tmp_path / "claims.backup"


def about(home):
    return answers_in(home.parent)


def repacked(backup, edit):
    """`edit` changes a list of members and their bytes."""
    with tarfile.open(fileobj=io.BytesIO(zstd.decompress(backup.read_bytes()))) as tar:
        members = [[member, tar.extractfile(member).read()] for member in tar]
    edit(members)
    with tarfile.open(fileobj=(plain := io.BytesIO()), mode="w") as tar:
        for member, body in members:
            member.size = len(body)
            tar.addfile(member, io.BytesIO(body))
    return zstd.compress(plain.getvalue())


def test_a_restored_home_answers_as_the_home_did(home, backup):
    asked = [question for question in about(home)["answers"] if not question.startswith("audit -n")]
    answers = [ask(home.parent, question, about(home)["token"]) for question in asked if "/claims/" not in question]
    shutil.rmtree(home)
    Precedent.restore(backup, home, keep_tokens=True)
    assert [ask(home.parent, x, about(home)["token"]) for x in asked if "/claims/" not in x] == answers
    assert {each.state for each in doctor(home).findings} == {"ok"}
    assert backup.stat().st_mode & 0o777 == 0o600 and [path.name for path in backup.parent.iterdir()] == [backup.name]


def test_a_backup_goes_through_a_pipe_so_that_it_can_be_encrypted(home, tmp_path):
    precedent = [sys.executable, "-c", "from precedent.cli.main import main; main()"]
    made = subprocess.run([*precedent, "backup", "-", "--home", home], capture_output=True, check=True)
    subprocess.run([*precedent, "restore", "-", "--home", tmp_path / "new"], input=made.stdout, check=True)
    assert list(open_stores(tmp_path / "new").log.records()) == list(open_stores(home).log.records())


def test_a_backup_made_while_claims_are_scored_and_learned_is_sound(home, tmp_path):
    app, outcomes = Precedent(home), (home.parent / "outcomes.jsonl").read_text().splitlines()
    claims = (home.parent / "claims.jsonl").read_text().splitlines()

    def write():
        for at in range(0, 40, 8):
            app.score(list(map(json.loads, claims[at : at + 8])))
            app.learn(list(map(json.loads, outcomes[at : at + 8])))

    (writer := threading.Thread(target=write)).start()
    for number in range(3):
        app.backup(tmp_path / f"{number}.backup")
    writer.join()
    for number in range(3):
        Precedent.restore(tmp_path / f"{number}.backup", tmp_path / str(number))
        assert doctor(tmp_path / str(number)).healthy


def test_a_home_is_replaced_only_when_told_and_only_when_nobody_has_it_open(home, backup):
    (home / "notes.txt").write_text("mine")
    command(home, "settings", "pass_risk=0.2")
    command(home, "score", home.parent / "claims.jsonl", "--dry-run")  # which must leave nothing open
    before = contents(home)
    with pytest.raises(PrecedentError, match="--replace"):
        Precedent.restore(backup, home)
    server = Precedent(home)
    with pytest.raises(PrecedentError, match="Another program"):
        Precedent.restore(backup, home, replace=True)
    del server
    assert contents(home) == before
    Precedent.restore(backup, home, replace=True)
    assert Precedent(home).settings().pass_risk == 0.1 and (home / "notes.txt").exists()


@pytest.mark.parametrize("how", ["overwritten", "lost"])
def test_a_home_too_damaged_to_open_can_be_replaced(home, backup, how):
    contents(home)
    (home / "precedent.sqlite").write_bytes(b"?" * 9000) if how == "overwritten" else (
        home / "precedent.sqlite"
    ).unlink()
    command(home, "restore", backup, "--replace")
    assert doctor(home).healthy


@pytest.mark.parametrize("where", ["in place", "in place, with the list lost", "in another folder"])
def test_a_restore_brings_back_nobody_who_was_forgotten_since(home, backup, tmp_path, where):
    claim = next(open_stores(home).log.records()).claim
    command(home, "forget", "--org", claim.provider_org_id, "--patient", claim.patient_id, "--yes")
    if "lost" in where:
        home.with_suffix(".forgotten").unlink()
    contents(home)
    target = tmp_path / "new" if "another" in where else home
    assert Precedent.restore(backup, target, replace=True).forgotten
    assert claim.claim_id.encode() not in all_bytes(target)  # before any command has opened it
    assert doctor(target).healthy
    with pytest.raises(PrecedentError, match="forgotten"):
        Precedent(target).learn([claim])


def test_a_restore_stops_until_it_knows_who_was_forgotten(home, backup, tmp_path):
    claim, new = next(open_stores(home).log.records()).claim, tmp_path / "new"
    command(home, "forget", "--org", claim.provider_org_id, "--patient", claim.patient_id, "--yes")
    listed = shutil.copy(home.with_suffix(".forgotten"), tmp_path / "list")
    shutil.rmtree(home.parent)
    with pytest.raises(PrecedentError, match="--forgotten-list"):
        Precedent.restore(backup, new)
    assert not (new / "precedent.sqlite").exists()
    assert Precedent.restore(backup, new, forgotten_list=listed).forgotten
    assert claim.claim_id.encode() not in all_bytes(new)
    command(tmp_path / "other", "restore", backup, "--nothing-forgotten")
    assert claim.claim_id.encode() in all_bytes(tmp_path / "other")


@pytest.mark.parametrize("keep", [False, True])
def test_tokens_that_may_have_been_revoked_outlive_a_restore_only_when_asked(home, backup, keep):
    token = about(home)["token"]
    shutil.rmtree(home)
    warnings = Precedent.restore(backup, home, keep_tokens=keep).warnings
    assert bool(caller_of(open_stores(home), TOKEN, token)) == keep == (not warnings)


def test_a_list_applies_only_to_the_home_that_it_came_from(home, backup, tmp_path):
    reused, claims = tmp_path / "reused", [record.claim for record in open_stores(home).log.records()]
    Precedent(reused).learn([x for x in claims if x.provider_org_id == "ORG001"][:5])
    command(reused, "forget", "--org", "ORG001", "--yes")
    command(reused, "forget", "--before", "2026-01-01", "--yes")
    shutil.rmtree(reused)
    assert not Precedent(reused).learn([x for x in claims if x.provider_org_id == "ORG002"][:5]).rejections
    shutil.rmtree(reused)
    with pytest.raises(PrecedentError, match="another home"):
        Precedent.restore(backup, reused, forgotten_list=tmp_path / "reused.forgotten")
    assert not Precedent.restore(backup, reused).forgotten
    assert len(list(open_stores(reused).log.records())) == len(claims)


def test_a_token_that_was_revoked_since_stays_revoked(home, backup):
    command(home, "token", "--revoke", token := about(home)["token"])
    contents(home)
    Precedent.restore(backup, home, replace=True)
    assert caller_of(open_stores(home), TOKEN, token) is None and open_stores(home).documents.all(TOKEN)


def test_a_damaged_hostile_or_newer_backup_is_refused_and_the_home_is_untouched(home, backup, tmp_path):
    whole, chance = backup.read_bytes(), random.Random(1)

    def flipped(at):
        return whole[:at] + bytes([whole[at] ^ 4]) + whole[at + 1 :]

    def member(**changes):
        return repacked(backup, lambda members: [setattr(members[2][0], *change) for change in changes.items()])

    def head(**changes):
        def edit(members):
            members[0][1] = json.dumps(json.loads(members[0][1]) | changes).encode()

        return repacked(backup, edit)

    def altered(members):
        members[3][1] = members[3][1][:-1] + b"?"

    cases = [
        *((whole[:size], "damaged") for size in (0, 10, len(whole) // 2, len(whole) - 1)),
        *((flipped(chance.randrange(len(whole))), "damaged|not trusted") for _ in range(6)),
        (b"claim_id,procedure_code\n", "not a Precedent backup"),
        (repacked(backup, altered), "damaged"),
        (repacked(backup, lambda members: members.pop(3)), "damaged|not trusted"),
        *((member(name=name), "not trusted") for name in ("../out", str(tmp_path / "out"), "models/../../out")),
        (member(name="precedent.sqlite"), "not trusted"),
        (member(type=tarfile.SYMTYPE, linkname="../../out"), "not trusted"),
        (member(pax_headers={"comment": "?" * 5_000_000}), "damaged"),
        (head(size=1000), "damaged"),
        (head(size=2**60), "too full"),
        (head(format=99), "Upgrade"),
    ]
    before = contents(home.parent)
    for body, cause in cases:
        (tmp_path / "bad").write_bytes(body)
        with pytest.raises(PrecedentError, match=cause):
            Precedent.restore(tmp_path / "bad", home, replace=True)
    assert contents(home.parent) == before and not (tmp_path / "out").exists()


def test_what_others_left_among_the_models_is_neither_damage_nor_backed_up(home, tmp_path):
    (home / "models" / "lost+found").mkdir(mode=0o700)
    (home / "models" / "notes.txt").touch(mode=0o600)
    Precedent(home).backup(tmp_path / "backup")
    Precedent.restore(tmp_path / "backup", tmp_path / "new")
    assert doctor(home).healthy and not (tmp_path / "new" / "models" / "notes.txt").exists()


def test_a_good_backup_is_not_replaced_by_one_of_a_damaged_home(home, backup):
    good = backup.read_bytes()
    shutil.rmtree(next(home.glob("models/providers.*")))
    with pytest.raises(PrecedentError, match="precedent doctor"):
        Precedent(home).backup(backup)
    with pytest.raises(PrecedentError, match="part of the home"):
        Precedent(home).backup(home / "precedent.sqlite")
    assert run(["backup", str(backup), "--home", str(home / "typo")]) == 2
    assert backup.read_bytes() == good


@pytest.mark.parametrize("name", ["backup", "restore"])
def test_a_stack_is_pointed_to_point_in_time_recovery(name, capsys):
    assert run([name, "claims.backup", "--stack", "precedent"]) == 2
    assert "point-in-time recovery" in capsys.readouterr().err
