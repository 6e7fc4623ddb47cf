"""Put the rulebook to new claims: weigh each finding by its payer's record, and add those of the payer's own rules."""

from collections import defaultdict
from collections.abc import Container, Mapping, Sequence
from datetime import date
from functools import lru_cache
from itertools import chain
from math import prod

from msgspec import Struct
from msgspec.structs import replace

from precedent.claims import elements
from precedent.claims.claim import Claim
from precedent.claims.reasons import REGISTRY
from precedent.claims.record import Record
from precedent.edits.finding import Checked, Finding, Violation
from precedent.engine.features.line_columns import Lines
from precedent.engine.features.lines import hash_text, org_key
from precedent.engine.rules import words
from precedent.engine.rules.facts import Fact, FactReader
from precedent.engine.rules.observed import SCOPES, scopes_of
from precedent.engine.rules.patterns import Condition, Pattern
from precedent.engine.rules.rulebook import ACCOUNTS_FOR, Rulebook
from precedent.engine.rules.spells import Spell

SOURCE = "this payer's answers"
CONFIRMED = 0.9  # the least chance of a rule that a manager has confirmed
HIGHEST = 0.998
_NEGLIGIBLE, _IGNORED, _SEVERAL_PAYERS = 0.02, 0.05, 3

Verdicts = Mapping[str, Mapping[str, bool]]  # organization → a rule's id → confirmed, or else dismissed


class Breach(Struct, gc=False):
    """A finding, with its `probability` as learned."""

    finding: Finding
    positions: Sequence[int]  # of the lines that it puts at risk
    cause: object  # breaches with the same one count once
    rule: int = -1  # its position among the rulebook's rules
    violation: Violation | None = None  # of an edit


def chance_of(breaches: Sequence[Breach]) -> float:
    by_cause: dict[object, float] = {}
    for each in breaches:
        by_cause[each.cause] = max(each.finding.probability, by_cause.get(each.cause, 0))
    return min(1 - prod(1 - chance for chance in by_cause.values()), HIGHEST)


class _Record(Struct, gc=False):
    chance: float
    failed: int | None = None
    of: int | None = None
    rule: int = -1


class _Check(Struct, gc=False):
    """A pattern, ready to try on a line."""

    true: int
    false: int | None
    scope: list[tuple[int, int]]  # columns, and their values
    pattern: int
    condition: int  # the same number for all of its patterns
    turn: int  # of a condition's patterns, the first that a claim shows is the one that counts


class RuleApplier:
    def __init__(self, rulebook: Rulebook) -> None:
        self.rulebook = rulebook
        self._rules = {(rule.pattern, rule.payer_id): at for at, rule in enumerate(rulebook.rules)}
        self._unseen = {(pattern, plan): chance for pattern, plan, chance in rulebook.unseen}
        self._edits = {x.condition.true: at for at, x in enumerate(rulebook.patterns) if x.is_edit}
        self._known_edits: dict[tuple[str, str, float], tuple[Condition, int | None]] = {}
        self._learned = [at for at, pattern in enumerate(rulebook.patterns) if not pattern.is_edit]
        self._segments = {elements.segment_of(rulebook.patterns[at].condition.subject.key) for at in self._learned}
        conditions = [rulebook.patterns[at].condition for at in self._learned]
        self._named = frozenset(fact.id for x in conditions for fact in (x.true, x.false) if fact)
        self._spells: dict[int, list[Spell]] = {}
        for spell in rulebook.spells:
            self._spells.setdefault(spell.org, []).extend([spell] * spell.ongoing)
        self.ignored_by_all = _ignored_by_all(rulebook)
        self._checks = lru_cache(4096)(self._checks_for)
        self._met = lru_cache(1 << 14)(self._checks_met)

    def breaches(
        self,
        records: Sequence[Record],
        lines: Lines,
        checked: Sequence[Checked],
        repeating: Container[int],
        verdicts: Verdicts,
    ) -> list[list[Breach]]:
        """For each claim, the likeliest first."""
        reader = FactReader(repeating, self._segments)
        scopes = scopes_of(records, lines).tolist() if self._learned else []
        found, start = [], 0
        for record, each in zip(records, checked, strict=True):
            claim = record.claim
            own = verdicts.get(claim.provider_org_id, {})
            breaches = self.weighed(claim, each.violations, own) if each.violations else []
            if self._learned and not record.from_remittances:
                breaches += self._learned_on(claim, each, scopes[start : start + len(claim.lines)], reader, own)
            if self._spells:
                breaches += self._in_spell(claim)
            found.append(sorted(breaches, key=lambda x: -x.finding.probability) if len(breaches) > 1 else breaches)
            start += len(claim.lines)
        return found

    def weighed(self, claim: Claim, violations: Sequence[Violation], verdicts: Mapping[str, bool]) -> list[Breach]:
        breaches = []
        for each in violations:
            finding, record = each.finding, _Record(each.finding.probability)
            if (known := self._known_edits.get(name := (finding.edit, finding.reason, finding.probability))) is None:
                fact = Fact.of(finding)
                known = self._known_edits[name] = Condition(fact), self._edits.get(fact)
            condition, pattern = known
            if pattern is not None:
                record = self._record(pattern, claim, verdicts)
                finding = replace(finding, probability=record.chance, failed=record.failed, of=record.of)
            elif finding.reason in self.rulebook.trust and finding.rule != "user_rule":
                finding = replace(finding, probability=round(record.chance * self.rulebook.trust[finding.reason], 4))
            whole = each.position is None or finding.strikes == "claim"
            positions = range(len(claim.lines)) if whole else [each.position or 0]
            breaches.append(Breach(finding, positions, condition, record.rule, each))
        return breaches

    def _record(self, pattern: int, claim: Claim, verdicts: Mapping[str, bool]) -> _Record:
        if (at := self._rules.get((pattern, claim.payer_id))) is None:
            return _Record(self._unseen_chance(pattern, claim.plan_type))
        chance, failed, of = self.rulebook.rules[at].record_for(org_key(claim.provider_org_id))
        if verdicts and (verdict := verdicts.get(self.rulebook.patterns[pattern].id_at(claim.payer_id))) is not None:
            chance = max(chance, CONFIRMED) if verdict else 0.0
        return _Record(chance, failed, of, at) if of else _Record(chance, rule=at)

    def _unseen_chance(self, pattern: int, plan_type: str) -> float:
        return self._unseen.get((pattern, hash_text(plan_type)), self._unseen.get((pattern, 0), 0.0))

    def _checks_for(self, payer_id: str, plan_type: str, with_verdicts: bool) -> list[_Check]:
        """Those of the conditions that could matter at this payer."""
        patterns = self.rulebook.patterns
        rules = {
            at: self.rulebook.rules[x] for at in self._learned if (x := self._rules.get((at, payer_id))) is not None
        }
        matters = {
            patterns[at].condition
            for at in self._learned
            if with_verdicts or (rules[at].chance if at in rules else self._unseen_chance(at, plan_type)) >= _NEGLIGIBLE
        }
        checks = []
        numbers: dict[Condition, int] = {}
        for turn, at in enumerate(sorted(self._learned, key=lambda at: not (at in rules and rules[at].found_here))):
            if (condition := patterns[at].condition) in matters:
                scope = [(SCOPES.index(name), hash_text(text)) for name, text in patterns[at].scope]
                false, number = condition.false and condition.false.id, numbers.setdefault(condition, len(numbers))
                checks.append(_Check(condition.true.id, false or None, scope, at, number, turn))
        return checks

    def _checks_met(self, payer_id: str, plan_type: str, with_verdicts: bool, facts: frozenset[int]) -> list[_Check]:
        return [x for x in self._checks(payer_id, plan_type, with_verdicts) if x.true in facts and x.false not in facts]

    def _learned_on(
        self, claim: Claim, checked: Checked, scopes: list[list[int]], reader: FactReader, verdicts: Mapping[str, bool]
    ) -> list[Breach]:
        """Of the facts that some condition names, most lines have the same few."""
        if not self._checks(*(payer := (claim.payer_id, claim.plan_type, bool(verdicts)))):
            return []
        of_claim = self._named.intersection(chain.from_iterable(reader.of_claim(claim)))
        shown: dict[tuple[int, int, int], list[int]] = {}  # by condition, turn and pattern, the lines' positions
        for at, (line, scope) in enumerate(zip(claim.lines, scopes)):
            facts = of_claim | self._named.intersection(reader.of_line(line, claim))
            for each in checked.violations:
                if each.position in (at, None) or each.finding.strikes == "claim":
                    facts |= {Fact.of(each.finding).id}
            for x in self._met(*payer, facts):
                for by, value in x.scope:
                    if scope[by] != value:
                        break
                else:
                    shown.setdefault((x.condition, x.turn, x.pattern), []).append(at)
        if not shown:
            return []
        breaches, last = [], -1
        for (condition, _, number), positions in sorted(shown.items()):
            if condition != last and (record := self._record(number, claim, verdicts)).chance >= _NEGLIGIBLE:
                pattern = self.rulebook.patterns[number]
                finding = _finding(pattern, claim, positions, record)
                breaches.append(Breach(finding, positions, pattern.condition, record.rule))
            last = condition
        return breaches

    def _in_spell(self, claim: Claim) -> list[Breach]:
        for spell in self._spells.get(org_key(claim.provider_org_id), ()):
            positions = [at for at, x in enumerate(claim.lines) if spell.family in (0, hash_text(x.procedure_code[:3]))]
            if positions and spell.payer in (0, hash_text(claim.payer_id)):
                line, reason = claim.lines[positions[0]], REGISTRY[spell.reason]
                which = f" for codes starting with {line.procedure_code[:3]}" * bool(spell.family)
                share = "most" if 2 * spell.failed > spell.of else "many"
                finding = Finding(
                    rule="payer_rule",
                    failed=spell.failed,
                    of=spell.of,
                    source=SOURCE if spell.payer else "your payers' answers",
                    message=f"Since {date.fromordinal(spell.since)}, {share} of your claims{which}"
                    f"{' to this payer' * bool(spell.payer)} have failed, while other organizations' have not.",
                    next_step=reason.next_step,
                    edit="payer_rule.organization",
                    reason=reason.name,
                    strikes="line" if spell.family else "claim",
                    probability=spell.risk,
                )
                return [Breach(finding, positions, spell)]
        return []


def _ignored_by_all(rulebook: Rulebook) -> set[str]:
    """The edits that several payers are shown to ignore, and that none applies."""
    ignoring, applied = defaultdict[str, set[str]](set), set()
    for rule in rulebook.rules:
        if (pattern := rulebook.patterns[rule.pattern]).is_edit:
            if rule.chance < _IGNORED and rule.of:
                ignoring[pattern.condition.true.key].add(rule.payer_id)
            elif rule.chance >= ACCOUNTS_FOR and rule.failed:
                applied.add(pattern.condition.true.key)
    return {edit for edit, payers in ignoring.items() if len(payers) >= _SEVERAL_PAYERS} - applied


def _finding(pattern: Pattern, claim: Claim, positions: list[int], record: _Record) -> Finding:
    line, whole = claim.lines[positions[0]], len(positions) == len(claim.lines) and not pattern.scope
    return Finding(
        rule="payer_rule",
        element=words.element_of(pattern.condition),
        line_number=None if whole else line.line_number,
        failed=record.failed,
        of=record.of,
        source=SOURCE if record.of else "other payers' answers",
        message=words.message(pattern, line, is_shown=bool(record.failed)),
        next_step=words.next_step(pattern),
        edit=f"payer_rule.{pattern.id_at(claim.payer_id)}",
        reason=pattern.reason,
        strikes="claim" if whole else "line",
        probability=record.chance,
    )
