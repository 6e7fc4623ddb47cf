"""Times train, score and score --open on Spark, beside the command alone, on a simulated clearinghouse.

Both start from one stored history. Times include starting Spark. The exit status is 1 if their decisions differ,
or if Spark takes over 1.3 times as long.
"""

import argparse
import shutil
import sys
from pathlib import Path

from benchmarks.command import precedent, weeks_of
from benchmarks.targets import at_least, at_most, report

SAME = "share of decisions that are the same"
COMMANDS = ("train", "score", "score --open")


def main() -> None:
    from precedent.claims.readers.files import read_files
    from precedent.service.intake import add_history
    from precedent.service.stores import open_stores

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("world", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--master", help="by default, every core of this machine")
    options = parser.parse_args()
    world, out = options.world, options.out
    engines = {"command": [], "spark": ["--engine", "spark", *(["--master", options.master] if options.master else [])]}
    for name in ("history", *engines):
        shutil.rmtree(out / name, ignore_errors=True)
    add_history(stores := open_stores(out / "history"), read_files([world / "history.csv.gz"]), "")
    stores.scrub()  # which leaves the whole log in one file

    figures, decisions = {}, []
    files = [world / "open.csv.gz", *(claims for claims, _ in weeks_of(world))]
    for name, engine in engines.items():
        home, written = shutil.copytree(out / "history", out / name), out / f"{name}.jsonl"
        figures[f"{name}: train, s"] = precedent(home, "train", *engine).seconds
        seconds = precedent(home, "score", *files, "--out", written, *engine).seconds
        decisions.append(written.read_bytes().splitlines())
        figures[f"{name}: score, s"], figures[f"{name}: score, claims/s"] = seconds, len(decisions[-1]) / seconds
        figures[f"{name}: score --open, s"] = precedent(home, "score", "--open", *engine).seconds
    figures["claims scored"] = len(decisions[0])
    figures[SAME] = sum(ours == theirs for ours, theirs in zip(*decisions, strict=True)) / len(decisions[0])
    ratios = {f"{x}: times as long": figures[f"spark: {x}, s"] / figures[f"command: {x}, s"] for x in COMMANDS}
    sys.exit(not report(figures | ratios, {SAME: at_least(1)} | dict.fromkeys(ratios, at_most(1.3))))


if __name__ == "__main__":
    main()
