"""The estimator and the forecasts."""

from datetime import date
from typing import Any

from fastapi import APIRouter, Response

from precedent.claims.problems import PrecedentError
from precedent.costs.states import STATES
from precedent.costs.yearly import DIMENSIONS
from precedent.service.auth.callers import Forbidden, visible_orgs
from precedent.service.costs import forecast as costs_forecast
from precedent.service.costs.contracts import payers_of
from precedent.service.costs.estimate import answer_question
from precedent.web.rendering import page
from precedent.web.routes.costs import Asked
from precedent.web.visit import Visit

router = APIRouter()
ROWS = 40
PLAN_TYPES = ["medicare", "medicare_advantage", "medicaid", "commercial", "commercial_ppo", "commercial_hmo"]
_DOLLARS = ("deductible_left", "copay", "out_of_pocket_left")
_PERCENTS = ("coinsurance", "supplemental")


@router.get("/estimate")
def show_estimator(visit: Visit) -> Response:
    return _estimator(visit, {})


@router.post("/estimate")
def estimate(visit: Visit) -> Response:
    """Posted, so that a patient's plan terms stay out of addresses and their logs."""
    form = {name: text.strip() for name, text in visit.form().items()}
    try:
        terms: dict[str, object] = {name: _number(form, name) for name in _DOLLARS if form.get(name)}
        terms |= {name: _number(form, name, 100) / 100 for name in _PERCENTS if form.get(name)}
        terms |= {"medicaid": True} if form.get("medicaid") else {}
        found = answer_question(visit.stores, form | {"plan_terms": terms}, visit.caller)[0]
    except Forbidden:
        raise
    except PrecedentError as error:
        return _estimator(visit, form, 422, problem=str(error))
    return _estimator(visit, form, found=found)


def _number(form: dict[str, str], name: str, most: float = float("inf")) -> float:
    try:
        number = float(form[name])
    except ValueError:
        raise PrecedentError(f"{name} is not a number.") from None
    if number > most or (number < 0 and name in _PERCENTS):
        raise PrecedentError(f"{name} must be from 0 to {most} percent.")
    return number


def payer_labels(visit: Visit, orgs: list[str]) -> dict[str, str]:
    """The payers that these organizations bill, by id, with the names that their claims give."""
    names = {payer: x for theirs in visit.site.totals().of(orgs).payer_names.values() for payer, x in theirs.items()}
    return {x: f"{names[x]} ({x})" if names.get(x) else x for x in payers_of(visit.stores.log.ledger_state(), orgs)}


def locality_choices(visit: Visit) -> list[tuple[str, str]]:
    localities = visit.stores.reference.current()[1].on(date.today()).localities
    return [(x.key, f"{x.key} {x.name.title():.30}") for x in localities.all()] if localities else []


def _estimator(visit: Visit, form: dict[str, str], status: int = 200, **shown: Any) -> Response:
    orgs, states = visible_orgs(visit.stores, visit.caller), sorted(STATES.items(), key=lambda each: each[1])
    shown = {
        "found": None,
        "problem": "",
        "payers": list(payer_labels(visit, orgs).items()),
        "plan_types": PLAN_TYPES,
        "org_names": visit.site.totals().org_names,
        "localities": locality_choices(visit),
    } | shown
    return page(visit.request, "estimate.html", status, form=form, orgs=orgs, states=states, **shown)


@router.get("/forecast")
def show_forecast(visit: Visit, asked: Asked) -> Response:
    try:
        found, problem = asked.of(visit, ROWS), ""
    except PrecedentError as error:
        found, problem = None, str(error)
    orgs = visible_orgs(visit.stores, visit.caller)
    return page(
        *(visit.request, "forecast.html"),
        asked=asked,
        found=found,
        problem=problem,
        orgs=orgs,
        org_names=visit.site.totals().org_names,
        dimensions=DIMENSIONS,
        payers=visit.site.totals().of(orgs).names(),
        forecasts=costs_forecast,
    )
