"""What the model is allowed to see."""

import random
from datetime import date, timedelta

import numpy as np
import pytest
from msgspec.structs import replace

from precedent.claims.claim import Claim, Line, Outcome
from precedent.claims.reasons import REASONS
from precedent.engine import wording
from precedent.engine.features.cohort_search import find_exemptions, search
from precedent.engine.features.cohorts import Cohort, exempt
from precedent.engine.features.counts import Counts
from precedent.engine.features.fields import AT, NUMBER, SEARCHABLE, SEVERAL, SLOTS
from precedent.engine.features.line_columns import PAID
from precedent.engine.features.lines import describe, encode, hash_text
from precedent.engine.features.resolved import learnable
from precedent.engine.model.causes import Cause
from precedent.engine.model.fitting import walk
from precedent.engine.model.primary import Model, ModelPlan
from precedent.engine.shards import LocalShards
from precedent.ledger.records import record_of_claim

DAY = date(2025, 3, 3)
MODEL = Model(
    ModelPlan(
        [Cause(at, at % 2 == 0, [("last_outcome",), ("category", "payer")], ()) for at in range(len(REASONS))],
        ["place"],
    )
)


def records(claims):
    return [record_of_claim(claim, received) for received, claim in enumerate(claims)]


def visit(claim_id, days=0, code="97110", outcome=None, **fields):
    day = DAY + timedelta(days)
    fields = {"provider_org_id": "A", "payer_id": "P", "patient_id": "X", "submitted_date": day} | fields
    return Claim(
        claim_id=claim_id,
        lines=(Line(line_number=1, procedure_code=code, service_date=day, billed_cents=10_000, outcome=outcome),),
        **fields,
    )


def number(name, claim, *others):
    stored = records([*others, claim])
    return describe(encode(stored[-1:]), encode(stored), arrival_order=True).numbers[0, NUMBER[name]]


def training_features(claims, claim_id):
    lines = learnable(records(claims))
    wanted = lines.take(lines.claim_id == claim_id.encode())
    [(_, evidence)] = walk(MODEL, LocalShards([lines]), np.unique(lines.day), wanted)
    return evidence


def overturned(claim, when):
    def flipped(outcome):
        return (
            replace(outcome, status="denied", carc="27")
            if outcome.status == "paid"
            else replace(outcome, status="paid")
        )

    lines = [replace(x, outcome=flipped(x.outcome)) if when(x.outcome.adjudicated_date) else x for x in claim.lines]
    return replace(claim, lines=tuple(lines))


@pytest.mark.parametrize("position", [300, 800, 1100])
def test_a_claims_own_outcome_and_later_ones_never_change_its_training_features(sample, position):
    claims = sorted(sorted(sample.history, key=lambda c: c.patient_id)[:1200], key=lambda c: c.submitted_date)
    claim_id, sent = claims[position].claim_id, claims[position].submitted_date
    before = training_features(claims, claim_id)
    later = [overturned(claim, lambda day: day >= sent) for claim in claims]
    assert later[position] != claims[position]
    np.testing.assert_array_equal(training_features(later, claim_id), before)
    earlier = [overturned(claim, lambda day: day < sent) for claim in claims]
    assert not np.array_equal(training_features(earlier, claim_id), before, equal_nan=True)


def test_a_second_claim_for_the_same_service_is_a_duplicate_and_the_first_is_not():
    first, second = visit("1"), visit("2")
    lines = encode(records([first, second]))
    assert describe(lines, lines, arrival_order=True).numbers[:, NUMBER["same_claim"]].tolist() == [0, 1]


@pytest.mark.parametrize("other", [{"provider_org_id": "B"}, {"payer_id": "Q"}, {"patient_id": "Y"}])
def test_another_organizations_payers_or_patients_claim_is_no_part_of_the_history(other):
    denial = Outcome(status="denied", adjudicated_date=DAY - timedelta(5), carc="27")
    past = [visit("1", **other), visit("0", -30, outcome=denial, **other)]
    alone, beside = records([visit("2")]), records([*past, visit("2")])
    expected = describe(encode(alone), encode(alone), arrival_order=True)
    found = describe(encode(beside[-1:]), encode(beside), arrival_order=True)
    for column in ("fields", "numbers", "denied_before"):
        np.testing.assert_array_equal(getattr(found, column), getattr(expected, column))


def test_claims_that_name_no_patient_are_not_each_others_duplicates():
    assert number("same_claim", visit("2", patient_id=""), visit("1", patient_id="")) == 0


def test_a_claim_sent_again_is_not_its_own_duplicate_and_counts_once_for_others():
    first = visit("1")
    again = replace(first, submitted_date=DAY + timedelta(9))
    assert (number("same_claim", again, first), number("resent", again, first)) == (0, 1)
    assert number("code_month", visit("2", 20), first, again) == 1


def test_use_is_counted_by_week_month_and_year():
    past = [visit(str(days), -days) for days in (3, 20, 200, 400)] + [visit("other", -2, code="97140")]
    names = ("code_week", "code_month", "code_year", "family_week", "since_code", "billed_month")
    assert [number(name, visit("new"), *past) for name in names] == [1, 2, 3, 2, 3, 300]


def test_a_denial_counts_only_once_it_has_come_back():
    def denied_on(days):
        return visit("1", -30, outcome=Outcome(status="denied", adjudicated_date=DAY + timedelta(days), carc="27"))

    assert number("last_outcome", visit("2"), denied_on(-1)) == REASONS.index("eligibility")
    assert np.isnan(number("last_outcome", visit("2"), denied_on(1)))


@pytest.mark.parametrize("seed", range(3))
def test_counts_are_the_same_in_any_order_and_a_line_counted_out_leaves_no_trace(sample, seed):
    lines = learnable(records(sample.history[:600]))
    first, second, extra = np.array_split(np.random.default_rng(seed).permutation(lines.size), 3)
    at_once, in_turn = Counts.tally(MODEL.cohorts, lines.take(np.concatenate([first, second]))), Counts.empty()
    for went, came in ((first[:0], second), (first[:0], extra), (extra, first)):
        in_turn.exchange(*(Counts.tally(MODEL.cohorts, lines.take(rows)) for rows in (went, came)))
    in_turn.rewind(at_once.day)
    np.testing.assert_array_equal(in_turn.keys, at_once.keys)
    np.testing.assert_allclose(in_turn.values, at_once.values, atol=2e-3)


def test_the_search_finds_a_rule_on_fields_that_nobody_picked(sample):
    lines = learnable(records(sample.history[:4000]))
    fields = lines.fields
    org = fields[:, AT["org"]] == np.sort(fields[:, AT["org"]])[lines.size // 2]
    broken = org & (fields[:, AT["sex"]] == hash_text("F")) & (fields[:, AT["position"]] == 2)
    denied, paid = np.flatnonzero(broken), np.flatnonzero(~broken)
    exemptions = find_exemptions(lines, denied, paid)
    assert ("position", 1) in exemptions
    assert search(lines, denied, paid[~exempt(fields[paid], exemptions)])[0] == ("org", "sex")


def test_the_search_finds_no_rule_in_noise(sample):
    lines = learnable(records(sample.history[:4000]))
    denied = np.random.default_rng(1).random(lines.size) < 0.05
    assert find_exemptions(lines, np.flatnonzero(denied), np.flatnonzero(~denied)) == ()
    assert all(len(grouping) == 1 for grouping in search(lines, np.flatnonzero(denied), np.flatnonzero(~denied)))


def test_every_field_that_can_carry_a_rule_can_be_put_in_words(sample):
    claims = [
        *sorted(sample.history, key=lambda c: c.patient_id)[:150],
        Claim(claim_id="bare", lines=(Line(line_number=1, procedure_code="1"),), submitted_date=DAY),
    ]
    lines = learnable(records(claims))
    pairs = [(claim, line) for claim in claims for line in claim.lines]
    for name in SEARCHABLE:
        rows = [at for at in range(lines.size) if name not in SEVERAL or lines.fields[at, AT[name]]]
        assert rows, name
        for at in rows:
            words = wording.which(Cohort(PAID, (name,)), *pairs[at], lines.fields[at], 0)
            assert words.startswith("lines") and "{" not in words
            assert words != "lines" or name in ("payer", "plan")


@pytest.mark.parametrize("seed", range(10))
def test_each_line_has_its_first_few_distinct_diagnoses_and_partners(seed):
    rng = random.Random(seed)
    codes = [f"{family}{end}" for family in (971, 992, 206, 364, 810, 720, 930) for end in (10, 13)]
    diagnoses = [f"{category}{end}" for category in ("I10", "E11", "E78", "M54", "Z00", "J45", "K21") for end in "19"]

    def any_line():
        listed = tuple(rng.choices(diagnoses, k=rng.choice([0, 1, 2, 9])))
        return Line(procedure_code=rng.choice(codes), billed_cents=rng.choice([None, 5, 70]), diagnosis_codes=listed)

    claims = [replace(visit(str(at)), lines=tuple(any_line() for _ in range(rng.randint(1, 12)))) for at in range(25)]
    rows = iter(encode(records(claims)).fields.tolist())
    for claim in claims:
        is_long = len(claim.lines) > SLOTS + 1
        ranked = sorted(claim.lines, key=lambda line: -(line.billed_cents or 0)) if is_long else claim.lines
        costliest = list(dict.fromkeys(line.procedure_code for line in ranked))[: SLOTS + 1]
        for line, row in zip(claim.lines, rows):
            partners = [code for code in costliest if code != line.procedure_code]
            for name, texts, length in (
                ("partner", partners, None),
                ("partner_family", partners, 3),
                ("diagnosis", line.diagnosis_codes, None),
                ("category", line.diagnosis_codes, 3),
                ("chapter", line.diagnosis_codes, 1),
            ):
                expected = [*dict.fromkeys(hash_text(text[:length]) for text in texts), *[0] * SLOTS][:SLOTS]
                assert row[AT[name] : AT[name] + SLOTS] == expected
            assert row[AT["first_category"]] == hash_text("".join(line.diagnosis_codes[:1])[:3])
