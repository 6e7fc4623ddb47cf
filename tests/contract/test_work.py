"""People's work belongs to the episode, and no change to it is lost. The worklist and the totals always agree."""

import random
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from msgspec.structs import replace

from precedent.ledger.balance import OPEN, STATES, total
from precedent.ledger.episodes import episodes_of
from precedent.service.admin.aliases import set_alias
from precedent.service.admin.forget import forget
from precedent.service.monitoring.archetypes import read_teams, set_teams
from precedent.service.reports.measures import BUCKETS
from precedent.service.settings import read_settings, write_settings
from precedent.service.stores import open_stores
from precedent.service.worklist.work import change_work, read_work, standing_reviews
from tests.episode_stories import random_episode, remit, sent
from tests.ledger_stories import day, line
from tests.web.office import Served, everything, queues_of

DENIED = {"carc": "50"}
FLAGGED = sent(line(served=-500), number="F1", patient_id="PT9", patient_name="")  # over a year late
CLEAN = sent(line(place_of_service="11", units=1), number="C1", patient_id="PT8", patient_name="")


@pytest.fixture
def served(stores):
    return staffed(stores)


@pytest.fixture
def local(tmp_path):
    return staffed(open_stores(tmp_path))


def staffed(stores):
    (served := Served(stores, day(30))).hire("one", "two", "another")
    return served


def deny(served, claim=None, on=10):
    served.learn(claim := claim or sent(), remit(claim, on, DENIED, icn=f"ICN{on}"))


def work(client, number="A1"):
    found = client.get(f"/v1/claims/{number}").json()["work"]
    return found and (found["assignee"], found["done"])


def review(client, number, verdict, **more):
    return client.post(f"/v1/claims/{number}/override", json={"verdict": verdict, "note": "Checked", **more})


def at_once(*calls):
    with ThreadPoolExecutor(len(calls)) as pool:
        return list(pool.map(lambda call: call(), calls))


@pytest.mark.parametrize(("kind", "alias"), [("payer", "PAY1"), ("org", "ORG1")])
def test_work_and_deadlines_follow_a_claim_through_an_alias_and_back(served, kind, alias):
    client = served.client()
    deny(served)
    served.score(FLAGGED, CLEAN, nameless := replace(FLAGGED, claim_id="N1", patient_id=""))
    client.put("/v1/deadlines", json={"payer_id": "PAY1", "filing_days": 7, "appeal_days": 7})
    client.post(
        "/v1/claims/A1/work", json={"assignee": "one", "done": True, "follow_up": "2026-03-01", "note": "Called"}
    )
    client.post(f"/v1/claims/{nameless.claim_id}/work", json={"assignee": "two"})
    assert review(client, "C1", "flag").is_success

    def seen():
        names = ("claim_id", "assignee", "follow_up", "last_note", "held", "deadline")
        lists = [
            everything(client, "/v1/worklist", queue=x, done=y) for x in ("before", "denied") for y in (False, True)
        ]
        return [sorted(([item.get(name) for name in names] for item in each), key=str) for each in lists]

    before = seen()
    assert list(map(len, before)) == [3, 0, 0, 1]
    set_alias(served.stores, kind, alias, "ANOTHER")
    assert seen() == before
    assert review(client, "F1", "pass").is_success
    during = seen()
    set_alias(served.stores, kind, alias, None)
    assert seen() == during != before


def test_the_owner_and_notes_follow_a_rebill_and_a_new_denial_is_new_work(local):
    client = local.client()
    deny(local)
    client.post("/v1/claims/A1/work", json={"assignee": "me", "done": True, "note": "Sent a corrected claim"})
    deny(local)
    assert work(client) == ("me", True)
    deny(local, sent(sent=15, number="B1", patient_id="FIXED"), on=25)
    [again] = everything(client, "/v1/worklist", queue="denied")
    assert (again["claim_id"], again["assignee"], again["last_note"]["text"]) == ("B1", "me", "Sent a corrected claim")


def test_two_claims_that_turn_out_to_be_one_episode_keep_the_work_of_both(local):
    client, first, third = local.client(), sent(patient_name=""), sent(sent=25, number="B1", patient_id="FIXED")
    deny(local, first)
    deny(local, third, on=28)
    client.post("/v1/claims/A1/work", json={"assignee": "one", "note": "First"})
    client.post("/v1/claims/B1/work", json={"follow_up": "2026-01-29", "note": "Second"})
    deny(local, sent(sent=15, patient_id="FIXED"), on=20)  # it has the number of one, and the member id of the other
    [merged] = everything(client, "/v1/worklist", queue="denied", due="follow_up")
    assert merged["assignee"] == "one"
    client.post("/v1/claims/B1/work", json={"assignee": "", "follow_up": None, "note": "Third"})
    told = client.get("/v1/claims/B1").json()
    assert [x["text"] for x in told["notes"]] == ["First", "Second", "Third"]
    assert told["assignee"] is None and "follow_up" not in told["work"]


def test_work_stays_with_a_denial_when_the_file_of_its_claim_is_withdrawn(served):
    client, claim = served.client(), sent()
    served.stores.log.add([claim], "history", day(30), receipts=[7])
    served.learn(remit(claim, 10, DENIED))
    client.post("/v1/claims/A1/work", json={"assignee": "me", "done": True})
    served.stores.log.withdraw({7})
    served.learn()
    assert served.stores.log.find("A1")[0].from_remittances and work(client) == ("me", True)


@pytest.mark.parametrize("later", [0, 3], ids=["same day", "another day"])
def test_overrides_stand_when_the_same_claims_are_scored_again(served, later):
    client = served.client()
    assert [x.recommendation == "pass" for x in served.score(FLAGGED, CLEAN)] == [False, True]
    review(client, "C1", "flag"), review(client, "F1", "pass")
    served.score(*(replace(x, submitted_date=day(2 + later)) for x in (FLAGGED, CLEAN)))
    assert queues_of(client) == {"C1": ["before"]}
    served.learn()
    assert queues_of(client) == {"C1": ["before"]}
    latest = [served.stores.log.find(number)[-1] for number in ("F1", "C1")]
    assert [x.verdict for x in standing_reviews(served.stores, latest).values()] == ["pass", "flag"]


@pytest.mark.parametrize("word", ["done", "override"])
@pytest.mark.parametrize(
    "change",
    [
        {"lines": (replace(FLAGGED.lines[0], units=3, billed_cents=100),)},
        {"lines": (replace(FLAGGED.lines[0], diagnosis_codes=("A000",)),), "submitted_date": day(4)},
        {"referring_npi": "1234567893"},
        {"payer_id": "PAY2"},
    ],
    ids=["units and charge", "diagnosis", "referring provider", "payer"],
)
def test_a_claim_that_changes_and_is_flagged_again_comes_back_to_its_owner(local, word, change):
    client = local.client()
    local.score(FLAGGED)
    client.post("/v1/claims/F1/work", json={"assignee": "me", "done": word == "done"})
    assert word == "done" or review(client, "F1", "pass").is_success
    assert queues_of(client) == {}
    local.score(replace(FLAGGED, **change))
    local.learn()
    [back] = everything(client, "/v1/worklist")
    assert (
        back["assignee"] == "me" and client.get("/v1/claims/F1", params={"ref": back["ref"]}).json()["review"] is None
    )


def test_a_hold_ends_when_the_claim_is_fixed_and_reopening_withdraws_an_override(local):
    client = local.client()
    local.score(FLAGGED, CLEAN)
    review(client, "C1", "flag"), review(client, "F1", "pass")
    local.score(replace(CLEAN, lines=(replace(CLEAN.lines[0], billed_cents=9900),)))
    client.post("/v1/claims/F1/work", json={"done": False})
    assert queues_of(client) == {"F1": ["before"]} and client.get("/v1/claims/F1").json()["review"] is None
    client.post("/v1/claims/F1/work", json={"done": True})
    review(client, "F1", "accept")
    assert work(client, "F1") == (None, True)


def test_changes_made_at_the_same_moment_are_all_kept_or_get_a_conflict(served):
    deny(served)
    billers, manager = [served.client(role="biller", name=f"biller {n}") for n in range(4)], served.client()
    taken = at_once(
        *(lambda n=n: billers[n].post("/v1/claims/A1/work", json={"assignee": f"biller {n}"}) for n in range(4))
    )
    assert sorted(x.status_code for x in taken) == [200, 409, 409, 409]
    changes = [{"assignee": "another"}, {"done": True}, {"note": "One"}, {"note": "Two"}]
    assert all(
        x.is_success for x in at_once(*(lambda x=x: manager.post("/v1/claims/A1/work", json=x) for x in changes))
    )
    assert work(manager) == ("another", True) and len(manager.get("/v1/claims/A1").json()["notes"]) == 2

    limits = [{"payer_id": f"P{n}", "filing_days": n + 1, "appeal_days": 5} for n in range(8)]
    assert all(x.is_success for x in at_once(*(lambda x=x: manager.put("/v1/deadlines", json=x) for x in limits)))
    assert {x["payer_id"] for x in manager.get("/v1/deadlines").json()} == {"", *(x["payer_id"] for x in limits)}

    stores, reasons = served.stores, ("coding", "bundling", "duplicate")
    settings = [lambda: write_settings(stores, {"sharing": "none"}), lambda: write_settings(stores, {"pass_risk": 0.2})]
    at_once(*settings, *(lambda x=x: set_teams(stores, {x: "ours"}) for x in reasons))
    assert {read_teams(stores)[x] for x in reasons} == {"ours"}
    assert (read_settings(stores).sharing, read_settings(stores).pass_risk) == ("none", 0.2)


def test_a_write_from_a_stale_page_gets_a_conflict_and_changes_nothing(served):
    client = served.client()
    deny(served)
    deny(served, sent(line(served=1), number="B1"), on=11)
    served.score(FLAGGED)
    items = {x["claim_id"]: x for x in everything(client, "/v1/worklist", queue="denied")}
    flagged = client.get("/v1/claims/F1").json()
    assert client.post("/v1/claims/A1/work", json={"assignee": "one", "version": items["A1"]["version"]}).is_success
    served.score(replace(FLAGGED, group_number="G1"))
    limit = {"payer_id": "PAY1", "filing_days": 5, "appeal_days": 5, "version": "none"}
    assert client.put("/v1/deadlines", json=limit).is_success
    ticked = {
        "ref": [x["ref"] for x in items.values()],
        **{f"version.{x['ref']}": x["version"] for x in items.values()},
    }
    stale = [
        client.post("/v1/claims/A1/work", json={"done": True, "version": items["A1"]["version"]}),
        client.post(f"/claims/{items['A1']['ref']}/work", data={"action": "done", "version": items["A1"]["version"]}),
        client.post("/worklist", data=ticked | {"action": "done"}),
        review(client, "F1", "pass", version=flagged["version"]),
        client.post(
            f"/claims/{flagged['ref']}/review", data={"verdict": "pass", "note": "Mine", "version": flagged["version"]}
        ),
        client.put("/v1/deadlines", json=limit | {"filing_days": 6}),
    ]
    assert [x.status_code for x in stale] == [409] * 6 and "A1" in stale[2].text and ">Mine<" in stale[4].text
    assert (work(client), work(client, "B1"), work(client, "F1")) == (("one", False), (None, True), (None, False))


def test_sixteen_clients_change_the_same_items_for_a_thousand_rounds_and_lose_nothing(local):
    """Each change moves the follow-up date on a day, so a lost one leaves it short."""
    stores = local.stores
    for n in range(4):
        deny(local, sent(line(served=-n), number=f"A{n}"), on=10 + n)
    episodes = episodes_of(stores.log.records())

    def next_day(old):
        return replace(old, claim=replace(old.claim, follow_up=(old.claim.follow_up or day(0)) + timedelta(1)))

    def client():
        for turn in range(1000):
            change_work(stores, episodes[turn % 4], next_day)

    at_once(*[client] * 16)
    assert [x.claim.follow_up for x in read_work(stores, [x.keys for x in episodes])] == [day(16 * 1000 // 4)] * 4


def test_of_clients_who_send_back_the_version_that_they_saw_every_acknowledged_change_counts(served):
    deny(served)
    first = served.client()
    first.post("/v1/claims/A1/work", json={"follow_up": str(day(0))})

    def run(name):
        client, statuses = served.client(name=name), []
        for _ in range(3):
            [seen] = client.get("/v1/worklist?queue=denied").json()["items"]
            moved = day(0).fromisoformat(seen["follow_up"]) + timedelta(1)
            statuses.append(
                client.post(
                    "/v1/claims/A1/work", json={"follow_up": str(moved), "version": seen["version"]}
                ).status_code
            )
        return statuses

    statuses = [x for each in at_once(*(lambda n=n: run(str(n)) for n in range(6))) for x in each]
    assert set(statuses) <= {200, 409}
    assert first.get("/v1/claims/A1").json()["work"]["follow_up"] == str(day(statuses.count(200)))


@pytest.mark.parametrize("patient", ["PT1", None])
def test_forgetting_erases_work_even_if_it_was_done_under_an_alias(served, patient):
    client, stores = served.client(), served.stores
    deny(served)
    served.score(replace(FLAGGED, patient_id="", provider_org_id="ORG2"))
    served.client("ORG2").post("/v1/claims/F1/notes", json={"text": "Stays"})
    set_alias(stores, "org", "ORG1", "ANOTHER")
    assert client.post("/v1/claims/A1/notes", json={"text": "About Ann"}).status_code == 201
    set_alias(stores, "org", "ORG1", None)
    forget(stores, "ORG1", patient)
    assert [document.org for _, document in stores.patient_documents.scan()] == ["ORG2"]


def test_the_worklist_the_overview_and_the_reports_agree_in_any_order_and_with_any_repeats(served):
    stores, served.today, rng = served.stores, day(400), random.Random(14)
    amounts = {"denied": "denied_amount", "rejected": "rejected_amount", "no_response": "awaiting_amount"}
    for number in range(10 if stores.database else 2):
        org, seed, seen = f"ORG{number}", rng.random(), []
        for twin in (org, f"{org}-TWIN"):
            files = random_episode(random.Random(seed), twin, "X")
            if twin != org:
                files += rng.sample(files, len(files) // 2)
                rng.shuffle(files)
            for part in ([x for file in files for x in file],) if twin == org else files:
                served.learn(*part)
            client = served.client(twin)
            lists = {queue: everything(client, "/v1/worklist", queue=queue) for queue in amounts}
            listed = [round(sum(x[amounts[queue]] for x in lists[queue]), 2) for queue in amounts]
            standing = client.get("/v1/overview").json()
            balance = total(x.balance for x in episodes_of(stores.log.records()) if x.org == twin)
            truth = [getattr(balance, state) / 100 for state in ("denied", "rejected", "awaiting")]
            assert listed == truth and standing["denials"]["whole"]["unpaid_dollars"] == truth[0]
            denials, aging, payers = (client.get(f"/v1/reports/{x}").json() for x in ("denials", "aging", "payers"))
            for state in ("billed", *STATES):
                report = aging if state in OPEN else payers
                by_payer = round(sum(row["figures"][state] for row in report["rows"]), 2)
                assert standing["balance"][state] == report["total"][state] == by_payer == getattr(balance, state) / 100
            assert round(sum(aging["total"][x] for x in BUCKETS), 2) == balance.open / 100
            assert {
                x["id"]: [x["figures"][y] for y in ("failed_claims", "failed", "denied")] for x in denials["rows"]
            }.items() >= {
                x["name"]: [x["denied"], x["denied_dollars"], x["unpaid_dollars"]]
                for x in standing["denials"]["reasons"]
            }.items()
            assert denials["total"]["claims"] == standing["denials"]["whole"]["claims"]
            for queue, state in zip(amounts, ("denied", "rejected", "awaiting")):
                behind = everything(client, "/v1/reports/claims", figure=state)
                assert {x["ref"]: x["amount"] for x in behind} == {
                    x["ref"]: x[amounts[queue]] for x in lists[queue] if x[amounts[queue]]
                }
            then = client.get("/v1/reports/payers", params={"until": day(rng.randrange(70))}).json()["total"]
            assert round(sum(then[x] for x in (*STATES[:4], "open")), 2) == then["billed"]
            rows = sorted((q, x["claim_id"], x["procedure_codes"], x["deadline"]) for q in lists for x in lists[q])
            seen.append((rows, standing["balance"], standing["denials"], denials, aging, payers))
        assert seen[0] == seen[1]
