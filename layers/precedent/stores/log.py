"""The outcome log: every claim and remittance that we were given, and the records that follow from them."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import AbstractContextManager
from datetime import date
from typing import Protocol

from precedent.claims.claim import Claim
from precedent.claims.record import Record
from precedent.ledger.aliasing import Party
from precedent.ledger.facts import LedgerRow
from precedent.ledger.intake import Filing, Purpose
from precedent.ledger.records import Rules
from precedent.ledger.state import LedgerState
from precedent.ledger.withdrawal import Withdrawn

__all__ = ["Filing", "OutcomeLog", "Purpose"]

SHARD_CLAIMS = 25_000


class OutcomeLog(Protocol):
    def add(
        self,
        claims: Sequence[Claim],
        purpose: Purpose,
        today: date,
        *,
        dry_run: bool = False,
        org: str = "",
        receipts: Sequence[int] = (),
    ) -> Filing:
        """Store claims, outcomes and remittances. The records are the same whatever the order and the repeats.

        When scoring, outcomes on the claims are left out. A dry run gives the same answer and stores nothing.
        Each record that scoring returns holds the claim as it was just given, even where the log keeps other content
        for that version. An answer given for scoring is passed over: no record, and no rejection.

        Claims with no organization take `org`, and an outcome then lands only within `org` or the organization that
        it names. `receipts` gives, for each claim, the file that it came in, by which it can be withdrawn.
        """

    def remembering(self) -> AbstractContextManager[None]:
        """For a caller that will change what it adds. Meanwhile that may be kept in memory, to spare reading it."""

    def of_patients(
        self, patients: Collection[int], *, leaving_out: Collection[Record] = (), not_received: Collection[int] = ()
    ) -> list[Record]:
        """Every record, resolved or not, of these patients, read fresh; less those with the keys of `leaving_out`,
        and those whose `received` is among `not_received`.
        """

    def past_lines(self, patients: Collection[int]) -> bytes:
        """The lines of those of these patients' claims that the log keeps packed: see `features.past_lines`."""

    def pack_past_lines(self) -> None:
        """Make those that are missing, as after an upgrade. It is safe to cut off and to repeat."""

    def related(self, records: Sequence[Record]) -> list[Record]:
        """Other patient ids' records that share a claim number or a patient's name with these. It may give extra."""

    def with_links(self, links: Collection[int]) -> list[Record]:
        """The records that have any of these: see `ledger.links`."""

    def touch(self, patients: Collection[int]) -> None:
        """Count these patients as changed, so that whatever follows the log looks at them again."""

    def find(self, claim_id: str, org: str | None = None) -> list[Record]:
        """Every version of every claim with this number, oldest first; within one organization if it is given."""

    def records(self) -> Iterator[Record]:
        """Everything, in no set order."""

    def keys_and_numbers(self) -> tuple[Sequence[int], Sequence[int]]:
        """Every record's key, and the `number_key` of each. The numbers may repeat, and include those of what waits."""

    def shard_count(self) -> int:
        """Into how many shards to cut the log, for each to hold about SHARD_CLAIMS records. At least 1."""

    def shard(self, number: int, count: int) -> list[Record]:
        """One of `count` parts that together are everything. All of a patient's records are in the same one."""

    def part(self, number: int, count: int) -> list[Record]:
        """As `shard`, but a patient's records may be in several. It is quicker to read, and so are its decisions."""

    def position(self) -> int:
        """A mark that `changed_since` can later be given. Take it before reading."""

    def changed_since(self, position: int, *, answered_only: bool = False) -> set[int]:
        """The patients who gained, lost or had a change in a record after that mark. It may name extra ones.

        With `answered_only` it may leave out those who only gained claims that were scored, and are dated after every
        claim that had been sent. Such a claim bears on no outcome and on no balance.
        """

    def billed_since(self, position: int, payer_ids: Collection[str]) -> set[int]:
        """The patients who have had a claim to one of these payers stored with no outcome. It may name extra ones."""

    def get(self, keys: Collection[int]) -> list[Record]:
        """The records with these keys, in that order, less those that no longer exist."""

    def waiting(self) -> list[LedgerRow]:
        """The answers and voids that have joined no claim, each with its cause."""

    def ledger_state(self) -> LedgerState:
        """The aliases in force, among other things. Records already carry the ids that aliases stand for."""

    def set_alias(self, party: Party, alias: str, target: str | None) -> None:
        """Read one id as another, or as itself again if `target` is None, and rework the records that it touches."""

    def reclassify(self, change: Callable[[Rules], Rules]) -> Rules:
        """Put in force what `change` makes of users' classes for codes, and relabel the records. It may run twice."""

    def withdraw(self, receipts: Collection[int]) -> Withdrawn:
        """Make the log what it would be had these files never come."""

    def rework(self) -> None:
        """Work every record out again from its facts. It is safe to cut off and to repeat."""

    def forget(self, org: str, patient_id: str | None = None) -> list[Record]:
        """Erase a patient, or a whole organization, and reject their claims from now on. Returns what was erased."""

    def bar(self, org: str, patient_id: str | None) -> None:
        """As `forget`, for a subject that the log is known not to hold. It reads no claim."""

    def forget_before(self, day: date) -> list[Record]:
        """Erase what was submitted before this day, and reject it from now on. Returns what was erased."""
