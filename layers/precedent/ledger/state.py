"""What holds across all claims in a home: aliases, the organizations seen, and what must stay forgotten."""

from datetime import date
from hashlib import blake2b
from typing import Literal

from msgspec import Struct, msgpack
from msgspec.structs import replace

from precedent.claims.claim import Claim
from precedent.claims.record import name_key
from precedent.claims.relabeling import Reclassification
from precedent.ledger.facts import ANSWERS, InferredAlias, adjudicated_on, last_service_date, number_of
from precedent.ledger.fingerprints import fingerprint, first_fingerprint

DependentState = Literal["forgotten", "remaining"]


class LedgerState(Struct, frozen=True):
    salt: bytes = b""
    payers: dict[str, str] = {}  # the operator's aliases: another id -> the id that we use
    orgs: dict[str, str] = {}
    inferred_aliases: frozenset[InferredAlias] = frozenset()
    seen_orgs: frozenset[str] = frozenset()  # all that have records, as given; "" among them if some claim had none
    declared_payers: frozenset[str] = frozenset()  # the operator says that these are no other payer's alias
    tombstones: frozenset[bytes] = frozenset()
    cutoff: date | None = None  # nothing submitted before this day is kept
    reference_kinds: frozenset[str] = frozenset()  # the ways in which facts here name claims: see `links`
    billed_payers: frozenset[tuple[str, str]] = frozenset()  # organization and payer, as given on claims
    billing_orgs: frozenset[str] = frozenset()  # of `seen_orgs`, those that are known from more than remittances
    reclassifications: tuple[Reclassification, ...] = ()  # users' own classes for adjustment codes

    @property
    def seen_payers(self) -> set[str]:
        """As given on any organization's claims."""
        return {payer for _, payer in self.billed_payers}

    def org(self, given: str) -> str:
        return self.orgs.get(given, given)

    def payer(self, given: str) -> str:
        return self.payers.get(given, given)

    def payer_ids(self, given: str) -> list[str]:
        """Every id that this payer goes by."""
        payer = self.payer(given)
        return [payer, *(alias for alias, target in self.payers.items() if target == payer)]

    def is_billed(self, org: str, payer: str) -> bool:
        """A payer that an organization bills is, to that organization, never another payer's alias."""
        payers = self.payer_ids(payer)
        billed = any((each, x) in self.billed_payers for each in self.org_ids(org) for x in payers)
        return billed or not self.declared_payers.isdisjoint(payers)

    def has_claims(self, org: str) -> bool:
        """An organization that sends claims is never taken for another's payee id."""
        return bool(org) and not self.billing_orgs.isdisjoint(self.org_ids(org))

    def renamed(self, claim: Claim) -> Claim:
        if claim.provider_org_id in self.orgs or claim.payer_id in self.payers:
            return replace(claim, provider_org_id=self.org(claim.provider_org_id), payer_id=self.payer(claim.payer_id))
        return claim

    def every_org(self) -> list[str]:
        """Sorted, each once, by the id that its records carry."""
        return sorted(set(map(self.org, self.seen_orgs)))

    def org_ids(self, given: str) -> list[str]:
        """Every id that this organization goes by."""
        org = self.org(given)
        return [org, *(alias for alias, target in self.orgs.items() if target == org)]

    def tombstone(self, *parts: object) -> bytes:
        return blake2b(msgpack.encode(parts), key=self.salt, digest_size=12).digest()

    def fact_tombstone(self, claim: Claim) -> bytes:
        return self.tombstone("fingerprint", fingerprint(claim))

    def number_tombstones(self, claim: Claim) -> set[bytes]:
        """For each way in which a remittance might name this claim without its patient."""
        days = {None, *(line.service_date for line in claim.lines)}
        number = number_of(claim.claim_id)
        return {self.tombstone("number", org, number, day) for org in ("", claim.provider_org_id) for day in days}

    def forgets_number(self, remittance: Claim) -> bool:
        number, day = number_of(remittance.claim_id), remittance.first_service_date
        orgs = self.org_ids(remittance.provider_org_id)
        if day and self.billing_orgs.isdisjoint(orgs):  # a payee id that bills nothing may be any organization's
            orgs.append("")
        return any(self.tombstone("number", org, number, day) in self.tombstones for org in orgs)

    def forgets(self, claim: Claim) -> bool:
        if not self.tombstones:
            return False
        if not self.tombstones.isdisjoint(
            (self.fact_tombstone(claim), self.tombstone("fact", first_fingerprint(claim)))
        ):
            return True
        orgs = self.org_ids(claim.provider_org_id)
        if any(self.tombstone("org", org) in self.tombstones for org in orgs):
            return True
        if self.answers_for("forgotten", claim):
            return True
        by_id = any(self.tombstone("patient", org, claim.patient_id) in self.tombstones for org in orgs)
        return by_id and not self.answers_for("remaining", claim)

    def dependent_tombstone(self, state: DependentState, member_id: str, claim: Claim) -> bytes:
        """A payer's answer names a dependent by the subscriber's member id, so only the name tells them apart."""
        return self.tombstone("dependent", state, member_id, name_key(self.renamed(claim)))

    def answers_for(self, state: DependentState, claim: Claim) -> bool:
        """Whether it is an answer about a dependent who was forgotten, or who remained when the subscriber was."""
        return claim.kind in ANSWERS and self.dependent_tombstone(state, claim.patient_id, claim) in self.tombstones

    def _expires(self, claim: Claim, scoring: bool) -> bool:
        if not self.cutoff:
            return False
        if claim.kind in ANSWERS:
            day = adjudicated_on(claim)
        else:
            day = claim.submitted_date or (None if scoring else last_service_date(claim) or adjudicated_on(claim))
        return day is not None and day < self.cutoff

    def bars(self, claim: Claim, *, scoring: bool = False) -> bool:
        """Whether it may not be stored, because it was forgotten on request or is past the retention period."""
        return bool(self.tombstones or self.cutoff) and (self._expires(claim, scoring) or self.forgets(claim))

    def scopes_claims(self, org: str) -> bool:
        """Different organizations' claims never merge, so a claim needs a scope only beside those that have none."""
        return bool(org) and "" in self.seen_orgs
