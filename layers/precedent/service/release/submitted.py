"""837 files, read once to be scored and again to be split."""

import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from itertools import groupby
from operator import attrgetter
from pathlib import Path
from typing import IO

from msgspec import Struct
from msgspec.structs import replace

from precedent.claims.claim import NO_ORIGIN, Claim
from precedent.claims.problems import Rejection
from precedent.claims.readers.reading import Reading
from precedent.claims.readers.x12.verbatim import ClaimText, claim_texts
from precedent.ledger.facts import ANSWERS
from precedent.service.executor import Executor
from precedent.service.x12_reading import read_files_on
from precedent.stores.decisions import Decided


class SubmittedClaim(Struct, frozen=True, kw_only=True, gc=False):
    text: ClaimText
    claim: Claim | None = None  # None if it could not be read or stored
    decided: Decided | None = None  # None for that, and for a void


@dataclass
class Submitted:
    readings: list[Reading] = field(default_factory=list)
    copies: dict[str, IO[bytes]] = field(default_factory=dict)  # by the readings' file name
    others: list[list[Reading]] = field(default_factory=list)  # of each file that is no 837, or was refused

    def claims(self, decided: Sequence[Decided], rejections: Iterable[Rejection]) -> Iterator[SubmittedClaim]:
        """Every claim of every file, in order. `decided` and `rejections` are what scoring made of the readings."""
        rejected = {(each.file, each.place) for each in rejections}
        taken: dict[str, dict[int, tuple[Claim, Decided | None]]] = {name: {} for name in self.copies}
        decisions = iter(decided)
        for reading in self.readings:
            for position, claim in zip(reading.positions, reading.claims):
                if not (rejected and (reading.file, f"{reading.unit} {position}") in rejected):
                    taken[reading.file][position] = claim, None if claim.kind == "void" else next(decisions)
        assert next(decisions, None) is None
        for name, copy in self.copies.items():
            copy.seek(0)
            for text in claim_texts(copy):
                given, decision = taken[name].get(text.position, (None, None))
                yield SubmittedClaim(text=text, claim=given, decided=decision)


@contextmanager
def read_837s(
    paths: Iterable[str | Path], column_map: Mapping[str, str] | None = None, readers: Executor | None = None
) -> Iterator[Submitted]:
    """A claim that cannot be read is rejected alone.

    The claims have no control numbers yet: only those that are released will be sent under the file's.
    """
    submitted = Submitted()

    def copied(file: IO[bytes], name: str) -> tuple[IO[bytes], str]:
        while name in submitted.copies:
            name += " (again)"
        copy = submitted.copies[name] = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        shutil.copyfileobj(file, copy)
        copy.seek(0)
        return copy, name

    with ExitStack() as stack:
        every = read_files_on(readers, paths, column_map, claim_by_claim=True, opened=copied)
        for name, group in groupby(every, attrgetter("file")):
            readings = list(group)
            claims = [claim for reading in readings for claim in reading.claims]
            bills = sum(claim.kind not in ANSWERS for claim in claims)
            answers = bills < len(claims) or any(reading.checks or reading.coverages for reading in readings)
            refused = any(not each.place for reading in readings for each in reading.rejections)
            if name in submitted.copies and not (answers or refused):
                for reading in readings:
                    reading.claims = [replace(claim, origin=NO_ORIGIN) for claim in reading.claims]
                submitted.readings += readings
                continue
            if submitted.copies.pop(name, None) and bills:
                readings = [Reading(name, rejections=[Rejection(name, "", "it mixes 837s with other transactions")])]
            submitted.others.append(readings)
        yield submitted
