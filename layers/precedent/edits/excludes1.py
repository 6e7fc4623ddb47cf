"""An Excludes1 note names conditions that are not coded together, unless they are unrelated."""

from itertools import combinations

from precedent.edits.finding import Edit, Prior
from precedent.edits.inspection import Inspection, dotted
from precedent.edits.manuals import ICD_GUIDELINES

MOST_DIAGNOSES = 25  # the most that any claim form carries

TOGETHER = Edit(
    id="excludes1.together",
    reason="coding",
    strikes="claim",
    prior=Prior(0.5, 0.7, 0.7, 0.7),
    source=f"{ICD_GUIDELINES}, section I.A.12.a",
    next_step="Have a coder check which of the two the record supports. Both may stay only if they are unrelated.",
)


def check(inspection: Inspection) -> None:
    if len(inspection.diagnoses) < 2 or not (table := inspection.tables.excludes1):
        return
    for one, other in combinations(inspection.diagnoses[:MOST_DIAGNOSES], 2):
        if note := table.excludes1(one, other) or table.excludes1(other, one):
            message = (
                f"{dotted(one)} and {dotted(other)} are not coded together: see the Excludes1 note at {note.under}."
            )
            inspection.report_value(TOGETHER, message, "HI", table=table.source)
