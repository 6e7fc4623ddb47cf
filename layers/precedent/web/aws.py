"""Hosting behind API Gateway. It checks Cognito's tokens, and we read only the claims that it has verified."""

import logging
import os
from datetime import UTC, datetime
from typing import Any

import boto3
from botocore.config import Config
from fastapi import Response
from mangum import Mangum
from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection

from precedent.cloud import names, setup
from precedent.cloud.bucket import inbox
from precedent.cloud.connections import stores
from precedent.cloud.scratch import start_with_empty_disk
from precedent.cloud.uploads import Ticket
from precedent.service.auth import tokens
from precedent.service.auth.callers import ROLES, Caller
from precedent.service.uploads import Upload
from precedent.web.app import create_app
from precedent.web.pages.session import signed_in
from precedent.web.visit import Visit

URL_SECONDS = 900


class AwsHosting:
    secure, upload_bytes = True, 32 << 20  # one function must read the file within its time and memory

    def __init__(self) -> None:
        self._s3 = boto3.client("s3", config=Config(signature_version="s3v4", s3={"addressing_style": "virtual"}))
        self.upload_origin = "/".join(self._signed("any", 0).split("/")[:3])
        self.identity_provider: dict[str, str] | None = {
            "origin": os.environ[names.SIGN_IN_ORIGIN],
            "client": os.environ[names.SIGN_IN_CLIENT],
        }

    def bearer(self, connection: HTTPConnection) -> Caller | None:
        return caller_from(_verified(connection))

    def outcomes_arrived(self) -> None:
        """The scheduled writer learns them."""

    def withdrawal_asked(self) -> None:
        """The scheduled writer carries it out."""

    @property
    def is_training(self) -> bool:
        return setup.is_training()

    def train(self, caller: Caller) -> None:
        setup.ask_to_train(caller.name)

    def renew_digest(self) -> bool:
        """The daily job writes it."""
        return False

    def upload_url(self, caller: Caller, upload: Upload) -> str:
        inbox().put(names.TICKETS + upload.id, Ticket(caller, upload))
        return self._signed(upload.id, upload.size)

    def _signed(self, name: str, size: int) -> str:
        """The size is part of the signature, so S3 refuses any other."""
        where = {"Bucket": inbox().name, "Key": names.UPLOADS + name, "ContentLength": size}
        return self._s3.generate_presigned_url("put_object", where, URL_SECONDS)


def caller_from(claims: dict[str, str]) -> Caller | None:
    """A person's groups, or a machine's scopes, are `role:NAME` and `org:ID`. Only an administrator can give either."""
    if name := claims.get("cognito:username") or claims.get("username"):
        grants = claims.get("cognito:groups", "").removeprefix("[").removesuffix("]").split()  # it comes as "[a b]"
    elif claims.get("token_use") == "access" and claims.get("client_id"):
        name, scopes = f"client {claims['client_id']}", claims.get("scope", "").split()
        grants = [scope.removeprefix(f"{names.SCOPES}/") for scope in scopes if scope.startswith(f"{names.SCOPES}/")]
    else:
        return None
    roles = [role for role in ROLES if f"role:{role}" in grants]
    orgs = tuple(sorted({grant[4:] for grant in grants if grant.startswith("org:")} - {""}))
    return Caller(name, roles[-1], orgs) if roles and (orgs or roles[-1] == "operator") else None


def open_session(visit: Visit) -> Response:
    """A browser cannot send a token with each page, so it trades one for a session that ends when the token does."""
    if not (claims := _verified(visit.request)):
        raise HTTPException(401, "A session is opened with a token.")
    until = datetime.fromtimestamp(int(claims["exp"]), UTC)
    return signed_in(visit.site, tokens.open_session(visit.stores, visit.caller, until), Response(status_code=204))


def create_handler() -> Mangum:
    start_with_empty_disk()
    app = create_app(stores(), AwsHosting())
    app.post("/session", include_in_schema=False)(open_session)
    logging.getLogger("mangum").setLevel(logging.WARNING)  # it would log each address, which may hold a claim's number
    return Mangum(app, lifespan="off")


def _verified(connection: HTTPConnection) -> dict[str, Any]:
    """Empty on a route that has no authorizer."""
    authorizer = connection.scope["aws.event"]["requestContext"].get("authorizer") or {}
    return authorizer.get("jwt", {}).get("claims", {})
