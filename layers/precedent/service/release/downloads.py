"""The two files of a release that was made in the browser. They are stored for as long as their upload is."""

import gzip
import io
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal, get_args

from precedent.claims.readers.x12 import read_x12
from precedent.claims.readers.x12.verbatim import claim_texts
from precedent.claims.writers.x12 import X12Writer
from precedent.service.release import held
from precedent.service.release.outbox import FILES, DocumentOutbox
from precedent.stores.interface import Stores

Part = Literal["send", "fix"]


@contextmanager
def outbox_for(stores: Stores, upload_id: str) -> Iterator[DocumentOutbox]:
    with tempfile.TemporaryDirectory() as folder:
        yield DocumentOutbox(stores, Path(folder, _name(upload_id, "send")), Path(folder, _name(upload_id, "fix")))


def gzipped(stores: Stores, upload_id: str, part: Part) -> bytes | None:
    """None until the release is made."""
    return stores.documents.get(FILES, _name(upload_id, part))


def content(stores: Stores, upload_id: str, part: Part) -> bytes:
    return gzip.decompress(gzipped(stores, upload_id, part) or b"")


def claims_in(text: bytes) -> int:
    return sum(1 for _ in claim_texts(io.BytesIO(text))) if text else 0


def remove(stores: Stores, upload_id: str) -> None:
    with _settled(stores):
        for part in get_args(Part):
            stores.documents.remove(FILES, _name(upload_id, part))


def erase_forgotten(stores: Stores) -> None:
    """The other claims stay, since they may have yet to be sent. One that cannot be read goes: it could be anyone's."""
    with _settled(stores):
        for name, packed in stores.documents.all(FILES).items():
            if (text := gzip.decompress(packed)) and (left := _without_forgotten(stores, text)) is not None:
                stores.documents.put(FILES, name, gzip.compress(left, compresslevel=3))


@contextmanager
def _settled(stores: Stores) -> Iterator[None]:
    """A stored file may be all that shows that a release which was cut off did send its cleared claims."""
    with (outbox := DocumentOutbox(stores, Path(), Path())).one_at_a_time():
        held.recover(stores, outbox)
        yield


def _without_forgotten(stores: Stores, text: bytes) -> bytes | None:
    """None if all stay."""
    ledger_state, readings = stores.log.ledger_state(), read_x12(io.BytesIO(text), "", claim_by_claim=True)
    claims = (pair for reading in readings for pair in zip(reading.positions, reading.claims))
    staying = {at for at, claim in claims if not ledger_state.bars(claim)}
    if len(staying) == len(texts := list(claim_texts(io.BytesIO(text)))):
        return None
    writer = X12Writer(left := io.BytesIO())
    for each in texts:
        if each.position in staying:
            writer.add(each)
    writer.close()
    return left.getvalue()


def _name(upload_id: str, part: Part) -> str:
    return f"{upload_id}-{part}.837"
