"""Which bundle is live. A switch rebuilds the counts and the index from the log, so it loses no outcome."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from functools import partial

import msgspec
import numpy as np
from msgspec import Struct

from precedent.claims.problems import Damaged, PrecedentError
from precedent.claims.record import Record
from precedent.engine.bundle import Bundle
from precedent.engine.calibration import SAMPLES_USED, calibrate
from precedent.engine.columns import concatenate
from precedent.engine.features.history import claim_outcomes
from precedent.engine.features.line_columns import NEVER, Counted, Dated
from precedent.engine.index_state import IndexState
from precedent.engine.routing import Calibration, Router, Settings
from precedent.engine.rules.learning import learn_rules
from precedent.engine.scores import ClaimSamples
from precedent.monitoring.accuracy import Accuracy, Contest, accuracy
from precedent.service.checking import check_records
from precedent.service.executor import Executor
from precedent.service.history import History, histories
from precedent.service.learn import live_samples, publish, without_patients
from precedent.service.privacy.audit import record_action
from precedent.service.settings import read_settings, scope_of
from precedent.stores.interface import Stores

_OWN_MODELS = Settings(sharing="none")
_OPEN_DAYS = 180  # a claim that was sent this long before a bundle was built is not looked for among its samples


class Promotions(Struct):
    """What became of one scope's bundles."""

    replaced: list[str] = []  # versions that were live, oldest first
    contests: dict[str, Contest] = {}  # by version, how it did against the bundle that was then live


class Listed(Struct):
    version: str
    org: str | None  # None for a model that serves everyone
    status: str  # "live", "held back", "kept", or "outdated" for one that another release built
    claims: int
    denials: int
    backtest: Accuracy  # on its own held-back claims, which differ from one bundle to the next
    contest: Contest | None


def list_models(stores: Stores, org: str | None = None) -> list[Listed]:
    """Newest first."""
    settings, ledger_state, listed = read_settings(stores), stores.log.ledger_state(), []
    names = {own_scope(name): name for name in ledger_state.every_org()}
    for scope, live in _live_versions(stores, org).items():
        promotions = read_promotions(stores, scope)
        for version in reversed(stores.models.versions(scope)):
            about, contest = stores.models.summary(scope, version), promotions.contests.get(version)
            held_back = contest and contest.worse and version not in promotions.replaced
            status = "live" if version == live else "held back" if held_back else "kept"
            if about.outdated:
                status, tested = "outdated", accuracy(np.empty(0), np.empty(0, bool))
            else:
                samples = stores.models.bundle(scope, version).backtest
                tested = accuracy(Router(calibrate(samples, settings), settings).probability(samples), samples.denied)
            listed.append(Listed(version, names.get(scope), status, about.claims, about.denials, tested, contest))
    return listed


def promote(
    stores: Stores, version: str, *, org: str | None = None, who: str = "", executor: Executor | None = None
) -> None:
    """When each organization has its own model, this acts on `org`, or else on all that have this version."""
    with stores.models.artifacts.writing():
        wanted = {scope for scope, live in _holders(stores, version, org).items() if live != version}
        bundles = {scope: stores.models.bundle(scope, version) for scope in wanted}
        for history in _histories_of(stores, wanted, executor):
            bundle = bundles[history.scope]
            record_action(stores, "promote", who, model_version=version)  # first, so that no switch is off the trail
            go_live(stores, history, bundle)


def roll_back(stores: Stores, *, org: str | None = None, who: str = "", executor: Executor | None = None) -> list[str]:
    """Go back to what was live before; a second call goes further back. Gives the versions that are now live."""
    restored = []
    with stores.models.artifacts.writing():
        lives = _live_versions(stores, org)
        earlier = {scope: _usable_before(stores, scope, live) for scope, live in lives.items()}
        for history in _histories_of(stores, {scope for scope in lives if earlier[scope]}, executor):
            scope = history.scope
            restored.append(earlier[scope].pop())
            bundle = stores.models.bundle(scope, restored[-1])
            record_action(stores, "roll_back", who, model_version=bundle.version)
            go_live(stores, history, bundle, undoable=False)
            write_promotions(stores, scope, Promotions(earlier[scope], read_promotions(stores, scope).contests))
    if not restored:
        raise PrecedentError("No earlier model that still works was live, so there is nothing to roll back to.")
    return restored


def rebuild(stores: Stores, scopes: Collection[str], settings: Settings, executor: Executor | None = None) -> None:
    """Make these live bundles' counts and index afresh from the log. `settings` are of their kind of sharing."""
    with stores.models.artifacts.writing():
        for history in _histories_of(stores, scopes, executor, settings):
            if pointer := stores.models.pointer(history.scope):
                go_live(stores, history, stores.models.bundle(history.scope, pointer.version), undoable=False)


def remove_model(stores: Stores, version: str, *, org: str | None = None, who: str = "") -> None:
    with stores.models.artifacts.writing():
        holders = _holders(stores, version, org)
        if version in holders.values():
            raise PrecedentError("That model is live. Put another live first.")
        for scope in holders:
            promotions = read_promotions(stores, scope)
            promotions.contests.pop(version, None)
            write_promotions(
                stores, scope, Promotions([x for x in promotions.replaced if x != version], promotions.contests)
            )
            record_action(stores, "remove_model", who, model_version=version)
            stores.models.discard(scope, version)


def go_live(stores: Stores, history: History, bundle: Bundle, *, undoable: bool = True) -> Calibration:
    """Under the writer's lock. What came or was forgotten since the history was read is applied first."""
    scope = history.scope
    with suppress(Damaged, FileNotFoundError):  # what is damaged may be replaced, but not what is in a newer format
        stores.models.live(scope)
    past = history.rules(bundle.manifest.repeating)
    [rules] = past.on([NEVER])
    ruled = np.union1d(rules.ruled, past.older)
    state = IndexState.of(bundle, history.lines, history.days, ruled, partial(stores.models.keep_segment, scope))
    samples = _earlier_samples(stores, history, bundle)
    now, patients = stores.log.position(), stores.log.changed_since(history.position)
    records = in_scope(stores.log.of_patients(patients), scope)
    state.update(bundle, patients, records, stores.outside.embedder)
    if observed := past.history.updated(patients, records, bundle.repeating, partial(check_records, stores)):
        rules = learn_rules(observed, rules.searched)
    if undoable and (old := stores.models.pointer(scope)):
        promotions = read_promotions(stores, scope)
        promotions.replaced.append(old.version)
        write_promotions(stores, scope, promotions)
    samples = concatenate([without_patients(samples, patients), live_samples(stores, bundle, records)])
    return publish(stores, scope, bundle, state, samples, rules, now, purge=True)


def own_scope(org: str) -> str:
    return scope_of(org, _OWN_MODELS)


def in_scope(records: Iterable[Record], scope: str) -> list[Record]:
    return [record for record in records if not scope or own_scope(record.claim.provider_org_id) == scope]


def read_promotions(stores: Stores, scope: str) -> Promotions:
    return msgspec.json.decode(stores.documents.get("lineage", scope or "all") or b"{}", type=Promotions)


def write_promotions(stores: Stores, scope: str, promotions: Promotions) -> None:
    stores.documents.put("lineage", scope or "all", msgspec.json.encode(promotions))


def _histories_of(
    stores: Stores, scopes: Collection[str], executor: Executor | None, settings: Settings | None = None
) -> Iterator[History]:
    if scopes:
        with histories(stores, settings or read_settings(stores), executor) as found:
            yield from (history for history in found if history.scope in scopes)


def _earlier_samples(stores: Stores, history: History, bundle: Bundle) -> ClaimSamples:
    """The latest claims that this bundle scored in earnest, if it has been live before."""
    pointer, promotions = stores.models.pointer(history.scope), read_promotions(stores, history.scope)
    keys: list[int] = []
    if pointer and bundle.version in (pointer.version, *promotions.replaced):
        claims = concatenate(history.lines.each(partial(_resolved_since, bundle.manifest.last_day - _OPEN_DAYS)))
        newest = claims.key[np.lexsort((claims.key, claims.day))[::-1]]
        for some in np.split(newest, range(SAMPLES_USED, len(newest), SAMPLES_USED)):
            keys += stores.decisions.calibration_samples(some.tolist(), bundle.version)
            if len(keys) >= SAMPLES_USED:
                break
    return live_samples(stores, bundle, stores.log.get(keys))


def _resolved_since(day: int, lines: Dated) -> Counted:
    claims = Counted.of(lines).take(lines.lead)
    return claims.take(claim_outcomes(lines)[0] & (claims.day >= day))


def _usable_before(stores: Stores, scope: str, live: str) -> list[str]:
    replaced = read_promotions(stores, scope).replaced
    return [version for version in replaced if version != live and not stores.models.summary(scope, version).outdated]


def _holders(stores: Stores, version: str, org: str | None) -> dict[str, str]:
    """The live version of each scope that has this one."""
    found = {x: live for x, live in _live_versions(stores, org).items() if version in stores.models.versions(x)}
    if not found:
        raise PrecedentError("No model has that version. `precedent models` lists them.")
    return found


def _live_versions(stores: Stores, org: str | None) -> dict[str, str]:
    pooled = read_settings(stores).sharing != "none"
    if pooled and org:
        raise PrecedentError("One model serves every organization here. Leave the organization out.")
    wanted = own_scope(stores.log.ledger_state().org(org)) if org else None
    return {scope: at.version for scope, at in stores.models.pointers(pooled=pooled).items() if wanted in (None, scope)}
