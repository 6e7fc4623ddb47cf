"""Write a unit of work's changes, in as few transactions as will hold them, side by side.

A transaction takes 100 items, so a large change is not saved as one. It is cut into moves: the entries under one
number that share a fact or an item. No move loses or doubles a fact, so the log is sound after any of them, and
giving the same claims again does the rest.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from precedent.claims.problems import PrecedentError
from precedent.ledger.facts import LedgerRow
from precedent.ledger.unit_of_work import Changes
from precedent.stores.aws.dynamo import PART_BYTES, TRANSACTION_ITEMS, Conflict, fits_transaction, item
from precedent.stores.aws.journal import Journal
from precedent.stores.aws.repository import (
    ITEM,
    NUMBER,
    PATIENT,
    DynamoRepository,
    item_key_of,
    item_keys_in,
    marks_of,
    named,
)
from precedent.stores.aws.retrying import at_once, pieces, tries
from precedent.stores.aws.rows import ABSENT, new_stamp

T = TypeVar("T")

TOO_LARGE = (
    "A claim's history is too large to store: over 3 MB compressed, over 30 waiting remittances, "
    "or a claim number or patient id that 100,000 claims share."
)
_ROOM = TRANSACTION_ITEMS - 1  # the journal takes one


@dataclass
class _Move:
    number: int
    contents: dict[int, tuple[list[LedgerRow], list[LedgerRow]]]  # what each held, and what it will

    def __post_init__(self) -> None:
        were, will = ([x for sides in self.contents.values() for x in sides[side]] for side in (0, 1))
        had, has = ({(x.record.patient, x.record.key) for x in side if x.record} for side in (were, will))
        self.patients = {patient for patient, _ in had | has}
        self.relisted = [(*pair, pair in has) for pair in had ^ has]
        old, new = marks_of(were), marks_of(will)
        self.unmarked, self.marked = old - new, new - old
        self.items = 1 + len(self.contents) + len(self.relisted) + len(old ^ new)


def save(repository: DynamoRepository, journal: Journal, changes: Changes) -> None:
    """Raises Conflict if another writer changed one of the numbers, once all else has been saved."""

    def run(lane: list[list[_Move]]) -> bool:
        try:
            for moves in lane:
                _commit(repository, journal, moves)
        except Conflict:
            return False
        return True

    try:
        if not all(at_once(run, _lanes(_moves(repository, changes)))):
            raise Conflict
    finally:
        for patients in pieces(list(changes.left_behind), PART_BYTES // 8):
            repository.marks.transact([journal.noting(patients)])


def _moves(repository: DynamoRepository, changes: Changes) -> list[_Move]:
    heads = ((item_key_of(entry), repository.heads[entry.number][1]) for entry in changes.added)
    repository.load({item_key: head[item_key][1] for item_key, head in heads if item_key in head})
    sided = [(entry, False) for entry in changes.removed] + [(entry, True) for entry in changes.added]
    moves = []
    for group in _linked(sided, lambda x: (item_key_of(x[0]), *((x[0].number, fact.received) for fact in x[0].facts))):
        contents: dict[int, tuple[list[LedgerRow], list[LedgerRow]]] = {}
        for entry, added in group:
            stored = repository.contents.get(item_key := item_key_of(entry), (ABSENT, []))[1]
            after = contents.setdefault(item_key, (stored, list(stored)))[1]
            (after.append if added else after.remove)(entry)
        moves.append(_Move(group[0][0].number, contents))
    return moves


def _lanes(moves: list[_Move]) -> list[list[list[_Move]]]:
    """Lanes of transactions. Moves that write the same row share a lane, so that no lane gets in another's way."""
    lanes: list[list[list[_Move]]] = []
    used = _ROOM
    for group in _linked(moves, lambda move: (move.number, *(patient for patient, _, _ in move.relisted))):
        if used + sum(move.items for move in group) > _ROOM:
            lanes.append([[]])
            used = 0
        for move in group:
            if used and used + move.items > _ROOM:
                lanes[-1].append([])
                used = 0
            lanes[-1][-1].append(move)
            used += move.items
    return lanes


def _commit(repository: DynamoRepository, journal: Journal, moves: Sequence[_Move]) -> None:
    rows, stamp = repository.rows, new_stamp()
    heads = {number: dict(repository.heads[number][1]) for number in {move.number for move in moves}}
    actions: list[dict[str, Any]] = []
    for move in moves:
        for item_key, (_, entries) in move.contents.items():
            actions += rows.change(
                named(ITEM, item_key), repository.contents.get(item_key, (ABSENT,))[0], entries or None, stamp
            )
            if patient_keys := {entry.patient_key for entry in entries}:
                heads[move.number][item_key] = patient_keys.pop() if len(patient_keys) == 1 else 0, stamp
            else:
                del heads[move.number][item_key]
        actions += [repository.marks.deleting(item(*mark)) for mark in move.unmarked]
        actions += [repository.marks.putting(item(*mark)) for mark in move.marked]
    written = {}
    for number, head in heads.items():
        change = rows.change(named(NUMBER, number), repository.heads[number][0], head or None, stamp)
        parts = sum("Put" in action for action in change[1:])
        written[number] = ABSENT._replace(stamp=stamp if head else 0, parts=parts), head
        actions += change
    if patients := {patient for move in moves for patient in move.patients}:
        actions.append(journal.noting(patients))

    for _ in tries("adding to a patient's claims"):
        whole = actions + _relisting(repository, moves, stamp)
        if not fits_transaction(whole):
            if len(moves) == 1:
                raise PrecedentError(TOO_LARGE)
            _commit(repository, journal, moves[: len(moves) // 2])
            _commit(repository, journal, moves[len(moves) // 2 :])
            return
        try:
            rows.table.transact(whole)
        except Conflict as conflict:
            if not all(name.startswith(PATIENT) for name in conflict.args):
                raise
        else:
            repository.heads.update(written)
            return


def _relisting(repository: DynamoRepository, moves: Sequence[_Move], stamp: int) -> list[dict[str, Any]]:
    edits: dict[str, dict[int, bool]] = defaultdict(dict)
    for move in moves:
        for patient, item_key, listed in move.relisted:
            edits[named(PATIENT, patient)][item_key] = listed
    found, actions = repository.rows.read(edits), []
    for name, edit in edits.items():
        row = found.get(name, ABSENT)
        item_keys = [item_key for item_key, listed in (dict.fromkeys(item_keys_in(row), True) | edit).items() if listed]
        actions += repository.rows.change(name, row, item_keys or None, stamp)
        repository.last_lists.note(name, item_keys)
    return actions


def _linked(things: Sequence[T], links_of: Callable[[T], Iterable[Hashable]]) -> list[list[T]]:
    """Grouped so that things with a link in common are together, each group in the order given."""
    leaders = list(range(len(things)))

    def leader(at: int) -> int:
        while leaders[at] != at:
            leaders[at] = leaders[leaders[at]]
            at = leaders[at]
        return at

    first: dict[Hashable, int] = {}
    for at, thing in enumerate(things):
        for link in links_of(thing):
            leaders[leader(at)] = leader(first.setdefault(link, at))
    groups = defaultdict(list)
    for at, thing in enumerate(things):
        groups[leader(at)].append(thing)
    return list(groups.values())
