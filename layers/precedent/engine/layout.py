"""What derived state was built with. Its arrays hold fields and reasons by position, so only the same layout reads it.

There are no converters: state in another layout is built again from the log.
"""

import msgspec
from msgspec import Struct
from xxhash import xxh3_64_hexdigest

from precedent.claims.codes.descriptions import descriptions
from precedent.claims.problems import PrecedentError
from precedent.claims.reasons import NAMED_CARCS, REASONS
from precedent.engine.features.fields import BANDS, COLUMNS, NUMBERS
from precedent.engine.rules.facts import NAMED

FORMAT = 6  # raise it when a stored array gains a column, or a stored value changes its meaning


class Outdated(PrecedentError):
    """A model was built with other fields or reasons than this release has."""


class Layout(Struct, frozen=True):
    format: int
    fields: tuple[str, ...]
    numbers: tuple[str, ...]
    reasons: tuple[str, ...]
    meanings: str  # a digest of the bands' edges, and of which codes stand for each reason

    @property
    def digest(self) -> str:
        return _digest(self)


class _Versioned(Struct):
    format: int


def _digest(value: object) -> str:
    return xxh3_64_hexdigest(msgspec.json.encode(value, order="deterministic"))


_REFINING = [{code: each.reason for code, each in descriptions(kind).items()} for kind in ("remarks", "statuses")]
LAYOUT = Layout(FORMAT, (*COLUMNS, *NAMED), NUMBERS, REASONS, _digest((BANDS, NAMED_CARCS, _REFINING)))
DIGEST = LAYOUT.digest


def check_format(text: bytes, latest: int) -> None:
    found = msgspec.json.decode(text, type=_Versioned).format
    if found > latest:
        raise PrecedentError(f"The model is in format {found}, and this Precedent reads up to {latest}. Upgrade it.")
