"""What an answered claim contributes to its patient's later ones, packed for a home to keep beside the claim."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from precedent.claims.reasons import REASONS
from precedent.claims.record import Record
from precedent.engine.features.fields import AT, COLUMNS, NUMBER, NUMBERS
from precedent.engine.features.line_columns import Lines
from precedent.engine.features.lines import encode
from precedent.engine.layout import DIGEST
from precedent.engine.table import Array

# All that `patients` reads of a history.
_FIELDS = ("payer", "code", "family")
_COLUMNS = {
    **dict.fromkeys(("key", "identity", "patient", "received"), "<i8"),
    **dict.fromkeys(("billed", "content"), "<f8"),
    **dict.fromkeys(("day", "decided", "service"), "<i4"),
    "outcome": "i1",
    "voided": "?",
}
PAST_LINE = np.dtype([*_COLUMNS.items(), ("units", "<f4"), *((name, "<u4") for name in _FIELDS)])
PACKING = f"{DIGEST} {PAST_LINE.descr}"  # what was packed under another is not read


def packed(records: Sequence[Record]) -> list[bytes]:
    """For each record, its lines as `PAST_LINE`s."""
    lines = encode(records, in_full=())
    past = np.empty(lines.size, PAST_LINE)
    for name in _COLUMNS:
        past[name] = getattr(lines, name)
    for name in _FIELDS:
        past[name] = lines.fields[:, AT[name]]
    past["units"] = lines.numbers[:, NUMBER["units"]]
    whole, ends = past.tobytes(), np.cumsum([0, *(len(each.claim.lines) for each in records)]) * PAST_LINE.itemsize
    return [whole[start:end] for start, end in pairwise(ends.tolist())]


def unpacked(whole: bytes) -> Array:
    return np.frombuffer(whole, PAST_LINE)


def as_lines(past: Array) -> Lines:
    """To serve as history. The other columns are zero."""
    size = len(past)
    fields, numbers = np.zeros((size, len(COLUMNS)), np.uint32), np.zeros((size, len(NUMBERS)), np.float32)
    for name in _FIELDS:
        fields[:, AT[name]] = past[name]
    numbers[:, NUMBER["units"]] = past["units"]
    return Lines(
        **{name: past[name] for name in _COLUMNS},
        fields=fields,
        numbers=numbers,
        lead=np.zeros(size, bool),
        org=np.zeros(size, np.int64),
        denied_before=np.zeros((size, len(REASONS)), np.uint16),
    )
