"""Keep the alerts of every kind, and check for payers' rule changes."""

from collections.abc import Collection, Iterable, Mapping
from datetime import date
from typing import Any

import msgspec
import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from precedent.engine.features.lines import org_key
from precedent.engine.table import among
from precedent.monitoring.alerts import (
    Alert,
    PolicyChange,
    alert_id,
    at_risk,
    concerned,
    track_changes,
)
from precedent.monitoring.rule_alerts import rule_alerts
from precedent.service.learn import refresh
from precedent.service.monitoring.at_risk import note_at_risk
from precedent.service.monitoring.watched import Watched, scopes
from precedent.service.rulebook import learned_rules
from precedent.stores.interface import Stores
from precedent.stores.models import watch_kind

SAME_SPELL_DAYS = 14  # an alarm that comes back within this many days is not news
_ALERT, _SENT, _WATCHED_FROM = "alert-", "sent-", "watched-from"


class _Stored(Struct):
    alert: dict[str, Any]
    at_risk: dict[int, tuple[int, int]] = {}  # by organization's key: open claims and cents, at the latest check
    only_org: int = 0  # the key of the one organization that it concerns


def raised_alerts(stores: Stores, org: str | None = None, *, unsent: bool = False) -> list[dict[str, Any]]:
    """Oldest first, as of the latest check; this makes none. With `org`, what is at risk is that organization's."""
    ledger_state, alerts = stores.log.ledger_state(), []
    for scope, owner in ({"": None} if org is None else {}).items() | scopes(stores, org).items():
        documents = stores.documents.all(watch_kind(scope))
        for stored in _decoded(documents):
            alert = stored.alert
            if unsent and _SENT + alert["alert_id"] in documents:
                continue
            if org is not None and stored.only_org not in (0, org_key(ledger_state.org(org))):
                continue
            if alert["kind"] == "policy_change":
                shares = (
                    stored.at_risk.values() if org is None else [stored.at_risk.get(org_key(ledger_state.org(org)))]
                )
                claims, cents = map(sum, zip((0, 0), *filter(None, shares)))
                alert.update(
                    payer_id=ledger_state.payer(alert["payer_id"]), open_claims=claims, dollars_at_risk=cents / 100
                )
            alerts.append(alert if owner is None else alert | {"provider_org_id": owner})
    return sorted(alerts, key=lambda alert: (alert["raised_on"], alert["alert_id"]))


def mark_sent(stores: Stores, alerts: Iterable[Mapping[str, Any]]) -> None:
    """Each mark is a document of its own, so that a check that is running meanwhile cannot undo it."""
    names = {alert["alert_id"] for alert in alerts}
    for kind in map(watch_kind, {"", *scopes(stores)} if names else ()):
        for stored in _decoded(stores.documents.all(kind)):
            if stored.alert["alert_id"] in names:
                stores.documents.put(kind, _SENT + stored.alert["alert_id"], b"1")


def remove_alerts(stores: Stores, alert_ids: Collection[str]) -> None:
    for name in alert_ids:
        for kind in map(watch_kind, {"", *scopes(stores)}):
            stores.documents.remove(kind, _ALERT + name)
            stores.documents.remove(kind, _SENT + name)
        note_at_risk(stores, name, {})


def stored_alerts(stores: Stores, scope: str, kind: str) -> list[dict[str, Any]]:
    alerts = [stored.alert for stored in _decoded(stores.documents.all(watch_kind(scope)))]
    return sorted((alert for alert in alerts if alert["kind"] == kind), key=lambda alert: alert["raised_on"])


def keep_alert(
    stores: Stores,
    scope: str,
    alert: Alert | Mapping[str, Any],
    risk: dict[int, tuple[int, int]] | None = None,
    only_org: int = 0,
) -> None:
    """Raise it, or revise the one with its `alert_id`."""
    stored = _Stored(msgspec.to_builtins(alert), risk or {}, only_org)
    stores.documents.put(watch_kind(scope), _ALERT + stored.alert["alert_id"], msgspec.json.encode(stored))


def keep_spells(stores: Stores, scope: str, kind: str, alarms: Mapping[str, Mapping[str, Any]], today: date) -> None:
    """`alarms` are all of this kind that stand today, by subject. Each spell of one is raised once."""
    latest = {alert["subject"]: alert for alert in stored_alerts(stores, scope, kind)}
    for subject, alarm in alarms.items():
        old = latest.get(subject)
        if not old or not (old["in_force"] or (today - date.fromisoformat(old["last_seen"])).days <= SAME_SPELL_DAYS):
            old = {"alert_id": alert_id(scope, kind, subject, today), "raised_on": today}
        spell = {"alert_id": old["alert_id"], "raised_on": old["raised_on"], "last_seen": today, "in_force": True}
        keep_alert(stores, scope, {"kind": kind, "subject": subject, **alarm, **spell})
    for subject, old in latest.items():
        if old["in_force"] and subject not in alarms:
            keep_alert(stores, scope, old | {"in_force": False})


def check_changes(stores: Stores, model: Watched) -> None:
    """`model` must have its traffic."""
    documents, kind, ledger_state = stores.documents, watch_kind(model.scope), stores.log.ledger_state()
    start = documents.get(kind, _WATCHED_FROM)
    if not start:
        start = str(date.fromordinal(model.live.bundle.manifest.last_day)).encode()
        documents.put(kind, _WATCHED_FROM, start)
    raised = msgspec.convert(stored_alerts(stores, model.scope, "policy_change"), list[PolicyChange])
    raised = [replace(alert, payer_id=ledger_state.payer(alert.payer_id)) for alert in raised]
    reasons = np.flatnonzero(~model.live.bundle.model.whole_claim)
    if model.live.pointer.put_off is not None:
        refresh(stores, with_waiting=True)
    watched_from, rules = date.fromisoformat(start.decode()), learned_rules(stores.models, model.scope)
    # An organization's own run of failures is news to it, though not to the others.
    in_spells = rules.in_spells if rules else np.empty(0, np.int64)
    lines = model.lines.take(~among(model.lines.key, np.setdiff1d(model.live.snapshot.ruled, in_spells)))
    alerts = track_changes(lines, reasons, [x for x in raised if not x.rule_id], watched_from, model.today, model.scope)
    for alert, risk in zip(alerts, at_risk(alerts, [record.claim for record in model.open])):
        only_org = concerned(alert, lines, in_spells)
        risk = {org: share for org, share in risk.items() if only_org in (0, org_key(org))}
        keep_alert(stores, model.scope, alert, {org_key(org): share for org, share in risk.items()}, only_org)
        theirs = (x for x in model.open if x.claim.payer_id == alert.payer_id and x.claim.provider_org_id in risk)
        covered = {x.key: cents for x in theirs for _, cents in at_risk([alert], [x.claim])[0].values()}
        note_at_risk(stores, alert.alert_id, covered)
    if rules:
        concerns = {each.alert["alert_id"]: each.only_org for each in _decoded(documents.all(kind))}
        for each in rule_alerts(rules, [x for x in raised if x.rule_id], watched_from, model.today, model.scope):
            only_org = concerns[each.alert.alert_id] if each.only_org < 0 else each.only_org
            keep_alert(stores, model.scope, each.alert, each.at_risk, only_org)
            note_at_risk(stores, each.alert.alert_id, each.open_cents)


def _decoded(documents: Mapping[str, bytes]) -> list[_Stored]:
    return [msgspec.json.decode(body, type=_Stored) for name, body in documents.items() if name.startswith(_ALERT)]
