"""Service lines as arrays. Each type adds columns to the one before, so that a step asks for no more than it reads."""

from dataclasses import replace
from typing import Protocol, TypeVar

import numpy as np

from precedent.engine.columns import Columns
from precedent.engine.table import Array, among

# A line's `outcome` is one of these, or the position of its failure's reason in REASONS.
SET_ASIDE, OPEN, PAID = -3, -2, -1  # see `set_aside`
NEVER = 2**22 - 1  # the day on which an open line is decided


class Counted(Columns):
    """A claim's lines are adjacent."""

    key: Array  # of the claim's record
    lead: Array  # whether it is its claim's first line
    day: Array  # on which it was sent, as an ordinal
    outcome: Array
    fields: Array  # line × COLUMNS


class Dated(Counted):
    patient: Array
    decided: Array  # the day of its first answer


class Described(Dated):
    """All that the model reads."""

    numbers: Array  # line × NUMBERS
    denied_before: Array  # line × reason: the patient's earlier failures at this payer


class Lines(Described):
    identity: Array
    org: Array
    received: Array
    voided: Array
    service: Array  # the day
    billed: Array  # in dollars
    content: Array  # equal for two claims that bill the same codes, by the same provider, on the same days


class _InClaims(Protocol):
    lead: Array


def claim_of(lines: _InClaims) -> Array:
    return lines.lead.cumsum() - 1


K = TypeVar("K", bound=Counted)


def set_aside(lines: K, keys: Array) -> K:
    """With the answers to these claims marked as a rule's doing, so that the cohorts count them on neither side."""
    if not len(keys):
        return lines
    outcome = np.where(among(lines.key, keys) & (lines.outcome != OPEN), np.int8(SET_ASIDE), lines.outcome)
    return replace(lines, outcome=outcome)
