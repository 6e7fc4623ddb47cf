"""Over a long history, the Glue job does what goes through all of it, and the functions read only what has changed."""

import json
from datetime import date

import pytest

from precedent.cloud import handover, names, writer
from precedent.cloud.job_sizes import worker_for
from precedent.service.log_copy import update_copy
from precedent.service.monitoring.alerts import keep_alert
from precedent.stores.migrations.steps import migrate
from tests.aws.deployed import Deployed
from tests.aws.stories import adjudicate, seed
from tests.infra.synthesis import synthesize


@pytest.fixture
def stack(moto_account, stand_in, trained_home, sample, monkeypatch):
    stack = Deployed(synthesize(), stand_in.url)
    with stack.stores() as stores:
        migrate(stores)
        seed(stores, trained_home, sample.history[-50:])
        update_copy(stores)
    monkeypatch.setattr(handover, "MOST_CLAIMS", 10)
    return stack


def counted(stack):
    with stack.stores() as stores:
        return len(stores.models.live("").snapshot.counted)


def tick_alone(stack, name):
    """The job that it asks for is left waiting."""
    stack.enqueue(name, {})
    assert stack.deliver(name)


def test_the_writer_lists_a_denial_from_the_changes_and_one_job_an_hour_learns_it(stack, sample, monkeypatch, capsys):
    monkeypatch.setattr(writer, "time", type("Stopped", (), {"time": staticmethod(lambda: 2e9)}))
    denied = next(x for x in sample.weeks[0].outcomes if x.lines[0].outcome.status == "denied")
    tick_alone(stack, "writer")
    adjudicate(stack, [denied])
    stack.deliver("learner")
    touched = []
    stack.fault = lambda service, operation, params: touched.append(f"{operation} {params.get('Key')}")
    tick_alone(stack, "writer")

    assert not [x for x in touched if x.startswith("Scan") or " shelf/all-" in x or " log/" in x]
    with stack.stores() as stores:
        [record] = stores.log.find(denied.claim_id)
        assert record.key in {item.key for item in stores.worklist.of_patients([record.patient])}
    assert counted(stack) == 50 and '"Refreshes":[1' not in capsys.readouterr().out

    stack.settle()
    stack.tick("writer")
    assert counted(stack) == 51 and '"Refreshes":[1' in capsys.readouterr().out
    assert stack.calls.count(("launcher", "StartJobRun")) == 1


def test_a_refresh_ends_at_once_while_another_writer_is_at_work(stack, sample):
    with stack.stores() as stores:
        stores.log.add(sample.weeks[0].outcomes[:1], "history", date.today())
    tick_alone(stack, "writer")
    with stack.stores() as stores, stores.models.artifacts.writing():
        stack.settle()
    assert ("job", "PutItem") in stack.calls and counted(stack) == 50


def test_only_a_quick_command_stays_in_the_admin_function(stack, capsys):
    assert stack.command("aliases", "list") == 0 and "Glue job" not in capsys.readouterr().err
    assert stack.command("fairness") == 0 and "Glue job" in capsys.readouterr().err
    assert ("job", "GetObject") in stack.calls and not {("admin", "Scan"), ("job", "Scan")} & set(stack.calls)


def test_a_request_that_is_announced_twice_is_carried_out_once(stack):
    tick_alone(stack, "watcher")
    [message] = stack.receive(stack.functions["launcher"].queue, 10)
    for _ in range(2):
        stack.enqueue("launcher", json.loads(message["Body"]))
        stack.deliver("launcher")
    written = []
    stack.fault = lambda service, operation, params: written.append(operation == "PutObject" and params["Key"])
    assert len(stack.jobs) == 2
    stack.settle()
    assert written.count(f"{names.CHECKED}watch-{date.today()}") == 1

    stack.enqueue("launcher", json.loads(message["Body"]))
    assert stack.deliver("launcher") and stack.jobs == []


def test_the_end_of_the_daily_checks_sends_the_alerts(stack):
    alert = {"kind": "archetype_shift", "alert_id": "a1", "raised_on": "2026-01-01", "message": "The groups moved."}
    tick_alone(stack, "watcher")
    with stack.stores() as stores:
        keep_alert(stores, "", alert)
    stack.settle()
    sent = [event["detail"] for event in stack.heard()]
    assert alert in sent and "watch_failed" not in {each["kind"] for each in sent}


def test_a_jobs_workers_grow_with_the_history(stack, monkeypatch):
    monkeypatch.setattr(handover, "history_size", lambda: 100_000_000)
    for name in ("writer", "watcher"):
        tick_alone(stack, name)
    while stack.deliver("launcher"):
        pass
    assert [job["WorkerType"] for job in stack.jobs] == ["G.4X", "G.16X"]
    assert worker_for(1_000_000, is_refresh=False).name == "G.1X"
