"""What Precedent says about a claim. It is always safe to hand to the claim's own organization."""

from typing import Literal

from msgspec import Struct

from precedent.edits.finding import Finding

Recommendation = Literal["pass", "auto_flag", "review_suggested", "human_review"]
Confidence = Literal["low", "medium", "high"]


class DenialReason(Struct, omit_defaults=True, gc=False):
    reason: str
    probability: float
    count: int  # voting precedents that were denied for it
    next_step: str
    probability_if_fixed: float | None = None  # the final probability of the amended claim, where a fix exists


class LineRisk(Struct, gc=False):
    line_number: int | None
    denial_probability: float
    reason: str


class Case(Struct, omit_defaults=True, gc=False):
    """A resolved line. One from another organization has no `claim_id` and no `differs_in`, and a rough similarity."""

    claim_id: str | None
    similarity: float
    outcome: Literal["paid", "denied"]
    denial_reason: str | None
    payer_id: str
    procedure_code: str
    differs_in: tuple[str, ...] | None = None


class Decision(Struct, gc=False):
    claim_id: str
    provider_org_id: str
    final_denial_probability: float
    recommendation: Recommendation
    confidence: Confidence
    explanation: str
    primary_model_score: float | None  # None when there is no model
    knn_score: float | None  # None when there are no precedents
    novelty_score: float
    novelty_flag: bool
    expected_loss: float
    top_denial_reasons: list[DenialReason]
    lines: list[LineRisk]
    supporting_cases: list[Case]
    model_version: str
    degraded: tuple[str, ...]
    payer_id: str
    probability_range: tuple[float, float]  # 90% range of the denial rate among claims scored like this one
    novelty_field: str | None  # what is strange about a novel claim
    routed_because: str  # a key of routing.ROUTES
    findings: list[Finding] = []  # what is wrong with the claim, the likeliest to fail it first
    advisories: list[Finding] = []  # edits that it breaks, and that every payer on record ignores
    not_checked: tuple[str, ...] = ()  # the edits that lacked a table, or a field of the claim's source

    @property
    def first_reason(self) -> str:
        return self.top_denial_reasons[0].reason if self.top_denial_reasons else "other"
