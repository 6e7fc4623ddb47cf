"""Files in which every name, birth date, address and note of one organization is marked."""

import csv
import json
import re

import msgspec

from precedent.claims.writers.rows import COLUMNS, claim_to_rows
from tests.x12_writer import as_835, as_837

MARKS = re.compile(rb"(?i)zqmark[a-z0-9]*|1913-?02-?17")
OURS, THEIRS = "ORG001", "ORG002"


def marks_in(value):
    text = value if isinstance(value, bytes) else msgspec.json.encode(value)
    return {mark.decode().upper() for mark in MARKS.findall(text)}


def note_on(claim):
    denied = any(line.outcome and line.outcome.status == "denied" for line in claim.lines)
    return "ZQMARKDENIED" if denied else "ZQMARKPAID"


def write_x12(folder, claims):
    for at, claim in enumerate(claims):
        own = f"X12{claim.patient_id}".encode()
        for kind, text in (("837", as_837([claim])), ("835", as_835([claim]))):
            text = text.replace(b"SAMPLE*PAT", b"ZQMARKSHARED*ZQMARK" + own).replace(b"2 SAMPLE ST", b"ZQMARKSTREET")
            text = re.sub(rb"DMG\*D8\*\d+", b"DMG*D8*19130217", text)
            if kind == "837":
                text = text.replace(b"~NM1*82", f"~NTE*ADD*{note_on(claim)}~NM1*82".encode(), 1)
                text = re.sub(rb"~SE\*(\d+)", lambda found: b"~SE*%d" % (int(found[1]) + 1), text)
            if kind == "837" or claim.has_outcome:
                with (folder / f"claims.{kind}").open("ab") as file:
                    file.write(
                        text.replace(b"000000001*0*T", b"%09d*0*T" % at).replace(b"IEA*1*000000001", b"IEA*1*%09d" % at)
                    )


def write_table(folder, claims):
    with (folder / "claims.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, [*COLUMNS, "Patient Address", "Notes", "Widget"])
        writer.writeheader()
        for claim in claims:
            own = f"ZQMARKTABLE{claim.patient_id}"
            marked = {"patient_name": f"ZQMARKSHARED, {own}", "birth_date": "1913-02-17", "Widget": own}
            marked |= {"Patient Address": "ZQMARKSTREET", "Notes": note_on(claim)}
            writer.writerows(dict(zip(COLUMNS, row)) | marked for row in claim_to_rows(claim))


def write_fhir(folder, claims):
    def coded(code):
        return {"coding": [{"code": code}]}

    resources = []
    for claim in claims:
        name = {"family": "ZQMARKSHARED", "given": [f"ZQMARKFHIR{claim.patient_id}"]}
        patient = {"name": [name], "birthDate": "1913-02-17", "address": [{"line": ["ZQMARKSTREET"]}]}
        items = [
            {"sequence": at, "productOrService": coded(x.procedure_code), "servicedDate": str(x.service_date)}
            for at, x in enumerate(claim.lines, 1)
        ]
        billed = {
            "use": "claim",
            "created": str(claim.submitted_date),
            "patient": {"reference": f"Patient/{claim.patient_id}"},
            "provider": {"identifier": {"value": claim.provider_org_id}},
            "insurer": {"identifier": {"value": claim.payer_id}},
            "supportingInfo": [{"sequence": 1, "category": coded("info"), "valueString": note_on(claim)}],
            "item": items,
        }
        resources += [
            {"resourceType": "Patient", "id": claim.patient_id, **patient},
            {"resourceType": "Claim", "id": claim.claim_id, **billed},
        ]
    bundle = {"resourceType": "Bundle", "entry": [{"resource": each} for each in resources]}
    (folder / "claims.json").write_text(json.dumps(bundle))


def write_marked(folder, claims, writers):
    folder.mkdir()
    for at, write in enumerate(writers):
        write(folder, [x for x in claims if x.provider_org_id == OURS][at :: len(writers)])
    return sorted(folder.iterdir(), reverse=True)
