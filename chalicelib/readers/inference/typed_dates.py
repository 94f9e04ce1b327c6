"""Dates that stay in an ID as they were typed, since nothing in their file shows that they are dates, or which."""

import re
from collections.abc import Collection, Iterator
from datetime import datetime, time, timedelta
from itertools import product

from chalicelib.core.catalog import Field
from chalicelib.readers.inference.date_keys import possible_ids
from chalicelib.readers.inference.dates import read_date, read_with_format

UNREAD = "unread"
"""Stands for the spellings that a reader would have changed, had the date not been part of a word."""

_EXCEL_EPOCH = datetime(1899, 12, 30)
_DAY_NUMBER = re.compile(r"[2-5][0-9]{4}")
_DIGIT_FORMATS = {8: ("%Y%m%d", "%d%m%Y", "%m%d%Y"), 6: ("%y%m%d",)}
_DAY_AND_MONTH = ("{d}/{m}/", "{dd}/{mm}/", "{m}/{d}/", "{mm}/{dd}/")
_SPELLINGS = {
    "date": ("{Y}-{mm}-{dd}",),
    "number": ("{Y}{mm}{dd}", "{dd}{mm}{Y}", "{mm}{dd}{Y}", "{y}{mm}{dd}", "{days}"),
    "doubtful": (
        *(start + year for start in _DAY_AND_MONTH for year in ("{Y}", "{y}")),
        *(start.replace("/", mark) + "{Y}" for start in _DAY_AND_MONTH for mark in "-."),
        *("{dd}.{mm}.{y}", "{d}-{b}-{y}", "{dd}-{b}-{y}", "{dd}-{B}-{y}", "{d} {b} {y}", "{dd} {b} {y}"),
    ),
    "word": ("{Y}.{m}.{d}",),
    UNREAD: (
        *("{Y}.{mm}.{dd}", "{Y}.{m}.{d}", "{Y}/{mm}/{dd}", "{Y}/{m}/{d}"),
        *("{d} {b} {Y}", "{dd} {b} {Y}", "{d}-{b}-{Y}", "{dd}-{b}-{Y}", "{dd}-{B}-{Y}"),
        *("{Y}-{mm}-{dd}" + midnight for midnight in (" 00:00:00", "T00:00:00", "T00:00:00Z")),
    ),
}
"""By what the catalog counts them as."""


def rival_readings(stored: Field, sent: Field) -> set[str]:
    """Those of the stored texts under which a date that is sent may stand in another spelling."""
    pairs = product(_readings(stored), _readings(sent))
    rivals = {old for old, new in pairs if old != new and {old, new} != {"number", "word"}}
    return rivals | {"number"} if stored.compact_dates and not sent.compact_dates else rivals


def other_spellings(readings: Collection[str], text: str) -> dict[str, set[str]]:
    """By their form, those of each date that the text may be."""
    dates = list(map(_parts, _possible_dates(text)))
    forms = [form for reading in readings for form in _SPELLINGS[reading]] if dates else []
    return {form: set(map(form.format_map, dates)) for form in forms}


def _readings(field: Field) -> set[str]:
    """A few words, such as `Immediate` among dates, are not worth a search."""
    found = field.texts.keys() & _SPELLINGS.keys()
    return found if 2 * field.texts.get("word", 0) > sum(field.texts.values()) else found - {"word"}


def _possible_dates(text: str) -> Iterator[datetime]:
    if _DAY_NUMBER.fullmatch(text):
        yield _EXCEL_EPOCH + timedelta(int(text))
    elif text.isdigit():
        dates = (read_with_format(text, form) for form in _DIGIT_FORMATS.get(len(text), ()))
        yield from (date for date in dates if date and 1900 <= date.year < 2100)
    elif text[:1].isdigit():
        dates = (read_date(one)[0] for one in possible_ids(text, composite=False))
        yield from (date for date in dates if date and date.time() == time.min)


def _parts(date: datetime) -> dict[str, object]:
    year, day, month = {"Y": date.year, "y": f"{date:%y}"}, {"d": date.day, "dd": f"{date:%d}"}, f"{date:%b}"
    months = {"m": date.month, "mm": f"{date:%m}", "b": month, "B": month.upper()}
    return {**year, **months, **day, "days": (date - _EXCEL_EPOCH).days}
