"""Names, birth dates, addresses and notes stay with their own claims, and leave with them.

Each is marked. Some are shared by many patients and tell denied claims from paid ones, so learning would use them.
"""

import io
import json
import logging
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

import pytest

from precedent import Precedent
from precedent.claims.readers.files import read_files
from precedent.cloud import events
from precedent.engine.scoring import Outside
from precedent.sample import simulate
from precedent.service import workflow
from precedent.service.intake import Intake
from precedent.service.providers.leads import MODEL_VARIABLE
from precedent.service.stores import open_stores
from precedent.stores.aws import bedrock
from precedent.stores.aws.endpoints import Endpoint
from tests.marked_files import OURS, THEIRS, marks_in, write_fhir, write_marked, write_table, write_x12
from tests.small_home import all_bytes
from tests.stored_homes.questions import client, command


@dataclass
class Marked:
    home: Path
    new_files: list
    logged: str


@pytest.fixture(scope="module")
def marked(tmp_path_factory):
    """One organization's claims are all marked. The last test erases them."""
    folder, world = tmp_path_factory.mktemp("marked"), simulate(seed=5, claims=900, weeks=4, payers=2, orgs=2)
    new = [claim for week in world.weeks for claim in week.claims]
    history = write_marked(folder / "history", world.history, (write_x12, write_table))
    new_files = write_marked(folder / "new", new, (write_x12, write_table, write_fhir))
    home, log, root = folder / "stored" / "home", io.StringIO(), logging.getLogger()
    level, handler = root.level, logging.StreamHandler(log)
    root.addHandler(handler)
    root.setLevel(logging.DEBUG)
    try:
        app = Precedent(home)
        app.learn([claim for claim in world.history if claim.provider_org_id == THEIRS])
        assert not app.train(history).rejections and not app.score(new_files).rejections
        app.score([claim for claim in new if claim.provider_org_id == THEIRS])
        command(home, "providers", "scan")
    finally:
        root.removeHandler(handler)
        root.setLevel(level)
    return Marked(home, new_files, log.getvalue())


def test_they_are_stored_with_their_claims_and_in_no_model_log_or_alert(marked):
    stored = " ".join(marks_in(all_bytes(marked.home)))
    assert all(x in stored for x in ("MARKX12", "MARKTABLE", "MARKFHIR", "MARKSTREET", "MARKDENIED", "1913-02-17"))
    assert not marks_in(all_bytes(marked.home / "models"))
    reports = ("alerts", "archetypes", "rules list", "audit -n 0", "providers show")
    assert not marks_in([marked.logged, *(command(marked.home, *words.split(), "--json") for words in reports)])


def test_they_are_in_no_endpoint_request_decision_or_event(marked, monkeypatch):
    requests, sent, stores = [], [], open_stores(marked.home)

    def invoke_endpoint(Body, **_):
        requests.append(Body)
        return {"Body": io.BytesIO(json.dumps({"scores": [0.5] * len(json.loads(Body)["claims"])}).encode())}

    stores.outside = Outside(
        Endpoint(lambda: SimpleNamespace(invoke_endpoint=invoke_endpoint), "x", "primary_model").scores
    )
    monkeypatch.setattr(events, "publish", lambda kind, details: sent.extend(details) or [])
    monkeypatch.setattr(events, "count", lambda *_: None)
    decided = [x for some in workflow.score(stores, read_files(marked.new_files), Intake(), dry_run=True) for x in some]
    events.announce_all(decided)
    assert requests and sent and not marks_in(b"".join(requests + sent))
    assert not marks_in([each.decision for each in decided])


def test_they_are_in_nothing_that_bedrock_is_asked(marked, monkeypatch):
    asked = []
    monkeypatch.setenv(MODEL_VARIABLE, "a-model")
    monkeypatch.setattr(bedrock.Bedrock, "__call__", lambda _, *texts: asked.extend(texts))
    api = client(marked.home, command(marked.home, "token", "--role", "operator").strip())
    for provider in api.get("/v1/providers").json()["items"]:
        api.get(f"/v1/providers/{provider['ref']}").raise_for_status()
    assert asked and not marks_in(asked)


def test_another_organization_sees_none(marked):
    claims = [record.claim for record in open_stores(marked.home).log.records()][::-1]
    ours, theirs = ([x.claim_id for x in claims if x.provider_org_id == org][:8] for org in (OURS, THEIRS))

    def seen_by(org):
        api = client(marked.home, command(marked.home, "token", "--org", org, "--role", "manager").strip())
        routes = [path for path, methods in api.app.openapi()["paths"].items() if "get" in methods]
        paths = {route.replace("{claim_id}", number) for route in routes for number in ours + theirs}
        asked = [path + query for path in sorted(paths) if "{" not in path for query in ("", f"?org={OURS}")]
        return marks_in(b"".join(api.get(path).content for path in asked))

    assert seen_by(OURS) and not seen_by(THEIRS)


def test_forgetting_erases_them_from_every_byte(marked):
    claims = [record.claim for record in open_stores(marked.home).log.records()]
    patient = next(x.patient_id for x in claims if "ZQMARKFHIR" in x.patient_name)
    assert any(mark.endswith(patient) for mark in marks_in(all_bytes(marked.home.parent)))
    command(marked.home, "forget", "--org", OURS, "--patient", patient, "--yes")
    assert not any(mark.endswith(patient) for mark in marks_in(all_bytes(marked.home.parent)))
    command(marked.home, "forget", "--org", OURS, "--yes")
    assert not marks_in(all_bytes(marked.home.parent))
