"""One model for each denial reason: the cohorts that it reads, and the features that it makes of their counts."""

from dataclasses import dataclass
from itertools import accumulate

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from precedent.claims.reasons import REASONS
from precedent.engine.features import counts as c
from precedent.engine.features.cohorts import ANY, Cohort, Cohorts, Exemptions
from precedent.engine.features.fields import AT, NUMBERS
from precedent.engine.features.line_columns import Described
from precedent.engine.table import Array, logit

# Every reason has these, broadest first, so that a rule which begins after training still has somewhere to show.
LINE_STANDING = ((), ("family",), ("code",), ("family", "payer"), ("code", "payer"))
CLAIM_STANDING = ((), ("payer",), ("org",))
_STANDING_PRIOR = 12.0  # lines' worth of trust in the broader group
_PARENT_PRIOR = 1.5
_FAILED_BEFORE = 3.0  # the term of a patient who has failed for the same reason: large, so that few cases can weigh it
_PER_COHORT = 4
_MOST_SOLE = 3


class Cause(Struct):
    reason: int
    whole_claim: bool
    groupings: list[tuple[str, ...]]  # found by search, with the broader ones behind them
    exemptions: Exemptions
    # A line's score is a weighted sum of its cohorts' log-odds, which needs little history, plus what the trees add.
    weights: list[float] = []
    trees: str = ""  # LightGBM's text format; none when there were too few denials to learn from

    @property
    def standing(self) -> tuple[tuple[str, ...], ...]:
        return CLAIM_STANDING if self.whole_claim else LINE_STANDING

    @property
    def cohorts(self) -> list[Cohort]:
        groupings = dict.fromkeys([*self.standing, *self.groupings])
        cohorts = [Cohort(self.reason, grouping, self.whole_claim, self.exemptions) for grouping in groupings]
        return cohorts + [replace(cohort, sole=True) for cohort in cohorts if cohort.several][:_MOST_SOLE]


class Hierarchy:
    """The broader cohort behind each, toward whose rate its own is shrunk. This is what serves a new payer or code."""

    def __init__(self, cohorts: Cohorts, causes: list[Cause]) -> None:
        standing = [[cohorts.number[cohort] for cohort in cause.cohorts[: len(cause.standing)]] for cause in causes]
        self.standing = np.array([(numbers * 2)[: len(LINE_STANDING)] for numbers in standing]).T  # level × cause
        self.whole_claim = np.array([[cause.whole_claim] for cause in causes])
        self.causes = np.searchsorted([cause.reason for cause in causes], cohorts.reasons)  # by cohort
        parents = np.array([_parent(cohort, cohorts) for cohort in cohorts.all])
        # In generations, so that a parent's rate is ready before its children's.
        self.generations: list[tuple[Array, Array]] = []
        ready = parents < 0
        while not ready.all():
            children = np.flatnonzero(~ready & ready[parents])
            self.generations.append((children, parents[children]))
            ready[children] = True


def _parent(cohort: Cohort, cohorts: Cohorts) -> int:
    names = set(cohort.fields)
    rest = names - {"payer", "plan"}
    choices = [rest | {"plan"}] if "payer" in names else []
    choices += [rest, {"family"} if names & {"code", "family"} else set(), set()]
    for choice in choices if cohort.reason != ANY else ():
        parent = cohorts.number.get(
            replace(cohort, fields=tuple(sorted(choice)), sole=cohort.sole and cohort.several in choice)
        )
        if choice != names and parent is not None:
            return parent
    return -1


class Evidence:
    """Where each thing that the causes read of a line is in one matrix, which is worked out once for them all."""

    def __init__(self, cohorts: Cohorts, causes: list[Cause], surprises: int) -> None:
        self._hierarchy = Hierarchy(cohorts, causes)
        self._reasons = np.array([cause.reason for cause in causes])
        theirs = [[cohorts.number[cohort] for cohort in cause.cohorts] for cause in causes]
        self._of_causes = list(map(np.array, theirs))
        sizes = (
            *(len(cohorts.all) * _PER_COHORT, len(causes) * _PER_COHORT, len(cohorts.all) + 2 * len(causes) + 1),
            *(len(REASONS), len(NUMBERS) + 2 + surprises),
        )
        self._blocks = list(map(slice, accumulate(sizes, initial=0), accumulate(sizes)))
        self.height = sum(sizes)
        rates, highest, terms, before, own = (np.arange(self.height)[block] for block in self._blocks)
        rates, highest = rates.reshape(-1, _PER_COHORT), highest.reshape(-1, _PER_COHORT)
        self.features = []
        for at, (cause, its) in enumerate(zip(causes, theirs)):
            summed = terms[[len(cohorts.all) + at, -1 - len(causes), *its[1:], at - len(causes)]]
            rows = np.r_[rates[its].ravel(), highest[at], summed[0], before[cause.reason], own]
            self.features.append(Features(cause, summed, rows, rated=len(its) + 1))

    def of(self, counts: Array, lines: Described, surprise: Array, strangeness: Array) -> Array:
        """Row × line: the cohorts' counts as rates, each cause's highest rates, the terms, and the line's own."""
        counts = counts.transpose(2, 0, 1).copy().transpose(1, 2, 0)  # each kind of count together, for speed
        matrix = np.empty((self.height, lines.size), np.float32)
        rates, highest, terms, before, own = (matrix[block] for block in self._blocks)
        rates = rates.reshape(len(counts), _PER_COHORT, lines.size)
        lasting, slow, fast, size = (rates[:, at] for at in range(_PER_COHORT))
        size[:] = counts[..., c.TRIED]
        denied = counts[..., c.DENIED]
        lasting[:] = (denied + 0.02) / (size + _PARENT_PRIOR)
        for children, parents in self._hierarchy.generations:
            lasting[children] = (denied[children] + _PARENT_PRIOR * lasting[parents]) / (size[children] + _PARENT_PRIOR)
        slow[:] = (counts[..., c.SLOW_DENIED] + 0.5 * lasting) / (counts[..., c.SLOW_TRIED] + 0.5)
        fast[:] = (counts[..., c.FAST_DENIED] + 0.3 * slow) / (counts[..., c.FAST_TRIED] + 0.3)
        for its, row in zip(self._of_causes, highest.reshape(-1, _PER_COHORT, lines.size)):
            np.maximum.reduce(rates.take(its, 0), out=row)
        before[:] = lines.denied_before.T
        np.concatenate([_terms(counts, self._hierarchy), _FAILED_BEFORE * (before[self._reasons] > 0)], out=terms)
        np.concatenate([lines.numbers.T, [lines.fields[:, AT["authorized"]] != 0, strangeness], surprise], out=own)
        return matrix


@dataclass
class Features:
    """The rows of the evidence that one cause reads."""

    cause: Cause
    # For the weighted sum: the standing risk, a constant, each cohort's lift over the base, and the patient's record.
    terms: Array
    rows: Array  # for the trees
    rated: int  # the sets of rates that these begin with

    @property
    def rising(self) -> list[int]:
        """LightGBM's monotone constraints: more denials among like lines never lower the risk."""
        rates = [1, 1, 1, 0] * self.rated
        return rates + [0] * (len(self.rows) - len(rates))


def _terms(counts: Array, hierarchy: Hierarchy) -> Array:
    """By line: each cohort's lift over its cause's base rate, then each cause's standing log-odds, then a 1."""
    denied = counts[..., c.DENIED] * 0.25 + counts[..., c.SLOW_DENIED] * 0.75
    tried = counts[..., c.TRIED] * 0.25 + counts[..., c.SLOW_TRIED] * 0.75
    levels = list(zip(denied[hierarchy.standing], tried[hierarchy.standing]))
    base = _shrunk(*levels[0], 0.01)
    broad = _shrunk(*levels[1], base)
    narrow = _shrunk(*levels[2], broad)
    # A code that payers in general deny more than its family is at risk with this payer too.
    excess = np.maximum(narrow - broad, 0) / (1 - broad + 1e-6)
    by_payer = _shrunk(*levels[4], 1 - (1 - _shrunk(*levels[3], broad)) * (1 - excess))
    lift = logit(_shrunk(denied, tried, base[hierarchy.causes])) - logit(base)[hierarchy.causes]
    return np.concatenate([lift, logit(np.where(hierarchy.whole_claim, narrow, by_payer)), np.ones_like(lift[:1])])


def _shrunk(denied: Array, tried: Array, broader: Array | float) -> Array:
    return (denied + _STANDING_PRIOR * broader) / (tried + _STANDING_PRIOR)
