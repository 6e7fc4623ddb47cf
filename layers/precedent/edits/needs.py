"""Which rules cannot be checked, for lack of a table or of a field in the claim's source."""

from functools import lru_cache
from itertools import compress
from operator import attrgetter, not_

from precedent.claims.sources import source_has
from precedent.edits.codes import Setting
from precedent.edits.inspection import Inspection
from precedent.reference.editions import TableName
from precedent.reference.library import NO_TABLES, Reference

_DIAGNOSES: dict[str, TableName] = {
    "diagnosis_code": "diagnoses",
    "primary_diagnosis": "code_edits",
    "diagnosis_age": "code_edits",
    "excludes1": "excludes1",
    "laterality": "diagnoses",
}
_TABLES: dict[Setting, dict[str, TableName]] = {
    "practitioner": _DIAGNOSES
    | {
        "code_status": "fee_schedule",
        "modifier": "fee_schedule",
        "global_period": "fee_schedule",
        "code_pair": "practitioner_pairs",
        "units": "practitioner_units",
        "add_on": "add_ons",
        "coverage": "lab_coverage",
    },
    "outpatient": _DIAGNOSES
    | {
        "code_status": "outpatient_status",
        "code_pair": "hospital_pairs",
        "units": "hospital_units",
        "add_on": "add_ons",
        "coverage": "lab_coverage",
    },
    "inpatient": _DIAGNOSES,
    "facility": _DIAGNOSES,
    "dental": {},
}
_FROM_OTHER_CLAIMS = ("duplicate", "global_period", "new_patient")
_LINE_FIELDS = {
    "diagnosis_codes": (*_DIAGNOSES, "coverage"),
    "modifiers": ("modifier", "laterality"),
    "units": ("units",),
    "provider_npi": ("npi",),
    "place_of_service": ("place_of_service",),
    "service_date": ("date", "timely_filing", *_FROM_OTHER_CLAIMS),
}
_CLAIM_FIELDS = {"patient_age": ("diagnosis_age", "procedure_age"), "patient_id": _FROM_OTHER_CLAIMS}
_FIELDS = _LINE_FIELDS | _CLAIM_FIELDS
_of_line, _of_claim = attrgetter(*_LINE_FIELDS), attrgetter(*_CLAIM_FIELDS)


def not_checked(inspection: Inspection, *, is_outdated: bool) -> tuple[str, ...]:
    """In order, with those that the edits have noted.

    `is_outdated`: the services are from before ICD-10, when codes and their rules were not today's.
    """
    claim, noted = inspection.claim, inspection.not_checked
    if not inspection.is_x12:
        noted.add("diagnosis_pointer")
        if claim.total_cents is None:
            noted.add("balance")
        for field in compress(_FIELDS, map(not_, _of_line(claim.lines[0]) + _of_claim(claim))):  # the empty ones
            if not source_has(claim, field):
                noted.update(_FIELDS[field])
    reference = NO_TABLES if is_outdated else inspection.tables.reference
    return _with_missing_tables(frozenset(noted), reference, inspection.setting)


@lru_cache(256)
def _with_missing_tables(noted: frozenset[str], reference: Reference, setting: Setting) -> tuple[str, ...]:
    return tuple(
        sorted(noted.union(rule for rule, name in _TABLES[setting].items() if not reference.editions_of(name)))
    )
