"""The history that claims are scored against: as records where an edit may read them, and packed where none can."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from precedent.claims.record import Record
from precedent.edits.other_claims import LOOK_BACK
from precedent.edits.reach import earliest_in_reach
from precedent.engine.features.line_columns import Lines
from precedent.engine.features.past_lines import as_lines, unpacked
from precedent.engine.table import Array, among
from precedent.ledger.links import kind_of_reference
from precedent.service.checking import history_for
from precedent.stores.interface import Stores


def history_in_reach(stores: Stores, records: Sequence[Record]) -> tuple[list[Record], Lines | None]:
    """`history_for` these records, less the old claims that the log keeps packed; and the lines of those."""
    reach = _reach_by_patient(records)
    past = unpacked(stores.log.past_lines([patient for patient, earliest in reach.items() if earliest]))
    if len(past):
        is_recent = past["service"] >= np.array([reach[patient] for patient in past["patient"].tolist()])
        past = past[~among(past["identity"], past["identity"][is_recent])]
    history = history_for(stores, records, set(past["received"].tolist()))
    if len(past) and (is_needed := _needed_after_all(past, history)).any():
        history += stores.log.get(set(past["key"][is_needed].tolist()) - {record.key for record in history})
        past = past[~is_needed]
    return history, as_lines(past) if len(past) else None


def _reach_by_patient(records: Sequence[Record]) -> dict[int, int]:
    """0 for no limit. A replacement may name any earlier claim as its original."""
    reach: dict[int, int] = {}
    for record in records:
        earliest = 0 if kind_of_reference(record.claim) else earliest_in_reach(record.claim)
        reach[record.patient] = min(earliest, reach.get(record.patient, earliest))
    return reach


def _needed_after_all(past: Array, history: list[Record]) -> Array:
    """The edits take a claim's versions together, and count off a patient's claims once there are very many."""
    is_needed = among(past["identity"], [record.identity for record in history])
    if len(past) + len(history) > LOOK_BACK:
        counts = Counter([*past["patient"].tolist(), *(record.patient for record in history)])
        is_needed |= among(past["patient"], [patient for patient, count in counts.items() if count > LOOK_BACK])
    return is_needed
