"""Say why, in a sentence or two. Every figure is a real count of resolved lines or claims."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from precedent.claims.claim import Claim, Line
from precedent.claims.reasons import REASONS
from precedent.edits.finding import Finding
from precedent.engine import wording
from precedent.engine.features.cohorts import ANY, Cohort, Cohorts
from precedent.engine.features.counts import DENIED, FAST_DENIED, FAST_TRIED, TRIED
from precedent.engine.model.changes import AUTHORIZATION, SCOPES
from precedent.engine.model.primary import TRACK_RECORD
from precedent.engine.routing import FLAG_FLOOR, MIN_PAYER_CLAIMS, PASS_CEILING
from precedent.engine.rules.applying import SOURCE, Breach
from precedent.engine.scoring import Scored, Scorer
from precedent.engine.table import Array

MIN_CITED = 5  # lines in a group that may be quoted; a smaller one could give away another organization's claim
OF_COHORTS = "payer_rule.service"  # the `edit` of a finding that comes from the cohorts
_WORTH_A_FINDING = 0.35
_BEARS_OUT = 0.6  # the least share of a risk that the rate quoted for it must reach

_CAVEATS = {
    "degraded": "Part of the system was unavailable, so check this claim by hand.",
    "exposed": "Nothing is wrong with it. But this service at this payer is so much of the work here that one "
    "unannounced change of rule would break the pass promise, so the promise does not cover it.",
    "unproven": "There are too few resolved claims to be confident.",
    "unproven_pass": "Too few claims have been resolved to test a threshold, so this pass carries no promise.",
}


@dataclass(slots=True)
class _Evidence:
    text: str
    failed: int | None = None  # these two only where they are this payer's, and bear out the risk
    of: int | None = None
    is_telling: bool = False


def explain(
    scorer: Scorer, scored: Scored, claims: Sequence[Claim], unruled: Array, routes: list[str], strange: list[str]
) -> tuple[list[str], list[Finding | None]]:
    """Also gives the finding, if any, that the cohorts make of each claim.

    `unruled` is its risk apart from its breaches, and `strange` names its most surprising field.
    """
    risks, cohorts = scored.risks, scorer.model.cohorts
    assessment, lines = risks.assessment, risks.lines
    starts, reason = lines.lead.nonzero()[0], risks.hazards.argmax(1)
    worst = worst_lines(assessment.risk, starts, reason)
    risky = unruled > PASS_CEILING
    best, quoted = _track_record(cohorts, assessment.counts, worst)
    has_unquoted = np.zeros(len(claims), bool)
    if len(some := risky.nonzero()[0]):
        telling, is_found, has_unquoted[some] = _most_telling(
            cohorts, assessment.counts.take(worst[some], 1), cohorts.counted_as[reason[some]]
        )
        best[some[is_found]], quoted[some[is_found]] = telling[is_found], True
    counts = assessment.counts[best, worst].tolist()
    slots = assessment.slots[np.maximum(best - cohorts.plain, 0), worst] if len(assessment.slots) else 0 * best
    changes, before = risks.cited[worst, reason].tolist(), lines.denied_before[worst, reason].tolist()
    chances = np.minimum(assessment.risk[worst, reason], unruled).tolist()
    more_denied, ignored = (
        (scored.scores.vote > scored.scores.line_risk).tolist(),
        scorer.snapshot.applier.ignored_by_all,
    )
    payer_claims, unquoted = scored.scores.payer_claims.astype(int).tolist(), has_unquoted.tolist()

    sentences, findings = [], []
    by_code: dict[tuple[int, str], str] = {}
    for at, (claim, row, start, number, why, slot, shown, high) in enumerate(
        zip(claims, *(array.tolist() for array in (worst, starts, best, reason, slots, quoted, risky)))
    ):
        line, cohort, route, breaches = claim.lines[row - start], cohorts.all[number], routes[at], scored.breaches[at]
        if changes[at] >= 0:
            evidence = _change(scorer, changes[at], claim, line, lines.fields[row])
        elif shown:
            # Most claims are explained by their code's track record, whose words turn on nothing else.
            if not (group := by_code.get(name := (number, line.procedure_code))):
                group = wording.which(cohort, claim, line, lines.fields[row], slot)
                if cohort.reason == ANY:
                    by_code[name] = group
            evidence = _of_cohort(cohort, group, counts[at], why, chances[at], unquoted[at])
        else:
            evidence = _Evidence("Too few claims like this one have been resolved to quote.")
        if high and before[at] and not evidence.is_telling:
            earlier = f"{before[at]:,} of this patient's earlier lines"
            evidence = _Evidence(f"This payer has already denied {earlier}{_as(why)}.", is_telling=True)
        is_finding = chances[at] >= (_WORTH_A_FINDING if evidence.is_telling or why == AUTHORIZATION else FLAG_FLOOR)
        findings.append(_finding(evidence, line, why, chances[at]) if is_finding else None)

        text, first = evidence.text, breaches[0].finding.probability if breaches else 0
        if first > max(chances[at], PASS_CEILING):
            text = _of_breaches(breaches) + f" {text}" * is_finding
        elif breaches and breaches[0].violation and breaches[0].finding.edit not in ignored and not high:
            text = f"{_of_breaches(breaches)} {text}"
        if route == "novel":
            text = f"This claim is unlike those on record: check its {wording.label(strange[at])}. {text}"
        elif route == "conflict":
            text += f" The resolved claims most like it were denied far {'more' if more_denied[at] else 'less'} often"
            text += " than this risk would suggest, so check it by hand."
        elif route == "between" and not high and first <= PASS_CEILING:
            text += " The risk is low, but over the limit for a pass."
        elif route in _CAVEATS:
            text = f"{text} {_CAVEATS[route]}"
        if payer_claims[at] < MIN_PAYER_CLAIMS:
            resolved = f"{payer_claims[at]} resolved claim{'s' * (payer_claims[at] != 1)}"
            text += f" This payer has {resolved} here, so the answer leans on comparable payers."
        sentences.append(text)
    return sentences, findings


def worst_lines(risk: Array, starts: Array, reason: Array) -> Array:
    """The row of each claim's line that is most at risk for the claim's given reason."""
    rows = np.arange(len(risk))
    claim = starts.searchsorted(rows, "right") - 1
    return np.lexsort((-risk[rows, reason[claim]], claim))[starts]


def _of_breaches(breaches: list[Breach]) -> str:
    finding = breaches[0].finding
    if finding.rule == "user_rule":
        record = ""
    elif not finding.of:
        if breaches[0].rule < 0:
            record = " This payer has not yet answered such a claim"
        else:  # its answers were all about something else, or came before it changed its rule
            record = " This payer's answers do not yet show whether it now turns down such claims"
        record += "." if breaches[0].violation else ", but other payers have turned them down."
    elif finding.source != SOURCE and breaches[0].violation is None:
        record = f" {finding.failed:,} of {finding.of:,} have."
    else:
        how = f", {wording.DENIED_AS[REASONS.index(finding.reason)]}".rstrip(", ") * (breaches[0].violation is None)
        who = "It" if finding.message.startswith("This payer") else "This payer"
        record = f" {who} turned down {finding.failed:,} of {finding.of:,} such claims{how}."
        if finding.of == 1:
            record = (
                f" {who} has answered one such claim, and {f'turned it down{how}' if finding.failed else 'paid it'}."
            )
        if finding.probability * _BEARS_OUT > (finding.failed or 0) / finding.of:
            record += " The risk also rests on what other payers do, or on a manager's word."
    # An edit and a payer's own rule may name the same element.
    more = len({x.finding.element or x.cause for x in breaches if x.finding.probability > PASS_CEILING}) - 1
    others = f" The claim has {more} other problem{'s' * (more > 1)} that could fail it." if more > 0 else ""
    return finding.message + record + others


def _of_cohort(
    cohort: Cohort, group: str, counts: list[float], reason: int, risk: float, has_unquoted: bool
) -> _Evidence:
    """`has_unquoted`: some group of like lines, too small to quote, was mostly denied."""
    denied, tried = round(counts[DENIED]), round(counts[TRIED])
    if cohort.reason == ANY:
        if risk > PASS_CEILING:
            denial = f"denial {wording.DENIED_AS[reason]}".strip()
            return _Evidence(f"The main risk is a {denial}, though few claims like this one have been answered.")
        text = f"{wording.who(cohort)} paid {tried - denied:,} of {tried:,} {group} that broke no known rule."
        return _Evidence(text + " This one is unlike those that failed." * (denied > 1 + tried * (2 * risk + 0.05)))
    text = f"{wording.who(cohort)} denied {denied:,} of {tried:,} {group}{_as(reason)}."
    if denied >= _BEARS_OUT * risk * tried:
        return _Evidence(text, denied, tried, True) if "payer" in cohort.fields else _Evidence(text, is_telling=True)
    if counts[FAST_DENIED] >= _BEARS_OUT * risk * (counts[FAST_TRIED] + 0.1):
        return _Evidence(f"{text} The risk is higher than that because the latest ones were denied far more often.")
    if has_unquoted:
        return _Evidence(f"{text} The risk is higher than that because the few most like this one were mostly denied.")
    return _Evidence(f"{text} The risk is higher than that because other details of the claim also go with denials.")


def _finding(evidence: _Evidence, line: Line, reason: int, chance: float) -> Finding:
    unauthorized = reason == AUTHORIZATION and not line.prior_auth_number
    step = wording.CHECK_AUTHORIZATION if reason == AUTHORIZATION and not unauthorized else wording.NEXT_STEP[reason]
    return Finding(
        rule="payer_rule",
        element="REF*G1" if reason == AUTHORIZATION else None,
        line_number=line.line_number,
        failed=evidence.failed,
        of=evidence.of,
        source=SOURCE if evidence.text.startswith("This payer") else "other payers' answers",
        message=f"No prior authorization number for {line.procedure_code}." if unauthorized else evidence.text,
        next_step=step,
        edit=OF_COHORTS,
        reason=REASONS[reason],
        strikes="line",
        probability=round(chance, 4),
    )


def _track_record(cohorts: Cohorts, counts: Array, rows: Array) -> tuple[Array, Array]:
    """For each of these lines, the narrowest cohort of any reason that is large enough to quote, and whether one is."""
    numbers = np.array([cohorts.number[Cohort(ANY, names)] for names in TRACK_RECORD])
    large = counts[numbers[:, None], rows, TRIED] >= MIN_CITED
    return numbers[large.argmax(0)], large.any(0)


def _most_telling(cohorts: Cohorts, counts: Array, reason: Array) -> tuple[Array, Array, Array]:
    """By line: the cohort to quote for its reason, whether it has one, and whether one too small was mostly denied.

    Among many small groups some look bad by chance, so a rate is judged by the least that it is likely to be.
    """
    denied, tried, of_reason = counts[..., DENIED], counts[..., TRIED], cohorts.reasons[:, None] == reason
    rate = denied / (tried + 2)
    rate -= 1.5 * np.sqrt(rate * (1 - rate) / (tried + 2))
    merit = rate * np.where(cohorts.by_payer, 1.15, 1)[:, None]
    merit *= of_reason & ~cohorts.sole[:, None] & (rate > 0.05) & (tried >= MIN_CITED)
    unquoted = of_reason & (tried < MIN_CITED) & (denied >= np.maximum(tried / 2, 1))
    return merit.argmax(0), merit.max(0) > 0, unquoted.any(0)


def _change(scorer: Scorer, row: int, claim: Claim, line: Line, fields: Array) -> _Evidence:
    change = scorer.snapshot.changes.take(slice(row, row + 1))
    reason, denied, lines = change.reason.item(), change.denied_after.item(), change.lines_after.item()
    names = (list(SCOPES)[change.scope.item()], *["authorized"] * (reason == AUTHORIZATION))
    group = wording.which(Cohort(reason, names), claim, line, fields, 0)
    if lines + change.lines_before.item() < MIN_CITED:
        return _Evidence(f"This payer has answered few {group}, and has lately denied at least one{_as(reason)}.")
    latest = f"{denied:,} of its last {lines:,}" if lines > 1 else "the latest of its"
    text = (
        f"This payer {'has' if change.chance.item() > 0.9 else 'may have'} changed its rules. It denied "
        f"{latest} {group}{_as(reason)}, and "
        f"{change.denied_before.item():,} of the {change.lines_before.item():,} before."
    )
    return _Evidence(text, denied, lines, is_telling=True)


def _as(reason: int) -> str:
    return f", {wording.DENIED_AS[reason]}" if wording.DENIED_AS[reason] else ""
