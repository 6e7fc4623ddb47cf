"""How far back the edits look in a patient's other claims. An edit that looks further must say so here."""

from datetime import date

from precedent.claims.claim import Claim
from precedent.edits.codes import WELLNESS_VISITS
from precedent.edits.global_period import LONGEST_PERIOD
from precedent.edits.new_patient import NEW_PATIENT_VISITS

_YEARS_BACK = NEW_PATIENT_VISITS | WELLNESS_VISITS


def earliest_in_reach(claim: Claim) -> int:
    """As an ordinal: no edit of this claim reads a line that was served before that day."""
    if any(line.procedure_code in _YEARS_BACK for line in claim.lines):
        return 0
    sent = claim.submitted_date or date.max
    return min(claim.first_service_date or sent, sent).toordinal() - LONGEST_PERIOD
