"""What an outcome means to a biller, and what to do about it."""

import re
from collections.abc import Iterable

from msgspec import Struct
from msgspec.structs import replace

from precedent.claims.adjudication import Payment, adjudicate
from precedent.claims.claim import FAILED, Adjustment, Outcome
from precedent.claims.codes.descriptions import ENTITIES, REJECTING_CATEGORIES, Description, Remedy, descriptions
from precedent.claims.reasons import REGISTRY, reason_for, reason_of, status_parts, status_reason

PAYER_MESSAGE = "2200 STC 12"  # the element of an acknowledgment that holds the payer's own words
REMEDY_LABELS: dict[Remedy, str] = {
    "correct": "Correct and resend",
    "appeal": "Appeal",
    "send_records": "Send records",
    "bill_patient": "Bill the patient",
    "bill_other_payer": "Bill another payer",
    "none": "Do not resend",
}
_NOT_FAILED = {
    "paid": ("The payer accepted this.", "Post the payment and adjustments."),
    "pending": ("The payer has not decided yet.", "Wait for the next remittance, and call if none comes."),
    "reversed": ("The payer withdrew its earlier decision.", "Look for the new decision, and call if there is none."),
    "": ("The payer has not answered.", "Wait for the remittance, and call if none comes."),
}
_WRITTEN_ADJUSTMENT = re.compile(r"(?:(CO|PR|OA|PI)-?)?(.+)")
_PATIENT_PROTECTED = frozenset({"M27", "MA125", "N781", "N782"})


class CodeMeaning(Struct, frozen=True):
    code: str  # as a biller writes it: CO-16, N382, A7:562:82
    meaning: str  # "" for a code that we do not describe


class Meaning(Struct, frozen=True, kw_only=True):
    reason: str  # "" unless it was denied or rejected; so is `team`
    team: str
    codes: str
    summary: str
    next_step: str
    remedy: Remedy
    details: tuple[CodeMeaning, ...]  # every code of the outcome


def codes_of(outcome: Outcome) -> str:
    """As the payer sent them, such as "CO-16, N382"."""
    if outcome.carc:
        first = [_written(outcome.group_code, outcome.carc)]
    else:
        first = [_written(each.group_code, each.carc) for each in outcome.adjustments]
    return ", ".join(dict.fromkeys([*first, *outcome.remark_codes, *outcome.status_codes]))


def explain(outcome: Outcome) -> Meaning:
    adjustments = [(each.group_code, each.carc) for each in outcome.adjustments]
    denial = [(outcome.group_code, outcome.carc)] if outcome.carc else []
    described = [
        *((_written(*each), descriptions("adjustments").get(each[1])) for each in denial + adjustments),
        *((code, descriptions("remarks").get(code)) for code in outcome.remark_codes),
        *((code, _status(code)) for code in outcome.status_codes),
    ]
    details = tuple(CodeMeaning(code, each.meaning if each else "") for code, each in dict(described).items())
    reason = team = ""
    remedy: Remedy = "none"
    if outcome.status in FAILED:
        reason = reason_of(outcome)
        team = REGISTRY[reason].team
        main = _main_description(outcome, reason)
        summary, (remedy, next_step) = main.meaning, _what_to_do(outcome, reason, main)
    else:
        summary, next_step = _NOT_FAILED[outcome.status]
    return Meaning(
        reason=reason,
        team=team,
        codes=codes_of(outcome),
        summary=summary,
        next_step=next_step,
        remedy=remedy,
        details=details,
    )


def outcome_with(codes: Iterable[str]) -> Outcome:
    """That of a line which paid nothing and has these codes, as a biller writes them: CO-16, N382, A7:562:82."""
    written = re.sub(r"\b(CO|PR|OA|PI)[\s:-]*0*(?=[A-Z]?\d)", r"\1-", " ".join(codes).upper().replace(",", " ")).split()
    if status_codes := tuple(code for code in written if ":" in code):
        rejects = any(status_parts(code)[0] in REJECTING_CATEGORIES or "SYNTAX" in code for code in status_codes)
        return Outcome(status="rejected" if rejects else "", status_codes=status_codes)
    remarks = tuple(code for code in written if code[0] in "MN")
    found = (_WRITTEN_ADJUSTMENT.fullmatch(code) for code in written if code not in remarks)
    adjustments = [Adjustment(each[1] or "", each[2], 1) for each in found if each]
    outcome, _ = adjudicate("denied", None, Payment(0, adjustments, remarks=remarks), ())
    assert outcome  # a denial always has one
    return outcome


def elements_of(outcome: Outcome) -> tuple[str, ...]:
    """Where in the 837 the codes of a failure say to look, the most specific first: NM1*DN, NM1*IL NM109."""
    described = [*_specific(outcome), descriptions("adjustments").get(outcome.carc)]
    return tuple(dict.fromkeys(each.element for each in described if each and each.element))


def _written(group_code: str, carc: str) -> str:
    return "-".join(filter(None, (group_code, carc)))


def _specific(outcome: Outcome) -> list[Description]:
    found = [*map(_status, outcome.status_codes), *map(descriptions("remarks").get, outcome.remark_codes)]
    return [each for each in found if each]


def _status(status_code: str) -> Description | None:
    _, status, entity = status_parts(status_code)
    if not (described := descriptions("statuses").get(status)):
        return None
    who, qualifier = ENTITIES.get(entity, ("a party on the claim", ""))
    return replace(
        described,
        meaning=described.meaning.format(who=who),
        element=described.element.format(qualifier=qualifier).removesuffix("*"),
        reason=status_reason(status_code),
    )


def _main_description(outcome: Outcome, reason: str) -> Description:
    """The most specific code that agrees with the reason, or else the reason itself."""
    for described in _specific(outcome):
        if described.reason == reason:
            return described
    if reason == reason_for(outcome.carc) and (own := descriptions("adjustments").get(outcome.carc)):
        return own
    entry = REGISTRY[reason]
    if outcome.status == "rejected":
        return Description("", "The claim was turned back unprocessed.", "Read the payer's message for the cause.")
    meaning = f"The payer denied this {entry.denied_as}." if entry.denied_as else "The payer did not pay this."
    return Description("", meaning, entry.after_denial, entry.remedy)


def _what_to_do(outcome: Outcome, reason: str, main: Description) -> tuple[Remedy, str]:
    """The group code says who owes the money: only an amount under PR may go to the patient."""
    if outcome.status == "rejected":
        if reason == "duplicate":
            return "none", main.next_step
        return "correct", f"{main.next_step} Send it again as a new claim: until then it does not count as filed."
    if "MA130" in outcome.remark_codes:
        return "correct", f"{main.next_step} It cannot be appealed: send it again as a new claim."
    patient_owes = outcome.group_code == "PR" and _PATIENT_PROTECTED.isdisjoint(outcome.remark_codes)
    if patient_owes and (main.remedy == "bill_patient" or reason == "not_covered"):
        return "bill_patient", f"{main.next_step} Otherwise, bill the patient."
    if patient_owes:
        return main.remedy, f"{main.next_step} If the denial stands, the patient owes this amount."
    if main.remedy == "bill_patient" and outcome.group_code:
        return "appeal", f"{main.next_step} The patient may not be billed: appeal it or write it off."
    return main.remedy, main.next_step
