"""All that a scorer needs of what has been learned, beside the bundle and the index."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import msgspec
import numpy as np
from msgspec import Struct

from precedent.engine.bundle import Bundle, Parts, flatten, pick
from precedent.engine.features.cohorts import Cohorts
from precedent.engine.features.counts import Counts
from precedent.engine.layout import FORMAT, check_format
from precedent.engine.model.changes import Changes, find_changes
from precedent.engine.precedents.segments import Segments
from precedent.engine.routing import Calibration, Router, Settings
from precedent.engine.rules.applying import RuleApplier
from precedent.engine.rules.examples import Examples, examples_of
from precedent.engine.rules.learning import LearnedRules
from precedent.engine.rules.rulebook import Rulebook
from precedent.engine.table import Array, among, distinct, locate


class _Head(Struct):
    format: int
    day: int
    calibration: Calibration
    rulebook: Rulebook


@dataclass
class Snapshot:
    counts: Counts
    changes: Changes
    counted: Array  # sorted keys of the records whose outcomes are in the counts
    ruled: Array  # sorted keys of those that a rule accounts for, which the counts and the vote set aside
    rulebook: Rulebook
    examples: Examples
    calibration: Calibration
    _router: Router | None = field(default=None, init=False, repr=False, compare=False)

    @staticmethod
    def of(segments: Segments, counts: Counts, ruled: Array, rules: LearnedRules, bundle: Bundle) -> "Snapshot":
        """It is not calibrated yet."""
        lines = segments.narrow
        changes = find_changes(lines, np.flatnonzero(~bundle.model.whole_claim), weighed=~among(lines.key, ruled))
        examples = examples_of(rules, segments)
        return Snapshot(counts, changes, distinct(lines.key), ruled, rules.rulebook, examples, Calibration())

    @cached_property
    def applier(self) -> RuleApplier:
        return RuleApplier(self.rulebook)

    def router_for(self, settings: Settings) -> Router:
        router = self._router
        if not (router and router.calibration is self.calibration and router.settings == settings):
            router = self._router = Router(self.calibration, settings)
        return router

    def counts_for(self, cohorts: Cohorts, fields: Array) -> Counts:
        """Counts that have every group of these lines. A snapshot that is not all in memory gives no others."""
        return self.counts

    def has_counted(self, keys: Array) -> Array:
        return locate(self.counted, keys) >= 0

    def parts(self) -> Parts:
        counts = {"keys": self.counts.keys, "values": self.counts.values, "records": self.counted, "ruled": self.ruled}
        head = _Head(FORMAT, self.counts.day, self.calibration, self.rulebook)
        return msgspec.json.encode(head), flatten(counts=counts, changes=self.changes, examples=self.examples)

    @staticmethod
    def from_parts(text: bytes, arrays: Mapping[str, Array]) -> "Snapshot":
        check_format(text, FORMAT)
        head, stored = msgspec.json.decode(text, type=_Head), pick(arrays, "counts")
        return Snapshot(
            counts=Counts(stored["keys"], stored["values"], head.day),
            changes=Changes.of(pick(arrays, "changes")),
            counted=stored["records"],
            ruled=stored["ruled"],
            rulebook=head.rulebook,
            examples=Examples.of(pick(arrays, "examples")),
            calibration=head.calibration,
        )
