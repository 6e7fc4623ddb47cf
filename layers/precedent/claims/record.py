"""One version of a claim, as the log has put it together from everything it was told."""

import re
from datetime import date
from functools import lru_cache
from typing import Literal

from msgspec import Struct
from xxhash import xxh3_64_intdigest

from precedent.claims.claim import Claim, Outcome, Status

_WORD = re.compile(r"\w\w+")
# What people type where a member id is required and they have none.
_PLACEHOLDER = re.compile(
    r"[\W0]*|9{6,}|1{6,}|X{3,}|N\W?A|NAN|NIL|NO\W?ID|NONE|NULL|UNK|UNKNOWN|MISSING|PENDING|TBD|TEMP|TEST"
    r"|SELF(\W?PAY)?|CASH|UNINSURED|NOT\W?(AVAILABLE|GIVEN|PROVIDED)|NEWBORN|ANONYMOUS|REDACTED",
    re.IGNORECASE,
)


class Answer(Struct, omit_defaults=True, frozen=True, gc=False):
    """One remittance, acknowledgment or recoupment that joined a version. Its codes are on the version's lines."""

    day: date
    kind: Literal["remittance", "acknowledgment", "recoupment"]
    status: Status = ""  # of the whole claim; "" on an acceptance or a recoupment
    paid_cents: int = 0  # below zero for money taken back
    payer_claim_number: str = ""
    trace_number: str = ""  # of the check or transfer
    as_secondary: bool = False


class Record(Struct, omit_defaults=True, frozen=True, gc=False):
    """Keys are 63-bit hashes, so that they fit an SQLite integer and a NumPy int64 alike."""

    key: int  # this version: the claim's identity and its submission date
    identity: int  # shared by every version of the claim
    patient: int  # see `patient_key`
    # As billed, with `submitted_date` always set. A line's `outcome` is its *first* adjudication, paid or denied and
    # always dated, or None while there is none. The claim's own `outcome` is None: it has been given to the lines.
    claim: Claim
    current: tuple[Outcome | None, ...] | None = None  # by line, where it is not the first adjudication
    received: int = 0  # order of first arrival, which tells the earlier of two claims sent on one day
    dated: bool = True  # False when the source gave no date at all, so that `submitted_date` is only a stand-in
    superseded: bool = False  # a later version or a replacement exists
    voided: bool = False
    payer_numbers: tuple[str, ...] = ()  # what the payer called it in its answers (CLP07, REF*1K)
    sent: bool = False  # it came as history or has been answered; False while it has only been scored
    from_remittances: bool = False  # its claim has not been seen, so it holds only what the payer's 835s repeat
    answers: tuple[Answer, ...] = ()  # oldest first; outcomes that came on the claim itself are not listed
    reversals: tuple[Outcome | None, ...] = ()  # by line, the reversal that left it with no outcome, if any did
    other_keys: tuple[int, ...] = ()  # what `key` may have been before all of its facts had arrived

    @property
    def current_outcomes(self) -> tuple[Outcome | None, ...]:
        return tuple([line.outcome for line in self.claim.lines]) if self.current is None else self.current


def key_of(*parts: str) -> int:
    return xxh3_64_intdigest("\x1f".join(parts).encode(errors="surrogatepass")) >> 1


def names_one_person(patient_id: str) -> bool:
    return not _PLACEHOLDER.fullmatch(patient_id)


def patient_key(claim: Claim, identity: int) -> int:
    """A patient within one organization. A claim that names no one person shares its history with no other."""
    return key_of(claim.provider_org_id, claim.patient_id) if names_one_person(claim.patient_id) else identity


def name_key(claim: Claim) -> int:
    """A patient within one organization, whatever the member id; 0 if the claim gives no full name.

    Sources differ in the order of a name's parts, and in whether they give an initial.
    """
    return name_key_of(claim.provider_org_id, claim.patient_name) if claim.patient_name else 0


@lru_cache(maxsize=1024)  # one claim's is asked for many times in a row
def name_key_of(org: str, name: str) -> int:
    words = sorted(_WORD.findall(name.upper()))
    return key_of("name", org, *words) if len(words) > 1 else 0
