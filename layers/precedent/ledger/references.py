"""Facts that bear on a claim under another number.

The ledger works on one number at a time. So the claim that such a fact names is given a copy of it, and is looked for
afresh whenever a claim changes that the fact may be about. Copies follow from the other facts alone, so the order of
arrival cannot matter.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable

from msgspec.structs import replace

from precedent.claims.claim import Claim
from precedent.claims.record import Record, key_of
from precedent.ledger.facts import COPIED, Fact, LedgerRow, as_billed, number_key
from precedent.ledger.links import batch_names, has_wants, kind_of_reference, wants_met_by, wants_of
from precedent.ledger.named_claims import NamedClaims
from precedent.ledger.unit_of_work import UnitOfWork

# The first kinds name a claim by what was billed. The second name it by what its answers said, so they come after.
_BY_CONTENT = frozenset({"other number", "batch"})
_BY_ANSWERS = frozenset({"original", "recoupment"})


def follow_references(work: UnitOfWork, also: Collection[int] = ()) -> dict[int, int]:
    """For all that the unit of work has changed, and `also` these numbers.

    Gives the number that holds a copy of each fact that has any, by the fact's `received`.
    """
    copied: dict[int, int] = {}
    for kinds in (_BY_CONTENT, _BY_ANSWERS):
        if kinds & work.ledger_state.reference_kinds and (numbers := _numbers_to_revisit(work, kinds, also)):
            copied |= _renew_copies(work, numbers, by_answers=kinds is _BY_ANSWERS)
            work.infer_aliases()
    return copied


def copy_number(source: int, number: int) -> int:
    """`received` for the copy of a fact under this number."""
    return COPIED | key_of(str(source), str(number)) >> 1


def sources_of(work: UnitOfWork, rows: Iterable[LedgerRow]) -> list[LedgerRow]:
    """The rows that were set aside for the copies in these. One that answers a whole batch is no one claim's."""
    copies = {x.received: (row.number, x) for row in rows for x in row.stored_facts if x.received >= COPIED}
    numbers = {number for _, copy in copies.values() for number in copy.linked_numbers}
    work.load_whole(numbers)
    return [
        row
        for number in numbers
        for row in work.group(number)
        if not row.record and kind_of_reference(row.claim) != "batch"
        if any(copy_number(row.received, to) in copies for to in row.stored_facts[0].linked_numbers)
    ]


def _numbers_to_revisit(work: UnitOfWork, kinds: frozenset[str], also: Collection[int]) -> set[int]:
    work.load_whole(set(also))
    in_use = kinds & work.ledger_state.reference_kinds
    numbers = set()
    records: list[Record] = []
    for number in dict.fromkeys([*work.after, *also]):  # in the order that they lie in memory
        old, new = () if number in also else work.before.get(number, ()), work.group(number)
        for row in (*old, *new):
            if row.links and has_wants(row.links):
                numbers.add(number)
        if kinds is _BY_CONTENT and old and _as_sent(old) == _as_sent(new):
            continue  # or else each remittance would bring its claim's whole batch back
        records += [row.record for row in (*old, *new) if row.record]
    return numbers | work.linked({want for record in records for want in wants_met_by(record, in_use)})


def _as_sent(rows: Iterable[LedgerRow]) -> set[tuple[Claim, frozenset[str]]]:
    return {(as_billed(row.claim), frozenset(batch_names(row.claim))) for row in rows if row.record}


def _renew_copies(work: UnitOfWork, numbers: set[int], *, by_answers: bool) -> dict[int, int]:
    def is_concerned(fact: Fact) -> bool:
        claim = fact.claim
        return by_answers == (claim.kind in ("replacement", "void", "recoupment") and not claim.answers)

    def is_source(fact: Fact) -> bool:
        return fact.received < COPIED and is_concerned(fact)

    work.load_whole(numbers)
    targets: set[int] = set()
    for number in numbers:
        facts = work.facts(number)
        earlier = (fact for row in work.before.get(number, ()) for fact in row.stored_facts)
        targets.update(to for fact in (*earlier, *facts) if is_source(fact) for to in fact.linked_numbers)
        if any(fact.aside and is_source(fact) for fact in facts):  # it may have a claim under its own number by now
            work.settle(number, [replace(fact, aside=False) if is_source(fact) else fact for fact in facts])

    sources = [(row, fact) for number in numbers for row in work.group(number) for fact in row.facts if is_source(fact)]
    seeking = [fact for row, fact in sources if wants_of(fact, joined=_has_joined(row))]
    named = NamedClaims(work, seeking)
    found = {fact.received: named.copies_of(fact) for fact in seeking}
    wanted: dict[int, dict[int, Fact]] = defaultdict(dict)
    copied = {}
    for row, fact in sources:
        claims = [] if fact.claim.kind == "void" and row.record else found.get(fact.received, [])
        places = {number_key(claim.claim_id): claim for claim in claims}
        for number, claim in places.items():
            received, copied[fact.received] = copy_number(fact.received, number), number
            wanted[number][received] = replace(
                fact, claim=claim, received=received, deliveries=(), linked_numbers=(row.number,)
            )
        # A replacement stays under its own number too, since its remittance will bear that.
        aside = bool(places) and (fact.claim.kind != "replacement" or bool(fact.claim.answers))
        wanted[row.number][fact.received] = replace(fact, aside=aside, linked_numbers=tuple(sorted(places)))

    work.load_whole(targets.union(wanted))
    for number in targets.union(wanted):
        old = {fact.received: fact for fact in work.facts(number)}
        copies = (fact for fact in old.values() if fact.received >= COPIED and is_concerned(fact))
        stale = {copy.received for copy in copies if not numbers.isdisjoint(copy.linked_numbers)}
        new = {received: fact for received, fact in old.items() if received not in stale} | wanted[number]
        if new != old:
            work.settle(number, list(new.values()))
    return copied


def _has_joined(row: LedgerRow) -> bool:
    return row.record is not None and not row.record.from_remittances
