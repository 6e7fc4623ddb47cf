"""Each table as it stood on one date of service. A look-up gives None for what the edition does not list."""

from collections.abc import Callable
from datetime import date
from functools import lru_cache
from typing import Any, ClassVar, Generic

from precedent.reference.editions import PUBLICATIONS, Edition
from precedent.reference.packing import Arrays, PairIndex, R, RecordIndex
from precedent.reference.records import (
    AddOn,
    AddOnEdit,
    CodeEdits,
    CodePair,
    CoverageRow,
    Determination,
    Diagnosis,
    DiagnosisNotes,
    Exclusion,
    HcpcsCode,
    LabFee,
    Locality,
    OutpatientStatus,
    RelativeValues,
    Resolution,
    UnitLimit,
    in_force,
)

_NO_NOTES = DiagnosisNotes()
OTHER_DIAGNOSES = "*"  # in a coverage determination, those that it does not list


def with_modifier(code: str, modifier: str) -> str:
    """The key of a fee schedule's row."""
    return f"{code}-{modifier}" if modifier else code


class Table:
    def __init__(self, edition: Edition, day: date, index: Any) -> None:
        self.edition, self.day, self._index = edition, day, index
        self.covers = edition.covers(day)  # if not, a code that it lacks may yet be valid
        self.source = f"{PUBLICATIONS[edition.table].title}, {edition.label}"  # what a finding cites
        if not self.covers:
            self.source += " (the nearest edition loaded; none covers the date of service)"

    @classmethod
    def open(cls, arrays: Arrays) -> Any:
        """The index of an edition, which every date shares."""
        raise NotImplementedError


class _Keyed(Table, Generic[R]):
    record_type: ClassVar[Any]
    _index: RecordIndex[R]

    @classmethod
    def open(cls, arrays: Arrays) -> RecordIndex[R]:
        return RecordIndex(arrays, cls.record_type)


class _ByCode(_Keyed[R]):
    def __init__(self, edition: Edition, day: date, index: RecordIndex[R]) -> None:
        super().__init__(edition, day, index)
        self.get: Callable[[str], R | None] = index.get


class Diagnoses(_ByCode[Diagnosis]):
    """Categories and subcategories are listed too, as not billable."""

    record_type = Diagnosis


@lru_cache(maxsize=1 << 15)
def _notes(index: RecordIndex[DiagnosisNotes], code: str) -> DiagnosisNotes:
    """The list does not spell out seventh characters, so such a code has the notes of its stem."""
    for length in range(min(len(code), 7), 2, -1):
        if (found := index.get(code[:length])) is not None:
            return found
    return _NO_NOTES


class TabularList(_ByCode[DiagnosisNotes]):
    record_type = DiagnosisNotes

    def notes(self, code: str) -> DiagnosisNotes:
        return _notes(self._index, code)

    def excludes1(self, code: str, other: str) -> Exclusion | None:
        """The note at `code` that names `other`. Ask both ways round."""
        for exclusion in self.notes(code).excludes1:
            if exclusion.names(other) and not exclusion.names(code):
                return exclusion
        return None


class CodeEditLists(_ByCode[CodeEdits]):
    record_type = CodeEdits


class Hcpcs(_ByCode[HcpcsCode]):
    """`get` takes a code or a modifier. There are no CPT codes, dental codes or numeric modifiers here."""

    record_type = HcpcsCode


class _ByCodeAndModifier(_Keyed[R]):
    def get(self, code: str, modifier: str = "") -> R | None:
        return self._index.get(with_modifier(code, modifier) if modifier else code)


class FeeSchedule(_ByCodeAndModifier[RelativeValues]):
    """Every code has a row with no modifier, and some have rows for 26, TC or 53."""

    record_type = RelativeValues


class LabFees(_ByCodeAndModifier[LabFee]):
    """A test that can be CLIA-waived also has a row for QW."""

    record_type = LabFee


class Localities(_ByCode[Locality]):
    """`get` takes a state and a locality number, as "CA-18"."""

    record_type = Locality

    def all(self) -> list[Locality]:
        return [found for found in map(self.get, self._index.keys()) if found]


class UnitLimits(_ByCode[UnitLimit]):
    record_type = UnitLimit


class OutpatientStatuses(_ByCode[OutpatientStatus]):
    record_type = OutpatientStatus


class AddOns(_Keyed[tuple[AddOnEdit, ...]]):
    record_type = tuple[AddOnEdit, ...]

    def get(self, code: str) -> AddOn | None:
        if not (rows := self._index.get(code)):
            return None
        if not (current := [row for row in rows if in_force(self.day, row.effective, row.deleted)]):
            return None
        return AddOn(max(row.edit_type for row in current), frozenset(row.primary for row in current if row.primary))


class CodePairs(Table):
    _index: PairIndex

    @classmethod
    def open(cls, arrays: Arrays) -> PairIndex:
        return PairIndex(arrays)

    def get(self, column1: str, column2: str) -> CodePair | None:
        """The edit in force on the day that denies `column2` when it is billed with `column1`."""
        for pair, last_day in self._index.spans(column1, column2):
            if pair.effective <= self.day <= last_day:
                return pair
        return None


class LabCoverage(Table):
    """Under a test's code are its determinations. Under "number diagnosis" is what one says of a diagnosis."""

    _index: tuple[RecordIndex[tuple[Determination, ...]], RecordIndex[tuple[CoverageRow, ...]]]

    @classmethod
    def open(cls, arrays: Arrays) -> Any:
        return RecordIndex(arrays, tuple[Determination, ...]), RecordIndex(arrays, tuple[CoverageRow, ...])

    def determination(self, code: str) -> Determination | None:
        for found in (len(code) == 5 and self._index[0].get(code)) or ():
            if in_force(self.day, found.effective, found.terminated):
                return found
        return None

    def resolution(self, determination: Determination, diagnosis: str) -> Resolution:
        for listed in (diagnosis, OTHER_DIAGNOSES):
            for row in self._index[1].get(f"{determination.number} {listed}") or ():
                if in_force(self.day, row.effective, row.terminated):
                    return row.resolution
        return "not_medically_necessary"
