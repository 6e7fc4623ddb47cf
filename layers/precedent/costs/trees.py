"""Boosted trees that LightGBM fits and NumPy alone runs: as fast, and an estimate need not wait to import LightGBM.

Each tree's leaves are the bits of a word. A feature's value rules some leaves out, which a table gives for all trees
at once, and a row's leaf is the leftmost that no feature rules out.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from precedent.engine.table import Array

LEAVES = 32
MISSING = -99.0  # below any feature's real values
_ROWS = 128  # so that the words stay in the cache


@dataclass
class Trees:
    edges: Array  # each feature's thresholds, one feature after another
    starts: Array  # where each feature's begin
    masks: Array  # edge × tree: the leaves that a value up to it rules out
    leaves: Array  # tree × leaf


def fit_trees(features: Array, target: Array, weight: Array, rounds: int, **settings: Any) -> Trees:
    import lightgbm

    settings = {"num_leaves": LEAVES, "verbose": -1, "deterministic": True, "force_col_wise": True} | settings
    settings |= {"use_missing": False, "num_threads": 1}
    model = lightgbm.train(settings, lightgbm.Dataset(features, target, weight=weight), rounds)
    trees = [tree["tree_structure"] for tree in model.dump_model()["tree_info"]]
    leaves = np.zeros((len(trees), LEAVES), np.float32)
    splits: list[tuple[int, float, int, int]] = []

    def walk(node: dict[str, Any], tree: int, first: int) -> int:
        if "leaf_value" in node:
            leaves[tree, first] = node["leaf_value"]
            return first + 1
        middle = walk(node["left_child"], tree, first)
        splits.append((node["split_feature"], node["threshold"], tree, (1 << middle) - (1 << first)))
        return walk(node["right_child"], tree, middle)

    for at, tree in enumerate(trees):
        walk(tree, at, 0)
    edges, masks = [], []
    for feature in range(features.shape[1]):
        own = [split for split in splits if split[0] == feature]
        cuts = np.unique([split[1] for split in own])
        ruled_out = np.zeros((len(cuts) + 1, len(trees)), np.uint32)
        for _, threshold, at, left in own:
            ruled_out[cuts.searchsorted(threshold) + 1, at] |= left
        edges.append(np.append(cuts, np.inf))
        masks.append(np.bitwise_or.accumulate(ruled_out))
    starts = np.cumsum([0, *map(len, edges)])
    return Trees(edges=np.concatenate(edges), starts=starts, masks=np.concatenate(masks), leaves=leaves)


def predict(trees: Trees, features: Array) -> Array:
    edges, masks, leaves, starts = trees.edges, trees.masks, trees.leaves, trees.starts.tolist()
    bins = np.array([edges[a:b].searchsorted(column) + a for a, b, column in zip(starts, starts[1:], features.T)])
    first_leaves, total = np.arange(len(leaves)) * LEAVES - 1, np.empty(len(features))
    for at in range(0, len(features), _ROWS):
        out = np.bitwise_or.reduce(masks.take(bins[:, at : at + _ROWS], 0))
        total[at : at + _ROWS] = leaves.take(np.bitwise_count(out ^ (out + np.uint32(1))) + first_leaves).sum(1, float)
    return total
