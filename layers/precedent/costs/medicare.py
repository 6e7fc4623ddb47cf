"""Rows of CMS's provider-and-service files as services. A row is the average of one provider's year for one code."""

from collections.abc import Callable, Sequence
from datetime import date

import numpy as np
import polars as pl

from precedent.claims.readers import fields as parse
from precedent.costs.services import AT, FIELDS, Paid, Services, code_levels, hashed
from precedent.costs.states import state_code
from precedent.costs.yearly import Yearly, total_up
from precedent.engine.table import Array, Table


def as_services(rows: pl.DataFrame) -> Services:
    """The only amount read here is the charge."""
    fields = np.zeros((rows.height, len(FIELDS)), np.uint64)

    def fill(column: str, names: Sequence[str], texts: Callable[[str], Sequence[str]]) -> None:
        values, which = _numbered(rows[column])
        hashes = np.array([list(map(hashed, texts(value))) for value in values], np.uint64).reshape(-1, len(names))
        for name, column_hashes in zip(names, hashes.T):
            fields[:, AT[name]] = column_hashes[which]

    fill("procedure_code", ("code", "stem", "family", "chapter"), code_levels)
    fill("specialty", ("specialty",), lambda text: [parse.specialty(text)])
    fill("state", ("region",), lambda text: [state_code(text) or text])
    fill("place", ("place", "setting"), lambda text: [text, text])
    days = {year: date(year, 7, 1).toordinal() for year in rows["year"].drop_nulls().unique()}
    day = rows["year"].replace_strict(days, default=0, return_dtype=pl.Float64).to_numpy()
    charge = rows["average_charge"].to_numpy()
    return Services(fields=fields, billed=np.where(charge > 0, charge, np.nan), units=np.ones(rows.height), day=day)


def as_paid(rows: pl.DataFrame) -> Paid:
    """The files say nothing of patients: their share is taken as what was allowed less what Medicare paid."""
    rows = rows.filter(pl.col("average_allowed") > 0)
    allowed = rows["average_allowed"].to_numpy()
    patient = np.maximum(allowed - rows["average_paid"].to_numpy(), 0)
    return Paid(**vars(as_services(rows)), allowed=allowed, patient=patient)


def as_yearly(rows: pl.DataFrame) -> Yearly:
    """Files by geography give the nation beside its states, which would count each service twice."""
    of_states = rows.filter(pl.col("state").ne_missing("NATIONAL"))
    rows = (of_states if of_states.height else rows).drop_nulls("year")
    rows = rows.with_columns(
        code="procedure_code",
        state=pl.col("state").replace({x: state_code(x) or x for x in rows["state"].drop_nulls().unique()}),
        specialty=pl.col("specialty").replace({x: parse.specialty(x) for x in rows["specialty"].drop_nulls().unique()}),
    )
    names, columns = {"payer": ["medicare"]}, Table(year=rows["year"].to_numpy(), payer=np.zeros(rows.height, np.int8))
    for name in ("code", "state", "specialty", "place"):
        names[name], columns[name] = _numbered(rows[name])
    services, allowed, paid = (rows[name].to_numpy() for name in ("services", "average_allowed", "average_paid"))
    return total_up(names, columns, services, services * allowed, services * paid)


def _numbered(cells: pl.Series) -> tuple[list[str], Array]:
    cells = cells.fill_null("")
    values = cells.unique().sort().to_list()
    return values, cells.cast(pl.Enum(values)).to_physical().to_numpy()
