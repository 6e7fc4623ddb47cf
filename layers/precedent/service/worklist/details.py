"""A claim's fields and codes, in the words that a page shows."""

from datetime import date

from precedent.claims.claim import Claim
from precedent.claims.record import Record
from precedent.claims.registry import CLAIM_FIELDS, LABELS
from precedent.service.reference import open_reference, procedure_description
from precedent.service.worklist.call_sheet import rendering_npis, tax_id
from precedent.stores.interface import Stores


def filled_fields(record: Record) -> list[tuple[str, object]]:
    """Each label and value that the claim has, in the registry's order."""
    claim = record.claim
    fields = (x for x in CLAIM_FIELDS if x.role != "filing" and x.type != "elements")
    values = [(x.label, getattr(claim, x.attribute)) for x in fields]
    values += [
        (LABELS["provider_npi"], rendering_npis(claim)),
        ("Tax id", tax_id(claim)),
        (LABELS["payer_claim_number"], ", ".join(record.payer_numbers)),
    ]
    return [(label, value) for label, value in values if value not in ("", None)]


def code_descriptions(stores: Stores, claim: Claim) -> tuple[dict[str, str], dict[str, str]]:
    """Of its procedures, and of its diagnoses, from whichever tables are loaded for its date of service."""
    tables = open_reference(stores).on(claim.first_service_date or claim.submitted_date or date.today())
    procedures, diagnoses = {}, {}
    for line in claim.lines:
        if description := procedure_description(tables, line.procedure_code):
            procedures[line.procedure_code] = description
        for code in line.diagnosis_codes:
            if tables.diagnoses and (diagnosis := tables.diagnoses.get(code)):
                diagnoses[code] = diagnosis.description
    return procedures, diagnoses
