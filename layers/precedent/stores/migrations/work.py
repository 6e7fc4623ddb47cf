"""Release 0.2.0 had owners and done marks on the worklist's items, and overrides in the audit trail alone."""

from collections.abc import Collection, Iterable
from datetime import UTC, datetime
from typing import cast

from msgspec import json
from msgspec.structs import replace

from precedent.claims.claim import DENIED
from precedent.claims.record import Record
from precedent.ledger.resolutions import line_mark
from precedent.stores.audit import ACCEPT, OVERRIDE, Event
from precedent.stores.interface import Stores
from precedent.stores.work import (
    KIND,
    REVIEWED,
    Review,
    Seen,
    Task,
    Verdict,
    Work,
    content_marks,
    document_of,
    reviewed_document,
    short_line_mark,
    whatever_else,
    work_in,
)
from precedent.stores.worklist import BEFORE, QUEUES, UNDERPAID, Item, queued

_LONG_AGO = datetime(2000, 1, 1, tzinfo=UTC)
_AT_ONCE = 1000


def move_work(stores: Stores) -> None:
    orgs = stores.log.ledger_state().every_org()
    keys = {x.key for org in orgs for queue in QUEUES for x in queued(stores.worklist, org, queue) if _has_work(x)}
    keys.update(event.key for action in (OVERRIDE, ACCEPT) for event in stores.audit.events(action) if event.key)
    ordered = sorted(keys)
    for start in range(0, len(ordered), _AT_ONCE):
        _move(stores, ordered[start : start + _AT_ONCE])


def move_work_of(stores: Stores, items: Iterable[Item]) -> None:
    """Call it before replacing items, since on AWS claims may be scored before the migration has run."""
    if keys := {item.key for item in items if _has_work(item)}:
        _move(stores, keys)


def index_reviews(stores: Stores) -> None:
    found = {
        mark: reviewed_document(mark, org=document.org, patient_id=document.patient_id)
        for kind, document in stores.patient_documents.scan()
        if kind == KIND and (review := work_in(document).review)
        for mark in (max(each, ~each) for each in review.seen.marks)  # see `whatever_else`
    }
    stores.patient_documents.put(REVIEWED, list(found.values()))


def drop_unchosen_limits(stores: Stores) -> None:
    """Saving one payer's deadlines also stored the default for all others, as if a manager had chosen it."""

    def chosen(body: bytes | None) -> bytes | None:
        limits = json.decode(body or b"{}")
        if len(limits) > 1 and limits.get("") == {"filing_days": 90, "appeal_days": 180}:
            del limits[""]
        return body and json.encode(limits)

    for name in stores.documents.all("deadlines"):
        stores.documents.update("deadlines", name, chosen)


def _has_work(item: Item) -> bool:
    return bool(item.assignee or item.done)


def _move(stores: Stores, keys: Collection[int]) -> None:
    records, ledger_state = stores.log.get(keys), stores.log.ledger_state()
    items = {(x.key, x.queue == UNDERPAID): x for x in stores.worklist.of_patients({x.patient for x in records})}
    reviews = {event.key: event for event in stores.audit.about(keys) if event.action in (OVERRIDE, ACCEPT)}
    documents = {}
    for record in records:
        key, payers = record.key, frozenset(ledger_state.payer_ids(record.claim.payer_id))
        work = _work(record, items.get((key, False)), items.get((key, True)), reviews.get(key), payers)
        documents[key] = document_of(key, record, work)
    stores.patient_documents.update(KIND, documents, lambda key, stored: stored or documents[key])


def _work(record: Record, item: Item | None, short: Item | None, event: Event | None, payers: frozenset[str]) -> Work:
    content = Seen(marks=frozenset({whatever_else(content_marks(record.claim))}), payers=payers)
    work = Work(claim_id=record.claim.claim_id, version=1, changed=event.at if event else _LONG_AGO)
    if event:
        verdict = cast(Verdict, event.result or ACCEPT)
        work = replace(work, review=Review(verdict=verdict, note=event.note, by=event.actor, at=event.at, seen=content))
    if item:
        done = Seen()
        if item.done and item.queue != BEFORE:
            answered = zip(record.claim.lines, record.current_outcomes)
            denied = [(line, x) for line, x in answered if x and x.status in DENIED]
            done = Seen(marks=frozenset(line_mark("denied", x.procedure_code, y.adjudicated_date) for x, y in denied))
        elif item.done and not (event and event.result == "pass"):  # such an override was shown as done
            done = content
        work = replace(work, claim=Task(assignee=item.assignee, done=done))
    if short:
        marks = frozenset(short_line_mark(short.key, line) for line in short.short_lines if short.done)
        work = replace(work, underpayment=Task(assignee=short.assignee, done=Seen(marks=marks)))
    return work
