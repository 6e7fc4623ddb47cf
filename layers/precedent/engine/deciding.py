"""Put a batch's scores, findings, reasons, cases and words together as decisions."""

from collections.abc import Iterable, Sequence
from itertools import pairwise, repeat
from math import isnan
from typing import Any

import numpy as np
from msgspec.structs import replace

from precedent.claims.claim import Claim
from precedent.claims.reasons import REASONS
from precedent.claims.record import Record
from precedent.edits.finding import Checked, Finding
from precedent.engine import wording
from precedent.engine.columns import concatenate
from precedent.engine.decision import Case, Decision, DenialReason, LineRisk
from precedent.engine.explanation import OF_COHORTS, explain
from precedent.engine.features.line_columns import Lines, claim_of
from precedent.engine.features.lines import with_history
from precedent.engine.fixes import FIXABLE, Amendment, amend, lines_at_risk, score_amendments
from precedent.engine.model.changes import AUTHORIZATION
from precedent.engine.precedents.cases import cases_of
from precedent.engine.precedents.search import SHOWN, Precedents, Unavailable, take_vote
from precedent.engine.routing import ROUTES, with_findings
from precedent.engine.rules.applying import Breach, chance_of
from precedent.engine.rules.examples import nearest_examples
from precedent.engine.rules.rulebook import ACCOUNTS_FOR
from precedent.engine.scores import Scores
from precedent.engine.scoring import Scored, Scorer
from precedent.engine.table import Array, among

_REASONS_SHOWN, _MOST_SCALED = 3, 1.5
_WORTH_SHOWING, _WORTH_FIXING = 0.02, 0.10  # a reason's probability; the first reason is always shown
_NEEDS_AUTHORIZATION = 0.3  # under this probability a biller is asked to find out, and not told to get one
_WORTH_LISTING = 0.15  # the probability of a payer's rule; an edit's finding is listed whatever its own
_ROUTE_NAMES = list(ROUTES)


def decide(
    scorer: Scorer,
    records: Sequence[Record],
    history: Sequence[Record],
    checked: Sequence[Checked],
    older: Lines | None = None,
) -> tuple[list[Decision], Scores]:
    """Gives the decisions, and the scores that they came from.

    `history` holds the patients' records, as stored, and `older` the lines of any that it leaves out.
    """
    lines, past = with_history(records, history, older)
    scored = scorer.score(records, checked, lines, past)
    scores, router, assessment = scored.scores, scorer.router, scored.risks.assessment
    unruled = router.unruled(scores)
    final = with_findings(unruled, scores)
    route_numbers = router.route(scores, final, lines, degraded=bool(scored.degraded))
    routes = [_ROUTE_NAMES[at] for at in route_numbers.tolist()]
    strange = [scorer.model.surprise.names[at] for at in assessment.surprise[:, scored.strangest].argmax(0).tolist()]
    claims = [record.claim for record in records]

    # The blend moves the cohorts' hazard for the claim, and its lines' and reasons' move with it.
    claim, scale = claim_of(lines), -np.log1p(-unruled) / scored.risks.hazards.sum(1)
    line_hazards = scored.line_rule_hazards - np.log1p(-assessment.risk) * scale[claim, None]
    line_risk = np.minimum(-np.expm1(-line_hazards.sum(1)), final[claim])
    numbers = [line.line_number for each in claims for line in each.lines]
    by_line = list(map(LineRisk, numbers, _rounded(line_risk), [REASONS[at] for at in line_hazards.argmax(1).tolist()]))
    ends = [*lines.lead.nonzero()[0].tolist(), lines.size]
    low, high = router.interval(final)

    texts, of_cohorts = explain(scorer, scored, claims, unruled, routes, strange)
    ignored, findings, advisories = scorer.snapshot.applier.ignored_by_all, [], []
    amendments: list[Amendment] = []
    for each, edits, breaches, own, chance in zip(records, checked, scored.breaches, of_cohorts, unruled.tolist()):
        minor, serious = [], []
        for breach in breaches:
            if breach.finding.edit in ignored and breach.finding.probability < _WORTH_LISTING:
                minor.append(breach.finding)
            else:
                serious.append(breach)
        advisories.append(minor)
        findings.append(_findings(scorer, each, edits, serious, own, chance, amendments) if serious or own else [])
    scored.precedents, compared = _shown(scorer, scored, claims)
    votes = scored.precedents.vote if scored.precedents else scores.vote
    cases, reasons = (
        _cases(scorer, scored.precedents, lines, compared),
        _reasons(scorer, scored, records, past, scale, findings, amendments),
    )
    for route, (first, *_) in zip(routes, reasons):
        if first.probability < _WORTH_FIXING:
            first.next_step = wording.WITH_NO_LIKELY_REASON.get(route, first.next_step)
    losses = np.bincount(claim, line_risk * scorer.at_stake(claims, lines)).round(2).tolist()
    recommendation, confidence, because = zip(*map(ROUTES.__getitem__, routes))
    return _by_row(
        claim_id=[each.claim_id for each in claims],
        provider_org_id=[each.provider_org_id for each in claims],
        final_denial_probability=_rounded(final),
        recommendation=recommendation,
        confidence=confidence,
        explanation=texts,
        primary_model_score=_rounded(scores.primary),
        knn_score=[None if isnan(vote) else vote for vote in _rounded(votes)],
        novelty_score=_rounded(router.novelty(scores)),
        novelty_flag=[route == "novel" for route in routes],
        expected_loss=losses,
        top_denial_reasons=reasons,
        lines=[by_line[start:end] for start, end in pairwise(ends)],
        supporting_cases=cases,
        model_version=repeat(scorer.bundle.version),
        degraded=repeat(tuple(scored.degraded)),
        payer_id=[each.payer_id for each in claims],
        probability_range=zip(_rounded(low), _rounded(high)),
        novelty_field=[name if route == "novel" else None for name, route in zip(strange, routes)],
        routed_because=because,
        findings=findings,
        advisories=advisories,
        not_checked=[each.not_checked for each in checked],
    ), scores


def _by_row(**columns: Iterable[Any]) -> list[Decision]:
    return list(map(Decision, *(columns[name] for name in Decision.__struct_fields__)))


def _findings(
    scorer: Scorer,
    record: Record,
    checked: Checked,
    breaches: list[Breach],
    of_cohorts: Finding | None,
    unruled: float,
    amendments: list[Amendment],
) -> list[Finding]:
    """Each with the chance that is left once it is corrected, if the rest of the claim's risk stays as it is.

    Where that rest is large and the corrected claim is known, it is added to the `amendments`, to be scored.
    """
    listed, learned = [of_cohorts] if of_cohorts else [], [each for each in breaches if not each.violation]
    named = {each.finding.element for each in breaches if each.violation and each.finding.probability >= ACCOUNTS_FOR}
    for each in breaches:
        finding, left = each.finding, None
        if each.violation and each.violation.fixed and (after := checked.left_after(each.violation)) is not None:
            verdicts = scorer.verdicts.get(record.claim.provider_org_id, {})
            left = scorer.snapshot.applier.weighed(each.violation.fixed, after, verdicts)
            left += [other for other in learned if other.finding.element != finding.element]
            if unruled >= _WORTH_FIXING and each.violation.fixed.lines and each.violation.fixed is not record.claim:
                amendments.append(Amendment(replace(record, claim=each.violation.fixed), chance_of(left), [finding]))
        elif not each.violation and finding.element:
            left = [other for other in breaches if other.finding.element != finding.element]
        if left is not None:
            finding.probability_if_fixed = round(unruled + (1 - unruled) * chance_of(left), 4)
        if each.violation or (finding.probability >= _WORTH_LISTING and finding.element not in named - {None}):
            listed.append(finding)
    return sorted(listed, key=lambda finding: -finding.probability)


def _shown(scorer: Scorer, scored: Scored, claims: Sequence[Claim]) -> tuple[Precedents | None, Array]:
    """The nearest lines; or, for a claim that a rule puts at risk, the nearest that broke the same rule.

    Also gives the row of the line that they are near to.
    """
    lines, found, rows = scored.risks.lines, scored.precedents, scored.risks.riskiest.copy()
    if found and scored.scores.announced.any():  # what a payer did before its announced rule is no precedent
        since = np.array([max((_since(x) for x in each), default=0) for each in scored.breaches])
        hits = found.hits.take(found.hits.day >= since[found.hits.query])
        hits.rank = np.arange(hits.size) - hits.query.searchsorted(hits.query)
        found = take_vote(hits, len(claims), scorer.bundle.embedding.other_code)
    first = {at: each[0] for at, each in enumerate(scored.breaches) if each}
    ruled = {at: x for at, x in first.items() if x.rule >= 0 and x.finding.probability >= ACCOUNTS_FOR}
    if found is None or not ruled:
        return found, rows
    asked, rules = np.array(list(ruled)), np.array([breach.rule for breach in ruled.values()])
    at_fault = lines.lead.nonzero()[0][asked] + [breach.positions[0] for breach in ruled.values()]
    # The failures of one organization alone are no example to the others.
    shared = np.array([not scorer.snapshot.rulebook.rules[at].org for at in rules]) & (scorer.settings.sharing == "all")
    try:
        examples = nearest_examples(scorer.snapshot.examples, scorer.queries(claims, lines, at_fault), rules, shared)
    except Unavailable:
        return found, rows
    rows[asked[examples.query]], examples.query = at_fault[examples.query], asked[examples.query]
    hits = concatenate([found.hits.take(~among(found.hits.query, examples.query)), examples])
    hits = hits.take(hits.query.argsort(kind="stable"))
    return take_vote(hits, len(claims), scorer.bundle.embedding.other_code), rows


def _since(breach: Breach) -> int:
    return breach.violation.since.toordinal() if breach.violation and breach.violation.since else 0


def _cases(scorer: Scorer, precedents: Precedents | None, lines: Lines, rows: Array) -> list[list[Case]]:
    if precedents is None:
        return [[] for _ in rows]
    hits = precedents.hits.take(precedents.hits.rank < SHOWN)
    return cases_of(hits, scorer.bundle.embedding.similarity(hits.distance), lines, rows)


def _reasons(
    scorer: Scorer,
    scored: Scored,
    records: Sequence[Record],
    past: Lines,
    scale: Array,
    findings: list[list[Finding]],
    amendments: list[Amendment],
) -> list[list[DenialReason]]:
    """It also scores the findings' `amendments`, along with those of its own."""
    risks = scored.risks
    # Risk that the blend adds for a claim's strangeness is not down to any one reason.
    of_cohorts = risks.hazards * np.minimum(scale, _MOST_SCALED)[:, None]
    chance = np.minimum(-np.expm1(-of_cohorts - scored.rule_hazards), 0.999)
    votes = np.zeros((len(records), len(REASONS) + 1), int)  # paid lines, at -1, fall in the last column
    if scored.precedents:
        np.add.at(votes, (scored.precedents.hits.query, scored.precedents.hits.outcome), 1)
    top = np.argsort(-chance, 1, kind="stable")[:, :_REASONS_SHOWN]
    shown = chance[np.arange(len(top))[:, None], top] >= _WORTH_SHOWING
    shown[:, 0] = True
    claim, place = np.nonzero(shown)
    reason = top[claim, place]
    listed = [
        DenialReason(REASONS[why], probability, count, wording.NEXT_STEP[why])
        for why, probability, count in zip(
            reason.tolist(), _rounded(chance[claim, reason]), votes[claim, reason].tolist()
        )
    ]
    for entry in np.flatnonzero((reason == AUTHORIZATION) & (chance[claim, reason] < _NEEDS_AUTHORIZATION)).tolist():
        listed[entry].next_step = wording.MAY_NEED_AUTHORIZATION

    starts = np.append(risks.lines.lead.nonzero()[0], risks.lines.size)
    by_rule = scored.rule_hazards[claim, reason] > of_cohorts[claim, reason]
    fixable = among(reason, list(map(REASONS.index, FIXABLE))) & ~by_rule & (chance[claim, reason] >= _WORTH_FIXING)
    for entry, at, why in zip(np.flatnonzero(fixable).tolist(), claim[fixable].tolist(), reason[fixable].tolist()):
        item, at_risk = listed[entry], lines_at_risk(risks.assessment.risk[starts[at] : starts[at + 1], why])
        if fixed := amend(records[at], item.reason, at_risk):
            left_off = set() if why == AUTHORIZATION else set(at_risk)
            ruled = chance_of([x for x in scored.breaches[at] if not left_off.issuperset(x.positions)])
            alike = [x for x in findings[at] if x.edit == OF_COHORTS and x.reason == item.reason]
            amendments.append(Amendment(fixed, ruled, [item, *alike]))
        elif why == AUTHORIZATION:
            item.next_step = wording.CHECK_AUTHORIZATION
    score_amendments(scorer, amendments, past)
    for entry, at in zip(np.flatnonzero(by_rule).tolist(), claim[by_rule].tolist()):
        item = listed[entry]
        if finding := next((each for each in findings[at] if each.reason == item.reason), None):
            item.next_step, item.probability_if_fixed = finding.next_step, finding.probability_if_fixed
    ends = claim.searchsorted(np.arange(len(records) + 1)).tolist()
    return [listed[start:end] for start, end in pairwise(ends)]


def _rounded(values: Array) -> list[float]:
    return values.astype(float).round(4).tolist()
