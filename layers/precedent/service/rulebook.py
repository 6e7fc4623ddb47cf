"""What has been learned of each payer's rules, for the organizations that a caller acts for."""

from collections.abc import Iterator, Sequence
from copy import copy
from datetime import date
from functools import lru_cache
from typing import Literal

from precedent.claims.problems import PrecedentError
from precedent.engine.features.lines import org_key
from precedent.engine.rules.learning import LearnedRules
from precedent.engine.rules.listing import Example, ListedRule, listed_rules
from precedent.service.privacy.audit import record_action
from precedent.service.settings import read_settings, scope_of
from precedent.service.verdicts import Verdict, set_verdict, verdicts_of
from precedent.stores.interface import Stores
from precedent.stores.models import Models, Pointer

Word = Literal["confirm", "dismiss", "clear"]
HEADER = (
    *("payer_id", "rule_id", "kind", "status", "description", "element", "reason", "chance", "failed", "of"),
    *("changed_on", "your_failed", "first_failed", "last_failed", "dollars", "open_claims", "verdict", "examples"),
)


def learned_rules(models: Models, scope: str) -> LearnedRules | None:
    """The live rulebook, with the claims behind it."""
    while pointer := models.pointer(scope):
        try:
            return models.rules(scope, pointer)
        except FileNotFoundError:
            if models.pointer(scope) == pointer:  # otherwise the writer has just replaced it
                raise
    return None


def rulebook(stores: Stores, orgs: Sequence[str], payer: str = "") -> list[ListedRule]:
    settings = read_settings(stores)
    listed: list[ListedRule] = []
    for scope in sorted({scope_of(org, settings) for org in orgs}):
        theirs = frozenset(org_key(org) for org in orgs if scope_of(org, settings) == scope)
        listed += map(copy, _listed(stores.models, scope, stores.models.pointer(scope), theirs))
    if payer:
        wanted = stores.log.ledger_state().payer(payer.strip()).casefold()
        listed = [each for each in listed if each.payer_id.casefold() == wanted]
    verdicts = {rule_id: verdict for org in orgs for rule_id, verdict in verdicts_of(stores, org).items()}
    records = stores.log.get({int(example.ref) for each in listed for example in each.examples})
    numbers = {str(record.key): record.claim.claim_id for record in records}
    for each in listed:
        each.examples = [Example(x.ref, numbers[x.ref]) for x in each.examples if x.ref in numbers]
        if verdict := verdicts.get(each.rule_id):
            each.verdict, each.verdict_by = "confirmed" if verdict.confirmed else "dismissed", verdict.by
    return listed


@lru_cache(maxsize=32)
def _listed(models: Models, scope: str, _: Pointer | None, orgs: frozenset[int]) -> list[ListedRule]:
    """It stands until the pointer moves."""
    rules = learned_rules(models, scope)
    return listed_rules(rules, orgs) if rules else []


def judge_rule(stores: Stores, orgs: Sequence[str], rule_id: str, word: Word, who: str) -> None:
    """A confirmed rule holds these organizations' claims whatever the counts say, and a dismissed one holds none."""
    rule_id = rule_id.strip().upper()
    known = {each.rule_id for each in rulebook(stores, orgs)} | {x for org in orgs for x in verdicts_of(stores, org)}
    if not rule_id or rule_id not in known:
        raise PrecedentError(f"There is no learned rule {rule_id[:50]!r}. `precedent rules learned` lists them.")
    record_action(stores, f"{word}_rule", who, result=rule_id)
    for org in orgs:
        set_verdict(stores, org, rule_id, None if word == "clear" else Verdict(word == "confirm", who, date.today()))


def table_rows(listed: Sequence[ListedRule]) -> Iterator[list[object]]:
    for each in listed:
        yield [*(getattr(each, name) for name in HEADER[:-1]), [example.claim_id for example in each.examples]]
