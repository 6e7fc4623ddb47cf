"""Each payer's filing and appeal limits."""

from urllib.parse import urlencode

import msgspec
from fastapi import APIRouter, Response

from precedent.claims.problems import Conflict, PrecedentError
from precedent.service.auth.callers import visible_orgs
from precedent.service.limits import Limits, entered_limits
from precedent.service.worklist.deadlines import DEFAULTS, set_limits, version_of
from precedent.web.rendering import page, see
from precedent.web.visit import Visit

router = APIRouter(prefix="/deadlines")
ADDED = "new"  # the version of the row in which any payer can be typed


@router.get("")
def show_deadlines(visit: Visit, org: str = "", saved: int | None = None) -> Response:
    orgs = visible_orgs(visit.stores, visit.caller)
    org = org if org in orgs else next(iter(orgs), "")
    limits, totals = entered_limits(visit.stores, org), visit.site.totals().of([org])
    names = totals.names()
    payers = sorted(
        {"", *limits, *totals.billed_payers()}, key=lambda payer: (payer and names.get(payer, payer), payer)
    )
    rows = [(payer, names.get(payer, ""), limits.get(payer), version_of(limits.get(payer))) for payer in payers]
    sources = [rule.source for rules in DEFAULTS.values() for rule in rules if "CFR" in rule.source]
    return page(
        visit.request,
        "deadlines.html",
        org=org,
        orgs=orgs,
        org_names=visit.site.totals().org_names,
        rows=rows,
        saved=saved,
        added=ADDED,
        sources=sources,
        usual=Limits(),
    )


@router.post("")
def change_deadlines(visit: Visit, org: str = "") -> Response:
    """Saves each row that was edited. One with both limits blank goes back to the default."""
    form, changes = visit.form(), dict[str, tuple[Limits | None, str | None]]()
    visit.caller.must_manage("change deadlines")
    for payer, filing, appeal, version in zip(*map(form.getlist, ("payer", "filing_days", "appeal_days", "version"))):
        days = {"filing_days": filing, "appeal_days": appeal}
        try:
            limits = msgspec.convert(days, Limits, strict=False) if filing or appeal else None
        except msgspec.ValidationError:
            raise PrecedentError(
                f"Nothing was saved. Give {payer or 'any other payer'} both limits (1 to 3,650 days), or neither."
            ) from None
        if version == ADDED:
            if limits and not payer.strip():
                raise PrecedentError("Nothing was saved. Give the id of the payer that you are adding.")
            if limits:
                changes[payer.strip()] = limits, None
        elif version_of(limits) != version:
            changes[payer] = limits, version
    stale = []
    for payer, (limits, seen) in changes.items():
        try:
            set_limits(visit.stores, visit.caller, org, payer, limits, seen)
        except Conflict:
            stale.append(payer or "any other payer")
    if stale:
        raise Conflict(f"Someone else has just changed the limits for {', '.join(stale)}. Any other edit was saved.")
    return see(f"/deadlines?{urlencode({'org': org, 'saved': len(changes)})}")
