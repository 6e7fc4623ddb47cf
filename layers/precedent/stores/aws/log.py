"""The outcome log in DynamoDB. The ledger decides everything; this reads and writes its entries.

Writers take no lock. A change is refused if its claim number has changed since it was read, and is then worked out
again. The ledger state (aliases, and what must stay forgotten) is not part of that check, since every write would then
queue on one item. Instead, whoever writes entries looks at the ledger state again afterward, and whoever writes the
ledger state looks at the entries again. One of the two must see the other, and reworks the numbers concerned.

Bulk work reads the records from `log_copy`. Work that changes the ledger, such as forgetting, uses `log_search`.
"""

import math
import secrets
import threading
import time
from array import array
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from datetime import date
from functools import partial
from typing import Any, TypeVar

from precedent.claims.claim import Claim
from precedent.claims.record import Record, patient_key
from precedent.ledger import aliasing, forgetting, reworking, withdrawal
from precedent.ledger.aliasing import Party
from precedent.ledger.facts import InferredAlias, LedgerRow, number_key, under_its_number
from precedent.ledger.intake import Filing, Purpose, take_in
from precedent.ledger.links import kind_of_reference
from precedent.ledger.records import Rules
from precedent.ledger.references import follow_references
from precedent.ledger.state import LedgerState
from precedent.ledger.unit_of_work import UnitOfWork
from precedent.stores.aws.documents import DynamoDocuments
from precedent.stores.aws.dynamo import Conflict, DynamoTable
from precedent.stores.aws.journal import Journal
from precedent.stores.aws.log_copy import LogCopy
from precedent.stores.aws.log_search import LogSearch
from precedent.stores.aws.log_terms import Sought
from precedent.stores.aws.repository import (
    ITEM,
    NUMBER,
    PATIENT,
    WAITING,
    DynamoRepository,
    LastLists,
    entries_in,
    named,
)
from precedent.stores.aws.retrying import pieces, tries
from precedent.stores.aws.rows import ABSENT, Row, Rows, new_stamp
from precedent.stores.aws.saving import save
from precedent.stores.encoding import Unpacker
from precedent.stores.log import SHARD_CLAIMS

T = TypeVar("T")

_LEDGER_STATE = "register"
_decode_state = Unpacker(LedgerState, "ledger_state")


class _Repository(DynamoRepository):
    def __init__(self, rows: Rows, marks: DynamoTable, last_lists: LastLists, search: LogSearch) -> None:
        super().__init__(rows, marks, last_lists)
        self._search = search

    def ledger_rows(
        self, naming: Collection[str | int] = (), *, patient: int | None = None, before: date | None = None
    ) -> Iterator[LedgerRow]:
        return self._search.ledger_rows(Sought(naming, before))

    def overlooked(self) -> set[int]:
        return super().overlooked() | self._search.overlooked()


class _UnitOfWork(UnitOfWork):
    """`aliases` gathers the payer aliases whose proof was touched, so that they outlast an attempt that fails."""

    def __init__(self, repository: _Repository, ledger_state: LedgerState, aliases: set[InferredAlias]) -> None:
        super().__init__(repository, ledger_state)
        self.aliases_in_question = aliases

    def catch_up(self, numbers: Collection[int], aliases: set[InferredAlias]) -> None:
        """Make these what they would be had they come after the latest change to the ledger state."""
        ledger_state = self.ledger_state
        self.aliases_in_question |= aliases
        self.resettle(numbers, lambda row: not ledger_state.bars(row.claim))
        self.infer_aliases()
        follow_references(self)


class DynamoLog:
    def __init__(
        self, log: DynamoTable, journal: DynamoTable, *, documents: DynamoDocuments, s3: Callable[[], Any], bucket: str
    ) -> None:
        self._rows, self._marks, self._journal = Rows(log), journal, Journal(journal)
        self.copy = LogCopy(
            connect=s3,
            bucket=bucket,
            documents=documents,
            rows=self._rows,
            journal=self._journal,
            marks=journal,
        )
        self._documents, self._last_lists = documents, LastLists()
        self._ahead = threading.local()  # patients' rows that were read just after this thread's last write
        self._checked_at = -math.inf  # when the ledger state's stamp was last read
        self._known = self._blank = ABSENT, LedgerState(salt=secrets.token_bytes(16))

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
        def take(work: UnitOfWork) -> Filing:
            start = time.time_ns()  # orders arrivals with no shared counter, and no attempt reuses another's numbers
            return take_in(work, claims, purpose, today, org=org, start=start, receipts=receipts)

        if dry_run:
            return self._read(lambda repository: take(UnitOfWork(repository, self.ledger_state())))
        likely = [named(NUMBER, number_key(claim.claim_id)) for claim in claims]
        # An outcome seldom changes its patient's list.
        lists = [named(PATIENT, patient_key(x, 0)) for x in claims if x.patient_id and purpose == "score"]
        filing = self._apply(take, likely=[*likely, *lists], read_next=lists)
        # A replacement and its original may lie under two numbers, and be written at once. One writer sees both.
        if self._known[1].reference_kinds or any(map(kind_of_reference, claims)):
            numbers = {number_key(under_its_number(claim).claim_id) for claim in claims}
            self._apply(lambda work: follow_references(work, also=numbers))
        return filing

    def remembering(self) -> AbstractContextManager[None]:
        return nullcontext()

    def of_patients(
        self, patients: Collection[int], *, leaving_out: Collection[Record] = (), not_received: Collection[int] = ()
    ) -> list[Record]:
        read_at, rows = vars(self._ahead).pop("read", (0, None))
        is_ahead = leaving_out and self._documents.is_fresh(read_at)
        unwanted = {record.key for record in leaving_out}
        records = self._repository(rows if is_ahead else None).of_patients(patients)
        return [x for x in records if x.key not in unwanted and x.received not in not_received]

    def past_lines(self, patients: Collection[int]) -> bytes:
        """It keeps none. They would add a write to every outcome, and a second round of reads to most claims."""
        return b""

    def pack_past_lines(self) -> None:
        pass

    def related(self, records: Sequence[Record]) -> list[Record]:
        return self._repository().related(records)

    def with_links(self, links: Collection[int]) -> list[Record]:
        repository = self._repository()
        return repository.records_at(repository.items_linked(links))

    def touch(self, patients: Collection[int]) -> None:
        self._marks.transact([self._journal.noting(patients)])

    def get(self, keys: Collection[int]) -> list[Record]:
        found = {record.key: record for record in self._repository().records_at(keys)}
        return [found[key] for key in keys if key in found]

    def find(self, claim_id: str, org: str | None = None) -> list[Record]:
        number = number_key(claim_id)
        records = list(_records(self._read(lambda repository: repository.groups([number]))[number]))
        if org is not None:
            org = self.ledger_state().org(org)
            records = [record for record in records if record.claim.provider_org_id == org]
        return sorted(records, key=lambda record: (record.claim.submitted_date, record.received))

    def records(self) -> Iterator[Record]:
        if not self.copy.manifest():
            return _records(entry for _, row in self._rows.scan(ITEM) for entry in entries_in(row))
        count = self.shard_count()
        return (record for number in range(count) for record in self.shard(number, count))

    def keys_and_numbers(self) -> tuple[Sequence[int], Sequence[int]]:
        keys, numbers = array("q"), array("q")
        for record in self.records():
            keys.append(record.key)
            numbers.append(number_key(record.claim.claim_id))
        return keys, numbers

    def shard_count(self) -> int:
        return self.copy.shard_count()

    def shard(self, number: int, count: int) -> list[Record]:
        return self.copy.shard(number, count)

    def part(self, number: int, count: int) -> list[Record]:
        return self.shard(number, count)

    def waiting(self) -> list[LedgerRow]:
        groups = self._read(lambda repository: repository.groups(set(repository.marked(WAITING)), {0}))
        return sorted((x for group in groups.values() for x in group if x.cause), key=lambda x: x.received)

    def position(self) -> int:
        return self._journal.position()

    def changed_since(self, position: int, *, answered_only: bool = False) -> set[int]:
        return self._journal.changed_since(position)

    def billed_since(self, position: int, payer_ids: Collection[str]) -> set[int]:
        return self._journal.changed_since(position)

    def ledger_state(self) -> LedgerState:
        """Another process's change may take a second to show here. A write to the log never relies on this."""
        return (self._known if self._documents.is_fresh(self._checked_at) else self._ledger_state(self._rows))[1]

    def set_alias(self, party: Party, alias: str, target: str | None) -> None:
        self._apply(lambda work: aliasing.set_alias(work, party, alias, target))

    def reclassify(self, change: Callable[[Rules], Rules]) -> Rules:
        return self._apply(lambda work: reworking.reclassify(work, change))

    def withdraw(self, receipts: Collection[int]) -> withdrawal.Withdrawn:
        return self._apply(lambda work: withdrawal.withdraw(work, receipts))

    def rework(self) -> None:
        for numbers in self._apply(reworking.take_stock):
            self._apply(partial(reworking.rework, numbers=numbers))

    def forget(self, org: str, patient_id: str | None = None) -> list[Record]:
        return self._erase(lambda work: forgetting.forget(work, org, patient_id))

    def bar(self, org: str, patient_id: str | None) -> None:
        self._apply(lambda work: forgetting.bar(work, org, patient_id))

    def keys_of(self, orgs: Collection[str]) -> set[int] | None:
        """Every key that these organizations' records may have had. None while there is no copy."""
        if (patients := self.copy.patients_with(Sought(orgs))) is None:
            return None
        records = (x for some in pieces(list(patients), SHARD_CLAIMS) for x in self.of_patients(some))
        return {key for x in records if x.claim.provider_org_id in orgs for key in (x.key, *x.other_keys)}

    def forget_before(self, day: date) -> list[Record]:
        return self._erase(lambda work: forgetting.forget_before(work, day))

    def _erase(self, operation: Callable[[UnitOfWork], list[Record]]) -> list[Record]:
        """The tombstones go first, since they cannot be worked out once the claims are gone."""
        erased: dict[int, Record] = {}

        def erase(work: UnitOfWork) -> None:
            erased.update({record.key: record for record in operation(work)})

        self._apply(erase, state_first=True)
        return list(erased.values())

    def _apply(
        self,
        operation: Callable[[_UnitOfWork], T],
        *,
        state_first: bool = False,
        likely: Sequence[str] = (),
        read_next: Sequence[str] = (),
    ) -> T:
        """The ledger state is otherwise written last, so that an operation that was cut off is done in full next time.

        `likely` names rows that it will want, which are fetched with the ledger state's stamp. `read_next` names the
        lists of the patients whose histories scoring is about to read. They are fetched when the stamp is read again.
        """
        vars(self._ahead).clear()
        written: set[int] = set()
        aliases: set[InferredAlias] = set()
        stamps: set[int] = set()  # of the ledger states that those were worked out under
        for attempt in tries("a change to claims that others keep changing", 20):
            rows = self._rows.fetching([_LEDGER_STATE, *likely]) if likely and not attempt else self._rows
            (row, ledger_state), repository = self._ledger_state(rows), self._repository(rows)
            with suppress(Conflict):
                work = _UnitOfWork(repository, ledger_state, aliases)
                result, changes = operation(work), work.changes()
                stamps.add(row.stamp)
                written.update(entry.number for entry in changes.added)
                amended = work.ledger_state != ledger_state
                if amended and state_first:
                    self._amend(row, work.ledger_state, stamps)
                save(repository, self._journal, changes)
                if amended and not state_first:
                    self._amend(row, work.ledger_state, stamps)
                break
        to_rework = repository.overlooked() if amended else set()
        overtaken = bool(written or changes.removed) and stamps != {self._stamp_with(read_next)}
        if overtaken or to_rework or work.ledger_state.inferred_aliases != ledger_state.inferred_aliases:
            to_rework |= written if overtaken else set()
            self._apply(lambda work: work.catch_up(to_rework, aliases))
        return result

    def _stamp_with(self, lists: Sequence[str]) -> int:
        if not lists:
            return self._rows.stamp(_LEDGER_STATE)
        now, rows = (
            time.monotonic(),
            self._rows.fetching([_LEDGER_STATE, *lists, *self._last_lists.likely_items(lists)]),
        )
        self._ahead.read = now, rows
        return rows.stamp(_LEDGER_STATE)

    def _amend(self, old: Row, ledger_state: LedgerState, stamps: set[int]) -> None:
        stamp = new_stamp()
        try:
            self._rows.table.transact(self._rows.change(_LEDGER_STATE, old, ledger_state, stamp))
        finally:  # it may have been written even if no answer came
            self._documents.expire()
        stamps.symmetric_difference_update({old.stamp, stamp})

    def _ledger_state(self, rows: Rows) -> tuple[Row, LedgerState]:
        """Read again only when its stamp has changed."""
        known, now = self._known, time.monotonic()
        if rows.stamp(_LEDGER_STATE) != known[0].stamp:
            row = self._rows.read([_LEDGER_STATE]).get(_LEDGER_STATE, ABSENT)
            known = self._known = (row, _decode_state(row.body)) if row.stamp else self._blank
        self._checked_at = now
        return known

    def _repository(self, rows: Rows | None = None) -> _Repository:
        search = LogSearch(rows=self._rows, marks=self._marks, journal=self._journal, copy=self.copy)
        return _Repository(rows or self._rows, self._marks, self._last_lists, search)

    def _read(self, read: Callable[[_Repository], T]) -> T:
        attempts = tries("reading claims that others keep changing")
        while True:
            next(attempts)
            with suppress(Conflict):
                return read(self._repository())


def _records(entries: Iterable[LedgerRow]) -> Iterator[Record]:
    return (entry.record for entry in entries if entry.record)
