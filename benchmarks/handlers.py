"""The Lambda handlers beside the command: whether they agree on the replay, how quick they are, and what they use.

    python -m benchmarks.handlers WORLD TRAINED_HOME [--latency]

The stacks are stood up in moto, with a real OpenSearch server. The home is copied there as `home_on_stack` says,
with all of its lines indexed. Time inside moto is its processor time, taken off
the wall clock. Nothing here measures the network or AWS's own services.
"""

import argparse
import json
import math
import shutil
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from io import StringIO
from itertools import chain
from pathlib import Path
from statistics import median
from typing import Any
from unittest.mock import patch

from moto.core.botocore_stubber import BotocoreStubber

from benchmarks.capacity import metered
from benchmarks.command import precedent, weeks_of
from benchmarks.home_on_stack import copy_home
from benchmarks.targets import at_least, at_most, report
from precedent.claims.claim import Claim
from precedent.claims.readers.files import read_files
from precedent.claims.record import patient_key
from precedent.claims.writers.json_claims import claim_to_json
from precedent.cloud import names
from precedent.engine.precedents.search import Searchable
from precedent.service.stores import Stores, open_stores
from precedent.service.workflow import learn
from precedent.stores.aws import log_copy
from precedent.tuning import collect_seldom
from tests.aws.deployed import Deployed, as_batch
from tests.aws.mocked import mocked_aws
from tests.aws.real_search import call, real_search
from tests.aws.runtime import cold_start, moto_on_loopback
from tests.index_stories import queries_from, recall
from tests.infra.synthesis import synthesize
from tests.small_home import memory_of

# Those of scoring, narrowest first, and of `similar`.
FILTERS = (("topic", "payer"), ("topic", "plan"), ("topic",), ("payer",), (), ("org",), ("org", "denied"))
TARGETS = {
    "same recommendation, share": at_least(0.99),
    "same primary score, share": at_least(1),
    "one claim, ms": at_most(25),
    "batch of 100, ms a claim": at_most(3),
    "cold start to first answer, s": at_most(1.5),
    "peak memory, MB": at_most(1500),
    **{f"recall@10 within {' '.join(match) or 'all'}": at_least(0.95) for match in FILTERS},
}
RUNS = {"one claim, ms": (1, 200), "batch of 100, ms a claim": (100, 10)}  # claims in a run, and runs
Week = tuple[list[Claim], list[Claim]]


def the_index(stack: Deployed, server: Any, local: Stores) -> dict[str, float]:
    """As it was built. Queries are lines of the index, moved by up to 8 in each dimension."""
    lines = memory_of(local).segments.only(Searchable)
    with stack.stores() as stores:
        index, queries = stores.models.live("").index, queries_from(lines, 100, 8)
        found = {f"recall@10 within {' '.join(x) or 'all'}": recall(index, lines, queries, x) for x in FILTERS}
    call("POST", f"{server.url}/_flush")  # which deletes the segments that were merged
    files = [(path.suffix, path.stat().st_size) for path in server.folder.glob("data/**/indices/*/*/index/*")]
    return found | {
        "lines": lines.size,
        "index entries a line": call("GET", f"{server.url}/{stack.template.account}-*/_count")["count"] / lines.size,
        "index on disk, bytes a line": sum(size for _, size in files) / lines.size,
        "vectors and graph, bytes a line": sum(size for kind, size in files if kind in (".vec", ".vex")) / lines.size,
    }


def agreement(stack: Deployed, home: Path, weeks: list[Week]) -> dict[str, float]:
    """In batches of 100. The writer's reading of a claim is charged to what it follows."""
    file, out = home.parent / "in.jsonl", home.parent / "out.jsonl"
    theirs: dict[str, dict[str, object]] = {}
    used = {"claim scored": Counter[str](), "outcome learned": Counter[str]()}
    with listening(stack) as heard, patch.object(log_copy, "MOST_BEHIND", math.inf):  # only its size is there
        for week in weeks:
            steps = zip(("scorer", "learner"), week, (("score", "--out", out), ("learn",)), used.values())
            for name, given, command, theirs_used in steps:
                file.write_text("\n".join(json.dumps(claim_to_json(claim)) for claim in given))
                precedent(home, *command, file)
                with metered(stack, theirs_used):
                    for start in range(0, len(given), 100):
                        assert stack.invoke(name, batch_of(given[start : start + 100])) == {"batchItemFailures": []}
                    stack.tick("writer")
            theirs |= {x["claim_id"]: x for x in map(json.loads, out.read_text().splitlines())}
    # Each claim's first decision, as the command's are. A rule that moves has its open claims scored again.
    ours = {each["claim_id"]: each for each in reversed(heard)}
    assert ours.keys() == theirs.keys()

    def same(field: str) -> float:
        return sum(ours[name][field] == theirs[name][field] for name in theirs) / len(theirs)

    sizes = dict(zip(used, (sum(map(len, side)) for side in zip(*weeks))))
    return {
        "claims compared": len(theirs),
        "degraded": sum(bool(each["degraded"]) for each in ours.values()),
        "same recommendation, share": same("recommendation"),
        "same primary score, share": same("primary_model_score"),
        **{f"DynamoDB {unit} per {per}": n / sizes[per] for per in used for unit, n in used[per].items()},
    }


@contextmanager
def listening(stack: Deployed) -> Iterator[list[dict[str, Any]]]:
    """It stands in for the bus, since moto's queues slow down as they fill."""
    heard: list[dict[str, Any]] = []

    def bus(_service: str, operation: str, params: dict[str, Any]) -> Any:
        if operation != "PutEvents":
            return None
        heard.extend(json.loads(x["Detail"]) for x in params["Entries"] if x["DetailType"] == names.SCORED)
        return {"Entries": [{}] * len(params["Entries"])}

    with patch.object(stack, "fault", bus):
        yield heard


def timings(stack: Deployed, unused: Iterator[Claim]) -> dict[str, float]:
    """Medians, on claims that the stack has not seen, one run straight after another."""
    figures: dict[str, float] = {}
    with stack.as_tester():  # nobody reads the events, and moto would spend longer on them than on all else
        stack.aws["events"].remove_targets(Rule="listener", EventBusName=stack.outputs["Bus"], Ids=["listener"])
    for label, (size, runs) in RUNS.items():
        measured = []
        with stack.acting_as(scorer := stack.functions["scorer"]), stack.as_tester():  # so that no policy is checked
            for _ in range(runs):
                event = batch_of([next(unused) for _ in range(size)])
                with time_in_moto() as spent:
                    start, processor = time.perf_counter(), time.process_time()
                    assert scorer.handler(event, None) == {"batchItemFailures": []}
                    wall, processor = time.perf_counter() - start, time.process_time() - processor
                measured.append((wall - sum(spent), processor - sum(spent), sum(spent), len(spent) / 1000))
        parts = (label, f"{label}: of which our processor", f"{label}: moto, apart", f"calls a claim, in {size}s")
        figures |= {part: 1000 * median(column) / size for part, column in zip(parts, zip(*measured))}
    return figures


def cold_starts(stack: Deployed, unused: Iterator[Claim]) -> dict[str, float]:
    with moto_on_loopback() as url:
        busy = cold_start(stack, "scorer", [batch_of([next(unused) for _ in range(100)])], url)
        serving = time.process_time()  # while the function runs, this process is only moto
        ran = cold_start(stack, "scorer", [batch_of([next(unused)])], url)
        serving = time.process_time() - serving
    assert ran["answers"] == busy["answers"] == [{"batchItemFailures": []}]
    assert "Degraded" not in ran["log"] + busy["log"]
    return {
        "cold start to first answer, s": ran["seconds"][1] - serving,
        "cold start: moto, apart": serving,
        "peak memory, MB": busy["peak_bytes"] / 1e6,
    }


def batch_of(claims: list[Claim]) -> dict[str, Any]:
    first = {"ReceiptHandle": "", "Attributes": {"ApproximateReceiveCount": "1"}}
    bodies = (json.dumps({"id": claim.claim_id, "detail": claim_to_json(claim)}) for claim in claims)
    return as_batch([first | {"MessageId": str(at), "Body": body} for at, body in enumerate(bodies)])


@contextmanager
def time_in_moto() -> Iterator[list[float]]:
    spent, answer = [], BotocoreStubber.__call__

    def timed(*args: Any, **options: Any) -> Any:
        start = time.thread_time()
        try:
            return answer(*args, **options)
        finally:
            spent.append(time.thread_time() - start)

    with patch.object(BotocoreStubber, "__call__", timed):
        yield spent


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("world", type=Path)
    parser.add_argument("home", type=Path, help="just after training on the world's history; it is left as it is")
    parser.add_argument("--latency", action="store_true", help="only that, the cold start and memory")
    parser.add_argument("--lines", type=int, help="with --latency, index only this many")
    given = parser.parse_args()
    collect_seldom()

    def read(path: Path) -> list[Claim]:
        return [claim for reading in read_files([path]) for claim in reading.claims]

    files = weeks_of(given.world)
    weeks = [] if given.latency else [(read(claims), read(outcomes)) for claims, outcomes in files[:2]]
    later = read(files[len(weeks)][0])[: 101 + sum(size * runs for size, runs in RUNS.values())]
    in_play = {patient_key(claim, 0) for claim in chain(later, *chain(*weeks))}
    with (
        tempfile.TemporaryDirectory() as scratch,
        mocked_aws(validating=False),
        real_search("1g") as server,
        redirect_stdout(StringIO()) as logged,
    ):
        stack, unused, figures = Deployed(synthesize(), server.url), iter(later), dict[str, float]()
        if given.latency:
            copy_home(stack, open_stores(given.home), in_play, most_lines=given.lines, without=("-segment-",))
        else:
            local = open_stores(home := Path(shutil.copytree(given.home, Path(scratch) / "home")))
            learn(local)  # or the command alone would later learn from patients who are not copied
            copy_home(stack, local, in_play)
            figures = the_index(stack, server, local) | agreement(stack, home, weeks)
        figures |= timings(stack, unused) | cold_starts(stack, unused)
        assert "Scored.pass" in logged.getvalue() and "Degraded" not in logged.getvalue()
    sys.exit(not report(figures, TARGETS))


if __name__ == "__main__":
    main()
