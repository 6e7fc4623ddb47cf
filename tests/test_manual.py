"""The manual's examples run, and its links lead somewhere."""

import json
import re
import subprocess
import sys
from collections import Counter
from datetime import date

import click
import httpx2
import pytest

from precedent.cli.main import precedent, run
from precedent.edits.npi import is_npi
from precedent.service.demo import make_demo
from tests.manual_commands import ROOT, commands_on, furnish_office
from tests.x12_answers import ORG

GUIDES = [ROOT / path for path in re.findall(r"\((docs/guides/.*?)\)", (ROOT / "README.md").read_text())]
LISTED_BY = {  # the command that gives each id that the guides leave to the reader
    "RULE_ID": ("rules list", lambda rules: rules[0]["rule_id"]),
    "FILE_ID": ("files list", lambda files: next(x["id"] for x in files if x["name"] == "export.xlsx")),
    "CONTRACT_ID": (
        f"contracts list --org {ORG}",
        lambda listed: min(listed["contracts"], key=lambda x: x["payer_id"])["id"],
    ),
}
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md")), ROOT / "CHANGELOG.md", ROOT / "events/README.md"]


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    return make_demo(tmp_path_factory.mktemp("manual") / "demo", date.today(), claims=3000)


def test_the_readmes_first_command_prints_what_it_shows(tmp_path, monkeypatch, capsys):
    command, shown = re.search(r"\$ precedent (.*?)\n(.*?)```", (ROOT / "README.md").read_text(), re.S).groups()
    monkeypatch.chdir(tmp_path)
    assert run([*command.replace("docs/", f"{ROOT}/docs/").split(), "--home", "home"]) == 0
    printed = "".join(capsys.readouterr())
    sentences = [line[26:].partition(" Risk once")[0] for line in shown.splitlines()[2:6]]
    assert all(text and text in printed for text in (*sentences, shown.splitlines()[-1]))


def starts_and_stops(words):
    """`serve` and `watch` run until they are told to stop."""
    program = [sys.executable, "-c", "from precedent.cli.main import main; main()"]
    with subprocess.Popen(
        [*program, *words, *["--port", "0"] * (words == ["serve"])], stdout=subprocess.PIPE
    ) as process:
        try:
            said = next(line for line in process.stdout if b"Watching" in line or b"http://" in line).decode()
            if address := re.search(r"http://[\d.:]+", said):
                assert httpx2.get(f"{address[0]}/healthz", timeout=60, trust_env=False).is_success
        finally:
            process.terminate()
            process.communicate()
    return process.returncode == 0


def test_every_command_in_the_guides_runs_in_their_order_on_a_new_home(tmp_path, monkeypatch, capsys):
    assert sorted(GUIDES) == sorted((ROOT / "docs/guides").iterdir())
    furnish_office(tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PRECEDENT_HOME", str(tmp_path / "home"))

    def printed(words):
        status, (out, err) = run(words), capsys.readouterr()
        assert status == 0, (words, err)
        assert not re.search("nothing to report|No check or transfer", out), words
        return out

    def filled(word):
        if word not in LISTED_BY:
            return word
        listing, pick = LISTED_BY[word]
        return pick(json.loads(printed([*listing.split(), "--json"])))

    commands = [words for page in GUIDES for words in commands_on(page)]
    for words in commands:
        if words[0] in ("serve", "watch"):
            assert starts_and_stops(words), words
        else:
            printed([filled(word) for word in words])
    # The README's first is run above, and tests/test_install.py runs the demo.
    assert [words for words in commands_on(ROOT / "README.md")[1:] if words not in commands] == [["demo"]]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_command_and_option_that_a_page_shows_exists(page):
    for words in commands_on(page):
        command = precedent
        while isinstance(command, click.Group):
            command = command.get_command(None, words.pop(0))
        assert command, words
        known = {"--stack", "--as-job", *(name for parameter in command.params for name in parameter.opts)}
        assert {word.strip("[]").partition("=")[0] for word in words if word.lstrip("[").startswith("--")} <= known


def test_the_demo_shows_true_findings_rejections_a_learned_rule_and_hold_and_release(demo):
    records, decided = list(demo.stores.log.records()), demo.split.decided
    assert all(x.claim.patient_name.startswith("SAMPLE") and is_npi(x.claim.provider_org_id) for x in records)
    assert not any(x.from_remittances for x in records) and not list(demo.stores.log.waiting())
    assert any(line.outcome and line.outcome.status == "rejected" for x in records for line in x.claim.lines)
    rules = Counter(finding.rule for each in decided for finding in each.decision.findings)
    assert rules["payer_rule"] and not rules["required_field"]
    assert rules["npi"] + rules["diagnosis_code"] < 0.05 * len(decided)  # only the few that were mistyped
    released, held = (path.read_text().count("CLM*") for path in (demo.release, demo.hold))
    assert released > held > 0 and released + held == len(decided)


def test_the_library_example_runs_in_the_demos_folder(demo, monkeypatch, capsys):
    monkeypatch.chdir(demo.latest.parents[1])
    exec(re.search(r"```python\n(.*?)```", (ROOT / "docs/reference/api.md").read_text(), re.S)[1], {})
    assert "Difference(field=" in capsys.readouterr().out


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_to_a_page_and_heading_that_exist(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]
