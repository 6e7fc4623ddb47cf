"""How much work there is, by queue or by cause."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field


@dataclass
class Load:
    """The work in one queue that is not done."""

    claims: int = 0
    worth_cents: float = 0
    open_cents: int = 0
    soon: int = 0
    lapsed: int = 0  # claims that are past a deadline that someone entered
    unlisted: int = 0  # items that are done, or still within their payer's usual time, and so in no other figure
    payers: dict[str, str] = field(default_factory=dict)  # names, by id


@dataclass
class Cause:
    """The denials and rejections that one payer gave the same codes."""

    payer_id: str
    codes: str
    meaning: str
    next_step: str
    load: Load = field(default_factory=Load)
    procedures: Counter[str] = field(default_factory=Counter)


Loads = dict[str, Load]  # by stored queue


def added(each: Iterable[Loads], names: Mapping[str, str] | None = None) -> Loads:
    """Summed by queue, or by the name that each queue goes under."""
    total: Loads = {name: Load() for name in (names or {}).values()}
    for loads in each:
        for queue, part in loads.items():
            whole = total.setdefault(names.get(queue, queue) if names else queue, Load())
            whole.claims += part.claims
            whole.worth_cents += part.worth_cents
            whole.open_cents += part.open_cents
            whole.soon += part.soon
            whole.lapsed += part.lapsed
            whole.unlisted += part.unlisted
            whole.payers |= part.payers
    return total
