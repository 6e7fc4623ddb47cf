"""The worklist in DynamoDB: a partition for each patient, and an index that ranks each organization's queues."""

from collections.abc import Collection, Sequence
from itertools import islice

from precedent.claims.record import key_of
from precedent.stores.aws import dynamo
from precedent.stores.aws.dynamo import DynamoTable
from precedent.stores.aws.layout import RANKED
from precedent.stores.aws.retrying import at_once
from precedent.stores.encoding import Unpacker, pack
from precedent.stores.worklist import EVERY_ITEM, Item, Narrowing, Rank

_decode = Unpacker(Item, "item")


class DynamoWorklist:
    def __init__(self, table: DynamoTable) -> None:
        self._table = table

    def of_patients(self, patients: Collection[int]) -> list[Item]:
        found = at_once(lambda patient: list(self._table.query(f"{patient:016x}")), list(set(patients)))
        return [_item(stored) for theirs in found for stored in theirs]

    def of_claims(self, claims: Collection[tuple[int, int]]) -> list[Item]:
        keys = [dynamo.item(f"{patient:016x}", f"{identity:016x}") for patient, identity in set(claims)]
        return list(map(_item, self._table.get_all(keys)))

    def change(self, put: Sequence[Item], remove: Sequence[Item] = ()) -> None:
        self._table.write_all(map(_stored, put), map(_stored, remove))

    def ranked(self, org: str, queue: str, after: Rank | None, limit: int, only: Narrowing = EVERY_ITEM) -> list[Item]:
        start = _rank(after[0], after[1] + 1) if after else ""
        return list(map(_item, islice(self._table.query(_queue(org, queue), start, RANKED, Limit=limit), limit)))


def _queue(org: str, queue: str) -> str:
    return f"{key_of(org):016x}#{queue}"


def _rank(cents: int, identity: int) -> str:
    return f"{2**63 - 1 - cents:016x}#{identity:016x}"


def _stored(item: Item) -> dynamo.Item:
    ranking = {RANKED.partition: _queue(item.org, item.queue), RANKED.sort: _rank(item.cents, item.identity)}
    return dynamo.item(f"{item.patient:016x}", f"{item.identity:016x}", body=pack(item), **ranking)


def _item(stored: dynamo.Item) -> Item:
    return _decode(stored["body"]["B"])
