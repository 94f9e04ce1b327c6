"""What is remembered of a feed's last table, and the fingerprints by which its rows are known again."""

from datetime import date
from functools import partial
from typing import Any

import orjson
from msgspec import Struct
from xxhash import xxh3_64_intdigest

from chalicelib.core.model import SheetReport
from chalicelib.readers.inference.columns import SavedAs
from chalicelib.readers.inference.money import Money
from chalicelib.readers.tabular.sheet import Line, Row

MOST_ROWS = 500_000
"""Nothing is remembered of a longer file, so that memory stays bounded."""


class LastColumn(Struct, frozen=True):
    key: str
    sheet: str | None
    is_id: bool
    declared: str | None
    source: SavedAs
    survey: str
    conversion: str
    uniform: str | None
    """What all its cells are like, if they are alike and nothing else needs to see them."""


class Outline(Struct, frozen=True):
    """The rest of what reading gave, for a file that had no issue."""

    member: str | None
    replaces: bool
    fields: list[tuple[str, str, int, int]]
    """The key, name, `codes` and `compact_dates` of each, before the types were settled."""
    sheets: list[SheetReport]


class LastFile(Struct, frozen=True):
    """The first three lists have an item for each settled row."""

    ids: list[str]
    fingerprints: list[int]
    patterns: list[int]
    """The place in `keys` of those that the row gave."""
    keys: list[tuple[str, ...]]
    columns: dict[str, LastColumn]
    """By their table's place in the file, and theirs in that."""
    outline: Outline | None
    """Only where every row is settled."""


def fingerprints(rows: list[Row | Line], seed: int) -> list[int]:
    """Of the cells as they were saved. A row that cannot be encoded gets 0.

    JSON quotes the cells of a text file, so a Line, which has no quotes, cannot be taken for another row.
    """
    try:
        return [xxh3_64_intdigest(row.encode() if isinstance(row, str) else _encode(row), seed) for row in rows]
    except (orjson.JSONEncodeError, UnicodeEncodeError):
        half = len(rows) // 2
        return fingerprints(rows[:half], seed) + fingerprints(rows[half:], seed) if half else [0]


def _tagged(cell: Any) -> list[Any]:
    """No cell is a list, so a date cannot be taken for the text that spells it."""
    if type(cell) is date:
        return [cell.toordinal()]
    return [repr(cell), repr(cell.format)] if type(cell) is Money else [repr(cell)]


_encode = partial(orjson.dumps, default=_tagged, option=orjson.OPT_PASSTHROUGH_DATETIME)
