import random
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from precedent.claims.claim import MAX_LINES, Outcome
from precedent.ledger.intake import FORGOTTEN
from tests.ledger_stories import (
    claim,
    day,
    decided,
    denied,
    firsts,
    learn,
    line,
    paid,
    remittance,
    score,
    state,
)


@pytest.fixture
def log(stores):
    return stores.log


def test_records_are_found_at_once_by_patient_key_and_number(log, reopen):
    one, two, other = learn(log, claim(), claim(number="A2"), claim(provider_org_id="ORG2")).records
    log = reopen().log
    assert set(log.of_patients([one.patient, 7])) == {one, two}
    assert log.get([other.key, 7, one.key, other.key]) == [other, one, other]
    assert log.find(" a1 ") == [one, other] and log.find("A1", "ORG2") == [other] and log.find("A3") == []
    assert set(log.records()) == {one, two, other}
    assert one.received < two.received < other.received < score(log, claim(number="A3")).records[0].received


def test_the_shards_hold_every_record_once_and_keep_a_patient_whole(log):
    learn(
        log,
        *(claim(number=f"A{at}", patient_id=f"PT{at % 12}") for at in range(24)),
        remittance(denied(20), number="B9"),
    )
    shards = [log.shard(number, 3) for number in range(3)]
    assert sorted(record.key for shard in shards for record in shard) == sorted(x.key for x in log.records())
    assert sum(len({record.patient for record in shard}) for shard in shards) == 12
    assert sum(map(bool, shards)) > 1 and log.shard_count() == 1
    assert sorted(x.key for number in range(3) for x in log.part(number, 3)) == sorted(x.key for x in log.records())


def test_a_dry_run_gives_the_answer_and_stores_nothing(log):
    assert score(log, claim(), dry_run=True).records[0].claim == claim()
    assert state(log) == ([], [], frozenset()) and not log.changed_since(0) and not log.ledger_state().seen_orgs


def test_an_outcome_waits_for_its_claim(log):
    assert learn(log, remittance(denied(20))).waiting
    assert [entry.claim for entry in log.waiting()] == [remittance(denied(20))]
    score(log, claim())
    assert not log.waiting() and firsts(log.find("A1")[0]) == [denied(20)]


def test_the_journal_names_who_changed_after_a_mark_and_a_repeat_is_no_change(log):
    start = log.position()
    (one,) = learn(log, claim()).records
    middle = log.position()
    learn(log, claim())
    assert log.changed_since(middle) == set()
    (two,) = learn(log, claim(number="A2", patient_id="PT2")).records
    assert log.changed_since(middle) == {two.patient}
    assert log.changed_since(log.position()) == set()
    assert log.changed_since(middle) == {two.patient} and log.changed_since(start) == {one.patient, two.patient}


def test_writers_on_one_number_and_one_patient_lose_nothing_and_a_follower_misses_nothing(reopen):
    events = [claim(patient_id=f"PT{n}") for n in range(8)] + [claim(number=f"B{n}") for n in range(8)]
    events += [remittance(denied(20), number=x.claim_id, patient_id=x.patient_id) for x in events]
    random.Random(0).shuffle(events)
    logs, log = [reopen().log for _ in range(4)], reopen().log
    followed, mark = {}, log.position()
    with ThreadPoolExecutor(4) as pool:
        writers = [pool.submit(lambda n: [learn(logs[n], x) for x in events[n::4]], n) for n in range(4)]
        finished = False
        while not finished:
            finished, since, mark = all(writer.done() for writer in writers), mark, log.position()
            followed |= {record.key: record for record in log.of_patients(log.changed_since(since))}
    assert all(writer.result() for writer in writers) and not log.waiting()
    assert [firsts(record) for record in log.records()] == [[denied(20)]] * 16
    assert set(followed.values()) == set(log.records())


def test_a_claim_of_999_lines_is_stored_with_a_history_larger_than_an_item(log):
    rng = random.Random(0)
    billed = claim(*(line(f"{n:05}", control_number=rng.randbytes(25).hex()) for n in range(MAX_LINES)))
    score(log, billed)
    for again in range(12):
        answers = [replace(x, outcome=paid(20 + again, rng.randrange(10**9))) for x in billed.lines]
        (record,) = learn(log, remittance(*answers, icn=str(again))).records
    assert log.find("A1") == log.of_patients([record.patient]) == list(log.records()) == [record]
    assert len(record.claim.lines) == MAX_LINES and all(firsts(record))


def test_a_number_that_hundreds_of_patients_share_keeps_them_apart(log):
    claims = [claim(line(cents=100 + n), patient_id=f"PT{n}") for n in range(150)]
    learn(log, *(remittance(replace(x.lines[0], outcome=denied(20)), patient_id=x.patient_id) for x in claims[:70]))
    score(log, *claims)
    found = {record.claim.patient_id: firsts(record) for record in log.find("A1")}
    assert found == {f"PT{n}": [denied(20) if n < 70 else None] for n in range(150)} and not log.waiting()


cents = st.integers(-(2**63), 2**63 - 1)


@settings(max_examples=25, deadline=None, derandomize=True, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.tuples(cents, cents, cents, cents), min_size=1, max_size=20))
def test_money_comes_back_to_the_cent(log, amounts):
    lines = [line(cents=billed, outcome=Outcome("paid", day(20), "", *rest)) for billed, *rest in amounts]
    sent = claim(*lines, number=str(hash(tuple(map(str, amounts)))), total_cents=amounts[0][0])
    learn(log, sent)
    assert [record.claim for record in log.find(sent.claim_id)] == [sent]


def test_an_alias_reworks_what_is_stored_and_can_be_taken_back(log):
    (before,) = learn(log, claim(provider_org_id="OLD")).records
    mark = log.position()
    log.set_alias("org", "OLD", "ORG1")
    (after,) = log.find("A1", "ORG1")
    assert log.changed_since(mark) == {before.patient, after.patient}
    assert log.of_patients([before.patient, after.patient]) == [after] and log.ledger_state().orgs == {"OLD": "ORG1"}
    log.set_alias("org", "OLD", None)
    assert list(log.records()) == [before]


def test_a_forgotten_patient_is_gone_and_stays_gone(log, reopen):
    gone, kept = learn(log, decided(claim(), denied(20)), claim(number="A2", patient_id="PT2")).records
    other, mark = reopen().log, log.position()
    other.ledger_state()
    assert log.forget("ORG1", "PT1") == [gone]
    assert list(log.records()) == [kept] and not log.find("A1") + log.get([gone.key]) + log.of_patients([gone.patient])
    assert log.changed_since(mark) == {gone.patient}
    assert learn(other, claim()).rejected == {0: FORGOTTEN}


def test_old_claims_are_forgotten(log):
    old, new = learn(log, claim(), claim(number="A2", sent=50)).records
    assert log.forget_before(day(30)) == [old]
    assert list(log.records()) == [new] and learn(log, claim()).rejected == {0: FORGOTTEN}
