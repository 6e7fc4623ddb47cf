"""Keep room in the pass promise for changes of rule that no answer shows yet.

A change fails every claim for one service at one payer until its first denials come back, however safe each looked.
Where a few services make up much of the work, one change breaks the promise, and a lower threshold cannot help. So
the largest are left out of it, as far as it needs.
"""

import numpy as np

from precedent.engine.columns import Columns
from precedent.engine.features.fields import AT
from precedent.engine.features.line_columns import Lines
from precedent.engine.features.lines import hash_text
from precedent.engine.model.changes import DAILY_CHANCE_BY_SHARE, service_keys
from precedent.engine.routing import ROUTES, Calibration, Router, Settings
from precedent.engine.scores import Samples
from precedent.engine.table import Array, among

_RECENT_DAYS = 180
_DAYS_TO_NOTICE = 7  # after the first answer
_FAILURES = 2.4  # changes come for about three reasons, and each fails four claims in five
# Shares of the claims: the most that may be left out, and the least that must still pass.
_MOST_LEFT_OUT, _LEAST_PASSED = 0.08, 0.65
_USED = 0.9  # of the accepted risk; the rest is for chance
# Office and hospital visits. A payer does not begin to require authorization for them, or cease to cover them.
_VISITS = hash_text("992")


class Billed(Columns):
    """Resolved lines."""

    payer: Array
    family: Array
    lead: Array
    day: Array
    decided: Array


def exposed_services(lines: Billed, samples: Samples, calibration: Calibration, settings: Settings) -> tuple[int, ...]:
    """The keys of the payers' families of codes that are not to be passed."""
    router = Router(calibration, settings)
    passed = router.route(samples, router.probability(samples)) == list(ROUTES).index("pass")
    lines = lines.take(lines.day > lines.day.max(initial=0) - _RECENT_DAYS)
    if settings.pass_threshold is not None or not (passed.any() and lines.lead.any()):
        return ()
    rows = np.flatnonzero(lines.family != _VISITS)
    services, service, size = np.unique(
        service_keys(lines.payer[rows], lines.family[rows]), return_inverse=True, return_counts=True
    )
    unseen_days = np.bincount(service, (lines.decided - lines.day)[rows].clip(0)) / size + _DAYS_TO_NOTICE
    share = size / lines.size
    exposure = DAILY_CHANCE_BY_SHARE * share * unseen_days * _FAILURES
    expected = exposure * size / lines.lead.sum()  # each one's failures, as a share of the claims
    excess = samples.denied[passed].mean() + expected.sum() - _USED * settings.pass_risk
    room, chosen = min(_MOST_LEFT_OUT, passed.mean() - _LEAST_PASSED), []
    for at in np.argsort(-exposure, kind="stable").tolist():
        if excess <= 0 or exposure[at] < settings.pass_risk:
            break
        if share[at] <= room:
            chosen.append(int(services[at]))
            excess, room = excess - expected[at], room - share[at]
    return tuple(sorted(chosen))


def is_exposed(lines: Lines, calibration: Calibration) -> Array:
    """By claim."""
    services = service_keys(lines.fields[:, AT["payer"]], lines.fields[:, AT["family"]])
    return np.logical_or.reduceat(among(services, calibration.exposed), np.flatnonzero(lines.lead))
