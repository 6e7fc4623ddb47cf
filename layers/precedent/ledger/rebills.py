"""Which lines, on which claims, bill the same service."""

from collections import defaultdict
from collections.abc import Hashable, Iterable
from datetime import date

from msgspec.structs import replace

from precedent.claims.claim import FAILED, Line
from precedent.claims.record import Record, name_key
from precedent.ledger.facts import last_service_date, number_of
from precedent.ledger.lines import match_lines
from precedent.ledger.service_lines import Attempt

Service = list[Attempt]

LOOK_BACK = 8  # services with one patient, date and code; keeps the work linear when one id is on thousands of claims
_SIDES = (frozenset({"LT", "RT"}), frozenset({"26", "TC"}))
_CODE_FAMILY = 3  # characters
_VISITS = ("992", "993")


def sent_order(record: Record) -> tuple[bool, date, bool, date, int]:
    answered = record.answers[0].day if record.answers else date.max
    return is_secondary(record), _sent_by(record), not record.superseded, answered, record.key


def is_secondary(record: Record) -> bool:
    return bool(record.claim.as_secondary or (record.answers and any(x.as_secondary for x in record.answers)))


def _sent_by(record: Record) -> date:
    """A remittance that gives no date of receipt shows only that its claim was sent by the day of the answer."""
    submitted = record.claim.submitted_date or date.min
    if record.from_remittances and record.answers and submitted == last_service_date(record.claim):
        return record.answers[0].day
    return submitted


class Services:
    """Give it records in `sent_order`."""

    def __init__(self) -> None:
        self.of_record: dict[int, list[Service]] = {}  # by key, a service for each line
        self._latest: dict[Hashable, Record] = {}  # by identity, and by the payer's number
        self._by_code: dict[Hashable, list[Service]] = defaultdict(list)

    def add(self, record: Record, attempts: list[Attempt]) -> list[Record]:
        """Gives the earlier records that it corrects or bills again."""
        claim = record.claim
        found: list[Service | None] = [None] * len(attempts)
        handles = _handles(record)
        original = self._original(record, handles)
        if original:
            self._match_original(record, original, found)
        # By line, the lists of services that have its date and family of codes.
        alike = [[self._by_code[_code_key(handle, line)] for handle in handles] for line in claim.lines]
        for exact in (True, False):
            for at, attempt in enumerate(attempts):
                if found[at] is None and any(alike[at]) and attempt.line.service_date:
                    found[at] = _billed_before(attempt, alike[at], found, exact=exact)
        earlier = [service[-1].record for service in found if service]
        services = self.of_record[record.key] = [service or [] for service in found]
        for attempt, service, lists in zip(attempts, services, alike):
            service.append(attempt)
            for each in lists:
                each.append(service)
        self._latest[record.identity] = self._latest[_claim_key(record, handles)] = record
        for number in record.payer_numbers:
            self._latest[claim.provider_org_id, claim.payer_id, number] = record
        return [original, *earlier] if original else earlier

    def _original(self, record: Record, handles: list[Hashable]) -> Record | None:
        claim = record.claim
        if earlier := self._latest.get(record.identity) or self._latest.get(_claim_key(record, handles)):
            return earlier
        if claim.kind != "replacement":
            return None
        named = self._latest.get((claim.provider_org_id, claim.payer_id, claim.payer_claim_number))
        return named if named and not set(_handles(named)).isdisjoint(handles) else None

    def _match_original(self, record: Record, original: Record, found: list[Service | None]) -> None:
        services, lines = self.of_record[original.key], record.claim.lines
        replaces = record.claim.kind == "replacement"
        for at, index in enumerate(match_lines(original.claim.lines, lines)):
            if index is not None and not any(services[index] is taken for taken in found):
                found[at] = services[index]
        left = [service for service in services if not any(service is taken for taken in found)]
        # A line that failed and is gone, beside a new one for the same day, was given another code.
        for at, line in enumerate(lines):
            fits = (x for x in left if replaces or (_failed(x[-1]) and x[-1].line.service_date == line.service_date))
            if found[at] is None and (service := next(fits, None)):
                found[at] = service
                left = [x for x in left if x is not service]
        rejected = any(outcome and outcome.status == "rejected" for outcome in record.current_outcomes)
        counts = record.sent or any(record.current_outcomes)
        for service in left:
            turned_back = service[-1].status == "rejected" or not service[-1].sent  # so the payer never had this line
            if (replaces and counts and not rejected) or (turned_back and (counts or not service[-1].sent)):
                service[-1] = replace(service[-1], withdrawn=True)


def may_be_linked(records: Iterable[Record]) -> set[int]:
    """The keys of all that `Services` could link to another of these, and of some more. It is far quicker."""
    first_with: dict[Hashable, int] = {}
    linked: set[int] = set()
    for record in records:
        key, claim, handles = record.key, record.claim, _handles(record)
        days = {line.service_date for line in claim.lines}
        marks: list[Hashable] = [handles[1], *[(handle, day) for handle in handles for day in days]]
        marks += record.payer_numbers
        if claim.kind == "replacement":
            marks.append(claim.payer_claim_number)
        for mark in marks:
            if (first := first_with.setdefault(mark, key)) != key:
                linked.update((first, key))
    return linked


def _billed_before(
    attempt: Attempt, alike: list[list[Service]], taken: list[Service | None], *, exact: bool
) -> Service | None:
    fits = [
        service
        for services in alike
        for service in reversed(services[-LOOK_BACK:])
        if (service[-1].line.procedure_code == attempt.line.procedure_code) == exact
        and _is_billed_again(service, attempt)
        and _is_same_patient(service[-1], attempt)
        and not any(service is each for each in taken)
    ]
    return max(fits, key=lambda service: _likeness(service[-1], attempt), default=None)


def _handles(record: Record) -> list[Hashable]:
    """The ways to know a patient's claim again: by member id, by claim number, and by name."""
    claim = record.claim
    handles: list[Hashable] = [record.patient, (claim.provider_org_id, number_of(claim.claim_id))]
    return [*handles, name] if (name := name_key(claim)) else handles


def _claim_key(record: Record, handles: list[Hashable]) -> Hashable:
    """A claim's identity with its patient known by name, which a corrected member id leaves as it is."""
    _, number, *name = handles
    return (number, *name, record.claim.payer_id, record.claim.first_service_date) if name else record.identity


def _code_key(handle: Hashable, line: Line) -> Hashable:
    return handle, line.service_date, line.procedure_code[:_CODE_FAMILY]


def _failed(attempt: Attempt) -> bool:
    return attempt.status in FAILED or bool(attempt.taken_back_cents) or attempt.withdrawn


def _failed_before(earlier: Attempt, later: Attempt) -> bool:
    """A biller may learn of a denial from the payer's portal, so the first answer counts and not the latest."""
    first = earlier.line.outcome or earlier.outcome
    answered = first.adjudicated_date if first else None
    return _failed(earlier) and (answered or date.min) <= _sent_by(later.record)


def _is_same_patient(earlier: Attempt, later: Attempt) -> bool:
    one, other = earlier.record.claim, later.record.claim
    same_name, born = _agree(name_key(one), name_key(other)), _agree(one.birth_date, other.birth_date)
    same_number = number_of(one.claim_id) == number_of(other.claim_id)
    if earlier.record.patient == later.record.patient:  # a family may share one member id
        return same_number or _failed_before(earlier, later) or not (same_name is False or born is False)
    if same_name:
        return same_number or born is not False
    # Only the claim number is shared, and numbers get reused.
    sent_again = later.as_secondary or other.kind == "replacement" or _failed_before(earlier, later)
    same_charge = earlier.line.billed_cents == later.line.billed_cents
    return same_number and sent_again and same_charge and bool(born or (same_name is None and born is None))


def _agree(one: object, other: object) -> bool | None:
    return one == other if one and other else None


def _is_billed_again(service: Service, later: Attempt) -> bool:
    earlier = service[-1]
    one, other = earlier.line, later.line
    if _agree(earlier.record.claim.form, later.record.claim.form) is False:  # the facility's fee and the physician's
        return False
    if one.procedure_code != other.procedure_code:
        # A visit may be billed again at another level. Two tests of one family may both have been done.
        return other.procedure_code.startswith(_VISITS) and _failed_before(earlier, later) and not earlier.is_paid
    if any(_agree(side.intersection(one.modifiers), side.intersection(other.modifiers)) is False for side in _SIDES):
        return False
    if later.as_secondary != earlier.as_secondary or _failed_before(earlier, later) or earlier.withdrawn:
        return True
    if later.is_paid and any(x.is_paid and x.as_secondary == later.as_secondary for x in service):
        return later.as_secondary and earlier.record.claim.payer_id != later.record.claim.payer_id  # else done twice
    repeated = one.modifiers == other.modifiers or earlier.record.from_remittances or later.record.from_remittances
    return (repeated or _failed(earlier)) and _agree(one.provider_npi, other.provider_npi) is not False


def _likeness(earlier: Attempt, later: Attempt) -> tuple[bool, ...]:
    one, other = earlier.line, later.line
    return (
        number_of(earlier.record.claim.claim_id) == number_of(later.record.claim.claim_id),
        one.modifiers == other.modifiers,
        _failed(earlier) != later.as_secondary,
        one.billed_cents == other.billed_cents,
    )
