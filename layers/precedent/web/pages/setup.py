"""From an empty home to a trained one, and the requests that wait for an operator."""

from fastapi import APIRouter, Depends, Response

from precedent.service.admin import npi_requests
from precedent.service.auth.callers import Forbidden
from precedent.service.first_run import last_training
from precedent.service.reference import table_statuses
from precedent.web.rendering import page, see
from precedent.web.visit import Visit


def _operator(visit: Visit) -> None:
    if visit.caller.role != "operator":
        raise Forbidden("Only an operator may set up this home, since every organization shares its model.")


router = APIRouter(prefix="/setup", dependencies=[Depends(_operator)])


@router.get("")
def show_setup(visit: Visit) -> Response:
    stores, hosting = visit.stores, visit.site.hosting
    return page(
        visit.request,
        "setup.html",
        tables=table_statuses(stores, visit.site.today()),
        answered=int(visit.site.current_totals().sums["claims"].sum()),
        has_model=bool(stores.models.scopes()),
        training=hosting.is_training,
        result=last_training(stores),
        requests=npi_requests.waiting(stores, visit.caller),
        org_names=visit.site.totals().org_names,
    )


@router.post("/train")
def train(visit: Visit) -> Response:
    visit.site.hosting.train(visit.caller)
    return see("/setup#train")


@router.post("/npis")
def answer_npi_request(visit: Visit) -> Response:
    form = visit.form()
    npi_requests.answer(visit.stores, visit.caller, form.get("id", ""), grant="grant" in form)
    visit.site.hosting.outcomes_arrived()
    return see("/setup")
