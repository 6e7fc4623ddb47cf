import io
import json
import re
from pathlib import Path
from types import SimpleNamespace

import msgspec
import pytest
from botocore.exceptions import ReadTimeoutError

from precedent.engine.precedents.embedding import DIMENSIONS
from precedent.engine.precedents.search import Unavailable
from precedent.stores.aws import endpoints, layout, retrying
from precedent.stores.aws.endpoints import Endpoint
from tests.aws.interference import refusal
from tests.ledger_stories import claim, decided, denied, line


def endpoint(model):
    def invoke_endpoint(Body, **_):
        return {"Body": io.BytesIO(json.dumps(model(json.loads(Body), len(Body))).encode())}

    return Endpoint(lambda: SimpleNamespace(invoke_endpoint=invoke_endpoint), "ours", "primary_model")


def test_claims_go_without_their_outcomes_in_bodies_that_fit_and_answers_keep_their_order(monkeypatch):
    monkeypatch.setattr(endpoints, "BODY_BYTES", 5000)

    def model(request, size):
        assert request["task"] == "score" and size < 5100 and "denied" not in str(request)
        return {"scores": [int(each["claim_id"]) / 100 for each in request["claims"]]}

    claims = [decided(claim(number=str(n)), denied(20)) for n in range(100)]
    assert endpoint(model).scores(claims).tolist() == [n / 100 for n in range(100)]


def test_each_line_gets_its_vector():
    def model(request, _):
        assert request["task"] == "embed"
        return {"vectors": [[[-x["line_number"]] * DIMENSIONS for x in each["lines"]] for each in request["claims"]]}

    vectors = endpoint(model).vectors([claim(line(), line()), claim()])
    assert vectors.dtype == "int8" and vectors.shape == (3, DIMENSIONS) and vectors[:, 0].tolist() == [-1, -2, -1]


VECTOR = [0] * DIMENSIONS


@pytest.mark.parametrize(
    ("task", "answer"),
    [("scores", x) for x in ([], [0.1, 0.2], [1.5], [-0.1], [float("nan")], [None], ["PT1"], "PT1")]
    + [
        ("vectors", x)
        for x in ([], [[]], [[VECTOR] * 2], [[VECTOR[1:]]], [[[128, *VECTOR[1:]]]], [[[0.5, *VECTOR[1:]]]])
    ],
    ids=lambda value: str(value)[:16],
)
def test_an_answer_of_the_wrong_shape_is_no_answer(task, answer, caplog):
    with pytest.raises(Unavailable, match=r"^primary_model$"):
        getattr(endpoint(lambda *_: {task: answer}), task)([claim()])
    assert "ours is unavailable" in caplog.text and "PT1" not in caplog.text


@pytest.mark.parametrize(
    ("error", "calls"),
    [(refusal("ModelError"), 1), (ReadTimeoutError(endpoint_url="PT1"), 1), (refusal("ModelNotReadyException"), 4)],
)
def test_a_failing_model_is_unavailable_and_its_words_are_not_logged(error, calls, caplog, monkeypatch):
    monkeypatch.setattr(retrying, "FIRST_PAUSE", 0)
    seen = []

    def model(request, _):
        seen.append(request)
        raise error

    with pytest.raises(Unavailable) as failure:
        endpoint(model).scores([claim()])
    assert len(seen) == calls and failure.value.__suppress_context__ and "PT1" not in caplog.text


def test_the_environment_chooses_which_models_are_outside(aws_stores):
    assert aws_stores().outside.primary is None
    outside = aws_stores(**{layout.PRIMARY_ENDPOINT: "ours"}).outside
    assert outside.embedder is None
    with pytest.raises(Unavailable, match="primary_model"):  # moto answers, but not in JSON
        outside.primary([claim()])


def test_the_manual_shows_what_is_sent_and_what_is_taken():
    manual = (Path(__file__).parents[2] / "docs/reference/aws-stores.md").read_text()
    request, answer = map(json.loads, re.findall(r"```json\n(.*?)```", manual, re.DOTALL)[:2])
    sent = []
    scores = endpoint(lambda body, _: sent.append(body) or answer).scores([claim()])
    assert scores.tolist() == msgspec.convert(answer, endpoints.Scores).scores
    for shown, real in ((request, sent[0]), (request["claims"][0], sent[0]["claims"][0])):
        assert shown.keys() == real.keys()
    assert request["claims"][0]["lines"][0].keys() == sent[0]["claims"][0]["lines"][0].keys()
