"""The parts of an 837's stored text, and the providers in them, found without unpacking it.

Each part is in the form that `has` and `value` take. They are short and most of them repeat, so they suit a cache.
"""

import re

from precedent.claims.elements.x12 import DEPENDENT, ELEMENT, SEGMENT, SUBSCRIBER

_ANY = f"[^{SEGMENT}{ELEMENT}]*+"
_NPI = re.compile(f"{SEGMENT}NM1{ELEMENT}({_ANY})(?:{ELEMENT}{_ANY}){{6}}{ELEMENT}XX(?:{ELEMENT}({_ANY}))?")
_CLAIM = re.compile(f"{SEGMENT}CLM{ELEMENT}{_ANY}{ELEMENT}?{_ANY}([^{SEGMENT}]*)")
_DIAGNOSES = re.compile(f"{SEGMENT}HI{ELEMENT}[^{SEGMENT}]*")
_SERVICE = re.compile(f"{SEGMENT}SV[123]{ELEMENT}[^{SEGMENT}]*")


def levels(packed: str) -> tuple[str, str, str, str]:
    """A claim's billing provider; its patient; its CLM without the number and the charge; and all that follows."""
    form, claim = packed[0], _CLAIM.search(packed)
    start, end = claim.span() if claim else (len(packed), len(packed))
    subscriber = packed.find(SUBSCRIBER, 0, start)
    patient = max(subscriber, packed.find(DEPENDENT, 0, start), 1)
    header = f"{form}{SEGMENT}CLM{ELEMENT}{ELEMENT}{claim[1] if claim else ''}"
    return packed[: subscriber if subscriber > 0 else start], form + packed[patient:start], header, form + packed[end:]


def diagnosis_segments(packed: str) -> str:
    return packed[:1] + "".join(_DIAGNOSES.findall(packed))


def service_segment(packed: str) -> str:
    """A line's SV1, SV2 or SV3."""
    return packed[0] + found[0] if (found := _SERVICE.search(packed)) else ""


def provider_ids(part: str) -> list[tuple[str, str]]:
    """The entity code and the id of each party that is said to be named by an NPI."""
    return _NPI.findall(part)
