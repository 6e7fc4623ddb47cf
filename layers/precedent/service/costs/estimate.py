"""Estimates for claims and for single questions, with their input checked."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, lru_cache
from typing import Any

import msgspec
from msgspec.structs import replace

from precedent.claims.claim import Claim
from precedent.claims.problems import PrecedentError
from precedent.claims.readers.json_claims import InvalidClaim, claim_from_json
from precedent.claims.readers.reading import Reading
from precedent.costs.estimator import Estimate, Estimator
from precedent.costs.services import encode
from precedent.costs.shares import MOST_DOLLARS, Terms
from precedent.costs.states import NOT_A_STATE, state_code
from precedent.ledger.state import LedgerState
from precedent.monitoring.report import Grid, Report
from precedent.service.auth.callers import Caller, owned, visible_orgs
from precedent.service.costs.contracts import checked_locality, known_payer
from precedent.service.costs.model_store import NoCosts, estimator_for
from precedent.service.intake import Intake, batches
from precedent.stores.interface import Stores

MOST_UNITS = 1_000_000
MOST_ORGS = 20  # whose own rates are worked out for one question
# Revenue codes start with 0, but for a few from 1000, 2100 and 3100.
_is_code = lru_cache(maxsize=1 << 16)(re.compile(r"[0-9A-Z][0-9]{3}[0-9A-Z]|0[0-9]{3}|[1-3][01]0[0-9]").fullmatch)
_UNNAMED = "estimate"


def live_estimator(stores: Stores) -> Estimator:
    if estimator := estimator_for(stores):
        return estimator
    raise NoCosts


def estimate_readings(
    stores: Stores, readings: Iterable[Reading], intake: Intake, org: str = "", terms: Terms | None = None
) -> Iterator[list[Estimate]]:
    """A row for each line, in order. Nothing is stored."""
    estimator, ledger_state = live_estimator(stores), stores.log.ledger_state()
    among = _billers(estimator, ledger_state, None)
    for batch in batches(readings, intake):
        claims, origins = [], []
        for at, claim in enumerate(batch.claims):
            try:
                claims.append(_checked(estimator, _as_filed(claim, ledger_state, org)))
                origins.append(batch.origins[at])
            except InvalidClaim as error:
                intake.rejections.append(batch.rejection(at, str(error)))
        intake.claims += len(claims)
        yield _in_file_order(estimator.estimate(claims, terms, among=among), claims, origins)


def _in_file_order(rows: list[Estimate], claims: list[Claim], origins: list[tuple[Reading, int]]) -> list[Estimate]:
    """A table need not keep a claim's rows together."""
    if not any(reading.line_positions for reading, _ in origins):
        return rows
    places: list[tuple[int, int]] = []
    turns: dict[int, int] = {}
    for claim, (reading, at) in zip(claims, origins):
        turn, first = turns.setdefault(id(reading), len(turns)), reading.positions[at]
        places += [(turn, place) for place in reading.line_positions.get(first) or [first] * len(claim.lines)]
    return [rows[at] for at in sorted(range(len(rows)), key=places.__getitem__)]


def answer_question(stores: Stores, question: Any, caller: Caller | None = None) -> list[Estimate]:
    """`question` is a claim as JSON, which needs no number, and may have a `state`, a `locality` and `plan_terms`."""
    if not isinstance(question, dict):
        raise InvalidClaim("The question must be a JSON object, with a procedure_code or with lines.")
    claim = claim_from_json(question | {"claim_id": question.get("claim_id") or _UNNAMED})
    if any(line.units == 0 for line in claim.lines):
        raise InvalidClaim("units must be more than 0")
    if (state := question.get("state")) not in (None, ""):
        if not (code := state_code(str(state))):
            raise InvalidClaim(f"state {NOT_A_STATE}")
        claim = replace(claim, region=code)
    ledger_state = stores.log.ledger_state()
    if caller and (claim.provider_org_id or len(caller.orgs) == 1):
        claim = owned(caller, claim, ledger_state)
    claim = _as_filed(claim, ledger_state, "")
    claim = replace(claim, payer_id=known_payer(ledger_state, claim.provider_org_id, claim.payer_id))
    locality = checked_locality(stores, str(question["locality"])) if question.get("locality") else ""
    terms, estimator = read_terms(question.get("plan_terms")), live_estimator(stores)
    among = _billers(estimator, ledger_state, visible_orgs(stores, caller) if caller else None)
    estimates = estimator.estimate([_checked(estimator, claim)], terms, locality=locality, among=among)
    for estimate in () if question.get("claim_id") else estimates:
        estimate.claim_id = None
    return estimates


def _billers(estimator: Estimator, ledger_state: LedgerState, orgs: Sequence[str] | None) -> Callable[[str], list[str]]:
    """For a payer, whose rates answer a question that names no organization. Only the asker's own: None is all."""

    @cache
    def of(payer: str) -> list[str]:
        ours, ids = set(ledger_state.every_org() if orgs is None else orgs), ledger_state.payer_ids(payer)
        billing = {ledger_state.org(org) for org, each in ledger_state.billed_payers if each in ids}
        found = sorted(ours & billing or ours)
        if len(found) <= MOST_ORGS:
            return found
        if estimator.pooled:  # the pool stands for so many
            return []
        raise PrecedentError("Name the organization: many bill this payer, and their rates are not shared.")

    return of


def read_terms(given: object) -> Terms | None:
    if given is None or given == {}:
        return None
    try:
        terms = msgspec.convert(given, Terms, strict=False)
    except msgspec.ValidationError as error:
        raise PrecedentError(f"plan_terms: {str(error).replace('$.', '')}.") from None
    terms.check()
    return terms


def _as_filed(claim: Claim, ledger_state: LedgerState, org: str) -> Claim:
    """With the ids that its history has. In a home of one organization, a claim that names none is that one's."""
    if not claim.provider_org_id:
        sole = next(iter(ledger_state.seen_orgs)) if len(ledger_state.seen_orgs) == 1 else ""
        claim = replace(claim, provider_org_id=org or sole) if org or sole else claim
    return ledger_state.renamed(claim)


def _checked(estimator: Estimator, claim: Claim) -> Claim:
    if not claim.lines:
        raise InvalidClaim("procedure_code is missing")
    for line in claim.lines:
        if not _is_code(line.procedure_code):
            raise InvalidClaim("procedure_code is not a CPT, HCPCS or revenue code, such as 99213")
        if not 0 <= (line.billed_cents or 0) <= 100 * MOST_DOLLARS:
            raise InvalidClaim(f"billed_amount must be from 0 to {MOST_DOLLARS:,} dollars")
        if not 0 <= (line.units or 0) <= MOST_UNITS:
            raise InvalidClaim(f"units must be from 0 to {MOST_UNITS:,}")
    if len(claim.region) == 2 and not state_code(claim.region) and not _is_own_region(estimator, claim):
        raise InvalidClaim(f"region {NOT_A_STATE}")
    return claim


def _is_own_region(estimator: Estimator, claim: Claim) -> bool:
    """An organization may name its regions SW and MW, if its history does."""
    services = encode([claim])
    return any(
        model.rates.quote(services).lines[model.rates.plan.groups.index(("region",)), 0]
        for model, _ in estimator.by_model(services)
    )


def estimates_report(estimates: Sequence[Estimate], shown: int) -> Report:
    def spread(low: float | None, middle: float | None, high: float | None) -> str:
        return "–" if middle is None else f"${middle:,.2f} (${low:,.2f} to ${high:,.2f})"

    rows = [
        [
            *(x.claim_id or "", x.procedure_code, spread(x.allowed_p10, x.allowed_p50, x.allowed_p90)),
            *(spread(x.patient_p10, x.patient_p50, x.patient_p90), "fallback" if x.fallback else ""),
        ]
        for x in estimates[:shown]
    ]
    grid = Grid(["Claim", "Code", "Allowed (P10 to P90)", "Patient's share (P10 to P90)", ""], rows)
    more = [f"These are the first {shown} of {len(estimates):,} lines. For all, give --out."] * (len(estimates) > shown)
    return Report("Estimates", [grid, *more, *dict.fromkeys(x.note for x in estimates[:shown])])
