"""Paid lines that were allowed well below what their payer normally allows their organization."""

from typing import NamedTuple

import numpy as np

from precedent.costs.model import AT_ONCE, CODE, CostModel
from precedent.costs.remitted import Remitted
from precedent.costs.services import Keys
from precedent.costs.shares import DECILES
from precedent.engine.table import Array

LEAST_SHORTFALL = 0.10  # of the normal amount
LEAST_DOLLARS = 1
SURPRISE = 3.3  # in scales: about one ordinary line in 2,000 falls so low
CONTRACT_LINES = 5  # with fewer from a payer, a low amount may be the organization's contract
_NEIGHBORS = np.array([-4, -3, -2, -1, 1, 2, 3, 4])
_ALIKE = Keys([("org", "payer", "code")])


class BelowNormal(NamedTuple):
    """Amounts are cents."""

    key: int
    position: int
    allowed: int
    normal: int
    low: int  # its P10
    high: int
    compared: int  # the organization's other paid lines of this payer and code


def find_underpaid(model: CostModel, paid: Remitted, *, whole_history: bool) -> list[BelowNormal]:
    """With `whole_history`, a line is held to the rate of its own time, which may have been lower than today's."""
    gap, bar = np.empty(paid.size), np.empty(paid.size)
    for start in range(0, paid.size, AT_ONCE):
        some = paid.take(at := slice(start, start + AT_ONCE))
        guess = model.guess(some)
        gap[at] = np.log(np.maximum(some.allowed, 0.001) / some.units) - guess.center
        known = (guess.match == CODE) & (guess.contract_lines >= CONTRACT_LINES)
        surprising = np.minimum(-SURPRISE * guess.scale * some.usual, np.log1p(-LEAST_SHORTFALL))
        bar[at] = np.where(known, surprising, -np.inf)
    rows = np.flatnonzero(gap < bar)
    then = _gap_at_the_time(paid, gap, rows) if whole_history else np.zeros(len(rows))
    then *= (then < bar[rows] / 2) & paid.usual[rows]  # anything less is the noise of a few lines
    lines = paid.take(rows)
    theirs = model.guess(lines)
    theirs.center += then
    low, normal, high = model.allowed(lines, theirs)[:, DECILES].round(2).T
    short = normal - lines.allowed >= np.maximum(LEAST_SHORTFALL * normal, LEAST_DOLLARS)
    cents = [np.rint(100 * dollars) for dollars in (lines.allowed, normal, low, high)]
    columns = (lines.key, lines.position, *cents, theirs.own_lines - whole_history)
    found = short & (gap[rows] - then < bar[rows])
    return list(map(BelowNormal, *(column[found].astype(np.int64).tolist() for column in columns)))


def _gap_at_the_time(paid: Remitted, gap: Array, rows: Array) -> Array:
    """The median gap of the like lines just before and after each, if there are three."""
    key = _ALIKE.one(paid.fields, 0)
    order = np.lexsort((paid.day, key))
    place = np.empty(len(order), np.intp)
    place[order] = np.arange(len(order))
    near = place[rows, None] + _NEIGHBORS
    others = order.take(near, mode="clip")
    alike = (key[others] == key[rows, None]) & (near >= 0) & (near < len(order))
    gaps = np.where(alike, gap[others], np.nan)
    gaps[alike.sum(1) < 3] = 0
    return np.nanmedian(gaps, 1) if len(rows) else np.zeros(0)
