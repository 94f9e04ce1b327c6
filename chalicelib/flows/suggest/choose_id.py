"""The columns that identify a sample's rows."""

import re
from collections.abc import Iterable, Sequence

from chalicelib.core.names import fold
from chalicelib.readers.assemble.composite_id import telling_columns
from chalicelib.readers.samples import SampleRow

_FILLED = 0.8
"""Totals and notes have no ID."""
_DISTINCT = 0.95
"""A key may repeat in a few rows, which were sent twice."""
_KEY_NAME = re.compile(
    r"(?i:(?:^|[\W_])(?:[gu]?u?id|identifier|key|sku|isbn(?:.?1[03])?|ean|upc|gtin|eidr|isan|isrc|ref(?:erence)?))$"
    r"|[a-z](?:ID|Id)$|^[A-Z]{2,}ID$"
)
_CODE_NAME = re.compile(r"(?i)(?:code|number|nummer|код|номер|\bno\.?|\bnr\.?|#)$")
_IS_CODE = re.compile(r"(?!\W?\d*[.,]\d+$|\d{4}-\d\d-\d\d|\d\d?[./]\d\d?[./])\S*\d\S*").fullmatch


def is_key_name(path: str) -> bool:
    return bool(_KEY_NAME.search(path) or _CODE_NAME.search(path))


def choose_id(rows: Sequence[SampleRow], usual: Iterable[Sequence[str]] = ()) -> list[str]:
    """`usual` has the IDs of the collection's other feeds. One that the file has is taken, so that records meet."""
    names = list(dict.fromkeys(name for row in sorted(rows[:100], key=len, reverse=True) for name in row))
    spelled = {fold(name): name for name in names}
    for parts in usual:
        if all(fold(part) in spelled for part in parts):
            return _completed(rows, [spelled[fold(part)] for part in parts])
    filled = [name for name in names if sum(name in row for row in rows) >= _FILLED * len(rows)]
    ranked = sorted(filled, key=lambda name: (_rank(name, rows), name.count(".")))
    keys = [name for name in ranked if _rank(name, rows) < 2]
    shares = {name: _share_distinct(rows, [name]) for name in ranked}
    unique = [name for name in ranked if shares[name] >= (_DISTINCT if is_key_name(name) else 1)]
    if keys and fold(keys[0]) == "id":
        return _completed(rows, keys[:1])
    if unique and _rank(unique[0], rows) < (2 if keys else 4):
        return _completed(rows, unique[:1])
    return _completed(rows, keys[:1]) if keys else telling_columns(rows) or (unique or ranked or names)[:1]


def _rank(name: str, rows: Sequence[SampleRow]) -> int:
    """From 0, the likeliest to be a key: by its name, and then by its values."""
    if _KEY_NAME.search(name):
        return 0 if fold(name) == "id" else 1
    if _CODE_NAME.search(name):
        return 2
    # A short number is more often a year or a count, unless it stands first.
    values = [row[name] for row in rows[:1000] if name in row]
    is_long = name == next(iter(rows[0])) or all(len(value) > 4 for value in values)
    return 3 if is_long and sum(map(bool, map(_IS_CODE, values))) >= _FILLED * len(values) else 4


def _share_distinct(rows: Sequence[SampleRow], names: list[str]) -> float:
    ids = [tuple(map(row.get, names)) for row in rows if any(name in row for name in names)]
    return len(set(ids)) / max(len(ids), 1)


def _completed(rows: Sequence[SampleRow], names: list[str]) -> list[str]:
    """With the columns that keep apart the rows which share it."""
    if (share := _share_distinct(rows, names)) == 1:
        return names
    keyed = [row for row in rows if any(name in row for name in names)]
    more = telling_columns(keyed, [repr([row.get(name) for name in names]) for row in keyed]) or []
    is_resent = share >= _DISTINCT and is_key_name(names[0]) and not all(_is_category(name, rows) for name in more)
    return names if is_resent else names + more


def _is_category(name: str, rows: Sequence[SampleRow]) -> bool:
    """Whether a column holds a few words over and over, as one of countries does."""
    return _share_distinct(rows, [name]) <= 0.5 and all(row.get(name, "a")[0].isalpha() for row in rows)
