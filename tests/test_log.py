"""The SQLite log: any order gives one state, and no fault leaves half of one."""

import random
import sqlite3
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from pathlib import Path

import pytest
from msgspec import msgpack
from msgspec.structs import replace

from precedent.claims.claim import Origin, Outcome
from precedent.claims.problems import PrecedentError
from precedent.ledger import intake, sending, unit_of_work
from precedent.ledger import resolve as resolving
from precedent.ledger.facts import COPIED, Fact, number_key
from precedent.ledger.resolve import resolve
from precedent.ledger.state import LedgerState
from precedent.sample import simulate
from precedent.stores.local import log as local_log
from precedent.stores.local.checkup import unreadable_rows
from precedent.stores.local.database import FORMAT, Database
from tests.ledger_stories import (
    claim,
    day,
    decided,
    denied,
    firsts,
    learn,
    line,
    open_log,
    paid,
    remittance,
    reversal,
    score,
    state,
    word,
)


@pytest.fixture
def log(tmp_path):
    return open_log(tmp_path / "home")


def tangle(rng):
    """Events that collide on two claim numbers in every way but one: no version is scored with two contents."""

    def pick(*choices):
        return rng.choice(choices)

    def outcome():
        on = pick(10, 20, 20, 30, 45, None)
        return pick(
            paid(on),
            paid(on),
            denied(on),
            denied(on, "18"),
            reversal(on),
            Outcome(status="pending", adjudicated_date=day(on)),
        )

    tidy = rng.random() < 0.4
    events = []
    for _ in range(rng.randint(2, 12)):
        served, sent, on = pick(0, 0, 0, 1, None), pick(2, 2, 20, 25, None), pick(50, 60)
        whose = {"number": pick("A1", "A1", "A1", "A2"), "patient_id": pick("PT1", "PT2", "PT3" if tidy else "")}
        if not tidy:
            whose |= {"provider_org_id": pick("ORG1", "ORG1", "ORG2"), "payer_id": pick("PAY1", "PAY1", "PAY2", "")}
        lines = [line(served=served), line("20610", 500, served)][: 1 + (sent == 25)]
        billed = claim(*lines, sent=sent, **whose)
        answers = [replace(each, outcome=outcome()) for each in lines]
        stranger = whose | pick({}, {"payer_id": "ERA1"}, {"payer_id": "ERA1"}, {"patient_id": "M9"})
        choices = [
            (billed, "score"),
            (billed, "history"),
            (decided(billed, outcome(), outcome()), "history"),
            (remittance(*answers, icn=pick("1", "2"), **whose), "history"),
            (remittance(*answers, icn=pick("1", "2", ""), **stranger), "history"),
            (word(outcome(), **pick(stranger, {})), "history"),
            (replace(billed, kind=pick("void", "replacement"), payer_claim_number="1"), pick("score", "history")),
        ]
        events.append((*pick(*choices[: 5 if tidy else None]), day(on)))
    return events


def cross_references(rng):
    """One patient's claims under three numbers, and all that can name one of them by something else."""
    pick, events = rng.choice, []
    for _ in range(rng.randint(3, 9)):
        number, icn, named = pick(["A1", "A2", "A3"]), pick("12"), f"urn:clinic|N{pick('12')}"
        billed = claim(line(served=pick([0, 0, 1])), sent=pick([2, 20, 25]), number=number)
        sent = replace(billed, identifiers=f"urn:clinic|N{min(number[1], '2')}")
        choices = [
            sent,
            sent,
            replace(sent, kind=pick(["void", "replacement"]), payer_claim_number=icn),
            remittance(pick([paid(30), denied(15)]), icn=icn, number=number, payer_id=pick(["PAY1", "ERA1"])),
            remittance(denied(40), icn="", number="R1", answers=named, provider_org_id=pick(["ORG1", ""])),
            replace(decided(billed, paid(45)), claim_id="E1", answers=named),
        ]
        events.append((pick(choices), "history", day(50)))
    return events


def erase(log):
    log.db.connection.executescript(
        "DELETE FROM entries; DELETE FROM links; DELETE FROM ledger_state; DELETE FROM journal;"
        "DELETE FROM journal_by_payer; DELETE FROM latest_sent"
    )


@pytest.mark.parametrize("seeds", [range(start, start + 60) for start in range(0, 240, 60)], ids=str)
def test_any_order_and_any_repeats_give_the_same_records(log, seeds):
    for seed in seeds:
        rng = random.Random(seed)
        events, states = tangle(rng), []
        for _ in range(3):
            erase(log)
            seen = {}
            for each, purpose, today in rng.sample(events, len(events)) + rng.choices(events, k=3):
                position = log.position()
                log.add([each], purpose, today)
                now = {record.key: record for record in log.records()}
                changed = {x.patient for x in set(now.values()) ^ set(seen.values())}
                assert changed <= log.changed_since(position), seed
                seen = now
            assert len(seen) == len(list(log.records())), seed
            states.append(state(log))
        assert states[0] == states[1] == states[2], seed


def test_what_names_a_claim_under_another_number_gives_the_same_records_in_any_order(log):
    for seed in range(150):
        rng = random.Random(seed)
        claims = [each for each, _, _ in cross_references(rng)]
        erase(log)
        learn(log, *claims)
        together = state(log)
        for repeats in (0, 3):
            erase(log)
            for each in rng.sample(claims, len(claims)) + rng.choices(claims, k=repeats):
                learn(log, each)
            assert state(log) == together, seed


def test_the_short_cuts_agree_with_resolving_whole_groups(log, monkeypatch):
    def story(seed):
        erase(log)
        for each, purpose, today in tangle(random.Random(seed)):
            log.add([each], purpose, today)
        return sorted(log.ledger_rows(), key=lambda entry: entry.received)

    quick = [story(seed) for seed in range(150)]
    monkeypatch.setattr(resolving, "is_complete", lambda *_: False)
    monkeypatch.setattr(intake, "FEW", 0)
    assert [story(seed) for seed in range(150)] == quick


def test_an_alias_gives_the_same_records_whenever_it_is_added(log):
    for seed in range(120):
        rng = random.Random(seed)
        events, states = tangle(rng), []
        alias = rng.choice([("payer", "ERA1", "PAY1"), ("payer", "PAY2", "ERA1"), ("org", "ORG2", "ORG1")])
        for moment in (0, rng.randrange(len(events)), len(events)):
            erase(log)
            for each, purpose, today in events[:moment]:
                log.add([each], purpose, today)
            log.set_alias(*alias)
            for each, purpose, today in events[moment:]:
                log.add([each], purpose, today)
            states.append(state(log))
        assert states[0] == states[1] == states[2], seed


def test_one_batch_gives_what_its_claims_give_one_by_one(log):
    for seed in range(100):
        claims = [each for each, _, _ in tangle(random.Random(seed))]
        erase(log)
        rehearsed = learn(log, *claims, dry_run=True)
        assert state(log) == ([], [], frozenset())
        assert learn(log, *claims) == rehearsed
        together = state(log)
        erase(log)
        for each in claims:
            learn(log, each)
        assert state(log) == together, seed


def test_a_backtest_ends_as_if_it_had_all_been_history_with_each_claim_stored_once(log, tmp_path):
    sample = simulate(claims=1500, weeks=3)
    learn(log, *sample.open, on=9999)
    for week in sample.weeks:
        score(log, *week.claims, on=9999)
        learn(log, *week.outcomes, on=9999)
    latest = {x.claim_id: x for x in sample.open + [y for w in sample.weeks for y in w.claims]}
    latest |= {x.claim_id: x for week in sample.weeks for x in week.outcomes}
    assert {record.claim for record in log.records()} == set(latest.values())
    assert not any(entry.stored_facts for entry in log.ledger_rows())


def test_a_number_reused_thousands_of_times_is_resolved_claim_by_claim(log, monkeypatch):
    patients = [f"PT{n}" for n in range(2000)]
    claims = [claim(line(cents=100 + n), patient_id=patient) for n, patient in enumerate(patients)]
    filing = learn(log, *claims, *(remittance(x.lines[0], outcome=denied(20), patient_id=x.patient_id) for x in claims))
    assert not filing.waiting and all(firsts(record) == [denied(20)] for record in filing.records)

    sizes = []
    monkeypatch.setattr(unit_of_work, "resolve", lambda *given: sizes.append(len(given[1])) or resolve(*given))
    score(log, claim(patient_id="NEW"))
    learn(log, remittance(paid(20), patient_id="NEW"))
    assert sum(sizes) <= 3 and len(log.find("A1")) == 2001


def test_a_column_that_is_no_claim_number_is_refused(log):
    alike = [decided(claim(line(str(code))), paid(20)) for code in range(intake.MAX_COPIES + 1)]
    filing = learn(log, claim(patient_id="PT2"), *alike)
    assert len(filing.rejected) == len(alike) and "claim_id" in filing.rejected[1]
    assert list(log.records()) == filing.records[:1]


def test_a_claim_that_named_no_patient_is_looked_at_again_when_a_second_patient_fits(log):
    for each in (claim(), claim(sent=25, patient_id=""), claim(patient_id="PT2")):
        learn(log, each)
    assert {(x.claim.patient_id, x.superseded) for x in log.records()} == {("PT1", False), ("", False), ("PT2", False)}


def test_resolving_takes_facts_in_any_order():
    facts = [Fact(x, n) for n, x in enumerate([claim(), remittance(denied(20)), remittance(paid(40))], 1)]
    assert resolve(1, facts, LedgerState(), set()) == resolve(1, facts[::-1], LedgerState(), set())


def test_records_are_found_by_patient_key_and_number(log):
    one, two, other = learn(log, claim(), claim(number="A2"), claim(provider_org_id="ORG2")).records
    assert set(log.of_patients([one.patient])) == {one, two}
    assert log.get([other.key, 7, one.key]) == [other, one]
    assert log.find(" a1 ") == [one, other] and log.find("A1", "ORG2") == [other]
    assert one.received < two.received < other.received


def test_the_home_is_for_its_owner_alone(log):
    learn(log, claim())
    assert stat.S_IMODE(log.db.home.stat().st_mode) == 0o700
    assert {stat.S_IMODE(path.stat().st_mode) for path in log.db.home.iterdir()} == {0o600}


def test_a_folder_that_all_users_share_is_not_made_a_home(tmp_path):
    tmp_path.chmod(0o1777)
    with pytest.raises(PrecedentError, match="shared"):
        Database(tmp_path)
    assert stat.S_IMODE(tmp_path.stat().st_mode) == 0o1777


def test_a_newer_format_is_refused(log):
    log.db.connection.execute(f"PRAGMA user_version = {FORMAT + 1}")
    with pytest.raises(PrecedentError, match="Upgrade"):
        Database(log.db.home)


def test_a_file_that_is_no_database_is_named_and_left_alone(tmp_path):
    (tmp_path / "precedent.sqlite").write_text("notes" * 100)
    with pytest.raises(PrecedentError, match="not a Precedent database"):
        Database(tmp_path)
    assert (tmp_path / "precedent.sqlite").read_text() == "notes" * 100
    with pytest.raises(PrecedentError, match="home folder"):
        Database(tmp_path / "precedent.sqlite")


def test_a_full_disk_is_explained_and_nothing_of_the_batch_is_kept(log):
    learn(log, claim())
    before = state(log)
    log.db.connection.execute("PRAGMA max_page_count = 20")
    with pytest.raises(PrecedentError, match="disk is full"):
        learn(log, *(claim(number=f"B{n}", payer_id="PAY2") for n in range(5000)))
    assert state(log) == before and log.ledger_state().seen_payers == {"PAY1"}


def test_an_inner_transaction_falls_with_the_outer(log):
    with pytest.raises(sqlite3.OperationalError), log.db.transaction() as connection:
        learn(log, claim())
        connection.execute("SELECT nothing")
    assert not list(log.records()) and not log.ledger_state().seen_orgs


def command(home, code):
    opening = f"import os, sys\nfrom tests.ledger_stories import *\nlog = open_log(sys.argv[1])\n{code}"
    return subprocess.Popen([sys.executable, "-c", opening, home], cwd=Path(__file__).parents[1])


def test_a_process_killed_mid_write_leaves_the_last_good_state(log):
    learn(log, claim())
    before = state(log), log.position()
    code = """
log.db.connection.execute("PRAGMA cache_size = 5")  # so that half of the batch is on disk
log.db.connection.set_trace_callback(lambda sql: "INTO journal" in sql and os.kill(os.getpid(), 9))
learn(log, decided(claim(), paid(20)), *(claim(number=f"B{n}") for n in range(3000)))
"""
    assert command(log.db.home, code).wait() == -9
    assert Path(f"{log.db.path}-wal").stat().st_size > 300_000
    assert (state(log), log.position()) == before
    assert log.db.connection.execute("PRAGMA integrity_check").fetchone() == ("ok",)


def test_two_commands_at_once_in_a_new_home_lose_nothing(tmp_path):
    halves = ("claim(number=str(n))", "remittance(denied(20), number=str(n))")
    running = [command(tmp_path / "new", f"for n in range(300): learn(log, {half})") for half in halves]
    assert [process.wait() for process in running] == [0, 0]
    assert [firsts(record) for record in open_log(tmp_path / "new").records()] == [[denied(20)]] * 300


def test_threads_share_one_log(log):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: learn(log, claim(number=f"A{n}", provider_org_id=f"ORG{n % 9}")), range(100)))
    assert len(list(log.records())) == 100 and len(log.ledger_state().seen_orgs) == 9


def test_a_reader_does_not_wait_for_a_writer(log):
    learn(log, claim())
    with log.db.transaction(), ThreadPoolExecutor(1) as pool:
        learn(log, claim(number="A2"))
        assert len(pool.submit(lambda: list(open_log(log.db.home).records())).result(timeout=20)) == 1


@pytest.mark.parametrize("events_of", [tangle, cross_references])
def test_withdrawing_files_equals_never_having_had_them(log, events_of):
    for seed in range(30):
        rng = random.Random(seed)
        events = events_of(rng)
        events += rng.choices(events, k=3)
        wrong, states = set(rng.sample(range(1, len(events) + 1), 2)), []
        for left_out in ((), wrong):
            erase(log)
            for receipt, (each, purpose, today) in enumerate(events, 1):
                if receipt not in left_out:
                    log.add([each], purpose, today, receipts=[receipt if receipt % 4 or receipt in wrong else 0])
            log.withdraw(wrong)
            states.append((state(log), log.ledger_state().seen_orgs))
        assert states[0] == states[1], seed


def test_nothing_that_one_organization_sends_changes_anothers_records(log):
    def theirs():
        records, waiting, aliases = state(log)
        mine = [x for x in records if x.claim.provider_org_id == "THEIRS"]
        return mine, [claim for claim, _ in waiting if "THEIRS" in claim], {x for x in aliases if x[0] == "THEIRS"}

    for seed in range(25):
        rng = random.Random(seed)
        erase(log)
        for each, purpose, today in tangle(rng):
            log.add([replace(each, provider_org_id="THEIRS")], purpose, today, org=rng.choice(["", "THEIRS"]))
        learn(log, claim(number="Z", provider_org_id="THEIRS"))
        before = theirs()
        for each, purpose, today in tangle(rng) + cross_references(rng):
            odd = {"payer_id": rng.choice([each.payer_id, "ERA1"]), "provider_org_id": rng.choice(["", "OURS"])}
            log.add([replace(each, **odd)], purpose, today, org="OURS")
        assert theirs() == before, seed


def test_a_claim_that_is_only_scored_is_no_news_unless_it_could_bear_on_one_that_was_sent(log):
    learn(log, claim(sent=10))
    mark = log.position()
    later, same_day, answered = score(
        log,
        claim(sent=11, number="B1", patient_id="PT2"),
        claim(sent=10, number="B2", patient_id="PT3"),
        claim(sent=11, number="B3", patient_id="PT4"),
    ).records
    assert log.changed_since(mark, answered_only=True) == {same_day.patient}
    (corrected,) = score(log, claim(sent=12)).records  # it supersedes the first
    learn(log, remittance(denied(20), number="B3", patient_id="PT4"))
    news = {same_day.patient, answered.patient, corrected.patient}
    assert log.changed_since(mark, answered_only=True) == news and log.changed_since(mark) == {later.patient, *news}


def test_in_a_home_from_an_earlier_release_any_claim_up_to_today_may_have_been_sent(log):
    learn(log, claim(sent=10))
    log.db.connection.execute("DROP TABLE latest_sent")
    log, mark = open_log(log.db.home), log.position()
    (scored,) = score(log, claim(sent=5, number="B1")).records
    assert log.changed_since(mark, answered_only=True) == {scored.patient}


@pytest.mark.parametrize("seed", range(30))
def test_a_release_leaves_what_the_same_claims_would_as_history(tmp_path, seed):
    rng, origin = random.Random(seed), Origin(group_control_number="7", transaction_number="0001", batch_id="B7")
    plain = [claim(number=f"P{at}", patient_id=f"PT{at}", patient_name="DOE, PAT") for at in range(4)]
    others = [each for each, _, _ in tangle(rng)]
    if seed % 2:
        others.append(replace(word(Outcome("rejected", day(3)), number=""), kind="acknowledgment", answers="BHT03|B7"))
    scored = [*plain, *(x for x in others if x.kind != "remittance" and not x.has_outcome)]
    released = [replace(x, origin=origin) for x in scored if x in plain or rng.random() < 0.8]
    released[1] = replace(released[1], lines=claim(line("99214")).lines)
    marked = {}

    def left_by(purpose):
        log = open_log(tmp_path / purpose)
        with log.remembering() if purpose == "release" else nullcontext():
            log.add([x for x in others if x not in scored], "history", day(90))
            log.add(scored, "score", day(90), receipts=[1] * len(scored))
            position = log.position()
            filing = log.add(released, purpose, day(90), receipts=[2] * len(released))
        sql = log.db.connection
        marked[purpose] = sql.execute("SELECT count(*) FROM sendings").fetchone()[0]
        columns = "received, number, patient_key, key, patient, cause"
        stored = [sorted(sql.execute(query)) for query in (f"SELECT {columns} FROM entries", "SELECT * FROM links")]
        # Encoded, since all origins compare equal.
        rows = [msgpack.encode(x) for x in sorted(log.ledger_rows(), key=lambda row: row.received)]
        records = sorted(map(msgpack.encode, log.records()))
        changed = log.changed_since(position, answered_only=True), log.billed_since(position, [plain[0].payer_id])
        return filing, log.changed_since(position), changed, stored, rows, records

    assert left_by("release") == left_by("history")
    # The others may void some of the plain claims, but never the first. An acknowledgment that waits has to be joined.
    assert not marked["history"] and bool(marked["release"]) != bool(seed % 2)


@pytest.mark.parametrize("beside", ["a forgotten patient", "claims with no organization"])
def test_a_release_bars_and_scopes_claims_as_history_does(tmp_path, beside):
    claims = [claim(number=f"P{at}", patient_id=f"PT{at}") for at in range(2)]
    org = claims[0].provider_org_id

    def left_by(purpose):
        log = open_log(tmp_path / purpose)
        if beside == "claims with no organization":
            log.add([claim(number="OLD", provider_org_id="")], "history", day(90))
        log.add(claims, "score", day(90), receipts=[1, 1])
        if beside == "a forgotten patient":
            log.bar(org, "PT0")
        filing = log.add(claims, purpose, day(90), org=org, receipts=[2, 2])
        return filing, sorted(log.ledger_rows(), key=lambda row: row.received)

    filing, rows = left_by("release")
    assert (filing, rows) == left_by("history")
    if beside == "a forgotten patient":
        assert list(filing.rejected) == [0] and [row.record.sent for row in rows] == [False, True]
    else:
        assert [row.facts[0].deliveries[-1].tenant_scope for row in rows[1:]] == [org, org]


@pytest.mark.parametrize("seed", range(20))
def test_the_parts_hold_every_record_once(log, seed, monkeypatch):
    rng = random.Random(seed)
    monkeypatch.setattr(local_log, "SHARD_CLAIMS", rng.randint(1, 6))
    for each, _, _ in tangle(rng):
        learn(log, each, claim(number=f"N{rng.random()}"))
    with log._unit_of_work() as work:  # a copy's `received` is no place in the order of arrival
        work.settle(number_key("COPY"), [Fact(claim(number="COPY"), received=COPIED + seed)])
    count = rng.randint(1, 4)
    parts = [log.part(number, count) for number in range(count)]
    assert sorted(x.key for part in parts for x in part) == sorted(x.key for x in log.records())


def test_a_part_holds_claims_that_arrived_together(log, monkeypatch):
    monkeypatch.setattr(local_log, "SHARD_CLAIMS", 3)
    learn(log, *(claim(number=f"A{at}", patient_id=f"PT{at}") for at in range(1, 9)))
    assert [x.claim.claim_id for x in log.part(0, 2)] == ["A1", "A2", "A6", "A7", "A8"]


def released(log, *claims):
    """Scored from file 1, and sent in file 2."""
    log.add(claims, "score", day(90), receipts=[1] * len(claims))
    origin = Origin(group_control_number="7", transaction_number="0001", batch_id="B7")
    log.add([replace(x, origin=origin) for x in claims], "release", day(90), receipts=[2] * len(claims))
    assert sendings_in(log) == len(claims)


def sendings_in(log):
    return log.db.connection.execute("SELECT count(*) FROM sendings").fetchone()[0]


def test_a_released_claim_reads_as_sent_by_every_way_to_it(log):
    released(log, claim(patient_name="DOE, PAT"), claim(patient_id="PT9", patient_name="DOE, PAT"))
    one, other = records = list(log.records())
    links = [each for row in log.ledger_rows() for each in row.links]
    ways = (
        *(records, log.get([one.key]), log.find(one.claim.claim_id), log.of_patients([one.patient])),
        *(log.related([other]), log.shard(0, 1), log.with_links(links), [x.record for x in log.ledger_rows([2])]),
    )
    assert all(found and all(x.sent and x.claim.origin.batch_id == "B7" for x in found) for found in ways)


def test_what_a_release_added_outlasts_an_answer_and_goes_with_its_file_or_its_patient(log):
    answered, forgotten, _ = claims = [claim(number=f"P{at}", patient_id=f"PT{at}") for at in range(3)]
    released(log, *claims)
    learn(log, replace(word(Outcome("rejected", day(3)), number="P0"), kind="acknowledgment", patient_id="PT0"))
    [record] = log.find(answered.claim_id)
    assert record.answers and record.claim.origin.batch_id == "B7" and sendings_in(log) == 2
    log.forget(forgotten.provider_org_id, forgotten.patient_id)
    assert sendings_in(log) == 1
    log.withdraw([2])
    [record] = log.find("P2")
    assert not (record.sent or record.claim.origin.batch_id or sendings_in(log))


def test_a_much_reused_number_is_released_without_comparing_each_claim_with_every_other(log, monkeypatch):
    claims, compared = [claim(patient_id=f"PT{at}") for at in range(300)], []
    only_scored = sending._only_scored
    monkeypatch.setattr(sending, "_only_scored", lambda rows, x: compared.append(len(rows)) or only_scored(rows, x))
    log.add(claims, "score", day(90), receipts=[1] * len(claims))
    log.add(claims, "release", day(90), receipts=[2] * len(claims))
    assert [x.sent for x in log.records()] == [True] * len(claims) and sum(compared) <= 20 * len(claims)


def test_a_damaged_sending_is_found_by_the_checkup(log):
    released(log, claim())
    assert "log" not in unreadable_rows(log.db)
    log.db.connection.execute("UPDATE sendings SET sending = substr(sending, 1, 20)")
    assert unreadable_rows(log.db)["log"] == 1


def test_what_is_remembered_gives_way_to_another_commands_change(tmp_path):
    log, other = open_log(tmp_path), open_log(tmp_path)
    with log.remembering():
        log.add([claim()], "score", day(90), receipts=[1])
        other.add([claim(line("99215"))], "score", day(90), receipts=[3])
        for _ in range(2):
            assert [x.claim.lines[0].procedure_code for x in log.find(claim().claim_id)] == ["99215"]
            log.add([claim(number="ANOTHER")], "score", day(90))
