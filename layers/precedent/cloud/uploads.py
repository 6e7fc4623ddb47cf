"""A file that a browser sent straight to S3. One function reads it into parts, and another takes them in, in turn.

No function can hold both the readers and the model. Whose file it is comes from a ticket that only the app can write.
"""

import shutil
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace

from precedent.claims.problems import Rejection
from precedent.claims.readers.files import read_stream
from precedent.claims.readers.reading import Reading
from precedent.cloud.bucket import inbox, work
from precedent.cloud.connections import stores
from precedent.cloud.names import SETUP, STEPS, TICKETS, UNPACKED, UPLOADS
from precedent.cloud.requests import UploadedTables
from precedent.service import upload_intake, uploads
from precedent.service.auth.callers import Caller
from precedent.service.uploads import Upload

if TYPE_CHECKING:  # beside FastAPI's pydantic, Powertools' batches would import a parser that the layer leaves out
    from precedent.cloud.messages import Message

CLAIMS_A_PART = 2000
_TAKEN_WHOLE = ("release", "tables")  # purposes
_ALTERED = "it did not arrive as it was announced"


class Ticket(Struct):
    caller: Caller
    upload: Upload  # as it stood before this step, so that a step that is repeated counts nothing twice
    parts: int = 0
    step: int = 0


def unpack(messages: list["Message"]) -> None:
    for message in messages:
        about = message.event["detail"]["object"]
        name = about["key"].removeprefix(UPLOADS)
        if (ticket := inbox().get(TICKETS + name, Ticket)) and ticket.upload.purpose in _TAKEN_WHOLE:
            inbox().put(f"{STEPS}{name}/0", ticket)
            continue
        if ticket:
            for part in _parts(_readings(ticket.upload, about["size"])):
                inbox().put(f"{UNPACKED}{name}/{ticket.parts}", part)
                ticket.parts += 1
            inbox().put(f"{STEPS}{name}/0", ticket)
            inbox().delete(TICKETS + name)
        inbox().delete(UPLOADS + name)


def take_steps(messages: list["Message"]) -> None:
    """Each step writes the next, and that is what sets it off."""
    for message in messages:
        key = message.event["detail"]["object"]["key"]
        if not (ticket := inbox().get(key, Ticket)):
            continue
        if (upload := ticket.upload).purpose not in _TAKEN_WHOLE:
            _take_part(ticket, key)
            continue
        if upload.purpose == "release":
            take_whole(upload.id)
        elif inbox().has(TICKETS + upload.id):  # only a job has the importers, and may store what they make
            uploads.save(stores(), ticket.caller, replace(upload, state="working"))
            work().put(SETUP + upload.id, UploadedTables(upload.id))
        inbox().delete(key)


def take_whole(upload_id: str) -> None:
    if not (ticket := inbox().get(TICKETS + upload_id, Ticket)):
        return
    caller, upload, found = ticket.caller, replace(ticket.upload, state="working"), inbox().open(UPLOADS + upload_id)
    if not found or found["ContentLength"] != upload.size:
        uploads.fail(stores(), caller, upload, f"Nothing was done, because {_ALTERED}.")
    else:
        with tempfile.TemporaryDirectory() as folder:
            with (path := Path(folder, "file")).open("wb") as file:
                shutil.copyfileobj(found["Body"], file)
            upload_intake.take_in(stores(), caller, upload, path, then_learn=False)
    inbox().delete(TICKETS + upload_id)
    inbox().delete(UPLOADS + upload_id)


def _take_part(ticket: Ticket, key: str) -> None:
    upload, name = ticket.upload, f"{UNPACKED}{ticket.upload.id}/{ticket.step}"
    if upload.state != "failed" and (part := inbox().get(name, _Part)):
        upload_intake.take_some(stores(), ticket.caller, upload, [part.reading])
    if ticket.step + 1 < ticket.parts:
        inbox().put(f"{STEPS}{upload.id}/{ticket.step + 1}", replace(ticket, step=ticket.step + 1))
    else:
        uploads.finish(stores(), ticket.caller, upload)
    inbox().delete(key)  # before its part, or a repeat would finish the upload with that part's claims uncounted
    inbox().delete(name)


class _Part(Struct):
    reading: Reading


def _readings(upload: Upload, size: int) -> Iterable[Reading]:
    if size == upload.size and (found := inbox().open(UPLOADS + upload.id)):
        return read_stream(found["Body"], upload.name, upload.column_map)
    return [Reading(upload.name, rejections=[Rejection(upload.name, "", _ALTERED)])]


def _parts(readings: Iterable[Reading]) -> Iterator[_Part]:
    for whole in readings:
        for start in range(0, max(len(whole.claims), len(whole.checks), len(whole.coverages), 1), CLAIMS_A_PART):
            some = slice(start, start + CLAIMS_A_PART)
            problems = ([], []) if start else (whole.rejections, whole.warnings)
            part = Reading(whole.file, whole.claims[some], whole.positions[some], whole.unit, *problems)
            part.checks, part.coverages = whole.checks[some], whole.coverages[some]
            yield _Part(part)
