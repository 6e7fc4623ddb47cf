"""A biller's morning, in real Chromium."""

import csv
import re
from base64 import urlsafe_b64encode
from hashlib import sha256
from urllib.parse import parse_qsl, urlsplit

from playwright.sync_api import expect

from precedent.service.auth import tokens
from precedent.service.auth.callers import Caller
from precedent.service.reports.digest import write_digests
from precedent.web.local import LocalHosting
from precedent.web.sections import NAVIGATION
from tests.web.chromium import WIDE, check, chromium
from tests.web.office import Office

FILE = """claim_id,payer_id,patient_id,service_date,procedure_code,units,billed_amount
UP1,NEWPAYER,P1,2025-01-20,72148,1,90000
UP2,NEWPAYER,P2,2025-01-20,72148,many,100
"""
expect.set_options(timeout=30_000)


def test_sign_in_upload_open_a_claim_try_a_fix_override_and_export(office):
    write_digests(office.stores)
    link = tokens.issue_link(office.stores, Caller("Front desk", "manager", (office.ours,)))
    with office.listening() as base, chromium() as browser:
        page, errors = browser.new_page(viewport=WIDE), []
        page.on("console", lambda message: message.type == "error" and errors.append(message.text))
        page.on("pageerror", lambda error: errors.append(str(error)))
        page.goto(f"{base}/sign-in?link={link}")
        for name in NAVIGATION.values():
            page.get_by_role("navigation", name="Sections").get_by_role("link", name=name, exact=True).click()
            page.wait_for_load_state()
            check(page)

        page.goto(f"{base}/upload")
        page.set_input_files("[type=file]", {"name": "week.csv", "mimeType": "text/csv", "buffer": FILE.encode()})
        expect(page.get_by_role("row", name=re.compile("row 3.*units"))).to_be_visible()
        expect(page.get_by_role("heading", name="Finished")).to_be_visible()
        check(page)

        page.get_by_role("link", name="1 claim to check").click()
        expect(page.locator("a.claim")).to_have_count(1)
        page.get_by_label("Select UP1").press("Space")
        page.get_by_role("button", name="Assign to me").press("Enter")
        expect(page.get_by_role("cell", name="Front desk")).to_be_visible()
        page.get_by_role("link", name="UP1").press("Enter")
        page.get_by_label("Authorization number, line 1").fill("A123")
        page.keyboard.press("Enter")
        expect(page.locator("#trial")).to_contain_text("as it is →")
        check(page)
        page.get_by_label("Note, needed").fill("Authorized by phone")
        page.get_by_role("button", name="Override: send as it is").click()
        expect(page.get_by_text("Overridden: send as it is, by Front desk")).to_be_visible()

        page.goto(f"{base}/worklist?done=true")
        with page.expect_download() as download:
            page.get_by_role("link", name="CSV").click()
        [row] = csv.DictReader(download.value.path().read_text().splitlines())
        assert (row["claim_id"], row["assignee"]) == ("UP1", "Front desk")

        page.get_by_role("link", name=re.compile("^Authorization")).click()
        page.wait_for_url(re.compile("queue=authorization"))
        page.locator("a.claim").first.click()
        page.get_by_role("link", name="Draft an appeal letter").click()
        expect(page.get_by_label("The letter")).to_contain_text("We ask you to reconsider")
        check(page)
        assert errors == []

        page.get_by_role("button", name="Sign out").click()
        expect(page.get_by_label("Your token")).to_be_focused()
        check(page)
        assert [error for error in errors if "401" not in error] == []


def test_the_sign_in_page_proves_its_key_to_the_provider_and_hands_us_the_token(office):
    """The provider's two addresses, and the one that API Gateway guards, are answered by the test."""
    seen = {}

    def authorize(route):
        seen.update(parse_qsl(urlsplit(route.request.url).query))
        route.fulfill(status=302, headers={"location": f"{seen['redirect_uri']}?code=CODE&state={seen['state']}"})

    def token(route):
        seen.update(route.request.post_data_json)
        route.fulfill(json={"id_token": "ID"}, headers={"access-control-allow-origin": "*"})

    def session(route):
        seen.update(authorization=route.request.headers["authorization"])
        route.fulfill(status=204)

    with office.listening() as provider, chromium() as browser:
        hosting = LocalHosting(office.stores)
        hosting.identity_provider = {"origin": provider, "client": "PEOPLE"}
        with Office(office.home, hosting=hosting).listening() as base:
            page = browser.new_page()
            for address, answer in {"oauth2/authorize?*": authorize, "oauth2/token": token, "session": session}.items():
                page.route(f"**/{address}", answer)
            page.goto(f"{base}/sign-in?code=CODE&state=FORGED")
            expect(page.get_by_role("alert")).to_contain_text("did not start here")
            assert seen == {}
            page.get_by_role("button", name="Sign in").click()
            page.wait_for_url(f"{base}/worklist")
    proof = urlsafe_b64encode(sha256(seen["code_verifier"].encode()).digest()).decode().rstrip("=")
    assert (seen["code_challenge"], seen["code"], seen["authorization"]) == (proof, "CODE", "Bearer ID")
