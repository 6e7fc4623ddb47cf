"""The home's one SQLite file, which all the local stores share."""

import os
import sqlite3
import tempfile
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager
from itertools import chain
from pathlib import Path
from typing import IO

from msgspec import json

from precedent.claims.problems import Damaged, PrecedentError
from precedent.claims.writers.whole import FULL_DISK, sync_folder
from precedent.stores.local.home import DATABASE, entered, is_in_use
from precedent.stores.migrations.tables import FORMAT, change_tables

WAIT_SECONDS = 900  # for another command's write, which may be a year of history

AMONG = "IN (SELECT value FROM json_each(?))"  # its parameter is from `listed`
_ROWS_AT_ONCE = 100
_ADVICE = {
    sqlite3.SQLITE_FULL: FULL_DISK,
    sqlite3.SQLITE_IOERR: "the disk could not be read or written. Check that it is not full",
    sqlite3.SQLITE_NOTADB: "it is not a Precedent database. Run `precedent restore`, or choose another --home",
    sqlite3.SQLITE_CORRUPT: "it is damaged. Run `precedent doctor`",
    sqlite3.SQLITE_BUSY: "another command is still writing to it. Try again when that has finished",
    sqlite3.SQLITE_READONLY: "it cannot be written. Check its owner and permissions",
    sqlite3.SQLITE_CANTOPEN: "it cannot be opened. Check its owner and permissions",
}


class _Explaining:
    """A class, since one claim enters it fifty times, and a generator costs five times as much."""

    def __init__(self, place: Path) -> None:
        self._place = place

    def __enter__(self) -> None:
        pass

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        if isinstance(error, sqlite3.Error) and (code := getattr(error, "sqlite_errorcode", 0) & 0xFF) in _ADVICE:
            kind = Damaged if code in (sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_CORRUPT) else PrecedentError
            raise kind(f"Cannot use {self._place}: {_ADVICE[code]}.") from error


class Database:
    """Safe to share between threads: each gets a connection of its own."""

    def __init__(self, home: Path) -> None:
        self.home = Path(home)
        self.path = self.home / DATABASE
        self._local = threading.local()
        with entered(self.home):
            if not self.path.exists():
                self._create()
            with self.faults():
                (found,) = self.connection.execute("PRAGMA user_version").fetchone()
            if 0 < found < FORMAT:
                with self.lasting() as sql:
                    change_tables(sql)
        if found > FORMAT:
            raise PrecedentError(
                f"{self.path} has format {found}, and this version of Precedent reads format {FORMAT}. Upgrade it."
            )
        if found < 1:
            raise Damaged(f"Cannot use {self.path}: {_ADVICE[sqlite3.SQLITE_NOTADB]}.")

    def _create(self) -> None:
        """Set the file up under another name, so that no other command sees it half made."""
        if is_in_use(self.home):
            raise Damaged(f"{self.path} is missing. Put it back, or run `precedent restore` on a backup.")
        draft = self.path.with_suffix(".new")
        for left in (*self.home.glob(f"{draft.name}*"), *self.home.glob(f"{DATABASE}-*")):
            left.unlink()
        draft.touch(mode=0o600)  # SQLite gives its journal files the same mode
        with self.faults(), closing(sqlite3.connect(draft)) as connection:
            connection.executescript(
                f"PRAGMA page_size = 8192; PRAGMA user_version = {FORMAT}; PRAGMA journal_mode = WAL"
            )
        os.replace(draft, self.path)
        sync_folder(self.home)

    @property
    def connection(self) -> sqlite3.Connection:
        """This thread's connection. Outside `transaction`, each statement commits by itself."""
        connection: sqlite3.Connection | None = getattr(self._local, "connection", None)
        if connection is None:
            with self.faults():
                connection = sqlite3.connect(self.path, timeout=WAIT_SECONDS, isolation_level=None)
                # Deleted content is always overwritten, since an update leaves copies that forgetting must not miss.
                connection.executescript(
                    "PRAGMA synchronous = NORMAL; PRAGMA secure_delete = ON; PRAGMA temp_store = MEMORY;"
                    "PRAGMA cache_size = -49152; PRAGMA journal_size_limit = 100663296;"
                    "PRAGMA wal_autocheckpoint = 8000"  # a checkpoint stalls a claim; at the default, one in 70
                )
            self._local.connection = connection
        return connection

    @contextmanager
    def transaction(self, *, write: bool = True) -> Iterator[sqlite3.Connection]:
        """All or nothing. One inside another is part of it. Without `write`, a steady view that blocks no one."""
        connection = self.connection
        with self.faults():
            if connection.in_transaction:
                yield connection
                return
            connection.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            try:
                yield connection
                connection.commit()
            finally:
                connection.rollback()

    @contextmanager
    def lasting(self) -> Iterator[sqlite3.Connection]:
        """A transaction that a power cut cannot take back, nor any before it. Others are safe from a crash alone."""
        outermost = not self.connection.in_transaction
        if outermost:
            self.connection.execute("PRAGMA synchronous = FULL")
        try:
            with self.transaction() as connection:
                yield connection
        finally:
            if outermost:
                self.connection.execute("PRAGMA synchronous = NORMAL")

    def ensure(self, schema_sql: str) -> None:
        """Run `CREATE ... IF NOT EXISTS` statements. When all is there already, this waits for no writer."""
        statement = ""
        with self.faults():
            for piece in schema_sql.split(";"):
                statement += piece + ";"
                if sqlite3.complete_statement(statement):
                    self.connection.execute(statement)
                    statement = ""

    @contextmanager
    def copied(self, folder: Path) -> Iterator[IO[bytes]]:
        """The file as of one moment, while others go on writing. The copy has no name, so a crash leaves nothing."""
        handle, name = tempfile.mkstemp(dir=folder, prefix=".precedent-copy.")
        with open(handle, "rb") as file:
            with self.faults(folder), closing(sqlite3.connect(name)) as copy:
                try:
                    copy.execute("PRAGMA journal_mode = OFF")
                finally:
                    os.unlink(name)
                self.connection.backup(copy)
            yield file

    def scrub(self) -> None:
        """Empty the write-ahead log, which still holds what was deleted. Call it outside a transaction."""
        with self.faults():
            busy, _, _ = self.connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
        if busy:
            raise PrecedentError(f"Deleted data may remain beside {self.path}: {_ADVICE[sqlite3.SQLITE_BUSY]}.")

    def faults(self, place: Path | None = None) -> "AbstractContextManager[None, None]":
        """Explain the SQLite errors that are about the machine. Any other is a bug, and is left as it is."""
        return _Explaining(place or self.path)

    def close(self) -> None:
        """Close this thread's connection. It opens again on the next use."""
        if connection := self._local.__dict__.pop("connection", None):
            connection.close()


def listed(keys: Iterable[int]) -> str:
    return json.encode(sorted(map(int, keys))).decode()


def insert(sql: sqlite3.Connection, table: str, rows: Sequence[Sequence[object]], on_conflict: str = "") -> None:
    """Within a transaction. Many rows to a statement are quicker than `executemany`."""
    for start in range(0, len(rows), _ROWS_AT_ONCE):
        some = rows[start : start + _ROWS_AT_ONCE]
        marks = ", ".join([f"({', '.join('?' * len(some[0]))})"] * len(some))
        # OR FAIL spares SQLite a journal for each statement. The transaction is what rolls back.
        sql.execute(f"INSERT OR FAIL INTO {table} VALUES {marks} {on_conflict}", list(chain.from_iterable(some)))


def is_open_elsewhere(home: Path) -> bool:
    """Every connection keeps a shared lock on the file, even while it is idle."""
    try:
        with closing(sqlite3.connect(f"{(home / DATABASE).absolute().as_uri()}?mode=rw", timeout=0, uri=True)) as probe:
            probe.executescript("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE; ROLLBACK")
    except sqlite3.Error as error:
        return error.sqlite_errorcode & 0xFF == sqlite3.SQLITE_BUSY
    return False
