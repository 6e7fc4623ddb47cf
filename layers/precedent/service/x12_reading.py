"""As `read_files`, with the X12 files read by an executor's workers."""

import io
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import groupby, tee
from pathlib import Path
from typing import IO, cast

from msgspec import msgpack

from precedent.claims.problems import PrecedentError
from precedent.claims.readers.files import read_files, refusal
from precedent.claims.readers.reading import Reading
from precedent.service.executor import Executor
from precedent.stores.interface import Stores

LARGEST_HANDED_OVER = 4 << 20  # bytes; a dozen files, and their claims, are in memory at once
_readings = msgpack.Decoder(list[Reading]).decode


@dataclass
class _Unread(Reading):
    content: bytes = b""
    claim_by_claim: bool = False


def read_files_on(
    executor: Executor | None,
    paths: Iterable[str | Path],
    column_map: Mapping[str, str] | None = None,
    *,
    claim_by_claim: bool = False,
    opened: Callable[[IO[bytes], str], tuple[IO[bytes], str]] = lambda file, name: (file, name),
) -> Iterator[Reading]:
    """With no executor, this process reads them. `opened` sees each X12 file and its name first, and may swap them."""
    reader = _put_off if executor else _read_here
    readings = read_files(paths, column_map, x12_reader=lambda *x: reader(*opened(*x), claim_by_claim=claim_by_claim))
    return _read_by_workers(readings, executor) if executor else readings


def _read_here(file: IO[bytes], name: str, *, claim_by_claim: bool) -> Iterator[Reading]:
    from precedent.claims.readers.x12 import read_x12  # as in `read_files`, only once an X12 file has come

    return read_x12(file, name, claim_by_claim=claim_by_claim)


def _put_off(file: IO[bytes], name: str, *, claim_by_claim: bool = False) -> Iterator[Reading]:
    if len(content := file.read(LARGEST_HANDED_OVER + 1)) <= LARGEST_HANDED_OVER:
        return iter([_Unread(name, content=content, claim_by_claim=claim_by_claim)])
    file.seek(0)
    return _read_here(file, name, claim_by_claim=claim_by_claim)


def _read_by_workers(readings: Iterable[Reading], executor: Executor) -> Iterator[Reading]:
    for is_unread, group in groupby(readings, lambda reading: isinstance(reading, _Unread)):
        if not is_unread:
            yield from group
            continue
        sent, awaited = tee(cast(Iterator[_Unread], group))
        for packed, unread in zip(executor.map(_read, sent), awaited, strict=True):
            for reading in _readings(packed):
                reading.arrival = unread.arrival
                yield reading


def _read(_: Stores, unread: _Unread) -> bytes:
    try:
        readings = list(_read_here(io.BytesIO(unread.content), unread.file, claim_by_claim=unread.claim_by_claim))
    except PrecedentError as error:
        readings = [refusal(unread.file, error)]
    return msgpack.encode(readings)
