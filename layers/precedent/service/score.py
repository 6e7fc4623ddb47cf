"""Decide on claims, and remember them and their decisions."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from itertools import starmap, tee
from typing import TypeVar

from msgspec import msgpack

from precedent.claims.problems import PrecedentError
from precedent.claims.readers.reading import Reading
from precedent.claims.record import Record
from precedent.edits.finding import Checked
from precedent.engine.deciding import decide
from precedent.engine.edits_only import decide_by_edits
from precedent.engine.progress import Progress, unreported
from precedent.engine.scoring import Scorer
from precedent.service.checking import check_records
from precedent.service.costs.model_store import estimator_for
from precedent.service.executor import Executor
from precedent.service.intake import Batch, Intake, NothingDone, batches, file_batch, file_in_lots
from precedent.service.patient_history import history_in_reach
from precedent.service.pieces import by_patient, lots_by_patient
from precedent.service.privacy.audit import record_decisions
from precedent.service.settings import by_scope, read_settings, scope_of
from precedent.service.track_records import read_track_records
from precedent.service.verdicts import verdicts_in_force
from precedent.stores.decisions import Decided, PackedDecisions
from precedent.stores.interface import Stores
from precedent.stores.log import Filing
from precedent.tuning import CORES

T = TypeVar("T")
Keep = Callable[[list[Decided]], None]
KEPT_AT_ONCE = 25_000
_records = msgpack.Decoder(list[Record]).decode
_answers = msgpack.Decoder(tuple[PackedDecisions, list[bytes | None]]).decode


class NoModel(PrecedentError):
    def __init__(self) -> None:
        super().__init__(
            "There is no model yet. Run `precedent train FILE` on past claims and their outcomes, "
            "or `precedent demo` to try it on sample data."
        )


def has_model(stores: Stores) -> bool:
    return bool(stores.models.pointers(pooled=read_settings(stores).sharing != "none"))


def scorer_for(stores: Stores, org: str) -> Scorer:
    if scorer := _scorer_if_any(stores, org):
        return scorer
    raise NoModel


def _scorer_if_any(stores: Stores, org: str) -> Scorer | None:
    settings = read_settings(stores)
    live = stores.models.live(scope_of(org, settings))
    if live is None:
        return None
    allowed = estimator.at_stake if (estimator := estimator_for(stores, settings)) else None
    return Scorer(live.bundle, live.snapshot, live.index, settings, stores.outside, verdicts_in_force(stores), allowed)


def score(
    stores: Stores,
    readings: Iterable[Reading],
    intake: Intake,
    *,
    org: str = "",
    dry_run: bool = False,
    progress: Progress = unreported,
    executor: Executor | None = None,
    on_stored: Keep = lambda decided: None,
) -> Iterator[list[Decided]]:
    """Batches of decisions, in the order of the input. `intake` gathers what was left out.

    `on_stored` is given each lot of decisions once it is stored, while the rest are being made.
    """

    def keep(decided: list[Decided]) -> None:
        remember(stores, decided)
        on_stored(decided)

    def decide_batch(batch: Batch) -> list[Decided]:
        kept = None if dry_run else keep
        if not (executor and len(batch.claims) >= executor.minimum_batch):
            return decide_records(stores, _filed(stores, batch, intake, org, dry_run), progress, kept)
        # The workers decide on one lot while the next is filed.
        filing = Filing([None] * len(batch.claims))
        lots = file_in_lots(stores, batch, lots_by_patient(batch.claims, org), filing, intake, "score", org, dry_run)
        bills = ([x for at in lot if (x := filing.records[at]) and batch.claims[at].kind != "void"] for lot in lots)
        pieces = (piece for records in bills for piece in _pieces(stores, records))
        decided = _gathered(_handed_over(executor, pieces), len(batch.claims), progress, kept)
        return [decided[id(record)] for record in _scorable(batch, filing.records, intake)]

    return _by_batch(_starting(executor, readings) if executor else readings, intake, decide_batch)


def remember(stores: Stores, decided: Sequence[Decided]) -> None:
    with stores.database.transaction() if stores.database else nullcontext():
        record_decisions(stores, decided)  # first, so that no stored decision is missing from the trail
        stores.decisions.put(decided)


def as_records(stores: Stores, readings: Iterable[Reading], intake: Intake, org: str) -> Iterator[list[Record]]:
    """What scoring would make of them. Nothing is stored."""
    return _by_batch(readings, intake, lambda batch: _filed(stores, batch, intake, org, dry_run=True))


def _by_batch(readings: Iterable[Reading], intake: Intake, work: Callable[[Batch], list[T]]) -> Iterator[list[T]]:
    usable = False
    for done in filter(None, map(work, batches(readings, intake))):
        usable = True
        yield done
    if intake.rejections and not usable:
        raise NothingDone(intake)


def _filed(stores: Stores, batch: Batch, intake: Intake, org: str, dry_run: bool) -> list[Record]:
    return _scorable(batch, file_batch(stores, batch, intake, "score", org, dry_run)[0], intake)


def _starting(executor: Executor, readings: Iterable[Reading]) -> Iterator[Reading]:
    """The workers get ready while the rest is read."""
    claims = 0
    for reading in readings:
        if (claims := claims + len(reading.claims)) >= executor.minimum_batch:
            executor.start()
        yield reading


def decide_records(
    stores: Stores, records: Sequence[Record], progress: Progress = unreported, keep: Keep | None = None
) -> list[Decided]:
    """In order. The records need not be stored: they count as each other's history all the same."""
    jobs = [(_scorer_if_any(stores, some[0].claim.provider_org_id), some) for some in _pieces(stores, records)]
    with ThreadPoolExecutor(CORES) if len(jobs) > 1 else nullcontext() as pool:
        results = (pool.map if pool else map)(lambda job: _decide(stores, *job), jobs)
        decided = _gathered(results, len(records), progress, keep)
    return [decided[id(record)] for record in records]


def _pieces(stores: Stores, records: Sequence[Record]) -> list[list[Record]]:
    """One model serves each."""
    scopes = by_scope(records, read_settings(stores)).values() if records else ()
    return [some for theirs in scopes for some in by_patient(theirs)]


def _gathered(results: Iterable[list[Decided]], most: int, progress: Progress, keep: Keep | None) -> dict[int, Decided]:
    """By the record's `id`. `keep` is given them in large lots, while the rest are being made.

    Toward the end the lots get smaller, so that little is left to store once the workers have finished.
    """
    decided: dict[int, Decided] = {}
    lot: list[Decided] = []
    left = most
    for done in results:
        decided.update({id(each.record): each for each in done})
        left -= len(done)
        progress("Scoring", 1 - left / most)
        if keep and len(lot := lot + done) >= min(KEPT_AT_ONCE, 3 * left):
            keep(lot)
            lot = []
    if keep and lot:
        keep(lot)
    return decided


def _decide(stores: Stores, scorer: Scorer | None, records: list[Record]) -> list[Decided]:
    history, older = history_in_reach(stores, records)
    checked = check_records(stores, records, history, to_decide=True)
    if scorer is None:
        return _decide_by_edits(stores, records, checked)
    keys = {record.key for record in records}
    resolved = {record.key for record in history if record.key in keys and record.claim.has_outcome}
    decisions, scores = decide(scorer, records, history, checked, older)
    return [
        Decided(record, decision, None if decision.degraded or record.key in resolved else row)
        for record, decision, row in zip(records, decisions, scores.packed())
    ]


def _decide_by_edits(stores: Stores, records: list[Record], checked: list[Checked]) -> list[Decided]:
    settings = read_settings(stores)
    is_rebuilding = scope_of(records[0].claim.provider_org_id, settings) in stores.models.outdated()
    degraded = ("model",) if is_rebuilding else ()
    decisions = decide_by_edits(records, checked, read_track_records(stores), settings, degraded)
    return [Decided(record, decision, None) for record, decision in zip(records, decisions)]


def _handed_over(executor: Executor, pieces: Iterable[list[Record]]) -> Iterator[list[Decided]]:
    """Packed, since pickling them would take longer than deciding."""
    sent, awaited = tee(pieces)
    for answer, records in zip(executor.map(_decide_packed, map(msgpack.encode, sent)), awaited, strict=True):
        decisions, samples = _answers(answer)
        yield list(starmap(Decided, zip(records, decisions.each(), samples, strict=True)))


def _decide_packed(stores: Stores, piece: bytes) -> bytes:
    records = _records(piece)
    decided = _decide(stores, _scorer_if_any(stores, records[0].claim.provider_org_id), records)
    decisions = PackedDecisions.of([each.decision for each in decided])
    return msgpack.encode((decisions, [each.calibration_sample for each in decided]))


def _scorable(batch: Batch, filed: list[Record | None], intake: Intake) -> list[Record]:
    records, voids = [], 0
    for at, (claim, record) in enumerate(zip(batch.claims, filed)):
        if claim.kind == "void":
            voids += 1
        elif claim.kind in ("remittance", "acknowledgment"):
            what = "a remittance" if claim.kind == "remittance" else "an acknowledgment"
            intake.rejections.append(batch.rejection(at, f"this is {what}, not a claim: give it to `learn`"))
        elif record:
            records.append(record)
    if voids:
        intake.warnings.append(f"{voids:,} of the claims were voids, which are not scored.")
    return records
