"""Speed of the cost estimates on a copy of a trained home, and of training on many CMS rows."""

import argparse
import asyncio
import heapq
import json
import resource
import shutil
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.command import precedent
from benchmarks.http import CALLS, WARM_UP, Client, serving
from benchmarks.targets import Figures, at_least, at_most, report, spread
from precedent.claims.writers.json_claims import claim_to_json
from precedent.engine.deciding import decide
from precedent.service.auth import tokens
from precedent.service.checking import check_records, history_for
from precedent.service.costs.estimate import answer_question, live_estimator
from precedent.service.costs.train import train_contracts
from precedent.service.pieces import by_patient
from precedent.service.score import scorer_for
from precedent.service.stores import open_stores

TARGETS = {
    **{f"one estimate, {source}: p99, ms": at_most(2) for source in ("remittances", "medicare")},
    **{f"over HTTP, {source}: p99, ms": at_most(10) for source in ("remittances", "medicare")},
    **{f"in bulk, {source}: lines/s": at_least(100_000) for source in ("remittances", "medicare")},
    **{f"scoring {size}: slower by, share": at_most(0.15) for size in ("one claim", "in bulk")},
    "training on CMS rows: wall time, s": at_most(600),
    "training on CMS rows: peak memory, GB": at_most(8),
}
_BLOCK = 250_000


def seconds(work: Callable[[], object], clock: Callable[[], float] = time.perf_counter) -> float:
    start = clock()
    work()
    return clock() - start


def estimating(home: Path) -> Figures:
    """Medicare's model, if the home has one, is timed as the fallback that it is: after the contracts are tried."""
    stores = open_stores(home)
    figures = {"what rates add to `train`: CPU, s": seconds(partial(train_contracts, stores), time.process_time)}
    latest = stores.log.get([x.key for x in heapq.nlargest(20_000, stores.log.records(), lambda x: x.received)][::-1])
    claims, estimator = [record.claim for record in latest], live_estimator(stores)
    questions = {"remittances": [claim_to_json(claim) for claim in claims if len(claim.lines) == 1][: WARM_UP + CALLS]}
    estimators = {"remittances": estimator}
    if estimator.medicare:
        questions["medicare"] = [x | {"lines": [{"procedure_code": "G0439"}]} for x in questions["remittances"]]
        estimators["medicare"] = replace(estimator, remitted=lambda _: None)
    token = tokens.issue_token(stores, (), "operator")
    for source, asked in questions.items():
        for name, clock in (("one estimate", time.perf_counter), ("one estimate's CPU", time.process_time)):
            times = [1000 * seconds(partial(answer_question, stores, question), clock) for question in asked]
            figures |= spread(f"{name}, {source}", times[WARM_UP:])
        bulk = partial(estimators[source].estimate, claims)
        taken = statistics.median(seconds(bulk, time.process_time) for _ in range(3))
        figures[f"in bulk, {source}: lines/s"] = sum(len(claim.lines) for claim in claims) / taken

    async def over_http(client: Client) -> None:
        for source, asked in questions.items():
            times = []
            for question in asked:
                times.append(await client.time("/v1/costs/estimate", json.dumps(question).encode()))
                await asyncio.sleep(0.002)  # under the limit on one caller's rate
            figures.update(spread(f"over HTTP, {source}", times[WARM_UP:]))

    with serving(home) as port:
        asyncio.run(over_http(Client(port, token)))
    scorer = scorer_for(stores, claims[0].provider_org_id)
    scorers = scorer, replace(scorer, expected_allowed=None)
    for size, pieces in (("one claim", [[x] for x in latest[:400]]), ("in bulk", list(by_patient(latest))[:4])):
        slower = []
        for at, piece in enumerate(pieces * 2):  # each goes first in turn, since the second finds the caches warm
            history, turn = history_for(stores, piece), 1 if at < len(pieces) else -1
            given = piece, history, check_records(stores, piece, history, to_decide=True)
            took = [seconds(partial(decide, each, *given), time.process_time) for each in scorers[::turn]]
            slower.append(np.log(took[0] / took[1]) * turn)
        halves = statistics.median(slower[: len(pieces)]), statistics.median(slower[len(pieces) :])
        figures[f"scoring {size}: slower by, share"] = float(np.expm1(np.mean(halves)))
    return figures


def training(sample: Path, rows: int, folder: Path) -> Figures:
    """The rows are drawn from the sample, with states dealt afresh and amounts jittered, so they show no accuracy."""
    real = pl.concat([pl.read_csv(file, infer_schema=False) for file in sorted(sample.iterdir())])
    rng, state = np.random.default_rng(0), "Rndrng_Prvdr_State_Abrvtn"
    with (made := folder / "rows.csv").open("wb") as file:
        for start in range(0, rows, _BLOCK):
            size = min(_BLOCK, rows - start)
            block = real[rng.integers(real.height, size=size)].with_columns(
                (pl.col("^Avg_.*$").cast(float) * pl.Series(rng.lognormal(0, 0.03, size))).round(4),
                real[state].gather(rng.integers(real.height, size=size)),
            )
            block.write_csv(file, include_header=not start)
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    run = precedent(folder / "trained", "costs", "train", made)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return {
        "training on CMS rows: rows": rows,
        "training on CMS rows: wall time, s": run.seconds,
        "training on CMS rows: CPU time, s": after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime,
        "training on CMS rows: peak memory, GB": run.peak_bytes / 1e9,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--home", type=Path, help="trained on remittances, and on CMS files to time those too")
    parser.add_argument("--cms", type=Path, help="a folder of provider-and-service files to draw rows from")
    parser.add_argument("--rows", type=int, default=10_000_000)
    options, figures = parser.parse_args(), Figures()
    with tempfile.TemporaryDirectory() as folder:
        if options.cms:
            figures |= training(options.cms, options.rows, Path(folder))
        if options.home:
            figures |= estimating(shutil.copytree(options.home, Path(folder, "home")))
    if not figures:
        parser.error("give --home, --cms or both")
    sys.exit(0 if report(figures, TARGETS) else 1)


if __name__ == "__main__":
    main()
