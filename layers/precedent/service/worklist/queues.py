"""The worklist as a caller sees it: their organizations' items, ranked, filtered and paged."""

import heapq
import re
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from functools import cache
from itertools import chain, islice
from typing import Literal

from msgspec import Struct

from precedent.claims.meaning import codes_of, explain
from precedent.claims.problems import PrecedentError
from precedent.claims.reasons import REASONS
from precedent.service import uploads
from precedent.service.auth.callers import Caller, visible_orgs
from precedent.service.limits import entered_limits
from precedent.service.monitoring.archetypes import read_teams
from precedent.service.privacy.audit import now
from precedent.service.reports.totals import Totals
from precedent.service.worklist.deadlines import Deadline, Deadlines
from precedent.service.worklist.entries import Entry, entry_of
from precedent.service.worklist.loads import Cause, Load, Loads, added
from precedent.service.worklist.work import Worked, with_work
from precedent.stores.audit import VIEW, Event
from precedent.stores.interface import Stores
from precedent.stores.worklist import (
    AT_ONCE,
    BEFORE,
    NO_RESPONSE,
    QUEUES,
    REJECTED,
    UNDERPAID,
    Item,
    Narrowing,
    Rank,
    queued,
)

DENIALS = "denied"  # every team's queue at once
EVERY_QUEUE = "all"
SOON = 14  # days
MAX_EXPORT = 10_000  # about as much as one answer through API Gateway can hold
_WHOLE = 1000  # odds are in thousandths, so that a rank is a whole number and a cursor is exact
NO_TEAM = (BEFORE, REJECTED, NO_RESPONSE, UNDERPAID)


@dataclass(frozen=True)
class Wanted:
    queue: str = BEFORE  # or another of QUEUES that is not a reason, a team, DENIALS or EVERY_QUEUE
    payer: str = ""
    reason: str = ""
    status: str = ""
    assignee: str = ""  # a name, "me" or "nobody"
    # "open" leaves out only what is past a deadline that someone entered. "follow_up" is what is due to be followed up.
    due: Literal["", "open", "in_time", "soon", "past", "follow_up"] = ""
    q: str = ""  # part of a claim's number, patient, payer, procedure code, adjustment code or assignee
    done: bool = False  # or corrected or appealed, with its day to follow up still to come
    cause: str = ""  # the codes of its costliest line, as in "CO-16, N382"
    upload: str = ""  # the id of one of your uploads, for the claims that it put on the list


class Page(Struct):
    items: list[Entry]
    next: str | None


class Queues:
    """For one request."""

    def __init__(self, stores: Stores, caller: Caller, totals: Totals, today: date, org: str = "") -> None:
        self._stores, self._caller, self._totals, self._today = stores, caller, totals, today
        self._orgs = visible_orgs(stores, caller, org)
        self._deadlines = cache(lambda org: Deadlines(entered_limits(stores, org)))
        self._flagged_by = cache(lambda upload_id: uploads.flagged(stores, uploads.find(stores, caller, upload_id)))
        self._read: dict[tuple[str, str], list[Item]] = {}  # whole queues, once `loads` has read them
        self._weight = cache(self._weight_of)
        self._usual_days = cache(totals.usual_days)
        self._fitting: dict[Wanted, list[Worked]] = {}  # once `load_of` has found them all
        self._teams = {
            x: f"{team} team" if team in (*NO_TEAM, DENIALS, EVERY_QUEUE) else team
            for x, team in read_teams(stores).items()
        }
        self._shown_in = {queue: self._teams.get(queue, queue) for queue in QUEUES}

    def reasons_in(self, queue: str) -> list[str]:
        if queue not in (names := [*dict.fromkeys(self._shown_in.values()), DENIALS, EVERY_QUEUE]):
            raise PrecedentError(f"queue must be one of {', '.join(names)}.")
        return [
            reason for reason in REASONS if queue in (BEFORE, REJECTED, DENIALS, EVERY_QUEUE, self._shown_in[reason])
        ]

    def page(self, wanted: Wanted, cursor: str = "", limit: int = 50) -> Page:
        found = self._ranked(wanted, _place(cursor) if cursor else None, limit + 1)
        last = self._rank(found[limit - 1].item) if len(found) > limit else None
        return Page(self._shown(found[:limit], "worklist"), f"{-last[0]:x}.{last[1]:x}" if last else None)

    def export(self, wanted: Wanted) -> list[Entry]:
        found = self._ranked(wanted, None, MAX_EXPORT + 1)
        if len(found) > MAX_EXPORT:
            raise PrecedentError(f"An export holds at most {MAX_EXPORT:,} claims. Filter by organization or payer.")
        return self._shown(found, "export")

    def loads(self) -> Loads:
        """It reads every item."""
        stored = {(org, x): list(queued(self._stores.worklist, org, x)) for org in self._orgs for x in QUEUES}
        self._read = {name: list(filter(self.is_listed, items)) for name, items in stored.items()}
        loads = {queue: Load(unlisted=sum(len(stored[org, queue]) for org in self._orgs)) for queue in QUEUES}
        for each in with_work(self._stores, [item for items in self._read.values() for item in items]):
            if not self._is_done(each):
                self._count(each, load := loads[each.item.queue], self._deadline(each.item))
                load.unlisted -= 1
        return loads

    def load_of(self, wanted: Wanted) -> Load:
        """Of all that the filters leave."""
        load = Load()
        self._fitting[wanted] = sorted(self._all_that_fit(wanted), key=lambda each: self._rank(each.item))
        for each in self._fitting[wanted]:
            self._count(each, load, self._deadline(each.item))
        return load

    def causes(self) -> list[Cause]:
        """Of the denials and rejections that are still to do, in no set order."""
        causes: dict[tuple[str, str], Cause] = {}
        for queue in (DENIALS, REJECTED):
            for each in self._all_that_fit(Wanted(queue)):
                item, deadline = each.item, self._deadline(each.item)
                is_open = deadline.rule.assumed or self._is_due(each, "open", deadline)
                if is_open and item.outcomes and (codes := codes_of(item.outcomes[0])):
                    if not (cause := causes.get(key := (item.payer_id, codes))):
                        meaning = explain(item.outcomes[0])
                        cause = causes[key] = Cause(*key, meaning.summary, meaning.next_step)
                    self._count(each, cause.load, deadline)
                    for code in item.codes.split():
                        cause.procedures[code] = cause.procedures.get(code, 0) + 1
        return list(causes.values())

    def by_name(self, loads: Loads) -> Loads:
        denials = added([{DENIALS: loads[reason]} for reason in REASONS if reason in loads])
        everything = added([{EVERY_QUEUE: load} for load in loads.values()])
        return added([loads], self._shown_in) | {DENIALS: Load(), EVERY_QUEUE: Load()} | denials | everything

    def entries(self, found: Sequence[Worked]) -> list[Entry]:
        decisions = self._stores.decisions.get([each.item.key for each in found if each.item.queue == BEFORE])
        return [
            entry_of(
                each,
                queue=self._shown_in[item.queue],
                team=self._teams.get(item.reason),
                deadline=self._deadline(item),
                today=self._today,
                decision=decisions.get(item.key),
                odds=self._weight(item.org, item.queue) / _WHOLE,
                usual_days=self._totals.usual_days(item.org, item.payer_id),
            )
            for each in found
            for item in [each.item]
        ]

    def is_listed(self, item: Item) -> bool:
        """A claim that awaits its answer is no work until its payer's usual time has passed."""
        return item.queue != NO_RESPONSE or (self._today - item.since).days > self._usual_days(item.org, item.payer_id)

    def _queues_of(self, wanted: Wanted) -> list[str]:
        reasons = [reason for reason in self.reasons_in(wanted.queue) if wanted.reason in ("", reason)]
        return (
            [*NO_TEAM, *reasons]
            if wanted.queue == EVERY_QUEUE
            else [wanted.queue]
            if wanted.queue in NO_TEAM
            else reasons
        )

    def _all_that_fit(self, wanted: Wanted) -> list[Worked]:
        """In no set order."""
        return self._that_fit(list(chain.from_iterable(self._streams(wanted, None, AT_ONCE))), wanted)

    def _that_fit(self, items: list[Item], wanted: Wanted) -> list[Worked]:
        """What an item says of itself is tested first, which spares reading the work on it."""
        if wanted.payer or wanted.reason:
            items = [x for x in items if wanted.payer in ("", x.payer_id) and wanted.reason in ("", x.reason)]
        if wanted.cause:
            items = [x for x in items if x.outcomes and codes_of(x.outcomes[0]) == wanted.cause]
        if wanted.upload:
            items = [x for x in items if x.key in self._flagged_by(wanted.upload)]
        if wanted.due == "soon":
            items = [x for x in items if 0 <= (self._deadline(x).day - self._today).days <= SOON]
        found = with_work(self._stores, items)
        if wanted.assignee:
            assignee = self._assignee(wanted)
            found = [each for each in found if each.assignee == assignee]
        return [
            each
            for each in found
            if self._is_done(each) == wanted.done
            and (not wanted.status or wanted.status == each.status)
            and (not wanted.q or wanted.q.strip().casefold() in _searched(each))
            and (not wanted.due or self._is_due(each, wanted.due, self._deadline(each.item)))
        ]

    def _ranked(self, wanted: Wanted, after: Rank | None, count: int) -> list[Worked]:
        if wanted in self._fitting and not after:
            return self._fitting[wanted][:count]
        size = min(count, AT_ONCE if len(self._orgs) == 1 or count > MAX_EXPORT else 8)
        items = heapq.merge(*self._streams(wanted, after, size), key=self._rank)
        found: list[Worked] = []
        size = min(count, AT_ONCE)
        while len(found) < count and (some := list(islice(items, size))):
            found += self._that_fit(some, wanted)
            size = min(size * 4, AT_ONCE)
        return found[:count]

    def _assignee(self, wanted: Wanted) -> str:
        return {"me": self._caller.name, "nobody": ""}.get(wanted.assignee, wanted.assignee)

    def _is_done(self, each: Worked) -> bool:
        return each.done or bool(each.resolution and each.follow_up and each.follow_up > self._today)

    def _count(self, each: Worked, load: Load, deadline: Deadline) -> None:
        item = each.item
        load.claims += 1
        load.worth_cents += item.cents * self._weight(item.org, item.queue) / _WHOLE
        load.open_cents += item.open_cents
        if (deadline.day - self._today).days <= SOON:
            load.soon += self._is_due(each, "soon", deadline)
            load.lapsed += not self._is_due(each, "open", deadline)
        load.payers[item.payer_id] = item.payer_name or load.payers.get(item.payer_id, "")

    def _is_due(self, each: Worked, due: str, deadline: Deadline) -> bool:
        """A claim that has been corrected or appealed has met its deadline."""
        days_left = sys.maxsize if each.resolution else (deadline.day - self._today).days
        match due:
            case "open":
                return days_left >= 0 or deadline.rule.assumed
            case "soon":
                return 0 <= days_left <= SOON
            case "follow_up":
                return each.follow_up is not None and each.follow_up <= self._today
        return (days_left < 0) == (due == "past")

    def _shown(self, found: list[Worked], where: str) -> list[Entry]:
        at, who = now(), self._caller.name
        if items := [each.item for each in found]:
            self._stores.audit.append(
                [Event(at, VIEW, who, x.org, x.key, x.patient, x.claim_id, "", where) for x in items]
            )
        return self.entries(found)

    def _streams(self, wanted: Wanted, after: Rank | None, size: int) -> Iterator[Iterator[Item]]:
        """One for each organization and queue, in order of rank. They may hold items that do not fit."""
        queues, soon = self._queues_of(wanted), (self._today, self._today + timedelta(SOON))
        worked = bool(self._assignee(wanted)) or wanted.done or wanted.due == "follow_up"
        for org in self._orgs:
            starts = self._deadlines(org).starts_ending(*soon) if wanted.due == "soon" else ()
            only = Narrowing(payer_id=wanted.payer, worked=worked, limit_starts=starts)
            yield from (self._items(org, queue, after, size, only) for queue in queues)

    def _items(self, org: str, queue: str, after: Rank | None, size: int, only: Narrowing) -> Iterator[Item]:
        if after:
            cents, over = divmod(after[0], self._weight(org, queue))
            after = (min(cents, 2**63 - 1), -1 if over else after[1])
        elif (org, queue) in self._read:
            return iter(self._read[org, queue])
        items = queued(self._stores.worklist, org, queue, after, size, only)
        return filter(self.is_listed, items) if queue == NO_RESPONSE else items

    def _rank(self, item: Item) -> tuple[int, int]:
        return -item.cents * self._weight(item.org, item.queue), item.identity

    def _weight_of(self, org: str, queue: str) -> int:
        return _WHOLE if queue in NO_TEAM else max(round(self._totals.appeal_odds(org, queue) * _WHOLE), 1)

    def _deadline(self, item: Item) -> Deadline:
        return self._deadlines(item.org).of(item)


def _searched(each: Worked) -> str:
    item = each.item
    codes = [code for x in item.outcomes for code in (f"{x.group_code}-{x.carc}", *x.remark_codes, *x.status_codes)]
    names = (item.claim_id, item.patient_name, item.payer_id, item.payer_name, item.codes, each.assignee)
    return " ".join([*names, *codes]).casefold()


def _place(cursor: str) -> Rank:
    """A cursor is only a place in the ranking, so one that was made up, or borrowed, shows nothing more."""
    if not (match := re.fullmatch(r"([0-9a-f]{1,19})\.([0-7]?[0-9a-f]{1,15})", cursor)):
        raise PrecedentError("cursor is not one that an earlier page gave.")
    return int(match[1], 16), int(match[2], 16)
