"""Times `score --release --hold` on 100,000 claims from X12, with a trained home and with the tables alone.

The clinic's weeks hold too few claims, so they are repeated for other patients: each copy has its own claim numbers,
member ids and surnames. The exit status is 1 if a target is missed.
"""

import argparse
import gzip
import os
import re
import shutil
import sys
from pathlib import Path
from string import ascii_uppercase, digits

from benchmarks.command import precedent
from benchmarks.targets import Figures, at_least, report

CLAIMS = 100_000
TARGETS = {"with a model: claims/s": at_least(6000, 12_000), "with no model: claims/s": at_least(12_000, 25_000)}


def for_other_patients(text: str, copy: int) -> str:
    """The ids keep their shapes, since payers have rules on those."""
    shifted, letter = str.maketrans(digits, digits[copy:] + digits[:copy]), ascii_uppercase[copy]
    text = re.sub(r"(?<=\*MI\*)\w+", lambda member: member[0].translate(shifted), text)
    return re.sub(r"^(CLM\*|NM1\*(?:IL|QC)\*1\*)", rf"\g<1>{letter}", text, flags=re.MULTILINE)


def write_claims(world: Path, folder: Path, claims: int) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    texts = [gzip.decompress(path.read_bytes()).decode() for path in sorted(world.glob("week*/claims/*.gz"))]
    files = (for_other_patients(text, copy) if copy else text for copy in range(len(digits)) for text in texts)
    for number, text in enumerate(files):
        (folder / f"{number:03}.837").write_text(text)
        if (claims := claims - text.count("\nCLM*")) <= 0:
            return


def release(name: str, home: Path, out: Path) -> Figures:
    os.sync()  # or the job would wait for the home to reach the disk
    files = ("--out", out / "decisions.jsonl", "--release", out / "release.837", "--hold", out / "hold.837")
    run = precedent(home, "score", out / "claims", *files)
    with (out / "decisions.jsonl").open("rb") as decisions:
        count = sum(1 for _ in decisions)
    shutil.rmtree(home)
    return {f"{name}: claims": count, f"{name}: claims/s": count / run.seconds, f"{name}, GB": run.peak_bytes / 1e9}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("world", type=Path)
    parser.add_argument("tables", type=Path, help="the folder of published tables")
    parser.add_argument("trained", type=Path, help="a home with those tables, trained on the world's history")
    parser.add_argument("out", type=Path)
    parser.add_argument("--claims", type=int, default=CLAIMS)
    options = parser.parse_args()
    out, home = options.out, options.out / "home"
    write_claims(options.world, out / "claims", options.claims)
    shutil.rmtree(home, ignore_errors=True)
    figures = release("with a model", shutil.copytree(options.trained, home), out)
    precedent(home, "reference", "add", options.tables)
    sys.exit(0 if report(figures | release("with no model", home, out), TARGETS) else 1)


if __name__ == "__main__":
    main()
