"""Any files that we read, as one table or one file of JSON claims."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, count
from pathlib import Path

import msgspec

from precedent.claims.claim import DECIDED, Claim
from precedent.claims.problems import PrecedentError
from precedent.claims.readers.files import STANDARD_INPUT, read_files
from precedent.claims.readers.reading import Reading
from precedent.claims.readers.spool import once_all_are_read
from precedent.claims.totals import status_of
from precedent.claims.writers.json_claims import claim_to_json
from precedent.claims.writers.rows import COLUMNS, claim_to_rows
from precedent.claims.writers.table import write_table
from precedent.claims.writers.whole import STANDARD_OUTPUT, refuse_to_overwrite, whole_or_nothing
from precedent.ledger.facts import ANSWERS

TABLES = (".csv", ".xlsx")
JSON_LINES = (".jsonl", ".ndjson")


@dataclass
class Conversion:
    claims: int = 0
    lines: int = 0
    outcomes: int = 0  # claims written that the payer has decided
    joined: int = 0  # remittances given to their claims
    unjoined: int = 0  # remittances written on their own
    rejected: int = 0  # claims
    refused: int = 0  # whole files
    for_learning: bool = False  # some file was a 277, 999 or 271
    ignored_columns: list[str] = field(default_factory=list)


def convert(
    paths: Sequence[str | Path],
    out: str | Path,
    column_map: Mapping[str, str] | None = None,
    report: Callable[[Reading], None] = lambda reading: None,
) -> Conversion:
    """One file is streamed, every claim in its order. Among several, remittances are joined to their claims."""
    out = Path(out)
    _check_output(paths, out)
    summary = Conversion()
    readings = _tallied(read_files(paths, column_map), summary, report)
    claims = _counted(_joined(readings, paths, summary), summary)
    if out.suffix.lower() in TABLES:
        write_table(out, COLUMNS, chain.from_iterable(map(claim_to_rows, claims, count(1))))
    else:
        encode = msgspec.json.Encoder().encode
        with whole_or_nothing(out) as file:
            file.writelines(encode(claim_to_json(claim)) + b"\n" for claim in claims)
    return summary


def _check_output(paths: Sequence[str | Path], out: Path) -> None:
    if str(out) in STANDARD_OUTPUT or (out.exists() and not out.is_file()):
        return
    if out.suffix.lower() not in TABLES + JSON_LINES:
        raise PrecedentError(f"Cannot tell which format to write to {out}: end its name in .csv, .xlsx or .jsonl.")
    refuse_to_overwrite(out, paths)


def _tallied(readings: Iterable[Reading], summary: Conversion, report: Callable[[Reading], None]) -> Iterator[Reading]:
    for reading in readings:
        report(reading)
        refused = sum(not rejection.place for rejection in reading.rejections)
        summary.refused += refused
        summary.for_learning = summary.for_learning or reading.has_responses
        summary.rejected += len(reading.rejections) - refused
        summary.ignored_columns = list(dict.fromkeys(summary.ignored_columns + reading.ignored_columns))
        yield reading


def _joined(readings: Iterator[Reading], paths: Sequence[str | Path], summary: Conversion) -> Iterable[Claim]:
    """Only a join holds every claim in memory, and only claims and remittances from several files need one."""
    first = next(readings, Reading(""))
    readings = chain([first], readings)
    files: set[str] = set()
    kinds: set[bool] = set()

    def noted(reading: Reading) -> Reading:
        files.add(reading.file)
        kinds.update(claim.kind in ANSWERS for claim in reading.claims)
        return reading

    if len(paths) > 1 or first.file not in (str(Path(paths[0])), STANDARD_INPUT):  # a folder or an archive
        readings = once_all_are_read(map(noted, readings))
        readings = chain([next(readings)], readings)
    claims = chain.from_iterable(reading.claims for reading in readings)
    if len(files) < 2 or len(kinds) < 2:
        return claims
    from precedent.ledger.join import join

    joined = join(claims)
    summary.joined = joined.joined
    return joined.claims


def _counted(claims: Iterable[Claim], summary: Conversion) -> Iterator[Claim]:
    acknowledgments = 0
    for claim in claims:
        acknowledgments += claim.kind == "acknowledgment"
        summary.claims += 1
        summary.lines += len(claim.lines)
        summary.outcomes += status_of(claim) in DECIDED
        summary.unjoined += claim.kind in ANSWERS
        yield claim
    if not summary.claims and (summary.rejected or summary.refused):
        raise PrecedentError("No claim could be read, so nothing was written.")
    if summary.claims == acknowledgments and summary.for_learning:
        raise PrecedentError("These files hold acknowledgments or eligibility responses, and no claims: use `learn`.")
