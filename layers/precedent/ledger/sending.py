"""The commonest change to a stored claim: it was scored, and has now been released just as it was.

`merge` and `resolve` would give the same row. This works out only the three things that differ.
"""

from collections.abc import Sequence

from msgspec.structs import replace

from precedent.ledger.facts import Fact, LedgerRow, same_origin
from precedent.ledger.links import batch_links
from precedent.ledger.resolve import is_its_own_record
from precedent.ledger.state import LedgerState


def as_sent(stored: Sequence[LedgerRow], release: Fact, ledger_state: LedgerState) -> LedgerRow | None:
    """None if the rows that are `stored` under the claim's number are anything but one scoring of it."""
    if len(stored) != 1 or (row := stored[0]).stored_facts or not (record := row.record) or record.sent:
        return None
    scored, claim = record.claim, release.claim
    if len(row.deliveries) != 1 or not release.deliveries or scored != claim or batch_links(record):
        return None
    if not is_its_own_record(release, ledger_state):
        return None
    scoring = row.deliveries[0]
    if not same_origin(scored, claim):
        scoring = replace(scoring, origin=scored.origin)
    record = replace(record, claim=claim, sent=True)
    links = tuple(sorted(row.links + batch_links(record)))
    return replace(row, record=record, links=links, deliveries=(scoring, *release.deliveries))
