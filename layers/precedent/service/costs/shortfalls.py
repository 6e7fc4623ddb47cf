"""Decide which of a claim's paid lines fell short, and why."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import date

from msgspec.structs import replace

from precedent.claims.claim import Line, Outcome
from precedent.claims.record import Record
from precedent.costs.fees import COMPONENTS, Basis, medicare_fees
from precedent.costs.payment_rules import is_anesthesia, is_professional
from precedent.costs.remitted import allowed_cents, is_downcoded, paid_part, shows_rates, unpaid_cents
from precedent.costs.schedules import Schedules
from precedent.ledger.state import LedgerState
from precedent.reference.tables import with_modifier
from precedent.service.costs.contract_store import read_agreements, schedules_for
from precedent.stores.interface import Stores
from precedent.stores.worklist import ShortLine

# A line is below its contract only by more than rounding could explain.
CONTRACT_CENTS, CONTRACT_SHARE = 50, 0.01
NEAR_ACCEPTED = 0.95
_NOT_HELD = "55"  # postoperative care is paid for the days given, which the claim does not say


def rate_code(line: Line) -> str:
    """What a rate belongs to: the code, with 26 or TC."""
    return with_modifier(line.procedure_code, next((x for x in line.modifiers if x in COMPONENTS), ""))


def stands(short: ShortLine, record: Record) -> bool:
    """Whether the line is still paid as it was when it was judged."""
    lines, at = record.claim.lines, short.position
    if not shows_rates(record) or at >= len(lines) or lines[at].procedure_code != short.code:
        return False
    return allowed_cents(record.current_outcomes[at]) == short.allowed


@dataclass
class Judge:
    stores: Stores
    schedules: Schedules | None
    ledger_state: LedgerState
    _accepted: dict[str, dict[tuple[str, str], int]] = field(default_factory=dict)

    @staticmethod
    def of(stores: Stores) -> "Judge":
        return Judge(stores, schedules_for(stores), stores.log.ledger_state())

    def contract_rates(self, record: Record) -> dict[int, int]:
        """Cents by position, for the paid lines that a contract prices. The charge is not yet considered."""
        claim = record.claim
        contracts = self.schedules and self.schedules.rates_of(claim.provider_org_id).contracts.get(claim.payer_id)
        if not (contracts and shows_rates(record)):
            return {}
        positions, paid = paid_part(record)
        priced = zip(positions, paid.lines, contracts.prices(paid, today=date.min))
        return {at: cents for at, line, cents in priced if cents is not None and _NOT_HELD not in line.modifiers}

    def short_lines(self, record: Record, by_history: Mapping[int, ShortLine]) -> list[ShortLine]:
        """Most dollars first. `by_history` are those below the payer's normal, which count where no contract does."""
        if not (any(outcomes := record.current_outcomes) and shows_rates(record)):
            return []
        rates = self.contract_rates(record)
        found = {short.position: short for short in _below_contract(record, rates)} if rates else {}
        for at, (line, outcome) in enumerate(zip(record.claim.lines, outcomes)):
            if outcome is None or (allowed := allowed_cents(outcome)) is None:
                continue
            short, downcoded = found.get(at), is_downcoded(line, outcome) and self._is_lower(line, outcome)
            if at not in rates:
                # A hospital's line may be a share of the stay's price, and anesthesia has base units.
                has_a_rate = is_professional(record.claim) and not is_anesthesia(line.procedure_code)
                short = by_history.get(at) if has_a_rate or not allowed else None
                if short and not (
                    stands(short, record) and (downcoded or not self._is_accepted(record, line, allowed))
                ):
                    short = None
                if downcoded and not short:
                    short = self._by_medicare(at, line, outcome, allowed)
            if short:
                cause = "downcoded" if downcoded else "paid_nothing" if not allowed else short.cause
                short = replace(short, cause=cause, paid_as=outcome.paid_as_code if downcoded else "")
            if unpaid := unpaid_cents(outcome):
                as_allowed = _exactly(at, line, allowed, allowed)
                short = short or replace(as_allowed, cause="short_payment", basis="remittance")
            if short:
                found[at] = replace(short, unpaid=unpaid)
        return sorted(found.values(), key=lambda short: (-short.cents, short.position))

    def _is_accepted(self, record: Record, line: Line, allowed: int) -> bool:
        if (org := record.claim.provider_org_id) not in self._accepted:
            accepted = read_agreements(self.stores, org, self.ledger_state).accepted
            self._accepted[org] = {(self.ledger_state.payer(x.payer_id), x.code): x.cents for x in accepted}
        cents = self._accepted[org].get((record.claim.payer_id, rate_code(line)))
        return cents is not None and allowed >= NEAR_ACCEPTED * cents * (line.units or 1)

    def _medicare_ratio(self, line: Line, outcome: Outcome) -> float | None:
        """Of the billed code's fee to that of the code paid."""
        if not (self.schedules and line.service_date):
            return None
        fees, codes = medicare_fees(self.schedules.reference, Basis()), (line.procedure_code, outcome.paid_as_code)
        billed, paid = (fees(line.service_date, code, line.modifiers, False) for code in codes)
        return billed.cents / paid.cents if billed and paid else None

    def _is_lower(self, line: Line, outcome: Outcome) -> bool:
        """With no fees to compare, only a lower level of the same service is known to be lower."""
        billed, paid, ratio = line.procedure_code, outcome.paid_as_code, self._medicare_ratio(line, outcome)
        return ratio > 1 if ratio else billed[:4] == paid[:4] and paid < billed

    def _by_medicare(self, at: int, line: Line, outcome: Outcome, allowed: int) -> ShortLine:
        ratio = self._medicare_ratio(line, outcome)
        expected = max(min(round(allowed * (ratio or 1)), line.billed_cents or 1 << 62), allowed)
        return replace(_exactly(at, line, allowed, expected), basis="medicare" if ratio else "remittance")


def _below_contract(record: Record, rates: Mapping[int, int]) -> Iterator[ShortLine]:
    """Lines of one code on one day are judged together, since a payer may divide their total in its own way."""
    alike = defaultdict(list)
    for at, rate in rates.items():
        line, allowed = record.claim.lines[at], allowed_cents(record.current_outcomes[at]) or 0
        expected = rate if line.billed_cents is None else min(rate, line.billed_cents)
        alike[line.procedure_code, line.service_date].append(_exactly(at, line, allowed, expected))
    for lines in alike.values():
        if sum(line.cents for line in lines) >= CONTRACT_CENTS:
            short = (x for x in lines if x.cents >= max(CONTRACT_CENTS, CONTRACT_SHARE * x.normal))
            yield from (replace(x, cause="below_contract", basis="contract") for x in short)


def _exactly(at: int, line: Line, allowed: int, expected: int) -> ShortLine:
    return ShortLine(at, line.procedure_code, allowed, normal=expected, low=expected, high=expected, compared=0)
