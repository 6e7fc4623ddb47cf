"""The patient's share: from what like lines left to their patients, or exactly, from the terms of a plan."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist

import numpy as np
from msgspec import Struct

from precedent.claims.problems import PrecedentError
from precedent.costs.rates import POOL
from precedent.costs.services import AT, Group, Keys, Paid, Services
from precedent.engine.table import Array, locate, run_starts

# An uncertain amount is held as this many equally likely values, in order. Three of them are P10, P50 and P90.
POINTS = 25
LEVELS = (np.arange(POINTS) + 0.5) / POINTS
NORMAL = np.array([NormalDist().inv_cdf(level) for level in LEVELS])
DECILES = [2, 12, 22]
MOST_DOLLARS = 10**9
_SHUFFLE = (np.arange(POINTS) * 7 + 3) % POINTS  # pairs shares with amounts evenly, and the middle with the middle
_ENOUGH = 60  # lines
_TELLING = 3  # points. A share that more of them have, as 20% does, is the plan's and tells of no patient


class Terms(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """Dollars. The copay comes first, once a claim, then the deductible, then coinsurance on what is left."""

    deductible_left: float = 0
    coinsurance: float = 0  # a share: 0.2 is 20%
    copay: float = 0
    out_of_pocket_left: float | None = None
    supplemental: float = 0  # the share of the patient's part that a second plan pays
    medicaid: bool = False  # as the second payer, so that the patient may not be billed

    def check(self) -> None:
        for name in ("deductible_left", "copay", "out_of_pocket_left"):
            if not 0 <= (getattr(self, name) or 0) <= MOST_DOLLARS:
                raise PrecedentError(f"{name} must be from 0 to {MOST_DOLLARS:,} dollars.")
        for name in ("coinsurance", "supplemental"):
            if not 0 <= getattr(self, name) <= 1:
                raise PrecedentError(f"{name} must be a share from 0 to 1, such as 0.2 for 20%.")

    def owed(self, allowed: Array) -> Array:
        """For a claim whose allowed amounts come to this much."""
        first = np.minimum(allowed, self.copay + self.deductible_left)
        owed = first + self.coinsurance * (allowed - first)
        if self.out_of_pocket_left is not None:
            owed = np.minimum(owed, self.out_of_pocket_left)
        return owed * (0 if self.medicaid else 1 - self.supplemental)

    def by_line(self, allowed: Array, lead: Array) -> Array:
        """Line × point. A claim's lines use up the copay, deductible and maximum in order; `lead` marks its first."""
        cents = np.rint(np.nan_to_num(allowed) * 100)
        through = cents.cumsum(0)
        through -= (through - cents)[lead][lead.cumsum() - 1]
        owed = self.owed(through / 100).round(2) - self.owed((through - cents) / 100).round(2)
        return np.sort(np.where(np.isnan(allowed), np.nan, owed), 1)


@dataclass
class ShareCells:
    keys: Array  # sorted
    fraction: Array  # key × point, of typical lines. A last row of NaN serves a missing key
    copay: Array


@dataclass
class Shares:
    groups: list[Group]  # narrowest first
    cells: ShareCells

    @cached_property
    def _keys(self) -> Keys:
        return Keys(self.groups)

    def owed(self, services: Services, allowed: Array) -> Array:
        found = locate(self.cells.keys, self._keys.of(services.fields))
        cell = found[(found >= 0).argmax(0), np.arange(services.size)]
        allowed = allowed[:, _SHUFFLE]
        return np.sort(np.minimum(self.cells.fraction[cell] * allowed + self.cells.copay[cell], allowed), 1)

    def without(self, lines: Paid) -> "Shares":
        """Where one of these may be among a cell's typical lines, the next one takes its place."""
        lines = lines.take((lines.patient >= 0) & (lines.allowed > 0))
        fraction, copay = self.cells.fraction.copy(), self.cells.copay.copy()
        theirs = set(zip(*(x.astype(np.float32) for x in _split(lines.allowed, lines.patient, public=False))))
        found, emptied = locate(self.cells.keys, self._keys.of(lines.fields)), []
        for cell in np.unique(found[found >= 0]):
            others = np.flatnonzero([point not in theirs for point in zip(fraction[cell], copay[cell])])
            if not len(others) and not set(self.groups[self.cells.keys[cell] >> np.uint64(58)]) - {"org"}:
                emptied.append(cell)  # only the broadest cells can rest on a few lines
            elif len(others) >= POINTS - _TELLING:
                nearest = others[others.searchsorted(np.arange(POINTS)).clip(max=len(others) - 1)]
                fraction[cell], copay[cell] = fraction[cell, nearest], copay[cell, nearest]
        return Shares(self.groups, ShareCells(*(np.delete(x, emptied, 0) for x in (self.cells.keys, fraction, copay))))


def _split(allowed: Array, patient: Array, *, public: bool) -> tuple[Array, Array]:
    """Into a fraction and a copay, which is a round sum whatever the service costs."""
    copay = patient * ((patient % 5 == 0) & (patient < allowed) & (not public))
    return np.minimum((patient - copay) / allowed, 1), copay


def fit_shares(fields: Array, allowed: Array, patient: Array, groups: Sequence[Group], *, public: bool) -> Shares:
    """An organization's own lines if it has enough, or else those of five or more."""
    known = np.flatnonzero(patient >= 0)
    known = known[np.argsort(patient[known] / allowed[known])]
    fields, allowed, patient = fields[known], allowed[known], patient[known]
    fraction, copay = _split(allowed, patient, public=public)
    levels = list(groups) if public else [each for group in groups for each in (("org", *group), group)]
    org = np.unique(fields[:, AT["org"]], return_inverse=True)[1]
    keys, cells, rows = Keys(levels), [np.empty(0, np.uint64)], [np.empty((0, POINTS), np.intp)]
    for at, group in enumerate(levels if len(known) else ()):
        key = keys.one(fields, at)
        order = np.argsort(key, kind="stable")
        starts = run_starts(key[order])
        sizes = np.diff(starts, append=len(key))
        chosen = sizes >= (_ENOUGH if set(group) - {"org"} else 1)
        if not public and "org" not in group:
            pairs = np.unique(np.repeat(np.arange(len(starts)), sizes) << 32 | org[order])
            chosen &= np.bincount(pairs >> 32) >= POOL
        cells.append(key[order[starts[chosen]]])
        rows.append(order[starts[chosen, None] + (sizes[chosen, None] * LEVELS).astype(np.intp)])
    typical, nothing = np.concatenate(rows), np.full((1, POINTS), np.nan)
    points = (np.concatenate([values[typical], nothing], dtype=np.float32) for values in (fraction, copay))
    return Shares(levels, ShareCells(np.concatenate(cells), *points))
