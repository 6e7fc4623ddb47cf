"""The rulebook as some organizations may see it, with their own claims behind each rule."""

from collections.abc import Collection, Iterator
from datetime import date
from typing import Literal

import numpy as np
from msgspec import Struct
from msgspec.structs import asdict

from precedent.claims.reasons import REASONS
from precedent.engine.features.line_columns import OPEN, PAID
from precedent.engine.model.changes import AUTHORIZATION
from precedent.engine.rules import words
from precedent.engine.rules.learning import LearnedRules, RuleClaims
from precedent.engine.rules.observed import SCOPES, Observed
from precedent.engine.rules.patterns import Pattern
from precedent.engine.rules.rulebook import ACCOUNTS_FOR, PayerRule
from precedent.engine.shards import by_group
from precedent.engine.table import Array, among, distinct, spans

Kind = Literal["requirement", "edit", "authorization", "filing_limit"]
Status = Literal["applies", "ignores", "unsure"]
EXAMPLES = 3
_SURE_FROM = 3  # claims
_LATE = REASONS.index("timely_filing")


class Example(Struct):
    ref: str  # of the claim, as pages and routes take it
    claim_id: str = ""


class ListedRule(Struct, kw_only=True):
    rule_id: str  # "" for what is only observed, and cannot be confirmed or dismissed
    payer_id: str
    kind: Kind
    status: Status
    description: str
    element: str | None = None
    reason: str
    chance: float | None = None  # that a claim which breaks it fails for it
    failed: int
    of: int
    changed_on: date | None = None  # when the payer began or stopped
    # The rest are of the caller's own claims.
    your_failed: int
    first_failed: date | None  # by the day on which it was sent
    last_failed: date | None
    dollars: float  # charged on those that failed
    open_claims: int
    examples: list[Example]
    verdict: Literal["confirmed", "dismissed"] | None = None
    verdict_by: str = ""


class _Own(Struct):
    your_failed: int
    first_failed: date | None
    last_failed: date | None
    dollars: float
    open_claims: int
    examples: list[Example]


def listed_rules(rules: LearnedRules, orgs: Collection[int]) -> list[ListedRule]:
    """For the payers that these organizations bill: by payer, and then most dollars first."""
    lines, vocabulary = rules.history.lines, rules.history.vocabulary
    own = among(lines.org, orgs)
    payers = {vocabulary.get(payer, "") for payer in distinct(lines.payer[own]).tolist()}
    listed: list[ListedRule] = []
    claims = rules.claims.take(own[rules.claims.row])
    by_rule, nothing = dict(by_group(claims.rule, claims)), claims.take(slice(0))
    for at, rule in enumerate(rules.rulebook.rules):
        if rule.payer_id in payers:
            listed += _of_rule(rules.rulebook.patterns[rule.pattern], rule, orgs, lines, by_rule.get(at, nothing))
    for payer, rows in by_group(lines.payer, np.arange(lines.size)):
        if own[rows].any():
            listed += _authorization(lines, rows, own, vocabulary)
            listed += _filing_limit(lines, rows, own, vocabulary.get(payer, ""))
    return sorted(listed, key=lambda each: (each.payer_id, each.status != "applies", -each.dollars, each.description))


def _of_rule(
    pattern: Pattern, rule: PayerRule, orgs: Collection[int], lines: Observed, own: RuleClaims
) -> Iterator[ListedRule]:
    chance, failed, of = rule.record_for(rule.org if rule.org in orgs else -1)
    status: Status = "unsure" if of < _SURE_FROM else "applies" if chance >= ACCOUNTS_FOR else "ignores"
    # A value, such as a provider's id, is shown only to those whose claims have it.
    is_private = pattern.condition.true.kind == "value" and not own.size
    if of and not is_private and (pattern.is_edit or chance >= ACCOUNTS_FOR or (rule.since and rule.found_here)):
        yield ListedRule(
            rule_id=pattern.id_at(rule.payer_id),
            payer_id=rule.payer_id,
            kind="edit" if pattern.is_edit else "requirement",
            status=status,
            description=words.title(pattern),
            element=words.element_of(pattern.condition),
            reason=pattern.reason,
            chance=chance,
            failed=failed,
            of=of,
            changed_on=date.fromordinal(rule.since) if rule.since else None,
            **asdict(_own(lines, own.row[own.failed], own.row)),
        )


def _authorization(lines: Observed, rows: Array, own: Array, vocabulary: dict[int, str]) -> Iterator[ListedRule]:
    rows = rows[~lines.authorized[rows]]
    codes = lines.scopes[rows, SCOPES.index("code")]
    rows = rows[among(codes, codes[lines.outcome[rows] == AUTHORIZATION])]
    for code, theirs in by_group(lines.scopes[rows, SCOPES.index("code")], rows):
        denied, paid = theirs[lines.outcome[theirs] == AUTHORIZATION], int((lines.outcome[theirs] == PAID).sum())
        if len(denied) >= max(2, paid):
            yield ListedRule(
                rule_id="",
                payer_id=vocabulary.get(int(lines.payer[theirs[0]]), ""),
                kind="authorization",
                status="applies" if len(denied) + paid >= _SURE_FROM else "unsure",
                description=f"Requires prior authorization for {vocabulary[code]}.",
                element="REF*G1",
                reason=REASONS[AUTHORIZATION],
                failed=len(denied),
                of=len(denied) + paid,
                **asdict(_own(lines, denied[own[denied]], theirs[own[theirs]])),
            )


def _filing_limit(lines: Observed, rows: Array, own: Array, payer_id: str) -> Iterator[ListedRule]:
    """The number of days that best parts the claims denied as late from those that were paid."""
    rows = rows[lines.lead[rows] & (lines.delay[rows] >= 0) & np.isin(lines.outcome[rows], (PAID, _LATE))]
    rows = rows[np.argsort(lines.delay[rows], kind="stable")]
    late = lines.outcome[rows] == _LATE
    lead = np.cumsum(np.where(late, 1, -1)[::-1])[::-1]
    if len(rows) and lead.max() >= 2:
        beyond = rows[(at := int(lead.argmax())) :]
        denied = beyond[late[at:]]
        paid = f", and has paid those filed up to {lines.delay[rows[at - 1]]:.0f}" if at else ""
        yield ListedRule(
            rule_id="",
            payer_id=payer_id,
            kind="filing_limit",
            status="applies",
            description=f"Denies claims filed {lines.delay[beyond[0]]:.0f} or more days after the service{paid}.",
            reason=REASONS[_LATE],
            failed=len(denied),
            of=len(beyond),
            **asdict(_own(lines, denied[own[denied]], beyond[own[beyond]])),
        )


def _own(lines: Observed, failed: Array, shown: Array) -> _Own:
    """`failed` and `shown` are rows of the caller's lines: those that failed for the rule, and all that broke it."""
    days, keys = lines.day[failed], lines.key[failed][np.argsort(-lines.day[failed], kind="stable")]
    # Every line that failed with the same codes as the one that speaks for the claim.
    near = np.unique(spans(failed - lines.position[failed], lines.claim_lines[failed].astype(int)))
    struck = near[among(lines.key[near] ^ lines.signature[near], lines.key[failed] ^ lines.signature[failed])]
    return _Own(
        your_failed=len(distinct(keys)),
        first_failed=date.fromordinal(days.min()) if len(days) else None,
        last_failed=date.fromordinal(days.max()) if len(days) else None,
        dollars=round(float(lines.billed[struck].sum(dtype=float)), 2),
        open_claims=len(distinct(lines.key[shown[lines.outcome[shown] == OPEN]])),
        examples=[Example(str(key)) for key in list(dict.fromkeys(keys.tolist()))[:EXAMPLES]],
    )
