"""Add published tables to a home, from files, folders and https addresses."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from msgspec import structs

from precedent.claims.problems import PrecedentError, Rejection
from precedent.claims.readers import limits
from precedent.claims.readers.packing import is_hidden
from precedent.reference.editions import Edition, Period, TableName
from precedent.reference.importers.code_pairs import PARTS, joined
from precedent.reference.importers.downloads import is_companion, tables_in
from precedent.reference.importers.fetching import MAX_BYTES, fetch, is_address, name_in
from precedent.reference.importers.published import Imported
from precedent.reference.packing import Arrays
from precedent.service.reference import open_reference
from precedent.stores.interface import Stores


@dataclass
class Loaded:
    added: list[Edition] = field(default_factory=list)
    unchanged: list[Edition] = field(default_factory=list)
    refused: list[Rejection] = field(default_factory=list)


def add_tables(stores: Stores, sources: Iterable[str], *, period: Period | None = None) -> Loaded:
    """A file that is refused changes nothing, and the others are loaded.

    `period` dates the tables that give no date. Only if all give one is it taken as a correction of theirs.
    """
    loaded, found = Loaded(), []
    for source in _files(sources):
        try:
            found += tables_in(*_contents(source))
        except PrecedentError as error:
            loaded.refused.append(Rejection(source, "", str(error)))
    if not found:
        return loaded
    if all(table.period for table in found):
        found = [replace(table, period=period or table.period) for table in found]
    else:
        found = [replace(table, period=table.period or period) for table in found]
    with stores.reference.artifacts.writing():
        stored = open_reference(stores).editions
        editions = {(x.table, x.edition().key): (x.edition(), x.arrays) for x in found if x.part is None}
        for parts in _sets_of_parts(found):
            edition, arrays = _joined(stores, parts, stored)
            editions[edition.table, edition.key] = edition, arrays
        same = {(x.table, x.period, x.digest, x.missing_parts) for x in stored}
        for _, (x, _) in sorted(editions.items()):
            unchanged = (x.table, x.period, x.digest, x.missing_parts) in same
            (loaded.unchanged if unchanged else loaded.added).append(x)
        # An unchanged one is written too, which mends a stored copy that was damaged.
        dated = {(x.table, x.digest) for x, _ in editions.values() if x.period}
        now_dated = [x for x in stored if not x.period and (x.table, x.digest) in dated]
        stores.reference.change(add=dict(editions.values()), remove=now_dated)
    return loaded


def _files(sources: Iterable[str]) -> Iterator[str]:
    for source in sources:
        if is_address(source) or not (folder := Path(source)).is_dir():
            yield source
            continue
        inside = [
            str(path)
            for path in sorted(folder.rglob("*"))
            if path.is_file() and not any(map(is_hidden, path.relative_to(folder).parts))
            if path.suffix.lower() == ".zip" or not is_companion(path.name)
        ]
        yield from inside or [source]


def _contents(source: str) -> tuple[str, bytes]:
    if is_address(source):
        return name_in(source), fetch(source)
    if (path := Path(source)).is_dir():
        raise PrecedentError("the folder holds no table")
    try:
        if path.stat().st_size > MAX_BYTES:
            raise limits.too_large("it", MAX_BYTES, "No published table is that large")
        return path.name, path.read_bytes()
    except OSError as error:
        raise PrecedentError(f"it cannot be read ({error.strerror})") from None


def _sets_of_parts(found: list[Imported]) -> list[list[Imported]]:
    """Parts that are dated by their latest rows may differ in date. They are one edition unless a part repeats."""
    by_table: dict[TableName, dict[Period | None, list[Imported]]] = defaultdict(lambda: defaultdict(list))
    for table in found:
        if table.part is not None:
            by_table[table.table][table.period].append(table)
    sets: list[list[Imported]] = []
    for by_period in by_table.values():
        parts = [part for each in by_period.values() for part in each]
        if any(part.dated_by_name for part in parts) or len({part.part for part in parts}) < len(parts):
            sets += by_period.values()
        else:
            sets.append(parts)
    return sets


def _joined(stores: Stores, parts: list[Imported], stored: tuple[Edition, ...]) -> tuple[Edition, Arrays]:
    """With the parts of the same edition that were added before."""
    latest = max(parts, key=lambda part: part.edition().key)
    missing = set(range(1, PARTS + 1)).difference(part.part for part in parts)
    pieces, files = [part.arrays for part in parts], {part.file for part in parts}
    if missing and (earlier := next((x for x in stored if (x.table, x.period) == (latest.table, latest.period)), None)):
        pieces.insert(0, stores.reference.arrays(earlier))
        missing, files = missing.intersection(earlier.missing_parts), files.union(earlier.files)
    arrays = joined(pieces)
    edition = replace(latest, arrays=arrays, rows=len(arrays["keys"])).edition()
    return structs.replace(edition, files=tuple(sorted(files)), missing_parts=tuple(sorted(missing))), arrays
