"""Any mix of files, folders and archives, each read by what it holds and not by its name."""

import io
import json
import os
import re
import secrets
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

from precedent.claims.problems import PrecedentError, Rejection
from precedent.claims.readers import limits
from precedent.claims.readers.packing import Allowance, Archive, gunzipped, is_hidden, seekable
from precedent.claims.readers.reading import Arrival, Reading
from precedent.claims.readers.spool import once_all_are_read
from precedent.claims.readers.text import WINDOWS_1252

if TYPE_CHECKING:
    from precedent.claims.readers.fhir import Exports

STANDARD_INPUT = "standard input"
HEAD_BYTES = 1 << 16
_GZIP, _ZIP = b"\x1f\x8b", (b"PK\x03\x04", b"PK\x05\x06")
# An interchange, or a bare group or transaction; but not a table whose first column is ST or ISA.
_X12 = re.compile(r"ISA[^A-Za-z0-9 ][\d ]*(?:[^A-Za-z]|$)|GS([^\w ])(?:H[CPNB]|FA)\1|ST([^\w ])\d{3}\2")
_JSON = re.compile(r'\{\s*(?:["}]|$)|\[\s*(?:[\[\]{]|$)|\[[^\]]*\]\s*$|[^\n]*\n\s*(?:\[\s*)?\{\s*"')


X12Reader = Callable[[IO[bytes], str], Iterator[Reading]]


def read_files(
    paths: Iterable[str | Path], column_map: Mapping[str, str] | None = None, *, x12_reader: X12Reader | None = None
) -> Iterator[Reading]:
    """Every claim in these files and folders; "-" is standard input.

    `column_map` gives, for a field, the table column that holds it. A file that is refused whole gives no claims, and
    one rejection whose place is "". `x12_reader` stands in for `read_x12`.
    """
    batch = _Batch(column_map or {}, x12_reader)
    for path in paths:
        found = batch.stream(sys.stdin.buffer, STANDARD_INPUT) if str(path) == "-" else batch.path(Path(path), set())
        yield from batch.numbered(found)
    yield from batch.numbered(batch.rest())


def read_stream(stream: IO[bytes], name: str, column_map: Mapping[str, str] | None = None) -> Iterator[Reading]:
    """As `read_files`, for one file's bytes. The stream need not be able to seek, and is left open."""
    batch = _Batch(column_map or {})
    yield from batch.numbered(batch.stream(stream, name))
    yield from batch.numbered(batch.rest())


def refusal(name: str, cause: object) -> Reading:
    return Reading(name, rejections=[Rejection(name, "", str(cause))])


def _legible(name: str) -> str:
    return name.encode(errors="replace").decode()


class _Batch:
    """Files read together. Each format's reader is imported when it is first needed."""

    def __init__(self, column_map: Mapping[str, str], x12_reader: X12Reader | None = None) -> None:
        self.column_map, self.x12_reader = column_map, x12_reader
        self.exports: Exports | None = None
        self._arrivals: dict[str, Arrival] = defaultdict(lambda: Arrival(receipt=secrets.randbits(63) or 1))

    def numbered(self, readings: Iterable[Reading]) -> Iterator[Reading]:
        """Each file gets a receipt number of its own, and so does each member of an archive."""
        for reading in readings:
            reading.arrival = self._arrivals[reading.file]
            yield reading

    def path(self, path: Path, seen: set[str]) -> Iterator[Reading]:
        name = _legible(str(path))
        try:
            if not path.is_dir():
                with path.open("rb") as stream:
                    yield from self.stream(stream, name)
            elif (real := os.path.realpath(path)) not in seen:  # a link may lead back up
                given = not seen
                seen.add(real)
                empty = True
                for entry in sorted(path.iterdir()):
                    special = entry.exists() and not (entry.is_file() or entry.is_dir())  # a pipe might never end
                    for reading in () if special or is_hidden(entry.name) else self.path(entry, seen):
                        empty = False
                        yield reading
                if empty and given:
                    yield refusal(name, "the folder holds no files")
        except OSError as error:
            yield refusal(name, f"cannot be read: {error.strerror or 'input error'}")

    def stream(self, stream: IO[bytes], name: str) -> Iterator[Reading]:
        try:
            with seekable(stream) as (file, size):
                yield from self._unpack(file, name, Allowance(size), depth=0)
        except PrecedentError as error:
            yield refusal(name, error)

    def rest(self) -> Iterable[Reading]:
        """FHIR claims that were waiting for the other files of their export."""
        return self.exports.rest() if self.exports else ()

    def _unpack(self, file: IO[bytes], name: str, room: Allowance, depth: int) -> Iterator[Reading]:
        head = file.read(HEAD_BYTES)
        file.seek(0)
        if not head.startswith((_GZIP, *_ZIP)):
            yield from self._content(file, head, name)
        elif depth == limits.ARCHIVE_DEPTH:
            raise PrecedentError(f"archives are nested deeper than the limit of {limits.ARCHIVE_DEPTH}")
        elif head.startswith(_GZIP):
            with gunzipped(file, room) as inner:
                yield from self._unpack(inner, name, room, depth + 1)
        elif "xl/workbook.xml" in (archive := Archive(file, room)).names:
            from precedent.claims.readers.table.workbook import read_workbook

            yield from read_workbook(file, archive, name, self.column_map)
        else:
            for member in archive.members():
                try:
                    with archive.unpacked(member) as inner:
                        yield from self._unpack(inner, f"{name}/{member.filename}", room, depth + 1)
                except PrecedentError as error:
                    yield refusal(f"{name}/{member.filename}", error)

    def _content(self, file: IO[bytes], head: bytes, name: str) -> Iterator[Reading]:
        encoding = json.detect_encoding(head)
        start = head.decode(encoding, "replace").lstrip(" \t\r\n\ufeff\xa0")
        if _X12.match(start[:200].replace("\r", "").replace("\n", "")):
            from precedent.claims.readers.x12 import read_x12

            if not encoding.startswith("utf-8"):
                raise PrecedentError("this X12 file was saved as UTF-16: save it as UTF-8 or ANSI")
            return once_all_are_read((self.x12_reader or read_x12)(file, name))
        if _JSON.match(start):
            return once_all_are_read(self._json(file, encoding, name))
        if head.startswith(b"PAR1"):
            from precedent.claims.readers.frames import read_parquet

            return read_parquet(file, name, self.column_map)
        if head.startswith(b"\xd0\xcf\x11\xe0"):
            raise PrecedentError("this is an old or password-protected Office file: save it as .xlsx or .csv")
        if not start and len(head) < HEAD_BYTES:
            raise PrecedentError("the file is empty")
        if start.rstrip("\0")[:4096].count("\0") > 3 or start.startswith(("%PDF", "<", "\0")):
            raise PrecedentError("this is not a claim file: X12, FHIR or other JSON, CSV, Excel or Parquet")
        from precedent.claims.readers.table.delimited import read_delimited

        return read_delimited(file, encoding, name, self.column_map)

    def _json(self, file: IO[bytes], encoding: str, name: str) -> Iterator[Reading]:
        from precedent.claims.readers.json_files import read_json

        text = io.TextIOWrapper(file, encoding, WINDOWS_1252)
        try:
            yield from read_json(text, name, self.column_map, self._fhir)
        finally:
            text.detach()

    def _fhir(self, resources: Iterable[Any], name: str) -> Iterable[Reading]:
        from precedent.claims.readers.fhir import Exports

        self.exports = self.exports or Exports()
        yield from self.exports.read(resources, name)
        yield Reading(name)  # the file has been seen, even if its claims are waiting
