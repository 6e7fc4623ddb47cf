"""Whether a claim is sent or held: by a reviewer's word if one stands, and otherwise by its decision."""

from collections.abc import Sequence

from precedent.claims.record import Record
from precedent.service.settings import read_settings
from precedent.service.worklist.work import standing_reviews
from precedent.stores.decisions import Decided
from precedent.stores.interface import Stores

_HELD = {
    "flagged": {"auto_flag"},
    "flagged_and_novel": {"auto_flag", "human_review"},
    "all_but_passed": {"auto_flag", "human_review", "review_suggested"},
}


def to_send(stores: Stores, decided: Sequence[Decided]) -> set[int]:
    """Record keys. Of a claim given twice, both copies are held if either is."""
    held, verdicts = _HELD[read_settings(stores).hold], reviewers_verdicts(stores, [each.record for each in decided])
    stopped = {x.record.key for x in decided if not verdicts.get(x.record.key, x.outline.recommendation not in held)}
    return {each.record.key for each in decided} - stopped


def reviewers_verdicts(stores: Stores, records: Sequence[Record]) -> dict[int, bool]:
    """By record key, for those that a person has ruled on as they now stand: whether to send it."""
    return {key: x.verdict == "pass" for key, x in standing_reviews(stores, records).items() if x.verdict != "accept"}


def is_out(record: Record) -> bool:
    """Sent, and not turned back: sending it again would make a duplicate."""
    return record.sent and not any(outcome and outcome.status == "rejected" for outcome in record.current_outcomes)
