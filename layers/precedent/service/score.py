"""Decide on claims, and remember them and their decisions."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

from msgspec import msgpack

from precedent.claims.problems import PrecedentError
from precedent.claims.readers.reading import Reading
from precedent.claims.record import Record
from precedent.edits.finding import Checked
from precedent.engine.deciding import decide
from precedent.engine.edits_only import decide_by_edits
from precedent.engine.progress import Progress, unreported
from precedent.engine.scoring import Scorer
from precedent.engine.shards import CORES
from precedent.service.checking import check_records, history_for
from precedent.service.costs.model_store import estimator_for
from precedent.service.executor import Executor
from precedent.service.intake import Batch, Intake, NothingDone, batches, file_batch
from precedent.service.privacy.audit import record_decisions
from precedent.service.settings import by_scope, read_settings, scope_of
from precedent.service.track_records import read_track_records
from precedent.service.verdicts import verdicts_in_force
from precedent.stores.decisions import Decided, PackedDecision
from precedent.stores.interface import Stores

LINES_AT_ONCE, KEPT_AT_ONCE = 2000, 25_000
_records = msgpack.Decoder(list[Record]).decode
_answers = msgpack.Decoder(list[tuple[PackedDecision, bytes | None]]).decode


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
    on_stored: Callable[[list[Decided]], None] = lambda decided: None,
) -> Iterator[list[Decided]]:
    """Batches of decisions, in the order of the input. `intake` gathers what was left out.

    `on_stored` is given each lot of decisions once it is stored, while the rest are being made.
    """

    def keep(decided: list[Decided]) -> None:
        remember(stores, decided)
        on_stored(decided)

    for records in to_score(stores, readings, intake, org, dry_run, executor):
        yield decide_records(stores, records, progress, executor, None if dry_run else keep)


def remember(stores: Stores, decided: Sequence[Decided]) -> None:
    record_decisions(stores, decided)  # first, so that no stored decision is missing from the trail
    stores.decisions.put(decided)


def to_score(
    stores: Stores,
    readings: Iterable[Reading],
    intake: Intake,
    org: str,
    dry_run: bool,
    executor: Executor | None = None,
) -> Iterator[list[Record]]:
    usable = False
    for batch in batches(readings, intake):
        if executor and len(batch.claims) >= executor.minimum_batch:
            executor.start()
        filed, _ = file_batch(stores, batch, intake, "score", org, dry_run)
        if records := _scorable(batch, filed, intake):
            usable = True
            yield records
    if intake.rejections and not usable:
        raise NothingDone(intake)


def decide_records(
    stores: Stores,
    records: Sequence[Record],
    progress: Progress = unreported,
    executor: Executor | None = None,
    keep: Callable[[list[Decided]], None] | None = None,
) -> list[Decided]:
    """In order. The records need not be stored: they count as each other's history all the same.

    `keep` is given the decisions in large lots, while the rest are being made. Toward the end the lots get smaller, so
    that little is left to store once the workers have finished.
    """
    scopes = by_scope(records, read_settings(stores)).values() if records else ()
    decided: dict[int, Decided] = {}
    lot: list[Decided] = []
    left = len(records)
    with ThreadPoolExecutor(CORES) as pool:
        results: Iterable[list[Decided]]
        if executor and len(records) >= executor.minimum_batch:
            results = _handed_over(executor, [some for theirs in scopes for some in by_patient(theirs)])
        else:
            scorers = [_scorer_if_any(stores, theirs[0].claim.provider_org_id) for theirs in scopes]
            jobs = [(scorer, some) for scorer, theirs in zip(scorers, scopes) for some in by_patient(theirs)]
            results = (pool.map if len(jobs) > 1 else map)(lambda job: _decide(stores, *job), jobs)
        for done in results:
            decided.update({id(each.record): each for each in done})
            left -= len(done)
            progress("Scoring", 1 - left / len(records))
            if keep and len(lot := lot + done) >= min(KEPT_AT_ONCE, left):
                keep(lot)
                lot = []
    return [decided[id(record)] for record in records]


def _decide(stores: Stores, scorer: Scorer | None, records: list[Record]) -> list[Decided]:
    history = history_for(stores, records)
    checked = check_records(stores, records, history, with_fixes=True)
    if scorer is None:
        return _decide_by_edits(stores, records, checked)
    keys = {record.key for record in records}
    resolved = {record.key for record in history if record.key in keys and record.claim.has_outcome}
    decisions, scores = decide(scorer, records, history, checked)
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


def _handed_over(executor: Executor, pieces: list[list[Record]]) -> Iterator[list[Decided]]:
    """Packed, since pickling them would take longer than deciding."""
    for records, answer in zip(pieces, executor.map(_decide_packed, list(map(msgpack.encode, pieces))), strict=True):
        yield [Decided(record, *each) for record, each in zip(records, _answers(answer), strict=True)]


def _decide_packed(stores: Stores, piece: bytes) -> bytes:
    return msgpack.encode(
        [
            (PackedDecision.of(each.decision), each.calibration_sample)
            for each in decide_records(stores, _records(piece))
        ]
    )


def by_patient(records: list[Record]) -> Iterator[list[Record]]:
    """Pieces of a size that suits the cache. A patient's claims stay together, so each history is read once.

    A payer's patients stay together too, since their claims look up the same counts and precedents.
    """
    place = {x.patient: (x.claim.payer_id, x.claim.provider_org_id, x.patient) for x in records}
    piece: list[Record] = []
    lines = 0
    for record in sorted(records, key=lambda record: place[record.patient]):
        if lines >= LINES_AT_ONCE and record.patient != piece[-1].patient:
            yield piece
            piece, lines = [], 0
        piece.append(record)
        lines += len(record.claim.lines)
    yield piece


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
