"""Bearer tokens, one-time sign-in links and browser sessions. Only the hash of a secret is ever stored."""

import secrets
from datetime import datetime, timedelta
from hashlib import sha256

from msgspec import Struct, json
from msgspec.structs import replace

from precedent.claims.problems import PrecedentError
from precedent.service.auth.callers import Caller, Role
from precedent.service.monitoring.overrides import MAX_NAME
from precedent.service.privacy.audit import now, record_action
from precedent.stores.interface import Stores

TOKEN, LINK, SESSION = "token", "sign-in-link", "session"  # none is accepted in place of another
LINK_LIFE, SESSION_LIFE = timedelta(hours=1), timedelta(hours=12)
PERSON, PERSON_LIFE = "person", timedelta(days=60)  # who has signed in with no token. It lets nobody in
ID_LENGTH = 10


class Grant(Struct, frozen=True):
    caller: Caller
    issued: datetime
    expires: datetime | None = None
    token: str = ""  # the hash of the token that opened a session, which ends when that is revoked

    @property
    def lapsed(self) -> bool:
        return self.expires is not None and self.expires <= now()


def issue_token(stores: Stores, orgs: tuple[str, ...], role: Role, name: str = "", days: int | None = None) -> str:
    """With no name, the audit trail knows its holder by the token's id."""
    orgs = tuple(dict.fromkeys(org.strip() for org in orgs))
    if not all(orgs) or (role != "operator" and not orgs):
        raise PrecedentError(f"Say which organization this {role} works for, with --org.")
    if len(name) > MAX_NAME or not name.isprintable():
        raise PrecedentError(f"A name is one line of at most {MAX_NAME} characters.")
    secret = _secret()
    caller = Caller(name.strip() or f"{role} {_hashed(secret)[:ID_LENGTH]}", role, orgs)
    _keep(stores, TOKEN, secret, Grant(caller, now(), None if days is None else now() + timedelta(days)))
    record_action(stores, "issue_token", caller.name, role)
    return secret


def list_tokens(stores: Stores) -> dict[str, Grant]:
    """By id, oldest first."""
    grants = {name[:ID_LENGTH]: _decode(body) for name, body in stores.documents.all(TOKEN).items()}
    return dict(sorted(grants.items(), key=lambda pair: pair[1].issued))


def revoke_token(stores: Stores, token_or_id: str) -> Caller:
    for name, body in stores.documents.all(TOKEN).items():
        if name == _hashed(token_or_id) or name[:ID_LENGTH] == token_or_id:
            caller = _decode(body).caller
            record_action(stores, "revoke_token", caller.name, caller.role)
            stores.documents.remove(TOKEN, name)
            return caller
    raise PrecedentError("There is no such token. `precedent token --list` gives their ids.")


def issue_link(stores: Stores, caller: Caller) -> str:
    return _keep(stores, LINK, _secret(), Grant(caller, now(), now() + LINK_LIFE))


def redeem(stores: Stores, kind: str, secret: str) -> str | None:
    """A session's secret, for a link or a token that is good."""
    grant = _grant(stores, kind, _hashed(secret))
    if not grant or (kind == LINK and not stores.documents.remove(LINK, _hashed(secret))):
        return None
    return open_session(stores, grant.caller, token=_hashed(secret) if kind == TOKEN else "")


def open_session(stores: Stores, caller: Caller, until: datetime | None = None, token: str = "") -> str:
    grant = Grant(caller, now(), now() + SESSION_LIFE, token)
    record_action(stores, "sign_in", caller.name, caller.role)
    if not token:
        _keep(stores, PERSON, caller.name, Grant(caller, now(), now() + PERSON_LIFE))
    return _keep(stores, SESSION, _secret(), replace(grant, expires=min(filter(None, (until, grant.expires)))))


def close_session(stores: Stores, secret: str) -> None:
    stores.documents.remove(SESSION, _hashed(secret))


def caller_of(stores: Stores, kind: str, secret: str) -> Caller | None:
    grant = _grant(stores, kind, _hashed(secret))
    return grant.caller if grant and (not grant.token or _grant(stores, TOKEN, grant.token)) else None


def _grant(stores: Stores, kind: str, name: str) -> Grant | None:
    body = stores.documents.get(kind, name)
    return grant if body and not (grant := _decode(body)).lapsed else None


def _keep(stores: Stores, kind: str, secret: str, grant: Grant) -> str:
    for name, body in stores.documents.all(kind).items():
        if _decode(body).lapsed:
            stores.documents.remove(kind, name)
    stores.documents.put(kind, _hashed(secret), json.encode(grant))
    return secret


def _secret() -> str:
    return f"pcd_{secrets.token_urlsafe(32)}"


def _hashed(secret: str) -> str:
    """A secret has 256 random bits, so a slow hash would add nothing."""
    return sha256(secret.encode(errors="replace")).hexdigest()


_decode = json.Decoder(Grant).decode
