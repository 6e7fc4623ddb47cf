"""The ids by which one payer or organization goes, and the remittances that wait for an alias or a claim."""

from collections import Counter
from datetime import date

from msgspec import Struct

from precedent.ledger.aliasing import Party
from precedent.ledger.facts import adjudicated_on
from precedent.service.privacy.audit import record_action
from precedent.service.workflow import learn
from precedent.stores.interface import Stores
from precedent.stores.log import OutcomeLog


class Alias(Struct, frozen=True, order=True):
    kind: Party
    alias: str
    id: str
    learned: bool = False
    provider_org_id: str = ""  # the one organization for which a learned alias holds


class Unmapped(Struct, frozen=True):
    """An id on waiting remittances that is on no claim and has no alias."""

    kind: Party
    id: str
    remittances: int


class Waiting(Struct, frozen=True):
    claim_id: str
    kind: str
    provider_org_id: str
    payer_id: str
    adjudicated_date: date | None
    cause: str


class Aliases(Struct, frozen=True):
    aliases: list[Alias]
    unmapped: list[Unmapped]
    waiting: list[Waiting]


def list_aliases(log: OutcomeLog) -> Aliases:
    ledger_state = log.ledger_state()
    aliases = [Alias("payer", alias, to) for alias, to in ledger_state.payers.items()]
    aliases += [Alias("org", alias, to) for alias, to in ledger_state.orgs.items()]
    aliases += [
        Alias("payer", alias, to, learned=True, provider_org_id=org) for org, alias, to in ledger_state.inferred_aliases
    ]

    known = {(each.kind, id_) for each in aliases for id_ in (each.alias, each.id)}
    known.update(("payer", payer) for payer in ledger_state.seen_payers)
    known.update(("org", org) for org in ledger_state.billing_orgs)
    strangers: Counter[tuple[Party, str]] = Counter()
    waiting = []
    for row in log.waiting():
        claim = row.claim
        org, payer = claim.provider_org_id, claim.payer_id
        waiting.append(Waiting(claim.claim_id, claim.kind, org, payer, adjudicated_on(claim), row.cause))
        strangers["payer", payer] += 1
        strangers["org", org] += 1
    unmapped = [Unmapped(*party, count) for party, count in strangers.most_common() if party[1] and party not in known]
    return Aliases(sorted(aliases), unmapped, waiting)


def set_alias(stores: Stores, kind: Party, alias: str, target: str | None, *, who: str = "") -> None:
    """Add an alias, or remove it if `target` is None. The counts and the index follow."""
    stores.log.set_alias(kind, alias.strip(), target and target.strip())
    record_action(stores, "remove_alias" if target is None else "add_alias", who, kind)
    learn(stores)
