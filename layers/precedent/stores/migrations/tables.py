"""Changes to a home's SQLite tables. All that are due run in one transaction, so a kill leaves the home as it was."""

import sqlite3
from collections.abc import Callable

from msgspec import DecodeError, Raw, msgpack

from precedent.ledger.facts import LedgerRow
from precedent.stores.encoding import Unpacker, pack

_entry = Unpacker(LedgerRow, "entry")


def _one_body_for_each_entry(sql: sqlite3.Connection) -> None:
    """An entry's record and facts repeat the claim, which costs next to nothing once they are compressed together."""

    def body(number: int, record: bytes | None, facts: bytes | None, *rest: str) -> bytes:
        positional = msgpack.encode([number, Raw(record) if record else None, Raw(facts) if facts else [], *rest])
        try:
            return pack(_entry(positional))
        except DecodeError:  # it stays as it is, for `doctor` to report
            return positional

    sql.create_function("entry_body", 6, body)
    for statement in (
        "UPDATE entries SET record = entry_body(number, record, facts, cause, remitter, taught), facts = NULL",
        "ALTER TABLE entries DROP COLUMN facts",
        "ALTER TABLE entries RENAME COLUMN record TO body",
        "ALTER TABLE entries RENAME COLUMN strand TO patient_key",
        "DROP INDEX entries_by_remitter",
        "ALTER TABLE entries DROP COLUMN remitter",
        "ALTER TABLE entries DROP COLUMN taught",
        "ALTER TABLE register RENAME TO ledger_state",
    ):
        sql.execute(statement)


def _summaries_beside_decisions(sql: sqlite3.Connection) -> None:
    """The decisions that are there already get none, and are read whole."""
    if _has_table(sql, "decision_bodies"):
        sql.execute("ALTER TABLE decision_bodies ADD COLUMN summary BLOB")


def _has_table(sql: sqlite3.Connection, name: str) -> bool:
    return bool(sql.execute("SELECT 1 FROM sqlite_master WHERE name = ?", (name,)).fetchone())


# By the `user_version` that each one starts from. A new table needs no step: its store creates it.
CHANGES: dict[int, Callable[[sqlite3.Connection], None]] = {
    1: _one_body_for_each_entry,
    2: _summaries_beside_decisions,
}
FORMAT = max(CHANGES) + 1


def change_tables(sql: sqlite3.Connection) -> None:
    """Within a transaction."""
    (found,) = sql.execute("PRAGMA user_version").fetchone()
    if _has_table(sql, "entries"):  # else nothing was ever stored
        for number in range(found, FORMAT):
            CHANGES[number](sql)
    sql.execute(f"PRAGMA user_version = {FORMAT}")
