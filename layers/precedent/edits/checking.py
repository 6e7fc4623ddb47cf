"""Run every edit on a batch of claims.

A claim is checked against what was known on the day that it was submitted, so the same call serves for history.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from functools import partial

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
from precedent.edits.other_claims import LOOK_BACK, Order, by_arrival, other_claims, other_lines
from precedent.edits.user_rule import Rule, Rules
from precedent.reference.library import NO_TABLES, Reference

# Each fix that is tried checks the claim again, so a claim gets so many, and a long one fewer.
MOST_FIXES, LINES_TO_FIX = 20, 1000
ICD_10_SINCE = date(2015, 10, 1)
_AT_ONCE = 200  # claims, which stay in the cache


@dataclass(frozen=True, kw_only=True)
class Context:
    reference: Reference = NO_TABLES
    history: Iterable[Record] = ()  # every record of the claims' patients, with the claims' own
    coverages: Mapping[int, Sequence[Coverage]] = field(default_factory=dict)  # by `Record.patient`
    rules: Sequence[Rule] = ()
    filing_limits: Mapping[str, Mapping[str, int]] = field(default_factory=dict)  # organization → payer or "" → days
    order: Order = by_arrival


def check(records: Sequence[Record], context: Context, *, with_fixes: bool = False) -> list[Checked]:
    """In order. `with_fixes` also checks each finding's fixed claim, for `Checked.left_after`."""
    checker = _Checker(context)
    results = checker.check(records)
    fixes: list[tuple[Violation, Record]] = []
    for record, checked in zip(records, results) if with_fixes else ():
        if checked.violations:
            checked.fixes_tried = min(MOST_FIXES, LINES_TO_FIX // len(record.claim.lines))
            for violation in checked.violations[: checked.fixes_tried]:
                if violation.fixed and violation.fixed is not record.claim:
                    fixes.append((violation, replace(record, claim=violation.fixed)))
    for (violation, _), checked in zip(fixes, checker.check([fixed for _, fixed in fixes])):
        violation.remaining = checked.violations
    return results


class _Checker:
    def __init__(self, context: Context) -> None:
        self._context, self._rules = context, Rules(context.rules) if context.rules else None
        self._patients: dict[int, list[Record]] = defaultdict(list)
        for record in context.history:
            self._patients[record.patient].append(record)
        for records in self._patients.values():
            if len(records) > 1:
                records.sort(key=context.order)

    def check(self, records: Sequence[Record]) -> list[Checked]:
        return [each for at in range(0, len(records), _AT_ONCE) for each in self._check(records[at : at + _AT_ONCE])]

    def _check(self, records: Sequence[Record]) -> list[Checked]:
        """Each edit goes through all the claims before the next begins, which the processor does much faster."""
        context = self._context
        # What an 835 leaves out was not left off the claim.
        inspect = partial(Inspection, reference=context.reference, order=context.order)
        every = [None if x.from_remittances or not x.claim.lines else inspect(x) for x in records]
        inspections = [each for each in every if each]
        for each in inspections:
            self._add_other_claims(each)
        _check_forms(inspections)
        for each in inspections:
            if duplicate.check(each):  # its lines would only be found to clash with their own copies
                each.same_days = ()
        check_coding([each for each in inspections if each.tables.day >= ICD_10_SINCE])
        for each in inspections:
            timely_filing.check(each, context.filing_limits.get(each.claim.provider_org_id, {}))
        for each in inspections:
            eligibility.check(each, context.coverages.get(each.record.patient, ()))
            if self._rules:
                self._rules.check(each)
        return [
            Checked(_ranked(x.violations), needs.not_checked(x, is_outdated=x.tables.day < ICD_10_SINCE))
            if x
            else Checked([], ())
            for x in every
        ]

    def _add_other_claims(self, inspection: Inspection) -> None:
        record, order = inspection.record, self._context.order
        if len(known := self._known(record)) > 1:
            claims = inspection.other_claims = other_claims(record, known)
            if others := other_lines(record, claims, inspection.first_day, inspection.last_day, order):
                inspection.others, inspection.same_days = others, [each for each in others if each.stands]
        inspection.versions = [each for each in known if each.identity == record.identity and each.key != record.key]
        if inspection.versions:
            duplicate.check_resent(inspection)

    def _known(self, record: Record) -> Sequence[Record]:
        records = self._patients.get(record.patient, ())
        if len(records) < 2:
            return records
        end = bisect_right(records, _submitted(record), key=_submitted)
        if end > LOOK_BACK:  # those just before it, and as many that followed it on its day
            at = bisect_right(records, self._context.order(record), key=self._context.order)
            return records[max(at - LOOK_BACK, 0) : min(end, at + LOOK_BACK)]
        return records[:end]


def _check_forms(inspections: list[Inspection]) -> None:
    x12 = [each for each in inspections if each.is_x12]
    institutional = [each for each in inspections if each.setting not in ("practitioner", "dental")]
    for edits, some in (
        ((required_field.check, dates.check, npi.check, balance.check, drug_code.check), inspections),
        ((required_element.check, situational_element.check, diagnosis_pointer.check), x12),
        ((institutional_field.check,), institutional),
        ((medicare_field.check,), [each for each in inspections if each.plan == "medicare"]),
    ):
        for edit in edits:
            for each in some:
                edit(each)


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
