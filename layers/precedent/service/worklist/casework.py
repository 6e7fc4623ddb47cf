"""What a biller does with one claim: review it, take it on, write a note, follow it up, and give it a status.

Each function takes a record that `callers` has already found the caller may see.
"""

from datetime import date
from typing import cast

from msgspec import UNSET, Struct, UnsetType
from msgspec.structs import replace

from precedent.claims.problems import Conflict, PrecedentError
from precedent.claims.reasons import REASONS
from precedent.claims.record import Record
from precedent.ledger.episodes import Episode
from precedent.ledger.resolutions import MOVES_TO, Status
from precedent.service.auth.callers import Caller
from precedent.service.auth.people import people_of
from precedent.service.monitoring.overrides import MAX_NOTE, VERDICTS, review_event
from precedent.service.privacy.audit import now
from precedent.service.similar import NoSuchClaim
from precedent.service.worklist.listing import relist
from precedent.service.worklist.statuses import FOLLOW_UP_AFTER, WriteOffReason, resolution_of
from precedent.service.worklist.work import (
    Worked,
    change_work,
    episodes_by_record,
    index_review,
    read_work,
    standing_review,
    version_of,
    worked,
)
from precedent.stores.audit import Event
from precedent.stores.interface import Stores
from precedent.stores.work import Note, Review, Seen, Task, Verdict, Work, content_marks, whatever_else
from precedent.stores.worklist import BEFORE, NO_RESPONSE, REJECTED, UNDERPAID, Item

MAX_NOTES, MAX_NOTES_LENGTH = 2000, 200_000  # on one episode, whose work must fit in one DynamoDB item
MAX_RESOLUTIONS = 100
NOT_A_COLLEAGUE = "Choose someone who works for this claim's organization, by the whole name that they sign in with."
STALE = "Someone has changed this claim, or the work on it, since you opened it. Look at it again first."
_MOST_PRESSING = (BEFORE, REJECTED, *REASONS, NO_RESPONSE, UNDERPAID)


class Assignment(Struct, forbid_unknown_fields=True):
    assignee: str | None = None  # "" is nobody
    done: bool | None = None
    follow_up: date | UnsetType | None = UNSET  # null clears it
    note: str = ""
    status: Status | None = None
    write_off_reason: WriteOffReason | None = None
    queue: str = ""  # picks among a claim's items, as "underpaid" does for one that is denied in part too
    version: str | None = None  # the item's, as you saw it


class Case(Struct, frozen=True):
    """One claim, with all that is known of its episode."""

    record: Record
    episode: Episode
    work: Work
    items: list[Worked]  # this record's first, and then the most pressing
    review: Review | None  # if it was of the claim as it is now
    version: str  # for a review

    def item_in(self, queue: str = "") -> Worked | None:
        """Any team's name stands for the denial."""
        stored = (
            [queue] if queue in (BEFORE, REJECTED, NO_RESPONSE, UNDERPAID) else REASONS if queue else _MOST_PRESSING
        )
        return next((each for each in self.items if each.item.queue in stored), None)


def open_case(stores: Stores, record: Record) -> Case:
    if not (episode := episodes_by_record(stores, [record]).get(record.key)):
        raise NoSuchClaim("There is no such claim.")
    items = _items_of(stores, episode)
    if any(item.episode_keys != tuple(episode.keys) for item in items):  # the worklist has yet to follow the log
        relist(stores, episode.patients)
        items = _items_of(stores, episode)
    items.sort(key=lambda item: (item.queue == UNDERPAID, item.key != record.key, _MOST_PRESSING.index(item.queue)))
    [work], ledger_state, marks = (
        read_work(stores, [episode.keys]),
        stores.log.ledger_state(),
        content_marks(record.claim),
    )
    return Case(
        record=record,
        episode=episode,
        work=work,
        items=[worked(item, work, ledger_state) for item in items],
        review=standing_review(work, marks, record.claim.payer_id, ledger_state),
        version=version_of(work.version, marks),
    )


def review(stores: Stores, record: Record, verdict: str, who: str, note: str, version: str | None = None) -> Event:
    """Accept the decision, which withdraws any override; or override it, to send the claim as it is or to hold it."""
    event, case, ledger_state = (
        review_event(stores, record, verdict, who, note),
        open_case(stores, record),
        stores.log.ledger_state(),
    )
    marks, payer = content_marks(record.claim), record.claim.payer_id
    seen = Seen(marks=frozenset(marks), payers=frozenset(ledger_state.payer_ids(payer)))

    def change(work: Work) -> Work:
        if version not in (None, version_of(work.version, marks)):
            raise Conflict(STALE)
        earlier = standing_review(work, marks, payer, ledger_state)
        if VERDICTS.get(verdict) == event.recommendation and (not earlier or earlier.verdict in ("accept", verdict)):
            raise PrecedentError(
                f"The claim is already marked {event.recommendation}, so there is nothing to override."
            )
        task = _reopened(work.claim, marks) if verdict == "flag" else work.claim
        return replace(
            work,
            claim=task,
            review=Review(verdict=cast(Verdict, verdict), note=event.note, by=event.actor, at=event.at, seen=seen),
        )

    index_review(stores, record.claim)
    change_work(stores, case.episode, change)
    stores.audit.append([event])
    relist(stores, case.episode.patients)  # a claim that is held joins the list, whatever its score
    return event


def update(stores: Stores, caller: Caller, record: Record, asked: Assignment, today: date) -> Worked:
    """A biller may take free work and give up their own. On a colleague's, they may only add a note."""
    case, ledger_state = open_case(stores, record), stores.log.ledger_state()
    if not (found := case.item_in(asked.queue)):
        raise (Conflict if asked.version else PrecedentError)("That claim is not on the worklist.")
    item, assignee = found.item, asked.assignee and asked.assignee.strip()
    note = _note(caller, asked.note) if asked.note.strip() else None
    if asked.assignee and assignee != caller.name:
        caller.must_manage("give work to someone else")
        if assignee not in people_of(stores, [record.claim.provider_org_id]):
            raise PrecedentError(NOT_A_COLLEAGUE)
    resolution = asked.status and resolution_of(
        item, asked.status, reason=asked.write_off_reason or "", has_note=bool(note), by=caller.name, today=today
    )
    follow_up = asked.follow_up
    if resolution and not isinstance(follow_up, date):
        follow_up = None if resolution.status in MOVES_TO else today + FOLLOW_UP_AFTER
    elif found.resolution and asked.done is False and follow_up is UNSET:
        follow_up = None  # it was off the list until that day

    def change(work: Work) -> Work:
        task = work.underpayment if item.queue == UNDERPAID else work.claim
        if asked.version not in (None, version_of(work.version, item.marks)):
            raise Conflict(STALE)
        if assignee is not None:
            if task.assignee not in ("", caller.name):
                if assignee and not caller.manages:
                    raise Conflict("Someone else has already taken this claim.")
                caller.must_manage("take work from someone else")
            task = replace(task, assignee=assignee)
        if task.assignee not in ("", caller.name) and (asked.done is not None or follow_up is not UNSET):
            caller.must_manage("change a claim that is with someone else")
        if not isinstance(follow_up, UnsetType):
            task = replace(task, follow_up=follow_up)
        if resolution:
            if len(work.resolutions) >= MAX_RESOLUTIONS:
                raise PrecedentError(f"A claim can be given a status at most {MAX_RESOLUTIONS} times.")
            work, task = replace(work, resolutions=(*work.resolutions, resolution)), _reopened(task, item.marks)
        if asked.done:
            task = replace(
                task,
                done=Seen(
                    marks=task.done.marks.union(item.marks),
                    payers=frozenset(ledger_state.payer_ids(item.payer_id))
                    if item.queue == BEFORE
                    else task.done.payers,
                ),
            )
        elif asked.done is not None:
            task = _reopened(task, item.marks)
            if item.queue == BEFORE and work.review and work.review.verdict == "pass":
                work = replace(work, review=None)  # or it would be on the list and still say "send as it is"
        work = replace(work, underpayment=task) if item.queue == UNDERPAID else replace(work, claim=task)
        return _with_note(work, note) if note else work

    work = change_work(stores, case.episode, change)
    if resolution and resolution.status in MOVES_TO:
        _rebalance(stores, case.episode)
    said = [] if assignee is None else [("assign", assignee)]
    said += [] if asked.done is None else [("done" if asked.done else "reopen", "")]
    said += [] if isinstance(asked.follow_up, UnsetType) else [("follow_up", str(asked.follow_up or ""))]
    said += [(resolution.status, resolution.reason)] if resolution else []
    suffix = "_underpayment" * (item.queue == UNDERPAID)  # so that the audit trail tells a claim's two items apart
    _audit(stores, caller, record, [(did + suffix, text) for did, text in said] + [("note", "")] * bool(note))
    return worked(item, work, ledger_state)


def undo_resolution(stores: Stores, caller: Caller, record: Record, version: str | None = None) -> None:
    """Take back the episode's last status. A biller may take back only their own."""
    episode, marks = open_case(stores, record).episode, content_marks(record.claim)

    def change(work: Work) -> Work:
        if version not in (None, version_of(work.version, marks)):
            raise Conflict(STALE)
        if not work.resolutions:
            raise PrecedentError("This claim has no status to take back.")
        if work.resolutions[-1].by != caller.name:
            caller.must_manage("take back a status that someone else gave")
        return replace(work, resolutions=work.resolutions[:-1])

    change_work(stores, episode, change)
    _rebalance(stores, episode)
    _audit(stores, caller, record, [("undo_status", "")])


def add_note(stores: Stores, caller: Caller, record: Record, text: str) -> Note:
    """On any claim, listed or not. Notes are only added, so one never conflicts with another."""
    note = _note(caller, text)
    change_work(stores, open_case(stores, record).episode, lambda work: _with_note(work, note))
    _audit(stores, caller, record, [("note", "")])
    return note


def _rebalance(stores: Stores, episode: Episode) -> None:
    """The worklist follows at once, and the totals with the next learning."""
    stores.log.touch(episode.patients)
    relist(stores, episode.patients)


def _items_of(stores: Stores, episode: Episode) -> list[Item]:
    keys = set(episode.keys)
    return [item for item in stores.worklist.of_patients(episode.patients) if item.key in keys]


def _reopened(task: Task, marks: tuple[int, ...]) -> Task:
    return replace(task, done=replace(task.done, marks=task.done.marks - {*marks, whatever_else(marks)}))


def _note(caller: Caller, text: str) -> Note:
    if not 0 < len(text := text.strip()) <= MAX_NOTE:
        raise PrecedentError(f"A note has from 1 to {MAX_NOTE:,} characters.")
    return Note(text=text, by=caller.name, at=now())


def _with_note(work: Work, note: Note) -> Work:
    notes = (*work.notes, note)
    if len(notes) > MAX_NOTES or sum(len(each.text.encode()) for each in notes) > MAX_NOTES_LENGTH:
        raise PrecedentError(f"A claim holds at most {MAX_NOTES:,} notes, and {MAX_NOTES_LENGTH // 1000} KB of them.")
    return replace(work, notes=notes)


def _audit(stores: Stores, caller: Caller, record: Record, said: list[tuple[str, str]]) -> None:
    at, claim = now(), record.claim
    about = (claim.provider_org_id, record.key, record.patient, claim.claim_id)
    stores.audit.append([Event(at, action, caller.name, *about, text) for action, text in said])
