"""The operator's map of the ids by which one payer or one organization goes."""

from typing import Literal

from msgspec.structs import replace

from precedent.claims.problems import PrecedentError
from precedent.ledger.references import follow_references
from precedent.ledger.unit_of_work import UnitOfWork

Party = Literal["payer", "org"]


def set_alias(work: UnitOfWork, party: Party, alias: str, target: str | None) -> None:
    """Read `alias` as `target` from now on and in all that is stored, or as itself again if `target` is None."""
    ledger_state = work.ledger_state
    old = ledger_state.payers if party == "payer" else ledger_state.orgs
    inferred = {remitter for _, remitter, _ in ledger_state.inferred_aliases}
    if target is None and party == "payer" and alias not in old and alias in inferred:
        work.ledger_state = replace(ledger_state, declared_payers=ledger_state.declared_payers | {alias})
        work.question(payers=[alias])
        work.infer_aliases()
        follow_references(work)
        return
    if target is None:
        if alias not in old:
            raise PrecedentError(f"There is no {party} alias {alias!r}. `precedent aliases list` shows them.")
        new = {each: to for each, to in old.items() if each != alias}
    else:
        if not target:
            raise PrecedentError("The id that an alias stands for cannot be empty.")
        if alias in (target, old.get(target)):
            raise PrecedentError(f"{target!r} is already read as {alias!r}, so {alias!r} cannot be its alias.")
        target = old.get(target, target)  # no chains: every alias points straight at the id that we use
        new = {each: target if to == alias else to for each, to in old.items()} | {alias: target}
    work.ledger_state = replace(ledger_state, payers=new) if party == "payer" else replace(ledger_state, orgs=new)

    # What goes by an id that gains or loses an alias may now join otherwise too.
    moved = {each for each in old.keys() | new.keys() if old.get(each) != new.get(each)}
    moved |= {to for each in moved for to in (old.get(each), new.get(each)) if to}
    moved |= {each for each, to in new.items() if to in moved}
    name = "payer_id" if party == "payer" else "provider_org_id"
    rows = work.repository.ledger_rows(naming=moved)
    work.resettle({x.number for x in rows if any(getattr(fact.claim, name) in moved for fact in x.facts)})
    work.infer_aliases()
    follow_references(work)
