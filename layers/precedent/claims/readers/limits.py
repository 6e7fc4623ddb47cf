"""How large an input may be. Each limit is far above real use; docs/reference/formats.md lists them."""

from precedent.claims.problems import PrecedentError

MB = 1 << 20
FILE_BYTES = 8_192 * MB  # on disk, and again once unpacked
PACKING_RATIO = 500  # claims shrink to a tenth or a fiftieth
ANY_RATIO_BYTES = 32 * MB  # so little that it may be packed as tightly as it likes
ARCHIVE_DEPTH = 4
ARCHIVE_MEMBERS = 200_000
# X12 and JSON Lines are streamed. These are held in memory.
TABLE_BYTES = 2_048 * MB
TABLE_ROWS = 20_000_000
TABLE_COLUMNS = 2_000
ROW_CHARACTERS = MB
SHEET_CELLS = 60_000_000  # a sheet is loaded as the whole rectangle around its values
SHEET_CELLS_FOR_EACH_VALUE = 50
ANY_SHEET_CELLS = 4_000_000  # so few that they may be as empty as they like
JSON_BYTES = 256 * MB
JSON_CONTAINERS = 8_000_000  # objects and arrays in one value
JSON_COMMAS = 30_000_000
JSON_CLAIM_BYTES = 8 * MB  # 999 lines with all their elements take about 2 MB
JSON_DEPTH = 64


def too_large(what: str, limit: int, advice: str = "Split it into smaller files.") -> PrecedentError:
    return PrecedentError(f"{what} is larger than the limit of {limit // MB:,} MB. {advice}")
