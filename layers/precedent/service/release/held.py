"""The text of each held claim, so that it can be sent when a person clears it.

The text is in its patient's document, where forgetting finds it. Small documents that name nobody list the claims.
"""

import io
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from datetime import date, timedelta
from functools import partial

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from precedent.claims.readers.x12.verbatim import ClaimText, claim_texts
from precedent.claims.record import Record, key_of, names_one_person
from precedent.claims.writers.x12 import X12Writer
from precedent.service.release.outbox import Outbox, outbox_of
from precedent.stores.interface import Stores
from precedent.stores.patient_documents import PatientDocument

KIND = "held"
_LISTS = 64  # documents, among which the claims are spread by key
LONGEST_HOLD = timedelta(days=400)  # past any payer's filing limit


class _Texts(Struct):
    format: int
    by_key: dict[int, bytes]  # each claim as an interchange of its own


class Hold(Struct, frozen=True, kw_only=True):
    key: int
    patient: int
    since: date
    org: int = 0  # the hash of its organization's id, if that was noted
    draft: str = ""  # the release file that it is being written to, until that has its real name


class _List(Struct):
    format: int
    holds: list[Hold]


def holds(stores: Stores) -> list[Hold]:
    return [each for body in stores.documents.all(KIND).values() for each in _holds_in(body)]


def hold(stores: Stores, claims: Sequence[tuple[Record, ClaimText]]) -> None:
    theirs = defaultdict(list)
    for record, text in claims:
        theirs[record.patient].append((record, _interchange_of(text)))

    def add(patient: int, old: PatientDocument | None) -> PatientDocument:
        claim = theirs[patient][0][0].claim
        texts = _texts_in(old) | {record.key: text for record, text in theirs[patient]}
        return PatientDocument(
            patient=patient,
            org=claim.provider_org_id,
            patient_id=claim.patient_id if names_one_person(claim.patient_id) else "",
            day=date.today(),
            body=msgspec.msgpack.encode(_Texts(1, texts)),
        )

    stores.patient_documents.update(KIND, theirs, add)
    today = date.today()
    new = (Hold(key=x.key, patient=x.patient, since=today, org=key_of(x.claim.provider_org_id)) for x, _ in claims)
    _list(stores, {each.key: each for each in new})


def texts_of(stores: Stores, wanted: Collection[Hold]) -> dict[int, ClaimText]:
    """By record key, less those of patients who have been forgotten."""
    documents = stores.patient_documents.get(KIND, {each.patient for each in wanted})
    found = ((each.key, _texts_in(documents.get(each.patient)).get(each.key)) for each in wanted)
    return {key: next(claim_texts(io.BytesIO(text))) for key, text in found if text}


def end(stores: Stores, ended: Collection[Hold]) -> None:
    keys = {each.key for each in ended}

    def remove(patient: int, old: PatientDocument | None) -> PatientDocument | None:
        texts = {key: text for key, text in _texts_in(old).items() if key not in keys}
        return replace(old, body=msgspec.msgpack.encode(_Texts(1, texts))) if old and texts else None

    stores.patient_documents.update(KIND, {each.patient for each in ended}, remove)
    _list(stores, dict.fromkeys(keys))


def end_with(stores: Stores, ended: Collection[Hold], draft: str, rename: Callable[[], object]) -> None:
    """End the holds if and only if the draft gets its real name, wherever the process may be killed."""
    _list(stores, {each.key: replace(each, draft=draft) for each in ended})
    rename()
    end(stores, ended)


def recover(stores: Stores, outbox: Outbox) -> None:
    """After a release that was cut off."""
    marked = [each for each in holds(stores) if each.draft]
    for draft in {each.draft for each in marked}:
        if not (writer := outbox_of(stores, draft, outbox)):
            continue
        theirs = [each for each in marked if each.draft == draft]
        if writer.is_unsent(draft):
            _list(stores, {each.key: replace(each, draft="") for each in theirs})
            writer.discard(draft)
        else:
            end(stores, theirs)


def _list(stores: Stores, changes: Mapping[int, Hold | None]) -> None:
    by_list: dict[int, dict[int, Hold | None]] = defaultdict(dict)
    for key, changed in changes.items():
        by_list[key % _LISTS][key] = changed

    def change(number: int, body: bytes | None) -> bytes | None:
        listed = {each.key: each for each in _holds_in(body)} | by_list[number]
        left = [each for each in listed.values() if each]
        return msgspec.json.encode(_List(1, left)) if left else None

    for number in by_list:
        stores.documents.update(KIND, str(number), partial(change, number))


def _holds_in(body: bytes | None) -> list[Hold]:
    return msgspec.json.decode(body, type=_List).holds if body else []


def _texts_in(document: PatientDocument | None) -> dict[int, bytes]:
    return msgspec.msgpack.decode(document.body, type=_Texts).by_key if document else {}


def _interchange_of(text: ClaimText) -> bytes:
    writer = X12Writer(file := io.BytesIO())
    writer.add(text)
    writer.close()
    return file.getvalue()
