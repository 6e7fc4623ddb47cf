"""What has been learned of each payer's rules."""

from msgspec import Struct

from precedent.engine.rules.patterns import Pattern
from precedent.engine.rules.spells import Spell

ACCOUNTS_FOR = 0.25  # from this chance, a rule is taken to account for its claims, and the cohorts leave them out


class PayerRule(Struct, frozen=True, array_like=True):
    """One pattern at one payer. The counts are of claims, since any change."""

    pattern: int
    payer_id: str
    chance: float
    failed: int
    of: int
    since: int  # the day on which the payer began or stopped, or 0
    changed: float  # the chance that it did
    found_here: bool
    # An organization that has had nearly all of the failures. The rest then go by their own record.
    org: int
    chance_for_others: float
    others_failed: int
    others_of: int

    def record_for(self, org: int) -> tuple[float, int, int]:
        """The chance, and the counts behind it."""
        if self.org in (0, org):
            return self.chance, self.failed, self.of
        return self.chance_for_others, self.others_failed, self.others_of


class Rulebook(Struct, frozen=True):
    patterns: list[Pattern] = []
    rules: list[PayerRule] = []
    unseen: list[tuple[int, int, float]] = []  # a pattern, a plan or 0, and the chance at a payer with no rule above
    spells: list[Spell] = []
    # By reason, what an edit's prior is multiplied by, where the payers ignore most other edits with that reason.
    trust: dict[str, float] = {}
