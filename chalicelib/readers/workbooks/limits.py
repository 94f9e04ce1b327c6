"""What one workbook may hold. Past a limit it is refused; docs/workbooks.md states each."""

from chalicelib.core.errors import BadFile
from chalicelib.core.limits import MB

SHEETS = 5_000
ROWS = 2_000_000
COLUMNS = 16_384
CELLS = 50_000_000  # in one sheet, with the blanks to the left of a value
MERGED_RANGES = 1_000_000
UNPACKED_BYTES = 2_048 * MB
XLSB_SHEET_BYTES = 512 * MB  # its rows stay in memory, because its merged ranges come last
SHARED_STRINGS = 10_000_000
SHARED_STRING_BYTES = 512 * MB
ROW_BYTES = 16 * MB
WHOLE_MEMBER_BYTES = 32 * MB  # styles, the list of sheets, and the like
TABLE_DEPTH = 20


def check(amount: int, limit: int, what: str) -> None:
    if amount > limit:
        raise _refusal(f"{limit:,} {what}")


def check_size(size: int, limit: int, what: str) -> None:
    if size > limit:
        raise _refusal(f"{limit // MB:,} MB {what}")


def _refusal(limit: str) -> BadFile:
    return BadFile(f"The workbook is past the limit of {limit}.", "Split it into smaller files, or send it as CSV.")
