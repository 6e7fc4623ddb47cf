"""Planted providers in CMS's 2012 data, beside the published method: python -m benchmarks.providers [DATA].

It prints shares and counts alone: the NPIs are real.
"""

import sys
from pathlib import Path

import numpy as np
import polars as pl
from scipy.sparse import csr_array, diags_array, vstack

from benchmarks.providers_plantings import PLANTINGS
from benchmarks.targets import at_least, report
from precedent.claims.readers.cms import read_provider_services
from precedent.claims.readers.registries import read_exclusions
from precedent.providers.billing import Billing, billing_of, membership
from precedent.providers.neighbors import unit_rows
from precedent.providers.scanning import References, scan
from precedent.providers.thresholds import Thresholds

TARGETS = {"swap": at_least(0.8, 0.85), "blend": at_least(0.68, 0.75)}
SEEDS = range(200, 210)  # the ranking's constants were chosen on seeds 0 to 7, with a look at 100 to 109
NATIONAL_PROVIDERS = 880_000


def ours(billing: Billing) -> np.ndarray:
    """NPIs, most unusual first."""
    [ranked] = scan(billing, References(), Thresholds())
    return ranked.arrays["npi"].astype(str)


def published(billing: Billing) -> np.ndarray:
    """Its limit of 10 million billings of a code is scaled to the sample. Those that it leaves out come last."""
    counts = billing.mix.power(2)
    visits = np.array(["99201" <= code <= "99215" for code in billing.codes])
    counts = counts[:, ~visits & (counts.sum(axis=0) <= 1e7 * counts.shape[0] / NATIONAL_PROVIDERS)]
    kept = np.flatnonzero(np.diff(counts.indptr) >= 3)
    vectors, billed = unit_rows(counts[kept]), counts[kept].sign()
    blocks = [slice(start, start + 1_000) for start in range(0, len(kept), 1_000)]
    edges = vstack([(vectors[at] @ vectors.T > 0.85).multiply(billed[at] @ billed.T >= 2) for at in blocks])
    edges = csr_array(edges.astype(float) - diags_array(edges.diagonal().astype(float)))
    own = membership(billing.specialty[kept], len(billing.specialties)).T.toarray()
    rank = home = own / np.maximum(own.sum(axis=0), 1)
    for _ in range(30):
        rank = 0.15 * home + 0.85 * (edges @ (rank / np.maximum(edges.sum(axis=1), 1)[:, None]))
    score = np.full(counts.shape[0], -1.0)
    score[kept] = (rank * own.sum(axis=0) * (1 - own)).max(axis=1)  # in units of the specialty's own mean start
    return billing.providers["npi"].to_numpy()[np.argsort(-score, kind="stable")].astype(str)


def found(ranked: np.ndarray, planted: set[str], top: float = 0.02) -> float:
    return len(planted.intersection(ranked[: int(top * len(ranked))])) / len(planted)


def main(data: Path) -> bool:
    rows = read_provider_services((data / "partb_2012_states").iterdir()).rows.with_columns(org=pl.lit(""))
    figures = {}
    for name, plant in PLANTINGS.items():
        shares = []
        for seed in SEEDS if name in TARGETS else SEEDS[:2]:
            changed, planted = plant(rows, np.random.default_rng(seed))
            billing = billing_of(changed)
            shares.append([found(method(billing), planted) for method in (ours, published)])
        figures[name], figures[f"{name}: published method"] = np.mean(shares, axis=0)
        if name in TARGETS:
            figures[f"{name}: worst seed"] = np.min(shares, axis=0)[0]
    exclusions = read_exclusions((data / "leie").iterdir(), []).filter(pl.col("excluded").dt.year() > 2012)
    later = set(exclusions["npi"]) & set(rows["npi"])
    figures["later excluded"] = len(later)
    for title, method in (("later excluded", ours), ("later excluded, published method", published)):
        ranked = method(billing_of(rows))
        places = np.flatnonzero(np.isin(ranked, list(later))) / len(ranked)
        figures[f"{title}: median place, 0 is the top"] = np.median(places)
        figures |= {f"{title}: in the top {top:.0%}": int((places < top).sum()) for top in (0.02, 0.1)}
    return report(figures, TARGETS)


if __name__ == "__main__":
    sys.exit(not main(Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).resolve().parents[2] / "shared" / "data"))
