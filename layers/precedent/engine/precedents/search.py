"""Find a line's precedents, and take their vote. They are the nearest lines whatever their outcome."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from precedent.engine.columns import Columns, concatenate
from precedent.engine.features.fields import AT
from precedent.engine.features.line_columns import PAID
from precedent.engine.table import Array, by_two, locate, repeats, within

FETCHED, VOTERS, SHOWN = 20, 10, 5

# Field → its name in a claim, for saying how a case differs.
COMPARED = {
    "payer": "payer_id",
    "code": "procedure_code",
    "diagnoses": "diagnosis_codes",
    "modifiers": "modifiers",
    "authorized": "prior_auth_number",
    "place": "place_of_service",
    "provider": "provider_npi",
    "specialty": "provider_specialty",
    "plan": "plan_type",
}
COMPARED_COLUMNS = [AT[name] for name in COMPARED]
MATCHABLE = ("topic", "payer", "plan", "org", "denied", "outcome")  # the columns that a search can filter on

# Within the payer, then payers of its plan type, then all; and for a service that nobody has billed, anything.
_WIDENING = (("topic", "payer"), ("topic", "plan"), ("topic",), ("payer",), ())
_HALF_LIFE_DAYS = 365
# A vote starts with this much of a voter, at a usual denial rate: ten distant paid lines say less than ten equal ones.
_DOUBT, _USUAL = 0.3, 0.15


class Unavailable(Exception):
    """A part of the system did not answer. The message is its name, as `degraded` will give it."""


class Returned(Columns):
    """What a search gives back of a line."""

    key: Array
    position: Array
    org: Array
    day: Array
    outcome: Array
    claim_id: Array
    payer_id: Array
    procedure_code: Array
    compared: Array  # line × COMPARED
    units: Array


class Queries(Columns):
    key: Array  # of the claim, which is never its own precedent
    vector: Array
    topic: Array
    payer: Array
    plan: Array
    org: Array
    denied: Array
    outcome: Array


class Searchable(Returned, Queries):
    """What an index holds of a line."""

    patient: Array
    mark: Array


class Hits(Returned):
    query: Array  # its row
    distance: Array  # squared


class RankedHits(Hits):
    """By query, nearest first, and a claim at most once."""

    rank: Array  # from 0


class Index(Protocol):
    def search(self, queries: Queries, count: int, match: tuple[str, ...]) -> Hits:
        """Up to `count` lines nearest each query's `vector`, among those equal to it in the `match` columns.

        The hits are in any order. Of equally near lines, the newest are taken. May raise Unavailable.
        """


@dataclass
class Precedents:
    hits: RankedHits  # VOTERS at most for each query
    vote: Array  # by query; NaN where nothing was found
    voters: Array  # their weight, in which an equal and recent line counts as one


def find_precedents(index: Index, queries: Queries, near: float, own_org_only: bool, ruled: Array) -> Precedents:
    """A close precedent is within a squared distance of `near`.

    A claim that broke a rule is no precedent for the rest of the risk, however it ended. `ruled` are their sorted keys.
    """
    wanting = np.arange(queries.size)
    found: list[Hits] = []
    for match in _WIDENING:
        hits = index.search(queries.take(wanting), FETCHED, (*match, "org") if own_org_only else match)
        hits = hits.take(locate(ruled, hits.key) < 0) if len(ruled) else hits
        hits.query = wanting[hits.query]
        found.append(hits)
        query = hits.query[hits.key != queries.key[hits.query]]
        if match == _WIDENING[0]:
            close = np.bincount(hits.query, hits.distance < near, queries.size)
            wanting = np.flatnonzero(close < SHOWN)
        else:
            enough = VOTERS if match == _WIDENING[1] else 1
            wanting = wanting[np.bincount(query, minlength=queries.size)[wanting] < enough]
        if not len(wanting):
            break
    return take_vote(nearest(concatenate(found) if len(found) > 1 else found[0], queries, VOTERS), queries.size, near)


def nearest(hits: Hits, queries: Queries, count: int) -> RankedHits:
    """Each query's nearest, newer first among equals. A claim is there once, and is never its own precedent."""
    query, key = hits.query, hits.key
    nearness = (query << 44) | (np.minimum(hits.distance, 2**22 - 1).astype(np.int64) << 22) | (2**22 - 1 - hits.day)
    order = by_two(nearness, key >> 26)
    order = order[(key != queries.key[query])[order]]
    order = order[~repeats((key ^ query)[order])]
    rank = np.arange(len(order)) - query[order].searchsorted(query[order])
    return RankedHits(**vars(hits.take(order[rank < count])), rank=rank[rank < count])


def take_vote(hits: RankedHits, size: int, near: float) -> Precedents:
    query = hits.query
    best = np.arange(hits.size) - hits.rank
    weight = 0.5 ** within((hits.day[best] - hits.day) / _HALF_LIFE_DAYS, 0, 3) / (1 + 2 * hits.distance / near)
    voters, denied = np.bincount(query, weight, size), np.bincount(query, weight * (hits.outcome > PAID), size)
    return Precedents(hits, np.where(voters > 0, (denied + _DOUBT * _USUAL) / (voters + _DOUBT), np.nan), voters)
