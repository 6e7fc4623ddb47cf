"""Rules are learned from each payer's newest lines, and the edits are not run on older claims for nothing."""

import random
from datetime import date

import numpy as np
import pytest
from msgspec.structs import replace

from precedent.claims import elements
from precedent.edits.checking import Context, check
from precedent.engine.features.line_columns import NEVER
from precedent.engine.rules import window
from precedent.engine.rules.observed import RuleHistory, digests, observe
from precedent.ledger.records import record_of_claim
from precedent.service import history as histories
from precedent.service.checking import check_records
from precedent.service.settings import read_settings
from precedent.service.stores import open_stores
from precedent.stores.local.log import SqliteLog
from tests.rule_stories import claims, needs_clia

TODAY = date(2026, 1, 1)


def checked(records):
    return check(records, Context())


def observed(records):
    return observe(records, digests(records), (), checked)


def columns(history):
    return {name: column.tobytes() for name, column in vars(history.lines).items()}


@pytest.mark.parametrize("seed", range(20))
def test_leaving_the_older_claims_unchecked_changes_nothing(seed, monkeypatch):
    rng = random.Random(seed)
    monkeypatch.setattr(window, "MOST_LINES", rng.randrange(40, 160))
    records = []
    for at, claim in enumerate(claims(seed, 150)):
        payer_id = rng.choice(["LARGE"] * 6 + ["MIDDLING"] * 3 + ["SMALL"])
        claim = replace(claim, payer_id=payer_id, patient_id=f"P{at % 30}", provider_org_id="ORG")
        record = record_of_claim(replace(claim, lines=claim.lines * rng.randint(1, 3)), at)
        records.append(replace(record, dated=rng.random() > 0.1))
    before = RuleHistory.joined([observed(rng.sample(records, 120))])
    patients = {record.patient for record in rng.sample(records, 25)}
    theirs, asked = [record for record in records if record.patient in patients], []

    after = before.updated(patients, theirs, (), lambda some: asked.extend(some) or checked(some))

    stale = np.flatnonzero(np.isin(before.lines.patient, list(patients)))
    assert columns(after) == columns(RuleHistory.joined([before, observed(theirs)], leaving_out=stale))
    assert all(record.key in after.lines.key for record in asked)


def test_a_patients_older_claims_are_no_news(monkeypatch):
    monkeypatch.setattr(window, "MOST_LINES", 50)
    records = [record_of_claim(replace(x, patient_id="P", provider_org_id="ORG"), 0) for x in claims(1, 200)]
    history = RuleHistory.joined([observed(records)])
    assert history.lines.size == 50 and history.updated([records[0].patient], records, (), checked) is None


def test_training_checks_each_claim_once_and_sets_aside_the_older_ones_that_a_rule_accounts_for(tmp_path, monkeypatch):
    monkeypatch.setattr(window, "MOST_LINES", 1000)
    monkeypatch.setattr(SqliteLog, "shard_count", lambda _: 7)
    stores, given, asked = open_stores(tmp_path), claims(1, 3000, needs_clia), []
    # The newest of all, but no rule is learned from a remittance whose claim has not been seen.
    later = claims(2, 200, days=[300])
    remitted = [replace(x, kind="remittance", payer_claim_number=x.claim_id, total_cents=9000) for x in later]
    records = stores.log.add([*given, *remitted], "history", TODAY).records
    assert all(record.from_remittances for record in records[len(given) :])
    sent = records[: len(given)]

    def counting(stores, some, history):
        asked.extend(record.key for record in some if not record.from_remittances)
        return check_records(stores, some, history)

    monkeypatch.setattr(histories, "check_records", counting)
    with histories.histories(stores, read_settings(stores)) as [history]:
        rules = history.rules()

    newest = set()
    for payer_id in ("PAY0", "PAY1"):
        theirs = sorted((x.claim.submitted_date, x.key) for x in sent if x.claim.payer_id == payer_id)
        newest.update(key for _, key in theirs[-500:])
    assert set(rules.history.lines.key.tolist()) == newest and sorted(asked) == sorted(x.key for x in sent)
    breaking = {x.key for x in sent if needs_clia(x.claim, elements.unpack(x.claim.elements))}
    assert set(rules.older.tolist()) == breaking - newest != set()
    assert set(rules.on([NEVER])[0].ruled.tolist()) == breaking & newest
