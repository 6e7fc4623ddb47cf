"""One model for each denial reason: the cohorts that it reads, and the features that it makes of their counts."""

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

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
    """Some lines' counts as rates, with the lines' own numbers. The same for every cause, so worked out once."""

    def __init__(
        self, counts: Array, lines: Described, surprise: Array, strangeness: Array, hierarchy: Hierarchy
    ) -> None:
        self.lines, self.terms = lines, _terms(counts, hierarchy)
        self.rates = np.empty((len(counts), _PER_COHORT, lines.size), np.float32)
        lasting, slow, fast, size = (self.rates[:, at] for at in range(_PER_COHORT))
        size[:] = counts[..., c.TRIED]
        denied = counts[..., c.DENIED]
        lasting[:] = (denied + 0.02) / (size + _PARENT_PRIOR)
        for children, parents in hierarchy.generations:
            lasting[children] = (denied[children] + _PARENT_PRIOR * lasting[parents]) / (size[children] + _PARENT_PRIOR)
        slow[:] = (counts[..., c.SLOW_DENIED] + 0.5 * lasting) / (counts[..., c.SLOW_TRIED] + 0.5)
        fast[:] = (counts[..., c.FAST_DENIED] + 0.3 * slow) / (counts[..., c.FAST_TRIED] + 0.3)
        authorized = lines.fields[:, AT["authorized"]] != 0
        self.own = np.vstack([lines.numbers.T, authorized, strangeness, surprise], dtype=np.float32)


class Features:
    def __init__(self, cause: Cause, position: int, cohorts: Cohorts) -> None:
        self.cause = cause
        self.cohorts = np.array([cohorts.number[cohort] for cohort in cause.cohorts])
        self._terms = np.array([len(cohorts.all) + position, -1, *self.cohorts[1:]])

    def terms(self, evidence: Evidence, rows: Array | slice) -> Array:
        """Term × line, for the weighted sum: the standing risk, a constant, and each cohort's lift over the base."""
        return evidence.terms[self._terms][:, rows]

    def matrix(self, evidence: Evidence, rows: Array | slice, standing: Array) -> Array:
        """Line × feature, for the trees."""
        rates = evidence.rates[self.cohorts][:, :, rows]
        before = evidence.lines.denied_before[rows, self.cause.reason]
        parts = [rates.reshape(-1, rates.shape[2]), rates.max(0), standing[None], before[None], evidence.own[:, rows]]
        return np.concatenate(parts, dtype=np.float32).T

    def rising(self, width: int) -> list[int]:
        """LightGBM's monotone constraints: more denials among like lines never lower the risk."""
        rates = [1, 1, 1, 0] * (len(self.cohorts) + 1)
        assert width > len(rates) + len(NUMBERS)
        return rates + [0] * (width - len(rates))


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
