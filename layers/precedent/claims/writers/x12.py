"""Some of an 837's claims as a file of their own: each claim untouched, in envelopes and levels that are right."""

import re
from collections.abc import Callable
from datetime import datetime
from typing import IO

from precedent.claims.claim import NO_ORIGIN, Origin
from precedent.claims.readers.x12.segments import Segment
from precedent.claims.readers.x12.verbatim import ClaimText, Loop, segments_of

_ISA_WIDTHS = (3, 2, 10, 2, 10, 2, 15, 2, 15, 6, 4, 1, 5, 9, 1, 1)


class X12Writer:
    """Add claims, then `close`.

    With no `next_number`, the control numbers are the input's, so that the payer's acknowledgments still match what the
    billing system sent. With it, each interchange, group and batch gets a new one: a number may be sent only once.
    """

    def __init__(self, file: IO[bytes], next_number: Callable[[], int] | None = None) -> None:
        self._file, self._next_number = file, next_number
        self._last: ClaimText | None = None
        self._interchange: Segment = []
        self._group: Segment = []
        self._header: Loop = []
        self._origin = NO_ORIGIN
        self._body: list[str] = []  # the text of the open transaction, after its header
        self._parents: list[tuple[int, int]] = []  # each open level's number, and its HL04's place in the body
        self._groups = self._transactions = self._levels = 0

    def add(self, claim: ClaimText) -> Origin:
        """Returns the control numbers that it is written under."""
        depth = 0
        if self._last and self._last.header is claim.header:
            for mine, theirs in zip(claim.levels, self._last.levels):
                depth += mine is theirs
        else:
            shared = self._shared_envelopes(claim)
            self._close_to(shared)
            self._last = claim
            for start in (self._open_interchange, self._open_group, self._open_transaction)[shared:]:
                start(claim)
        self._last = claim
        del self._parents[depth:]
        self._open_levels(claim, depth)
        self._body.append(claim.text)
        return self._origin

    def close(self) -> None:
        self._close_to(0)
        self._last = None

    def _shared_envelopes(self, claim: ClaimText) -> int:
        """How many of the open interchange and group the claim belongs in."""
        last = self._last
        if last is None or last.delimiters != claim.delimiters:
            return 0
        if not (claim.interchange and last.interchange and claim.group and last.group):
            return 0
        if not self._next_number:
            return 2 if last.group is claim.group else int(last.interchange is claim.interchange)
        if last.interchange[:9] + last.interchange[14:] != claim.interchange[:9] + claim.interchange[14:]:
            return 0
        return 2 if last.group[:4] + last.group[7:] == claim.group[:4] + claim.group[7:] else 1

    def _close_to(self, shared: int) -> None:
        if self._last is None:
            return
        body, terminator = "".join(self._body), self._last.delimiters.terminator
        self._write(self._header)
        self._write_text(body[1:].replace(terminator[0], terminator) + terminator)
        self._write([["SE", str(len(self._header) + body.count(terminator[0]) + 1), self._header[0][2]]])
        if shared < 2:
            self._write([["GE", str(self._transactions), self._group[6]]])
        if shared < 1:
            self._write([["IEA", str(self._groups), self._interchange[13]]])

    def _open_interchange(self, claim: ClaimText) -> None:
        isa = list(claim.interchange or _interchange_for(claim))
        if self._next_number:
            isa[9:11], isa[13] = f"{datetime.now():%y%m%d %H%M}".split(), str(self._next_number())
        isa[13] = isa[13].zfill(9)
        self._interchange, self._groups = [value.ljust(width) for value, width in zip(isa, _ISA_WIDTHS)], 0
        self._write([[*self._interchange, claim.delimiters.component or _component_separator(claim)]])

    def _open_group(self, claim: ClaimText) -> None:
        group = list(claim.group or ())
        if len(group) < 9:
            sender, receiver, now = self._interchange[6].strip(), self._interchange[8].strip(), datetime.now()
            group = [
                "GS",
                "HC",
                sender,
                receiver,
                f"{now:%Y%m%d}",
                f"{now:%H%M}",
                "1",
                "X",
                _value(claim.header, "ST", 3),
            ]
        if self._next_number:
            group[4:7] = *f"{datetime.now():%Y%m%d %H%M}".split(), str(self._next_number())
        self._group, self._groups, self._transactions = group, self._groups + 1, 0
        self._write([group])

    def _open_transaction(self, claim: ClaimText) -> None:
        self._transactions += 1
        header = self._header = [list(segment) for segment in claim.header]
        self._body, self._levels = [], 0
        if self._next_number or len(header[0]) < 3:
            header[0][2:3] = [f"{self._transactions:04}"]
        if self._next_number and _value(header[:2], "BHT", 3):
            header[1][3] = f"{self._group[6]}{self._transactions:04}"
        self._origin = Origin(
            sender_id=self._interchange[6].strip(),
            interchange_number=self._interchange[13],
            group_control_number=self._group[6].strip(),
            transaction_number=header[0][2].strip(),
            batch_id=_value(header[:2], "BHT", 3),
        )

    def _open_levels(self, claim: ClaimText, depth: int) -> None:
        element, end, body = claim.delimiters.element, claim.delimiters.terminator[0], self._body
        for level in claim.levels[depth:]:
            self._levels += 1
            parent: int | str = ""
            if self._parents:
                parent, has_child = self._parents[-1]
                body[has_child] = "1"
            self._parents.append((self._levels, len(body) + 1))
            body += f"{end}HL{element}{self._levels}{element}{parent}{element}{level.code}{element}", "0", level.text

    def _write(self, segments: Loop) -> None:
        assert self._last
        element, _, terminator = self._last.delimiters
        self._write_text(terminator.join(map(element.join, segments)) + terminator)

    def _write_text(self, text: str) -> None:
        self._file.write(text.encode(errors="surrogateescape"))


def _value(loop: Loop, tag: str, position: int, qualifier: str = "") -> str:
    found = (each for each in loop if each[0] == tag and len(each) > position and qualifier in ("", each[1]))
    return next((segment[position].strip() for segment in found), "")


def _interchange_for(claim: ClaimText) -> Segment:
    """For a transaction that came with no envelope: from its submitter to its receiver."""
    sender, receiver = (_value(claim.header, "NM1", 9, party)[:15] for party in ("41", "40"))
    used = (*claim.delimiters, _component_separator(claim))
    repetition = next(mark for mark in "^{}|~" if mark not in "".join(used))
    day, time = f"{datetime.now():%y%m%d %H%M}".split()
    return ["ISA", "00", "", "00", "", "ZZ", sender, "ZZ", receiver, day, time, repetition, "00501", "1", "0", "P"]


def _component_separator(claim: ClaimText) -> str:
    return (re.findall(r"[^\w .-]", _value(segments_of(claim.text, claim.delimiters), "CLM", 5)) or [":"])[0]
