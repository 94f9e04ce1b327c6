"""From the tables of a TOML file to settings, with messages that name the place of a mistake."""

import re
from collections.abc import Sequence
from functools import cache
from typing import Any, Literal, TypeVar, Union, cast, get_args, get_origin, get_type_hints

import msgspec

from chalicelib.core.config.shapes import TomlTable
from chalicelib.core.errors import BadConfig, did_you_mean
from chalicelib.core.names import fold

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}
_DURATION_KEYS = ("every", "settle", "expect_every", "timeout", "history")
_NAME = re.compile(r"[^\W_][\w-]{0,62}")

_Section = TypeVar("_Section")


def is_name(name: str) -> bool:
    """feeddock's own collections start with "_", so no legal name reaches them."""
    return _NAME.fullmatch(name) is not None


def check_name(name: str, what: str) -> None:
    if not is_name(name):
        hint = 'Use up to 63 letters, digits, "-" and "_", starting with a letter or digit.'
        raise BadConfig(f'"{name}" cannot be the name of a {what}.', hint)


def check_keys(table: TomlTable, known: Sequence[str], where: str) -> None:
    for key in table:
        if key not in known:
            hint = did_you_mean(key, known) or f"The keys are {', '.join(known)}."
            raise BadConfig(f'{where} has the unknown key "{key}".', hint)


def layered(*tables: TomlTable) -> TomlTable:
    """Each table's keys win over those before it, and tables inside them are merged in the same way."""
    merged: TomlTable = {}
    for table in tables:
        earlier = {fold(key): key for key in merged}
        for key, value in table.items():
            below = merged.pop(earlier.pop(fold(key), key), None)
            merged[key] = layered(below, value) if isinstance(below, dict) and isinstance(value, dict) else value
    return merged


def convert(table: TomlTable, shape: type[_Section], where: str) -> _Section:
    """A key that takes a list also takes one value."""
    annotations = _annotations(cast(type, shape))
    lists = {key: listed(value) for key, value in table.items() if _is_list(annotations[key])}
    durations = {key: duration(table[key], f"{where} {key}") for key in _DURATION_KEYS if key in table}
    for key, value in table.items():
        _check_choice(value, annotations[key], f"{where} {key}")
    try:
        return msgspec.convert({**table, **lists, **durations}, shape)
    except msgspec.ValidationError as error:
        raise BadConfig(f"{where}: {str(error).replace('$.', '')}.") from None


def listed(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


@cache
def _annotations(shape: type) -> dict[str, Any]:
    return get_type_hints(shape)


def _is_list(annotation: Any) -> bool:
    return get_origin(annotation) is tuple


def _check_choice(value: Any, annotation: Any, where: str) -> None:
    if (choices := _choices(annotation)) and value not in choices:
        *others, last = (msgspec.json.encode(choice).decode() for choice in choices)
        given = msgspec.json.encode(value).decode()
        raise BadConfig(f"{where} cannot be {given}.", f"Write {', '.join(others)} or {last}.")


def _choices(annotation: Any) -> tuple[Any, ...]:
    """All that a key of this type can be set to; empty if that is no short list."""
    if get_origin(annotation) is Union:
        return tuple(choice for one in get_args(annotation) for choice in _choices(one))
    if annotation is bool:
        return True, False
    return get_args(annotation) if get_origin(annotation) is Literal else ()


def duration(value: Any, where: str) -> float:
    if value in (0, "0") and value is not False:
        return 0
    found = re.fullmatch(r"(\d+(?:\.\d+)?) ?([smhdw])", str(value).strip().lower())
    if not found:
        raise BadConfig(f"{where}: {value!r} is not a duration.", 'Write it as "30s", "15m", "6h", "1d" or "2w".')
    return float(found[1]) * _SECONDS[found[2]]
