"""Zero the unused space inside an SQLite file's pages. It is a program, run with the file's path and seconds to wait.

`secure_delete`, which every release has set, zeroes a deleted row and a freed page. But when SQLite moves rows between
pages, it leaves old copies in the gap between a page's cell pointers and its cells. SQLite never reads that gap, so it
can be zeroed while others read, and a crash leaves the database as it was. VACUUM would rewrite the whole file.
The layout of a page is under "B-tree Pages" in https://sqlite.org/fileformat2.html.

It needs a process of its own, because closing a file drops every lock that its process holds on that file. For the same
reason it never closes its connection. If the calling program has read the file itself, as to copy the home, this one
would seem to be the last connection, and would delete the write-ahead log that the caller still uses.
"""

import mmap
import os
import sqlite3
import struct
import sys
import time
from collections.abc import Iterator

_FILE_HEADER = 100  # bytes, at the start of page 1
_INTERIOR, _LEAF = (2, 5), (10, 13)  # a page's type: of an index, and of a table
_page_header = struct.Struct(">BxxHH").unpack_from  # its type, its number of cells, and where they begin


def wipe(sql: sqlite3.Connection, path: str, wait_seconds: float) -> None:
    with open(path, "r+b") as file:
        _begin_with_no_log(sql, path, wait_seconds)
        (page_size,), (version,) = (sql.execute(f"PRAGMA {x}").fetchone() for x in ("page_size", "user_version"))
        roots = [1, *(page for (page,) in sql.execute("SELECT rootpage FROM sqlite_master WHERE rootpage > 0"))]
        with mmap.mmap(file.fileno(), 0) as pages:
            for start, end in _gaps(pages, page_size, roots):
                if pages[start:end] != (zeros := bytes(end - start)):
                    pages[start:end] = zeros
            pages.flush()
            # Any commit makes other connections drop their cached pages, which they would write back with the old gaps.
            sql.execute(f"PRAGMA user_version = {version}")
            sql.execute("COMMIT")


def _begin_with_no_log(sql: sqlite3.Connection, path: str, wait_seconds: float) -> None:
    """Shut writers out at a moment when every page is in the file itself."""
    give_up_at = time.monotonic() + wait_seconds
    while time.monotonic() < give_up_at:
        sql.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        sql.execute("BEGIN IMMEDIATE")
        if not os.path.getsize(f"{os.path.realpath(path)}-wal"):
            return
        sql.execute("ROLLBACK")
    raise TimeoutError("another command is still writing to it")


def _gaps(pages: mmap.mmap, page_size: int, roots: list[int]) -> Iterator[tuple[int, int]]:
    """Of every page of these trees, by place in the file."""
    to_visit, seen = list(roots), set()
    while to_visit:
        number = to_visit.pop()
        page = (number - 1) * page_size
        header = page + _FILE_HEADER * (number == 1)
        kind, cells, content = _page_header(pages, header)
        pointers = header + (12 if kind in _INTERIOR else 8)
        start, end = pointers + 2 * cells, page + (content or 65536)
        if number < 1 or number in seen or kind not in (*_INTERIOR, *_LEAF) or not start <= end <= page + page_size:
            raise ValueError("it is damaged. Run `precedent doctor`")
        seen.add(number)
        if kind in _INTERIOR:
            children = [header + 8, *(page + cell for cell in struct.unpack_from(f">{cells}H", pages, pointers))]
            to_visit += sorted((int.from_bytes(pages[at : at + 4]) for at in children), reverse=True)
        yield start, end


if __name__ == "__main__":
    database, seconds = sys.argv[1], float(sys.argv[2])
    try:
        connection = sqlite3.connect(database, timeout=seconds, isolation_level=None)
        wipe(connection, database, seconds)
    except (OSError, ValueError, sqlite3.Error, struct.error) as error:
        print(error, file=sys.stderr, flush=True)
        os._exit(1)
    os._exit(0)
