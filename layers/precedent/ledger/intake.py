"""Taking in a batch of claims: what is refused, and where each of the others ends up."""

from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import date, timedelta
from typing import Literal

from msgspec.structs import replace

from precedent.claims.claim import Claim
from precedent.claims.record import Record, names_one_person, patient_key
from precedent.ledger.facts import (
    ANSWERS,
    BILLS,
    Fact,
    Ids,
    LedgerRow,
    as_billed,
    ids_of,
    last_service_date,
    number_key,
    outcomes_of,
    under_its_number,
)
from precedent.ledger.identities import identify
from precedent.ledger.references import copy_number, follow_references
from precedent.ledger.repeats import delivery_of, merge
from precedent.ledger.state import LedgerState
from precedent.ledger.unit_of_work import UnitOfWork

# How missing dates are read: history was submitted on its service date, and a new claim today. A release is history
# that may be dated ahead, as it was when it was scored.
Purpose = Literal["history", "score", "release"]

MAX_COPIES = 200  # differing copies of one claim
AHEAD = timedelta(days=31)  # how far ahead a claim that is yet to be sent may be dated
POSTDATED = timedelta(days=14)  # a remittance may come before the day on which its check or transfer takes effect
FEW = 1000  # a larger batch pays for loading whole groups

FORGOTTEN = "its patient, organization or claim was forgotten on request, or by the retention period"
NEEDS_ORG = "it names no organization, and this home holds others: add provider_org_id or give --org"
TOO_MANY = (
    f"more than {MAX_COPIES} differing claims share its number, organization, payer, patient and service date: "
    "check that claim_id is the claim's own number"
)
PARTLY_JOINED = "some of its lines match no line of the claim, and their outcomes were not learned"


@dataclass
class Filing:
    """What became of some claims given to the log. Positions are those of the claims as given."""

    records: list[Record | None]  # the version that each claim made or joined; None if rejected or waiting
    rejected: dict[int, str] = field(default_factory=dict)  # not stored, with the cause
    waiting: dict[int, str] = field(default_factory=dict)  # stored, but joined to no claim yet, with the cause
    warnings: dict[int, str] = field(default_factory=dict)  # stored and joined, but not in full
    repeated: set[int] = field(default_factory=set)  # the log had them already, though perhaps with other content

    def include(self, part: "Filing", positions: Sequence[int]) -> None:
        """`part` is of the claims at these positions."""
        for at, record in zip(positions, part.records, strict=True):
            self.records[at] = record
        for whole, own in (
            (self.rejected, part.rejected),
            (self.waiting, part.waiting),
            (self.warnings, part.warnings),
        ):
            whole.update({positions[at]: cause for at, cause in own.items()})
        self.repeated.update(positions[at] for at in part.repeated)


def take_in(
    work: UnitOfWork,
    claims: Sequence[Claim],
    purpose: Purpose,
    today: date,
    *,
    org: str = "",
    start: int = 1,
    receipts: Sequence[int] = (),
    leaving_out: Container[int] = (),
) -> Filing:
    """The claims are received as `start`, `start + 1` and so on. See `OutcomeLog.add`. `leaving_out` has positions."""
    filing = Filing([None] * len(claims))
    scoring = purpose == "score"
    wanted = ((at, claim) for at, claim in enumerate(claims) if at not in leaving_out)
    admitted = _admit(work.ledger_state, wanted, purpose, today, org, filing)
    arrivals = defaultdict(list)
    for position, claim in admitted.items():
        arrivals[number_key(claim.claim_id)].append(position)
    if len(admitted) <= FEW and all(x.provider_org_id and names_one_person(x.patient_id) for x in admitted.values()):
        work.load_patients(arrivals, {patient_key(work.ledger_state.renamed(x), 0) for x in admitted.values()})
    else:
        work.load(arrivals)
    _check_orgs(work, admitted, arrivals, filing)
    work.note(admitted.values())

    scope_claims = work.ledger_state.scopes_claims(org)
    given = {at: _fact(claim, start + at, scoring, today, org, scope_claims) for at, claim in admitted.items()}
    for at, fact in given.items() if receipts else ():
        if receipts[at]:
            given[at] = replace(fact, deliveries=(delivery_of(fact, receipt=receipts[at], batch=start),))
    stands_for: dict[int, dict[int, int]] = {}
    merged: dict[int, list[Fact]] = {}
    for number, positions in arrivals.items():
        stored, new = work.before.get(number, ()), [given[at] for at in positions]
        merged[number], stands_for[number] = merge(stored, new)
        if len(merged[number]) > MAX_COPIES and (crowded := _crowded(merged[number])):
            filing.rejected.update({x.received - start: TOO_MANY for x in new if ids_of(x.claim) in crowded})
            merged[number], stands_for[number] = merge(stored, [x for x in new if ids_of(x.claim) not in crowded])
    for number, facts in merged.items():
        work.settle(number, facts)
    work.infer_aliases()
    _report(work, stands_for, follow_references(work), start, filing)
    _refuse_late_answers(work, admitted, stands_for, start, filing)
    if scoring:
        for position, claim in admitted.items():
            record = filing.records[position]
            if record and record.claim is not claim and claim.kind != "void":
                filing.records[position] = _as_given(record, claim, today)
    return filing


def _admit(
    ledger_state: LedgerState,
    claims: Iterable[tuple[int, Claim]],
    purpose: Purpose,
    today: date,
    org: str,
    filing: Filing,
) -> dict[int, Claim]:
    admitted, scoring = {}, purpose == "score"
    for position, claim in claims:
        if scoring:
            if claim.kind in ANSWERS:
                continue
            claim = as_billed(claim)
        if claim.answers:
            claim = under_its_number(claim)
        if org and not claim.provider_org_id:
            claim = replace(claim, provider_org_id=org)
        if cause := _fault(claim, today, is_new=purpose != "history"):
            filing.rejected[position] = cause
        elif ledger_state.bars(claim, scoring=scoring):
            filing.rejected[position] = FORGOTTEN
        else:
            admitted[position] = claim
    return admitted


def _fault(claim: Claim, today: date, *, is_new: bool) -> str:
    if not claim.claim_id.strip():
        return "claim_id is empty"
    if not claim.lines and claim.kind in BILLS:
        return "it has no service lines"
    if claim.submitted_date:
        if claim.submitted_date > today and not is_new:
            return "submitted_date is in the future"
        if claim.submitted_date - today > AHEAD:
            return "submitted_date is more than a month in the future"
    elif not is_new and claim.kind not in ANSWERS and (last_service_date(claim) or today) > today:
        return "service_date is in the future, and stands for the missing submitted_date"
    for outcome in () if is_new else (claim.outcome, *[line.outcome for line in claim.lines]):
        day = outcome.adjudicated_date if outcome else None
        if day and day > today and (not claim.trace_number or day > today + POSTDATED):
            return "adjudicated_date is in the future"
    return ""


def _check_orgs(work: UnitOfWork, admitted: dict[int, Claim], arrivals: dict[int, list[int]], filing: Filing) -> None:
    """A claim may lack an organization only in a home that holds no other. An outcome may, if its claim is here."""
    ledger_state = work.ledger_state
    orgs = {claim.provider_org_id for claim in admitted.values() if claim.kind not in ANSWERS}
    if "" in orgs and not ledger_state.org("") and any(orgs | ledger_state.billing_orgs):
        for number, positions in list(arrivals.items()):
            lacking = [i for i in positions if not admitted[i].provider_org_id and admitted[i].kind not in ANSWERS]
            if not lacking:
                continue
            known = [row.record.claim for row in work.group(number) if row.record]
            known += [admitted[i] for i in positions if admitted[i].provider_org_id]
            by_claim, _ = identify(Fact(claim=claim, received=0) for claim in known if claim.kind in BILLS)
            for position in lacking:
                claim = admitted.pop(position)
                if claim.has_outcome and by_claim.fitting(ids_of(ledger_state.renamed(claim))):
                    admitted[position] = replace(claim, kind="remittance")
                else:
                    filing.rejected[position] = NEEDS_ORG
            arrivals[number] = [position for position in positions if position in admitted]
            if not arrivals[number]:
                del arrivals[number]


def _fact(claim: Claim, received: int, scoring: bool, today: date, org: str, scope_claims: bool) -> Fact:
    undated = not (claim.submitted_date or claim.kind in ANSWERS)
    needs_day = undated or (not scoring and any((x.adjudicated_date or date.max) > today for x in outcomes_of(claim)))
    return Fact(
        claim=claim,
        received=received,
        day=today if needs_day else None,
        scored=scoring and undated and claim.kind != "void",
        tenant_scope=org if scope_claims or claim.answers or claim.kind not in BILLS else "",
        sent=not scoring,
    )


def _crowded(facts: list[Fact]) -> set[Ids]:
    copies = Counter(ids_of(x.claim) for x in facts if x.claim.kind in BILLS and not x.scored)
    return {ids for ids, count in copies.items() if count > MAX_COPIES}


def _report(
    work: UnitOfWork, stands_for: dict[int, dict[int, int]], copied: dict[int, int], start: int, filing: Filing
) -> None:
    """`stands_for` has, by number, the fact that stands for each arrival."""
    for number, facts in stands_for.items():
        rows = work.after[number]
        by_fact = _by_fact(rows) if len(rows) > 1 else {}
        for arrival, received in facts.items():
            position, row = arrival - start, by_fact[received] if by_fact else rows[0]
            if received != arrival:
                filing.repeated.add(position)
            if not row.record and received in copied:
                received, rows_there = copy_number(received, copied[received]), work.group(copied[received])
                row = _by_fact(rows_there)[received]
            filing.records[position] = row.record
            if received in work.partly_joined:
                filing.warnings[position] = PARTLY_JOINED
            if row.cause:
                filing.waiting[position] = row.cause


def _by_fact(rows: list[LedgerRow]) -> dict[int, LedgerRow]:
    return {fact.received: row for row in rows for fact in row.facts}


def _refuse_late_answers(
    work: UnitOfWork, admitted: dict[int, Claim], stands_for: dict[int, dict[int, int]], start: int, filing: Filing
) -> None:
    """An answer to a forgotten claim need not name the patient as the claim did. It must not be stored either."""
    if not work.ledger_state.tombstones:
        return
    late = defaultdict(set)
    for position, claim in admitted.items():
        record = filing.records[position]
        claimless = record.from_remittances if record else position in filing.waiting
        if claimless and work.ledger_state.forgets_number(claim):
            number = number_key(claim.claim_id)
            late[number].add(stands_for[number][start + position])
            filing.waiting.pop(position, None)
            filing.records[position], filing.rejected[position] = None, FORGOTTEN
    for number, received in late.items():
        work.settle(number, [fact for fact in work.facts(number) if fact.received not in received])


def _as_given(record: Record, claim: Claim, today: date) -> Record:
    """A decision is about the claim in hand, even where the log has other content for its version."""
    stored = record.claim
    claim = replace(
        claim,
        provider_org_id=stored.provider_org_id,
        payer_id=stored.payer_id,
        patient_id=stored.patient_id,
        submitted_date=claim.submitted_date or today,
    )
    return replace(record, claim=claim, current=None, dated=True)
