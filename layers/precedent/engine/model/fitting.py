"""Fit the primary model. Every training row sees only the outcomes that had come back before it was sent."""

import dataclasses
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

import lightgbm
import numpy as np
from msgspec.structs import replace

from precedent.claims.reasons import REASONS
from precedent.engine.features import cohort_search, surprise
from precedent.engine.features.cohorts import OTHER, exempt
from precedent.engine.features.fields import AT
from precedent.engine.features.history import Census, Choice, D, by_lot, claim_outcomes, counts_on, sampled
from precedent.engine.features.line_columns import OPEN, PAID, SET_ASIDE, Dated, Described, claim_of
from precedent.engine.model.causes import Cause, Features
from precedent.engine.model.logistic import fit_logistic
from precedent.engine.model.primary import Model, ModelPlan, as_risk
from precedent.engine.progress import Progress
from precedent.engine.shards import Shards, whole
from precedent.engine.table import Array, logit
from precedent.tuning import CORES

Walk = Iterator[tuple[Array, Array]]

_STEPS = 100  # the history is walked in at most this many; a row sees what was known when its step began
_DENIED_CLAIMS, _PAID_CLAIMS = 60_000, 70_000  # sampled for the trees; the counts take every claim
_MOST_CAUSES = 20  # each takes a dimension of the embedding; the rarest reasons past this share `other`
_MIN_DENIALS = 25
_RIDGE, _AMPLE_DENIALS = 4.0, 1500
_INFORMED_ROWS = 0.2
_NEWCOMER_ONE_IN, _NEWCOMER_DAYS = 19, 120
_TREES = {
    "objective": "binary",
    "learning_rate": 0.12,
    "num_leaves": 24,
    "max_depth": 7,
    "max_bin": 63,
    "min_data_in_leaf": 20,
    "lambda_l2": 4,
    "feature_fraction": 0.85,
    "max_delta_step": 3,
    "min_gain_to_split": 1,
    "deterministic": True,
    "force_col_wise": True,
    "num_threads": 1,
    "verbose": -1,
}


class _Sampled(Described):
    weight: Array  # the number of denied, or of paid, claims that its claim stands for


@dataclass
class _Rows:
    """The sampled lines in order of time."""

    lines: _Sampled
    matrices: list[Array]  # by cause; of no width where it has too few denials for trees
    terms: list[Array]


def fit_model(history: Shards[Described], days: Census, progress: Progress) -> ModelPlan:
    """On the claims of the `days` of a census. The search and the trees see a sample, and the counts every claim."""
    last, denials = int(days.day[-1]), days.denials.sum()
    weights = max(denials / _DENIED_CLAIMS, 1), max((days.claims.sum() - denials) / _PAID_CLAIMS, 1)
    lines = sampled(history, partial(_sample, last, weights))
    seen = Counter(lines.outcome[lines.outcome > PAID].tolist())
    reasons = sorted({OTHER, *(reason for reason, _ in seen.most_common(_MOST_CAUSES))})
    lines.outcome[(lines.outcome > PAID) & ~np.isin(lines.outcome, reasons)] = OTHER
    with ThreadPoolExecutor(CORES) as pool:
        causes = []
        for cause in pool.map(lambda reason: _find_cause(lines, reason), reasons):
            causes.append(cause)
            progress("Finding payers' rules", len(causes) / len(reasons))
        model = Model(ModelPlan(causes, surprise.watched_fields(lines.fields)))
        lines = _with_newcomers(lines)
        rows = _training_rows(model, lines, walk(model, history, days.day, lines, partial(_counted, last)), progress)
        fitted: list[Cause] = []
        risk = np.zeros((rows.lines.size, len(REASONS)))
        for cause, score in pool.map(partial(_fit_cause, rows.lines), model.features, rows.matrices, rows.terms):
            fitted.append(cause)
            risk[:, cause.reason] = as_risk(score)
            progress("Fitting the model", len(fitted) / len(causes))
    plan = replace(model.plan, causes=fitted)
    return replace(plan, independence=_independence(plan, rows.lines, risk))


def walk(model: Model, history: Shards[Dated], days: Array, lines: Described, counted: Choice = whole) -> Walk:
    """Step through the sorted `days`, giving the rows of the `lines` sent in each step, and their evidence then."""
    starts = days[:: -(-len(days) // _STEPS)]
    sent = starts.searchsorted(lines.day, "right") - 1
    for step, counts in enumerate(counts_on(starts.tolist(), history, model.cohorts, counted)):
        if len(rows := np.flatnonzero(sent == step)):
            yield rows, model.look_up(lines.take(rows), counts)[1]


def _find_cause(lines: Dated, reason: int) -> Cause:
    claim, hit = claim_of(lines), lines.outcome == reason
    size, hits = np.bincount(claim), np.bincount(claim, hit)
    struck = (size > 1) & (hits > 0)
    whole_claim = bool(struck.sum() >= 5 and (hits == size)[struck].mean() > 0.75)
    counted = lines.lead | (not whole_claim)
    denied, paid = np.flatnonzero(hit & counted), np.flatnonzero((lines.outcome == PAID) & counted)
    exemptions = cohort_search.find_exemptions(lines, denied, paid)
    exposed = ~exempt(lines.fields, exemptions)
    groupings = cohort_search.search(lines, denied[exposed[denied]], paid[exposed[paid]])
    return Cause(reason, whole_claim, groupings, exemptions)


def _with_newcomers(lines: D) -> D:
    """Disguise a few payers' and codes' lines as ones that appear anew every so often.

    History holds few real newcomers, and the trees have to learn how far the broader groups can be trusted for one.
    """
    fields, season = lines.fields.copy(), (lines.day // _NEWCOMER_DAYS).astype(np.uint32)
    for name, remainder in (("payer", 1), ("code", 2)):
        disguised = lines.patient % _NEWCOMER_ONE_IN == remainder
        fields[disguised, AT[name]] ^= season[disguised]
    return dataclasses.replace(lines, fields=fields)


def _counted(last_day: int, lines: Dated) -> Dated:
    fitted = claim_outcomes(lines)[0][claim_of(lines)] & (lines.day <= last_day)
    return _with_newcomers(Dated.of(lines).take(fitted))


def _sample(last_day: int, weights: tuple[float, float], lines: Described) -> _Sampled:
    settled, denied = (each[claim_of(lines)] for each in claim_outcomes(lines))
    weight = np.where(denied, *weights)
    chosen = (
        settled
        & (np.bincount(claim_of(lines), lines.outcome == SET_ASIDE) == 0)[claim_of(lines)]
        & (lines.day <= last_day)
        & by_lot(lines.key, 1 / weight)
    )
    return _Sampled(**vars(Described.of(lines)), weight=weight).take(chosen)


def _training_rows(model: Model, lines: _Sampled, steps: Walk, progress: Progress) -> _Rows:
    matrices: list[Array] = []
    terms: list[Array] = []
    order, done = [], 0
    for rows, evidence in steps:
        for at, features in enumerate(model.features):
            some_terms, matrix = evidence[features.terms], evidence[features.rows].T
            if not done:
                learnable = np.count_nonzero(lines.outcome == features.cause.reason) >= _MIN_DENIALS
                matrices.append(np.empty((lines.size, matrix.shape[1] * learnable), np.float32))
                terms.append(np.empty((lines.size, len(some_terms)), np.float32))
            matrices[at][done : done + len(rows)] = matrix[:, : matrices[at].shape[1]]
            terms[at][done : done + len(rows)] = some_terms.T
        order.append(rows)
        done += len(rows)
        progress("Replaying history", done / lines.size)
    return _Rows(lines.take(np.concatenate(order)), matrices, terms)


def _fit_cause(rows: _Sampled, features: Features, matrix: Array, terms: Array) -> tuple[Cause, Array]:
    """The cause with its weights and trees, and every row's score under it."""
    cause = features.cause
    denied = rows.outcome == cause.reason
    usable = (denied | (rows.outcome == PAID)) & (rows.lead | (not cause.whole_claim))
    held_out = rows.patient % 7 == 0
    if (
        (denied & usable).sum() < _MIN_DENIALS
        or (usable & ~denied).sum() < _MIN_DENIALS
        or not (usable & held_out).any()
    ):
        return cause, terms[:, 0]
    weights, start = _fit_sum(rows, terms, denied, usable)

    def dataset(chosen: Array, reference: lightgbm.Dataset | None = None) -> lightgbm.Dataset:
        return lightgbm.Dataset(
            matrix[chosen], denied[chosen], reference, weight=rows.weight[chosen], init_score=start[chosen]
        )

    train = dataset(usable & ~held_out)
    booster = lightgbm.train(
        {**_TREES, "monotone_constraints": features.rising},
        train,
        150,
        [dataset(usable & held_out, train)],
        callbacks=[lightgbm.early_stopping(10, verbose=False, min_delta=1e-5)],
    )
    cause = replace(cause, weights=weights, trees=booster.model_to_string())
    return cause, start + booster.predict(matrix, raw_score=True, num_threads=1)


def _fit_sum(rows: _Sampled, terms: Array, denied: Array, usable: Array) -> tuple[list[float], Array]:
    """The terms' weights, and the score of each row from which the trees start."""
    if np.mean(terms[usable, 0] != terms[0, 0]) < _INFORMED_ROWS:
        # Nearly all were sent before any answer came, so they cannot weigh the counts. The standing risk will have the
        # rate of denial in it by the time that the model is used, so the trees must not add that again.
        return [], np.full(rows.size, logit(np.average(denied[usable], weights=rows.weight[usable])))
    standing = np.eye(terms.shape[1])[0]
    weights = fit_logistic(terms[usable], denied[usable], standing, _RIDGE, rows.weight[usable])
    # A sum fits sharp rules badly. With enough denials to show them, up to half of the work is left to the trees.
    left = 0.5 * min(np.count_nonzero(denied) / _AMPLE_DENIALS, 1)
    weights = ((1 - left) * np.array(weights) + left * standing).round(4).tolist()
    return weights, terms @ np.array(weights)


def _independence(plan: ModelPlan, rows: _Sampled, risk: Array) -> float:
    claim = claim_of(rows)
    denied = np.bincount(claim, rows.outcome > PAID) > 0
    weight = rows.weight[rows.lead] * (np.bincount(claim, rows.outcome == OPEN) == 0)
    model = Model(plan)

    def loss(independence: float) -> float:
        model.plan = replace(plan, independence=independence)
        hazard = model.hazards(risk, rows.lead)[0].sum(1)
        return float(weight @ np.where(denied, -np.log(-np.expm1(-hazard)), hazard))

    return min((1.0, 0.8, 0.6, 0.45, 0.3, 0.15, 0.0), key=loss)
