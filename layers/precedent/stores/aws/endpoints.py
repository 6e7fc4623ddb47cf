"""Outside models behind SageMaker endpoints. docs/reference/aws-stores.md gives their JSON."""

import logging
from collections.abc import Callable, Iterator, Sequence
from typing import Annotated, Any, NoReturn

import msgspec
import numpy as np
from botocore.exceptions import BotoCoreError, ClientError
from msgspec import Meta, Struct

from precedent.claims.claim import Claim
from precedent.claims.registry import without_personal
from precedent.claims.writers.json_claims import claim_to_json
from precedent.engine.precedents.embedding import DIMENSIONS
from precedent.engine.precedents.search import Unavailable
from precedent.engine.table import Array
from precedent.ledger.facts import as_billed
from precedent.stores.aws.dynamo import code_of
from precedent.stores.aws.retrying import Busy, at_once, tries

BODY_BYTES = 5_000_000  # InvokeEndpoint takes 6 MB each way
LINES_AT_ONCE = 2000  # which keeps the answer within that too
_log = logging.getLogger(__name__)

_Vector = Annotated[list[Annotated[int, Meta(ge=-128, le=127)]], Meta(min_length=DIMENSIONS, max_length=DIMENSIONS)]


class Scores(Struct):
    scores: list[Annotated[float, Meta(ge=0, le=1)]]  # by claim


class Vectors(Struct):
    vectors: list[list[_Vector]]  # by claim, then by line


class Endpoint:
    """`part` is what a decision's `degraded` calls it."""

    def __init__(self, connect: Callable[[], Any], name: str, part: str) -> None:
        self._connect, self._name, self._part = connect, name, part

    def scores(self, claims: Sequence[Claim]) -> Array:
        return np.array(
            [x for sent, answer in self._answers("score", claims, Scores) for x in self._each(sent, answer.scores)]
        )

    def vectors(self, claims: Sequence[Claim]) -> Array:
        found = [np.empty((0, DIMENSIONS), np.int8)]
        for sent, answer in self._answers("embed", claims, Vectors):
            pairs = zip(sent, self._each(sent, answer.vectors))
            found.append(np.array([x for claim, own in pairs for x in self._each(claim.lines, own)], np.int8))
        return np.concatenate(found)

    def _answers(self, task: str, claims: Sequence[Claim], shape: type) -> Iterator[tuple[Sequence[Claim], Any]]:
        for start in range(0, len(claims), 10_000):  # so that a training set is never all in memory as JSON
            requests = list(_requests(claims[start : start + 10_000]))
            answers = at_once(lambda request: self._invoke(task, request[1], shape), requests, threads=4)
            yield from zip((sent for sent, _ in requests), answers)

    def _invoke(self, task: str, claims: list[msgspec.Raw], shape: type) -> Any:
        body = msgspec.json.encode({"task": task, "claims": claims})
        request = {"EndpointName": self._name, "ContentType": "application/json", "Accept": "application/json"}
        try:
            for _ in tries("calling a model that is not ready", 4):  # the client retries throttling and 5xx itself
                try:
                    answer = self._connect().invoke_endpoint(**request, Body=body)
                    return msgspec.json.decode(answer["Body"].read(), type=shape)
                except ClientError as error:
                    if code_of(error) != "ModelNotReadyException":
                        self._fail(code_of(error))
        except (BotoCoreError, msgspec.DecodeError, Busy) as error:
            self._fail(type(error).__name__)

    def _each(self, sent: Sequence[object], answers: list[Any]) -> list[Any]:
        if len(answers) != len(sent):
            self._fail(f"{len(answers)} answers for {len(sent)} claims or lines")
        return answers

    def _fail(self, cause: str) -> NoReturn:
        """Never with an error's message: a ModelError may quote the claims."""
        _log.warning("The endpoint %s is unavailable: %s", self._name, cause)
        raise Unavailable(self._part) from None


def _requests(claims: Sequence[Claim]) -> Iterator[tuple[list[Claim], list[msgspec.Raw]]]:
    sent: list[Claim] = []
    texts: list[msgspec.Raw] = []
    size = lines = 0
    for claim in claims:
        # No model may see the outcome that it predicts.
        text = msgspec.json.encode(claim_to_json(without_personal(as_billed(claim))))
        if sent and (size + len(text) > BODY_BYTES or lines + len(claim.lines) > LINES_AT_ONCE):
            yield sent, texts
            sent, texts, size, lines = [], [], 0, 0
        sent.append(claim)
        texts.append(msgspec.Raw(text))
        size, lines = size + len(text) + 1, lines + len(claim.lines)
    if sent:
        yield sent, texts
