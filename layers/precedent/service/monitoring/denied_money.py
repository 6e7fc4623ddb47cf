"""What each denied line was worth, and what became of it, by its episode's balance."""

import numpy as np

from precedent.engine.precedents.indexing import Indexed
from precedent.engine.shards import by_group
from precedent.engine.table import Array
from precedent.ledger.balance import APPEAL_LOST, APPEAL_WON
from precedent.ledger.episodes import episodes_touched
from precedent.monitoring.archetypes_profile import DeniedLines
from precedent.service.executor import executor_in_use
from precedent.service.worklist.open_balances import appeal_result, failed_cents
from precedent.stores.interface import Stores

LINES_AT_ONCE = 5000  # about. All of their patients' claims are read with them
_COLUMNS = ("cents", "unpaid_cents", "won", "lost", "open")


def with_money(stores: Stores, denied: Indexed) -> DeniedLines:
    """In the same order. Lines that the log no longer holds drop out."""
    places = np.column_stack([np.arange(denied.size), denied.key, denied.position])
    groups = by_group(denied.patient % (denied.size // LINES_AT_ONCE + 1), np.arange(denied.size))
    parts = executor_in_use(stores).map(_money_of, [places[rows] for _, rows in groups])
    found = np.concatenate([np.empty((0, 1 + len(_COLUMNS)), np.int64), *parts])
    rows, *columns = found[found[:, 0].argsort()].T
    return DeniedLines(**vars(denied.take(rows)), **dict(zip(_COLUMNS, columns)))


def _money_of(stores: Stores, places: Array) -> Array:
    """Given each line's row, record key and position, it gives the row and the _COLUMNS."""
    denied = {record.key: record for record in stores.log.get(np.unique(places[:, 1]).tolist())}
    patients = {record.patient for record in denied.values()}
    others = stores.log.of_patients(patients, leaving_out=denied.values())
    _, episodes = episodes_touched(stores.log, patients, [*denied.values(), *others], unwanted={x.key for x in others})
    services = {
        (x.record.key, x.position): (x, line) for each in episodes for line in each.lines for x in line.attempts
    }
    rows = []
    for row, key, position in places.tolist():
        attempt, service = services.get((key, position), (None, None))
        if attempt and service and attempt.line.outcome:
            stands = service.state in ("denied", "rejected") and service.deciding == attempt
            won, lost = (appeal_result(service, attempt) == each for each in (APPEAL_WON, APPEAL_LOST))
            unpaid = (service.balance.denied + service.balance.rejected) * stands
            rows.append((row, failed_cents(attempt.line), unpaid, won, lost, stands))
    return np.array(rows, np.int64).reshape(-1, 1 + len(_COLUMNS))
