"""The log as training works on it, apart for each model that is to be built from it."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, cached_property, partial
from operator import attrgetter

import numpy as np

from precedent.claims.record import Record
from precedent.engine.backtest import Testing
from precedent.engine.features.history import Census, census
from precedent.engine.features.line_columns import NEVER
from precedent.engine.features.lines import encode, org_key
from precedent.engine.features.resolved import HistoryLines, learnable
from precedent.engine.precedents.indexing import embedded
from precedent.engine.routing import Settings
from precedent.engine.rules.applying import RuleApplier
from precedent.engine.rules.facts import repeating_values
from precedent.engine.rules.observed import RuleHistory, digests, observe
from precedent.engine.rules.past import PastRules
from precedent.engine.rules.rulebook import ACCOUNTS_FOR, Rulebook
from precedent.engine.rules.window import Places, places_of, recent_keys, with_keys
from precedent.engine.shards import LocalShards, Shards, whole
from precedent.engine.table import Array
from precedent.service.checking import check_records
from precedent.service.executor import Executor, held_log, over_log
from precedent.service.reference import open_reference
from precedent.service.settings import scope_of
from precedent.stores.interface import Stores

_SAMPLED_FOR_VALUES = 8000  # claims


@dataclass
class History:
    scope: str
    orgs: set[str]  # that it was read for
    lines: Shards[HistoryLines]
    position: int  # of the log before it was read
    _past_rules: Callable[[tuple[int, ...] | None], PastRules]

    @cached_property
    def days(self) -> Census:
        return census(self.lines)

    def rules(self, repeating: Sequence[int] | None = None) -> PastRules:
        """`repeating` are a bundle's; without them, they are found afresh."""
        return self._past_rules(None if repeating is None else tuple(repeating))


@contextmanager
def histories(stores: Stores, settings: Settings, executor: Executor | None = None) -> Iterator[Iterator[History]]:
    """One for everyone; or, when learning is not shared, each organization's in turn, in this process."""
    position, ledger_state = stores.log.position(), stores.log.ledger_state()
    orgs = {org_key(org): org for org in ledger_state.every_org()} or {org_key(""): ""}
    with held_log(stores, executor, _lines) as shards:
        reader = _RuleReader(stores, executor, shards)
        if settings.sharing != "none":
            yield iter([History("", set(orgs.values()), shards, position, reader.past_rules(None))])
        else:
            yield (
                History(
                    scope_of(orgs[key], settings), {orgs[key]}, LocalShards([lines]), position, reader.past_rules(key)
                )
                for key, lines in shards.grouped(_by_org, whole)
                if key in orgs
            )


def testing_on(stores: Stores, settings: Settings) -> Testing:
    from precedent.stores.local.index import FaissIndex  # switching models needs no faiss

    return Testing(settings, stores.outside, FaissIndex, stores.log.get, partial(check_records, stores))


class _RuleReader:
    """Reads the log for rules once, however many models are built from it."""

    def __init__(self, stores: Stores, executor: Executor | None, shards: Shards[HistoryLines]) -> None:
        self._stores, self._executor, self._shards = stores, executor, shards
        self._observed = cache(self._observe)

    def past_rules(self, org: int | None) -> Callable[[tuple[int, ...] | None], PastRules]:
        made = cache(partial(self._past_rules, org))
        return lambda repeating: made(self._repeating if repeating is None else repeating)

    @cached_property
    def _repeating(self) -> tuple[int, ...]:
        first = self._stores.log.shard(0, self._stores.log.shard_count())
        return tuple(repeating_values(sorted(first, key=attrgetter("key"))[:_SAMPLED_FOR_VALUES]))

    @cached_property
    def _recent(self) -> Array | None:
        """The keys of the claims that rules are learned from; None for all."""
        return recent_keys(self._shards.each(_sent_as_claims))

    def _observe(self, repeating: tuple[int, ...]) -> RuleHistory:
        open_reference(self._stores)  # its first use stores the built-in tables, which a worker may not do
        work = partial(_observed, frozenset(repeating), self._recent)
        return RuleHistory.joined(over_log(self._stores, self._executor, work))

    def _past_rules(self, org: int | None, repeating: tuple[int, ...]) -> PastRules:
        history = self._observed(repeating)
        if org is not None:
            history = RuleHistory.joined([history.take(history.lines.org == org)])
        rules = PastRules(history, list(repeating), np.empty(0, np.int64))
        if self._recent is not None and org is None and any(history.facts_among(history.lines)):
            recent = history.lines.key[history.lines.lead]
            work = partial(_older_ruled, rules.on([NEVER])[0].rulebook, frozenset(repeating), recent)
            rules.older = np.sort(np.concatenate(list(over_log(self._stores, self._executor, work))))
        return rules


def _lines(stores: Stores, records: list[Record]) -> HistoryLines:
    return embedded(learnable(records), records, stores.outside.embedder)


def _sent_as_claims(lines: HistoryLines) -> Places:
    return places_of(lines).take(~lines.from_remittances)


def _observed(repeating: frozenset[int], recent: Array | None, stores: Stores, records: list[Record]) -> RuleHistory:
    wanted = records if recent is None else with_keys(records, recent)
    return observe(wanted, digests(records), repeating, partial(check_records, stores, history=records))


def _older_ruled(
    rulebook: Rulebook, repeating: frozenset[int], recent: Array, stores: Stores, records: list[Record]
) -> Array:
    older = with_keys(records, recent, wanted=False)
    found = RuleApplier(rulebook).breaches(older, encode(older), check_records(stores, older, records), repeating, {})
    ruled = (any(x.rule >= 0 and x.finding.probability >= ACCOUNTS_FOR for x in each) for each in found)
    return np.array([record.key for record, is_ruled in zip(older, ruled) if is_ruled], np.int64)


def _by_org(lines: HistoryLines) -> tuple[Array, HistoryLines]:
    return lines.org, lines
