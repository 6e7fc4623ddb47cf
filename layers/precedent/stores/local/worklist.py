"""The worklist in SQLite."""

from collections.abc import Callable, Collection, Sequence
from functools import lru_cache
from itertools import chain

from msgspec import json

from precedent.stores.encoding import NOT_COMPRESSED, Unpacker, pack
from precedent.stores.local.database import AMONG, Database, listed
from precedent.stores.work import KIND
from precedent.stores.worklist import EVERY_ITEM, Item, Narrowing, Rank

# The items lie in the order that pages read them, and a batch that adds to one queue rewrites no other's pages.
# `place` is the cents negated, so that one ascending comparison of rows finds a cursor's place.
_SCHEMA = """
CREATE TABLE IF NOT EXISTS worklist (
    patient INTEGER, identity INTEGER, org TEXT NOT NULL, queue TEXT NOT NULL, place INTEGER NOT NULL,
    limit_starts INTEGER NOT NULL, work_keys TEXT NOT NULL, body BLOB NOT NULL,
    PRIMARY KEY (org, queue, place, identity, patient)
) WITHOUT ROWID;
CREATE UNIQUE INDEX IF NOT EXISTS worklist_by_patient ON worklist (patient, identity)
"""
_PUT = """REPLACE INTO worklist (org, queue, place, identity, patient, limit_starts, work_keys, body)
    VALUES (?, ?, ?, ?, ?, ?, ?, ?)"""
_WORKED = f"""EXISTS (
    SELECT 1 FROM json_each(work_keys) CROSS JOIN patient_documents AS work ON kind = '{KIND}' AND work.patient = value
)"""
_decode = Unpacker(Item, "item")
_REMEMBERED = 30_000  # items: a page that filters reads all of its queues, and few change between two pages


class SqliteWorklist:
    def __init__(self, db: Database) -> None:
        self._db = db
        self._remembered = lru_cache(_REMEMBERED)(_decode)
        db.ensure(_SCHEMA)

    def of_patients(self, patients: Collection[int]) -> list[Item]:
        return self._where(_decode, f"patient {AMONG}", listed(patients))

    def of_claims(self, claims: Collection[tuple[int, int]]) -> list[Item]:
        return [x for x in self.of_patients({patient for patient, _ in claims}) if (x.patient, x.identity) in claims]

    def change(self, put: Sequence[Item], remove: Sequence[Item] = ()) -> None:
        rows = sorted(
            (x.org, x.queue, -x.cents, x.identity, x.patient, *_narrowed_by(x), bytearray(pack(x))) for x in put
        )
        with self._db.transaction() as sql:
            gone = [(item.patient, item.identity) for item in remove]
            sql.executemany("DELETE FROM worklist WHERE patient = ? AND identity = ?", gone)
            sql.executemany(_PUT, rows)

    def ranked(self, org: str, queue: str, after: Rank | None, limit: int, only: Narrowing = EVERY_ITEM) -> list[Item]:
        cents, identity = after or (2**63 - 1, -1)
        condition = "org = ? AND queue = ? AND (place, identity) > (?, ?)"
        values: list[object] = [org, queue, -cents, identity]
        if only.limit_starts:
            condition += f" AND ({' OR '.join(['limit_starts BETWEEN ? AND ?'] * len(only.limit_starts))})"
            values += chain.from_iterable(only.limit_starts)
        if only.worked:
            condition += f" AND {_WORKED}"
        if only.payer_id:
            condition += " AND (instr(body, ?) OR substr(body, 2, 1) != ?)"
            values += [only.payer_id.encode(errors="surrogatepass"), NOT_COMPRESSED]
        return self._where(self._remembered, f"{condition} ORDER BY place, identity LIMIT ?", *values, limit)

    def _where(self, decode: Callable[[bytes], Item], condition: str, *values: object) -> list[Item]:
        with self._db.faults():
            rows = self._db.connection.execute(f"SELECT body FROM worklist WHERE {condition}", values)
            return [decode(body) for (body,) in rows]


def _narrowed_by(item: Item) -> tuple[int, str]:
    return item.limit_starts.toordinal(), json.encode(item.work_keys).decode()
