"""A row of the worklist, as a page, an export or a program gets it."""

from datetime import date

from msgspec import Struct

from precedent.claims.meaning import CodeMeaning, explain
from precedent.engine.decision import Decision
from precedent.service.costs.underpaid import comparison
from precedent.service.worklist.deadlines import Deadline
from precedent.service.worklist.items import TAKEN_BACK
from precedent.service.worklist.work import Worked
from precedent.stores.work import Note
from precedent.stores.worklist import BEFORE, NO_RESPONSE, REJECTED, UNDERPAID, Item


class Entry(Struct, omit_defaults=True, kw_only=True):
    ref: str
    version: str  # send it back with a change, which is then refused if the claim or its work has changed since
    claim_id: str
    provider_org_id: str
    payer_id: str
    procedure_codes: list[str]
    queue: str
    reason: str
    status: str
    deadline: date
    deadline_to: str  # "file" or "appeal"
    deadline_assumed: bool  # nobody has entered this payer's limit
    deadline_source: str
    days_left: int
    assignee: str | None
    done: bool
    held: bool = False
    follow_up: date | None = None
    work_status: str | None = None  # such as "appealed"
    last_note: Note | None = None
    payer_name: str | None = None
    organization_name: str | None = None
    patient_name: str | None = None
    service_date: date | None = None
    explanation: str | None = None
    next_step: str | None = None
    team: str | None = None
    # Before submission.
    expected_loss: float | None = None
    final_denial_probability: float | None = None
    recommendation: str | None = None
    # After a denial or a rejection.
    codes: list[str] | None = None  # as the payer sent them, such as "CO-16, N382": each set once, most money first
    code_meanings: list[CodeMeaning] | None = None
    remedy: str | None = None
    # After a denial or a rejection, or with no response.
    expected_allowed: float | None = None  # if it is paid in the end; the charge, where there is no estimate
    denied_on: date | None = None
    denied_amount: float | None = None  # in charges, as are `rejected_amount` and `awaiting_amount`
    taken_back: float | None = None
    appeal_odds: float | None = None
    expected_recovery: float | None = None
    rejected_on: date | None = None
    rejected_amount: float | None = None
    waiting_since: date | None = None
    awaiting_amount: float | None = None
    usual_days: int | None = None  # after which this payer's claims are listed
    # After an underpayment. These are of the underpaid lines alone.
    paid_on: date | None = None
    allowed_amount: float | None = None
    normal_amount: float | None = None
    shortfall: float | None = None
    comparisons: list[str] | None = None  # one for each line


def entry_of(
    worked: Worked,
    *,
    queue: str,
    team: str | None,
    deadline: Deadline,
    today: date,
    decision: Decision | None,
    odds: float,
    usual_days: int,
) -> Entry:
    item = worked.item
    entry = Entry(
        ref=str(item.key),
        version=worked.version,
        claim_id=item.claim_id,
        provider_org_id=item.org,
        payer_id=item.payer_id,
        procedure_codes=item.codes.split(),
        queue=queue,
        reason=item.reason,
        status=worked.status,
        deadline=deadline.day,
        deadline_to="file" if deadline.to_file else "appeal",
        deadline_assumed=deadline.rule.assumed,
        deadline_source=deadline.rule.source,
        days_left=(deadline.day - today).days,
        assignee=worked.assignee or None,
        done=worked.done,
        held=worked.held,
        follow_up=worked.follow_up,
        work_status=worked.resolution.status if worked.resolution else None,
        last_note=worked.notes[-1] if worked.notes else None,
        payer_name=item.payer_name or None,
        organization_name=item.organization_name or None,
        patient_name=item.patient_name or None,
        service_date=item.service_date,
        team=team,
    )
    if item.queue == BEFORE:
        _add_decision(entry, item, decision)
    elif item.queue == UNDERPAID:
        _add_shortfall(entry, item)
    elif item.queue == NO_RESPONSE:
        _add_wait(entry, item, today, usual_days)
    else:
        _add_failure(entry, item, odds)
    if entry.next_step and entry.days_left < 0 and deadline.to_file and item.queue != BEFORE and not worked.resolution:
        passed = "may have" if deadline.rule.assumed else "has"
        entry.next_step += f" The filing limit {passed} passed: ask for an exception, with proof of sending."
    return entry


def _add_decision(entry: Entry, item: Item, decision: Decision | None) -> None:
    entry.expected_loss, entry.recommendation = item.cents / 100, entry.status
    if decision:
        entry.final_denial_probability, entry.explanation = decision.final_denial_probability, decision.explanation
        steps = [each.next_step for each in decision.findings] + [x.next_step for x in decision.top_denial_reasons]
        entry.next_step = next(iter(steps), None)


def _add_shortfall(entry: Entry, item: Item) -> None:
    entry.paid_on, entry.shortfall = item.since, item.cents / 100
    entry.allowed_amount = sum(line.allowed for line in item.short_lines) / 100
    entry.normal_amount = sum(line.normal for line in item.short_lines) / 100
    entry.comparisons = [f"{line.code}: {comparison(line)}" for line in item.short_lines]


def _add_wait(entry: Entry, item: Item, today: date, usual_days: int) -> None:
    entry.waiting_since, entry.usual_days = item.since, usual_days
    entry.awaiting_amount, entry.expected_allowed = item.open_cents / 100, item.cents / 100
    entry.explanation = f"No decision in {(today - item.since).days:,} days. One is expected within {usual_days}."
    entry.next_step = "Check its status with the payer. If they do not have it, send it again."


def _add_failure(entry: Entry, item: Item, odds: float) -> None:
    entry.expected_allowed = item.cents / 100
    if item.queue == REJECTED:
        entry.rejected_on, entry.rejected_amount = item.since, item.open_cents / 100
    else:
        entry.denied_on, entry.denied_amount = item.since, item.open_cents / 100
        entry.appeal_odds, entry.expected_recovery = odds, round(entry.expected_allowed * odds, 2)
        entry.taken_back = item.taken_back_cents / 100 or None
    if meanings := [explain(outcome) for outcome in item.outcomes]:
        entry.codes = [each.codes for each in meanings if each.codes]
        entry.code_meanings = list(dict.fromkeys(code for each in meanings for code in each.details))
        entry.explanation, entry.next_step, entry.remedy = (
            meanings[0].summary,
            meanings[0].next_step,
            meanings[0].remedy,
        )
    elif item.status == TAKEN_BACK:
        entry.explanation = f"The payer took back ${item.taken_back_cents / 100:,.2f}, and has not paid it again."
        entry.next_step = (
            "Find the payer's notice, or ask why. Then appeal, correct the claim, or bill the right payer."
        )
        entry.remedy = "appeal"
