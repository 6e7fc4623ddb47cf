"""Write to the audit trail, and read a claim's part of it."""

import heapq
from collections import deque
from collections.abc import Sequence
from datetime import UTC, datetime

from precedent.claims.record import Record
from precedent.stores.audit import ACCEPT, DECISION, OVERRIDE, VIEW, Event
from precedent.stores.decisions import Decided
from precedent.stores.interface import Stores

_DONE_BY_PEOPLE = (
    OVERRIDE,
    ACCEPT,
    "provider_review",
    "whole_npis",
    "train",
    "promote",
    "roll_back",
    "remove_model",
    "forget",
    "withdraw_file",
    "release",
    "download_release",
    "claim_npi",
    "grant_npi",
    "retention",
    "issue_token",
    "revoke_token",
    "set_deadlines",
    "settings",
    "add_alias",
    "remove_alias",
    "add_rule",
    "remove_rule",
    "confirm_rule",
    "dismiss_rule",
    "clear_rule",
    "reclassify",
    "written_off",
    "billed_to_patient",
    "undo_status",
    "contract",
    "add_reference",
    "remove_reference",
    "backup",
    "restore",
    "repair",
)


def now() -> datetime:
    return datetime.now(UTC)


def record_decisions(stores: Stores, decided: Sequence[Decided]) -> None:
    at = now()
    stores.audit.append([event_for(each, at, DECISION) for each in decided])


def record_view(stores: Stores, record: Record, who: str) -> None:
    record_views(stores, [record], who, "")


def record_views(stores: Stores, records: Sequence[Record], who: str, where: str) -> None:
    """`where` is the list or export that showed them."""
    at, about = now(), [(x.claim.provider_org_id, x.key, x.patient, x.claim.claim_id) for x in records]
    if about:
        stores.audit.append([Event(at, VIEW, who, *each, "", where) for each in about])


def record_action(stores: Stores, action: str, who: str, result: str = "", model_version: str = "") -> None:
    """For what concerns no one claim, such as a promotion."""
    stores.audit.append([Event(now(), action, who, result=result, model_version=model_version)])


def event_for(decided: Decided, at: datetime, action: str, who: str = "", note: str = "", result: str = "") -> Event:
    record, said = decided.record, decided.outline
    return Event(
        at,
        action,
        who,
        said.provider_org_id,
        record.key,
        record.patient,
        said.claim_id,
        note,
        result,
        said.model_version,
        said.payer_id,
        said.recommendation,
        said.final_denial_probability,
    )


def trail_of(stores: Stores, record: Record) -> list[Event]:
    """What happened to every version of this claim, oldest first."""
    versions = stores.log.find(record.claim.claim_id, record.claim.provider_org_id)
    return stores.audit.about([each.key for each in versions if each.identity == record.identity])


def latest_events(stores: Stores, actions: Sequence[str], org: str | None, count: int | None) -> list[Event]:
    """Oldest first. With no `actions`, all but the routine ones."""
    orgs = None if org is None else stores.log.ledger_state().org_ids(org)
    kinds = [stores.audit.events(action) for action in dict.fromkeys(actions or _DONE_BY_PEOPLE)]
    events = heapq.merge(*kinds, key=lambda event: event.at)
    return list(deque((event for event in events if orgs is None or event.org in orgs), count))
