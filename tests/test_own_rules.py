"""Rules with conditions, payers' lists, and the page that enters them."""

import json
from base64 import b64encode

import pytest
from click.testing import CliRunner

from precedent.claims.problems import PrecedentError
from precedent.cli.main import precedent
from precedent.edits.drafting import draft_rule
from precedent.service.admin.offboarding import close_account
from precedent.service.rule_lists import read_list
from precedent.service.rules import read_rules
from precedent.service.stores import open_stores
from tests.edit_samples import ORG, checked, records_of, x12
from tests.published import table
from tests.web.office import Office

CLAIM = x12("71046:26", "99213*2", diagnoses="E119", member="ABC123", more="REF*EA*77", payer="P1", plan="12")


def lines_caught(text=CLAIM, name="claims.837", **rule):
    [result] = checked(records_of(text, name=name), rules=[draft_rule(**{"reason": "other"} | rule)])
    return [each.finding.line_number for each in result.violations if each.finding.rule == "user_rule"]


@pytest.mark.parametrize(
    ("rule", "lines"),
    [
        ({"codes": ["70010 - 76499"]}, [1]),
        ({"codes": ["7*"], "payer_id": "p1"}, [1]),
        ({"codes": ["7*"], "payer_id": "P2"}, []),
        ({"codes": ["7*"], "plan_type": "Commercial", "orgs": [ORG]}, [1]),
        ({"codes": ["7*"], "plan_type": "medicaid"}, []),
        ({"codes": ["7*"], "orgs": ["OTHER"]}, []),
        ({"conditions": ["modifiers is not 26, tc"]}, [2]),
        ({"conditions": ["Diagnosis Codes = e11.9", "units > 1"]}, [2]),
        ({"conditions": ["billed_amount is $100.00", "service_date is below 2026-03-11"]}, [1, 2]),
        ({"conditions": ["billed_amount > 1,000"]}, []),
        ({"conditions": ["REF*X4 is missing"]}, [None]),
        ({"conditions": ["ref*ea is missing"]}, []),
        ({"conditions": ["SBR09 is 12", "CLM05-1 != 21"]}, [None]),
        ({"conditions": ["NM1*IL NM109 does not look like AAA999"]}, []),
        ({"conditions": ["member_id does not look like 999999"]}, [None]),
    ],
)
def test_a_rule_catches_the_lines_that_meet_all_of_it(rule, lines):
    assert lines_caught(**rule) == lines


def test_a_table_is_tested_on_its_own_columns_and_not_faulted_for_an_element():
    text = "claim_id,procedure_code,submitted_date,Clinic Site\nA,99213,2026-03-10,North\n"
    assert lines_caught(text, "a.csv", conditions=["column clinic site is north"]) == [None]
    assert lines_caught(text, "a.csv", conditions=["REF*X4 is missing"]) == []
    assert lines_caught(text, "a.csv", conditions=["referring_npi is missing"]) == []


@pytest.mark.parametrize(
    ("condition", "cause"),
    [
        ("modifier is 25", "Did you mean modifiers"),
        ("units", "is not a condition"),
        ("units >= 4", "is not a condition"),
        ("units > many", "takes a number"),
        ("REF*X4 is missing 1", "takes no value"),
        ("member_id looks like XYZ123", "write A for a letter"),
    ],
)
def test_a_bad_condition_is_refused_with_its_cause(condition, cause):
    with pytest.raises(PrecedentError, match=cause):
        draft_rule(reason="other", conditions=[condition])


@pytest.mark.parametrize("name", ["list.csv", "list.xlsx"])
def test_a_payers_authorization_list_is_read_as_it_is_published(name):
    rows = [["Prior authorization codes"], [], ["Service", "CPT/HCPCS Code", "PA Required?"], ["MRI", "72148", "Yes"]]
    rows += [
        ["X-ray", "71046", "No"],
        ["Anesthesia", "00170", "Yes"],
        ["CT", "70450-70470, J0178*", "Y"],
        ["", "See note", "Y"],
    ]
    listed = read_list(table(name, rows)[1], "authorization")
    assert listed.codes == ["72148", "00170", "70450-70470", "J0178"]
    assert len(listed.warnings) == 2 and "Row 8" in listed.warnings[1]


def test_a_list_of_covered_diagnoses_catches_the_other_diagnoses():
    rows = [["CPT", "ICD-10"], ["71046", "J18.9"], ["", "R05-R07"], ["99213", "E11"]]
    listed = read_list(table("list.csv", rows)[1], "diagnoses")
    assert lines_caught(covered=listed.covered, reason=listed.reason) == [1]
    assert lines_caught(x12("71046", diagnoses="R079"), covered=listed.covered) == []
    with pytest.raises(PrecedentError, match="two separate lists"):
        read_list(table("list.csv", [rows[0], rows[1], rows[3], rows[2]])[1], "diagnoses")


def test_a_list_may_come_from_a_data_frame_and_a_diagnosis_with_no_procedure_is_named():
    rows = [["CPT", "ICD-10"], ["", "J18.9"], ["82306.0", "E55.0"]]
    listed = read_list(table("list.csv", rows, "|")[1], "diagnoses")
    assert [(x.procedure_codes, x.diagnoses) for x in listed.covered] == [(("82306",), ("E550*",))]
    assert len(listed.warnings) == 1 and "Row 2" in listed.warnings[0]


def test_the_command_says_what_a_rule_would_have_caught_before_it_saves(tmp_path):
    def run(*words):
        return CliRunner().invoke(precedent, [*words, "--home", str(tmp_path / "home")], catch_exceptions=False).stdout

    rows = [
        f"H{at},P1,X{at},2026-03-01,{code},10,{status}"
        for at, (code, status) in enumerate([("72148", "paid"), ("72148", "denied"), ("99213", "paid")])
    ]
    (tmp_path / "history.csv").write_text(
        "\n".join(["claim_id,payer_id,patient_id,service_date,procedure_code,billed_amount,line_status", *rows])
    )
    (tmp_path / "list.csv").write_text("72148\n")
    run("learn", str(tmp_path / "history.csv"))
    words = [
        "rules",
        "import",
        str(tmp_path / "list.csv"),
        "--list",
        "authorization",
        "--payer",
        "P1",
        "--since",
        "2030-01-01",
    ]
    assert "caught 2 ($20 billed): 1 denied or rejected, 1 paid" in run(*words, "--dry-run")
    assert json.loads(run("rules", "list", "--json")) == []
    assert json.loads(run(*words, "--json"))["history"]["paid_examples"] == ["H0"]
    assert "72148; no authorization number" in " ".join(run("rules", "list").split())


def test_a_rule_stored_by_the_last_release_opens_under_the_same_id(tmp_path):
    stores = open_stores(tmp_path)
    stores.documents.put(
        "rule",
        "R0",
        b'{"rule_id":"R199AF888","payer_id":"P1","procedure_codes":["721*"],"since":"2026-03-01","reason":"coding"}',
    )
    [rule] = read_rules(stores)
    assert rule == draft_rule(payer_id="P1", codes=["721*"], since=rule.since, reason="coding")


def test_a_managers_rule_touches_only_their_organizations(tmp_path):
    office = Office(tmp_path)
    ours, theirs, biller = office.client("A", role="manager"), office.client("B", role="manager"), office.client("A")
    draft = {"spreadsheet": b64encode(b"CPT\n72148\n").decode(), "message": "Call <b>first</b>."}
    assert biller.post("/v1/rules", json=draft).status_code == 403
    assert ours.post("/v1/rules", json=draft | {"orgs": ["B"]}).status_code == 403
    claim = {"claim_id": "C1", "lines": [{"procedure_code": "72148"}]}
    theirs.post("/v1/score", json=claim)
    added = ours.post("/v1/rules", json=draft).json()
    assert (added["rule"]["orgs"], added["history"]["claims"]) == (["A"], 0)
    assert [x.post("/v1/score", json=claim).json()["recommendation"] for x in (ours, theirs)] == ["auto_flag", "pass"]
    assert "Call &lt;b&gt;first" in biller.get("/rules").text
    assert (
        theirs.get("/v1/rules").json() == [] and not theirs.delete(f"/v1/rules/{added['rule']['rule_id']}").is_success
    )
    close_account(office.stores, ["A"])
    assert read_rules(office.stores) == []
