"""The denials, aging and payers reports, and the claims behind any of their figures."""

import math
from collections.abc import Sequence
from datetime import date
from decimal import Decimal

import numpy as np
from msgspec import Struct

from precedent.claims.meaning import explain, outcome_with
from precedent.claims.problems import PrecedentError
from precedent.claims.reasons import REGISTRY
from precedent.claims.record import Record
from precedent.engine.table import Array
from precedent.monitoring.report import BarPlot, LinePlot, Plot, Series, figure
from precedent.service.reports.figures import NONE_GIVEN, Asked, Figures
from precedent.service.reports.line_store import Lines
from precedent.service.reports.measures import BUCKETS, CAUSES, GROUPINGS, MEASURES, OF_ALL_CLAIMS, REPORTS, By

Values = dict[str, float | None]  # by measure: dollars, claims, days or a share; None for a ratio of nothing
_BARS = 8
_SIGNED = ("percent", "dollars")  # units that are written with a sign


class Row(Struct):
    id: str  # give it as the filter that `by` names, to narrow a report or its claims to this row
    name: str
    figures: Values


class MonthEnd(Struct, kw_only=True):
    report: str
    by: By
    since: date
    until: date
    as_of: date  # the day to which open charges are aged
    columns: list[str]  # the figures of each row
    total: Values
    rows: list[Row]
    months: list[Row]  # each `id` is as 2026-12


class ClaimRow(Struct, kw_only=True):
    ref: str
    claim_id: str
    provider_org_id: str
    organization_name: str
    payer_id: str
    payer_name: str
    payer_claim_number: str
    patient_name: str
    member_id: str
    service_date: date | None
    procedure_codes: list[str]
    amount: float  # its part of the figure. Where the figure counts claims, its charges that failed


def month_end(lines: Lines, name: str, asked: Asked, today: date, by: By | None = None) -> MonthEnd:
    layout, figures = REPORTS[name], Figures(lines, asked, today)
    if (by := by or layout.groupings[0]) not in layout.groupings:
        raise PrecedentError(f"The {name} report can be by {', '.join(layout.groupings)}.")

    def meaningful(names: tuple[str, ...], by_cause: bool) -> tuple[str, ...]:
        return tuple(x for x in dict.fromkeys(names) if not (by_cause and x in OF_ALL_CLAIMS))

    one_cause = any(cause in asked.filters() for cause in CAUSES)
    columns = meaningful(layout.columns, one_cause or by in CAUSES)
    grouped = figures.by(by, columns)
    shown = np.flatnonzero(np.any([np.nan_to_num(each) for each in grouped.values()], axis=0)).tolist()
    shown.sort(key=lambda at: (-grouped[layout.ranked_by][at], lines.labels[at]))
    months, monthly = figures.by_month(meaningful(layout.monthly, one_cause)) if layout.monthly else ([], {})
    return MonthEnd(
        report=name,
        by=by,
        since=figures.since,
        until=figures.until,
        as_of=figures.as_of,
        columns=list(columns),
        total=_values(figures.by(None, meaningful(layout.headline + layout.columns, one_cause)), 0),
        rows=[
            Row(label or NONE_GIVEN, name_of(lines, by, label), _values(grouped, at))
            for at in shown
            for label in [lines.labels[at]]
        ],
        months=[Row(str(month)[:7], f"{month:%b %Y}", _values(monthly, at)) for at, month in enumerate(months)],
    )


def name_of(lines: Lines, by: By, label: str) -> str:
    """In words, where we have any."""
    if label in ("", NONE_GIVEN):
        return "Not denied" if by == "reason" else "None given"
    if by == "reason":
        return REGISTRY[label].label if label in REGISTRY else ""
    if by == "denial_code":
        return next((each.meaning for each in explain(outcome_with([label])).details), "")
    return lines.names.get(by, {}).get(label, "")


def plots(report: MonthEnd) -> list[Plot]:
    layout, days = REPORTS[report.report], [date.fromisoformat(f"{x.id}-01").toordinal() for x in report.months]
    found: list[Plot] = []
    for unit in ("percent", "dollars") if len(days) > 1 else ():
        names = [name for name in report.months[0].figures if MEASURES[name].unit == unit]
        series = [Series(MEASURES[x].label, days, [_number(y.figures[x]) for y in report.months]) for x in names]
        if series:
            title = f"{' and '.join(each.name for each in series).capitalize()}, by month"
            found.append(LinePlot(title, series, x_unit="month", y_unit=unit))
    if BUCKETS[0] in report.total:
        labels, dollars = [MEASURES[x].label for x in BUCKETS], [_number(report.total[x]) for x in BUCKETS]
        found.append(BarPlot("Receivables, by days since the service", labels, dollars, "dollars"))
    if len(found) < 2:
        top, title = report.rows[:_BARS], f"{MEASURES[layout.ranked_by].label}, by {GROUPINGS[report.by].lower()}"
        labels = [row.id if report.by in ("denial_code", "procedure") else row.name or row.id for row in top]
        found.append(BarPlot(title, labels, [_number(row.figures[layout.ranked_by]) for row in top], "dollars"))
    return found


def as_table(report: MonthEnd) -> tuple[list[str], list[list[object]]]:
    """For a spreadsheet: a header, and rows that end with the total."""

    def cells(values: Values) -> list[object]:
        dollars = {x: Decimal(f"{values[x]:.2f}") for x in report.columns if MEASURES[x].unit == "dollars"}
        return [*(dollars.get(name, values[name]) for name in report.columns), report.since, report.until]

    header = [GROUPINGS[report.by], "Name", *(MEASURES[name].label for name in report.columns), "From", "To"]
    return header, [*([x.id, x.name, *cells(x.figures)] for x in report.rows), ["All", "", *cells(report.total)]]


def claim_rows(records: Sequence[Record], cents: dict[int, int]) -> list[ClaimRow]:
    """In the order of `cents`, which is by record key."""
    by_key = {record.key: record for record in records}
    return [
        ClaimRow(
            ref=str(key),
            claim_id=claim.claim_id,
            provider_org_id=claim.provider_org_id,
            organization_name=claim.organization_name,
            payer_id=claim.payer_id,
            payer_name=claim.payer_name,
            payer_claim_number=" ".join(by_key[key].payer_numbers) or claim.payer_claim_number,
            patient_name=claim.patient_name,
            member_id=claim.member_id or claim.patient_id,
            service_date=claim.first_service_date,
            procedure_codes=list(dict.fromkeys(line.procedure_code for line in claim.lines)),
            amount=amount / 100,
        )
        for key, amount in cents.items()
        if key in by_key
        for claim in [by_key[key].claim]
    ]


def claims_table(rows: Sequence[ClaimRow]) -> tuple[list[str], list[list[object]]]:
    """With what a biller needs in order to call the payer."""
    names = [name for name in ClaimRow.__struct_fields__ if name not in ("ref", "procedure_codes", "amount")]
    cells: list[list[object]] = [
        [*(getattr(row, name) for name in names), " ".join(row.procedure_codes), Decimal(f"{row.amount:.2f}")]
        for row in rows
    ]
    return [*names, "procedure_codes", "amount"], cells


def in_words(value: float | None, measure: str) -> str:
    unit = MEASURES[measure].unit
    if value is None:
        return "–"
    return figure(value, "percent" if unit == "percent" else "dollars") if unit in _SIGNED else f"{value:,.0f}"


def _values(figures: dict[str, Array], at: int) -> Values:
    digits = {"claims": None, "dollars": 2, "percent": 4, "days": 1}
    values = {name: float(each[at]) for name, each in figures.items()}
    return {name: None if math.isnan(x) else round(x, digits[MEASURES[name].unit]) for name, x in values.items()}


def _number(value: float | None) -> float:
    return math.nan if value is None else value
