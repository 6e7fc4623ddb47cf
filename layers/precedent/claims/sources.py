"""What a claim's source could have said. A table with no column for a field is not at fault for leaving it out."""

from operator import attrgetter

from precedent.claims import elements
from precedent.claims.claim import Claim
from precedent.claims.registry import FIELDS, LINE_FIELDS

_FIELDS = {name: (field in LINE_FIELDS, attrgetter(field.attribute), field.blank) for name, field in FIELDS.items()}


def source_has(claim: Claim, name: str) -> bool:
    """Whether the source has a place for a named field of the claim or its lines, filled or not. An 837 has all."""
    if name in claim.origin.blank_fields:
        return True
    is_on_lines, value_of, blank = _FIELDS[name]
    for part in claim.lines if is_on_lines else (claim,):
        if value_of(part) != blank:
            return True
    return elements.is_x12(claim.elements)
