"""What people have done with an episode. It is stored apart from the worklist's items, which are only derived.

Each is a patient document under one of the episode's keys, which aliases and repeated files do not change.
"""

from collections.abc import Iterable
from datetime import date, datetime
from operator import attrgetter
from typing import Literal

from msgspec import Struct, json

from precedent.claims.claim import Claim
from precedent.claims.record import Record, key_of
from precedent.claims.registry import CLAIM_FIELDS, LINE_FIELDS
from precedent.ledger.resolutions import Resolution
from precedent.stores.encoding import Unpacker, pack
from precedent.stores.patient_documents import PatientDocument
from precedent.stores.worklist import ShortLine

KIND = "work"
REVIEWED = "reviewed"  # a document under the mark of each content that has had a review, to find reviews by
Verdict = Literal["accept", "pass", "flag"]


class Seen(Struct, omit_defaults=True, frozen=True, kw_only=True):
    """What a person had in front of them. Their word covers that, and nothing that came after it."""

    marks: frozenset[int] = frozenset()
    payers: frozenset[str] = frozenset()  # every id that the payer went by, since an alias changes the one that we show


class Task(Struct, omit_defaults=True, frozen=True, kw_only=True):
    assignee: str = ""
    follow_up: date | None = None
    done: Seen = Seen()


class Review(Struct, omit_defaults=True, frozen=True, kw_only=True):
    verdict: Verdict
    note: str
    by: str
    at: datetime
    seen: Seen


class Note(Struct, frozen=True, kw_only=True):
    text: str
    by: str
    at: datetime


class AppealDraft(Struct, omit_defaults=True, frozen=True, kw_only=True):
    """A person's own words for an appeal letter."""

    payer_address: str = ""
    statement: str = ""
    enclosures: str = ""
    signer: str = ""
    cite: bool = True  # paid claims that are like this one
    revision: int = 0
    by: str = ""
    day: date | None = None


class Work(Struct, omit_defaults=True, frozen=True, kw_only=True):
    claim_id: str = ""  # of the record whose key it is stored under
    version: int = 0  # rises with each change
    changed: datetime | None = None
    claim: Task = Task()
    underpayment: Task = Task()
    review: Review | None = None
    notes: tuple[Note, ...] = ()
    appeal_draft: AppealDraft = AppealDraft()
    resolutions: tuple[Resolution, ...] = ()  # oldest first
    includes: dict[int, int] = {}  # by key, the version of other documents that it took in when episodes merged


_unpack = Unpacker(Work, KIND)


def work_in(document: PatientDocument) -> Work:
    return _unpack(document.body)


def document_of(key: int, record: Record, work: Work) -> PatientDocument:
    claim, day = record.claim, work.changed.date() if work.changed else date.today()
    return PatientDocument(
        patient=key, org=claim.provider_org_id, patient_id=claim.patient_id, day=day, body=pack(work)
    )


def reviewed_document(mark: int, *, org: str, patient_id: str) -> PatientDocument:
    return PatientDocument(patient=mark, org=org, patient_id=patient_id, day=date.today(), body=b'{"format":1}')


# Marks are stored, so how they are made must never change.
_first_of_claim = attrgetter("patient_id", "provider_specialty", "plan_type", "region", "patient_age", "patient_sex")
_first_of_line = attrgetter(
    *("procedure_code", "service_date", "modifiers", "units", "billed_cents"),
    *("place_of_service", "diagnosis_codes", "provider_npi", "prior_auth_number"),
)
_BILLED, _BILLED_ON_LINES = (
    sorted((x.attribute, x.blank) for x in fields if x.role == "billed") for fields in (CLAIM_FIELDS, LINE_FIELDS)
)


def first_mark(claim: Claim) -> int:
    return key_of(json.encode((_first_of_claim(claim), list(map(_first_of_line, claim.lines)))).decode())


def content_marks(claim: Claim) -> tuple[int, int]:
    """Of the fields that release 0.2.0 had, and of all that is billed. Neither depends on the day that it is sent."""

    def filled(part: object, fields: Iterable[tuple[str, object]]) -> dict[str, object]:
        return {name: value for name, blank in fields if (value := getattr(part, name)) != blank}

    whole = filled(claim, _BILLED), [filled(line, _BILLED_ON_LINES) for line in claim.lines]
    return first_mark(claim), key_of(json.encode(whole).decode())


def short_line_mark(key: int, line: ShortLine) -> int:
    return key_of("underpaid", str(key), str(line.position), str(line.allowed))


def whatever_else(marks: tuple[int, ...]) -> int:
    """Stands for a claim's content as release 0.2.0 knew it, so that filling in what it dropped is no change."""
    return ~marks[0]
