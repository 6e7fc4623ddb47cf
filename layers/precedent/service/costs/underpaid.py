"""The worklist's underpayments line by line, most dollars first."""

from collections.abc import Collection
from datetime import date

from msgspec import Struct

from precedent.claims.record import Record
from precedent.monitoring.report import Grid, Report, counted
from precedent.service.costs.shortfalls import stands
from precedent.service.privacy.audit import now
from precedent.service.worklist.work import Worked, with_work
from precedent.stores.audit import Event
from precedent.stores.interface import Stores
from precedent.stores.worklist import UNDERPAID, Cause, Item, ShortLine, queued

CAUTION = "Where no contract is on file, the normal amount is an estimate. Check the contract before you dispute it."
NOT_PRICED = "Institutional claims and anesthesia are not held to a contract or a usual rate. Check those by hand."
CAUSES: dict[Cause, str] = {
    "below_contract": "Below the contract",
    "below_normal": "Below the usual rate",
    "downcoded": "Paid as a lower code",
    "paid_nothing": "Nothing allowed",
    "short_payment": "Paid less than allowed",
}


class Underpaid(Struct):
    ref: str
    claim_id: str
    line_number: int | None
    provider_org_id: str
    payer_id: str
    procedure_code: str
    modifiers: tuple[str, ...]
    units: float
    service_date: date | None
    adjudicated_date: date | None
    allowed_amount: float
    normal_amount: float  # the contract's, or else the payer's usual one, with its P10 and P90
    normal_p10: float
    normal_p90: float
    shortfall: float
    compared_lines: int  # the organization's own paid lines of this payer and code
    comparison: str
    assignee: str | None  # of its claim, on the worklist
    done: bool
    cause: Cause
    basis: str  # of the normal amount: contract, history, medicare or remittance
    paid_as_code: str | None
    billed_amount: float | None
    paid_amount: float | None
    payer_claim_number: str | None
    member_id: str | None


class Underpayments(Struct):
    lines: int
    dollars: float
    items: list[Underpaid]
    next: str | None  # where the next page starts


def listed_items(stores: Stores, orgs: Collection[str] | None) -> list[Item]:
    """`orgs` is None for all."""
    whose = stores.log.ledger_state().every_org() if orgs is None else orgs
    return [item for org in whose for item in queued(stores.worklist, org, UNDERPAID)]


def open_lines(stores: Stores, orgs: Collection[str] | None, *, payer: str, cause: str, who: str) -> list[Underpaid]:
    return [x for x in underpayments(stores, orgs, who=who, payer=payer, cause=cause).items if not x.done]


def underpayments(
    stores: Stores,
    orgs: Collection[str] | None,
    start: int = 0,
    limit: int | None = None,
    *,
    who: str = "",
    payer: str = "",
    cause: str = "",
) -> Underpayments:
    """What is shown goes in the audit trail. Nothing else is changed."""
    items = [x for x in listed_items(stores, orgs) if payer.casefold() in ("", x.payer_id.casefold())]
    found = [(item, line) for item in items for line in item.short_lines if cause in ("", line.cause)]
    found.sort(key=lambda each: (-each[1].cents, each[0].key, each[1].position))
    end, at = len(found) if limit is None else start + limit, now()
    records = {record.key: record for record in stores.log.get({item.key for item, _ in found[start:end]})}
    shown = [(item, line) for item, line in found[start:end] if item.key in records and stands(line, records[item.key])]
    if events := {x.key: Event(at, "list", who, x.org, x.key, x.patient, x.claim_id) for x, _ in shown}:
        stores.audit.append(list(events.values()))
    worked, dollars = with_work(stores, [item for item, _ in shown]), sum(x.cents for _, x in found) / 100
    rows = [_row(each, line, records[item.key]) for each, (item, line) in zip(worked, shown)]
    return Underpayments(len(found), dollars, rows, str(end) if end < len(found) else None)


def comparison(line: ShortLine) -> str:
    allowed, normal, low, high = (f"${cents / 100:,.2f}" for cents in (line.allowed, line.normal, line.low, line.high))
    said = [f"Paid as {line.paid_as}, a lower code."] if line.paid_as else []
    if line.normal > line.allowed:
        behind = f"{counted(line.compared, 'other paid line')} of this code and " if line.compared > 0 else ""
        expected = {
            "contract": f"the contract's {normal}",
            "medicare": f"{normal}, going by Medicare's fees for the two codes",
            "history": f"the normal {normal} ({low} to {high}), going by {behind}"
            "what this payer allows for like services",
        }
        said.append(f"Allowed {allowed}, {1 - line.allowed / line.normal:.0%} below {expected[line.basis]}.")
    if line.unpaid:
        said.append(f"Of the {allowed} allowed, ${line.unpaid / 100:,.2f} was neither paid nor left to the patient.")
    return " ".join(said)


def _row(worked: Worked, short: ShortLine, record: Record) -> Underpaid:
    item = worked.item
    line, outcome = record.claim.lines[short.position], record.current_outcomes[short.position]
    return Underpaid(
        *(str(item.key), item.claim_id, line.line_number, item.org, item.payer_id, short.code, line.modifiers),
        units=line.units or 1,
        service_date=line.service_date,
        adjudicated_date=outcome.adjudicated_date if outcome else None,
        allowed_amount=short.allowed / 100,
        normal_amount=short.normal / 100,
        normal_p10=short.low / 100,
        normal_p90=short.high / 100,
        shortfall=short.cents / 100,
        compared_lines=short.compared,
        comparison=comparison(short),
        assignee=worked.assignee or None,
        done=worked.done,
        cause=short.cause,
        basis=short.basis,
        paid_as_code=short.paid_as or None,
        billed_amount=None if line.billed_cents is None else line.billed_cents / 100,
        paid_amount=outcome.paid_cents / 100 if outcome and outcome.paid_cents is not None else None,
        payer_claim_number=", ".join(record.payer_numbers) or record.claim.payer_claim_number or None,
        member_id=record.claim.member_id or None,
    )


def underpaid_report(found: Underpayments, shown: int) -> Report:
    rows = [
        [
            *(x.claim_id, x.provider_org_id, x.payer_id, x.procedure_code),
            *(f"${amount:,.2f}" for amount in (x.shortfall, x.allowed_amount, x.normal_amount)),
            CAUSES[x.cause],
        ]
        for x in found.items[:shown]
    ]
    if not rows:
        return Report(
            "Underpayments",
            ["No paid line is below its contract, or well below what its payer normally allows.", NOT_PRICED],
        )
    columns = ["Claim", "Organization", "Payer", "Code", "Short by", "Allowed", "Expected", "Cause"]
    summary = f"{counted(found.lines, 'paid line')} fell short by ${found.dollars:,.2f} in all."
    return Report(
        "Underpayments",
        [summary, Grid(columns, rows, f"The largest {len(rows):,}" * (len(rows) < found.lines)), CAUTION, NOT_PRICED],
    )
