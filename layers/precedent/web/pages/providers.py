"""The ranked list of providers, and each one's brief, peers and neighborhood."""

import math

from fastapi import APIRouter, Response

from precedent.claims.problems import Conflict
from precedent.providers.brief import CAUTION, RULES
from precedent.service.auth.callers import visible_orgs
from precedent.service.providers.leads import Leads, Wanted
from precedent.service.providers.report import peer_plots, reasons, rule_grid
from precedent.web.paging import Cursor
from precedent.web.rendering import page, see
from precedent.web.routes.providers import Search, Visible
from precedent.web.visit import Visit

router = APIRouter(prefix="/providers")
PAGE = 50


@router.get("")
def show_providers(
    visit: Visit,
    leads: Visible,
    org: str = "",
    status: Wanted = "",
    rule: str = "",
    search: Search = "",
    cursor: Cursor = 0,
) -> Response:
    items, total = leads.page(status, rule, cursor, PAGE, search=search)
    orgs = sorted({*visible_orgs(visit.stores, visit.caller), *(scan.head.org for scan in leads.scans)})
    return page(
        visit.request,
        "providers.html",
        leads=leads,
        items=items,
        total=total,
        cursor=cursor,
        size=PAGE,
        filters={"org": org, "orgs": orgs, "status": status, "rule": rule, "search": search},
        rules=[(name, wording.title) for name, wording in RULES.items()],
        reasons=reasons,
        org_names=visit.site.totals().org_names,
        caution=CAUTION,
    )


@router.get("/{ref}")
def show_provider(visit: Visit, leads: Visible, ref: str) -> Response:
    return _provider_page(visit, leads, ref)


def _provider_page(
    visit: Visit, leads: Leads, ref: str, status: int = 200, note: str = "", problem: str = ""
) -> Response:
    profile = leads.profile(ref)
    finding, near = profile.lead.finding, profile.neighbors
    nodes = []
    for at, neighbor in enumerate(near):  # around the provider, and the more alike the nearer
        angle, reach = 2 * math.pi * (at + 0.5) / len(near), 1 - 0.35 * neighbor.similarity
        nodes.append((neighbor, round(280 + 300 * reach * math.sin(angle)), round(170 - 150 * reach * math.cos(angle))))
    return page(
        visit.request,
        "provider.html",
        status,
        note=note,
        problem=problem,
        leads=leads,
        profile=profile,
        finding=finding,
        grid=rule_grid(finding),
        plots=peer_plots(finding),
        nodes=nodes,
        caution=CAUTION,
    )


@router.post("/{ref}")
def review_on_page(visit: Visit, leads: Visible, ref: str) -> Response:
    form = visit.form()
    note, revision = form.get("note", ""), form.get("revision", "")
    try:
        seen = int(revision) if revision.isdecimal() and len(revision) < 10 else None
        lead = leads.review(ref, form.get("verdict", ""), note, revision=seen)
    except Conflict as conflict:
        return _provider_page(visit, leads, ref, 409, note, str(conflict))
    return see(f"/providers/{lead.ref}?{visit.request.url.query}")
