"""Month end and an appeal, in real Chromium."""

import re

import pytest
from playwright.sync_api import expect

from precedent.service.auth.callers import Caller
from tests import x12_answers as x12
from tests.web.chromium import check, signed_in
from tests.web.office import Office


@pytest.fixture(scope="module")
def browsing(tmp_path_factory):
    office = Office(tmp_path_factory.mktemp("home"))
    client, remitted = office.client(x12.ORG), x12.remitted("A1") + x12.remitted("A2", "CO*50*50", paid=0)
    office.upload(client, x12.file("837", x12.claims("A1", "A2")), "learn", "sent.837")
    office.upload(client, x12.file("835", x12.payment(190, remitted)), "learn", "paid.835")
    with signed_in(office, Caller("Front desk", "biller", (x12.ORG,))) as browsing:
        yield browsing


def test_narrow_a_report_open_a_figure_export_it_and_tie_a_check(browsing):
    page, base = browsing
    page.goto(f"{base}/reports")
    check(page)
    page.get_by_role("link", name="Medical necessity", exact=True).click()
    page.get_by_role("row", name=re.compile("^All")).get_by_role("link", name="$50").first.click()
    expect(page.get_by_role("row", name=re.compile(r"A2 \$50.00 SECRET"))).to_be_visible()
    check(page)
    with page.expect_download() as download:
        page.get_by_role("link", name="CSV").click()
    assert "ICNA2" in download.value.path().read_text()

    page.goto(f"{base}/reports/aging")
    page.get_by_label("As of").fill("2024-01-01")
    page.get_by_role("button", name="Show").click()
    expect(page.get_by_role("heading", name="Nothing to report")).to_be_visible()
    page.goto(f"{base}/reports/payers?since=2025-02-01&until=2025-01-01")
    expect(page.get_by_text("first day is after its last")).to_be_visible()

    page.goto(f"{base}/reports/payments")
    check(page)
    page.get_by_role("link", name="CHK1").click()
    expect(page.get_by_role("row", name="A1 $110.00")).to_be_visible()
    check(page)


def test_a_long_letter_outlasts_a_lost_network_and_a_reload_and_prints_whole_and_alone(browsing):
    page, base = browsing
    page.goto(f"{base}/reports/claims?figure=denied")
    page.goto(f"{base}{page.get_by_role('link', name='A2').get_attribute('href')}/appeal")
    statement, letter = page.get_by_label("Why the denial is wrong"), page.get_by_label("The letter")
    page.context.set_offline(True)
    statement.fill("\n".join(f"Point {number}." for number in range(90)))
    expect(page.get_by_role("status")).to_contain_text("Not saved")
    page.context.set_offline(False)
    page.get_by_role("button", name="Save the draft").click()
    expect(page.get_by_role("status")).to_contain_text("Draft saved by Front desk")
    page.reload()
    check(page)

    page.evaluate("() => { window.print = () => (window.printed = document.getElementById('letter').innerText); }")
    page.get_by_label("Your name").fill("A. Biller")
    page.get_by_role("button", name="Print").click()
    expect(letter).to_contain_text("A. Biller")
    assert re.search(r"Point 89\..*A\. Biller", page.evaluate("window.printed"), re.S)
    page.emulate_media(media="print")
    assert page.inner_text("body").strip() == letter.inner_text().strip() and "address" not in letter.inner_text()
    assert len(re.findall(rb"/Type\s*/Page\b", page.pdf(prefer_css_page_size=True))) >= 3
    page.emulate_media(media="screen")


def test_the_check_notices_a_field_with_no_label(browsing):
    page, base = browsing
    page.goto(f"{base}/release")
    page.evaluate("document.querySelector('main').append(document.createElement('input'))")
    with pytest.raises(AssertionError, match="label"):
        check(page)
