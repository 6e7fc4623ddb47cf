"""The cost routes and pages. test_isolation.py walks them too; this adds what they alone could give away: rates."""

import csv
from datetime import date

import pytest
from playwright.sync_api import expect

from precedent.service.auth import tokens
from precedent.service.auth.callers import Caller
from tests.cost_stories import paid, remittances, trained
from tests.web.chromium import WIDE, check, chromium
from tests.web.office import Office, everything

QUESTION = {"procedure_code": "72148", "payer_id": "ALPHA", "state": "TX"}


@pytest.fixture(scope="module")
def office(tmp_path_factory):
    """ORG1's contracts are three times ORG0's, and each was underpaid twice."""
    claims = remittances(["ORG0", "ORG1"], 400, days=730, price=lambda org, *_: 3 if org == "ORG1" else 1)
    claims += [
        paid(f"CUT{x}", org, "ALPHA", "72148", x, date(2025, 5, 1)) for org in ("ORG0", "ORG1") for x in (200, 300)
    ]
    trained(home := tmp_path_factory.mktemp("rates"), claims)
    return Office(home)


def test_estimates_forecasts_and_underpayments_are_the_callers_own(office):
    client = office.client()
    [estimate] = client.post("/v1/costs/estimate", json=QUESTION | {"plan_terms": {"copay": 40}}).json()
    assert estimate["allowed_p50"] == pytest.approx(400, rel=0.03) and estimate["patient_p50"] == 40
    assert client.post("/v1/costs/estimate", json=QUESTION | {"provider_org_id": "ORG1"}).status_code == 403
    assert client.post("/estimate", data=QUESTION | {"provider_org_id": "ORG1"}).status_code == 403
    assert office.client("NEWCOMER").post("/v1/costs/estimate", json=QUESTION).json()[0]["allowed_p50"] is None

    [series] = client.get("/v1/costs/forecast?code=72148&payer=ALPHA").json()["series"]
    assert series["forecast"][0]["p50"] == pytest.approx(400, rel=0.1)
    assert client.get("/v1/costs/forecast?org=ORG1").status_code == 422

    items = everything(client, "/v1/costs/underpaid", limit=1)
    assert [x["claim_id"] for x in items[:2]] == ["ORG0-CUT200", "ORG0-CUT300"]
    assert {x["provider_org_id"] for x in items} == {"ORG0"}
    assert client.get("/v1/costs/underpaid?org=ORG1").json()["lines"] == 0
    queued = everything(client, "/v1/worklist", queue="underpaid", limit=1)
    assert [(x["claim_id"], x["shortfall"]) for x in queued] == [(x["claim_id"], x["shortfall"]) for x in items]
    rows = list(csv.DictReader(client.get("/v1/worklist/export?queue=underpaid").text.splitlines()))
    assert [float(x["shortfall"]) for x in rows] == [x["shortfall"] for x in items]
    assert items[0]["comparison"] in rows[0]["comparisons"]
    assert everything(client, "/v1/worklist") == everything(client, "/v1/worklist", queue="denied") == []


@pytest.mark.parametrize(("field", "value"), [("state", "ZZ"), ("procedure_code", "<b>"), ("billed_amount", "-1")])
def test_a_bad_field_is_named_in_the_answer_and_on_the_page(office, field, value):
    answer = office.client().post("/v1/costs/estimate", json=QUESTION | {field: value})
    assert answer.status_code == 422 and answer.json()["error"].startswith(field)
    page = office.client().post("/estimate", data=QUESTION | {field: value})
    assert page.status_code == 422 and f'role="alert">{field}' in page.text and "<b>" not in page.text


def test_estimate_a_service_open_a_forecast_and_work_an_underpayment(office):
    link = tokens.issue_link(office.stores, Caller("Front desk", "biller", (office.ours,)))
    expect.set_options(timeout=30_000)
    with office.listening() as base, chromium() as browser:
        page = browser.new_page(viewport=WIDE)
        page.goto(f"{base}/sign-in?link={link}")
        page.get_by_role("link", name="Estimate").click()
        for label, text in (("Procedure code", "72148"), ("Charge, $", "250"), ("Coinsurance, %", "10")):
            page.get_by_label(label).fill(text)
        page.keyboard.press("Enter")
        expect(page.get_by_label("The estimate")).to_contain_text("$25.00")
        check(page)
        page.get_by_role("link", name="Forecast").click()
        page.get_by_role("link", name="99213").click()
        expect(page.get_by_role("img", name="99213")).to_be_visible()
        expect(page.get_by_role("img", name="99213")).to_contain_text("2028")
        page.get_by_role("link", name="Worklist").click()
        page.get_by_role("link", name="Underpaid").click()
        check(page)
        expect(page.get_by_role("row").nth(1)).to_contain_text("50% below the normal")
        page.get_by_role("link", name="ORG0-CUT200").click()
        expect(page.get_by_role("heading", level=1)).to_contain_text("ORG0-CUT200")
        page.get_by_role("button", name="Assign to me").click()
        expect(page.get_by_label("Work this underpayment")).to_contain_text("With Front desk")
        check(page)
