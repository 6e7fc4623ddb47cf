"""The embedded index: exact search by faiss, over just the lines that a query's filters leave.

Most lines share their vector with others, so the search is over runs of equal ones wherever the filters allow.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import faiss
import numpy as np

from precedent.engine.columns import Columns, concatenate
from precedent.engine.precedents.search import Hits, Queries, Returned
from precedent.engine.precedents.segments import Runs, Segment, Segments, age_of
from precedent.engine.table import Array, among, by_two, distinct, run_starts, spans

_LOW = np.uint64(2**32 - 1)
_POINTS_AT_ONCE = 4096  # as floats, they stay in the cache
_OF_RUNS = {"topic", "payer", "plan"}  # what the lines of a run have in common


class _Found(Columns):
    query: Array
    distance: Array
    row: Array  # in its segment
    age: Array


@dataclass
class _Groups:
    """Queries that share their filters, each group from its start to its end."""

    starts: Array
    ends: Array
    filters: dict[str, Array]  # by the name of a MATCHABLE column, each group's value


class FaissIndex:
    def __init__(self, segments: Segments) -> None:
        self._searches = [_Search(segment) for segment in segments if segment.size]
        self._nothing = Returned.of(segments.recent.lines).take(slice(0))

    def search(self, queries: Queries, count: int, match: tuple[str, ...]) -> Hits:
        faiss.omp_set_num_threads(1)  # callers spread batches over the cores
        filters = np.zeros(queries.size, np.int64)
        for name in match:
            filters = filters * 0x2545F4914F6CDD1D + getattr(queries, name)
        # Many lines are alike, so each distinct query is asked once.
        words = np.ascontiguousarray(queries.vector).view(np.uint8)
        whole = np.concatenate([filters.view(np.uint8).reshape(-1, 8), words], 1)
        _, order, asked = np.unique(whole.view(f"V{whole.shape[1]}")[:, 0], return_index=True, return_inverse=True)
        starts = run_starts(filters[order])
        groups = _Groups(
            starts, np.append(starts, len(order))[1:], {x: getattr(queries, x)[order[starts]] for x in match}
        )
        vectors = queries.vector[order].astype(np.float32)
        found = [(search, hits) for search in self._searches if (hits := search.nearest(vectors, groups, count))]
        if not found:
            return Hits(**vars(self._nothing), query=np.empty(0, int), distance=np.empty(0, np.float32))
        hits = concatenate([hits for _, hits in found]) if len(found) > 1 else found[0][1]
        best = _best(hits, count)
        first, end = (hits.query[best].searchsorted(asked, side) for side in ("left", "right"))
        chosen = best[spans(first, end - first)]
        # Only now are the lines read, each from its own segment.
        lines = _lines_of(found, hits.row[chosen], chosen)
        query = np.arange(queries.size).repeat(end - first)
        named = Hits(**vars(lines), query=query, distance=hits.distance[chosen])
        blank = (lines.day == 0) | (lines.claim_id == b"")  # forgotten since this index was opened
        return named.take(~blank) if blank.any() else named


class _Search:
    def __init__(self, segment: Segment) -> None:
        self._segment, self.returned = segment, Returned.of(segment.lines)

    @cached_property
    def _runs(self) -> Runs:
        """Those that have lines left, with `start` and `length` counted in the rows that are left."""
        runs, gone = self._segment.runs, self._segment.gone
        if not len(gone):
            return runs
        start, end = (edge - gone.searchsorted(edge) for edge in (runs.start, runs.start + runs.length))
        left = replace(runs, start=start, length=end - start)
        return left if left.length.all() else left.take(np.flatnonzero(left.length))

    def nearest(self, vectors: Array, groups: _Groups, count: int) -> _Found | None:
        """What is found includes each query's nearest."""
        by_run = _OF_RUNS.issuperset(groups.filters)
        points = self._runs.vector if by_run else self._segment.lines.vector
        near = distance = None
        for queries, candidates in self._candidates(groups, by_run):
            if near is None or distance is None:
                near, distance = np.full((len(vectors), count), -1), np.zeros((len(vectors), count), np.float32)
            some = points[candidates] if isinstance(candidates, slice) else points.take(candidates, 0)
            size = min(count, len(some))
            distance[queries, :size], at = _nearest_points(vectors[queries], some, size)
            near[queries, :size] = at + candidates.start if isinstance(candidates, slice) else candidates[at]
        if near is None or distance is None:
            return None
        taken = _taken(np.where(near < 0, 0, self._runs.length[near]), distance, count) if by_run else 1 * (near >= 0)
        query, rank = np.nonzero(taken)
        rows, taken = near[query, rank], taken[query, rank]
        if by_run:
            rows = self._rows(spans(self._runs.start[rows], taken))
        distances = distance[query, rank].repeat(taken)
        return _Found(query=query.repeat(taken), distance=distances, row=rows, age=self._ages(rows))

    def _ages(self, rows: Array) -> Array:
        return age_of(self._segment.lines.day[rows], self._segment.lines.mark[rows])

    def _candidates(self, groups: _Groups, by_run: bool) -> Iterator[tuple[slice, slice | Array]]:
        """For each group that has any: its queries, and the runs or else the rows that pass its filters."""
        runs, rest = self._runs, dict(groups.filters)
        starts, ends = groups.starts.tolist(), groups.ends.tolist()
        first, last = np.zeros(len(starts), int), np.full(len(starts), runs.size)
        if "topic" in rest:
            low = rest.pop("topic").astype(np.uint64) << np.uint64(32)
            low, high = (low | rest.pop("payer").astype(np.uint64),) * 2 if "payer" in rest else (low, low | _LOW)
            first, last = runs.block.searchsorted(low), runs.block.searchsorted(high, "right")
        for at in np.flatnonzero(last > first).tolist():
            queries, span = slice(starts[at], ends[at]), slice(int(first[at]), int(last[at]))
            if not rest:
                yield queries, span
                continue
            wanted = {name: values[at] for name, values in rest.items()}
            kept = self._runs_with(wanted, span) if by_run else self._rows_with(wanted, span)
            if len(kept):  # of equally near ones faiss takes the first, which must be the newest
                yield queries, kept if by_run else kept[self._ages(kept).argsort()]

    def _runs_with(self, wanted: dict[str, np.generic], span: slice) -> Array:
        columns = {x: self._runs.block[span] & _LOW if x == "payer" else getattr(self._runs, x)[span] for x in wanted}
        return span.start + np.flatnonzero(np.logical_and.reduce([columns[x] == wanted[x] for x in wanted]))

    def _rows_with(self, wanted: dict[str, Any], runs: slice) -> Array:
        starts, lengths = self._runs.start[runs], self._runs.length[runs]
        first, last = self._rows(np.array([starts[0], starts[-1] + lengths[-1] - 1])).tolist()
        if "org" in wanted:
            rows = first + np.flatnonzero(self._org_ends[first : last + 1] == wanted["org"].astype(np.uint16))
        else:
            rows = np.arange(first, last + 1)
        for name, value in wanted.items():
            rows = rows[getattr(self._segment.lines, name)[rows] == value]
        return rows[~among(rows, self._segment.gone)] if len(self._segment.gone) else rows

    @cached_property
    def _org_ends(self) -> Array:
        """Enough of each line's organization to rule out most others, and a quarter as much to read."""
        return self._segment.lines.org.astype(np.uint16)

    def _rows(self, counted: Array) -> Array:
        return self._segment.rows[counted] if len(self._segment.gone) else counted


def _nearest_points(vectors: Array, points: Array, count: int) -> tuple[Array, Array]:
    """Query × rank: squared distances and positions. Of equally near points, the first are taken."""
    if len(points) <= _POINTS_AT_ONCE:
        # Whole numbers this small are exact as floats, so a batch finds what a lone query would.
        found: tuple[Array, Array] = faiss.knn(vectors, points.astype(np.float32), min(count, len(points)))
        return found
    starts = range(0, len(points), _POINTS_AT_ONCE)
    parts = [_nearest_points(vectors, points[start : start + _POINTS_AT_ONCE], count) for start in starts]
    distance = np.concatenate([distance for distance, _ in parts], 1)
    at = np.concatenate([start + at for start, (_, at) in zip(starts, parts)], 1)
    best = distance.argsort(1, kind="stable")[:, :count]
    return np.take_along_axis(distance, best, 1), np.take_along_axis(at, best, 1)


def _lines_of(found: list[tuple[_Search, _Found]], rows: Array, chosen: Array) -> Returned:
    """`chosen` are positions among all that was found, and `rows` are theirs in their segments."""
    if len(found) == 1:
        return found[0][0].returned.take(rows)
    whose = np.cumsum([hits.size for _, hits in found]).searchsorted(chosen, "right")
    lines = concatenate([found[at][0].returned.take(rows[whose == at]) for at in distinct(whose).tolist()])
    return lines.take(whose.argsort(kind="stable").argsort())


def _taken(lengths: Array, distance: Array, count: int) -> Array:
    """Query × run: how many of the run's lines could be among the nearest, after those of strictly nearer runs."""
    before = np.cumsum(lengths, 1) - lengths
    before[:, 1:] *= distance[:, 1:] > distance[:, :-1]
    return np.minimum(np.maximum(count - np.maximum.accumulate(before, 1), 0), lengths)


def _best(hits: _Found, count: int) -> Array:
    """The rows of each query's nearest, newest first among equals."""
    order = by_two((hits.query << 32) | hits.distance.astype(np.int64), hits.age >> 24)
    query = hits.query[order]
    return order[np.arange(len(order)) - query.searchsorted(query) < count]
