"""A user's rule from what they typed, or an error that says what is wrong with it."""

import re
from collections.abc import Iterable, Sequence
from datetime import date
from difflib import get_close_matches
from typing import Any, cast, get_args

from msgspec import json
from msgspec.structs import replace

from precedent.claims import elements
from precedent.claims.elements.x12 import parse_key
from precedent.claims.problems import PrecedentError
from precedent.claims.readers import fields
from precedent.claims.reasons import REASONS
from precedent.claims.record import key_of
from precedent.claims.registry import FIELDS
from precedent.edits.codes import code_set
from precedent.edits.conditions import NAMES, Condition, Test, magnitude, number_text
from precedent.edits.user_rule import Covered, Rule

MAX_CODES, MAX_CONDITIONS, MAX_TEXT = 5000, 20, 500
MAX_PAYER_LENGTH = 80  # as in X12
TESTS: tuple[Test, ...] = get_args(Test)

_SIGNS = {"!=": "is not", "=": "is", ">": "is above", "<": "is below"}
_CONDITION = re.compile(
    rf"([^<>=!]+?)(?: ({'|'.join(sorted(TESTS, key=len, reverse=True))})\b|({'|'.join(_SIGNS)}))(?!=)(.*)",
    re.IGNORECASE,
)
_CODE = re.compile(r"[A-Z0-9]{1,48}\*?")
_CODE_RANGE = re.compile(r"([A-Z0-9]{5})(?:-|–|\.\.)([A-Z0-9]{5})")
_SPELLED = re.compile(r"(?:(\d{4}[A-Z]{0,2}) )?(?:(\w{2,3}\*\w{1,3}) )?([A-Z][A-Z0-9]{1,2})(\d\d(?:-\d+)?)")
_SEGMENTS = code_set(
    "ST BHT HL NM1 N2 N3 N4 REF PER PRV CUR SBR PAT DMG CLM DTP CL1 DN1 DN2 PWK CN1 AMT K3 NTE CR1 CR2 CR3 CRC HI HCP"
    " CAS OI MIA MOA LX SV1 SV2 SV3 SV5 TOO QTY MEA PS1 LIN CTP SVD LQ FRM"
)
_NORMALIZED = (
    *("procedure_code", "revenue_code", "place_of_service", "bill_type", "drg", "ndc"),
    *("sex", "plan_type", "specialty", "region"),
)


def draft_rule(
    *,
    reason: str,
    payer_id: str = "",
    plan_type: str = "",
    orgs: Iterable[str] = (),
    codes: Iterable[str] = (),
    conditions: Sequence[str] = (),
    covered: Sequence[Covered] = (),
    since: date | None = None,
    message: str = "",
) -> Rule:
    if payer_id and (not 0 < len(payer_id.strip()) <= MAX_PAYER_LENGTH or not payer_id.isprintable()):
        raise PrecedentError("Give the payer's id as it stands on your claims.")
    if reason not in REASONS:
        raise PrecedentError(f"The reason must be one of: {', '.join(REASONS)}.")
    if len(conditions) > MAX_CONDITIONS or len(message) > MAX_TEXT or len(plan_type) > MAX_PAYER_LENGTH:
        raise PrecedentError(f"A rule may have {MAX_CONDITIONS} conditions, and a message of {MAX_TEXT} characters.")
    listed = procedure_codes([*codes, *(code for each in covered for code in each.procedure_codes)])
    if not listed and not conditions:
        raise PrecedentError(f"A rule needs from 1 to {MAX_CODES:,} procedure codes, or a condition.")
    plain = Rule("", payer_id.strip(), listed, since, reason)
    rule = replace(
        plain,
        plan_type=fields.plan_type(plan_type),
        orgs=tuple(sorted(set(orgs))),
        conditions=tuple(map(parse_condition, conditions)),
        covered=tuple(covered),
    )
    # The message is no part of the id, so that entering a rule again can reword it.
    more = [json.encode([rule.plan_type, rule.orgs, rule.conditions, rule.covered]).decode()] * (rule != plain)
    number = key_of(rule.payer_id.casefold(), *listed, str(since), reason, *more) % 16**8
    return replace(rule, rule_id=f"R{number:08X}", message=" ".join(message.split()))


def procedure_codes(texts: Iterable[str]) -> tuple[str, ...]:
    given = [code for text in texts for code in split_codes(text)]
    if len(given) > MAX_CODES:
        raise PrecedentError(f"A rule needs from 1 to {MAX_CODES:,} procedure codes.")
    return tuple(sorted(set(map(_procedure_code, given))))


def split_codes(text: str) -> list[str]:
    joined = re.sub(r" ?([-–]) ?", r"\1", " ".join(text.upper().split()))
    return [code for code in re.split("[ ,;]+", joined) if code]


def _procedure_code(code: str) -> str:
    if (span := _CODE_RANGE.fullmatch(code)) and span[1] <= span[2]:
        return f"{span[1]}..{span[2]}"
    if not _CODE.fullmatch(code):
        raise PrecedentError(
            f"{code[:50]!r} is not a procedure code. Give whole codes, a range such as 72141-72148, or '721*' for all "
            "that start with 721. A modifier goes in a condition."
        )
    if len(code) < 4 and not code.endswith("*"):
        raise PrecedentError(f"{code!r} is not a whole code. For all that start with it, give '{code}*'.")
    return fields.procedure_code(code)


def parse_condition(text: str) -> Condition:
    """Such as "place_of_service is 21, 22", "REF*X4 is missing" or "units > 4"."""
    if len(text) > MAX_TEXT or not (found := _CONDITION.fullmatch(" ".join(text.split()))):
        raise PrecedentError(f"{text[:50]!r} is not a condition. Give a field, then one of: {', '.join(TESTS)}.")
    field, test = _field(found[1].strip()), cast(Test, (found[2] or _SIGNS[found[3]]).lower())
    given = [each.strip().upper() for each in found[4].split(",") if each.strip()]
    if bool(given) == (test in ("is missing", "is present")):
        raise PrecedentError(f"In {text[:50]!r}, '{test}' takes {'no' if given else 'a'} value.")
    if test in ("is above", "is below"):
        given = ["".join(given).lstrip("$")]  # 1,000 is one number
        if magnitude(given[0]) is None:
            raise PrecedentError(f"In {text[:50]!r}, '{test}' takes a number, or a date as YYYY-MM-DD.")
    elif test.endswith("like") and any(re.search("[B-Z0-8]", each) for each in given):
        raise PrecedentError(f"In {text[:50]!r}, write A for a letter and 9 for a digit, as in AAA999999999.")
    elif test in ("is", "is not") and field in NAMES:
        given = [each for value in given for each in _values(field, value)]
    return Condition(field, test, tuple(given))


def _field(text: str) -> str:
    name, upper = fields.label(text), text.upper()
    if name in NAMES:
        return name
    if text.lower().startswith((elements.COLUMN, elements.FHIR)):
        return text
    if (spelled := _SPELLED.fullmatch(upper)) and spelled[3] in _SEGMENTS:  # as a finding spells it: SBR03
        upper = " ".join(filter(None, (spelled[1], spelled[2] or spelled[3], spelled[4])))
    if (key := parse_key(upper)) and key.tag in _SEGMENTS and not key.repeat:
        return upper
    close = "".join(f" Did you mean {each}?" for each in get_close_matches(name, sorted(NAMES), 1))
    raise PrecedentError(
        f"{text[:50]!r} is not a field, an 837 element (REF*X4, SBR03, NM1*82 NM109) or 'column NAME'.{close}"
    )


def _values(field: str, text: str) -> list[str]:
    """Written as the readers write the field, so that E11.9 matches E119."""
    kind = FIELDS[field].type
    if kind == "procedure_code":
        return list(procedure_codes([text]))
    if kind in ("diagnosis_codes", "modifiers"):
        return [each.replace(".", "").strip("-").replace("-", "..") for each in text.split()]
    if kind in ("cents", "units", "age"):
        if (number := magnitude(text.lstrip("$"))) is None:
            raise PrecedentError(f"{field} is a number, and {text[:50]!r} is not.")
        return [number_text(number)]
    if kind == "day" and (text[4:5] != "-" or magnitude(text) is None):
        raise PrecedentError(f"{field} is a date: give it as YYYY-MM-DD.")
    read: Any = getattr(fields, kind) if kind in _NORMALIZED and "*" not in text else str
    return [read(text).upper()]
