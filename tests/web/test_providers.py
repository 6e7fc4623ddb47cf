"""The provider routes and pages."""

import re

import pytest
from msgspec.structs import replace
from playwright.sync_api import expect

from precedent.service.auth import tokens
from precedent.service.auth.callers import Caller
from precedent.service.providers.leads import leads_of
from precedent.service.providers.scan import Request, scan_providers
from precedent.service.stores import open_stores
from tests.cost_stories import add
from tests.providers.stories import MIXES, ODD, ordinary, practice, rows_of, write_cms
from tests.small_home import small_home
from tests.web import test_isolation
from tests.web.chromium import WIDE, check, chromium
from tests.web.office import Office, everything


@pytest.fixture(scope="module")
def office(tmp_path_factory):
    office = Office(small_home(tmp_path_factory))
    rows = ordinary() + rows_of(ODD, "Family Practice", MIXES["Dermatology"], markup=6)
    rows += rows_of("9999999902", "<img src=x>", {"99213": 20})
    scan_providers(office.stores, Request([str(write_cms(office.home.parent / "cms.csv", rows))], office.ours))
    scan_providers(office.stores, Request())
    return office


def test_no_provider_route_leaks_once_there_are_findings(office, monkeypatch):
    own = [route for route in test_isolation.routes(office.app) if "providers" in route[1]]
    monkeypatch.setattr(test_isolation, "routes", lambda _: own)
    parties = [test_isolation.Party(office, org) for org in (office.ours, office.theirs)]
    for party in parties:
        client = office.client(party.org, role="manager")
        refs = [lead["ref"] for lead in everything(client, "/v1/providers")]
        review = {"verdict": "escalated", "note": f"{test_isolation.SECRET}-{party.org}"}
        assert client.post(f"/v1/providers/{refs[-1]}/review", json=review).json()["status"] == "escalated"
        party.marks |= set(refs)
        party.handles = [refs[-1], party.npi]
    assert len(own) == 7
    assert (
        test_isolation.leaks(office, "manager", *parties)
        == test_isolation.leaks(office, "manager", *parties[::-1])
        == []
    )


def test_npis_from_cms_files_are_masked_unless_an_operator_asks(office):
    manager, operator = office.client(role="manager"), office.client(role="operator", name="root")
    [lead] = manager.get("/v1/providers?rule=charge_inflation&limit=1").json()["items"]
    paths = ["/providers", "/v1/providers", "/v1/providers/export"]
    paths += [f"{base}/providers/{lead['ref']}" for base in ("", "/v1")]
    for path in paths:
        for text in (manager.get(path).text, operator.get(path).text):
            assert "9999****01" in text and not re.search(r"\b9(00000|99999)\d{4}\b", text), path
        assert ODD in operator.get(path, params={"whole_npi": True}).text
        assert manager.get(path, params={"whole_npi": True}).status_code == office.client().get(path).status_code == 403
    assert [event.actor for event in office.stores.audit.events("whole_npis")] == ["root"] * len(paths)


def test_a_manager_finds_their_own_provider_by_name_or_npi_and_notes_stay_as_typed(tmp_path):
    stores, claims = open_stores(tmp_path / "home"), practice(providers=3)
    add(stores, [replace(x, provider_name="Ana Ruiz" if "A1-" in x.patient_id else "") for x in claims])
    scan_providers(stores, Request())
    leads = leads_of(stores, Caller("Manager", "manager", ("A",)))
    for search in ("ruiz", "9100000001", "family ANA"):
        assert [(x.finding.name, x.finding.npi) for x in leads.page(search=search)[0]] == [("Ana Ruiz", "9100000001")]
    leads.review("9100000001", "escalated", "Call 8025550100")
    assert leads.profile("9100000001").reviews[0].note == "Call 8025550100"


def test_a_stale_tab_cannot_replace_a_review_unseen_and_a_lead_can_be_reopened(office):
    manager, path = office.client(role="manager"), "/providers/9000000003"
    stale = {"revision": re.search(r'name="revision" value="(\d+)"', manager.get(path).text)[1]}
    manager.post(path, data=stale | {"verdict": "escalated", "note": "Sent to compliance"})
    refused = manager.post(path, data=stale | {"verdict": "approved", "note": "My own note"})
    assert refused.status_code == 409 and "Sent to compliance" in refused.text and "My own note" in refused.text
    profile = manager.get(f"/v1{path}").json()
    assert profile["lead"]["status"] == "escalated" and len(profile["reviews"]) == 1
    reopened = manager.post(f"/v1{path}/review", json={"verdict": "open", "revision": profile["revision"]})
    assert reopened.json()["status"] == "open"


def test_a_label_stays_text(office):
    text = office.client(role="manager").get("/providers/9999999902").text
    assert "&lt;img src=x&gt;" in text and "<img src=x>" not in text


def test_open_a_finding_and_dismiss_it(office):
    link = tokens.issue_link(office.stores, Caller("Integrity", "manager", (office.ours,)))
    expect.set_options(timeout=30_000)
    with office.listening() as base, chromium() as browser:
        page = browser.new_page(viewport=WIDE)
        page.goto(f"{base}/sign-in?link={link}")
        page.goto(f"{base}/providers")
        check(page)
        page.get_by_role("link", name="9999****01").click()
        expect(page.locator(".neighborhood g")).to_have_count(8)
        expect(page.locator(".peers .plot")).to_have_count(3)
        page.get_by_role("textbox").fill("Holds two board certificates")
        page.get_by_role("button", name="Dismiss").click()
        expect(page.get_by_text("Dismissed by Integrity: Holds two board certificates")).to_be_visible()
        check(page)
        page.get_by_role("link", name="← Providers").click()
        expect(page.locator("a.claim")).to_have_count(50)
        expect(page.get_by_role("link", name="9999****01")).to_have_count(0)
        page.goto(f"{base}/providers?status=dismissed")
        page.get_by_role("link", name="9999****01").click()
        page.get_by_role("button", name="Follow up").click()
        expect(page.get_by_text("Marked for follow-up by Integrity")).to_be_visible()
