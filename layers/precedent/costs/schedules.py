"""Prices that are worked out and not learned: from a contract, or from Medicare's fee schedules."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from precedent.claims.claim import Claim
from precedent.claims.plans import plan_of
from precedent.costs.contracts import Contracts
from precedent.costs.fees import Basis, Fees, has_fees_for, medicare_fees
from precedent.costs.payment_rules import price_lines
from precedent.costs.percentages import Percentage, localities_of
from precedent.costs.shares import NORMAL, POINTS
from precedent.engine.table import Array
from precedent.reference.library import Reference

# How far off a price may be, as the standard deviation of its log.
UNKNOWN_LOCALITY = 0.06
OTHER_YEAR = 0.04
UNKNOWN_PAYER = 0.3
CARVED_OUT = 0.1  # a code that has been paid this far from the payer's percentage has a rate of its own
_EXACT = np.ones(POINTS)


@dataclass
class OrgRates:
    """What is known of one organization's rates."""

    locality: str = ""
    contracts: Mapping[str, Contracts] = field(default_factory=dict)  # by payer
    percentages: Mapping[str, Sequence[Percentage]] = field(default_factory=dict)  # by payer, most lines first

    def percentage(self, claim: Claim) -> Percentage | None:
        found = self.percentages.get(claim.payer_id, ())
        return next((x for x in found if not claim.plan_type or x.plan_type == claim.plan_type), None)


class History(NamedTuple):
    """What past remittances say of one line."""

    knows_code: bool
    own_cents: float  # its median, if this payer has paid this organization for the code; else 0


class Scheduled(NamedTuple):
    cents: int
    spread: Array  # the equally likely multiples of it
    by_contract: bool = False
    payer_known: bool = True


@dataclass
class Schedules:
    reference: Reference
    rates_of: Callable[[str], OrgRates]
    today: date  # for a line with no date

    def prices(self, claim: Claim, history: Sequence[History] | None, locality: str = "") -> list[Scheduled | None]:
        """None for a line that is better estimated from history. `locality` overrides the organization's.

        Without `history`, only contracts are looked at.
        """
        rates = self.rates_of(claim.provider_org_id)
        contracts = rates.contracts.get(claim.payer_id)
        agreed = contracts.prices(claim, today=self.today) if contracts else [None] * len(claim.lines)
        others: list[Scheduled | None] = [None] * len(agreed)
        if history and None in agreed:
            others = self._by_medicare(claim, history, rates, locality)
        if not contracts:
            return others
        return [x if cents is None else Scheduled(cents, _EXACT, by_contract=True) for cents, x in zip(agreed, others)]

    def _by_medicare(
        self, claim: Claim, history: Sequence[History], rates: OrgRates, locality: str
    ) -> list[Scheduled | None]:
        day, percentage = claim.first_service_date or claim.submitted_date or self.today, rates.percentage(claim)
        is_medicare = plan_of(claim.plan_type or (percentage.plan_type if percentage else "")) == "medicare"
        if is_medicare and percentage and (locality or not percentage.steady):
            percentage = None
        follows_medicare = is_medicare or bool(percentage and percentage.steady)
        tables = self.reference.on(day)
        if not (tables.fee_schedule or tables.lab_fees) or (
            not follows_medicare and all(x.knows_code for x in history)
        ):
            return [None] * len(claim.lines)
        if percentage:
            basis, share, spread, scale = percentage.basis, percentage.percent / 100, percentage.spread, 0.0
        else:
            given = locality or rates.locality
            places = (given,) if given else localities_of(self.reference, claim.region, day)
            basis, share, spread = Basis(locality=max(places, default="")), 1.0, ()  # 99 is the rest of a state
            scale = UNKNOWN_PAYER if not is_medicare else 0 if len(places) == 1 else UNKNOWN_LOCALITY
        multiples = _multiples(spread, scale, has_fees_for(self.reference, day, basis))

        fees = medicare_fees(self.reference, basis)

        def priced(fees: Fees) -> list[int | None]:
            return price_lines(claim, fees, today=self.today, reductions=basis.reductions)

        def is_carved_out(at: int, cents: int, own_cents: float) -> bool:
            """Judged by the fees of the history's time, since a change of fees is no sign of it."""
            if is_medicare or not percentage or abs(own_cents / cents - 1) <= CARVED_OUT:
                return False
            then = priced(lambda _, *service: fees(percentage.until, *service))[at]
            return not then or abs(own_cents / (then * share) - 1) > CARVED_OUT

        found: list[Scheduled | None] = []
        for at, (price, past) in enumerate(zip(priced(fees), history)):
            cents = round((price or 0) * share)
            wanted = cents and (follows_medicare or not past.knows_code)
            if wanted and not (past.own_cents and is_carved_out(at, cents, past.own_cents)):
                found.append(Scheduled(cents, multiples, payer_known=is_medicare or percentage is not None))
            else:
                found.append(None)
        return found

    def revaluation(self, code: str, facility: bool, then: date, now: date) -> float:
        """How many times its national fee has grown, or 1 unless both years' schedules are loaded."""
        fees = medicare_fees(self.reference, Basis())
        before, after = (has_fees_for(self.reference, x, Basis()) and fees(x, code, (), facility) for x in (then, now))
        return after.cents / before.cents if before and after else 1.0


@lru_cache(4096)
def _multiples(spread: tuple[float, ...], scale: float, same_year: bool) -> Array:
    multiples = (np.array(spread) if spread else _EXACT) * np.exp(
        np.hypot(scale, 0 if same_year else OTHER_YEAR) * NORMAL
    )
    return multiples / multiples[POINTS // 2]
