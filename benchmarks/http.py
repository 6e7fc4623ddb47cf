"""Times `precedent serve` on a copy of a trained home: one claim, 16 clients while `learn` runs, and each page.

The claims and the remittances that it sends are the home's latest, under new numbers. The clients share the machine
with the server. `python -m benchmarks.clinic` leaves a home of the clinic's in its output folder. The exit
status is 1 if a target is missed.
"""

import argparse
import asyncio
import heapq
import json
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import date
from functools import partial
from itertools import count, cycle, islice
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from msgspec.structs import replace

from benchmarks.command import precedent
from benchmarks.targets import Figures, at_least, at_most, report, spread
from precedent.claims.record import Record
from precedent.claims.writers.json_claims import claim_to_json
from precedent.ledger.facts import as_billed
from precedent.service.auth import tokens
from precedent.service.reports.digest import write_digests
from precedent.service.score import decide_records
from precedent.service.stores import open_stores
from precedent.service.workflow import learn
from precedent.stores.interface import Stores
from precedent.web.sections import NAVIGATION

WARM_UP, CALLS, CLIENTS, SECONDS, WEEK, VIEWS = 50, 1000, 16, 10, 4400, 5
TARGETS = {
    "one claim, stored: p99, ms": at_most(25),
    "16 clients while learning: requests/s": at_least(300),
    "16 clients while learning: errors": at_most(0),
    "slowest page, ms": at_most(100),
    "largest growth of a page": at_most(2),
}


class Client:
    """One kept-alive connection, with as little work as can be on the client's side."""

    def __init__(self, port: int, token: str) -> None:
        self._port, self._token = port, token
        self._streams: tuple[asyncio.StreamReader, asyncio.StreamWriter] | None = None

    async def ask(self, path: str, body: bytes | None = None) -> tuple[int, bytes, float]:
        """The status, the answer and the milliseconds."""
        reader, writer = self._streams = self._streams or await asyncio.open_connection("127.0.0.1", self._port)
        head = f"{'GET' if body is None else 'POST'} {path} HTTP/1.1\r\nhost: localhost\r\n"
        head += f"authorization: Bearer {self._token}\r\ncontent-length: {len(body or b'')}\r\n\r\n"
        start = time.perf_counter()
        writer.write(head.encode() + (body or b""))
        answer = await reader.readuntil(b"\r\n\r\n")
        content = await reader.readexactly(int(re.findall(rb"content-length: (\d+)", answer)[0]))
        return int(answer[9:12]), content, 1000 * (time.perf_counter() - start)

    async def time(self, path: str, body: bytes | None = None) -> float:
        status, _, taken = await self.ask(path, body)
        if status not in (200, 303):  # a search that finds one claim leads straight to it
            sys.exit(f"{path} answered {status}")
        return taken


@contextmanager
def serving(home: Path) -> Iterator[int]:
    command = [str(Path(sys.executable).with_name("precedent")), "serve", "--port", "0", "--home", str(home)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield next(int(port) for line in server.stdout or () for port in re.findall(r"\.1:(\d+)", line))
        finally:
            server.terminate()


async def one_claim(client: Client, claims: Iterator[bytes]) -> Figures:
    times = [await client.time("/v1/score", next(claims)) for _ in range(WARM_UP + CALLS)]
    return spread("one claim, stored", times[WARM_UP:])


def engine_alone(home: Path, records: list[Record]) -> Figures:
    """The part of a request that is reading the patient's history and deciding, with no HTTP and nothing stored."""
    stores, times = open_stores(home), []
    for record in records[: WARM_UP + CALLS // 2]:
        start = time.perf_counter()
        decide_records(stores, [replace(record, claim=as_billed(record.claim))])
        times.append(1000 * (time.perf_counter() - start))
    return spread("the engine's share", times[WARM_UP:])


async def crowd(clients: list[Client], claims: Iterator[bytes], home: Path, weeks: list[Path]) -> Figures:
    """`learn` runs again and again, each time on a new week. The clients stop when its last run does."""
    start, answers = time.perf_counter(), list[tuple[int, float]]()

    def learn() -> int:
        for runs, week in enumerate(weeks, 1):
            precedent(home, "learn", week)
            if time.perf_counter() - start > SECONDS:
                return runs
        return len(weeks)

    async def keep_asking(client: Client) -> None:
        while not learning.done():
            status, _, taken = await client.ask("/v1/score", next(claims))
            answers.append((status, taken))

    learning = asyncio.create_task(asyncio.to_thread(learn))
    await asyncio.gather(*map(keep_asking, clients))
    name = f"{CLIENTS} clients while learning"
    return {
        f"{name}: requests/s": len(answers) / (time.perf_counter() - start),
        f"{name}: errors": sum(status != 200 for status, _ in answers),
        **spread(name, [taken for _, taken in answers]),
        f"{name}: weeks learned": learning.result(),
    }


async def routes(client: Client, claims: Iterator[bytes]) -> Figures:
    number = json.loads((await client.ask("/v1/score", claim := next(claims)))[1])["claim_id"]
    requests: dict[str, Callable[[], tuple[Any, ...]]] = {
        "score 100 claims": lambda: ("/v1/score", b"[%b]" % b",".join(islice(claims, 100))),
        "estimate": lambda: ("/v1/costs/estimate", claim),
        "a claim": lambda: (f"/v1/claims/{number}",),
        "similar": lambda: (f"/v1/claims/{number}/similar",),
        **{name: partial(tuple, [f"/v1/{name}"]) for name in ("worklist", "overview", "archetypes")},
    }
    return {
        f"route: {name}, ms": statistics.median([await client.time(*request()) for _ in range(VIEWS)])
        for name, request in requests.items()
    }


async def pages(who: str, client: Client) -> Figures:
    async def top(queue: str) -> dict[str, Any]:
        items = json.loads((await client.ask(f"/v1/worklist?queue={queue}"))[1])["items"]
        return items[0] if items else sys.exit(f"The home has no claim in the {queue} queue.")

    flagged, denied = await top("before"), await top("denied")
    open_claim, denial = flagged["ref"], denied["ref"]
    cause = urlencode({"queue": "all", "payer": denied["payer_id"], "cause": (denied.get("codes") or [""])[0]})
    surname = (denied.get("patient_name") or denied["claim_id"]).split()[0].strip(",")
    paths = {
        **{name.lower(): (path, None) for path, name in NAVIGATION.items()},
        "a team's denials": ("/worklist?queue=authorization", None),
        "my work": ("/worklist?queue=all&assignee=me", None),
        "due soon": ("/worklist?queue=all&due=soon", None),
        **{f"report: {x}": (f"/reports/{x}", None) for x in ("aging", "payers", "payments", "claims")},
        "denials by cause": ("/worklist/causes", None),
        "one cause": (f"/worklist?{cause}", None),
        "a search by last name": ("/search", urlencode({"text": surname}).encode()),
        "a search that finds nothing": ("/search", b"text=nothing"),
        "denied claim": (f"/claims/{denial}", None),
        **({"setup": ("/setup", None)} if who == "operator" else {}),
        "claim": (f"/claims/{open_claim}", None),
        "try a change": (f"/claims/{open_claim}/try", b"prior_auth_number.0=A1"),
        "appeal letter": (f"/claims/{denial}/appeal", None),
    }
    return {
        f"{who}: {name}, ms": statistics.median([await client.time(*request) for _ in range(VIEWS)])
        for name, request in paths.items()
    }


def grow(stores: Stores, times: int) -> None:
    """Add other organizations that were sent and told all that these were, until the home is so many times as large."""
    rows = sorted(stores.log.ledger_rows(), key=lambda row: row.received)  # type: ignore[attr-defined]
    facts, org_of = [fact for row in rows for fact in row.facts if fact.sent], stores.log.ledger_state().org
    for copy in range(1, times):
        theirs = [
            replace(
                claim,
                claim_id=f"{copy}-{claim.claim_id}",
                provider_org_id=claim.provider_org_id and f"{copy}-{org_of(claim.provider_org_id)}",
            )
            for fact in facts
            if not (claim := fact.claim).answers
        ]
        stores.log.add(theirs, "history", date.today())
    learn(stores)


def growth(home: Path, times: int) -> Figures:
    """Of one organization's pages, as others join it."""
    stores = open_stores(home)
    learn(stores)
    org = statistics.mode(record.claim.provider_org_id for record in stores.log.records())

    def timed() -> Figures:
        write_digests(stores)
        with serving(home) as port:
            return asyncio.run(pages("growth", Client(port, tokens.issue_token(stores, (org,), "manager"))))

    before = timed()
    grow(stores, times)
    ratios = {name.removesuffix(", ms"): taken / before[name] for name, taken in timed().items()}
    return ratios | {"largest growth of a page": max(ratios.values())}


def measure(home: Path, jobs: list[str]) -> Figures:
    stores = open_stores(home)
    learn(stores)
    latest = heapq.nlargest(6 * WEEK, stores.log.records(), key=lambda record: record.received)
    orgs = [record.claim.provider_org_id for record in latest]
    numbers = (f"HTTP{number}" for number in count(time.time_ns()))
    billed = [claim_to_json(as_billed(record.claim)) for record in latest]

    def renumbered(claims: list[dict[str, Any]]) -> Iterator[bytes]:
        return (json.dumps(claim | {"claim_id": next(numbers)}).encode() for claim in cycle(claims))

    claims = renumbered(billed)
    resolved = [claim_to_json(record.claim) for record in latest if record.claim.has_outcome][:WEEK]
    weeks = [home.with_name(f"week{week}.jsonl") for week in range(8 if "crowd" in jobs else 0)]
    for week in weeks:
        week.write_text("".join(json.dumps(claim | {"claim_id": next(numbers)}) + "\n" for claim in resolved))
    company = tokens.issue_token(stores, tuple(set(orgs)), "biller")
    largest = tokens.issue_token(stores, (biggest := statistics.mode(orgs),), "manager")
    figures = engine_alone(home, latest) if "one" in jobs else {}
    if "pages" in jobs:
        write_digests(stores)
    with serving(home) as port:
        if "pages" in jobs:
            views = asyncio.run(pages("largest organization", Client(port, largest)))
            views |= asyncio.run(pages("operator", Client(port, tokens.issue_token(stores, (), "operator"))))
            figures |= views | {"slowest page, ms": max(views.values())}
        if "one" in jobs:
            figures |= asyncio.run(one_claim(Client(port, company), claims))
        if "routes" in jobs:
            own = renumbered([claim for claim in billed if claim["provider_org_id"] == biggest])
            figures |= asyncio.run(routes(Client(port, largest), own))
        if "crowd" in jobs:
            figures |= asyncio.run(crowd([Client(port, company) for _ in range(CLIENTS)], claims, home, weeks))
    return figures


def main() -> None:
    jobs = ["one", "routes", "crowd", "pages"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("home", type=Path, help="a trained home that has scored and learned; it is not changed")
    parser.add_argument("--only", nargs="+", choices=jobs, default=jobs)
    parser.add_argument("--grow", type=int, metavar="TIMES", help="instead: how pages slow as other organizations join")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        home = shutil.copytree(options.home, Path(folder, "home"))
        figures = growth(home, options.grow) if options.grow else measure(home, options.only)
    sys.exit(not report(figures, TARGETS))


if __name__ == "__main__":
    main()
