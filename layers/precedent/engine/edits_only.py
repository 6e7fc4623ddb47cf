"""Decisions with no model: from the findings' priors, and from what little history there is."""

from collections.abc import Mapping, Sequence
from math import prod

from msgspec import Struct

from precedent.claims.claim import Claim, Line
from precedent.claims.reasons import REGISTRY
from precedent.claims.record import Record
from precedent.edits.finding import Checked, Finding, Violation
from precedent.engine.decision import Confidence, Decision, DenialReason, LineRisk, Recommendation
from precedent.engine.routing import PASS_CEILING, Settings

# The chance, assumed and not measured, that a claim fails for something that no edit can see.
UNSEEN_RISK = 0.08
ROUTE = "edits_only"
_REASONS_SHOWN, _HIGHEST = 3, 0.999
_MOST_FOR_A_CODE = 0.5  # the code alone does not say why it failed, so it asks for a look and flags nothing
_ASSUMED_LINES = 3  # the weight of the assumed risk, against a payer's few answers
_NO_PROMISE = "No model has been trained, so this pass carries no promise: the payer's own rules are not known."


class TrackRecord(Struct, frozen=True):
    """One payer's first answers to one organization, for one code."""

    failed: int
    of: int
    reason: str  # the commonest

    @property
    def risk(self) -> float:
        return (self.failed + _ASSUMED_LINES * UNSEEN_RISK) / (self.of + _ASSUMED_LINES)


TrackRecords = Mapping[str, Mapping[str, Mapping[str, TrackRecord]]]  # organization → payer → code


def decide_by_edits(
    records: Sequence[Record],
    checked: Sequence[Checked],
    track_records: TrackRecords,
    settings: Settings,
    degraded: tuple[str, ...] = (),
) -> list[Decision]:
    return [
        _decision(x.claim, each, track_records, settings, degraded) for x, each in zip(records, checked, strict=True)
    ]


def _decision(
    claim: Claim, checked: Checked, track_records: TrackRecords, settings: Settings, degraded: tuple[str, ...]
) -> Decision:
    for each in checked.violations:
        if each.fixed and (left := checked.left_after(each)) is not None:
            after = left + _against(each.fixed, track_records)
            each.finding.probability_if_fixed = chance_by_priors(after, UNSEEN_RISK)
    if violations := checked.violations + _against(claim, track_records):
        violations.sort(key=lambda x: -x.finding.probability)
        findings, final = [each.finding for each in violations], chance_by_priors(violations, UNSEEN_RISK)
    else:
        findings, final = [], UNSEEN_RISK
    recommendation, confidence = _route(final, findings, settings, degraded)
    lines, cents_at_risk = [], 0.0
    for position, line in enumerate(claim.lines):
        lines.append(risk := _line_risk(line, position, violations))
        cents_at_risk += risk.denial_probability * max(line.billed_cents or 0, 0)
    return Decision(
        claim_id=claim.claim_id,
        provider_org_id=claim.provider_org_id,
        final_denial_probability=final,
        recommendation=recommendation,
        confidence=confidence,
        explanation=_explanation(findings, recommendation, bool(checked.not_checked), degraded),
        primary_model_score=None,
        knn_score=None,
        novelty_score=0.0,
        novelty_flag=False,
        expected_loss=round(cents_at_risk / 100, 2),
        top_denial_reasons=_reasons(violations),
        lines=lines,
        supporting_cases=[],
        model_version="",
        degraded=degraded,
        payer_id=claim.payer_id,
        probability_range=(0.0, 1.0),  # no claim has been tested
        novelty_field=None,
        routed_because="degraded" if degraded and recommendation != "auto_flag" else ROUTE,
        findings=findings,
        not_checked=checked.not_checked,
    )


def _against(claim: Claim, track_records: TrackRecords) -> list[Violation]:
    """The code on the claim that this payer has failed most."""
    by_code = track_records.get(claim.provider_org_id, {}).get(claim.payer_id)
    known = (
        [(by_code[x.procedure_code], at) for at, x in enumerate(claim.lines) if x.procedure_code in by_code]
        if by_code
        else []
    )
    if not known:
        return []
    record, position = max(known, key=lambda pair: pair[0].risk)
    line, reason = claim.lines[position], REGISTRY[record.reason]
    finding = Finding(
        rule="payer_rule",
        line_number=line.line_number,
        failed=record.failed,
        of=record.of,
        source="this payer's answers",
        message=f"This payer denied or rejected {record.failed:,} of {record.of:,} lines for {line.procedure_code}.",
        next_step=reason.next_step,
        edit="payer_rule.code",
        reason=reason.name,
        strikes="line",
        probability=round(min(record.risk, _MOST_FOR_A_CODE), 4),
    )
    return [Violation(finding, position)]


def chance_by_priors(violations: Sequence[Violation], unseen: float = 0.0) -> float:
    """A payer applies an edit or does not, so several findings of one edit count as one."""
    chances = {each.finding.edit: each.finding.probability for each in violations}
    return round(min(1 - (1 - unseen) * prod(1 - chance for chance in chances.values()), _HIGHEST), 4)


def flagged_by_edits(violations: Sequence[Violation], settings: Settings) -> bool:
    """As on the first day, with no history at all."""
    findings = [each.finding for each in violations]
    return _route(chance_by_priors(violations, UNSEEN_RISK), findings, settings, ())[0] == "auto_flag"


def _route(
    final: float, findings: list[Finding], settings: Settings, degraded: tuple[str, ...]
) -> tuple[Recommendation, Confidence]:
    """With no test of the priors, a claim is flagged only if it alone is as likely to fail as flags are meant to be."""
    if findings and any(finding.rule == "user_rule" for finding in findings):
        return "auto_flag", "high"
    if findings and final >= (settings.flag_precision if settings.flag_threshold is None else settings.flag_threshold):
        return "auto_flag", "high" if final >= 0.9 else "medium"
    if degraded or final > (PASS_CEILING if settings.pass_threshold is None else settings.pass_threshold):
        return "review_suggested", "low"
    return "pass", "low"


def _line_risk(line: Line, position: int, violations: list[Violation]) -> LineRisk:
    if own := violations and [x for x in violations if x.position in (position, None) or x.finding.strikes == "claim"]:
        return LineRisk(line.line_number, chance_by_priors(own, UNSEEN_RISK), own[0].finding.reason)
    return LineRisk(line.line_number, UNSEEN_RISK, "other")


def _reasons(violations: list[Violation]) -> list[DenialReason]:
    if not violations:
        return [DenialReason("other", UNSEEN_RISK, 0, "Send it.")]
    by_reason: dict[str, list[Violation]] = {}
    for each in violations:
        by_reason.setdefault(each.finding.reason, []).append(each)
    reasons = [
        DenialReason(
            reason, chance_by_priors(theirs), 0, theirs[0].finding.next_step, theirs[0].finding.probability_if_fixed
        )
        for reason, theirs in by_reason.items()
    ]
    return reasons[:_REASONS_SHOWN]


def _explanation(
    findings: list[Finding], recommendation: Recommendation, partly: bool, degraded: tuple[str, ...]
) -> str:
    if not findings:
        text = f"It breaks none of the published edits{' that could be checked' * partly}."
    else:
        more = len(findings) - 1
        text = findings[0].message + (f" It has {more} more finding{'s' * (more > 1)}." if more else "")
    if degraded:
        return f"{text} The model is being rebuilt, so check this claim by hand."
    return f"{text} {_NO_PROMISE}" if recommendation == "pass" else text
