"""Removing a patient, an organization or old claims, so that no replayed file or event brings them back."""

import re
from collections.abc import Iterable
from datetime import date

from msgspec.structs import replace

from precedent.claims.claim import Claim
from precedent.claims.problems import PrecedentError
from precedent.claims.record import Record, key_of, name_key, names_one_person
from precedent.ledger.facts import LedgerRow, adjudicated_on
from precedent.ledger.links import search_link
from precedent.ledger.references import follow_references, sources_of
from precedent.ledger.state import DependentState, LedgerState
from precedent.ledger.unit_of_work import UnitOfWork

_DEPENDENT_ID = re.compile("[0-9a-f]{20}")  # as the X12 readers make it


def forget(work: UnitOfWork, org: str, patient_id: str | None) -> list[Record]:
    if patient_id == "":
        raise PrecedentError("The patient id is empty. Name a patient, or leave it out to forget the organization.")
    ledger_state = work.ledger_state
    orgs = ledger_state.org_ids(org)

    def is_subject(claim: Claim) -> bool:
        return claim.provider_org_id in orgs and patient_id in (None, claim.patient_id)

    doomed, mixed, unjoined, dependents = [], set(), [], []
    for row in _rows_about(work, orgs, patient_id):
        claim = row.claim
        if is_subject(claim):
            doomed.append(row)
        elif patient_id and claim.provider_org_id in orgs and _is_dependent(claim, patient_id):
            dependents.append(claim)  # their answers carry the subscriber's id, and are still their own
        elif any(is_subject(fact.claim) for fact in row.stored_facts):
            mixed.add(row.number)
        elif claim.provider_org_id in orgs and _is_unjoined(row):
            unjoined.append(row)
    bar(work, org, patient_id)
    ledger_state = work.ledger_state
    if patient_id is None:
        ledger_state = replace(
            ledger_state,
            seen_orgs=ledger_state.seen_orgs.difference(orgs),
            billing_orgs=ledger_state.billing_orgs.difference(orgs),
            billed_payers=frozenset(pair for pair in ledger_state.billed_payers if pair[0] not in orgs),
        )
    else:
        numbers = (ledger_state.number_tombstones(row.record.claim) for row in doomed if row.record)
        names = _name_tombstones(ledger_state, patient_id, [row.claim for row in doomed], dependents)
        ledger_state = replace(ledger_state, tombstones=ledger_state.tombstones.union(names, *numbers))
        doomed = [row for row in doomed if not (_is_unjoined(row) and _is_about(ledger_state, "remaining", row))]
        doomed += [row for row in unjoined if _is_about(ledger_state, "forgotten", row)]
    work.ledger_state = ledger_state

    # What waits under one of these numbers and could be about the same claim goes too.
    work.load({row.number for row in doomed})
    strays = (row for group in work.before.values() for row in group if _is_unjoined(row))
    strays = (row for row in strays if not is_subject(row.claim) and ledger_state.forgets_number(row.claim))
    records = _remove(work, [*doomed, *strays])

    # So does anything that names them but had been joined to another's claim.
    work.load(mixed)
    for number in mixed:
        work.settle(number, [fact for fact in work.facts(number) if not is_subject(fact.claim)])
    work.infer_aliases()
    follow_references(work)
    return records


def bar(work: UnitOfWork, org: str, patient_id: str | None) -> None:
    """Reject their claims from now on. It erases nothing."""
    state = work.ledger_state
    tombstones = {
        state.tombstone("org", each) if patient_id is None else state.tombstone("patient", each, patient_id)
        for each in state.org_ids(org)
    }
    work.ledger_state = replace(state, tombstones=state.tombstones | tombstones)


def _rows_about(work: UnitOfWork, orgs: list[str], patient_id: str | None) -> Iterable[LedgerRow]:
    """All that name the subject, their dependents' claims, and the answers under a member id that they share."""
    repository = work.repository
    if patient_id is None or not names_one_person(patient_id):
        return repository.ledger_rows(naming=orgs)
    patient = key_of(orgs[0], patient_id)
    rows = list(repository.ledger_rows(naming=[patient_id], patient=patient))
    if members := {row.claim.member_id for row in rows if row.claim.patient_id == patient_id} - {"", patient_id}:
        rows += repository.ledger_rows(naming=members, patient=patient)
    family = repository.groups(set(repository.linked([search_link(orgs[0], patient_id.upper())])))
    rows += (row for group in family.values() for row in group)
    return {row.received: row for row in rows}.values()


def _is_dependent(claim: Claim, member_id: str) -> bool:
    """Release 0.2.0 kept no member id, so any of its dependents may be under this one."""
    return claim.member_id == member_id if claim.member_id else bool(_DEPENDENT_ID.fullmatch(claim.patient_id))


def _is_unjoined(row: LedgerRow) -> bool:
    return not row.record or row.record.from_remittances


def _is_about(ledger_state: LedgerState, state: DependentState, row: LedgerRow) -> bool:
    return all(ledger_state.answers_for(state, fact.claim) for fact in row.facts)


def _name_tombstones(state: LedgerState, patient_id: str, own: list[Claim], dependents: list[Claim]) -> set[bytes]:
    names = {name_key(claim) for claim in own if claim.birth_date}  # a parent and a child may share one
    remaining = (claim for claim in dependents if name_key(claim) not in {0, *names})
    as_dependent = (claim for claim in own if claim.member_id not in ("", patient_id) and name_key(claim))
    return {
        *(state.dependent_tombstone("remaining", patient_id, claim) for claim in remaining),
        *(state.dependent_tombstone("forgotten", claim.member_id, claim) for claim in as_dependent),
    }


def forget_before(work: UnitOfWork, day: date) -> list[Record]:
    def dated(row: LedgerRow) -> date | None:
        if row.record:
            return row.record.claim.submitted_date
        fact = row.stored_facts[0]
        return adjudicated_on(fact.claim) or fact.claim.submitted_date or fact.day

    work.ledger_state = replace(work.ledger_state, cutoff=max(day, work.ledger_state.cutoff or day))
    return _remove(work, [row for row in work.repository.ledger_rows(before=day) if (dated(row) or date.min) < day])


def _remove(work: UnitOfWork, doomed: list[LedgerRow]) -> list[Record]:
    ledger_state = work.ledger_state
    doomed = doomed + sources_of(work, doomed)
    claims: Iterable[Claim] = (fact.claim for row in doomed for fact in row.facts)
    missed = {ledger_state.fact_tombstone(x) for x in claims if not ledger_state.bars(x, scoring=True)}
    work.ledger_state = replace(ledger_state, tombstones=ledger_state.tombstones | missed)
    received = {row.received for row in doomed}
    work.resettle({row.number for row in doomed}, keep=lambda row: row.received not in received)
    work.infer_aliases()
    follow_references(work)
    return [row.record for row in doomed if row.record]
