"""A National Provider Identifier is ten digits, of which the last checks the rest."""

from functools import lru_cache

from precedent.claims import elements
from precedent.claims.elements.parts import provider_ids
from precedent.edits.finding import ALWAYS, USUALLY, Edit
from precedent.edits.inspection import Inspection

_CARD_PREFIX = "80840"  # the check digit counts it, though it is not written
_SOURCE, _NEXT_STEP = "45 CFR 162.406 and 162.410", "Look the provider up in NPPES, and correct the NPI."

INVALID = Edit(
    id="npi.invalid", reason="missing_information", strikes="claim", prior=ALWAYS, source=_SOURCE, next_step=_NEXT_STEP
)
MISSING = Edit(
    id="npi.missing", reason="missing_information", strikes="claim", prior=USUALLY, source=_SOURCE, next_step=_NEXT_STEP
)
_biller_ids = lru_cache(1024)(provider_ids)


@lru_cache(1 << 16)
def is_npi(text: str) -> bool:
    if not (len(text) == 10 and text.isascii() and text.isdecimal()):
        return False
    digits = [int(digit) for digit in reversed(_CARD_PREFIX + text)]
    return (sum(digits[::2]) + sum(sum(divmod(2 * digit, 10)) for digit in digits[1::2])) % 10 == 0


def check(inspection: Inspection) -> None:
    claim = inspection.claim
    if inspection.is_x12:
        named = _biller_ids(inspection.biller) + provider_ids(inspection.body)
        for line in claim.lines:
            if "NM1" in line.elements:
                named += provider_ids(line.elements)
        for party, npi in named:
            if not is_npi(npi):
                _report(inspection, party, npi)
        return
    rendering = [("82", line.provider_npi) for line in claim.lines if line.provider_npi]
    for party, npi in (*rendering, ("DN", claim.referring_npi), ("77", claim.facility_npi)):
        # A FHIR claim may name its provider by a reference of its own, which says nothing of the NPI.
        if npi and not is_npi(npi) and (npi.isdecimal() or elements.FHIR not in claim.elements):
            _report(inspection, party, npi)
    if not rendering and inspection.setting in ("practitioner", "dental") and inspection.source_has("provider_npi"):
        _report(inspection, "82", "")


def _report(inspection: Inspection, party: str, npi: str) -> None:
    who = elements.in_words(f"NM1*{party}")
    fault = "fails its check digit" if len(npi) == 10 and npi.isdecimal() else "is not ten digits"
    message = f"The {who}'s NPI, {npi}, {fault}." if npi else f"The {who}'s NPI is missing."
    inspection.report_value(INVALID if npi else MISSING, message, f"NM1*{party} NM109")
