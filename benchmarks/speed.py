"""Times each job on a simulated clearinghouse, beside the textbook hybrid in the same run.

Commands are timed as whole processes, each job on its own copy of the trained home. The targets are for two cores and
a world with about 185,000 claims of history and 100,000 new ones. The exit status is 1 if one is missed.
"""

import argparse
import gzip
import json
import os
import shutil
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

from benchmarks.command import Run, precedent, weeks_of
from benchmarks.targets import Figures, at_least, at_most, report, spread

WARM_UP, CALLS, PROCESSES = 50, 1000, 5
TARGETS = {
    "train, s": at_most(300, 90),
    "train, GB": at_most(4, 2),
    "score: claims/s": at_least(10_000, 20_000),
    "score: times the textbook hybrid": at_least(13),
    "library: one claim: p99, ms": at_most(5, 2),
    "score one claim, s": at_most(2, 1),
    "learn a week, s": at_most(2.5, 1),
}


def cost(job: str, run: Run) -> Figures:
    return {f"{job}, s": run.seconds, f"{job}, GB": run.peak_bytes / 1e9}


def apart(job: Callable[..., Figures], *arguments: Path) -> Figures:
    """Runs the job in a new process, so that its memory does not count against the commands that follow."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(job, *arguments).result()


def train(world: Path, out: Path) -> Figures:
    for name in ("home", "trained"):
        shutil.rmtree(out / name, ignore_errors=True)
    run = precedent(out / "home", "train", world / "history.csv.gz")
    precedent(out / "home", "score", world / "open.csv.gz", "--out", out / "decisions.jsonl")
    (out / "home").rename(out / "trained")
    return cost("train", run)


def trained_home(out: Path) -> Path:
    shutil.rmtree(out / "home", ignore_errors=True)
    home = shutil.copytree(out / "trained", out / "home")
    os.sync()  # or the job would wait for the copy to reach the disk
    return home


def score_in_bulk(world: Path, out: Path, home: Path) -> Figures:
    with (out / "claims.csv").open("wb") as joined:
        for number, (claims, _) in enumerate(weeks_of(world)):
            with gzip.open(claims) as week:
                if number:
                    week.readline()
                shutil.copyfileobj(week, joined)
    run = precedent(home, "score", out / "claims.csv", "--out", out / "decisions.jsonl")
    with (out / "decisions.jsonl").open("rb") as decisions:
        count = sum(1 for _ in decisions)
    return {"score: claims": count, "score: claims/s": count / run.seconds} | cost("score", run)


def json_claims(world: Path, out: Path) -> list[str]:
    precedent(out / "home", "convert", weeks_of(world)[0][0], "--out", out / "claims.jsonl")
    return (out / "claims.jsonl").read_text().splitlines()


def call_library(world: Path, out: Path) -> Figures:
    from precedent import Precedent

    engine, milliseconds = Precedent(trained_home(out)), []
    for claim in map(json.loads, json_claims(world, out)[: WARM_UP + CALLS]):
        start = time.perf_counter()
        engine.score_one(claim)
        milliseconds.append(1000 * (time.perf_counter() - start))
    return spread("library: one claim", milliseconds[WARM_UP:])


def score_singly(world: Path, out: Path, home: Path) -> Figures:
    runs = []
    for claim in json_claims(world, out)[:PROCESSES]:
        (out / "claim.json").write_text(claim)
        runs.append(precedent(home, "score", out / "claim.json"))
    return cost("score one claim", sorted(runs)[len(runs) // 2])


def score_and_learn(world: Path, out: Path) -> Figures:
    """It learns while every week's claims have been scored, and are still open."""
    home, (first, second) = trained_home(out), (outcomes for _, outcomes in weeks_of(world)[:2])
    figures = score_in_bulk(world, out, home)
    os.sync()
    figures |= cost("learn a week", precedent(home, "learn", first))
    return figures | cost("learn the next week", precedent(home, "learn", second))


def call_textbook(world: Path) -> Figures:
    from benchmarks.peers import time_textbook

    return time_textbook(world)


JOBS: dict[str, Callable[[Path, Path], Figures]] = {
    "train": train,
    "score": score_and_learn,
    "library": lambda world, out: apart(call_library, world, out),
    "one": lambda world, out: score_singly(world, out, trained_home(out)),
    "textbook": lambda world, out: apart(call_textbook, world),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("world", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--only", nargs="+", choices=JOBS, help="without `train`, an earlier run's OUT/trained is used")
    options = parser.parse_args()
    jobs = set(options.only or JOBS)
    if jobs != {"textbook"} and not (options.out / "trained").exists():
        jobs.add("train")
    options.out.mkdir(parents=True, exist_ok=True)
    figures: Figures = {}
    for name, job in JOBS.items():
        if name in jobs:
            figures |= job(options.world, options.out)
    if {"score", "textbook"} <= jobs:
        figures["score: times the textbook hybrid"] = figures["score: claims/s"] / figures["textbook hybrid: claims/s"]
    sys.exit(0 if report(figures, TARGETS) else 1)


if __name__ == "__main__":
    main()
