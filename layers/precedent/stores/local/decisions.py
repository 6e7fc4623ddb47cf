"""Decisions in SQLite."""

from collections.abc import Callable, Collection, Sequence

import msgspec

from precedent.engine.decision import Decision
from precedent.stores.decisions import Decided, Summary, as_stored, unpack_decision, unpack_summary
from precedent.stores.encoding import mentions_any
from precedent.stores.local.database import Database, insert
from precedent.stores.traces import Traces

# The bodies are large, so they are appended to a table of their own, and the rows that are searched stay narrow.
# Those that were stored before format 3 have no summary.
_SCHEMA = """
CREATE TABLE IF NOT EXISTS decision_bodies (id INTEGER PRIMARY KEY, body BLOB NOT NULL, summary BLOB);
CREATE TABLE IF NOT EXISTS decisions (
    key INTEGER PRIMARY KEY, body INTEGER NOT NULL, trial_version TEXT, trial BLOB
)"""
_KEEPING_THE_SAMPLE = """ON CONFLICT DO UPDATE SET body = excluded.body,
    trial_version = coalesce(excluded.trial_version, trial_version), trial = coalesce(excluded.trial, trial)"""
_AMONG = "IN (SELECT value FROM json_each(?))"


class SqliteDecisions:
    def __init__(self, db: Database) -> None:
        self._db = db
        db.ensure(_SCHEMA)

    def put(self, decided: Sequence[Decided]) -> None:
        latest = {each.record.key: each for each in decided}
        with self._db.transaction() as sql:
            (first,) = sql.execute("SELECT coalesce(max(id), 0) + 1 FROM decision_bodies").fetchone()
            sql.execute(
                f"DELETE FROM decision_bodies WHERE id IN (SELECT body FROM decisions WHERE key {_AMONG})",
                _listed(latest),
            )
            bodies = [(at, *map(bytearray, as_stored(x.outline))) for at, x in enumerate(latest.values(), first)]
            insert(sql, "decision_bodies", bodies)
            rows = sorted(
                (key, at, each.calibration_sample and each.outline.model_version, each.calibration_sample)
                for at, (key, each) in enumerate(latest.items(), first)
            )
            insert(sql, "decisions", rows, _KEEPING_THE_SAMPLE)

    def get(self, keys: Collection[int]) -> dict[int, Decision]:
        query = f"SELECT key, b.body FROM decisions d JOIN decision_bodies b ON b.id = d.body WHERE key {_AMONG}"
        with self._db.faults():
            return {key: unpack_decision(body) for key, body in self._db.connection.execute(query, _listed(keys))}

    def summaries(self, keys: Collection[int]) -> dict[int, Summary]:
        query = f"SELECT key, summary FROM decisions d JOIN decision_bodies b ON b.id = d.body WHERE key {_AMONG}"
        with self._db.faults():
            rows = self._db.connection.execute(query, _listed(keys)).fetchall()
        found = {key: unpack_summary(summary) for key, summary in rows if summary}
        if len(found) < len(rows):
            found |= {key: Summary.of(x) for key, x in self.get([key for key, _ in rows if key not in found]).items()}
        return found

    def calibration_samples(self, keys: Collection[int], version: str) -> dict[int, bytes]:
        query = f"SELECT key, trial FROM decisions WHERE key {_AMONG} AND trial_version = ?"
        with self._db.faults():
            return dict(self._db.connection.execute(query, (*_listed(keys), version)))

    def remove(self, keys: Collection[int]) -> None:
        with self._db.transaction() as sql:
            theirs = f"SELECT body FROM decisions WHERE key {_AMONG}"
            sql.execute(f"DELETE FROM decision_bodies WHERE id IN ({theirs})", _listed(keys))
            sql.execute(f"DELETE FROM decisions WHERE key {_AMONG}", _listed(keys))

    def revise(self, revised: Callable[[int, Decision], Decision | None], only: Traces | None = None) -> None:
        query = "SELECT key, id, b.body FROM decisions d JOIN decision_bodies b ON b.id = d.body"
        with self._db.transaction() as sql:
            gone, edited = [], []
            if only:
                mentions = mentions_any(only.claim_ids)
                bodies = sql.execute("SELECT id, coalesce(summary, body) FROM decision_bodies")
                rows = sql.execute(f"{query} WHERE +d.body {_AMONG}", _listed([at for at, x in bodies if mentions(x)]))
            for key, at, body in rows if only else sql.execute(query):
                decision = unpack_decision(body)
                if (after := revised(key, decision)) is None:
                    gone.append(key)
                elif after is not decision:
                    edited.append((*as_stored(after), at))
            self.remove(gone)
            sql.executemany("UPDATE decision_bodies SET body = ?, summary = ? WHERE id = ?", edited)


def _listed(keys: Collection[int]) -> tuple[str]:
    return (msgspec.json.encode(sorted(keys)).decode(),)
