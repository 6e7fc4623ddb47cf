"""Decisions in SQLite."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from itertools import count, groupby
from operator import itemgetter

from msgspec import DecodeError

from precedent.engine.decision import Decision
from precedent.stores.decision_blocks import (
    BLOCK_SIZE,
    Block,
    Summary,
    block_of,
    decision_from_json,
    entries_in,
    entries_of,
    in_blocks,
    opened,
    summary_from,
)
from precedent.stores.decisions import Decided, PackedDecision
from precedent.stores.encoding import mentions_any
from precedent.stores.local.database import AMONG, Database, insert, listed
from precedent.stores.traces import Traces

# The blocks are large, so they are appended to a table of their own, and the rows that are searched stay narrow.
# A block holds nothing but the decisions that some row points to: what is replaced or removed is taken out at once.
_SCHEMA = """
CREATE TABLE IF NOT EXISTS decision_blocks (id INTEGER PRIMARY KEY, decisions BLOB NOT NULL, summaries BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS decisions (
    key INTEGER PRIMARY KEY, block INTEGER NOT NULL, trial_version TEXT, trial BLOB, place INTEGER NOT NULL DEFAULT 0
)"""
_KEEPING_THE_SAMPLE = """ON CONFLICT (key) DO UPDATE SET block = excluded.block, place = excluded.place,
    trial_version = coalesce(excluded.trial_version, trial_version), trial = coalesce(excluded.trial, trial)"""
_PLACES = "SELECT block, place, key FROM decisions"

Place = tuple[int, int, int]  # a block, a place in it, and the record key whose decision is there


class SqliteDecisions:
    def __init__(self, db: Database) -> None:
        self._db = db
        db.ensure(_SCHEMA)

    def put(self, decided: Sequence[Decided]) -> None:
        placed = _in_blocks({each.record.key: each for each in decided}.values())
        with self._db.transaction() as sql:
            self._take_out([each.record.key for each in decided])
            (first,) = sql.execute("SELECT coalesce(max(id), 0) + 1 FROM decision_blocks").fetchone()
            insert(sql, "decision_blocks", [(at, x.decisions, x.summaries) for at, x in zip(count(first), placed)])
            rows = [
                (x.record.key, at, x.calibration_sample and x.outline.model_version, x.calibration_sample, place)
                for at, theirs in enumerate(placed.values(), first)
                for place, x in theirs.items()
            ]
            insert(sql, "decisions", sorted(rows, key=itemgetter(0)), _KEEPING_THE_SAMPLE)

    def get(self, keys: Collection[int]) -> dict[int, Decision]:
        with self._db.transaction(write=False):
            return {key: decision_from_json(text) for key, text in self._entries("decisions", self._places(keys))}

    def summaries(self, keys: Collection[int]) -> dict[int, Summary]:
        with self._db.transaction(write=False):
            return {key: summary_from(entry) for key, entry in self._entries("summaries", self._places(keys))}

    def calibration_samples(self, keys: Collection[int], version: str) -> dict[int, bytes]:
        query = f"SELECT key, trial FROM decisions WHERE key {AMONG} AND trial_version = ?"
        with self._db.faults():
            return dict(self._db.connection.execute(query, (listed(keys), version)))

    def remove(self, keys: Collection[int]) -> None:
        with self._db.transaction() as sql:
            self._take_out(keys)
            sql.execute(f"DELETE FROM decisions WHERE key {AMONG}", (listed(keys),))

    def revise(self, revised: Callable[[int, Decision], Decision | None], only: Traces | None = None) -> None:
        with self._db.transaction() as sql:
            if only:
                mentions = mentions_any(only.claim_ids)
                blocks = [at for at, each in sql.execute("SELECT id, summaries FROM decision_blocks") if mentions(each)]
            rows = sql.execute(f"{_PLACES} WHERE block {AMONG}", (listed(blocks),)) if only else sql.execute(_PLACES)
            gone = []
            for at, places in groupby(sorted(rows), itemgetter(0)):
                changes, texts = {}, entries_in(self._read(at, "decisions"))
                for _, place, key in places:
                    decision = decision_from_json(texts[place])
                    if (after := revised(key, decision)) is not decision:
                        changes[place] = after
                        gone += [] if after else [key]
                if changes:
                    self._change(at, changes)
            sql.execute(f"DELETE FROM decisions WHERE key {AMONG}", (listed(gone),))

    def keys_by_block(self) -> Iterator[list[int]]:
        places = sorted(self._db.connection.execute(_PLACES))
        return ([key for _, _, key in theirs] for _, theirs in groupby(places, itemgetter(0)))

    def _places(self, keys: Collection[int]) -> list[Place]:
        return sorted(self._db.connection.execute(f"{_PLACES} WHERE key {AMONG}", (listed(keys),)))

    def _entries(self, column: str, places: Iterable[Place]) -> Iterator[tuple[int, memoryview]]:
        for at, theirs in groupby(places, itemgetter(0)):
            entries = entries_in(self._read(at, column))
            yield from ((key, entries[place]) for _, place, key in theirs)

    def _read(self, block: int, column: str) -> bytes:
        """Empty if the block is missing, which reads as damage."""
        row = self._db.connection.execute(f"SELECT {column} FROM decision_blocks WHERE id = ?", (block,)).fetchone()
        return row[0] if row else b""

    def _take_out(self, keys: Collection[int]) -> None:
        """From their blocks. A damaged block does not stop a claim from being scored again, and goes with its last."""
        sql = self._db.connection
        for at, group in groupby(self._places(keys), itemgetter(0)):
            places = [place for _, place, _ in group]
            try:
                self._change(at, dict.fromkeys(places))
            except DecodeError:
                if sql.execute("SELECT count(*) FROM decisions WHERE block = ?", (at,)).fetchone()[0] == len(places):
                    sql.execute("DELETE FROM decision_blocks WHERE id = ?", (at,))

    def _change(self, at: int, changes: Mapping[int, Decision | None]) -> None:
        """By place in the block. None takes the decision out."""
        sql, summaries = self._db.connection, self._read(at, "summaries")
        if not any(changes.get(place, entry) for place, entry in enumerate(entries_in(summaries))):
            sql.execute("DELETE FROM decision_blocks WHERE id = ?", (at,))
            return
        entries = opened(Block(self._read(at, "decisions"), summaries))
        block = block_of([entries_of(changes[place]) if place in changes else x for place, x in enumerate(entries)])
        query = "UPDATE decision_blocks SET decisions = ?, summaries = ? WHERE id = ?"
        sql.execute(query, (block.decisions, block.summaries, at))


def _in_blocks(decided: Iterable[Decided]) -> dict[Block, dict[int, Decided]]:
    """Each block, with its decisions by place. A worker's is used as it is, unless some of it is not to be stored."""
    packed: dict[Block, dict[int, Decided]] = defaultdict(dict)
    loose = []
    for each in decided:
        if isinstance(outline := each.outline, PackedDecision):
            packed[outline.reader.block][outline.place] = each
        else:
            loose.append(each)
    placed = {}
    for block, theirs in packed.items():
        if len(theirs) < BLOCK_SIZE:
            block = block_of([x if place in theirs else entries_of(None) for place, x in enumerate(opened(block))])
        placed[block] = theirs
    for number, block in enumerate(in_blocks([each.decision for each in loose])):
        placed[block] = dict(enumerate(loose[number * BLOCK_SIZE : (number + 1) * BLOCK_SIZE]))
    return placed
