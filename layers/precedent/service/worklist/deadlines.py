"""The last day to file a claim, or to appeal."""

from datetime import date

from msgspec import Struct, json

from precedent.claims.plans import plan_of
from precedent.claims.problems import Conflict, PrecedentError
from precedent.service.auth.callers import Caller, owner
from precedent.service.limits import Limits, document_of, entered_limits
from precedent.service.privacy.audit import record_action
from precedent.stores.interface import Stores
from precedent.stores.worklist import Item

MAX_PAYER = 100
_LAST_DAY = date.max.toordinal()


class Rule(Struct, frozen=True):
    days: int
    source: str
    assumed: bool = True  # nobody has entered it
    by_law: bool = False  # so a limit entered for all payers at once does not lengthen it


class Deadline(Struct, frozen=True, gc=False):
    day: date
    to_file: bool  # or else to appeal
    rule: Rule


def _usual(days: int) -> Rule:
    return Rule(days, f"{days} days is assumed until this payer's limit is entered under Deadlines")


_FILING, _APPEAL = _usual(Limits().filing_days), _usual(Limits().appeal_days)
# By kind of plan: to file, from the date of service; and to appeal, from the date of the notice.
DEFAULTS = {
    "medicare": (
        Rule(365, "Medicare allows a year to file (42 CFR 424.44)", by_law=True),
        Rule(120, "Medicare allows 120 days to ask for a redetermination (42 CFR 405.942)", by_law=True),
    ),
    "advantage": (
        _FILING,
        Rule(60, "Medicare Advantage allows 60 days to appeal (42 CFR 422.582), unless your contract says otherwise"),
    ),
    "medicaid": (
        Rule(365, "Medicaid allows at most a year to file (42 CFR 447.45), and many states and plans allow less"),
        _usual(60),
    ),
    "tricare": (
        Rule(365, "TRICARE allows a year to file (32 CFR 199.7)", by_law=True),
        Rule(90, "TRICARE allows 90 days to ask for a reconsideration (32 CFR 199.10)", by_law=True),
    ),
    "commercial": (_FILING, _APPEAL),
}
_TRICARE = frozenset({"ch", "champus"})  # X12 still uses the program's old name


class Deadlines:
    """One organization's."""

    def __init__(self, limits: dict[str, Limits]) -> None:
        self._limits = limits
        self._rules: dict[tuple[str, str, bool], Rule] = {}

    def of(self, item: Item) -> Deadline:
        to_file = item.is_to_file
        if not (rule := self._rules.get(kind := (item.payer_id, item.plan_type, to_file))):
            rule = self._rules[kind] = self._rule(*kind)
        return Deadline(date.fromordinal(min(item.limit_starts.toordinal() + rule.days, _LAST_DAY)), to_file, rule)

    def starts_ending(self, first: date, last: date) -> tuple[tuple[int, int], ...]:
        """Ranges of ordinals, in one of which every limit starts that ends on these days or between them."""
        lengths = {rule.days for rules in DEFAULTS.values() for rule in rules}
        lengths.update(days for each in self._limits.values() for days in (each.filing_days, each.appeal_days))
        ranges: list[tuple[int, int]] = []
        for days in sorted(lengths, reverse=True):
            start, end = first.toordinal() - days, last.toordinal() - days
            ranges.append((ranges.pop()[0] if ranges and start <= ranges[-1][1] else start, end))
        return tuple(ranges)

    def _rule(self, payer_id: str, plan_type: str, to_file: bool) -> Rule:
        plan = "tricare" if plan_type in _TRICARE or "tricare" in plan_type else plan_of(plan_type)
        default, own = DEFAULTS[plan][not to_file], self._limits.get(payer_id) if payer_id else None
        if not (limits := own or self._limits.get("")):
            return default
        days = limits.filing_days if to_file else limits.appeal_days
        if not own and default.by_law and default.days < days:
            return default
        return Rule(days, f"{days} days, as entered under Deadlines", assumed=False)


def version_of(limits: Limits | None) -> str:
    return f"{limits.filing_days}-{limits.appeal_days}" if limits else "none"


def set_limits(
    stores: Stores, caller: Caller, org: str, payer: str, limits: Limits | None, version: str | None = None
) -> None:
    """None goes back to the default. With a `version`, it is refused if someone else has changed that payer's since."""
    caller.must_manage("set deadlines")
    if len(payer) > MAX_PAYER:
        raise PrecedentError(f"payer_id is longer than the limit of {MAX_PAYER} characters.")
    ledger_state = stores.log.ledger_state()
    org, payer = ledger_state.org(owner(caller, org, ledger_state)), ledger_state.payer(payer)
    before, ids = entered_limits(stores, org).get(payer), ledger_state.payer_ids(payer)

    def changed(body: bytes | None) -> bytes:
        stored = json.decode(body or b"{}", type=dict[str, Limits])
        if version not in (None, version_of(stored.get(payer, before))):
            raise Conflict("Someone else has changed this payer's limits. Look at them again before you save.")
        return json.encode(stored | {payer: limits} if limits else {x: y for x, y in stored.items() if x not in ids})

    for each in [org] if limits else ledger_state.org_ids(org):
        stores.documents.update(*document_of(each), changed)
    record_action(stores, "set_deadlines", caller.name)


def remove(stores: Stores, org: str) -> None:
    stores.documents.remove(*document_of(org))
