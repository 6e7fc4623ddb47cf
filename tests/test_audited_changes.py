import json

import pytest

from precedent import PrecedentError
from tests.small_home import run


def test_the_trail_shows_who_changed_a_setting_an_alias_a_rule_or_a_code(tmp_path, monkeypatch):
    monkeypatch.setenv("LOGNAME", "lee")
    home = tmp_path / "home"
    rule = json.loads(run(home, "rules", "add", "--codes", "72148", "--json"))["rule_id"]
    for line in (
        f"rules remove {rule.lower()}",
        "settings sharing=learning",
        "aliases add org NORTH SOUTH",
        "aliases remove org NORTH",
        "codes reclassify 97 --as neutral",
    ):
        run(home, *line.split())
    trail = json.loads(run(home, "audit", "--json"))
    actions = ["add_rule", "remove_rule", "settings", "add_alias", "remove_alias", "reclassify"]
    assert [(x["action"], x["actor"]) for x in trail] == [(action, "lee") for action in actions]
    assert trail[2]["result"] == "sharing=learning"


def test_a_setting_that_is_refused_names_its_choices_and_leaves_no_entry(tmp_path):
    with pytest.raises(PrecedentError, match="sharing is one of: all, learning, none"):
        run(tmp_path / "home", "settings", "sharing=some")
    assert json.loads(run(tmp_path / "home", "audit", "--json")) == []
