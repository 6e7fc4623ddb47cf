"""Contracts, and the recovery of underpayments."""

import re

import msgspec
from fastapi import APIRouter, Response
from starlette.datastructures import MultiDict

from precedent.claims.problems import PrecedentError
from precedent.costs.contracts import read_carve_out
from precedent.service.auth.callers import Forbidden, visible_orgs
from precedent.service.costs import contracts
from precedent.service.costs.contract_store import needs_review
from precedent.service.costs.recovery import demand_letter, recovery_groups
from precedent.service.costs.underpaid import CAUSES, NOT_PRICED
from precedent.web.pages.costs import PLAN_TYPES, locality_choices, payer_labels
from precedent.web.rendering import page, see
from precedent.web.routes.contracts import Group, Managed, NewContract, add_new, changed
from precedent.web.visit import Visit

router = APIRouter()


@router.get("/contracts")
def show_contracts(visit: Visit, org: str = "") -> Response:
    orgs = visible_orgs(visit.stores, visit.caller)
    org = contracts.managed_org(visit.stores, visit.caller, org if org in orgs else next(iter(orgs), ""))
    return _contracts_page(visit, org, MultiDict())


@router.post("/contracts")
def change_contracts(visit: Visit, org: Managed) -> Response:
    form, stores, who = visit.form(), visit.stores, visit.caller.name
    try:
        match form.get("action"):
            case "confirm":
                contracts.confirm_percentage(stores, org, form["payer"], who=who, plan_type=form["plan"])
            case "remove":
                contracts.remove_contract(stores, org, form["id"], who=who)
            case "locality":
                contracts.set_locality(stores, org, form["own_locality"], who=who)
            case "accept" | "withdraw":
                dollars = _number(form["dollars"], "The rate") if form["action"] == "accept" else None
                contracts.accept_rate(stores, org, form["payer"], form["code"], dollars, who=who)
            case _:
                add_new(visit, org, _new_contract(form))
    except Forbidden:
        raise
    except (PrecedentError, KeyError) as error:
        problem = str(error) if isinstance(error, PrecedentError) else "The form is incomplete."
        return _contracts_page(visit, org, form, 422, problem)
    changed(visit)
    return see(f"/contracts?{visit.request.url.query}")


@router.get("/recovery")
def show_recovery(visit: Visit, org: str = "") -> Response:
    orgs = visible_orgs(visit.stores, visit.caller)
    return page(
        *(visit.request, "recovery.html"),
        groups=recovery_groups(visit.stores, visible_orgs(visit.stores, visit.caller, org)),
        org=org,
        orgs=orgs,
        payers=payer_labels(visit, orgs),
        causes=CAUSES,
        not_priced=NOT_PRICED,
        org_names=visit.site.totals().org_names,
        reviewing=needs_review(visit.stores),
    )


@router.get("/recovery/letter")
def show_demand_letter(visit: Visit, lines: Group) -> Response:
    return page(visit.request, "demand.html", letter=demand_letter(visit.stores, lines, visit.site.today()))


def _number(text: str, what: str) -> float:
    try:
        return float(text.strip("$% "))
    except ValueError:
        raise PrecedentError(f"{what} is not a number.") from None


def _new_contract(form: MultiDict) -> NewContract:
    given: dict[str, object] = {name: form[name] for name in NewContract.__struct_fields__ if form.get(name)}
    given["carve_outs"] = [read_carve_out(x) for x in re.split(r"[;\n]|, ", form.get("exceptions", "")) if x.strip()]
    if form.get("percent"):
        given["percent"] = _number(form["percent"], "The percentage")
    try:
        return msgspec.convert(given, NewContract, strict=False)
    except msgspec.ValidationError:
        raise PrecedentError("Give the payer, and the dates as YYYY-MM-DD.") from None


def _contracts_page(visit: Visit, org: str, form: MultiDict, status: int = 200, problem: str = "") -> Response:
    return page(
        *(visit.request, "contracts.html", status),
        org=org,
        orgs=visible_orgs(visit.stores, visit.caller),
        found=contracts.contracts_of(visit.stores, org),
        payers=payer_labels(visit, [org]),
        plan_types=PLAN_TYPES,
        not_priced=NOT_PRICED,
        org_names=visit.site.totals().org_names,
        localities=locality_choices(visit),
        in_words=contracts.in_words,
        reviewing=needs_review(visit.stores),
        form=form,
        problem=problem,
    )
