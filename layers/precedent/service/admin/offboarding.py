"""What an organization has beside its claims: its people's tokens and uploads, its checks, deadlines and providers."""

from collections.abc import Collection
from functools import partial

from msgspec import json
from msgspec.structs import replace

from precedent.service import uploads
from precedent.service.admin.npi_requests import forget_requests
from precedent.service.auth.tokens import LINK, PERSON, SESSION, TOKEN, Grant
from precedent.service.checks import forget_checks
from precedent.service.costs.contract_store import forget_agreements
from precedent.service.providers.leads import forget_providers
from precedent.service.receipts import forget_receipts
from precedent.service.reclassifying import forget_reclassifications
from precedent.service.reports import digest
from precedent.service.rules import forget_rules
from precedent.service.verdicts import forget_verdicts
from precedent.service.worklist import deadlines
from precedent.stores.interface import Stores


def close_account(stores: Stores, ids: Collection[str]) -> None:
    """`ids` are all that the organization goes by. Someone who works for others too keeps access to those."""
    documents = stores.documents
    for kind in (TOKEN, LINK, SESSION, PERSON):
        for name, body in documents.all(kind).items():
            caller = json.decode(body, type=Grant).caller
            is_theirs = any(org in ids for org in caller.orgs)
            for upload in uploads.recent(stores, caller):
                if is_theirs or upload.provider_org_id in ids:
                    uploads.remove(stores, caller, upload)
            if is_theirs:
                documents.update(kind, name, partial(_without, ids))
    forget_providers(stores, ids)
    forget_receipts(stores, ids)
    forget_requests(stores, ids)
    forget_reclassifications(stores, ids)
    forget_rules(stores, ids)
    forget_verdicts(stores, ids)
    forget_agreements(stores, ids)
    for org in ids:
        forget_checks(stores, org)
        deadlines.remove(stores, org)
        documents.remove(digest.KIND, digest.name_of(org))


def _without(ids: Collection[str], body: bytes | None) -> bytes | None:
    """A grant that was revoked meanwhile stays revoked."""
    if not body:
        return None
    grant = json.decode(body, type=Grant)
    caller = replace(grant.caller, orgs=tuple(org for org in grant.caller.orgs if org not in ids))
    return json.encode(replace(grant, caller=caller)) if caller.orgs or caller.role == "operator" else None
