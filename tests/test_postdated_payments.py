"""An 835 with no production date is dated by its transfer, which may take effect some days after it arrives."""

import json
from datetime import date, timedelta

import pytest

from precedent.cli.main import run
from tests.x12_answers import claims, file, payment, remitted


@pytest.fixture
def learn(tmp_path, monkeypatch):
    monkeypatch.setenv("PRECEDENT_HOME", str(tmp_path / "home"))

    def learn(days_ahead):
        day = f"{date.today() + timedelta(days_ahead):%Y%m%d}"
        (tmp_path / "sent.837").write_bytes(file("837", claims("A1")))
        (tmp_path / "paid.835").write_bytes(file("835", payment(80, remitted("A1", "CO*50*50", 0), day=day)))
        return run(["learn", str(tmp_path / "sent.837"), str(tmp_path / "paid.835")])

    return learn


def test_a_transfer_dated_some_days_ahead_is_learned_and_ties_out(learn, capsys):
    def report(name):
        capsys.readouterr()
        assert run(["report", name, "--json"]) == 0
        return json.loads(capsys.readouterr().out)

    assert learn(3) == 0
    [check] = report("payments")
    assert (check["amount"], check["untied"], check["claims"][0]["claim_id"]) == (80, 0, "A1")
    assert report("aging")["total"]["denied"] == 50


def test_one_dated_weeks_ahead_is_a_mistake(learn, capsys):
    assert learn(20) == 1
    assert "adjudicated_date is in the future" in "".join(capsys.readouterr())
