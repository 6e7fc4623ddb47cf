"""Drives `precedent` through a simulated clearinghouse as its operator would, and grades the decisions.

It trains once. Each week it scores that week's claims, then learns that week's outcomes. OUT/home is left as the
product's state, beside precedent.jsonl and figures.json. The exit status is 1 if a target is missed.
"""

import argparse
import json
import shutil
import sys
from pathlib import Path

from benchmarks import judge, peers
from benchmarks.command import precedent, weeks_of
from benchmarks.targets import at_least, at_most, report

LOSSES = ["excess loss", *(f"excess loss, {name}" for name in judge.SLICES)]
TARGETS = {
    "share of claims decided": at_least(1),
    **{f"{loss}, against LightGBM": at_most(0.65, 0.4) for loss in LOSSES},
    "excess loss, against LightGBM": at_most(0.33, 0.25),
    "excess loss, policy_change, against LightGBM": at_most(1.1, 0.75),
    "denials missed, riskiest 20% checked": at_most(0.18, 0.15),
    "odd claims caught at 2% false alarms": at_least(0.8, 0.9),
    "denied among passed": at_most(0.05),
    "passed": at_least(0.72, 0.8),
    "denied among auto_flag": at_least(0.8),
    "first reason right, of denied": at_least(0.75, 0.85),
    "AUROC of the neighbors' vote": at_least(0.85, 0.9),
    "a case shown has the true reason, of denied": at_least(0.65, 0.8),
    "cases shown that share a procedure code": at_least(0.9),
}


def replay(world: Path, out: Path, weeks: int | None, tables: Path | None = None) -> dict[str, float]:
    """Writes OUT/precedent.jsonl, and gives the seconds that each command took in all."""
    home, scratch = out / "home", out / "week.jsonl"
    shutil.rmtree(home, ignore_errors=True)
    out.mkdir(parents=True, exist_ok=True)
    if tables:
        precedent(home, "reference", "add", tables)
    train = precedent(home, "train", world / "history.csv.gz").seconds
    score, learn = precedent(home, "score", world / "open.csv.gz", "--out", scratch).seconds, 0.0
    with (out / "precedent.jsonl").open("wb") as decisions:
        for claims, outcomes in weeks_of(world)[:weeks]:
            score += precedent(home, "score", claims, "--out", scratch).seconds
            decisions.write(scratch.read_bytes())
            learn += precedent(home, "learn", outcomes).seconds
    scratch.unlink()
    return {"train, s": train, "every score, s": score, "every learn, s": learn}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("world", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--weeks", type=int, help="stop after this many")
    parser.add_argument("--tables", type=Path, help="load this folder of published tables first")
    parser.add_argument("--peers", type=Path, help="where LightGBM's decisions are cached (default: OUT)")
    parser.add_argument(
        "--lightgbm-loss",
        type=float,
        nargs=len(LOSSES),
        metavar=("ALL", *map(str.upper, judge.SLICES)),
        help="LightGBM's excess loss on the same weeks, if it is known, instead of running it",
    )
    options = parser.parse_args()
    seconds = replay(options.world, options.out, options.weeks, options.tables)
    truth = judge.read_truth(options.world, options.weeks)
    figures = judge.grade(truth, judge.read_decisions(options.out / "precedent.jsonl"))
    if options.lightgbm_loss:
        peer = dict(zip(LOSSES, options.lightgbm_loss))
    else:
        decisions = peers.decisions_of("lightgbm", options.world, options.peers or options.out)
        peer = judge.grade(truth, judge.read_decisions(decisions))
    figures |= {f"{loss}, against LightGBM": figures[loss] / peer[loss] for loss in LOSSES if loss in figures} | seconds
    (options.out / "figures.json").write_text(json.dumps(figures, indent=1))
    print(f"{len(truth):,} simulated claims")
    sys.exit(0 if report(figures, TARGETS) else 1)


if __name__ == "__main__":
    main()
