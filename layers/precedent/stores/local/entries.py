"""The log's entries in SQLite: the ledger's rows, and the links that find them."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import repeat
from operator import itemgetter
from sqlite3 import Connection
from typing import Any

from msgspec import Struct

from precedent.claims.record import Record
from precedent.ledger.facts import LedgerRow
from precedent.ledger.links import batch_links
from precedent.ledger.sending import Sending, record_as_sent, row_as_sent
from precedent.ledger.unit_of_work import Changes
from precedent.stores.encoding import Unpacker, pack
from precedent.stores.local.database import AMONG, insert, listed

# Entries are appended in order of arrival, so that a batch scatters only over the narrow indexes.
# An entry that has only been released since it was written stays as it is, and what that adds is in `sendings`. The
# payer's first answer has it written again anyway.
SCHEMA = """
CREATE TABLE IF NOT EXISTS entries (
    received INTEGER PRIMARY KEY, number INTEGER NOT NULL, patient_key INTEGER NOT NULL, key INTEGER, patient INTEGER,
    body BLOB, cause TEXT DEFAULT ''
);
CREATE INDEX IF NOT EXISTS entries_by_number ON entries (number, patient_key);
CREATE INDEX IF NOT EXISTS entries_by_key ON entries (key);
CREATE INDEX IF NOT EXISTS entries_by_patient ON entries (patient);
CREATE TABLE IF NOT EXISTS sendings (received INTEGER PRIMARY KEY, sending BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS links (link INTEGER, received INTEGER, PRIMARY KEY (link, received)) WITHOUT ROWID;
"""
WITH_SENDINGS = "entries LEFT JOIN sendings USING (received)"
_COLUMNS = "received, number, patient_key, key, patient, cause"

Stored = tuple[bytes, bytes | None]  # an entry's body, and its sending if it has one


class _WithRecord(Struct, gc=False):
    """A row, read without its facts."""

    record: Record


_row, _with_record = Unpacker(LedgerRow, "entry"), Unpacker(_WithRecord, "entry")
_sending = Unpacker(Sending, "sending")


def row_in(body: bytes, sending: bytes | None) -> LedgerRow:
    return _row(body) if sending is None else row_as_sent(_row(body), _sending(sending))


def records_in(entries: Iterable[Stored]) -> Iterator[Record]:
    for body, sending in entries:
        record = _with_record(body).record
        yield record if sending is None else record_as_sent(record, _sending(sending))


def write_changes(sql: Connection, changes: Changes) -> None:
    """Within a transaction. Most changes move no key, and so need not touch an index."""
    gone = {row.received: row for row in changes.removed}
    if gone:
        sql.execute(f"DELETE FROM sendings WHERE received {AMONG}", (listed(gone),))
    edited, added = [], []
    linked: list[tuple[int, int]] = []
    unlinked: list[tuple[int, int]] = []
    # sqlite3 binds a bytearray directly, but looks for an adapter for `bytes`.
    for row, body in zip(changes.added, [bytearray(_packed(row)) for row in changes.added]):
        received, *_ = columns = _columns(row)
        if (was := gone.get(received)) and _columns(was) == columns:
            edited.append((body, received))
            del gone[received]
            if was.links != row.links:
                linked += zip(set(row.links).difference(was.links), repeat(received))
                unlinked += zip(set(was.links).difference(row.links), repeat(received))
        else:
            added.append((*columns, body))
            linked += zip(set(row.links), repeat(received)) if row.links else ()
    for received, row in gone.items():
        unlinked += zip(row.links, repeat(received))
    sql.executemany("DELETE FROM links WHERE link = ? AND received = ?", sorted(unlinked))
    insert(sql, "links", sorted(linked, key=itemgetter(0)))
    sql.executemany("DELETE FROM entries WHERE received = ?", [(received,) for received in gone])
    sql.executemany("UPDATE entries SET body = ? WHERE received = ?", edited)
    insert(sql, f"entries ({_COLUMNS}, body)", added)


def write_sendings(sql: Connection, sendings: Mapping[int, tuple[Record, Sending]]) -> dict[int, Record]:
    """Within a transaction. Gives the records as they now are, under the same keys."""
    sent, rows, links = {}, [], []
    for at, (scored, sending) in sendings.items():
        record = sent[at] = record_as_sent(scored, sending)
        rows.append((record.received, bytearray(pack(sending))))
        links += [(each, record.received) for each in batch_links(record)]
    insert(sql, "sendings", sorted(rows, key=itemgetter(0)))
    insert(sql, "links", sorted(links, key=itemgetter(0)))
    return sent


def _packed(row: LedgerRow) -> bytes:
    """A claim that was scored will soon be written again, when it is acknowledged."""
    if not (record := row.record) or record.answers:
        return pack(row)
    was_scored = not record.sent or any(not each.sent for each in row.deliveries)
    return pack(row, quickly=was_scored)


def _columns(row: LedgerRow) -> tuple[Any, ...]:
    """The values of _COLUMNS."""
    keys = (row.record.key, row.record.patient) if row.record else (None, None)
    return row.received, row.number, row.patient_key, *keys, row.cause
