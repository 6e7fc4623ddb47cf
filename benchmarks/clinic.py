"""Drives `precedent` through a simulated billing company's weeks, in X12, and grades the decisions.

With --day-one there is no history and no learning from outcomes: only the published tables and the 271s. With
--history-days or --practice, the library is given only part of the files, and the targets are those of day one.
OUT/home is left as the product's state, beside precedent.jsonl and figures.json. The exit status is 1 if a target
is missed.
"""

import argparse
import csv
import gzip
import json
import math
import shutil
import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from datetime import date
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

import msgspec

from benchmarks.command import precedent
from benchmarks.targets import Figures, at_least, at_most, report
from precedent import Precedent
from precedent.claims.claim import Claim
from precedent.claims.readers.files import read_files

SLICES = ("public", "private", "changed", "eligibility", "unenforced", "clean")
DAY_ONE_TARGETS = {
    "not passed, public": at_least(0.9, 0.97),
    "not passed, eligibility": at_least(0.95, 0.99),
    "cause named, public": at_least(0.88, 0.95),
    "failed among flagged": at_least(0.8, 0.9),
    "clean claims with a finding": at_most(0.05, 0.01),
}
TARGETS = {
    "excess loss, against informed LightGBM": at_most(0.75, 0.5),
    "flagged among failed": at_least(0.78, 0.88),
    "failed among flagged": at_least(0.85, 0.92),
    "passed": at_least(0.78, 0.82),
    "failed among passed": at_most(0.025, 0.018),
    "flagged, private": at_least(0.75, 0.88),
    "not passed, changed": at_least(0.35, 0.6),
    "cause named, private": at_least(0.75, 0.88),
    "flagged, unenforced": at_most(0.15, 0.05),
    "clean claims with a finding": at_most(0.02, 0.005),
}


class Graded(NamedTuple):
    slice: str
    failed: bool
    passed: bool
    flagged: bool
    loss: float  # KL divergence from the true probability, in millinats
    named: bool | None  # None where the truth gives no cause
    found: bool


def replay(world: Path, tables: Path, out: Path, *, day_one: bool, weeks: int | None) -> Figures:
    """Writes OUT/precedent.jsonl, and gives the seconds that each command took in all."""
    home, scratch = out / "home", out / "week.jsonl"
    shutil.rmtree(home, ignore_errors=True)
    out.mkdir(parents=True, exist_ok=True)
    seconds: dict[str, float] = defaultdict(float)

    def run(*arguments: object) -> None:
        seconds[f"{arguments[0]}, s"] += precedent(home, *arguments).seconds

    run("reference", "add", tables)
    if not day_one:
        run("train", world / "history")
    with (out / "precedent.jsonl").open("wb") as decisions:
        for week in sorted(world.glob("week*"))[:weeks]:
            run("learn", week / "eligibility")
            run("score", week / "claims", "--out", scratch)
            decisions.write(scratch.read_bytes())
            if not day_one:
                run("learn", week / "responses")
    return dict(seconds)


def replay_part(world: Path, tables: Path, out: Path, *, days: int | None, practice: bool, weeks: int | None) -> None:
    """With only the last `days` of the history; or for one practice, the one of middling size, as if it were alone."""
    home = out / "home"
    shutil.rmtree(home, ignore_errors=True)
    out.mkdir(parents=True, exist_ok=True)
    precedent(home, "reference", "add", tables)
    app, sent = Precedent(home), list(_claims_in(world / "history/claims"))
    sizes = Counter(claim.provider_org_id for claim in sent).most_common()
    org, last = sizes[len(sizes) // 2][0], max(claim.submitted_date or date.min for claim in sent)
    numbers: set[str] = set()

    def chosen(claims: Iterable[Claim]) -> list[Claim]:
        ours = [claim for claim in claims if not practice or claim.provider_org_id == org]
        numbers.update(claim.claim_id for claim in ours)
        return ours

    def answers(folder: Path) -> list[Claim]:
        return [claim for claim in _claims_in(folder / "responses") if claim.claim_id in numbers]

    sent = chosen(claim for claim in sent if days is None or (last - (claim.submitted_date or last)).days < days)
    app.learn(world / "history/eligibility")
    app.train(sent + answers(world / "history"))
    with (out / "precedent.jsonl").open("wb") as file:
        for week in sorted(world.glob("week*"))[:weeks]:
            app.learn(week / "eligibility")
            file.write(msgspec.json.Encoder().encode_lines(app.score(chosen(_claims_in(week / "claims"))).decisions))
            app.learn(answers(week))


def _claims_in(folder: Path) -> Iterator[Claim]:
    return (claim for reading in read_files([folder]) for claim in reading.claims)


def grade(world: Path, decisions: Path, *, whole: bool = True) -> Figures:
    """Each claim on its first decision. Unless `whole`, as when some weeks were left out, only those that have one."""
    first: dict[str, dict[str, Any]] = {}
    for decision in map(json.loads, decisions.read_text().splitlines()):
        first.setdefault(decision["claim_id"], decision)
    with gzip.open(world / "truth.csv.gz", "rt") as file:
        truth = [row for row in csv.DictReader(file) if whole or row["claim_id"] in first]
    missing = {"final_denial_probability": fmean(int(row["failed"]) for row in truth), "recommendation": "pass"}
    rows = [_graded(row, first.get(row["claim_id"], missing)) for row in truth]

    def mean(name: str, among: Callable[[Graded], bool] = lambda _: True) -> float:
        values = [value for row in rows if among(row) and (value := getattr(row, name)) is not None]
        return fmean(values) if values else math.nan

    def within(name: str, part: str) -> float:
        return mean(name, lambda row: row.slice == part)

    return {
        "excess loss": mean("loss"),
        "passed": mean("passed"),
        "failed among passed": mean("failed", lambda row: row.passed),
        "failed among flagged": mean("failed", lambda row: row.flagged),
        "flagged among failed": mean("flagged", lambda row: row.failed),
        **{f"not passed, {part}": 1 - within("passed", part) for part in SLICES[:4]},
        **{f"flagged, {part}": within("flagged", part) for part in SLICES},
        **{f"cause named, {part}": within("named", part) for part in SLICES[:4]},
        "clean claims with a finding": within("found", "clean"),
    }


def _graded(truth: dict[str, str], decision: dict[str, Any]) -> Graded:
    chances = float(truth["true_probability"]), decision["final_denial_probability"]
    true, said = (min(max(chance, 1e-4), 1 - 1e-4) for chance in chances)
    finding, causes = (decision.get("findings") or [{}])[0], truth["causes"].split()
    # A cause is a published edit's rule, or the element that the payer's own rule turns on.
    named = any(x == finding.get("rule") or (x.isupper() and x in (finding.get("element") or "")) for x in causes)
    return Graded(
        slice=truth["slice"],
        failed=truth["failed"] == "1",
        passed=decision["recommendation"] == "pass",
        flagged=decision["recommendation"] == "auto_flag",
        loss=1000 * (true * math.log(true / said) + (1 - true) * math.log((1 - true) / (1 - said))),
        named=named if causes else None,
        found=bool(finding),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("world", type=Path)
    parser.add_argument("tables", type=Path, help="the folder of published tables")
    parser.add_argument("out", type=Path)
    parser.add_argument("--day-one", action="store_true")
    parser.add_argument("--history-days", type=int, help="train on only the last days of the history")
    parser.add_argument("--practice", action="store_true", help="only one practice's claims")
    parser.add_argument("--weeks", type=int, help="stop after this many")
    parser.add_argument("--lightgbm-loss", type=float, help="informed LightGBM's excess loss on the same weeks")
    options = parser.parse_args()
    folders, is_part = (options.world, options.tables, options.out), options.history_days or options.practice
    seconds: Figures = {}
    if is_part:
        replay_part(*folders, days=options.history_days, practice=options.practice, weeks=options.weeks)
    else:
        seconds = replay(*folders, day_one=options.day_one, weeks=options.weeks)
    figures = grade(options.world, options.out / "precedent.jsonl", whole=not (options.weeks or options.practice))
    if options.lightgbm_loss:
        figures["excess loss, against informed LightGBM"] = figures["excess loss"] / options.lightgbm_loss
    (options.out / "figures.json").write_text(json.dumps(figures | seconds, indent=1))
    print("Simulated claims")
    sys.exit(0 if report(figures | seconds, DAY_ONE_TARGETS if options.day_one or is_part else TARGETS) else 1)


if __name__ == "__main__":
    main()
