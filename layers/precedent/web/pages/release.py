"""The cleared claims that are waiting to go out, and the releases that the caller has made."""

from fastapi import APIRouter, Response

from precedent.service import uploads
from precedent.service.auth.callers import visible_orgs
from precedent.service.privacy.audit import record_views
from precedent.service.release.splitting import cleared_claims
from precedent.service.upload_intake import release_cleared
from precedent.web.rendering import page, see
from precedent.web.visit import Visit

router = APIRouter(prefix="/release")
SHOWN = 100


@router.get("")
def show_releases(visit: Visit) -> Response:
    stores, caller = visit.stores, visit.caller
    cleared = cleared_claims(stores, visible_orgs(stores, caller))
    record_views(stores, cleared[:SHOWN], caller.name, "release")
    return page(
        visit.request,
        "release.html",
        cleared=cleared[:SHOWN],
        count=len(cleared),
        releases=[upload for upload in uploads.recent(stores, caller) if upload.purpose == "release"],
    )


@router.post("")
def release(visit: Visit) -> Response:
    upload = release_cleared(visit.stores, visit.caller)
    visit.site.hosting.outcomes_arrived()
    return see(f"/upload/{upload.id}")
