"""Elements to stored text and back, and look-ups that need no unpacking."""

from collections.abc import Mapping
from functools import lru_cache

from msgspec import json

from precedent.claims.elements import x12
from precedent.claims.elements.x12 import ELEMENT, SEGMENT

COLUMN, FHIR = "column ", "fhir "  # how the keys of those sources start

_decode = json.Decoder(dict[str, str]).decode
_CLAIM, _OTHER_PAYER, _PRIOR_PAYMENT = (f"{SEGMENT}{tag}{ELEMENT}" for tag in ("CLM", "SBR", "SVD"))


def pack(elements: Mapping[str, str], form: str = "") -> str:
    """The inverse of `unpack`. The loops of X12 keys depend on the claim's `form`."""
    if not elements:
        return ""
    letter, text = x12.FORM_LETTERS.get(form), x12.as_text(elements)
    if letter and text and unpack(letter + text) == elements:
        return letter + text
    return json.encode(elements, order="sorted").decode()


def unpack(packed: str) -> dict[str, str]:
    """`Claim.elements` or `Line.elements` as keys and values. X12's are in the order sent."""
    if not is_x12(packed):
        return _decode(packed) if packed else {}
    split = x12.shared_length(packed)
    return _shared(packed[:split]) | x12.keyed(packed[split:], packed[0])


@lru_cache(maxsize=512)
def _shared(packed: str) -> dict[str, str]:
    """The header and the billing provider, which many claims have in common."""
    return x12.keyed(packed[1:], packed[0])


def is_x12(packed: str) -> bool:
    return packed[1:2] == SEGMENT


def has(packed: str, segment: str) -> bool:
    """Whether an 837's claim or line has a segment: "NM1*DN", "LIN", or with its loop "2010BA N3".

    Without a loop, what it says of other payers (loops 2320, 2330 and 2430) does not count.
    """
    start = _start(segment)
    if (at := packed.find(start)) < 0:
        return False
    return bool(segments(packed, segment)) if _is_unsure(packed, segment, at + len(start)) else at < _own_length(packed)


def value(packed: str, key: str) -> str:
    """One element, or "". An X12 key may leave out its loop, as in `has`: "NM1*DN 09", "CLM 05-3"."""
    parsed = x12.parse_key(key)
    if not parsed or parsed.repeat or not is_x12(packed):
        return unpack(packed).get(key, "")
    segment = _first(packed, key)
    if not segment or len(segment) <= parsed.position:
        return ""
    element = segment[parsed.position]
    return "".join(element.split(":")[parsed.component - 1 : parsed.component]) if parsed.component else element


def segments(packed: str, segment: str) -> list[list[str]]:
    """Every segment that `has` would find, each as its id and then its elements. Composites are joined by colons."""
    start, key = _start(segment), x12.parse_key(segment)
    if not key or start not in packed or not is_x12(packed):
        return []
    if key.loop:
        found = [each for loop, each in x12.in_loops(packed[1:], packed[0]) if loop == key.loop and each[0] == key.tag]
    else:
        pieces = packed[: _own_length(packed)].split(SEGMENT + key.tag + ELEMENT)[1:]
        found = [[key.tag, *piece.partition(SEGMENT)[0].split(ELEMENT)] for piece in pieces]
    if not key.qualifier:
        return found
    return [each for each in found if "".join(each[1:2]).partition(":")[0] == key.qualifier]


def _first(packed: str, name: str) -> list[str] | None:
    start = _start(name)
    at = packed.find(start)
    if at < 0:
        return None
    end = at + len(start)
    if _is_unsure(packed, name, end):
        return next(iter(segments(packed, name)), None)
    if at >= _own_length(packed):
        return None
    end = packed.find(SEGMENT, end)
    return packed[at + 1 : end if end > 0 else None].split(ELEMENT)


def _is_unsure(packed: str, name: str, end: int) -> bool:
    """Whether the match that ends here may be another segment: the name has a loop, or the two only start alike."""
    return name[0] < "A" or name[0] == "h" or packed[end : end + 1].isalnum()


@lru_cache(maxsize=1024)
def _start(name: str) -> str:
    key = x12.parse_key(name)
    if not key:
        raise ValueError(f"{name!r} does not name an X12 segment")
    return SEGMENT + key.segment.replace("*", ELEMENT)


def _own_length(packed: str) -> int:
    """Where the part about other payers starts."""
    claim = packed.find(_CLAIM)
    end = packed.find(_PRIOR_PAYMENT) if claim < 0 else packed.find(_OTHER_PAYER, claim)
    return len(packed) if end < 0 else end
