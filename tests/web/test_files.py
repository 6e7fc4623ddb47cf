"""Withdrawing a wrong upload, by route, page and command."""

import json

from msgspec.structs import replace
from playwright.sync_api import expect

from precedent import Precedent
from precedent.service.auth import tokens
from precedent.service.auth.callers import Caller
from tests.ledger_stories import denied
from tests.small_home import learned_lines, run, small_sample
from tests.web.chromium import check, chromium
from tests.web.office import everything
from tests.x12_writer import as_835


def false_denials(office):
    waiting = [x.claim for x in office.records(office.ours) if not x.claim.has_outcome][:40]
    return as_835(
        replace(
            x, lines=tuple(replace(y, outcome=replace(denied(0), adjudicated_date=x.submitted_date)) for y in x.lines)
        )
        for x in waiting
    )


def standing(office, client):
    """The log, the queues, the counts, and what they make of next week's claims."""
    decisions = Precedent(office.home).score(small_sample().weeks[4].claims, dry_run=True).decisions
    queues = [everything(client, "/v1/worklist", queue=queue) for queue in ("denied", "before")]
    lines = learned_lines(office.stores)
    return set(office.stores.log.records()), queues, (lines.key.tolist(), lines.outcome.tolist()), decisions


def test_a_withdrawn_upload_leaves_queues_counts_and_decisions_as_they_were(office):
    manager = office.client(role="manager", name="lee")
    before = standing(office, manager)
    office.upload(manager, false_denials(office), "learn", "wrong.835")
    assert all(then != now for then, now in zip(before, standing(office, manager)))
    [file] = everything(manager, "/v1/files")
    assert (file["name"], file["given_by"], file["brought"]["new_answers"]) == ("wrong.835", "lee", 40)

    path = f"/v1/files/{file['id']}/withdraw"
    assert office.client().post(path).status_code == 403
    stranger = office.client(office.theirs, role="manager")
    assert stranger.post(path).status_code == 404 and not everything(stranger, "/v1/files")
    assert manager.post(path).status_code == 202
    office.wait()
    assert manager.get(f"/v1/files/{file['id']}").json()["state"] == "withdrawn"
    assert standing(office, manager) == before


def test_the_command_trains_again_if_the_model_was_fitted_to_the_file(office, tmp_path):
    def live():
        stores = office.stores
        return stores.models.bundle("", stores.models.pointer("").version).manifest

    answered = sum(record.claim.has_outcome for record in office.stores.log.records())
    (tmp_path / "wrong.835").write_bytes(false_denials(office))
    run(office.home, "train", tmp_path / "wrong.835")
    [file] = json.loads(run(office.home, "files", "list", "--json"))
    assert "removed: 40" in run(office.home, "files", "withdraw", file["id"], "--by", "lee")
    assert live().claims == answered and "withdrawn" in run(office.home, "files", "list")


def test_a_manager_withdraws_a_file_on_its_page(office):
    office.upload(office.client(), false_denials(office), "learn", "<b>wrong</b>.835")
    link = tokens.issue_link(office.stores, Caller("Lee", "manager", (office.ours,)))
    with office.listening() as base, chromium() as browser:
        page = browser.new_page()
        page.goto(f"{base}/sign-in?link={link}")
        page.get_by_role("link", name="Files", exact=True).click()
        check(page)
        page.get_by_role("link", name="<b>wrong</b>.835").click()
        check(page)
        page.get_by_role("button", name="Withdraw this file").click()
        expect(page.get_by_text("Lee withdrew it")).to_be_visible()
