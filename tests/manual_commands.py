"""The commands that the manual shows, and an office with the files that they name."""

import re
import shlex
import shutil
from datetime import date
from pathlib import Path

from precedent.sample.office import write_office
from tests import published
from tests import x12_answers as x12

ROOT = Path(__file__).resolve().parents[1]
PAYER = "87726"


def commands_on(page):
    """The words after `precedent`, up to any pipe, of each line of a code block."""
    blocks = "".join(re.findall(r"^ *```\w*\n(.*?)^ *```", page.read_text(), re.S | re.M)).replace("\\\n", " ")
    lines = re.findall(r"(?:^ *|\$ |\| )precedent ([a-z][^|>&\n]*)", blocks, re.M)
    return [shlex.split(line, comments=True) for line in lines]


def furnish_office(folder):
    office = write_office(folder / "simulated", date(2026, 11, 2), claims=600)
    (folder / "history").mkdir()
    for path in office.history:
        shutil.copy(path, folder / "history")
    shutil.copy(ROOT / "docs/sample.837", folder / "today.837")
    published.saved(
        folder / "downloads",
        published.code_pairs([("99213", "36415", "20200101", "*", "1")]),
        published.fee_schedule([published.fee_row("99213")]),
        published.localities(),
        published.lab_fees({"36415": 9}),
    )
    sent, paid = (
        text.replace(x12.PAYER, PAYER).replace("20241220", "20261120").replace("202501", "202612")
        for text in (x12.claims("B1"), x12.payment(110, x12.remitted("B1"), trace="1234567"))
    )
    published.saved(folder / "answers", ("sent.837", x12.file("837", sent)), ("paid.835", x12.file("835", paid)))
    published.saved(folder / "claims", ("paid.835", x12.file("835", paid)))
    published.saved(
        folder,
        published.table("fees.xlsx", [["CPT", "Rate"], ["99213", 95], ["36415", 30]]),
        published.table("prior-auth.xlsx", [["CPT"], ["70551"], ["70553"]]),
        published.table("vitamin-d.csv", [["ICD-10"], ["E55.9"]]),
        published.table("export.xlsx", [["Ticket No", "CPT", "Status"], ["T1", "99213", "Paid"]]),
    )
