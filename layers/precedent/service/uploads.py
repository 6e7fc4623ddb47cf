"""A file that a caller hands in: its progress, and the rows that were left out. Only its sender can see it."""

import secrets
from datetime import datetime, timedelta
from typing import Literal

from msgspec import Struct, json
from msgspec.structs import replace

from precedent.claims.problems import Conflict, PrecedentError, Rejection
from precedent.claims.record import key_of
from precedent.claims.registry import FIELDS
from precedent.service.auth.callers import Caller, Forbidden, owner
from precedent.service.privacy.audit import now
from precedent.service.release import downloads
from precedent.service.spool import abandoned
from precedent.stores.interface import Stores

KEPT = 20  # uploads of one sender
REJECTIONS_KEPT = 50_000
_A_DOCUMENT = 500  # rejections
_KEYS_A_DOCUMENT, _MAX_HEADING = 10_000, 200
_SILENCE = timedelta(minutes=30)  # longer than any step takes
CUT_OFF = "It was cut off before it finished. It is safe to send it again."
_CLAIM_NUMBERS = "rejected-claim-numbers"
# "release" scores an 837 and splits it into files to send and to fix. "tables" are published reference tables.
Purpose = Literal["score", "learn", "release", "tables"]


class NoSuchUpload(PrecedentError):
    def __init__(self) -> None:
        super().__init__("There is no such upload.")


class TooMany(PrecedentError):
    pass


class Upload(Struct):
    id: str
    name: str
    purpose: Purpose
    size: int
    provider_org_id: str  # for claims that name none
    started: datetime
    updated: datetime
    state: Literal["awaiting_file", "working", "done", "failed"] = "awaiting_file"
    claims: int = 0  # taken in so far, with payers' answers and eligibility responses
    checks: int = 0
    to_review: int = 0  # of those scored, how many joined the worklist
    waiting: int = 0  # remittances that are kept until their claim arrives
    rejected: int = 0
    notes: list[str] = []
    answers: int = 0  # of `claims`, the payers' answers
    unread_columns: list[str] = []
    column_map: dict[str, str] = {}  # by field, the column that its sender has said holds it
    unknown_npis: list[str] = []  # billing NPIs that are not its sender's
    to_send: int = 0  # claims in the release file
    cleared: int = 0  # of those, how many had been held by an earlier release
    to_fix: int = 0
    downloaded: bool = False  # the release file

    @property
    def awaits_download(self) -> bool:
        return bool(self.to_send) and not self.downloaded


def begin(stores: Stores, caller: Caller, name: str, purpose: Purpose, size: int, org: str = "") -> Upload:
    org = org and owner(caller, org, stores.log.ledger_state())
    if purpose == "tables" and caller.role != "operator":
        raise Forbidden("Only an operator may load reference tables, since every organization uses them.")
    uploads = recent(stores, caller)
    if sum(each.state == "working" for each in uploads) >= KEPT // 2:
        raise TooMany(f"{KEPT // 2} of your uploads are still being read. Wait for one to finish.")
    for old in uploads[KEPT - 1 :]:
        if old.state != "working" and not old.awaits_download:
            remove(stores, caller, old)
    name = "".join(char for char in name if char.isprintable()) or "upload"
    upload = Upload(
        secrets.token_hex(12), name, purpose, size, org, now(), now(), column_map=column_map(stores, caller)
    )
    stores.documents.put(_uploads_of(caller), upload.id, json.encode(upload))
    return upload


def find(stores: Stores, caller: Caller, upload_id: str) -> Upload:
    if body := upload_id.isalnum() and len(upload_id) < 40 and stores.documents.get(_uploads_of(caller), upload_id):
        return _decoded(body)
    raise NoSuchUpload


def recent(stores: Stores, caller: Caller) -> list[Upload]:
    uploads = map(_decoded, stores.documents.all(_uploads_of(caller)).values())
    return sorted(uploads, key=lambda upload: upload.started, reverse=True)


def rejections(stores: Stores, upload: Upload) -> list[Rejection]:
    found: list[Rejection] = []
    for name, part in stores.documents.all(_rejections_of(upload)).items():
        numbers = json.decode(stores.documents.get(_CLAIM_NUMBERS, f"{upload.id}-{name}") or b"[]", type=list[str])
        some = json.decode(part, type=list[Rejection])
        found += [replace(each, claim_id=number) for each, number in zip(some, numbers)] or some
    return sorted(found, key=lambda each: (each.file, len(each.place), each.place))


def save(stores: Stores, caller: Caller, upload: Upload) -> None:
    """One that has been removed, as when its organization was forgotten, stays so."""
    upload.updated = now()
    stores.documents.update(_uploads_of(caller), upload.id, lambda stored: stored and json.encode(upload))


def start(stores: Stores, caller: Caller, upload_id: str) -> Upload:
    """Its file has come. Of two that are sent at once, only one is accepted."""

    def started(body: bytes | None) -> bytes:
        if not body or (upload := _decoded(body)).state != "awaiting_file":
            raise Conflict("This upload already has its file. Begin another, and use the `url` that it gives.")
        return json.encode(replace(upload, state="working", updated=now()))

    return _decoded(stores.documents.update(_uploads_of(caller), upload_id, started) or b"")


def restart(stores: Stores, caller: Caller, upload_id: str) -> Upload | None:
    """As it was before any of its file was read. None if it has ended, or has been removed."""
    body = stores.documents.get(_uploads_of(caller), upload_id)
    if not body or (old := json.decode(body, type=Upload)).state in ("done", "failed"):
        return None
    _remove_results(stores, old)
    upload = Upload(old.id, old.name, old.purpose, old.size, old.provider_org_id, old.started, now(), "working")
    upload.column_map = old.column_map
    save(stores, caller, upload)
    return upload


def discard_abandoned(stores: Stores) -> None:
    """Delete the files that a stopped server had yet to read, since they may hold someone who has been forgotten."""
    for spooled, _ in abandoned(stores.database.home) if stores.database else ():
        if upload := restart(stores, spooled.caller, spooled.upload_id):
            fail(stores, spooled.caller, upload, CUT_OFF)


def add_rejections(stores: Stores, upload: Upload, found: list[Rejection]) -> None:
    kept = found[: max(REJECTIONS_KEPT - upload.rejected, 0)]
    for start in range(0, len(kept), _A_DOCUMENT):
        some = [Rejection(x.file[-200:], x.place, _causes(x)[:600]) for x in kept[start : start + _A_DOCUMENT]]
        numbers = [each.claim_id[:100] for each in kept[start : start + _A_DOCUMENT]]
        stores.documents.put(_rejections_of(upload), name := str(upload.rejected + start), json.encode(some))
        stores.documents.put(_CLAIM_NUMBERS, f"{upload.id}-{name}", json.encode(numbers))
    upload.rejected += len(found)


def erase_claim_numbers(stores: Stores) -> None:
    """For forgetting. A claim that was rejected is in no log, so nothing says whose number it is."""
    for name in stores.documents.all(_CLAIM_NUMBERS):
        stores.documents.remove(_CLAIM_NUMBERS, name)


def add_flagged(stores: Stores, upload: Upload, keys: list[int]) -> None:
    for start in range(0, len(keys), _KEYS_A_DOCUMENT):
        some = json.encode(keys[start : start + _KEYS_A_DOCUMENT])
        stores.documents.put(_flagged_by(upload), str(upload.to_review + start), some)
    upload.to_review += len(keys)


def flagged(stores: Stores, upload: Upload) -> set[int]:
    """The keys of the claims that it put on the worklist."""
    parts = stores.documents.all(_flagged_by(upload)).values()
    return {key for part in parts for key in json.decode(part, type=list[int])}


def column_map(stores: Stores, caller: Caller) -> dict[str, str]:
    return json.decode(stores.documents.get("column-maps", _uploads_of(caller)) or b"{}", type=dict[str, str])


def set_column_map(stores: Stores, caller: Caller, columns: dict[str, str]) -> None:
    """For this sender's later uploads. A table that lacks one of the columns is read as usual."""
    if columns.keys() - FIELDS.keys() or any(len(column) > _MAX_HEADING for column in columns.values()):
        raise PrecedentError(f"Choose a field from the list, for a heading of at most {_MAX_HEADING} characters.")
    stores.documents.put("column-maps", _uploads_of(caller), json.encode(columns))


def _causes(rejection: Rejection) -> str:
    return "; ".join([rejection.cause, *(f"{fault.place}: {fault.cause}" for fault in rejection.further)])


def finish(stores: Stores, caller: Caller, upload: Upload) -> None:
    taken = upload.claims + upload.checks + upload.to_send + upload.to_fix
    upload.state = "failed" if upload.state == "failed" or (upload.rejected and not taken) else "done"
    save(stores, caller, upload)


def fail(stores: Stores, caller: Caller, upload: Upload, cause: str) -> None:
    upload.state, upload.notes = "failed", [cause]
    save(stores, caller, upload)


def _decoded(body: bytes) -> Upload:
    upload = json.decode(body, type=Upload)
    if upload.state in ("awaiting_file", "working") and now() - upload.updated > _SILENCE:
        upload.state, upload.notes = "failed", [CUT_OFF]
    return upload


def remove(stores: Stores, caller: Caller, upload: Upload) -> None:
    _remove_results(stores, upload)
    if upload.purpose == "release":
        downloads.remove(stores, upload.id)
    stores.documents.remove(_uploads_of(caller), upload.id)


def _remove_results(stores: Stores, upload: Upload) -> None:
    for part in stores.documents.all(_rejections_of(upload)):
        stores.documents.remove(_CLAIM_NUMBERS, f"{upload.id}-{part}")
        stores.documents.remove(_rejections_of(upload), part)
    for part in stores.documents.all(_flagged_by(upload)):
        stores.documents.remove(_flagged_by(upload), part)


def _uploads_of(caller: Caller) -> str:
    return f"uploads-{key_of(caller.name, caller.role, *sorted(caller.orgs)):016x}"


def _rejections_of(upload: Upload) -> str:
    return f"upload-rejections-{upload.id}"


def _flagged_by(upload: Upload) -> str:
    return f"upload-flagged-{upload.id}"
