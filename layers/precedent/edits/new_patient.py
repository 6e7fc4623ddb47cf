"""A patient is new only if nobody of the same specialty in the group has seen them in three years."""

from precedent.edits.codes import PREVENTIVE_VISITS, VISITS, WELLNESS_VISITS, code_set
from precedent.edits.finding import USUALLY, Edit
from precedent.edits.inspection import Inspection, Service
from precedent.edits.manuals import claims_manual
from precedent.edits.other_claims import same_provider

NEW_PATIENT_VISITS = code_set("92002 92004 99202-99205 99341 99342 99344 99345 99381-99387")
_THREE_YEARS = 3 * 365
_IN_PERSON = VISITS | PREVENTIVE_VISITS | WELLNESS_VISITS
_BLOOD_DRAWS = code_set("36415 36416")

SEEN_BEFORE = Edit(
    id="new_patient.seen_before",
    reason="coding",
    prior=USUALLY,
    source=claims_manual(12, "30.6.7"),
    next_step="Have a coder choose the established patient's visit that the record supports.",
)


def check(inspection: Inspection, service: Service) -> None:
    line = service.line
    if line.procedure_code not in NEW_PATIENT_VISITS or inspection.setting != "practitioner":
        return
    # The patient was seen, whatever became of that claim.
    visits = [
        each
        for each in inspection.other_lines_near(service.day, days_before=_THREE_YEARS)
        if each.day < service.day
        and _is_face_to_face(each.line.procedure_code)
        and same_provider(inspection.claim, line, each)
    ]
    if visits:
        last = max(visits, key=lambda each: each.day)
        message = f"{line.procedure_code} is for a new patient, and this one was seen on {last.day} ({last.where})."
        inspection.report_value(SEEN_BEFORE, message, "SV101", at=service)


def _is_face_to_face(code: str) -> bool:
    """A visit or a surgery. Reading a test is not."""
    return code in _IN_PERSON or (code.isdecimal() and "10004" <= code <= "69990" and code not in _BLOOD_DRAWS)
