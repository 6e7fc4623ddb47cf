"""What kind of service a code is, and what kind of provider a claim is from."""

from functools import lru_cache
from typing import Literal

from precedent.claims.claim import Claim, Line

# "facility" is any other institution, such as a hospice or a rural health clinic.
Setting = Literal["practitioner", "outpatient", "inpatient", "facility", "dental"]

_INPATIENT_BILLS = frozenset({"11", "18", "21", "28", "41", "65", "66", "86"})
_OUTPATIENT_BILLS = frozenset({"12", "13", "14", "22", "23", "34", "72", "74", "75", "85"})  # those under NCCI's edits
ASSISTANT = frozenset({"80", "81", "82", "AS"})
NOTICE_GIVEN = frozenset({"GA", "GX", "GY"})  # the biller knows that Medicare will not pay, and needs the denial


def code_set(text: str) -> frozenset[str]:
    """From codes and ranges of them, such as "92002 99202-99205 G0438-G0439"."""
    codes = set()
    for first, _, last in (each.partition("-") for each in text.split()):
        letter = first.rstrip("0123456789") if last else ""
        numbers = range(int(first[len(letter) :]), int(last[len(letter) :]) + 1) if last else ()
        codes |= {first, *(f"{letter}{number:0{len(first) - len(letter)}}" for number in numbers)}
    return frozenset(codes)


OFFICE_VISITS = code_set("99202-99205 99211-99215")
HOSPITAL_VISITS = code_set("99221-99223 99231-99236 99238 99239")
EMERGENCY_VISITS = code_set("99281-99285")
NURSING_FACILITY_VISITS = code_set("99304-99310 99315 99316")
HOME_VISITS = code_set("99341-99350")
PREVENTIVE_VISITS = code_set("99381-99387 99391-99397")
WELLNESS_VISITS = code_set("G0402 G0438 G0439")  # Medicare's own preventive visits
# Face-to-face evaluation and management of a problem.
VISITS = (
    OFFICE_VISITS
    | HOSPITAL_VISITS
    | EMERGENCY_VISITS
    | NURSING_FACILITY_VISITS
    | HOME_VISITS
    | code_set("92002 92004 92012 92014 99242-99245 99252-99255 99291 G0463")
)


def setting_of(claim: Claim) -> Setting:
    """A table need not name the form: a bill type, a revenue code or dental codes show it."""
    form, lines = claim.form, claim.lines
    if form == "professional":
        return "practitioner"
    if form == "dental":
        return "dental"
    if not form:
        is_dental, is_institutional = True, bool(claim.bill_type)
        for line in lines:
            is_dental = is_dental and line.procedure_code[:1] == "D"
            is_institutional = is_institutional or bool(line.revenue_code)
        if is_dental or not is_institutional:
            return "dental" if is_dental else "practitioner"
    if not (facility := claim.bill_type[:2]):
        return "inpatient" if claim.drg or any(line.place_of_service == "21" for line in lines) else "outpatient"
    return (
        "inpatient" if facility in _INPATIENT_BILLS else "outpatient" if facility in _OUTPATIENT_BILLS else "facility"
    )


def has_procedure(line: Line) -> bool:
    """A hospital's line may have a revenue code alone, or with revenue code 002x a payment group in place of a code."""
    revenue = line.revenue_code
    return not revenue or (line.procedure_code != revenue and not revenue.startswith("002"))


def reports_only(line: Line) -> bool:
    """A quality code, or a line at no charge such as a visit after surgery. Nobody expects it to be paid."""
    return line.billed_cents in (0, 1) or line.procedure_code[4:] == "F"


def is_payable(line: Line) -> bool:
    return has_procedure(line) and not reports_only(line)


@lru_cache(1024)
def part_billed(modifiers: tuple[str, ...]) -> str:
    """Lines that differ in this bill different parts of one service, and do not count against each other."""
    if not ASSISTANT.isdisjoint(modifiers):
        return "assistant"
    return next((each for each in modifiers if each in ("26", "TC", "55", "SG")), "")
