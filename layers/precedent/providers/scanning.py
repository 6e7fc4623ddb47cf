"""Graph, code surprise, rules and an isolation forest, combined into one ranked list."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime

import numpy as np
import polars as pl
from sklearn.ensemble import IsolationForest

from precedent.providers.billing import Billing
from precedent.providers.checks import Checks
from precedent.providers.claim_rules import claim_rules
from precedent.providers.exclusions import excluded
from precedent.providers.findings import FIGURES, FORMAT, Head, Scan
from precedent.providers.graph import graph_of
from precedent.providers.labels import Names, corrected
from precedent.providers.rules import repetition, yearly_rules
from precedent.providers.surprise import lifts, resemblance
from precedent.providers.thresholds import Thresholds

# What a rule adds on firing, times its standing squared. The unit is code surprise, where about 4 reaches the top 2%.
# A rule that some of any specialty must fire adds little until the figure is far out, and surprise itself already
# measures what is out of specialty.
WEIGHTS = {
    "excluded": 1e4,
    "impossible_day": 60,
    "shared_patients": 3,
    "volume_spike": 1.5,
    "charge_inflation": 0.08,
    "unbundling": 0.1,
    "upcoding": 0.08,
    "intensity": 0.02,
    "concentration": 0.05,
    "out_of_specialty": 0.002,
}
# Surprise is an average over a provider's codes, and the more codes there are, the less of it can be chance.
FEW_CODES, BREADTH_POWER = 3, 0.35
STRANGENESS_WEIGHT = 0.15
TREES = 100
FOREST_PROVIDERS = 50  # the fewest that it is grown on
_FIRED, _STANDING, _OTHER = map(FIGURES.index, ("fired", "standing", "other"))


@dataclass
class References:
    exclusions: pl.DataFrame | None = None
    taxonomies: pl.DataFrame | None = None
    names: Names = field(default_factory=dict)


def scan(billing: Billing, references: References, thresholds: Thresholds) -> Iterator[Scan]:
    """One for each organization. All of them are each other's peers."""
    labeled = billing.specialty
    if references.taxonomies is not None:
        billing = replace(billing, specialty=corrected(billing, references.taxonomies, references.names))
    arrays = _by_mix(billing)
    checks: Checks = {"excluded": excluded(billing, references.exclusions)}
    checks |= yearly_rules(billing, thresholds) | claim_rules(billing, thresholds)
    tables = {rule: table for rule, table in checks.items() if not isinstance(table, str)}
    services = np.bincount(billing.rows["provider"].to_numpy(), billing.rows["services"].to_numpy())
    surprise, strangeness, repeated = arrays.pop("surprise"), arrays.pop("strangeness"), repetition(billing)
    standings = {rule: np.nan_to_num(table[:, _STANDING]) for rule, table in tables.items()}
    isolation = _isolation([np.log(surprise), strangeness, repeated[:, 1], np.log(services), *standings.values()])
    breadth = (np.diff(billing.mix.indptr) / FEW_CODES) ** BREADTH_POWER
    weight = surprise * breadth * np.exp(STRANGENESS_WEIGHT * strangeness)
    weight += 0.5 * repeated[:, 1].clip(0) ** 2 + 5 * (isolation - 0.55).clip(0)
    for rule, table in tables.items():
        weight += (table[:, _FIRED] == 1) * WEIGHTS[rule] * standings[rule] ** 2
    arrays |= tables | {
        "npi": billing.providers["npi"].cast(pl.Binary).to_numpy().astype("S"),
        "specialty": billing.specialty.astype(np.int16),
        "labelled": labeled.astype(np.int16),
        "services": services,
        "score": (np.log1p(weight) / (np.log1p(weight) + 1)).astype(np.float32),
        "signals": np.column_stack([surprise, strangeness, isolation, repeated[:, 0]]).astype(np.float32),
    }
    if billing.tallies is not None:
        names = billing.tallies["names"].sort("lines", "name").unique("provider", keep="last")
        by_provider = dict(names.select("provider", "name").iter_rows())
        arrays["name"] = np.array([by_provider.get(at, "") for at in range(billing.providers.height)], "U60")
    source, now = "files" if billing.tallies is None else "claims", datetime.now(UTC)
    lacks = {rule: table if isinstance(table, str) else "" for rule, table in checks.items()}
    for org, rows in billing.providers.with_row_index().group_by("org").agg("index").sort("org").iter_rows():
        yield Scan(Head(FORMAT, source, org, now, billing.specialties, billing.codes, lacks), _own(arrays, rows))


def _by_mix(billing: Billing) -> dict[str, np.ndarray]:
    graph = graph_of(billing)
    lift = lifts(billing, graph)
    like = resemblance(billing, graph, lift)
    provider, slot = np.nonzero(like.codes >= 0)
    named = pl.DataFrame({"provider": provider, "code": like.codes[provider, slot]}).cast(pl.UInt32)
    totals = billing.rows.join(named, ["provider", "code"]).group_by("provider", "code").agg(pl.col("services").sum())
    services = np.zeros((*like.codes.shape, 1), np.float32)
    services[provider, slot, 0] = named.join(totals, ["provider", "code"], maintain_order="left")["services"]
    return {
        "surprise": lift.sum(axis=1),
        "strangeness": graph.strangeness,
        "resembles": like.specialty,
        "codes": like.codes,
        "code_figures": np.concatenate([services, like.figures], axis=2),
        "neighbours": graph.neighbors.index,
        "neighbour_specialty": billing.specialty.astype(np.int16)[graph.neighbors.index],
        "neighbour_similarity": graph.neighbors.similarity.astype(np.float16),
    }


def _isolation(signals: list[np.ndarray]) -> np.ndarray:
    """Only the high side of each signal is of interest."""
    figures = np.column_stack([np.maximum(each, np.median(each)) for each in signals]).astype(np.float32)
    if len(figures) < FOREST_PROVIDERS:
        return np.zeros(len(figures))
    forest = IsolationForest(n_estimators=TREES, max_samples=min(len(figures), 1_024), random_state=0)
    return -forest.fit(figures).score_samples(figures)


def _own(arrays: dict[str, np.ndarray], providers: list[int]) -> dict[str, np.ndarray]:
    """In order of rank. References to other providers follow, or become -1 outside these."""
    rows = np.array(providers)[np.argsort(-arrays["score"][providers], kind="stable")]
    place = np.full(len(arrays["score"]), -1, np.int32)
    place[rows] = np.arange(len(rows))
    own = {name: array[rows] for name, array in arrays.items()}
    own["neighbours"] = place[own["neighbours"]]
    if (shared := own.get("shared_patients")) is not None:
        paired = shared[:, _OTHER] >= 0
        shared[paired, _OTHER] = place[shared[paired, _OTHER].astype(int)]
    return own
