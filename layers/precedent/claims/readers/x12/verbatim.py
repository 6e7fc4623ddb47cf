"""An 837's claims as their own text, each with the envelopes and levels above it, to be written out again.

Each segment in a text follows its terminator, with no line break. Values keep their padding, and encode to their own
bytes with "surrogateescape".
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import repeat
from typing import IO

from msgspec import Struct

from precedent.claims.readers.x12.segments import BLANKS, LOOP_STARTS, Delimiters, Segment, runs

Loop = list[Segment]
_DEPTHS = {"20": 0, "22": 1, "23": 2}  # of the billing provider, the subscriber and a dependent


class Level(Struct, frozen=True, gc=False):
    code: str  # HL03
    text: str  # the segments after the HL


class ClaimText(Struct, frozen=True, kw_only=True, gc=False):
    """Claims that share an envelope or a level hold the very same object for it."""

    position: int  # of its CLM, as the reader counts
    delimiters: Delimiters
    interchange: Segment | None  # the ISA, unpadded and without its component separator
    group: Segment | None
    header: Loop  # from the ST to the first level
    levels: tuple[Level, ...]
    text: str


def segments_of(text: str, delimiters: Delimiters) -> Loop:
    return [piece.split(delimiters.element) for piece in text.split(delimiters.terminator[0])[1:]]


def claim_texts(stream: IO[bytes]) -> Iterator[ClaimText]:
    """Of a file that the reader has taken."""
    interchange = group = None
    header: Loop = []
    levels: tuple[Level, ...] = ()
    position = 1
    for delimiters, loop in _loops(stream):
        terminator = loop[0]
        match loop[1:3]:
            case "CL":
                yield ClaimText(
                    position=position,
                    delimiters=delimiters,
                    interchange=interchange,
                    group=group,
                    header=header,
                    levels=levels,
                    text=loop,
                )
            case "HL":
                first, mark, rest = loop[1:].partition(terminator)
                values = first.split(delimiters.element)
                code = values[3].strip() if len(values) > 3 else ""
                while levels and _DEPTHS.get(levels[-1].code, 1) >= _DEPTHS.get(code, 1):
                    levels = levels[:-1]
                levels += (Level(code, mark + rest),)
            case "ST":
                header, levels = segments_of(loop, delimiters), ()
            case "GS":
                group = segments_of(loop, delimiters)[0]
            case "IS":
                interchange, group = segments_of(loop, delimiters)[0], None
        position += loop.count(terminator)


def _loops(stream: IO[bytes]) -> Iterator[tuple[Delimiters, str]]:
    """Each claim, level or envelope segment with the segments that follow it."""
    last, unfinished = None, ""
    for delimiters, text, _ in runs(stream, "surrogateescape", lambda: 0):
        if last and last is not delimiters:
            yield last, unfinished
            unfinished = ""
        last, terminator = delimiters, delimiters.terminator[0]
        padded, loop_start = _patterns(delimiters.element, terminator)
        text = (text := text.strip(terminator)) and terminator + text
        if padded.search(text):
            text = _unpadded(text, delimiters.element, terminator)
        first, *started = loop_start.split(text)
        *whole, unfinished = unfinished + first, *map(terminator.__add__, started)
        yield from zip(repeat(delimiters), filter(None, whole))
    if last:
        yield last, unfinished


@lru_cache(maxsize=16)
def _patterns(element: str, terminator: str) -> tuple[re.Pattern[str], re.Pattern[str]]:
    """For a segment that does not begin plainly with its id, and for one that starts a loop."""
    end, id_ends = re.escape(terminator), f"(?![^{re.escape(element + terminator)}])"
    return re.compile(f"{end}(?![A-Z0-9]++{id_ends})"), re.compile(f"{end}(?=(?:{'|'.join(LOOP_STARTS)}){id_ends})")


def _unpadded(text: str, element: str, terminator: str) -> str:
    """With no empty segment, and no blanks around a segment's id."""
    parts = (piece.partition(element) for piece in text.split(terminator) if piece.strip(BLANKS))
    return "".join(terminator + name.strip(BLANKS) + mark + rest for name, mark, rest in parts)
