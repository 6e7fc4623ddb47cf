"""Array routines, and a table for columns whose names are known only at run time. For the rest, see `columns`."""

from collections.abc import Collection, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
_BLOCK, _SIEVE = 12_000, 1 << 18
_SHARED = -2  # a slot that several keys fall in
_MIX = 0x9E3779B97F4A7C15


class Table(dict[str, Array]):
    @property
    def size(self) -> int:
        return len(next(iter(self.values())))

    def take(self, rows: Array | slice) -> "Table":
        if not isinstance(rows, np.ndarray) or rows.dtype == bool:
            return Table({name: column[rows] for name, column in self.items()})
        return Table({name: column.take(rows, 0) if column.ndim > 1 else column[rows] for name, column in self.items()})

    def only(self, names: Sequence[str]) -> "Table":
        return Table({name: self[name] for name in names})


def stack(tables: Sequence[Table]) -> Table:
    return Table({name: np.concatenate([table[name] for table in tables]) for name in tables[0]})


def spans(starts: Array, lengths: Array) -> Array:
    """The ranges `start .. start + length`, one after another."""
    return np.arange(lengths.sum()) + (starts - (lengths.cumsum() - lengths)).repeat(lengths)


def run_starts(ordered: Array) -> Array:
    """Where each run of equal values begins."""
    begins = np.empty(len(ordered), bool)
    begins[:1], begins[1:] = True, ordered[1:] != ordered[:-1]
    return begins.nonzero()[0]


def distinct(values: Array) -> Array:
    """As `np.unique`, which is several times slower on hashes."""
    ordered = np.sort(values)
    return ordered[run_starts(ordered)]


def by_two(first: Array, second: Array) -> Array:
    """As `np.lexsort`, and far quicker where `first` is nearly in order. `second` spans less than 2**37."""
    order = first.argsort(kind="stable")
    ordered = first[order]
    ties = np.zeros(len(order), np.int64)
    (ordered[1:] != ordered[:-1]).cumsum(out=ties[1:])
    return order[((ties << 37) + second[order]).argsort(kind="stable")]


def repeats(values: Array) -> Array:
    """Whether each has come before. `np.unique` would need a stable sort, which is several times slower on hashes."""
    order = values.argsort()
    found = np.ones(len(values), bool)
    found[np.minimum.reduceat(order, run_starts(values[order]))] = False
    return found


def first_distinct(group: Array, values: Array, most: int) -> tuple[Array, Array]:
    """The positions of each group's first few distinct 32-bit values, and their places in it. `group` is in order."""
    (at,) = (~repeats((group << 32) | values)).nonzero()
    place = np.arange(len(at)) - group[at].searchsorted(group[at])
    fits = place < most
    return at[fits], place[fits]


def among(values: Array, others: Array | Collection[int]) -> Array:
    """As `np.isin`, likewise."""
    others = np.sort(others if isinstance(others, np.ndarray) else np.fromiter(others, np.int64, len(others)))
    if len(values) < _SIEVE or values.dtype.kind not in "iu":
        return locate(others, values) >= 0
    sieve = np.zeros(_SIEVE, bool)  # rules most values out with no search
    sieve[others & (_SIEVE - 1)] = True
    found = sieve[values & (_SIEVE - 1)]
    found[found] = locate(others, values[found]) >= 0
    return found


def locate(ordered: Array, wanted: Array) -> Array:
    """The position of each wanted value in a sorted array, or -1."""
    if not len(ordered):
        return np.full(wanted.shape, -1)
    if wanted.ndim == 1 and len(wanted) > _BLOCK:  # searches in order stay in the cache
        at = np.empty(len(wanted), np.intp)
        for start in range(0, len(wanted), _BLOCK):
            order = start + wanted[start : start + _BLOCK].argsort()
            at[order] = ordered.searchsorted(wanted[order])
    else:
        at = ordered.searchsorted(wanted)
    at[ordered.take(at, mode="clip") != wanted] = -1
    return at


class KeyIndex:
    """As `locate`, for unsigned 64-bit hashes that are looked up again and again.

    It makes a hash table once the binary searches have cost as much as that does, so a few claims never pay for one.
    """

    def __init__(self, keys: Array) -> None:
        self.keys, self._searched = keys, 0

    def locate(self, wanted: Array) -> Array:
        keys = self.keys
        self._searched += wanted.size * (is_many := wanted.size >= _BLOCK)
        if not (is_many and 0 < len(keys) < 2 * self._searched):
            return locate(keys, wanted)
        at = self._table.only_place_for(wanted.ravel()).reshape(wanted.shape)
        return np.where(keys.take(at, mode="clip") == wanted, at, -1)

    @cached_property
    def _table(self) -> "_HashTable":
        first = run_starts(self.keys)
        return _HashTable(self.keys[first], first.astype(np.int32), _MIX)


class _HashTable:
    """The keys that share a slot go into a smaller table, which mixes them otherwise. No key may repeat."""

    def __init__(self, keys: Array, positions: Array, mixer: int) -> None:
        bits = len(keys).bit_length() + 2
        self._mixer, self._shift = np.uint64(mixer), np.uint64(64 - bits)
        self._slots = np.full(1 << bits, -1, np.int32)
        self._slots[slot := self._slot_of(keys)] = positions
        self._slots[slot[self._slots[slot] != positions]] = _SHARED
        shared = np.flatnonzero(self._slots[slot] == _SHARED)
        self._next = _HashTable(keys[shared], positions[shared], mixer * _MIX % 2**64) if len(shared) else None

    def only_place_for(self, wanted: Array) -> Array:
        at = self._slots.take(self._slot_of(wanted))
        if self._next and len(shared := np.flatnonzero(at == _SHARED)):
            at[shared] = self._next.only_place_for(wanted.take(shared))
        return at

    def _slot_of(self, keys: Array) -> Array:
        return ((keys * self._mixer) >> self._shift).view(np.int64)


def within(values: Array, least: float, most: float) -> Array:
    """As `np.clip`, whose call costs as much as three of these."""
    return np.minimum(np.maximum(values, least), most)


def logit(p: Array) -> Array:
    p = within(p, 1e-6, 1 - 1e-6)
    return np.log(p / (1 - p))


def sigmoid(x: Array) -> Array:
    return 0.5 + 0.5 * np.tanh(x / 2)
