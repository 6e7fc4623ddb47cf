"""The latest decision on each version of a claim."""

from collections.abc import Callable, Collection, Sequence
from itertools import product
from operator import attrgetter
from typing import Protocol

from msgspec import Struct

from precedent.claims.record import Record
from precedent.engine.decision import Decision, Recommendation
from precedent.stores.decision_blocks import (
    BLOCK_SIZE,
    Block,
    Summary,
    Text,
    decision_as_json,
    decision_from_json,
    entries_in,
    in_blocks,
)
from precedent.stores.traces import Traces


class BlockReader(Struct, gc=False):
    """It holds its block open only until each decision has been read, so a batch's JSON is never all in memory."""

    block: Block
    unread: dict[int, memoryview] = {}

    def read(self, place: int) -> memoryview:
        if place not in self.unread:
            self.unread = dict(enumerate(entries_in(self.block.decisions)))
        return self.unread.pop(place)


class PackedDecision(Struct, gc=False):
    """A decision as a worker hands it back: ready to store and to write, with the few fields that bulk work reads."""

    claim_id: str
    provider_org_id: str
    payer_id: str
    recommendation: Recommendation
    final_denial_probability: float
    expected_loss: float
    first_reason: str
    model_version: str
    not_checked: tuple[str, ...]
    reader: BlockReader
    place: int


_Outline = tuple[str, str, str, Recommendation, float, float, str, str, tuple[str, ...]]
_outline = attrgetter(*PackedDecision.__struct_fields__[:-2])
AnyDecision = Decision | PackedDecision


class PackedDecisions(Struct, array_like=True):
    outlines: list[_Outline]
    blocks: list[Block]

    @staticmethod
    def of(decisions: Sequence[Decision]) -> "PackedDecisions":
        return PackedDecisions(list(map(_outline, decisions)), list(in_blocks(decisions)))

    def each(self) -> list[PackedDecision]:
        places = product(map(BlockReader, self.blocks), range(BLOCK_SIZE))
        return [PackedDecision(*outline, *place) for outline, place in zip(self.outlines, places)]


def unpacked(decision: AnyDecision) -> Decision:
    return decision if isinstance(decision, Decision) else decision_from_json(as_json(decision))


def as_json(decision: AnyDecision) -> Text:
    return decision_as_json(decision) if isinstance(decision, Decision) else decision.reader.read(decision.place)


class Decided(Struct, gc=False):
    record: Record
    outline: AnyDecision
    # The raw scores as packed doubles, when they can later test the bundle: the outcome was not yet known, and no
    # part of the system was down. None leaves in place any that were stored before.
    calibration_sample: bytes | None

    @property
    def decision(self) -> Decision:
        """Where the `outline` has all that is needed, that is quicker."""
        return unpacked(self.outline)


class Decisions(Protocol):
    def put(self, decided: Sequence[Decided]) -> None: ...

    def get(self, keys: Collection[int]) -> dict[int, Decision]:
        """By record key, for those that have one."""

    def summaries(self, keys: Collection[int]) -> dict[int, Summary]:
        """Likewise."""

    def calibration_samples(self, keys: Collection[int], version: str) -> dict[int, bytes]:
        """By record key, for those that this bundle scored before their outcome came."""

    def remove(self, keys: Collection[int]) -> None:
        """With their calibration samples."""

    def revise(self, revised: Callable[[int, Decision], Decision | None], only: Traces | None = None) -> None:
        """For forgetting: go through every record key and its decision, and store what comes back.

        None removes the decision and its calibration sample. The very same object means that there is nothing to write.
        Given `only`, it may pass over the decisions that neither are about those claims nor cite one.
        """
