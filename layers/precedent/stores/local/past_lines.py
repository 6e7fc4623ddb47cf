"""Each answered claim's lines, kept packed so that scoring need not read and encode an old claim again.

They are derived, and a record may have none: it is then read as usual. Triggers delete them when their entry changes
or goes, so they are never stale, and are forgotten with it. The checksum covers the way of packing too.

The engine is imported late, since most commands need no NumPy.
"""

from collections.abc import Collection, Iterable, Iterator
from functools import cache
from sqlite3 import Connection
from zlib import crc32

from precedent.claims.record import Record
from precedent.stores.local.database import AMONG, insert, listed

SCHEMA = """
CREATE TABLE IF NOT EXISTS past_lines (received INTEGER PRIMARY KEY, checksum INTEGER NOT NULL, lines BLOB NOT NULL);
CREATE TRIGGER IF NOT EXISTS past_lines_after_update AFTER UPDATE ON entries
    BEGIN DELETE FROM past_lines WHERE received = old.received; END;
CREATE TRIGGER IF NOT EXISTS past_lines_after_delete AFTER DELETE ON entries
    BEGIN DELETE FROM past_lines WHERE received = old.received; END;
"""
_REPLACING = "ON CONFLICT (received) DO UPDATE SET checksum = excluded.checksum, lines = excluded.lines"
_AT_ONCE = 2000  # records, which stay in the cache


@cache
def _start_of_checksum() -> int:
    from precedent.engine.features.past_lines import PACKING

    return crc32(PACKING.encode())


def write(sql: Connection, records: Iterable[Record]) -> None:
    """Within the transaction that wrote or read their entries. A claim with no answer will soon be written again."""
    if not (answered := [record for record in records if record.sent and record.claim.has_outcome]):
        return
    from precedent.engine.features.past_lines import packed

    start = _start_of_checksum()
    for at in range(0, len(answered), _AT_ONCE):
        some = answered[at : at + _AT_ONCE]
        rows = [(x.received, crc32(lines, start), bytearray(lines)) for x, lines in zip(some, packed(some))]
        insert(sql, "past_lines", rows, _REPLACING)


def read(sql: Connection, patients: Collection[int]) -> bytes:
    # The inner query puts the rows in the order of the file.
    theirs = f"received IN (SELECT received FROM entries WHERE patient {AMONG})"
    return b"".join(lines for _, lines in _usable(sql, theirs, listed(patients)))


def lacking(sql: Connection) -> list[int]:
    """`received` of the records that have none that can be used."""
    had = {received for received, _ in _usable(sql, "1")}
    return sorted(at for (at,) in sql.execute("SELECT received FROM entries WHERE key IS NOT NULL") if at not in had)


def _usable(sql: Connection, condition: str, *values: object) -> Iterator[tuple[int, bytes]]:
    rows = sql.execute(f"SELECT received, checksum, lines FROM past_lines WHERE {condition}", values)
    start = _start_of_checksum()
    return ((received, lines) for received, checksum, lines in rows if crc32(lines, start) == checksum)
