"""The lines that stand paid, with their amounts: what rates are learned from, and underpayments looked for in."""

from collections.abc import Sequence
from math import nan

import numpy as np
from msgspec.structs import replace

from precedent.claims.claim import Claim, Line, Outcome
from precedent.claims.record import Record
from precedent.costs.payment_rules import is_professional
from precedent.costs.services import Paid, encode
from precedent.engine.table import Array
from precedent.ledger.rebills import is_secondary

# Sequestration, a withhold, and Medicare's quality adjustments come off the payment, and leave the allowed amount.
WITHHELD_FROM_PAYMENT = frozenset({"253", "104", "144", "237"})
_OVER_THE_FEE = "45"
# With no adjustments listed, those that come off the payment cannot be seen, and may reach this share of it.
_UNSEEN_SHARE = 0.12


class Remitted(Paid):
    paid: Array
    decided: Array  # the day, as an ordinal
    usual: Array  # False for a line that shows no rate: it was allowed nothing, or paid as another code
    key: Array  # of its record
    position: Array  # in its claim


def allowed_cents(outcome: Outcome | None) -> int | None:
    """Of a line that stands paid. Nothing allowed, for a stated reason such as packaging, is no rate: that is None."""
    if not outcome or outcome.status != "paid":
        return None
    if outcome.allowed_cents is None and outcome.paid_cents is not None and outcome.patient_cents is not None:
        withheld = sum(x.cents for x in outcome.adjustments if x.carc in WITHHELD_FROM_PAYMENT)
        cents: int | None = outcome.paid_cents + outcome.patient_cents + withheld
    else:
        cents = outcome.allowed_cents
    if cents is not None and cents <= 0:
        reasons = {outcome.carc, *(adjustment.carc for adjustment in outcome.adjustments)} - {"", _OVER_THE_FEE}
        return None if cents or reasons or outcome.paid_cents or outcome.patient_cents else 0
    return cents


def unpaid_cents(outcome: Outcome) -> int:
    """What was allowed, and is neither paid, nor the patient's, nor explained. Under a dollar counts as none."""
    allowed, paid, patient = outcome.allowed_cents, outcome.paid_cents, outcome.patient_cents
    if allowed is None or paid is None or (patient is None and not outcome.adjustments):
        return 0
    if (gap := allowed - paid - (patient or 0)) < 100:
        return 0
    if not outcome.adjustments:
        return gap * (gap > _UNSEEN_SHARE * allowed and outcome.carc in ("", _OVER_THE_FEE, "1", "2", "3"))
    gap = allowed - paid - sum(max(x.cents, 0) for x in outcome.adjustments if x.carc != _OVER_THE_FEE)
    return gap * (gap >= 100)


def is_downcoded(line: Line, outcome: Outcome) -> bool:
    """Or paid as any other code, since that too says nothing of this one's rate."""
    return outcome.paid_as_code not in ("", line.procedure_code)


def paid_part(record: Record) -> tuple[list[int], Claim]:
    """The positions of the lines that stand paid, and the claim with those alone, each with its outcome."""
    lines, outcomes = record.claim.lines, record.current_outcomes
    positions = [at for at, outcome in enumerate(outcomes) if allowed_cents(outcome) is not None]
    return positions, replace(record.claim, lines=tuple([replace(lines[at], outcome=outcomes[at]) for at in positions]))


def shows_rates(record: Record) -> bool:
    """A secondary payer pays only what the first left, which says nothing of what it allows for the service."""
    return not (record.voided or record.superseded or is_secondary(record))


def paid_lines(records: Sequence[Record]) -> Remitted:
    keys, claims, sizes, flat = [], [], [], list[float | None]()
    for record in records:
        outcomes = record.current_outcomes
        if not (any(outcomes) and shows_rates(record)):
            continue
        keys.append(record.key)
        claims.append(record.claim)
        sizes.append(len(outcomes))
        for line, x in zip(record.claim.lines, outcomes):
            if x and (cents := allowed_cents(x)) is not None and (cents or is_professional(record.claim)):
                decided = x.adjudicated_date.toordinal() if x.adjudicated_date else 0
                flat += (cents, x.paid_cents, x.patient_cents, decided, cents > 0 and not is_downcoded(line, x))
            else:
                flat += (nan, nan, nan, 0, False)
    services, counts, said = encode(claims), np.array(sizes, np.intp), np.array(flat, float).reshape(-1, 5).T
    lines = Remitted(
        **vars(services),
        allowed=said[0] / 100,
        paid=said[1] / 100,
        patient=said[2] / 100,
        decided=said[3].astype(np.int32),
        usual=said[4] > 0,
        key=np.repeat(np.array(keys, np.int64), counts),
        position=(np.arange(services.size) - np.repeat(counts.cumsum() - counts, counts)).astype(np.int32),
    )
    return lines.take(lines.allowed >= 0)
