"""The operator's settings, and whose claims each model serves under them."""

from collections.abc import Iterable
from typing import Literal, get_args, get_origin

import msgspec

from precedent.claims.problems import PrecedentError
from precedent.claims.record import Record
from precedent.engine.features.lines import org_key
from precedent.engine.routing import Settings
from precedent.service.login import signed_in
from precedent.service.privacy.audit import record_action
from precedent.stores.interface import Stores


def read_settings(stores: Stores) -> Settings:
    return _decoded(stores.documents.get("settings", "engine"))


def write_settings(stores: Stores, changes: dict[str, object]) -> Settings:
    stored = stores.documents.update("settings", "engine", lambda old: msgspec.json.encode(_changed(old, changes)))
    record_action(stores, "settings", signed_in(), " ".join(f"{name}={value}" for name, value in changes.items()))
    return _decoded(stored)


def _decoded(stored: bytes | None) -> Settings:
    return msgspec.json.decode(stored or b"{}", type=Settings)


def _changed(stored: bytes | None, changes: dict[str, object]) -> Settings:
    for field in msgspec.structs.fields(Settings):
        choices = get_args(field.type) if get_origin(field.type) is Literal else ()
        if choices and changes.get(field.name, field.default) not in choices:
            raise PrecedentError(f"Settings were not changed. {field.name} is one of: {', '.join(choices)}.")
    try:
        settings = msgspec.convert(msgspec.structs.asdict(_decoded(stored)) | changes, Settings, strict=False)
    except msgspec.ValidationError as error:
        raise PrecedentError(f"Settings were not changed. {str(error).replace('$.', '')}.") from None
    passes, flags = settings.pass_threshold, settings.flag_threshold
    if passes is not None and flags is not None and passes >= flags:
        raise PrecedentError("Settings were not changed. pass_threshold must be below flag_threshold.")
    return settings


def scope_of(org: str, settings: Settings) -> str:
    return f"{org_key(org):016x}" if settings.sharing == "none" else ""


def by_scope(records: Iterable[Record], settings: Settings) -> dict[str, list[Record]]:
    if settings.sharing != "none":
        return {"": list(records)}
    scopes: dict[str, list[Record]] = {}
    for record in records:
        scopes.setdefault(scope_of(record.claim.provider_org_id, settings), []).append(record)
    return scopes
