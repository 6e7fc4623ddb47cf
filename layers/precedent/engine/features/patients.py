"""What a patient's earlier claims say about a line: duplicates, lapsed coverage, and use against a limit.

Only claims from the same organization to the same payer count, and only outcomes returned before the line was sent.
"""

import numpy as np

from precedent.engine.columns import Columns
from precedent.engine.features.fields import AT, NUMBER, PATIENT_NUMBERS, SLOTS
from precedent.engine.features.line_columns import Lines
from precedent.engine.table import Array, first_distinct, run_starts, spans

LOOK_BACK = 400  # lines of a patient's history; keeps the work linear when one id is on thousands of claims
RECENT_DAYS = 90  # the longest global period after surgery
_PAIRS_AT_ONCE = 500_000
_EPOCH = 719163  # 1970-01-01 as an ordinal
_NAMES = [name for name in PATIENT_NUMBERS if name != "resent"]
_OF_OTHER_CLAIMS = np.array([NUMBER[name] for name in _NAMES])
_NOT_ZERO_WITH_NONE = {
    **dict.fromkeys(("since_code", "since_family", "since_any"), 9999.0),
    **dict.fromkeys(("last_outcome", "last_code_outcome"), np.nan),
}
_WITH_NO_OTHER_CLAIMS = np.array([_NOT_ZERO_WITH_NONE.get(name, 0) for name in _NAMES], np.float32)


class _Compared(Columns):
    identity: Array
    key: Array
    patient: Array
    payer: Array
    day: Array
    turn: Array  # which of two claims sent on one day is the earlier
    decided: Array
    service: Array
    year: Array
    outcome: Array
    code: Array
    family: Array
    units: Array
    billed: Array
    content: Array
    original: Array  # a claim that was sent several times is one use of the service: its first version stands for it


def fill_from_history(lines: Lines, history: Lines, *, arrival_order: bool) -> None:
    past, now = _compared(history, arrival_order), _compared(lines, arrival_order)
    order = np.lexsort((past.turn, past.day, past.patient))
    past = past.take(order[~history.voided[order]])
    _, first, version_of = np.unique(past.identity, return_index=True, return_inverse=True)
    past.original = past.key == past.key[first][version_of]

    patients = past.patient
    begin, patient_end = patients.searchsorted(now.patient), patients.searchsorted(now.patient, "right")
    timeline = (patients.searchsorted(patients) << 22) | past.day
    end = np.minimum(timeline.searchsorted((begin << 22) | now.day, "right"), patient_end)
    count = np.minimum(np.maximum(end - begin, 0), LOOK_BACK)

    lines.denied_before[:] = 0
    batch = count.cumsum() // _PAIRS_AT_ONCE
    cuts = [*run_starts(batch), lines.size]
    for rows in map(slice, cuts, cuts[1:]):
        mine = np.arange(rows.stop - rows.start).repeat(count[rows])
        _fill(lines.take(rows), now.take(rows), past, mine, spans(end[rows] - count[rows], count[rows]))


def _compared(lines: Lines, arrival_order: bool) -> _Compared:
    return _Compared(
        identity=lines.identity,
        key=lines.key,
        patient=lines.patient,
        payer=lines.fields[:, AT["payer"]],
        day=lines.day,
        turn=lines.received if arrival_order else lines.key,
        decided=lines.decided,
        service=lines.service,
        year=(lines.service - _EPOCH).astype("datetime64[D]").astype("datetime64[Y]").astype(np.int32),
        outcome=lines.outcome,
        code=lines.fields[:, AT["code"]],
        family=lines.fields[:, AT["family"]],
        units=lines.numbers[:, NUMBER["units"]],
        billed=lines.billed,
        content=lines.content,
        original=np.ones(lines.size, bool),
    )


def _fill(lines: Lines, now: _Compared, past: _Compared, mine: Array, theirs: Array) -> None:
    """`mine` and `theirs` pair each line with its patient's lines, oldest first."""
    size, numbers = lines.size, lines.numbers
    earlier = (past.day[theirs] < now.day[mine]) | (past.turn[theirs] < now.turn[mine])
    earlier &= past.payer[theirs] == now.payer[mine]
    itself = past.identity[theirs] == now.identity[mine]
    numbers[:, NUMBER["resent"]] = np.bincount(mine[earlier & itself], minlength=size) > 0
    keep = earlier & ~itself
    mine, other = mine[keep], past.take(theirs[keep])
    numbers[:, _OF_OTHER_CLAIMS] = _WITH_NO_OTHER_CLAIMS
    if not len(mine):
        return

    def total(name: str, where: Array, amounts: Array | None = None) -> None:
        numbers[:, NUMBER[name]] = np.bincount(mine, where if amounts is None else where * amounts, size)

    def latest(name: str, where: Array, values: Array) -> None:
        numbers[mine[where], NUMBER[name]] = values[where]  # of repeated rows, NumPy keeps the last

    def nearest(name: str, where: Array) -> None:
        np.minimum.at(numbers[:, NUMBER[name]], mine[where], days_apart[where])

    gap = now.service[mine] - other.service
    apart, used = np.abs(gap), other.original
    days_apart = apart.astype(numbers.dtype)
    same_code = other.code == now.code[mine]
    code, family = used & same_code, used & (other.family == now.family[mine])
    week, month, year = apart <= 7, apart <= 30, apart <= 365
    calendar = used & (other.year == now.year[mine])
    total("same_claim", other.content == now.content[mine])
    total("same_service", same_code & (gap == 0))
    total("same_day", used & (gap == 0))
    for period, within in (("week", week), ("month", month), ("year", year)):
        total(f"code_{period}", code & within)
        total(f"family_{period}", family & within)
    total("family_calendar", family & calendar)
    total("units_year", code & year, other.units)
    total("lines_month", used & month)
    total("billed_month", used & month, other.billed)
    total("billed_calendar", calendar, other.billed)
    total("family_billed_calendar", family & calendar, other.billed)
    nearest("since_code", code)
    nearest("since_family", family)
    nearest("since_any", used)

    known = other.decided < now.day[mine]
    denied = known & (other.outcome >= 0)
    total("decided", known)
    total("denied_share", denied)
    numbers[:, NUMBER["denied_share"]] /= np.maximum(numbers[:, NUMBER["decided"]], 1)
    latest("last_outcome", known, other.outcome)
    latest("last_code_outcome", known & same_code, other.outcome)
    np.add.at(lines.denied_before, (mine[denied], other.outcome[denied]), 1)

    recent = used & (gap > 0) & (gap <= RECENT_DAYS)
    _keep_costliest_families(lines.fields, mine[recent], other.family[recent], other.billed[recent])


def _keep_costliest_families(fields: Array, rows: Array, families: Array, billed: Array) -> None:
    order = np.lexsort((-billed, rows))
    rows, families = rows[order], families[order]
    at, slot = first_distinct(rows, families, SLOTS)
    fields[rows[at], AT["recent_family"] + slot] = families[at]
