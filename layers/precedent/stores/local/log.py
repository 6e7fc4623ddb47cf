"""The outcome log in SQLite. The ledger decides everything; this reads and writes its entries."""

import secrets
from array import array
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import date
from itertools import chain, repeat, starmap
from operator import itemgetter
from typing import Any

from msgspec import Struct, json

from precedent.claims.claim import Claim
from precedent.claims.record import Record, key_of
from precedent.ledger import aliasing, forgetting, reworking, withdrawal
from precedent.ledger.aliasing import Party
from precedent.ledger.facts import LedgerRow, number_key
from precedent.ledger.intake import Filing, Purpose, take_in
from precedent.ledger.links import batch_links, name_link
from precedent.ledger.records import Rules
from precedent.ledger.sending import Sending, record_as_sent, row_as_sent, sendings_of
from precedent.ledger.state import LedgerState
from precedent.ledger.unit_of_work import Changes, UnitOfWork
from precedent.stores.encoding import Unpacker, mentions_any, pack
from precedent.stores.local.database import Database, insert
from precedent.stores.log import SHARD_CLAIMS

# Entries are appended in order of arrival, so that a batch scatters only over the narrow indexes.
# An entry that has only been released since it was written stays as it is, and what that adds is in `sendings`. The
# payer's first answer has it written again anyway.
# The journal holds the complement (~) of a patient whose claims were only scored: see `OutcomeLog.changed_since`.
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
CREATE TABLE IF NOT EXISTS journal (position INTEGER PRIMARY KEY, patients BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS journal_by_payer (
    position INTEGER, payer INTEGER, patients BLOB NOT NULL, PRIMARY KEY (position, payer)
) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS latest_sent (day INTEGER NOT NULL);
CREATE TABLE IF NOT EXISTS ledger_state (
    id INTEGER PRIMARY KEY CHECK (id = 1), stamp INTEGER NOT NULL, body BLOB NOT NULL
);
"""
_ENTRIES = "SELECT body, sending FROM entries LEFT JOIN sendings USING (received)"
_COLUMNS = "received, number, patient_key, key, patient, cause"
_AMONG = "IN (SELECT value FROM json_each(?))"
_LINKED = f"received IN (SELECT received FROM links WHERE link {_AMONG})"


class _WithRecord(Struct, gc=False):
    """A row, read without its facts."""

    record: Record


_whole, _with_record = Unpacker(LedgerRow, "entry"), Unpacker(_WithRecord, "entry")
_sending, _ledger_state = Unpacker(Sending, "sending"), Unpacker(LedgerState, "ledger_state")
Stored = tuple[bytes, bytes | None]  # an entry's body, and its sending if it has one


def row_in(body: bytes, sending: bytes | None) -> LedgerRow:
    return _whole(body) if sending is None else row_as_sent(_whole(body), _sending(sending))


def _records_in(entries: Iterable[Stored]) -> Iterator[Record]:
    for body, sending in entries:
        record = _with_record(body).record
        yield record if sending is None else record_as_sent(record, _sending(sending))


class SqliteLog:
    """An `OutcomeLog`, and the `Repository` that its units of work read."""

    def __init__(self, db: Database) -> None:
        self.db = db
        self._blank = LedgerState(salt=secrets.token_bytes(16))
        self._ledger_state = 0, self._blank
        self._written: dict[int, LedgerRow] | None = None  # by `received`
        self._written_at = 0  # the log's position after the last of those. Any other means that they may have changed
        db.ensure(SCHEMA)

    @contextmanager
    def remembering(self) -> Iterator[None]:
        self._written = {}
        try:
            yield
        finally:
            self._written = None

    def add(
        self,
        claims: Sequence[Claim],
        purpose: Purpose,
        today: date,
        *,
        dry_run: bool = False,
        org: str = "",
        receipts: Sequence[int] = (),
    ) -> Filing:
        # A claim that was only scored can be scored again, so it need not wait for the disk.
        with self.db.transaction(write=not dry_run) if dry_run or purpose == "score" else self.db.lasting():
            work, position = UnitOfWork(self, self.ledger_state()), self.position()
            start, sent = position + 1, {}
            if purpose == "release" and not dry_run:
                sent = self._mark_sent(
                    sendings_of(self, work.ledger_state, claims, org=org, start=start, receipts=receipts)
                )
            filing = take_in(work, claims, purpose, today, org=org, start=start, receipts=receipts, leaving_out=sent)
            if not dry_run:
                self._save(work, position + len(claims), list(sent.values()))
        filing.repeated.update(sent)
        for at, record in sent.items():
            filing.records[at] = record
        return filing

    def of_patients(self, patients: Collection[int], *, leaving_out: Collection[Record] = ()) -> list[Record]:
        if not leaving_out:
            return self._records_by("patient", patients)
        # The index has `received`, so most rows that are left out need not be read.
        records = self._records_by("patient", patients, [record.received for record in leaving_out])
        unwanted = {record.key for record in leaving_out}
        return [record for record in records if record.key not in unwanted]

    def related(self, records: Sequence[Record]) -> list[Record]:
        numbers, patients = {number_key(x.claim.claim_id) for x in records}, {x.patient for x in records}
        names = {name_link(x.claim) for x in records if x.claim.patient_name}
        query = f"{_ENTRIES} WHERE (number {_AMONG} OR {_LINKED}) AND +patient NOT {_AMONG} AND +key IS NOT NULL"
        return list(_records_in(self._rows(query, _listed(numbers), _listed(names), _listed(patients))))

    def with_links(self, links: Collection[int]) -> list[Record]:
        return list(_records_in(self._rows(f"{_ENTRIES} WHERE {_LINKED} AND +key IS NOT NULL", _listed(links))))

    def touch(self, patients: Collection[int]) -> None:
        with self.db.lasting() as sql:
            sql.execute("INSERT INTO journal VALUES (?, ?)", (self.position() + 1, array("q", patients).tobytes()))

    def get(self, keys: Collection[int]) -> list[Record]:
        found = {record.key: record for record in self._records_by("key", keys)}
        return [found[key] for key in keys if key in found]

    def find(self, claim_id: str, org: str | None = None) -> list[Record]:
        records = self._records_by("number", [number_key(claim_id)])
        if org is not None:
            org = self.ledger_state().org(org)
            records = [record for record in records if record.claim.provider_org_id == org]
        return sorted(records, key=lambda record: (record.claim.submitted_date, record.received))

    def records(self) -> Iterator[Record]:
        return _records_in(self._rows(f"{_ENTRIES} WHERE key IS NOT NULL"))

    def keys_and_numbers(self) -> tuple[Sequence[int], Sequence[int]]:
        keys, numbers = (f"SELECT {name} FROM entries WHERE {name} IS NOT NULL" for name in ("key", "number"))
        with self.db.transaction(write=False) as sql:
            return array("q", chain.from_iterable(sql.execute(keys))), array(
                "q", chain.from_iterable(sql.execute(numbers))
            )

    def shard_count(self) -> int:
        [(entries,)] = self._rows("SELECT count(*) FROM entries")
        return entries // SHARD_CLAIMS + 1

    def shard(self, number: int, count: int) -> list[Record]:
        # The inner query puts the rows in the order of the file.
        within = "received IN (SELECT received FROM entries WHERE patient BETWEEN ? AND ?)"
        first, last = 2**63 * number // count, 2**63 * (number + 1) // count - 1
        return list(_records_in(self._rows(f"{_ENTRIES} WHERE {within}", first, last)))

    def waiting(self) -> list[LedgerRow]:
        return list(starmap(row_in, self._rows(f"{_ENTRIES} WHERE key IS NULL AND cause != '' ORDER BY received")))

    def position(self) -> int:
        with self.db.faults():
            return self.db.connection.execute("SELECT max(position) FROM journal").fetchone()[0] or 0

    def changed_since(self, position: int, *, answered_only: bool = False) -> set[int]:
        rows = self._rows("SELECT patients FROM journal WHERE position > ?", position)
        listed = set(array("q", b"".join(patients for (patients,) in rows)))
        return {x for x in listed if x >= 0} if answered_only else {max(x, ~x) for x in listed}

    def billed_since(self, position: int, payer_ids: Collection[str]) -> set[int]:
        query = f"SELECT patients FROM journal_by_payer WHERE position > ? AND +payer {_AMONG}"
        rows = self._rows(query, position, _listed([key_of(payer_id) for payer_id in payer_ids]))
        return set(array("q", b"".join(patients for (patients,) in rows)))

    def ledger_state(self) -> LedgerState:
        """Decoded again only when its stamp has changed."""
        known = self._ledger_state
        query = "SELECT stamp, CASE WHEN stamp != ? THEN body END FROM ledger_state"
        for stamp, body in list(self._rows(query, known[0])):
            if body:
                known = self._ledger_state = stamp, _ledger_state(body)
            return known[1]
        return self._blank

    def set_alias(self, party: Party, alias: str, target: str | None) -> None:
        with self._unit_of_work() as work:
            aliasing.set_alias(work, party, alias, target)

    def reclassify(self, change: Callable[[Rules], Rules]) -> Rules:
        with self._unit_of_work() as work:
            return reworking.reclassify(work, change)

    def withdraw(self, receipts: Collection[int]) -> withdrawal.Withdrawn:
        with self._unit_of_work() as work:
            return withdrawal.withdraw(work, receipts)

    def rework(self) -> None:
        with self._unit_of_work() as work:
            pieces = reworking.take_stock(work)
        for numbers in pieces:
            with self._unit_of_work() as work:
                reworking.rework(work, numbers)

    def forget(self, org: str, patient_id: str | None = None) -> list[Record]:
        with self._unit_of_work() as work:
            records = forgetting.forget(work, org, patient_id)
        self._scrub()
        return records

    def bar(self, org: str, patient_id: str | None) -> None:
        with self._unit_of_work() as work:
            forgetting.bar(work, org, patient_id)

    def forget_before(self, day: date) -> list[Record]:
        with self._unit_of_work() as work:
            records = forgetting.forget_before(work, day)
        self._scrub()
        return records

    def groups(
        self, numbers: Collection[int], patient_keys: Collection[int] | None = None
    ) -> dict[int, list[LedgerRow]]:
        condition, values = f"number {_AMONG}", [_listed(numbers)]
        if patient_keys is not None:  # the + filters within the index, where SQLite would try every pair
            condition, values = f"{condition} AND +patient_key {_AMONG}", [*values, _listed(patient_keys)]
        groups, (remembered, others) = defaultdict(list), self._where(condition, *values)
        for row in chain(starmap(row_in, others), remembered):
            groups[row.number].append(row)
        return groups

    def linked(self, links: Collection[int]) -> Iterator[int]:
        query = f"SELECT number FROM links CROSS JOIN entries USING (received) WHERE link {_AMONG}"
        return (number for (number,) in self._rows(query, _listed(links)))

    def ledger_rows(
        self, naming: Collection[str | int] = (), *, patient: int | None = None, before: date | None = None
    ) -> Iterator[LedgerRow]:
        theirs = "received IN (SELECT received FROM entries INDEXED BY entries_by_number WHERE patient_key IN (0, ?))"
        rows = self._rows(_ENTRIES) if patient is None else self._rows(f"{_ENTRIES} WHERE {theirs}", patient)
        if naming:
            mentions = mentions_any(naming)
            rows = ((body, sending) for body, sending in rows if mentions(body) or (sending and mentions(sending)))
        return starmap(row_in, rows)

    @contextmanager
    def _unit_of_work(self) -> Iterator[UnitOfWork]:
        with self.db.lasting():
            work = UnitOfWork(self, self.ledger_state())
            yield work
            self._save(work, self.position() + 1)

    def _scrub(self) -> None:
        if not self.db.connection.in_transaction:  # else the caller has more to delete, and scrubs when it is done
            self.db.scrub()

    def _mark_sent(self, sendings: Mapping[int, tuple[Record, Sending]]) -> dict[int, Record]:
        """Gives the records as they now are, under the same keys."""
        sent, rows, links = {}, [], []
        for at, (scored, sending) in sendings.items():
            record = sent[at] = record_as_sent(scored, sending)
            rows.append((record.received, bytearray(pack(sending))))
            links += [(each, record.received) for each in batch_links(record)]
            if self._written:
                self._written.pop(record.received, None)
        insert(self.db.connection, "sendings", sorted(rows, key=itemgetter(0)))
        insert(self.db.connection, "links", sorted(links, key=itemgetter(0)))
        return sent

    def _save(self, work: UnitOfWork, position: int, sent: Sequence[Record] = ()) -> None:
        connection, changes = self.db.connection, work.changes(sent)
        if changes.removed or changes.added or changes.sent:
            only_scored = changes.only_scored(after=self._note_latest_sent(changes))
            self._write(changes)
            self._remember(changes, position)
            patients = array("q", [~x if x in only_scored else x for x in changes.patients | changes.left_behind])
            connection.execute("INSERT INTO journal VALUES (?, ?)", (position, patients.tobytes()))
            billed = [(position, key_of(x), array("q", theirs).tobytes()) for x, theirs in changes.billed().items()]
            connection.executemany("INSERT INTO journal_by_payer VALUES (?, ?, ?)", billed)
        if work.ledger_state is not self.ledger_state():
            stamp = secrets.randbits(62) + 1
            connection.execute("REPLACE INTO ledger_state VALUES (1, ?, ?)", (stamp, pack(work.ledger_state)))

    def _note_latest_sent(self, changes: Changes) -> date:
        """A day after which no claim that has been sent is dated."""
        connection = self.db.connection
        noted = connection.execute("SELECT day FROM latest_sent").fetchone()
        # Earlier releases noted none.
        before = date.fromordinal(noted[0]) if noted else date.today() if self.position() else date.min
        sent = (record.claim.submitted_date for record in changes.records() if record.sent)
        latest = max(before, max(filter(None, sent), default=before))
        if latest > before or not noted:
            connection.execute("REPLACE INTO latest_sent (rowid, day) VALUES (1, ?)", (latest.toordinal(),))
        return latest

    def _write(self, changes: Changes) -> None:
        """Most changes move no key, and so need not touch an index."""
        gone = {row.received: row for row in changes.removed}
        edited, added = [], []
        linked: list[tuple[int, int]] = []
        unlinked: list[tuple[int, int]] = []
        connection = self.db.connection
        if gone:
            connection.execute(f"DELETE FROM sendings WHERE received {_AMONG}", (_listed(gone),))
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
        connection.executemany("DELETE FROM links WHERE link = ? AND received = ?", sorted(unlinked))
        insert(connection, "links", sorted(linked, key=itemgetter(0)))
        connection.executemany("DELETE FROM entries WHERE received = ?", [(received,) for received in gone])
        connection.executemany("UPDATE entries SET body = ? WHERE received = ?", edited)
        insert(connection, f"entries ({_COLUMNS}, body)", added)

    def _remember(self, changes: Changes, position: int) -> None:
        """Call it before the journal has the new `position`."""
        if self._written is not None:
            if self._written_at != self.position():
                self._written.clear()
            self._written.update((row.received, row) for row in changes.added)
            self._written_at = position

    def _records_by(self, column: str, values: Collection[int], not_received: Collection[int] = ()) -> list[Record]:
        condition = f"{column} {_AMONG} AND +received NOT {_AMONG} AND +key IS NOT NULL"
        remembered, others = self._where(condition, _listed(values), _listed(not_received))
        return [*_records_in(others), *(row.record for row in remembered if row.record)]

    def _where(self, condition: str, *values: object) -> tuple[list[LedgerRow], Iterable[Stored]]:
        """The entries that are remembered, and the others."""
        if written := self._written:
            with self.db.transaction(write=False) as sql:
                if self._written_at == self.position():
                    found = [at for (at,) in sql.execute(f"SELECT received FROM entries WHERE {condition}", values)]
                    unread = _listed([at for at in found if at not in written])
                    others = sql.execute(f"{_ENTRIES} WHERE received {_AMONG}", (unread,)).fetchall()
                    return [written[at] for at in found if at in written], others
        return [], self._rows(f"{_ENTRIES} WHERE {condition}", *values)

    def _rows(self, query: str, *values: object) -> Iterator[Any]:
        with self.db.faults():
            yield from self.db.connection.execute(query, values)


def _listed(keys: Collection[int]) -> str:
    return json.encode(sorted(map(int, keys))).decode()


def _packed(row: LedgerRow) -> bytes:
    """A claim that was scored will soon be written again: when it is sent, and then when it is acknowledged."""
    if not (record := row.record) or record.answers:
        return pack(row)
    was_scored = not record.sent or any(not each.sent for each in row.deliveries)
    return pack(row, quickly=was_scored)


def _columns(row: LedgerRow) -> tuple[Any, ...]:
    """The values of _COLUMNS."""
    keys = (row.record.key, row.record.patient) if row.record else (None, None)
    return row.received, row.number, row.patient_key, *keys, row.cause
