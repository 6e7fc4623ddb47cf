"""Users' own rules: the list, and a form that shows what a new one would have caught before it is saved."""

from typing import Any

import msgspec
from fastapi import APIRouter, Response
from starlette.datastructures import MultiDict

from precedent.claims.problems import PrecedentError
from precedent.claims.reasons import REGISTRY
from precedent.claims.registry import LABELS
from precedent.edits.conditions import NAMES
from precedent.edits.drafting import TESTS
from precedent.service.auth.callers import Forbidden, visible_orgs
from precedent.service.auth.rules import removable_by, remove_rule, rules_for, save_rule
from precedent.service.rule_preview import preview_rule
from precedent.web.rendering import page, see
from precedent.web.routes.rules import RuleDraft, TriedRule, rule_of
from precedent.web.visit import Visit

router = APIRouter(prefix="/rules")


@router.get("")
def show_rules(visit: Visit) -> Response:
    return _page(visit, MultiDict())


@router.post("")
def enter_rule(visit: Visit) -> Response:
    """A rule is saved only as it was last tried."""
    form = visit.form()
    try:
        rule, warnings = rule_of(visit, _draft(form))
    except Forbidden:
        raise
    except PrecedentError as error:
        return _page(visit, form, problem=str(error))
    if form.get("save") != rule.rule_id:
        return _page(visit, form, tried=TriedRule(rule, preview_rule(visit.stores, rule), warnings))
    save_rule(visit.stores, visit.caller, rule)
    return see("/rules")


@router.post("/{rule_id}/remove")
def drop_rule(visit: Visit, rule_id: str) -> Response:
    remove_rule(visit.stores, visit.caller, rule_id)
    return see("/rules")


def _draft(form: MultiDict) -> RuleDraft:
    given: dict[str, Any] = {name: form[name] for name in RuleDraft.__struct_fields__ if form.get(name)}
    given |= {name: [given[name]] for name in ("orgs", "procedure_codes") if name in given}
    try:
        return msgspec.convert(given | {"conditions": list(map(" ".join, _conditions(form)))}, RuleDraft)
    except msgspec.ValidationError:
        raise PrecedentError("Give the date as YYYY-MM-DD.") from None


def _conditions(form: MultiDict) -> list[tuple[str, ...]]:
    rows = zip(form.getlist("field"), form.getlist("test"), form.getlist("values"))
    return [row for row in rows if row[0].strip() or row[2].strip()]


def _page(visit: Visit, form: MultiDict, *, tried: TriedRule | None = None, problem: str = "") -> Response:
    conditions = _conditions(form)
    return page(
        visit.request,
        "rules.html",
        rules=rules_for(visit.stores, visit.caller),
        removable=removable_by(visit.stores, visit.caller),
        orgs=visible_orgs(visit.stores, visit.caller),
        org_names=visit.site.totals().org_names,
        form=form,
        conditions=conditions + [("", "is", "")] * max(2 - len(conditions), 1),
        fields={name: LABELS[name] for name in sorted(NAMES)},
        tests=TESTS,
        reasons={name: reason.label for name, reason in REGISTRY.items()},
        tried=tried,
        problem=problem,
    )
