"""Find what one payer's unexplained failures have in common.

Failures are taken one signature at a time. Every condition is tried within every scope, and is scored in nats by how
much better it predicts them than one rate for all. It becomes a rule only if it clears a bar that rises with the
number of conditions tried, and also beats the best account that needs no element at all: the service, the provider or
the organization alone. That is what keeps a practice's habits, which go with everything that it sends, from passing
for rules. Where the failures' own codes point at the element, both bars are lower.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from math import log

import numpy as np

from precedent.claims.elements.x12 import parse_key
from precedent.claims.reasons import REASONS
from precedent.engine.features.line_columns import NEVER, OPEN, PAID, claim_of
from precedent.engine.rules.facts import NAMED, Fact, is_in_cohorts, source_of, spelled
from precedent.engine.rules.observed import SCOPES, Observed, RuleHistory
from precedent.engine.rules.patterns import Condition, Pattern
from precedent.engine.rules.weighing import MIN_PATIENTS, MIN_RATE, Account, Limits, Weighing
from precedent.engine.table import Array, distinct

MOST_LINES, MOST_FACTS = 20_000, 1500
# In nats. A condition that no code points at pays the log of the number tried as well.
_BAR, _POINTED_BAR, _MARGIN, _POINTED_MARGIN, _NEW_RULE_COST = 6.0, 7.0, 2.0, -6.0, 3.0
_RECENT_DAYS = 150
_ROUNDS, _FINALISTS = 6, 5
_OPENS_A_LOOP = frozenset({"NM1", "SBR", "LIN", "SVD", "LQ", "HL"})


@dataclass
class _Cells:
    """A cell is one value of one dimension. The dimensions are SCOPES, RIVALS and the organization."""

    of_line: Array  # line × dimension
    first: Array  # by dimension, and then one past the last
    value: Array


@dataclass
class _Candidates:
    """Many conditions are met by just the same lines, as a segment's are and its elements'. Those share a column."""

    conditions: list[Condition]
    column: Array  # by condition
    met: Array  # line × column


def find_patterns(history: RuleHistory, lines: Observed, explained: Array, unsafe: set[str]) -> list[Pattern]:
    """`lines` are one payer's, oldest first. `explained` marks those that an edit accounts for.

    `unsafe` are keys that may have been written after the payer's answer.
    """
    first = int(np.flatnonzero(lines.lead[-MOST_LINES:])[0]) + max(lines.size - MOST_LINES, 0)
    search = _Search(history, lines.take(slice(first, None)), explained[first:], unsafe)
    return list(search.patterns()) if search.left.any() and search.conditions else []


class _Search:
    def __init__(self, history: RuleHistory, lines: Observed, explained: Array, unsafe: set[str]) -> None:
        self.history, self.lines, self.claim, self._unsafe = history, lines, claim_of(lines), unsafe
        self.left = (lines.outcome > PAID) & ~explained
        self._weighed: dict[tuple[int, bool], tuple[Array, Array]] = {}

    @cached_property
    def _candidates(self) -> _Candidates:
        """The conditions that some failures meet and some lines do not."""
        known = self.history.facts_among(self.lines)
        if len(known) > MOST_FACTS:
            sample = self.history.facts(self.lines.take(np.flatnonzero(self.left)[-2000:]), known)
            known = np.sort(known[np.argsort(-sample.sum(0), kind="stable")[:MOST_FACTS]])
        facts, ids = self.history.facts(self.lines, known), set(known.tolist())
        parsed = list(map(self.history.fact, known.tolist()))
        count, conditions = dict(zip(known.tolist(), facts.sum(0).tolist())), []
        for fact in parsed:
            if fact.kind != "source" and fact.key not in self._unsafe:
                conditions.append(Condition(fact))
                context = source_of(fact.key) if fact.kind == "present" else Fact("present", fact.key)
                # "Anything but this" needs this to be the usual one.
                if context.id in ids and (fact.kind == "present" or 2 * count[fact.id] > count[context.id]):
                    conditions.append(Condition(context, fact))
        # What a payer asks for may be on none of its claims.
        for name in {x for each in distinct(self.lines.signature[self.left]).tolist() for x in self._points_at(each)}:
            absent = Fact("present", _key_of(name))
            is_seen = any(fact.key.startswith(absent.key) for fact in parsed)
            if not is_seen and not is_in_cohorts(absent.key) and source_of(absent.key).id in ids:
                conditions.append(Condition(source_of(absent.key), absent))
                at = known.searchsorted(absent.id)
                known, facts = np.insert(known, at, absent.id), np.insert(facts, at, False, 1)
        facts, failed, telling, column = np.asfortranarray(facts), np.flatnonzero(self.left), [], []
        columns: dict[bytes, int] = {}
        for condition in conditions:
            met = condition.holds(facts, known)
            if np.count_nonzero(met[failed]) >= MIN_PATIENTS and (condition.false or not met.all()):
                telling.append(condition)
                column.append(columns.setdefault(met.tobytes(), len(columns)))
        order = sorted(range(len(telling)), key=lambda at: _preference(telling[at]))
        by_column = np.frombuffer(b"".join(columns), bool).reshape(-1, self.lines.size)
        return _Candidates([telling[at] for at in order], np.array(column)[order], np.ascontiguousarray(by_column.T))

    @property
    def conditions(self) -> list[Condition]:
        return self._candidates.conditions

    @cached_property
    def _names(self) -> list[str]:
        return ["" if x.subject.kind == "edit" else spelled(x.subject.key) for x in self.conditions]

    @cached_property
    def _cells(self) -> _Cells:
        found = [np.unique(x, return_inverse=True) for x in (*self.lines.scopes.T, self.lines.org)]
        first = np.cumsum([0, *(len(values) for values, _ in found)])
        of_line = np.stack([numbers for _, numbers in found], 1) + first[:-1]
        return _Cells(of_line, first, np.concatenate([values.astype(np.int64) for values, _ in found]))

    def patterns(self) -> Iterator[Pattern]:
        """By signature, and then by reason for payers whose codes vary."""
        lines = self.lines
        for column in (lines.signature, lines.outcome):
            values, counts = np.unique(column[self.left], return_counts=True)
            for value in values[np.argsort(-counts, kind="stable")]:
                group = column == value
                if column is lines.signature or len(distinct(lines.signature[group & self.left])) > 1:
                    yield from self._of_group(group)

    def _of_group(self, group: Array) -> Iterator[Pattern]:
        for is_new in (False, True):
            for _ in range(_ROUNDS):
                failed = group & self.left
                since = self._rise(failed) if is_new and failed.any() else 0
                failed &= self.lines.day >= since
                if len(distinct(self.lines.patient[failed])) < MIN_PATIENTS or (is_new and not since):
                    break
                before = self.left.sum()
                yield from self._round(failed, since)
                if self.left.sum() == before:
                    break

    def _round(self, failed: Array, since: int) -> Iterator[Pattern]:
        """The best account of these failures. Those that it covers are not looked at again."""
        conditions, column, met, lines = self.conditions, self._candidates.column, self._candidates.met, self.lines
        signatures, counts = np.unique(lines.signature[failed], return_counts=True)
        chief = self.history.signature(int(signatures[counts.argmax()]))
        passes, passes_by_cell = self._passes(since, chief.rejected)
        failures = self._weights(failed)
        # A new rule is judged against the rate at which such failures came before it.
        earlier = (lines.day < since) & (lines.outcome != OPEN) & lines.lead
        base = failures.sum() / (failures.sum() + passes.sum() + 20)
        if since:
            before = (earlier & np.isin(lines.signature, signatures) & self.left).sum()
            base = min(base, (before + failures.sum()) / (earlier.sum() + failures.sum() + passes.sum() + 20))
        weighing = Weighing(self._cells.of_line, self._cells.first, failures, passes, base)

        pointed = np.array([_is_pointed_at(name, chief.points_at) for name in self._names])
        cost = np.where(pointed, 0, log(len(conditions)))
        screened, judged = self._screen(weighing, passes_by_cell)[column] - cost, (failures > 0) | (passes > 0)
        bar = np.where(pointed, _POINTED_BAR, _BAR) + _NEW_RULE_COST * bool(since)
        finalists = [at for at in np.argsort(-screened, kind="stable")[:_FINALISTS].tolist() if screened[at] > bar[at]]
        if not finalists:
            return
        rival = cache(lambda: weighing.account(judged, len(self._cells.first) - 1))
        account_of = cache(lambda number: weighing.account(met[:, number] & judged, len(SCOPES)))
        best, most, winner = -1, 0.0, Account(0, [])
        for at in finalists:
            account, meets = account_of(column[at]), met[:, column[at]]
            if account.limits and (worth := account.evidence - cost[at]) > max(bar[at], most + 1e-6):
                scopes, margin = list(map(self._within, account.limits)), _POINTED_MARGIN if pointed[at] else _MARGIN
                contrast = sum(weighing.of(x & meets) - max(weighing.of(x), 0) for x in scopes) - cost[at]
                covered = meets & np.any(scopes, 0)
                if contrast > margin and worth - self._against(rival(), failures, covered) > margin:
                    best, most, winner = at, worth, account
        if best < 0:
            for limits in rival().limits:
                self.left &= ~(failed & self._within(limits))
            return
        for limits in winner.limits:
            inside = met[:, column[best]] & self._within(limits)
            covered = np.isin(self.claim, self.claim[failed & self.left & inside]) & failed
            tried = len(distinct(self.claim[inside & judged]))
            often = len(distinct(self.claim[inside & failed])) >= MIN_RATE * tried
            if often and len(distinct(lines.patient[covered & self.left])) >= MIN_PATIENTS:
                self.left &= ~covered
                texts = [self.history.vocabulary.get(int(self._cells.value[cell]), "") for _, cell in limits]
                scope = tuple(sorted((SCOPES[by], text) for (by, _), text in zip(limits, texts)))
                yield Pattern(conditions[best], scope, REASONS[lines.outcome[covered][0]])

    def _against(self, rival: Account, failures: Array, covered: Array) -> float:
        """The part of a rival's evidence that comes from its scopes that hold these lines' failures."""
        scopes = [failures * self._within(limits) for limits in rival.limits]
        shared = sum(each.sum() for each in scopes if each[covered].sum() >= 0.2 * each.sum())
        return float(rival.evidence * shared / max(sum(each.sum() for each in scopes), 1e-9))

    def _screen(self, weighing: Weighing, passes_by_cell: Array) -> Array:
        """By column of conditions, roughly: its evidence with no scope, or with scopes of one dimension."""
        rows = np.flatnonzero(weighing.failures)
        failures = self._by_cell(rows, weighing.failures[rows])
        cell, condition = np.nonzero((failures > 1) & (failures >= MIN_RATE * (failures + passes_by_cell)))
        dimension = self._cells.first.searchsorted(cell, "right") - 1
        sizes = np.append(np.diff(self._cells.first)[: len(SCOPES)], 1)[dimension]
        gain = weighing.evidence(failures[cell, condition], passes_by_cell[cell, condition]) - np.log(sizes)
        by_dimension = np.zeros((len(SCOPES) + 1, failures.shape[1]))
        np.add.at(by_dimension, (dimension, condition), np.maximum(gain, 0))
        return by_dimension.max(0).round(3)

    def _by_cell(self, rows: Array, weights: Array) -> Array:
        """Cell × column: the sum of these rows' weights. The cells of SCOPES are followed by one for all."""
        from scipy.sparse import csc_array

        unscoped = self._cells.first[len(SCOPES)]
        cells = np.insert(self._cells.of_line[rows, : len(SCOPES)], len(SCOPES), unscoped, 1)
        members = np.repeat(weights.astype(np.float32), cells.shape[1]), cells.ravel()
        shape = unscoped + 1, len(rows)
        matrix = csc_array((*members, np.arange(len(rows) + 1) * cells.shape[1]), shape)
        return np.asarray(matrix @ self._candidates.met[rows].astype(np.float32))

    def _passes(self, since: int, rejected: bool) -> tuple[Array, Array]:
        """The weights of the lines that did not fail this way, and their sums by cell and condition.

        Rejections come back weeks before payments. A claim that was acknowledged is known not to have been rejected.
        """
        if (since, rejected) not in self._weighed:
            lines = self.lines
            passed = (lines.outcome == PAID) | (rejected & (lines.outcome == OPEN) & (lines.accepted < NEVER))
            weights = np.sqrt(self._weights(passed & (lines.day >= since)))  # a paid line says more than its share
            rows = np.flatnonzero(weights)
            self._weighed[since, rejected] = weights, self._by_cell(rows, weights[rows])
        return self._weighed[since, rejected]

    def _weights(self, chosen: Array) -> Array:
        """A claim's lines count for one together. A patient's claims tend to end alike, so they count for less."""
        patient, weights = self._patient[chosen], np.zeros(self.lines.size)
        share = 1 / np.bincount(self.claim[chosen])[self.claim[chosen]]
        weights[chosen] = share / np.sqrt(np.bincount(patient, share)[patient])
        return weights

    @cached_property
    def _patient(self) -> Array:
        return np.unique(self.lines.patient, return_inverse=True)[1]

    def _rise(self, failed: Array) -> int:
        """The recent day from which these failures have come most unusually fast, or 0."""
        sent, days = (
            self.lines.day[self.lines.lead],
            self.lines.day[failed][np.unique(self.claim[failed], return_index=True)[1]],
        )
        recent = distinct(days[days > sent[-1] - _RECENT_DAYS])
        count, share = len(days) - days.searchsorted(recent), 1 - sent.searchsorted(recent) / len(sent)
        rest = len(days) - count
        surprise = count * np.log(count / len(days) / share)
        surprise += rest * np.log(np.maximum(rest, 1e-9) / len(days) / np.maximum(1 - share, 1e-9))
        surprise *= (count > share * len(days)) & (count >= MIN_PATIENTS)
        return int(recent[surprise.argmax()]) if surprise.max(initial=0) > _NEW_RULE_COST else 0

    def _within(self, limits: Limits) -> Array:
        return np.all([np.ones(self.lines.size, bool), *(self._cells.of_line[:, by] == cell for by, cell in limits)], 0)

    def _points_at(self, signature: int) -> tuple[str, ...]:
        return self.history.signature(signature).points_at


def _key_of(spelling: str) -> str:
    """The inverse of `spelled`, for an 837: NM1*IL NM109 is NM1*IL 09, and SBR03 is SBR 03."""
    segment, _, element = spelling.partition(" ")
    if element:
        return f"{segment} {element.removeprefix(segment.partition('*')[0])}"
    tag, position = spelling.partition("-")[0][:-2], spelling[len(spelling.partition("-")[0]) - 2 :]
    return f"{tag} {position}" if "*" not in spelling and len(tag) > 1 else spelling


@lru_cache(maxsize=1 << 16)
def _is_pointed_at(name: str, points_at: tuple[str, ...]) -> bool:
    return bool(name) and any(name.startswith(each) or each.startswith(name) for each in points_at)


def _preference(condition: Condition) -> tuple[object, ...]:
    """Of conditions that fit equally, the first is taken: a named field, then a segment, then an element in one."""
    fact = condition.subject
    parsed = parse_key(fact.key) if fact.kind != "edit" else None
    place = (bool(parsed.position), parsed.tag not in _OPENS_A_LOOP) if parsed else (False, False)
    kind = ("edit", "present", "shape", "value").index(fact.kind)
    return kind, fact.key not in NAMED, place, condition.false is None, fact
