"""Drop a file, and see what became of it."""

from fastapi import APIRouter, Response

from precedent.claims.registry import FIELDS
from precedent.service import uploads
from precedent.service.admin import npi_requests
from precedent.service.auth.callers import visible_orgs
from precedent.web.paging import Cursor, paged
from precedent.web.rendering import page, see
from precedent.web.routes.uploads import begin_upload, download_release
from precedent.web.routes.worklist import download
from precedent.web.visit import Visit

router = APIRouter(prefix="/upload")
router.post("")(begin_upload)  # on AWS, /v1 takes a token and not a session
router.get("/{upload_id}/{part}.837")(download_release)
_MAPPABLE = sorted(((name, x.label) for name, x in FIELDS.items() if not x.exact), key=lambda pair: pair[1])


@router.get("")
def show_upload_form(visit: Visit, purpose: uploads.Purpose = "score") -> Response:
    stores, caller = visit.stores, visit.caller
    return page(
        visit.request,
        "upload.html",
        purpose=purpose,
        recent=uploads.recent(stores, caller),
        orgs=visible_orgs(stores, caller),
        org_names=visit.site.totals().org_names,
        limit=visit.site.hosting.upload_bytes >> 20,
        columns=uploads.column_map(stores, caller),
    )


@router.post("/columns")
def map_columns(visit: Visit) -> Response:
    """Adds to the sender's map, or with `forget`, empties it."""
    stores, caller, form = visit.stores, visit.caller, visit.form()
    given = {field: x.strip() for field, x in zip(form.getlist("field"), form.getlist("column")) if field and x.strip()}
    earlier = {field: x for field, x in uploads.column_map(stores, caller).items() if x not in given.values()}
    uploads.set_column_map(stores, caller, {} if "forget" in form else earlier | given)
    return see("/upload?purpose=learn" if form.get("purpose") == "learn" else "/upload")


@router.post("/{upload_id}/npi")
def claim_npi(visit: Visit, upload_id: str) -> Response:
    upload, form = uploads.find(visit.stores, visit.caller, upload_id), visit.form()
    npi_requests.ask(visit.stores, visit.caller, form.get("npi", ""), form.get("org", ""))
    return see(f"/upload/{upload.id}")


@router.get("/{upload_id}")
def show_upload(visit: Visit, upload_id: str, cursor: Cursor = 0) -> Response:
    stores, caller = visit.stores, visit.caller
    upload = uploads.find(stores, caller, upload_id)
    rejected = paged(uploads.rejections(stores, upload), cursor, 200)
    return page(
        visit.request,
        "uploaded.html",
        upload=upload,
        rejected=rejected,
        fields=_MAPPABLE,
        org_names=visit.site.totals().org_names,
        lacks_a_column=any("which column" in each.cause for each in rejected.items),
        asked={each.npi for each in npi_requests.waiting(stores, caller)} if upload.unknown_npis else (),
        granted={npi for npi in upload.unknown_npis if caller.holds(npi, stores.log.ledger_state())},
    )


@router.get("/{upload_id}/rejections.csv")
def export_rejections(visit: Visit, upload_id: str) -> Response:
    rejections = uploads.rejections(visit.stores, uploads.find(visit.stores, visit.caller, upload_id))
    rows = [(x.file, x.place, x.cause, x.claim_id) for x in rejections]
    return download("rejections.csv", ("file", "place", "cause", "claim_id"), rows)
