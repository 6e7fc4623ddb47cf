"""Take back the alerts that rested on a file which has been withdrawn."""

from collections.abc import Mapping
from typing import Any

from msgspec import Struct

from precedent.monitoring.alerts import MIN_DENIED
from precedent.service.monitoring.alerts import check_changes, raised_alerts, remove_alerts
from precedent.service.monitoring.drift import check_drift
from precedent.service.monitoring.watched import read_traffic, watched
from precedent.stores.interface import Stores

_SMALLEST_CHANGE = 0.3  # in the share of lines denied. The detector finds none smaller


class Evidence(Struct, frozen=True):
    in_force: bool
    denials: int


def evidence_for_alerts(stores: Stores) -> dict[str, Evidence]:
    """By alert id, as the log stands now. Ask before the file is withdrawn."""
    alerts = _checked(stores) if raised_alerts(stores) else []
    return {x["alert_id"]: Evidence(x.get("in_force", False), x.get("denied_after", 0)) for x in alerts}


def retract_alerts(stores: Stores, before: Mapping[str, Evidence]) -> None:
    """Once the counts have learned of the withdrawal."""
    alerts = _checked(stores) if before else []
    remove_alerts(stores, {x["alert_id"] for x in alerts if _is_unfounded(x, before.get(x["alert_id"]))})


def _checked(stores: Stores) -> list[dict[str, Any]]:
    models = list(watched(stores))
    read_traffic(stores, models)
    for model in models:
        check_changes(stores, model)
        check_drift(stores, model)
    return raised_alerts(stores)


def _is_unfounded(alert: Mapping[str, Any], before: Evidence | None) -> bool:
    if before is None:
        return False
    if alert["kind"] == "policy_change" and not alert.get("rule_id"):  # it ends only once the payer is seen to pay
        too_little = alert["denied_after"] < MIN_DENIED or alert["rate_after"] < alert["rate_before"] + _SMALLEST_CHANGE
        return alert["denied_after"] < before.denials and too_little
    return before.in_force and not alert["in_force"]
