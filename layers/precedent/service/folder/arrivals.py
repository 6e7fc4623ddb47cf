"""Which files have finished arriving."""

import gzip
import re
import time
import zipfile
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Literal

from precedent.claims.readers import limits
from precedent.claims.readers.packing import is_hidden
from precedent.service.folder.layout import HISTORY

PATIENCE_SECONDS = 300.0  # for a file that is plainly cut short
CLOSED_SHARE = 0.25  # of the wait, for a file with a trailer: another interchange could still follow it
_UNFINISHED = (".part", ".partial", ".filepart", ".tmp", ".crdownload")
_GZIP, _HEAD_BYTES = b"\x1f\x8b", 4096
_837 = re.compile(rb"ST\W837\W")
_TRAILER = re.compile(rb"IEA\W\s*\d+\W\s*\d+\W*$")
Ending = Literal["closed", "cut_short", "unknown"]


def is_in_transit(name: str) -> bool:
    return is_hidden(name) or name.lower().endswith(_UNFINISHED)


class Arrivals:
    """It goes by what it has seen change, since a copy may carry an old date."""

    def __init__(self, folder: Path, settle_seconds: float) -> None:
        self._folder, self._settle = folder, settle_seconds
        self._seen: dict[Path, tuple[tuple[int, int], float, Ending]] = {}  # size and date; since when

    def settle(self) -> None:
        """Wait long enough to tell which of the files that are there now are whole."""
        self.whole()
        time.sleep(self._settle if self._seen else 0)

    def whole(self) -> list[Path]:
        """History first, then by name."""
        now, seen = time.monotonic(), {}
        for path in (*sorted((self._folder / HISTORY).iterdir()), *sorted(self._folder.iterdir())):
            try:
                if path.is_file() and not is_in_transit(path.name):
                    state, before = ((stat := path.stat()).st_size, stat.st_mtime_ns), self._seen.get(path)
                    seen[path] = before if before and before[0] == state else (state, now, _ending(path))
            except FileNotFoundError:
                continue
        self._seen = seen
        return [
            path
            for path, (_, since, ending) in seen.items()
            if now - since >= self._settle * (CLOSED_SHARE if ending == "closed" else 1)
            and not (ending == "cut_short" and _changed_lately(path))
        ]


def _changed_lately(path: Path) -> bool:
    with suppress(FileNotFoundError):
        return time.time() - path.stat().st_ctime < PATIENCE_SECONDS
    return True


def may_hold_837s(path: Path) -> bool:
    """By its first bytes. An archive of several files may hold anything."""
    try:
        with path.open("rb") as file:
            head = file.read(_HEAD_BYTES)
        if head.startswith(_GZIP):
            head = zlib.decompressobj(zlib.MAX_WBITS | 16).decompress(head, _HEAD_BYTES)
    except (OSError, zlib.error):
        return False
    return head.startswith(b"PK") or bool(_837.search(head))


def _ending(path: Path) -> Ending:
    try:
        with path.open("rb") as file:
            head = file.read(16)
            if head.startswith(_GZIP):
                file.seek(0)
                with gzip.open(file) as unpacked:  # no further than the reader would go
                    unpacked.seek(min(path.stat().st_size * limits.PACKING_RATIO, limits.FILE_BYTES))
                return "closed"
            if head.startswith(b"PK"):
                return "closed" if zipfile.is_zipfile(file) else "cut_short"
            if b"ISA" in head[:8] and not head[head.index(b"ISA") + 3 :][:1].isalnum():
                file.seek(max(path.stat().st_size - 4096, 0))
                return "closed" if _TRAILER.search(file.read().translate(None, b"\r\n")) else "cut_short"
            return "unknown" if head else "cut_short"
    except (EOFError, PermissionError):
        return "cut_short"
    except (gzip.BadGzipFile, zlib.error):
        return "unknown"
