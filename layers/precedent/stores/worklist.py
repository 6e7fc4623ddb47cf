"""The claims that are waiting for a biller. Items are derived from the log: what people did with them is in `work`."""

from collections.abc import Collection, Iterator, Sequence
from datetime import date
from typing import Literal, Protocol

from msgspec import Struct

from precedent.claims.claim import Outcome
from precedent.claims.reasons import REASONS

Rank = tuple[int, int]  # an item's cents and identity
# Denials queue by reason, not by team, so teams and the odds of an appeal can change with no item rewritten.
# NO_RESPONSE holds every claim that was sent and has no answer. It is shown once its payer's usual time has passed.
BEFORE, REJECTED, NO_RESPONSE, UNDERPAID = "before", "rejected", "no_response", "underpaid"
AT_ONCE = 5000  # items
QUEUES = (BEFORE, REJECTED, NO_RESPONSE, *REASONS, UNDERPAID)
_UNFILED = frozenset({BEFORE, REJECTED, NO_RESPONSE})
Cause = Literal["below_contract", "below_normal", "downcoded", "paid_nothing", "short_payment"]


class ShortLine(Struct, omit_defaults=True, frozen=True, gc=False):
    """A paid line that fell short. Amounts are cents, and `normal` is what should have been allowed."""

    position: int  # in its claim
    code: str
    allowed: int
    normal: int
    low: int  # the normal amount's P10
    high: int  # and its P90
    compared: int  # the organization's other paid lines of this payer and code
    cause: Cause = "below_normal"
    basis: Literal["history", "contract", "medicare", "remittance"] = "history"  # of `normal`
    paid_as: str = ""  # the lower code that the payer priced
    unpaid: int = 0  # allowed, and neither paid nor left to the patient

    @property
    def cents(self) -> int:
        return self.normal - self.allowed + self.unpaid


class Item(Struct, omit_defaults=True, frozen=True, gc=False):
    """It is named by `patient` and `identity`."""

    patient: int
    identity: int  # the claim's, before submission; its other items each have one of their own
    key: int  # the version that needs the work
    org: str  # may be ""
    queue: str
    cents: int  # at stake, from 0 to 2**63 - 1
    claim_id: str
    payer_id: str
    codes: str  # the procedure codes at stake, with spaces between
    reason: str
    status: str  # the recommendation; "denied" or "taken_back"; or else the same as `queue`
    since: date  # the day of the answer, or of the submission that has none; before submission, of the service
    charge_cents: int | None = None  # its part of the episode's open balance, where that is not `cents`
    short_lines: tuple[ShortLine, ...] = ()
    episode_keys: tuple[int, ...] = ()  # where to look for people's work on it
    marks: tuple[int, ...] = ()  # what a person who sees it has seen: see `work.Seen`
    service_date: date | None = None
    plan_type: str = ""
    outcomes: tuple[Outcome, ...] = ()  # one for each set of codes, most money first
    taken_back_cents: int = 0
    payer_name: str = ""
    organization_name: str = ""
    patient_name: str = ""
    # Release 0.2.0 stored these here. Only `migrations.work` reads them.
    assignee: str = ""
    done: bool = False

    @property
    def open_cents(self) -> int:
        return self.cents if self.charge_cents is None else self.charge_cents

    @property
    def work_keys(self) -> tuple[int, ...]:
        return self.episode_keys or (self.key,)

    @property
    def is_to_file(self) -> bool:
        """Or else to appeal. A claim that the payer could not process (MA130) has no appeal, and is filed again."""
        return self.queue in _UNFILED or bool(self.outcomes and "MA130" in self.outcomes[0].remark_codes)

    @property
    def limit_starts(self) -> date:
        """The day from which its time to file, or to appeal, runs."""
        return (self.service_date or self.since) if self.is_to_file else self.since


class Narrowing(Struct, frozen=True, kw_only=True):
    """Which items a reader has use for. A store may leave the others out, or it may not."""

    payer_id: str = ""
    worked: bool = False  # those that someone has done anything with
    limit_starts: tuple[tuple[int, int], ...] = ()  # those whose limit starts in one of these ranges of ordinals


EVERY_ITEM = Narrowing()


class Worklist(Protocol):
    def of_patients(self, patients: Collection[int]) -> list[Item]:
        """Read fresh."""

    def of_claims(self, claims: Collection[tuple[int, int]]) -> list[Item]:
        """By patient and identity, read fresh."""

    def change(self, put: Sequence[Item], remove: Sequence[Item] = ()) -> None:
        """No item is named twice in one call. To forget patients, remove what `of_patients` gives."""

    def ranked(self, org: str, queue: str, after: Rank | None, limit: int, only: Narrowing = EVERY_ITEM) -> list[Item]:
        """Most cents first, then lowest identity, from just past `after`, which need not be any item's rank.

        Fewer than `limit` means that there are no more. It may lag a moment behind `change`.
        """


def queued(
    worklist: Worklist,
    org: str,
    queue: str,
    after: Rank | None = None,
    size: int = AT_ONCE,
    only: Narrowing = EVERY_ITEM,
) -> Iterator[Item]:
    """The whole of one queue, in order, read `size` at first and then in ever larger pieces."""
    while True:
        yield from (items := worklist.ranked(org, queue, after, size, only))
        if len(items) < size:
            return
        after, size = (items[-1].cents, items[-1].identity), min(size * 8, AT_ONCE)
