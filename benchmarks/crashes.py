"""Kill each writing command at seeded points, and fill the disk under it.

After each fault the home must open and score, hold all that it held, and pass `doctor`. The command is then run again,
and the home must equal a clean run's. The disk is a small tmpfs where one can be mounted, and else a limit on files.
"""

import argparse
import gc
import io
import json
import os
import pkgutil
import random
import shutil
import subprocess
import sys
import tarfile
import tempfile
from collections import Counter
from contextlib import redirect_stderr, redirect_stdout
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

from msgspec import msgpack
from msgspec.structs import astuple, replace

from benchmarks.faults import KILLED, Point, Raised, die, fill, forbid_growth, forked, is_small, watch_writes

STORED_HOMES = Path(__file__).resolve().parents[1] / "tests" / "stored_homes"
UPGRADES = {f"learn on {path.name.removesuffix('.tar.xz')}": path for path in sorted(STORED_HOMES.glob("*.tar.xz"))}
_MOUNT = 'mount -t tmpfs -o size=48m,mode=700 precedent "$0"'
COMMANDS = {
    "first train": "train outcomes.jsonl awaited.jsonl",
    "train": "train outcomes.jsonl",
    "learn": "learn outcomes.jsonl awaited.jsonl",
    **dict.fromkeys(UPGRADES, "learn outcomes.jsonl"),
    "score": "score claims.jsonl --out scored.jsonl",
    "forget": "forget --org {org} --patient {patient} --yes",
    "forget an organization": "forget --org ORG003 --yes",
    "retention": "forget --before 2024-09-01 --yes",
    "promote": "models promote {older}",
    "rollback": "models rollback",
    "remove a model": "models remove {older}",
    "settings": "settings pass_risk=0.2",
    "aliases": "aliases add payer {payer} RENAMED",
    "override": "override {claim} --to pass --why checked",
    "rules": "rules add --payer {payer} --codes 99213 --since 2025-01-01 --reason coding",
    "token": "token --org ORG002 --name biller",
    "alerts": "alerts",
    "archetypes": "archetypes --recluster",
    "costs train": "costs train outcomes.jsonl",
    "providers scan": "providers scan",
    "providers review": "providers review {provider} dismiss --note checked",
    "backup": "backup home.backup",
    "restore": "restore home.backup --replace",
    "repair": "doctor --repair",
}
ONCE_ONLY = ("rollback", "remove a model")  # a user would run these again only if they had not taken effect
State = dict[str, set[Any]]


def command(line: str) -> tuple[int, str, str]:
    from precedent.cli.main import run

    out, err = io.TextIOWrapper(io.BytesIO(), write_through=True), io.StringIO()
    with redirect_stdout(out), redirect_stderr(err):
        status = run([*line.split(), "--home", "home"])
    return status, out.buffer.getvalue().decode(), err.getvalue()


def done(line: str) -> str:
    status, out, err = command(line)
    assert status == 0, f"`{line}` ended with {status}: {err}{out[:2000]}"
    return out


def state(names: dict[str, str]) -> State:
    """What a user could tell two homes apart by. A second training has another version, so that is left out."""
    from precedent.service.auth.tokens import list_tokens
    from precedent.service.reports.totals import read_totals
    from precedent.service.stores import open_stores
    from precedent.stores.audit import Event
    from precedent.stores.encoding import Unpacker
    from tests.small_home import all_bytes

    stores = open_stores("home")
    records, sql = list(stores.log.records()), stores.database.connection  # type: ignore[union-attr]
    events = map(Unpacker(Event, "event"), (body for (body,) in sql.execute("SELECT body FROM audit")))
    documents = "SELECT * FROM documents WHERE kind IN ('settings', 'rule', 'deadlines') OR kind LIKE '%.reviews'"
    live, totals = stores.models.pointer(""), read_totals(stores)
    reports = ["score claims.jsonl --dry-run", "costs estimate claims.jsonl", "providers show --json"] if live else []
    stored, items = all_bytes(Path("home")), stores.worklist.of_patients({record.patient for record in records})
    return {
        "log": {msgpack.encode(replace(record, received=0)) for record in records},
        "decisions": set(map(repr, stores.decisions.get([record.key for record in records]).items())),
        "worklist": {replace(item, cents=0) for item in items},
        "worklist's estimates": {(item.identity, item.cents) for item in items},  # which move when rates are fitted
        "documents": set(sql.execute(documents)) | {grant.caller for grant in list_tokens(stores).values()},
        "bundles": set(stores.models.versions("")),
        "audit": {astuple(event)[1:9] for event in events if event.action not in ("repair", "backup")},
        "answers": {command(x)[1].replace(live.version if live else "", "") for x in reports},
        "live": {stores.models.bundle("", live.version).manifest.claims} if live else set(),
        "overview": {(name, column.sum()) for name, column in totals.sums.items() if name != "payer"},
        "patient's bytes": {names["claim"].encode() in stored},
        "files": {path.name for path in Path().iterdir() if path.stat().st_size} - {"ballast"},
    }


def prepare(folder: Path) -> dict[str, str]:
    """A folder to start from for each command. Gives the names that the commands use."""
    from precedent.service.stores import open_stores

    for start, path in UPGRADES.items():
        with tarfile.open(path) as archive:
            archive.extraction_filter = getattr(tarfile, "tar_filter", None)  # Python has it from 3.11.4
            archive.extractall(folder / start)
    os.chdir(shutil.copytree(folder / start, folder / "usual"))
    for line in ("forget", "settings pass_risk=0.1", "train"):
        done(line)
    stores = open_stores("home")
    *_, older, newest = stores.models.versions("")  # an earlier release's cannot go live
    if stores.models.pointers(pooled=True)[""].version != newest:
        done(f"models promote {newest}")
    for line in ("doctor --repair", "backup home.backup"):
        done(line)
    [record] = stores.log.get([next(stores.audit.events("override")).key or 0])
    claim, provider = record.claim, json.loads(done("providers show --json"))[0]["ref"]
    names = {"claim": claim.claim_id, "org": claim.provider_org_id, "patient": claim.patient_id}
    names |= {"payer": claim.payer_id, "older": older, "provider": provider}
    stores.scrub()
    for name in ("first train", "repair", "restore"):
        shutil.copytree(".", folder / name, ignore=shutil.ignore_patterns("home" if name == "first train" else "*-shm"))
    for name in ("all-segment-*", "overview-claims", "costs-contracts-yearly-*"):
        shutil.rmtree(next((folder / "repair").glob(f"home/models/{name}")))
    os.chdir(folder / "restore")
    done("learn outcomes.jsonl")
    return names


class Trials:
    """Of one command."""

    def __init__(self, name: str, starts: Path, disk: Path, names: dict[str, str]) -> None:
        self.name, self.line, self._names, self._disk = name, COMMANDS[name].format(**names), names, disk
        self._start = starts / (name if (starts / name).exists() else "usual")
        self._reset()
        self._before = {} if name == "repair" else forked(partial(state, names))
        self._reset()
        self.places: Counter[str] = forked(self._counted)
        self._clean: State = forked(self._final_state)

    def strike(self, point: Point, fault: str) -> bool:
        """Whether it stopped the command. Raises what went wrong."""
        self._reset()
        ending = forked(partial(self._struck, point, fault))
        (self._disk / "ballast").unlink(missing_ok=True)
        if fault == "kill":
            assert ending == KILLED, "the point was never reached"
        elif ending[0]:
            assert ending[0] == 2 and "full" in ending[2], f"an unclear ending: {ending[0]}, {ending[2]}"
        forked(self._recovers)
        return ending == KILLED or ending[0] != 0

    def _final_state(self) -> State:
        """A stored home has a forgetting to check. If that is cut off, rates are fitted again, and on more claims."""
        if self.name in UPGRADES:
            done("costs train")
        return state(self._names)

    def _reset(self) -> None:
        os.chdir(self._disk)
        shutil.rmtree("trial", ignore_errors=True)
        os.chdir(shutil.copytree(self._start, self._disk / "trial"))

    def _counted(self) -> Counter[str]:
        places = watch_writes()
        done(self.line)
        return Counter(places)

    def _struck(self, point: Point, fault: str) -> tuple[int, str, str]:
        full = partial(fill, self._disk / "ballast") if is_small(self._disk) else forbid_growth
        watch_writes(point, die if fault == "kill" else full)
        return command(self.line)

    def _recovers(self) -> None:
        took_effect = False
        if self._before and (self.name != "first train" or Path("home/precedent.sqlite").exists()):
            done("doctor")
            now = state(self._names)
            for part in ("log", "decisions", "worklist", "documents", "bundles", "audit", "files"):
                assert self._before[part] & self._clean[part] <= now[part], f"some of the {part} was lost"
            if now["live"]:
                status, decisions, said = command("score claims.jsonl --dry-run")
                assert status < 2 and decisions, f"it does not score: {said}"  # the forgotten are rejected
            took_effect = self.name in ONCE_ONLY and all(now[x] == self._clean[x] for x in ("live", "bundles"))
        gc.collect()  # no home can be replaced while this process has it open
        if not took_effect:
            done(self.line)
        done("doctor")
        for part, found in self._final_state().items():
            trains = "train" in self.name or self.name in UPGRADES
            extra_is_harmless = part == "audit" or (part == "bundles" and trains)
            same = found >= self._clean[part] if extra_is_harmless else found == self._clean[part]
            assert same, f"the {part} differs from a clean run's: {str(found ^ self._clean[part])[:300]}"


def warm_up() -> None:
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", LOGNAME="operator")
    os.environ.pop("PRECEDENT_FORGOTTEN", None)
    for package in ("cli", "service"):
        for module in pkgutil.iter_modules(import_module(f"precedent.{package}").__path__):
            import_module(f"precedent.{package}.{module.name}")
    import_module("tests.small_home")  # before the working folder changes
    for name in ("precedent.stores.local.index", "lightgbm", "scipy.special", "sklearn.cluster", "rich.table"):
        import_module(name)
    sys.dont_write_bytecode = True


def measure(disk: Path, chosen: list[str], kills: int, fills: int, seed: int) -> bool:
    warm_up()
    print(f"A full disk is {'a real tmpfs' if is_small(disk) else 'a limit on the size of files'}.")
    print(f"{'':24}{'places':>7}{'writes':>7}{'kills':>7}{'fills':>7}{'stopped':>8}{'failed':>7}", flush=True)
    failures: list[str] = []
    with tempfile.TemporaryDirectory() as starts:
        names = forked(partial(prepare, Path(starts)))
        for name in chosen:
            trials, chance = Trials(name, Path(starts), disk, names), random.Random(f"{seed} {name}")
            places, stopped, earlier = sorted(trials.places), 0, len(failures)
            counts = {"kill": min(kills, len(places)), "fill": min(fills, len(places))}
            for fault, count in counts.items():
                for place in chance.sample(places, count):
                    point = place, chance.randint(1, trials.places[place])
                    try:
                        stopped += trials.strike(point, fault)
                    except (AssertionError, Raised) as error:
                        failures.append(f"{name}, {fault} at {point}: {error}")
            row = (len(places), trials.places.total(), *counts.values())
            cells = "".join(f"{x:7}" for x in row)
            print(f"{name:24}{cells}{stopped:8}{len(failures) - earlier:7}", flush=True)
    os.chdir("/")
    print(*failures, sep="\n")
    return not failures


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=7, help="for each command")
    parser.add_argument("--fills", type=int, default=4, help="for each command")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--only", action="append", choices=COMMANDS, metavar="COMMAND")
    parser.add_argument("--disk", type=Path, help="an empty folder to work in, and mount nothing")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as disk:
        alone = ["unshare", "--user", "--map-root-user", "--mount", "sh", "-c"]
        if not given.disk and shutil.which("unshare") and not subprocess.run([*alone, _MOUNT, disk]).returncode:
            again = [sys.executable, "-m", "benchmarks.crashes", *sys.argv[1:], "--disk", disk]
            return subprocess.run([*alone, f'{_MOUNT} && exec "$@"', disk, *again]).returncode
        chosen = given.only or list(COMMANDS)
        return 0 if measure((given.disk or Path(disk)).absolute(), chosen, given.kills, given.fills, given.seed) else 1


if __name__ == "__main__":
    sys.exit(main())
