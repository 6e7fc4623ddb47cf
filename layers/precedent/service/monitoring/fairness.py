"""Set the latest year's decisions beside their outcomes, by group."""

from bisect import bisect_right
from collections import Counter
from datetime import date
from functools import partial

import msgspec
import numpy as np

from precedent.claims.claim import FAILED
from precedent.claims.record import Record, key_of
from precedent.engine.columns import concatenate
from precedent.engine.features.unreviewed import is_set_aside
from precedent.monitoring.fairness import DIMENSIONS, Fairness, ScoredClaims, assess
from precedent.service.executor import over_parts
from precedent.stores.interface import Stores

WINDOW_DAYS = 365
_AGES = (18, 35, 50, 65, 80), ("0-17", "18-34", "35-49", "50-64", "65-79", "80+")
_SIZES = (1000, 10_000), ("under 1,000 claims a year", "1,000 to 10,000 claims a year", "over 10,000 claims a year")
_UNKNOWN = "not given"
_COLUMNS = ("day", "org", "patient", "recommendation", "chance", "resolved", "denied", *DIMENSIONS[:-1])
_Sent = Counter[tuple[str, date]]  # claims, by organization and day


def fairness(stores: Stores, org: str | None = None) -> Fairness:
    return _assessed(stores, org)[0]


def fairness_alerts(stores: Stores) -> list[dict[str, object]]:
    """The disparities that stand now. One keeps its `alert_id` while it lasts, so that it need be raised only once."""
    assessed, today = _assessed(stores, None)
    return [
        {
            "kind": "fairness",
            "alert_id": f"{key_of('fairness', each.dimension, each.group, each.measure):016x}",
            "raised_on": today.isoformat(),
            **msgspec.structs.asdict(each),
        }
        for each in assessed.disparities
    ]


def _assessed(stores: Stores, org: str | None) -> tuple[Fairness, date]:
    org = org and stores.log.ledger_state().org(org)
    sent, parts = _Sent(), []
    for counted, rows in over_parts(stores, partial(_read_part, org)):
        sent.update(counted)
        parts += [rows] if rows else []
    today = max((day for _, day in sent), default=date.today())
    if not parts:
        return Fairness(0, {}, []), today
    last_day = max(part.day.max() for part in parts)
    scored = concatenate([part.take(part.day > last_day - WINDOW_DAYS) for part in parts])
    yearly: Counter[str] = Counter()
    for (owner, day), claims in sent.items():
        yearly[owner] += claims * ((today - day).days < WINDOW_DAYS)
    orgs, of_claim = np.unique(scored.org, return_inverse=True)
    sizes = np.searchsorted(_SIZES[0], [yearly[owner] for owner in orgs.tolist()], "right")
    scored.organisation_size = np.array(_SIZES[1])[sizes[of_claim]]
    return assess(scored), today


def _read_part(org: str | None, stores: Stores, records: list[Record]) -> tuple[_Sent, ScoredClaims | None]:
    """The organization's size is left to be filled in."""
    records = [record for record in records if org in (None, record.claim.provider_org_id)]
    sent = Counter((x.claim.provider_org_id, x.claim.submitted_date) for x in records if x.claim.submitted_date)
    decisions, rows = stores.decisions.get([record.key for record in records]), []
    for record in records:
        if (decision := decisions.get(record.key)) and (claim := record.claim).submitted_date:
            statuses = {line.outcome.status if line.outcome else "" for line in claim.lines}
            denied = not FAILED.isdisjoint(statuses)
            resolved = denied or not ("" in statuses or is_set_aside(record))
            age = _UNKNOWN if claim.patient_age is None else _AGES[1][bisect_right(_AGES[0], claim.patient_age)]
            rows.append(
                (
                    *(claim.submitted_date.toordinal(), claim.provider_org_id, record.patient),
                    *(decision.recommendation, decision.final_denial_probability, resolved),
                    *(denied, age, claim.patient_sex or _UNKNOWN),
                    *(claim.plan_type or _UNKNOWN, claim.region or _UNKNOWN),
                )
            )
    columns = dict(zip(_COLUMNS, map(np.array, zip(*rows))))
    return sent, ScoredClaims.of(columns | {DIMENSIONS[-1]: np.zeros(len(rows), bool)}) if rows else None
