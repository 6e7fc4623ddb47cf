import json
import sqlite3
from collections import Counter

import pytest

from precedent import Precedent
from precedent.claims.problems import PrecedentError
from precedent.service.monitoring.fairness import fairness
from precedent.service.monitoring.overrides import override_rates
from precedent.service.monitoring.review_list import review_list
from precedent.service.privacy.audit import trail_of
from precedent.service.stores import open_stores
from precedent.service.workflow import learn
from precedent.service.worklist.casework import review
from precedent.service.worklist.work import standing_reviews
from precedent.stores.local import log as local_log
from tests.small_home import run, small_home, small_sample


@pytest.fixture
def home(tmp_path_factory):
    return small_home(tmp_path_factory)


def scored(stores):
    records = list(stores.log.records())
    decisions = stores.decisions.get([record.key for record in records])
    return [(record, decisions[record.key]) for record in records if record.key in decisions]


def doubtful(stores):
    return [(record, said) for record, said in scored(stores) if said.recommendation == "review_suggested"]


def test_the_trail_holds_every_decision_with_its_bundle_and_no_dry_run(home):
    stores, app, claim = open_stores(home), Precedent(home), small_sample().weeks[4].claims[0]
    app.score_one(claim, dry_run=True)
    said = [app.score_one(claim), app.score_one(claim)]
    trail = trail_of(stores, stores.log.find(claim.claim_id)[0])
    assert [(x.model_version, x.recommendation, x.probability) for x in trail] == [
        (x.model_version, x.recommendation, x.final_denial_probability) for x in said
    ]
    assert {event.key for event in stores.audit.events("decision")} == {record.key for record, _ in scored(stores)}


def test_an_override_says_who_when_and_why(home):
    record, said = doubtful(open_stores(home))[0]
    run(home, "override", said.claim_id, "--to", "pass", "--why", "Authorization on file", "--by", "reviewer 7")
    decision, event = json.loads(run(home, "audit", said.claim_id, "--json"))
    assert (event["actor"], event["note"], event["result"]) == ("reviewer 7", "Authorization on file", "pass")
    assert event["at"] > decision["at"] and event["model_version"] == said.model_version
    assert "Authorization on file" in run(home, "audit") and record.claim.payer_id in run(home, "override")


def test_an_override_is_never_learned(home):
    stores = open_stores(home)
    before = stores.log.position(), stores.models.pointer(""), scored(stores)
    for record, _ in doubtful(stores)[:20]:
        review(stores, record, "flag", "someone", "It will be denied")
    assert learn(stores).lines == 0
    assert (stores.log.position(), stores.models.pointer(""), scored(stores)) == before


def test_rates_count_each_claim_once_by_its_last_review(home):
    stores = open_stores(home)
    (twice, _), (withdrawn, _), (once, _) = doubtful(stores)[:3]
    for record, verdict in ((twice, "pass"), (twice, "flag"), (withdrawn, "pass"), (once, "pass")):
        review(stores, record, verdict, "someone", "Checked")
    review(stores, withdrawn, "accept", "someone else", "")
    standing = standing_reviews(stores, [twice, withdrawn])
    assert (standing[twice.key].verdict, standing[withdrawn.key].verdict) == ("flag", "accept")
    rates = {x.payer_id: x for x in override_rates(stores) if x.recommendation == "review_suggested"}
    ever = {x.key for x in stores.audit.events("decision") if x.recommendation == "review_suggested"}
    assert ever >= {record.key for record, _ in doubtful(stores)}  # a new rule may have moved some since
    assert (rates[None].claims, rates[None].overridden) == (len(ever), 2)
    by_payer = Counter(record.claim.payer_id for record in (twice, once))
    assert {payer: x.overridden for payer, x in rates.items() if payer and x.overridden} == by_payer
    assert override_rates(stores, ["another organization"]) == []


@pytest.mark.parametrize(
    ("verdict", "who", "why", "cause"),
    [
        ("deny", "a", "b", "pass"),
        ("pass", " ", "b", "Name"),
        ("pass", "a", " ", "reason"),
        ("pass", "a", "b" * 2001, "at most"),
    ],
)
def test_an_incomplete_override_is_refused(home, verdict, who, why, cause):
    stores = open_stores(home)
    with pytest.raises(PrecedentError, match=cause):
        review(stores, doubtful(stores)[0][0], verdict, who, why)
    assert not list(stores.audit.events("override"))


@pytest.mark.parametrize("statement", ["DELETE FROM audit", "UPDATE audit SET body = x'00' WHERE key NOT NULL"])
def test_the_trail_cannot_be_edited(home, statement):
    with pytest.raises(sqlite3.IntegrityError, match="append-only"):
        sqlite3.connect(home / "precedent.sqlite").execute(statement)


def test_the_review_list_is_the_riskiest_open_claims_and_a_few_by_lot(home):
    stores = open_stores(home)
    everything, listed = review_list(stores, 10_000, random_share=0), review_list(stores, 40)
    risks = [each.final_denial_probability for each in everything]
    assert risks == sorted(risks, reverse=True) and len(everything) > 100
    assert not any(stores.log.find(each.claim_id)[0].claim.has_outcome for each in everything)
    assert listed[:38] == everything[:38] and len({each.claim_id for each in listed}) == 40
    assert [(x.chosen, x.chance_of_review) for x in listed[38:]] == [
        ("random", round(2 / (len(everything) - 38), 6))
    ] * 2
    assert {x.claim_id for x in listed[38:]} != {x.claim_id for x in everything[38:40]}
    assert [x["claim_id"] for x in json.loads(run(home, "review", "--capacity", 40, "--json"))] == [
        x.claim_id for x in listed
    ]


def test_the_review_list_and_fairness_do_not_turn_on_how_the_log_is_cut(home, monkeypatch):
    stores = open_stores(home)
    whole = review_list(stores, 10_000), fairness(stores)
    monkeypatch.setattr(local_log, "SHARD_CLAIMS", 50)
    assert stores.log.shard_count() > 5 and whole[1].claims > 100
    assert (review_list(stores, 10_000), fairness(stores)) == whole


def test_a_reviewed_claim_leaves_the_review_list(home):
    stores = open_stores(home)
    first, second = review_list(stores, 2, random_share=0)
    review(stores, stores.log.find(first.claim_id)[0], "accept", "someone", "")
    assert review_list(stores, 1) == [second]


@pytest.mark.parametrize(
    "command", ["override", "audit", "models", "fairness", "evaluate", "forget", "review --capacity 5"]
)
def test_an_empty_home_gives_a_sentence(tmp_path, command):
    assert run(tmp_path / "home", *command.split()).strip().endswith(".")
    json.loads(run(tmp_path / "home", *command.split(), "--json"))
