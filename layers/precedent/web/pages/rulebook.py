"""The rulebook: one payer's learned rules at a time."""

from collections import Counter
from typing import get_args
from urllib.parse import urlencode

from fastapi import APIRouter, Response

from precedent.claims.problems import PrecedentError
from precedent.service.auth.callers import visible_orgs
from precedent.service.rulebook import Word, rulebook
from precedent.web.rendering import page, see
from precedent.web.routes.rulebook import judge
from precedent.web.visit import Visit

router = APIRouter(prefix="/rulebook")
_SECTIONS = {
    "requirement": "What it requires",
    "authorization": "Codes that need authorization",
    "filing_limit": "Filing limit, as observed",
    "edit": "Published edits",
}


@router.get("")
def show_rulebook(visit: Visit, org: str = "", payer: str = "") -> Response:
    """It opens on the payer whose rules have cost the most."""
    listed = rulebook(visit.stores, visible_orgs(visit.stores, visit.caller, org))
    dollars: Counter[str] = Counter()
    for each in listed:
        dollars[each.payer_id] += round(each.dollars)
    payer = payer if payer in dollars else max(dollars, key=dollars.__getitem__, default="")
    return page(
        visit.request,
        "rulebook.html",
        sections=[
            (title, [x for x in listed if (x.payer_id, x.kind) == (payer, kind)]) for kind, title in _SECTIONS.items()
        ],
        payers=sorted(dollars),
        payer=payer,
        orgs=visible_orgs(visit.stores, visit.caller),
        org_names=visit.site.totals().org_names,
        org=org,
    )


@router.post("/{rule_id}")
def give_verdict(visit: Visit, rule_id: str) -> Response:
    form = visit.form()
    word, org = form.get("verdict", ""), form.get("org", "")
    if word not in get_args(Word):
        raise PrecedentError("Choose confirm, dismiss or clear.")
    judge(visit, rule_id, org, word)
    return see("/rulebook?" + urlencode({"payer": form.get("payer", ""), "org": org}))
