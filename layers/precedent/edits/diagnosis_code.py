"""Each diagnosis must be a complete ICD-10-CM code, valid on the date of service."""

import re

from precedent.edits.finding import ALWAYS, OFTEN, Edit, Prior
from precedent.edits.inspection import Inspection, dotted
from precedent.edits.manuals import ICD_GUIDELINES
from precedent.reference.records import Diagnosis
from precedent.reference.tables import Diagnoses

_FORM = re.compile(r"[A-Z][0-9A-Z]{2,6}")


def _edit(name: str, next_step: str, prior: Prior = ALWAYS) -> Edit:
    source = f"{ICD_GUIDELINES}, section I.B.2"
    return Edit(
        id=f"diagnosis_code.{name}", reason="coding", strikes="claim", prior=prior, source=source, next_step=next_step
    )


UNKNOWN = _edit("unknown", "Have a coder find the current code for what the record shows.")
DELETED = _edit("deleted", UNKNOWN.next_step)
INCOMPLETE = _edit("incomplete", "Have a coder complete the code from the record.")
REPEATED = _edit("repeated", "List the diagnosis once.", OFTEN)


def check(inspection: Inspection) -> None:
    """The codes that do not exist make one finding, since they go to a coder together."""
    table, unknown = inspection.tables.diagnoses, []
    for code in dict.fromkeys(inspection.diagnoses):
        if not _FORM.fullmatch(code):
            inspection.report_value(UNKNOWN, f"{code[:10] or 'An empty diagnosis'} is not an ICD-10-CM code.", "HI")
            continue
        if inspection.diagnoses.count(code) > 1:
            inspection.report_value(REPEATED, f"{dotted(code)} is listed more than once.", "HI")
        if not table or ((found := table.get(code)) and found.billable):
            continue
        if _report_outdated(inspection, table, code, found):
            continue
        if table.covers:
            unknown.append(dotted(code))
        else:
            inspection.not_checked.add("diagnosis_code")
    if table and unknown:
        *others, last = unknown
        said = (
            f"{', '.join(others)} and {last} are not ICD-10-CM codes" if others else f"{last} is not an ICD-10-CM code"
        )
        inspection.report_value(UNKNOWN, f"{said} on this date of service.", "HI", table=table.source)


def _report_outdated(inspection: Inspection, table: Diagnoses, code: str, found: Diagnosis | None) -> bool:
    """Whether it lacks characters or has been deleted."""
    tables, period = inspection.tables, table.edition.period
    # A code is split into longer ones and never put back together, so an older edition is enough to tell.
    if found and (table.covers or (period and period.start <= tables.day)):
        edit, message = INCOMPLETE, f"{dotted(code)} ({found.description}) needs more characters to be billed."
    elif last_valid := tables.diagnosis_last_valid(code):
        edit, message = DELETED, f"{dotted(code)} was valid only until {last_valid}."
    else:
        return False
    inspection.report_value(edit, message, "HI", table=table.source)
    return True
