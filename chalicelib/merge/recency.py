"""`newer_by`: which of two versions of a record is the later."""

import math
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from chalicelib.core.catalog import KeyPath, value_at
from chalicelib.core.errors import BadFile
from chalicelib.core.model import Record


def is_older(sent: Record, held: Record, path: KeyPath) -> bool:
    return is_earlier(recency(sent, path), recency(held, path))


def is_earlier(version: Any, other: Any) -> bool:
    """No version is earlier than any. Beside a date, a number is a stray."""
    if version is None or other is None:
        return other is not None
    if isinstance(version, datetime) != isinstance(other, datetime):
        return isinstance(other, datetime)
    return bool(version < other)


def recency(record: Record, path: KeyPath) -> Any:
    return recency_of(value_at(record, path))


def recency_of(value: Any) -> Any:
    """A date or a number. Other text, such as "unknown", is no value."""
    if not isinstance(value, str):
        return value if isinstance(value, datetime | int | float) else None
    with suppress(ValueError):
        number = int(value) if value.isdecimal() else float(value)
        return number if abs(number) < math.inf else None
    with suppress(ValueError, OverflowError):
        moment = datetime.fromisoformat(value)
        return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment
    return None


def check_orderable(name: str, records: Sequence[Record], path: KeyPath) -> None:
    """Refuse dates in a spelling that was not read, since `newer_by` would then guard nothing."""
    unread = [
        value
        for record in records
        if isinstance(value := value_at(record, path), str)
        and any(map(str.isdigit, value))
        and recency(record, path) is None
    ]
    if 2 * len(unread) > len(records):
        hint = f'Give its format, such as types = {{ "{name}" = "date:%d.%m.%Y" }}.'
        raise BadFile(f'newer_by needs a date or a number, and "{name}" holds "{unread[0][:50]}".', hint)
