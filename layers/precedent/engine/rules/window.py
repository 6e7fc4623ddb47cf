"""Which claims are recent enough to learn rules from: each payer's newest, up to MOST_LINES in all.

It turns only on a claim's payer, day and size, so the older claims can be told apart before the edits are run on them.
"""

from collections.abc import Iterable, Sequence

import numpy as np

from precedent.claims.record import Record
from precedent.engine.columns import Columns, concatenate
from precedent.engine.features.fields import AT
from precedent.engine.features.line_columns import Lines, claim_of
from precedent.engine.features.lines import encode
from precedent.engine.table import Array, among

MOST_LINES = 1_000_000


class Places(Columns):
    """By line. A claim's lines are adjacent."""

    payer: Array
    day: Array
    key: Array
    lead: Array


def places_of(lines: Lines) -> Places:
    return Places(payer=lines.fields[:, AT["payer"]].copy(), day=lines.day, key=lines.key, lead=lines.lead)


def newest_in_order(lines: Places, leaving_out: Array | None = None) -> Array:
    """Rows by payer, day and claim. Each payer keeps as many as any other may, and a claim is kept whole."""
    rows = np.arange(lines.size) if leaving_out is None else np.delete(np.arange(lines.size), leaving_out)
    # Complex numbers sort by two parts at once, and a stable sort is quick on what is nearly in order.
    place = np.empty(len(rows), complex)
    place.real, place.imag = lines.payer[rows].astype(np.int64) << 20 | lines.day[rows], lines.key[rows]
    rows = rows[place.argsort(kind="stable")]
    if len(rows) <= MOST_LINES:
        return rows
    lines = lines.take(rows)
    newer = (lines.payer.searchsorted(lines.payer, "right") - np.arange(lines.size))[lines.lead][claim_of(lines)]
    return rows[newer < np.partition(newer, MOST_LINES)[MOST_LINES]]


def recent_keys(parts: Iterable[Places]) -> Array | None:
    """Of the claims that are recent enough, or None if all are. It holds no more than twice MOST_LINES, and a part."""
    held: list[Places] = []
    seen = 0
    for part in parts:
        held.append(part)
        seen += part.size
        if sum(each.size for each in held) > 2 * MOST_LINES:
            held = [_newest(held)]
    if seen <= MOST_LINES:
        return None
    lines = _newest(held)
    return lines.key[lines.lead]


def making_room(window: Places, going: Array, coming: list[Record]) -> tuple[Array, list[Record]]:
    """The rows that are `going` from a window, with those that are pushed out; and the records that will fit."""
    if window.size - len(going) + sum(len(record.claim.lines) for record in coming) <= MOST_LINES:
        return going, coming
    lines = concatenate([window, places_of(encode(coming, in_full=()))])
    rows = newest_in_order(lines, going)
    is_old = rows < window.size
    return np.delete(np.arange(window.size), rows[is_old]), with_keys(coming, lines.key[rows[~is_old]])


def with_keys(records: Sequence[Record], keys: Array, *, wanted: bool = True) -> list[Record]:
    """The records that have these keys or, if they are not `wanted`, the others."""
    has = among(np.array([record.key for record in records], np.int64), keys)
    return [records[at] for at in np.flatnonzero(has == wanted).tolist()]


def _newest(parts: list[Places]) -> Places:
    lines = concatenate(parts)
    return lines.take(newest_in_order(lines))
