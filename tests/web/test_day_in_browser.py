"""A first run, a release and a denial worked to its end, in real Chromium, with what can go wrong on the way."""

import re

import pytest
from playwright.sync_api import expect

from precedent.service import workflow
from precedent.service.auth import tokens
from precedent.service.auth.callers import Caller
from tests.episode_stories import remit, sent
from tests.ledger_stories import day
from tests.published import order_file
from tests.release.batches import BAD_NPI, ORG, batch, claim, numbers_in
from tests.web.chromium import WIDE, check, chromium
from tests.web.office import Office

HISTORY = "claim_id,provider_org_id,provider_npi,payer_id,patient_id,"
HISTORY += "service_date,procedure_code,billed_amount,line_status,carc\n"
HISTORY += "".join(
    f"H{n},{ORG},{ORG},PAYER1,P{n},2025-{n % 12 + 1:02}-10,{'99213,100,paid,' if n % 5 else '72148,900,denied,197'}\n"
    for n in range(300)
)


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def visit(tmp_path, browser):
    office, errors = Office(tmp_path), []
    with office.listening() as base, browser.new_context(viewport=WIDE, base_url=base) as context:
        page = context.new_page()
        page.on("pageerror", lambda error: errors.append(str(error)))
        yield office, page
        office.wait()
    assert errors == []


def click(page, name, role="button"):
    page.get_by_role(role, name=name, exact=True).click()


def send(page, name, content):
    page.wait_for_load_state()
    page.set_input_files("[type=file]", {"name": name, "mimeType": "text/plain", "buffer": content})


def downloaded(page, name):
    with page.expect_download() as download:
        click(page, name, "link")
    return numbers_in(download.value.path())


def test_from_an_empty_home_to_a_released_file(visit):
    office, page = visit
    page.goto(f"/sign-in?link={tokens.issue_link(office.stores, Caller('Owner', 'operator'))}")
    click(page, "Set it up", "link")
    expect(page.get_by_role("button", name="Train")).to_be_disabled()
    check(page)
    click(page, "Upload tables", "link")
    send(page, *order_file(2026, ["I10"]))
    expect(page.get_by_text(re.compile("Loaded: ICD-10-CM"))).to_be_visible()
    click(page, "Go on with the setup", "link")
    click(page, "Upload history", "link")
    page.route(re.compile(r"/upload/\w+$"), lambda x: x.abort() if x.request.resource_type == "fetch" else x.fallback())
    with office.stores.models.artifacts.writing():  # so that it is still being read when the network goes
        send(page, "history.csv", HISTORY.encode())
        expect(page.get_by_text("The server is not answering")).to_be_visible()
    page.unroute_all()
    click(page, "Go on with the setup", "link")
    expect(page.get_by_text("Payers have answered 300 claims")).to_be_visible()
    click(page, "Train")
    expect(page.get_by_text("The model is live")).to_be_visible(timeout=120_000)

    click(page, "Release", "link")
    click(page, "Release an 837", "link")
    page.wait_for_url(re.compile("purpose=release"))
    send(page, "today.837", batch(claim("BAD", npi=BAD_NPI), claim("GOOD")))
    held = downloaded(page, "Download the claims to fix")
    assert "BAD" in held
    check(page)
    page.get_by_role("searchbox").fill("mbad")
    page.keyboard.press("Enter")
    expect(page.get_by_text("About I10")).to_be_visible()
    page.get_by_label("Note, needed").fill("The payer knows this NPI")
    click(page, "Override: send as it is")
    click(page, "next release", "link")
    expect(page.get_by_role("heading", name="1 claim cleared")).to_be_visible()
    check(page)
    click(page, "Release these now")
    assert downloaded(page, "Download the claims to send") == ["BAD"]
    page.goto("/providers")
    expect(page.get_by_role("link", name=ORG)).to_be_visible()


def test_denials_are_worked_to_their_end_through_a_lost_network_and_a_lost_session(visit):
    office, page = visit
    claims = [sent(number=f"A{n}", patient_id=f"P{n}", patient_name=f"DOE, KID{n}") for n in range(3)]
    office.stores.log.add(
        [*claims, *(remit(x, 10, {"carc": "50"}, icn=x.claim_id) for x in claims)], "history", day(30)
    )
    workflow.learn(office.stores)
    office.app.state.site.today = lambda: day(30)
    token = tokens.issue_token(office.stores, ("ORG1",), "manager", "Ann")

    def sign_in():
        page.get_by_label("Your token").fill(token)
        click(page, "Sign in")

    page.goto("/worklist/causes")
    sign_in()
    expect(page.get_by_role("link", name="3 claims")).to_be_visible()
    check(page)
    click(page, "3 claims", "link")
    page.get_by_label("Select all").check()
    page.get_by_label("Status").select_option("written_off")
    check(page)
    click(page, "Save for the selected")
    expect(page.get_by_role("alert")).to_contain_text("A write-off needs a reason")
    filtered = page.url
    page.goto(filtered)
    click(page, "A1", "link")

    page.route("**/try", lambda route: route.abort())
    click(page, "See the new risk")
    expect(page.locator("#trial")).to_contain_text("The server did not answer")
    page.get_by_label("A new note").fill("Spoke to the payer")
    page.context.clear_cookies()
    click(page, "Add the note")
    sign_in()
    expect(page.get_by_label("A new note")).to_have_value("Spoke to the payer")
    click(page, "Add the note")
    expect(page.locator(".notes")).to_contain_text("Spoke to the payer")
    expect(page.get_by_label("A new note")).to_be_empty()

    page.get_by_label("Status").select_option("written_off")
    page.get_by_label("Write-off reason").select_option("small_balance")
    check(page)
    click(page, "Save")
    expect(page.get_by_text("$120.00 was written off")).to_be_visible()
    click(page, "← Worklist", "link")
    expect(page).to_have_url(filtered)
    expect(page.locator("a.claim")).to_have_count(2)

    page.get_by_role("searchbox").fill("doe")
    page.keyboard.press("Enter")
    expect(page.get_by_role("row", name=re.compile("A1.*Written off"))).to_be_visible()
    assert "doe" not in page.url.lower()
    check(page)
