"""A payer's new rule, from its first denials to the score, the alert and the rulebook."""

import json
import shutil

import pytest
from msgspec.structs import replace

from precedent import Precedent
from precedent.claims import elements
from precedent.claims.claim import Outcome
from precedent.ledger.facts import as_billed
from precedent.sample import simulate
from precedent.service.learn import refresh
from precedent.service.monitoring.alerts import raised_alerts
from precedent.service.stores import open_stores
from precedent.service.watch import check_alerts
from tests.rule_stories import claims, needs_clia
from tests.small_home import all_bytes, assert_learned_exactly_the_log, run
from tests.stored_homes.questions import client


def needs_onset(claim, given):
    return claim.payer_id == "PAY1" and "2300 DTP*431 03" not in given and {"carc": "16", "remark_codes": ("MA100",)}


def breaking(rule, seed, days):
    return [x for x in claims(seed, 300, rule, days=days) if rule(x, elements.unpack(x.elements))]


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    home = tmp_path_factory.mktemp("rules") / "home"
    Precedent(home).train(claims(1, 2500, needs_clia))
    return home


@pytest.fixture
def home(trained, tmp_path):
    return shutil.copytree(trained, tmp_path / "home")


def learned(home, *options):
    return json.loads(run(home, "rules", "learned", "--json", *options))


def test_a_claim_that_breaks_a_learned_rule_is_flagged_with_the_rules_own_counts_and_cases(trained):
    claim = as_billed(breaking(needs_clia, 2, [201])[0])
    decision = Precedent(trained).score_one(claim, dry_run=True)
    broken = [x for x in claims(1, 2500, needs_clia) if needs_clia(x, elements.unpack(x.elements))]
    failed = [x.claim_id for x in broken if x.lines[0].outcome.carc == "16"]
    paid = [x.claim_id for x in broken if x.lines[0].outcome.status == "paid"]
    [finding] = decision.findings
    assert (decision.recommendation, finding.rule, finding.element) == ("auto_flag", "payer_rule", "REF*X4")
    assert (finding.failed, finding.of) == (len(failed), len(failed) + len(paid))
    assert decision.explanation.startswith(
        f"No CLIA number for {claim.lines[0].procedure_code}. This payer turned down"
    )
    assert finding.probability_if_fixed < 0.05 and finding.next_step == "Add the CLIA number."
    assert {case.claim_id for case in decision.supporting_cases} - {None} <= {*failed, *paid}
    assert b"SECRET" not in all_bytes(trained / "models")


def test_a_payer_that_denied_such_claims_for_something_else_is_not_said_to_have_answered_none(home):
    def with_a_bad_npi(claim, payer_id, outcome=None):
        line = replace(claim.lines[0], procedure_code="99213", provider_npi="1234567890", outcome=outcome)
        return replace(claim, payer_id=payer_id, lines=(line,), elements="")

    answered, new = claims(5, 2, days=[199])
    engine, lapsed = Precedent(home), Outcome("denied", answered.submitted_date, carc="27")
    engine.learn([with_a_bad_npi(answered, "PAY0", lapsed)])
    said = {x: engine.score_one(with_a_bad_npi(new, x), dry_run=True).explanation for x in ("PAY0", "PAY1")}
    assert "check digit. This payer's answers do not yet show whether it now turns down such claims." in said["PAY0"]
    assert "check digit. This payer has not yet answered such a claim." in said["PAY1"]


def test_the_same_service_with_the_element_passes(trained):
    claim = as_billed(breaking(needs_clia, 2, [201])[0])
    fixed = replace(claim, elements=elements.pack(elements.unpack(claim.elements) | {"2300 REF*X4 02": "V123456789"}))
    decision = Precedent(trained).score_one(fixed, dry_run=True)
    assert (decision.recommendation, decision.findings) == ("pass", []) and decision.final_denial_probability < 0.04


@pytest.mark.parametrize("most_waiting", [5000, -1])
def test_a_new_rule_moves_the_score_raises_an_alert_and_rescores_open_claims_with_no_retraining(
    home, monkeypatch, most_waiting
):
    monkeypatch.setattr("precedent.service.learn.MOST_WAITING", most_waiting)
    app, stores = Precedent(home), open_stores(home)
    waiting = as_billed(breaking(needs_onset, 3, [206])[0])
    assert app.score_one(waiting).recommendation == "pass"
    app.learn(claims(4, 60, needs_onset, days=range(200, 203)))
    [record] = stores.log.find(waiting.claim_id)
    decision = stores.decisions.get([record.key])[record.key]
    assert (decision.recommendation, decision.findings[0].element) == ("auto_flag", "DTP*431")
    [alert] = [each for each in check_alerts(stores)[0] if each["kind"] == "policy_change"]
    assert (alert["payer_id"], alert["element"], alert["open_claims"]) == ("PAY1", "DTP*431", 1)
    assert alert["denied_after"] <= 8 and check_alerts(stores)[0].count(alert) == 1
    assert_learned_exactly_the_log(stores)


def test_waiting_claims_that_are_read_in_many_pieces_are_published_once_and_none_is_lost(home, monkeypatch):
    monkeypatch.setattr("precedent.service.learn.MOST_WAITING", -1)
    app, stores = Precedent(home), open_stores(home)
    waiting = [as_billed(claim) for claim in claims(5, 60, needs_clia, days=range(206, 209))]
    app.score(waiting)
    refresh(stores)
    before = stores.models.pointer("")
    monkeypatch.setattr("precedent.service.news.PATIENTS_AT_ONCE", 7)
    refresh(stores, with_waiting=True)
    after = stores.models.pointer("")
    assert before.position < after.position == stores.log.position()
    assert (after.put_off, after.generation) == (None, before.generation + 1)
    keys = {record.key for claim in waiting for record in stores.log.find(claim.claim_id)}
    assert len(keys) == 60 and keys <= set(stores.models.rules("", after).history.lines.key.tolist())
    assert_learned_exactly_the_log(stores)


def test_a_dismissed_rule_stops_holding_that_organizations_claims_alone(home):
    [rule] = [each for each in learned(home, "--org", "ORG0") if each["kind"] == "requirement"]
    own = {x.claim_id for x in claims(1, 2500, needs_clia) if x.provider_org_id == "ORG0"}
    assert rule["examples"] and {each["claim_id"] for each in rule["examples"]} <= own
    assert rule["dollars"] == 90 * rule["your_failed"] and rule["your_failed"] < rule["failed"]
    claim = as_billed(breaking(needs_clia, 2, [201])[0])

    def said():
        both = [replace(claim, provider_org_id=org) for org in ("ORG0", "ORG1")]
        return [each.recommendation for each in Precedent(home).score(both, dry_run=True).decisions]

    assert learned(home, "--org", "ORG0", "--dismiss", rule["rule_id"])[0]["verdict"] == "dismissed"
    assert said() == ["pass", "auto_flag"]
    learned(home, "--org", "ORG0", "--clear", rule["rule_id"])
    assert said() == ["auto_flag", "auto_flag"]


def test_only_a_manager_may_judge_a_rule_and_anyone_may_read_or_export_them(home):
    biller, manager = (
        client(home, run(home, "token", "--org", "ORG1", "--role", x).strip()) for x in ("biller", "manager")
    )
    [rule] = [each for each in biller.get("/v1/rulebook").json() if each["kind"] == "requirement"]
    address = f"/v1/rulebook/{rule['rule_id']}"
    assert biller.post(address, json={"verdict": "confirm"}).status_code == 403
    assert manager.post(address, json={"verdict": "confirm"}).json()[0]["verdict"] == "confirmed"
    assert manager.post("/v1/rulebook/L0", json={"verdict": "confirm"}).status_code in (400, 422)
    assert rule["description"] in biller.get("/v1/rulebook/export").text
    assert rule["description"] in manager.get("/rulebook").text


@pytest.fixture(scope="module")
def six_organizations(tmp_path_factory):
    world = simulate(seed=2, claims=9000, history_days=250, weeks=9, payers=4, orgs=6)
    home = tmp_path_factory.mktemp("six") / "home"
    Precedent(home).train(world.history + world.open)
    return world, home


@pytest.mark.parametrize("count", [40, 225])
def test_one_organizations_false_denials_hardly_move_the_others_and_raise_no_alert_for_them(
    six_organizations, count, tmp_path
):
    world, trained = six_organizations
    app = Precedent(home := shutil.copytree(trained, tmp_path / "home"))
    new = [claim for week in world.weeks for claim in week.claims]
    orgs = [claim.provider_org_id for claim in new]
    one = max(set(orgs), key=orgs.count)
    theirs, others = [x for x in new if x.provider_org_id == one][:count], [x for x in new if x.provider_org_id != one]

    def state():
        check_alerts(stores := open_stores(home))
        alerts = [raised_alerts(stores, org) for org in sorted(set(orgs) - {one})]
        changes = {alert["alert_id"] for each in alerts for alert in each if alert["kind"] == "policy_change"}
        return [each.recommendation for each in app.score(others, dry_run=True).decisions], changes

    def denied(claim):
        outcome = Outcome("denied", claim.submitted_date, carc="50")
        return replace(claim, lines=tuple(replace(line, outcome=outcome) for line in claim.lines))

    app.score(theirs)
    before, alerts_before = state()
    app.learn(list(map(denied, theirs)))
    after, alerts_after = state()
    assert len(theirs) == count and before.count("pass") > len(before) / 2
    assert sum(x != y for x, y in zip(before, after)) <= 0.03 * len(before)
    assert alerts_after <= alerts_before
