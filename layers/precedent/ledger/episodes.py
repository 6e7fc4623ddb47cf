"""Episodes: everything sent and answered for one patient's service at one organization."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence, Set
from datetime import date
from typing import Protocol

from msgspec import Struct
from msgspec.structs import replace

from precedent.claims.claim import PAID
from precedent.claims.record import Answer, Record
from precedent.claims.totals import status_of
from precedent.ledger.balance import OPEN, STATES, Balance, State, total
from precedent.ledger.facts import adjudicated_on
from precedent.ledger.rebills import Service, Services, is_secondary, may_be_linked, sent_order
from precedent.ledger.service_lines import Attempt, ServiceLine, service_line


class Step(Struct, frozen=True, gc=False):
    day: date
    record: Record
    answer: Answer | None  # None for the submission itself


class Episode(Struct, frozen=True, gc=False):
    records: tuple[Record, ...]  # in the order sent, with later payers' last
    lines: tuple[ServiceLine, ...]  # each service once, however often it was billed

    @property
    def key(self) -> int:
        """Its first claim's. Rebills, aliases and repeated files leave it as it is."""
        return self.records[0].key

    @property
    def keys(self) -> list[int]:
        """`key`, then each key that it may have had: an earlier claim, or an 835's own claim, can arrive late.

        No other episode has any of them. Store people's work under `key`, and look for it under all of these.
        """
        return [key for record in self.records for key in (record.key, *record.other_keys)]

    @property
    def org(self) -> str:
        return self.records[0].claim.provider_org_id

    @property
    def patients(self) -> set[int]:
        """More than one where a member id was corrected, or another payer was billed."""
        return {record.patient for record in self.records}

    @property
    def balance(self) -> Balance:
        return self.lines[0].balance if len(self.lines) == 1 else total(line.balance for line in self.lines)

    @property
    def state(self) -> State:
        """The most pressing of its lines' states."""
        states = {line.state for line in self.lines}
        return next((state for state in (*OPEN, *STATES) if state in states), "written_off")

    @property
    def sent(self) -> bool:
        return any(line.deciding.sent for line in self.lines)

    def lines_in(self, state: State) -> list[ServiceLine]:
        return [line for line in self.lines if line.state == state]

    def steps(self) -> list[Step]:
        """Its submissions and answers, oldest first."""
        steps = []
        for record in self.records:
            steps.append(Step(day=record.claim.submitted_date or date.min, record=record, answer=None))
            steps += [Step(day=answer.day, record=record, answer=answer) for answer in _answers_of(record)]
        return sorted(steps, key=lambda step: step.day)


class Log(Protocol):
    def of_patients(self, patients: Collection[int]) -> list[Record]: ...

    def related(self, records: Sequence[Record]) -> list[Record]: ...


def episodes_touched(
    log: Log, patients: Collection[int], records: Sequence[Record] | None = None, *, unwanted: Set[int] = frozenset()
) -> tuple[set[int], list[Episode]]:
    """These patients and the others who share an episode with them; and every episode that any of those has.

    `records` spares a read, if the caller has all of these patients' records already. An episode that is
    nothing but one record with an `unwanted` key may be left out.
    """
    whole = set(patients)
    known = new = list(log.of_patients(whole) if records is None else records)
    while True:
        others = [record for record in log.related(new) if record.patient not in whole]
        episodes = episodes_of([*known, *others], unwanted)
        episodes = [episode for episode in episodes if not whole.isdisjoint(episode.patients)] if others else episodes
        reached = {patient for episode in episodes for patient in episode.patients} - whole if others else set()
        if not reached:
            return whole, episodes
        whole |= reached
        new = known = [*known, *log.of_patients(reached)]


def may_share_an_episode(log: Log, records: Sequence[Record]) -> list[Record]:
    """Of these stored records. Each of the rest is certain to be an episode by itself."""
    if not records:
        return []
    linked = may_be_linked([*log.of_patients({record.patient for record in records}), *log.related(records)])
    return [record for record in records if record.key in linked]


def episodes_of(records: Iterable[Record], unwanted: Set[int] = frozenset()) -> list[Episode]:
    """Each record is in exactly one, unless it is alone and has an `unwanted` key. Their order does not matter."""
    services, records = Services(), list(records)
    linked = may_be_linked(records)
    ordered = sorted((x for x in records if x.key in linked or x.key not in unwanted), key=sent_order)
    leaders: dict[int, int] = {}

    def leader(key: int) -> int:
        while leaders[key] != key:
            leaders[key] = leaders[leaders[key]]
            key = leaders[key]
        return key

    for record in ordered:
        leaders[record.key] = record.key
        if record.key not in linked:
            services.of_record[record.key] = [[attempt] for attempt in _attempts(record)]
            continue
        for earlier in services.add(record, _attempts(record)):
            leaders[leader(record.key)] = leader(earlier.key)
    members = defaultdict(list)
    for record in ordered:
        members[leader(record.key)].append(record)
    return [_episode(group, services.of_record) for group in members.values()]


def _episode(records: list[Record], services: dict[int, list[Service]]) -> Episode:
    distinct = {id(service): service for record in records for service in services[record.key]}
    # A line that was scored and then left off the claim was never billed.
    billed = [x for x in distinct.values() if x[-1].record.voided or not x[-1].withdrawn or any(y.sent for y in x)]
    return Episode(records=tuple(records), lines=tuple(map(service_line, billed)))


def _attempts(record: Record) -> list[Attempt]:
    secondary, outcomes = is_secondary(record), record.current_outcomes
    if record.reversals:
        outcomes = tuple(outcome or reversal for outcome, reversal in zip(outcomes, record.reversals))
    attempts = [
        Attempt(record=record, position=at, outcome=outcome, as_secondary=secondary, withdrawn=record.voided)
        for at, outcome in enumerate(outcomes)
    ]
    recoupments = [answer for answer in record.answers if answer.kind == "recoupment"]
    return _recouped(attempts, recoupments, record) if recoupments else attempts


def _recouped(attempts: list[Attempt], recoupments: list[Answer], record: Record) -> list[Attempt]:
    """A payer that reverses a claim often collects the money later, by a PLB. That is the same money."""
    reversed_cents = -sum(answer.paid_cents for answer in record.answers if answer.status == "reversed")
    left, day = -sum(answer.paid_cents for answer in recoupments) - reversed_cents, recoupments[-1].day
    result = []
    for attempt in attempts:
        outcome = attempt.outcome
        paid_by_then = outcome and outcome.status in PAID and (outcome.adjudicated_date or day) <= day
        cents = min(left, outcome.paid_cents or 0) if outcome and paid_by_then else 0
        result.append(replace(attempt, recouped_cents=cents, recouped_on=day) if cents > 0 else attempt)
        left -= max(cents, 0)
    return result


def _answers_of(record: Record) -> tuple[Answer, ...]:
    """A table gives a claim's outcome on the claim itself."""
    claim = record.claim
    if any(answer.status for answer in record.answers) or not (day := adjudicated_on(claim)):
        return record.answers
    paid = sum(line.outcome.paid_cents or 0 for line in claim.lines if line.outcome)
    return *record.answers, Answer(day=day, kind="remittance", status=status_of(claim), paid_cents=paid)
