"""Reading a field's texts in the local spellings that the catalog has counted there."""

from functools import reduce

from chalicelib.core.local_spellings import (
    COMMA_NUMBER,
    GROUP_SPACES,
    LOCAL_DATE,
    NUMBER_READINGS,
    POINT_NUMBER,
    WEEKDAY,
    YEAR_LAST,
)
from chalicelib.sql.values.mql import Mql, cond, convert, let, matches, replaced


def plain_number(text: Mql, spellings: frozenset[str]) -> Mql:
    """`1.234,5` as `1234.5`. Any other text stays as it is."""
    if not spellings & NUMBER_READINGS:
        return text
    pattern, groups = (COMMA_NUMBER, ".") if "comma number" in spellings else (POINT_NUMBER, ",")

    def plain(one: Mql) -> Mql:
        digits = reduce(lambda rest, mark: replaced(rest, mark, ""), groups + GROUP_SPACES, one)
        return cond(matches(one, rf"^{pattern}\z"), replaced(digits, ",", "."), one)

    return let(plain, text)


def local_date(text: Mql, spellings: frozenset[str]) -> Mql:
    """Null for any other text. MongoDB takes the day first between points or dashes, and the month between slashes."""
    date = None
    if "local date" in spellings:
        found = {"$regexFind": {"input": text, "regex": rf"^(?={LOCAL_DATE}\z)(?:{WEEKDAY})?(.*)"}}
        date = let(lambda one: convert({"$arrayElemAt": [f"{one}.captures", 0]}, "date"), found)
    if spellings & {"day first", "month first"}:
        marked = replaced(text, "/", "-") if "day first" in spellings else _with_slashes(text)
        date = cond(matches(text, rf"^{YEAR_LAST}\z"), convert(marked, "date"), date)
    return date


def _with_slashes(text: Mql) -> Mql:
    """The dash of a time zone stays."""
    return replaced(replaced(text, "-", "/"), " /", " -")
