"""Hold and release on the simulated billing company's 12 weeks: validity, kills, and the wait for a release.

python -m benchmarks.release WORLD [valid | kills | wait HOME]

`wait` takes a trained home, which it copies.
"""

import gzip
import io
import random
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from pyx12.params import params
from pyx12.x12n_document import x12n_document

from precedent.claims.claim import Claim
from precedent.claims.readers.files import read_files

KILLS = 100
PRECEDENT = (sys.executable, "-c", "from precedent.cli.main import main; main()")


def claims_in(paths: Iterable[Path]) -> Counter[Claim]:
    files = [path for path in paths if path.stat().st_size]
    return Counter(claim for reading in read_files(files) for claim in reading.claims)


def is_valid(data: bytes) -> bool:
    return not data or bool(x12n_document(params(), io.StringIO(data.decode()), None, None))


def valid(world: Path, scratch: Path) -> bool:
    release, hold, tally = scratch / "release.837", scratch / "hold.837", Counter[str]()
    for path in sorted(world.glob("week*/claims/*")):
        split = ("--release", str(release), "--hold", str(hold), "--home", str(scratch / "home"))
        subprocess.run([*PRECEDENT, "score", str(path), *split], capture_output=True, check=True)
        tally["files"] += 1
        tally["read back the same"] += claims_in([release, hold]) == claims_in([path])
        if is_valid(gzip.decompress(path.read_bytes())):
            tally["valid inputs"] += 1
            tally["of those, both outputs valid"] += is_valid(release.read_bytes()) and is_valid(hold.read_bytes())
    print(dict(tally))
    return (
        tally["files"] == tally["read back the same"] and tally["valid inputs"] == tally["of those, both outputs valid"]
    )


def kills(world: Path, scratch: Path) -> bool:
    """Each kill comes at a random moment while a file is being handled."""
    folder, chance, weeks, killed = scratch / "drop", random.Random(1), sorted(world.glob("week*")), 0
    watch = [*PRECEDENT, "watch", str(folder), "--once", "--settle", "0", "--home", str(scratch / "home")]
    folder.mkdir()
    for number, week in enumerate(weeks, 1):
        answers = weeks[number - 2].glob("responses/*") if number > 1 else ()  # or its claims would count as sent
        for path in (*answers, *week.glob("eligibility/*"), *week.glob("claims/*")):
            shutil.copyfile(path, folder / f"{week.name}-{path.name}")
        latest = 2.5  # seconds
        while killed < KILLS * number // len(weeks):
            with subprocess.Popen(watch, stdout=subprocess.PIPE) as watcher:
                time.sleep(chance.uniform(latest / 5, latest))
                if watcher.poll() is not None:  # the week is done, so it is given again, which must change nothing
                    shutil.copyfile(week / "claims" / "professional.837.gz", folder / "again.837.gz")
                    latest *= 0.7  # or on a quick machine no kill would come in time
                    continue
                watcher.kill()
            killed += 1
        subprocess.run(watch, capture_output=True)
    given = claims_in(world.glob("week*/claims/*"))
    released, held = (claims_in((folder / place).iterdir()) for place in ("release", "hold"))
    lost, extra = (given - released - held).total(), (released + held - given).total()
    print(f"{killed} kills: {given.total():,} claims, {released.total():,} released, {lost} lost, {extra} repeated")
    return not (lost or extra)


def wait(world: Path, scratch: Path, home: Path) -> bool:
    folder, seconds = scratch / "drop", []
    shutil.copytree(home, scratch / "home")
    subprocess.run([*PRECEDENT, "watch", str(folder), "--once", "--home", str(scratch / "home")], capture_output=True)
    with subprocess.Popen(
        [*PRECEDENT, "watch", str(folder), "--home", str(scratch / "home")], stdout=subprocess.PIPE
    ) as watcher:
        time.sleep(5)
        for week in sorted(world.glob("week*"))[:4]:
            began = time.perf_counter()
            shutil.copyfile(week / "claims" / "professional.837.gz", folder / f"{week.name}.837.gz")
            while not any(folder.glob(f"release/{week.name}*")) and watcher.poll() is None:
                time.sleep(0.02)
            seconds.append(time.perf_counter() - began)
        watcher.terminate()
    print("Seconds from arrival to release:", *(f"{each:.1f}" for each in seconds))
    return max(seconds) <= 5


def main(world: str, part: str, *home: str) -> bool:
    with tempfile.TemporaryDirectory() as scratch:
        if part == "wait":
            return wait(Path(world), Path(scratch), Path(*home))
        return {"valid": valid, "kills": kills}[part](Path(world), Path(scratch))


if __name__ == "__main__":
    sys.exit(not main(*sys.argv[1:]))
