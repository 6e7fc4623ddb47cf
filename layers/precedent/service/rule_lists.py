"""A payer's spreadsheet of the codes that need authorization, or of the diagnoses that it covers."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Literal

from precedent.claims.problems import PrecedentError
from precedent.claims.readers.fields import procedure_code
from precedent.claims.readers.limits import MB, too_large
from precedent.edits.drafting import procedure_codes, split_codes
from precedent.edits.user_rule import Covered
from precedent.reference.importers.published import HEADER_ROWS, Row
from precedent.reference.importers.spreadsheets import sheets_in

ListKind = Literal["authorization", "diagnoses"]

MAX_BYTES, MAX_PAIRS = 20 * MB, 200_000
_MOST_WARNINGS = 20
_CODE = r"(?:\d{4}[\dA-Z]|[A-V]\d{4})"
_PROCEDURE = re.compile(rf"{_CODE}(?:[-–]{_CODE})?|\d{{3,4}}")  # a spreadsheet drops an anesthesia code's zeros
_DIAGNOSIS = re.compile(r"([A-Z]\d[\dA-Z])\.?([\dA-Z]{0,4})")
_PROCEDURE_HEADING = re.compile(r"(?i)cpt|hcpcs|proc|service code|^codes?$")
_DIAGNOSIS_HEADING = re.compile(r"(?i)icd|diagnos|\bdx")
_ANSWER_HEADING = re.compile(r"(?i)auth|\bpa\b|precert|required|covered")
_NO = re.compile(r"(?i)(?:no?|false|not required|not covered|non-?covered|no (?:prior )?(?:auth|pa\b).*)\.?")
_YES = re.compile(r"(?i)y|yes|true|x|required|covered")


@dataclass
class CodeList:
    reason: str
    codes: list[str] = field(default_factory=list)
    covered: list[Covered] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def read_list(data: bytes, kind: ListKind, codes: Sequence[str] = ()) -> CodeList:
    """`codes` are added to a list of those that need authorization, and are the procedures for a list of diagnoses."""
    if len(data) > MAX_BYTES:
        raise too_large("The list", MAX_BYTES)
    if kind == "diagnoses":
        return _covered_list(data, procedure_codes(codes))
    listed = _authorization_list(data)
    listed.codes += codes
    return listed


def _authorization_list(data: bytes) -> CodeList:
    listed = CodeList("no_prior_auth")
    for rows in _tables(data, listed, (_PROCEDURE_HEADING,)):
        listed.codes += [code for number, (cell,) in rows for code in _procedures(cell, number, listed)]
    if not listed.codes:
        raise PrecedentError("The file lists no procedure codes. Head their column CPT, HCPCS or Code.")
    listed.codes = list(dict.fromkeys(listed.codes))
    return listed


def _covered_list(data: bytes, codes: tuple[str, ...]) -> CodeList:
    """With no `codes`, each row names its procedure, or follows one that does."""
    listed, pairs = CodeList("medical_necessity"), 0
    by_code: dict[str, set[str]] = {}
    for rows in _tables(data, listed, (_DIAGNOSIS_HEADING,) if codes else (_DIAGNOSIS_HEADING, _PROCEDURE_HEADING)):
        current, named = codes, [bool(cells[-1]) for _, cells in rows]
        if not codes and 1 < sum(named) < len(named) and all(named[: sum(named)]):
            raise PrecedentError("The procedures and diagnoses may be two separate lists. Give the codes yourself.")
        for number, cells in rows:
            if not codes and cells[1]:
                current = procedure_codes(_procedures(cells[1], number, listed))
            diagnoses = _diagnoses(cells[0], number, listed)
            if diagnoses and not current and not cells[-1]:
                _warn(listed, f"Row {number:,} was left out: neither it nor a row above it names a procedure.")
            if (pairs := pairs + len(current) * len(diagnoses)) > MAX_PAIRS:
                raise PrecedentError(f"A rule may hold {MAX_PAIRS:,} pairs of procedure and diagnosis. Split the list.")
            for code in current if diagnoses else ():
                by_code.setdefault(code, set()).update(diagnoses)
    if not by_code:
        raise PrecedentError(
            "The file lists no diagnoses for any procedure. Head the columns ICD-10 and CPT, or give the codes."
        )
    sharing: dict[tuple[str, ...], list[str]] = {}
    for code in sorted(by_code):
        sharing.setdefault(tuple(sorted(by_code[code])), []).append(code)
    listed.covered = [Covered(tuple(procedures), diagnoses) for diagnoses, procedures in sharing.items()]
    return listed


def _tables(data: bytes, listed: CodeList, headings: tuple[re.Pattern[str], ...]) -> Iterator[list[tuple[int, Row]]]:
    """For each sheet, its rows' numbers and their cells under these headings, less the rows that say no."""
    for sheet in sheets_in(data):
        header, columns = _header(sheet, headings)
        if not columns:
            continue
        width = max(map(len, sheet))
        rows = [(number, row + [""] * (width - len(row))) for number, row in enumerate(sheet[header + 1 :], header + 2)]
        answers = [
            at
            for at, title in enumerate(sheet[header] if header >= 0 else ())
            if at not in columns and _ANSWER_HEADING.search(title)
            if any(_NO.fullmatch(row[at]) or _YES.fullmatch(row[at]) for _, row in rows)
        ]
        if len(answers) > 1:
            raise PrecedentError(
                "Several columns say yes or no, perhaps one for each plan. Leave only the one that applies."
            )
        for at in answers:  # a column that never says no marks the rows that it means, and leaves the rest blank
            marks = not any(_NO.fullmatch(row[at]) for _, row in rows)
            wanted = [(number, row) for number, row in rows if not _NO.fullmatch(row[at]) and (row[at] or not marks)]
            if left_out := sum(bool(row[columns[0]]) for _, row in rows) - sum(
                bool(row[columns[0]]) for _, row in wanted
            ):
                listed.warnings.append(
                    f'Rows left out, since "{sheet[header][at][:40]}" does not say yes: {left_out:,}.'
                )
            rows = wanted
        yield [(number, cells) for number, row in rows if any(cells := [row[at] for at in columns])]


def _header(sheet: list[Row], headings: tuple[re.Pattern[str], ...]) -> tuple[int, list[int]]:
    """The last row above the codes that has each heading, and their columns. A bare column of codes needs none."""
    kinds = [_DIAGNOSIS if heading is _DIAGNOSIS_HEADING else _PROCEDURE for heading in headings]
    for place, row in enumerate(sheet[:HEADER_ROWS]):
        columns: list[int] = []
        for heading, kind in zip(headings, kinds):
            fitting = (
                at for at, title in enumerate(row) if len(title) < 40 and heading.search(title) and at not in columns
            )
            columns += islice((at for at in fitting if _holds(kind, sheet[place + 1 : place + 4], at)), 1)
        if len(columns) == len(headings) and not any(_holds(kinds[0], [each], columns[0]) for each in sheet[:place]):
            return place, columns
    return -1, [0] if len(headings) == 1 and _holds(kinds[0], sheet[:HEADER_ROWS], 0) else []


def _holds(kind: re.Pattern[str], rows: list[Row], column: int) -> bool:
    cells = (split_codes(row[column]) for row in rows if len(row) > column)
    return any(codes and (kind.fullmatch(codes[0]) or kind.fullmatch(codes[0].partition("-")[0])) for codes in cells)


def _procedures(cell: str, number: int, listed: CodeList) -> list[str]:
    codes = [code.rstrip("*†") for code in split_codes(cell)]  # such a mark points to a footnote
    if all(_PROCEDURE.fullmatch(code) and len(procedure_code(code)) >= 5 for code in codes):
        return [procedure_code(code) for code in codes]
    _left_out(cell, number, listed)
    return []


def _diagnoses(cell: str, number: int, listed: CodeList) -> list[str]:
    """A category stands for all the codes in it, and so does one written as E11.- or E11.*."""
    values = []
    for text in split_codes(cell):
        ends = [_DIAGNOSIS.fullmatch(each) for each in re.split("[-–]", text.rstrip("-–*"))]
        if len(ends) > 2 or not all(ends):
            _left_out(cell, number, listed)
            return []
        codes = [each[1] + each[2] for each in ends if each]
        values.append("..".join(codes) if len(codes) == 2 else f"{codes[0]}*")
    return values


def _left_out(cell: str, number: int, listed: CodeList) -> None:
    _warn(listed, f"Row {number:,} was left out: {cell[:40]!r} is not a code.")


def _warn(listed: CodeList, warning: str) -> None:
    if len(listed.warnings) <= _MOST_WARNINGS:
        listed.warnings.append(warning if len(listed.warnings) < _MOST_WARNINGS else "More rows were left out.")
