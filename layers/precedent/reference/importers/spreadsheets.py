"""The cells of a spreadsheet that a payer sent, or that someone typed: a fee schedule, or a list of codes."""

import csv
import io
import re
from itertools import islice

from precedent.claims.problems import PrecedentError
from precedent.claims.readers.packing import Allowance, Archive
from precedent.reference.importers.published import PublishedFile, Row

_WHOLE_NUMBER = re.compile(r"(\d+)\.0")  # as a data frame writes a code in a column that has blanks


def sheets_in(data: bytes) -> list[list[Row]]:
    """Each visible sheet of a workbook, or the one table of a text file."""
    if data.startswith((b"\xd0\xcf\x11\xe0", b"%PDF")):
        raise PrecedentError("This is a PDF, or an old or password-protected Office file. Save it as .xlsx or .csv.")
    if data.startswith(b"PK"):
        from precedent.claims.readers.sheets import sheets_of  # a server should not load it to start

        sheets = sheets_of(io.BytesIO(data), Archive(io.BytesIO(data), Allowance(len(data))))
        return [list(PublishedFile(("",), b"", sheet).rows()) for sheet in sheets]
    text = io.StringIO(PublishedFile(("",), data).text, newline="")
    first_lines = list(islice(text, 200))
    delimiter = max(",\t;|", key=lambda mark: sum(mark in line for line in first_lines))
    text.seek(0)
    try:
        rows = csv.reader(text, delimiter=delimiter, skipinitialspace=True)
        return [[[_plain(cell) for cell in row] for row in rows]]
    except csv.Error:
        raise PrecedentError("This cannot be read as a table. Save it as .xlsx or .csv.") from None


def _plain(cell: str) -> str:
    cell = cell.strip().strip("\x1a")
    return found[1] if (found := _WHOLE_NUMBER.fullmatch(cell)) else cell
