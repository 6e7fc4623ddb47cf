"""Remittances and CMS rows with known prices, for the tests of costs."""

import csv
from datetime import date, timedelta

import numpy as np

from precedent.claims.claim import Claim, Line, Outcome
from precedent.claims.readers.reading import Reading
from precedent.service.costs.estimate import answer_question
from precedent.service.costs.train import train_contracts
from precedent.service.intake import add_history
from precedent.service.stores import open_stores

FEES = {"99212": 50, "99213": 90, "99214": 130, "72148": 400, "72141": 380, "85025": 12}
PAYERS = {"ALPHA": 1.0, "BETA": 1.5}
ORGS = [f"ORG{number}" for number in range(6)]
START = date(2024, 1, 1)


def paid(number, org, payer, code, allowed, day, patient=None, billed=None, **line):
    cents = round(allowed * 100)
    owed = round(cents * 0.2) if patient is None else round(patient * 100)
    outcome = Outcome(
        status="paid",
        adjudicated_date=day + timedelta(20),
        carc="",
        allowed_cents=cents,
        paid_cents=cents - owed,
        patient_cents=owed,
    )
    billed = 100 * (billed or 3 * FEES.get(code, 1000))
    lines = (
        Line(
            line_number=1,
            procedure_code=code,
            service_date=day,
            billed_cents=billed,
            place_of_service="11",
            outcome=outcome,
            **line,
        ),
    )
    return Claim(
        claim_id=f"{org}-{number}",
        lines=lines,
        provider_org_id=org,
        provider_specialty="cardiology",
        payer_id=payer,
        plan_type="ppo",
        region="TX",
        patient_id=f"P{number}",
        submitted_date=day,
    )


def remittances(orgs=ORGS, each=300, seed=0, days=366, price=lambda org, payer, code, day: 1, season=False):
    """The fee times the payer's rate and `price`, give or take 3%. In the `season`, January is all deductible."""
    rng, claims = np.random.default_rng(seed), []
    for org in orgs:
        for number in range(each):
            payer, code = list(PAYERS)[rng.integers(2)], list(FEES)[rng.integers(len(FEES))]
            day = START + timedelta(int(rng.integers(days)))
            allowed = FEES[code] * PAYERS[payer] * price(org, payer, code, day) * rng.lognormal(0, 0.03)
            patient = allowed if season and day.month == 1 else None
            claims.append(
                paid(f"{seed}-{number}", org, payer, code, allowed, day, patient, int(rng.uniform(3, 6) * FEES[code]))
            )
    return claims


def add(stores, claims):
    assert not add_history(stores, [Reading("", claims, list(range(len(claims))))]).rejections


def trained(folder, claims):
    stores = open_stores(folder)
    add(stores, claims)
    train_contracts(stores)
    return stores


def ask(stores, code="99213", org="ORG0", payer="ALPHA", caller=None, **more):
    question = {"procedure_code": code, "provider_org_id": org, "payer_id": payer, "place_of_service": "11"}
    return answer_question(stores, question | {"provider_specialty": "cardiology", "state": "TX"} | more, caller)[0]


def write_cms(path, years=range(2016, 2021), rows=240, with_year=True):
    """Fees rise 4% a year, Alaska's are 30% higher, and Medicare pays 80%."""
    rng = np.random.default_rng(1)
    with open(path, "w", newline="") as file:
        writer, end = csv.writer(file), None if with_year else -1
        header = (
            "Rndrng_NPI Rndrng_Prvdr_Type Rndrng_Prvdr_State_Abrvtn HCPCS_Cd Place_Of_Srvc Tot_Srvcs Avg_Sbmtd_Chrg"
        )
        writer.writerow([*header.split(), "Avg_Mdcr_Alowd_Amt", "Avg_Mdcr_Pymt_Amt", "YEAR"][:end])
        for year in years:
            for _ in range(rows):
                code, state = list(FEES)[rng.integers(len(FEES))], ("TX", "AK", "OH")[rng.integers(3)]
                allowed = FEES[code] * 1.04 ** (year - 2020) * (1.3 if state == "AK" else 1) * rng.lognormal(0, 0.02)
                amounts = [round(allowed * times, 2) for times in (rng.uniform(2, 4), 1, 0.8)]
                writer.writerow(["1234567893", "Cardiology", state, code, "O", 20, *amounts, year][:end])
    return path
