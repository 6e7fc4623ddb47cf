"""Alerts for rules on elements, and for edits, that a payer has begun to apply."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date

import numpy as np
from msgspec.structs import replace

from precedent.claims.reasons import REASONS
from precedent.engine.features.line_columns import OPEN, PAID
from precedent.engine.rules import words
from precedent.engine.rules.learning import LearnedRules
from precedent.engine.rules.observed import SCOPES
from precedent.engine.rules.patterns import Condition, Pattern
from precedent.engine.rules.rulebook import ACCOUNTS_FOR
from precedent.engine.shards import by_group
from precedent.engine.table import among
from precedent.monitoring.alerts import NEWS_DAYS, PolicyChange, alert_id, lone_organization

MIN_FAILED, SURE = 2, 0.9


@dataclass
class RuleAlert:
    alert: PolicyChange
    at_risk: dict[int, tuple[int, int]]  # by organization's key: open claims and cents
    only_org: int  # see `lone_organization`; -1 to leave it as it was
    open_cents: dict[int, int]  # `at_risk`, by record key


def rule_alerts(
    rules: LearnedRules, raised: Sequence[PolicyChange], watched_from: date, today: date, scope: str
) -> Iterator[RuleAlert]:
    """One for each payer and condition, in however many scopes. `raised` are those so far, which are revised."""
    book, begun = rules.rulebook, dict[tuple[str, Condition], list[int]]()
    for at, rule in enumerate(book.rules):
        is_news = rule.since >= watched_from.toordinal() - NEWS_DAYS
        if is_news and rule.changed >= SURE and rule.chance >= ACCOUNTS_FOR and rule.failed >= MIN_FAILED:
            begun.setdefault((rule.payer_id, book.patterns[rule.pattern].condition), []).append(at)
    standing = {alert.rule_id: alert for alert in raised if alert.in_force}
    for (payer_id, condition), numbers in begun.items():
        name = Pattern(condition, (), "").id_at(payer_id)
        old = standing.pop(name, None)
        yield _alert(
            rules, numbers, name, old.alert_id if old else alert_id(scope, name, today), old.raised_on if old else today
        )
    for old in standing.values():
        yield RuleAlert(replace(old, in_force=False), {}, -1, {})


def _alert(rules: LearnedRules, numbers: list[int], rule_id: str, name: str, raised_on: date) -> RuleAlert:
    lines, claims = rules.history.lines, rules.claims.take(np.isin(rules.claims.rule, numbers))
    rule = max((rules.rulebook.rules[at] for at in numbers), key=lambda each: each.failed)
    pattern, since = rules.rulebook.patterns[rule.pattern], min(rules.rulebook.rules[at].since for at in numbers)
    rows, failed, counted = claims.row, claims.failed, claims.counted
    before = lines.outcome[rows[(lines.day[rows] < since) & (lines.outcome[rows] != OPEN)]]
    denied_before, lines_before = int((before == REASONS.index(pattern.reason)).sum()), int((before == PAID).sum())
    lines_before += denied_before
    denied, tried = int(failed.sum()), int(counted.sum())
    codes = np.unique(lines.scopes[rows[failed], SCOPES.index("code")]).tolist()
    alert = PolicyChange(
        alert_id=name,
        raised_on=raised_on,
        message=f"{rule.payer_id} now {words.demand(pattern)}. It turned down {denied:,} of {tried:,} such claims sent "
        f"since {date.fromordinal(since)}, and {denied_before:,} of the {lines_before:,} before.",
        payer_id=rule.payer_id,
        reason=pattern.reason,
        services=(),
        since=date.fromordinal(since),
        chance=rule.changed,
        procedure_codes=tuple(sorted(rules.history.vocabulary.get(code, "") for code in codes)),
        denied_before=denied_before,
        lines_before=lines_before,
        rate_before=round(denied_before / max(lines_before, 1), 4),
        denied_after=denied,
        lines_after=tried,
        rate_after=round(denied / tried, 4),
        rule_id=rule_id,
        element=words.element_of(pattern.condition),
    )
    waiting = lines.key[rows[(lines.outcome[rows] == OPEN) & (lines.day[rows] >= since)]]
    only_org = lone_organization(lines.org[rows[failed]], lines.org)
    theirs = lines.take(among(lines.key, waiting) & ((lines.org == only_org) | (not only_org)))
    open_cents = {key: round(100 * float(x.billed.sum())) for key, x in by_group(theirs.key, theirs)}
    keys = {org: x.key[x.lead].tolist() for org, x in by_group(theirs.org, theirs)}
    at_risk = {org: (len(each), sum(open_cents[key] for key in each)) for org, each in keys.items()}
    return RuleAlert(alert, at_risk, only_org, open_cents)
