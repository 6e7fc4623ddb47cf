"""A model that was built with other fields or reasons is never read, and is rebuilt with no step by the user."""

import json

import pytest
from msgspec.structs import replace

from precedent import Precedent, PrecedentError
from precedent.engine.layout import LAYOUT
from precedent.service.admin.forget import forget
from precedent.service.stores import open_stores
from tests.small_home import assert_learned_exactly_the_log, run, small_home, small_sample
from tests.stored_homes.questions import RELEASES, opened


def statuses(home):
    return [model["status"] for model in json.loads(run(home, "models", "--json"))]


def change_layout(monkeypatch, **changes):
    layout = replace(LAYOUT, **changes)
    monkeypatch.setattr("precedent.engine.bundle.LAYOUT", layout)
    monkeypatch.setattr("precedent.engine.training.LAYOUT", layout)
    monkeypatch.setattr("precedent.stores.models.DIGEST", layout.digest)


def test_a_home_of_an_earlier_release_scores_at_once_and_its_models_cannot_go_live_again(tmp_path_factory):
    home = opened(RELEASES[0], tmp_path_factory) / "home"
    decisions = Precedent(home).score(home.parent / "claims.jsonl", dry_run=True).decisions
    stores = open_stores(home)
    *old, new = stores.models.versions("")
    assert decisions and {(each.model_version, each.degraded) for each in decisions} == {(new, ())}
    assert statuses(home) == ["live", *["outdated"] * len(old)]
    assert_learned_exactly_the_log(stores)
    with pytest.raises(PrecedentError, match="another release"):
        run(home, "models", "promote", old[0])
    with pytest.raises(PrecedentError, match="nothing to roll back to"):
        run(home, "models", "rollback")
    run(home, "models", "remove", old[0])
    assert stores.models.versions("") == [*old[1:], new] and Precedent(home).doctor().healthy


def test_a_new_reason_rebuilds_the_model_once(tmp_path_factory, monkeypatch):
    home = small_home(tmp_path_factory)
    change_layout(monkeypatch, reasons=(*LAYOUT.reasons, "new"))
    waiting = open_stores(home, resume=False).models
    assert waiting.outdated() == {""} and waiting.live("") is None
    assert Precedent(home).score(small_sample().weeks[4].claims).decisions
    assert statuses(home) == statuses(home) == ["live", "outdated"]


def test_an_outdated_model_loses_its_lines_when_a_patient_is_forgotten(tmp_path_factory, monkeypatch):
    home = small_home(tmp_path_factory)
    change_layout(monkeypatch, fields=(*LAYOUT.fields, "new"))
    stores = open_stores(home, resume=False)
    claim = next(stores.log.records()).claim
    forget(stores, claim.provider_org_id, claim.patient_id)
    assert [name for name in stores.models.artifacts.names() if name.startswith("all-") and "bundle" not in name] == []
    assert stores.models.outdated() == {""}
