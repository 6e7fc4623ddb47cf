"""The latest decision on each version of a claim."""

from collections.abc import Callable, Collection, Sequence
from operator import attrgetter
from typing import Protocol

from msgspec import Struct, json

from precedent.claims.record import Record
from precedent.engine.decision import Decision, Recommendation
from precedent.stores.encoding import Unpacker, pack
from precedent.stores.traces import Traces

unpack_decision = Unpacker(Decision, "decision")
_as_json = json.Encoder().encode


class Summary(Struct, gc=False):
    """What the worklist and forgetting read of a decision. In a home it is stored beside the whole."""

    recommendation: Recommendation
    expected_loss: float
    first_reason: str
    claim_numbers: list[str]  # its own, and its cases'

    @staticmethod
    def of(decision: Decision) -> "Summary":
        numbers = [decision.claim_id, *[case.claim_id for case in decision.supporting_cases if case.claim_id]]
        return Summary(decision.recommendation, decision.expected_loss, decision.first_reason, numbers)


unpack_summary = Unpacker(Summary, "summary")


class PackedDecision(Struct, array_like=True, gc=False):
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
    stored: tuple[bytes, bytes]  # see `as_stored`
    json: bytes

    @staticmethod
    def of(decision: Decision) -> "PackedDecision":
        return PackedDecision(*_outline(decision), as_stored(decision), as_json(decision))  # type: ignore[call-arg]


_outline = attrgetter(*PackedDecision.__struct_fields__[:-2])
AnyDecision = Decision | PackedDecision


def unpacked(decision: AnyDecision) -> Decision:
    return decision if isinstance(decision, Decision) else unpack_decision(decision.stored[0])


def as_stored(decision: AnyDecision) -> tuple[bytes, bytes]:
    """The decision, and its summary."""
    if isinstance(decision, Decision):
        return pack(decision, quickly=True), pack(Summary.of(decision))
    return decision.stored


def as_json(decision: AnyDecision) -> bytes:
    return _as_json(decision) if isinstance(decision, Decision) else decision.json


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
