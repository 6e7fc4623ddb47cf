"""What only a home folder can have wrong with it: the SQLite file, and who may read the files."""

import re
import sqlite3
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from msgspec import DecodeError

from precedent.claims.problems import Damaged
from precedent.ledger.state import LedgerState
from precedent.stores.audit import Event
from precedent.stores.encoding import NewerFormat, Unpacker
from precedent.stores.local.database import Database
from precedent.stores.local.decisions import SqliteDecisions
from precedent.stores.local.entries import WITH_SENDINGS, row_in
from precedent.stores.local.home import DATABASE, MODELS
from precedent.stores.worklist import Item

_OF_AN_INDEX = re.compile(r"row \d+ missing from index|wrong # of entries in index")


def structure_of(db: Database, *, quick: bool = False) -> str:
    """ "sound"; "indexes" if those alone are wrong, which `quick` does not look at; or "broken"."""
    try:
        with db.faults():
            said = [text for (text,) in db.connection.execute(f"PRAGMA {'quick' if quick else 'integrity'}_check")]
    except (Damaged, sqlite3.Error, ValueError):
        return "broken"
    return "sound" if said == ["ok"] else "indexes" if all(map(_OF_AN_INDEX.match, said)) else "broken"


def rebuild_indexes(db: Database) -> None:
    with db.transaction() as sql:
        sql.execute("REINDEX")


def _entry_holds(key: int | None, patient: int | None, body: bytes, sending: bytes | None) -> bool:
    entry = row_in(body, sending)
    if not (record := entry.record):
        return key is None and bool(entry.facts)
    return key == record.key and patient == record.patient


_ROWS: dict[str, tuple[str, Callable[..., object]]] = {
    "log": (f"SELECT key, patient, body, sending FROM {WITH_SENDINGS}", _entry_holds),
    "log's journal": ("SELECT length(patients) FROM journal", lambda length: length % 8 == 0),
    "log's aliases": ("SELECT body FROM ledger_state", Unpacker(LedgerState, "ledger_state")),
    "audit trail": ("SELECT body FROM audit", Unpacker(Event, "event")),
    "worklist": ("SELECT body FROM worklist", Unpacker(Item, "item")),
}


def unreadable_rows(db: Database) -> dict[str, int]:
    """How many, by what they are part of. SQLite itself does not check what a row holds."""
    counters = {name: partial(_failing_rows, db, *check) for name, check in _ROWS.items()}
    found = {}
    for name, count in (counters | {"decisions": partial(_unreadable_decisions, db)}).items():
        try:
            found[name] = count()
        except (sqlite3.Error, Damaged):
            found[name] = 1
    return {name: count for name, count in found.items() if count}


def _failing_rows(db: Database, query: str, holds: Callable[..., object]) -> int:
    return sum(not _passes(holds, *row) for row in db.connection.execute(query))


def _unreadable_decisions(db: Database) -> int:
    decisions = SqliteDecisions(db)

    def are_read(*keys: int) -> object:
        return decisions.get(keys) and decisions.summaries(keys)

    damaged = (keys for keys in decisions.keys_by_block() if not _passes(are_read, *keys))
    return sum(not _passes(are_read, key) for keys in damaged for key in keys)


def drop_unreadable_items(db: Database) -> None:
    with db.transaction() as sql:
        rows, holds = sql.execute("SELECT patient, identity, body FROM worklist"), _ROWS["worklist"][1]
        unreadable = [(patient, identity) for patient, identity, body in rows if not _passes(holds, body)]
        sql.executemany("DELETE FROM worklist WHERE patient = ? AND identity = ?", unreadable)


def _passes(holds: Callable[..., object], *row: Any) -> bool:
    try:
        return bool(holds(*row))
    except (DecodeError, NewerFormat, ValueError, TypeError, IndexError):
        return False


def open_to_others(home: Path, *beside: Path) -> list[Path]:
    ours = (home, *home.glob(f"{DATABASE}*"), home / MODELS, *(home / MODELS).rglob("*"), *beside)
    return [path for path in ours if path.exists() and path.stat().st_mode & 0o077]


def make_private(paths: list[Path]) -> None:
    for path in filter(Path.exists, paths):
        path.chmod(path.stat().st_mode & 0o700)
