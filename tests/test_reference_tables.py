"""Each publisher's layout is read, and look-ups follow the date of service."""

import gzip
import pickle
import random
from datetime import date

import pytest

from precedent.claims.problems import PrecedentError
from precedent.reference.built_in import built_in_file, built_in_tables
from precedent.reference.importers.downloads import tables_in
from precedent.reference.importers.published import period_in
from precedent.reference.library import NO_TABLES, Reference
from tests import published
from tests.published import code_pairs, fee_row, fee_schedule, order_file, reference_of, table, unit_limits, zipped

MAY = date(2026, 5, 4)
PAIRS = [
    ("00100", "36000", "20200101", "20230630", 1),
    ("00100", "36000", "20250101", "*", 0),
    ("20610", "J2001", "20220101", "20220101", 9),
    ("20610", "99213", "19960101", "*", 1),
]


@pytest.fixture(scope="module")
def icd():
    return Reference.of({x.edition(): x.arrays for x in built_in_tables(built_in_file())}).on(MAY)


def test_a_table_that_is_not_loaded_is_none():
    assert NO_TABLES.on(MAY).fee_schedule is None


def test_the_built_in_diagnoses_spell_out_seventh_characters(icd):
    assert icd.diagnoses.get("S93401A").description.endswith("right ankle, initial encounter")
    billable = {code: icd.diagnoses.get(code).billable for code in ("M545", "M5450", "S93401", "T07XXXA", "S061X7A")}
    assert billable == {"M545": False, "M5450": True, "S93401": False, "T07XXXA": True, "S061X7A": True}
    assert icd.diagnoses.get("S061X7D") is icd.diagnoses.get("E119X") is icd.diagnoses.get("é" * 40) is None
    assert icd.excludes1.notes("S93401").seventh_characters == "ADS"


def test_an_excludes1_note_reaches_the_codes_below_it(icd):
    assert icd.excludes1.excludes1("E119", "E1065").under == "E11"
    assert icd.excludes1.excludes1("M5450", "S39012A").under == "M54.5"
    assert icd.excludes1.excludes1("E119", "I10") is None
    assert icd.excludes1.excludes1("G545", "E119") is None  # the note is of "E08-E13 with .44" alone


@pytest.mark.parametrize("name", ["ccipra-v321r0.txt", "ccipra-v321r0.xlsx"])
def test_a_pair_is_in_force_from_its_effective_date_through_its_deletion_date(name):
    reference = reference_of(code_pairs(PAIRS, name))
    days = [date(2019, 12, 31), date(2020, 1, 1), date(2023, 6, 30), date(2023, 7, 1), MAY]
    found = [reference.on(day).practitioner_pairs.get("00100", "36000") for day in days]
    assert [pair and pair.modifier_allowed for pair in found] == [None, True, True, None, False]
    pairs = reference.on(date(2022, 1, 1)).practitioner_pairs
    assert pairs.get("20610", "J2001") is pairs.get("99213", "20610") is reference.on(MAY).hospital_pairs is None
    assert pairs.covers and pairs.source == "NCCI practitioner code pairs (PTP), April 2026"


def test_pairs_agree_with_a_plain_set():
    rng = random.Random(1)
    codes = [f"{rng.randrange(100_000):05}" for _ in range(60)]
    listed = {(rng.choice(codes), rng.choice(codes)) for _ in range(500)}
    reference = reference_of(code_pairs([(*pair, "20200101", "*", 1) for pair in listed], "ccioph.txt"))
    pairs = pickle.loads(pickle.dumps(reference)).on(MAY).hospital_pairs
    assert {(a, b) for a in codes for b in codes if pairs.get(a, b)} == listed


@pytest.mark.parametrize(
    ("whose", "name"),
    [
        ("Practitioner Services", "practitioner_units"),
        ("Outpatient Hospital Services", "hospital_units"),
        ("DME Supplier Services", "dme_units"),
    ],
)
@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
def test_unit_limits_are_known_by_their_heading(whose, name, suffix):
    file = unit_limits([("00100", 0, 3), ("20610", 2, 1)], whose, f"x_Eff_04-01-2026.{suffix}")
    limits = getattr(reference_of(file).on(MAY), name)
    assert (limits.get("00100").units, limits.get("20610").indicator, limits.covers) == (0, 1, True)


ADD_ONS = [
    ("1", "11045", "", "11042", "", "2013091", ""),
    ("1", "11045", "", "11043", "2025365", "2013091", ""),
    ("1", "11045", "", "11044", "", "2026091", "2026091"),
    ("2", "0054T", "", "CCCCC", "", "2013091", ""),
]
ADD_ON_HEADING = "AOC_Edit_Type Add-On_Code AOC_DelDT Primary_Code Primary_Code_DelDT AOC_Edit_EffDT AOC_Edit_DelDT"


@pytest.mark.parametrize(
    "file",
    [
        ("AOC_V2026Q2-MCR.txt", "".join("{}{}{:7}{}{:7}{}{:7}Note\r\n".format(*x) for x in ADD_ONS).encode()),
        ("trimmed.txt", "".join("{}{}{:7}{}{:7}{}{}\n".format(*x) for x in ADD_ONS).encode()),
        table("AOC_V2026Q2-MCR.xlsx", [["Copyright"], ADD_ON_HEADING.split(), *ADD_ONS]),
    ],
    ids=lambda file: file[0],
)
def test_add_ons_have_the_primaries_of_their_day(file):
    reference = reference_of(file)
    assert reference.on(date(2025, 12, 31)).add_ons.get("11045").primaries == {"11042", "11043"}
    assert reference.on(date(2026, 4, 1)).add_ons.get("11045").primaries == {"11042"}
    assert reference.on(MAY).add_ons.get("0054T").primaries == frozenset()
    assert reference.on(date(2012, 1, 1)).add_ons.get("11045") is None


@pytest.mark.parametrize("name", ["PPRRVU.csv", "PPRRVU.xlsx"])
def test_the_fee_schedule_is_keyed_by_code_and_modifier(name):
    rows = [fee_row("00100", days="010"), fee_row("71046", 0.2), fee_row("71046", 0, modifier="TC", component=1)]
    fees = reference_of(fee_schedule(rows, month="April", name=name)).on(MAY).fee_schedule
    assert (fees.get("00100").global_days, fees.get("71046").work, fees.get("71046", "TC").component) == (
        "010",
        0.2,
        "1",
    )
    assert fees.covers and fees.get("71046", "26") is None


def test_hcpcs_descriptions_run_on_and_codes_end():
    def record(code, kind, text, ended=""):
        return f"{code:>5}00100{kind}{text:218}{'D':39}2011010120260401{ended:8}N\r\n"

    text = record("GA", 7, "Waiver on") + record("GA", 8, "file") + record("J0171", 3, "Drug", "20250630")
    hcpcs = reference_of(("x.txt", text.encode())).on(MAY).hcpcs
    assert (hcpcs.get("GA").description, hcpcs.get("J0171").terminated) == ("Waiver on file", date(2025, 6, 30))
    assert hcpcs.covers and hcpcs.get("J0171").coverage == "D"


def test_the_code_editors_lists_leave_out_its_list_of_removals():
    text = (
        "\nDefinitions of Medicare Code Edits\nv43.1 April 2026\nChapter 2: Code list changes\t9\n"
        "B. Pediatric diagnoses (age 0 through 17)\nZ00129\tChild exam\n"
        "6. Manifestation code as principal diagnosis\nD630\tAnemia\n"
        "9. Unacceptable principal diagnosis\nZ00129\tChild exam\n*Z5189\tAftercare\n"
        "11. Non-covered procedure\nB020ZZZ\tA procedure\n"
        "Chapter 2: Code list changes\n9. Unacceptable principal diagnosis\nF0781\tRemoved\n"
    )
    edits = reference_of(("x.txt", text.encode())).on(MAY).code_edits
    assert (edits.get("Z00129").max_age, edits.get("Z00129").unacceptable_principal) == (17, True)
    assert edits.get("D630").manifestation and not edits.get("Z5189").unacceptable_principal
    assert edits.covers and edits.get("F0781") is edits.get("B020ZZZ") is None


def test_lab_coverage_is_two_lists_and_not_pairs():
    rows = [
        ["Red indicates an April 2026 change."],
        ["NCD", "NCD", "CPT/HCPCS", "CPT/HCPCS", "CPT/HCPCS", "ICD-10", "ICD-10 EFF", "ICD-10 TERM", "RESOLUTION"],
        ["Number", "DESCRIPTION", "CODES", "EFF DATE", "TERM DATE", "CODE", "DATE", "DATE", "CODE 1/"],
        [190.3, "Antigen", 86301, "", "", "C250", "10/1/2015", "", 1],
        [190.3, "", 86300, "", "", "C251", "10/1/2015", "9/30/2020", 1],
        [190.3, "", "", "", "", "@@@@@@@", "10/1/2015", "", 3],
        [190.15, "Counts", 85025, "", "", "Z0000", "10/1/2015", "", 2],
        [190.15, "", "", "", "", "@@@@@@@", "10/1/2015", "", 1],
    ]
    coverage = reference_of(table("x.xlsx", rows)).on(MAY).lab_coverage
    antigen, counts = coverage.determination("86300"), coverage.determination("85025")
    assert antigen.number == "190.30" and coverage.determination("99213") is None
    assert [coverage.resolution(antigen, x) for x in ("C250", "C251")] == ["covered", "not_medically_necessary"]
    assert [coverage.resolution(counts, x) for x in ("Z0000", "I10")] == ["denied", "covered"]


def test_the_other_fee_tables():
    addendum = [
        ["", "Addendum B.-- OPPS Payment by HCPCS Code for CY 2026"],
        ["HCPCS Code", "Short Descriptor", "SI", "APC", "Payment Rate"],
        ["10060\xa0", "Drain", "T", "5051", "$1,198.705"],
        ["33533", "Bypass", "C", "", "."],
        ["36561", "Port", "J1", "5183", "$3,000"],
        ["49422", "Catheter", "Q2", "5183", "$3,000"],
    ]
    name, data = table("April 2026 Web Addendum B.csv", addendum)
    on = reference_of((f"{name}.gz", gzip.compress(data)), published.localities(), published.lab_fees({"80053": 10.56}))
    on = on.on(MAY)
    assert (on.outpatient_status.get("10060").payment_cents, on.outpatient_status.get("33533").indicator) == (
        119871,
        "C",
    )
    assert [on.outpatient_status.get(code).comprehensive for code in ("49422", "10060")] == [True, False]
    assert (on.localities.get("TX-18").work, on.lab_fees.get("80053").cents) == (1, 1056)


def test_editions_stand_side_by_side_and_the_nearest_says_so():
    reference = reference_of(order_file(2024, ["M545", "I10"]), order_file(2026, ["M545-", "M5450", "I10"]))
    days = (date(2020, 1, 1), date(2024, 9, 30), date(2025, 8, 1), date(2025, 10, 1), date(2027, 1, 1))
    served = [reference.on(day).diagnoses for day in days]
    assert [(x.edition.label[-4:], x.covers) for x in served] == [
        *(("2024", False), ("2024", True), ("2026", False), ("2026", True), ("2026", False))
    ]
    assert "nearest" in served[0].source and "nearest" not in served[1].source
    assert [reference.on(day).diagnosis_last_valid("M545") for day in days[1::3]] == [None, date(2025, 9, 30)]
    assert reference.on(days[-1]).diagnosis_last_valid("I10") is None


def test_next_years_fees_do_not_serve_before_their_date():
    reference = reference_of(fee_schedule([fee_row("99213")], 2025), fee_schedule([fee_row("99213")], 2026))
    assert reference.on(date(2025, 12, 31)).fee_schedule.edition.label == "January 2025"


@pytest.mark.parametrize(
    ("name", "label"),
    [
        ("ccipra-v323r0-f1.TXT", "October 2026"),
        ("medicare-ncci-2026-q3-practitioner-services-mue-table.zip", "July 2026"),
        ("add-code-edits-medicare-effective-10012026.zip", "October 2026"),
        ("26clabq3.zip", "July 2026"),
        ("HCPC2026_APR_ANWEB.txt", "April 2026"),
        ("july-2026-opps-addendum-b.zip", "July 2026"),
        ("summary 2026.zip", None),
    ],
)
def test_a_name_gives_the_quarter(name, label):
    assert (period_in(name) and period_in(name).label) == label


def cut(file, end):
    return file[0], file[1][:end]


@pytest.mark.parametrize(
    ("file", "cause"),
    [
        (("claims.csv", b"claim_id,procedure_code\n1,99213\n"), "not a table"),
        (("empty.txt", b""), "not a table"),
        (("x.zip", b"<!DOCTYPE html><p>License"), "web page"),
        (cut(zipped("x.zip", code_pairs(PAIRS)), -30), "damaged"),
        (cut(code_pairs(PAIRS), -35), "row 9 is damaged"),
        (zipped("x.zip", published.localities(), cut(fee_schedule([fee_row("99213")]), -20)), "PPRRVU.csv: row 8"),
        (unit_limits([("20610", "two", 1)]), "row 3 is damaged"),
        (unit_limits([]), "no rows"),
        (order_file(2026, [f"A{number:04}" for number in range(1_000)]), "cut short: its codes stop at A0999"),
        (code_pairs(PAIRS, "download.txt"), "practitioner or hospital"),
        (code_pairs(PAIRS, "medicaid-ncci-practitioner.txt"), "Medicaid"),
        (fee_schedule([fee_row("99213")], name="PPRRVU2026_Jan_QPP.csv"), "nonQPP"),
    ],
    ids=lambda each: each[0] if isinstance(each, tuple) else "",
)
def test_a_damaged_or_unknown_file_is_refused_with_its_cause(file, cause):
    with pytest.raises(PrecedentError, match=cause):
        tables_in(*file)


def test_no_damage_gives_anything_but_a_refusal():
    rng, refused = random.Random(2), 0
    files = [
        code_pairs(PAIRS),
        fee_schedule([fee_row("99213")]),
        unit_limits([("20610", 2, 1)]),
        published.localities(),
    ]
    files += [order_file(2026, ["I10", "E119"]), published.lab_fees({"80053": 1}), code_pairs(PAIRS, "ccioph.xlsx")]
    for name, data in files * 30:
        at = rng.randrange(len(data))
        try:
            tables_in(
                name, data[:at] + rng.choice([b"", b'"', b"\0", b"\n", b",", b"\t"]) + data[at + rng.randrange(40) :]
            )
        except PrecedentError:
            refused += 1
    assert refused > 60


def test_code_pairs_that_a_spreadsheet_saved_with_empty_columns_read_the_same():
    name, data = code_pairs([("99213", "36415", "20200101", "*", "1")])
    plain, padded = (reference_of((name, x)) for x in (data, data.replace(b"\r\n", b"\t\t\r\n")))
    assert padded.editions == plain.editions
