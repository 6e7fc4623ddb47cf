"""No route shows or changes another organization's claims. The routes come from the app, so a new one is covered."""

import json
import re
from itertools import product

import pytest
from fastapi import APIRouter
from fastapi.routing import iter_route_contexts

from precedent.service.auth import tokens
from precedent.service.limits import entered_limits
from precedent.service.reports.digest import write_digests
from precedent.service.similar import find_claim
from precedent.web.visit import Visit
from tests.web.office import as_lines, everything, odd_claim, outcome

SECRET = "THEIR-SECRET"


def routes(app):
    for route in iter_route_contexts(app.routes):
        for method in sorted(set(route.methods or ["GET"]) - {"HEAD"}):
            yield method, route.path_format if route.methods else f"{route.path}/pages.js"


def filled(path, value):
    return re.sub(r"\{\w+\}", value, path.replace("{part}", "send"))


class Party:
    """An organization that has used every feature, and all that would give it away."""

    def __init__(self, office, org):
        self.office, self.org, client = office, org, office.client(org, role="manager", name=f"{SECRET}-{org}-name")
        self.open, self.denied = (everything(client, "/v1/worklist", queue=x)[0] for x in ("before", "denied"))
        review = {
            "verdict": "flag" if self.open["recommendation"] != "auto_flag" else "pass",
            "note": f"{SECRET}-{org}",
        }
        assert client.post(f"/v1/claims/{self.open['claim_id']}/override", json=review).is_success
        assert client.post(
            f"/v1/claims/{self.denied['claim_id']}/work", json={"assignee": f"{SECRET}-{org}-name"}
        ).is_success
        assert client.put(
            "/v1/deadlines", json={"payer_id": f"{SECRET}-{org}", "filing_days": 9, "appeal_days": 9}
        ).is_success
        assert client.post(f"/v1/claims/{self.open['claim_id']}/notes", json={"text": f"{SECRET}-{org}"}).is_success
        self.upload = office.upload(client, b"claim_id\nA\n", name=f"{SECRET}-{org}.csv")["id"]
        self.cursor = client.get("/v1/worklist?limit=1").json()["next"]
        records = office.records(org)
        [self.npi] = {x.claim.lines[0].provider_npi for x in records if x.claim.claim_id == self.open["claim_id"]}
        self.patient = next(x.claim.patient_id for x in records if x.claim.claim_id == self.open["claim_id"])
        self.marks = {org, SECRET + "-" + org, self.upload}
        for record in records:
            claim = record.claim
            self.marks |= {str(record.key), claim.claim_id, claim.patient_id, *(x.provider_npi for x in claim.lines)}
        self.reused = everything(client, "/v1/worklist")[-1]["claim_id"]  # the other party bills under it too
        self.marks.remove(self.reused)
        self.handles = [self.open["claim_id"], self.open["ref"], self.denied["claim_id"], self.denied["ref"]]
        self.handles += [self.upload, self.npi]

    def state(self):
        stores, records = self.office.stores, self.office.records(self.org)
        keys = [record.key for record in records]
        items = stores.worklist.of_patients({record.patient for record in records})
        work = stores.patient_documents.get("work", keys)
        return (
            records,
            items,
            work,
            stores.decisions.get(keys),
            stores.audit.about(keys),
            entered_limits(stores, self.org),
        )


def attempts(method, path, ours, theirs):
    """Each handle of both parties in the address, alone and with a query and a body that aim at the other party."""
    aimed = dict.fromkeys(("org", "provider_org_id"), theirs.org)
    queries = [
        {},
        aimed,
        {"queue": "all"},
        {"upload": theirs.upload},
        {"q": theirs.open["claim_id"]},
        {"cursor": theirs.cursor},
    ]
    if "/reports" in path:
        queries += [
            {"by": "provider"},
            {"by": "practice", "format": "csv"},
            {"practice": theirs.org, "figure": "claims"},
        ]
    bodies = [{}]
    if method != "GET":
        claim_id, limits = theirs.open["claim_id"], {"filing_days": 1, "appeal_days": 1}
        documents = [odd_claim(theirs.reused), outcome(claim_id), limits, {"name": "x", "purpose": "learn", "size": 0}]
        documents += [each | {"provider_org_id": theirs.org} for each in documents]
        documents += [{"text": "A note"}, {"verdict": "accept"}, {"done": True}]
        form = {
            "ref": theirs.open["ref"],
            "action": "done",
            "verdict": "accept",
            "payer": "X",
            "text": "A",
            "statement": "A",
            **limits,
            **aimed,
        }
        queries, bodies = [aimed], [*({"json": each} for each in documents), {"data": form}]
    if method == "POST" and path.endswith("/search"):
        asked = [{"text": text} for text in (theirs.patient, theirs.open["claim_id"])]
        asked += [each | {"provider_org_id": theirs.org} for each in asked]
        bodies = [{kind: each} for kind in ("data", "json") for each in asked]
    if "{" not in path:
        return product([path], queries, bodies)
    own, others = ([filled(path, handle) for handle in party.handles] for party in (ours, theirs))
    return [
        *product(own, [{}], bodies[-1:]),
        *product(others, [{}], bodies[-4:]),
        *product(others, [aimed], bodies[-1:]),
    ]


def leaks(office, role, ours, theirs):
    found, before, secret = [], theirs.state(), theirs.marks - ours.marks
    asked = [
        (method, path, *each) for method, path in routes(office.app) for each in attempts(method, path, ours, theirs)
    ]
    with office.client(ours.org, role=role) as client:
        for method, path, url, query, body in asked:
            answer = client.request(method, url, params=query, **body)
            assert answer.status_code not in (429, 500), (method, url, query, body)
            sent = set(re.findall(r"[\w-]+", json.dumps([url, query, body])))
            shown = set(re.findall(r"[\w-]+", answer.text + str(answer.headers))) & secret
            if shown - sent or (answer.is_success and any(x in url for x in theirs.handles if x in secret)):
                found.append((method, path))
    office.wait()
    return found + ([("changed", "their state")] if theirs.state() != before else [])


@pytest.fixture
def parties(office):
    parties = [Party(office, org) for org in (office.ours, office.theirs)]
    write_digests(office.stores)
    return parties


def test_no_route_leaks_to_either_role_or_either_organization(office, parties):
    # A manager may do all that a biller may, so a biller's walk adds only the refusals, and one direction shows those.
    for role, (ours, theirs) in (("manager", parties), ("manager", parties[::-1]), ("biller", parties[::-1])):
        assert leaks(office, role, ours, theirs) == []
    operator = office.client(role="operator")
    assert all(operator.get(f"/claims/{party.open['ref']}").is_success for party in parties)


def test_the_walk_finds_a_new_route_that_leaks(office, parties):
    careless = APIRouter()

    @careless.get("/careless/{number}")
    def show(visit: Visit, number: str):
        return find_claim(visit.stores, number).claim.patient_id

    office.app.router.routes.clear()
    office.app.include_router(careless)
    assert set(leaks(office, "biller", *parties)) == {("GET", "/careless/{number}")}


def test_only_the_health_check_is_open(office):
    revoked = tokens.issue_token(office.stores, (), "operator")
    tokens.revoke_token(office.stores, revoked)
    for headers in ({}, {"authorization": f"Bearer {revoked}"}, {"cookie": f"precedent={revoked}"}):
        client = office.stranger(**headers, origin="http://testserver")
        statuses = {(x, path): client.request(x, filled(path, "1")).status_code for x, path in routes(office.app)}
        assert {route for route, status in statuses.items() if status != 401} == {("GET", "/healthz")}
        assert len(statuses) > 35


def test_another_organizations_claim_number_is_answered_like_one_that_nobody_has(office):
    client = office.client()
    theirs = everything(office.client(office.theirs), "/v1/worklist")[0]["claim_id"]

    def answers(number):
        asked = [client.get(f"/v1/claims/{number}{more}") for more in ("", "/similar", "/appeal")]
        asked += [client.post("/v1/outcomes", json=outcome(number))]
        upload = office.upload(client, as_lines(outcome(number, "paid")), "learn")
        return [(x.status_code, x.text) for x in asked], upload["notes"], upload["waiting"]

    assert answers(theirs) == answers("NOBODYS")
    assert answers(theirs)[0][0][0] == 404


def test_posting_under_another_organizations_id_is_refused_whether_or_not_it_exists(office):
    client = office.client()
    for path in ("/v1/score", "/v1/score?dry_run=true", "/v1/outcomes"):
        real, unreal = (
            client.post(path, json=[odd_claim(), odd_claim(provider_org_id=x)]) for x in (office.theirs, "NO")
        )
        assert (real.status_code, real.text) == (403, unreal.text)
    assert not office.stores.log.find("NEW1")

    upload = office.upload(client, as_lines(odd_claim("A"), odd_claim("B", provider_org_id=office.theirs)))
    assert (upload["claims"], upload["rejected"], office.stores.log.find("B")) == (1, 1, [])


def test_a_billing_company_sees_its_organizations_together_and_must_say_whose_a_claim_is(office):
    company = office.client(office.ours, office.theirs)
    assert {x["provider_org_id"] for x in everything(company, "/v1/worklist")} == {office.ours, office.theirs}
    assert "provider_org_id is missing" in company.post("/v1/score", json=odd_claim()).json()["error"]
    assert company.post("/v1/score", json=odd_claim(provider_org_id=office.theirs)).is_success


def test_figures_are_the_organizations_own(office):
    write_digests(office.stores)
    clients = [
        office.client(office.ours),
        office.client(office.theirs),
        office.client(role="operator"),
        office.client("NEWCOMER"),
    ]
    ours, theirs, both, none = (x.get("/v1/overview").json()["denials"]["whole"]["claims"] for x in clients)
    assert ours and theirs and (both, none) == (ours + theirs, 0)
    ours, theirs, both, none = (sum(x["dollars"] for x in everything(each, "/v1/archetypes")) for each in clients)
    assert ours and theirs and (both, none) == (pytest.approx(ours + theirs), 0)
