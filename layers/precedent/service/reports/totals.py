"""Totals by organization, payer, month and reason, kept up to date with the log so that a page only adds them up.

One artifact holds the rows, which only the writer reads, and another their sums. The worklist's items and the month-end
reports' rows follow in the same pass over the same episodes.
"""

from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache, partial

import msgspec
import numpy as np

from precedent.claims.problems import Damaged
from precedent.claims.reasons import REASONS
from precedent.claims.record import Record, key_of
from precedent.engine.table import Array, Table, among, distinct, stack
from precedent.ledger.episodes import Episode
from precedent.service.news import PATIENTS_AT_ONCE, News
from precedent.service.reports import paged_totals
from precedent.service.reports.line_store import LineChanges, Replaced, artifact_name
from precedent.service.reports.position import position_reached, set_position
from precedent.service.reports.rows import NO_REASON, digest_of, rows_of
from precedent.service.reports.sums import merged_sums, summed, usual_waits
from precedent.service.worklist.listing import list_episodes
from precedent.service.worklist.work import worked_episodes
from precedent.stores.interface import Stores
from precedent.stores.pages import Ranged, is_large

FIRST_WAIT = 45  # days, until a payer has answered enough of an organization's claims
_PRIOR_APPEALS = 20  # an organization's odds are drawn toward half, as if by this many appeals
_REMEMBERED = 256  # sets of organizations
_ROWS, _TOTALS = "overview-claims", "overview-totals-"
_UNFINISHED = ("overview", "unfinished")


class _Head(msgspec.Struct):
    payers: list[str]
    payer_names: dict[int, dict[str, str]] = {}  # by organization, since each may write a payer's name its own way
    waits: dict[int, dict[str, int]] = {}  # by organization and payer
    org_names: dict[str, str] = {}


@dataclass
class Totals:
    """A row of MEASURES for each organization, payer, month and reason."""

    position: int
    payers: list[str]
    sums: Table
    payer_names: dict[int, dict[str, str]] = field(default_factory=dict)
    waits: dict[int, dict[str, int]] = field(default_factory=dict)
    org_names: dict[str, str] = field(default_factory=dict)

    def of(self, orgs: Collection[str]) -> "Totals":
        """Several organizations' rows may be merged."""
        keys = frozenset(map(key_of, orgs))
        return self._everyone if keys >= self._orgs else self._of_some(keys)

    @cached_property
    def _of_some(self) -> Callable[[frozenset[int]], "Totals"]:
        """Remembered, so that an organization's page does not go through every other's rows."""
        position, payers, sums_of, payer_names = self.position, self.payers, self._sums_reader(), self.payer_names

        @lru_cache(_REMEMBERED)
        def of(keys: frozenset[int]) -> Totals:
            names = {org: payer_names[org] for org in sorted(keys) if org in payer_names}
            return Totals(position, payers, sums_of(keys), names)

        return of

    def _sums_reader(self) -> Callable[[frozenset[int]], Table]:
        sums = self.sums
        return lambda keys: sums.take(np.flatnonzero(among(sums["org"], keys)))

    def of_payer(self, payer: str) -> "Totals":
        at = self.payers.index(payer) if payer in self.payers else -1
        return replace(self, sums=self.sums.take(self.sums["payer"] == at))

    def billed_payers(self) -> list[str]:
        return [self.payers[at] for at in distinct(self.sums["payer"]).tolist()]

    def names(self) -> dict[str, str]:
        """Payers' names, by id."""
        return {payer: name for theirs in self.payer_names.values() for payer, name in theirs.items()}

    def usual_days(self, org: str, payer: str) -> int:
        """After which a claim with no answer is work."""
        return self.waits.get(key_of(org), {}).get(payer, FIRST_WAIT)

    def appeal_odds(self, org: str, reason: str) -> float:
        """The share of the organization's own ended appeals that it won."""
        return self._odds.get((key_of(org), reason), 0.5)

    @cached_property
    def _odds(self) -> dict[tuple[int, str], float]:
        ended = self.sums.take(np.flatnonzero(self.sums["won"] + self.sums["lost"]))
        ended = summed(Table(ended, payer=ended["payer"] * 0, month=ended["month"] * 0))
        odds = (ended["won"] + _PRIOR_APPEALS / 2) / (ended["won"] + ended["lost"] + _PRIOR_APPEALS)
        rows = zip(ended["org"].tolist(), ended["reason"].tolist(), odds.tolist())
        return {(org, REASONS[reason]): each for org, reason, each in rows if reason != NO_REASON}

    @cached_property
    def _orgs(self) -> set[int]:
        return set(distinct(self.sums["org"]).tolist())

    @cached_property
    def _everyone(self) -> "Totals":
        merged = merged_sums(self.sums)
        return Totals(
            self.position, self.payers, merged, {x: y for x, y in self.payer_names.items() if x in self._orgs}
        )


@dataclass(kw_only=True)
class _PagedTotals(Totals):
    """Its own `sums` are everyone's, merged."""

    copy: Ranged

    def appeal_odds(self, org: str, reason: str) -> float:
        return self._of_some(frozenset([key_of(org)])).appeal_odds(org, reason)

    def _sums_reader(self) -> Callable[[frozenset[int]], Table]:
        return partial(paged_totals.sums_of, self.copy)

    @cached_property
    def _orgs(self) -> set[int]:
        return paged_totals.orgs_in(self.copy)


def follow(stores: Stores, news: News) -> None:
    """Bring the worklist and the totals up to date, under the writer's lock. Safe to repeat."""
    reached, position, artifacts = position_reached(stores), news.position, stores.models.artifacts
    if reached is not None and reached >= position:
        return
    afresh = reached is None or _ROWS not in artifacts.names()
    head, old = (_Head([]), rows_of([], {})) if afresh else _read(stores, _ROWS)
    old.setdefault("digest", np.zeros(old.size, np.int64))  # release 0.4.0 kept none
    # A run that was cut off may have left the rows, their sums and the reports' rows out of step with one another.
    in_step = not afresh and not stores.documents.get(*_UNFINISHED)
    stores.documents.put(*_UNFINISHED, b"1")
    changes = _Changes(stores, head, old if in_step else old.take(slice(0)))
    for patients, records, _ in news.since(0 if afresh else reached or 0, answered_only=not afresh):
        changes.redo(patients, records)
    # Those who shared an episode with one of them, and no longer do.
    parted = sorted(set(_sharing(old, changes.done).tolist()) - changes.done)
    for start in range(0, len(parted), PATIENTS_AT_ONCE):
        changes.redo(parted[start : start + PATIENTS_AT_ONCE])

    goes = among(old["patient_key"], changes.done)
    goes[goes] = ~among(old["digest"][goes], changes.unchanged.values())
    rows, payers = stack([old.take(~goes), *changes.added]), list(changes.payers)
    lost_rows = set(distinct(old["org"][goes]).tolist())
    moved = lost_rows.union(*(each["org"].tolist() for each in changes.added))
    sums, waits = _totaled(rows, payers, _sound_totals(stores) if in_step else None, moved)
    orgs = set(distinct(sums["org"]).tolist())
    names = {org: theirs for org, theirs in head.payer_names.items() if org in orgs}
    org_names = {org: said for org, said in head.org_names.items() if key_of(org) in orgs}
    text, name = msgspec.json.encode(_Head(payers, names, waits, org_names)), f"{_TOTALS}{position}"
    replaced = Replaced(_sorted(changes.done), _sorted(changes.unchanged), lost_rows)
    changes.lines.store(stores, replaced, had_rows=set(distinct(old["org"]).tolist()), orgs=orgs)
    artifacts.put(_ROWS, (text, rows))
    written = {name: (text, dict(sums))}
    if stores.models.paging and is_large(written[name]):
        written[paged_name(position)] = paged_totals.paged_copy(text, sums, merged_sums(sums))
    artifacts.put_all(written.items())
    set_position(stores, position)
    stores.documents.remove(*_UNFINISHED)
    for each in artifacts.names():
        if each.startswith(_TOTALS) and each not in written:
            artifacts.remove(each)


class _Changes:
    """Lists patients' episodes afresh, and gathers their new rows. Most of their claims were settled long ago."""

    def __init__(self, stores: Stores, head: _Head, stored: Table) -> None:
        self._stores, self._head, self._stored = stores, head, stored
        self.payers = {payer: at for at, payer in enumerate(head.payers)}
        self.done = set[int]()  # patients
        self.unchanged: dict[int, int] = {}  # by key, the digests of their records whose stored rows stand
        self.added: list[Table] = []
        self.lines = LineChanges()

    def redo(self, patients: Collection[int], records: Sequence[Record] | None = None) -> None:
        unchanged = self._as_stored(patients, records or ())
        whole, episodes = worked_episodes(self._stores, patients, records, unwanted=unchanged.keys())
        list_episodes(self._stores, whole, episodes)
        new = [x for x in episodes if x.records[0].patient not in self.done and not _is_only_scored(x)]
        self.added.append(rows_of(new, self.payers))
        self.lines.add(new)
        self.done.update(whole)
        for record in (record for episode in episodes for record in episode.records):
            unchanged.pop(record.key, None)
            self._note_names(record)
        self.unchanged |= unchanged

    def _as_stored(self, patients: Collection[int], records: Sequence[Record]) -> dict[int, int]:
        stored = set(self._stored["digest"][among(self._stored["patient_key"], patients)].tolist()) - {0}
        sent = (record for record in records if record.sent and record.patient not in self.done) if stored else ()
        return {record.key: digest for record in sent if (digest := digest_of(record)) in stored}

    def _note_names(self, record: Record) -> None:
        claim, head = record.claim, self._head
        if record.sent and claim.payer_name:
            head.payer_names.setdefault(key_of(claim.provider_org_id), {})[claim.payer_id] = claim.payer_name
        if record.sent and claim.organization_name:
            head.org_names[claim.provider_org_id] = claim.organization_name


def _is_only_scored(episode: Episode) -> bool:
    """Then it has no part in any total or report."""
    return not any(record.sent or record.claim.has_outcome for record in episode.records)


def _sound_totals(stores: Stores) -> Totals | None:
    try:
        return read_totals(stores)
    except (Damaged, FileNotFoundError):
        return None


def _totaled(
    rows: Table, payers: list[str], before: Totals | None, moved: set[int]
) -> tuple[Table, dict[int, dict[str, int]]]:
    """The sums, in order of organization, and the usual waits. Only those of the `moved` are worked out again."""
    if before is None:
        sums, waits = summed(rows), usual_waits(rows, payers)
    else:
        theirs = rows.take(among(rows["org"], moved))
        sums = stack([before.sums.take(~among(before.sums["org"], moved)), summed(theirs)])
        waits = {org: days for org, days in before.waits.items() if org not in moved} | usual_waits(theirs, payers)
    return sums.take(sums["org"].argsort(kind="stable")), waits


def _sorted(keys: Collection[int]) -> Array:
    return np.sort(np.fromiter(keys, np.int64, len(keys)))


def start_afresh(stores: Stores) -> None:
    set_position(stores, None)
    follow(stores, News(stores.log))


def read_totals(stores: Stores, last: Totals | None = None) -> Totals:
    """Gives back `last` if it is still current."""
    while (position := position_reached(stores)) is not None:
        if last and last.position == position:
            return last
        try:
            head, sums = _read(stores, f"{_TOTALS}{position}")
            return Totals(position, head.payers, sums, head.payer_names, head.waits, head.org_names)
        except FileNotFoundError:
            if position_reached(stores) == position:  # otherwise the writer has just replaced it
                raise
    return Totals(-1, [], summed(rows_of([], {})))


def totals_to_show(stores: Stores, last: Totals | None) -> Totals:
    """As `read_totals`. In a function, it reads an organization's rows of large totals only when they are asked for."""
    paging = stores.models.paging
    if paging and paging.is_read and (position := position_reached(stores)) is not None:
        if last and last.position == position:
            return last
        with suppress(FileNotFoundError):  # they are not large
            copy = paging.get_ranged(paged_name(position))
            head, sums = msgspec.json.decode(copy.parts[0], type=_Head), paged_totals.everyones_sums(copy)
            return _PagedTotals(position, head.payers, sums, head.payer_names, head.waits, head.org_names, copy=copy)
    return read_totals(stores, last)


def paged_name(position: int) -> str:
    return f"{_TOTALS}pages-{position}"


def artifact_names(position: int) -> tuple[str, str]:
    return _ROWS, f"{_TOTALS}{position}"


def line_artifact_names(stores: Stores) -> list[str]:
    return [artifact_name(org) for org in distinct(_read(stores, _ROWS)[1]["org"]).tolist()]


def comparable_rows(stores: Stores, records: Sequence[Record]) -> Table:
    """As `stored_rows` should have them. `records` are all that their patients have."""
    payers: dict[str, int] = {}
    patients = {record.patient for record in records}
    rows = rows_of(worked_episodes(stores, patients, records)[1], payers)
    return _comparable(rows.take(among(rows["patient_key"], patients)), list(payers))


def stored_rows(stores: Stores) -> tuple[Table, bool]:
    """And whether the totals are their sums."""
    (head, rows), totals = _read(stores, _ROWS), read_totals(stores)
    add_up = all(map(np.array_equal, summed(rows).values(), summed(totals.sums).values()))
    return _comparable(rows, head.payers), add_up and head.payers == totals.payers


def _comparable(rows: Table, payers: list[str]) -> Table:
    wide = Table({name: column.astype(np.int64) for name, column in rows.items() if name != "digest"})
    wide["patient_share"], wide["patient"] = wide["patient"], wide.pop("patient_key")  # as `doctor` names them
    return Table(wide, payer=np.array(list(map(key_of, payers)), np.int64)[rows["payer"]])


def _read(stores: Stores, name: str) -> tuple[_Head, Table]:
    text, arrays = stores.models.artifacts.get(name)
    return msgspec.json.decode(text, type=_Head), Table(arrays)


def _sharing(rows: Table, patients: Collection[int]) -> Array:
    linked = rows.only(("patient_key", "episode")).take(rows["patient_key"] != rows["episode"])
    touched = linked["episode"][among(linked["patient_key"], patients) | among(linked["episode"], patients)]
    return np.concatenate([touched, linked["patient_key"][among(linked["episode"], touched)]])
