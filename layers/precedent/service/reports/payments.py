"""Every check or transfer, tied to the claims that it paid."""

import datetime
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from datetime import date
from decimal import Decimal

from msgspec import Struct, convert

from precedent.claims.check import Check
from precedent.claims.record import Record
from precedent.ledger.state import LedgerState
from precedent.service.checks import checks_of, payees
from precedent.stores.interface import Stores

ADJUSTMENT_LABELS = {
    "50": "late charge",
    "51": "interest penalty",
    "72": "refund acknowledged",
    "AP": "advance payment",
    "B2": "rebate",
    "BN": "bonus",
    "CS": "other adjustment",
    "CT": "capitation",
    "FB": "balance carried forward",
    "IR": "tax withheld",
    "J1": "not reimbursable",
    "L3": "penalty",
    "L6": "interest",
    "LE": "levy",
    "PI": "periodic interim payment",
    "WO": "overpayment recovered",
    "WU": "other recovery",
}


class PaidClaim(Struct):
    claim_id: str
    paid: float  # below zero for a reversal
    ref: str


class Withheld(Struct):
    code: str
    label: str
    amount: float


class CheckRow(Struct, kw_only=True):
    """In dollars. A check balances when `amount` is `claim_payments` less `provider_adjustments`."""

    provider_org_id: str
    payer_id: str
    payer_name: str
    trace_number: str
    date: datetime.date | None  # from Python 3.14 on, a bare `date` would mean this field
    method: str
    amount: float
    claim_payments: float
    provider_adjustments: float  # above zero when withheld
    balanced: bool
    difference: float  # how much more was paid than the claims and adjustments explain


class PaymentRow(CheckRow, kw_only=True):
    untied: float  # of `claim_payments`, what is on no stored claim: it waits, or was rejected or forgotten
    claims: list[PaidClaim]
    adjustments: list[Withheld]


def payments(
    stores: Stores,
    orgs: Collection[str] | None = None,
    *,
    payer: str = "",
    trace: str | None = None,
    since: date | None = None,
    until: date | None = None,
    records: Callable[[Sequence[Check]], Iterable[Record]] | None = None,
) -> list[PaymentRow]:
    """Oldest first, for these organizations or all.

    It reads the whole log, unless `records` can give the claims that the chosen checks may have paid.
    """
    state = stores.log.ledger_state()
    wanted = None if orgs is None else set(map(state.org, orgs))
    checks = [
        check
        for payee in payees(stores)
        if wanted is None or state.org(payee) in wanted
        for check in checks_of(stores, payee, since, until)
    ]
    by_trace: dict[tuple[str, date | None], list[Check]] = defaultdict(list)
    for check in checks:
        by_trace[check.trace_number, check.decided_on].append(check)
    chosen = [
        check
        for check in checks
        if not payer or state.payer(check.payer_id) == state.payer(payer)
        if (since or date.min) <= (check.paid_on or date.min) <= (until or date.max)
        if trace in (None, check.trace_number)
    ]
    tied: dict[Check, list[tuple[str, int, int]]] = defaultdict(list)
    for record in (records(chosen) if records else stores.log.records()) if chosen else ():
        if wanted is None or record.claim.provider_org_id in wanted:
            for answer in record.answers:
                if answer.kind == "remittance" and (fitting := by_trace.get((answer.trace_number, answer.day))):
                    tied[_likeliest(fitting, record, state)].append(
                        (record.claim.claim_id, answer.paid_cents, record.key)
                    )
    rows = [_row(check, tied.get(check, []), state) for check in chosen]
    return sorted(rows, key=lambda row: (row.date or date.min, row.payer_id, row.trace_number, row.provider_org_id))


def check_rows(
    stores: Stores, orgs: Collection[str], *, payer: str, since: date | None, until: date | None
) -> list[CheckRow]:
    """The same checks without their claims, so that no claim is read."""
    rows = payments(stores, orgs, payer=payer, since=since, until=until, records=lambda _: ())
    return convert(rows, list[CheckRow], from_attributes=True)


def checks_table(rows: Sequence[CheckRow]) -> tuple[Sequence[str], list[list[object]]]:
    names = CheckRow.__struct_fields__
    values = ([getattr(row, name) for name in names] for row in rows)
    return names, [[Decimal(f"{x:.2f}") if isinstance(x, float) else x for x in row] for row in values]


def _likeliest(checks: list[Check], record: Record, state: LedgerState) -> Check:
    """Two payers, or one payer's checks to two payees, may have the same number on the same day."""
    org, payer = record.claim.provider_org_id, record.claim.payer_id
    return max(checks, key=lambda x: (state.org(x.provider_org_id) == org, state.payer(x.payer_id) == payer))


def _row(check: Check, claims: list[tuple[str, int, int]], state: LedgerState) -> PaymentRow:
    return PaymentRow(
        provider_org_id=state.org(check.provider_org_id),
        payer_id=state.payer(check.payer_id),
        payer_name=check.payer_name,
        trace_number=check.trace_number,
        date=check.paid_on,
        method=check.method,
        amount=check.cents / 100,
        claim_payments=check.claim_cents / 100,
        provider_adjustments=check.adjustment_cents / 100,
        balanced=check.balances,
        difference=(check.cents - check.claim_cents + check.adjustment_cents) / 100,
        untied=(check.claim_cents - sum(cents for _, cents, _ in claims)) / 100,
        claims=[PaidClaim(claim_id, cents / 100, str(key)) for claim_id, cents, key in sorted(claims)],
        adjustments=[Withheld(x.code, ADJUSTMENT_LABELS.get(x.code, ""), x.cents / 100) for x in check.adjustments],
    )
