"""`newer_by`: which of two versions of a record is the later."""

import math
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from chalicelib.core.catalog import TEXT_KEY, Fields, KeyPath, path_to
from chalicelib.core.config import Feed
from chalicelib.core.errors import BadFile
from chalicelib.core.model import Record
from chalicelib.core.names import fold


def recency_path(feed: Feed, fields: Fields) -> KeyPath:
    """Where records have the feed's `newer_by`, which may be a name from before `rename`. Empty if nowhere."""
    if feed.newer_by is None:
        return ()
    renames = {fold(old): new for old, new in feed.rename.items()}
    return path_to(renames.get(fold(feed.newer_by), feed.newer_by), fields)


def is_older(sent: Record, held: Record, path: KeyPath) -> bool:
    theirs, ours = recency(sent, path), recency(held, path)
    if ours is None or theirs is None:
        return ours is not None
    # Beside a date, a number is a stray.
    return (
        bool(theirs < ours)
        if isinstance(theirs, datetime) == isinstance(ours, datetime)
        else isinstance(ours, datetime)
    )


def recency(record: Record, path: KeyPath) -> Any:
    """A date or a number. Other text, such as "unknown", is no value."""
    value = _value_at(record, path)
    if not isinstance(value, str):
        return value if isinstance(value, datetime | int | float) else None
    with suppress(ValueError):
        number = int(value) if value.isdecimal() else float(value)
        return number if abs(number) < math.inf else None
    with suppress(ValueError, OverflowError):
        moment = datetime.fromisoformat(value)
        return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment
    return None


def check_orderable(feed: Feed, records: list[Record], path: KeyPath) -> None:
    """Refuse dates in a spelling that was not read, since `newer_by` would then guard nothing."""
    unread = [
        value
        for record in records
        if isinstance(value := _value_at(record, path), str)
        and any(map(str.isdigit, value))
        and recency(record, path) is None
    ]
    if 2 * len(unread) > len(records):
        hint = f'Give its format, such as types = {{ "{feed.newer_by}" = "date:%d.%m.%Y" }}.'
        raise BadFile(f'newer_by needs a date or a number, and "{feed.newer_by}" holds "{unread[0][:50]}".', hint)


def _value_at(record: Record, path: KeyPath) -> Any:
    value: Any = record
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value.get(TEXT_KEY) if isinstance(value, dict) else value
