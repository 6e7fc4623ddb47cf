"""The pass promise leaves room for changes of rule that no answer shows yet."""

import numpy as np

from precedent.engine.exposure import Billed, exposed_services
from precedent.engine.features.lines import hash_text
from precedent.engine.model.changes import service_keys
from precedent.engine.routing import Calibration, Settings, Threshold, Thresholds
from precedent.engine.scores import Samples

PROVED = Calibration(shared=Thresholds(Threshold(0.1), Threshold(0.6)))


def left_out(largest, *, denied=0.04, wait=30, **settings):
    """Of a payer's 2,000 lines, `largest` has some families' numbers. The rest are spread over 200 others."""
    families = [family for family, lines in largest.items() for _ in range(lines)]
    families += [str(100 + at % 200) for at in range(2000 - len(families))]
    payer, day, ones = np.ones(2000, np.uint32), np.full(2000, 700_000), np.ones(2000)
    family = np.array(list(map(hash_text, families)), np.uint32)
    samples = Samples(
        **dict.fromkeys(("primary", "line_risk", "vote"), 0.02 * ones),
        **dict.fromkeys(("novelty", "ruled", "announced"), 0 * ones),
        voters=10 * ones,
        payer_claims=2000 * ones,
        day=day,
        denied=np.arange(2000) < 2000 * denied,
    )
    lines = Billed(payer=payer, family=family, lead=ones > 0, day=day, decided=day + wait)
    names = dict(zip(service_keys(payer, family).tolist(), families))
    return {names[key] for key in exposed_services(lines, samples, PROVED, Settings(**settings))}


def test_a_service_whose_change_would_break_the_promise_is_left_out_of_it():
    assert left_out({"721": 140}) == {"721"}


def test_none_is_left_out_when_the_promise_has_room_or_the_work_is_spread_or_answers_come_quickly():
    assert not left_out({"721": 140}, denied=0.015)
    assert not left_out({})
    assert not left_out({"721": 140}, wait=2)


def test_visits_and_a_practices_main_service_still_pass():
    assert not left_out({"992": 140})
    assert not left_out({"971": 900})


def test_a_threshold_set_by_hand_makes_no_promise_to_keep_room_in():
    assert not left_out({"721": 140}, pass_threshold=0.1)
