"""Bytes to segments, and segments to loops, a chunk at a time. Positions count segments from 1."""

import codecs
import io
import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import compress
from operator import itemgetter
from typing import IO, NamedTuple

from precedent.claims.problems import PrecedentError
from precedent.claims.readers.text import WINDOWS_1252

CHUNK = 1 << 13  # small enough that a chunk's segments stay in the processor's cache
MAX_SEGMENT = 16_384  # characters; the longest that the guides allow is under 2,000
MAX_LOOP = 4 << 20  # characters from one claim to the next; 999 lines with every option take about 2 million

Segment = list[str]

LOOP_STARTS = frozenset({"ISA", "IEA", "GS", "GE", "ST", "SE", "HL", "CLM", "CLP", "PLB"})
BLANKS = " \t\0\x1a\xa0\ufeff"
_FILLER = rf"[\n{BLANKS}]*+"
_MARK = r"[^A-Za-z0-9 \n]"
_HEADER_LENGTH = 1024
_LEADING = re.compile(_FILLER)
# A line break may fall anywhere in a wrapped file, and is the terminator only if no punctuation follows it.
_TERMINATOR = rf"(?:[ \n]*+(?P<end>[^A-Za-z0-9{BLANKS}\n])|[{BLANKS}]*+\n)"
_ISA = re.compile(rf"I\n*S\n*A\n*(?P<sep>{_MARK})(?>.*?(?P=sep)){{15}}\n*(?P<component>[^\n]){_TERMINATOR}", re.S)
_BARE = re.compile(rf"(?=(?:GS|ST)(?P<sep>{_MARK})(?>(?:[\w .-]|(?P=sep))+){_TERMINATOR})", re.A)
_id_of = itemgetter(0)
_SEGMENT_ID = re.compile(r"[A-Z][A-Z0-9]{1,2}")


class Delimiters(NamedTuple):
    element: str
    component: str  # "" where there is no ISA to declare it
    terminator: str  # with the line break that follows it, if one does


class Malformed(PrecedentError):
    """The file cannot be trusted. The cause holds none of its values."""

    def __init__(self, position: int, cause: str) -> None:
        super().__init__(f"segment {position}: {cause}")
        self.position, self.cause = position, cause


def position_of(segment: Segment, loop: list[Segment], start: int) -> int:
    return start + next(i for i, each in enumerate(loop) if each is segment)


class Run(NamedTuple):
    """Whole segments of one interchange."""

    delimiters: Delimiters
    text: str  # with no line break but those that end segments
    is_header: bool = False  # it is the ISA, unpadded and without its component separator


def loops(stream: IO[bytes]) -> Iterator[tuple[int, list[Segment]]]:
    """Each claim, level or envelope segment with the segments that follow it, and its position."""
    position = 1
    loop: list[Segment] = []
    size = 0
    known: set[str] = set()
    for batch, length in _batches(stream):
        ids = list(map(_id_of, batch))
        for unseen in () if known.issuperset(ids) else set(ids) - known:
            if not _SEGMENT_ID.fullmatch(unseen):
                first = next(i for i, each in enumerate(ids) if not _SEGMENT_ID.fullmatch(each))
                raise Malformed(position + len(loop) + first, "this is not an X12 segment, so the file is corrupt")
            known.add(unseen)
        done = 0
        for start in compress(range(len(ids)), map(LOOP_STARTS.__contains__, ids)):
            loop += batch[done:start]
            if loop:
                yield position, loop
                position += len(loop)
            loop, done, size = [], start, 0
        loop += batch[done:]
        size += length
        if size > MAX_LOOP:
            raise Malformed(position, f"one claim or header runs to more than {MAX_LOOP:,} characters")
    if loop:
        yield position, loop


def _batches(stream: IO[bytes]) -> Iterator[tuple[list[Segment], int]]:
    """Runs of segments, each with the length of its text."""
    count = 0
    for (separator, _, terminator), text, is_header in runs(stream, WINDOWS_1252, lambda: count + 1):  # noqa: B023
        batch = [text.split(separator)] if is_header else _split(text, separator, terminator[0], count)
        count += len(batch)
        yield batch, len(text)


def runs(stream: IO[bytes], errors: str, position: Callable[[], int]) -> Iterator[Run]:
    """Every interchange declares its own delimiters. `position` gives that of the next segment, to name in a fault."""
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder("utf-8-sig")(errors), True)
    text, at = "", 0
    next_header = None
    more = True
    while more:
        data = stream.read(CHUNK)
        more = bool(data)
        text, at = text[at:] + decoder.decode(data, not more), 0
        while True:
            if next_header is None:
                at = _LEADING.match(text, at).end()  # type: ignore[union-attr]
                if more and len(text) - at < _HEADER_LENGTH:
                    break
                header = _header(text, at, position())
                separator, terminator = header["sep"], header["end"] or "\n"
                filler = f"[{BLANKS}]*+" if terminator == "\n" else _FILLER
                next_header = re.compile(rf"{re.escape(terminator)}{filler}(?=I\n*S\n*A\n*{_MARK})")
                breaks = terminator != "\n" and f"{terminator}\n" in text[at : at + _HEADER_LENGTH]
                delimiters = Delimiters(separator, header.groupdict().get("component", ""), terminator + "\n" * breaks)
                if header.end() > at:
                    values = map(str.strip, header[0].replace("\n", "").split(separator)[1:16])
                    yield Run(delimiters, separator.join(["ISA", *values]), is_header=True)
                at = header.end()
            found = next_header.search(text, at)
            end = found.end() if found else max(text.rfind(terminator, at), at) if more else len(text)
            yield Run(delimiters, text[at:end] if terminator == "\n" else text[at:end].replace("\n", ""))
            at = end
            if not found:
                break
            next_header = None
        if len(text) - at > MAX_SEGMENT:
            raise _too_long(position())


def _header(text: str, at: int, position: int) -> re.Match[str]:
    header = _ISA.match(text, at, at + _HEADER_LENGTH) or _BARE.match(text, at, at + _HEADER_LENGTH)
    if header and header["sep"] != header["end"]:
        return header
    if text.startswith(("ISA", "GS", "ST"), at):
        raise Malformed(position, "the header is cut short or corrupt, so its delimiters cannot be read")
    raise Malformed(position, "this is not X12 text in ASCII, UTF-8 or Windows-1252: it starts with no ISA, GS or ST")


def _split(text: str, separator: str, terminator: str, count: int) -> list[Segment]:
    plain = text.isascii()
    pieces = text.split(terminator)
    if not plain or "\t" in text or "\0" in text or "\x1a" in text or _padding(separator + terminator).search(text):
        batch = [[value.strip(BLANKS) for value in piece.split(separator)] for piece in pieces if piece.strip(BLANKS)]
    else:
        batch = [piece.split(separator) for piece in pieces if piece]
    if len(text) > MAX_SEGMENT and max(map(len, pieces)) > MAX_SEGMENT:
        lengths = (len(piece) for piece in pieces if len(piece) > MAX_SEGMENT or piece.strip(BLANKS))
        raise _too_long(count + next(i for i, length in enumerate(lengths, 1) if length > MAX_SEGMENT))
    return batch


@lru_cache(maxsize=16)
def _padding(delimiters: str) -> re.Pattern[str]:
    """A space at either end of a value."""
    other = f"[^{re.escape(delimiters)}]"
    return re.compile(f" (?:(?!{other})|(?<!{other} ))")


def _too_long(position: int) -> Malformed:
    return Malformed(position, f"a segment is longer than {MAX_SEGMENT:,} characters; its terminator may be missing")
