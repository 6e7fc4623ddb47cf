import json
import re
import shutil
from datetime import date, timedelta
from html import unescape

import numpy as np
import pytest
from click.testing import CliRunner
from msgspec import msgpack
from msgspec.structs import replace

from benchmarks.alerts import grade, weekly_alerts
from precedent import Precedent
from precedent.claims.claim import Claim, Line, Outcome
from precedent.claims.problems import PrecedentError
from precedent.claims.reasons import REASONS
from precedent.claims.record import Record, key_of
from precedent.cli.main import precedent
from precedent.engine.features.resolved import learnable, resolved
from precedent.monitoring.alerts import track_changes
from precedent.sample import simulate
from precedent.service import watch
from precedent.service.admin.aliases import set_alias
from precedent.service.admin.forget import forget
from precedent.service.auth.callers import Caller
from precedent.service.monitoring.alerts import raised_alerts
from precedent.service.stores import open_stores
from tests.web.chromium import check, signed_in
from tests.web.office import Office, Served

DAY_0 = date(2024, 6, 1)
BY_LINE = np.array([REASONS.index(it) for it in ("no_prior_auth", "medical_necessity", "not_covered", "coding")])


def on(day):
    return DAY_0 + timedelta(day)


def billed(days, carc="", codes=("72148",), auth="", org="ORG1", start=DAY_0):
    """A claim a day to one payer, decided ten days later; or left open if `carc` is None."""
    claims = []
    for day in days:
        sent, name = start + timedelta(day), f"{org}-{codes[0]}-{day}{auth}"
        outcome = (
            None
            if carc is None
            else Outcome(status="denied" if carc else "paid", adjudicated_date=sent + timedelta(10), carc=carc)
        )
        lines = [
            Line(
                line_number=at,
                procedure_code=code,
                service_date=sent,
                billed_cents=10_000,
                prior_auth_number=auth,
                outcome=outcome,
            )
            for at, code in enumerate(codes, 1)
        ]
        claims.append(
            Claim(
                claim_id=f"C-{name}",
                lines=tuple(lines),
                provider_org_id=org,
                payer_id="ACME",
                patient_id=f"P-{name}",
                submitted_date=sent,
            )
        )
    return claims


def lines_of(claims):
    keys = [key_of(claim.claim_id) for claim in claims]
    return resolved(learnable([Record(key, key, key, claim) for key, claim in zip(keys, claims)]))


def each_week(claims, until, start=0):
    lines, alerts = lines_of(claims), []
    for day in range(start, until + 1, 7):
        known = lines.take(lines.decided <= on(day).toordinal())
        alerts = track_changes(known, BY_LINE, alerts, on(start), on(day))
    return alerts


def test_one_change_is_one_alert_however_many_codes_and_weeks():
    codes = [("72148",), ("72149",), ("72195",)]
    claims = [claim for it in codes for claim in billed(range(-100, 0), "", it) + billed(range(300), "50", it)]
    (alert,) = each_week(claims, 310)
    assert (alert.payer_id, alert.reason, alert.since, alert.raised_on) == ("ACME", "medical_necessity", on(0), on(14))
    assert alert.procedure_codes == ("72148", "72149", "72195")
    assert (alert.denied_before, alert.lines_before, alert.rate_after, alert.in_force) == (0, 300, 1, True)


def test_neighboring_families_that_turn_together_are_one_change_and_others_are_not():
    codes = [("72148",), ("72240",), ("93000",)]
    claims = [claim for it in codes for claim in billed(range(-100, 0), "", it) + billed(range(30), "96", it)]
    assert sorted(alert.procedure_codes for alert in each_week(claims, 42)) == [("72148", "72240"), ("93000",)]


def test_a_payer_that_pays_again_and_then_denies_again_has_changed_twice():
    claims = billed([*range(-200, 0), *range(15, 200)]) + billed([*range(15), *range(200, 230)], "96")
    assert [alert.in_force for alert in each_week(claims, 100)] == [False]
    assert [alert.since for alert in each_week(claims, 240)] == [on(0), on(200)]


def test_many_denied_lines_on_two_claims_are_not_a_rule_change():
    assert each_week(billed(range(-100, 0)) + billed(range(2), "50", ("72148", "72149", "72141", "72142")), 28) == []


def test_a_standing_rule_and_a_change_from_before_the_watch_are_not_news():
    assert each_week(billed(range(-200, 100), "50"), 100) == []
    assert each_week(billed(range(-300, -80)) + billed(range(-80, 200), "50"), 200) == []


def test_an_authorization_rule_counts_only_lines_without_a_number():
    claims = billed(range(-100, 0)) + billed(range(10), "197") + billed(range(-100, 10), auth="A1")
    (alert,) = each_week(claims, 21)
    assert (alert.denied_after, alert.lines_after, alert.lines_before) == (10, 10, 100)


def test_most_simulated_changes_are_found_quickly_and_most_alerts_are_true():
    world = simulate(seed=5, claims=25_000, history_days=180, weeks=16, payers=16, orgs=4)
    lines = lines_of(world.history + [claim for week in world.weeks for claim in week.outcomes])
    figures = grade(weekly_alerts(lines, BY_LINE, 16), world.policy_changes, lines)
    assert figures["changes found"] >= 0.75
    assert figures["alerts that are true"] >= 0.7
    assert figures["median days from the third denial"] <= 7
    assert figures["repeated alerts"] == 0


@pytest.fixture(scope="module")
def today(sample):
    return max(claim.submitted_date for claim in sample.open)


@pytest.fixture(scope="module")
def orgs(sample):
    return sorted({claim.provider_org_id for claim in sample.history})


def turn(today, orgs):
    """ACME turns on 72148; three of the first organization's claims for it are open, and two of the second's."""
    resolved = billed(range(-90, -20), org=orgs[0], start=today) + billed(
        range(-20, -9), "50", org=orgs[0], start=today
    )
    waiting = billed(range(-3, 0), None, org=orgs[0], start=today) + billed(
        range(-2, 0), None, org=orgs[1], start=today
    )
    return resolved + waiting + billed([-1], None, ("99213",), org=orgs[0], start=today)


@pytest.fixture(scope="module")
def turned_home(trained_home, tmp_path_factory, today, orgs):
    folder = shutil.copytree(trained_home, tmp_path_factory.mktemp("turned") / "home")
    # Denials that were all one organization's would be news to it alone.
    claims = turn(today, orgs)
    claims[72:76] = [replace(claim, provider_org_id=orgs[2]) for claim in claims[72:76]]
    Precedent(folder).learn(claims)
    return folder


@pytest.fixture
def turned(turned_home, tmp_path):
    return shutil.copytree(turned_home, tmp_path / "home")


def run(home, *arguments):
    return CliRunner().invoke(precedent, [*map(str, arguments), "--home", str(home)], catch_exceptions=False).stdout


def acme(alerts):
    return [alert for alert in alerts if alert["kind"] == "policy_change" and alert["procedure_codes"] == ["72148"]]


def test_the_command_gives_the_change_with_real_counts_and_what_is_at_risk(turned, today, orgs):
    (alert,) = acme(json.loads(run(turned, "alerts", "--json")))
    assert (alert["payer_id"], alert["reason"], alert["raised_on"]) == ("ACME", "medical_necessity", str(today))
    assert (alert["denied_after"], alert["lines_after"], alert["lines_before"]) == (11, 11, 70)
    assert (alert["open_claims"], alert["dollars_at_risk"]) == (5, 500)
    for org, claims in zip(orgs, (3, 2, 0)):
        (own,) = acme(raised_alerts(open_stores(turned), org))
        assert (own["alert_id"], own["open_claims"], own["dollars_at_risk"]) == (
            alert["alert_id"],
            claims,
            100 * claims,
        )
    assert "with $200 billed" in run(turned, "alerts", "--org", orgs[1])
    with pytest.raises(PrecedentError, match="No stored claim belongs"):
        run(turned, "alerts", "--org", "MISTYPED")


def test_the_overview_opens_an_organizations_own_claims_under_a_change_and_scores_them_afresh(home, today, orgs):
    at_others = [x for org in orgs[1:3] for x in billed(range(-20, -9), "50", org=org, start=today)]
    Precedent(home).learn(turn(today, orgs) + at_others)
    run(home, "alerts")
    served = Served(open_stores(home), date.today())
    ours, theirs = served.client(orgs[0]), served.client(orgs[1])
    link = unescape(re.search(r'href="(/overview/at-risk[^"]*)">3 claims', ours.get("/overview").text)[1])
    pages = [client.get(link).text for client in (ours, theirs)]
    own, others = (set(re.findall(r'href="/claims/(\d+)"', page)) for page in pages)
    assert (len(own), len(others)) == (3, 2) and own.isdisjoint(others) and "$300.00" in pages[0]
    assert [int(x) > 50 for x in re.findall(r'class="risk"><b>\D*(\d+)%', pages[0])] == [True] * 3
    assert ours.get("/overview/at-risk?change=none").status_code == 404
    forget(served.stores, orgs[1])
    assert len(msgpack.decode(b"".join(served.stores.documents.all("at-risk").values()))) == 3
    with signed_in(Office(home), Caller("Front desk", "biller", (orgs[0],))) as (page, base):
        page.goto(base + link)
        check(page)
        page.locator("a.claim").first.click()
        assert int(re.findall(r"\d+", page.locator(".headline strong").inner_text())[0]) > 50


def test_a_payer_given_an_alias_keeps_its_one_alert(turned):
    stores = open_stores(turned)
    (before,) = acme(watch.check_alerts(stores)[0])
    set_alias(stores, "payer", "ACME", "ACME-HEALTH")
    (after,) = acme(watch.check_alerts(stores)[0])
    assert (after["alert_id"], after["payer_id"], after["open_claims"]) == (before["alert_id"], "ACME-HEALTH", 5)


def test_a_scheduled_alert_comes_again_until_it_is_sent_and_names_no_patient(turned):
    stores = open_stores(turned)
    alerts = watch.run_scheduled(stores)
    assert acme(alerts)
    assert not [alert for alert in alerts if alert["kind"] == "watch_failed"]
    assert watch.run_scheduled(stores) == alerts == json.loads(run(turned, "alerts", "--json"))
    watch.mark_sent(stores, alerts)
    assert watch.run_scheduled(stores) == []
    kept = b" ".join(stores.documents.all("watch-all").values()).decode() + json.dumps(alerts)
    for record in list(stores.log.records())[-300:]:
        assert not [it for it in (record.claim.claim_id, record.claim.patient_id, record.key) if str(it) in kept]


def test_a_failed_step_is_an_alert_that_quotes_nothing_and_stops_no_other(turned, monkeypatch):
    def fail(*_):
        raise ValueError("a patient's name")

    monkeypatch.setattr(watch, "regroup", fail)
    alerts = watch.run_scheduled(open_stores(turned))
    (failed,) = [alert for alert in alerts if alert["kind"] == "watch_failed"]
    assert failed["message"] == "The scheduled archetypes step failed with ValueError."
    assert acme(alerts)


def test_with_no_sharing_alerts_stay_with_their_organization_through_retraining_and_go_with_it(tmp_path, today):
    home, stores = Precedent(tmp_path), open_stores(tmp_path)
    home.settings(sharing="none")
    steady = billed(range(-90, -20), org="B", start=today)
    home.train(turn(today, ["A", "B"]) + steady)
    (alert,) = acme(watch.run_scheduled(stores))
    assert (alert["provider_org_id"], alert["open_claims"]) == ("A", 3)
    assert acme(watch.check_alerts(stores, "B")[0]) == []
    assert "too few denials" in run(tmp_path, "archetypes", "--org", "A")
    assert [drift["provider_org_id"] for drift in json.loads(run(tmp_path, "drift", "--json"))] == ["A", "B"]
    home.train([replace(claim, claim_id=f"{claim.claim_id}x", patient_id="") for claim in steady])
    assert acme(watch.check_alerts(stores, "A")[0]) == [alert]
    (kind,) = [
        f"watch-{scope}"
        for scope in stores.models.scopes()
        if b"ACME" in b"".join(stores.documents.all(f"watch-{scope}").values())
    ]
    forget(stores, "A")
    assert stores.documents.all(kind) == {}


@pytest.mark.parametrize("command", ["alerts", "drift", "archetypes"])
def test_an_empty_home_gives_a_sentence(tmp_path, command):
    assert "There is no model yet." in run(tmp_path, command)
    assert json.loads(run(tmp_path, command, "--json")) == []
    assert watch.run_scheduled(open_stores(tmp_path)) == []
