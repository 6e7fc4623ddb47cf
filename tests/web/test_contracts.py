"""The contracts and recovery pages, with only the fields that their forms send."""

from datetime import date

import pytest
from playwright.sync_api import expect

from precedent.service.auth import tokens
from precedent.service.auth.callers import Caller
from tests.cost_stories import paid, trained
from tests.published import saved, table
from tests.web.chromium import WIDE, check, chromium
from tests.web.office import Office


@pytest.fixture
def office(tmp_path):
    claims = [paid(at, org, "ALPHA", "99213", 80, date(2026, 2, 2)) for org in ("ORG0", "ORG1") for at in range(2)]
    trained(tmp_path / "home", claims)
    return Office(tmp_path / "home")


def test_a_contract_is_for_its_own_organizations_managers(office):
    ours, theirs = (office.client(org, role="manager") for org in ("ORG0", "ORG1"))
    new = {"payer_id": "ALPHA", "starts": "2026-01-01", "spreadsheet": "Q29kZSxSYXRlCjk5MjEzLDk1Cg=="}
    added = ours.post("/v1/contracts", json=new).json()
    assert added["schedule_codes"] == 1 and theirs.get("/v1/contracts").json()["contracts"] == []
    assert theirs.delete(f"/v1/contracts/{added['id']}").status_code == 422
    for client in (theirs, office.client("ORG0")):
        assert client.get("/v1/contracts?org=ORG0").status_code == 403
        assert client.post("/contracts?org=ORG0", data=new).status_code == 403
    refused = ours.post("/contracts", data={"payer_id": "ALPHA", "starts": "2026-01-01", "exceptions": "<b>"})
    assert refused.status_code == 422 and "Write an exception as" in refused.text and 'value="<b>"' not in refused.text


def test_from_a_spreadsheet_to_a_letter_and_back_to_an_estimate(office, tmp_path):
    link = tokens.issue_link(office.stores, Caller("Manager", "manager", ("ORG0",)))
    [sheet] = saved(tmp_path, table("alpha.xlsx", [["CPT", "Fee"], ["99213", 95]]))
    expect.set_options(timeout=30_000)
    with office.listening() as base, chromium() as browser:
        page = browser.new_page(viewport=WIDE)
        page.goto(f"{base}/sign-in?link={link}")
        page.goto(f"{base}/contracts")
        page.get_by_label("First date of service").fill("2026-01-01")
        page.get_by_label("Fee schedule").set_input_files(sheet)
        expect(page.locator("[name=spreadsheet]")).not_to_have_value("")
        page.get_by_role("button", name="Add the contract").click()
        expect(page.get_by_role("region", name="On file")).to_contain_text("1 rate from")
        check(page)
        while page.goto(f"{base}/recovery") and page.get_by_text("being reviewed").count():
            page.wait_for_timeout(100)
        check(page)
        page.get_by_role("link", name="Letter").click()
        assert "The difference is $30.00" in page.get_by_label("The letter").input_value()
        page.goto(f"{base}/estimate")
        page.get_by_label("Payer").first.select_option("ALPHA")
        for code, said in (("9921", "not a CPT"), ("99213", "$95.00")):
            page.get_by_label("Procedure code").fill(code)
            page.keyboard.press("Enter")
            expect(page.locator("#answer")).to_contain_text(said)
        page.get_by_role("link", name="Forecast").click()
        page.go_back()
        expect(page.get_by_role("heading", name="What will it pay?")).to_be_visible()
