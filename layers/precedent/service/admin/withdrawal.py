"""Withdraw a file, so that all is as it would be had the file never come.

The wish is written down first, and carried out under the writer's lock. Every step is safe to repeat, so one that is
cut off is finished by the command run again, by the server when it starts, or by the scheduled writer.
"""

from collections.abc import Callable
from datetime import datetime
from functools import partial

from msgspec import json
from msgspec.structs import replace

from precedent.claims.record import Record
from precedent.ledger.withdrawal import Withdrawn
from precedent.service import views, workflow
from precedent.service.auth.callers import Caller
from precedent.service.checks import withdraw_checks
from precedent.service.costs.train import forget_contracts
from precedent.service.coverages import withdraw_coverages
from precedent.service.executor import over_parts
from precedent.service.log_copy import update_copy
from precedent.service.monitoring.retraction import Evidence, evidence_for_alerts, retract_alerts
from precedent.service.privacy.audit import now
from precedent.service.promotion import promote
from precedent.service.receipts import NoSuchFile, Receipt, all_receipts, change_receipt, find_receipt, latest_receipts
from precedent.service.score import decide_records, remember
from precedent.stores.audit import DECISION, Event
from precedent.stores.interface import Stores

PENDING = "withdrawals"  # a document for each file that is still to be withdrawn, by its receipt's id
ACTION = "withdraw_file"
_UNDER_WAY = ("withdrawing", "alerts")  # their evidence before it began


def receipts_for(stores: Stores, caller: Caller, count: int = 100) -> list[Receipt]:
    """The newest first. A file with another organization's claims in it is the operator's alone."""
    ids = {each for org in caller.orgs for each in stores.log.ledger_state().org_ids(org)}
    return latest_receipts(stores, None if caller.role == "operator" else ids, count)


def receipt_for(stores: Stores, caller: Caller, receipt_id: str) -> Receipt:
    if not _is_theirs(stores, caller, receipt := find_receipt(stores, receipt_id)):
        raise NoSuchFile
    return receipt


def ask_to_withdraw(stores: Stores, caller: Caller, receipt_id: str) -> Receipt:
    """`finish_withdrawals` does the work."""
    caller.must_manage("withdraw a file")
    receipt = receipt_for(stores, caller, receipt_id)
    if receipt.state == "in_effect":
        at = now()
        event = Event(at, ACTION, caller.name, subject=receipt.id, note=receipt.name, result=receipt.purpose)
        stores.audit.append([replace(event, org=org) for org in receipt.organizations])
        change_receipt(stores, receipt.id, state="withdrawing", withdrawn_by=caller.name, withdrawn_at=at)
    if receipt.state != "withdrawn":
        stores.documents.put(PENDING, receipt.id, b"1")
    return find_receipt(stores, receipt.id)


def retrain(stores: Stores) -> None:
    """The new model goes live even if it tests worse, since the old one was fitted to what has been withdrawn."""
    if not any(record.claim.has_outcome for record in stores.log.records()):
        for scope in stores.models.scopes():
            stores.models.drop(scope)
        forget_contracts(stores)
        return
    for version in {each.version for each in workflow.train(stores, who=ACTION) if not each.live}:
        promote(stores, version, who=ACTION)


def finish_withdrawals(stores: Stores, retrain: Callable[[Stores], None] = retrain) -> Withdrawn:
    """Cheap when there are none. `retrain` is called if a model was trained while one of the files was in the log."""
    if not stores.documents.all(PENDING):
        return Withdrawn()
    with stores.models.artifacts.writing():
        pending = stores.documents.all(PENDING)
        receipts = [receipt for receipt in all_receipts(stores) if receipt.id in pending]
        withdrawn = _withdraw(stores, receipts, retrain) if receipts else Withdrawn()
        stores.documents.remove(*_UNDER_WAY)
        for receipt_id in pending:
            change_receipt(stores, receipt_id, state="withdrawn")
            stores.documents.remove(PENDING, receipt_id)
    return withdrawn


def _withdraw(stores: Stores, receipts: list[Receipt], retrain: Callable[[Stores], None]) -> Withdrawn:
    numbers, first_given = {receipt.number for receipt in receipts}, min(receipt.given_at for receipt in receipts)
    # After an attempt that was cut off, the log can no longer say what it lost, so the worst is assumed.
    if resumed := stores.documents.get(*_UNDER_WAY):
        evidence = json.decode(resumed, type=dict[str, Evidence])
    else:
        stores.documents.put(*_UNDER_WAY, json.encode(evidence := evidence_for_alerts(stores)))
    withdrawn = stores.log.withdraw(numbers)
    update_copy(stores, erasing=True)
    if resumed:
        stored = {record.key for record in stores.log.records()}
        stores.decisions.revise(lambda key, decision: decision if key in stored or stores.log.get([key]) else None)
    if withdrawn.unscored:
        stores.decisions.remove(withdrawn.unscored)
    withdraw_checks(stores, numbers)
    withdraw_coverages(stores, numbers)
    was_history = (withdrawn.removed or withdrawn.changed) and any(x.purpose == "learn" for x in receipts)
    if (resumed or was_history or withdrawn.answered) and any(x.at > first_given for x in stores.audit.events("train")):
        retrain(stores)
    workflow.learn(stores)
    retract_alerts(stores, evidence)
    swayed = _decided_since(stores, first_given)
    records = {record.key: record for record in (*swayed, *stores.log.get(withdrawn.to_rescore))}
    views.follow_decisions(stores, decide_records(stores, list(records.values()), keep=partial(remember, stores)))
    return withdrawn


def _decided_since(stores: Stores, moment: datetime) -> list[Record]:
    """The claims that still wait for the payer, and were scored while the file was in the log."""
    waiting = {record.key: record for some in over_parts(stores, _unanswered) for record in some}
    events = stores.audit.about(stores.decisions.get(waiting).keys())
    return [waiting[event.key] for event in events if event.key and event.action == DECISION and event.at >= moment]


def _unanswered(_stores: Stores, records: list[Record]) -> list[Record]:
    return [x for x in records if not (x.superseded or x.voided or x.claim.has_outcome)]


def _is_theirs(stores: Stores, caller: Caller, receipt: Receipt) -> bool:
    ledger_state = stores.log.ledger_state()
    return all(caller.holds(org, ledger_state) for org in receipt.organizations)
