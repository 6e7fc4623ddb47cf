"""The lines that are learned from, with what a case shows of each."""

from collections.abc import Mapping, Sequence, Set
from datetime import date
from typing import NamedTuple

import numpy as np
from msgspec.msgpack import Encoder
from xxhash import xxh3_64_intdigest

from precedent.claims.record import Record
from precedent.engine.columns import Columns
from precedent.engine.features.fields import AT, NUMBER
from precedent.engine.features.line_columns import OPEN, Dated, Lines, claim_of
from precedent.engine.features.lines import describe, encode
from precedent.engine.features.unreviewed import is_set_aside
from precedent.engine.table import Array, among


class Named(Columns):
    position: Array  # in its claim
    claim_id: Array
    payer_id: Array
    procedure_code: Array


class HistoryLines(Lines, Named):
    patient_hash: Array
    unreviewed: Array  # whether its claim is set aside as accepted with no review
    from_remittances: Array  # as on its record
    vector: Array  # from an outside embedder; otherwise of no width


class Narrow(Columns):
    """The few small columns that are read for every resolved line at once."""

    key: Array
    org: Array
    day: Array
    outcome: Array
    payer: Array
    code: Array
    family: Array
    authorized: Array


class Resolved(Dated, Named, Narrow):
    plan: Array
    billed: Array
    units: Array
    vector: Array
    mark: Array  # changes when anything that is learned from the line does


class PatientHistory(NamedTuple):
    records: list[Record]  # in the order sent
    hashes: list[int]  # of none of them, of the first, of the first two, and so on

    def settled(self, earlier_hash: int) -> list[Record]:
        """The records whose lines are as they were when the patient had that hash, since only later ones have come."""
        count = self.hashes.index(earlier_hash) if earlier_hash in self.hashes else 0
        settled, later = self.records[:count], self.records[count:]
        on_the_same_day = settled and later and _sent_on(settled[-1]) == _sent_on(later[0])
        return [] if on_the_same_day or not all(record.dated for record in self.records) else settled


def learnable(records: Sequence[Record]) -> HistoryLines:
    """All lines of these records, described. Each patient's records must all be there."""
    lines = encode(records)
    return _named(describe(lines, lines, arrival_order=False), records, patient_hashes(records))


def resolved_after(records: Sequence[Record], settled: Set[int]) -> Resolved:
    """As `resolved(learnable(records))`, less the lines of the records with these keys."""
    wanted = [record for record in records if record.key not in settled and record.claim.has_outcome]
    history = encode(records, in_full=(keys := {record.key for record in wanted}))
    return resolved(_named(describe(history.take(among(history.key, keys)), history, arrival_order=False), wanted, {}))


def _named(lines: Lines, records: Sequence[Record], hashes: Mapping[int, int]) -> HistoryLines:
    claim = claim_of(lines)
    return HistoryLines(
        **vars(lines),
        position=lines.numbers[:, NUMBER["position"]].astype(np.int16),
        claim_id=_text([record.claim.claim_id for record in records])[claim],
        payer_id=_text([record.claim.payer_id for record in records])[claim],
        procedure_code=_text([line.procedure_code for record in records for line in record.claim.lines]),
        patient_hash=np.array([hashes.get(record.patient, 0) for record in records], np.int64)[claim],
        unreviewed=np.array([each.claim.has_outcome and is_set_aside(each) for each in records], bool)[claim],
        from_remittances=np.array([each.from_remittances for each in records], bool)[claim],
        vector=np.empty((lines.size, 0), np.int8),
    )


def patient_hashes(records: Sequence[Record]) -> dict[int, int]:
    """For each patient with an outcome, a hash of all that their resolved lines depend on."""
    return {patient: hashes[-1] for patient, (_, hashes) in patient_histories(records).items()}


def patient_histories(records: Sequence[Record]) -> dict[int, PatientHistory]:
    """For each patient with an outcome. A claim sent after their last resolved one bears on none, and is left out."""
    latest: dict[int, date] = {}
    for record in records:
        if record.claim.has_outcome:
            day = (record.claim.submitted_date if record.dated else None) or date.max
            latest[record.patient] = max(day, latest.get(record.patient, day))
    histories, packed = {patient: PatientHistory([], [0]) for patient in latest}, Encoder().encode
    for record in sorted(records, key=_sent_on):
        if record.patient in latest and _sent_on(record) <= latest[record.patient]:
            theirs, hashes = histories[record.patient]
            facts = (record.key, record.identity, record.dated, record.voided, record.claim)
            theirs.append(record)
            hashes.append(hashes[-1] ^ xxh3_64_intdigest(packed(facts)) >> 1)
    return histories


def _sent_on(record: Record) -> date:
    return record.claim.submitted_date or date.min


def resolved(lines: HistoryLines) -> Resolved:
    fields = lines.fields
    mixers = np.random.Generator(np.random.PCG64(0)).bit_generator.random_raw(fields.shape[1]) | np.uint64(1)
    mark = np.einsum("lf,f->l", fields, mixers).view(np.int64)
    for column in (lines.key, lines.position, lines.day, lines.decided, lines.outcome, lines.billed * 100):
        mark = (mark ^ (mark >> 31) ^ column.astype(np.int64)) * 0x2545F4914F6CDD1D
    return Resolved(
        **vars(Dated.of(lines)),
        **vars(Named.of(lines)),
        org=lines.org,
        payer=fields[:, AT["payer"]],
        plan=fields[:, AT["plan"]],
        code=fields[:, AT["code"]],
        family=fields[:, AT["family"]],
        authorized=fields[:, AT["authorized"]] != 0,
        billed=lines.billed,
        units=lines.numbers[:, NUMBER["units"]],
        vector=lines.vector,
        mark=mark,
    ).take(lines.outcome != OPEN)


def _text(values: list[str]) -> Array:
    return np.array([value.encode(errors="replace") for value in values], "S")
