"""The same app behind API Gateway, on the synthesized stacks in moto. Each call is checked against its role."""

import gzip
import json
import platform
from base64 import b64decode
from functools import partial
from urllib.parse import parse_qs, urlsplit

import jwt
import pytest

from infra import layers
from precedent.claims.readers.reading import Reading
from precedent.cloud import uploads
from precedent.sample import simulate
from precedent.service.auth.callers import Caller
from precedent.service.intake import add_history
from precedent.service.workflow import train
from precedent.web.aws import caller_from
from tests import published
from tests.aws.deployed import Deployed, as_batch
from tests.aws.gateway import Gateway, machine, person
from tests.aws.runtime import cold_start, moto_on_loopback
from tests.aws.stand_in_search import stand_in_search
from tests.infra.synthesis import synthesize
from tests.release.batches import BAD_NPI, batch, claim, numbers_in
from tests.web.aws_front import API, Front, new_key
from tests.web.chromium import chromium
from tests.web.office import as_lines, odd_claim, outcome

OURS, THEIRS = "ORG001", "ORG002"


BILLER = machine("precedent/role:biller", f"precedent/org:{OURS}")


@pytest.fixture(scope="module")
def gateway(moto_account):
    with stand_in_search() as search:
        stack, world = Deployed(synthesize(), search.url), simulate(seed=5, claims=200, weeks=1, payers=2, orgs=2)
        with stack.stores() as stores:
            add_history(stores, [Reading("", world.history, list(range(len(world.history))))])
            train(stores)
        yield Gateway(stack)


@pytest.mark.parametrize(
    ("claims", "caller"),
    [
        (person("org:B", "role:biller", "org:A", "role:manager"), Caller("office", "manager", ("A", "B"))),
        (person("role:operator"), Caller("office", "operator")),
        (BILLER, Caller("client c1", "biller", (OURS,))),
        (person("role:biller"), None),
        (person("role:biller", "org:"), None),
        (person("org:A") | {"custom:role": "operator", "scope": "precedent/role:operator"}, None),
        (machine("role:operator", "other/role:operator"), None),
        ({}, None),
    ],
)
def test_role_and_organizations_come_only_from_groups_and_our_scopes(claims, caller):
    assert caller_from(claims) == caller


def test_a_machine_scores_and_posts_outcomes_and_the_writer_learns_them(gateway):
    assert gateway.json("POST", "/v1/score", BILLER, odd_claim())["provider_org_id"] == OURS
    assert [x["claim_id"] for x in gateway.json("GET", "/v1/worklist", BILLER)["items"]] == ["NEW1"]
    assert gateway.ask("GET", "/v1/claims/NEW1", person("role:manager", f"org:{THEIRS}"))["statusCode"] == 404
    assert gateway.json("POST", "/v1/outcomes", BILLER, outcome())["waiting"] == []
    gateway.stack.tick("writer")
    assert gateway.json("GET", "/v1/claims/NEW1", BILLER)["work"]["queue"] == "authorization"


def test_a_person_trades_a_verified_token_for_a_session_and_nothing_else_opens_a_page(gateway):
    claims = person("role:manager", f"org:{OURS}")
    refused = gateway.ask("GET", "/worklist", claims, accept="text/html")  # no authorizer has checked this token
    assert refused["statusCode"] == 401 and "amazoncognito.com" in refused["body"]
    assert gateway.ask("GET", "/healthz")["statusCode"] == 200
    assert gateway.ask("POST", "/session", person(f"org:{OURS}"))["statusCode"] == 401
    [cookie] = gateway.ask("POST", "/session", claims)["cookies"]
    assert cookie.startswith("__Host-") and "Secure" in cookie
    session = [cookie.partition(";")[0]]
    ref = gateway.json("GET", "/v1/worklist?queue=denied", claims)["items"][0]["ref"]
    for address in ("/worklist", f"/claims/{ref}", "/overview", "/upload", "/static/pages.js"):
        assert gateway.ask("GET", address, cookies=session)["statusCode"] == 200
    assert b64decode(gateway.ask("GET", "/worklist/export?format=xlsx", cookies=session)["body"]).startswith(b"PK")
    assert gateway.ask("POST", "/sign-out", cookies=session, sec_fetch_site="cross-site")["statusCode"] == 403


def test_a_file_goes_straight_to_s3_and_is_taken_in_for_its_sender_alone(gateway, monkeypatch):
    monkeypatch.setattr(uploads, "CLAIMS_A_PART", 2)
    stack, bad = gateway.stack, odd_claim("U5", lines=[])
    content = as_lines(*map(odd_claim, ("U1", "U2", "U3")), odd_claim("U4", provider_org_id=THEIRS), bad)
    begun = gateway.json("POST", "/v1/uploads", BILLER, {"name": "a.jsonl", "purpose": "score", "size": len(content)})
    url, bucket = urlsplit(begun["url"]), stack.outputs["InboxBucket"]
    assert url.netloc.startswith(bucket) and "content-length" in parse_qs(url.query)["X-Amz-SignedHeaders"][0]
    assert f" https://{url.netloc} " in gateway.ask("GET", "/healthz")["headers"]["content-security-policy"]
    with stack.as_tester():
        for key in (url.path[1:], url.path[1:], "uploads/with-no-ticket"):
            stack.aws["s3"].put_object(Bucket=bucket, Key=key, Body=content)
    stack.settle()

    upload = gateway.json("GET", f"/v1/uploads/{begun['id']}", BILLER)
    assert (upload["state"], upload["claims"], upload["rejected"]) == ("done", 3, 2)
    rejections = gateway.json("GET", f"/v1/uploads/{begun['id']}/rejections", BILLER)["items"]
    assert [x["place"] for x in rejections] == ["line 4", "line 5"]
    with stack.as_tester():
        assert stack.aws["s3"].list_objects_v2(Bucket=bucket)["KeyCount"] == 0


def test_an_837_is_split_and_its_two_files_are_downloaded(moto_account, stand_in, tmp_path):
    stack, content = Deployed(synthesize(), stand_in.url), batch(claim("SEND"), claim("FIX", npi=BAD_NPI))
    gateway = Gateway(stack)
    operator, upload = person("role:operator"), {"name": "a.837", "purpose": "release", "size": len(content)}
    begun = gateway.json("POST", "/v1/uploads", operator, upload)
    with stack.as_tester():
        stack.aws["s3"].put_object(Bucket=stack.outputs["InboxBucket"], Key=f"uploads/{begun['id']}", Body=content)
    stack.settle()

    def download(upload_id, part):
        answer = gateway.ask("GET", f"/v1/uploads/{upload_id}/{part}.837", operator, accept_encoding="gzip")
        (file := tmp_path / part).write_bytes(gzip.decompress(b64decode(answer["body"])))
        return numbers_in(file)

    assert [download(begun["id"], part) for part in ("send", "fix")] == [["SEND"], ["FIX"]]
    assert stack.command("override", "FIX", "--to", "pass", "--why", "Checked") == 0
    assert download(gateway.json("POST", "/v1/uploads/cleared", operator)["id"], "send") == ["FIX"]


def test_an_operator_loads_a_table_and_trains_from_the_browser(gateway):
    stack, operator = gateway.stack, person("role:operator")
    session = [gateway.ask("POST", "/session", operator)["cookies"][0].partition(";")[0]]
    name, content = published.unit_limits([("99213", 2, 3)])
    begun = gateway.json("POST", "/v1/uploads", operator, {"name": name, "purpose": "tables", "size": len(content)})
    with stack.as_tester():
        stack.aws["s3"].put_object(Bucket=stack.outputs["InboxBucket"], Key=f"uploads/{begun['id']}", Body=content)
    for _ in range(2):
        asked = gateway.ask("POST", "/setup/train", cookies=session, sec_fetch_site="same-origin")
        assert asked["statusCode"] == 303
    assert "Training. You can leave" in gateway.ask("GET", "/setup", cookies=session)["body"]
    assert len(stack.keys("setup/training-")) == 1
    stack.settle()

    upload = gateway.json("GET", f"/v1/uploads/{begun['id']}", operator)
    assert upload["state"] == "done" and upload["notes"][0].startswith("Loaded: ")
    assert "Trained on " in gateway.ask("GET", "/setup", cookies=session)["body"]


@pytest.mark.skipif(
    (platform.system(), platform.machine()) != ("Linux", "x86_64") or not layers.runtime_python(),
    reason=f"needs Linux on x86-64, and python{layers.PYTHON}",
)
def test_each_handler_works_from_its_layers_alone(gateway):
    stack, content = gateway.stack, b"claim_id,procedure_code\nL2,72148\n"
    begun = gateway.json("POST", "/v1/uploads", BILLER, {"name": "a.csv", "purpose": "score", "size": len(content)})
    with stack.as_tester():
        stack.aws["s3"].put_object(Bucket=stack.outputs["InboxBucket"], Key=f"uploads/{begun['id']}", Body=content)
    requests = [
        gateway.event("POST", "/v1/score", BILLER, odd_claim("L1")),
        gateway.event("GET", "/v1/claims/L2", BILLER),
        gateway.event("GET", "/v1/worklist/export?format=xlsx", BILLER),
        gateway.event("GET", "/", accept="text/html"),
    ]
    with moto_on_loopback() as url:
        for name in ("unpacker", "importer"):
            cold_start(stack, name, [as_batch(stack.receive(stack.functions[name].queue, 1))], url)
        ran = cold_start(stack, "web", requests, url)
    assert [answer["statusCode"] for answer in ran["answers"]] == [200, 200, 200, 401], ran["log"]
    assert "Sign in to Precedent" in ran["answers"][3]["body"] and "claims/L2" not in ran["log"]


def test_people_need_a_second_factor_and_an_administrator_and_no_address_is_logged(gateway):
    template = gateway.stack.template
    [pool], [stage] = (template.all(kind).values() for kind in ("Cognito::UserPool", "ApiGatewayV2::Stage"))
    assert pool["MfaConfiguration"] == "ON" and pool["AdminCreateUserConfig"]["AllowAdminCreateUserOnly"]
    assert "path" not in stage["AccessLogSettings"]["Format"].lower()
    assert [route for route, kind in gateway.routes.items() if kind != "JWT"] == ["$default"]


@pytest.fixture(scope="module")
def front(gateway):
    return Front(gateway)


def test_a_machines_signed_token_opens_the_api_and_no_other_token_does(front):
    def status(token, address="/v1/worklist"):
        return front.api("GET", address, {"authorization": f"Bearer {token}"})[0]

    issued = partial(front.cognito.client_credentials, "billing")
    body = json.dumps(odd_claim("SIGNED")).encode()
    code, _, answer = front.api("POST", "/v1/score", {"authorization": f"Bearer {issued()}"}, body)
    assert (code, json.loads(answer)["provider_org_id"]) == (200, OURS)
    claims = jwt.decode(issued(), options={"verify_signature": False})
    refused = [issued(exp=1), issued(iss="https://another.test"), issued(client_id="another"), ""]
    assert {status(token) for token in (*refused, front.cognito.signed(claims, new_key()))} == {401}
    assert status(issued(), "/worklist") == 401  # a page has no authorizer


def test_in_chromium_a_person_signs_in_and_sends_a_file_to_its_signed_address(front):
    front.cognito.groups = ["role:biller", f"org:{OURS}"]
    file = {"name": "week.csv", "mimeType": "text/csv", "buffer": b"claim_id,procedure_code\nBROWSER1,72148\n"}
    put = "([url, body]) => fetch(url, {method: 'PUT', body}).then(answer => answer.status, () => 'blocked')"
    with front.listening() as options, chromium(*options) as browser:
        page = browser.new_page()
        page.set_default_timeout(120_000)
        page.goto(f"https://{API}/sign-in")
        page.get_by_role("button", name="Sign in").click()
        page.wait_for_url("**/worklist")
        page.goto(f"https://{API}/upload")
        with page.expect_request(lambda request: request.method == "PUT") as sent:
            page.set_input_files("[type=file]", file)
        page.wait_for_url("**/upload/*")
        with front.turn:
            front.stack.settle()
        page.get_by_role("heading", name="Finished").wait_for()
        assert page.evaluate(put, [sent.value.url, "of another size"]) == 403
        page.goto("https://another.test/")
        assert page.evaluate(put, [sent.value.url, file["buffer"].decode()]) == "blocked"
    assert front.s3_answers[:2] == [("OPTIONS", 200), ("PUT", 200)] and front.s3_answers[-1] == ("OPTIONS", 403)
    assert front.gateway.ask("GET", "/v1/claims/BROWSER1", BILLER)["statusCode"] == 200
