"""NCCI's procedure-to-procedure edits: millions of rows, published in four parts, as text or Excel."""

import re
from collections.abc import Sequence
from datetime import timedelta

import numpy as np
import polars as pl

from precedent.claims.problems import PrecedentError
from precedent.reference.editions import TableName, quarter_of
from precedent.reference.importers.ncci import require_medicare
from precedent.reference.importers.published import Imported, PublishedFile, unreadable_row
from precedent.reference.packing import NEVER_DELETED, PAIR_EPOCH, Arrays, PairColumns

PARTS = 4
_COLUMNS = ("column1", "column2", "before_1996", "effective", "deleted", "indicator", "rationale")
_CODE = r"^[0-9A-Z]{5}$"


def read_code_pairs(file: PublishedFile) -> list[Imported]:
    if (header := file.header("column1", "column2", "effective", "deletion")) is None:
        return []
    require_medicare(file)
    table = _table_of(file)
    first = next((at for at in range(header + 1, len(file.top)) if re.match(r"\w?\d{3}", "".join(file.top[at][:1]))), 0)
    if not first:
        raise PrecedentError("it has a table's heading and no rows")
    rows = _typed(_cells(file, first), first + 1)
    if file.sheet is None and rows.height > 1_000 and not file.text.endswith(("\n", "\r", "\x1a")):
        rationales = rows["rationale"]
        if (rationales == rationales[-1]).sum() == 1:
            raise unreadable_row(first + rows.height)
    ended = pl.col("deleted").filter(pl.col("deleted") != NEVER_DELETED).max() + 1
    latest = rows.select(pl.max_horizontal(pl.col("effective").max(), ended)).item()
    period = file.period_in_name() or quarter_of(PAIR_EPOCH + timedelta(latest))
    part = file.named(r"(?<![a-z])f([1-9])(?!\d)")
    rows = rows.filter(pl.col("indicator") != "9").with_columns(modifier_allowed=pl.col("indicator") == "1")
    number, dated = int(part[1]) if part else None, bool(file.period_in_name())
    return [Imported(table, period, _packed(rows), rows.height, file.name, part=number, dated_by_name=dated)]


def joined(parts: Sequence[Arrays]) -> Arrays:
    """Each part is a range of pairs, and takes the place of whatever earlier parts have in that range."""
    columns = [PairColumns(**part) for part in parts]
    codes = np.unique(np.concatenate([part.codes for part in columns]))
    rationales = np.unique(np.concatenate([part.rationales for part in columns]))
    _require_few(codes=len(codes), rationales=len(rationales))
    rows: Arrays = {}
    for part in columns:
        places = codes.searchsorted(part.codes).astype(np.uint32)
        new = {
            "keys": places[part.keys >> 16] << 16 | places[part.keys & 0xFFFF],
            "effective": part.effective,
            "deleted": part.deleted,
            "modifier_allowed": part.modifier_allowed,
            "rationale": rationales.searchsorted(part.rationales).astype(np.uint8)[part.rationale],
        }
        if not rows:
            rows = new
        elif len(new["keys"]):
            before, after = rows["keys"] < new["keys"][0], rows["keys"] > new["keys"][-1]
            rows = {name: np.concatenate([old[before], new[name], old[after]]) for name, old in rows.items()}
    return rows | {"codes": codes, "rationales": rationales}


def _table_of(file: PublishedFile) -> TableName:
    """The two tables have one layout, and nothing in either says which it is."""
    if found := file.named(r"(ccipra|practitioner)|ccioph|hospital"):
        return "practitioner_pairs" if found[1] else "hospital_pairs"
    raise PrecedentError(
        "it holds NCCI code pairs, and only its name can say whose. Put practitioner or hospital in the name"
    )


def _cells(file: PublishedFile, first: int) -> pl.DataFrame:
    if file.sheet is not None:
        rows = [(row + [""] * len(_COLUMNS))[: len(_COLUMNS)] for row in file.rows()]
        return pl.DataFrame(rows[first:], dict.fromkeys(_COLUMNS, pl.String), orient="row")
    start = re.search(rf'^[" ]*{re.escape(file.top[first][0])}[" ]*{file.delimiter}', file.text, re.MULTILINE)
    if not start:
        raise unreadable_row(first + 1)
    try:
        cells = pl.read_csv(
            file.text[start.start() :].encode(),
            has_header=False,
            separator=file.delimiter,
            infer_schema=False,
            truncate_ragged_lines=True,
        )
        # A spreadsheet may have saved empty columns after these.
        return cells.select(pl.nth(at).alias(name) for at, name in enumerate(_COLUMNS))
    except pl.exceptions.PolarsError:
        raise PrecedentError("its rows are damaged. Download the file again") from None


def _typed(cells: pl.DataFrame, first_number: int) -> pl.DataFrame:
    def days(name: str) -> pl.Expr:
        since = (pl.col(name).str.to_date("%Y%m%d", strict=False) - PAIR_EPOCH).dt.total_days()
        return since.clip(0, NEVER_DELETED).cast(pl.UInt16)

    rows = (
        cells.with_columns(pl.all().fill_null("").str.strip_chars(" \r\x1a"))
        .with_row_index("number", first_number)
        .filter(pl.any_horizontal(pl.col(_COLUMNS) != ""))
        .with_columns(
            pl.col("column1", "column2").str.zfill(5),
            effective=days("effective"),
            deleted=pl.when(pl.col("deleted").is_in(["*", ""])).then(NEVER_DELETED).otherwise(days("deleted")),
        )
    )
    sound = (
        pl.all_horizontal(pl.col("column1", "column2").str.contains(_CODE))
        & pl.all_horizontal(pl.col("effective", "deleted").is_not_null())
        & pl.col("indicator").is_in(["0", "1", "9"])
    )
    if (damaged := rows.filter(~sound)).height:
        raise unreadable_row(damaged["number"][0])
    return rows


def _packed(rows: pl.DataFrame) -> Arrays:
    codes = pl.concat([rows["column1"].unique(), rows["column2"].unique()]).unique().sort()
    rationales = rows["rationale"].unique().sort()
    _require_few(codes=len(codes), rationales=len(rationales))
    column1, column2 = (pl.col(x).cast(pl.Enum(codes)).to_physical().cast(pl.UInt32) for x in ("column1", "column2"))
    rows = rows.select(
        pl.col("effective", "deleted").cast(pl.UInt16),
        "modifier_allowed",
        pl.col("rationale").cast(pl.Enum(rationales)).to_physical().cast(pl.UInt8),
        keys=(column1 * 65_536 + column2).cast(pl.UInt32),
    ).sort("keys", "effective")
    columns = {name: rows[name].to_numpy() for name in rows.columns}
    return vars(PairColumns(codes=np.array(codes, str), rationales=np.array(rationales, str), **columns))


def _require_few(*, codes: int, rationales: int) -> None:
    if codes > 1 << 16 or rationales > 1 << 8:
        raise PrecedentError("it has more codes or rationales than an NCCI table can have")
