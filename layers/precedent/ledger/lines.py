"""Which billed line each line of a remittance answers."""

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from precedent.claims.claim import DENIED, PAID, Claim, Line, Outcome
from precedent.claims.totals import shares_of

AMOUNTS = ("allowed_cents", "paid_cents", "patient_cents")
BUNDLED = frozenset({"97", "234"})  # adjustment codes
_CODE_LENGTH = 5


def charge(line: Line) -> int | None:
    """A reversal repeats the charge with a minus sign."""
    return None if line.billed_cents is None else abs(line.billed_cents)


# What two lines may have in common, surest first, and whether it will do when several billed lines share it.
_CLUES: tuple[tuple[Callable[[Line], Hashable], bool], ...] = (
    (lambda x: x.line_number and x.procedure_code and (x.line_number, x.procedure_code), True),
    (lambda x: x.procedure_code and (x.procedure_code, x.service_date, charge(x), x.modifiers), True),
    (lambda x: x.procedure_code and (x.procedure_code, x.service_date, charge(x)), True),
    (lambda x: x.procedure_code and (x.procedure_code, x.service_date, x.modifiers), False),
    (lambda x: x.procedure_code and (x.procedure_code, x.service_date), False),
    (lambda x: x.procedure_code and (x.procedure_code, charge(x)), False),
    (lambda x: x.procedure_code, False),
    # Some payers write the modifiers straight after the code.
    (lambda x: x.procedure_code and (x.procedure_code + "".join(x.modifiers), x.service_date, charge(x)), True),
    (lambda x: x.procedure_code[_CODE_LENGTH - 1 :] and (x.procedure_code[:_CODE_LENGTH], charge(x)), False),
)
# A payer may answer under the revenue code, or under a code of its own choice.
_PAYERS_CLUES: tuple[tuple[Callable[[Line], Hashable], bool], ...] = (
    (lambda x: charge(x) and (x.revenue_code or x.procedure_code, charge(x)), False),
    (lambda x: charge(x) and (x.service_date, charge(x)), False),
)


def match_lines(billed: Sequence[Line], answers: Sequence[Line], *, remitted: bool = False) -> list[int | None]:
    """For each answer, the index of its billed line. Only a payer (`remitted`) may recode a line or split it."""
    if len(billed) == len(answers) and all(map(is_echo, billed, answers)):
        return list(range(len(billed)))
    found: list[int | None] = [None] * len(answers)
    controls = _index(billed, lambda x: x.control_number or str(x.line_number))
    numbers = _index(billed, lambda x: x.line_number)
    for i, answer in enumerate(answers):
        if answer.control_number and len(fits := controls.get(answer.control_number, ())) == 1:
            # A payer may echo the line's position when it has no control number, or may number the lines itself.
            line = billed[fits[0]]
            if line.control_number or line.procedure_code == answer.procedure_code or charge(line) == charge(answer):
                found[i] = fits[0]
        elif not answer.procedure_code and len(fits := numbers.get(answer.line_number, ())) == 1:
            found[i] = fits[0]

    for clue, interchangeable in (*_CLUES, *_PAYERS_CLUES) if remitted else _CLUES:
        if None not in found:
            return found
        free = _index(billed, clue, taken=set(found))
        for i, answer in enumerate(answers):
            if found[i] is None and (fits := free.get(clue(answer), ())) and (interchangeable or len(fits) == 1):
                found[i] = fits[0]
                free[clue(answer)] = fits[1:]

    if remitted:
        whole = _index(billed, lambda x: x.procedure_code)
        for i, answer in enumerate(answers):
            if found[i] is None and len(fits := whole.get(answer.procedure_code, ())) == 1:
                part, full = charge(answer), charge(billed[fits[0]])
                if part and full and part < full:
                    found[i] = fits[0]
    return found


def is_echo(line: Line, answer: Line) -> bool:
    """Nearly every answer repeats the billed lines, in their order."""
    return (
        line.procedure_code == answer.procedure_code
        and line.service_date == answer.service_date
        and line.billed_cents == answer.billed_cents
        and line.modifiers == answer.modifiers
        and answer.line_number in (None, line.line_number)
        and answer.control_number in ("", line.control_number)
    )


def _index(
    lines: Sequence[Line], clue: Callable[[Line], Hashable], taken: set[int | None] | None = None
) -> dict[Hashable, Sequence[int]]:
    index = defaultdict(list)
    for i, line in enumerate(lines):
        if not (taken and i in taken) and (value := clue(line)):
            index[value].append(i)
    return dict(index)


class LineOutcomes(NamedTuple):
    outcomes: dict[int, Outcome]  # by the billed line's index
    partial: Collection[int] = ()  # the lines of which it answers only part of the charge
    all_matched: bool = True


def line_outcomes(billed: Sequence[Line], answer: Claim, itemized: Collection[int] = ()) -> LineOutcomes:
    """What one answer, or one claim with outcomes, says of each billed line.

    `itemized` are the lines that the claim's other remittances answer one by one.
    """
    matches = match_lines(billed, answer.lines, remitted=answer.kind == "remittance")
    parts = defaultdict(list)
    charged: dict[int, int] = defaultdict(int)
    strays = []
    for line, index in zip(answer.lines, matches):
        if line.outcome and index is not None:
            parts[index].append(line.outcome)
            charged[index] += charge(line) or 0
        elif line.outcome:
            strays.append(line)
    whole = answer.outcome
    if not parts:
        if len(strays) == 1 and not (strays[0].procedure_code or strays[0].line_number or strays[0].control_number):
            whole = whole or strays[0].outcome
        return _of_whole_claim(billed, answer, whole, itemized) if whole else LineOutcomes({}, all_matched=not strays)

    outcomes = {index: combine(pieces) for index, pieces in parts.items()}
    if strays and answer.kind == "remittance":
        strays = [line for line in strays if not _share_added_line(line, billed, outcomes)]
    if whole and whole.adjudicated_date:
        for index, outcome in outcomes.items():
            if not outcome.adjudicated_date:
                outcomes[index] = replace(outcome, adjudicated_date=whole.adjudicated_date)
    if whole and whole.status in DENIED and not any(x.outcome and x.outcome.status in DENIED for x in answer.lines):
        # The payer took money off the claim as a whole, for a reason that it gave on no line.
        for index, outcome in outcomes.items():
            if outcome.status == "paid":
                outcomes[index] = replace(outcome, status="partially_denied", carc=whole.carc)
    partial = [index for index, cents in charged.items() if 0 < cents < (charge(billed[index]) or 0)]
    return LineOutcomes(outcomes, partial=partial, all_matched=not strays)


def _of_whole_claim(billed: Sequence[Line], answer: Claim, whole: Outcome, itemized: Collection[int]) -> LineOutcomes:
    """One part of a claim that the payer split answers the lines that the other parts leave."""
    everything = {index: charge(line) or 0 for index, line in enumerate(billed)}
    rest = {index: cents for index, cents in everything.items() if index not in itemized}
    total = abs(answer.total_cents or 0)
    if answer.kind != "remittance" or not 0 < total < sum(everything.values()):
        return LineOutcomes(_spread(whole, everything))
    if total == sum(rest.values()):
        return LineOutcomes(_spread(whole, rest))
    return LineOutcomes(_spread(whole, everything), partial=everything.keys())


def _share_added_line(added: Line, billed: Sequence[Line], outcomes: dict[int, Outcome]) -> bool:
    """The money on a line of the payer's own goes to the lines that it bundled into that one, or else to all."""
    said = added.outcome
    if not said or not (said.paid_cents or (said.patient_cents and said.status in PAID)):
        return False
    bundled = [index for index, outcome in outcomes.items() if outcome.carc in BUNDLED]
    shares = _spread(
        replace(said, adjustments=()), {index: charge(billed[index]) or 0 for index in bundled or outcomes}
    )
    for index, share in shares.items():
        both = combine([outcomes[index], share])
        if bundled and said.status in PAID:
            both = replace(both, status=said.status, carc=said.carc, group_code=said.group_code)
        outcomes[index] = replace(both, paid_as_code=added.procedure_code) if bundled else both
    return True


def _spread(whole: Outcome, charges: dict[int, int]) -> dict[int, Outcome]:
    """Every line takes the claim's label. The money is shared by charge, and still adds up to the cent."""
    weights = list(charges.values()) if any(charges.values()) else [1] * len(charges)
    amounts = {name: shares_of(cents, weights) for name in AMOUNTS if (cents := getattr(whole, name)) is not None}
    adjustments = [(each, shares_of(each.cents, weights)) for each in whole.adjustments]
    return {
        index: replace(
            whole,
            adjustments=tuple(replace(each, cents=shares[at]) for each, shares in adjustments),
            **{name: shares[at] for name, shares in amounts.items()},
        )
        for at, index in enumerate(charges)
    }


def combine(pieces: list[Outcome]) -> Outcome:
    """One outcome for a line that the payer split."""
    if len(pieces) == 1:
        return pieces[0]
    lead = max(pieces, key=lambda piece: (piece.status in DENIED, piece.status == "pending"))
    mixed = lead.status in DENIED and any(piece.status in PAID for piece in pieces)
    given = {name: [c for piece in pieces if (c := getattr(piece, name)) is not None] for name in AMOUNTS}
    return replace(
        lead,
        status="partially_denied" if mixed else lead.status,
        adjustments=tuple(each for piece in pieces for each in piece.adjustments),
        remark_codes=tuple(dict.fromkeys(code for piece in pieces for code in piece.remark_codes)),
        **{name: sum(cents) for name, cents in given.items() if cents},
    )
