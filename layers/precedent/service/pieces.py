"""Cut a batch up for scoring. A patient's claims stay together, so that each history is whole and is read once.

A payer's patients stay together too, since their claims look up the same counts and precedents.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from precedent.claims.claim import Claim
from precedent.claims.record import Record

LINES_AT_ONCE = 3000  # suits the cache
# Claims. The workers wait for the first lot, and each lot rewrites most pages of the log's indexes.
FIRST_LOT, LARGEST_LOT = 5000, 25_000


def lots_by_patient(claims: Sequence[Claim], org: str) -> Iterator[Sequence[int]]:
    """The positions of the claims to file together. It goes by `patient_id` alone, which no alias changes."""
    if not (org or all(claim.provider_org_id for claim in claims)):  # whether these are refused turns on all the rest
        yield range(len(claims))
        return
    patients: dict[str, list[int]] = defaultdict(list)
    for at, claim in enumerate(claims):
        patients[claim.patient_id].append(at)
    lot: list[int] = []
    size = FIRST_LOT
    for positions in sorted(patients.values(), key=lambda positions: claims[positions[0]].payer_id):
        if len(lot) >= size:
            yield sorted(lot)
            lot, size = [], min(2 * size, LARGEST_LOT)
        lot += positions
    yield sorted(lot)


def by_patient(records: list[Record]) -> list[list[Record]]:
    """The records to decide on together, each piece in the order given."""
    lines: dict[int, int] = defaultdict(int)
    by_party: dict[tuple[str, str], list[int]] = defaultdict(list)
    for record in records:
        claim = record.claim
        if record.patient not in lines:
            by_party[claim.payer_id, claim.provider_org_id].append(record.patient)
        lines[record.patient] += len(claim.lines)
    pieces: list[list[Record]] = [[]]
    piece_of, size = {}, 0
    for party in sorted(by_party):
        for patient in by_party[party]:
            if size >= LINES_AT_ONCE:
                pieces.append([])
                size = 0
            piece_of[patient] = pieces[-1]
            size += lines[patient]
    for record in records:
        piece_of[record.patient].append(record)
    return pieces
