"""All the editions that are loaded, and the ones that serve a date of service."""

from collections.abc import Callable, Iterable, Mapping
from datetime import date, timedelta
from functools import cached_property, lru_cache
from itertools import groupby
from typing import Any, Generic, TypeVar

from xxhash import xxh3_64_hexdigest

from precedent.reference import tables
from precedent.reference.editions import Edition, TableName, edition_for
from precedent.reference.packing import Arrays, RecordIndex
from precedent.reference.records import Diagnosis

T = TypeVar("T", bound=tables.Table)


class Reference:
    """An edition is opened when it is first asked for."""

    def __init__(self, editions: Iterable[Edition], load: Callable[[Edition], Arrays]) -> None:
        self.editions = tuple(sorted(editions, key=lambda edition: (edition.table, edition.key)))
        self._load = load
        self._indexes: dict[Edition, Any] = {}
        self._by_table = {name: list(group) for name, group in groupby(self.editions, lambda edition: edition.table)}
        self.on: Callable[[date], Tables] = lru_cache(4096)(lambda day: Tables(self, day))

    @staticmethod
    def of(editions: Mapping[Edition, Arrays]) -> "Reference":
        """In memory."""
        return Reference(editions, editions.__getitem__)

    def __reduce__(self) -> tuple[Any, ...]:
        """For a worker that cannot reach the artifact store. It is sent every edition whole."""
        return Reference.of, ({edition: self._load(edition) for edition in self.editions},)

    @property
    def fingerprint(self) -> str:
        """Changes when an edition is added, replaced or removed."""
        return xxh3_64_hexdigest(" ".join(f"{x.table} {x.key} {x.digest}" for x in self.editions).encode())

    def editions_of(self, name: TableName) -> list[Edition]:
        """Oldest first."""
        return self._by_table.get(name, [])

    def index(self, table_type: type[tables.Table], edition: Edition) -> Any:
        if (index := self._indexes.get(edition)) is None:
            index = self._indexes[edition] = table_type.open(self._load(edition))
        return index


class _Serving(Generic[T]):
    """An attribute of `Tables`, worked out on first use and a plain attribute from then on."""

    def __init__(self, table_type: type[T]) -> None:
        self._type = table_type

    def __set_name__(self, owner: type, name: TableName) -> None:
        self._name = name

    def __get__(self, on: "Tables", owner: type) -> T | None:
        edition = edition_for(on.reference.editions_of(self._name), on.day)
        table = self._type(edition, on.day, on.reference.index(self._type, edition)) if edition else None
        setattr(on, self._name, table)
        return table


class Tables:
    """The tables for one date of service. Each is None when no edition of it is loaded."""

    diagnoses = _Serving(tables.Diagnoses)
    excludes1 = _Serving(tables.TabularList)
    code_edits = _Serving(tables.CodeEditLists)
    hcpcs = _Serving(tables.Hcpcs)
    fee_schedule = _Serving(tables.FeeSchedule)
    localities = _Serving(tables.Localities)
    practitioner_pairs = _Serving(tables.CodePairs)
    hospital_pairs = _Serving(tables.CodePairs)
    practitioner_units = _Serving(tables.UnitLimits)
    hospital_units = _Serving(tables.UnitLimits)
    dme_units = _Serving(tables.UnitLimits)
    add_ons = _Serving(tables.AddOns)
    lab_fees = _Serving(tables.LabFees)
    outpatient_status = _Serving(tables.OutpatientStatuses)
    lab_coverage = _Serving(tables.LabCoverage)

    def __init__(self, reference: Reference, day: date) -> None:
        self.reference, self.day = reference, day

    def diagnosis_last_valid(self, code: str) -> date | None:
        """For a code that was billable in an earlier edition, and that an edition begun by this day has dropped."""
        last_valid, was_billable = None, False
        for start, edition in self._diagnoses_begun:
            if (found := edition.get(code)) and found.billable:
                last_valid, was_billable = None, True
            elif was_billable:
                last_valid, was_billable = start - timedelta(1), False
        return last_valid

    @cached_property
    def _diagnoses_begun(self) -> list[tuple[date, RecordIndex[Diagnosis]]]:
        begun = ((x.period.start, x) for x in self.reference.editions_of("diagnoses") if x.period)
        return [(start, self.reference.index(tables.Diagnoses, x)) for start, x in begun if start <= self.day]


NO_TABLES = Reference.of({})
