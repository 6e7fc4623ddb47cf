"""Run every edit on a batch of claims.

A claim is checked against what was known on the day that it was submitted, so the same call serves for history.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date

from msgspec.structs import replace

from precedent.claims.coverage import Coverage
from precedent.claims.record import Record
from precedent.edits import (
    balance,
    dates,
    diagnosis_pointer,
    drug_code,
    duplicate,
    eligibility,
    institutional_field,
    medicare_field,
    needs,
    npi,
    required_element,
    required_field,
    situational_element,
    timely_filing,
)
from precedent.edits.coding import check_coding
from precedent.edits.finding import Checked, Violation
from precedent.edits.inspection import Inspection
from precedent.edits.other_claims import LOOK_BACK, arrival, other_claims, other_lines
from precedent.edits.user_rule import Rule, Rules
from precedent.reference.library import NO_TABLES, Reference

# Each fix that is tried checks the claim again, so a claim gets so many, and a long one fewer.
MOST_FIXES, LINES_TO_FIX = 20, 1000
ICD_10_SINCE = date(2015, 10, 1)


@dataclass(frozen=True, kw_only=True)
class Context:
    reference: Reference = NO_TABLES
    history: Iterable[Record] = ()  # every record of the claims' patients, with the claims' own
    coverages: Mapping[int, Sequence[Coverage]] = field(default_factory=dict)  # by `Record.patient`
    rules: Sequence[Rule] = ()
    filing_limits: Mapping[str, Mapping[str, int]] = field(default_factory=dict)  # organization → payer or "" → days


def check(records: Sequence[Record], context: Context, *, with_fixes: bool = False) -> list[Checked]:
    """In order. `with_fixes` also checks each finding's fixed claim, for `Checked.left_after`."""
    checker = _Checker(context)
    results = list(map(checker.check, records))
    for record, checked in zip(records, results) if with_fixes else ():
        if checked.violations:
            checked.fixes_tried = min(MOST_FIXES, LINES_TO_FIX // len(record.claim.lines))
            for violation in checked.violations[: checked.fixes_tried]:
                if violation.fixed and violation.fixed is not record.claim:
                    violation.remaining = checker.check(replace(record, claim=violation.fixed)).violations
    return results


class _Checker:
    def __init__(self, context: Context) -> None:
        self._context, self._rules = context, Rules(context.rules) if context.rules else None
        self._patients: dict[int, list[Record]] = defaultdict(list)
        for record in sorted(context.history, key=arrival):
            self._patients[record.patient].append(record)

    def check(self, record: Record) -> Checked:
        if record.from_remittances or not record.claim.lines:  # what an 835 leaves out was not left off the claim
            return Checked([], ())
        inspection, known = Inspection(record, self._context.reference), self._known(record)
        if len(known) > 1:
            claims = inspection.other_claims = other_claims(record, known)
            if others := other_lines(record, claims, inspection.first_day, inspection.last_day):
                inspection.others, inspection.same_days = others, [each for each in others if each.stands]
            duplicate.check_resent(inspection, known)
        _check_form(inspection)
        if duplicate.check(inspection):  # its lines would only be found to clash with their own copies
            inspection.same_days = ()
        if not (is_outdated := inspection.tables.day < ICD_10_SINCE):
            check_coding(inspection)
        timely_filing.check(inspection, self._context.filing_limits.get(record.claim.provider_org_id, {}), known)
        eligibility.check(inspection, self._context.coverages.get(record.patient, ()))
        if self._rules:
            self._rules.check(inspection)
        return Checked(_ranked(inspection.violations), needs.not_checked(inspection, is_outdated=is_outdated))

    def _known(self, record: Record) -> Sequence[Record]:
        records = self._patients.get(record.patient, ())
        if len(records) < 2:
            return records
        end = bisect_right(records, _submitted(record), key=_submitted)
        if end > LOOK_BACK:  # those just before it, and as many that followed it on its day
            at = bisect_right(records, arrival(record), key=arrival)
            return records[max(at - LOOK_BACK, 0) : min(end, at + LOOK_BACK)]
        return records[:end]


def _check_form(inspection: Inspection) -> None:
    required_field.check(inspection)
    dates.check(inspection)
    npi.check(inspection)
    balance.check(inspection)
    drug_code.check(inspection)
    if inspection.is_x12:
        required_element.check(inspection)
        situational_element.check(inspection)
        diagnosis_pointer.check(inspection)
    if inspection.setting not in ("practitioner", "dental"):
        institutional_field.check(inspection)
    if inspection.plan == "medicare":
        medicare_field.check(inspection)


def _ranked(violations: list[Violation]) -> list[Violation]:
    """Likeliest first. A fault that stops the whole claim is listed once, however many lines show it."""
    if len(violations) < 2:
        return violations
    distinct: dict[tuple[object, ...], Violation] = {}
    for each in violations:
        finding = each.finding
        where = (
            (finding.element, each.position is None and finding.message)
            if finding.strikes == "claim"
            else (each.position, finding.message)
        )
        distinct.setdefault((finding.edit, where), each)
    return sorted(distinct.values(), key=lambda each: -each.finding.probability)


def _submitted(record: Record) -> date:
    return record.claim.submitted_date or date.max
