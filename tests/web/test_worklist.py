"""What is on the worklist, in what order, and what billers do with it."""

import csv
import io
import random
import re
from datetime import date, timedelta
from types import SimpleNamespace

import pytest

from precedent import Precedent
from precedent.ledger.episodes import episodes_of
from precedent.service.admin.forget import forget
from precedent.service.reports import overview, totals
from precedent.service.workflow import learn
from precedent.service.worklist import queues
from precedent.service.worklist.listing import list_episodes
from precedent.stores.worklist import EVERY_ITEM
from tests.small_home import small_sample
from tests.web.office import TODAY, everything, odd_claim, outcome


def place_of(client, number="NEW1"):
    work = client.get(f"/v1/claims/{number}").json()["work"]
    return work and (work["queue"], work["assignee"], work["done"])


def test_the_list_is_every_open_doubtful_claim_by_expected_loss(office):
    waiting = [x.key for x in office.records(office.ours) if not x.claim.has_outcome]
    doubtful = {
        x.claim_id: x.expected_loss for x in office.stores.decisions.get(waiting).values() if x.recommendation != "pass"
    }
    items = everything(office.client(), "/v1/worklist", limit=7)
    assert len(items) > 7 and {x["claim_id"]: x["expected_loss"] for x in items} == doubtful
    assert [x["expected_loss"] for x in items] == sorted(doubtful.values(), reverse=True)


def test_denials_rank_by_likely_recovery_and_pages_of_any_size_miss_none(office):
    client = office.client(role="operator")
    whole = everything(client, "/v1/worklist", queue="denied", limit=500)
    worth = [x["expected_recovery"] for x in whole]
    assert len({x["appeal_odds"] for x in whole}) > 3 and worth == sorted(worth, reverse=True)
    assert {x["claim_id"] for x in whole} == {
        line.deciding.record.claim.claim_id
        for x in episodes_of(office.stores.log.records())
        for line in x.lines_in("denied")
    }
    assert everything(client, "/v1/worklist", queue="denied", limit=9) == whole
    assert everything(client, "/v1/worklist", queue="coding") == [
        x for x in whole if x["reason"] in ("coding", "bundling")
    ]


def test_claims_worth_the_same_are_paged_without_loss(office):
    client = office.client()
    client.post("/v1/score", json=[odd_claim(f"N{n}", lines=[{"procedure_code": "72148"}]) for n in range(9)])
    assert len({x["claim_id"] for x in everything(client, "/v1/worklist", payer="NEWPAYER", limit=2)}) == 9


def test_a_claim_moves_as_it_is_denied_fixed_and_paid(office):
    client, library = office.client(name="me"), Precedent(office.home, org=office.ours)
    library.score(odd_claim(submitted_date="2025-01-21"))
    client.post("/v1/claims/NEW1/work", json={"assignee": "me"})
    library.score(odd_claim(submitted_date="2025-01-21"))
    assert place_of(client) == ("before", "me", False)
    library.learn(outcome(adjudicated_date="2025-01-25"))
    library.score(odd_claim(submitted_date="2025-01-21"))
    assert place_of(client) == ("authorization", "me", False)
    library.score(odd_claim(submitted_date="2025-01-27", prior_auth_number="A1"))
    assert len(everything(client, "/v1/worklist", queue="denied", q="new1")) == 1, "it has only been scored"
    assert place_of(client) == ("before", "me", False)
    library.learn(outcome(status="paid", adjudicated_date="2025-02-01"))
    assert place_of(client) is None


def test_a_claim_scored_during_a_refresh_stays_listed(office):
    library = Precedent(office.home, org=office.ours)
    library.score(odd_claim("A", patient_id="P"))
    read_earlier = office.stores.log.find("A")
    library.score(odd_claim("B", patient_id="P"))
    list_episodes(office.stores, {read_earlier[0].patient}, episodes_of(read_earlier))
    assert place_of(office.client(), "B") == ("before", None, False)


def test_what_is_kept_up_in_any_order_equals_what_is_built_afresh(office):
    stores, library, client = office.stores, Precedent(office.home), office.client(role="operator")
    weeks = small_sample().weeks[4:]
    library.score([claim for week in weeks for claim in week.claims])
    outcomes = [claim for week in weeks for claim in week.outcomes] * 2
    random.Random(1).shuffle(outcomes)
    for part in range(3):
        library.learn(outcomes[part::3])
    forget(stores, outcomes[0].provider_org_id, outcomes[0].patient_id)

    def seen():
        lists = [everything(client, "/v1/worklist", queue=queue, limit=500) for queue in ("before", "denied")]
        figures = overview.overview(totals.read_totals(stores))
        return lists, figures.months, sorted(figures.payers, key=str), figures.reasons

    kept_up = seen()
    stores.worklist.change([], stores.worklist.of_patients({record.patient for record in stores.log.records()}))
    stores.documents.remove("overview", "position")
    learn(stores)
    assert seen() == kept_up
    decided = [x.claim for x in stores.log.records() if x.claim.has_outcome]
    denied = [line.billed_cents for claim in decided for line in claim.lines if line.outcome.status == "denied"]
    assert sum(month.claims for month in kept_up[1]) == len(decided)
    assert sum(month.denied_dollars for month in kept_up[1]) == pytest.approx(sum(denied) / 100)


def test_a_manager_sets_each_payers_deadlines(office):
    biller, manager = office.client(), office.client(role="manager")
    biller.post("/v1/score", json=[odd_claim(x, submitted_date="2025-01-21") for x in "AB"])
    biller.post("/v1/outcomes", json=outcome("B", adjudicated_date="2025-01-25"))
    office.wait()
    limits = {"payer_id": "NEWPAYER", "filing_days": 20, "appeal_days": 5}
    assert biller.put("/v1/deadlines", json=limits).status_code == 403
    assert biller.get("/v1/claims/A").json()["work"]["deadline"] == str(date(2025, 1, 20) + timedelta(90))
    manager.put("/v1/deadlines", json=limits)
    [soon] = everything(biller, "/v1/worklist", payer="NEWPAYER", due="soon")
    [past] = everything(biller, "/v1/worklist", payer="NEWPAYER", due="past", queue="denied")
    assert (soon["days_left"], past["deadline"]) == ((date(2025, 2, 9) - TODAY).days, "2025-01-30")
    assert past["ref"] not in biller.get("/worklist?queue=authorization").text
    assert past["ref"] in biller.get("/worklist?queue=authorization&due=").text


def test_a_biller_takes_free_work_and_only_a_manager_moves_another_persons(office):
    first, second, manager = office.client(name="one"), office.client(name="two"), office.client(role="manager")
    first.post("/v1/score", json=odd_claim())
    tries = [(first, "two"), (first, "one"), (second, "two"), (second, ""), (manager, "two")]
    statuses = [who.post("/v1/claims/NEW1/work", json={"assignee": to}).status_code for who, to in tries]
    assert statuses == [403, 200, 409, 403, 200]
    assert [len(everything(who, "/v1/worklist", assignee="me")) for who in (first, second)] == [0, 1]


@pytest.mark.parametrize("seed", range(3))
def test_a_filter_finds_the_same_claims_whether_or_not_the_store_narrows_them(office, monkeypatch, seed):
    rng, manager = random.Random(seed), office.client(role="manager", name="one")
    days = [str(TODAY - timedelta(days)) for days in range(5, 400, 3)]
    plans = ("medicare", "medicaid", "medicare_advantage", "tricare", "commercial")
    claims = [
        odd_claim(f"N{at}", payer_id=rng.choice("PQR"), plan_type=rng.choice(plans), submitted_date=day)
        | {"lines": [{"procedure_code": "72148", "service_date": day, "billed_amount": 90_000}]}
        for at, day in enumerate(days)
    ]
    manager.post("/v1/score", json=claims)
    denials = [(x["claim_id"], str(date.fromisoformat(x["submitted_date"]) + timedelta(4))) for x in claims[::2]]
    manager.post("/v1/outcomes", json=[outcome(number, adjudicated_date=day) for number, day in denials])
    office.wait()
    for payer in ("P", "")[: 1 + seed % 2]:
        limits = {"payer_id": payer, "filing_days": rng.randint(10, 380), "appeal_days": rng.randint(10, 380)}
        assert manager.put("/v1/deadlines", json=limits).status_code == 200
    for change in ({"assignee": "one"}, {"done": True}, {"follow_up": str(TODAY)}):
        for each in rng.sample(claims, 6):
            manager.post(f"/v1/claims/{each['claim_id']}/work", json=change)
    filters = [{"due": "soon"}, {"assignee": "me"}, {"assignee": "nobody"}, {"done": True}, {"due": "follow_up"}]

    def found():
        return [[x["ref"] for x in everything(manager, "/v1/worklist", queue="all", limit=50, **x)] for x in filters]

    narrowed = found()
    monkeypatch.setattr(queues, "Narrowing", lambda **_: EVERY_ITEM)
    assert all(narrowed) and narrowed == found()


def test_an_override_needs_a_note_and_takes_the_claim_off_the_list_until_it_is_withdrawn(office):
    client = office.client(name="me")
    client.post("/v1/score", json=odd_claim())
    assert client.post("/v1/claims/NEW1/override", json={"verdict": "pass"}).status_code == 422
    client.post("/v1/claims/NEW1/override", json={"verdict": "pass", "note": "Rang the payer"})
    assert everything(client, "/v1/worklist", q="NEW1") == []
    assert [(x["claim_id"], x["by"], x["note"]) for x in everything(client, "/v1/overrides")] == [
        ("NEW1", "me", "Rang the payer")
    ]
    client.post("/v1/claims/NEW1/override", json={"verdict": "accept"})
    assert len(everything(client, "/v1/worklist", q="NEW1")) == 1


def test_trying_a_change_stores_nothing(office):
    client, stores = office.client(), office.stores
    ref = everything(client, "/v1/worklist")[0]["ref"]
    before = stores.log.position(), stores.decisions.get([int(ref)]), everything(client, "/v1/worklist")
    [(was, now)] = re.findall(r">(\S+) as it is →</span> <strong>(\S+)<", client.post(f"/claims/{ref}/try").text)
    assert was == now
    assert "as it is →" in client.post(f"/claims/{ref}/try", data={"procedure_code.0": "99213"}).text
    assert "service line 1: units" in client.post(f"/claims/{ref}/try", data={"units.0": "lots"}).text
    assert (stores.log.position(), stores.decisions.get([int(ref)]), everything(client, "/v1/worklist")) == before


def test_an_appeal_cites_only_our_own_paid_lines_for_that_payer_and_code(office):
    client, ours, cited = office.client(), {x.claim.claim_id: x.claim for x in office.records(office.ours)}, 0
    for denial in everything(client, "/v1/worklist", queue="denied")[:15]:
        letter = client.get(f"/v1/claims/{denial['claim_id']}/appeal").json()["letter"]
        assert set(re.findall(r"\bP[0-9A-F]{8}\b", letter)) == {ours[denial["claim_id"]].patient_id}
        for number, code in re.findall(r"- Claim (\w+): (\w+)", letter):
            assert ours[number].payer_id == denial["payer_id"] and code in denial["procedure_codes"]
            assert any((x.procedure_code, x.outcome.status) == (code, "paid") for x in ours[number].lines)
            cited += 1
    assert cited > 10


def test_every_view_of_a_claim_is_in_the_audit_trail(office):
    client = office.client(name="me")
    [item] = client.get("/v1/worklist?queue=denied&limit=1").json()["items"]
    number, ref = item["claim_id"], item["ref"]
    paths = [f"/v1/claims/{number}{more}" for more in ("", "/similar", "/appeal")] + [
        f"/claims/{ref}",
        f"/claims/{ref}/appeal",
    ]
    paths += ["/worklist?queue=denied&due=", "/worklist/export?queue=denied"]
    for count, path in enumerate(paths, 2):
        assert client.get(path).is_success
        assert [x.actor for x in office.stores.audit.about([int(ref)]) if x.action == "view"] == ["me"] * count


def test_a_claims_text_stays_text_in_pages_and_exports(office):
    markup, formula = "<script>alert(1)</script>", "=1+1"
    client = office.client(role="manager", name=markup)
    client.post(
        "/v1/score", json=[odd_claim(markup, payer_id=markup, prior_auth_number=f'">{markup}'), odd_claim(formula)]
    )
    ref = client.get("/v1/worklist", params={"q": markup}).json()["items"][0]["ref"]
    client.post(f"/claims/{ref}/review", data={"verdict": "accept", "note": markup})
    upload = office.upload(client, b"x", name=markup)["id"]
    pages = [
        client.get(path, params={"q": markup}).text for path in ("/worklist", f"/claims/{ref}", f"/upload/{upload}")
    ]
    client.post("/v1/outcomes", json=outcome(markup))
    office.wait()
    pages += [client.get(path).text for path in (f"/claims/{ref}/appeal", "/overview", "/deadlines")]
    assert all("&lt;script&gt;" in page and markup not in page.lower() for page in pages)
    [row] = csv.DictReader(io.StringIO(client.get("/worklist/export", params={"q": formula}).text))
    assert row["claim_id"] == f"'{formula}"


@pytest.mark.parametrize("role", ["biller", "operator"])
def test_a_long_worklist_shows_the_digests_totals_and_says_so(office, monkeypatch, role):
    def tabs(page):
        return re.findall(r"<span>([\d,]+)</span></a>", page)

    monkeypatch.setattr("precedent.service.reports.digest.date", SimpleNamespace(today=lambda: TODAY))
    client = office.client(role=role)
    counted = client.get("/worklist").text
    monkeypatch.setattr("precedent.service.worklist.loads.COUNTED_AFRESH", 3)
    assert "Counted " not in client.get("/worklist").text  # it has no digest yet, and asks for one
    office.wait()
    assert client.post("/v1/score", json=odd_claim(provider_org_id=office.ours)).status_code == 200
    later = client.get("/worklist").text
    assert len(set(tabs(counted))) > 3 and tabs(later) == tabs(counted)
    assert "Counted " in later and "NEW1" in later
