"""From the fee for one unit to the price of each line of a claim, by Medicare's payment rules.

The indicators are explained in the documentation of the relative value file, and the rules for surgery in the Claims
Processing Manual, chapter 12. Each step rounds the amount for one unit to the cent.
"""

import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from functools import lru_cache

from precedent.claims.claim import Claim, Line
from precedent.costs.fees import COMPONENTS, Fee, Fees, to_cents
from precedent.costs.services import FACILITIES

_SHARES = {"80": 0.16, "81": 0.16, "82": 0.16, "AS": 0.136, "62": 0.625}
# Priced by report, or cut by an amount that the claim does not show.
_UNPRICED = frozenset({"52", "53", "66", "CQ", "CO", "CT", "FX", "FY"})
# A specialty is a name, or from an 837 a taxonomy code.
_PRACTITIONER_SHARES = {
    re.compile(r"nurse_practitioner|physician_assistant|.*clinical_nurse_specialist|363[AL]|364S", re.I): 0.85,
    re.compile(r".*clinical_social_worker|1041C0700X", re.I): 0.75,
}
_BOTH_SIDES = {"0": 1.0, "1": 1.5, "2": 1.0, "3": 2.0}  # by bilateral indicator
_TECHNICAL_CUTS = {"4": 0.5, "6": 0.25, "7": 0.2}  # by multiple procedure indicator: imaging, heart and eye tests
_PROFESSIONAL_CUT = 0.05  # of imaging
_TECHNICAL_CODES = {"93000": "93005", "93015": "93017", "93040": "93041"}  # where the part has a code of its own


@dataclass(slots=True)
class _Service:
    """One line, or a line for each side. `first` and `further` are cents for its first unit, and for each other."""

    positions: list[int]
    line: Line
    fee: Fee
    units: float
    first: int
    further: int
    first_side: float = 1.0  # the first line's share, where there are two


def is_professional(claim: Claim) -> bool:
    return claim.form in ("", "professional") and not claim.bill_type


def is_anesthesia(code: str) -> bool:
    """It is paid by base units and time, so no amount for one unit holds."""
    return code.isdigit() and "00100" <= code <= "01999" and len(code) == 5


def price_lines(claim: Claim, fees: Fees, *, today: date, reductions: bool = True) -> list[int | None]:
    """Cents for each line, or None where there is no set price. `today` stands for a missing date of service."""
    prices: list[int | None] = [None] * len(claim.lines)
    sessions: dict[tuple[date, str], list[_Service]] = defaultdict(list)
    for position, line in enumerate(claim.lines if is_professional(claim) else ()):
        day = line.service_date or claim.submitted_date or today
        fee = fees(day, line.procedure_code, line.modifiers, line.place_of_service in FACILITIES)
        if fee and not is_anesthesia(line.procedure_code):
            _add(sessions[day, line.provider_npi], position, line, fee, claim.provider_specialty if reductions else "")
    for (day, _), services in sessions.items():
        if reductions and (len(services) > 1 or (services and services[0].units > 1)):
            _reduce(services, fees, day)
        for service in services:
            total = to_cents(service.first * min(service.units, 1) + service.further * max(service.units - 1, 0))
            prices[service.positions[0]] = share = to_cents(total * service.first_side)
            for position in service.positions[1:]:
                prices[position] = total - share
    return prices


def _add(services: list[_Service], position: int, line: Line, fee: Fee, specialty: str) -> None:
    modifiers, rules, units = set(line.modifiers) - {fee.modifier}, fee.rules, line.units or 1
    if units < 0 or not modifiers.isdisjoint(_UNPRICED):
        return
    share = min((_SHARES[x] for x in modifiers if x in _SHARES), default=1.0)
    if share == 1 and rules.component == "0":
        share = _practitioner_share(specialty)
    if rules.global_days in ("010", "090"):
        if "54" in modifiers:
            share *= rules.preoperative_share + rules.intraoperative_share
        elif "55" in modifiers:
            share *= rules.postoperative_share
        elif "78" in modifiers:
            share *= rules.intraoperative_share
    cents, both_sides = to_cents(fee.cents * share), _BOTH_SIDES.get(rules.bilateral)
    if both_sides and fee.modifier != "50":
        if "50" in modifiers or {"RT", "LT"} <= modifiers or (units == 2 and rules.bilateral in "12"):
            cents, units = to_cents(cents * both_sides), 1 if units == 2 else units
        elif rules.bilateral != "3" and (other := _other_side(services, line)):
            other.positions.append(position)
            other.first = other.further = to_cents(cents * both_sides)
            other.first_side = 1 / both_sides
            return
    services.append(_Service([position], line, fee, units, first=cents, further=cents))


@lru_cache(1024)
def _practitioner_share(specialty: str) -> float:
    return next((share for pattern, share in _PRACTITIONER_SHARES.items() if pattern.match(specialty)), 1.0)


def _other_side(services: list[_Service], line: Line) -> _Service | None:
    for service in services if "RT" in line.modifiers or "LT" in line.modifiers else ():
        alike = service.line.procedure_code == line.procedure_code and service.line.units == line.units
        if alike and len(service.positions) == 1 and set(service.line.modifiers) ^ set(line.modifiers) >= {"RT", "LT"}:
            return service
    return None


def _reduce(services: list[_Service], fees: Fees, day: date) -> None:
    def related(service: _Service, code: str, *modifiers: str) -> Fee | None:
        return fees(day, code, modifiers, service.line.place_of_service in FACILITIES)

    def part(service: _Service, component: str) -> int:
        """Of a diagnostic test's fee."""
        fee, code = service.fee, service.line.procedure_code
        if fee.modifier in COMPONENTS or fee.rules.component in "23":
            return fee.uncapped * (component == (fee.modifier or ("26" if fee.rules.component == "2" else "TC")))
        if code in _TECHNICAL_CODES:
            found = related(service, _TECHNICAL_CODES[code]) if component == "TC" else None
        else:
            found = found if (found := related(service, code, component)) and found.modifier else None
        return found.uncapped if found else 0

    by_rule = defaultdict(list)
    for service in services:
        by_rule[service.fee.rules.multiple_procedure].append(service)
    for rule, cut in _TECHNICAL_CUTS.items():
        _cut_all_but_the_highest(by_rule[rule], [part(x, "TC") for x in by_rule[rule]], cut, before_cap=True)
    _cut_all_but_the_highest(by_rule["4"], [part(x, "26") for x in by_rule["4"]], _PROFESSIONAL_CUT)
    _cut_all_but_the_highest(by_rule["5"], [x.fee.expense for x in by_rule["5"]], 0.5)
    _reduce_surgery(by_rule["1"] + by_rule["2"] + by_rule["3"], related)


def _cut_all_but_the_highest(
    services: list[_Service], parts: list[int] | list[float], cut: float, *, before_cap: bool = False
) -> None:
    highest = max(range(len(parts)), key=parts.__getitem__, default=0)
    for at, (service, part) in enumerate(zip(services, parts)):
        fee = service.fee
        over_cap = fee.uncapped - fee.cents if before_cap else 0  # the cap has taken this much of the cut already
        taken = max(part * cut - over_cap, 0)
        service.further = max(to_cents(service.further - taken), 0)
        if at != highest:
            service.first = max(to_cents(service.first - taken), 0)


def _reduce_surgery(services: list[_Service], related: Callable[[_Service, str], Fee | None]) -> None:
    """Endoscopies with one base are paid for that base once, and are then ranked as one procedure."""
    bases = {service.fee.rules.endoscopic_base for service in services} - {""}
    procedures: dict[object, list[_Service]] = defaultdict(list)
    for service in sorted(services, key=lambda service: -service.first):
        if service.line.procedure_code in bases:
            service.first = service.further = 0
        elif base := service.fee.rules.endoscopic_base:
            base_fee = related(service, base)
            service.further = max(service.further - (base_fee.cents if base_fee else 0), 0)
            if procedures[base]:
                service.first = service.further
            procedures[base].append(service)
        else:
            procedures[service.positions[0]].append(service)
    ranked = sorted(procedures.values(), key=lambda family: -sum(service.first for service in family))
    for rank, family in enumerate(ranked):
        for service in family:
            if rank:
                service.first = to_cents(service.first / 2)
            if rank or not service.fee.rules.endoscopic_base:
                service.further = to_cents(service.further / 2)
