import csv
import re

import pytest

from precedent.claims.claim import Adjustment, Outcome
from precedent.claims.codes.carcs import CLASS_BY_CARC, REASON_BY_CARC
from precedent.claims.codes.descriptions import descriptions
from precedent.claims.meaning import elements_of, explain, outcome_with
from precedent.claims.reasons import REGISTRY, reason_of


def denied(code, *remarks):
    group, carc = code.split("-")
    adjustments = (Adjustment(group, carc, 100),)
    return Outcome(status="denied", carc=carc, group_code=group, remark_codes=remarks, adjustments=adjustments)


def rejected(*codes):
    return Outcome(status="rejected", status_codes=codes)


@pytest.mark.parametrize(
    ("outcome", "reason", "remedy", "words"),
    [
        (denied("CO-16", "N382"), "eligibility", "correct", "member id is missing or wrong"),
        (denied("PR-204", "N130"), "not_covered", "bill_patient", "bill the patient"),
        (denied("CO-204"), "not_covered", "appeal", "may not be billed"),
        (denied("CO-151", "N362"), "unit_limit", "appeal", "More units"),
        (denied("CO-B7"), "provider_enrollment", "appeal", "not enrolled"),
        (denied("CO-50", "N382"), "medical_necessity", "appeal", "medically necessary"),
        (denied("CO-16", "MA130", "N286"), "missing_information", "correct", "cannot be appealed"),
        (denied("PR-96", "N781"), "not_covered", "appeal", "does not cover"),
        (denied("CO-999"), "other", "appeal", "did not pay"),
        (rejected("A3:21", "A7:562:82"), "missing_information", "correct", "NPI of the rendering provider"),
        (rejected("A7:26:IL"), "eligibility", "correct", "cannot find the subscriber"),
        (rejected("A7:26:85"), "provider_enrollment", "correct", "cannot find the billing provider"),
        (rejected("999:SYNTAX"), "claim_format", "correct", "does not count as filed"),
    ],
)
def test_an_outcome_says_what_is_wrong_and_what_to_do(outcome, reason, remedy, words):
    meaning = explain(outcome)
    assert (meaning.reason, meaning.remedy, meaning.team) == (reason, remedy, REGISTRY[reason].team)
    assert words in f"{meaning.summary} {meaning.next_step}"


def test_the_codes_themselves_are_shown():
    assert explain(denied("CO-16", "N382", "Z99")).codes == "CO-16, N382, Z99"
    assert explain(Outcome(status="paid", adjustments=(Adjustment("PR", "1", 5),))).codes == "PR-1"


def test_codes_point_at_the_part_of_the_claim_to_look_at():
    assert elements_of(denied("CO-16", "N286")) == ("NM1*DN",)
    assert elements_of(rejected("A7:562:82", "A6:189")) == ("NM1*82", "DTP*435")


def test_a_users_reason_beats_the_codes():
    assert reason_of(Outcome(status="denied", carc="16", remark_codes=("N382",), reason="coding")) == "coding"


def test_every_code_leads_to_a_registered_reason():
    described = [*descriptions("remarks").values(), *descriptions("statuses").values()]
    assert len(described) >= 150
    assert ({each.reason for each in described} | set(REASON_BY_CARC.values())) - {""} == set(REGISTRY)
    assert all(explain(rejected(f"A7:{code}:82")).summary.count("{") == 0 for code in descriptions("statuses"))


def test_every_official_code_has_a_class_and_none_of_our_wording_is_copied(shared):
    with (shared / "reference/other/carc_rarc_2024-06.csv").open(encoding="utf-8-sig") as file:
        official = {(row["adj_type"], row["adj_code"]): row["adj_description"] for row in csv.DictReader(file)}
    assert {code for kind, code in official if kind == "CARC"} == set(CLASS_BY_CARC)
    for kind, table in (("CARC", "adjustments"), ("RARC", "remarks")):
        for code, described in descriptions(table).items():
            theirs, ours = (re.findall(r"\w+", text.lower()) for text in (official[kind, code], described.meaning))
            assert not any(" ".join(ours[at : at + 6]) in " ".join(theirs) for at in range(len(ours) - 5)), code


@pytest.mark.parametrize("typed", ["co 16 n382", "CO16, N382", "CO - 016 N382"])
def test_codes_are_understood_however_a_biller_types_them(typed):
    assert outcome_with(typed.split()) == outcome_with(["CO-16", "N382"])
