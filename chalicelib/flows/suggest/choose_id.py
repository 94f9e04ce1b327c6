"""The columns that identify a sample's rows."""

import re
from collections.abc import Iterable, Iterator, Sequence

from chalicelib.core.answers.suggestions import Doubt
from chalicelib.core.errors import BadFile
from chalicelib.core.names import fold
from chalicelib.core.values import reads_as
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
_PRODUCT_KEY_NAME = re.compile(r"(?i)(?:^|[\W_])(?:sku|isbn(?:.?1[03])?|ean|upc|gtin|eidr|isan|isrc)$")
_COUNTER_NAME = re.compile(r"(?i)(?:row|line|index|seq|pos(?:ition)?|zeile)[\W_]*(?:id|no|nr|number)?\W*")
_KEY_WORD = re.compile(r"(?i)(?:code|код)$")
_IS_MEASURE = re.compile(r"\W{0,2}\d[\d.,:/ T-]*\W{0,2}").fullmatch
_IS_CODE = re.compile(r"(?!\W?\d*[.,]\d+$|\d{4}-\d\d-\d\d|\d\d?[./]\d\d?[./])\S*\d\S*").fullmatch


def is_key_name(path: str) -> bool:
    return bool(_KEY_NAME.search(path) or _CODE_NAME.search(path))


def choose_id(rows: Sequence[SampleRow], usual: Iterable[Sequence[str]] = ()) -> tuple[list[str], list[Doubt]]:
    """`usual` has the IDs of the collection's other feeds. One that the file has is taken, so that records meet."""
    names = list(dict.fromkeys(name for row in sorted(rows[:100], key=len, reverse=True) for name in row))
    spelled = {fold(name): name for name in names}
    for parts in usual:
        if all(fold(part) in spelled for part in parts):
            known = [spelled[fold(part)] for part in parts]
            chosen = _completed(rows, known)
            return chosen, list(_doubts(rows, chosen, known, []))
    filled = [name for name in names if sum(name in row for row in rows) >= _FILLED * len(rows)] or names
    lasting = [name for name in filled if not _is_counter(name, rows)] or filled
    ranked = sorted(lasting, key=lambda name: (_rank(name, rows), name.count("."), not _PRODUCT_KEY_NAME.search(name)))
    unique = [name for name in ranked if _share_distinct(rows, [name]) >= (_DISTINCT if is_key_name(name) else 1)]
    first = _first_part(rows, ranked, unique, counters=[name for name in filled if name not in lasting])
    _check_header(first, rows)
    chosen = _completed(rows, [first])
    rivals = [name for name in unique if name not in chosen and is_key_name(name)]
    return chosen, list(_doubts(rows, chosen, [], rivals))


def _first_part(rows: Sequence[SampleRow], ranked: list[str], unique: list[str], counters: list[str]) -> str:
    """Prices and dates come last, however well they tell the rows of one file apart."""
    keys = [name for name in ranked if _rank(name, rows) < 2]
    if keys:
        return next((name for name in unique if name in keys), keys[0])
    words = [name for name in ranked if _rank(name, rows) < 4 or not _is_measure(name, rows)]
    codes = [name for name in words if _rank(name, rows) == 2]
    likely = [name for name in unique if name in words]
    in_order = (
        *(name for name in likely if _rank(name, rows) < 4),
        *(name for name in codes if not _is_category(name, rows)),
        *likely,
        *filter(is_key_name, counters),
        *words,
        *ranked,
    )
    return in_order[0]


def _is_counter(name: str, rows: Sequence[SampleRow]) -> bool:
    """Whether it numbers the rows, so that next week's file may give the same numbers to other things."""
    if (_KEY_NAME.search(name) or _KEY_WORD.search(name)) and not _COUNTER_NAME.fullmatch(name):
        return False
    values = [row[name].removesuffix(".") for row in rows if name in row]
    return any(all(value == str(number) for number, value in enumerate(values, start)) for start in (0, 1))


def _is_measure(name: str, rows: Sequence[SampleRow]) -> bool:
    values = [row[name] for row in rows[:1000] if name in row]
    return sum(map(bool, map(_IS_MEASURE, values))) >= _FILLED * len(values)


def _check_header(name: str, rows: Sequence[SampleRow]) -> None:
    """A column's name that is spelled like its values, as A1 is above A2 and A3, is one of them."""
    shapes = {re.sub(r"\d+", "0", row[name]) for row in rows[:100] if name in row}
    if re.search(r"\d", name) and re.sub(r"\d+", "0", name) in shapes:
        message = f'The file seems to have no header: "{name[:60]}" looks like the values below it.'
        raise BadFile(message, "Ask for a first row that names the columns, or set id if that is a name.")


def _doubts(rows: Sequence[SampleRow], chosen: list[str], known: list[str], rivals: list[str]) -> Iterator[Doubt]:
    """One file shows only that an ID tells its own rows apart."""
    told = " + ".join(chosen)
    if guessed := [name for name in chosen if name not in known and (not is_key_name(name) or _is_counter(name, rows))]:
        message = (
            f"The ID {told} is a guess from the values of this file. Check that {' and '.join(guessed)} will never "
            "change for a record, and that no two records will share the ID. Else later files double or overwrite them."
        )
        if numbers := [name for name in rows[0] if reads_as(name) in ("number", "date")]:
            message += f' Check too that the file has a header, since a column is called "{numbers[0]}".'
        yield Doubt(message)
    elif rivals:
        message = f"{told} is taken for the ID, though {' or '.join(rivals[:3])} tells these rows apart too."
        yield Doubt(message, choices=[{"id": [name]} for name in rivals[:3]])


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
