"""Cohorts: ways of grouping lines, such as payer × code, each counted for one denial reason."""

from collections.abc import Sequence
from functools import lru_cache
from operator import eq

import numpy as np
from msgspec import Struct

from precedent.claims.reasons import REASONS
from precedent.engine.features.fields import AT, BEST_OF, SEVERAL, SLOTS
from precedent.engine.features.line_columns import OPEN, PAID, SET_ASIDE
from precedent.engine.table import Array

ANY = -1  # a cohort's reason, when it counts every denial
OTHER = REASONS.index("other")
MAX_FIELDS = 4
_MIXERS = np.array([0x9E3779B97F4A7C15, 0xC2B2AE3D27D4EB4F, 0x165667B19E3779F9, 0xD6E8FEB86659FD93], np.uint64)
_EXEMPT_MIXER = np.uint64(0x8EBC6AF09C88C6E3)
_ID_BITS = np.uint64(10)


# Values of fields, any one of which all but rules a reason out: a line with an authorization is seldom denied for
# lacking one. Such lines are counted apart, so that they do not dilute the groups of those at risk.
Exemptions = tuple[tuple[str, int], ...]


class Cohort(Struct, frozen=True):
    reason: int
    fields: tuple[str, ...]  # at most one of them has several values
    whole_claim: bool = False  # counts claims, by their first line
    exemptions: Exemptions = ()
    # Counts only the lines that have just one of the several values, and so leave no doubt about which was judged.
    sole: bool = False

    @property
    def several(self) -> str | None:
        return next((name for name in self.fields if name in SEVERAL), None)


def group_keys(fields: Array, names: Sequence[str]) -> Array:
    """One key for each line's values of these single-valued fields."""
    return mixed_keys(len(fields), [fields[:, AT[name]] for name in names])


def mixed_keys(size: int, columns: Sequence[Array]) -> Array:
    keys = np.zeros(size, np.uint64)
    for column, mixer in zip(columns, _MIXERS):
        keys += column * mixer
    return keys


def exempt(fields: Array, exemptions: Exemptions) -> Array:
    columns, values = _conditions(exemptions)
    return np.asarray((fields[:, columns] == values).any(1))


def is_exempt(line: Array, exemptions: Exemptions) -> bool:
    """For one line's fields."""
    columns, values = _conditions(exemptions)
    return any(map(eq, map(line.item, columns), values))


@lru_cache(maxsize=1024)
def _conditions(exemptions: Exemptions) -> tuple[list[int], list[int]]:
    pairs = [(AT[name] + slot, value) for name, value in exemptions for slot in range(SLOTS if name in SEVERAL else 1)]
    return [column for column, _ in pairs], [value for _, value in pairs]


class Cohorts:
    """Turns lines into the keys of their groups, for all cohorts at once.

    A key starts with its cohort's number, so a cohort's groups lie together in the sorted counts.
    """

    def __init__(self, cohorts: Sequence[Cohort]) -> None:
        self.all = sorted(dict.fromkeys(cohorts), key=lambda cohort: cohort.several is not None)
        self.number = {cohort: at for at, cohort in enumerate(self.all)}
        self.plain = sum(cohort.several is None for cohort in self.all)
        self.reasons = np.array([cohort.reason for cohort in self.all], np.int8)
        # By outcome, the reason that it counts under: those that training never saw share one.
        modeled = set(self.reasons.tolist())
        self.counted_as = np.array(
            [at if at in modeled else OTHER for at in range(len(REASONS))] + [SET_ASIDE, OPEN, PAID], np.int8
        )
        self.whole_claim = np.array([cohort.whole_claim for cohort in self.all])
        self.sole = np.array([cohort.sole for cohort in self.all])
        self.by_payer = np.array(["payer" in cohort.fields for cohort in self.all])
        single = [[AT[name] for name in cohort.fields if name not in SEVERAL] for cohort in self.all]
        padded = [tuple(columns + [AT["blank"]] * (MAX_FIELDS - len(columns))) for columns in single]
        gates = list(dict.fromkeys(cohort.exemptions for cohort in self.all))
        tests = [(at, *test) for at, gate in enumerate(gates) for test in zip(*_conditions(gate))]
        gate, self._tested, self._exempting = np.array(tests, np.int64).reshape(-1, 3).T
        self._gates = np.arange(len(gates))[:, None] == gate
        padded = [(*columns, gates.index(cohort.exemptions)) for columns, cohort in zip(padded, self.all)]
        # Many cohorts group by the same fields, for different reasons: hash each grouping once.
        groupings = sorted(set(padded), key=lambda columns: (columns[:-1].count(AT["blank"]), columns))
        self._grouping = np.array(list(map({each: at for at, each in enumerate(groupings)}.get, padded)))
        *by_place, self._gate = np.array(groupings).T
        # The widest come first, so those that have a second field, or a third, are the first so many.
        self._columns = [columns[columns != AT["blank"]] for columns in by_place]
        self._leaning = np.array([-1 if cohort.several in BEST_OF else 1 for cohort in self.all[self.plain :]], np.int8)
        self._slots = np.array([AT[cohort.several] for cohort in self.all if cohort.several], int)
        self._slots = self._slots[:, None] + np.arange(SLOTS)
        self._prefix = np.arange(len(self.all), dtype=np.uint64) << (np.uint64(64) - _ID_BITS)

    def keys(self, fields: Array) -> "Keys":
        columns = np.ascontiguousarray(fields.T)
        exempted = self._gates @ (columns[self._tested] == self._exempting[:, None])
        mixed = (exempted * _EXEMPT_MIXER).take(self._gate, 0)
        for some, mixer in zip(self._columns, _MIXERS):
            mixed[: len(some)] += columns.take(some, 0) * mixer
        plain = mixed.take(self._grouping[: self.plain], 0)
        plain >>= _ID_BITS
        plain |= self._prefix[: self.plain, None]
        values = columns[self._slots]
        cohort, slot, line = np.nonzero(values)
        several = mixed[self._grouping[self.plain + cohort], line] + values[cohort, slot, line] * _MIXERS[-1]
        several = (several >> _ID_BITS) | self._prefix[self.plain + cohort]
        return Keys(np.concatenate([plain.ravel(), several]), plain.shape, self._leaning, (cohort, slot, line))


class Keys:
    """Some lines' keys: first the plain cohorts' as a cohort × line block, then one for each of several values."""

    def __init__(self, flat: Array, plain: tuple[int, ...], leaning: Array, at: tuple[Array, ...]) -> None:
        self.flat, self._plain, self._leaning, self._at = flat, plain, leaning, at
        self._several = (len(leaning), SLOTS, plain[1])

    @property
    def cohort(self) -> Array:
        return (self.flat >> (np.uint64(64) - _ID_BITS)).astype(np.intp)

    @property
    def line(self) -> Array:
        return np.concatenate([np.tile(np.arange(self._plain[1]), self._plain[0]), self._at[2]])

    @property
    def shared(self) -> Array:
        """By key: whether its line has other values in the same cohort."""
        pair = self._at[0] * self._plain[1] + self._at[2]
        return np.append(np.zeros(self.first_of_several, bool), np.bincount(pair)[pair] > 1)

    @property
    def first_of_several(self) -> int:
        return self._plain[0] * self._plain[1]

    def deciding(self, values: Array, risk_of_several: Array) -> tuple[Array, Array]:
        """A value for each key → one for each cohort and line, and the slots that those of several came from."""
        first = self.first_of_several
        risk = np.full(self._several, -np.inf, np.float32)
        risk[self._at] = risk_of_several * self._leaning[self._at[0]]
        slots = risk.argmax(1)
        chosen = np.empty((self._plain[0] + self._several[0], self._plain[1], *values.shape[1:]), values.dtype)
        chosen[self._plain[0] :] = 0
        chosen[: self._plain[0]] = values[:first].reshape(*self._plain, *values.shape[1:])
        cohort, slot, line = self._at
        (won,) = (slots[cohort, line] == slot).nonzero()
        chosen[self._plain[0] + cohort[won], line[won]] = values.take(first + won, 0)
        return chosen, slots
