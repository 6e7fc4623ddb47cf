"""Grade a backtest."""

from datetime import date
from itertools import pairwise
from typing import get_args

import numpy as np
from msgspec import Struct

from precedent.engine.columns import Columns
from precedent.engine.decision import Recommendation
from precedent.engine.routing import FLAG_FLOOR
from precedent.engine.table import Array
from precedent.monitoring.accuracy import Accuracy, accuracy, share

MODELS = ("hybrid", "primary", "neighbours")
_RISK_EDGES = (0, 0.02, 0.05, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9, np.inf)
_NOVELTY_EDGES = (0, 0.25, 0.5, 0.75, 0.9, 0.98, np.inf)
_REVIEWED = (0, 0.01, 0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.5, 0.75, 1)


class Tested(Columns):
    """By claim."""

    key: Array
    org: Array
    day: Array
    denied: Array
    recommendation: Array
    payer_id: Array
    new_payer: Array
    novelty: Array
    expected_loss: Array
    denied_dollars: Array
    by_edits: Array  # whether the published edits alone would have flagged it
    chances: Array  # claim × MODELS


class _Flagged(Tested):
    flags: Array  # claim × MODELS


class Confusion(Struct):
    true_flags: int
    false_flags: int
    missed: int
    true_passes: int
    precision: float | None
    recall: float | None
    specificity: float | None
    f1: float | None


class Band(Struct):
    claims: int
    predicted: float
    denied: float


class Graded(Struct):
    accuracy: Accuracy
    confusion: Confusion
    calibration: list[Band]


class NoveltyBand(Struct):
    low: float
    high: float
    right: float | None  # the share whose risk was on the right side of one half
    accuracy: Accuracy


class Caught(Struct):
    """Reviewing the claims with the highest expected loss first."""

    share_reviewed: float
    claims: int
    dollars: float
    share_of_dollars: float | None


class Routed(Struct):
    claims: int
    denied: float | None


class Catch(Struct):
    """What flagging would have stopped before it was sent."""

    flagged: int
    failed: int  # of those flagged
    dollars: float  # charged on their failed lines


class Catches(Struct):
    edits_alone: Catch  # by the published edits' priors, as on the first day
    with_learning: Catch
    added: Catch  # flagged with learning, and not by the edits alone
    released: Catch  # flagged by the edits alone, and not with learning


class Slice(Struct):
    models: dict[str, Graded]
    routing: dict[str, Routed]
    by_novelty: list[NoveltyBand]
    dollars_caught: list[Caught]
    catches: Catches


class Alternative(Struct):
    name: str
    uses_labels: bool
    auroc: float | None
    average_precision: float | None


class Comparison(Struct):
    fitted_on: int
    tested_on: int
    models: list[Alternative]


class Evaluation(Struct):
    tested_from: date
    tested_to: date
    operating_point: str
    overall: Slice
    new_payers: Slice | None  # None: there were no such claims
    novel: Slice | None
    by_payer: dict[str, Slice]
    comparison: Comparison | None = None


def grade(tested: Tested) -> Evaluation:
    flagged, point = tested.recommendation == "auto_flag", "auto_flag"
    if not flagged.any():
        flagged, point = (
            tested.chances[:, 0] >= FLAG_FLOOR,
            f"a risk of {FLAG_FLOOR:.0%} or more, as no flag was proved safe",
        )
    # The same workload for each model; the order of claims, which says nothing, breaks ties.
    flags = np.argsort(np.argsort(-tested.chances, 0, kind="stable"), 0) < flagged.sum()
    flags[:, 0] = flagged
    tested = _Flagged(**vars(tested), flags=flags)
    payers, sizes = np.unique(tested.payer_id, return_counts=True)
    novel = tested.recommendation == "human_review"
    return Evaluation(
        tested_from=date.fromordinal(int(tested.day.min())),
        tested_to=date.fromordinal(int(tested.day.max())),
        operating_point=point,
        overall=_slice(tested),
        new_payers=_slice(tested.take(tested.new_payer)) if tested.new_payer.any() else None,
        novel=_slice(tested.take(novel)) if novel.any() else None,
        by_payer={str(x): _slice(tested.take(tested.payer_id == x)) for x in payers[np.argsort(-sizes)]},
    )


def confusion(flagged: Array, denied: Array) -> Confusion:
    passes, missed, false, true = np.bincount(2 * flagged + denied, minlength=4).tolist()
    shares = share(true, true + false), share(true, true + missed), share(passes, passes + false)
    return Confusion(true, false, missed, passes, *shares, share(2 * true, 2 * true + false + missed))


def _slice(tested: _Flagged) -> Slice:
    denied = tested.denied
    models = {
        name: Graded(accuracy(chance, denied), confusion(flags, denied), _bands(chance, denied))
        for name, chance, flags in zip(MODELS, tested.chances.T, tested.flags.T)
    }
    routed = {name: denied[tested.recommendation == name] for name in get_args(Recommendation)}
    routing = {name: Routed(len(fates), share(fates.sum(), len(fates))) for name, fates in routed.items()}
    by_novelty = []
    for low, high in pairwise(_NOVELTY_EDGES):
        rows = (tested.novelty >= low) & (tested.novelty < high)
        if rows.any():
            chance, fates = tested.chances[rows, 0], denied[rows]
            right = share(((chance > 0.5) == fates).sum(), len(fates))
            by_novelty.append(NoveltyBand(low, min(high, 1), right, accuracy(chance, fates)))
    caught = np.append(0, np.cumsum(tested.denied_dollars[np.argsort(-tested.expected_loss, kind="stable")]))
    counts = {part: round(part * tested.size) for part in _REVIEWED}
    dollars = [Caught(part, n, round(float(caught[n]), 2), share(caught[n], caught[-1])) for part, n in counts.items()]
    edits, learning = tested.by_edits, tested.flags[:, 0]
    catches = (
        Catch(int(rows.sum()), int(denied[rows].sum()), round(float(tested.denied_dollars[rows].sum()), 2))
        for rows in (edits, learning, learning & ~edits, edits & ~learning)
    )
    return Slice(models, routing, by_novelty, dollars, Catches(*catches))


def _bands(chance: Array, denied: Array) -> list[Band]:
    bands = ((chance >= low) & (chance < high) for low, high in pairwise(_RISK_EDGES))
    return [
        Band(int(rows.sum()), round(float(chance[rows].mean()), 4), round(float(denied[rows].mean()), 4))
        for rows in bands
        if rows.any()
    ]
