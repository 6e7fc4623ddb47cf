"""The audit trail in SQLite."""

from collections.abc import Callable, Collection, Iterator, Sequence

from precedent.stores.audit import DECISION, VIEW, Event, without_subject
from precedent.stores.encoding import Unpacker, mentions_any, pack
from precedent.stores.local.database import AMONG, Database, insert, listed
from precedent.stores.traces import Traces

_SCHEMA = """
CREATE TABLE IF NOT EXISTS audit (id INTEGER PRIMARY KEY, action TEXT NOT NULL, key INTEGER, body BLOB NOT NULL);
CREATE INDEX IF NOT EXISTS audit_by_key ON audit (key);
CREATE INDEX IF NOT EXISTS audit_by_action ON audit (action) WHERE action != 'decision';
CREATE TRIGGER IF NOT EXISTS audit_keeps_events BEFORE DELETE ON audit
BEGIN SELECT RAISE(ABORT, 'the audit trail is append-only'); END;
CREATE TRIGGER IF NOT EXISTS audit_only_redacts BEFORE UPDATE ON audit WHEN new.key NOT NULL OR new.action != old.action
BEGIN SELECT RAISE(ABORT, 'the audit trail is append-only'); END
"""
_decode = Unpacker(Event, "event")


class SqliteAudit:
    def __init__(self, db: Database) -> None:
        self._db = db
        db.ensure(_SCHEMA)

    def append(self, events: Sequence[Event]) -> None:
        routine = all(event.action in (DECISION, VIEW) for event in events)  # too many to wait for the disk
        with self._db.transaction() if routine else self._db.lasting() as sql:
            insert(sql, "audit (action, key, body)", [(x.action, x.key, bytearray(pack(x))) for x in events])

    def about(self, keys: Collection[int]) -> list[Event]:
        return list(self._where(f"key {AMONG}", listed(keys)))

    def events(self, action: str) -> Iterator[Event]:
        return self._where("action = ?" if action == "decision" else "action != 'decision' AND action = ?", action)

    def redact(self, forgotten: Callable[[Event], bool], only: Traces | None = None) -> int:
        mentions = mentions_any([*only.claim_ids, *only.patients]) if only else bool
        with self._db.transaction() as sql:
            events = ((at, _decode(body)) for at, body in sql.execute("SELECT id, body FROM audit") if mentions(body))
            blanked = [(pack(without_subject(event)), at) for at, event in events if forgotten(event)]
            sql.executemany("UPDATE audit SET key = NULL, body = ? WHERE id = ?", blanked)
        return len(blanked)

    def _where(self, condition: str, value: str) -> Iterator[Event]:
        with self._db.faults():
            rows = self._db.connection.execute(f"SELECT body FROM audit WHERE {condition} ORDER BY id", (value,))
            yield from (_decode(body) for (body,) in rows)
