"""Each function's disk, memory and processor time for the same work, over a short history and over a long one.

    python -m benchmarks.growth WORLD TRAINED_HOME LARGER_WORLD LARGER_TRAINED_HOME

Each function starts cold in a process of its own, from its layers, under Lambda's limits, on moto and a real OpenSearch
server. Its time is its own processor time, so that of moto and OpenSearch is left out. Each home's model, counts,
contract rates and totals are there in full. Its log is there as `home_on_stack` says, and the index holds 5,000 lines
at both sizes, so nothing here shows how a search's own time grows.

Past `MOST_CLAIMS` the writer leaves the refresh to a job. So it is run twice: as the history's size has it, and as past
that limit, where it does the same work at both sizes.
"""

import argparse
import json
import sys
from collections.abc import Iterator
from contextlib import redirect_stdout
from io import StringIO
from itertools import islice
from pathlib import Path
from typing import Any

from benchmarks.command import weeks_of
from benchmarks.handlers import batch_of
from benchmarks.home_on_stack import claim_size, copy_home, size_of
from benchmarks.targets import Figures, at_most, report
from precedent.claims.claim import Claim
from precedent.claims.readers.files import read_files
from precedent.claims.record import patient_key
from precedent.claims.writers.json_claims import claim_to_json
from precedent.cloud import names
from precedent.cloud.bucket import Bucket
from precedent.cloud.handover import MOST_CLAIMS
from precedent.cloud.requests import Answer, Command
from precedent.service.stores import open_stores
from tests.aws.deployed import Deployed, as_batch
from tests.aws.gateway import Gateway, person
from tests.aws.mocked import mocked_aws
from tests.aws.real_search import real_search
from tests.aws.runtime import cold_start, moto_on_loopback
from tests.infra.synthesis import synthesize

CLAIMS, INDEXED_LINES = 100, 5000  # claims in each piece of work
MEASURES = {"disk, MB": ("disk_bytes", 1e6), "memory, MB": ("peak_bytes", 1e6), "time, s": ("processor_seconds", 1)}
_ONLY_FOR_A_REFRESH = ("-segment-", "-memory-", "-rules-", "overview-claims", "overview-lines", "-yearly-")


def _first(path: Path, count: int) -> list[Claim]:
    return list(islice((claim for reading in read_files([path]) for claim in reading.claims), count))


def _as_file(claims: list[Claim]) -> bytes:
    return "\n".join(json.dumps(claim_to_json(claim)) for claim in claims).encode()


def _work(stack: Deployed, claims: list[Claim], outcomes: list[Claim]) -> Iterator[tuple[str, str, list[Any]]]:
    """A label, a function and its events. Each is made once those before it have been handled."""

    def queued(name: str) -> tuple[str, str, list[Any]]:
        return name, name, [as_batch([message]) for message in stack.receive(stack.functions[name].queue, 10)]

    scored, dropped, uploaded = (claims[start : start + CLAIMS] for start in range(0, 3 * CLAIMS, CLAIMS))
    yield "scorer", "scorer", [batch_of(scored)]
    yield "learner", "learner", [batch_of(outcomes[:CLAIMS])]
    stack.enqueue("writer", {})
    yield queued("writer")
    claim_size(stack, 2 * MOST_CLAIMS)
    stack.enqueue("writer", {})
    stack.deliver("writer")  # so that the next has only these outcomes to follow
    stack.invoke("learner", batch_of(outcomes[CLAIMS:]))
    stack.enqueue("writer", {})
    yield "writer, past the limit", *queued("writer")[1:]
    stack.drop("score/claims.jsonl", _as_file(dropped))
    yield from map(queued, ("reader", "loader"))
    stack.enqueue("watcher", {})
    yield queued("watcher")
    stack.receive(stack.functions["launcher"].queue, 10)  # moto has no such Glue job to start
    stack.enqueue("launcher", {"source": "aws.events", "time": "2031-03-01T03:00:00Z"})
    yield queued("launcher")

    gateway, operator, file = Gateway(stack), person("role:operator"), _as_file(uploaded)
    begun = gateway.json("POST", "/v1/uploads", operator, {"name": "a.jsonl", "purpose": "score", "size": len(file)})
    with stack.as_tester():
        stack.aws["s3"].put_object(Bucket=stack.outputs["InboxBucket"], Key=names.UPLOADS + begun["id"], Body=file)
        work = Bucket(stack.outputs["WorkBucket"])
        work.put(names.COMMANDS + "1", Command("1", [["similar", scored[0].claim_id]]))
    yield from map(queued, ("unpacker", "importer"))
    manager = person("role:manager", f"org:{claims[-1].provider_org_id}")
    requests = [("POST", "/v1/score", manager, claim_to_json(claims[-1])), ("GET", "/v1/worklist", manager)]
    yield "web", "web", [gateway.event(*json.loads(json.dumps(request))) for request in requests]
    yield "admin", "admin", [{"command": "1"}]
    with stack.as_tester():
        assert work.get(names.ANSWERS + "1", Answer).status == 0


def measure(world: Path, folder: Path, search_url: str, moto_url: str) -> Figures:
    home, stack, (new, answers) = open_stores(folder), Deployed(synthesize(), search_url), weeks_of(world)[0]
    claims, outcomes = _first(new, 3 * CLAIMS + 1), _first(answers, 2 * CLAIMS)
    patients, size = {patient_key(claim, 0) for claim in claims + outcomes}, size_of(home)
    copy_home(stack, home, patients, most_lines=INDEXED_LINES, without=_ONLY_FOR_A_REFRESH * (size > MOST_CLAIMS))
    figures: Figures = {"claims stored": size}
    for label, name, events in _work(stack, claims, outcomes):
        ran = cold_start(stack, name, events, moto_url)
        done = (x.get("statusCode", 200) == 200 and not x.get("batchItemFailures") for x in ran["answers"])
        assert events and all(done) and '"ERROR"' not in ran["log"] and "Degraded" not in ran["log"], ran["log"]
        figures |= {f"{label}: {title}": ran[key] / unit for title, (key, unit) in MEASURES.items()}
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folders", type=Path, nargs=4, help="each home is just after training on its world's history")
    folders = parser.parse_args().folders
    with (
        mocked_aws(validating=False),
        real_search(brief=True) as server,
        moto_on_loopback() as moto_url,
        redirect_stdout(StringIO()),
    ):
        small, large = (measure(world, home, server.url, moto_url) for world, home in (folders[:2], folders[2:]))
    for name in small:
        print(f"{name:40}{small[name]:14,.2f}{large[name]:14,.2f}")
    growth = {f"{name}: times as much": large[name] / small[name] for name in small if ": " in name and small[name]}
    sys.exit(not report(growth, dict.fromkeys(growth, at_most(1.5))))


if __name__ == "__main__":
    main()
