"""A model taken from a local home and served as an endpoint. It never changes, so its vectors stay comparable."""

from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import msgspec
import numpy as np
from msgspec import Struct

from precedent.claims.problems import PrecedentError
from precedent.claims.readers.json_claims import claim_from_json
from precedent.claims.record import Record
from precedent.engine.bundle import Bundle
from precedent.engine.features.lines import encode
from precedent.engine.routing import Settings
from precedent.engine.scoring import Scorer
from precedent.engine.snapshot import Snapshot
from precedent.stores.local.artifacts import FolderArtifacts


class _Request(Struct):
    task: Literal["score", "embed"]
    claims: list[Any]


def freeze(home: Path, folder: Path) -> None:
    """Copy the bundle and its counts. The home's claims stay behind."""
    from precedent.service.stores import open_stores

    if not home.is_dir() or not (live := open_stores(home).models.live("")):
        raise PrecedentError(f"{home} holds no model that serves every organization. Run `precedent train` there.")
    artifacts = FolderArtifacts(folder / "precedent-model")
    artifacts.put("bundle", live.bundle.parts())
    artifacts.put("snapshot", replace(live.snapshot, examples=live.snapshot.examples.take(slice(0))).parts())


class FrozenModel:
    def __init__(self, folder: Path) -> None:
        artifacts = FolderArtifacts(folder / "precedent-model")
        bundle, snapshot = Bundle.from_parts(*artifacts.get("bundle")), Snapshot.from_parts(*artifacts.get("snapshot"))
        self._scorer = Scorer(bundle, snapshot, None, Settings())  # type: ignore[arg-type]  # it searches nothing

    def answer(self, body: str | bytes) -> bytes:
        """Each claim is taken alone, as its patient's only one, so its answer does not depend on the others."""
        request = msgspec.json.decode(body, type=_Request)
        records = [Record(at, at, at, claim_from_json(claim)) for at, claim in enumerate(request.claims)]
        alone = encode(records)
        lines = self._scorer.lines_of(records, alone)
        if request.task == "score":
            return msgspec.json.encode({"scores": self._scorer.risks(lines, alone).chance.tolist()})
        vectors = self._scorer.bundle.embedding.place(lines.fields).vector
        by_claim = np.split(vectors, np.flatnonzero(lines.lead)[1:])
        return msgspec.json.encode({"vectors": [each.tolist() for each in by_claim]})
