"""The alerts as a report."""

from collections.abc import Mapping, Sequence
from datetime import date
from typing import Any

from precedent.monitoring.report import BarPlot, Block, Grid, Heading, Report, counted, figure

TITLE = "Alerts"
_PLOTTED = 12


def alerts_report(alerts: Sequence[Mapping[str, Any]], today: date, org: str | None) -> Report:
    """`alerts` are as --json gives them."""
    newest = list(reversed(alerts))
    changes = [alert for alert in newest if alert["kind"] == "policy_change"]
    others = [alert for alert in newest if alert["kind"] != "policy_change"]
    blocks: list[Block] = [f"No payer is seen to have changed its rules, on the data up to {today}."]
    if changes:
        standing = sorted((it for it in changes if it["in_force"]), key=lambda it: -it["dollars_at_risk"])
        dollars = figure(sum(alert["dollars_at_risk"] for alert in standing), "dollars")
        columns = ["Raised", "What changed", "Before", "After", "Open claims", "At risk"]
        blocks = [
            f"On the data up to {today}: {counted(len(changes), 'rule change')}, {len(standing):,} still in force, "
            f"with {dollars} billed on {f'{org}’s ' if org else ''}open lines that they cover.",
            Grid(columns, [_row(alert) for alert in changes], "Rule changes, newest first"),
        ]
        if exposed := [alert for alert in standing[:_PLOTTED] if alert["dollars_at_risk"]]:
            labels = [
                f"{it['payer_id']} {it.get('element') or ' '.join(it['services'])} {it['reason']}" for it in exposed
            ]
            blocks.append(BarPlot("Most at risk", labels, [it["dollars_at_risk"] for it in exposed], "dollars"))
        blocks.append("Once a payer confirms a change, `precedent rules add` flags every claim that it covers.")
    if others:
        rows = [[alert["raised_on"], alert["kind"].replace("_", " "), _message(alert)] for alert in others]
        blocks += [Heading("Other alerts"), Grid(["Raised", "Kind", "What happened"], rows)]
    return Report(TITLE, blocks)


def _row(alert: Mapping[str, Any]) -> list[str]:
    rates = [f"{alert[name]:.0%}" for name in ("rate_before", "rate_after")]
    risk = [f"{alert['open_claims']:,}", figure(alert["dollars_at_risk"], "dollars")]
    return [alert["raised_on"], _message(alert), *rates, *risk]


def _message(alert: Mapping[str, Any]) -> str:
    whose = f"{alert['provider_org_id']}: " if alert.get("provider_org_id") else ""
    return f"{whose}{alert['message']}{'' if alert.get('in_force', True) else ' This has since ended.'}"
