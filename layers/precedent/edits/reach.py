"""How far back the edits look in a patient's other claims. An edit that looks further must say so here."""

from datetime import date

from precedent.claims.claim import Claim
from precedent.edits.codes import WELLNESS_VISITS
from precedent.edits.global_period import LONGEST_PERIOD
from precedent.edits.new_patient import NEW_PATIENT_VISITS

_YEARS_BACK = NEW_PATIENT_VISITS | WELLNESS_VISITS


def earliest_in_reach(claim: Claim) -> int:
    """As an ordinal: no edit of this claim reads a line that was served before that day."""
    first = claim.submitted_date or date.max
    for line in claim.lines:
        if line.procedure_code in _YEARS_BACK:
            return 0
        if line.service_date and line.service_date < first:
            first = line.service_date
    return min(first, claim.service_date or first).toordinal() - LONGEST_PERIOD
