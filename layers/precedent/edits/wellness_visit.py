"""Medicare pays for one wellness visit in twelve months, and for each kind of first visit once in a lifetime."""

from precedent.edits.codes import NOTICE_GIVEN, WELLNESS_VISITS
from precedent.edits.finding import Edit, Prior
from precedent.edits.inspection import Inspection, Service
from precedent.edits.manuals import claims_manual

_ONCE = ("G0402", "G0438")
_ANY_TIME = 100 * 365  # days

TOO_OFTEN = Edit(
    id="coverage.wellness_visit",
    reason="not_covered",
    prior=Prior(0.95, 0.4, 0, 0),  # many Advantage plans go by the calendar year
    source=claims_manual(18),
    next_step="Check the date of the patient's last wellness visit, and which kind of visit the record shows.",
)


def check(inspection: Inspection, service: Service) -> None:
    code, day = service.line.procedure_code, service.day
    if code not in WELLNESS_VISITS or not NOTICE_GIVEN.isdisjoint(service.line.modifiers):
        return
    for other in inspection.other_lines_near(day, days_before=_ANY_TIME):
        earlier = other.line.procedure_code
        if earlier not in WELLNESS_VISITS or other.day == day or not other.stands:
            continue
        if earlier == code and code in _ONCE:
            limit = "once in a lifetime"
        elif (day.year - other.day.year) * 12 + day.month - other.day.month < 12:  # eleven full months must pass
            limit = "only from the same month a year after the last wellness visit"
        else:
            continue
        message = f"Medicare covers {code} {limit}, and {earlier} was billed for {other.day} ({other.where})."
        inspection.report(TOO_OFTEN, message, at=service, element=inspection.code_element)
        return
