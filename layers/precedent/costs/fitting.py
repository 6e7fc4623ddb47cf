"""Fit a cost model, and calibrate its ranges on lines later than those that the estimates came from."""

from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from precedent.costs import trees
from precedent.costs.model import NOTHING, About, CostModel, Guess, by_year, consult, features
from precedent.costs.rate_fitting import fit_rates
from precedent.costs.rates import YEAR, RateModel
from precedent.costs.remitted import Remitted
from precedent.costs.services import AT, Group, Paid
from precedent.costs.shares import LEVELS, NORMAL, POINTS, fit_shares
from precedent.costs.trees import Trees
from precedent.costs.usual import SOURCES, fit_usual
from precedent.engine.columns import concatenate
from precedent.engine.table import Array


@dataclass(frozen=True)
class Recipe:
    rates: tuple[Group, ...]
    ratios: tuple[Group, ...]
    shares: tuple[Group, ...]
    half_life: float  # years
    public: bool


class _Tested(Paid):
    """Lines, each with what a model that had not seen it made of it."""

    center: Array
    scale: Array
    match: Array
    kind: Array
    years: Array  # since that model's last line


class _Sample(_Tested):
    features: Array


Lines = TypeVar("Lines", bound=Paid)


def _groups(text: str) -> tuple[Group, ...]:
    return tuple(() if each == "all" else tuple(each.split("*")) for each in text.split())


CONTRACTS = Recipe(
    rates=_groups(
        "all family code plan payer place modifiers region specialty code*setting code*modifiers "
        "family*lesser payer*chapter payer*place payer*modifiers payer*code"
    ),
    ratios=_groups("all plan payer place modifiers family payer*code"),
    shares=_groups("payer*month*chapter payer*month plan*month payer all"),
    half_life=0.5,
    public=False,
)
MEDICARE = Recipe(
    rates=_groups(
        "all chapter family stem code setting family*setting code*setting specialty region "
        "chapter*specialty chapter*region code*specialty"
    ),
    ratios=_groups("all setting chapter specialty region family code"),
    shares=_groups("code family all"),
    half_life=1.0,
    public=True,
)
HELD_BACK = 0.2
ENOUGH_TO_CALIBRATE = 100
ROLLING_YEARS = 5
CALIBRATION_YEARS = 3
REVALUATION = 0.04  # one common code in five moved by more than this in a year, however steady it had been
TREE_ROWS = 60_000  # from each year
PAST_ROWS = 500_000
SHARE_ROWS = 2_000_000
SAMPLE_ROWS, SAMPLE_ORGS, TESTED_ROWS = 500_000, 20, 100_000  # that calibrate the ranges of contracts


def fit_contracts(paid: Remitted) -> CostModel:
    """Each line was allowed more than zero."""
    about, errors = About(paid.size, int(paid.day.max()), int(paid.decided.max())), np.stack([NORMAL] * 4)
    rows = _of_enough_orgs(paid.fields[:, AT["org"]])
    order = rows[np.argsort(paid.day[rows], kind="stable")]
    cut = len(order) - int(len(order) * HELD_BACK)
    if len(order) - cut >= ENOUGH_TO_CALIBRATE:
        earlier, later = paid.take(order[:cut]), _at_most(paid.take(order[cut:]), TESTED_ROWS)
        models, usual = _rate_models(earlier, CONTRACTS), fit_usual(earlier.fields)
        # The lines are tried again with only their payer and code, as they are when a person asks about one.
        bare = replace(later.uncharged(), fields=later.fields.copy())
        bare.fields[:, [AT[name] for name in SOURCES]] = 0
        with_less, with_all = (_beside(x, consult(*models, x, usual)[0], models[0]) for x in (bare, later))
        errors = np.concatenate([_calibrate(about, [x]) for x in (with_less, with_all)][::-1])
    some = _at_most(paid, SHARE_ROWS)
    shares = fit_shares(some.fields, some.allowed, some.patient, CONTRACTS.shares, public=False)
    return CostModel(about, *_rate_models(paid, CONTRACTS), shares, errors, usual=fit_usual(some.fields))


def fit_medicare(paid: Paid) -> CostModel:
    """Trees learn how a model of earlier years misses the next year, with the charge and without it."""
    rng, years = np.random.default_rng(0), np.unique(paid.day)
    if len(years) >= 3:
        splits = [(paid.day < year, paid.day == year) for year in years[1:][-ROLLING_YEARS:]]
    else:  # there are too few years, so other rows stand in for later ones
        fold = rng.integers(4, size=paid.size)
        splits = [(fold != each, fold == each) for each in range(4)]
    about, errors = About(paid.size, int(years[-1])), np.stack([NORMAL] * 2)
    center_trees = scale_trees = None
    if min(min(earlier.sum(), later.sum()) for earlier, later in splits) >= ENOUGH_TO_CALIBRATE:
        samples = [
            _sample(paid, earlier, rng.permutation(np.flatnonzero(later))[:TREE_ROWS]) for earlier, later in splits
        ]
        about.revaluation = REVALUATION
        # Errors differ from year to year, so one year would calibrate the ranges to its own luck.
        turns = range(1, len(samples))[-(CALIBRATION_YEARS if len(years) >= 3 else 1) :]
        errors = _calibrate(about, [_tested(samples[at], *_trees(samples[:at])) for at in turns])
        center_trees, scale_trees = _trees(samples)
    recent = np.flatnonzero(paid.day > years[-1] - 2.5 * YEAR)
    some = paid.take(recent[:: len(recent) // SHARE_ROWS + 1])
    shares = fit_shares(some.fields, some.allowed, some.patient, MEDICARE.shares, public=True)
    model = CostModel(about, *_rate_models(paid, MEDICARE), shares, errors, center_trees, scale_trees)
    model.hints = _hints(paid, model.rates) if center_trees else ()
    if len(years) > 1:
        some = _at_most(paid, PAST_ROWS)
        missed = _price(some) - model.guess(some.uncharged()).center
        groups = _groups("all month month*chapter month*family month*code")
        model.past = fit_rates(by_year(some, about.last_day), missed, groups, 1, public=True)
    return model


def _of_enough_orgs(orgs: Array) -> Array:
    """Rows of whole organizations: with some lines of each, every contract would look less well known than it is."""
    hashes, lines = np.unique(orgs, return_counts=True)
    last = max(int(lines.cumsum().searchsorted(SAMPLE_ROWS)), SAMPLE_ORGS - 1)
    return np.flatnonzero(orgs <= hashes[min(last, len(hashes) - 1)])


def _at_most(lines: Lines, count: int) -> Lines:
    return lines.take(slice(None, None, lines.size // count + 1))


def _price(paid: Paid) -> Array:
    return np.log(paid.allowed / paid.units)


def _rate_models(paid: Paid, recipe: Recipe) -> tuple[RateModel, RateModel]:
    rates = fit_rates(paid, _price(paid), recipe.rates, recipe.half_life, public=recipe.public)
    charged = paid.billed > 0
    if charged.any():
        some = paid if charged.all() else Paid.of(paid).take(charged)
        ratio = np.log(some.allowed / some.billed)
        return rates, fit_rates(some, ratio, recipe.ratios, recipe.half_life, public=recipe.public)
    ratios = fit_rates(paid.take(slice(1)), np.zeros(1), [()], recipe.half_life, public=recipe.public)
    ratios.plan.noise = 1e6  # so that a charge is given no weight
    return rates, ratios


def _hints(paid: Paid, rates: RateModel) -> tuple[RateModel, RateModel]:
    some = _at_most(paid, PAST_ROWS)
    left, latest = _price(some) - rates.quote(some).mean, some.day == some.day.max()
    return (
        fit_rates(some.take(latest), left[latest], _groups("all family code"), 1, public=True),
        fit_rates(some, np.log(np.abs(left) + 0.01), _groups("all specialty family code code*setting"), 2, public=True),
    )


def _sample(paid: Paid, earlier: Array, later: Array) -> _Sample:
    models, lines = _rate_models(known := paid.take(earlier), MEDICARE), paid.take(later)
    # Some lines are tried again with less known of them, as they are when a person asks about one.
    vague = lines.take(np.arange(lines.size // 4))
    rng = np.random.default_rng(0)
    for names in (["specialty"], ["region"], ["place", "setting"]):
        vague.fields[np.flatnonzero(rng.random(vague.size) < 0.6)[:, None], [AT[name] for name in names]] = 0
    vague.billed[rng.random(vague.size) < 0.5] = np.nan
    lines = concatenate([lines, lines.uncharged(), vague])
    guess, rate, ratio = consult(*models, lines)
    matrix = features(models[0], _hints(known, models[0]), lines, guess, rate, ratio)
    return _Sample(**vars(_beside(lines, guess, models[0])), features=matrix)


def _beside(later: Paid, guess: Guess, rates: RateModel) -> _Tested:
    years = rates.years_on(later)
    return _Tested(
        **vars(Paid.of(later)),
        center=guess.center,
        scale=guess.scale,
        match=guess.match,
        kind=guess.kind % 2,
        years=years,
    )


def _trees(samples: list[_Sample]) -> tuple[Trees, Trees]:
    every, misses = concatenate(samples), [_price(sample) - sample.center for sample in samples]
    matrix, weight = every.features, 0.5 ** ((every.day.max() - every.day) / YEAR / 3)
    # The trees could tell the years apart, and would carry on one year's general rise or fall. They get the average.
    general = np.repeat([np.median(each) for each in misses], [len(each) for each in misses])
    missed = np.concatenate(misses) - general + np.average(general, weights=weight)
    center = trees.fit_trees(
        matrix, missed, weight, 150, objective="huber", alpha=0.15, learning_rate=0.25, min_data=20
    )
    size = np.abs(missed - trees.predict(center, matrix)) + 0.005
    return center, trees.fit_trees(matrix, size, weight, 40, objective="gamma", learning_rate=0.2, min_data=100)


def _tested(sample: _Sample, center_trees: Trees, scale_trees: Trees) -> _Tested:
    center, scale = (trees.predict(each, sample.features) for each in (center_trees, scale_trees))
    return replace(sample, center=sample.center + center, scale=np.hypot(np.exp(scale), REVALUATION))


def _calibrate(about: About, periods: list[_Tested]) -> Array:
    """Each period's lines were estimated from what came before it."""
    later, period = concatenate(periods), np.repeat(np.arange(len(periods)), [each.size for each in periods])
    missed = _price(later) - later.center
    # A line that was paid its whole charge, below the rate, shows the cap and not the rate.
    usable = (later.match > NOTHING) & ~((later.allowed >= later.billed) & (missed < 0))
    errors, scaled = np.stack([NORMAL] * 2), missed / later.scale
    for kind in (0, 1):
        if (rows := usable & (later.kind == kind)).sum() >= ENOUGH_TO_CALIBRATE:
            # A period's own rise or fall is in the final model by now: keep its size, and not its direction.
            each = [scaled[rows & (period == at)] for at in np.unique(period[rows])]
            errors[kind] = np.quantile(np.concatenate([*each, *(x - 2 * np.median(x) for x in each)]), LEVELS)
            errors[kind] -= errors[kind, POINTS // 2]
    if usable.any():
        about.tested, about.horizon = int(usable.sum()), float(later.years[usable].mean())
        about.median_error = float(np.median(np.abs(np.expm1(-missed[usable]))))
    return errors
