"""Keep the worklist's queue of underpayments: an item for each claim that has an underpaid line.

A line that was once below its payer's normal stays listed until it is paid again, or a person accepts the rate.
"""

from collections.abc import Collection, Iterable, Sequence

from precedent.claims.record import Record
from precedent.costs.underpayments import BelowNormal
from precedent.service.costs.shortfalls import Judge, stands
from precedent.service.worklist.items import underpaid_item
from precedent.service.worklist.listing import everyones, settle
from precedent.service.worklist.work import episodes_by_record
from precedent.stores.interface import Stores
from precedent.stores.migrations.work import move_work_of
from precedent.stores.worklist import AT_ONCE, UNDERPAID, ShortLine

_ByRecord = dict[int, list[BelowNormal]]


def add_underpaid(
    stores: Stores, patients: Collection[int], records: Sequence[Record], found: Iterable[BelowNormal]
) -> None:
    """`records` are all that these patients have."""
    _list(stores, patients, records, _by_record(found))


def relist_underpaid(stores: Stores, keys: Collection[int], found: Iterable[BelowNormal]) -> None:
    """Judge afresh all that is listed, the records with these keys, and those of `found`."""
    by_record, patients = _by_record(found), {item.key: item.patient for item in everyones(stores, [UNDERPAID])}
    wanted = sorted({*patients, *keys, *by_record})
    for start in range(0, len(wanted), AT_ONCE):
        records = stores.log.get(some := set(wanted[start : start + AT_ONCE]))
        whose = {record.patient for record in records} | {patients[key] for key in some if key in patients}
        _list(stores, whose, records, by_record, only=some)


def _by_record(found: Iterable[BelowNormal]) -> _ByRecord:
    by_record: _ByRecord = {}
    for line in found:
        by_record.setdefault(line.key, []).append(line)
    return by_record


def _list(
    stores: Stores,
    patients: Collection[int],
    records: Sequence[Record],
    found: _ByRecord,
    only: Collection[int] | None = None,
) -> None:
    """`only` are the keys of the records to be settled."""
    listed = [
        x for x in stores.worklist.of_patients(patients) if x.queue == UNDERPAID and (only is None or x.key in only)
    ]
    move_work_of(stores, listed)
    earlier, judge, short = {item.key: item.short_lines for item in listed}, Judge.of(stores), []
    for record in records:
        lines, by_history = record.claim.lines, {}
        for x in found.get(record.key, ()):
            if x.position < len(lines):
                code = lines[x.position].procedure_code
                by_history[x.position] = ShortLine(x.position, code, x.allowed, x.normal, x.low, x.high, x.compared)
        for line in earlier.get(record.key, ()):
            if line.basis == "history" and stands(line, record):
                by_history[line.position] = line
        if short_lines := judge.short_lines(record, by_history):
            short.append((record, short_lines))
    episodes = episodes_by_record(stores, [record for record, _ in short])
    settle(stores, listed, [underpaid_item(x, lines, episodes[x.key].keys) for x, lines in short if x.key in episodes])
