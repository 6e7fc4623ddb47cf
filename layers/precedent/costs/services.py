"""Service lines as arrays: what is known of each before it is paid, and nothing that the payer said."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import lru_cache
from math import nan
from struct import Struct
from typing import Self

import numpy as np
from xxhash import xxh3_64_intdigest

from precedent.claims.claim import Claim
from precedent.engine.columns import Columns
from precedent.engine.table import Array

FIELDS = (
    *("org", "payer", "plan", "specialty", "region"),
    *("code", "stem", "family", "chapter"),
    *("place", "setting", "modifiers", "month", "lesser"),
)
AT = {name: at for at, name in enumerate(FIELDS)}
Group = tuple[str, ...]  # of FIELDS

# Where Medicare pays its facility rate (Claims Processing Manual, chapter 12). "F" is the CMS files' own mark.
FACILITIES = frozenset(
    {"F", "02", "19", "21", "22", "23", "24", "26", "31", "34", "41", "42", "51", "52", "53", "56", "61"}
)
_numbers = Struct("=3d")


class Services(Columns):
    fields: Array  # line × FIELDS, as hashes; 0 where the claim does not say
    billed: Array  # dollars; NaN where it does not say
    units: Array
    day: Array  # of service, as an ordinal; 0 where it does not say

    def uncharged(self) -> Self:
        return replace(self, billed=np.full(self.size, np.nan))


class Paid(Services):
    allowed: Array  # dollars
    patient: Array  # NaN where it is not known


def hashed(text: str) -> int:
    return xxh3_64_intdigest(text.encode(errors="surrogatepass")) if text else 0


@lru_cache(maxsize=1 << 16)
def _packed(*texts: str) -> bytes:
    return b"".join([hashed(text).to_bytes(8, "little") for text in texts])


def code_levels(code: str) -> tuple[str, str, str, str]:
    """A code and its ever wider families. A last letter marks a series of its own, as in 0001A or 0037U."""
    series = code[-1:] if code[-1:].isalpha() else ""
    return code, code[: 4 - len(series)] + series, code[: 3 - len(series)] + series, series.lower() or code[:2]


def setting_of(place: str) -> str:
    return place and ("F" if place in FACILITIES else "O")


@lru_cache(maxsize=1 << 16)
def _service(code: str, place: str, modifiers: tuple[str, ...]) -> bytes:
    return _packed(*code_levels(code), place, setting_of(place), " ".join(sorted(modifiers)))


_SMALL = [number.to_bytes(8, "little") for number in range(13)]


def encode(claims: Iterable[Claim]) -> Services:
    """A row for each line."""
    fields: list[bytes] = []
    numbers = []
    for claim in claims:
        whose = _packed(claim.provider_org_id, claim.payer_id, claim.plan_type, claim.provider_specialty, claim.region)
        # Payers cut the rate of a procedure that is done beside a costlier one.
        highest = max([line.billed_cents or 0 for line in claim.lines]) if len(claim.lines) > 1 else 0
        for line in claim.lines:
            day, cents, units = line.service_date or claim.submitted_date, line.billed_cents or 0, line.units or 0
            service = _service(line.procedure_code, line.place_of_service, line.modifiers)
            fields += (whose, service, _SMALL[day.month if day else 0], _SMALL[cents < highest])
            numbers.append(
                _numbers.pack(
                    cents / 100 if cents > 0 else nan, units if units > 0 else 1, day.toordinal() if day else 0
                )
            )
    billed, counts, days = np.frombuffer(b"".join(numbers)).reshape(-1, 3).T
    matrix = np.frombuffer(b"".join(fields), "<u8").reshape(-1, len(FIELDS))
    return Services(fields=matrix, billed=billed, units=counts, day=days)


def as_dates(days: Array) -> Array:
    return np.datetime64("0000-12-31") + days.astype(np.int64)


class Keys:
    """One number for each group's values on a line. A group's keys sort together, in the order of the groups."""

    def __init__(self, groups: Sequence[Group]) -> None:
        weights = [[hashed(f"weight {name}") | 1 if name in group else 0 for name in FIELDS] for group in groups]
        self._weights = np.array(weights, np.uint64)
        self._marks = np.arange(len(groups), dtype=np.uint64)[:, None] << np.uint64(58)

    def of(self, fields: Array, groups: slice = slice(None)) -> Array:
        """Group × line."""
        return (self._weights[groups] @ fields.T) >> np.uint64(6) | self._marks[groups]

    def one(self, fields: Array, group: int) -> Array:
        return self.of(fields, slice(group, group + 1))[0]


def with_own(groups: Sequence[Group]) -> list[Group]:
    """The groups over all organizations, and then each within one."""
    return [*groups, *(("org", *group) for group in groups)]
