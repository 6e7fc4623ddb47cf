"""Typed records whose attributes are arrays of equal length.

They stand in for a data frame, which would not fit beside the engine in a Lambda layer.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol, Self, TypeVar, dataclass_transform

import numpy as np

from precedent.engine.table import Array


class Rows(Protocol):
    def take(self, rows: Array | slice) -> Self: ...


@dataclass_transform(kw_only_default=True, eq_default=False)
class Columns:
    """Declare the columns as annotations. To add columns to a record: `Wider(**vars(narrow), extra=...)`."""

    __dataclass_fields__: ClassVar[dict[str, Any]]

    def __init_subclass__(cls) -> None:
        dataclass(kw_only=True, eq=False, repr=False)(cls)  # no repr, which could put claim numbers in a log

    @classmethod
    def of(cls, source: "Columns | Mapping[str, Array]") -> Self:
        """This type's columns, out of a wider record or out of stored arrays. Nothing is copied."""
        arrays = source if isinstance(source, Mapping) else vars(source)
        return cls(**{name: arrays[name] for name in cls.__dataclass_fields__})

    @property
    def size(self) -> int:
        return len(next(iter(vars(self).values())))

    def take(self, rows: Array | slice) -> Self:
        taken, columns = object.__new__(type(self)), vars(self).items()  # `__init__` would take as long as the rest
        if isinstance(rows, slice):
            taken.__dict__ = {name: column[rows] for name, column in columns}
            return taken
        if isinstance(rows, np.ndarray) and rows.dtype == bool:
            (rows,) = rows.nonzero()
        taken.__dict__ = {name: x.take(rows, 0) if x.ndim > 1 else x[rows] for name, x in columns}
        return taken


C = TypeVar("C", bound=Columns)


def concatenate(records: Iterable[C]) -> C:
    """There must be at least one. The result has the type of the first."""
    first, *rest = records
    return type(first)(**{x: np.concatenate([vars(each)[x] for each in (first, *rest)]) for x in vars(first)})
