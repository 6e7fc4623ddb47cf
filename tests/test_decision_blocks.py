"""A home stores decisions in blocks, and each must behave as if it were stored alone."""

import random
import sqlite3
from contextlib import closing

import pytest
from msgspec import DecodeError
from msgspec.structs import replace

from precedent.claims.claim import Claim
from precedent.claims.record import Record
from precedent.engine.decision import Decision
from precedent.service.stores import open_stores
from precedent.stores.decision_blocks import BLOCK_SIZE, Summary
from precedent.stores.decisions import Decided, PackedDecisions, unpacked
from precedent.stores.encoding import Unpacker
from precedent.stores.local.checkup import unreadable_rows
from precedent.stores.opening import connect
from precedent.stores.traces import Traces
from tests.small_home import all_bytes
from tests.stored_homes.questions import RELEASES, unpack


def decision(claim_id, words):
    fields = ("O", 0.1, "pass", "low", words, None, None, 0.0, False, 1.5, [], [], [], "v1", (), "P", (0.0, 1.0))
    return Decision(claim_id, *fields, None, "pass")


def decided(by_key, *, packed=False):
    """`by_key` are pairs of a record key and a decision."""
    decisions = [each for _, each in by_key]
    outlines = PackedDecisions.of(decisions).each() if packed else decisions
    records = (Record(key=key, identity=key, patient=key, claim=Claim(claim_id="")) for key, _ in by_key)
    return [Decided(record, outline, None) for record, outline in zip(records, outlines, strict=True)]


@pytest.mark.parametrize("seed", range(4))
def test_what_is_replaced_or_removed_leaves_no_trace_and_the_rest_stays(tmp_path, seed):
    chance, stores, wanted, given = random.Random(seed), open_stores(tmp_path), {}, []

    def new(key):
        given.append(f"words-{len(given)}-end")
        return decision(f'K"\\é{key}.', given[-1])

    for _ in range(25):
        keys = chance.choices(range(200), k=chance.choice((1, 5, 3 * BLOCK_SIZE)))  # some come twice
        match chance.choice(("put", "put", "put some", "remove", "revise")):
            case "remove":
                stores.decisions.remove(keys)
                wanted = {key: each for key, each in wanted.items() if key not in keys}
            case "revise":
                changes = {key: chance.choice((None, new(key))) for key in keys if key in wanted}
                numbers = frozenset(wanted[key].claim_id for key in changes)
                only = chance.choice((None, Traces(frozenset(), frozenset(), frozenset(), numbers, frozenset())))
                stores.decisions.revise(changes.get, only)
                wanted = {key: each for key, each in (wanted | changes).items() if each}
            case action:
                lot = decided([(key, new(key)) for key in keys], packed=chance.random() < 0.6)
                lot = lot[:: 2 if action == "put some" else 1]
                stores.decisions.put(lot)
                wanted |= {each.record.key: each.decision for each in lot}
        assert stores.decisions.get(range(200)) == wanted
        assert stores.decisions.summaries(range(200)) == {key: Summary.of(x) for key, x in wanted.items()}
    stores.scrub()
    stored = all_bytes(tmp_path)
    assert {words for words in given if words.encode() in stored} == {x.explanation for x in wanted.values()}
    stores.decisions.remove(list(wanted))
    assert stores.database.connection.execute("SELECT count(*) FROM decision_blocks").fetchone() == (0,)


def test_packed_decisions_can_be_read_in_any_order_and_again():
    decisions = [decision(f"K{at}", "Fine.") for at in range(2 * BLOCK_SIZE + 3)]
    packed, order = PackedDecisions.of(decisions).each(), random.Random(1).choices(range(len(decisions)), k=300)
    assert [unpacked(packed[at]) for at in order] == [decisions[at] for at in order]


def test_scoring_again_mends_a_damaged_block(tmp_path):
    stores, pairs = open_stores(tmp_path), [(key, decision(f"K{key}", "Fine.")) for key in range(BLOCK_SIZE + 1)]
    stores.decisions.put(decided(pairs))
    sql = stores.database.connection
    sql.execute("UPDATE decision_blocks SET decisions = substr(decisions, 1, 40) WHERE id = 1")
    with pytest.raises(DecodeError):
        stores.decisions.get([0])
    for some, left in ((pairs[:0], BLOCK_SIZE), (pairs[:2], BLOCK_SIZE - 2), (pairs[2:BLOCK_SIZE], None)):
        stores.decisions.put(decided([(key, replace(each, explanation="New.")) for key, each in some]))
        assert unreadable_rows(stores.database).get("decisions") == left
    assert sql.execute("SELECT count(*) FROM decision_blocks WHERE id = 1").fetchone() == (0,)
    assert [x.explanation for _, x in sorted(stores.decisions.get(range(99)).items())] == ["New."] * BLOCK_SIZE + [
        "Fine."
    ]


@pytest.mark.parametrize("release", [x for x in RELEASES if x.name < "0.7"], ids=lambda path: path.name)
def test_an_upgrade_keeps_every_decision_and_a_damaged_one_spoils_no_other(tmp_path, release):
    unpack(release, tmp_path)
    with closing(sqlite3.connect(tmp_path / "home/precedent.sqlite")) as sql, sql:
        query = "SELECT key, id, b.body FROM decisions d JOIN decision_bodies b ON b.id = d.body ORDER BY id"
        first, (damaged, at, _), *rest = sql.execute(query)
        samples = set(sql.execute("SELECT key, trial_version, trial FROM decisions"))
        sql.execute("UPDATE decision_bodies SET body = substr(body, 1, 40) WHERE id = ?", (at,))
    stores, read = connect(tmp_path / "home"), Unpacker(Decision, "decision")
    before = {key: read(body) for key, _, body in (first, *rest)}
    assert len(before) > BLOCK_SIZE and stores.decisions.get(before) == before
    assert set(stores.database.connection.execute("SELECT key, trial_version, trial FROM decisions")) == samples
    assert unreadable_rows(stores.database)["decisions"] == 1
    with pytest.raises(DecodeError):
        stores.decisions.get([damaged])
