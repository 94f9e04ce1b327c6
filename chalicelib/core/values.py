"""The values that records hold, and their one spelling as text.

A stored value is text, an int, a float that is not whole or is past 2**53, a bool, a naive datetime in whole
milliseconds (midnight for a plain date), or a list or dict of these. A time or duration is text such as `01:56:20`.
A blank has no key; only inside a JSON array do None and "" keep their places.
"""

from datetime import datetime
from typing import Any, Literal

from chalicelib.core.names import name_of

Kind = Literal["text", "number", "boolean", "date", "object", "array", "other"]

_KINDS: dict[type, Kind] = {
    str: "text",
    bool: "boolean",
    int: "number",
    float: "number",
    datetime: "date",
    dict: "object",
    list: "array",
}


def kind_of(value: object) -> Kind:
    # The search is for subclasses, such as the driver's 64-bit int.
    return _KINDS.get(type(value)) or next((k for cls, k in _KINDS.items() if isinstance(value, cls)), "other")


def identical(a: Any, b: Any) -> bool:
    """Equal at every depth, without taking true for 1 as Python does."""
    if a != b:
        return False
    if isinstance(a, dict):
        return all(identical(value, b[key]) for key, value in a.items())
    if isinstance(a, list):
        return all(map(identical, a, b))
    return isinstance(a, bool) == isinstance(b, bool)


def date_text(value: datetime) -> str:
    if value.microsecond:
        return value.isoformat(timespec="milliseconds")
    return value.isoformat().removesuffix("T00:00:00")


def as_text(value: Any) -> str:
    """A single value as answers spell it."""
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, datetime):
        return date_text(value)
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**63:
        return str(int(value))
    return str(value)


def shown(value: Any) -> Any:
    """A stored value in JSON's own types and with its names unescaped."""
    if isinstance(value, dict):
        return {name_of(key): shown(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return [shown(inner) for inner in value]
    return value if value is None or isinstance(value, str | int | float) else as_text(value)


def moment(time: datetime | None) -> str | None:
    """When feeddock did something, in UTC."""
    return None if time is None else time.isoformat(timespec="seconds") + "Z"
