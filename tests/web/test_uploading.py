"""Files that are uploaded: what is made of each, and the claims to send and to fix."""

import gzip
import io
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import date, timedelta

import pytest

from precedent.service import upload_intake, uploads
from precedent.service.admin.forget import forget
from precedent.service.auth.callers import Caller
from precedent.service.release import splitting
from precedent.service.release.outbox import FILES
from precedent.stores.migrations.release_files import store_release_files
from tests.release.batches import BAD_NPI, ORG, batch, claim, claims_in
from tests.web.office import Office, as_lines, everything, odd_claim

TABLE = "claim_id,payer_id,patient_id,service_date,procedure_code,units,billed_amount"
OTHER = "1245319599"


@pytest.fixture
def office(tmp_path):
    yield (office := Office(tmp_path))
    office.wait()


def release(office, client, content):
    return office.upload(client, content, "release", "today.837")


def numbers(client, upload, part):
    answer = client.get(f"/v1/uploads/{upload['id']}/{part}.837")
    return [each.claim_id for each in claims_in(answer.content)] if answer.is_success else answer.status_code


def clear(client, number):
    assert client.post(f"/v1/claims/{number}/override", json={"verdict": "pass", "note": "Checked"}).is_success


def test_an_837_downloads_as_claims_to_send_and_to_fix_and_is_never_released_twice(office):
    client, content = office.client(ORG), batch(claim("A"), claim("B", npi=BAD_NPI), claim("C"))
    upload = release(office, client, content)
    assert "Not downloaded yet" in client.get("/release").text
    assert (numbers(client, upload, "send"), numbers(client, upload, "fix")) == (["A", "C"], ["B"])
    assert [record.sent for number in "AB" for record in office.stores.log.find(number)] == [True, False]
    assert numbers(office.client(ORG, name="a colleague"), upload, "send") == 404
    again = release(office, client, content)
    assert (numbers(client, again, "send"), numbers(client, again, "fix")) == (404, ["A", "B", "C"])
    exported = client.get("/v1/worklist/export").text
    assert "990000001" in exported and "1980-01-01" in exported  # the tax id and the birth date


def test_two_people_who_release_one_file_at_the_same_moment_send_its_claims_once(office, tmp_path, monkeypatch):
    record, arrived = splitting.record_as_sent, threading.Barrier(2)

    def slowly(*arguments):
        with suppress(threading.BrokenBarrierError):  # the other cannot get this far meanwhile
            arrived.wait(0.5)
        record(*arguments)

    def released(name):
        (path := tmp_path / name).write_bytes(batch(claim("A")))
        caller = Caller(name, "biller", (ORG,))
        upload_intake.take_in(
            office.stores, caller, upload := uploads.begin(office.stores, caller, name, "release", 1), path
        )
        return upload.to_send

    monkeypatch.setattr(splitting, "record_as_sent", slowly)
    with ThreadPoolExecutor(2) as pool:
        assert sorted(pool.map(released, ["one", "two"])) == [0, 1]


def test_pages_name_no_command(office):
    client = office.client(role="operator")
    office.upload(client, batch(claim("A")), "learn", "sent.837")
    upload = office.upload(client, f"{TABLE}\nB,P,1,2025-01-20,99213,1,100\n".encode())
    assert "choose one when you send" in client.get(f"/upload/{upload['id']}").text
    for page in (client.get("/forecast"), client.post("/estimate", data={"procedure_code": "99213"})):
        assert "under Setup" in page.text and "`precedent" not in page.text


def test_a_cleared_claim_goes_out_once_and_only_with_its_own_organizations_release(office):
    ours, theirs = office.client(ORG), office.client(OTHER)
    release(office, ours, batch(claim("A", npi=BAD_NPI), claim("B", npi=BAD_NPI)))
    clear(ours, "A")
    assert theirs.post("/v1/uploads/cleared").status_code == 422
    others = release(office, theirs, batch(claim("T")).replace(ORG.encode(), OTHER.encode()))
    assert numbers(theirs, others, "send") == ["T"]
    assert numbers(ours, release(office, ours, batch(claim("C"))), "send") == ["C", "A"]
    clear(ours, "B")
    assert numbers(ours, ours.post("/v1/uploads/cleared").json(), "send") == ["B"]
    assert ours.post("/v1/uploads/cleared").status_code == 422


def test_claims_that_are_unreadable_or_someone_elses_are_held_and_a_table_is_refused(office):
    client = office.client(ORG)
    theirs = batch(claim("T")).replace(ORG.encode(), OTHER.encode())
    upload = release(office, client, theirs + batch(claim("A", charge="1O0"), claim("B")))
    assert (numbers(client, upload, "send"), upload["to_fix"], upload["rejected"]) == (["B"], 2, 2)
    assert not office.stores.log.find("T")
    refused = release(office, client, b"claim_id,procedure_code\nZ,99213\n")
    assert refused["state"] == "failed" and "only an X12 837" in refused["notes"][0]


def test_a_release_that_is_taken_up_again_keeps_its_file(office, tmp_path):
    caller, path = Caller("me", "biller", (ORG,)), tmp_path / "given"
    path.write_bytes(batch(claim("A")))
    upload = uploads.begin(office.stores, caller, "given", "release", 1)
    for _ in range(2):
        upload_intake.take_in(office.stores, caller, upload, path)
        assert (upload.to_send, upload.to_fix) == (1, 0)
    for _ in range(uploads.KEPT):  # nor is it dropped before it has been downloaded
        uploads.begin(office.stores, caller, "later", "score", 1)
    assert uploads.find(office.stores, caller, upload.id).awaits_download


def test_forgetting_takes_a_patient_out_of_the_files_and_leaves_the_others(office):
    client = office.client(ORG)
    upload = release(office, client, batch(claim("GONE"), claim("STAYS"), claim("TYPO", charge="1O0")))
    forget(office.stores, ORG, office.stores.log.find("GONE")[0].claim.patient_id)
    assert numbers(client, upload, "send") == ["STAYS"]
    assert "TYPO" not in client.get(f"/upload/{upload['id']}").text
    assert not any(b"GONE" in gzip.decompress(body) for body in office.stores.documents.all(FILES).values())


def test_files_that_an_earlier_release_kept_in_a_folder_still_download(office):
    upload = release(office, client := office.client(ORG), batch(claim("A")))
    (folder := office.home / "releases").mkdir()
    for name, body in office.stores.documents.all(FILES).items():
        (folder / name).write_bytes(gzip.decompress(body))
        office.stores.documents.remove(FILES, name)
    store_release_files(office.stores)
    assert numbers(client, upload, "send") == ["A"] and not folder.exists()


def test_answers_are_learned_even_when_sent_as_claims_to_check(office):
    client, rows = office.client(), f"{TABLE},line_status,carc\nA,P,1,2025-01-20,99213,1,100,denied,50\n"
    upload = office.upload(client, f"{rows}B,P,2,2025-01-20,99213,1,100,,\n".encode())
    assert (upload["claims"], upload["answers"]) == (2, 1)
    assert [each["claim_id"] for each in everything(client, "/v1/worklist", queue="denied")] == ["A"]
    assert client.get("/v1/claims/B").json()["decision"]
    unanswered = office.upload(client, f"{TABLE}\nC,P,3,2025-01-20,99213,1,100\n".encode(), "learn")
    assert "were not scored" in client.get(f"/upload/{unanswered['id']}").text


def test_columns_that_were_not_read_are_shown_and_can_be_mapped_for_good(office):
    client, table = office.client(), b"Ticket,cpt,units,dos,Who Pays\nA,99213,1,2025-01-20,ACME\n"
    refused = client.get(f"/upload/{office.upload(client, table)['id']}").text
    assert "Which column is which?" in refused and "--map" not in refused
    client.post("/upload/columns", data={"column": "Ticket", "field": "claim_id"})
    assert office.upload(client, table)["unread_columns"] == ["Who Pays"]
    client.post("/upload/columns", data={"column": "Who Pays", "field": "payer_id"})
    assert office.upload(client, table.replace(b"\nA", b"\nB"))["unread_columns"] == []
    assert office.stores.log.find("B")[0].claim.payer_id == "ACME"
    assert office.upload(client, f"{TABLE}\nC,P,3,2025-01-20,99213,1,100\n".encode())["notes"] == []


def test_every_bad_cell_is_listed_with_its_claim_and_costs_only_that_claim(office):
    rows = ["BAD,P,1,2025-01-20,99213,many,100", "BAD,P,1,2025-01-20,99214,1,lots", "DAY,P,2,21/01/2025x,99213,1,100"]
    client = office.client()
    upload = office.upload(client, "\n".join([TABLE, *rows, "GOOD,P,3,2025-01-20,99213,1,100"]).encode())
    causes = {x["claim_id"]: x["cause"] for x in everything(client, f"/v1/uploads/{upload['id']}/rejections")}
    assert (upload["claims"], causes.keys()) == (1, {"BAD", "DAY"})
    assert "units" in causes["BAD"] and "row 3: billed_amount" in causes["BAD"]


def test_claims_dated_next_week_are_scored_and_an_uploads_flagged_claims_open(office):
    client = office.client()
    office.upload(client, as_lines(odd_claim("EARLIER")), name="a.jsonl")
    upload = office.upload(client, as_lines(odd_claim(submitted_date=str(date.today() + timedelta(7)))), name="b.jsonl")
    assert f"/worklist?upload={upload['id']}" in client.get(f"/upload/{upload['id']}").text
    assert len(everything(client, "/v1/worklist")) == 2
    assert [x["claim_id"] for x in everything(client, "/v1/worklist", upload=upload["id"])] == ["NEW1"]


def test_a_manager_claims_a_billing_npi_and_it_counts_once_an_operator_grants_it(office):
    manager, operator = office.client("PRACTICE", role="manager"), office.client(role="operator")
    upload = office.upload(manager, batch(claim("A")), name="a.837")
    assert ORG in everything(manager, f"/v1/uploads/{upload['id']}/rejections")[0]["cause"]
    manager.post(f"/upload/{upload['id']}/npi", data={"npi": ORG})
    [request] = office.stores.documents.all("npi-requests")
    assert manager.post("/setup/npis", data={"id": request, "grant": ""}).status_code == 403
    assert office.upload(manager, batch(claim("A")), name="a.837")["claims"] == 0
    assert operator.post("/setup/npis", data={"id": request, "grant": ""}).status_code == 303
    assert office.upload(manager, batch(claim("A")), name="a.837")["claims"] == 1

    rival = office.client("RIVAL", role="manager")
    rival.post(f"/upload/{office.upload(rival, batch(claim('B')))['id']}/npi", data={"npi": ORG})
    [request] = office.stores.documents.all("npi-requests")
    assert operator.post("/setup/npis", data={"id": request, "grant": ""}).status_code == 422


def test_an_answer_does_not_await_a_claim_that_is_in_the_same_zip(office):
    with zipfile.ZipFile(zipped := io.BytesIO(), "w") as archive:
        archive.writestr("1.csv", "claim_id,line_status,carc\nA,denied,50\nZ9,denied,50\n")
        archive.writestr("2.csv", f"{TABLE}\nA,P,1,2025-01-20,99213,1,100\n")
    upload = office.upload(office.client(), zipped.getvalue(), "learn", "both.zip")
    assert (upload["waiting"], len(office.stores.log.waiting())) == (1, 1)


def test_only_an_operator_loads_tables_or_trains(office):
    manager, operator = office.client(role="manager"), office.client(role="operator")
    assert manager.post("/v1/uploads", json={"name": "x", "purpose": "tables", "size": 1}).status_code == 403
    assert manager.post("/setup/train").status_code == 403
    refused = office.upload(operator, b"not a table", "tables", "../x.txt")
    assert refused["state"] == "failed" and "not loaded" in refused["notes"][0]
