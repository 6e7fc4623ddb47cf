"""Files of claims or outcomes: announce one, send it, and follow it."""

import asyncio
import gzip
import tempfile
from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, Request, Response
from msgspec import Meta, Struct
from msgspec.structs import replace
from starlette.exceptions import HTTPException

from precedent.claims.problems import PrecedentError, Rejection
from precedent.service import uploads
from precedent.service.privacy.audit import record_action
from precedent.service.release import downloads
from precedent.service.upload_intake import release_cleared
from precedent.service.uploads import Upload
from precedent.web.answers import answer, documented, gives
from precedent.web.local import LocalHosting
from precedent.web.paging import Cursor, Limit, Paged, paged
from precedent.web.visit import Site, Visit

router = APIRouter(prefix="/v1/uploads", tags=["Uploads"])
_X12 = "application/edi-x12"
_BYTES = {"requestBody": {"required": True, "content": {"application/octet-stream": {}}}}


class NewUpload(Struct, forbid_unknown_fields=True):
    name: Annotated[str, Meta(max_length=255)]
    purpose: uploads.Purpose
    size: Annotated[int, Meta(ge=0)]  # in bytes
    provider_org_id: Annotated[str, Meta(max_length=1000)] = ""


class Destination(Struct):
    id: str
    url: str


@router.post("", **gives(Destination, takes=NewUpload, status=201))
def begin_upload(visit: Visit) -> Response:
    """Then PUT the file's bytes to `url`: with your token if it is a path, and without it if it is a full address."""
    given, limit = visit.json(NewUpload), visit.site.hosting.upload_bytes
    if given.size > limit:
        raise HTTPException(413, f"The file is larger than the limit of {limit >> 20} MB. Compress it, or split it.")
    upload = uploads.begin(visit.stores, visit.caller, given.name, given.purpose, given.size, given.provider_org_id)
    return answer(Destination(upload.id, visit.site.hosting.upload_url(visit.caller, upload)), 201)


@router.put("/{upload_id}/file", status_code=202, responses={202: documented(Upload)}, openapi_extra=_BYTES)
async def send_file(request: Request, upload_id: str) -> Response:
    """Only on your own server. On AWS the file goes straight to S3."""
    site: Site = request.app.state.site
    caller, hosting = request.state.caller, site.hosting
    upload = uploads.find(site.stores, caller, upload_id)
    if not isinstance(hosting, LocalHosting) or upload.state != "awaiting_file":
        raise HTTPException(409, "This upload takes no file here. Begin another, and use the `url` that it gives.")
    with tempfile.TemporaryDirectory(dir=hosting.spool.folder) as folder:
        with (path := Path(folder, "file")).open("wb") as file:
            async for piece in request.stream():
                file.write(piece)
        if (size := path.stat().st_size) != upload.size:
            raise PrecedentError(f"size was given as {upload.size:,} bytes, and {size:,} came. Send it again.")
        return answer(await asyncio.to_thread(hosting.receive, caller, upload_id, path), 202)


@router.get("", **gives(Paged[Upload]))
def list_uploads(visit: Visit, cursor: Cursor = 0, limit: Limit = 50) -> Response:
    """Your own latest uploads, newest first."""
    return answer(paged(uploads.recent(visit.stores, visit.caller), cursor, limit))


@router.get("/{upload_id}", **gives(Upload))
def get_upload(visit: Visit, upload_id: str) -> Response:
    """Its progress."""
    return answer(uploads.find(visit.stores, visit.caller, upload_id))


@router.post("/cleared", **gives(Upload, status=201))
def release_cleared_claims(visit: Visit) -> Response:
    """Make a release of your organizations' held claims that have been cleared."""
    upload = release_cleared(visit.stores, visit.caller)
    visit.site.hosting.outcomes_arrived()
    return answer(upload, 201)


@router.get("/{upload_id}/{part}.837", response_class=Response, responses={200: {"content": {_X12: {}}}})
def download_release(visit: Visit, upload_id: str, part: downloads.Part) -> Response:
    """Of an upload whose purpose was `release`: the claims to send, or the claims to fix."""
    stores, caller = visit.stores, visit.caller
    upload = uploads.find(stores, caller, upload_id)
    if upload.state == "working" or not (upload.to_send if part == "send" else upload.to_fix):
        raise HTTPException(404, f"This upload has no claims to {part}, or has yet to finish.")
    if not (packed := downloads.gzipped(stores, upload.id, part)):
        raise HTTPException(404, "The file is no longer here, as after the home was restored from an old backup.")
    record_action(stores, "download_release", caller.name, part)
    if part == "send":
        uploads.save(stores, caller, replace(upload, downloaded=True))
    headers = {"content-disposition": f'attachment; filename="{part}-{upload.started:%Y%m%d}-{upload.id[:6]}.837"'}
    if "gzip" in visit.request.headers.get("accept-encoding", ""):  # on AWS, an answer holds only 6 MB
        return Response(packed, headers=headers | {"content-encoding": "gzip"}, media_type=_X12)
    return Response(gzip.decompress(packed), headers=headers, media_type=_X12)


@router.get("/{upload_id}/rejections", **gives(Paged[Rejection]))
def list_rejections(visit: Visit, upload_id: str, cursor: Cursor = 0, limit: Limit = 50) -> Response:
    """What was left out, each with its place and its cause."""
    upload = uploads.find(visit.stores, visit.caller, upload_id)
    return answer(paged(uploads.rejections(visit.stores, upload), cursor, limit))
