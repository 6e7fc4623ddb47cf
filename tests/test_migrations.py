"""Stored values are read by field name, and a migration that is killed loses nothing."""

import json
import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing, suppress
from datetime import UTC, datetime
from hashlib import sha256
from itertools import product
from pathlib import Path

import msgspec
import pytest
from msgspec.inspect import StructType, type_info

import precedent
from precedent.engine.decision import Decision
from precedent.ledger.facts import LedgerRow
from precedent.ledger.sending import Sending
from precedent.ledger.state import LedgerState
from precedent.service.stores import open_stores
from precedent.stores.audit import Event
from precedent.stores.encoding import NewerFormat, Unpacker, pack
from precedent.stores.local.checkup import unreadable_rows
from precedent.stores.local.database import Database
from precedent.stores.local.worklist import SqliteWorklist
from precedent.stores.migrations import steps, values
from precedent.stores.migrations.tables import FORMAT
from precedent.stores.opening import connect
from precedent.stores.worklist import Item
from tests.stored_homes.questions import RELEASES, current_home, unpack

PACKAGE = Path(precedent.__file__).parent


def structs_in(info):
    if isinstance(info, StructType):
        yield info
        parts = [field.type for field in info.fields]
    else:
        inner = (getattr(info, name, None) for name in ("type", "item_type", "value_type"))
        parts = [*filter(None, inner), *getattr(info, "types", ()), *getattr(info, "item_types", ())]
    for part in parts:
        yield from structs_in(part)


def stored_structs():
    found = structs_in(type_info(tuple[LedgerRow, Sending, LedgerState, Decision, Event, Item]))
    return {info.cls.__name__: info for info in found}


def test_nothing_is_stored_by_position():
    assert "Outcome" in stored_structs() and [name for name, info in stored_structs().items() if info.array_like] == []


def test_every_field_that_was_stored_by_position_still_has_its_name():
    classes = {"entry": "LedgerRow", "short_line": "ShortLine"}
    for kind, text in values.POSITIONS.items():
        names = {field.encode_name for field in stored_structs()[classes.get(kind, kind.title())].fields}
        derived = {"remitter", "inferred_alias"}  # step 1 works these out again
        assert {field.partition(":")[0] for field in text.split()} - derived <= names


def test_the_compression_dictionary_never_changes():
    assert sha256((PACKAGE / "stores/encoding.zstd-dictionary").read_bytes()).hexdigest()[:16] == "784eb16474256e92"


@pytest.mark.parametrize("note", ["short", "long " * 300])
def test_no_flipped_bit_in_a_stored_value_is_misread(note):
    event = Event(datetime(2025, 1, 1, tzinfo=UTC), "override", note=note)
    stored, unpacked = pack(event), Unpacker(Event, "event")
    assert unpacked(stored) == event
    for at, bit in product(range(len(stored)), range(8)):
        with suppress(msgspec.DecodeError, NewerFormat):
            assert unpacked(stored[:at] + bytes([stored[at] ^ 1 << bit]) + stored[at + 1 :]) == event


def everything(stores):
    records = sorted(stores.log.records(), key=lambda record: record.key)
    items = stores.worklist.of_patients({record.patient for record in records})
    return records, stores.log.waiting(), set(items), stores.audit.about([record.key for record in records])


KILLED = """
import os, signal, sys
from precedent.service.stores import open_stores
from precedent.stores.local import entries
from precedent.stores.migrations import tables
module = {"tables": tables, "steps": entries}[sys.argv[2]]
calls, pack = iter(range(300, -1, -1)), module.pack
module.pack = lambda value, **how: pack(value, **how) if next(calls) else os.kill(os.getpid(), signal.SIGKILL)
open_stores(sys.argv[1])
"""


def test_a_migration_that_is_killed_loses_nothing(tmp_path):
    for name in ("killed", "clean"):
        unpack(RELEASES[0], tmp_path / name)
    home = tmp_path / "killed/home"
    for stage, version in (("tables", 1), ("steps", FORMAT)):
        assert subprocess.run([sys.executable, "-c", KILLED, home, stage]).returncode == -signal.SIGKILL
        with closing(sqlite3.connect(home / "precedent.sqlite")) as sql:
            assert sql.execute("PRAGMA user_version").fetchone() == (version,)
    killed, clean = connect(home), connect(tmp_path / "clean/home")
    assert steps.pending(killed)
    for stores in (killed, clean):
        steps.migrate(stores)
    assert everything(killed) == everything(clean) and not steps.pending(killed)


def test_a_step_runs_once_and_again_only_if_it_was_cut_off(tmp_path, monkeypatch):
    open_stores(tmp_path)
    divisors = [1, 0]
    monkeypatch.setattr(steps, "STEPS", [*steps.STEPS, lambda stores: 1 / divisors.pop()])
    with pytest.raises(ZeroDivisionError):
        open_stores(tmp_path)
    open_stores(tmp_path)
    open_stores(tmp_path)
    monkeypatch.undo()
    with pytest.raises(precedent.PrecedentError, match="Upgrade"):
        open_stores(tmp_path)


WITH_MORE = """
import json, msgspec
from precedent import Precedent
from precedent.claims.reasons import REASONS
from precedent.service.stores import open_stores
from precedent.stores.migrations.tables import FORMAT
from precedent.stores.opening import connect
claims = [msgspec.to_builtins(x.claim) for x in sorted(connect("home").log.records(), key=lambda x: x.key)]
app = Precedent("home")
decisions = app.score("claims.jsonl", dry_run=True).decisions
app.learn([json.loads(open("awaited.jsonl").read()) | {"ward": "4B"}])
app.learn("outcomes.jsonl")
[awaited] = open_stores("home").log.find("NOT-YET-SENT")
refused = len(app.learn(["forgotten.jsonl", "outcomes.jsonl"]).rejections)
damaged = [(x.part, x.detail) for x in app.doctor().findings if x.state in ("damaged", "unchecked")]
versions = sorted({x.model_version for x in decisions})
print(json.dumps([claims, REASONS[0], versions, awaited.claim.ward, refused, damaged]))
"""


def test_a_new_field_and_a_new_reason_are_added_to_a_stored_home(tmp_path_factory):
    home = current_home(tmp_path_factory)
    stores, package = open_stores(home), shutil.copytree(PACKAGE, home.parent / "precedent")
    before, version = [record.claim for record in everything(stores)[0]], stores.models.pointer("").version
    field = '    ward: Annotated[str, Field("identifier", "Ward", feature=True)] = ""\n'
    reason = (
        '    Reason(name="new", label="New", denied_as="", next_step="", after_denial="", remedy="appeal", team="x"),\n'
    )
    for name, anchor, changed in (
        ("claim.py", "    provider_org_id: Annotated", field + "    provider_org_id: Annotated"),
        ("reasons.py", "_ENTRIES = (\n", "_ENTRIES = (\n" + reason),
    ):
        (package / "claims" / name).write_text((package / "claims" / name).read_text().replace(anchor, changed))
    printed = subprocess.check_output([sys.executable, "-c", WITH_MORE], cwd=home.parent)
    claims, first_reason, [new_version], ward, refused, damaged = json.loads(printed)
    assert msgspec.convert(claims, list[type(before[0])]) == before
    assert (first_reason, ward, refused, damaged) == ("new", "4B", 1, []) and new_version != version


@pytest.mark.parametrize("release", [x for x in RELEASES if x.name < "0.8"], ids=lambda path: path.name)
def test_an_upgrade_leaves_the_worklist_as_it_would_be_written_now_and_a_damaged_item_as_it_is(tmp_path, release):
    unpack(release, tmp_path / "old")
    with closing(sqlite3.connect(tmp_path / "old/home/precedent.sqlite")) as sql, sql:
        (damaged, _), *sound = sql.execute("SELECT identity, body FROM worklist")
        sql.execute("UPDATE worklist SET body = x'c1' WHERE identity = ?", (damaged,))
    upgraded, fresh = Database(tmp_path / "old/home"), Database(tmp_path / "new")
    SqliteWorklist(fresh).change([Unpacker(Item, "item")(body) for _, body in sound])
    query = "SELECT patient, identity, org, queue, place, limit_starts, work_keys FROM worklist WHERE body != x'c1'"
    assert sound and upgraded.connection.execute(query).fetchall() == fresh.connection.execute(query).fetchall()
    assert unreadable_rows(upgraded)["worklist"] == 1
