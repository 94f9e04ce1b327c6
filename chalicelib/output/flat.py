"""Nested rows as a table: one column for each leaf path, worked out a column at a time."""

from collections.abc import Iterator, Sequence
from typing import Any

from chalicelib.core.catalog import Field, Fields
from chalicelib.core.model import Record

_EMPTY: Record = {}


def headers(fields: Fields) -> list[str]:
    """A flat name such as `a.b` can meet the path of the same spelling; the later one is numbered."""
    found: dict[str, None] = {}
    for name in _names(fields, ""):
        unique, copy = name, 0
        while unique in found:
            copy += 1
            unique = f"{name}:{copy}"
        found[unique] = None
    return list(found)


def columns(fields: Fields, rows: list[Record], nested: bool = False) -> Iterator[Sequence[Any]]:
    """The values under each header, for rows that have been shaped."""
    blank: Record = dict.fromkeys(field.name for field in fields.values()) if nested else dict.fromkeys(fields)
    turned = zip(*[(blank | row).values() for row in rows], strict=False)
    for field, values in zip(fields.values(), turned, strict=False):
        if not _is_opened(field):
            yield values
            continue
        if _has_own_column(field):
            yield [None if value and type(value) is dict else value for value in values]
        yield from columns(field.children, [value if type(value) is dict else _EMPTY for value in values], True)


def _names(fields: Fields, above: str) -> Iterator[str]:
    for field in fields.values():
        if not _is_opened(field) or _has_own_column(field):
            yield above + field.name
        if _is_opened(field):
            yield from _names(field.children, f"{above}{field.name}.")


def _is_opened(field: Field) -> bool:
    return bool(field.children) and "object" in field.kinds and not field.repeats


def _has_own_column(field: Field) -> bool:
    """Whether the path is an object in one record and a value or an array in another."""
    return len(field.kinds) > 1
