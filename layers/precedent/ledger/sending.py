"""The commonest change to a stored claim: it was scored, and has now been released just as it was.

`take_in` would give the same rows. This works out only what differs, so that a store need write no more than that.
"""

from collections import defaultdict
from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from precedent.claims.claim import Claim, Origin
from precedent.claims.record import Record
from precedent.ledger.facts import Delivery, LedgerRow, number_key, same_origin
from precedent.ledger.links import batch_links, batch_names, link
from precedent.ledger.state import LedgerState
from precedent.ledger.unit_of_work import Repository

MOST_ROWS = 20  # under one number. Each claim is compared with them all, so a much reused one is left to `take_in`


class Sending(Struct, omit_defaults=True, frozen=True, gc=False):
    """All that a release adds to such a row."""

    origin: Origin  # the control numbers that the claim went under
    delivery: Delivery


def sendings_of(
    repository: Repository,
    ledger_state: LedgerState,
    claims: Sequence[Claim],
    *,
    org: str,
    start: int,
    receipts: Sequence[int],
) -> dict[int, tuple[Record, Sending]]:
    """By position, for those of a release's claims that need no more: the record as scored, and what to add to it.

    The arguments are those of `take_in`, which is left the other claims once these sendings are stored.
    """
    if not (receipts and all(receipts)) or ledger_state.scopes_claims(org):
        return {}
    if "batch" in ledger_state.reference_kinds and _is_acknowledged(repository, claims):
        return {}
    arrivals = defaultdict(list)
    for position, claim in enumerate(claims):
        arrivals[number_key(claim.claim_id)].append(position)
    sendings = {}
    for number, rows in repository.groups(arrivals).items():
        if len(rows) > MOST_ROWS:
            continue
        scored = {}
        for position in arrivals[number]:
            claim = claims[position]
            if ledger_state.bars(claim) or not (record := _only_scored(rows, claim)) or record.received in scored:
                break
            scored[record.received] = position, record
        else:  # the claims under one number are taken together, since one may repeat or replace another
            for position, record in scored.values():
                delivery = Delivery(receipts[position], start + position, batch=start, sent=True)
                sendings[position] = record, Sending(claims[position].origin, delivery)
    return sendings


def _is_acknowledged(repository: Repository, claims: Sequence[Claim]) -> bool:
    """Whether an answer to a whole batch has named one of these claims' control numbers already."""
    one_of_each = {id(claim.origin): claim for claim in claims}.values()
    wants = {link("batch", name) | 1 for claim in one_of_each for name in batch_names(claim)}
    return any(True for _ in repository.linked(wants))


def _only_scored(rows: Sequence[LedgerRow], claim: Claim) -> Record | None:
    """The record that holds one scoring of this very claim, with no control numbers, and nothing else."""
    for row in rows if claim.provider_org_id and not claim.answers else ():
        record = row.record
        if record and not (record.sent or row.stored_facts) and len(row.deliveries) == 1 and record.claim == claim:
            return None if batch_links(record) else record
    return None


def record_as_sent(record: Record, sending: Sending) -> Record:
    return replace(record, claim=replace(record.claim, origin=sending.origin), sent=True)


def row_as_sent(row: LedgerRow, sending: Sending) -> LedgerRow:
    assert row.record
    record, scored, [scoring] = record_as_sent(row.record, sending), row.record.claim, row.deliveries
    if not same_origin(scored, record.claim):
        scoring = replace(scoring, origin=scored.origin)
    links = tuple(sorted(row.links + batch_links(record)))
    return replace(row, record=record, links=links, deliveries=(scoring, sending.delivery))
