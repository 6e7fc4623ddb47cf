"""Decisions packed a few dozen together, as a home stores them and as a worker hands them back.

Together they compress to a quarter of what they would singly, and in less time. Each is kept as the JSON that `score`
writes, so that it is encoded only once.
"""

from collections.abc import Iterator, Sequence

from msgspec import Struct, json, msgpack

from precedent.engine.decision import Decision, Recommendation
from precedent.stores.encoding import Unpacker, pack

BLOCK_SIZE = 32  # to read or change one decision, its whole block is opened
Text = bytes | memoryview


class Summary(Struct, gc=False):
    """What the worklist and forgetting read of a decision."""

    recommendation: Recommendation
    expected_loss: float
    first_reason: str
    claim_numbers: list[str]  # its own, and its cases'

    @staticmethod
    def of(decision: Decision) -> "Summary":
        numbers = [decision.claim_id, *[case.claim_id for case in decision.supporting_cases if case.claim_id]]
        return Summary(decision.recommendation, decision.expected_loss, decision.first_reason, numbers)


class Block(Struct, array_like=True, eq=False, gc=False):
    """Two packed lists, with an entry in each for every decision. Those of one that was taken out are empty."""

    decisions: bytes
    summaries: bytes  # as MessagePack, in which a claim number can be searched for as it is spelled


entries_in = Unpacker(list[memoryview], "decision_block")
decision_as_json, decision_from_json = json.Encoder().encode, json.Decoder(Decision).decode
_encode_summary, summary_from = msgpack.Encoder().encode, msgpack.Decoder(Summary).decode


def entries_of(decision: Decision | None) -> tuple[Text, Text]:
    return (decision_as_json(decision), _encode_summary(Summary.of(decision))) if decision else (b"", b"")


def block_of(entries: Sequence[tuple[Text, Text]]) -> Block:
    decisions, summaries = zip(*entries)
    return Block(pack(decisions, quickly=True), pack(summaries, quickly=True))


def opened(block: Block) -> list[tuple[Text, Text]]:
    return list(zip(entries_in(block.decisions), entries_in(block.summaries), strict=True))


def in_blocks(decisions: Sequence[Decision]) -> Iterator[Block]:
    for start in range(0, len(decisions), BLOCK_SIZE):
        yield block_of(list(map(entries_of, decisions[start : start + BLOCK_SIZE])))
