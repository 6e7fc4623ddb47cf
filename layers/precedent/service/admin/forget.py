"""Forget a patient, an organization or old claims.

The request is written down first. The log then erases the claims, and every other store is swept of whatever the log no
longer holds. A sweep needs no subject and is safe to repeat, so a crash and a restored backup are mended the same way.
"""

from array import array
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import date, timedelta
from itertools import chain, islice

import numpy as np
from msgspec.structs import replace

from precedent.claims.claim import Claim
from precedent.claims.problems import PrecedentError
from precedent.claims.record import Record, key_of, names_one_person
from precedent.engine.decision import Decision
from precedent.engine.routing import Settings
from precedent.service import views
from precedent.service.costs.train import forget_contracts
from precedent.service.learn import refresh
from precedent.service.log_copy import update_copy
from precedent.service.monitoring.at_risk import forget_at_risk
from precedent.service.privacy import tombstones
from precedent.service.privacy.audit import record_action
from precedent.service.privacy.tombstones import FORMAT, KIND, Subject, Tombstones
from precedent.service.promotion import own_scope
from precedent.service.release.downloads import erase_forgotten
from precedent.service.uploads import discard_abandoned, erase_claim_numbers
from precedent.service.worklist.work import remove_orphans
from precedent.stores.audit import Event
from precedent.stores.interface import Stores
from precedent.stores.log import SHARD_CLAIMS
from precedent.stores.patient_documents import PatientDocument
from precedent.stores.work import KIND as WORK

RETENTION_DAYS = range(30, 36_525)


@dataclass
class Forgotten:
    claims: int  # versions of claims that were erased


def forget(stores: Stores, org: str, patient_id: str | None = None, *, who: str = "") -> Forgotten:
    """One of an organization's patients, or else all of it. Their claims are rejected from now on."""
    if patient_id == "" or (patient_id is None and not org):
        raise PrecedentError("Name the patient or the organization to forget.")
    with stores.models.artifacts.writing():
        ledger_state = stores.log.ledger_state()
        marks = tombstones.marks_of([(alias, patient_id) for alias in ledger_state.org_ids(org)], [ledger_state.salt])
        tombstones.want(stores, Tombstones(FORMAT, frozenset(marks)))
        record_action(stores, "forget", who, "organisation" if patient_id is None else "patient")
        return _carry_out(stores, {(org, patient_id)}, marks)


def forget_before(stores: Stores, day: date, *, who: str = "") -> Forgotten:
    """Claims that were submitted before this day. They are rejected from now on."""
    if day > date.today():
        raise PrecedentError("That day is in the future, so new claims would be rejected too.")
    with stores.models.artifacts.writing():
        tombstones.want(stores, Tombstones(FORMAT, before=day))
        record_action(stores, "forget", who, f"claims before {day}")
        return _carry_out(stores)


def retention_days(stores: Stores) -> int | None:
    return int(stores.documents.get("settings", "retention_days") or 0) or None


def retention_cutoff(days: int) -> date:
    if days not in RETENTION_DAYS:
        raise PrecedentError(f"The retention period must be from {RETENTION_DAYS.start} days to 100 years.")
    return date.today() - timedelta(days)


def set_retention(stores: Stores, days: int | None, *, who: str = "") -> Forgotten:
    """None keeps claims for ever. A longer period brings back nothing."""
    forgotten = Forgotten(0) if days is None else forget_before(stores, retention_cutoff(days), who=who)
    stores.documents.put("settings", "retention_days", b"%d" % (days or 0))
    record_action(stores, "retention", who, f"{days} days" if days else "off")
    return forgotten


def apply_retention(stores: Stores) -> Forgotten:
    """Forget what has grown too old, and finish any forgetting that is not done. Cheap when there is neither."""
    with stores.models.artifacts.writing():
        days = retention_days(stores)
        if days and retention_cutoff(days) > (tombstones.wanted(stores).before or date.min):
            return forget_before(stores, retention_cutoff(days))
        return _carry_out(stores) if stores.documents.get(KIND, "sweep_again") else finish_forgetting(stores)


def sweep_again(stores: Stores) -> None:
    """For a caller that may have stored something about a patient while they were being forgotten."""
    with stores.models.artifacts.writing():
        stores.documents.swap(KIND, "sweep_again", None, b"0")
        _carry_out(stores)


def finish_forgetting(stores: Stores) -> Forgotten:
    """After a crash or a restore."""
    if is_done(stores):
        return Forgotten(0)
    with stores.models.artifacts.writing():
        if is_done(stores):
            return Forgotten(0)
        record_action(stores, "forget", "", "taken up after a crash or a restore")
        return _carry_out(stores)


def is_done(stores: Stores) -> bool:
    return tombstones.wanted(stores) == tombstones.stored(stores, "done") and not stores.documents.get(KIND, "began")


def _carry_out(stores: Stores, named: Collection[Subject] = (), their_marks: Iterable[object] = ()) -> Forgotten:
    log, documents = stores.log, stores.documents
    resumed = documents.get(KIND, "began")
    began = int(resumed or log.position())
    documents.put(KIND, "began", b"%d" % began)
    wanted, subjects = tombstones.wanted(stores), set(named)
    if marks := (wanted.marks - tombstones.stored(stores, "done").marks).difference(their_marks):
        subjects |= _find_subjects(stores, Tombstones(FORMAT, marks))
    for org in (org for org, patient in subjects if patient is None):
        from precedent.service.admin.offboarding import close_account  # seldom needed, and it imports much

        close_account(stores, log.ledger_state().org_ids(org))
    if subjects:
        discard_abandoned(stores)
    erased = {record.key for org, patient in subjects for record in log.forget(org, patient)}
    if wanted.before and wanted.before > (log.ledger_state().cutoff or date.min):
        erased.update(record.key for record in log.forget_before(wanted.before))
    again = documents.get(KIND, "sweep_again")  # the log's position before the last forgetting
    if subjects or erased or resumed or again or log.position() != began:
        _sweep(stores, erased, min(began, int(again or began)))
        if subjects:  # a batch that was being scored just then may still store decisions and worklist items
            documents.put(KIND, "sweep_again", b"%d" % began)
        else:
            documents.remove(KIND, "sweep_again")
        stores.scrub()
        update_copy(stores, erasing=True)
    for name in ("wanted", "done"):
        documents.put(KIND, name, wanted.encoded())
    documents.remove(KIND, "began")
    return Forgotten(len(erased))


def _find_subjects(stores: Stores, listed: Tombstones) -> set[Subject]:
    """Those that the log holds. The whole list is noted, to be looked for in what comes later."""
    stores.documents.update(KIND, "unmet", lambda old: (tombstones.decoded(old, "the stores") | listed).encoded())
    waiting = [fact.claim for entry in stores.log.waiting() for fact in entry.facts]
    ledger_state = stores.log.ledger_state()
    documented = (_claim_of(document) for _, document in stores.patient_documents.scan())
    claims, found = chain(waiting, documented, (record.claim for record in stores.log.records())), set()
    while some := list(islice(claims, SHARD_CLAIMS)):
        found |= tombstones.subjects_among(some, listed, ledger_state)
    return found


class _Hashes:
    """A set in eight bytes a member, where Python's takes ten times that. Add them all, and then `sort`."""

    def __init__(self) -> None:
        self.members = array("q")

    def sort(self) -> None:
        np.frombuffer(self.members, np.int64).sort()

    def __contains__(self, member: int) -> bool:
        at = bisect_left(self.members, member)
        return at < len(self.members) and self.members[at] == member


def _sweep(stores: Stores, erased: set[int], began: int) -> None:
    log, ledger_state = stores.log, stores.log.ledger_state()
    keys, lines, orgs = _Hashes(), _Hashes(), set()
    for record in log.records():
        claim = record.claim
        keys.members.append(record.key)
        orgs.add(claim.provider_org_id)
        lines.members.extend([hash((claim.provider_org_id, claim.claim_id, x.procedure_code)) for x in claim.lines])
    keys.sort()
    lines.sort()
    patients = log.changed_since(began)
    views.follow(stores)
    forget_contracts(stores)
    _sweep_models(stores, orgs)  # first, so that no new decision cites what has gone

    def is_gone(org: str) -> bool:
        return org not in orgs and ledger_state.tombstone("org", org) in ledger_state.tombstones

    def revised(key: int, decision: Decision) -> Decision | None:
        if key not in keys and (key in erased or not log.get([key])):  # it may have come in during the sweep
            return None
        org, cases = ledger_state.org(decision.provider_org_id), decision.supporting_cases
        remaining = [x for x in cases if x.claim_id is None or hash((org, x.claim_id, x.procedure_code)) in lines]
        return decision if len(remaining) == len(cases) else replace(decision, supporting_cases=remaining)

    def is_forgotten(event: Event) -> bool:
        if event.key is None:
            return bool(event.org) and is_gone(event.org)
        if event.key in keys:
            return False
        return event.key in erased or not any(_is_about(event, record) for record in log.find(event.subject, event.org))

    stores.decisions.revise(revised)
    stores.audit.redact(is_forgotten)
    items = [item for item in stores.worklist.of_patients(patients) if item.key not in keys]
    stored = {record.key for record in log.get([item.key for item in items])}
    stores.worklist.change([], [item for item in items if item.key not in stored])
    _sweep_patient_documents(stores)
    remove_orphans(stores)
    forget_at_risk(stores, lambda key: key in keys)
    erase_forgotten(stores)
    erase_claim_numbers(stores)
    for alias in filter(is_gone, ledger_state.orgs):
        log.set_alias("org", alias, None)


def _claim_of(document: PatientDocument) -> Claim:
    return Claim(claim_id="", provider_org_id=document.org, patient_id=document.patient_id)


def _sweep_patient_documents(stores: Stores) -> None:
    ledger_state = stores.log.ledger_state()
    gone: dict[str, set[int]] = defaultdict(set)
    for kind, document in stores.patient_documents.scan():
        org, patient_id = ledger_state.org(document.org), document.patient_id
        has_id = names_one_person(patient_id)
        needs_a_claim = not has_id or document.day < (ledger_state.cutoff or date.min)
        if ledger_state.forgets(_claim_of(document)) or (
            kind != WORK
            and needs_a_claim
            and not stores.log.of_patients([key_of(org, patient_id) if has_id else document.patient])
        ):
            gone[kind].add(document.patient)
    for kind, patients in gone.items():
        stores.patient_documents.update(kind, patients, lambda patient, document: None)


def _is_about(event: Event, record: Record) -> bool:
    """An alias gives a claim new keys. Its trail, under the old ones, is not to be blanked for that."""
    patient_id = record.claim.patient_id
    return not names_one_person(patient_id) or key_of(event.org, patient_id) == event.patient


def _sweep_models(stores: Stores, orgs: set[str]) -> None:
    """Under both kinds of sharing, since a model that is not in use still holds lines."""
    serving = {"", *map(own_scope, orgs)} if orgs else set()
    for scope in stores.models.scopes() - serving:
        stores.documents.remove("lineage", scope or "all")
        stores.models.drop(scope)
    refresh(stores, refit=True, settings=Settings(sharing="all"))
    refresh(stores, refit=True, settings=Settings(sharing="none"))
