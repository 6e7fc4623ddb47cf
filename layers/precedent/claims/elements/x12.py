"""An 837's segments as stored text, and the loop and key of each element in it.

The text is a letter for the form, then the segments as sent, with fixed delimiters and no empty elements at their ends.
"""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import groupby
from typing import NamedTuple

SEGMENT, ELEMENT, COMPONENT = "\x1c", "\x1d", ":"
FORM_LETTERS = {"professional": "P", "institutional": "I", "dental": "D"}
LEVEL = f"{SEGMENT}HL{ELEMENT * 3}"  # an HL without its numbers, which only say where in a file the claim stood
SUBSCRIBER, DEPENDENT = f"{LEVEL}22", f"{LEVEL}23"


def _lettered(loop: str, parties: str) -> dict[str, str]:
    """Loops A, B, C and so on, by the entity code of the NM1 that opens each."""
    return {code: loop + letter for letter, codes in zip("ABCDEFGHI", parties.split()) for code in codes.split("/")}


_ABOVE_THE_CLAIM = {
    "header": _lettered("1000", "41 40"),
    "2000A": _lettered("2010A", "85 87 PE"),
    "2000B": _lettered("2010B", "IL PR"),
    "2000C": _lettered("2010C", "QC"),
}
_PARTY_LOOPS = {
    form: _ABOVE_THE_CLAIM
    | {"2300": _lettered("2310", claim), "2320": _lettered("2330", other), "2400": _lettered("2420", line)}
    for form, claim, other, line in (
        ("P", "DN/P3 82 77 DQ PW 45", "IL PR DN/P3 82 77 DQ 85", "82 QB 77 DQ DK DN/P3 PW 45"),
        ("I", "71 72 ZZ 82 77 DN", "IL PR 71 72 ZZ 77 82 DN 85", "72 ZZ 82 DN"),
        ("D", "DN/P3 82 77 DD DQ", "IL PR DN/P3 82 DQ 85 77 DD", "82 DD DQ 77"),
    )
}
_UNKNOWN_PARTY = {"header": "1000", "2300": "2310", "2320": "2330", "2400": "2420"}
_OF_A_PARTY = frozenset({"N2", "N3", "N4", "REF", "PER", "PRV", "DMG"})
_LEVELS = {"20": "2000A", "23": "2000C"}
_NO_MEMBERS = frozenset[str]()
_SUBLOOPS = {
    "LIN": ("2410", frozenset({"CTP", "REF"})),
    "SVD": ("2430", frozenset({"CAS", "DTP", "AMT"})),
    "LQ": ("2440", frozenset({"FRM"})),
}
_LINE_STARTS = frozenset({"LX", "SV1", "SV2", "SV3"})

_QUALIFIED = frozenset({"NM1", "REF", "DTP", "AMT", "QTY", "PRV", "NTE", "PER", "CRC", "CAS", "HI"})
_QUALIFIER = re.compile("[A-Z0-9]{1,3}")
_COMPOSITES = {
    "CLM": (5, 11),
    "CTP": (5,),
    "HI": range(1, 100),
    "REF": (4,),
    "SV1": (1, 7),
    "SV2": (2,),
    "SV3": (1, 4, 11),
    "SV5": (1,),
    "SVD": (3,),
    "TOO": (3,),
}
_KEY = re.compile(
    r"(?:(header|\d{4}[A-Z]{0,2}) )?([A-Z][A-Z0-9]{1,2})(?:\*(\w{1,3}))?(#\d+)?(?: (\d{2,3})(?:-(\d+))?)?"
)
_EMPTY_ENDS = re.compile(f"(?<![{ELEMENT}:])[{ELEMENT}:]++(?={SEGMENT}|$)|(?<!:):++(?={ELEMENT})")


class Key(NamedTuple):
    loop: str
    tag: str
    qualifier: str
    repeat: str  # "" or "#2"
    position: int  # 0 in a key that names a whole segment
    component: int  # 0 unless the element is a composite

    @property
    def segment(self) -> str:
        return f"{self.tag}*{self.qualifier}" if self.qualifier else self.tag


@lru_cache(maxsize=8192)
def parse_key(key: str) -> Key | None:
    """The loop and the position may be left out. None for a table's or FHIR's key."""
    if not (found := _KEY.fullmatch(key)):
        return None
    loop, tag, qualifier, repeat, position, component = found.groups("")
    return Key(loop, tag, qualifier, repeat, int(position or 0), int(component or 0))


def trimmed(text: str) -> str:
    """Senders may leave off empty elements at the end of a segment, or not."""
    if "\x1d\x1c" in text or ":\x1d" in text or ":\x1c" in text or text[-1:] in "\x1d:":
        return _EMPTY_ENDS.sub("", text)
    return text


@dataclass(frozen=True, eq=False)
class Place:
    """Where a segment stands in an 837. Take them from `start_of` and `after`, which make one object for each."""

    form: str
    parent: str  # the level, claim, other payer or line that it is under
    loop: str
    members: frozenset[str]  # the segments that would stay in this loop

    def after(self, segment: list[str]) -> "Place":
        """That of the segment which comes next."""
        tag = segment[0]
        if tag in self.members or (tag == "DTP" and self.loop == "2330B"):
            return self
        form, parent = self.form, self.parent
        if tag == "NM1":
            loop = _PARTY_LOOPS[form][parent].get("".join(segment[1:2])) or _UNKNOWN_PARTY.get(parent, "2010")
            return _place(form, parent, loop, _OF_A_PARTY)
        if tag in _SUBLOOPS and parent == "2400":
            return _place(form, parent, *_SUBLOOPS[tag])
        if tag in _LINE_STARTS:
            parent = "2400"
        elif tag == "HL":
            parent = _LEVELS.get(segment[-1], "2000B")
        elif tag == "CLM":
            parent = "2300"
        elif tag == "SBR" and parent == "2300":
            parent = "2320"
        return _place(form, parent, parent, _NO_MEMBERS)


_place = cache(Place)


def start_of(form: str) -> Place:
    return _place(form, "header", "header", _NO_MEMBERS)


def in_loops(text: str, form: str) -> Iterator[tuple[str, list[str]]]:
    """Each segment of the text after its form letter, with its loop."""
    place = start_of(form)
    for piece in text.split(SEGMENT)[1:]:
        place = place.after(segment := piece.split(ELEMENT))
        yield place.loop, segment


def shared_length(packed: str) -> int:
    """Of a stored text's form letter, header and billing provider, which many claims have in common."""
    return max(packed.find(SUBSCRIBER), 1)


@lru_cache(maxsize=64)
def shortener(wanted: frozenset[str]) -> Callable[[str], str]:
    """Keeps these segments of a stored text whole, and of the others only what decides their loops."""
    starts = [key.segment.replace("*", ELEMENT) for name in sorted(wanted) if (key := parse_key(name))]
    whole = "|".join(["HL", *map(re.escape, starts)])
    find = re.compile(f"{SEGMENT}(?:(?:{whole})[^{SEGMENT}]*+|(?:NM1{ELEMENT})?[^{SEGMENT}{ELEMENT}]*+)").findall

    @lru_cache(maxsize=512)
    def shared(start: str) -> str:
        return start[0] + "".join(find(start))

    def shortened(packed: str) -> str:
        split = shared_length(packed)
        return shared(packed[:split]) + "".join(find(packed, split))

    return shortened


def keyed(text: str, form: str) -> dict[str, str]:
    elements: dict[str, str] = {}
    counts: dict[str, int] = {}
    for loop, segment in in_loops(text, form):
        name, start = name_of(loop, segment)
        count = counts[name] = counts.get(name, 0) + 1
        elements.update(elements_of(segment, name if count == 1 else f"{name}#{count}", start))
    return elements


def name_of(loop: str, segment: list[str]) -> tuple[str, int]:
    """The start of a segment's keys, and the first position that it does not already give."""
    tag = segment[0]
    return _name(loop, tag, _first(segment) if tag in _QUALIFIED else "")


def elements_of(segment: list[str], name: str, start: int) -> list[tuple[str, str]]:
    """Keys and values. `name` and `start` are from `name_of`."""
    if len(segment) <= start:  # that it is there is all that it says
        return [(f"{name} 01", _first(segment))]
    keys, composites, elements = _keys(name, len(segment)), _COMPOSITES.get(segment[0], ()), []
    for position in range(start, len(segment)):
        if not (element := segment[position]):
            continue
        if position in composites:
            parts = enumerate(element.split(COMPONENT), 1)
            elements += [(f"{keys[position]}-{component}", part) for component, part in parts if part]
        else:
            elements.append((keys[position], element))
    return elements


def _first(segment: list[str]) -> str:
    if len(segment) < 2:
        return ""
    return segment[1].partition(COMPONENT)[0] if segment[0] == "HI" else segment[1]


@lru_cache(maxsize=4096)
def _name(loop: str, tag: str, first: str) -> tuple[str, int]:
    if _QUALIFIER.fullmatch(first):
        return f"{loop} {tag}*{first}", 1 if tag == "HI" else 2
    return f"{loop} {tag}", 1


@lru_cache(maxsize=4096)
def _keys(name: str, count: int) -> list[str]:
    return [f"{name} {position:02}" for position in range(count)]


def as_text(elements: Mapping[str, str]) -> str | None:
    """The segments that `keyed` made these of, or None if some key is not X12's."""
    parsed = [(key, element) for name, element in elements.items() if (key := parse_key(name)) and key.position]
    if len(parsed) < len(elements) or any(key.component > 99 for key, _ in parsed):
        return None
    pieces = [""]
    # HL and NM1 may follow themselves, but then the loop, the qualifier or the repeat differs.
    for (_, tag, qualifier, _), members in groupby(parsed, lambda pair: pair[0][:4]):
        segment = [[tag], [qualifier]]
        for key, element in members:
            segment += [[""] for _ in range(key.position + 1 - len(segment))]
            parts = segment[key.position]
            parts += [""] * (key.component - len(parts))
            parts[max(key.component - 1, 0)] = element
        pieces.append(ELEMENT.join(map(COMPONENT.join, segment)).rstrip(ELEMENT))
    return SEGMENT.join(pieces)
