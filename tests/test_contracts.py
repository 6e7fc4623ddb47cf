"""Payers are held to their contracts, and what falls short stays listed until someone deals with it."""

import random
from datetime import date, timedelta

import pytest
from msgspec.structs import replace

from precedent.claims.claim import Adjustment
from precedent.cli.main import run
from precedent.costs.contracts import Rate, read_carve_out
from precedent.service import workflow
from precedent.service.costs import contracts
from precedent.service.costs.contracts import ContractTerms, add_contract, contracts_of
from precedent.service.costs.recovery import recovery_groups
from precedent.service.costs.train import train_contracts
from precedent.service.costs.underpaid import underpayments
from precedent.service.reference_loading import add_tables
from precedent.service.stores import open_stores
from tests.cost_stories import add, ask, paid, remittances, trained
from tests.published import fee_row, fee_schedule, localities, saved, table

DAY = date(2026, 2, 2)
WORK = {"99212": 1, "99213": 2, "99214": 3, "72148": 9}  # and 1 of practice expense, at $30 a unit
PLACES = [("TX", "18", "HOUSTON", 1, 1.5, 1), ("TX", "99", "REST OF TEXAS", 1, 0.8, 1)]


def fees(**edition):
    return fee_schedule([fee_row(code, work, 1, 1, 0) for code, work in WORK.items()], **edition)


def houston(code):
    return 30 * (WORK[code] + 1.5)


def line(name, allowed, code="99213", *, org="A", payer="ALPHA", day=DAY, billed=1000, **outcome):
    claim = paid(name, org, payer, code, allowed, day, billed=billed)
    return replace(claim, lines=(replace(claim.lines[0], outcome=replace(claim.lines[0].outcome, **outcome)),))


def listed(stores):
    workflow.learn(stores)
    return {x.claim_id.partition("-")[2]: (x.cause, x.shortfall) for x in underpayments(stores, None).items}


def agree(stores, rates=None, **terms):
    return add_contract(stores, "A", ContractTerms("alpha", date(2026, 1, 1), **terms), who="M", rates=rates)


@pytest.fixture
def stores(tmp_path):
    stores = open_stores(tmp_path / "home")
    add_tables(stores, saved(tmp_path / "tables", fees(), localities(PLACES)))
    return stores


def test_every_line_3_percent_and_a_dollar_short_is_found_and_no_other(stores):
    rng, claims, planted = random.Random(3), [], set()
    for number in range(300):
        code = rng.choice(list(WORK))
        rate, charge = round(1.237 * houston(code), 2), rng.choice([100, 1000])
        allowed = min(rate, charge) + rng.choice([-0.01, 0, 0.01]) * (rate < charge)
        if rng.random() < 0.2:
            allowed -= max(0.03 * allowed, 1)
            planted.add(str(number))
        claims.append(line(number, allowed, code, billed=charge))
    add(stores, [*claims, line("other", 10, org="B"), line("earlier", 10, day=date(2025, 12, 31))])
    agree(stores, percent=123.7, locality="TX-18")
    assert set(listed(stores)) == planted and len(planted) > 40
    assert {(x.code, x.charge) for x in contracts_of(stores, "A").low_charges} == {(x, 100) for x in list(WORK)[1:]}
    assert not contracts_of(stores, "B").contracts and ask(stores, org="B").source == "fee_schedule"


def test_anesthesia_and_a_hospitals_lines_are_held_to_no_rate_for_one_unit(tmp_path):
    def timed(number, minutes):  # five base units, and one for each quarter of an hour
        return paid(number, "A", "ALPHA", "00790", 60 * (5 + minutes / 15), DAY, billed=5000, units=minutes)

    usual = [timed(number, 30) for number in range(30)] + [line(f"visit {number}", 100) for number in range(30)]
    stores = trained(tmp_path, usual)
    add(stores, [timed("long", 300), replace(line("hospital", 40), form="institutional"), line("office", 40)])
    assert set(listed(stores)) == {"office"}
    agree(stores, {"00790": [Rate(6000, 6000)], "99213": [Rate(10_000, 10_000)]})
    assert set(listed(stores)) == {"office"}


def test_a_schedule_comes_before_the_percentage_and_an_exception_before_both(stores):
    add(stores, [line(code, 50, code) for code in WORK])
    exceptions = tuple(map(read_carve_out, ["70000-79999=none", "99214=$75"]))
    contract = agree(
        stores, {"99213": [Rate(6000)], "99214": [Rate(1)]}, percent=200, locality="national", carve_outs=exceptions
    )
    assert {name: x[1] for name, x in listed(stores).items()} == {"99212": 70, "99213": 10, "99214": 25}
    estimate = ask(stores, org="A", service_date="2026-05-01")
    assert (estimate.source, estimate.allowed_p10, estimate.allowed_p90) == ("contract", 60, 60)
    contracts.remove_contract(stores, "A", contract.id, who="M")
    assert listed(stores) == {}


def test_another_years_fee_schedule_makes_no_demand(stores):
    add(stores, [line("old", 50, day=date(2025, 6, 1))])
    add_contract(stores, "A", ContractTerms("ALPHA", date(2020, 1, 1), percent=100, locality="national"), who="M")
    assert listed(stores) == {}


def test_the_percentage_and_the_locality_are_inferred_and_can_be_confirmed(stores, tmp_path):
    codes = list(WORK)[:3] * 10
    add(stores, [line(at, 1.15 * houston(code), code, day=DAY + timedelta(at)) for at, code in enumerate(codes)])
    add(stores, [line(f"x{at}", 40 + 7 * at, payer="BETA") for at in range(20)])
    train_contracts(stores)
    alpha, beta = contracts_of(stores, "A").inferred
    assert (alpha.percent, alpha.basis.locality, alpha.steady, beta.steady) == (115, "TX-18", True, False)
    assert ask(stores, "72148", "A", service_date="2026-06-01").allowed_p50 == pytest.approx(1.15 * houston("72148"))
    add_tables(stores, saved(tmp_path / "tables", fees(month="July", factor=36)))
    before, after = (ask(stores, org="A", service_date=day).allowed_p50 for day in ("2026-06-30", "2026-07-01"))
    assert (before, after) == pytest.approx((120.75, 144.9))
    contracts.confirm_percentage(stores, "A", "ALPHA", who="M")
    add(stores, [line("short", 115, day=date(2026, 4, 1))])
    assert listed(stores)["short"] == ("below_contract", 5.75)


def test_original_medicare_is_priced_with_no_history(stores):
    known, unknown = (ask(stores, plan_type="medicare", service_date="2026-03-01", locality=x) for x in ("tx-18", ""))
    assert (known.allowed_p10, known.allowed_p90, known.fallback) == (105, 105, False)
    assert unknown.allowed_p10 < unknown.allowed_p50 == 84 < unknown.allowed_p90
    assert ask(stores, service_date="2026-03-01").fallback


def test_downcoding_and_short_payments_need_no_contract_and_no_model(stores):
    sequestered = (Adjustment("CO", "45", 90000), Adjustment("PR", "2", 2000), Adjustment("CO", "253", 160))
    claims = [
        line("down", 90, "99214", paid_as_code="99213"),
        line("up", 120, paid_as_code="99214"),
        line("shortpay", 560, paid_cents=4800, patient_cents=11200),
        line("sequestered", 100, paid_cents=7840, adjustments=sequestered),
        line("unitemized", 100, paid_cents=7840),
    ]
    add(stores, claims)
    assert listed(stores) == {"down": ("downcoded", 30), "shortpay": ("short_payment", 400)}
    assert [(x.cause, x.dollars) for x in recovery_groups(stores, None)] == [("short_payment", 400), ("downcoded", 30)]


def test_a_cut_stays_listed_through_training_until_its_rate_is_accepted(tmp_path):
    stores, day = trained(tmp_path, remittances(["A"], each=200)), date(2025, 1, 10)
    before = set(listed(stores))
    for month in range(3):
        add(stores, [line(f"cut{month}.{at}", 200, "72148", day=day + timedelta(30 * month + at)) for at in range(15)])
        train_contracts(stores)
    add(stores, [line("zero", 0, "72148", day=date(2025, 4, 1)), line("packaged", 0, "72148", day=day, carc="97")])
    found = listed(stores)
    assert sum(name.startswith("cut") for name in found) == 45 and found["zero"][0] == "paid_nothing"
    contracts.accept_rate(stores, "A", "ALPHA", "72148", 200, who="M")
    assert set(listed(stores)) - before == {"zero"}
    train_contracts(stores)
    assert ask(stores, "72148", "A").allowed_p50 < 260


def test_a_payer_and_a_code_are_enough(tmp_path):
    plans = {"ALPHA": ("ppo", 150), "BETA": ("medicare_advantage", 100)}
    claims = [
        replace(line(f"{x}{at}", rate, payer=x), plan_type=plan)
        for x, (plan, rate) in plans.items()
        for at in range(40)
    ]
    stores, bare = trained(tmp_path, claims), {"state": "", "place_of_service": "", "provider_specialty": ""}
    assert [ask(stores, org="A", payer=x, **bare).allowed_p50 for x in ("alpha", "BETA")] == pytest.approx(
        [150, 100], 0.01
    )


def test_from_a_spreadsheet_to_a_letter_on_the_command_line(stores, tmp_path, capsys):
    def precedent(*words):
        assert run([*map(str, words), "--home", str(tmp_path / "home")]) == 0
        return capsys.readouterr().out

    add(stores, [line(1, 80), line(2, 95)])
    [sheet] = saved(tmp_path, table("alpha.xlsx", [["CPT", "Allowable"], ["99213", 95]]))
    assert "1 line, $15.00" in precedent("contracts", "add", sheet, "--payer", "ALPHA", "--from", "2026-01-01")
    assert "1 rate from alpha.xlsx" in precedent("contracts", "list")
    letter = precedent(
        "costs", "recovery", "--payer", "ALPHA", "--cause", "below_contract", "--out", tmp_path / "x.csv"
    )
    assert "Claim A-1; service on 02/02/2026; 99213; allowed $80.00; expected $95.00; short $15.00" in letter
    assert "A-2" not in letter and len((tmp_path / "x.csv").read_text().splitlines()) == 2
