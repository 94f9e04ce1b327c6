"""Dates, times and durations, from Excel's day counts and from ISO 8601 text."""

from datetime import date, datetime, time, timedelta

from chalicelib.readers.tabular.sheet import Unreadable

DateCell = date | datetime | time | timedelta | Unreadable

_DAY = timedelta(days=1)
_FALSE_LEAP_DAY = 60
_DAY_0, _ORDINARY_DAYS = date(1899, 12, 30).toordinal(), 100_000
_LONGEST_CLOCK = 1000  # days; a larger count in a time format is a date whose day is not shown


def epoch(from_1904: bool, before_leap_day: bool) -> datetime:
    """Day 0. The 1900 system counts a 29 February that 1900 did not have."""
    return datetime(1904, 1, 1) if from_1904 else datetime(1899, 12, 31 if before_leap_day else 30)


def as_date(serial: float, from_1904: bool) -> DateCell:
    if _FALSE_LEAP_DAY < serial < _ORDINARY_DAYS and not (from_1904 or serial % 1):
        return date.fromordinal(_DAY_0 + int(serial))  # the commonest kind, in a fifth of the time
    if 0 < serial < 1:
        return as_time(serial, from_1904)
    if not from_1904 and (serial == 0 or _FALSE_LEAP_DAY <= serial < _FALSE_LEAP_DAY + 1):
        return _no_such_date("1900-02-29" if serial else "1900-01-00")
    start = epoch(from_1904, before_leap_day=serial < _FALSE_LEAP_DAY)
    if not 0 <= serial < (datetime.max - start).days + 0.99999999:
        return _no_such_date(f"day {serial:g}")
    moment = start + _span(serial)
    return moment if serial % 1 else moment.date()


def as_time(serial: float, from_1904: bool) -> DateCell:
    if serial >= _LONGEST_CLOCK:
        return as_date(serial, from_1904)
    return (datetime.min + _span(serial)).time() if 0 <= serial < 1 else as_duration(serial)


def as_duration(serial: float) -> DateCell:
    return _span(serial) if abs(serial) < timedelta.max.days else Unreadable(f"a duration of {serial:g} days")


def time_or_duration(span: timedelta) -> time | timedelta:
    return (datetime.min + span).time() if timedelta() <= span < _DAY else span


def from_iso(text: str) -> DateCell:
    """A zone is dropped, since a cell shows none."""
    text = text.strip()
    try:
        if ":" in text[:4]:
            return time.fromisoformat(text).replace(tzinfo=None)
        moment = datetime.fromisoformat(text).replace(tzinfo=None)
    except ValueError:
        return _no_such_date(text[:40])
    return moment if moment.time() != time() else moment.date()


def _span(serial: float) -> timedelta:
    # Excel keeps milliseconds. What lies below is the float's error, and would turn 10:30:00 into 10:29:59.
    return timedelta(milliseconds=round(serial * 86_400_000))


def _no_such_date(what: str) -> Unreadable:
    return Unreadable(f"a date that does not exist ({what})")
