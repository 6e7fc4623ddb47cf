"""A claim's raw scores, and the calibration samples: those of claims scored before their outcome came."""

from collections.abc import Iterable

import numpy as np

from precedent.engine.columns import Columns
from precedent.engine.table import Array


class Scores(Columns):
    """By claim."""

    primary: Array
    line_risk: Array  # of the line whose precedents voted
    vote: Array
    voters: Array
    novelty: Array  # not yet a rank
    payer_claims: Array
    ruled: Array  # the chance that it fails for one of its findings
    announced: Array  # whether it breaks a rule that a user entered

    @property
    def unruled(self) -> Array:
        """The primary score, leaving out the findings."""
        return 1 - (1 - self.primary) / (1 - self.ruled)

    def packed(self) -> list[bytes]:
        """Each claim's, as they are stored beside its decision."""
        rows = np.stack(list(vars(Scores.of(self)).values()), 1, dtype="<f8")
        return list(rows.view(f"V{rows.itemsize * rows.shape[1]}").ravel().tolist())

    @staticmethod
    def unpacked(rows: Iterable[bytes]) -> "Scores":
        names = Scores.__dataclass_fields__
        return Scores(**dict(zip(names, np.frombuffer(b"".join(rows), "<f8").reshape(-1, len(names)).T)))


class Samples(Scores):
    """Nothing here names a claim, a patient or an organization."""

    day: Array
    denied: Array

    @staticmethod
    def none() -> "Samples":
        return Samples(**vars(Scores.unpacked([])), day=np.empty(0, np.int32), denied=np.empty(0, bool))


class ClaimSamples(Samples):
    key: Array
    patient: Array
    org: Array
