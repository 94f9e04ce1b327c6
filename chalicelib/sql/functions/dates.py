"""The functions of dates, with SQLite's modifiers and formats. A time with a zone is read in UTC."""

import re
from collections.abc import Callable
from datetime import datetime

from chalicelib.sql.syntax.literals import date_in
from chalicelib.sql.syntax.tree import Node
from chalicelib.sql.values.comparisons import not_a_date
from chalicelib.sql.values.conversions import Value, as_date, as_number, cast_to_text, date_of_text
from chalicelib.sql.values.mql import Mql, cond, constant, convert, let, or_else, strict
from chalicelib.sql.values.ordering import expect, order_of

MAX_FORMAT = 200

_DAY = 86_400_000
_JULIAN_1970 = 210_866_760_000_000
"""The Julian day of 1970-01-01, in milliseconds."""
_MILLISECONDS = {"day": _DAY, "hour": 3_600_000, "minute": 60_000, "second": 1000}
_SHIFT = re.compile(r"([+-]?[0-9]{1,9}(?:\.[0-9]+)?) +(year|month|day|hour|minute|second)s?")
_FORMATS = {
    **{code: f"%{code}" for code in "YmdHMSjuUVG%"},
    "f": "%S.%L",
    "F": "%Y-%m-%d",
    "T": "%H:%M:%S",
    "R": "%H:%M",
}
_MODIFIER_HINT = "Use, in single quotes, '+7 days', '-1 month', 'start of year', 'weekday 1' or the like."


def moment(*values: Value, timed: bool = False) -> Mql:
    """The date that the arguments of a date function name. Only a `timed` function is of use on a time of day."""
    first = values[0]
    if len(values) > 1 and values[1].literal and values[1].literal.value == "unixepoch":
        date, values = _since_1970(as_number(expect(first, "number")).mql, 1000.0), values[1:]
    elif first.type == "number" and not first.origin and not first.literal:
        date = _since_1970({"$subtract": [as_number(first).mql, _JULIAN_1970 / _DAY]}, _DAY)
    elif first.type == "text" and not (first.literal and as_date(first).type == "date"):
        # As in SQLite, a time of day alone is on the first day of 2000.
        text = cast_to_text(_expect_dates(first, timed)).mql
        date = let(lambda one: or_else(date_of_text(one, first.spellings), _time_of_day(one)), text)
    else:
        date = as_date(_expect_dates(first, timed)).mql
    for modifier in values[1:]:
        date = _modified(date, modifier)
    return _in_calendar(date) if values[1:] else date


def _expect_dates(value: Value, timed: bool) -> Value:
    given = value.literal if value.type != "null" else None
    if given and as_date(value).type != "date" and not date_in(f"2000-01-01T{given.value}"):
        raise not_a_date(given)
    # The catalog counts a time of day among durations, or with no seconds among words.
    return value if timed and order_of(value) in ("duration", "text") else expect(value, "date")


def _since_1970(count: Mql, unit: float) -> Mql:
    return _in_calendar(convert({"$round": [{"$multiply": [count, unit, 1.0]}]}, "date"))


def date(*values: Value) -> Value:
    return Value(_start_of(moment(*values), "day"), "date")


def formatted(layout: str) -> Callable[..., Value]:
    def format(*values: Value) -> Value:
        return Value({"$dateToString": {"date": moment(*values, timed=_is_timed(layout)), "format": layout}}, "text")

    return format


def _is_timed(layout: str) -> bool:
    return set(re.findall("%(.)", layout)) <= set("HMSfTR%")


def part(operator: str) -> Callable[..., Value]:
    return lambda *values: Value({operator: {"date": moment(*values)}}, "number")


def julian_day(*values: Value) -> Value:
    return Value({"$divide": [{"$add": [{"$toLong": moment(*values)}, _JULIAN_1970]}, _DAY]}, "number")


def unix_time(*values: Value) -> Value:
    return Value(_seconds(moment(*values)), "number")


def strftime(layout: Value, *values: Value) -> Value:
    assert layout.literal
    if len(layout.literal.value) > MAX_FORMAT:
        raise layout.literal.error(f"A format of STRFTIME may have {MAX_FORMAT} characters at most")
    pieces = re.findall(r"%.?|[^%]+", str(layout.literal.value), re.DOTALL)
    node = layout.literal
    when = moment(*values, timed=_is_timed(node.value))
    return Value(strict(lambda date: {"$concat": [_piece(one, date, node) for one in pieces]}, when), "text")


def _piece(piece: str, date: Mql, layout: Node) -> Mql:
    code = piece[1:]
    if piece[0] != "%":
        return constant(piece)
    if code in _FORMATS:
        return {"$dateToString": {"date": date, "format": _FORMATS[code]}}
    if code == "s":
        return {"$toString": {"$toLong": _seconds(date)}}
    if code == "w":
        return {"$toString": {"$subtract": [{"$dayOfWeek": {"date": date}}, 1]}}
    if code == "W":
        days = {"$subtract": [{"$dayOfYear": {"date": date}}, {"$isoDayOfWeek": {"date": date}}]}
        return {"$substrCP": [{"$toString": {"$floor": {"$divide": [{"$add": [days, 707]}, 7]}}}, 1, 2]}
    raise layout.error(f"STRFTIME has no {piece}", f"It has %{' %'.join(sorted([*_FORMATS, *'swW']))}.")


def _time_of_day(text: Mql) -> Mql:
    return date_of_text({"$concat": ["2000-01-01T", text]})


def _in_calendar(date: Mql) -> Mql:
    """Null outside the years 1 to 9999."""
    return let(lambda one: cond({"$and": [{"$gte": [one, datetime.min]}, {"$lte": [one, datetime.max]}]}, one), date)


def _seconds(date: Mql) -> Mql:
    return {"$floor": {"$divide": [{"$toLong": date}, 1000]}}


def _modified(date: Mql, modifier: Value) -> Mql:
    assert modifier.literal
    text = str(modifier.literal.value).strip().lower()
    if text in ("start of day", "start of month", "start of year"):
        return _start_of(date, text.removeprefix("start of "))
    if re.fullmatch("weekday [0-6]", text):

        def onwards(day: Mql) -> Mql:
            days = {"$mod": [{"$subtract": [int(text[-1]) + 8, {"$dayOfWeek": {"date": day}}]}, 7]}
            return {"$add": [day, {"$multiply": [days, _DAY]}]}

        return let(onwards, date)
    found = _SHIFT.fullmatch(text)
    if not found or (found[2] not in _MILLISECONDS and ("." in found[1] or abs(int(found[1])) > 9999)):
        raise modifier.literal.error(f"{modifier.literal.text} is not a date modifier", _MODIFIER_HINT)
    if found[2] in _MILLISECONDS:
        return {"$add": [date, round(float(found[1]) * _MILLISECONDS[found[2]])]}
    return let(lambda day: _months_later(day, int(found[1]) * (12 if found[2] == "year" else 1)), date)


def _months_later(date: Mql, months: int) -> Mql:
    """As in SQLite, the days that the month lacks run into the next: January 31 and a month is in March."""
    first = _start_of(date, "month")
    later = {"$dateAdd": {"startDate": first, "unit": "month", "amount": months}}
    return {"$add": [later, {"$subtract": [date, first]}]}


def _start_of(date: Mql, unit: str) -> Mql:
    return {"$dateTrunc": {"date": date, "unit": unit}}
