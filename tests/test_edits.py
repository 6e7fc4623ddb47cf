"""Each edit finds its fault, and spares the claim that is nearly the same and right."""

import random
import re
import sys
from datetime import date

import pytest
from msgspec.structs import replace

from precedent.claims.claim import Outcome
from precedent.claims.readers.files import read_files
from precedent.claims.reasons import REASONS
from precedent.claims.record import Record
from precedent.edits import coding
from precedent.edits.finding import Edit
from precedent.reference.library import NO_TABLES
from tests.edit_samples import (
    COLLEAGUE,
    DOCTOR,
    MEDICARE,
    REFERENCE,
    checked,
    edits,
    edits_in,
    read,
    records_of,
    response,
    x12,
)

VISIT = x12("99213")
LAB = MEDICARE | {"more": f"REF*X4*36D0000001 NM1*DN*1*ROE*AL****XX*{DOCTOR}"}
FAULTS = [
    ("required_field.diagnosis", VISIT.replace("HI*ABK:I10~", "")),
    ("required_field.member_id", x12("99213", member="")),
    ("required_field.birth_date", x12("99213", born="19801301")),
    ("required_field.service_date", VISIT.replace("DTP*472*D8*20260310~", "")),
    ("required_field.unknown_place", x12("71046", place="29")),
    ("required_field.no_charge", VISIT.replace("*100*", "*0*")),
    ("required_field.patient_address", VISIT.replace("N3*2 ELM ST~N4*TOWN*OH*44001~", "")),
    ("required_field.billing_tax_id", VISIT.replace("REF*EI*123456789~", "")),
    ("required_field.billing_street", VISIT.replace("1 MAIN ST", "P.O. BOX 7")),
    ("required_field.original_claim_number", x12("99213", frequency="7")),
    ("required_field.primary_payer", VISIT.replace("SBR*P", "SBR*S")),
    ("required_field.accident_date", VISIT.replace("*A*Y*Y", "*A*Y*Y**OA")),
    ("required_field.admission_date", x12("99232", place="21")),
    ("required_field.description", x12("29999")),
    ("required_field.drug_code", x12("J1100", plan="MC")),
    ("required_field.medicare_id", x12("99213", plan="MB", member="123456789A")),
    ("required_field.ordering_provider", x12("71046", **MEDICARE)),
    ("required_field.clia_number", x12("80053", **LAB).replace("REF*X4*36D0000001~", "")),
    ("required_field.attending_provider", x12("0450*99283", bill="13").replace("NM1*71", "NM1*72")),
    ("required_field.revenue_needs_procedure", x12("0450*99283", "0300*", bill="13")),
    ("required_field.admitting_diagnosis", x12("0120*", bill="11", more="DTP*435*D8*20260310")),
    ("date.future", x12("99213", sent="20260309")),
    ("date.before_birth", x12("99213", born="20260311")),
    ("date.after_service", x12("99213", more="DTP*431*D8*20260311")),
    ("date.backward", VISIT.replace("D8*20260310", "RD8*20260310-20260309")),
    ("date.outside_statement", x12("0450*99283", bill="13").replace("472*D8*20260310", "472*D8*20260311")),
    ("npi.invalid", x12("99213", npi="1999999985")),
    ("balance.total", VISIT.replace("CLM*A1*100", "CLM*A1*105")),
    ("diagnosis_pointer.invalid", VISIT.replace("***1~", "***2~")),
    ("diagnosis_code.unknown", x12("99213", diagnoses="I1099")),
    ("diagnosis_code.unknown", x12("99213", diagnoses="4019")),
    ("diagnosis_code.incomplete", x12("99213", diagnoses="E11", day="20261110", sent="20261111")),
    ("diagnosis_code.deleted", x12("99213", diagnoses="M545")),
    ("primary_diagnosis.external_cause", x12("99213", diagnoses="W19XXXA I10")),
    ("primary_diagnosis.manifestation", x12("99213", diagnoses="F0280")),
    ("diagnosis_age.conflict", x12("99213", diagnoses="I10 Z00110")),
    ("excludes1.together", x12("99213", diagnoses="E109 E119")),
    ("laterality.other_side", x12("20610:LT", diagnoses="M1711")),
    ("procedure_code.unknown", x12("12340")),
    ("procedure_code.deleted", x12("99201")),
    ("procedure_code.deleted", x12("J0171", day="20260316")),
    ("procedure_code.malformed", x12("992133")),
    ("code_status.physical", x12("99395", born="20000101", **MEDICARE)),
    ("code_status.not_valid", x12("99243", **MEDICARE)),
    ("code_status.bundled", x12("99213", "99000", **MEDICARE)),
    ("code_status.inpatient_only", x12("0360*27447", bill="13", **MEDICARE)),
    ("code_status.not_for_hospitals", x12("0510*99213", bill="13", **MEDICARE)),
    ("modifier.unknown", x12("99213:00")),
    ("modifier.unlisted", x12("99213:Z9")),
    ("modifier.conflict", x12("71046:26:TC")),
    ("modifier.wrong_kind", x12("20610:25")),
    ("modifier.component", x12("99213:26")),
    ("modifier.technical_in_facility", x12("71046", place="22")),
    ("modifier.bilateral", x12("17000:50")),
    ("modifier.bilateral_units", x12("20610:50*2")),
    ("modifier.assistant", x12("20610:80")),
    ("modifier.therapy", x12("97110", **MEDICARE)),
    ("place_of_service.visit", x12("99283")),
    ("procedure_age.conflict", x12("99395")),
    ("same_day_visit.two_visits", x12("99213", "99214")),
    ("same_day_visit.with_procedure", x12("0450*99283", "0450*20610", bill="13")),
    ("same_day_visit.with_procedure", x12("0450*99283", "0450*20610", "0360*49422", bill="13")),
    ("code_pair.never", x12("80053", "80048:59")),
    ("code_pair.never", x12("0301*80053", "0301*80048", bill="13")),
    ("code_pair.no_modifier", x12("97140", "97110:GP")),
    ("code_pair.no_modifier", x12("27447:RT", "20610:RT")),
    ("units.none", x12("99213*0")),
    ("units.line", x12("71046*2")),
    ("units.day_policy", x12("20610*2", "20610:59")),
    ("units.day_clinical", x12("99213*3")),
    ("add_on.no_primary", x12("17003", "71046")),
    ("coverage.lab_test", x12("80061", **LAB)),
    ("duplicate.line", x12("97110", "97110")),
    ("global_period.visit_with", x12("99213", "20610:RT")),
    ("timely_filing.over_90_days", x12("99213", sent="20260620")),
    ("timely_filing.over_120_days", x12("99213", sent="20260720")),
    ("timely_filing.over_a_year", x12("99213", sent="20270311", **MEDICARE)),
]
SOUND = {
    "a visit": VISIT,
    "a correction": x12("99213", frequency="7", more="REF*F8*77"),
    "a late correction": x12("99213", frequency="7", more="REF*F8*77", sent="20261201"),
    "Medicare within the year": x12("99213", sent="20270310", **MEDICARE),
    "a quality code": x12("99213", "3074F", **MEDICARE),
    "a line with only a revenue code": x12("0450*99283", "0250*", bill="13", **MEDICARE),
    "a pair that only practitioners have": x12("0420*97140", "0420*97110", bill="13"),
    "a visit packaged into a procedure": x12("0450*99283", "0360*49422", bill="13"),
    "a pair set apart": x12("97140", "97110:XU"),
    "a pair on two sides": x12("27447:RT", "20610:LT"),
    "a separate visit": x12("99213:25", "20610:RT", diagnoses="M1711"),
    "a heart's left side": x12("20610:RT", diagnoses="I447"),
    "a limit for each line": x12("71046", "71046:76"),
    "units over several days": x12("99232*3", place="22").replace("D8*20260310", "RD8*20260310-20260312"),
    "an add-on with its primary": x12("17000", "17003*3"),
    "a covered test": x12("80061", diagnoses="I10 E119", **LAB),
    "a screening test": x12("80061", diagnoses="Z136", **LAB),
    "a test with a notice": x12("80061:GA", **LAB),
    "a physical billed for its denial": x12("99395:GY", born="20000101", **MEDICARE),
    "Medicare's rules at another payer": x12("99395", "97110", "80061", born="20000101"),
    "a code on its last day": x12("J0171", day="20260315"),
    "a diagnosis before it was deleted": x12("99213", diagnoses="M545", day="20250901", sent="20250902"),
    "codes newer than every edition": x12("12340", diagnoses="I1099", day="20270105", sent="20270106"),
    "ICD-9 in its day": x12("99213*3", diagnoses="4019", day="20140101", sent="20140102").replace("ABK", "BK"),
    "a dental claim": x12("D1110").replace("SV1*HC:D1110*100*UN*1***1", "SV3*AD:D1110*100").replace("HI*ABK:I10~", ""),
}


@pytest.mark.parametrize(("edit", "text"), FAULTS, ids=[edit for edit, _ in FAULTS])
def test_one_fault_gives_one_finding_and_its_fix_clears_it(edit, text):
    [result] = checked(records_of(text))
    assert edits_in(result) == [edit]
    [violation] = result.violations
    assert violation.finding.reason in REASONS
    assert violation.fixed is None or result.left_after(violation) == []


@pytest.mark.parametrize("name", SOUND)
def test_a_sound_claim_has_no_finding(name):
    assert edits(SOUND[name]) == []


def later(*services, **changes):
    return x12(*services, **{"number": "A2", "sent": "20260602"} | changes)


@pytest.mark.parametrize(
    ("earlier", "claim", "found"),
    [
        (VISIT, later("99213"), ["duplicate.billed"]),
        (VISIT, x12("99213", number="A2"), ["duplicate.billed"]),
        (VISIT, later("99213", number="A1", frequency="7", more="REF*F8*7"), []),
        (VISIT, later("99213", payer="P2"), []),
        (VISIT, later("99213", npi=COLLEAGUE), []),
        (VISIT, later("99213", member="M2"), []),
        (x12("71046:26"), later("0320*71046:26", bill="13"), []),
        (x12("80053"), later("80048"), ["code_pair.never"]),
        (x12("80048"), later("80053"), ["code_pair.part_billed"]),
        (x12("20610*2"), later("20610:59"), ["units.day_policy"]),
        (x12("17000"), later("17003"), []),
        (x12("17000"), later("99213", day="20260320"), ["global_period.visit_after"]),
        (x12("17000"), later("99213", day="20260321"), []),
        (x12("17000"), later("99213:24", day="20260320"), []),
        (x12("27447:80"), later("99213", day="20260320"), []),
        (x12("27447"), later("99213", day="20260309"), ["global_period.visit_with"]),
        (x12("27447"), later("11400", day="20260401"), ["global_period.procedure_after"]),
        (x12("27447"), later("11400:79", day="20260401"), []),
        (VISIT, later("99203", day="20260501"), ["new_patient.seen_before"]),
        (x12("71046:26"), later("99203", day="20260501"), []),
        (x12("99213", day="20230401", sent="20230402"), later("99203", day="20260501"), []),
    ],
)
def test_a_claim_is_checked_against_the_patients_others(earlier, claim, found):
    assert edits(earlier, claim) == found


@pytest.mark.parametrize(
    ("earlier", "served", "code", "too_often"),
    [
        ("G0439", "20250401", "G0439", True),
        ("G0439", "20250331", "G0439", False),
        ("G0402", "20250401", "G0438", True),
        ("G0438", "20200101", "G0438", True),
        ("G0438", "20200101", "G0439", False),
    ],
)
def test_medicare_covers_a_wellness_visit_from_the_same_month_a_year_on(earlier, served, code, too_often):
    first = x12(earlier, day=served, sent=served, **MEDICARE)
    assert ("coverage.wellness_visit" in edits(first, later(code, **MEDICARE))) == too_often


def test_an_office_visit_beside_a_wellness_visit_needs_modifier_25():
    found = [edits(x12("G0439", visit, **MEDICARE)) for visit in ("99213", "99213:25")]
    assert ["same_day_visit.two_visits" in each for each in found] == [True, False]


def answered(record, status, day):
    lines = tuple(replace(line, outcome=Outcome(status, day)) for line in record.claim.lines)
    return replace(record, claim=replace(record.claim, lines=lines), sent=True)


@pytest.mark.parametrize(
    ("status", "day", "found"),
    [("rejected", 1, []), ("rejected", 3, ["duplicate.billed"]), ("denied", 1, ["duplicate.denied"])],
)
def test_history_sees_only_the_claims_and_answers_that_came_before_it(status, day, found):
    first, second = records_of(VISIT, later("99213"))
    assert list(map(edits_in, checked([answered(first, status, date(2026, 6, day)), second]))) == [[], found]


def test_a_voided_claim_is_no_original_and_a_paid_one_sent_again_is_a_duplicate():
    first, second, again = records_of(VISIT, later("99213"), later("99213", number="A1"))
    assert edits_in(checked([replace(first, voided=True), second])[1]) == []
    assert edits_in(checked([answered(first, "paid", date(2026, 6, 1)), again])[1]) == ["duplicate.resent"]


def test_the_organizations_own_filing_limit_replaces_the_guess():
    claim, org = x12("99213", sent="20260701"), records_of(VISIT)[0].claim.provider_org_id
    assert edits(claim, filing_limits={org: {"P1": 180}}) == []
    assert edits(claim, filing_limits={org: {"": 60}}) == ["timely_filing.your_limit"]


INACTIVE, ACTIVE = response("EB*6**30"), "EB*1**30"


@pytest.mark.parametrize(
    ("responses", "found"),
    [
        ([response(ACTIVE)], []),
        ([INACTIVE], ["eligibility.inactive"]),
        ([response("EB*6**30", payer="P2")], []),
        ([response("EB*6**30", checked="20260401", about="20260401")], []),
        ([INACTIVE, response(ACTIVE, checked="20260312")], []),
        ([INACTIVE, response(ACTIVE, checked="20260312", about="20260312")], []),
        ([INACTIVE, response(ACTIVE, "DTP*346*D8*20260401", checked="20260415")], ["eligibility.inactive"]),
        ([response(ACTIVE, "EB*R**30")], ["eligibility.other_primary"]),
        ([response(ACTIVE, "EB*U**30*HN")], ["eligibility.managed_care"]),
        ([response("AAA*Y**75*C")], ["eligibility.not_found"]),
        ([INACTIVE, response("AAA*Y**42*R", checked="20260312")], ["eligibility.inactive"]),
    ],
)
def test_the_latest_271_that_speaks_of_the_day_decides(responses, found):
    [record] = records_of(x12("99213", **MEDICARE))
    coverages = [each for text in responses for reading in read(text) for each in reading.coverages]
    for order in (coverages, coverages[::-1]):
        assert edits_in(checked([record], coverages={record.patient: order})[0]) == found


def test_a_271_from_after_a_claim_went_out_says_nothing_of_it():
    [record], [reading] = records_of(VISIT), read(response("EB*6**30", checked="20260701"))
    results = [
        checked([replace(record, sent=x)], coverages={record.patient: reading.coverages})[0] for x in (True, False)
    ]
    assert list(map(edits_in, results)) == [[], ["eligibility.inactive"]]


def test_what_cannot_be_checked_is_said_and_not_faulted():
    [bare] = checked(records_of("claim_id,procedure_code,submitted_date\nA,99213,2026-03-10\n", name="a.csv"))
    assert bare.violations == [] and {"diagnosis_code", "npi", "duplicate"} <= set(bare.not_checked)
    [blank] = checked(
        records_of("claim_id,procedure_code,submitted_date,diagnosis_codes\nA,99213,2026-03-10,\n", name="a.csv")
    )
    assert edits_in(blank) == ["required_field.diagnosis"]
    [no_tables] = checked(records_of(x12("80053", "80048")), NO_TABLES)
    assert no_tables.violations == [] and {"code_pair", "units", "procedure_code"} <= set(no_tables.not_checked)
    assert checked(records_of(VISIT))[0].not_checked == ("eligibility",)


def test_remembering_clean_codes_changes_no_result():
    draw = random.Random(7)
    texts = [text for _, text in FAULTS] + list(SOUND.values())
    plans, days = ("*CI~", "*MB~", "*MC~"), ("20260310", "20250901", "20270105")
    varied = [re.sub(r"\*(CI|MB|MC)~", draw.choice(plans), x).replace(days[0], draw.choice(days)) for x in texts * 2]
    records, afresh = records_of(*draw.sample(varied, len(varied))), []
    for record in records:
        coding._found_clean(REFERENCE).clear()
        afresh += checked([record])
    assert [checked([record])[0] for record in records] == afresh


def test_no_next_step_advises_a_modifier_or_a_diagnosis_in_order_to_be_paid():
    modules = [module for name, module in sys.modules.items() if name.startswith("precedent.edits.")]
    every = {each for module in modules for each in vars(module).values() if isinstance(each, Edit)}
    assert len({each.id for each in every}) == len(every) > 80
    for edit in every:
        assert (
            not re.search(r"(?i)\b(add|append|use|change)\b[^.]*\b(modifier|diagnosis)", edit.next_step)
            or "record" in edit.next_step
        )


def test_the_standards_own_examples_are_faulted_only_for_their_made_up_ids(shared):
    names = "d-commercial i-basic i-two-claims p-ambulance p-chiropractic p-cob-to-secondary p-dependent p-drug-office"
    for name in names.split():
        claims = [x for reading in read_files([shared / f"formats/837/{name}.837"]) for x in reading.claims]
        records = [Record(key=at, identity=at, patient=at, claim=claim) for at, claim in enumerate(claims)]
        assert {edit for result in checked(records) for edit in edits_in(result)} <= {"npi.invalid"}, name


def test_diagnoses_that_do_not_exist_are_named_in_one_finding():
    [result] = checked(records_of(x12("99213", diagnoses="I1099 I10 E1199")))
    [violation] = result.violations
    assert violation.finding.message == "I10.99 and E11.99 are not ICD-10-CM codes on this date of service."
