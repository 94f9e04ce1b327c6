"""Nested records in the shape that a feed asks for: split by `record_per`, with the paths in `rename` moved up."""

from collections.abc import Iterator
from typing import Any

from chalicelib.core import limits
from chalicelib.core.catalog import TEXT_KEY
from chalicelib.core.config import Feed
from chalicelib.core.errors import BadFile
from chalicelib.core.model import Record
from chalicelib.core.names import fold

_Steps = list[str]
_Parsed = Iterator[tuple[int, Record, int]]


def reshaped(parsed: _Parsed, feed: Feed) -> _Parsed:
    moves = [(steps, new) for old, new in feed.rename.items() if len(steps := _steps(old)) > 1]
    for number, record, size in _split_all(parsed, feed) if feed.record_per else parsed:
        for steps, new in moves:
            _move_up(record, steps, new)
        yield number, record, size


def _steps(path: str) -> _Steps:
    return fold(path).replace("/", ".").replace("@", "").split(".")


def _split_all(parsed: _Parsed, feed: Feed) -> _Parsed:
    """The new records are numbered by their own places."""
    paths, number, total = sorted(map(_steps, feed.record_per), key=len), 0, 0
    for _, whole, _ in parsed:
        for record in _split(whole, paths):
            number, size = number + 1, len(str(record))
            if (total := total + size) > limits.UNPACKED_BYTES:
                most = limits.UNPACKED_BYTES // limits.MB
                raise BadFile(f"record_per makes more than {most:,} MB of it.", "Split it into smaller files.")
            yield number, _copy(record), size


def _split(record: Record, paths: list[_Steps]) -> Iterator[Record]:
    if not paths:
        yield record
        return
    for one in _one_per(record, paths[0]):
        yield from _split(one, paths[1:])


def _one_per(holder: Any, steps: _Steps) -> Iterator[Any]:
    """The holder once for each element at the path, with only that element there. With none, it stays as it is."""
    if (key := _key_in(holder, steps[0])) is None or holder[key] == []:
        yield holder
        return
    for element in holder[key] if type(holder[key]) is list else [holder[key]]:
        for value in _one_per(element, steps[1:]) if steps[1:] else [element]:
            yield holder | {key: value}


def _copy(value: Any) -> Any:
    """Records are tidied in place, so two must share nothing."""
    if type(value) is dict:
        return {key: _copy(inner) for key, inner in value.items()}
    return list(map(_copy, value)) if type(value) is list else value


def _move_up(record: Record, steps: _Steps, name: str) -> None:
    """A value stays where it is if the record has that name already, or if the way to it leads through an array."""
    key = _key_in(record, fold(name)) or name
    if record.get(key) not in ("", None) and fold(name) != steps[0]:
        return
    if (value := _take(record, steps)) is not None:
        rest = record.get(key)
        record[key] = {**_as_object(rest), **_as_object(value)} if rest else value


def _as_object(value: Any) -> Record:
    return value if type(value) is dict else {TEXT_KEY: value}


def _take(holder: Any, steps: _Steps) -> Any:
    if (key := _key_in(holder, steps[0])) is None:
        return None
    if not steps[1:]:
        return holder.pop(key)
    value = _take(inner := holder[key], steps[1:])
    if value is not None and not inner:
        del holder[key]
    elif value is not None and inner.keys() == {TEXT_KEY}:
        holder[key] = inner[TEXT_KEY]
    return value


def _key_in(holder: Any, folded: str) -> str | None:
    return next((key for key in holder if key.casefold() == folded), None) if type(holder) is dict else None
