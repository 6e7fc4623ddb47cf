"""All the causes' trees, which LightGBM has fitted, run together by NumPy.

LightGBM walks one line down one tree at a time, and each call costs as much as ten lines do. Here each test is made on
all the lines at once, and its answers are packed eight to a byte. The lines that reach a leaf are those that gave the
right answer to every test above it.
"""

import re
from collections.abc import Sequence
from itertools import accumulate, pairwise, starmap
from typing import NamedTuple

import numpy as np

from precedent.engine.table import Array

_TESTED_AT_ONCE = 1 << 16  # values, which stay in the cache
_NAN_IS_MISSING, _MISSING_GOES_LEFT = 8, 2  # bits of LightGBM's `decision_type`
_ALL, _NONE = -2, -1  # rows of the answers that stand for every line, and for none


class _Splits(NamedTuple):
    """Of all the trees, in order. A child below zero is the complement (~) of a leaf's number within its tree."""

    row: Array
    threshold: Array
    kind: Array
    left: Array
    right: Array


class _Paths(NamedTuple):
    """The splits are in order of depth, and the last stands above every root."""

    to_splits: Array  # the row of the answers that leads to each from its parent
    levels: list[tuple[slice, Array]]  # the splits at each depth below the roots, and their parents
    to_leaves: Array  # leaf × tree
    above_leaves: Array


class Forest:
    def __init__(self, models: Sequence[str], rows: Sequence[Array]) -> None:
        """`models` are in LightGBM's text format, or empty. `rows` say where each one's features will be found."""
        sizes = [_numbers(model, "num_leaves", int) for model in models]
        leaves = np.concatenate(sizes)
        self._trees = list(starmap(slice, pairwise(accumulate(map(len, sizes), initial=0))))  # of each model
        every = "\n".join(models)
        splits = _Splits(
            np.concatenate([its[_numbers(model, "split_feature", int)] for model, its in zip(models, rows)]),
            _numbers(every, "threshold", float),
            *(_numbers(every, name, int) for name in ("decision_type", "left_child", "right_child")),
        )
        width = int(leaves.max(initial=2))
        self._values = np.zeros((len(leaves), width))
        self._values[np.arange(width) < leaves[:, None]] = _numbers(every, "leaf_value", float)
        self._first_leaves = np.arange(len(leaves))[:, None] * width
        self._paths = _paths(splits, leaves, width, *self._list_tests(splits))
        self._bits = 1 << np.arange((width - 1).bit_length(), dtype=np.uint8)
        self._with_bit = np.array([np.resize(np.flatnonzero(np.arange(width) & bit), width // 2) for bit in self._bits])

    def _list_tests(self, splits: _Splits) -> tuple[Array, Array]:
        """Gives, for each split, the row of the answers that holds the lines that go left, and those that go right.

        A missing value fails any comparison, so each test asks about the side that a missing value does not take.
        """
        bound = splits.threshold.clip(max=np.finfo(np.float32).max).astype(np.float32)
        bound = np.where(bound > splits.threshold, np.nextafter(bound, np.float32(-np.inf)), bound)
        asks_left = np.where(splits.kind & _NAN_IS_MISSING, splits.kind & _MISSING_GOES_LEFT == 0, splits.threshold < 0)
        names = asks_left << 62 | splits.row << 32 | bound.view(np.uint32)
        _, first, test = np.unique(names, return_index=True, return_inverse=True)
        self._rows, self._bounds = splits.row[first], bound[first, None]
        self._asking_right = np.count_nonzero(~asks_left[first])
        return test + len(first) * ~asks_left, test + len(first) * asks_left

    def scores(self, features: Array) -> Array:
        """From row × line, as float32, to model × line."""
        lines, tests = features.shape[1], len(self._rows)
        answers = np.zeros((2 * tests + 2, -(-lines // 8)), np.uint8)  # each test's, then the opposite of each
        step = _TESTED_AT_ONCE // (lines + 1) + 1
        for first, end, compare in ((0, self._asking_right, np.greater), (self._asking_right, tests, np.less_equal)):
            for start in range(first, end, step):
                some = slice(start, min(start + step, end))
                answers[some] = np.packbits(compare(features.take(self._rows[some], 0), self._bounds[some]), 1)
        np.invert(answers[:tests], out=answers[tests:_ALL])
        answers[_ALL] = 0xFF
        paths = self._paths
        at_split = answers.take(paths.to_splits, 0)
        for level, parents in paths.levels:
            at_split[level] &= at_split.take(parents, 0)
        reached = answers.take(paths.to_leaves, 0) & at_split.take(paths.above_leaves, 0)  # leaf × tree × byte
        bits = np.unpackbits(np.bitwise_or.reduce(reached.take(self._with_bit, 0), 1), 2, lines)
        leaves = np.einsum("b,btl->tl", self._bits, bits)
        # A model at a time, so that its values stay in the cache.
        return np.array([self._values.take(leaves[x] + self._first_leaves[x]).sum(0) for x in self._trees])


def _numbers(model: str, name: str, kind: type) -> Array:
    return np.array(" ".join(re.findall(f"\n{name}=(.*)", model)).split(), kind)


def _paths(splits: _Splits, leaves: Array, width: int, goes_left: Array, goes_right: Array) -> _Paths:
    """A tree's lone leaf is never reached, and is found by default."""
    tree = np.repeat(np.arange(len(leaves)), leaves - 1)
    root, split = tree.searchsorted(tree), np.arange(len(tree))
    # The nodes are the splits, then each tree's leaves, then one that stands above every root.
    parent, answer = (
        np.full(len(tree) + width * len(leaves) + 1, -1),
        np.full(len(tree) + width * len(leaves) + 1, _ALL),
    )
    answer[len(tree) : -1] = _NONE
    for child, side in ((splits.left, goes_left), (splits.right, goes_right)):
        node = np.where(child < 0, len(tree) + ~child * len(leaves) + tree, root + child)
        parent[node], answer[node] = split, side
    depth, above = np.zeros(len(tree), int), parent[: len(tree)]
    while (above >= 0).any():
        depth, above = depth + (above >= 0), parent[above]
    order = np.append(depth.argsort(kind="stable"), -1)
    place = np.append(order[:-1].argsort(), -1)
    ends = np.bincount(depth).cumsum().tolist()
    levels = [(slice(start, end), place[parent[order[start:end]]]) for start, end in pairwise(ends)]
    node = len(tree) + np.arange(width * len(leaves)).reshape(width, -1)
    return _Paths(answer[order], levels, answer[node], place[parent[node]])
