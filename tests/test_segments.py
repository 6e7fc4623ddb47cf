"""A large history is cut into shards and its resolved lines into segments. Neither may change an answer."""

import subprocess
import sys

import numpy as np
import pytest

from precedent import Precedent
from precedent.engine.columns import concatenate
from precedent.engine.precedents import segments as segmenting
from precedent.engine.precedents.indexing import Indexed
from precedent.engine.precedents.segments import Segment, Segments, age_of, segment_number
from precedent.service.admin.forget import forget
from precedent.service.stores import open_stores
from precedent.stores.local.index import FaissIndex
from tests.index_stories import distances, lines_of, queries_from, settled
from tests.small_home import all_bytes, assert_learned_exactly_the_log, memory_of, small_sample

MATCHES = [("topic", "payer"), ("topic", "plan"), ("topic",), ("payer",), (), ("topic", "org"), ("org", "denied")]


@pytest.mark.parametrize("seed", range(3))
def test_lines_that_come_and_go_are_searched_as_one_table_of_them_would_be(trained_home, monkeypatch, seed):
    monkeypatch.setattr(segmenting, "RECENT_LINES", 500)
    rng, every = np.random.default_rng(seed), lines_of(trained_home)
    first, *later = (
        every.take(rows) for rows in np.split(rng.permutation(every.size)[:5000], [3000, 3300, 3600, 4700])
    )
    held = Segments.of(*(Segment.of(first.take(segment_number(first, 3) == number)) for number in range(3)))
    marks, rewritten = set(first.mark.tolist()), 0
    for came in later:
        gone = np.flatnonzero(rng.random(held.size) < 0.03)
        marks = marks.difference(held.take(gone, Indexed).mark.tolist()).union(came.mark.tolist())
        held = held.exchanged(gone, came)
        due = held.due(purge=False)
        held, rewritten = held.with_settled({x: Segment.of(held.piece(x)) for x in due}), rewritten + len(due)
        lines, queries = concatenate(list(held.pieces())), queries_from(every, 12, blur=seed)
        assert sorted(lines.mark.tolist()) == sorted(marks)
        for match in MATCHES:
            hits = FaissIndex(held).search(queries, 20, match)
            for at in range(queries.size):
                rows, exact = distances(lines, queries, at, match)
                best, found = np.lexsort((age_of(lines.day, lines.mark)[rows], exact)), hits.take(hits.query == at)
                assert found.distance.tolist() == exact[best[:20]].tolist()
                assert found.key[:10].tolist() == lines.key[rows[best[:10]]].tolist()
    assert 0 < rewritten < 3 * len(later)


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    home = tmp_path_factory.mktemp("whole") / "home"
    Precedent(home).train(small_sample().history)
    return home


@pytest.fixture
def cut_small(tmp_path, monkeypatch):
    monkeypatch.setattr("precedent.stores.local.log.SHARD_CLAIMS", 400)
    monkeypatch.setattr("precedent.engine.index_state.SEGMENT_LINES", 900)
    Precedent(tmp_path / "home").train(small_sample().history)
    return tmp_path / "home"


def test_shards_and_segments_change_no_decision_and_learning_leaves_the_segments_alone(whole, cut_small, monkeypatch):
    stores, week = open_stores(cut_small), small_sample().weeks[0]
    before = [segment.name for segment in memory_of(stores).segments.settled]
    assert stores.log.shard_count() > 3 and len(before) > 2
    for ours, theirs in zip(*(Precedent(x).score(week.claims, dry_run=True).decisions for x in (cut_small, whole))):
        assert ours.final_denial_probability == pytest.approx(theirs.final_denial_probability, abs=2e-3)
        assert (ours.recommendation, ours.supporting_cases) == (theirs.recommendation, theirs.supporting_cases)

    monkeypatch.setattr("precedent.service.news.PATIENTS_AT_ONCE", 20)
    Precedent(cut_small).learn(week.outcomes)
    segments = memory_of(stores).segments
    assert [segment.name for segment in segments.settled] == before and segments.recent.size
    assert_learned_exactly_the_log(stores)

    claim = small_sample().history[0]
    assert claim.claim_id.encode() in all_bytes(cut_small / "models")
    forget(stores, claim.provider_org_id, claim.patient_id)
    assert claim.claim_id.encode() not in all_bytes(cut_small / "models")
    assert_learned_exactly_the_log(stores)


@pytest.mark.parametrize(("mapped_from", "hard_limit"), [(0, 4096), (256 << 10, 40)], ids=["large", "small"])
def test_a_low_limit_on_open_files_does_not_stop_scoring(whole, mapped_from, hard_limit):
    program = f"""
import resource
from precedent import Precedent
from precedent.stores.local import parts
parts._MAPPED_FROM = {mapped_from}
resource.setrlimit(resource.RLIMIT_NOFILE, (40, {hard_limit}))
claim = dict(claim_id="1", provider_org_id="A", lines=[dict(procedure_code="99213")])
print(len(Precedent({str(whole)!r}).score_one(claim, dry_run=True).supporting_cases))
"""
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stdout == "5\n"


@pytest.mark.parametrize("match", [(), ("topic",), ("org",)])
def test_a_search_in_blocks_finds_the_very_same_lines(trained_home, monkeypatch, match):
    lines = lines_of(trained_home)
    index, queries = FaissIndex(settled(lines)), queries_from(lines, 60, blur=1)
    whole = index.search(queries, 20, match)
    monkeypatch.setattr("precedent.stores.local.index._POINTS_AT_ONCE", 7)
    in_blocks = index.search(queries, 20, match)
    assert whole.size and all(map(np.array_equal, vars(whole).values(), vars(in_blocks).values()))
