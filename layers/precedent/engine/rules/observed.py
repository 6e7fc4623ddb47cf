"""The recent lines that rules are learned from, each with its facts, its scopes and how it ended."""

from collections.abc import Callable, Collection, Container, Iterable, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cache
from itertools import groupby
from operator import attrgetter

import msgspec
import numpy as np
from msgspec import Struct
from xxhash import xxh3_64_intdigest, xxh32_intdigest

from precedent.claims import elements
from precedent.claims.claim import Outcome
from precedent.claims.meaning import elements_of, explain
from precedent.claims.record import Record
from precedent.edits.finding import Checked
from precedent.engine.columns import Columns, concatenate
from precedent.engine.features.fields import AT, NUMBER
from precedent.engine.features.line_columns import NEVER, OPEN, PAID, Lines, claim_of
from precedent.engine.features.lines import encode, hash_text
from precedent.engine.rules.facts import PARTS, Fact, FactReader, Facts
from precedent.engine.rules.window import Places, making_room, newest_in_order
from precedent.engine.table import Array, among, distinct, locate

# What a rule may be limited to.
SCOPES = ("form", "place", "initial", "section", "family", "code", "first_chapter", "modifiers")
# What may explain failures with no element at fault. No rule is limited to these: the cohorts count them.
RIVALS = ("first_category", "provider")

Checker = Callable[[Sequence[Record]], list[Checked]]


class Signature(Struct, frozen=True, array_like=True):
    """How a payer put a failure. One rule nearly always gives the same one."""

    reason: str
    codes: str
    rejected: bool
    points_at: tuple[str, ...]  # the elements that its codes name


class Observed(Columns):
    """By line. A claim's lines are adjacent."""

    key: Array
    lead: Array
    position: Array
    claim_lines: Array  # how many its claim has
    patient: Array
    digest: Array  # of all that the rest of the row depends on
    org: Array
    payer: Array
    plan: Array
    day: Array
    accepted: Array  # the day on which it was acknowledged and not turned back
    decided: Array
    outcome: Array
    signature: Array  # of a failure
    billed: Array
    delay: Array  # days from the service to the claim
    authorized: Array
    scopes: Array  # line × SCOPES and RIVALS
    facts: Array  # line × the names of sets: its claim's PARTS, its own, and its findings


class FactSets(Columns):
    """A row for each member of each set, sorted. Most lines share their set with many others."""

    name: Array
    fact: Array


@dataclass
class RuleHistory:
    lines: Observed
    sets: FactSets
    vocabulary: dict[int, str]  # the text behind each fact, signature, scope and payer

    @staticmethod
    def joined(parts: Iterable["RuleHistory"], leaving_out: Array | None = None) -> "RuleHistory":
        """The newest lines of each payer, in an order that does not depend on how they came.

        `leaving_out` are rows of the first part.
        """
        parts = list(parts)
        rows = newest_in_order(concatenate(Places.of(x.lines) for x in parts), leaving_out)
        columns = {name: [vars(part.lines)[name] for part in parts] for name in vars(parts[0].lines)}
        lines = Observed(**{name: np.concatenate(pieces).take(rows, 0) for name, pieces in columns.items()})
        sets = concatenate(x.sets for x in parts)
        used = among(sets.name, _values_in(lines.facts))
        _, once = np.unique((sets.name.astype(np.uint64) << 32 | sets.fact)[used], return_index=True)
        sets = sets.take(np.flatnonzero(used)[once])
        named = (sets.fact, lines.signature, lines.payer, _values_in(lines.scopes[:, : len(SCOPES)]))
        texts = {number: text for part in parts for number, text in part.vocabulary.items()}
        numbers = distinct(np.concatenate(named)).tolist()
        return RuleHistory(lines, sets, {number: texts[number] for number in numbers if number in texts})

    def updated(
        self,
        patients: Collection[int],
        records: Sequence[Record],
        repeating: Container[int],
        check: Checker,
        *,
        answered_only: bool = False,
    ) -> "RuleHistory | None":
        """With these patients' lines made those of `records`. None if they already are.

        With `answered_only`, a claim that has had no answer is not added.
        """
        now = digests(records)
        theirs = np.flatnonzero(among(self.lines.patient, {*patients, *(record.patient for record in records)}))
        stale = theirs[~among(self.lines.digest[theirs], now.values())]
        unchanged = set(self.lines.digest[theirs].tolist())
        fresh = [record for record in records if record.key in now and now[record.key] not in unchanged]
        fresh = [x for x in fresh if not answered_only or x.claim.has_outcome or _accepted(x) < NEVER]
        stale, fresh = making_room(Places.of(self.lines), stale, fresh)
        if not (fresh or len(stale)):
            return None
        return RuleHistory.joined([self, observe(fresh, now, repeating, check)], leaving_out=stale)

    def take(self, rows: Array) -> "RuleHistory":
        return RuleHistory(self.lines.take(rows), self.sets, self.vocabulary)

    @property
    def answered(self) -> Array:
        """By line: whether its claim has been acknowledged, or has an outcome on any line."""
        claim = claim_of(self.lines)
        return (np.bincount(claim, self.lines.outcome != OPEN) > 0)[claim] | (self.lines.accepted < NEVER)

    @property
    def own_columns(self) -> list[Fact]:
        """That a table has a column of its own, for each such column."""
        facts = map(self.fact, distinct(self.sets.fact).tolist())
        return [fact for fact in facts if fact.kind == "present" and fact.key.startswith(elements.COLUMN)]

    def as_of(self, day: int) -> "RuleHistory":
        """As it was known on the morning of that day."""
        lines = self.lines.take(self.lines.day < day)
        to_come = lines.decided >= day
        lines.outcome[to_come], lines.decided[to_come], lines.signature[to_come] = OPEN, NEVER, 0
        lines.accepted[lines.accepted >= day] = NEVER
        return RuleHistory(lines, self.sets, self.vocabulary)

    def facts(self, lines: Observed, wanted: Array) -> Array:
        """Line × fact: whether it is true of the line or of its claim. `wanted` are sorted."""
        sets = self.sets.take(among(self.sets.fact, wanted))
        names = distinct(sets.name)
        by_set = np.zeros((len(names) + 1, len(wanted)), bool)  # the last row is for a set with none of them
        by_set[names.searchsorted(sets.name), wanted.searchsorted(sets.fact)] = True
        packed, found = np.packbits(by_set, 1), np.zeros((lines.size, -(-len(wanted) // 8)), np.uint8)
        for column in np.ascontiguousarray(lines.facts.T):
            if column.any():
                found |= packed[locate(names, column)]
        return np.unpackbits(found, 1, len(wanted)).view(bool)

    def facts_among(self, lines: Observed) -> Array:
        """Sorted."""
        return distinct(self.sets.fact[among(self.sets.name, distinct(lines.facts.ravel()))])

    def fact(self, number: int) -> Fact:
        return Fact.parse(self.vocabulary[number])

    def signature(self, number: int) -> Signature:
        return _signature(self.vocabulary[number])


def digests(records: Sequence[Record]) -> dict[int, int]:
    """By key, for each record that was sent as a claim. Its findings depend on its patient's earlier claims too.

    What an 835 leaves out was not left off the claim, so a record made from those alone teaches no rule.
    """
    found, packed = {}, msgspec.msgpack.Encoder().encode
    ordered = sorted(records, key=lambda x: (x.patient, x.claim.submitted_date or date.min))
    for _, theirs in groupby(ordered, attrgetter("patient")):
        so_far = 0
        for _, group in groupby(theirs, lambda x: x.claim.submitted_date):
            same_day = list(group)
            for each in same_day:
                so_far ^= xxh3_64_intdigest(packed((each.key, each.voided, each.dated, each.claim, _accepted(each))))
            found.update({x.key: (so_far >> 1) ^ x.key for x in same_day if not x.from_remittances and x.claim.lines})
    return found


def observe(
    records: Sequence[Record], digest: dict[int, int], repeating: Container[int], check: Checker
) -> RuleHistory:
    records = [record for record in records if record.key in digest]
    lines, reader = encode(records), FactReader(repeating)
    claim, vocabulary = claim_of(lines), reader.vocabulary
    sets: dict[int, list[int]] = {}

    @cache
    def named(facts: Facts) -> int:
        members = sorted(set(facts))
        sets[name := xxh32_intdigest(np.array(members, "<u4").data) if members else 0] = members
        return name

    @cache
    def signed(outcome: Outcome) -> int:
        meaning = explain(outcome)
        signature = Signature(meaning.reason, meaning.codes, outcome.status == "rejected", elements_of(outcome))
        text = msgspec.json.encode(signature).decode()
        vocabulary[number := hash_text(text)] = text
        return number

    names: list[int] = []
    signatures = []
    for record, checked in zip(records, check(records), strict=True):
        of_claim = list(map(named, reader.of_claim(record.claim)))
        findings = [(x, reader.note(Fact.of(x.finding))) for x in checked.violations if x.finding.rule != "user_rule"]
        for at, line in enumerate(record.claim.lines):
            found = tuple(
                [fact for each, fact in findings if each.position in (at, None) or each.finding.strikes == "claim"]
            )
            names += (*of_claim, named(reader.of_line(line, record.claim)), named(found))
        signatures += [
            signed(_codes_only(x.outcome)) if x.outcome and x.outcome.status != "paid" else 0
            for x in record.claim.lines
        ]
    vocabulary.update({hash_text(text): text for text in _scope_texts(records)})
    observed = Observed(
        key=lines.key,
        lead=lines.lead,
        position=lines.numbers[:, NUMBER["position"]].astype(np.int16),
        claim_lines=lines.numbers[:, NUMBER["lines"]].astype(np.int16),
        patient=lines.patient,
        digest=np.array([digest[record.key] for record in records], np.int64)[claim],
        org=lines.org,
        payer=lines.fields[:, AT["payer"]].copy(),
        plan=lines.fields[:, AT["plan"]].copy(),
        day=lines.day,
        accepted=np.array(list(map(_accepted, records)), np.int32)[claim],
        decided=lines.decided,
        outcome=lines.outcome,
        signature=np.array(signatures, np.uint32) * (lines.outcome > PAID),
        billed=lines.billed.astype(np.float32),
        delay=lines.numbers[:, NUMBER["delay"]].copy(),
        authorized=lines.fields[:, AT["authorized"]] != 0,
        scopes=scopes_of(records, lines),
        facts=np.array(names, np.uint32).reshape(-1, PARTS + 2),
    )
    of_set = np.repeat(np.array(list(sets), np.uint32), np.array(list(map(len, sets.values())), int))
    members = np.array([fact for each in sets.values() for fact in each], np.uint32)
    return RuleHistory(observed, FactSets(name=of_set, fact=members), vocabulary)


def scopes_of(records: Sequence[Record], lines: Lines) -> Array:
    """Line × SCOPES and RIVALS, each as the hash of its text."""
    claims = [record.claim for record in records]
    own = {
        "form": np.array([hash_text(claim.form) for claim in claims], np.uint32)[claim_of(lines)],
        "initial": np.array([hash_text(x.procedure_code[:1]) for claim in claims for x in claim.lines], np.uint32),
    }
    return np.stack([own[name] if name in own else lines.fields[:, AT[name]] for name in (*SCOPES, *RIVALS)], 1)


def _scope_texts(records: Sequence[Record]) -> set[str]:
    lines = [line for record in records for line in record.claim.lines]
    return {
        *(text for record in records for text in (record.claim.form, record.claim.payer_id)),
        *(code[:length] for code in {line.procedure_code for line in lines} for length in (1, 2, 3, None)),
        *(line.place_of_service for line in lines),
        *(line.diagnosis_codes[0][:1] for line in lines if line.diagnosis_codes),
        *(" ".join(sorted(modifiers)) for modifiers in {line.modifiers for line in lines}),
    }


def _accepted(record: Record) -> int:
    days = [each.day for each in record.answers if each.kind == "acknowledgment" and not each.status]
    return max(days).toordinal() if days else NEVER


def _codes_only(outcome: Outcome) -> Outcome:
    return Outcome(
        status="rejected" if outcome.status == "rejected" else "denied",
        carc=outcome.carc,
        group_code=outcome.group_code,
        remark_codes=outcome.remark_codes,
        status_codes=outcome.status_codes,
        reason=outcome.reason,
    )


@cache
def _signature(text: str) -> Signature:
    return msgspec.json.decode(text, type=Signature)


def _values_in(table: Array) -> Array:
    """Each once."""
    return distinct(np.concatenate([distinct(column) for column in table.T]))
