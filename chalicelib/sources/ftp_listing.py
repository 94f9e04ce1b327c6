"""The lines in which FTP servers describe files: MLSD's facts, and LIST in the Unix and Windows styles."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from chalicelib.sources.tree import Folder, ListedItem

_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_UNIX = re.compile(
    rf"(?P<kind>[-dlbcps])[-a-z]{{9}}.*?\s(?P<size>\d+)\s+(?P<month>{'|'.join(_MONTHS)})\s+(?P<day>\d\d?)\s+"
    r"(?:(?P<hour>\d\d?):(?P<minute>\d\d)|(?P<year>\d{4})) (?P<name>.+)",
    re.IGNORECASE | re.ASCII,
)
_WINDOWS = re.compile(
    r"(?P<month>\d\d)-(?P<day>\d\d)-(?P<year>\d\d(?:\d\d)?)\s+(?P<hour>\d\d?):(?P<minute>\d\d) ?(?P<half>[AP]M)?\s+"
    r"(?:<DIR> +|(?P<size>[\d,]+) )(?P<name>.+)",
    re.ASCII,
)


def parse_facts(line: str) -> ListedItem | None:
    """A line of MLSD or MLST; None for the folder itself and its parent."""
    text, _, name = line.partition(" ")
    facts = {key.lower(): value for key, _, value in (fact.partition("=") for fact in text.split(";"))}
    kind = facts.get("type", "file").lower()
    if kind in ("cdir", "pdir"):
        return None
    if "link" in kind:
        # The facts are those of the link, and not of what it leads to.
        return ListedItem(name, rough="")
    size, modified = whole_number(facts.get("size", "")), parse_time(facts.get("modify", ""))
    return ListedItem(name, size, modified, is_folder=kind == "dir", identity=facts.get("unique"))


def parse_time(text: str) -> float | None:
    """A time as MDTM and MLSD give it."""
    with suppress(ValueError):
        if found := re.fullmatch(r"(\d{4})(\d\d)(\d\d)(\d\d)(\d\d)(\d\d)(\.\d+)?", text):
            year, month, day, hour, minute, second = map(int, found.groups()[:6])
            return datetime(year, month, day, hour, minute, second, tzinfo=UTC).timestamp() + float(found[7] or 0)
    return None


def parse_list(lines: list[str], today: datetime) -> list[ListedItem] | None:
    """The answer to LIST; None if it is in a style that is not known here."""
    entries = []
    try:
        for line in lines:
            if found := _UNIX.fullmatch(line):
                entries.append(_unix_entry(found, today))
            elif found := _WINDOWS.fullmatch(line):
                entries.append(_windows_entry(found))
            elif not re.fullmatch(r"total \d+", line):
                return None
    except ValueError:
        return None
    return entries


def meet(forward: Folder, backward: Folder) -> bool:
    """Whether two listings, which were asked for in opposite orders, show the whole folder between them."""
    one, other = ([entry.name for entry in listed.entries] for listed in (forward, backward))
    shared = set(one) & set(other)
    # A server that ignores the order gives the same names twice, but not in reverse.
    overlap = [name for name in one if name in shared]
    return not forward.cut or (bool(shared) and overlap == [name for name in reversed(other) if name in shared])


def whole_number(text: str) -> int | None:
    return int(text) if re.fullmatch(r"[0-9]{1,18}", text) else None


def _unix_entry(found: re.Match[str], today: datetime) -> ListedItem:
    if found["kind"] == "l":
        return ListedItem(found["name"].partition(" -> ")[0], rough="")
    month, day = _MONTHS.index(found["month"].lower()) + 1, int(found["day"])
    if found["year"]:
        moment = datetime(int(found["year"]), month, day, tzinfo=UTC)
    else:
        moment = _latest(month, day, today).replace(hour=int(found["hour"]), minute=int(found["minute"]))
    return _dated_entry(found, moment, 86400 if found["year"] else 60, found["kind"] == "d")


def _latest(month: int, day: int, today: datetime) -> datetime:
    """A date with no year is within half a year of today, on a clock that may be ahead of ours."""
    for year in range(today.year + 1, today.year - 8, -1):
        with suppress(ValueError):
            if (moment := datetime(year, month, day, tzinfo=UTC)) < today + timedelta(31):
                return moment
    raise ValueError("no such day")


def _windows_entry(found: re.Match[str]) -> ListedItem:
    year, hour = int(found["year"]), int(found["hour"])
    if year < 100:
        year += 2000 if year < 70 else 1900
    if found["half"]:
        hour = hour % 12 + (12 if found["half"] == "PM" else 0)
    moment = datetime(year, int(found["month"]), int(found["day"]), hour, int(found["minute"]), tzinfo=UTC)
    return _dated_entry(found, moment, 60, found["size"] is None)


def _dated_entry(found: re.Match[str], moment: datetime, resolution: int, is_folder: bool) -> ListedItem:
    size = whole_number((found["size"] or "").replace(",", ""))
    return ListedItem(found["name"], size, moment.timestamp(), resolution, f"{size} {moment:%Y%m%d%H%M}", is_folder)
