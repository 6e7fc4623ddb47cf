"""Runs of failures that are one organization's alone: an enrollment lapse, a broken export, a wrong upload.

They raise that organization's risk, and are kept out of what the others' decisions draw on.
"""

from collections.abc import Iterator

import numpy as np
from msgspec import Struct

from precedent.claims.reasons import REASONS
from precedent.engine.features.line_columns import OPEN, PAID, claim_of
from precedent.engine.rules.observed import SCOPES, Observed
from precedent.engine.table import Array, distinct, locate, run_starts

_RATE = 0.85  # at which claims fail during one
_BAR, _MIN_FAILURES = 14.0, 10  # nats, and claims
_GOES_ON = 0.25  # while more than this share of the claims after its worst stretch fail
_FAMILY = SCOPES.index("family")


class Spell(Struct, frozen=True):
    org: int
    payer: int  # 0 for every payer
    family: int  # of codes; 0 for every one
    reason: str
    since: int
    failed: int
    of: int
    ongoing: bool


def find_spells(lines: Observed, ruled: Array, ruled_alone: Array) -> tuple[list[Spell], Array]:
    """Also gives the keys of their claims.

    `ruled` marks the lines of claims that a rule accounts for, and `ruled_alone` those for which the rule has struck
    only their organization. A spell may take these in, but it adds no risk of its own where they are most of it.
    """
    spells: list[Spell] = []
    taken = np.zeros(lines.size, bool)
    if not lines.size or not np.ptp(lines.org):
        return spells, lines.key[taken]
    claim, family = claim_of(lines), lines.scopes[:, _FAMILY].astype(np.int64)
    failed, payer, nothing = lines.outcome > PAID, lines.payer.astype(np.int64), np.zeros(lines.size, np.int64)
    for payers, families in ((nothing, nothing), (payer, nothing), (payer, family)):
        # One row for each claim, or each family on it: a line that failed, if any did.
        rows = np.flatnonzero((lines.outcome != OPEN) & ~ruled & ~taken)
        order = claim[rows] << 33 | families[rows] << 1 | ~failed[rows]
        ranked = order.argsort(kind="stable")
        rows = rows[ranked[run_starts(order[ranked] >> 1)]]
        rate, scope = failed[rows].sum() / max(len(rows), 1), payers[rows] << 31 ^ families[rows]
        # Most scopes have too few failures at any one organization.
        _, first, failures = np.unique((scope ^ lines.org[rows])[failed[rows]], return_index=True, return_counts=True)
        likely = distinct(scope[failed[rows]][first[failures >= _MIN_FAILURES]])
        scope = locate(likely, scope)
        rows, scope = rows[scope >= 0], scope[scope >= 0]
        for inside, ongoing in _runs(scope, lines.org[rows], lines.day[rows], failed[rows], rate, families is family):
            run = rows[inside]
            reason = REASONS[np.bincount(lines.outcome[run[failed[run]]]).argmax()]
            ongoing = ongoing and bool(ruled_alone[run].mean() < 0.5)
            where = int(lines.org[run[0]]), int(payers[run[0]]), int(families[run[0]])
            spells.append(Spell(*where, reason, int(lines.day[run].min()), int(failed[run].sum()), len(run), ongoing))
            taken |= np.isin(claim, claim[run])
    return spells, lines.key[taken & lines.lead]


def _runs(
    scope: Array, org: Array, day: Array, failed: Array, rate: float, narrow: bool
) -> Iterator[tuple[Array, bool]]:
    """Each organization's worst stretch of days within each scope, if no other shares it; and whether it goes on.

    `rate` is that of failure over all scopes.
    """
    if not len(scope):
        return
    orgs = distinct(org)
    own = scope * len(orgs) + orgs.searchsorted(org)
    others = np.bincount(scope)[scope] - np.bincount(own)[own]
    others_failed = np.bincount(scope, failed)[scope] - np.bincount(own, failed)[own]
    usual = np.clip((others_failed + 10 * rate) / (others + 10), 0.1, 0.8)
    gain = np.where(failed, np.log(_RATE / usual), np.log((1 - _RATE) / (1 - usual))) * (others > 0)

    days, day_of = np.unique(own << 22 | day, return_inverse=True)
    by_day, whose = np.bincount(day_of, gain), days >> 22
    # The best stretch that ends on each day. The drop at each group's start keeps a stretch within its group.
    before = np.cumsum(by_day) - by_day - whose * (2 * np.abs(by_day).sum() + 1)
    best = before + by_day - np.minimum.accumulate(before)
    starts = run_starts(whose)
    for start, end in np.column_stack([starts, [*starts[1:], len(days)]])[np.maximum.reduceat(best, starts) > _BAR]:
        last = start + best[start:end].argmax()
        first = start + before[start : last + 1].argmin()
        theirs, inside = own == whose[start], (day_of >= first) & (day_of <= last)
        outside = failed[theirs & ~inside]
        if failed[inside].sum() < _MIN_FAILURES or (narrow and failed[inside].mean() < _RATE):
            continue
        if (narrow and len(outside) < 5) or (len(outside) >= 5 and outside.mean() > 0.4):
            continue  # it has always been so, which the cohorts learn
        meanwhile = failed[(scope == scope[inside][0]) & ~theirs & (day >= day[inside].min())]
        if meanwhile.sum() < 2 or meanwhile.mean() < 0.4:
            since = failed[theirs & (day_of > last)]
            yield inside, bool((since.sum() + 1) / (len(since) + 1) > _GOES_ON)
