"""From the change detector's findings to alerts: few false ones, and one for each change.

The detector speaks of a code or a family, on this week's evidence. An alert stands for the change itself, so it takes
in later findings, whichever scope, week or bundle they come from.
"""

from collections.abc import Sequence
from datetime import date

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from precedent.claims.claim import Claim, Line
from precedent.claims.reasons import REASONS
from precedent.claims.record import key_of
from precedent.engine.features.line_columns import PAID
from precedent.engine.features.lines import hash_text
from precedent.engine.features.resolved import Narrow
from precedent.engine.model.changes import AUTHORIZATION, SCOPES, WINDOW_DAYS, find_changes
from precedent.engine.rules.estimate import ONE_ORGANIZATION
from precedent.engine.table import Array, among
from precedent.engine.wording import DENIED_AS

FALSE_DISCOVERY_RATE = 0.1
LIKELY = 0.5  # a finding under this is never raised, however sure the others are
# The prior chance that a payer turns on a family on a given day. The score gains from a hint, and may assume more.
DAILY_CHANCE = 2e-5
MIN_BEFORE, MIN_DENIED = 10, 3  # claims: enough to say that it used to pay, and that it now denies
NEWS_DAYS = 45  # a change that began longer than this before the watch did is part of the history
SAME_WAVE_DAYS = 21  # neighboring families that turn this close together are one change
REVISED_FOR_DAYS = 60  # later, the detector's view of the beginning fades, so an alert's dates and counts stand
_LATEST_LINES = 8  # enough to tell whether a service is being paid
_FAMILY, _SECTION = 3, 2  # characters of a code


class Watchable(Narrow):
    """What the watches read of every resolved line."""

    decided: Array
    lead: Array
    payer_id: Array
    procedure_code: Array


class Alert(Struct, kw_only=True, tag_field="kind"):
    """It names no patient, claim or provider, so it may be sent as an event."""

    alert_id: str
    raised_on: date
    message: str


class PolicyChange(Alert, kw_only=True, tag="policy_change"):
    payer_id: str
    reason: str
    services: tuple[str, ...]  # what it seems to cover: codes, or "721*" for a family
    since: date  # when the first denied line was sent
    chance: float  # that the change is real
    procedure_codes: tuple[str, ...] = ()  # those denied so far
    denied_before: int = 0
    lines_before: int = 0
    rate_before: float = 0
    denied_after: int = 0
    lines_after: int = 0  # resolved: an open line counts on neither side
    rate_after: float = 0
    in_force: bool = True  # False once the payer is paying again
    rule_id: str = ""  # these two only for a rule on an element or an edit, whose counts are of claims
    element: str | None = None


def alert_id(*parts: object) -> str:
    """The same for two checks that run at once, so that they store one alert."""
    return f"{key_of(*map(str, parts)):016x}"


def track_changes(
    lines: Watchable, reasons: Array, raised: Sequence[PolicyChange], watched_from: date, today: date, scope: str = ""
) -> list[PolicyChange]:
    """The alerts already raised, brought up to date, and then any new ones."""
    alerts, false_chances = list(raised), list[float]()
    findings = _findings(lines, reasons, today, scope)
    history = [each for each in findings if (watched_from - each.since).days > NEWS_DAYS or _began_earlier(each, lines)]
    for finding in findings:
        at = next((at for at, alert in enumerate(alerts) if _is_part_of(finding, alert, lines)), None)
        if at is None:
            if any(_is_part_of(finding, old, lines) for old in history):
                continue
            # The mean chance of being false is the expected share of false alerts in this batch, and so in all batches.
            if np.mean([*false_chances, 1 - finding.chance]) <= FALSE_DISCOVERY_RATE:
                false_chances.append(1 - finding.chance)
                alerts.append(finding)
        elif _is_young(alerts[at], today):
            alerts[at] = _joined(alerts[at], finding)
    return [
        replace(
            _counted(alert, lines) if _is_young(alert, today) else alert,
            in_force=not _paying_again(alert, lines, alert.since, date.max),
        )
        for alert in alerts
    ]


def lone_organization(of_denials: Array, of_all: Array) -> int:
    """The organization that has had nearly all of the denials, where there are others; or 0. Only it is alerted."""
    orgs, counts = np.unique(of_denials, return_counts=True)
    is_lone = len(orgs) and counts.max() >= ONE_ORGANIZATION * counts.sum() and np.ptp(of_all) > 0
    return int(orgs[counts.argmax()]) if is_lone else 0


def concerned(alert: PolicyChange, lines: Watchable, in_spells: Array) -> int:
    """As `lone_organization`. A change that rests on the claims of one's spell, whose keys are given, is its alone."""
    rows = _governed(alert, lines)
    rows = rows[(lines.outcome[rows] != PAID) & (lines.day[rows] >= alert.since.toordinal())]
    theirs = among(lines.key[rows], in_spells)
    return lone_organization(
        lines.org[rows[theirs] if theirs.any() and (~theirs).sum() < MIN_DENIED else rows], lines.org
    )


def at_risk(alerts: Sequence[PolicyChange], claims: Sequence[Claim]) -> list[dict[str, tuple[int, int]]]:
    """For each alert, by organization: the claims with an open line that the change covers, and those lines' cents."""
    by_payer: dict[str, list[Claim]] = {}
    for claim in claims:
        by_payer.setdefault(claim.payer_id, []).append(claim)
    risks = []
    for alert in alerts:
        risk: dict[str, tuple[int, int]] = {}
        for claim in by_payer.get(alert.payer_id, ()) if alert.in_force else ():
            lines = [line for line in claim.lines if not line.outcome and _covers(alert, line)]
            if lines and (claim.submitted_date or date.max) >= alert.since:
                count, cents = risk.get(claim.provider_org_id, (0, 0))
                risk[claim.provider_org_id] = count + 1, cents + sum(max(line.billed_cents or 0, 0) for line in lines)
        risks.append(risk)
    return risks


def _covers(alert: PolicyChange, line: Line) -> bool:
    if alert.reason == REASONS[AUTHORIZATION] and line.prior_auth_number:
        return False
    code = line.procedure_code
    return any(code.startswith(each[:-1]) if each.endswith("*") else code == each for each in alert.services)


def _findings(lines: Watchable, reasons: Array, today: date, scope: str) -> list[PolicyChange]:
    """The likely ones, surest first."""
    # A claim's lines in one family stand or fall together. Counted apart, they would make chance look like proof.
    family = lines.family.astype(np.int64)
    once = np.unique(lines.key ^ (family << 8) ^ (lines.outcome - PAID), return_index=True)[1]
    changes = find_changes(Narrow.of(lines).take(once), reasons, DAILY_CHANCE)
    changes.row = once[changes.row]
    enough = (changes.lines_before >= MIN_BEFORE) & (changes.denied_after >= MIN_DENIED)
    changes = changes.take(enough & (changes.chance >= LIKELY))
    found, scopes = [], list(SCOPES)
    for at in np.argsort(-changes.chance, kind="stable"):
        payer, code = (column[changes.row[at]].decode() for column in (lines.payer_id, lines.procedure_code))
        reason, since = REASONS[changes.reason[at]], date.fromordinal(changes.since[at])
        service = code if scopes[changes.scope[at]] == "code" else f"{code[:_FAMILY]}*"
        found.append(
            PolicyChange(
                alert_id=alert_id(scope, payer, service, reason, since),
                raised_on=today,
                message="",
                payer_id=payer,
                reason=reason,
                services=(service,),
                since=since,
                chance=round(float(changes.chance[at]), 3),
            )
        )
    return found


def _is_young(alert: PolicyChange, today: date) -> bool:
    return (today - alert.raised_on).days <= REVISED_FOR_DAYS


def _is_part_of(finding: PolicyChange, alert: PolicyChange, lines: Watchable) -> bool:
    if (finding.payer_id, finding.reason) != (alert.payer_id, alert.reason):
        return False
    service = finding.services[0]
    if any(each[:_FAMILY] == service[:_FAMILY] for each in alert.services):
        # It is a second change only if the service was being paid, after the first was raised.
        return finding.since <= alert.raised_on or not _paying_again(finding, lines, alert.since, finding.since)
    together = abs((finding.since - alert.since).days) <= SAME_WAVE_DAYS
    return together and any(each[:_SECTION] == service[:_SECTION] for each in alert.services)


def _joined(alert: PolicyChange, finding: PolicyChange) -> PolicyChange:
    services = {*alert.services, *finding.services}
    kept = sorted(each for each in services if each.endswith("*") or f"{each[:_FAMILY]}*" not in services)
    surer = finding.chance >= alert.chance
    since = finding.since if surer and finding.services == tuple(kept) else alert.since
    return replace(alert, services=tuple(kept), since=since, chance=max(alert.chance, finding.chance))


def _governed(alert: PolicyChange, lines: Watchable) -> Array:
    """The rows of the lines that bear on it, oldest first: as in the detector, those paid, or denied for its reason."""
    rows = np.flatnonzero(lines.payer == hash_text(alert.payer_id))
    covered, reason = np.zeros(len(rows), bool), REASONS.index(alert.reason)
    for service in alert.services:
        covered |= (lines.family if service.endswith("*") else lines.code)[rows] == hash_text(service.removesuffix("*"))
    if reason == AUTHORIZATION:
        covered &= ~lines.authorized[rows]
    rows = rows[covered & np.isin(lines.outcome[rows], (PAID, reason))]
    return rows[np.argsort(lines.day[rows], kind="stable")]


def _began_earlier(finding: PolicyChange, lines: Watchable) -> bool:
    """The detector looks back only so far, and dates an older change at the far edge of its view."""
    return _latest_outcomes(finding, lines, date.min, finding.since).count(PAID) < _LATEST_LINES / 2


def _paying_again(alert: PolicyChange, lines: Watchable, start: date, end: date) -> bool:
    return _latest_outcomes(alert, lines, start, end).count(PAID) == _LATEST_LINES


def _latest_outcomes(alert: PolicyChange, lines: Watchable, start: date, end: date) -> list[int]:
    rows = _governed(alert, lines)
    day = lines.day[rows]
    return lines.outcome[rows[(day >= start.toordinal()) & (day < end.toordinal())][-_LATEST_LINES:]].tolist()


def _counted(alert: PolicyChange, lines: Watchable) -> PolicyChange:
    rows = _governed(alert, lines)
    elapsed, denied = lines.day[rows] - alert.since.toordinal(), lines.outcome[rows] != PAID
    before, after = denied[(elapsed < 0) & (elapsed >= -WINDOW_DAYS)], denied[elapsed >= 0]
    codes = tuple(code.decode() for code in np.unique(lines.procedure_code[rows[denied & (elapsed >= 0)]]))
    how = f" {DENIED_AS[REASONS.index(alert.reason)]}".rstrip()
    which = "lines with no authorization number" if alert.reason == REASONS[AUTHORIZATION] else "lines"
    message = (
        f"{alert.payer_id} {'has' if alert.chance > 0.9 else 'may have'} begun to deny {', '.join(alert.services)}"
        f"{how}. It denied {after.sum():,} of {len(after):,} {which} sent since {alert.since}, "
        f"and {before.sum():,} of the {len(before):,} before."
    )
    return replace(
        alert,
        message=message,
        procedure_codes=codes or alert.procedure_codes,
        denied_before=int(before.sum()),
        lines_before=len(before),
        rate_before=round(int(before.sum()) / max(len(before), 1), 4),
        denied_after=int(after.sum()),
        lines_after=len(after),
        rate_after=round(int(after.sum()) / max(len(after), 1), 4),
    )
