"""One deployment's life, from an empty stack to a rollback. The tests run in order, each from where the last ended."""

import json

import boto3
import pytest
from msgspec.structs import replace

from precedent import Precedent
from precedent.claims.writers.json_claims import claim_to_json
from precedent.cli.main import run
from precedent.cloud import inbox, parts
from precedent.sample import simulate
from precedent.service.admin.withdrawal import ask_to_withdraw
from precedent.service.auth.callers import Caller
from precedent.service.receipts import all_receipts
from precedent.service.reports.payments import payments
from tests import x12_answers as x12
from tests.aws.deployed import Deployed
from tests.aws.stories import adjudicate, as_csv, scored, submit
from tests.infra.synthesis import synthesize
from tests.small_home import learned_lines


@pytest.fixture(scope="module")
def world():
    return simulate(seed=5, claims=900, weeks=8, payers=2, orgs=2)


@pytest.fixture(scope="module")
def stack(moto_account, search_url):
    return Deployed(synthesize(), search_url)


def live_version(stack):
    with stack.stores() as stores:
        return stores.models.pointer("").version


def without_units(claim):
    return replace(claim, lines=(replace(claim.lines[0], units=0.0),), total_cents=None)


def test_claims_that_come_before_the_first_model_are_decided_by_the_edits(stack, world, tmp_path):
    early, by_event, by_file = world.weeks[0].claims[0], world.weeks[0].claims[1:5], world.weeks[0].claims[5:]
    no_units = without_units(by_event[0])
    submit(stack, [no_units, *by_event[1:]])
    file = as_csv(by_file, tmp_path / "early.csv")
    stack.drop("score/early.csv", file.read_bytes())
    held = json.dumps({"id": "1", "detail-type": "ClaimSubmitted", "detail": claim_to_json(early)}, default=str)
    boto3.client("s3").put_object(Bucket=stack.outputs["WorkBucket"], Key="held/scorer/org=/by-0.2.0", Body=held)
    stack.tick("writer")

    events = {x["claim_id"]: x for x in scored(stack)}
    assert sorted(events) == sorted(x.claim_id for x in world.weeks[0].claims)
    assert {(x["model_version"], x["primary_model_score"]) for x in events.values()} == {("", None)}
    assert "units" in events[no_units.claim_id]["finding_rules"]
    decisions = map(json.loads, stack.report("score/early.csv.decisions.jsonl").splitlines())
    assert [x["claim_id"] for x in decisions] == [x.claim_id for x in by_file]
    assert stack.keys("held/") == stack.keys("parts/") == []
    assert stack.command("score", as_csv([no_units], tmp_path / "bad.csv"), "--dry-run", "--fail-on", "flag") == 3


def test_a_history_file_is_split_and_loaded_and_its_bad_rows_are_reported(stack, world, tmp_path, monkeypatch):
    monkeypatch.setattr(parts, "LINES_A_PART", 400)
    rows = as_csv(world.history + world.open, tmp_path / "history.csv").read_text().splitlines()
    stack.drop("history/last year+1.csv", "\n".join([*rows, "LOST" + "," * rows[0].count(",")]).encode())
    stack.deliver("reader")
    assert len(stack.keys("parts/")) == 4  # three, and their manifest
    stack.settle()

    report = json.loads(stack.report("history/last year+1.csv.json"))
    assert report["claims"] == len(world.history + world.open)
    assert [(x["place"], x["cause"]) for x in report["rejections"]] == [
        (f"row {len(rows) + 1}", "procedure_code is missing")
    ]
    assert stack.keys("results/") == []


def test_the_first_history_trains_a_model(stack):
    stack.tick("writer")
    assert stack.calls.count(("launcher", "StartJobRun")) == 1
    stack.tick("writer")

    assert live_version(stack)
    [job] = stack.keys("jobs/")
    assert b"<html" in stack.report(f"training/{job.removeprefix('jobs/')}/evaluation.html")


def test_the_command_scores_on_the_stack_as_it_does_at_home(stack, world, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(parts, "LINES_A_PART", 10)
    home, file = tmp_path / "home", as_csv(world.weeks[1].claims, tmp_path / "week.csv")
    file.write_text(file.read_text().replace("claim_id", "Ticket", 1) + "LOST,ORG\n")
    first, second, *others = world.weeks[0].claims  # as the stack was given them, before it trained
    Precedent(home).score([first, without_units(second), *others])
    assert run(["train", str(as_csv(world.history + world.open, tmp_path / "past.csv")), "--home", str(home)]) == 0
    line = ["score", str(file), "--map", "claim_id=Ticket"]
    capsys.readouterr()

    assert run([*line, "--home", str(home)]) == 1
    local = capsys.readouterr()
    assert stack.command(*line) == 1
    remote = capsys.readouterr()

    def answers(text):
        decisions = [x for x in map(json.loads, text.splitlines()) if "claim_id" in x]
        return [(x["claim_id"], x["primary_model_score"], x["recommendation"]) for x in decisions]

    assert answers(remote.out) == answers(local.out)
    assert len(scored(stack)) == len(answers(local.out)) == len(world.weeks[1].claims)
    assert remote.err.splitlines()[0] == local.err.splitlines()[0]
    assert remote.err.startswith(f"Rejected: {file}: row ")


def test_other_commands_run_in_the_admin_function_with_their_files(stack, world, tmp_path, capsys):
    file, page = as_csv(world.weeks[2].claims[:2], tmp_path / "two.csv"), tmp_path / "models.html"

    assert stack.command("similar", file, "--json") == 0
    answers = json.loads(capsys.readouterr().out)
    assert [x["claim_id"] for x in answers if x["cases"]] == [x.claim_id for x in world.weeks[2].claims[:2]]
    assert stack.command("models", f"--out={page}") == 0
    assert live_version(stack) in page.read_text()
    assert f"Wrote {page}" in capsys.readouterr().err
    assert stack.command("similar", "no-such-claim") == 2
    assert "No stored claim fits" in capsys.readouterr().err
    assert stack.command("aliases", "list") == stack.command("settings", "novel_share=0.03") == 0
    assert "novel_share=0.03" in capsys.readouterr().out
    assert stack.keys("commands/") == stack.keys("answers/") == []


def test_a_command_that_does_not_fit_the_function_moves_to_a_job(stack, monkeypatch, capsys):
    def missing(*_):
        monkeypatch.undo()
        raise ModuleNotFoundError("polars")

    monkeypatch.setattr("precedent.service.promotion.list_models", missing)
    assert stack.command("models") == 0
    said = capsys.readouterr()
    assert live_version(stack) in said.out and "Glue job" in said.err


def test_a_command_never_guesses_between_a_home_and_a_stack(stack, monkeypatch, tmp_path, capsys):
    assert stack.command("settings", "--home", tmp_path) == stack.command("demo") == 2
    monkeypatch.setenv("PRECEDENT_STACK", "precedent")
    assert run(["settings", "--home", str(tmp_path)]) == 0
    monkeypatch.setenv("PRECEDENT_HOME", str(tmp_path))
    assert run(["settings"]) == 2
    assert "both set" in capsys.readouterr().err


@pytest.mark.parametrize("line", ["serve", "token --org ORG1", "convert - --out a.csv", "backup a.tar"])
def test_a_command_that_makes_no_sense_on_a_stack_is_refused_before_any_call(stack, capsys, line):
    stack.calls.clear()
    assert stack.command(*line.split()) == 2
    assert f"`{line.split()[0]}` does not run on a stack" in capsys.readouterr().err
    assert stack.calls == []


def test_learning_from_the_command_moves_the_counts_at_once(stack, world, tmp_path):
    with stack.stores() as stores:
        before = len(stores.models.live("").snapshot.counted)
    assert stack.command("learn", as_csv(world.weeks[0].outcomes, tmp_path / "outcomes.csv")) == 0
    with stack.stores() as stores:
        assert len(stores.models.live("").snapshot.counted) == before + len(world.weeks[0].outcomes)


def test_training_and_rolling_back_lose_no_outcome_that_came_meanwhile(stack, world, tmp_path, monkeypatch):
    from precedent.engine import training

    first, fit = live_version(stack), training.train
    given, during, after = (week.outcomes for week in world.weeks[1:4])

    def interrupted(*args, **options):
        adjudicate(stack, during)
        stack.deliver("learner")
        return fit(*args, **options)

    def learned():
        with stack.stores() as stores:
            lines = learned_lines(stores)
            newest = lines.take(lines.decided.argsort()[-30:])
            hits = stores.models.live("").index.search(newest, 50, ("topic", "payer", "org"))
            assert len(set(hits.query[hits.distance == 0])) == 30
            return {name.decode() for name in lines.claim_id}

    monkeypatch.setattr(training, "train", interrupted)
    assert stack.command("train", as_csv(given, tmp_path / "more.csv"), "--no-promote") == 0
    assert stack.command("models", "promote", second := first[:-1] + "2") == 0
    assert live_version(stack) == second
    assert learned() >= {claim.claim_id for claim in given + during}

    adjudicate(stack, after)
    stack.settle()
    assert stack.command("models", "rollback") == 0
    assert live_version(stack) == first
    assert learned() >= {claim.claim_id for claim in given + during + after}


def test_the_writer_withdraws_a_file_that_was_asked_for_and_has_the_model_trained_without_it(stack, world):
    before = live_version(stack)
    with stack.stores() as stores:
        [receipt] = (each for each in all_receipts(stores) if each.name.endswith("more.csv"))
        ask_to_withdraw(stores, Caller("manager", "operator"), receipt.id)
    stack.tick("writer")

    assert live_version(stack) != before
    with stack.stores() as stores:
        assert not stores.log.find(world.weeks[1].outcomes[0].claim_id)[0].claim.has_outcome


def test_a_file_too_large_for_a_function_is_read_by_a_job(stack, world, tmp_path, monkeypatch):
    monkeypatch.setattr(inbox, "LARGEST", 100)
    stack.calls.clear()
    stack.drop("learn/large.csv", as_csv(world.weeks[4].outcomes, tmp_path / "large.csv").read_bytes())
    stack.settle()

    assert ("job", "GetObject") in stack.calls
    assert json.loads(stack.report("learn/large.csv.json"))["claims"] == len(world.weeks[4].outcomes)


@pytest.mark.parametrize(
    ("body", "metadata", "cause"),
    [(b"%PDF-1.4", {}, "not a claim file"), (b"a,b\n1,2", {"map": "claim_id"}, "must be a JSON object")],
)
def test_a_file_that_cannot_be_read_gets_a_report_that_says_why(stack, body, metadata, cause):
    stack.drop("learn/bad", body, **metadata)
    stack.settle()

    report = json.loads(stack.report("learn/bad.json"))
    assert report["error"].startswith("Nothing was done")
    assert cause in report["rejections"][0]["cause"]


def test_the_inbox_takes_acknowledgments_checks_and_eligibility(stack):
    files = [
        x12.file("837", x12.claims("X1", "X2")),
        x12.file("277", x12.acknowledgment(x12.status("X2", "A7:255*20250102*U*150"))),
        x12.file("835", x12.payment(110, x12.remitted("X1"))),
        x12.file("271", x12.eligibility(x12.subscriber())),
    ]
    stack.drop("learn/answers", b"".join(files))
    stack.settle()

    report = json.loads(stack.report("learn/answers.json"))
    assert (report["error"], report["claims"], report["checks"], report["coverages"]) == (None, 4, 1, 1)
    with stack.stores() as stores:
        assert [(row.amount, row.untied) for row in payments(stores, [x12.ORG])] == [(110, 0)]
        assert stores.log.find("X2")[0].claim.lines[0].outcome.status == "rejected"


def test_the_monthly_schedule_asks_for_one_job_that_trains_and_evaluates(stack):
    from precedent.cloud.bucket import Bucket
    from precedent.cloud.requests import Command

    stack.enqueue("launcher", {"source": "aws.events", "time": "2031-03-01T03:00:00Z"})
    while stack.deliver("launcher"):
        pass

    [job] = stack.jobs
    stack.jobs.clear()
    assert (job["JobName"], job["Arguments"]) == ("precedent-work", {"--PRECEDENT_JOB": "jobs/monthly-2031-03"})
    with stack.as_tester():
        request = Bucket(stack.outputs["WorkBucket"]).get("jobs/monthly-2031-03", Command)
    assert [line[0] for line in request.lines] == ["train", "evaluate"]


def test_each_alert_is_sent_once_and_is_not_lost_if_the_bus_fails(stack, capsys):
    from precedent.service.monitoring.alerts import keep_alert

    alert = {"kind": "archetype_shift", "alert_id": "a1", "raised_on": "2026-01-01", "message": "The groups moved."}
    with stack.stores() as stores:
        keep_alert(stores, "", alert)
    stack.heard()

    def refusing(service, operation, params):
        return {"Entries": [{"ErrorCode": "InternalFailure"}] * len(params["Entries"])} if service == "events" else None

    stack.fault = refusing
    stack.tick("watcher")
    stack.fault = lambda *call: None
    assert stack.retry() == 2  # the schedule's message, and the job's
    stack.tick("watcher")

    sent = [event["detail"] for event in stack.heard() if event["detail-type"] == "PrecedentAlert"]
    assert sent.count(alert) == 1
    assert "watch_failed" not in {each["kind"] for each in sent}
    assert '"Alerts.archetype_shift"' in capsys.readouterr().out
