"""Rows with markers, in a form that BSON can hold."""

from typing import Any

from chalicelib.core.model import Doubtful, Marker, Record

_DOUBTFUL = "doubtful"


def pack_row(row: Record) -> list[Any]:
    values = {key: None if isinstance(value, Marker) else value for key, value in row.items()}
    marked = {key: value for key, value in row.items() if isinstance(value, Marker | Doubtful)}
    return [values, {key: value.value if isinstance(value, Marker) else _DOUBTFUL for key, value in marked.items()}]


def unpack_row(values: Record, marks: dict[str, str]) -> Record:
    return values | {key: Doubtful(values[key]) if mark == _DOUBTFUL else Marker(mark) for key, mark in marks.items()}
