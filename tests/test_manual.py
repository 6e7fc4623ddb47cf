"""The manual's examples run, and its links lead somewhere."""

import re
from collections import Counter
from datetime import date
from pathlib import Path

import pytest

from precedent.cli.main import run
from precedent.edits.npi import is_npi
from precedent.service.demo import make_demo

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md")), ROOT / "CHANGELOG.md", ROOT / "events/README.md"]


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    return make_demo(tmp_path_factory.mktemp("manual") / "demo", date.today(), claims=3000)


def test_the_readmes_first_command_prints_what_it_shows(tmp_path, monkeypatch, capsys):
    command, shown = re.search(r"\$ precedent (.*?)\n(.*?)```", (ROOT / "README.md").read_text(), re.S).groups()
    monkeypatch.chdir(tmp_path)
    assert run([*command.replace("docs/", f"{ROOT}/docs/").split(), "--home", "home"]) == 0
    printed = "".join(capsys.readouterr())
    sentences = [line[26:] for line in shown.splitlines()[2:6]]
    assert all(text and text in printed for text in (*sentences, shown.splitlines()[-1]))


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
