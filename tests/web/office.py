"""A served home, and the people who use it."""

import json
import socket
import threading
from contextlib import contextmanager
from datetime import date

import uvicorn
from starlette.testclient import TestClient

from precedent.claims.readers.reading import Reading
from precedent.service import workflow
from precedent.service.auth import tokens
from precedent.service.intake import Intake
from precedent.service.stores import open_stores
from precedent.web.app import create_app
from precedent.web.local import LocalHosting
from precedent.web.stalls import StallTimeout

TODAY = date(2025, 2, 3)  # when the small sample's fourth week ends


class Office:
    def __init__(self, home, **options):
        self.home, self.stores = home, open_stores(home)
        self.app = create_app(self.stores, today=lambda: TODAY, **options)
        self.ours, self.theirs = [*sorted(self.stores.log.ledger_state().seen_orgs), "OURS", "THEIRS"][:2]
        self.wait = self.app.state.site.hosting.wait

    def stranger(self, **headers):
        return TestClient(self.app, headers=headers, follow_redirects=False)

    def client(self, *orgs, role="biller", name=""):
        token = tokens.issue_token(self.stores, orgs or (() if role == "operator" else (self.ours,)), role, name)
        return self.stranger(authorization=f"Bearer {token}")

    def upload(self, client, content, purpose="score", name="claims.csv", **more):
        begun = client.post("/v1/uploads", json={"name": name, "purpose": purpose, "size": len(content), **more}).json()
        assert client.put(begun["url"], content=content).status_code == 202
        self.wait()
        return client.get(f"/v1/uploads/{begun['id']}").json()

    def records(self, org):
        return [record for record in self.stores.log.records() if record.claim.provider_org_id == org]

    @contextmanager
    def listening(self):
        with socket.create_server(("127.0.0.1", 0)) as listener:
            server = uvicorn.Server(uvicorn.Config(self.app, http=StallTimeout, log_level="warning"))
            thread = threading.Thread(target=server.run, args=([listener],))
            thread.start()
            try:
                yield f"http://127.0.0.1:{listener.getsockname()[1]}"
            finally:
                server.should_exit = server.force_exit = True
                thread.join()


class Served:
    """The app on any stores, with no model, and with nothing done in the background."""

    secure, upload_origin, upload_bytes, identity_provider = False, "", 0, None
    bearer = LocalHosting.bearer

    def __init__(self, stores, today):
        self.stores = self._stores = stores
        self.today = today
        self.app = create_app(stores, self, today=lambda: self.today)

    def outcomes_arrived(self):
        pass

    def renew_digest(self):
        return False

    def client(self, org="ORG1", role="manager", name="me"):
        token = tokens.issue_token(self.stores, (org,), role, name)
        return TestClient(self.app, headers={"authorization": f"Bearer {token}"}, follow_redirects=False)

    def hire(self, *names, org="ORG1"):
        for name in names:
            tokens.issue_token(self.stores, (org,), "biller", name)

    def learn(self, *claims):
        self.stores.log.add(claims, "history", date(2027, 1, 1))
        workflow.learn(self.stores)

    def score(self, *claims):
        reading = Reading("", list(claims), list(range(len(claims))))
        return [each.decision for batch in workflow.score(self.stores, [reading], Intake()) for each in batch]


def queues_of(client, **query):
    """By claim number, the queues that it is in."""
    found = {}
    for queue in ("before", "rejected", "no_response", "denied", "underpaid"):
        for item in everything(client, "/v1/worklist", queue=queue, **query):
            found.setdefault(item["claim_id"], []).append(queue)
    return found


def everything(client, path, **query):
    """Every item of a paged list."""
    items, cursor = [], {}
    while cursor is not None:
        page = client.get(path, params=query | cursor).json()
        items += page["items"]
        cursor = page["next"] and {"cursor": page["next"]}
    return items


def odd_claim(claim_id="NEW1", **fields):
    """For a payer that has no history, so it never passes."""
    line = {"procedure_code": "72148", "service_date": "2025-01-20", "billed_amount": 90_000}
    return {"claim_id": claim_id, "payer_id": "NEWPAYER", "patient_id": f"OF-{claim_id}", "lines": [line]} | fields


def outcome(claim_id="NEW1", status="denied", **fields):
    return {"claim_id": claim_id, "status": status, "carc": "197" if status == "denied" else ""} | fields


def as_lines(*documents):
    return "\n".join(map(json.dumps, documents)).encode()
