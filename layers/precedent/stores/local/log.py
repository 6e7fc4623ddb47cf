"""The outcome log in SQLite. The ledger decides everything; this reads and writes its entries."""

import secrets
from array import array
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import date
from itertools import chain, starmap
from typing import Any

from precedent.claims.claim import Claim
from precedent.claims.record import Record, key_of
from precedent.ledger import aliasing, forgetting, reworking, withdrawal
from precedent.ledger.aliasing import Party
from precedent.ledger.facts import COPIED, LedgerRow, number_key
from precedent.ledger.intake import Filing, Purpose, take_in
from precedent.ledger.links import name_link
from precedent.ledger.records import Rules
from precedent.ledger.sending import Sending, sendings_of
from precedent.ledger.state import LedgerState
from precedent.ledger.unit_of_work import Changes, UnitOfWork
from precedent.stores.encoding import Unpacker, mentions_any, pack
from precedent.stores.local import entries, past_lines
from precedent.stores.local.database import AMONG, Database, listed
from precedent.stores.local.entries import Stored, records_in, row_in
from precedent.stores.log import SHARD_CLAIMS

# The journal holds the complement (~) of a patient whose claims were only scored: see `OutcomeLog.changed_since`.
_SCHEMA = """
CREATE TABLE IF NOT EXISTS journal (position INTEGER PRIMARY KEY, patients BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS journal_by_payer (
    position INTEGER, payer INTEGER, patients BLOB NOT NULL, PRIMARY KEY (position, payer)
) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS latest_sent (day INTEGER NOT NULL);
CREATE TABLE IF NOT EXISTS ledger_state (
    id INTEGER PRIMARY KEY CHECK (id = 1), stamp INTEGER NOT NULL, body BLOB NOT NULL
);
"""
_ENTRIES = f"SELECT body, sending FROM {entries.WITH_SENDINGS}"
_LINKED = f"received IN (SELECT received FROM links WHERE link {AMONG})"
_PACKED_AT_ONCE = 10_000  # records, while other writers wait
_ledger_state = Unpacker(LedgerState, "ledger_state")


class SqliteLog:
    """An `OutcomeLog`, and the `Repository` that its units of work read."""

    def __init__(self, db: Database) -> None:
        self.db = db
        self._blank = LedgerState(salt=secrets.token_bytes(16))
        self._ledger_state = 0, self._blank
        self._written: dict[int, LedgerRow] | None = None  # by `received`
        self._written_at = 0  # the log's position after the last of those. Any other means that they may have changed
        db.ensure(entries.SCHEMA + past_lines.SCHEMA + _SCHEMA)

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
                sendings = sendings_of(self, work.ledger_state, claims, org=org, start=start, receipts=receipts)
                sent = self._mark_sent(sendings)
            filing = take_in(work, claims, purpose, today, org=org, start=start, receipts=receipts, leaving_out=sent)
            if not dry_run:
                self._save(work, position + len(claims), list(sent.values()))
        filing.repeated.update(sent)
        for at, record in sent.items():
            filing.records[at] = record
        return filing

    def of_patients(
        self, patients: Collection[int], *, leaving_out: Collection[Record] = (), not_received: Collection[int] = ()
    ) -> list[Record]:
        if not leaving_out:
            return self._records_by("patient", patients, not_received)
        # The index has `received`, so most rows that are left out need not be read.
        records = self._records_by("patient", patients, [*not_received, *(x.received for x in leaving_out)])
        unwanted = {record.key for record in leaving_out}
        return [record for record in records if record.key not in unwanted]

    def past_lines(self, patients: Collection[int]) -> bytes:
        with self.db.faults():
            return past_lines.read(self.db.connection, patients)

    def pack_past_lines(self) -> None:
        with self.db.faults():
            lacking = past_lines.lacking(self.db.connection)
        for start in range(0, len(lacking), _PACKED_AT_ONCE):
            with self.db.transaction() as sql:
                past_lines.write(sql, self._records_by("received", lacking[start : start + _PACKED_AT_ONCE]))

    def related(self, records: Sequence[Record]) -> list[Record]:
        numbers, patients = {number_key(x.claim.claim_id) for x in records}, {x.patient for x in records}
        names = {name_link(x.claim) for x in records if x.claim.patient_name}
        query = f"{_ENTRIES} WHERE (number {AMONG} OR {_LINKED}) AND +patient NOT {AMONG} AND +key IS NOT NULL"
        return list(records_in(self._rows(query, listed(numbers), listed(names), listed(patients))))

    def with_links(self, links: Collection[int]) -> list[Record]:
        return list(records_in(self._rows(f"{_ENTRIES} WHERE {_LINKED} AND +key IS NOT NULL", listed(links))))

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
        return records_in(self._rows(f"{_ENTRIES} WHERE key IS NOT NULL"))

    def keys_and_numbers(self) -> tuple[Sequence[int], Sequence[int]]:
        keys, numbers = (f"SELECT {name} FROM entries WHERE {name} IS NOT NULL" for name in ("key", "number"))
        with self.db.transaction(write=False) as sql:
            return array("q", chain.from_iterable(sql.execute(keys))), array(
                "q", chain.from_iterable(sql.execute(numbers))
            )

    def shard_count(self) -> int:
        [(count,)] = self._rows("SELECT count(*) FROM entries")
        return count // SHARD_CLAIMS + 1

    def shard(self, number: int, count: int) -> list[Record]:
        # The inner query puts the rows in the order of the file.
        within = "received IN (SELECT received FROM entries WHERE patient BETWEEN ? AND ?)"
        first, last = 2**63 * number // count, 2**63 * (number + 1) // count - 1
        return list(records_in(self._rows(f"{_ENTRIES} WHERE {within}", first, last)))

    def part(self, number: int, count: int) -> list[Record]:
        """Runs of claims that arrived together. They share pages of the file, and their decisions share blocks."""
        [(last,)] = self._rows("SELECT coalesce(max(received), 0) FROM entries WHERE received < ?", COPIED)
        firsts = range(number * SHARD_CLAIMS, last + 1, count * SHARD_CLAIMS)
        runs = [(first, first + SHARD_CLAIMS - 1) for first in firsts] + [(COPIED, 2**63 - 1)] * (number == 0)
        query = f"{_ENTRIES} WHERE received BETWEEN ? AND ? AND +key IS NOT NULL"
        return [record for run in runs for record in records_in(self._rows(query, *run))]

    def waiting(self) -> list[LedgerRow]:
        return list(starmap(row_in, self._rows(f"{_ENTRIES} WHERE key IS NULL AND cause != '' ORDER BY received")))

    def position(self) -> int:
        with self.db.faults():
            return self.db.connection.execute("SELECT max(position) FROM journal").fetchone()[0] or 0

    def changed_since(self, position: int, *, answered_only: bool = False) -> set[int]:
        rows = self._rows("SELECT patients FROM journal WHERE position > ?", position)
        noted = set(array("q", b"".join(patients for (patients,) in rows)))
        return {x for x in noted if x >= 0} if answered_only else {max(x, ~x) for x in noted}

    def billed_since(self, position: int, payer_ids: Collection[str]) -> set[int]:
        query = f"SELECT patients FROM journal_by_payer WHERE position > ? AND +payer {AMONG}"
        rows = self._rows(query, position, listed([key_of(payer_id) for payer_id in payer_ids]))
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
        condition, values = f"number {AMONG}", [listed(numbers)]
        if patient_keys is not None:  # the + filters within the index, where SQLite would try every pair
            condition, values = f"{condition} AND +patient_key {AMONG}", [*values, listed(patient_keys)]
        groups, (remembered, others) = defaultdict(list), self._where(condition, *values)
        for row in chain(starmap(row_in, others), remembered):
            groups[row.number].append(row)
        return groups

    def linked(self, links: Collection[int]) -> Iterator[int]:
        query = f"SELECT number FROM links CROSS JOIN entries USING (received) WHERE link {AMONG}"
        return (number for (number,) in self._rows(query, listed(links)))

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
        if self._written:
            for record, _ in sendings.values():
                self._written.pop(record.received, None)
        return entries.write_sendings(self.db.connection, sendings)

    def _save(self, work: UnitOfWork, position: int, sent: Sequence[Record] = ()) -> None:
        connection, changes = self.db.connection, work.changes(sent)
        if changes.removed or changes.added or changes.sent:
            only_scored = changes.only_scored(after=self._note_latest_sent(changes))
            entries.write_changes(connection, changes)
            past_lines.write(connection, (row.record for row in changes.added if row.record))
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
        sent = (record.claim.submitted_date for record in changes.records if record.sent)
        latest = max(before, max(filter(None, sent), default=before))
        if latest > before or not noted:
            connection.execute("REPLACE INTO latest_sent (rowid, day) VALUES (1, ?)", (latest.toordinal(),))
        return latest

    def _remember(self, changes: Changes, position: int) -> None:
        """Call it before the journal has the new `position`."""
        if self._written is not None:
            if self._written_at != self.position():
                self._written.clear()
            self._written.update((row.received, row) for row in changes.added)
            self._written_at = position

    def _records_by(self, column: str, values: Collection[int], not_received: Collection[int] = ()) -> list[Record]:
        condition = f"{column} {AMONG} AND +received NOT {AMONG} AND +key IS NOT NULL"
        remembered, others = self._where(condition, listed(values), listed(not_received))
        return [*records_in(others), *(row.record for row in remembered if row.record)]

    def _where(self, condition: str, *values: object) -> tuple[list[LedgerRow], Iterable[Stored]]:
        """The entries that are remembered, and the others."""
        if written := self._written:
            with self.db.transaction(write=False) as sql:
                if self._written_at == self.position():
                    found = [at for (at,) in sql.execute(f"SELECT received FROM entries WHERE {condition}", values)]
                    unread = listed([at for at in found if at not in written])
                    others = sql.execute(f"{_ENTRIES} WHERE received {AMONG}", (unread,)).fetchall()
                    return [written[at] for at in found if at in written], others
        return [], self._rows(f"{_ENTRIES} WHERE {condition}", *values)

    def _rows(self, query: str, *values: object) -> Iterator[Any]:
        with self.db.faults():
            yield from self.db.connection.execute(query, values)
