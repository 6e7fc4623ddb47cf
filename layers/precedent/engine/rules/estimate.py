"""How likely each payer is to fail a claim that shows each pattern.

A payer ignores a pattern, or applies it at some rate, and may have changed its mind once. A failure counts for a
pattern only as far as its codes are the pattern's usual ones and no earlier pattern accounts for it.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from precedent.engine.columns import Columns
from precedent.engine.features.line_columns import NEVER, OPEN, PAID
from precedent.engine.rules.observed import RuleHistory
from precedent.engine.rules.patterns import Pattern
from precedent.engine.table import Array, distinct, run_starts

_RATES = np.array([0, 0.3, 0.5, 0.7, 0.85, 0.92, 0.97])
_RATE_PRIOR = np.array([0.02, 0.04, 0.08, 0.2, 0.38, 0.28])  # of each rate but 0, where the pattern is applied
# A pattern that fails under half of its claims only overlaps the real rule, which is left to the cohorts to find.
_CHANCES = _RATES * (_RATES >= 0.5)
_USUAL_RATE = float(_CHANCES[1:] @ _RATE_PRIOR)
_ELSEWHERE = 0.01  # the chance that a payer has a rule that was found at another, before any payers are counted
_OTHER_PLAN = 0.3  # the weight of a payer with another type of plan
_PRIOR_HALVED_BY = 3  # payers
_TRUSTED = 3  # payers' worth of belief that the edits' priors fit these claims
_DAILY_CHANGE = 1e-4
ONE_ORGANIZATION = 0.8  # the share of the failures past which they are that organization's alone
_PASSES = 3
_DOUBT = 3  # failures' worth of belief that an edit draws no reason but its own


class Matches(Columns):
    """A row for each claim that shows a pattern, in the order in which patterns take credit."""

    pattern: Array
    row: Array  # of the line that speaks for it: one that failed, if any did


class Estimates(Columns):
    """A row for each pattern at each payer that has been sent it."""

    pattern: Array
    payer: Array
    plan: Array
    chance: Array  # of failing for it, now
    earlier: Array  # the same, before `since`
    since: Array  # the day of a change, or 0
    changed: Array  # the chance that there was one
    org: Array  # an organization that has had nearly all of the failures, or 0
    chance_for_others: Array


@dataclass
class Estimated:
    estimates: Estimates
    estimate_of: Array  # by match
    credit: Array  # by match: the chance that its failure was the pattern's doing
    unseen: dict[tuple[int, int], float]  # by pattern and plan, the chance at a payer that has never been sent it
    trust: dict[str, float]  # see `Rulebook`


def estimate(history: RuleHistory, patterns: Sequence[Pattern], matches: Matches) -> Estimated:
    return _Estimator(history, patterns, matches).run()


class _Estimator:
    def __init__(self, history: RuleHistory, patterns: Sequence[Pattern], matches: Matches) -> None:
        lines, self.pattern = history.lines, matches.pattern
        self.key, self.org, outcome = lines.key[matches.row], lines.org[matches.row], lines.outcome[matches.row]
        self.failed, self.paid = np.flatnonzero(outcome > PAID), outcome == PAID
        self.acknowledged = (outcome == OPEN) & (lines.accepted[matches.row] < NEVER)
        self.several_orgs = bool(lines.size and np.ptp(lines.org) > 0)
        self.priors = np.array([_ELSEWHERE if x.prior is None else min(x.prior / _USUAL_RATE, 0.98) for x in patterns])
        self.published = self.priors.copy()
        self.edit_reasons = np.array([x.reason if x.is_edit else "" for x in patterns], str)
        self.plans = distinct(np.append(lines.plan, 0))

        payers = lines.payer[run_starts(lines.payer)]
        payer_of = payers.searchsorted(lines.payer)
        pairs, first, self.pair = np.unique(
            matches.pattern * len(payers) + payer_of[matches.row], return_index=True, return_inverse=True
        )
        self.pair_pattern, self.pair_payer = pairs // max(len(payers), 1), lines.payer[matches.row[first]]
        self.pair_plan = lines.plan[matches.row[first]]
        days, self.day_of = np.unique(self.pair << 22 | lines.day[matches.row], return_inverse=True)
        self.days, self.day_pair, self.starts = days & NEVER, days >> 22, run_starts(days >> 22)

        # How often each payer gives each signature to any claim, and the share of its claims that show the pattern.
        failures = np.flatnonzero(lines.outcome > PAID)
        signatures = distinct(np.append(lines.signature[failures], np.uint32(0)))
        signature_of = signatures.searchsorted(lines.signature)
        once = failures[np.unique(lines.key[failures] ^ lines.signature[failures], return_index=True)[1]]
        given = np.zeros((len(payers), len(signatures)))
        np.add.at(given, (payer_of[once], signature_of[once]), 1)
        claims = np.bincount(payer_of, lines.lead & (lines.outcome != OPEN))
        anywhere = (given.sum(0) + 0.5) / (claims.sum() + 100)
        rows = matches.row[self.failed]
        payer, self.signature = payer_of[rows], signature_of[rows]
        self.background = (given[payer, self.signature] + 200 * anywhere[self.signature]) / (claims[payer] + 200)
        self.share = np.minimum(
            np.bincount(self.pair, outcome != OPEN)[self.pair[self.failed]] / (claims[payer] + 1), 1
        )

        described = [history.signature(each) if each else None for each in signatures.tolist()]
        self.rejected = np.array([bool(each and each.rejected) for each in described])[self.signature]
        reasons = np.array([each.reason if each else "" for each in described])
        expected = np.array([[each.reason] for each in patterns]).reshape(-1, 1) == reasons
        usual = 0.7 * expected * anywhere / (expected @ anywhere + 1e-9)[:, None] + 0.3 * anywhere / anywhere.sum()
        # An edit gives way to a learned pattern, where the failure is not for the edit's own reason.
        is_edit = np.array([each.is_edit for each in patterns], bool)[self.pattern[self.failed]]
        self.yields = is_edit & ~expected[self.pattern[self.failed], self.signature]
        self.usual = usual[self.pattern[self.failed], self.signature]

    def run(self) -> Estimated:
        chance, fit = self.priors[self.pair_pattern] * _USUAL_RATE, self.usual
        applied = self.priors[self.pair_pattern]
        everyone = np.ones(len(self.failed), bool)
        for _ in range(_PASSES):
            explained = self._explained(chance[self.pair[self.failed]] * fit)
            cause = chance[self.pair[self.failed]] * fit * (1 - explained)
            credit = cause / (cause + explained + self.background * (1 - self.share / 2))
            fit, passes = self._fit(credit), self._passes(credit)
            now, earlier, since, changed = self._posterior(self._likelihood(fit, explained, passes, everyone), applied)
            org = self._lone_organization(credit, since)
            for_others = now
            if org.any():
                others = self.org[self.failed] != org[self.pair[self.failed]]
                for_others = self._posterior(self._likelihood(fit, explained, passes, others), applied)[0]
            known = np.bincount(self.pair, passes, len(now)) + np.bincount(self.pair[self.failed], credit, len(now))
            applied, weight = np.minimum(for_others / _USUAL_RATE, 1), known / (known + 1)
            trust = self._trust(applied, weight)
            self.priors = self.published * [trust.get(reason, 1) for reason in self.edit_reasons]
            lending = _Lending(self, applied, weight)
            applied, chance = lending.for_pairs(), np.maximum(now, earlier)
        estimates = Estimates(
            pattern=self.pair_pattern,
            payer=self.pair_payer,
            plan=self.pair_plan,
            chance=now,
            earlier=earlier,
            since=since,
            changed=changed,
            org=org,
            chance_for_others=for_others,
        )
        credits = np.zeros(len(self.pair))
        credits[self.failed] = credit
        return Estimated(estimates, self.pair, credits, lending.for_plans(), trust)

    def _trust(self, applied: Array, weight: Array) -> dict[str, float]:
        """For the reasons whose edits the payers apply under half as often as their priors say."""
        trust = {}
        for reason in sorted(set(self.edit_reasons.tolist()) - {""}):
            theirs = weight * (self.edit_reasons == reason)[self.pair_pattern]
            share = (theirs @ applied + _TRUSTED) / (theirs @ self.published[self.pair_pattern] + _TRUSTED)
            if share < 0.5:
                trust[reason] = round(float(2 * share) ** 2, 4)
        return trust

    def _explained(self, chance: Array) -> Array:
        """By failure: the chance that the patterns before it on the same claim would have given its signature."""
        order = np.lexsort((self.yields, self.key[self.failed] ^ self.signature))
        grouped, spared = (self.key[self.failed] ^ self.signature)[order], np.log1p(-chance[order])
        before = np.cumsum(spared) - spared
        explained = np.empty(len(order))
        explained[order] = -np.expm1(before - before[grouped.searchsorted(grouped)])
        return explained.clip(0)

    def _fit(self, credit: Array) -> Array:
        """By failure: the share of its pattern's other failures that have its signature.

        Where that is not an edit's own reason, only other payers' failures count. At one payer, the edit may merely
        fall on the same claims as some rule of the payer's; and one that nearly every claim breaks falls on any.
        """
        pattern, pair = self.pattern[self.failed], self.pair[self.failed]

        def total(group: Array) -> Array:
            which = np.unique(group, return_inverse=True)[1]
            return np.bincount(which, credit)[which]

        alike = total(pattern << 32 | self.signature) - np.where(
            self.yields, total(pair << 32 | self.signature), credit
        )
        every = total(pattern) - np.where(self.yields, total(pair), credit)
        return (alike + self.usual) / (every + 1 + _DOUBT * self.yields) * (1 - self.share * self.yields) ** 4

    def _passes(self, credit: Array) -> Array:
        """By match, how far it counts as passed. An acknowledgment counts for a pattern that draws rejections."""
        pattern, size = self.pattern[self.failed], len(self.priors)
        rejections = np.bincount(pattern, credit * self.rejected, size) / (np.bincount(pattern, credit, size) + 0.5)
        return self.paid + self.acknowledged * rejections[self.pattern]

    def _likelihood(self, fit: Array, explained: Array, passes: Array, counted: Array) -> Array:
        """Day of a pair × rate: the log-likelihood of that day's answers."""
        found = np.bincount(self.day_of, passes, len(self.days))[:, None] * np.log1p(-_RATES)
        # Where a pattern is on most of a payer's claims, it has to do better than the payer's plain rate.
        by_chance = self.background[:, None] * (1 - _RATES * self.share[:, None])
        failure = explained[:, None] + (1 - explained[:, None]) * (_RATES * fit[:, None] + by_chance)
        np.add.at(found, self.day_of[self.failed[counted]], np.log(failure[counted] / failure[counted, :1]))
        return found

    def _posterior(self, likelihood: Array, applied: Array) -> tuple[Array, Array, Array, Array]:
        """By pair: the rate now and before any change, the day of the change, and the chance that there was one."""
        pair, starts = self.day_pair, self.starts
        prior = np.log(np.column_stack([1 - applied, applied[:, None] * _RATE_PRIOR]))
        before = np.cumsum(likelihood, 0) - likelihood
        before -= before[starts][pair]
        whole = np.add.reduceat(likelihood, starts)
        steady, steady_rate = _marginal(prior + whole)
        # On each day, a payer may have taken the pattern up or dropped it.
        was, will = prior[pair] + before, whole[pair] - before
        (was_on, old_rate), (will_be_on, new_rate) = _marginal(was[:, 1:]), _marginal(will[:, 1:] + np.log(_RATE_PRIOR))
        gap = np.diff(self.days, prepend=0).clip(1, 60).astype(float)
        gap[starts] = 1e-9
        began, ended = (x + np.log(gap * _DAILY_CHANGE) for x in (was[:, 0] + will_be_on, was_on + will[:, 0]))
        top = np.maximum(steady, np.maximum.reduceat(np.maximum(began, ended), starts))
        steady, began, ended = np.exp(steady - top), np.exp(began - top[pair]), np.exp(ended - top[pair])
        total = steady + np.add.reduceat(began + ended, starts)
        now = (steady * steady_rate + np.add.reduceat(began * new_rate, starts)) / total
        earlier = (steady * steady_rate + np.add.reduceat(ended * old_rate, starts)) / total
        changed = 1 - steady / total
        likeliest = np.lexsort((-(began + ended), pair))[starts]
        return now, np.where(changed > 0.5, earlier, now), self.days[likeliest] * (changed > 0.5), changed

    def _lone_organization(self, credit: Array, since: Array) -> Array:
        found = np.zeros(len(since), np.int64)
        if self.several_orgs and len(credit):
            pair = self.pair[self.failed]
            credit = credit * (self.days[self.day_of[self.failed]] >= since[pair])
            orgs, org = np.unique(self.org[self.failed], return_inverse=True)
            both, which = np.unique(pair * len(orgs) + org, return_inverse=True)
            theirs, everyones = np.bincount(which, credit), np.bincount(pair, credit)[both // len(orgs)]
            lone = both[(theirs >= ONE_ORGANIZATION * everyones) & (theirs > 0.5)]
            found[lone // len(orgs)] = orgs[lone % len(orgs)]
        return found


class _Lending:
    """The chance that a payer applies a pattern, from its prior and from what the other payers do."""

    def __init__(self, of: _Estimator, applied: Array, weight: Array) -> None:
        self._of, self._own = of, np.stack([applied * weight, weight])
        self._plan = of.plans.searchsorted(of.pair_plan)
        sums = np.zeros((2, len(of.priors), len(of.plans)))
        for total, own in zip(sums, self._own):
            np.add.at(total, (of.pair_pattern, self._plan), own)
        self._sums = (1 - _OTHER_PLAN) * sums + _OTHER_PLAN * sums.sum(2, keepdims=True)

    def for_pairs(self) -> Array:
        pattern = self._of.pair_pattern
        return _shrunk(self._sums[:, pattern, self._plan] - self._own, self._of.priors[pattern])

    def for_plans(self) -> dict[tuple[int, int], float]:
        chances = _shrunk(self._sums, self._of.priors[:, None]) * _USUAL_RATE
        plans = self._of.plans.tolist()
        return {(at, plan): chance for at, row in enumerate(chances.tolist()) for plan, chance in zip(plans, row)}


def _shrunk(sums: Array, prior: Array) -> Array:
    """The prior counts as one payer, and fades as real ones are counted: it may not fit these claims at all."""
    weight = 1 / (1 + sums[1] / _PRIOR_HALVED_BY)
    return np.clip((sums[0] + weight * prior) / (sums[1] + weight), 0.005, 0.98)


def _marginal(joint: Array) -> tuple[Array, Array]:
    """The log of the sum over rates, and the mean chance. The columns are the last of `_RATES`."""
    top = joint.max(1, keepdims=True)
    weights = np.exp(joint - top)
    total = weights.sum(1)
    return top[:, 0] + np.log(total), weights @ _CHANCES[-joint.shape[1] :] / total
