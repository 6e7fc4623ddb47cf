"""What follows the log a file at a time ends as it would if it were made afresh, though it skips what is settled."""

import json
import random

import numpy as np
import pytest
from msgspec.structs import replace

from precedent.claims.writers.json_claims import claim_to_json
from precedent.cli import learning_process
from precedent.engine.features.resolved import learnable, patient_hashes, patient_histories, resolved, resolved_after
from precedent.service import views, workflow
from precedent.service.reports import totals
from precedent.service.reports.line_rows import LABELS
from precedent.service.reports.line_store import LineChanges, read_lines
from precedent.service.stores import open_stores
from precedent.service.worklist.listing import everyones
from precedent.stores.local.artifacts import FolderArtifacts
from precedent.stores.worklist import QUEUES
from tests.episode_stories import random_episode
from tests.ledger_stories import claim, decided, denied, learn, line, open_log, paid, remittance
from tests.small_home import assert_learned_exactly_the_log, run, small_home, small_sample


def shown(stores):
    """The overview's rows and sums, the reports' rows and the worklist, each in no order."""
    (rows, add_up), lines = totals.stored_rows(stores), read_lines(stores, stores.log.ledger_state().every_org())
    named = {name: np.array(lines.labels)[lines.rows[name]] for name in (*LABELS, "practice")}
    dated = lines.rows | named | {"claim": lines.claim_keys[lines.rows["claim"]]}
    assert add_up
    tables = [sorted(zip(*(table[name].tolist() for name in sorted(table)))) for table in (rows, dated)]
    items = {item.identity: replace(item, episode_keys=()) for item in everyones(stores, QUEUES)}
    return tables, sorted(lines.checks.T.tolist()), totals.read_totals(stores).waits, items


def assert_as_if_afresh(stores):
    followed = shown(stores)
    totals.start_afresh(stores)
    assert followed == shown(stores)


@pytest.mark.parametrize("seed", range(3))
def test_views_that_skip_settled_claims_end_as_fresh_ones(tmp_path, seed):
    stores, chance = open_stores(tmp_path), random.Random(seed)
    stories = [random_episode(chance, f"ORG{at}", seed * 8 + at) for at in range(8)]
    settled = [
        decided(claim(line(served=-90), sent=-80, number="OLD", provider_org_id=f"ORG{at}"), paid(-60))
        for at in range(8)
    ]
    learn(stores.log, *settled)
    views.follow(stores)
    for turn in range(max(map(len, stories))):
        for at, files in enumerate(stories):
            if file := files and files.pop(chance.randrange(len(files))):
                learn(stores.log, *file, org=f"ORG{at}", receipts=[turn * 8 + at + 1] * len(file))
        views.follow(stores)
    stores.log.withdraw(set(chance.sample(range(1, 17), 4)))
    views.follow(stores)
    assert_as_if_afresh(stores)


def test_a_settled_claim_is_worked_out_again_only_when_a_new_one_may_bill_the_same_service(tmp_path, monkeypatch):
    stores, redone, add = open_stores(tmp_path), [], LineChanges.add
    settled = [decided(claim(line(served=day), sent=day, number=f"PAID{day}"), paid(20)) for day in (1, 2)]
    learn(stores.log, *settled, decided(claim(line(served=3), sent=3, number="DENIED"), denied(20)))
    views.follow(stores)
    monkeypatch.setattr(LineChanges, "add", lambda self, episodes: (redone.extend(episodes), add(self, episodes)))
    learn(stores.log, claim(line(served=2), sent=30, number="NEW"))
    views.follow(stores)
    assert {x.claim.claim_id for episode in redone for x in episode.records} == {"PAID2", "DENIED", "NEW"}
    assert_as_if_afresh(stores)


def test_a_change_that_was_half_followed_and_then_withdrawn_leaves_nothing_in_the_reports(tmp_path, monkeypatch):
    stores = open_stores(tmp_path)
    learn(stores.log, claim(), remittance(paid(20)))
    views.follow(stores)
    learn(stores.log, remittance(denied(40)), receipts=[7])
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(FolderArtifacts, "put", lambda *_: 1 / 0)  # the reports' rows are stored before this
        views.follow(stores)
    stores.log.withdraw({7})
    views.follow(stores)
    assert_as_if_afresh(stores)


@pytest.mark.parametrize("seed", range(20))
def test_lines_that_are_called_settled_are_those_that_new_claims_leave_as_they_were(tmp_path, seed):
    log, chance = open_log(tmp_path), random.Random(seed)
    days = [chance.choice([None, *range(0, 40, 2)]) for _ in range(8)]
    if seed % 2:
        days = sorted(day or 0 for day in days)
    for number, day in enumerate(days):
        earlier = list(log.records())
        outcome = chance.choice([paid, denied])(None if day is None else day + 3)
        learn(log, decided(claim(line(served=day), sent=day, number=f"A{number}"), outcome))
        records = list(log.records())
        [(patient, history)] = patient_histories(records).items()
        settled = {record.key for record in history.settled(patient_hashes(earlier).get(patient, -1))}
        before = resolved(learnable(earlier))
        kept = before.mark[np.isin(before.key, list(settled))]
        assert sorted([*kept, *resolved_after(records, settled).mark]) == sorted(resolved(learnable(records)).mark)
        assert len(settled) == number or not (seed % 2 and number and day > days[number - 1])


@pytest.mark.parametrize("dies", [False, True])
def test_a_second_process_learns_what_the_command_would_and_the_command_stands_in_if_it_dies(
    tmp_path_factory, tmp_path, monkeypatch, dies
):
    home, here, refresh = small_home(tmp_path_factory), [], workflow.refresh
    outcomes = [json.dumps(claim_to_json(each)) for week in small_sample().weeks[4:] for each in week.outcomes]
    (tmp_path / "outcomes.jsonl").write_text("\n".join(outcomes))
    monkeypatch.setattr(learning_process, "LEAST_BYTES", 0)
    monkeypatch.setattr(learning_process, "CORES", 2)
    monkeypatch.setattr(workflow, "refresh", lambda *given, **named: here.append(1) or refresh(*given, **named))
    if dies:
        monkeypatch.setattr(learning_process.LearningProcess, "prepare", learning_process.LearningProcess.close)
    assert "learned from 0" not in run(home, "learn", tmp_path / "outcomes.jsonl")
    assert bool(here) == dies
    assert_learned_exactly_the_log(stores := open_stores(home))
    assert_as_if_afresh(stores)
