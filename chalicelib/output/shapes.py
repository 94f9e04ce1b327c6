"""Stored values as answers give them: in their field's type, under their own names, and repeats as arrays."""

import math
import re
from collections.abc import Callable
from typing import Any

from chalicelib.core.catalog import Field, Fields
from chalicelib.core.model import Record
from chalicelib.core.values import as_text, exact_date, kind_of

Shape = Callable[[Any], Any]
Shaper = Callable[[list[Record]], None]

_PLAIN_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,14})(\.[0-9]+)?")


def shaper(fields: Fields, managed: bool) -> Shaper:
    """A function that shapes rows in place. Their top-level keys stay. Most fields need nothing, and cost nothing."""
    shapes = _shapes(fields, managed)

    def shape_rows(rows: list[Record]) -> None:
        for key, shape in shapes.items():
            for row in rows:
                if (value := row.get(key)) is not None:
                    row[key] = shape(value)

    return shape_rows


def _shapes(fields: Fields, managed: bool) -> dict[str, Shape]:
    return {key: shape for key, one in fields.items() if (shape := _shape(one, managed))}


def _shape(field: Field, managed: bool) -> Shape | None:
    if (
        managed
        and len(field.kinds) == 1
        and all(field.kinds.values())
        and not (field.children or field.elements or field.repeats)
    ):
        return None
    single = _single(field, managed)
    inner = _shapes(field.children, managed) if field.children else {}
    names = {key: child.name for key, child in field.children.items() if key != child.name}
    if not (inner or names or field.repeats or (single and "array" in field.kinds)):
        return single

    def shape(value: Any) -> Any:
        if type(value) is list:
            return [shape(element) for element in value]
        if type(value) is not dict:
            return single(value) if single else value
        for key in inner.keys() & value.keys():
            if value[key] is not None:
                value[key] = inner[key](value[key])
        return {names.get(key, key): child for key, child in value.items()} if names else value

    return (lambda value: shape(value if type(value) is list else [value])) if field.repeats else shape


def _single(field: Field, managed: bool) -> Shape | None:
    kinds = field.kinds | field.elements if field.elements else field.kinds
    # Another program's values are answered as they are, and a column that is worked out has no counts.
    if not managed or not (any(field.kinds.values()) or any(field.elements.values())):
        return _tidy_number if "number" in kinds else None
    if field.type == "text":
        return _as_text if "number" in kinds or "date" in kinds else None
    return (
        {"number": _as_number, "date": exact_date, "boolean": _as_boolean}.get(field.type) if "text" in kinds else None
    )


def _tidy_number(value: Any) -> Any:
    if type(value) is not float:
        return value
    if math.isnan(value):
        return "NaN"
    if math.isinf(value):
        return "Infinity" if value > 0 else "-Infinity"
    return int(value) if value.is_integer() and abs(value) < 2**63 else value


def _as_text(value: Any) -> Any:
    return as_text(value) if kind_of(value) in ("number", "date") else value


def _as_number(value: Any) -> Any:
    if type(value) is str and _PLAIN_NUMBER.fullmatch(value) and as_text(float(value)) == value:
        return _tidy_number(float(value))
    return value


def _as_boolean(value: Any) -> Any:
    return value.lower() == "true" if type(value) is str and value.lower() in ("true", "false") else value
