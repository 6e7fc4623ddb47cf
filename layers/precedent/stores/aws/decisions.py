"""Decisions in DynamoDB, one item each. That of a claim with 999 lines takes about 10 KB."""

from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import chain

from precedent.engine.decision import Decision
from precedent.stores.aws.dynamo import DynamoTable, Item, item, key_in
from precedent.stores.aws.layout import PARTITION
from precedent.stores.aws.retrying import at_once, pieces
from precedent.stores.decision_blocks import Summary
from precedent.stores.decisions import Decided
from precedent.stores.encoding import Unpacker, mentions_any, pack
from precedent.stores.traces import Traces

_AT_ONCE = 10_000
_TRIAL = f"{PARTITION}, trial, trial_version"
_decode = Unpacker(Decision, "decision")


class DynamoDecisions:
    def __init__(self, table: DynamoTable, keys_of: Callable[[Collection[str]], set[int] | None]) -> None:
        self._table, self._keys_of = table, keys_of

    def put(self, decided: Sequence[Decided]) -> None:
        latest = {each.record.key: each for each in decided}
        earlier = self._read([key for key, each in latest.items() if not each.calibration_sample], _TRIAL)
        items = []
        for key, each in latest.items():
            name = f"{key:016x}"
            trial = (
                item(name, trial=each.calibration_sample, trial_version=each.outline.model_version)
                if each.calibration_sample
                else {}
            )
            items.append(earlier.get(key, trial) | item(name, body=pack(each.decision)))
        self._table.write_all(items)

    def get(self, keys: Collection[int]) -> dict[int, Decision]:
        return {key: _decode(x["body"]["B"]) for key, x in self._read(keys, f"{PARTITION}, body").items()}

    def summaries(self, keys: Collection[int]) -> dict[int, Summary]:
        return {key: Summary.of(decision) for key, decision in self.get(keys).items()}

    def calibration_samples(self, keys: Collection[int], version: str) -> dict[int, bytes]:
        found = self._read(keys, _TRIAL).items()
        return {key: x["trial"]["B"] for key, x in found if x.get("trial_version") == {"S": version}}

    def remove(self, keys: Collection[int]) -> None:
        self._table.write_all(deletes=[item(f"{key:016x}") for key in set(keys)])

    def revise(self, revised: Callable[[int, Decision], Decision | None], only: Traces | None = None) -> None:
        edited, removed = [], []
        for stored in self._with_traces(only) if only else self._table.scan():
            old = _decode(stored["body"]["B"])
            if (new := revised(int(stored[PARTITION]["S"], 16), old)) is None:
                removed.append(key_in(stored))
            elif new is not old:
                edited.append((stored, stored | {"body": {"B": pack(new)}}))
        self._table.write_all(deletes=removed)
        at_once(lambda edit: self._replace(*edit), edited)

    def _with_traces(self, traces: Traces) -> Iterator[Item]:
        """A decision cites by number only its own organization's claims."""
        keys, mentions = self._keys_of(traces.orgs), mentions_any(traces.claim_ids)
        names = pieces([item(f"{key:016x}") for key in traces.keys.union(keys or ())], _AT_ONCE)
        found = self._table.scan() if keys is None else chain.from_iterable(map(self._table.get_all, names))
        return (stored for stored in found if mentions(stored["body"]["B"]))

    def _replace(self, old: Item, new: Item) -> None:
        """Unless the claim has been scored again meanwhile."""
        unchanged = {"ConditionExpression": "body = :body", "ExpressionAttributeValues": {":body": old["body"]}}
        self._table.put_if(new, **unchanged)

    def _read(self, keys: Collection[int], attributes: str) -> dict[int, Item]:
        found = self._table.get_all([item(f"{key:016x}") for key in set(keys)], ProjectionExpression=attributes)
        return {int(each[PARTITION]["S"], 16): each for each in found}
