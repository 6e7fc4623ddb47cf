"""From the facts under one claim number to its rows. The order of the facts does not matter."""

from collections import defaultdict
from collections.abc import Sequence

from msgspec.structs import replace

from precedent.ledger.answers import (
    CROSSOVER,
    NO_CLAIM,
    NO_FIT,
    OTHER_PAYER,
    UNKNOWN_PAYER,
    claims_and_answers,
    claims_that_fit,
    give_answers,
)
from precedent.ledger.content import billed_content
from precedent.ledger.facts import COPIED, Fact, LedgerRow, adjudicated_on
from precedent.ledger.identities import ORG, PAYER, ClaimFacts, ClaimsByIds
from precedent.ledger.links import links_of, party_links, payee_link, proof_link, wants_of
from precedent.ledger.records import Unmatched, is_complete, record_of_claim, record_of_version
from precedent.ledger.remitted_claims import NOT_STORED, remitted_claims, repeats_its_claim
from precedent.ledger.state import LedgerState
from precedent.ledger.versions import Version, answered_on, versions_of

TOO_EARLY = "it is dated before any submission of this claim that has been seen"
NO_LINE = "none of its lines matches a line of the claim"
CLAIM_IS_MISSING = frozenset({NO_CLAIM, NO_FIT, CROSSOVER, OTHER_PAYER, UNKNOWN_PAYER, TOO_EARLY})

Claims = list[tuple[ClaimFacts, list[Version]]]


def resolve(number: int, facts: Sequence[Fact], ledger_state: LedgerState, partly_joined: set[int]) -> list[LedgerRow]:
    """Each fact ends up in exactly one row. Those with a line that matches none billed are added to `partly_joined`."""
    if len(facts) == 1 and is_its_own_record(fact := facts[0], ledger_state):
        record = record_of_claim(fact.claim, fact.received, sent=fact.sent)
        return [LedgerRow(number=number, record=record, links=links_of(record), deliveries=fact.deliveries)]

    rows, given = [], {}
    for fact in facts:
        if _is_aside(fact):
            rows.append(_lone_row(number, fact))
        else:
            given[fact.received] = fact
    by_claim, answers = claims_and_answers([_renamed(fact, ledger_state) for fact in given.values()], ledger_state)
    waiting, proven = give_answers(by_claim, answers, ledger_state)
    claims: Claims = []
    for claim_facts in by_claim.all:
        versions, early = versions_of(claim_facts)
        waiting += [(fact, TOO_EARLY) for fact in early]
        _return_earlier_outcomes(versions)
        claims.append((claim_facts, versions))
    superseded = _replaced(claims)
    if waiting:
        remitted, waiting = _without_their_claims(waiting, superseded, ledger_state)
        claims += remitted

    rules, unmatched = ledger_state.reclassifications, Unmatched(partly=partly_joined)
    for claim_facts, versions in claims:
        for version in versions:
            later = version is not versions[-1] or version in superseded
            record, behind = record_of_version(claim_facts.ids, version, given, rules, unmatched, superseded=later)
            row = LedgerRow(number=number, record=record, stored_facts=tuple(behind))
            rows.append(_linked(row, version, proven, beside_claims=bool(by_claim.all)))
    for fact, cause in (*waiting, *((fact, NO_LINE) for fact in unmatched.wholly)):
        rows.append(_lone_row(number, given[fact.received], cause, party_links(fact.claim) if by_claim.all else ()))
    return rows


def is_its_own_record(fact: Fact, ledger_state: LedgerState) -> bool:
    claim = fact.claim
    if (
        fact.day
        or fact.tenant_scope
        or claim.provider_org_id in ledger_state.orgs
        or claim.payer_id in ledger_state.payers
    ):
        return False
    return is_complete(claim, ledger_state.reclassifications)


def _is_aside(fact: Fact) -> bool:
    """A recoupment reaches a claim only as a copy, since it may name one in several ways."""
    return fact.aside or (fact.claim.kind == "recoupment" and fact.received < COPIED)


def _renamed(fact: Fact, ledger_state: LedgerState) -> Fact:
    if not (ledger_state.payers or ledger_state.orgs):
        return fact
    scope = fact.tenant_scope and ledger_state.org(fact.tenant_scope)
    return replace(fact, claim=ledger_state.renamed(fact.claim), tenant_scope=scope)


def _lone_row(number: int, fact: Fact, cause: str = "", parties: Sequence[int] = ()) -> LedgerRow:
    links = tuple(sorted({*parties, *wants_of(fact, joined=False)}))
    return LedgerRow(number=number, record=None, stored_facts=(fact,), cause=cause, links=links)


def _linked(row: LedgerRow, version: Version, proven: set[int], *, beside_claims: bool) -> LedgerRow:
    record = row.record
    assert record
    org, payer = record.claim.provider_org_id, record.claim.payer_id
    links, proves = set(links_of(record)), None
    for fact in row.stored_facts:
        links.update(wants_of(fact, joined=not record.from_remittances))
    for fact in version.answers:
        claim = fact.claim
        other_payer = payer and claim.payer_id not in ("", payer)
        if other_payer or claim.provider_org_id not in ("", org) or (record.from_remittances and beside_claims):
            links.update(party_links(claim))
        if other_payer and claim.kind == "remittance" and fact.received in proven:
            proves = org, claim.payer_id, payer
    if row.payee is not None:
        links.add(payee_link(row.payee))
    if proves:
        links.add(proof_link(proves))
    row = replace(row, links=tuple(sorted(links)), proves=proves)
    if len(row.stored_facts) > 1:
        return row
    bare = replace(row, stored_facts=(), deliveries=row.stored_facts[0].deliveries)
    return bare if bare.facts == row.stored_facts else row


def _without_their_claims(
    waiting: list[tuple[Fact, str]], superseded: set[Version], ledger_state: LedgerState
) -> tuple[Claims, list[tuple[Fact, str]]]:
    """Claims made of the remittances whose own are missing, with what else names those. Also gives what still waits."""
    causes = {x.received: cause for x, cause in waiting if cause in CLAIM_IS_MISSING and repeats_its_claim(x.claim)}
    claims = remitted_claims(fact for fact, _ in waiting if fact.received in causes)
    versions_by_claim = dict(claims)
    by_claim = ClaimsByIds(versions_by_claim)
    for _, versions in claims:
        superseded.update(x for x in versions if all(causes[fact.received] == TOO_EARLY for fact in x.answers))
    still_waiting = []
    for fact, cause in waiting:
        if fact.received in causes:
            continue
        may_join = cause in CLAIM_IS_MISSING and fact.claim.kind != "remittance"
        if may_join and len(fits := claims_that_fit(by_claim, fact, ledger_state)) == 1:
            versions, day = versions_by_claim[fits[0]], answered_on(fact)
            version = next((x for x in reversed(versions) if x.submitted()[0] <= day), versions[0])
            (version.voids if fact.claim.kind == "void" else version.answers).append(fact)
        else:
            still_waiting.append((fact, cause))
    return claims, still_waiting


def _replaced(claims: Claims) -> set[Version]:
    """A replacement that corrects the patient or the service date names its original by the payer's number."""
    named = defaultdict(list)
    for claim_facts, _ in claims:
        for fact in claim_facts.facts:
            if fact.claim.kind == "replacement" and fact.claim.payer_claim_number:
                named[claim_facts.ids[ORG], claim_facts.ids[PAYER], fact.claim.payer_claim_number].append(claim_facts)
    return {
        version
        for claim_facts, versions in (claims if named else ())
        for version in versions
        for number in version.payer_claim_numbers
        if (by := named.get((claim_facts.ids[ORG], claim_facts.ids[PAYER], number))) and claim_facts not in by
    }


def _return_earlier_outcomes(versions: list[Version]) -> None:
    """An export may show a resent claim beside the denial of its earlier version. That denial is the earlier one's."""
    for place, version in enumerate(versions[1:], 1):
        for i, fact in enumerate(version.facts):
            decided = adjudicated_on(fact.claim)
            if decided and version.stated and decided < version.stated:
                earlier = next((x for x in reversed(versions[:place]) if x.submitted()[0] <= decided), None)
                if earlier:
                    earlier.answers.append(replace(fact, received=NOT_STORED))
                    version.facts[i] = replace(fact, claim=billed_content([fact]))
