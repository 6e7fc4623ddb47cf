"""The primary model: each cause's risk for each line, and from those the claim's."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from msgspec import Struct

from precedent.claims.reasons import REASONS
from precedent.engine.features import surprise
from precedent.engine.features.cohorts import ANY, Cohort, Cohorts
from precedent.engine.features.counts import Counts
from precedent.engine.features.line_columns import Counted, Described, claim_of
from precedent.engine.model.causes import Cause, Evidence
from precedent.engine.model.forest import Forest
from precedent.engine.table import Array, sigmoid

# What a claim with little risk is explained by, narrowest first.
TRACK_RECORD = (("code", "payer"), ("family", "payer"), ("code",), ("family",), ("payer",), ())
PAYER_CLAIMS = Cohort(ANY, ("payer",), whole_claim=True)


class ModelPlan(Struct):
    causes: list[Cause]  # in the order of REASONS: one for each that training saw, and `other` for the rest
    watched: list[str]
    independence: float = 1.0  # how much a second risky line adds: less than 1 where a claim's lines fall together


@dataclass
class Assessment:
    """Arrays by line unless said."""

    counts: Array  # cohort × line × count
    slots: Array
    surprise: Array  # field × line
    strangeness: Array
    risk: Array  # line × reason


def as_risk(score: Array) -> Array:
    return np.minimum(sigmoid(score), 0.9995)


class Model:
    def __init__(self, plan: ModelPlan) -> None:
        self.plan = plan
        general = [*surprise.cohorts_for(plan.watched), *(Cohort(ANY, names) for names in TRACK_RECORD), PAYER_CLAIMS]
        self.cohorts = Cohorts([*general, *(cohort for cause in plan.causes for cohort in cause.cohorts)])
        self.surprise = surprise.Surprise(self.cohorts, plan.watched)
        self._evidence = Evidence(self.cohorts, plan.causes, len(self.surprise.names))
        self.features = self._evidence.features
        self.whole_claim = np.isin(range(len(REASONS)), [x.reason for x in plan.causes if x.whole_claim])  # by reason
        self._reasons = np.array([cause.reason for cause in plan.causes])

    @cached_property
    def forest(self) -> Forest:
        return Forest([cause.trees for cause in self.plan.causes], [each.rows for each in self.features])

    @cached_property
    def _terms(self) -> tuple[Array, Array]:
        """Cause × term: the row of the evidence, and its weight. A cause with no weights goes by its standing risk."""
        given = [each.cause.weights or [1.0] for each in self.features]
        rows = np.zeros((len(given), max(map(len, given))), np.intp)
        weights = np.zeros(rows.shape)
        for at, (each, its) in enumerate(zip(self.features, given)):
            rows[at], weights[at, : len(its)] = np.resize(each.terms[: len(its)], rows.shape[1]), its
        return rows, weights

    def look_up(self, lines: Described, counts: Counts, own: Counted | None = None) -> tuple[Assessment, Array]:
        """With no risks yet. Also gives the evidence, whose rows the `features` name."""
        seen, slots = counts.seen_by(self.cohorts, self.cohorts.keys(lines.fields), lines, own)
        by_field = self.surprise.by_field(seen, lines.fields)
        strangeness = surprise.overall(by_field)
        assessment = Assessment(seen, slots, by_field, strangeness, np.zeros((lines.size, len(REASONS))))
        return assessment, self._evidence.of(seen, lines, by_field, strangeness)

    def assess(self, lines: Described, counts: Counts, own: Counted | None = None) -> Assessment:
        assessment, evidence = self.look_up(lines, counts, own)
        rows, weights = self._terms
        # Not a matrix product, which would wake OpenBLAS's threads and leave them spinning.
        risk = as_risk(np.einsum("ct,ctl->cl", weights, evidence.take(rows, 0)) + self.forest.scores(evidence))
        leads = lines.lead.nonzero()[0][claim_of(lines)]
        assessment.risk[:, self._reasons] = np.where(self.whole_claim[self._reasons, None], risk[:, leads], risk).T
        return assessment

    def hazards(self, risk: Array, lead: Array) -> tuple[Array, Array]:
        """Claim × reason hazards, which add up to the claim's, and each claim's riskiest line.

        The hazard of a chance p is -log(1 - p): causes that strike independently add.
        """
        by_line, starts, claim = -np.log1p(-risk), lead.nonzero()[0], lead.cumsum() - 1
        own = by_line[:, ~self.whole_claim].sum(1)
        riskiest = np.lexsort((-own, claim))[starts]
        worst = by_line[riskiest]
        rest = np.maximum(np.add.reduceat(by_line, starts) - worst, 0)
        return worst + rest * self.plan.independence * ~self.whole_claim, riskiest
