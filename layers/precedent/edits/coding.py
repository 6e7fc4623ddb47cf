"""Run the edits of a claim's diagnoses and procedures.

Most codes repeat from claim to claim, and are right, so those that have been found clean are not looked at again.
"""

from collections.abc import Callable, Sequence
from functools import cache, lru_cache

from precedent.edits import (
    add_on,
    code_pair,
    code_status,
    coverage,
    diagnosis_age,
    diagnosis_code,
    excludes1,
    fee_schedule_modifier,
    global_period,
    hospital_visit,
    laterality,
    medicare_modifier,
    modifier,
    new_patient,
    place_of_service,
    primary_diagnosis,
    procedure_age,
    procedure_code,
    same_day_visit,
    units,
    wellness_visit,
)
from precedent.edits.codes import has_procedure, reports_only
from precedent.edits.inspection import Inspection, Service
from precedent.edits.same_day import companions_of
from precedent.reference.library import Reference, Tables

MOST_REMEMBERED = 100_000
Key = tuple[object, ...]
Clean = dict[Key, frozenset[str]]  # what drew no finding, with the rules that could not be checked on it

# Each of these reads only what is in its key below, and the tables in `_editions`.
_DIAGNOSES = (diagnosis_code.check, primary_diagnosis.check, excludes1.check)
_LINE = (procedure_code.check, modifier.check, fee_schedule_modifier.check, place_of_service.check)
_MEDICARE_LINE = (*_LINE, code_status.check, medicare_modifier.check)


def check_coding(inspection: Inspection) -> None:
    clean, is_medicare = _found_clean(inspection.tables.reference), inspection.plan in ("medicare", "advantage")
    kind = (inspection.plan, inspection.setting, inspection.claim.bill_type, inspection.source_has("modifiers"))
    if inspection.diagnoses:
        key: Key = (_editions(inspection.tables), kind, inspection.diagnoses)
        if (unchecked := clean.get(key)) is None:
            unchecked = _run(_DIAGNOSES, inspection, clean=clean, key=key)
        inspection.not_checked |= unchecked
        diagnosis_age.check(inspection)
    for service in inspection.payable:
        line = service.line
        key = (
            _editions(service.tables),
            kind,
            line.procedure_code,
            line.modifiers,
            line.units,
            line.place_of_service,
            line.revenue_code,
        )
        if (unchecked := clean.get(key)) is None:
            unchecked = _run(_MEDICARE_LINE if is_medicare else _LINE, inspection, service, clean=clean, key=key)
        inspection.not_checked |= unchecked
        if is_medicare:
            coverage.check(inspection, service)
        _check_in_context(inspection, service)
    if len(inspection.payable) < len(inspection.services):
        for service in inspection.services:
            if has_procedure(service.line) and reports_only(service.line):
                _check_unpaid(inspection, service)


def _check_unpaid(inspection: Inspection, service: Service) -> None:
    """A line that only reports cannot be denied, but a bad one can have the claim returned."""
    procedure_code.check(inspection, service)
    modifier.check(inspection, service)
    if inspection.setting == "outpatient":
        code_status.check_billable(inspection, service)


def _check_in_context(inspection: Inspection, service: Service) -> None:
    """The edits that turn on the day, the patient, or what else was billed."""
    has_company = len(inspection.payable) > 1
    companions = companions_of(inspection, service) if has_company or inspection.same_days else []
    if service.line.modifiers:
        laterality.check(inspection, service)
    procedure_code.check_dates(inspection, service)
    procedure_age.check(inspection, service)
    units.check(inspection, service, companions)
    add_on.check(inspection, service)
    if companions:
        code_pair.check(inspection, service, companions)
        visits = same_day_visit if inspection.setting == "practitioner" else hospital_visit
        visits.check(inspection, service, companions)
    if has_company or inspection.other_claims:
        global_period.check(inspection, service)
        new_patient.check(inspection, service)
        wellness_visit.check(inspection, service)


def _run(
    edits: Sequence[Callable[..., None]], inspection: Inspection, *service: Service, clean: Clean, key: Key
) -> frozenset[str]:
    """Gives the rules that these edits could not check."""
    before, noted = len(inspection.violations), inspection.not_checked
    inspection.not_checked = set()
    for edit in edits:
        edit(inspection, *service)
    unchecked, inspection.not_checked = _shared(frozenset(inspection.not_checked)), noted
    if len(inspection.violations) == before:
        if len(clean) >= MOST_REMEMBERED:
            clean.clear()
        clean[key] = unchecked
    return unchecked


@cache
def _shared(rules: frozenset[str]) -> frozenset[str]:
    """One object for the many keys that have the same."""
    return rules


@lru_cache(2)
def _found_clean(reference: Reference) -> Clean:
    return {}


@lru_cache(4096)
def _editions(tables: Tables) -> str:
    """A name that is shared by the days of one year on which the same editions serve."""
    serving = (
        *(tables.diagnoses, tables.excludes1, tables.code_edits, tables.hcpcs),
        *(tables.fee_schedule, tables.lab_fees, tables.outpatient_status, tables.practitioner_units),
    )
    return repr((tables.day.year, [each and (each.edition.key, each.covers) for each in serving]))
