"""A year that the data covers only in part is neither a fall nor left out."""

from datetime import date, timedelta

import numpy as np
import pytest

from precedent.claims.spans import active_span
from precedent.costs.remitted import Remitted
from precedent.costs.services import FIELDS
from precedent.costs.yearly import remitted_yearly
from precedent.service.costs.forecast import forecast, name_of

START = date(2023, 1, 1)


def paid_by(today, works, *, start=START):
    """Ten lines of $100 on each working day, paid after 10 to 37 days."""
    days = np.array([x.toordinal() for n in range((today - start).days) if works(x := start + timedelta(n))]).repeat(10)
    decided = days + 10 + 3 * (np.arange(len(days)) % 10)
    ones = np.ones(len(days))
    return Remitted(
        fields=np.zeros((len(days), len(FIELDS)), np.uint64),
        day=days * 1.0,
        decided=decided,
        units=ones,
        billed=150 * ones,
        allowed=100 * ones,
        paid=80 * ones,
        patient=20 * ones,
        usual=ones > 0,
        key=np.arange(len(days)),
        position=np.zeros(len(days), int),
    ).take(decided <= today.toordinal())


def next_year(paid):
    found = forecast("remittances", remitted_yearly(paid, {0: "x"}), ["code"], {}, "spending")
    return found.series[0].forecast[0].p50, found


@pytest.mark.parametrize("month", range(1, 13))
@pytest.mark.parametrize(("works", "a_year"), [(lambda x: x.weekday() < 5, 261_000), (lambda x: x.day <= 20, 240_000)])
def test_a_steady_practice_is_forecast_steady_whatever_month_its_data_ends_in(month, works, a_year):
    assert next_year(paid_by(date(2026, month, 17), works))[0] == pytest.approx(a_year, rel=0.02)


def test_nine_months_are_scaled_and_marked():
    dollars, found = next_year(paid_by(date(2026, 11, 5), lambda x: x.weekday() < 5, start=date(2026, 1, 1)))
    assert dollars == pytest.approx(261_000, rel=0.02)
    assert found.part_years == [2026] and "only part of 2026" in found.note


def test_a_few_late_claims_do_not_stretch_the_span():
    days = np.concatenate([np.arange(1000, 1070).repeat(8), [730, 800, 801, 920, 1200]])
    assert active_span(days) == (1000, 1069)
    assert active_span(np.array([5])) == (5, 5)


def test_places_are_named_in_words():
    series = next_year(paid_by(date(2024, 3, 1), lambda x: True))[1].series[0]
    series.of = {"place": "F", "specialty": "family_practice"}
    assert name_of(series) == "Facility, family practice"
