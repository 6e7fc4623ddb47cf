"""From scores to a final probability and a recommendation, by the risk that the operator accepts."""

from typing import Annotated, Literal

import numpy as np
from msgspec import Meta, Struct

from precedent.engine.decision import Confidence, Recommendation
from precedent.engine.features.fields import AT
from precedent.engine.features.line_columns import Lines
from precedent.engine.model.changes import service_keys
from precedent.engine.scores import Scores
from precedent.engine.table import Array, locate, logit, sigmoid, within

Share = Annotated[float, Meta(ge=0, le=1)]

PASS_CEILING, FLAG_FLOOR = 0.15, 0.60
MIN_PAYER_CLAIMS = 50
_STRANGE = [-11, -2]  # the 98th and 99.8th percentiles, among the novelty ranks
RISK_BANDS = np.array([0.05, 0.15, 0.35, 0.6, 0.85])

# Why a claim went where it did, in order of precedence. The last of each is its `routed_because`.
ROUTES: dict[str, tuple[Recommendation, Confidence, str]] = {
    "novel": ("human_review", "low", "novel"),
    "announced": ("auto_flag", "high", "announced"),
    "degraded": ("review_suggested", "medium", "degraded"),
    "new_payer": ("review_suggested", "medium", "new_payer"),
    "conflict": ("review_suggested", "medium", "conflict"),
    "flag": ("auto_flag", "high", "flag"),
    "exposed": ("review_suggested", "medium", "exposed"),
    "pass": ("pass", "high", "pass"),
    "unproven_flag": ("auto_flag", "medium", "edits_only"),
    "unproven_pass": ("pass", "low", "edits_only"),
    "unproven": ("review_suggested", "medium", "unproven"),
    "between": ("review_suggested", "medium", "between"),
}


class Settings(Struct, frozen=True, forbid_unknown_fields=True):
    pass_risk: Share = 0.05  # at most this share of passed claims are denied
    flag_precision: Share = 0.80  # at least this share of flagged claims are denied
    novel_share: Share = 0.02  # this share of ordinary claims go to a person as novel
    pass_threshold: Share | None = None  # set by hand, in place of the fitted one
    flag_threshold: Share | None = None
    # What crosses between organizations: learning and masked cases, learning alone, or nothing.
    sharing: Literal["all", "learning", "none"] = "all"
    hold: Literal["flagged", "flagged_and_novel", "all_but_passed"] = "flagged_and_novel"  # when 837s are split


class Threshold(Struct, frozen=True):
    value: float | None = None  # None: the samples have shown that none keeps the promise
    proved: bool = True  # False while there are too few samples to tell
    tightened: bool = False  # because the most recent ones broke the promise

    @property
    def promised(self) -> float | None:
        return self.value if self.proved else None


class Thresholds(Struct, frozen=True):
    passes: Threshold = Threshold(PASS_CEILING, proved=False)
    flags: Threshold = Threshold(FLAG_FLOOR, proved=False)


class Calibration(Struct, frozen=True):
    blend: tuple[float, ...] = (0.0, 1.0, 0.0, 0.0, 0.3)
    novelty_ranks: tuple[float, ...] = ()  # quantiles of the raw novelty of recent paid claims
    tested: tuple[int, ...] = (0,) * (len(RISK_BANDS) + 1)  # test claims in each band of risk
    shared: Thresholds = Thresholds()
    own: dict[int, Thresholds] = {}  # by organization's key, where they differ
    exposed: tuple[int, ...] = ()  # see `exposure`

    @property
    def pass_threshold(self) -> float | None:
        return self.shared.passes.promised

    @property
    def flag_threshold(self) -> float | None:
        return self.shared.flags.promised


class Router:
    def __init__(self, calibration: Calibration, settings: Settings) -> None:
        self.calibration, self.settings = calibration, settings
        self._ranks = np.array(calibration.novelty_ranks)
        self._levels = np.linspace(0, 1, len(self._ranks))
        self._tested, self._blend = np.array(calibration.tested) + 3, np.array(calibration.blend)
        self._exposed_services = np.sort(np.array(calibration.exposed, np.int64))

    def thresholds(self, org: int = 0) -> Thresholds:
        """Those that are set by hand take the place of the fitted ones."""
        fitted = self.calibration.own.get(org, self.calibration.shared)
        passes, flags = self.settings.pass_threshold, self.settings.flag_threshold
        return Thresholds(
            fitted.passes if passes is None else Threshold(passes), fitted.flags if flags is None else Threshold(flags)
        )

    def novelty(self, scores: Scores) -> Array:
        if not len(self._ranks):
            return np.full(scores.size, 0.5)
        return np.interp(scores.novelty, self._ranks, self._levels)

    def unruled(self, scores: Scores) -> Array:
        """The chance of failing for anything but a finding."""
        return within(sigmoid(blend_inputs(scores, self._ranks) @ self._blend), 0.001, 0.999)

    def probability(self, scores: Scores) -> Array:
        return with_findings(self.unruled(scores), scores)

    def interval(self, final: Array) -> tuple[Array, Array]:
        """Wilson's 90% interval, for as many claims as were tested at about this risk."""
        spread = 1.645**2 / self._tested[RISK_BANDS.searchsorted(final)]
        half = np.sqrt(spread * (final * (1 - final) + spread / 4))
        return (final + spread / 2 - half) / (1 + spread), (final + spread / 2 + half) / (1 + spread)

    def route(self, scores: Scores, final: Array, lines: Lines | None = None, *, degraded: bool = False) -> Array:
        """Positions in ROUTES. Without the claims' `lines`, the shared thresholds apply and no service is exposed."""
        org = np.zeros(scores.size, int) if lines is None else lines.org[lines.lead]
        orgs, which = np.unique(org, return_inverse=True)
        each = list(map(self.thresholds, orgs.tolist()))
        passes = final <= np.array([x.passes.value for x in each], float)[which]
        flags = final >= np.array([x.flags.value for x in each], float)[which]
        pass_proved = np.array([x.passes.promised is not None for x in each], bool)[which]
        flag_proved = np.array([x.flags.promised is not None for x in each], bool)[which]
        # A finding that is likely to fail the claim stands, however little else is known about it.
        doubtful = scores.ruled < FLAG_FLOOR
        applies = {
            "novel": doubtful & (self.novelty(scores) > 1 - self.settings.novel_share),
            "announced": scores.announced > 0,
            "degraded": doubtful & degraded,
            "new_payer": doubtful & (scores.payer_claims < MIN_PAYER_CLAIMS) & (pass_proved | ~passes),
            "conflict": doubtful & self._conflict(scores),
            "flag": flags & flag_proved,
            "exposed": passes & pass_proved & self._exposed(lines),
            "pass": passes & pass_proved,
            "unproven_flag": flags & ~doubtful,
            "unproven_pass": passes,
            "unproven": ((final <= PASS_CEILING) & ~pass_proved) | ((final >= FLAG_FLOOR) & ~flag_proved),
            "between": np.ones(scores.size, bool),
        }
        return np.argmax([applies[name] for name in ROUTES], 0)

    def _exposed(self, lines: Lines | None) -> Array | bool:
        if lines is None or not self.calibration.exposed:
            return False
        services = service_keys(lines.fields[:, AT["payer"]], lines.fields[:, AT["family"]])
        return np.logical_or.reduceat(locate(self._exposed_services, services) >= 0, lines.lead.nonzero()[0])

    def _conflict(self, scores: Scores) -> Array:
        """The vote is far from the model's risk for the same line, and further than so few voters would be by chance.

        The blend has shown how far the model's risks are off as a whole, and that much is no disagreement.
        """
        offset, slope, *_ = self.calibration.blend
        model = within(sigmoid(offset + slope * logit(scores.line_risk)), 0.01, 0.99)
        vote = within(scores.vote, 1e-6, 1 - 1e-6)
        divergence = vote * np.log(vote / model) + (1 - vote) * np.log((1 - vote) / (1 - model))
        return (np.abs(vote - model) > 0.25) & (scores.voters * divergence > 4)

    def decidable(self, scores: Scores) -> Array:
        """Whether each claim's route would be left to proved thresholds."""
        novel = self.novelty(scores) > 1 - self.settings.novel_share
        held_up = novel | (scores.payer_claims < MIN_PAYER_CLAIMS) | self._conflict(scores)
        return (scores.announced == 0) & ((scores.ruled >= FLAG_FLOOR) | ~held_up)


def with_findings(unruled: Array, scores: Scores) -> Array:
    return np.minimum(1 - (1 - unruled) * (1 - scores.ruled), 0.999)


def blend_inputs(scores: Scores, ranks: Array) -> Array:
    line, voters, primary = scores.line_risk, scores.voters, logit(scores.unruled)
    inputs = np.zeros((5, scores.size))
    inputs[0], inputs[1] = 1, primary
    # How far the vote pulls the line's risk, when the model counts as ten more voters.
    inputs[2] = logit((np.fmax(scores.vote, 0) * voters + 10 * line) / (voters + 10)) - logit(line)
    # The stranger the claim, the less a low score can be trusted: a weight of 1 would take it to even odds.
    if len(ranks):
        inputs[3:] = sigmoid(2 * (scores.novelty - ranks[_STRANGE, None])) * np.maximum(-primary, 0)
    return inputs.T
