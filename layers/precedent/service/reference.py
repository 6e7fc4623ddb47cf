"""Open the published tables for look-ups, and say which are missing or out of date."""

from datetime import date
from typing import Literal

from msgspec import Struct

from precedent.claims.problems import PrecedentError
from precedent.reference.built_in import built_in_file, built_in_tables
from precedent.reference.editions import PUBLICATIONS, Edition, TableName, edition_for
from precedent.reference.library import Reference, Tables
from precedent.stores.interface import Stores


class TableStatus(Struct):
    table: TableName
    title: str
    status: Literal["current", "out_of_date", "undated", "incomplete", "missing"]
    editions: list[Edition]
    address: str


def open_reference(stores: Stores) -> Reference:
    """Cheap enough to call for each request: the same object comes back until a table changes.

    The first call in a home, or after an upgrade, stores the built-in ICD-10-CM, under the writer's lock.
    """
    catalog, reference = stores.reference.current()
    if (path := built_in_file()) and path.name != catalog.built_in:
        tables = built_in_tables(path)
        with stores.reference.artifacts.writing():
            loaded = {(x.table, x.period) for x in stores.reference.current()[0].editions}
            new = {x.edition(): x.arrays for x in tables if (x.table, x.period) not in loaded}
            stores.reference.change(add=new, built_in=path.name)
        return stores.reference.current()[1]
    return reference


def table_statuses(stores: Stores, day: date) -> list[TableStatus]:
    reference, statuses = open_reference(stores), []
    for name, publication in PUBLICATIONS.items():
        editions = reference.editions_of(name)
        status = TableStatus(name, publication.title, "current", editions, publication.address)
        if (serving := edition_for(editions, day)) is None:
            status.status = "missing"
        elif any(edition.missing_parts for edition in editions):
            status.status = "incomplete"
        elif not serving.covers(day):
            status.status = "out_of_date" if serving.period else "undated"
        statuses.append(status)
    return statuses


def remove_editions(stores: Stores, table: TableName, label: str = "") -> list[Edition]:
    """`label` is an edition's label or first day, or "" for them all."""
    editions = open_reference(stores).editions_of(table)
    chosen = [x for x in editions if label.lower() in ("", x.label.lower(), x.key)]
    if not chosen:
        loaded = ", ".join(edition.label for edition in editions) or "none"
        raise PrecedentError(f"There is no such edition of {PUBLICATIONS[table].title}. Loaded: {loaded}.")
    path = built_in_file()
    # The built-in edition comes back in place of one that replaced it, but not when it is itself removed.
    stores.reference.change(remove=chosen, built_in=None if path and any(path.name in x.files for x in chosen) else "")
    return chosen


def procedure_description(tables: Tables, code: str) -> str:
    """HCPCS's is longer than the fee schedule's."""
    rows = (table.get(code) for table in (tables.hcpcs, tables.fee_schedule) if table)
    return next((row.description for row in rows if row and row.description), "")
