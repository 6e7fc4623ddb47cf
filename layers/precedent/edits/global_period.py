"""A surgery's payment includes the surgeon's visits on the day, and the usual care for 10 or 90 days after."""

from precedent.claims.claim import Line
from precedent.edits.codes import OFFICE_VISITS, VISITS, part_billed
from precedent.edits.finding import USUALLY, Edit, Prior
from precedent.edits.inspection import Inspection, Service
from precedent.edits.manuals import claims_manual
from precedent.edits.new_patient import NEW_PATIENT_VISITS
from precedent.edits.other_claims import same_provider
from precedent.reference.tables import FeeSchedule

_DAYS = {"000": 0, "010": 10, "090": 90}
_MAJOR = _DAYS["090"]
LONGEST_PERIOD = max(_DAYS.values())
_UNRELATED_VISIT, _OTHER_PROCEDURE = frozenset({"24", "FT"}), frozenset({"58", "76", "77", "78", "79"})
_SEPARATE_VISIT = frozenset({"24", "25", "57", "FT"})
_CHECK_VISIT = "Check whether the record shows a problem unrelated to the surgery. If not, do not bill the visit."
_CHECK_PROCEDURE = "Check whether the record shows a staged or unrelated procedure, or a return to the operating room."


def _edit(name: str, prior: Prior, next_step: str) -> Edit:
    source = claims_manual(12, "40.1")
    return Edit(id=f"global_period.{name}", reason="bundling", prior=prior, source=source, next_step=next_step)


VISIT_AFTER = _edit("visit_after", USUALLY, _CHECK_VISIT)
PROCEDURE_AFTER = _edit("procedure_after", Prior(0.9, 0.5, 0.5, 0.5), _CHECK_PROCEDURE)
# Care for another condition is outside the package. Only Medicare is known to insist that a modifier say so.
OTHER_VISIT = _edit("other_visit", Prior(0.5, 0.4, 0.4, 0.4), _CHECK_VISIT)
OTHER_PROCEDURE = _edit("other_procedure", Prior(0.5, 0, 0, 0), _CHECK_PROCEDURE)
VISIT_WITH = _edit(
    "visit_with",
    USUALLY,
    "Check whether the record shows a separate visit, or the decision for major surgery. If not, leave the visit off.",
)


def check(inspection: Inspection, service: Service) -> None:
    line, table = service.line, service.tables.fee_schedule
    if inspection.setting != "practitioner" or not table:
        return
    is_visit = line.procedure_code in VISITS
    if not is_visit and (_global_days(table, line) is None or not _OTHER_PROCEDURE.isdisjoint(line.modifiers)):
        return
    surgeries = []
    for own in inspection.payable:
        is_beside = own is not service and own.line.provider_npi == line.provider_npi
        if is_beside and (days := _global_days(table, own.line)) is not None:
            surgeries.append((own.line, own.day, days, ""))
    for other in inspection.other_lines_near(service.day, days_before=LONGEST_PERIOD, days_after=1):
        days = _global_days(table, other.line)
        if days is not None and other.stands and same_provider(inspection.claim, line, other):
            surgeries.append((other.line, other.day, days, f" ({other.where})"))
    if not surgeries:
        return
    faults = [
        (*fault, f"{surgery.procedure_code} on {day}{where}")
        for surgery, day, days, where in surgeries
        if (fault := _fault(line, surgery, since=(service.day - day).days, days=days))
        if not (fault[0] is VISIT_WITH and inspection.found("code_pair", service))
    ]
    if faults:
        edit, message, surgery_words = max(faults, key=lambda fault: fault[0].prior.of(inspection.plan))
        fixed = inspection.without(service) if is_visit else None
        inspection.report(
            edit, f"{message} {surgery_words}.", at=service, element="SV101", table=table.source, fixed=fixed
        )


def _global_days(table: FeeSchedule, line: Line) -> int | None:
    """None unless the line is the surgeon's own charge for a procedure with a global period."""
    values = table.get(line.procedure_code)
    days = _DAYS.get(values.global_days) if values else None
    return None if days is None or part_billed(line.modifiers) else days


def _fault(line: Line, surgery: Line, *, since: int, days: int) -> tuple[Edit, str] | None:
    code, modifiers = line.procedure_code, line.modifiers
    # With 54 another provider gives the care after surgery, and a return to the operating room starts no new period.
    if 0 < since <= days and "54" not in surgery.modifiers and "78" not in surgery.modifiers:
        message = f"{code} is on day {since} of the {days}-day global period of"
        if code not in VISITS:
            return PROCEDURE_AFTER if _is_related(line, surgery) else OTHER_PROCEDURE, message
        if _UNRELATED_VISIT.isdisjoint(modifiers):  # an office visit is where a surgeon follows up
            return VISIT_AFTER if code in OFFICE_VISITS or _is_related(line, surgery) else OTHER_VISIT, message
    elif code in VISITS and _SEPARATE_VISIT.isdisjoint(modifiers):
        if days == _MAJOR and since in (-1, 0):
            return VISIT_WITH, f"{code} has no modifier 57, and is on the day of or the day before major surgery:"
        if since == 0 and code not in NEW_PATIENT_VISITS:
            return VISIT_WITH, f"{code} has no modifier 25, and is on the day of"
    return None


def _is_related(line: Line, surgery: Line) -> bool:
    """It is for the same condition or for a complication of surgery, or the diagnoses are not known."""
    mine, theirs = ({code[:3] for code in each.diagnosis_codes} for each in (line, surgery))
    return not (mine and theirs) or bool(mine & theirs) or any("T81" <= each <= "T88" for each in mine)
