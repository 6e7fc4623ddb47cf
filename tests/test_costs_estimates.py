from datetime import date, timedelta

import lightgbm
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from precedent.claims.claim import Claim, Line
from precedent.claims.problems import PrecedentError
from precedent.claims.readers.files import read_files
from precedent.claims.record import Record
from precedent.costs import fitting, trees
from precedent.costs.fitting import fit_contracts
from precedent.costs.remitted import paid_lines
from precedent.costs.shares import Terms
from precedent.service.admin.forget import forget
from precedent.service.auth.callers import Caller
from precedent.service.costs.estimate import answer_question, estimate_readings
from precedent.service.costs.forgetting import remove_traces
from precedent.service.costs.model_store import estimator_for
from precedent.service.costs.train import train_contracts
from precedent.service.intake import Intake
from precedent.service.settings import write_settings
from precedent.service.stores import open_stores
from tests.cost_stories import ORGS, START, add, ask, paid, remittances, trained


@pytest.fixture(scope="module")
def stores(tmp_path_factory):
    dearer = remittances(price=lambda org, payer, *_: 1.25 if (org, payer) == ("ORG1", "BETA") else 1, season=True)
    return trained(tmp_path_factory.mktemp("costs"), dearer)


def width(estimate):
    return estimate.allowed_p90 / estimate.allowed_p10


def test_the_estimate_follows_the_code_the_payer_the_units_and_the_organizations_own_contract(stores):
    assert ask(stores).allowed_p50 == pytest.approx(90, rel=0.02)
    assert ask(stores, "72148", units=2).allowed_p50 == pytest.approx(800, rel=0.02)
    assert ask(stores, payer="BETA").allowed_p50 == pytest.approx(135, rel=0.03)
    assert ask(stores, org="ORG1", payer="BETA").allowed_p50 == pytest.approx(135 * 1.25, rel=0.03)
    assert "estimate" in ask(stores).note


def test_one_negotiated_rate_is_learned_though_every_other_follows_the_pool():
    common = [paid(n, ORGS[n % 6], "ALPHA", str(10000 + n // 30), 100 + n % 7, START) for n in range(6000)]
    special = [
        paid(n, "ORG6", "ALPHA", "10000" if n < 4 else str(10000 + n), 130 if n < 4 else 103, START) for n in range(99)
    ]
    model = fit_contracts(lines := paid_lines([Record(0, 0, 0, claim) for claim in special + common]))
    assert np.exp(model.guess(lines.take(slice(3, 5))).center) == pytest.approx([130, 103], rel=0.03)


@pytest.mark.parametrize("orgs", [1, 6])
def test_leaving_out_a_field_that_never_varies_does_not_move_the_estimate(tmp_path, orgs):
    stores = trained(tmp_path, remittances(ORGS[:orgs], 200))
    bare = ask(stores, place_of_service="", provider_specialty="", state="")
    assert bare.allowed_p50 == pytest.approx(ask(stores, plan_type="ppo").allowed_p50, rel=0.005)


def test_no_more_is_allowed_than_was_charged(stores):
    assert ask(stores, billed_amount=60).allowed_p90 == 60


def test_an_unseen_code_or_payer_falls_back_with_a_wider_range_and_says_so(stores):
    known, cousin, stranger, payer = ask(stores), ask(stores, "99215"), ask(stores, "J1234"), ask(stores, payer="NEW")
    assert [x.basis for x in (known, cousin, stranger)] == ["code", "family", "all_codes"]
    assert width(known) < width(cousin) < width(stranger) and width(known) < width(payer)
    assert 50 < cousin.allowed_p50 < 130 and "its family" in cousin.note and "payer is new" in payer.note
    assert not known.fallback and cousin.fallback and payer.fallback


def test_the_charge_narrows_the_range_of_an_unseen_code(stores):
    charged = ask(stores, "J1234", billed_amount=9000)
    assert 1300 < charged.allowed_p50 < 3000 and width(charged) < width(ask(stores, "J1234"))


def test_the_range_widens_with_the_years(stores):
    assert width(ask(stores, service_date="2029-06-01")) > 1.2 * width(ask(stores, service_date="2025-01-15"))


@pytest.mark.parametrize("seed", range(3))
def test_p10_to_p90_covers_eight_later_lines_in_ten(seed):
    claims = remittances(each=1000, seed=seed, days=430, price=lambda *line: 1.03 ** ((line[3] - START).days / 365))
    lines = paid_lines([Record(0, 0, 0, claim) for claim in claims])
    earlier = lines.day < date(2025, 1, 1).toordinal()
    model, later = fit_contracts(lines.take(earlier)), lines.take(~earlier)
    allowed = model.allowed(later, model.guess(later))
    assert np.mean((allowed[:, 2] <= later.allowed) & (later.allowed <= allowed[:, 22])) == pytest.approx(0.8, abs=0.05)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    st.sampled_from(["99213", "99215", "0001A"]),
    st.sampled_from(["ALPHA", "NEW", ""]),
    st.sampled_from(["ORG0", "NEW"]),
    st.none() | st.integers(0, 10**6),
    st.floats(0.1, 1000).map(lambda units: round(units, 1)),
    st.dates(date(1990, 1, 1), date(2100, 1, 1)),
)
def test_quantiles_never_cross_and_the_patient_never_owes_more_than_is_allowed(
    stores, code, payer, org, charge, units, day
):
    x = ask(stores, code, org, payer, billed_amount=charge, units=units, service_date=str(day))
    assert 0 <= x.allowed_p10 <= x.allowed_p50 <= x.allowed_p90 < np.inf
    assert 0 <= x.patient_p10 <= x.patient_p50 <= x.patient_p90 <= x.allowed_p90


def test_a_line_gets_the_same_estimate_alone_and_in_bulk_and_its_outcome_is_no_feature(stores):
    claims, estimator = remittances(each=5, seed=9), estimator_for(stores)
    unanswered = [replace(claim, lines=(replace(claim.lines[0], outcome=None),)) for claim in claims]
    assert estimator.estimate(claims) == [estimator.estimate([claim])[0] for claim in unanswered]


def test_the_patient_owes_more_in_the_deductible_season(stores):
    january, june = (ask(stores, service_date=f"2025-{month}-10") for month in ("01", "06"))
    assert january.patient_p50 == january.allowed_p50
    assert june.patient_p50 == pytest.approx(0.2 * june.allowed_p50, abs=0.05)


def test_a_copay_is_learned_as_dollars_and_not_as_a_share(tmp_path):
    claims = [
        paid(n, "ORG0", "ALPHA", *(("99212", 51.1), ("99214", 131.3))[n % 2], START, patient=25) for n in range(80)
    ]
    stores = trained(tmp_path, claims)
    assert {ask(stores, code).patient_p50 for code in ("99212", "99214")} == {25}


@pytest.mark.parametrize(
    ("terms", "owed"),
    [
        (Terms(coinsurance=0.2), [40, 20]),
        (Terms(deductible_left=250, coinsurance=0.2), [200, 60]),
        (Terms(copay=30), [30, 0]),
        (Terms(copay=30, deductible_left=70, coinsurance=0.1), [110, 10]),
        (Terms(deductible_left=1000, out_of_pocket_left=230), [200, 30]),
        (Terms(coinsurance=0.2, out_of_pocket_left=0), [0, 0]),
        (Terms(coinsurance=0.2, supplemental=0.75), [10, 5]),
        (Terms(deductible_left=100, medicaid=True), [0, 0]),
    ],
)
def test_plan_terms_apply_exactly_and_a_claims_lines_use_them_up_in_order(stores, terms, owed):
    lines = (
        Line(line_number=1, procedure_code="72148", billed_cents=20_000),
        Line(line_number=2, procedure_code="72141", billed_cents=10_000),
    )  # both under the rate
    claim = Claim(claim_id="A", lines=lines, provider_org_id="ORG0", payer_id="ALPHA")
    estimates = estimator_for(stores).estimate([claim, claim], terms)
    assert [x.patient_p90 for x in estimates] == owed * 2 and estimates[0].patient_basis == "plan_terms"


@pytest.mark.parametrize(
    ("field", "value"),
    [("state", "ZZ"), ("procedure_code", "99-21"), ("billed_amount", -1), ("units", -2), ("service_date", "soon")],
)
def test_a_bad_field_is_named(stores, field, value):
    with pytest.raises(PrecedentError, match=field):
        answer_question(stores, {"procedure_code": "99213", field: value})


@pytest.mark.parametrize("terms", [{"copay": -1}, {"coinsurance": 20}, {"deductible": 5}, {"copay": "nan"}])
def test_a_bad_plan_term_is_named(stores, terms):
    with pytest.raises(PrecedentError, match=next(iter(terms))):
        ask(stores, plan_terms=terms)


def rare(orgs, price):
    return [paid(f"R{n}", org, "ALPHA", "33533", price, START, billed=20_000) for org in orgs for n in range(30)]


def test_a_rate_that_four_organizations_have_is_hidden_from_a_fifth(tmp_path):
    cheap, dear = (trained(tmp_path / str(x), remittances(each=100) + rare(ORGS[:4], x)) for x in (2000, 8000))
    assert ask(dear, "33533").allowed_p50 == pytest.approx(8000, rel=0.02)
    outsider = Caller("me", "biller", ("ORG4", "ORG5"))
    for org, caller in (("ORG5", None), ("STRANGER", None), ("", outsider)):
        theirs = [ask(stores, "33533", org, caller=caller) for stores in (cheap, dear)]
        assert theirs[0].basis == "all_codes" and theirs[1].allowed_p50 < 500
    claim = Claim(
        claim_id="A", lines=(Line(line_number=1, procedure_code="33533"),), provider_org_id="ORG5", payer_id="ALPHA"
    )
    assert estimator_for(dear).at_stake([claim], np.zeros(1))[0] < 2000


def test_in_a_pool_of_five_the_largest_organization_has_one_vote(tmp_path):
    large = [paid(f"L{n}", "ORG0", "ALPHA", "33533", 3000, START, billed=20_000) for n in range(600)]
    stores = trained(tmp_path, remittances(each=100) + rare(ORGS[1:5], 2000) + large)
    assert 2050 < ask(stores, "33533", "ORG5").allowed_p50 < 2300
    assert ask(stores, "33533").allowed_p50 == pytest.approx(3000, rel=0.03)


def test_an_organization_that_bills_many_codes_does_not_set_a_payers_pooled_rate():
    def line(org, payer, number, price):
        return Record(0, 0, 0, paid(number, org, payer, str(10000 + number), price, START))

    records = [line(org, "ALPHA", n, 100) for org in ORGS for n in range(60)]
    records += [line(org, "BETA", at, 100) for at, org in enumerate(ORGS[1:5])]
    records += [line("ORG0", "BETA", n, 150) for n in range(5, 59)]
    model = fit_contracts(paid_lines(records))
    assert 100 < np.exp(model.guess(paid_lines([line("ORG5", "BETA", 59, 1)])).center[0]) < 115


@pytest.mark.parametrize(("orgs", "sharing"), [(4, "all"), (6, "none")])
def test_with_under_five_organizations_or_no_sharing_nothing_crosses(tmp_path, orgs, sharing):
    answers = []
    for times in (1, 2):
        stores = open_stores(tmp_path / str(times))
        write_settings(stores, {"sharing": sharing})
        add(stores, remittances(ORGS[:1], 100) + remittances(ORGS[1:orgs], 100, price=lambda *_, times=times: times))
        train_contracts(stores)
        answers.append([ask(stores), ask(stores, "J1234")])
    assert answers[0] == answers[1]
    assert ask(stores, org="STRANGER").allowed_p50 is None
    assert estimator_for(stores).at_stake(
        [Claim(claim_id="A", lines=(Line(line_number=1, procedure_code="99213"),), provider_org_id="STRANGER")],
        np.array([7.0]),
    ) == [7]


def test_a_pooled_model_is_not_used_once_sharing_is_turned_off(tmp_path):
    write_settings(stores := trained(tmp_path, remittances(each=20)), {"sharing": "none"})
    assert estimator_for(stores) is None


def test_forgetting_an_organization_removes_its_rates_and_breaks_up_a_pool_that_it_made(tmp_path):
    stores = trained(tmp_path / "had", remittances(each=60) + rare(ORGS[:5], 2000))
    assert ask(stores, "33533", "ORG5").basis == "code"
    forget(stores, "ORG0")
    kept = [x for x in remittances(each=60) + rare(ORGS[:5], 2000) if x.provider_org_id != "ORG0"]
    never = trained(tmp_path / "never", kept)
    for org in ("ORG0", "ORG1", "ORG5"):
        assert ask(stores, "33533", org).allowed_p50 == pytest.approx(ask(never, "33533", org).allowed_p50, rel=1e-4)
    assert ask(stores, "33533", "ORG5").basis == "all_codes"
    assert not any(b"ORG0" in x.read_bytes() for x in (tmp_path / "had/models").rglob("*") if x.is_file())
    for org in ORGS[1:]:
        forget(stores, org)
    assert estimator_for(stores) is None and not any(
        name.startswith("costs") for name in stores.models.artifacts.names()
    )


@pytest.mark.parametrize("orgs", [ORGS[:1], ORGS], ids=["alone", "pooled"])
def test_with_no_new_fit_a_forgotten_patient_leaves_no_figure_of_their_own(tmp_path, orgs):
    rarely = paid("RARE", "ORG0", "ALPHA", "33533", 2222, START + timedelta(100), patient=777.77)
    common = replace(paid("COMMON", "ORG0", "ALPHA", "99213", 90, START + timedelta(100)), patient_id="PRARE")
    stores = trained(tmp_path, [*remittances(orgs, each=150), rarely, common])
    before = ask(stores).allowed_p50
    assert ask(stores, "33533").allowed_p50 == pytest.approx(2222, rel=0.1)
    remove_traces(stores, stores.log.forget("ORG0", "PRARE"))
    assert ask(stores, "33533").basis == "all_codes" and ask(stores, "33533").allowed_p90 < 2000
    assert ask(stores).allowed_p50 == pytest.approx(before, rel=0.01) and ask(stores).patient_p50
    stored = [stores.models.artifacts.get(name) for name in stores.models.artifacts.names() if name.startswith("costs")]
    assert stored and not any(b"33533" in text for text, _ in stored)
    for amount in (2222, 777.77 / 2222):
        assert not any(np.isclose(x, amount, rtol=1e-6).any() for _, arrays in stored for x in arrays.values())


def test_a_question_that_names_no_organization_is_answered_from_the_askers_own(tmp_path):
    rates = {"ORG0": 1, "ORG1": 1.2, "ORG2": 2}
    stores = trained(tmp_path, remittances(list(rates), each=100, price=lambda org, *_: rates[org]))
    assert ask(stores, "99213", "ORG1").allowed_p50 == pytest.approx(108, rel=0.03)  # it has one such line, of 16
    question = {"payer_id": "ALPHA", "procedure_code": "99214"}
    [everyones] = answer_question(stores, question)
    [ours] = answer_question(stores, question, Caller("me", "biller", ("ORG0", "ORG1")))
    low, middle, high = (ask(stores, "99214", org) for org in rates)
    for mixed, dearest in ((everyones, high), (ours, middle)):
        assert low.allowed_p10 <= mixed.allowed_p10 <= low.allowed_p50
        assert dearest.allowed_p10 <= mixed.allowed_p90 <= dearest.allowed_p90 and mixed.patient_p50


def test_a_newer_format_is_refused(tmp_path):
    (stores := open_stores(tmp_path)).documents.put("costs", "live", b'{"format": 99}')
    with pytest.raises(PrecedentError, match="format 99"):
        estimator_for(stores)


def test_a_line_gets_the_same_estimate_alone_as_among_many(stores):
    claims = remittances([*ORGS[:2], "STRANGER"], 100, seed=5) + rare(ORGS[:1], 2000)
    estimator = estimator_for(stores)
    assert estimator.estimate(claims) == [estimator.estimate([claim])[0] for claim in claims]


def test_ranges_calibrated_on_some_organizations_hold_for_all(monkeypatch):
    monkeypatch.setattr(fitting, "SAMPLE_ROWS", 100)
    orgs = [f"ORG{number}" for number in range(40)]
    known, later = (paid_lines([Record(0, 0, 0, x) for x in remittances(orgs, 100, seed)]) for seed in (1, 2))
    model = fit_contracts(known)
    low, high = model.allowed(later, model.guess(later))[:, [2, 22]].T
    assert model.about.tested == 400
    assert np.mean((low <= later.allowed) & (later.allowed <= high)) == pytest.approx(0.8, abs=0.05)


def test_numpy_runs_the_trees_as_lightgbm_does():
    rng = np.random.default_rng(0)
    features = rng.normal(size=(1500, 4)).round(1).astype(np.float32)
    target = features[:, 0] * features[:, 1] + (features[:, 2] > 0)
    theirs = lightgbm.train({"num_leaves": 32, "verbose": -1, "num_threads": 1}, lightgbm.Dataset(features, target), 10)
    ours = trees.fit_trees(features, target, np.ones(1500), 10)
    assert np.allclose(trees.predict(ours, features), theirs.predict(features, num_threads=1), atol=1e-5)


def test_estimates_come_in_the_order_of_the_files_rows_even_when_claims_are_interleaved(stores, tmp_path):
    rows = [("A", 1, "99213"), ("B", 1, "99214"), ("A", 2, "72148"), ("C", 1, "97110"), ("B", 2, "97140")]
    path = tmp_path / "lines.csv"
    path.write_text("claim_id,line_number,procedure_code\n" + "".join(f"{a},{b},{c}\n" for a, b, c in rows))
    [estimates] = estimate_readings(stores, read_files([path]), Intake(), "ORG0")
    assert [(each.claim_id, each.line_number, each.procedure_code) for each in estimates] == rows


@pytest.mark.parametrize(("question", "field"), [({"units": 0}, "units"), ({"code": "9921"}, "procedure_code")])
def test_zero_units_and_a_code_cut_short_are_refused(stores, question, field):
    with pytest.raises(PrecedentError, match=field):
        ask(stores, **question)
