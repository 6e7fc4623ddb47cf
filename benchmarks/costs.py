"""Accuracy of the cost estimates: on CMS's rows beside two baselines, and on a simulated clearinghouse."""

import argparse
import sys
from dataclasses import replace
from pathlib import Path

import lightgbm
import numpy as np
import polars as pl

from benchmarks.targets import Target, at_least, at_most, report
from precedent.claims.readers.cms import read_provider_services
from precedent.claims.readers.files import read_files
from precedent.claims.record import Record
from precedent.costs.fitting import fit_contracts, fit_medicare
from precedent.costs.medicare import as_paid
from precedent.costs.model import CODE, CostModel
from precedent.costs.remitted import Remitted, paid_lines
from precedent.costs.services import AT, Paid, Services
from precedent.costs.shares import DECILES
from precedent.costs.underpayments import find_underpaid
from precedent.costs.usual import SOURCES
from precedent.engine.table import Array

Figures = dict[str, float]
WAYS = ("with the charge", "without")
TARGETS: dict[str, Target] = {
    "later year, with the charge: log R2": at_least(0.96),
    "later year, without: log R2": at_least(0.91),
    "later year, with the charge: log R2 on seen codes": at_least(0.975),
    "later year, without: log R2 on seen codes": at_least(0.96),
    **{f"later year, {way}: median error, $": at_most(4.5) for way in WAYS},
    "random split, with the charge: log R2": at_least(0.958),
    "random split, without: log R2": at_least(0.943),
    **{
        f"{test}, {way}: coverage's distance from 0.8": at_most(0.03)
        for test in ("later year", "replay")
        for way in WAYS
    },
    **{f"replay, {way}: median error, share": at_most(0.05) for way in WAYS},
    "underpayments: found": at_least(0.9),
    "underpayments: precision": at_least(0.8),
}


def _ranges(model: CostModel, paid: Paid, way: str) -> tuple[Array, Array, Array]:
    """Allowed and patient's P10, P50 and P90, and whether each code was seen. The outcomes are kept from the model."""
    services = Services.of(paid.uncharged() if way == "without" else paid)
    allowed = model.allowed(services, guess := model.guess(services))
    return allowed[:, DECILES], model.shares.owed(services, allowed)[:, DECILES], guess.match == CODE


def _r2(truth: Array, said: Array) -> float:
    return float(1 - np.mean(np.log(truth / said) ** 2) / np.log(truth).var())


def _errors(name: str, truth: Array, said: Array, seen: Array) -> Figures:
    return {
        f"{name}: log R2": _r2(truth, said),
        f"{name}: log R2 on seen codes": _r2(truth[seen], said[seen]),
        f"{name}: median error, $": float(np.median(np.abs(truth - said))),
    }


def _covered(truth: Array, ranges: Array) -> float:
    return float(np.mean((ranges[:, 0] - 0.005 <= truth) & (truth <= ranges[:, 2] + 0.005)))


def _coverage(name: str, paid: Paid, allowed: Array, patient: Array) -> Figures:
    share = _covered(paid.allowed, allowed)
    return {
        f"{name}: P10 to P90 covers": share,
        f"{name}: coverage's distance from 0.8": abs(share - 0.8),
        f"{name}: patient's P10 to P90 covers": _covered(paid.patient, patient),
    }


def _revalued(earlier: pl.DataFrame, later: pl.DataFrame) -> Array:
    """The rows of codes whose median moved by over a tenth since the year before. It takes hindsight to know them."""
    names = ["procedure_code", "place"]

    def medians(rows: pl.DataFrame) -> pl.DataFrame:
        found = rows.group_by(names).agg(median=pl.col("average_allowed").median(), rows=pl.len())
        return found.filter(pl.col("rows") >= 20)

    both = medians(later).join(medians(earlier.filter(pl.col("year") == pl.col("year").max())), names)
    moved = both.filter((pl.col("median") / pl.col("median_right") - 1).abs() > 0.1).select(*names, moved=True)
    return later.join(moved, names, "left", maintain_order="left")["moved"].is_not_null().to_numpy()


def _plain_lightgbm(earlier: pl.DataFrame, later: pl.DataFrame, way: str) -> Array:
    names = ["procedure_code", "specialty", "state", "place"]
    both = pl.concat([earlier, later]).with_columns(pl.col(names).rank("dense"))
    matrix = both.select(*names, "year", *(["average_charge"] if way != "without" else [])).to_numpy().astype(float)
    target = np.log(earlier["average_allowed"].to_numpy())
    data = lightgbm.Dataset(matrix[: earlier.height], target, categorical_feature=list(range(len(names))))
    model = lightgbm.train({"verbose": -1, "num_leaves": 63, "num_threads": 1}, data, 300)
    return np.exp(np.asarray(model.predict(matrix[earlier.height :], num_threads=1)))


def medicare(name: str, earlier: pl.DataFrame, later: pl.DataFrame) -> Figures:
    model, paid, figures = fit_medicare(as_paid(earlier)), as_paid(later), Figures()
    for way in WAYS:
        allowed, patient, seen = _ranges(model, paid, way)
        figures |= _errors(f"{name}, {way}", paid.allowed, allowed[:, 1], seen)
        figures |= _coverage(f"{name}, {way}", paid, allowed, patient)
        if name == "later year":
            figures["later year: share of rows in revalued codes"] = float((moved := _revalued(earlier, later)).mean())
            for which, rows in (("revalued codes", moved), ("other codes", ~moved)):
                figures |= _errors(f"  {which}, {way}", paid.allowed[rows], allowed[rows, 1], seen[rows])
                figures[f"  {which}, {way}: P10 to P90 covers"] = _covered(paid.allowed[rows], allowed[rows])
        figures |= _errors(f"  plain LightGBM, {name}, {way}", paid.allowed, _plain_lightgbm(earlier, later, way), seen)
    medians = dict(earlier.group_by("procedure_code").agg(pl.col("average_allowed").median()).rows())
    said = later["procedure_code"].replace_strict(medians, default=earlier["average_allowed"].median()).to_numpy()
    return figures | _errors(f"  per-code median, {name}", paid.allowed, said, seen)


def _paid(files: list[Path]) -> Remitted:
    return paid_lines([Record(0, 0, 0, claim) for reading in read_files(files) for claim in reading.claims])


def replay(world: Path) -> Figures:
    """Fitted once, to the history, and tested on all the weeks' outcomes."""
    history, later = _paid([world / "history.csv.gz"]), _paid(sorted(world.glob("week*-outcomes.csv.gz")))
    model, figures = fit_contracts(history), Figures()
    for way in WAYS:
        allowed, patient, _ = _ranges(model, later, way)
        figures[f"replay, {way}: median error, share"] = float(np.median(np.abs(allowed[:, 1] / later.allowed - 1)))
        figures |= _coverage(f"replay, {way}", later, allowed, patient)
    bare = replace(later, fields=later.fields.copy(), day=np.zeros(later.size))
    bare.fields[:, [AT[name] for name in (*SOURCES, "modifiers", "month", "lesser")]] = 0
    low, middle, high = _ranges(model, bare, list(WAYS)[-1])[0].T
    figures["replay, payer and code alone: median error, share"] = float(np.median(np.abs(middle / later.allowed - 1)))
    figures["replay, payer and code alone: P10 to P90 covers"] = float(
        np.mean((low <= later.allowed) & (later.allowed <= high))
    )
    rng = np.random.default_rng(0)
    for name, lines in (("underpayments", history), ("underpayments in later weeks, with no refit", later)):
        cut = rng.random(lines.size) < 0.01
        lines.allowed = np.where(cut, (lines.allowed * 0.8).round(2), lines.allowed)
        if lines is history:
            model = fit_contracts(history)
        lines.key = np.arange(lines.size)
        hits = cut[[found.key for found in find_underpaid(model, lines, whole_history=lines is history)]]
        figures |= {f"{name}: found": float(hits.sum() / cut.sum()), f"{name}: precision": float(hits.mean())}
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cms", type=Path, help="a folder of provider-and-service files, for several years")
    parser.add_argument("--year", type=int, default=2021, help="to test on; tune on years up to 2020")
    parser.add_argument("--world", type=Path, help="a simulated clearinghouse")
    options, figures = parser.parse_args(), Figures()
    if options.cms:
        rows = read_provider_services(sorted(options.cms.iterdir())).rows
        rows = rows.filter(pl.col("average_allowed") > 0, pl.col("year") <= options.year)
        latest, drawn = rows["year"] == options.year, pl.Series(np.random.default_rng(0).random(rows.height) < 0.2)
        for name, tested in (("later year", latest), ("random split", drawn)):
            figures |= medicare(name, rows.filter(~tested), rows.filter(tested))
    if options.world:
        figures |= replay(options.world)
    if not figures:
        parser.error("give --cms, --world or both")
    sys.exit(0 if report(figures, TARGETS) else 1)


if __name__ == "__main__":
    main()
