"""Forecasts from the organizations' own remittances, or from Medicare's published totals."""

from collections.abc import Collection, Mapping, Sequence
from datetime import date
from typing import Literal

import numpy as np
from msgspec import Struct

from precedent.claims.problems import PrecedentError
from precedent.claims.readers import fields
from precedent.claims.specialties import specialty_name
from precedent.costs.forecast import HORIZONS, project
from precedent.costs.states import NOT_A_STATE, state_code
from precedent.costs.yearly import DIMENSIONS, MIN_DAYS, Measure, Yearly
from precedent.monitoring.report import Block, Grid, LinePlot, Report, Series, figure
from precedent.service.costs.model_store import YEARLY, NoCosts, fetch, read_pointer
from precedent.service.settings import read_settings
from precedent.stores.interface import Stores

Source = Literal["remittances", "medicare"]
MEASURES: dict[Measure, str] = {
    "allowed": "Allowed amount for one service",
    "payment": "Payment for one service",
    "services": "Services",
    "spending": "Total spending",
}
PLOTTED = 4
_PLACES = {
    "O": "Office",
    "F": "Facility",
    "02": "Telehealth (02)",
    "10": "Telehealth at home (10)",
    "11": "Office (11)",
    "12": "Home (12)",
    "19": "Off-campus hospital (19)",
    "20": "Urgent care (20)",
    "21": "Inpatient hospital (21)",
    "22": "Outpatient hospital (22)",
    "23": "Emergency room (23)",
    "24": "Surgical center (24)",
    "31": "Skilled nursing facility (31)",
    "32": "Nursing facility (32)",
    "81": "Independent lab (81)",
}


class Ahead(Struct):
    year: int
    p10: float
    p50: float
    p90: float


class Forecast(Struct):
    of: dict[str, str]  # such as {"state": "TX"}
    history: dict[int, float]
    forecast: list[Ahead]


class Forecasts(Struct):
    source: Source
    measure: Measure
    method: Literal["smoothed_growth", "last_value"]
    median_error: list[float | None]  # by years ahead, on these series' own past
    last_value_error: list[float | None]
    count: int  # of series, shown or not
    series: list[Forecast]  # most dollars first
    note: str
    part_years: list[int]  # whose totals are filled in for the days that the data does not cover


def stored_history(stores: Stores, source: Source | None, orgs: Collection[str] | None) -> tuple[Source, Yearly]:
    """With no `source`, their own if there is any. `orgs` is None for all, and narrows the remittances."""
    pointer, stored = read_pointer(stores, read_settings(stores)), dict[Source, Yearly]()
    if own := fetch(stores, pointer, "contracts", YEARLY, Yearly.from_parts):
        stored["remittances"] = own if orgs is None else own.of_orgs(orgs)
    if public := fetch(stores, pointer, "medicare", YEARLY, Yearly.from_parts):
        stored["medicare"] = public
    if not stored:
        raise NoCosts
    source = source or max(stored, key=lambda name: stored[name].totals.size > 0)
    if source not in stored:
        raise PrecedentError(f"source: nothing has been learned from {source}. Run `precedent costs train`.")
    return source, stored[source]


def forecast(
    source: Source,
    history: Yearly,
    by: Sequence[str],
    only: Mapping[str, str],
    measure: Measure | None = None,
    years: int = HORIZONS,
    limit: int | None = None,
) -> Forecasts:
    """`only` narrows the history to one value of some dimensions."""
    if not set(by) <= set(DIMENSIONS):
        raise PrecedentError(f"by must be among {', '.join(DIMENSIONS)}.")
    if not 1 <= years <= HORIZONS:
        raise PrecedentError(f"years must be from 1 to {HORIZONS}.")
    if not history.totals.size:
        needs = f"{MIN_DAYS} days of paid services" if source == "remittances" else "rows with a year"
        raise PrecedentError(f"A forecast needs {needs}, and there is none.")
    for name in (*by, *filter(only.get, only)):
        if not any(history.names[name]):
            raise PrecedentError(f"{name} is not in this history.")
    for name, text in only.items():
        history = history.within(name, _spellings(name, text, history)) if text else history
        if not history.totals.size:
            raise PrecedentError(f"{name}: no history fits.")
    by = list(dict.fromkeys(by))
    measure = measure or ("allowed" if history.totals["allowed"].any() else "payment")
    labels, past_years, values = history.series(by, measure)
    current = np.flatnonzero(~np.isnan(values[:, -1]))
    if not len(current):
        raise PrecedentError(f"measure: the latest year of this history has no {measure}.")
    projection, series = project(np.log(values)), []
    for at in current[:limit].tolist():
        known = {year: x for year, x in zip(past_years.tolist(), values[at].round(2).tolist()) if x == x}
        ranges = np.exp(projection.quantiles[at, :years]).round(2).tolist()
        ahead = [Ahead(year, *each) for year, each in enumerate(ranges, int(past_years[-1]) + 1)]
        series.append(Forecast(dict(zip(by, labels[at])), known, ahead))
    how = (
        "Recent growth is carried forward, since these series move together or it has worked on their past."
        if projection.grows
        else "The last value is carried forward, since growth did not clearly beat it on these series' past."
    )
    untested = f" The history is too short to test {years} years ahead, so the range is assumed."
    note = "These are estimates, and cannot foresee a change of fee schedule. " + how
    if part_years := history.part_years:
        listed = " and ".join(map(str, part_years))
        note += f" The data covers only part of {listed}, so the rest is filled in from the months that it has."
    if past_years[-1] + 1 < date.today().year:
        note += (
            f" The data ends in {past_years[-1]}: the years up to {date.today().year} have passed, and are not in it."
        )
    return Forecasts(
        source,
        measure,
        "smoothed_growth" if projection.grows else "last_value",
        projection.errors[:years],
        projection.last_value_errors[:years],
        len(current),
        series,
        note + (untested.replace("1 years", "a year") if projection.measured < years else ""),
        part_years,
    )


def _spellings(name: str, text: str, history: Yearly) -> list[str]:
    if name == "state":
        spellings = [state_code(text) or fields.region(text), fields.region(text)]
        if not state_code(text) and spellings[0] not in history.names[name]:
            raise PrecedentError(f"state {NOT_A_STATE}.")
        return spellings
    if name == "place" and (
        named := [code for code, words in _PLACES.items() if words.lower().startswith(text.lower())]
    ):
        return named if len(text) > 1 else [text.upper()]
    readers = {"code": fields.procedure_code, "specialty": fields.specialty, "place": fields.place_of_service}
    return [readers.get(name, fields.identifier)(text)]


def name_of(series: Forecast, payers: Mapping[str, str] | None = None) -> str:
    """`payers` are their names, by id."""
    known = {"place": _PLACES, "payer": payers or {}}
    words = (known.get(name, {}).get(x) or specialty_name(x) or x.replace("_", " ") for name, x in series.of.items())
    return ", ".join(text or "not given" for text in words) or "All"


def year_label(found: Forecasts, year: int) -> str:
    if year in found.part_years:
        return f"{year}, from part of the year"
    return f"{year}, past" if max(found.series[0].history) < year < date.today().year else str(year)


def amount(value: float, measure: Measure) -> str:
    return f"{value:,.0f}" if measure == "services" else f"${value:,.{0 if value >= 1000 else 2}f}"


def plot_of(series: Forecast, measure: Measure, payers: Mapping[str, str] | None = None) -> LinePlot:
    last = max(series.history)
    lines = [Series("Past", list(series.history), list(series.history.values()))]
    for name, field in (("Forecast", "p50"), ("P10", "p10"), ("P90", "p90")):
        values = [series.history[last], *(getattr(ahead, field) for ahead in series.forecast)]
        lines.append(Series(name, range(last, last + len(values)), values))
    unit: Literal["number", "dollars"] = "number" if measure == "services" else "dollars"
    return LinePlot(name_of(series, payers), lines, x_unit="year", y_unit=unit)


def forecast_report(found: Forecasts, shown: int) -> Report:
    first, measure = found.series[0], found.measure
    columns = ["", year_label(found, max(first.history))]
    columns += [f"{year_label(found, ahead.year)} (P10 to P90)" for ahead in first.forecast]
    rows = [
        [
            *(name_of(each), amount(each.history[max(each.history)], measure)),
            *("{} ({} to {})".format(*(amount(v, measure) for v in (x.p50, x.p10, x.p90))) for x in each.forecast),
        ]
        for each in found.series[:shown]
    ]
    title = f"The largest {len(rows):,} of {found.count:,}" * (len(rows) < found.count)
    blocks: list[Block] = [found.note, Grid(columns, rows, title)]
    blocks += [plot_of(each, measure) for each in found.series[:PLOTTED]]
    if any(error is not None for error in found.median_error):
        errors = enumerate(zip(found.median_error, found.last_value_error), 1)
        tested = [[str(ahead), figure(ours, "percent"), figure(plain, "percent")] for ahead, (ours, plain) in errors]
        blocks.append(Grid(["Years ahead", "This method", "Last value"], tested, "Median error on past years"))
    return Report(f"Forecast: {MEASURES[measure].lower()}, from {found.source.replace('med', 'Med')}", blocks)
