"""What a withdrawal does to the model and the alerts. tests/contract/test_withdrawing.py has the rest."""

import io

import pytest

from precedent import Precedent
from precedent.claims.readers.files import read_stream
from precedent.service import workflow
from precedent.service.admin import withdrawal
from precedent.service.admin.withdrawal import ask_to_withdraw, finish_withdrawals
from precedent.service.auth.callers import Caller
from precedent.service.intake import Intake, add_history
from precedent.service.monitoring.alerts import raised_alerts
from precedent.service.privacy.audit import record_action
from precedent.service.receipts import all_receipts, given_by
from precedent.service.stores import open_stores
from precedent.service.watch import check_alerts
from tests.ledger_stories import claim, decided, denied
from tests.small_home import small_home, small_sample
from tests.stored_homes.make import turned_down, write_claims
from tests.x12_writer import as_835, as_837

SENT, ANSWER = as_837([claim()]), as_835([decided(claim(), denied(20))])


def readings(name, content):
    return given_by(read_stream(io.BytesIO(content), name), "pat", job=name)


def ask(stores, name):
    [receipt] = [each for each in all_receipts(stores) if each.name.endswith(name)]
    ask_to_withdraw(stores, Caller("lee", "operator"), receipt.id)


def retrains(stores):
    calls = []
    finish_withdrawals(stores, calls.append)
    return bool(calls)


@pytest.fixture
def stores(tmp_path):
    """A claim was scored and denied, and a model was then trained."""
    stores = open_stores(tmp_path / "home")
    list(workflow.score(stores, readings("sent.837", SENT), Intake()))
    for name in ("first.835", "again.835"):
        add_history(stores, readings(name, ANSWER))
    record_action(stores, "train", "pat")
    return stores


def test_the_model_is_trained_again_when_the_last_file_that_gave_an_answer_goes(stores):
    ask(stores, "first.835")
    assert not retrains(stores)
    ask(stores, "again.835")
    assert retrains(stores)


def test_the_model_is_trained_again_when_the_scored_file_of_an_answered_claim_goes(stores):
    ask(stores, "sent.837")
    assert retrains(stores)


def test_a_withdrawal_that_is_cut_off_still_trains_again_and_removes_its_decisions(stores, monkeypatch):
    [record] = stores.log.records()
    for name in ("sent.837", "first.835", "again.835"):
        ask(stores, name)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(withdrawal, "update_copy", lambda *_, **__: 1 / 0)  # the step after the log's
        finish_withdrawals(stores)
    assert not list(stores.log.records()) and stores.decisions.get([record.key])
    assert retrains(stores) and not stores.decisions.get([record.key])
    assert {each.state for each in all_receipts(stores)} == {"withdrawn"}


def test_the_alerts_that_a_file_raised_go_with_it_and_the_others_stay(tmp_path_factory, tmp_path):
    home, weeks = small_home(tmp_path_factory), small_sample().weeks
    stores, recent = open_stores(home), [x for week in weeks[4:] for x in week.outcomes]

    def rule_changes():
        check_alerts(stores)
        return {(x["payer_id"], x["alert_id"]) for x in raised_alerts(stores) if x["kind"] == "policy_change"}

    sent = {x.claim_id for week in weeks for x in week.claims}
    for payer in (payers := sorted({x.payer_id for x in small_sample().history})):
        theirs = [turned_down(x) for x in recent if x.payer_id == payer and x.claim_id in sent]
        write_claims(tmp_path / f"{payer}.jsonl", theirs)
        Precedent(home).learn(tmp_path / f"{payer}.jsonl")
    raised = rule_changes()
    assert {payer for payer, _ in raised} == set(payers)
    ask(stores, f"{payers[0]}.jsonl")
    finish_withdrawals(stores)
    assert rule_changes() == {each for each in raised if each[0] != payers[0]}
