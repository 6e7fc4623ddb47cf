from datetime import date

import pytest

from precedent.service import upload_intake, uploads
from precedent.service.auth.callers import Caller
from precedent.service.release import held
from tests.release.batches import BAD_NPI, ORG, batch, claim, claims_in
from tests.web.office import Served


def test_a_cleared_claim_is_downloaded_once_though_its_release_is_cut_off(stores, tmp_path, monkeypatch):
    client, caller = Served(stores, date.today()).client(ORG), Caller("me", "manager", (ORG,))

    def numbers(upload_id, part):
        return [x.claim_id for x in claims_in(client.get(f"/v1/uploads/{upload_id}/{part}.837").content)]

    (path := tmp_path / "given").write_bytes(batch(claim("A"), claim("B", npi=BAD_NPI)))
    upload_intake.take_in(stores, caller, upload := uploads.begin(stores, caller, "given", "release", 1), path)
    assert (numbers(upload.id, "send"), numbers(upload.id, "fix")) == (["A"], ["B"])
    assert client.post("/v1/claims/B/override", json={"verdict": "pass", "note": "Checked"}).is_success
    with monkeypatch.context() as patched, pytest.raises(ZeroDivisionError):
        patched.setattr("precedent.service.release.outbox.DocumentOutbox.publish", lambda *_: 1 / 0)
        upload_intake.release_cleared(stores, caller)
    assert [bool(each.draft) for each in held.holds(stores)] == [True]
    assert numbers(client.post("/v1/uploads/cleared").json()["id"], "send") == ["B"]
    assert client.post("/v1/uploads/cleared").status_code == 422
