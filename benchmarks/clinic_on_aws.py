"""A simulated billing company's first weeks, by the same commands on a home and on a stack. Do the decisions agree?

    python -m benchmarks.clinic_on_aws WORLD (--home TRAINED_HOME | --day-one TABLES) [--weeks N]

The stacks are stood up in moto, with a real OpenSearch server, and each call is checked against its role's policy.
A trained home is copied there as `home_on_stack` says, with all of its lines indexed. On day one, both start empty.
"""

import argparse
import json
import os
import shutil
import sys
import tempfile
from collections.abc import Callable
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

from benchmarks.handlers import listening
from benchmarks.home_on_stack import copy_home
from benchmarks.targets import Figures, at_least, at_most, report
from precedent.cli.main import run
from precedent.service.stores import open_stores
from precedent.service.workflow import learn
from precedent.tuning import collect_seldom
from tests.aws.deployed import Deployed
from tests.aws.mocked import mocked_aws
from tests.aws.real_search import real_search
from tests.infra.synthesis import synthesize

TARGETS = {"same findings, share": at_least(1), "same recommendation, share": at_least(0.999), "degraded": at_most(0)}


def decisions(command: Callable[..., int], given: argparse.Namespace, out: Path) -> list[dict[str, Any]]:
    def do(*line: object) -> None:
        if status := command(*map(str, line)):
            sys.exit(f"`{line[0]}` ended with status {status}")

    found: list[dict[str, Any]] = []
    if given.day_one:
        do("reference", "add", given.day_one)
    for week in sorted(given.world.glob("week*"))[: given.weeks]:
        do("learn", week / "eligibility")
        do("score", week / "claims", "--out", out)
        found += map(json.loads, out.read_text().splitlines())
        do("learn", week / "responses")
    return found


def compared(home: list[dict[str, Any]], stack: list[dict[str, Any]]) -> Figures:
    def same(part: Callable[[dict[str, Any]], object]) -> float:
        return sum(part(ours) == part(theirs) for ours, theirs in zip(home, stack, strict=True)) / len(home)

    return {
        "claims compared": len(home),
        "with a finding": sum(bool(each["findings"]) for each in home),
        "degraded": sum(bool(each["degraded"]) for each in stack),
        "same findings, share": same(lambda each: sorted((x["rule"], x["message"]) for x in each["findings"])),
        "same recommendation, share": same(lambda each: each["recommendation"]),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("world", type=Path)
    start = parser.add_mutually_exclusive_group(required=True)
    start.add_argument("--home", type=Path, help="with the tables, trained on the world's history; it is left as it is")
    start.add_argument("--day-one", type=Path, metavar="TABLES", help="no history and no model, only these tables")
    parser.add_argument("--weeks", type=int, default=2)
    given = parser.parse_args()
    collect_seldom()
    with tempfile.TemporaryDirectory() as scratch, open(os.devnull, "w") as unread, redirect_stdout(unread):
        out, before, after = (Path(scratch, name) for name in ("week.jsonl", "before", "after"))
        if given.home:
            learn(trained := open_stores(shutil.copytree(given.home, before)))
            trained.scrub()  # which leaves the whole log in one file
            shutil.copytree(before, after)
        home = decisions(lambda *line: run([*line, "--home", str(after)]), given, out)
        with mocked_aws(validating=False), real_search("1g", brief=not given.home) as server:
            stack = Deployed(synthesize(), server.url)
            if given.home:
                copy_home(stack, trained, open_stores(after).log.changed_since(trained.log.position()))
            else:
                stack.tick("writer")  # as the end of a deployment does
            with listening(stack):
                on_stack = decisions(stack.command, given, out)
    print("Simulated claims")
    sys.exit(not report(compared(home, on_stack), TARGETS))


if __name__ == "__main__":
    main()
