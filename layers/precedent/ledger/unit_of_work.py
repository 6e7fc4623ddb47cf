"""One change to the ledger, worked out in memory. A store supplies a `Repository`, then saves the `changes`."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property
from typing import Protocol, TypeVar

from msgspec.structs import replace

from precedent.claims.claim import Claim
from precedent.claims.record import Record
from precedent.ledger.facts import ANSWERS, Fact, InferredAlias, LedgerRow, number_key, same_origin
from precedent.ledger.links import has_other_numbers, kind_of_reference, link, payee_link, proof_link
from precedent.ledger.resolve import resolve
from precedent.ledger.state import LedgerState

T = TypeVar("T")


class Repository(Protocol):
    """The rows that a store holds, as they stood before the unit of work."""

    def groups(
        self, numbers: Collection[int], patient_keys: Collection[int] | None = None
    ) -> dict[int, list[LedgerRow]]:
        """The rows under each of these claim numbers that has any; only those of these patient keys, if given."""

    def linked(self, links: Collection[int]) -> Iterable[int]:
        """The number of each row that has any of these links. For one link, they are read only as they are used."""

    def of_patients(self, patients: Collection[int]) -> list[Record]:
        """Every record of these patients."""

    def related(self, records: Sequence[Record]) -> list[Record]:
        """Other patient ids' records that share a claim number or a patient's name with these."""

    def ledger_rows(
        self, naming: Collection[str | int] = (), *, patient: int | None = None, before: date | None = None
    ) -> Iterable[LedgerRow]:
        """Everything, in no set order. It may leave out the rows that are not `naming` one of these ids,
        adjustment codes or receipts; or, given a day, the records that were not submitted `before` it.

        Given a `patient`, it may also leave out those whose `patient_key` is another's.
        """


@dataclass
class Changes:
    removed: list[LedgerRow] = field(default_factory=list)  # to be taken out first; a changed row is in both lists
    added: list[LedgerRow] = field(default_factory=list)
    patients: set[int] = field(default_factory=set)  # whose records changed
    left_behind: set[int] = field(default_factory=set)  # patients who may have shared an episode with one that went
    sent: list[Record] = field(default_factory=list)  # changed too, and stored already: see `sending`

    @cached_property
    def records(self) -> list[Record]:
        """All that are new or have changed."""
        return [row.record for row in self.added if row.record] + self.sent

    def only_scored(self, *, after: date) -> set[int]:
        """Those of the patients who only gained claims that have not been sent, each dated after this day."""
        others = {row.record.patient for row in self.removed if row.record}
        for record in self.records:
            if record.sent or (record.claim.submitted_date or after) <= after:
                others.add(record.patient)
        return self.patients - others

    def billed(self) -> dict[str, set[int]]:
        """By payer, the patients of the added claims that have no outcome."""
        patients = defaultdict(set)
        for record in self.records:
            if not record.claim.has_outcome:
                patients[record.claim.payer_id].add(record.patient)
        return patients


class UnitOfWork:
    def __init__(self, repository: Repository, ledger_state: LedgerState) -> None:
        self.repository = repository
        self.ledger_state = ledger_state
        self.before: dict[int, list[LedgerRow]] = {}
        self.after: dict[int, list[LedgerRow]] = {}
        self.partly_joined: set[int] = set()
        self.aliases_in_question: set[InferredAlias] = set()  # they may have gained or lost their proof
        self.payees_in_question: set[str] = set()  # they may have gained their first record, or lost their last
        self._in_part: set[int] = set()
        self._links_in_question: set[int] = set()  # of rows that may join otherwise under the new state

    def load(self, numbers: Iterable[int]) -> None:
        if unread := [x for x in numbers if x not in self.before and x not in self._in_part]:
            self.before.update(self.repository.groups(unread))

    def load_patients(self, numbers: Collection[int], patients: set[int]) -> None:
        """Leave out other patients' claims until they matter, so that a much reused number stays cheap to add to."""
        self.before.update(self.repository.groups(numbers, {0, *patients}))
        self._in_part.update(numbers)

    def load_whole(self, numbers: set[int]) -> None:
        self.load(numbers)
        for number in numbers & self._in_part:
            rest = self._rest_of(number)
            if rest and number in self.after:
                self.after[number] += rest

    def group(self, number: int) -> list[LedgerRow]:
        return self.after[number] if number in self.after else self.before.get(number, [])

    def facts(self, number: int) -> list[Fact]:
        return [fact for row in self.group(number) for fact in row.facts]

    def linked(self, links: set[int]) -> set[int]:
        """The numbers that have any of these links, or had one before this unit of work."""
        if not links:
            return set()
        fresh = (number for number, rows in self.after.items() for row in rows if not links.isdisjoint(row.links))
        return {*self.repository.linked(links), *fresh}

    def records_under(self, numbers: set[int]) -> list[Record]:
        self.load_whole(numbers)
        return [row.record for number in numbers for row in self.group(number) if row.record]

    def records_linked(self, links: set[int]) -> list[Record]:
        return self.records_under(self.linked(links))

    def records_of(self, patients: set[int]) -> list[Record]:
        if not patients:
            return []
        stored = [record for record in self.repository.of_patients(patients) if not self._is_replaced(record)]
        fresh = (row.record for rows in self.after.values() for row in rows)
        return stored + [record for record in fresh if record and record.patient in patients]

    def settle(self, number: int, facts: list[Fact]) -> None:
        """Make these the facts under a loaded number."""
        old = self.group(number)
        new = resolve(number, facts, self.ledger_state, self.partly_joined)
        if number in self._in_part and not all(row.patient_key for row in (*old, *new)):
            rest = [fact for row in self._rest_of(number) for fact in row.facts]
            if rest:
                new = resolve(number, facts + rest, self.ledger_state, self.partly_joined)
        for row in old + new:
            if row.proves:
                self.aliases_in_question.add(row.proves)
            if row.links and row.payee is not None:
                self.payees_in_question.add(row.payee)
        self.after[number] = new

    def resettle(self, numbers: Collection[int], keep: Callable[[LedgerRow], bool] = lambda row: True) -> None:
        self.load_whole(set(numbers))
        for number in numbers:
            self.settle(number, [fact for row in self.group(number) if keep(row) for fact in row.facts])

    def note(self, claims: Collection[Claim]) -> None:
        """Note who bills whom. An answer that names a newly seen party may have been taken for another's."""
        # An explanation of benefit names the parties as a remittance does, which may not be as the claim did.
        sent = [claim for claim in claims if claim.kind not in ANSWERS and not claim.answers]
        billed = {(claim.provider_org_id, claim.payer_id) for claim in sent}
        orgs = {org for org, _ in billed}
        self._add_to_state("seen_orgs", orgs)
        self.question(
            orgs=self._add_to_state("billing_orgs", orgs),
            payers={payer for _, payer in self._add_to_state("billed_payers", billed)},
        )
        kinds = {kind_of_reference(claim) for claim in claims if claim.kind != "claim" or claim.answers}
        if any(map(has_other_numbers, sent)):
            kinds.add("other number")
        self._add_to_state("reference_kinds", kinds - {None})

    def question(self, *, orgs: Iterable[str] = (), payers: Iterable[str] = ()) -> None:
        """The answers that name these will be joined afresh."""
        ledger_state = self.ledger_state
        self._links_in_question.update(link("payee", ledger_state.org(org)) for org in orgs if org)
        self._links_in_question.update(link("remitter", ledger_state.payer(payer)) for payer in payers if payer)

    def infer_aliases(self) -> None:
        """Keep the inferred payer aliases equal to those that some row proves, and apply the difference."""
        self._settle_questions()
        state, asked = self.ledger_state, self.aliases_in_question
        inferred = (state.inferred_aliases - asked) | self._borne_out(asked, proof_link)
        if changed := inferred ^ state.inferred_aliases:
            self.ledger_state = replace(state, inferred_aliases=inferred)
            self.question(payers={remitter for _, remitter, _ in changed})
            self._settle_questions()
        state = self.ledger_state
        payees = self.payees_in_question - state.billing_orgs
        if payees and (seen := (state.seen_orgs - payees) | self._borne_out(payees, payee_link)) != state.seen_orgs:
            self.ledger_state = replace(state, seen_orgs=seen)

    def changes(self, sent: Sequence[Record] = ()) -> Changes:
        changes = Changes(patients={record.patient for record in sent}, sent=list(sent))
        gone = []
        for number, new in self.after.items():
            if not (old := self.before.get(number)):
                changes.added += new
                for row in new:
                    if row.record:
                        changes.patients.add(row.record.patient)
                continue
            were, are = {row.received: row for row in old}, {row.received: row for row in new}
            for received in were.keys() | are.keys():
                before, after = were.get(received), are.get(received)
                if before and after and same_origin(before.claim, after.claim) and before == after:
                    continue
                changes.removed += [before] if before else []
                changes.added += [after] if after else []
                was, now = before and before.record, after and after.record
                if (was and was.sent) != (now and now.sent) or was != now:  # the first is the quicker to tell
                    changes.patients.update(record.patient for record in (was, now) if record)
                if was and not (
                    now and now.patient == was.patient and was.claim.patient_name in ("", now.claim.patient_name)
                ):
                    gone.append(was)
        if gone:
            changes.left_behind = {record.patient for record in self.repository.related(gone)} - changes.patients
        return changes

    def _is_replaced(self, stored: Record) -> bool:
        number = number_key(stored.claim.claim_id)
        return number in self.after and any(row.received == stored.received for row in self.before.get(number, ()))

    def _borne_out(self, values: set[T], link_of: Callable[[T], int]) -> set[T]:
        """Those whose link some row has now."""
        fresh = {each for rows in self.after.values() for row in rows for each in row.links} if values else set()
        return {
            value
            for value in values
            if link_of(value) in fresh or any(x not in self.after for x in self.repository.linked([link_of(value)]))
        }

    def _settle_questions(self) -> None:
        links, self._links_in_question = self._links_in_question, set()
        self.resettle(self.linked(links))

    def _add_to_state(self, name: str, values: set[T]) -> set[T]:
        """Gives those that are new."""
        known = getattr(self.ledger_state, name)
        if new := values - known:
            self.ledger_state = replace(self.ledger_state, **{name: known | new})
        return new

    def _rest_of(self, number: int) -> list[LedgerRow]:
        self._in_part.remove(number)
        loaded = {row.received for row in self.before.get(number, ())}
        self.before[number] = self.repository.groups([number]).get(number, [])
        return [row for row in self.before[number] if row.received not in loaded]
