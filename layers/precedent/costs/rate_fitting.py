"""Fit a rate model by backfitting: each group in turn takes what the others leave, shrunk by how little backs it."""

from collections.abc import Sequence

import numpy as np

from precedent.costs.rates import POOL, YEAR, Plan, RateCells, RateModel
from precedent.costs.services import Group, Keys, Services, with_own
from precedent.engine.table import Array

ROUNDS = 4
_FAR = 0.7  # an organization that is off the pool by more than about a factor of two has less of a vote
_BEYOND_CHANCE = 4  # standard errors
_LEAST_NOISE = 0.005**2
_TREND_PRIOR = 0.05**2


class _Level:
    """One group's cells: each organization's own, and the pooled cell that each of those lies in."""

    def __init__(self, keys: Keys, fields: Array, at: int, count: int) -> None:
        self.own_keys, own, self.own_lines = np.unique(
            keys.one(fields, count + at), return_inverse=True, return_counts=True
        )
        self.own = own.astype(np.int32)
        self.example = example = np.empty(len(self.own_keys), np.intp)
        example[own] = np.arange(len(own))
        self.keys, self.pool, self.orgs = np.unique(
            keys.one(fields[example], at), return_inverse=True, return_counts=True
        )
        self.effect, self.own_effect = np.zeros(len(self.keys)), np.zeros(len(self.own_keys))
        self.variance, self.own_variance = np.zeros(len(self.keys)), np.zeros(len(self.own_keys))
        self.between = self.within = 0.0
        self.negotiated = False  # then one organization may be far from the pool, though all the others are in it

    def means(self, left: Array, weight: Array) -> tuple[Array, Array]:
        total = np.bincount(self.own, weight)
        return np.bincount(self.own, left * weight) / total, total

    def fit_pool(self, left: Array, weight: Array, noise: float, first: bool) -> None:
        mean, total = self.means(left, weight)
        vote = np.ones(len(mean)) if first else 1 / np.maximum(np.abs(mean) / _FAR, 1)
        votes = np.bincount(self.pool, vote)
        seen = self.effect + np.bincount(self.pool, vote * mean) / votes
        error = np.bincount(self.pool, vote**2 * noise / total) / votes**2
        self.between = _spread(seen, error)
        trust = self.between / (self.between + error) if len(seen) > 1 else np.ones(1)
        left -= (seen * trust - self.effect)[self.pool].take(self.own)
        self.effect, self.variance = seen * trust, error * trust

    def hand_up(self, broader: "_Level", public: bool) -> None:
        """Give each broader cell the average of the effects within it, so that a line with no cell here is average."""
        parent = np.empty(len(self.keys), np.intp)
        parent[self.pool] = broader.pool[broader.own[self.example]]
        # A cell of too few organizations hands nothing to a pool: one with many such cells would outvote the rest.
        votes = self.orgs * ((self.orgs >= POOL) | (broader.orgs[parent] < POOL))
        weights = np.bincount(self.pool, self.own_lines) if public else votes
        average = np.bincount(parent, weights * self.effect) / np.maximum(np.bincount(parent, weights), 1)
        self.effect -= average[parent]
        broader.effect += average

    def fit_own(self, left: Array, weight: Array, noise: float, prior: Array | None, *, settled: bool = True) -> None:
        """With no `prior`, it first measures how far organizations depart from a pool.

        Until the broad effects have `settled`, a cell that is far out shows their error, and not a negotiated rate.
        """
        mean, total = self.means(left, weight)
        seen, error = self.own_effect + mean, noise / total
        if prior is None:
            shared = self.orgs[self.pool] > 1
            self.within = _spread(seen[shared], error[shared]) if shared.any() else 0.0
            prior = np.array(self.within)
        elif self.negotiated and settled:
            prior = prior + np.maximum(seen**2 - _BEYOND_CHANCE**2 * error, 0) * (self.own_lines >= 3)
        trust = prior / (prior + error)
        left -= (seen * trust - self.own_effect).take(self.own)
        self.own_effect, self.own_variance = seen * trust, error * trust


def fit_rates(
    services: Services, price: Array, groups: Sequence[Group], half_life: float, *, public: bool = False
) -> RateModel:
    """`price` is a log. `groups` start with (), and run from broad to narrow. `half_life` is in years."""
    keys, fields, last_day = Keys(with_own(groups)), services.fields, float(services.day.max())
    levels = [_Level(keys, fields, at, len(groups)) for at in range(len(groups))]
    backwards = range(len(groups))[::-1]
    nested = [(a, b) for a in backwards for b in ([0] if public else backwards) if set(groups[b]) < set(groups[a])]
    years = (services.day - last_day) * (services.day > 0) / YEAR
    recency = np.maximum(0.5 ** (-years / half_life), 1e-4)
    recency /= recency.mean()
    left, weight, trend = price.astype(float), recency, 0.0
    noise = max(float(left.var()) / 100, _LEAST_NOISE)
    for turn in range(ROUNDS):
        for level in levels:
            level.fit_pool(left, weight, noise, first=not turn)
        weight, noise = _reweigh(left, recency, levels[-1])
        # The trend is read within the narrowest cells, so that a change in the mix of lines is not taken for one.
        centered = years - levels[-1].means(years, weight)[0].take(levels[-1].own)
        step = ((weight * centered) @ left - trend * noise / _TREND_PRIOR) / (
            weight @ centered**2 + noise / _TREND_PRIOR
        )
        left -= step * years
        trend += float(step)
        for narrow, broad in nested:
            levels[narrow].hand_up(levels[broad], public)
        levels[0].fit_pool(left, weight, noise, first=True)
    if not public:
        for level, group in zip(levels, groups):
            level.negotiated = group in (("payer",), ("payer", "code"))
        noise = _fit_own(levels, left, recency, weight, noise)
    plan = Plan(list(groups), public, last_day, trend, noise, [x.between for x in levels], [x.within for x in levels])
    plan.between[0] = 0.0
    if not public and ("payer",) in groups:
        _add_payers_noise(levels[groups.index(("payer",))], left, recency, noise)
    return RateModel(plan, _cells(levels, public))


def _fit_own(levels: list[_Level], left: Array, recency: Array, weight: Array, noise: float) -> float:
    """Take back each pool of too few organizations, and let each of those learn the effect from its own lines."""
    measured = left.copy()
    for level in levels:
        level.fit_own(measured, weight, noise, None)
    weight, noise = _reweigh(measured, recency, levels[-1])
    priors = []
    for level in levels:
        secret = (level.orgs < POOL)[level.pool]
        left += (level.effect[level.pool] * secret).take(level.own)
        level.own_effect[:] = 0
        priors.append(level.within + secret * (level.between if level is not levels[0] else 1e6))
    for turn in range(ROUNDS):
        for level, prior in zip(levels, priors):
            level.fit_own(left, weight, noise, prior, settled=turn >= ROUNDS // 2)
        if turn:
            weight = _reweigh(left, recency, levels[-1])[0]
    if len(levels[0].own_keys) == 1:  # a lone organization's effects are its whole model: center them as a pool's
        for level in levels[1:]:
            average = np.average(level.own_effect, weights=level.own_lines)
            level.own_effect -= average
            levels[0].own_effect += average
    return noise


def _reweigh(left: Array, recency: Array, narrowest: _Level) -> tuple[Array, float]:
    """Huber's weights, so that a few underpaid lines do not move a rate; and the variance of ordinary lines."""
    size, step = np.abs(left), max(len(left) // 50_000, 1)
    # A line that is nearly alone in its cell is fitted exactly, and says nothing of the noise.
    cell = narrowest.own[::step]
    repeated = size[::step][narrowest.orgs[narrowest.pool[cell]] + narrowest.own_lines[cell] > 3]
    noise = max(float(1.48 * np.median(repeated)) ** 2, _LEAST_NOISE) if len(repeated) >= 10 else 0.2**2
    return recency / np.maximum(size / (1.5 * noise**0.5), 1), noise


def _spread(seen: Array, error: Array) -> float:
    """The variance of true effects, from noisy sightings of them."""
    rough = max(float(np.mean(seen**2 - error)), 1e-6)
    return max(float(np.average(seen**2 - error, weights=(rough + error) ** -2)), 1e-7)


def _add_payers_noise(level: _Level, left: Array, recency: Array, noise: float) -> None:
    """One contract pays a fee schedule to the cent, and another a share of whatever was charged."""
    size, total = level.means(np.minimum(np.abs(left), 1), recency)
    usual = noise**0.5
    level.own_variance += ((1.25 * size * total + 20 * usual) / (total + 20)) ** 2 - noise


def _cells(levels: list[_Level], public: bool) -> RateCells:
    keys, values = [], []
    for level in levels:
        shown = level.orgs >= (1 if public else POOL)
        keys.append(level.keys[shown])
        values.append(np.stack([level.effect, level.variance, np.bincount(level.pool, level.own_lines)], 1)[shown])
    for level in () if public else levels:
        keys.append(level.own_keys)
        values.append(np.stack([level.own_effect, level.own_variance, level.own_lines], 1))
    return RateCells(keys=np.concatenate(keys), values=np.concatenate([*values, np.zeros((1, 3))], dtype=np.float32))
