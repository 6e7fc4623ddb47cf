"""A home keeps each answered claim's lines packed, and scoring with them gives what reading every claim would."""

import random
from types import SimpleNamespace

import numpy as np
import pytest
from msgspec.structs import replace

from precedent import Precedent
from precedent.edits.checking import Context, check
from precedent.edits.other_claims import LOOK_BACK
from precedent.engine.features.lines import with_history
from precedent.engine.features.past_lines import packed, unpacked
from precedent.service.checking import history_for
from precedent.service.patient_history import history_in_reach
from precedent.service.stores import open_stores
from precedent.stores.local import past_lines
from tests.edit_samples import REFERENCE
from tests.ledger_stories import claim, day, decided, denied, learn, line, open_log, paid, remittance, reversal, score

CODES = ("99213", "99213", "99214", "99203", "27447", "17000", "11400", "80053", "80048", "G0439")
TODAY = 500


@pytest.fixture
def log(tmp_path):
    return open_log(tmp_path)


def answered(billed, on):
    return decided(billed, *[paid(on)] * len(billed.lines))


def found_as_with_every_record(log, *claims):
    """Gives the edits that these claims break, and how many past lines stood in for records."""
    stores, records = SimpleNamespace(log=log), score(log, *claims, on=TODAY, dry_run=True).records
    whole, (history, older) = history_for(stores, records), history_in_reach(stores, records)
    expected, found = (
        check(records, Context(reference=REFERENCE, history=x), with_fixes=True) for x in (whole, history)
    )
    assert found == expected
    (wanted, _), (lines, _) = with_history(records, whole), with_history(records, history, older)
    np.testing.assert_equal(vars(lines), vars(wanted))
    return {violation.finding.edit for each in found for violation in each.violations}, older.size if older else 0


def random_claim(rng, number, served):
    lines = [
        line(
            rng.choice(CODES),
            rng.randrange(1, 9) * 5000,
            served + rng.choice((0, 0, 0, 1, 40)),
            units=rng.choice((1, 2)),
        )
        for _ in range(rng.choice((1, 1, 2, 3)))
    ]
    whose = {"patient_id": f"PT{rng.randrange(25)}", "payer_id": rng.choice(("PAY1", "PAY1", "PAY2"))}
    return claim(*lines, sent=served + 41, number=number, plan_type="medicare", **whose)


@pytest.mark.parametrize("seed", range(4))
def test_findings_and_features_are_those_of_the_whole_history(log, seed):
    rng, history = random.Random(seed), []
    for number in range(300):
        billed = random_claim(rng, f"H{number}", served := rng.randrange(330))
        outcomes = [rng.choice((paid(served + 60), paid(served + 60), denied(served + 55))) for _ in billed.lines]
        history.append(decided(billed, *outcomes) if rng.random() < 0.85 else billed)
        if rng.random() < 0.2:
            again = replace(billed, lines=billed.lines[:1], submitted_date=day(served + 65))
            history.append(rng.choice((again, answered(again, served + 80), replace(again, kind="void"))))
    assert not learn(log, *history, on=TODAY).rejected
    new = [random_claim(rng, f"N{number}", rng.randrange(100, 400)) for number in range(60)]
    new += [replace(each, claim_id=f"D{each.claim_id}") for each in rng.sample(history, 10) if each.kind == "claim"]
    results = [found_as_with_every_record(log, *some) for some in (*([each] for each in new), new[:15], new)]
    edits = {edit for found, _ in results for edit in found}
    assert edits >= {
        "global_period.visit_after",
        "new_patient.seen_before",
        "coverage.wellness_visit",
        "duplicate.billed",
    }
    assert sum(size for _, size in results) > 200


@pytest.mark.parametrize(("served", "is_in_the_period", "packed_lines"), [(90, True, 0), (91, False, 1)])
def test_a_surgery_is_read_until_the_last_day_of_its_global_period(log, served, is_in_the_period, packed_lines):
    learn(log, answered(claim(line("27447")), 20))
    edits, size = found_as_with_every_record(log, claim(line(served=served), sent=served + 1, number="A2"))
    assert ("global_period.visit_after" in edits, size) == (is_in_the_period, packed_lines)


def test_a_surgery_that_a_correction_left_off_starts_no_global_period(log):
    learn(log, claim(line(), line("27447", served=100), sent=101), answered(claim(line(), sent=110), 120))
    edits, size = found_as_with_every_record(log, claim(line(served=150), sent=151, number="A2"))
    assert "global_period.visit_after" not in edits and size == 0


def test_a_replacement_under_a_new_number_takes_the_place_of_an_old_claim(log):
    learn(log, claim(), remittance(paid(20), icn="ICN9"))
    fixed = claim(line(served=200), sent=201, number="B1", kind="replacement", payer_claim_number="ICN9")
    assert found_as_with_every_record(log, fixed)[1] == 0
    assert found_as_with_every_record(log, replace(fixed, kind="claim", payer_claim_number=""))[1] == 1


def test_a_patient_id_on_very_many_claims_is_looked_back_over_as_far_as_ever(log):
    old = [answered(claim(line("80053"), sent=152, number=f"H{at}"), 160) for at in range(LOOK_BACK)]
    learn(log, answered(claim(line("27447", served=150), sent=151), 160), *old)
    assert found_as_with_every_record(log, claim(line(served=170), sent=171, number="A2"))[1] == 0


def kept(log):
    return dict(log.db.connection.execute("SELECT received, lines FROM past_lines"))


def test_the_packed_lines_follow_every_change_to_the_log(log):
    def other(number, patient_id):
        return decided(claim(number=number, patient_id=patient_id), denied(30))

    changes = [
        lambda: learn(log, claim(), other("B1", "PT2"), other("C1", "PT3")),
        lambda: learn(log, remittance(denied(20)), receipts=[7]),
        lambda: learn(log, remittance(paid(10), icn="ICN0"), remittance(reversal(15), icn="ICN0"), receipts=[8, 8]),
        lambda: log.withdraw([8]),
        lambda: log.withdraw([7]),
        lambda: learn(log, replace(claim(number="C1", patient_id="PT3", sent=40), kind="void")),
        lambda: log.set_alias("payer", "PAY1", "PAY2"),
        lambda: log.forget("ORG1", "PT2"),
        lambda: log.forget_before(day(100)),
    ]
    for change in changes:
        before = kept(log)
        change()
        records = [record for record in log.records() if record.claim.has_outcome]
        assert kept(log) == {record.received: packed([record])[0] for record in records} != before
    assert not kept(log)


def test_lines_that_are_damaged_or_were_packed_otherwise_are_not_used(log, monkeypatch):
    learn(log, *(answered(claim(number=f"A{at}"), 20) for at in range(3)))
    sound, patients = kept(log), {record.patient for record in log.records()}
    log.db.connection.execute("UPDATE past_lines SET lines = substr(lines, 2) WHERE received = 1")
    assert unpacked(log.past_lines(patients))["received"].tolist() == [2, 3]
    assert found_as_with_every_record(log, claim(line(served=200), sent=201, number="N1"))[1] == 2
    monkeypatch.setattr(past_lines, "_start_of_checksum", lambda: 1)
    assert not log.past_lines(patients)
    log.pack_past_lines()
    assert log.past_lines(patients) == b"".join(sound.values())


def test_decisions_are_the_same_in_a_home_that_has_none_and_training_makes_them(home, sample):
    log, claims = open_stores(home).log, sample.weeks[0].claims
    made, decisions = kept(log), Precedent(home).score(claims, dry_run=True)
    assert history_in_reach(SimpleNamespace(log=log), score(log, *claims, on=10_000, dry_run=True).records)[1].size > 50
    log.db.connection.execute("DELETE FROM past_lines")
    assert Precedent(home).score(claims, dry_run=True) == decisions
    Precedent(home).train()
    assert kept(log) == made
