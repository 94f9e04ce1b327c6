"""What comparisons mean. Each function takes single values and gives a truth."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from bson import Decimal128, ObjectId

from chalicelib.core.errors import BadQuery
from chalicelib.core.values import as_text as spelled
from chalicelib.core.values import kind_of
from chalicelib.sql.syntax.literals import DURATION, boolean_in, date_in, number_in
from chalicelib.sql.syntax.tree import Node
from chalicelib.sql.values.conversions import (
    FALSE,
    TRUE,
    UNKNOWN,
    Value,
    as_date,
    as_number,
    as_seconds,
    as_text,
    literal,
    without_strays,
)
from chalicelib.sql.values.mql import Mql, cond, constant, let, or_else, strict

OPERATORS = {"=": "$eq", "<>": "$ne", "<": "$lt", "<=": "$lte", ">": "$gt", ">=": "$gte"}
MIRRORED = {"=": "=", "<>": "<>", "<": ">", "<=": ">=", ">": "<", ">=": "<="}

_NEIGHBOURS = {"<": ("<=", -math.inf), "<=": ("<", math.inf), ">": (">=", math.inf), ">=": (">", -math.inf)}
_START_OF_A_DATE = re.compile(r"[0-9]{4}(-[0-9]{2}(-[0-9]{2}([T ][0-9:.]*)?)?)?|")


def compare(symbol: str, left: Value, right: Value) -> Value:
    if left.literal and not right.literal:
        return compare(MIRRORED[symbol], right, left)
    if left.literal:
        left, right = (as_number(side) if side.type == "boolean" else side for side in (left, right))
    elif symbol not in ("=", "<>"):
        left, right = ordered(left, right)
        if right.literal:
            operator, limit = bounded(symbol, right.literal.value)
            return _truth(operator, left.mql, constant(limit))
    elif right.literal:
        found = is_among(left, [right.literal])
        return found if symbol == "=" else negate(found)
    elif left.type != right.type:
        left, right = _loosely(left, right), _loosely(right, left)
    return _truth(OPERATORS[symbol], left.mql, right.mql)


def is_between(value: Value, low: Value, high: Value) -> Value:
    return Value({"$min": [compare(">=", value, low).mql, compare("<=", value, high).mql]}, "truth")


def is_among(value: Value, choices: Sequence[Node]) -> Value:
    if not choices:
        return Value(constant(FALSE), "truth")
    wanted = constant([one for choice in choices for one in equals(value, choice)])
    otherwise = UNKNOWN if any(choice.value is None for choice in choices) else FALSE
    found = strict(lambda one: cond({"$in": [one, wanted]}, TRUE, otherwise), value.mql, otherwise=UNKNOWN)
    return Value(found, "truth")


def negate(truth: Value) -> Value:
    return Value({"$subtract": [TRUE, truth.mql]}, "truth")


def not_a_date(node: Node) -> BadQuery:
    hint = "Write it as '2024-01-31' or '2024-01-31T10:30:00', in single quotes. For a year, use YEAR()."
    return node.error(f"{node.text[:40] or 'This number'} is not a date", hint)


def equals(value: Value, node: Node) -> list[Any]:
    """Everything that `value` may hold and that is equal to this literal."""
    if node.value is None:
        return []
    typed = _in_type_of(value, node)
    if value.type == "date" and kind_of(typed) != "date" and not value.strays and spelled(typed)[:1].isdigit():
        raise not_a_date(node)
    found = [typed]
    spellings = {spelled(typed), node.value if isinstance(node.value, str) else spelled(typed)}
    if value.type == "text" and node.text[:1].isdigit():
        # In `UPC = 0123` or `Amount = 10.50` the digits are meant as they stand.
        found, spellings = ([], {node.text}) if re.match("0[0-9]", node.text) else (found, {typed, node.text})
    for text in sorted(spellings):
        readings = [text, number_in(text), date_in(text), boolean_in(text)] if value.strays else [text]
        found += [one for one in readings if one is not None and spelled(one) == text and kind_of(one) in value.kinds]
        if "other" in value.kinds and ObjectId.is_valid(text):
            found.append(ObjectId(text))
    if value.type == "mixed" and "boolean" in value.strays and node.value in (0, 1):
        found += [bool(node.value), int(node.value)]
    decimals = [Decimal128(repr(typed))] if _is_fraction(typed) else []
    return [*{(kind_of(one), one): one for one in found}.values(), *decimals]


def bounded(symbol: str, limit: Any) -> tuple[str, Any]:
    """MongoDB's operator and limit for `<` and its kin.

    A stored decimal 9.99 lies a hair from the double 9.99. Set at the next double, the limit treats both alike.
    """
    if _is_fraction(limit):
        symbol, side = _NEIGHBOURS[symbol]
        limit = math.nextafter(limit, side)
    return OPERATORS[symbol], limit


def _is_fraction(value: Any) -> bool:
    return type(value) is float and math.isfinite(value) and not value.is_integer()


def ordered(left: Value, right: Value) -> tuple[Value, Value]:
    """Both sides in the type in which `<` compares them. Only the right one may be a literal."""
    if right.literal and right.type != "null":
        return _against_literal(left, right.literal)
    if left.type == right.type:
        return without_strays(left), without_strays(right)
    types = {left.type, right.type}
    conversion = as_date if "date" in types else as_number if types & {"number", "boolean"} else as_text
    return conversion(left), conversion(right)


def _against_literal(value: Value, node: Node) -> tuple[Value, Value]:
    if value.type in ("text", "mixed") and kind_of(node.value) == "number":
        return as_number(value), literal(node)
    if value.type == "text" and re.fullmatch(DURATION, spelled(node.value)):
        return as_seconds(value), as_seconds(literal(node))
    bound = literal(replace(node, value=_in_type_of(value, node)))
    if value.type == "date" and bound.type != "date":
        if not (isinstance(node.value, str) and _START_OF_A_DATE.fullmatch(node.value)):
            raise not_a_date(node)
        return as_text(without_strays(value)), bound
    if value.type in ("boolean", "mixed") and value.type != bound.type:
        return (as_text(value), bound) if bound.type == "text" else (as_number(value), as_number(bound))
    return without_strays(value), bound


def _in_type_of(value: Value, node: Node) -> Any:
    """The literal in the value's type, or as it is if it has no meaning there."""
    text = spelled(node.value)
    readings = {
        "text": str,
        "number": lambda _: number_in(text) if isinstance(node.value, str) else node.value + 0,
        "date": date_in,
        "boolean": boolean_in,
    }
    typed = readings[value.type](text) if value.type in readings else None
    return node.value if typed is None else typed


def _loosely(value: Value, other: Value) -> Value:
    """The value in the type in which it is equal to `other` or not. A stray stays, and is unequal."""
    types = {value.type, other.type}
    conversion = as_date if "date" in types else as_number if "number" in types else as_text
    mql = let(lambda one: or_else(conversion(replace(value, mql=one)).mql, one), value.mql)
    return replace(value, mql=mql)


def _truth(operator: str, left: Mql, right: Mql) -> Value:
    return Value(strict(lambda a, b: cond({operator: [a, b]}, TRUE, FALSE), left, right, otherwise=UNKNOWN), "truth")
