"""Dates that were typed as text."""

import re
from datetime import UTC, datetime
from functools import lru_cache
from typing import Literal

from chalicelib.core.local_spellings import WEEKDAY
from chalicelib.core.values import reads_as

_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTHS = {name[:length]: at for at, name in enumerate(_MONTH_NAMES.split(), 1) for length in (3, 9)} | {"sept": 9}

_TIME = r"(?:(?:T|,? +)(\d\d?):(\d\d)(?::(\d\d)(?:[.,](\d{1,3})0*)?)?(?:\s?([AaPp])[Mm])?)?"
_DAY = r"(\d\d?)(?:st|nd|rd|th)?"
_YEAR_FIRST = re.compile(rf"(\d{{4}})([-/.])(\d\d?)\2(\d\d?){_TIME}", re.ASCII)
_YEAR_LAST = re.compile(rf"(\d\d?)([-/.])(\d\d?)\2(\d{{4}}){_TIME}", re.ASCII)
_DAY_AND_NAME = re.compile(rf"{_DAY}\.?[-/ ]([A-Za-z]{{3,9}})\.?,?[-/ ](\d{{4}}){_TIME}", re.ASCII)
_NAME_AND_DAY = re.compile(rf"([A-Za-z]{{3,9}})\.? {_DAY},? (\d{{4}}){_TIME}", re.ASCII)
_SHORT_YEAR = re.compile(rf"(?:\d\d?/\d\d?/|[0-3]\d\.[01]\d\.|\d\d?[- ][A-Za-z]{{3}}[- ])\d\d{_TIME}", re.ASCII)
_WEEKDAY = re.compile(rf"\A{WEEKDAY}")
_TIME_ALONE = re.compile(r"(\d{1,4}):(\d\d)(?=[: AP])(?::(\d\d))? ?(?:([AP])M)?", re.ASCII)
_VERSION = re.compile(r"\d{4}\.(?:\d\.\d+|\d+\.\d)")
_DATE_MARK = re.compile(r"\d\d?([-/.])\d\d?\1\d{4}")

DateOrder = Literal["day first", "month first"]

Readings = tuple[datetime | None, datetime | None]
"""What a text means with the day first, and with the month first."""


@lru_cache(maxsize=1 << 14)
def read_date(text: str) -> Readings:
    """A time zone, or a fraction finer than milliseconds, makes no date here: the stored date would lose it."""
    text = _WEEKDAY.sub("", text)
    if found := _YEAR_LAST.fullmatch(text):
        first, _, second, year, *clock = found.groups()
        return _moment(year, int(second), first, clock), _moment(year, int(first), second, clock)
    if found := _YEAR_FIRST.fullmatch(text):
        year, _, month, day, *clock = found.groups()
        moment = _moment(year, int(month), day, clock)
    elif found := _DAY_AND_NAME.fullmatch(text):
        day, name, year, *clock = found.groups()
        moment = _moment(year, _MONTHS.get(name.lower(), 0), day, clock)
    elif found := _NAME_AND_DAY.fullmatch(text):
        name, day, year, *clock = found.groups()
        moment = _moment(year, _MONTHS.get(name.lower(), 0), day, clock)
    else:
        moment = None
    return moment, moment


def date_mark(text: str) -> str | None:
    """What separates the numbers of a date whose year comes last."""
    found = _DATE_MARK.match(text)
    return found[1] if found else None


def may_be_version(text: str) -> bool:
    return _VERSION.fullmatch(text) is not None


def looks_like_date(text: str) -> bool:
    """Whether it is written as a date, even one that does not exist."""
    named = _DAY_AND_NAME.fullmatch(text) or _NAME_AND_DAY.fullmatch(text)
    if named:
        return named[1].lower() in _MONTHS or named[2].lower() in _MONTHS
    return bool(_YEAR_FIRST.fullmatch(text) or _YEAR_LAST.fullmatch(text))


def in_utc(moment: datetime) -> datetime | None:
    """As a date is stored: with no zone, and in whole milliseconds."""
    try:
        moment = moment.astimezone(UTC) if moment.tzinfo else moment
    except OverflowError:
        return None
    return moment.replace(tzinfo=None, microsecond=moment.microsecond // 1000 * 1000)


def read_zoned(text: str) -> datetime | None:
    try:
        return in_utc(datetime.fromisoformat(text)) if reads_as(text) == "zoned" else None
    except ValueError:
        return None


def is_time(text: str) -> bool:
    """`1:56` alone is none, since it may be minutes and seconds, or a ratio."""
    return _TIME_ALONE.fullmatch(text) is not None


def read_time(text: str) -> str:
    """As a workbook's times and durations are stored."""
    found = _TIME_ALONE.fullmatch(text)
    if not found or (found[4] and int(found[1]) > 12):
        return text
    hours, minutes, seconds, half = found.groups()
    return f"{int(hours) % 12 + 12 * (half == 'P') if half else int(hours):02}:{minutes}:{seconds or '00'}"


def has_short_year(text: str) -> bool:
    return _SHORT_YEAR.fullmatch(text) is not None


def read_with_format(text: str, pattern: str) -> datetime | None:
    """By the feed's own format, or else by the one reading that the text has whatever the order of day and month."""
    try:
        moment = datetime.strptime(text, pattern)
    except (ValueError, re.error):
        return None if _YEAR_LAST.fullmatch(text) else read_date(text)[0] or read_zoned(text)
    return in_utc(moment)


def _moment(year: str, month: int, day: str, clock: list[str]) -> datetime | None:
    hours, minutes, seconds, fraction, half = clock
    hour = int(hours or 0)
    if half:
        hour = hour % 12 + 12 * (half in "Pp") if hour <= 12 else -1
    try:
        milliseconds = int((fraction or "").ljust(3, "0"))
        return datetime(int(year), month, int(day), hour, int(minutes or 0), int(seconds or 0), milliseconds * 1000)
    except ValueError:
        return None
