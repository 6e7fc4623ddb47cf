"""A practitioner is paid for one visit a day, unless the record shows a second that stands apart."""

from precedent.edits.codes import HOSPITAL_VISITS, OFFICE_VISITS, PREVENTIVE_VISITS, VISITS, WELLNESS_VISITS
from precedent.edits.finding import USUALLY, Edit
from precedent.edits.inspection import Inspection, Service
from precedent.edits.manuals import claims_manual
from precedent.edits.same_day import Companion

_SEPARATE = frozenset({"25", "XE", "XP"})

TWO_VISITS = Edit(
    id="same_day_visit.two_visits",
    reason="bundling",
    prior=USUALLY,
    source=claims_manual(12, "30.6"),
    next_step="Check whether the record shows a separate visit. If it does not, bill one visit for the day.",
)


def check(inspection: Inspection, service: Service, companions: list[Companion]) -> None:
    code = service.line.procedure_code
    if code not in VISITS or not _SEPARATE.isdisjoint(service.line.modifiers) or inspection.found("code_pair", service):
        return
    if other := next((each for each in companions if _is_second_visit(code, each)), None):
        message = f"{code} with {other.line.procedure_code}{other.elsewhere} on the same day, without modifier 25."
        inspection.report(TWO_VISITS, message, at=service, element="SV101", fixed=inspection.without(service))


def _is_second_visit(code: str, other: Companion) -> bool:
    other_code = other.line.procedure_code
    if other_code in PREVENTIVE_VISITS or other_code in WELLNESS_VISITS:
        return code in OFFICE_VISITS
    alike = any(code in kind and other_code in kind for kind in (OFFICE_VISITS, HOSPITAL_VISITS))
    return alike and other.earlier and _SEPARATE.isdisjoint(other.line.modifiers)
