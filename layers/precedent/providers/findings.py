"""A scan's results. They are stored as arrays, and a provider's finding is made from them when it is asked for."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, datetime, timedelta

import msgspec
import numpy as np
from msgspec import Struct, field

from precedent.claims.problems import PrecedentError
from precedent.claims.specialties import specialty_name

FORMAT = 1
# What a rule records for each provider. `fired` is NaN where it was not evaluated.
FIGURES = (
    *("fired", "value", "adjusted", "limit", "count", "base"),
    *("median", "peers", "local", "year", "day", "other", "standing"),
)
SIGNALS = ("surprise", "graph", "forest", "repetition")
SURPRISING = 2  # times as common at large as in the specialty
REPEATING = 1.5  # times the usual services per patient
MOVED = 1.25  # a figure that grows or falls by this factor is new evidence
_NOTABLE = {"surprise": SURPRISING, "repetition": REPEATING}
_TOO_FEW = "it has no specialty, too few peers, or no such services"
_NOT_EVALUATED = {
    "excluded": "it is on the exclusion list, and the input does not show whether the services fell under it",
    "volume_spike": "it did not bill for half of two years in a row",
    "impossible_day": "it has no timed services with a date and a patient",
    "shared_patients": "its claims name no patients, or no other provider in its organization",
}


class Check(Struct, omit_defaults=True):
    """One rule's evidence. docs/reference/providers.md says what `value`, `count` and `base` are for each."""

    rule: str
    fired: bool
    value: float
    adjusted: float  # shrunk toward the peers; this is what is held against the limit
    limit: float
    count: float
    base: float
    peer_median: float | None = None
    peers: int | None = None
    peers_in_state: bool = False
    year: int | None = None
    day: date | None = None
    other_npi: str | None = None


class Code(Struct):
    code: str
    services: float
    billed_by_own: float  # the share of the specialty's other providers who bill it
    billed_by_resembled: float


class Neighbor(Struct):
    npi: str | None  # None in another organization
    specialty: str
    similarity: float


class Finding(Struct):
    npi: str
    specialty: str
    anomaly_score: float
    resembles: str | None
    rules: list[str]  # those that fired
    provider_org_id: str
    rank: int  # among its organization's providers
    services: float
    labeled: str | None = field(name="labelled")  # the specialty in the input, where NPPES corrected it
    codes: list[Code]
    checks: list[Check]
    not_evaluated: dict[str, str]
    signals: dict[str, float]
    name: str | None = None  # as its claims give it


class Head(Struct):
    format: int
    source: str  # "claims" or "files"
    org: str
    scanned_at: datetime
    specialties: list[str]
    codes: list[str]
    rules: dict[str, str]  # for each, why the input could not support it, or ""


@dataclass
class Scan:
    """One organization's providers, most unusual first. It holds no identifier from any other."""

    head: Head
    arrays: dict[str, np.ndarray]

    def __len__(self) -> int:
        return len(self.arrays["score"])

    def parts(self) -> tuple[bytes, dict[str, np.ndarray]]:
        return msgspec.json.encode(self.head), self.arrays

    @classmethod
    def from_parts(cls, head: bytes, arrays: dict[str, np.ndarray]) -> "Scan":
        if msgspec.json.decode(head)["format"] > FORMAT:
            raise PrecedentError("The providers were scanned by a newer version of Precedent. Upgrade it.")
        return cls(msgspec.json.decode(head, type=Head), arrays)

    def fired(self, rule: str) -> np.ndarray:
        return self.arrays[rule][:, 0] == 1 if self.head.rules.get(rule) == "" else np.zeros(len(self), bool)

    def matching(self, text: str) -> np.ndarray:
        """Providers with each of its words in their name, NPI or specialty."""
        found = np.ones(len(self), bool)
        specialties = [f"{label} {specialty_name(label)}".lower() for label in self.head.specialties]
        for word in text.lower().split():
            here = np.strings.startswith(self.arrays["npi"], word.encode(errors="replace"))
            here |= np.array([word in x for x in specialties])[self.arrays["specialty"]]
            if "name" in self.arrays:
                here |= np.strings.find(np.strings.lower(self.arrays["name"]), word) >= 0
            found &= here
        return found

    def finding(self, at: int) -> Finding:
        return next(self.findings(at, at + 1))

    def findings(self, start: int = 0, stop: int | None = None, *, passed: bool = True) -> Iterator[Finding]:
        """Without `passed`, `checks` holds only the rules that fired."""
        head, stop = self.head, len(self) if stop is None else stop
        for first in range(start, stop, 10_000):
            part = {name: array[first : min(first + 10_000, stop)] for name, array in self.arrays.items()}
            states = {rule: part[rule][:, 0].tolist() for rule, lack in head.rules.items() if not lack}
            columns = [part[name].tolist() for name in ("npi", "specialty", "labelled", "resembles", "services")]
            columns += [part[name].astype(float).round(4).tolist() for name in ("score", "signals")]
            names = part["name"].tolist() if "name" in part else [""] * len(part["npi"])
            for at, (npi, specialty, labeled, resembles, services, score, signals) in enumerate(zip(*columns)):
                checks, lacking = [], {}
                for rule, lack in head.rules.items():
                    state = None if lack else states[rule][at]
                    if state == 1 or (state == 0 and passed):
                        checks.append(self._check(rule, part[rule][at]))
                    elif state != 0:
                        lacking[rule] = lack or _NOT_EVALUATED.get(rule, _TOO_FEW)
                codes = zip(part["codes"][at].tolist(), part["code_figures"][at]) if resembles else ()
                yield Finding(
                    npi=npi.decode(),
                    name=names[at] or None,
                    specialty=head.specialties[specialty],
                    anomaly_score=score,
                    resembles=head.specialties[resembles] if resembles else None,
                    rules=[check.rule for check in checks if check.fired],
                    provider_org_id=head.org,
                    rank=first + at + 1,
                    services=round(services, 1),
                    labeled=head.specialties[labeled] if labeled != specialty else None,
                    codes=[Code(head.codes[code], *_rounded(figures)) for code, figures in codes if code >= 0],
                    checks=checks,
                    not_evaluated=lacking,
                    signals=dict(zip(SIGNALS, signals)),
                )

    def neighbors(self, at: int) -> list[Neighbor]:
        columns = (self.arrays[f"neighbour{name}"][at].tolist() for name in ("s", "_specialty", "_similarity"))
        return [
            Neighbor(self._npi(row), self.head.specialties[specialty], round(similarity, 2 if row >= 0 else 1))
            for row, specialty, similarity in zip(*columns)
            if similarity > 0
        ]

    def _npi(self, row: int) -> str | None:
        return self.arrays["npi"][row].decode() if row >= 0 else None

    def _check(self, rule: str, figures: np.ndarray) -> Check:
        fired, value, adjusted, limit, count, base, median, peers, local, year, day, other, _ = _rounded(figures)
        return Check(
            *(rule, fired == 1, value, adjusted, limit, count, base),
            peer_median=median if peers > 0 else None,
            peers=int(peers) if peers > 0 else None,
            peers_in_state=local == 1,
            year=int(year) if year > 0 else None,
            day=date(1970, 1, 1) + timedelta(day) if day == day else None,
            other_npi=self._npi(int(other)) if other >= 0 and count else None,
        )


def _rounded(figures: np.ndarray) -> list[float]:
    return [round(figure, 4 if figure < 100 else 1) for figure in figures.tolist()]


def masked(npi: str) -> str:
    return f"{npi[:4]}****{npi[8:]}" if len(npi) == 10 else "****"


def evidence_of(finding: Finding) -> dict[str, float]:
    """What a review was a review of."""
    evidence = {f"{check.rule} {check.year or check.day}": check.value for check in finding.checks if check.fired}
    if finding.resembles:
        evidence[f"resembles {finding.resembles}"] = finding.signals["surprise"]
    return evidence | {name: max(finding.signals[name], low) for name, low in _NOTABLE.items()}


def has_changed(reviewed: dict[str, float], now: dict[str, float]) -> bool:
    """Something is new, or has moved by a quarter. Figures drift with every claim, and that alone reopens nothing."""
    return any(
        name not in reviewed or not 1 / MOVED <= figure / reviewed[name] <= MOVED for name, figure in now.items()
    )
