"""Documents in SQLite. A write is lasting, since what an old pointer named is removed as soon as it has moved."""

from contextlib import AbstractContextManager

from precedent.stores.documents import Change, Documents
from precedent.stores.local.database import Database

_SCHEMA = "CREATE TABLE IF NOT EXISTS documents (kind TEXT, name TEXT, body BLOB NOT NULL, PRIMARY KEY (kind, name))"


class SqliteDocuments(Documents):
    def __init__(self, db: Database) -> None:
        self._db = db
        db.ensure(_SCHEMA)

    def lock(self, name: str) -> AbstractContextManager[object]:
        from filelock import FileLock  # it is slow to import, and scoring takes no lock

        return FileLock(self._db.home / f"{name}.lock", mode=0o600)

    def get(self, kind: str, name: str) -> bytes | None:
        with self._db.faults():
            query = "SELECT body FROM documents WHERE kind = ? AND name = ?"
            rows = self._db.connection.execute(query, (kind, name)).fetchall()
        return rows[0][0] if rows else None

    def put(self, kind: str, name: str, body: bytes) -> None:
        with self._db.lasting() as sql:
            sql.execute("REPLACE INTO documents VALUES (?, ?, ?)", (kind, name, body))

    def update(self, kind: str, name: str, change: Change) -> bytes | None:
        with self._db.lasting():
            old = self.get(kind, name)
            if (new := change(old)) is None:
                self.remove(kind, name)
            elif new != old:
                self.put(kind, name, new)
        return new

    def remove(self, kind: str, name: str) -> bool:
        with self._db.lasting() as sql:
            return sql.execute("DELETE FROM documents WHERE kind = ? AND name = ?", (kind, name)).rowcount > 0

    def first_names(self, kind: str, count: int) -> list[str]:
        with self._db.faults():
            query = "SELECT name FROM documents WHERE kind = ? ORDER BY 1 LIMIT ?"
            return [name for (name,) in self._db.connection.execute(query, (kind, min(count, 2**63 - 1)))]

    def all(self, kind: str) -> dict[str, bytes]:
        with self._db.faults():
            return dict(
                self._db.connection.execute("SELECT name, body FROM documents WHERE kind = ? ORDER BY 1", (kind,))
            )
