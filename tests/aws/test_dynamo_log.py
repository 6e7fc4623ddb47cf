"""The log on DynamoDB, against the SQLite log, rival writers and the faults that moto never has."""

import random
from types import SimpleNamespace

import pytest
from botocore.awsrequest import AWSResponse
from botocore.exceptions import ClientError

from precedent.claims.problems import PrecedentError
from precedent.service.stores import open_stores
from precedent.stores import encoding
from precedent.stores.aws import dynamo, retrying, rows
from precedent.stores.aws.retrying import Busy
from tests.aws.interference import counted, dynamodb_of, intercepted, just_before, refusal
from tests.ledger_stories import claim, day, denied, firsts, learn, open_log, paid, remittance, score, state
from tests.test_log import cross_references, tangle

WRITE = "TransactWriteItems"


@pytest.fixture
def stores(aws_stores, monkeypatch):
    monkeypatch.setattr(retrying, "FIRST_PAUSE", 0)
    return aws_stores()


@pytest.fixture
def log(stores):
    return stores.log


@pytest.fixture
def client(stores):
    return dynamodb_of(stores)


@pytest.fixture
def rival(stores):
    return open_stores().log


def many(count):
    return [claim(number=f"A{n}", patient_id=f"PT{n % 90}") for n in range(count)]


def crash():
    raise KeyboardInterrupt


@pytest.mark.parametrize("seed", range(5))
def test_tangled_events_give_the_same_records_as_in_sqlite(log, tmp_path, seed):
    rng, local = random.Random(seed), open_log(tmp_path)
    for each, purpose, today in tangle(rng) + tangle(rng):
        ours, theirs = log.add([each], purpose, today), local.add([each], purpose, today)
        assert (ours.rejected, ours.waiting) == (theirs.rejected, theirs.waiting)
    assert state(log) == state(local)
    for either in (log, local):
        either.set_alias("org", "ORG2", "ORG1")
    assert state(log) == state(local)
    assert set(log.of_patients(log.changed_since(0))) == set(log.records())


@pytest.mark.parametrize("seed", range(3))
def test_what_names_a_claim_under_another_number_gives_the_same_records_as_in_sqlite(log, tmp_path, seed):
    events, local = cross_references(random.Random(seed)), open_log(tmp_path)
    for each, purpose, today in events:
        log.add([each], purpose, today)
    learn(local, *(each for each, _, _ in events))
    assert state(log) == state(local)


@pytest.mark.parametrize("kind", ["replacement", "void"])
@pytest.mark.parametrize("step", [1, -1])
def test_an_original_and_what_amends_it_under_a_new_number_may_be_written_at_once(log, client, rival, kind, step):
    ours, theirs = [claim(), claim(sent=30, number="B1", kind=kind, payer_claim_number="ICN1")][::step]
    learn(log, claim(number="A9", patient_id="PT9"))
    with just_before(client, WRITE, lambda: learn(rival, theirs)):
        learn(log, ours)
    assert log.find("A1")[0].voided and not log.waiting()


def test_a_hundred_claims_take_a_dozen_requests_and_their_histories_two(log, client):
    score(log, claim(number="first"))
    log.ledger_state()
    with counted(client) as calls:
        records = score(log, *many(100)).records
    assert calls.total() <= 12, calls
    with counted(client) as calls:
        log.of_patients({record.patient for record in records[2:90]})
    assert calls == {"BatchGetItem": 2}


def test_a_write_in_flight_while_the_mark_is_taken_comes_after_it(log, client, rival):
    marks = []
    learn(rival, claim(number="A2", patient_id="PT2"))
    with just_before(client, WRITE, lambda: marks.append(rival.position())):
        (record,) = learn(log, claim()).records
    rival.position()
    assert rival.changed_since(marks[0]) == {record.patient}


def test_sealing_that_is_cut_off_loses_no_change(log, client):
    for call in (1, 2):
        mark, (record,) = log.position(), learn(log, claim(number=f"A{call}", patient_id=f"PT{call}")).records
        with pytest.raises(KeyboardInterrupt), just_before(client, "BatchWriteItem", crash, call):
            log.position()
        assert log.changed_since(mark) == {record.patient}


def test_an_outcome_that_slips_in_ahead_of_its_claim_is_joined(log, client, rival):
    with just_before(client, WRITE, lambda: learn(rival, remittance(denied(20)))):
        score(log, claim())
    assert not log.waiting() and [firsts(record) for record in log.records()] == [[denied(20)]]


def test_a_claim_in_flight_while_its_patient_is_forgotten_does_not_stay(log, client, rival):
    score(log, claim(number="A2"))
    with just_before(client, WRITE, lambda: rival.forget("ORG1", "PT1")):
        score(log, claim())
    assert list(log.records()) == []


def test_a_claim_that_lands_behind_the_scan_is_forgotten_too(log, client, rival):
    score(log, claim(number="A2"))
    with just_before(client, WRITE, lambda: score(rival, claim())):
        log.forget("ORG1", "PT1")
    assert list(log.records()) == []


@pytest.mark.parametrize("slower", ["claim", "alias"])
def test_a_claim_that_races_an_alias_takes_it(log, client, rival, slower):
    acts = {"claim": lambda x: score(x, claim(payer_id="OLD")), "alias": lambda x: x.set_alias("payer", "OLD", "PAY1")}
    score(log, claim(number="A2", payer_id="OLD"))
    mine = acts.pop(slower)
    with just_before(client, WRITE, lambda: acts.popitem()[1](rival)):
        mine(log)
    assert [record.claim.payer_id for record in log.records()] == ["PAY1", "PAY1"]


def test_a_payer_alias_whose_proof_goes_while_it_is_being_learned_is_not_kept(log, client, rival, tmp_path):
    events, local = (claim(), remittance(paid(20), payer_id="ERA1"), remittance(paid(20))), open_log(tmp_path)
    learn(log, events[0])
    with just_before(client, WRITE, lambda: learn(rival, events[2]), 2):  # between the entries and the ledger state
        learn(log, events[1])
    learn(local, *events)
    assert state(log) == state(local) and not log.ledger_state().inferred_aliases


def test_a_batch_that_is_cut_off_is_finished_by_sending_it_again(log, client, tmp_path):
    claims, local = many(80), open_log(tmp_path)
    for either in (log, local):
        learn(either, *(remittance(paid(20), number=x.claim_id, patient_id=x.patient_id) for x in claims[:40]))
    with pytest.raises(KeyboardInterrupt), just_before(client, WRITE, crash, 2):
        score(log, *claims)
    answered = [record for record in log.records() if record.claim.has_outcome]
    assert len(answered) + len(log.waiting()) == 40 and len(list(log.records())) < 80
    for either in (log, local):
        score(either, *claims)
    assert state(log) == state(local)


def test_a_write_whose_answer_was_lost_is_not_doubled(log, client):
    with intercepted(client, WRITE, lambda request, send: send(request) and send(request)):
        (record,) = score(log, claim()).records
    assert list(log.records()) == log.of_patients([record.patient]) == [record]


@pytest.mark.parametrize("reason", ["ThrottlingError", "TransactionConflict"])
def test_a_cancelled_transaction_is_sent_again_but_not_for_ever(log, client, reason):
    def cancel(*_):
        raise refusal("TransactionCanceledException", "None", reason)

    with intercepted(client, WRITE, cancel), pytest.raises(Busy):
        score(log, claim())
    with just_before(client, WRITE, cancel):
        assert score(log, claim()).records == list(log.records())


def test_a_refusal_that_will_not_pass_is_raised(log, client):
    def refuse():
        raise refusal("TransactionCanceledException", "ValidationError")

    with pytest.raises(ClientError), just_before(client, WRITE, refuse):
        score(log, claim())


def test_the_client_waits_out_throttling(log, client):
    body = SimpleNamespace(stream=lambda: [b'{"__type": "ProvisionedThroughputExceededException"}'])
    refusals = [AWSResponse("", 400, {}, body)] * 2
    client.through_http = True
    client.meta.events.register_first("before-send.dynamodb.GetItem", lambda **_: (refusals and refusals.pop()) or None)
    assert score(log, claim()).records == list(log.records()) and not refusals


def test_unprocessed_keys_and_items_and_short_pages_lose_nothing(log, client):
    def half_read(request, send):
        ((table, wanted),) = request["RequestItems"].items()
        now, later = ({table: wanted | {"Keys": keys}} for keys in (wanted["Keys"][:7], wanted["Keys"][7:]))
        return send({"RequestItems": now}) | {"UnprocessedKeys": later if wanted["Keys"][7:] else {}}

    def half_written(request, send):
        ((table, items),) = request["RequestItems"].items()
        assert len(items) <= 25
        return send({"RequestItems": {table: items[:4]}}) | {
            "UnprocessedItems": {table: items[4:]} if items[4:] else {}
        }

    def short_page(request, send):
        return send(request | {"Limit": 2})

    with (
        intercepted(client, "BatchGetItem", half_read),
        intercepted(client, "BatchWriteItem", half_written),
        intercepted(client, "Query", short_page),
        intercepted(client, "Scan", short_page),
    ):
        records = [record for n in range(0, 30, 3) for record in score(log, *many(30)[n : n + 3]).records]
        learn(log, *(remittance(paid(20), number=f"B{n}") for n in range(5)))
        assert log.changed_since(log.position()) == set() and len(log.waiting()) == 5
        assert set(log.of_patients(log.changed_since(0))) == set(log.records()) == set(records)


def test_rows_larger_than_an_item_are_split_and_forgetting_leaves_no_part(log, client, monkeypatch):
    monkeypatch.setattr(rows, "_WHOLE_BYTES", 50)
    monkeypatch.setattr(rows, "PART_BYTES", 120)
    claims = [claim(patient_id=f"PT{n}") for n in range(20)] + [claim(number=f"B{n}") for n in range(20)]
    records = score(log, *claims).records
    assert set(log.of_patients(log.changed_since(0))) == set(log.records()) == set(records)
    assert set(log.forget_before(day(9))) == set(records)
    assert all("register" in each["pk"]["S"] for each in log._rows.table.scan())


def test_a_history_past_the_limit_is_refused_by_name(log, monkeypatch):
    monkeypatch.setattr(dynamo, "TRANSACTION_BYTES", 500)
    with pytest.raises(PrecedentError, match="too large to store"):
        score(log, claim())


def test_a_newer_format_is_refused(log, monkeypatch):
    with monkeypatch.context() as later:
        later.setattr(encoding, "FORMAT", encoding.FORMAT + 1)
        score(log, claim())
    with pytest.raises(PrecedentError, match="Upgrade"):
        log.find("A1")
