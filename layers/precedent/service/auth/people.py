"""Who work can be given to."""

from collections.abc import Collection

from msgspec import json

from precedent.service.auth.tokens import PERSON, TOKEN, Grant
from precedent.stores.interface import Stores


def people_of(stores: Stores, orgs: Collection[str]) -> list[str]:
    """Those who hold a token for any of these, or have lately signed in for one. An operator's token does not count."""
    ledger_state, names = stores.log.ledger_state(), set()
    wanted = set(map(ledger_state.org, orgs))
    for kind in (TOKEN, PERSON):
        for body in stores.documents.all(kind).values():
            caller = (grant := json.decode(body, type=Grant)).caller
            is_theirs = (
                kind == PERSON if caller.role == "operator" else wanted & set(map(ledger_state.org, caller.orgs))
            )
            if is_theirs and not grant.lapsed:
                names.add(caller.name)
    return sorted(names, key=str.casefold)
