"""Records in, one row of arrays for each service line out. Training, learning and scoring all start here."""

from collections.abc import Container, Iterable, Sequence
from datetime import date
from functools import lru_cache
from itertools import chain, compress
from math import nan
from operator import attrgetter

import numpy as np
from xxhash import xxh32_intdigest

from precedent.claims.claim import Line, Outcome
from precedent.claims.reasons import REASONS, reason_of
from precedent.claims.record import Record, key_of
from precedent.engine.columns import concatenate
from precedent.engine.features.fields import (
    AT,
    CLAIM,
    CODE,
    COLUMNS,
    NUMBER,
    NUMBERS,
    SLOTS,
    fill_bands,
)
from precedent.engine.features.line_columns import NEVER, OPEN, PAID, Lines, claim_of
from precedent.engine.features.patients import fill_from_history
from precedent.engine.features.unreviewed import is_set_aside
from precedent.engine.table import Array, first_distinct, spans

UNDATED_SPAN = 365

_SLOT_NUMBERS, _SLOTS_BEFORE = np.arange(SLOTS), np.tri(SLOTS, k=-1, dtype=bool)
_cached = lru_cache(maxsize=1 << 16)
_REASON_NUMBERS = {reason: at for at, reason in enumerate(REASONS)}
_OF_RECORD = ("key", "identity", "patient", "received", "voided", "dated")
_whose = attrgetter("payer_id", "plan_type", "region", "provider_org_id", "provider_specialty", "patient_sex")


@_cached
def hash_text(text: str) -> int:
    return (xxh32_intdigest(text.encode(errors="surrogatepass")) or 1) if text else 0


_AUTHORIZED, _NOT_KNOWN = hash_text("yes"), hash_text("not known")


@_cached
def org_key(org: str) -> int:
    """Wider than a field, because it decides who may see a case."""
    return key_of(org)


@_cached
def _word(text: str) -> bytes:
    return hash_text(text).to_bytes(4, "little")


def _together(texts: Iterable[str]) -> int:
    """Not cached, since most sets are met once and would push the codes out."""
    return hash_text.__wrapped__(" ".join(sorted(texts)))


@_cached
def _code(code: str) -> bytes:
    return _word(code) + _word(code[:3]) + _word(code[:2])


@_cached
def _diagnosis(code: str) -> bytes:
    return _word(code) + _word(code[:3]) + _word(code[:1])


@_cached
def _modifiers(modifiers: tuple[str, ...]) -> bytes:
    slots = b"".join(dict.fromkeys(map(_word, modifiers)))[: 4 * SLOTS].ljust(4 * SLOTS, b"\0")
    return _together(modifiers).to_bytes(4, "little") + slots


@_cached
def _of_claim(texts: tuple[str, ...]) -> bytes:
    return b"".join(map(_word, texts))


def outcome_number(outcome: Outcome | None) -> int:
    """A rejection is a failure with a reason, as a denial is."""
    return OPEN if outcome is None else PAID if outcome.status == "paid" else _REASON_NUMBERS[reason_of(outcome)]


def encode(records: Sequence[Record], in_full: Container[int] | None = None) -> Lines:
    """The lines with what their own claims say.

    Records whose keys are not `in_full` get only what a patient's history needs, which is much quicker.
    """
    claims = [record.claim for record in records]
    lines = [line for claim in claims for line in claim.lines]
    sizes = np.array([len(claim.lines) for claim in claims], np.int32)
    claim = np.arange(len(claims)).repeat(sizes)
    position = np.arange(len(claim)) - (sizes.cumsum() - sizes)[claim]
    key, identity, patient, received, voided, dated = (column[claim] for column in _columns(records, _OF_RECORD))

    fields = np.zeros((len(lines), len(COLUMNS)), np.uint32)
    fields[:, AT["code"] : AT["place"]] = _words([_code(line.procedure_code) for line in lines], len(CODE))
    fields[:, AT["payer"]] = np.array([hash_text(each.payer_id) for each in claims], np.uint32)[claim]
    fields[:, AT["provider"]] = [hash_text(line.provider_npi) for line in lines]
    _fill_earlier(fields, position)
    if in_full is None:
        _fill_in_full(fields, records)
    elif in_full:
        full = [record.key in in_full for record in records]
        rows = np.array(full, bool)[claim]
        fields[rows] = _fill_in_full(fields[rows], list(compress(records, full)))

    outcomes = [line.outcome for line in lines]
    undated = (np.bincount(claim, [each is not None for each in outcomes], len(claims)) > 0)[claim] & (dated == 0)
    unreviewed = claim[[at for at, outcome in enumerate(outcomes) if outcome and outcome.reviewed is False]]
    if aside := {at for at in set(unreviewed.tolist()) if is_set_aside(records[at])}:
        outcomes = [None if at in aside and x and x.reviewed is False else x for at, x in zip(claim.tolist(), outcomes)]
    day = _days([each.submitted_date for each in claims], 0)[claim]
    decided = _days([each.adjudicated_date if each else None for each in outcomes], NEVER)
    if undated.any():
        # History with no dates is dealt over a year in a fixed, arbitrary order, so that each claim still learns
        # from the others and never from itself.
        day[undated] -= 1 + key[undated] % UNDATED_SPAN
        decided = np.where(undated & (decided != NEVER), day, decided)
    service = _days([line.service_date for line in lines], 0)
    served = service > 0
    service = np.where(served, service, day)

    billed = np.array([line.billed_cents for line in lines], float) / 100
    units = np.array([1 if line.units is None else line.units for line in lines], float)
    code_in_claim = (claim << 32) | fields[:, AT["code"]]
    ordered = np.sort(code_in_claim)
    numbers = np.zeros((len(claim), len(NUMBERS)), np.float32)
    for name, values in {
        "age": np.array([each.patient_age for each in claims], np.float32)[claim],
        "units": units,
        "billed": billed,
        "price": billed / np.maximum(units, 1),
        "total": np.bincount(claim, billed)[claim],
        "delay": np.where(served, day - service, nan),
        "weekday": np.where(served, (service - 1) % 7, nan),
        "lines": sizes[claim],
        "position": position,
        "repeats": ordered.searchsorted(code_in_claim, "right") - ordered.searchsorted(code_in_claim),
        "dx": [len(line.diagnosis_codes) for line in lines],
    }.items():
        numbers[:, NUMBER[name]] = values
    return Lines(
        key=key,
        lead=position == 0,
        day=day,
        outcome=np.array([outcome_number(each) for each in outcomes], np.int8),
        fields=fields,
        patient=patient,
        decided=decided,
        numbers=numbers,
        denied_before=np.zeros((len(claim), len(REASONS)), np.uint16),
        identity=identity,
        org=np.array([org_key(each.provider_org_id) for each in claims], np.int64)[claim],
        received=received,
        voided=voided > 0,
        service=service,
        billed=np.fmax(billed, 0),
        content=np.bincount(claim, (fields[:, AT["code"]] ^ fields[:, AT["provider"]]) + service * 7919.0)[claim],
    )


def _columns(records: Sequence[Record], names: Sequence[str]) -> Array:
    values = chain.from_iterable(map(attrgetter(*names), records))
    return np.fromiter(values, np.int64, len(records) * len(names)).reshape(-1, len(names)).T


def _days(dates: Iterable[date | None], otherwise: int) -> Array:
    return np.array([day.toordinal() if day else otherwise for day in dates], np.int32)


def _words(packed: Iterable[bytes], width: int) -> Array:
    return np.frombuffer(b"".join(packed), "<u4").reshape(-1, width)


def _fill_earlier(fields: Array, position: Array) -> None:
    """Each code on a claim's first few lines, once, on the lines after it."""
    earlier = fields[:, AT["earlier"] : AT["earlier"] + SLOTS]
    (rows,) = position.nonzero()
    if len(rows):
        place = position[rows, None]
        codes = fields[:, AT["code"]].take(rows[:, None] - place + _SLOT_NUMBERS, mode="clip") * (place > _SLOT_NUMBERS)
        earlier[rows] = codes * ~((codes[:, :, None] == codes[:, None]) & _SLOTS_BEFORE).any(2)


def _fill_in_full(fields: Array, records: Sequence[Record]) -> Array:
    claims = [record.claim for record in records]
    lines, sizes = [line for claim in claims for line in claim.lines], [len(claim.lines) for claim in claims]
    fields[:, : len(CLAIM)] = _words(map(_of_claim, map(_whose, claims)), len(CLAIM)).repeat(sizes, 0)
    fields[:, AT["place"]] = [hash_text(line.place_of_service) for line in lines]
    # An 835 does not repeat the authorization number, so its lines count as neither having nor lacking one.
    fields[:, AT["authorized"]] = [
        _AUTHORIZED if line.prior_auth_number else _NOT_KNOWN if record.from_remittances else 0
        for record in records
        for line in record.claim.lines
    ]
    fields[:, AT["modifiers"] : AT["partner"]] = _words([_modifiers(line.modifiers) for line in lines], 1 + SLOTS)
    _fill_diagnoses(fields, [line.diagnosis_codes for line in lines])
    if len(lines) > len(claims):
        _fill_partners(fields, lines, np.array(sizes))
    return fields


def _fill_diagnoses(fields: Array, listed: list[tuple[str, ...]]) -> None:
    fields[:, AT["diagnoses"]] = list(map(_together, listed))
    rows = np.arange(len(listed)).repeat(list(map(len, listed)))
    _fill_slots(fields, "diagnosis", rows, _words(map(_diagnosis, chain.from_iterable(listed)), 3))
    fields[:, AT["first_diagnosis"] : AT["diagnosis"]] = fields[:, AT["diagnosis"] : AT["modifiers"] : SLOTS]


def _fill_partners(fields: Array, lines: Sequence[Line], sizes: Array) -> None:
    """For each line, the other codes among the claim's costliest, and their families."""
    claim, code = np.arange(len(sizes)).repeat(sizes), fields[:, AT["code"]]
    order = np.arange(len(claim))
    if sizes.max() > SLOTS + 1:
        cents = np.array([line.billed_cents or 0 for line in lines], float)
        order = np.lexsort((-cents * (sizes > SLOTS + 1)[claim], claim))
    chief = order[first_distinct(claim, code[order], SLOTS + 1)[0]]
    counts = np.bincount(claim[chief], minlength=len(sizes))
    starts = counts.cumsum() - counts
    rows, others = np.arange(len(claim)).repeat(counts[claim]), chief[spans(starts[claim], counts[claim])]
    differs = code[rows] != code[others]
    _fill_slots(fields, "partner", rows[differs], fields[others[differs], AT["code"] : AT["section"]])


def _fill_slots(fields: Array, name: str, rows: Array, values: Array) -> None:
    """Each row's first few distinct values. `values` has a column for this field, and one for each that follows it."""
    if len(rows):
        flat = values.T.ravel()
        at, slot = first_distinct((np.arange(values.shape[1])[:, None] * len(fields) + rows).ravel(), flat, SLOTS)
        field, at_row = np.divmod(at, len(rows))
        fields[rows[at_row], AT[name] + SLOTS * field + slot] = flat[at]


def with_history(
    records: Sequence[Record], history: Sequence[Record], older: Lines | None = None
) -> tuple[Lines, Lines]:
    """For scoring: the records' lines, described, and those of their patients' records. Each record is encoded once.

    `older` are the lines of any records that `history` leaves out.
    """
    places, keys = {id(record): at for at, record in enumerate(records)}, {record.key for record in records}
    rest = [record for record in history if id(record) not in places]
    every = encode([*records, *rest], in_full=keys)
    is_past = np.arange(len(records) + len(rest)) >= len(records)
    is_past[[places[id(record)] for record in history if id(record) in places]] = True
    claim = claim_of(every)
    past = every.take(is_past[claim])
    if older:
        past = concatenate([past, older])
    return describe(every.take(slice(claim.searchsorted(len(records)))), past, arrival_order=True), past


def describe(lines: Lines, history: Lines, *, arrival_order: bool) -> Lines:
    """Complete the lines' fields from their patients' other claims.

    Of two claims sent on one day, scoring takes the first to arrive as the original. What is learned must not depend
    on the order of arrival, so there the keys break the tie.
    """
    fill_from_history(lines, history, arrival_order=arrival_order)
    fill_bands(lines.fields, lines.numbers)
    return lines
