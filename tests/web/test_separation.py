"""Whatever one organization does, another's claims, joins, queues, owners and balances stay as they are."""

import random

import pytest
from msgspec import json
from msgspec.structs import replace

from precedent.claims.writers.json_claims import claim_to_json
from precedent.service.admin.withdrawal import finish_withdrawals
from precedent.service.upload_intake import take_in
from precedent.service.workflow import learn
from tests.episode_stories import random_episode, remit, sent
from tests.ledger_stories import day, line, state
from tests.web.office import Office, Served, everything

QUEUES = ("before", "rejected", "no_response", "denied")
ODD_IDS = ["", "0", "UNKNOWN", "THEIRS", "PAY1", "REMITTER", "PT1", "A0", "ICN01", "a" * 300, "\x00", "'; --"]
ODD_DAYS = ["1900-01-01", "2025-02-30", "2026-01-03", "2026-12-31", "9999-12-31", None]


def as_file(claims):
    return b"\n".join(json.encode(claim_to_json(claim)) for claim in claims)


def odd(rng, claim):
    """As JSON, perhaps with one id or date made strange."""
    document = json.decode(json.encode(claim_to_json(claim)))
    name = rng.choice(
        ["claim_id", "payer_id", "patient_id", "provider_org_id", "payer_claim_number", "submitted_date", ""]
    )
    return document | ({name: rng.choice(ODD_DAYS if name.endswith("date") else ODD_IDS)} if name else {})


class OfficeOnAws(Served):
    """Files are taken in as they come, and the scheduled writer's work is done when it is waited for."""

    upload_bytes, records = 1 << 20, Office.records

    def __init__(self, stores, folder):
        super().__init__(stores, day(200))
        self._file, self._begun = folder / "upload", None

    def upload_url(self, caller, upload):
        self._begun = caller, upload
        return ""

    def withdrawal_asked(self):
        pass

    def upload(self, client, content, purpose, name="claims.csv"):
        assert client.post("/v1/uploads", json={"name": name, "purpose": purpose, "size": len(content)}).is_success
        self._file.write_bytes(content)
        take_in(self.stores, *self._begun, self._file, then_learn=False)

    def wait(self):
        finish_withdrawals(self.stores)
        learn(self.stores)


@pytest.mark.parametrize(("where", "seed"), [("home", 1), ("home", 2), ("aws", 1)])
def test_one_organizations_random_actions_change_nothing_of_anothers(request, tmp_path, where, seed):
    office = Office(tmp_path) if where == "home" else OfficeOnAws(request.getfixturevalue("aws_stores")(), tmp_path)
    rng = random.Random(seed)
    office.app.state.site.today = lambda: day(200)
    ours, theirs = (office.client(org, role="manager", name=org) for org in ("OURS", "THEIRS"))

    def files(org):  # both have the same patients, payers and numbers
        found = [file for tag in range(5) for file in random_episode(random.Random(seed + tag), org, str(tag))]
        by_another_id = sent(line(served=3), sent=4, number="Z1", provider_org_id=org, payer_id="BILLED")
        return [
            *found,
            [by_another_id],
            [remit(by_another_id, 20, {"carc": "50"}, icn="Z", payer_id="REMITTER", as_secondary=False)],
        ]

    office.stores.log.add([claim for file in files("THEIRS") for claim in file], "history", day(200))
    late = sent(line(served=-500), number="LATE", provider_org_id="THEIRS")
    office.upload(theirs, as_file([late]), "score", "late.jsonl")
    office.wait()
    for queue in QUEUES:
        for item in everything(theirs, "/v1/worklist", queue=queue)[::2]:
            assert theirs.post(f"/claims/{item['ref']}/work", data={"action": "take"}).status_code == 303

    def snapshot():
        records, waiting, aliases = state(office.stores.log)
        return (
            [x for x in records if x.claim.provider_org_id == "THEIRS"],
            [x for x in waiting if "'THEIRS'" in x[0] and "provider_org_id='THEIRS'" in x[0]],
            {x for x in aliases if x[0] == "THEIRS"},
            [everything(theirs, "/v1/worklist", queue=queue) for queue in QUEUES],
            *(theirs.get(path).json() for path in ("/v1/deadlines", "/v1/files")),
            {name: value for name, value in theirs.get("/v1/overview").json().items() if name != "promises"},
        )

    before, own = snapshot(), [*files("OURS"), [replace(late, provider_org_id="OURS")]]
    assert before[2] and before[3][0] and any(x["assignee"] for x in before[3][3])

    def withdraw():
        receipts = everything(ours, "/v1/files") + before[5]["items"]
        return ours.post(f"/v1/files/{rng.choice(receipts)['id']}/withdraw")

    def work():
        item = rng.choice([x for each in before[3] for x in each])
        ours.post(f"/claims/{item['ref']}/work", data={"action": "done"})
        path = f"/v1/claims/{item['claim_id']}"
        ours.post(f"{path}/work", json={"status": "written_off", "write_off_reason": "uncollectible"})
        ours.post(f"/claims/{item['ref']}/undo")
        ours.post("/v1/uploads/cleared")
        found = ours.post("/v1/search", json={"text": "Doe"}).json()["items"]
        assert {each["provider_org_id"] for each in found} <= {"OURS"}
        return ours.post(f"{path}/work", json={"done": True, "assignee": "OURS", "note": "Ours"})

    actions = [
        lambda: office.upload(ours, as_file(rng.choice(own)), "learn", "right.jsonl"),
        lambda: office.upload(ours, as_file([x for file in rng.sample(own, 8) for x in file]), "learn", "many.jsonl"),
        lambda: office.upload(ours, as_file(rng.choice(files("THEIRS"))), "learn", "theirs.jsonl"),
        lambda: office.upload(ours, as_file(rng.choice(own)), "score", "wrong.jsonl"),
        lambda: office.upload(ours, rng.randbytes(200), "learn"),
        lambda: ours.post("/v1/score", json=odd(rng, rng.choice(own)[0])),
        lambda: ours.post("/v1/score", json=odd(rng, sent(provider_org_id="OURS", payer_id="REMITTER"))),
        lambda: ours.post("/v1/outcomes", json=odd(rng, rng.choice(own)[0])),
        lambda: ours.put("/v1/deadlines", json={"payer_id": rng.choice(ODD_IDS), "filing_days": 1, "appeal_days": 1}),
        withdraw,
        work,
    ]
    for turn in range(1, 67):
        assert getattr(rng.choice(actions)(), "status_code", 200) < 500
        if not turn % 22:
            office.wait()
            assert snapshot() == before
    assert len(office.records("OURS")) > 3
