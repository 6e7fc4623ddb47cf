"""Each mix's nearest mixes, by cosine.

Mixes are sorted into cells around centers, and each is compared, exactly, with those in the few cells nearest to it.
"""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from precedent.tuning import CORES

NEIGHBORS = 15
_THREADS = min(CORES, 8)
CELL = 400  # mixes, on average
PROBES = 24  # cells searched for each mix
_BLOCK = 1 << 20  # similarities worked out at once


@dataclass
class Neighbors:
    index: np.ndarray  # nearest first, and never the mix itself
    similarity: np.ndarray  # 0 where there is no neighbor


def unit_rows(matrix: csr_array) -> csr_array:
    lengths = np.sqrt(matrix.power(2).sum(axis=1))
    data = matrix.data / np.repeat(lengths, np.diff(matrix.indptr))
    return csr_array((data.astype(np.float32), matrix.indices, matrix.indptr), matrix.shape)


def distinct_mixes(vectors: csr_array) -> tuple[csr_array, np.ndarray]:
    """And for each row, which of them it is. Thousands of providers may bill one code alone."""
    fingerprints = vectors @ np.random.default_rng(0).random(vectors.shape[1])
    _, first, mix = np.unique(fingerprints, return_index=True, return_inverse=True)
    return vectors[first], mix


def nearest(mixes: csr_array, count: int = NEIGHBORS) -> Neighbors:
    size = mixes.shape[0]
    found = Neighbors(np.zeros((size, count), np.int32), np.zeros((size, count), np.float32))
    probes = np.zeros((size, 1), np.int32) if size <= CELL * PROBES else _nearest_cells(mixes)
    members = _grouped(probes[:, 0], probes.max(initial=0) + 1)

    def search(rows: np.ndarray) -> None:
        # Its own cell first: that sets a bar which few mixes in the other cells clear.
        for cells in (probes[rows, :1], probes[rows, 1:]):
            for inside, asking in zip(members, _grouped(cells.ravel(), len(members))):
                if len(asking):
                    _search(mixes, rows[asking // cells.shape[1]], inside, found)

    _on_every_core(search, np.array_split(np.argsort(probes[:, 0], kind="stable"), _THREADS))
    return found


def _nearest_cells(mixes: csr_array) -> np.ndarray:
    """Spherical k-means on a sample. A mix's first cell is its own."""
    rng, cells = np.random.default_rng(0), mixes.shape[0] // CELL
    sample = mixes[rng.choice(mixes.shape[0], CELL // 8 * cells, replace=False)]
    centers = sample[:cells]
    for _ in range(6):
        chosen = _closest(sample, centers, 1)[:, 0]
        belonging = csr_array((np.ones(len(chosen)), (chosen, np.arange(len(chosen)))))
        centers = unit_rows((belonging @ sample)[np.unique(chosen)])
    return _closest(mixes, centers, min(PROBES, centers.shape[0]))


def _closest(mixes: csr_array, centers: csr_array, count: int) -> np.ndarray:
    dense, step = centers.T.toarray(order="C"), max(1, _BLOCK // centers.shape[0])
    blocks = _on_every_core(lambda at: _top(mixes[at : at + step] @ dense, count), range(0, mixes.shape[0], step))
    return np.concatenate(blocks).astype(np.int32)


def _search(mixes: csr_array, asking: np.ndarray, inside: np.ndarray, found: Neighbors) -> None:
    count = found.index.shape[1]
    for start in range(0, len(inside), 4 * CELL):
        part = inside[start : start + 4 * CELL]
        block = mixes[part]
        codes = np.unique(block.indices)
        dense, queries, step = block[:, codes].T.toarray(order="C"), mixes[asking][:, codes], _BLOCK // len(part)
        for at in range(0, len(asking), step):
            rows, similarity = asking[at : at + step], queries[at : at + step] @ dense
            own = np.searchsorted(part, rows).clip(max=len(part) - 1)
            itself = np.flatnonzero(part[own] == rows)
            similarity[itself, own[itself]] = 0
            better = similarity.max(axis=1) > found.similarity[rows, -1]
            rows, similarity = rows[better], similarity[better]
            best = _top(similarity, min(count, len(part)))
            values = np.hstack([found.similarity[rows], np.take_along_axis(similarity, best, 1)])
            best_of_all = _top(values, count)
            found.index[rows] = np.take_along_axis(np.hstack([found.index[rows], part[best]]), best_of_all, 1)
            found.similarity[rows] = np.take_along_axis(values, best_of_all, 1)


def _top(values: np.ndarray, count: int) -> np.ndarray:
    """For each row, the columns of its largest values, largest first."""
    if count == 1:
        return values.argmax(axis=1)[:, None]
    best = np.argpartition(values, -count, axis=1)[:, -count:]
    return np.take_along_axis(best, np.argsort(-np.take_along_axis(values, best, 1), axis=1), 1)


def _grouped(labels: np.ndarray, groups: int) -> list[np.ndarray]:
    return np.split(np.argsort(labels, kind="stable"), np.cumsum(np.bincount(labels, minlength=groups))[:-1])


def _on_every_core(work: Callable[[Any], Any], parts: Iterable[Any]) -> list[Any]:
    with ThreadPoolExecutor(_THREADS) as pool:
        return list(pool.map(work, parts))
