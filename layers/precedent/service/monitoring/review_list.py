"""Which open claims to review today: the riskiest, and a few by lot so that the labels stay honest.

If only risky claims were reviewed, a kind that the model thinks safe would never be looked at, and never be corrected.
"""

from datetime import date
from functools import partial
from hashlib import blake2b
from math import ceil
from typing import NamedTuple

from msgspec import Struct

from precedent.claims.problems import PrecedentError
from precedent.claims.record import Record
from precedent.service.executor import over_parts
from precedent.service.monitoring.overrides import latest_reviews
from precedent.stores.interface import Stores

RANDOM_SHARE = 0.05
WAITING_DAYS = 30


class ToReview(Struct):
    claim_id: str
    provider_org_id: str
    payer_id: str
    submitted_date: date | None
    final_denial_probability: float
    expected_loss: float
    explanation: str
    chosen: str  # "risk" or "random"
    chance_of_review: float  # under this list's rule; one over it weights the claim in an unbiased estimate


class _Waiting(NamedTuple):
    sent: date
    risk: float
    loss: float


def review_list(
    stores: Stores,
    capacity: int,
    *,
    random_share: float = RANDOM_SHARE,
    by_dollars: bool = False,
    org: str | None = None,
) -> list[ToReview]:
    """Of the scored claims from the latest WAITING_DAYS that have no outcome, and that no reviewer has decided on."""
    if capacity < 1 or not 0 <= random_share <= 1:
        raise PrecedentError("The capacity must be at least 1, and the random share from 0 to 1.")
    ledger_state, today, waiting = stores.log.ledger_state(), date.min, dict[int, _Waiting]()
    for latest, theirs in over_parts(stores, partial(_waiting_in, org and ledger_state.org(org))):
        today = max(today, latest)
        waiting |= theirs

    def rank(key: int) -> tuple[float, ...]:
        _, risk, loss = waiting[key]
        return (-loss, -risk, key) if by_dollars else (-risk, -loss, key)

    def lot(key: int) -> bytes:
        """The same all day, and not one that a sender could foresee."""
        return blake2b(f"{today} {key}".encode(), key=ledger_state.salt).digest()

    drawn = min(ceil(round(capacity * random_share, 6)), capacity - (random_share < 1))
    ranked = sorted((key for key, each in waiting.items() if _is_recent(each.sent, today)), key=rank)
    riskiest, rest = ranked[: capacity - drawn], ranked[capacity - drawn :]
    chosen = [(key, "risk", 1.0) for key in riskiest]
    chosen += [(key, "random", round(min(drawn / len(rest), 1), 6)) for key in sorted(rest, key=lot)[:drawn]]
    decisions = stores.decisions.get([key for key, _, _ in chosen])
    return [
        ToReview(
            claim_id=said.claim_id,
            provider_org_id=said.provider_org_id,
            payer_id=said.payer_id,
            submitted_date=waiting[key].sent,
            final_denial_probability=said.final_denial_probability,
            expected_loss=said.expected_loss,
            explanation=said.explanation,
            chosen=why,
            chance_of_review=chance,
        )
        for key, why, chance in chosen
        if (said := decisions.get(key))  # unless it has just been forgotten
    ]


def _waiting_in(org: str | None, stores: Stores, records: list[Record]) -> tuple[date, dict[int, _Waiting]]:
    """The latest day on which one of these was sent; and by key, those that could be listed as of that day."""
    sent = [(x, day) for x in records if (day := x.claim.submitted_date) and org in (None, x.claim.provider_org_id)]
    latest = max((day for _, day in sent), default=date.min)
    recent = ((x, day) for x, day in sent if _is_recent(day, latest))
    days = {x.key: day for x, day in recent if not (x.claim.has_outcome or x.superseded or x.voided)}
    decisions = stores.decisions.get(days.keys() - latest_reviews(stores, days).keys())
    return latest, {
        key: _Waiting(days[key], x.final_denial_probability, x.expected_loss) for key, x in decisions.items()
    }


def _is_recent(sent: date, today: date) -> bool:
    return (today - sent).days < WAITING_DAYS
