"""Read and change people's work on an episode. Every change is atomic."""

from collections.abc import Callable, Collection, Mapping, Sequence, Set
from datetime import date
from functools import partial

from msgspec import Struct
from msgspec.structs import astuple, replace

from precedent.claims.claim import Claim
from precedent.claims.record import Record, key_of
from precedent.ledger.balance import OPEN
from precedent.ledger.episodes import Episode, episodes_touched
from precedent.ledger.resolutions import MOVES_TO, Resolution, resolved
from precedent.ledger.state import LedgerState
from precedent.service.privacy.audit import now
from precedent.stores.interface import Stores
from precedent.stores.migrations.steps import pending
from precedent.stores.patient_documents import PatientDocument
from precedent.stores.work import (
    KIND,
    REVIEWED,
    Note,
    Review,
    Seen,
    Task,
    Work,
    content_marks,
    document_of,
    first_mark,
    reviewed_document,
    whatever_else,
    work_in,
)
from precedent.stores.worklist import AT_ONCE, BEFORE, UNDERPAID, Item

_NONE = Work()


class Worked(Struct, frozen=True, gc=False):
    """An item, with what people's work on its episode means for it."""

    item: Item
    assignee: str = ""
    done: bool = False
    follow_up: date | None = None
    held: bool = False
    notes: tuple[Note, ...] = ()
    work_version: int = 0
    resolution: Resolution | None = None  # the last that was made of what the item now holds

    @property
    def status(self) -> str:
        return "auto_flag" if self.held else self.item.status

    @property
    def version(self) -> str:
        return version_of(self.work_version, self.item.marks)


def version_of(work_version: int, marks: tuple[int, ...]) -> str:
    """It changes when the work does, and when the claim does."""
    return f"{work_version}-{key_of(*map(str, marks)) >> 31:08x}"


def read_work(stores: Stores, episode_keys: Sequence[Sequence[int]]) -> list[Work]:
    """For each episode's keys."""
    found = _stored(stores, {key for keys in episode_keys for key in keys})
    if not found:
        return [_NONE] * len(episode_keys)
    return [_merged({key: found[key] for key in keys if key in found}) for keys in episode_keys]


def with_work(stores: Stores, items: Sequence[Item]) -> list[Worked]:
    works = read_work(stores, [item.work_keys for item in items])
    if all(work is _NONE for work in works):
        return list(map(Worked, items))
    ledger_state = stores.log.ledger_state()
    return [Worked(x) if work is _NONE else worked(x, work, ledger_state) for x, work in zip(items, works)]


def worked(item: Item, work: Work, ledger_state: LedgerState) -> Worked:
    task, verdict = work.underpayment if item.queue == UNDERPAID else work.claim, ""
    if item.queue == BEFORE:
        done = _covers_content(task.done, item.marks, item.payer_id, ledger_state)
        if review := standing_review(work, item.marks, item.payer_id, ledger_state):
            verdict = review.verdict
    else:
        done = bool(item.marks) and task.done.marks.issuperset(item.marks)
    covering = (each for each in reversed(work.resolutions) if item.marks and each.marks.issuperset(item.marks))
    resolution = next(covering, None)
    return Worked(
        item=item,
        assignee=task.assignee,
        done=done or verdict == "pass" or bool(resolution and resolution.status in MOVES_TO),
        follow_up=task.follow_up,
        held=verdict == "flag",
        notes=work.notes,
        work_version=work.version,
        resolution=resolution,
    )


def standing_review(work: Work, marks: tuple[int, ...], payer_id: str, ledger_state: LedgerState) -> Review | None:
    """The last review, if it was of this content."""
    return work.review if work.review and _covers_content(work.review.seen, marks, payer_id, ledger_state) else None


def standing_reviews(stores: Stores, records: Sequence[Record]) -> dict[int, Review]:
    """By record key, for those whose present content has one. Its verdict is "pass" to send, or "flag" to hold."""
    if not (records := _may_be_reviewed(stores, records)):
        return {}
    episodes, ledger_state = episodes_by_record(stores, records), stores.log.ledger_state()
    works = read_work(stores, [episodes[x.key].keys if x.key in episodes else (x.key,) for x in records])
    return {
        record.key: review
        for record, work in zip(records, works)
        if work.review
        and (review := standing_review(work, content_marks(record.claim), record.claim.payer_id, ledger_state))
    }


def index_review(stores: Stores, claim: Claim) -> None:
    """Call it before storing a review of this content."""
    document = reviewed_document(first_mark(claim), org=claim.provider_org_id, patient_id=claim.patient_id)
    stores.patient_documents.put(REVIEWED, [document])


def _may_be_reviewed(stores: Stores, records: Sequence[Record]) -> Sequence[Record]:
    """Few claims have a review, and finding a claim's episode is slow. Forgetting sweeps what names no patient."""
    if pending(stores):
        return records
    marks = [first_mark(record.claim) for record in records]
    reviewed = stores.patient_documents.get(REVIEWED, marks)
    return [x for x, mark in zip(records, marks) if mark in reviewed or x.patient == x.identity]


def worked_episodes(
    stores: Stores,
    patients: Collection[int],
    records: Sequence[Record] | None = None,
    *,
    unwanted: Set[int] = frozenset(),
) -> tuple[set[int], list[Episode]]:
    """As `episodes_touched`, with people's write-offs, patient bills and appeal results in the balances."""
    whole, episodes = episodes_touched(stores.log, patients, records, unwanted=unwanted)
    unsettled = [at for at, episode in enumerate(episodes) if episode.state in OPEN and episode.sent]
    for at, work in zip(unsettled, read_work(stores, [episodes[at].keys for at in unsettled])):
        if work.resolutions:
            episodes[at] = resolved(episodes[at], work.resolutions)
    return whole, episodes


def episodes_by_record(stores: Stores, records: Collection[Record]) -> dict[int, Episode]:
    _, episodes = worked_episodes(stores, {record.patient for record in records})
    return {record.key: episode for episode in episodes for record in episode.records}


def change_work(stores: Stores, episode: Episode, change: Callable[[Work], Work]) -> Work:
    """`change` may run more than once, and may raise to leave all as it was."""
    others = _stored(stores, episode.keys)
    home = min(others, default=episode.key)  # every writer picks the same one
    record = next(x for x in episode.records if home in (x.key, *x.other_keys))
    others.pop(home, None)

    def changed(_: int, stored: PatientDocument | None) -> PatientDocument:
        old = _merged(others | {home: work_in(stored)} if stored else others)
        new = replace(change(old), claim_id=record.claim.claim_id, version=old.version + 1, changed=now())
        return document_of(home, record, replace(new, includes={key: x.version for key, x in others.items()}))

    return work_in(stores.patient_documents.update(KIND, [home], changed)[home])


def carry_over(stores: Stores, listed: Sequence[Item], episodes: Sequence[Episode]) -> None:
    """Move work whose claim has gone, as when its file was withdrawn, to what is left of its episode."""
    current = {key: episode for episode in episodes for key in episode.keys} if listed else {}
    heirs: dict[int, Episode] = {}
    for item in listed:
        if heir := next((current[key] for key in item.episode_keys if key in current), None):
            heirs.update((key, heir) for key in item.episode_keys if key not in current)
    for key, document in stores.patient_documents.get(KIND, heirs).items() if heirs else ():
        whose = Claim(claim_id="", provider_org_id=document.org, patient_id=document.patient_id)
        if not (stores.log.ledger_state().forgets(whose) or _has_claim(stores, document)):
            change_work(stores, heirs[key], partial(_joined, work_in(document)))
            stores.patient_documents.update(KIND, [key], lambda key, stored: None)


def remove_orphans(stores: Stores) -> None:
    """For forgetting: work lasts as long as the claim that it is stored under."""
    documents = [document for kind, document in stores.patient_documents.scan() if kind == KIND]
    for start in range(0, len(documents), AT_ONCE):
        some = {document.patient: document for document in documents[start : start + AT_ONCE]}
        doubtful = some.keys() - {record.key for record in stores.log.get(some)}
        gone = [key for key in doubtful if not _has_claim(stores, some[key])]
        stores.patient_documents.update(KIND, gone, lambda key, stored: None)


def _has_claim(stores: Stores, document: PatientDocument) -> bool:
    return any(document.patient in (x.key, *x.other_keys) for x in stores.log.find(work_in(document).claim_id))


def _joined(one: Work, other: Work) -> Work:
    return _merged({0: one, 1: other}) if other.version else one


def _covers_content(seen: Seen, marks: tuple[int, ...], payer_id: str, ledger_state: LedgerState) -> bool:
    same = bool(marks) and (seen.marks.issuperset(marks) or whatever_else(marks) in seen.marks)
    return same and payer_id in map(ledger_state.payer, seen.payers)


def _stored(stores: Stores, keys: Collection[int]) -> dict[int, Work]:
    return {key: work_in(document) for key, document in stores.patient_documents.get(KIND, keys).items()}


def _merged(found: Mapping[int, Work]) -> Work:
    """Two claims that were worked apart may turn out to be one episode. Where they differ, the later word wins."""
    included = {pair for work in found.values() for pair in work.includes.items()}
    works = [work for key, work in found.items() if (key, work.version) not in included]
    if len(works) < 2:
        return works[0] if works else _NONE
    works.sort(key=lambda work: work.changed or now(), reverse=True)
    return Work(
        version=sum(work.version for work in works),
        claim=_merged_task([work.claim for work in works]),
        underpayment=_merged_task([work.underpayment for work in works]),
        review=next((work.review for work in works if work.review), None),
        appeal_draft=next((x.appeal_draft for x in works if x.appeal_draft.revision), _NONE.appeal_draft),
        notes=tuple(sorted({note for work in works for note in work.notes}, key=lambda note: note.at)),
        resolutions=tuple(sorted({x for work in works for x in work.resolutions}, key=lambda each: each.at)),
    )


def _merged_task(tasks: list[Task]) -> Task:
    marks, payers = (frozenset().union(*sets) for sets in zip(*(astuple(task.done) for task in tasks)))
    return Task(
        assignee=next((task.assignee for task in tasks if task.assignee), ""),
        follow_up=next((task.follow_up for task in tasks if task.follow_up), None),
        done=Seen(marks=marks, payers=payers),
    )
