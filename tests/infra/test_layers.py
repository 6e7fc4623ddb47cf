"""The built layers and programs, run by the runtime's own Python with nothing else on its path."""

import json
import os
import re
import shutil
import subprocess
import sys

import pytest

from infra import layers, programs
from precedent.claims.writers.json_claims import claim_to_json
from precedent.cloud import names
from precedent.cloud.bucket import Bucket
from precedent.cloud.requests import Answer, Command
from precedent.ledger.facts import as_billed
from tests.aws.deployed import Deployed, as_batch
from tests.aws.runtime import cold_start, folders_of, moto_on_loopback
from tests.aws.stories import as_csv, scored, seed, submit
from tests.infra.synthesis import everything_brought, synthesize

pytestmark = pytest.mark.skipif(
    sys.platform != "linux" or os.uname().machine != "x86_64" or not layers.runtime_python(),
    reason=f"needs Linux on x86-64, and python{layers.PYTHON}",
)
# What Lambda's image is known to have.
SYSTEM = re.compile(r"(ld-linux-x86-64|lib(c|m|dl|rt|util|pthread|z|gcc_s|stdc\+\+))\.so\.\d")


@pytest.fixture(scope="module")
def stack(moto_account, search_url, trained_home, sample):
    stack = Deployed(synthesize(), search_url)
    with stack.stores() as stores:
        seed(stores, trained_home, sample.history[-200:])
    return stack


@pytest.fixture(scope="module")
def moto_url(moto_account):
    with moto_on_loopback() as url:
        yield url


def from_layers(stack, name, moto_url):
    """Hand the function all that is in its queue, one message at a time."""
    events = [as_batch([message]) for message in stack.receive(stack.functions[name].queue, 10)]
    ran = cold_start(stack, name, events, moto_url)
    assert events and ran["answers"] == [{"batchItemFailures": []}] * len(events), ran["log"]
    return ran


def test_each_function_leaves_30_of_lambdas_250_megabytes_and_has_only_what_it_needs(stack):
    held = {}
    for name in stack.functions:
        folders = folders_of(stack.template, name)
        assert sum(x.stat().st_size for folder in folders for x in folder.rglob("*") if x.is_file()) <= 220 << 20
        held[name] = {x.name for folder in folders for x in folder.glob("python/*")}
    assert held["scorer"] >= {"lightgbm"} and held["scorer"].isdisjoint({"polars", "faiss", "sklearn"})
    assert held["reader"] >= {"polars"} and "lightgbm" not in held["reader"]
    assert {name for name in held if "arro3" in held[name]} == {"writer", "web", "admin"}


@pytest.mark.skipif(not shutil.which("readelf"), reason="needs readelf")
def test_each_shared_library_that_a_function_links_to_is_in_its_layers(stack):
    for folders in {tuple(folders_of(stack.template, name)[1:]) for name in stack.functions}:
        files = [path for folder in folders for path in folder.rglob("*.so*")]
        linking = subprocess.run(["readelf", "-d", *files], capture_output=True, text=True, check=True).stdout
        missing = set(re.findall(r"\(NEEDED\).*\[(.+)\]", linking)) - {path.name for path in files}
        assert [name for name in missing if not SYSTEM.fullmatch(name)] == []


def test_the_scorer_answers_a_claim_from_its_layers_alone(stack, sample, moto_url):
    submit(stack, claims := sample.weeks[0].claims[:1])
    ran = from_layers(stack, "scorer", moto_url)

    [answer] = scored(stack)
    assert (answer["claim_id"], answer["degraded"]) == (claims[0].claim_id, [])
    assert ran["libraries"] and not [x for x in ran["libraries"] if "gomp" in x or "lightgbm" in x]


def test_each_other_handler_does_its_work_from_its_layers_alone(stack, sample, moto_url, tmp_path):
    outcomes = sample.weeks[0].outcomes
    stack.drop("learn/few.csv", as_csv(outcomes[:5], tmp_path / "few.csv").read_bytes())
    stack.send(names.ADJUDICATED, [claim_to_json(outcomes[5])])
    for name in ("writer", "watcher"):
        stack.enqueue(name, {})
    stack.enqueue("launcher", {"source": "aws.events", "time": "2031-03-01T03:00:00Z"})
    command = Command("1", [["similar", outcomes[0].claim_id], ["fairness"], ["models", "list"]])
    with stack.as_tester():
        (work := Bucket(stack.outputs["WorkBucket"])).put(names.COMMANDS + "1", command)

    logs = {
        name: from_layers(stack, name, moto_url)["log"]
        for name in ("launcher", "reader", "loader", "learner", "writer", "watcher")
    }
    assert cold_start(stack, "admin", [{"command": "1"}], moto_url)["answers"] == [{}]

    assert json.loads(stack.report("learn/few.csv.json"))["claims"] == 5
    assert "LinesLearned" in logs["writer"]
    with stack.as_tester():
        answer = work.get(names.ANSWERS + "1", Answer)
    assert (answer.status, answer.stderr) == (0, b"")
    assert answer.stdout.startswith(f"Like {outcomes[0].claim_id}".encode())


def test_the_endpoints_archive_holds_no_claim_and_scores_each_claim_alone(trained_home, sample, tmp_path):
    assembly = everything_brought(trained_home)
    [model] = assembly.resolved().all("SageMaker::Model").values()
    shutil.unpack_archive(assembly.asset(model["PrimaryContainer"]["ModelDataUrl"]), tmp_path)
    known = sample.history[-1]
    assert not [x for x in programs.sources(tmp_path / "precedent-model") if known.claim_id.encode() in x.read_bytes()]
    needs = tmp_path / "code/requirements.txt"
    needs.write_text(needs.read_text().replace("/opt/ml/model", str(tmp_path)))
    install = ["-m", "pip", "install", "--quiet", "--no-compile", "--target", tmp_path / "code", "-r", needs]
    subprocess.run([layers.runtime_python(), *install], check=True, capture_output=True)
    claims = [claim_to_json(as_billed(claim)) for claim in sample.weeks[0].claims[:3]]
    requests = [
        {"task": "score", "claims": claims * 2},
        {"task": "score", "claims": claims[:1]},
        {"task": "embed", "claims": claims},
    ]
    serve = (
        "import sys, inference; model = inference.model_fn('..')\n"
        "for body in sys.stdin: print(inference.transform_fn(model, body, '', '')[0].decode())"
    )

    done = subprocess.run(
        [layers.runtime_python(), "-E", "-S", "-c", serve],
        input="\n".join(map(json.dumps, requests)),
        cwd=tmp_path / "code",
        capture_output=True,
        text=True,
    )
    shutil.rmtree(tmp_path)

    assert not done.returncode, done.stderr
    twice, alone, embedded = map(json.loads, done.stdout.splitlines())
    assert twice["scores"][:3] == pytest.approx(twice["scores"][3:], abs=1e-12)
    assert twice["scores"][:1] == pytest.approx(alone["scores"], abs=1e-12)
    assert len(set(twice["scores"][:3])) == 3
    assert [len(vectors) for vectors in embedded["vectors"]] == [len(claim["lines"]) for claim in claims]
