"""Nested rows as a table: one column for each leaf path, worked out a column at a time."""

from collections.abc import Iterator, Sequence
from typing import Any

from chalicelib.core.catalog import Fields
from chalicelib.core.flat import column_paths, has_child_columns, has_own_column
from chalicelib.core.model import Record

_EMPTY: Record = {}


def headers(fields: Fields) -> list[str]:
    return list(column_paths(fields))


def columns(fields: Fields, rows: list[Record], nested: bool = False) -> Iterator[Sequence[Any]]:
    """The values under each header, for rows that have been shaped."""
    blank: Record = dict.fromkeys(field.name for field in fields.values()) if nested else dict.fromkeys(fields)
    turned = zip(*[(blank | row).values() for row in rows], strict=False)
    for field, values in zip(fields.values(), turned, strict=False):
        if not has_child_columns(field):
            yield values
            continue
        if has_own_column(field):
            yield [None if value and type(value) is dict else value for value in values]
        yield from columns(field.children, [value if type(value) is dict else _EMPTY for value in values], True)
