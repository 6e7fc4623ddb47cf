"""What a claim looks like on the worklist."""

from collections.abc import Iterable, Sequence
from datetime import date
from itertools import islice
from typing import Any

import numpy as np

from precedent.claims.claim import FAILED, Line, Outcome
from precedent.claims.record import Record, key_of
from precedent.costs.estimator import Estimator
from precedent.ledger.episodes import Episode
from precedent.ledger.resolutions import line_mark
from precedent.ledger.service_lines import ServiceLine
from precedent.service.worklist.open_balances import OpenBalance, open_balances
from precedent.stores.decision_blocks import Summary
from precedent.stores.decisions import AnyDecision
from precedent.stores.work import content_marks, short_line_mark
from precedent.stores.worklist import BEFORE, NO_RESPONSE, REJECTED, UNDERPAID, Item, ShortLine

TAKEN_BACK = "taken_back"
_OUTCOMES_SHOWN = 4


def is_unanswered(record: Record) -> bool:
    """Whether it can still be checked before sending. Even an acknowledgment shows that it has gone."""
    if record.superseded or record.voided or record.answers:
        return False
    return not (record.claim.has_outcome if record.current is None else any(record.current))


def before_item(record: Record, decision: AnyDecision | Summary, episode_keys: Sequence[int]) -> Item:
    claim = record.claim
    return _item(
        record,
        episode_keys,
        identity=record.identity,
        queue=BEFORE,
        cents=max(round(decision.expected_loss * 100), 0),
        codes=_codes(claim.lines),
        reason=decision.first_reason,
        status=decision.recommendation,
        since=claim.first_service_date or claim.submitted_date or date.min,
        marks=content_marks(claim),
    )


def underpaid_item(record: Record, lines: Sequence[ShortLine], episode_keys: Sequence[int]) -> Item:
    claim, outcomes = record.claim, [record.current_outcomes[line.position] for line in lines]
    return _item(
        record,
        episode_keys,
        identity=key_of(UNDERPAID, str(record.identity)),
        queue=UNDERPAID,
        cents=sum(line.cents for line in lines),
        codes=_codes([claim.lines[line.position] for line in lines]),
        reason=UNDERPAID,
        status=UNDERPAID,
        since=min((x and x.adjudicated_date) or claim.submitted_date or date.min for x in outcomes),
        short_lines=tuple(lines),
        marks=tuple(short_line_mark(record.key, line) for line in lines),
    )


def open_items(episodes: Iterable[Episode], estimator: Estimator | None) -> list[Item]:
    """Denied, rejected and unanswered claims, each worth what its payer would allow; with no estimate, the charge."""
    found = [(episode, balance) for episode in episodes for balance in open_balances(episode)]
    claims = [balance.record.claim for _, balance in found]
    dollars = np.array([line.billed_cents or 0 for claim in claims for line in claim.lines]) / 100
    if claims and estimator:
        dollars = estimator.at_stake(claims, dollars)
    cents = iter(np.rint(dollars * 100).astype(np.int64).tolist())
    return [_open_item(episode, x, list(islice(cents, len(x.record.claim.lines)))) for episode, x in found]


def _open_item(episode: Episode, balance: OpenBalance, allowed: list[int]) -> Item:
    """`allowed` is in cents, by line of the record."""
    record, state, lines = balance.record, balance.state, balance.lines
    queue = {"rejected": REJECTED, "awaiting": NO_RESPONSE}.get(state, balance.reason)
    taken_back = sum(line.taken_back_cents for line in lines)
    told = FAILED if taken_back or state != "denied" else FAILED | {"reversed"}  # a reversal that took nothing back
    failures = (x for line in lines if (x := line.deciding.outcome) and x.status in told)
    outcomes: dict[object, Outcome] = {}
    for outcome in failures:
        outcomes.setdefault((outcome.group_code, outcome.carc, outcome.remark_codes, outcome.status_codes), outcome)
    return _item(
        record,
        episode.keys,
        identity=key_of(state, str(record.key)),
        queue=queue,
        cents=sum(_worth(line, getattr(line.balance, state), allowed[line.deciding.position]) for line in lines),
        codes=_codes([line.deciding.line for line in lines]),
        reason=balance.reason,
        status=queue if state != "denied" else TAKEN_BACK if taken_back and not outcomes else "denied",
        since=balance.since,
        charge_cents=balance.cents,
        marks=tuple(sorted({line_mark(state, line.deciding.line.procedure_code, line.since) for line in lines})),
        outcomes=tuple(outcomes.values())[:_OUTCOMES_SHOWN],
        taken_back_cents=taken_back,
    )


def _worth(line: ServiceLine, open_cents: int, allowed: int) -> int:
    """What the open part of a line would bring in."""
    if line.taken_back_cents:
        return line.taken_back_cents
    billed, settled = line.balance.billed, line.balance.paid + line.balance.patient
    if line.deciding.as_secondary:  # it is asked only for what the first payer left
        return max(open_cents, 0)
    if not billed:
        return allowed
    return max(min(open_cents, max(allowed - settled, open_cents * allowed // billed)), 0)


def _item(record: Record, episode_keys: Sequence[int], **fields: Any) -> Item:
    claim = record.claim
    return Item(
        patient=record.patient,
        key=record.key,
        org=claim.provider_org_id,
        claim_id=claim.claim_id,
        payer_id=claim.payer_id,
        episode_keys=tuple(episode_keys),
        service_date=claim.first_service_date or claim.submitted_date,
        plan_type=claim.plan_type,
        payer_name=claim.payer_name,
        organization_name=claim.organization_name,
        patient_name=claim.patient_name,
        **fields,
    )


def _codes(lines: Sequence[Line]) -> str:
    return " ".join(dict.fromkeys(line.procedure_code for line in lines))
