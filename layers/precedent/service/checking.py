"""Gather what the edits need from the stores, and run them."""

from collections.abc import Collection, Sequence

from precedent.claims.record import Record
from precedent.edits.checking import Context, check
from precedent.edits.finding import Checked
from precedent.edits.other_claims import by_arrival, by_number
from precedent.ledger.renumbered import with_originals_voided
from precedent.service.coverages import coverages_for
from precedent.service.limits import limits_by_org
from precedent.service.reference import open_reference
from precedent.service.rules import rules_in_force
from precedent.stores.interface import Stores


def history_for(stores: Stores, records: Sequence[Record], not_received: Collection[int] = ()) -> list[Record]:
    """Every record of these claims' patients, less those `not_received`. The claims need not be stored.

    Those that have not been sent are taken as they are given, since the log can have no answer to add to them.
    """
    patients, unsent = {record.patient for record in records}, [record for record in records if not record.sent]
    stored = stores.log.of_patients(patients, leaving_out=unsent, not_received=not_received)
    return with_originals_voided(records, list({record.key: record for record in (*records, *stored)}.values()))


def check_records(
    stores: Stores, records: Sequence[Record], history: Sequence[Record] | None = None, *, to_decide: bool = False
) -> list[Checked]:
    """In order. `history` is `history_for` these records, if the caller has it already.

    To decide on a claim, its fixes are checked too, and the first of a day's claims is the first that arrived.
    """
    orgs = {record.claim.provider_org_id for record in records}
    context = Context(
        reference=open_reference(stores),
        history=history_for(stores, records) if history is None else history,
        coverages=coverages_for(stores, records),
        rules=rules_in_force(stores),
        filing_limits={
            org: {payer: limits.filing_days for payer, limits in theirs.items()}
            for org, theirs in limits_by_org(stores, orgs).items()
        },
        order=by_arrival if to_decide else by_number,
    )
    return check(records, context, with_fixes=to_decide)
