"""Month-end reports, the claims behind their figures, and checks."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from datetime import date
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Response
from msgspec import Struct

from precedent.claims.check import Check
from precedent.claims.problems import PrecedentError
from precedent.claims.record import Record
from precedent.engine.table import among
from precedent.service.auth.callers import visible_orgs
from precedent.service.privacy.audit import record_views
from precedent.service.reports.figures import Asked, Figures
from precedent.service.reports.line_rows import check_key
from precedent.service.reports.line_store import Lines
from precedent.service.reports.measures import REPORTS, By
from precedent.service.reports.month_end import ClaimRow, MonthEnd, as_table, claim_rows, claims_table, month_end
from precedent.service.reports.payments import CheckRow, PaymentRow, check_rows, checks_table, payments
from precedent.service.worklist.queues import MAX_EXPORT
from precedent.web.answers import answer, gives
from precedent.web.paging import Cursor, Limit, Paged, paged
from precedent.web.routes.worklist import download
from precedent.web.visit import Visit

router = APIRouter(prefix="/v1/reports", tags=["Reports"])
Filters = Annotated[Asked, Depends()]
Format = Literal["csv", "xlsx"] | None  # for a table in place of JSON or a page


class Behind(Struct, kw_only=True):
    since: date
    until: date
    claims: int  # on every page together, as is `amount`
    amount: float
    items: list[ClaimRow]
    next: str | None


def _report_route(name: str) -> Callable[..., Response]:
    def route(visit: Visit, asked: Filters, org: str = "", by: By | None = None, format: Format = None) -> Response:
        """Figures for a period, by payer, practice, provider or code. docs/guides/close-the-month.md defines each."""
        report = report_for(visit, name, asked, org, by)
        return export_report(report, format) if format else answer(report)

    return route


for each in REPORTS:
    router.get(f"/{each}", name=f"report_{each}", **gives(MonthEnd))(_report_route(each))


@router.get("/claims", **gives(Behind))
def list_claims_behind(
    visit: Visit,
    asked: Filters,
    figure: str = "open",
    org: str = "",
    cursor: Cursor = 0,
    limit: Limit = 50,
    format: Format = None,
) -> Response:
    """The claims behind one figure of a report, with the same period and filters, most money first."""
    if not format:
        return answer(claims_behind(visit, asked, figure, org, cursor, limit))
    found = claims_behind(visit, asked, figure, org, 0, MAX_EXPORT, whole=True)
    return download(f"claims.{format}", *claims_table(found.items))


@router.get("/payments", **gives(Paged[CheckRow]))
def list_checks(
    visit: Visit, asked: Filters, org: str = "", cursor: Cursor = 0, limit: Limit = 50, format: Format = None
) -> Response:
    """Each check or transfer, newest first. Of the filters, only the period and the payer apply."""
    rows = checks_for(visit, asked, org)
    return download(f"payments.{format}", *checks_table(rows)) if format else answer(paged(rows, cursor, limit))


@router.get("/payments/claims", **gives(list[PaymentRow]))
def get_check(visit: Visit, trace: str = "", day: date | None = None, org: str = "", payer: str = "") -> Response:
    """The checks with this trace number, each with the claims that it paid."""
    return answer(checks_with_claims(visit, trace, day, org, payer))


def lines_for(visit: Visit, org: str) -> Lines:
    return visit.site.report_lines(tuple(visible_orgs(visit.stores, visit.caller, org)))


def report_for(visit: Visit, name: str, asked: Asked, org: str, by: By | None) -> MonthEnd:
    return month_end(lines_for(visit, org), name, _with_aliases(visit, asked), visit.site.today(), by)


def export_report(report: MonthEnd, format: str) -> Response:
    return download(f"{report.report}-{report.until}.{format}", *as_table(report))


def claims_behind(
    visit: Visit, asked: Asked, figure: str, org: str, cursor: int, limit: int, *, whole: bool = False
) -> Behind:
    figures = Figures(lines_for(visit, org), _with_aliases(visit, asked), visit.site.today())
    (keys, cents), end = figures.claims(figure), cursor + limit
    if whole and len(keys) > limit:
        raise PrecedentError(f"An export holds at most {limit:,} claims. Choose a shorter period, or one payer.")
    shown = dict(zip(keys[cursor:end].tolist(), cents[cursor:end].tolist()))
    return Behind(
        since=figures.since,
        until=figures.until,
        claims=len(keys),
        amount=int(cents.sum()) / 100,
        items=claim_rows(viewed(visit, shown, "export" if whole else "report"), shown),
        next=str(end) if end < len(keys) else None,
    )


def checks_for(visit: Visit, asked: Asked, org: str) -> list[CheckRow]:
    since, until = asked.period()
    orgs = visible_orgs(visit.stores, visit.caller, org)
    return check_rows(visit.stores, orgs, payer=asked.payer, since=since, until=until)[::-1]


def checks_with_claims(visit: Visit, trace: str, day: date | None, org: str, payer: str) -> list[PaymentRow]:
    def records(checks: Sequence[Check]) -> list[Record]:
        _, claims, paid_by = lines_for(visit, org).checks
        keys = claims[among(paid_by, {check_key(x.trace_number, x.decided_on) for x in checks})]
        return viewed(visit, set(keys.tolist()), "report")

    orgs = visible_orgs(visit.stores, visit.caller, org)
    return payments(visit.stores, orgs, payer=payer, trace=trace, since=day, until=day, records=records)


def viewed(visit: Visit, keys: Iterable[int], where: str) -> list[Record]:
    """A view may be behind the log, as just after an alias, so each claim's organization is checked again."""
    stores, ledger_state = visit.stores, visit.stores.log.ledger_state()
    records = [x for x in stores.log.get(list(keys)) if visit.caller.holds(x.claim.provider_org_id, ledger_state)]
    record_views(stores, records, visit.caller.name, where)
    return records


def _with_aliases(visit: Visit, asked: Asked) -> Asked:
    return replace(asked, payer=visit.stores.log.ledger_state().payer(asked.payer))
