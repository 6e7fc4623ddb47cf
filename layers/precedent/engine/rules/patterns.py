"""What a rule looks for on a line, whichever payer applies it."""

from msgspec import Struct

from precedent.claims.record import key_of
from precedent.engine.features.lines import hash_text
from precedent.engine.rules.facts import Fact
from precedent.engine.rules.observed import SCOPES
from precedent.engine.table import Array

Scope = tuple[tuple[str, str], ...]  # each a name in SCOPES, and its text


class Condition(Struct, frozen=True):
    """One fact is true and another, if given, is not. "Missing" is a source that has a place, without the element."""

    true: Fact
    false: Fact | None = None

    @property
    def subject(self) -> Fact:
        return self.false or self.true

    @property
    def ids(self) -> tuple[int, ...]:
        return (self.true.id, self.false.id) if self.false else (self.true.id,)

    def holds(self, facts: Array, known: Array) -> Array:
        """`facts` is line × the sorted `known` ids."""
        true, *false = known.searchsorted(self.ids)
        return facts[:, true] & ~facts[:, false[0]] if false else facts[:, true].copy()


class Pattern(Struct, frozen=True):
    condition: Condition
    scope: Scope
    reason: str

    @property
    def is_edit(self) -> bool:
        return self.condition.true.kind == "edit" and not self.scope

    @property
    def prior(self) -> float | None:
        """An edit's, for the type of plan."""
        return float(self.condition.true.value.split()[1]) if self.is_edit else None

    def id_at(self, payer_id: str) -> str:
        """It outlasts retraining, so that a manager's word on the rule does."""
        true, false = self.condition.true, self.condition.false
        facts = (true.key,) if true.kind == "edit" else (true.text, false.text if false else "")
        return f"L{key_of(payer_id, *facts, *(text for pair in self.scope for text in pair)) % 16**8:08X}"

    def within(self, scopes: Array, rows: Array) -> Array:
        """Those of these rows that are in its scope."""
        for name, text in self.scope:
            rows = rows[scopes[rows, SCOPES.index(name)] == hash_text(text)]
        return rows

    @staticmethod
    def of_edit(fact: Fact) -> "Pattern":
        return Pattern(Condition(fact), (), fact.value.split()[0])
