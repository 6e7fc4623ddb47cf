"""Documents in DynamoDB, a partition for each kind.

Scoring asks for the pointer, the settings and the rules several times in each call. They share a partition, which is
read in one query and trusted for a second, as are a few single documents. The writer reads them afresh when it wins the
lease.
"""

import secrets
import time
from collections.abc import Iterable

from precedent.stores.aws.dynamo import PART_BYTES, DynamoTable, Item, item, key_in
from precedent.stores.aws.layout import SORT
from precedent.stores.aws.lease import Lease
from precedent.stores.aws.retrying import CONTENDED_TRIES, tries
from precedent.stores.documents import Change, Documents
from precedent.stores.encoding import Unpacker, pack

FRESH_SECONDS = 1.0
_FOR_SCORING = ("live", "settings", "rule")
_SCORING = "scoring"
_SINGLE = {  # scoring asks for these too
    *(("costs", "live"), ("costs", "changed"), ("costs", "reviewed")),
    *(("reference", "catalog"), ("forgetting", "unmet")),
}
_decode = Unpacker(bytes, "document")
_LOCK_WAIT = 60  # seconds


class DynamoDocuments(Documents):
    _expired_at = 0.0  # shared, so that a process sees its own writes whichever of its stores made them

    def __init__(self, table: DynamoTable, writer_wait: float) -> None:
        self._table = table
        self._cached: tuple[float, dict[str, bytes]] = -FRESH_SECONDS, {}
        self._single: dict[tuple[str, str], tuple[float, bytes | None]] = {}
        self.lease = Lease(table, writer_wait, self.expire)

    def lock(self, name: str) -> Lease:
        return Lease(self._table, _LOCK_WAIT, self.expire, name=name)

    def expire(self) -> None:
        """Make the next read a fresh one."""
        DynamoDocuments._expired_at = time.monotonic()

    def get(self, kind: str, name: str) -> bytes | None:
        if kind in _FOR_SCORING:
            return self._for_scoring().get(f"{kind}/{name}")
        if (cached := self._single.get((kind, name))) and self._is_fresh(cached[0]):
            return cached[1]
        now = time.monotonic()
        _, body = self._whole(self._table.get(_key(kind, name)))
        if (kind, name) in _SINGLE:
            self._single[kind, name] = now, body
        return body

    def all(self, kind: str) -> dict[str, bytes]:
        bodies = self._for_scoring() if kind in _FOR_SCORING else self._bodies(self._table.query(_partition(kind)))
        return {name.removeprefix(f"{kind}/"): body for name, body in bodies.items() if name.startswith(f"{kind}/")}

    def put(self, kind: str, name: str, body: bytes) -> None:
        stored = self._first_item(kind, name, body)
        answer = self._table.client.put_item(TableName=self._table.name, Item=stored, ReturnValues="ALL_OLD")
        old = answer.get("Attributes", {})
        self._replaced(kind, name, {} if old.get("rest") == stored.get("rest") else old)  # a resent put replaces itself

    def update(self, kind: str, name: str, change: Change) -> bytes | None:
        for _ in tries("changing a document that others keep changing", CONTENDED_TRIES):
            found, old = self._whole(self._table.get(_key(kind, name)))
            if (new := change(old)) == old:
                break
            stored = None if new is None else self._first_item(kind, name, new)
            done = self._table.replace(found, stored)
            self._replaced(kind, name, (found if done else stored) or {})
            if done:
                break
        return new

    def remove(self, kind: str, name: str) -> bool:
        answer = self._table.client.delete_item(
            TableName=self._table.name, Key=_key(kind, name), ReturnValues="ALL_OLD"
        )
        self._replaced(kind, name, old := answer.get("Attributes", {}))
        return bool(old)

    def _is_fresh(self, read_at: float) -> bool:
        return time.monotonic() - read_at < FRESH_SECONDS and read_at > self._expired_at

    def _replaced(self, kind: str, name: str, old: Item) -> None:
        if kind in _FOR_SCORING or (kind, name) in _SINGLE:
            self.expire()
        for part in list(self._table.query(old["rest"]["S"])) if "rest" in old else ():
            self._table.client.delete_item(TableName=self._table.name, Key=key_in(part))

    def _for_scoring(self) -> dict[str, bytes]:
        now, (read_at, bodies) = time.monotonic(), self._cached
        if not self._is_fresh(read_at):
            bodies = self._bodies(self._table.query(_SCORING))
            if any(name.startswith("live/") for name in bodies):  # the first model is seen the moment it is there
                self._cached = now, bodies
        return bodies

    def _bodies(self, items: Iterable[Item]) -> dict[str, bytes]:
        return {each[SORT]["S"]: body for each in items if (body := self._whole(each)[1]) is not None}

    def _whole(self, first: Item | None) -> tuple[Item | None, bytes | None]:
        """A document's first item and its body. If it is replaced while its parts are read, the new one's."""
        for attempt in tries("reading a document that keeps changing"):
            if not (found := self._table.get(key_in(first)) if first and attempt else first):
                break
            rest = list(self._table.query(found["rest"]["S"])) if "rest" in found else []
            if "rest" not in found or len(rest) == int(found["parts"]["N"]):
                return found, _decode(b"".join(part["body"]["B"] for part in (found, *rest)))
        return None, None

    def _first_item(self, kind: str, name: str, body: bytes) -> Item:
        """The item that is left to write, once the rest of a large document has been."""
        client, table, packed = self._table.client, self._table.name, pack(body)
        stored = _key(kind, name) | {"body": {"B": packed[:PART_BYTES]}}
        if starts := range(PART_BYTES, len(packed), PART_BYTES):
            rest = f"rest#{secrets.token_hex(12)}"
            for at, start in enumerate(starts):
                client.put_item(TableName=table, Item=item(rest, f"{at:06}", body=packed[start : start + PART_BYTES]))
            stored |= {"rest": {"S": rest}, "parts": {"N": str(len(starts))}}
        if kind == "live":
            self.lease.confirm()
        return stored


def _partition(kind: str) -> str:
    return _SCORING if kind in _FOR_SCORING else f"kind#{kind}"


def _key(kind: str, name: str) -> Item:
    return item(_partition(kind), f"{kind}/{name}")
