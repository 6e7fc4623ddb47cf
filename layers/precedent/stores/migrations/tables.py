"""Changes to a home's SQLite tables. All that are due run in one transaction, so a kill leaves the home as it was."""

import sqlite3
from collections.abc import Callable, Iterable
from itertools import count, repeat, starmap
from typing import Any

from msgspec import DecodeError, Raw, json, msgpack
from msgspec.structs import astuple

from precedent.engine.decision import Decision
from precedent.ledger.facts import LedgerRow
from precedent.stores.decision_blocks import BLOCK_SIZE, Block, block_of, entries_of
from precedent.stores.encoding import Unpacker, pack
from precedent.stores.worklist import Item

_entry, _decision, _item = Unpacker(LedgerRow, "entry"), Unpacker(Decision, "decision"), Unpacker(Item, "item")


def _one_body_for_each_entry(sql: sqlite3.Connection) -> None:
    """An entry's record and facts repeat the claim, which costs next to nothing once they are compressed together."""
    if not _has_table(sql, "entries"):
        return

    def body(number: int, record: bytes | None, facts: bytes | None, *rest: str) -> bytes:
        positional = msgpack.encode([number, Raw(record) if record else None, Raw(facts) if facts else [], *rest])
        try:
            return pack(_entry(positional))
        except DecodeError:  # it stays as it is, for `doctor` to report
            return positional

    sql.create_function("entry_body", 6, body)
    for statement in (
        "ALTER TABLE entries RENAME TO old_entries",
        """CREATE TABLE entries (
            received INTEGER PRIMARY KEY, number INTEGER NOT NULL, patient_key INTEGER NOT NULL, key INTEGER,
            patient INTEGER, body BLOB, cause TEXT DEFAULT ''
        )""",
        """INSERT INTO entries
            SELECT received, number, strand, key, patient,
                entry_body(number, record, facts, cause, remitter, taught), cause
            FROM old_entries""",
        "DROP TABLE old_entries",
        "CREATE INDEX entries_by_number ON entries (number, patient_key)",
        "CREATE INDEX entries_by_key ON entries (key)",
        "CREATE INDEX entries_by_patient ON entries (patient)",
        "ALTER TABLE register RENAME TO ledger_state",
    ):
        sql.execute(statement)


def _decisions_in_blocks(sql: sqlite3.Connection) -> None:
    if not _has_table(sql, "decisions"):
        return
    sql.execute(
        "CREATE TABLE decision_blocks (id INTEGER PRIMARY KEY, decisions BLOB NOT NULL, summaries BLOB NOT NULL)"
    )
    sql.execute("ALTER TABLE decisions RENAME COLUMN body TO block")
    sql.execute("ALTER TABLE decisions ADD COLUMN place INTEGER NOT NULL DEFAULT 0")
    numbers = count(1)

    def store(keys: Iterable[int], block: Block) -> None:
        sql.execute("INSERT INTO decision_blocks VALUES (?, ?, ?)", (at := next(numbers), *astuple(block)))
        sql.executemany("UPDATE decisions SET block = ?, place = ? WHERE key = ?", zip(repeat(at), count(), keys))

    pointers = sql.execute("SELECT key, block FROM decisions ORDER BY block").fetchall()
    for start in range(0, len(pointers), BLOCK_SIZE):
        entries = {}
        for key, at in pointers[start : start + BLOCK_SIZE]:
            (body,) = sql.execute("SELECT body FROM decision_bodies WHERE id = ?", (at,)).fetchone() or (b"",)
            try:
                entries[key] = entries_of(_decision(body))
            except DecodeError:  # it stays as it is, for `doctor` to report
                store([key], Block(body, body))
        if entries:
            store(entries, block_of(list(entries.values())))
    sql.execute("DROP TABLE decision_bodies")


def _worklist_by_rank(sql: sqlite3.Connection) -> None:
    """It was in the order of patients, with a second copy of each item in an index, and no columns to filter by."""
    if not _has_table(sql, "worklist"):
        return

    def with_columns(*row: Any) -> tuple[object, ...]:
        *named, body = row
        try:
            item = _item(body)
        except DecodeError:  # it stays as it is, for `doctor` to report
            return *named, 0, "[]", body
        return *named, item.limit_starts.toordinal(), json.encode(item.work_keys).decode(), body

    sql.execute("ALTER TABLE worklist RENAME TO old_worklist")
    sql.execute(
        """CREATE TABLE worklist (
            patient INTEGER, identity INTEGER, org TEXT NOT NULL, queue TEXT NOT NULL, place INTEGER NOT NULL,
            limit_starts INTEGER NOT NULL, work_keys TEXT NOT NULL, body BLOB NOT NULL,
            PRIMARY KEY (org, queue, place, identity, patient)
        ) WITHOUT ROWID"""
    )
    rows = sql.execute("SELECT * FROM old_worklist ORDER BY org, queue, place, identity")
    sql.executemany("INSERT INTO worklist VALUES (?, ?, ?, ?, ?, ?, ?, ?)", starmap(with_columns, rows))
    sql.execute("DROP TABLE old_worklist")


def _has_table(sql: sqlite3.Connection, name: str) -> bool:
    return bool(sql.execute("SELECT 1 FROM sqlite_master WHERE name = ?", (name,)).fetchone())


# By the `user_version` that each one starts from. A new table needs no step: its store creates it.
CHANGES: dict[int, Callable[[sqlite3.Connection], None]] = {
    1: _one_body_for_each_entry,
    2: lambda sql: None,  # it added a column to a table that the next step drops
    3: _decisions_in_blocks,
    4: _worklist_by_rank,  # and from here on the log's entries must be read with their `sendings`
}
FORMAT = max(CHANGES) + 1


def change_tables(sql: sqlite3.Connection) -> None:
    """Within a transaction."""
    (found,) = sql.execute("PRAGMA user_version").fetchone()
    for number in range(found, FORMAT):
        CHANGES[number](sql)
    sql.execute(f"PRAGMA user_version = {FORMAT}")
