"""What comparisons mean. Each function takes single values and gives a truth."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from bson import Decimal128, ObjectId

from chalicelib.core.errors import BadQuery
from chalicelib.core.local_spellings import DATE_READINGS, GROUP_SPACES
from chalicelib.core.values import as_text as spelled
from chalicelib.core.values import kind_of
from chalicelib.sql.syntax.literals import DURATION, boolean_in, date_in, number_in
from chalicelib.sql.syntax.tree import Node
from chalicelib.sql.values.conversions import (
    FALSE,
    TRUE,
    UNKNOWN,
    Order,
    Value,
    as_date,
    as_number,
    as_seconds,
    cast_to_text,
    literal,
)
from chalicelib.sql.values.mql import Mql, cond, constant, let, or_else, strict
from chalicelib.sql.values.ordering import common_order, in_order, order_of, sortable

OPERATORS = {"=": "$eq", "<>": "$ne", "<": "$lt", "<=": "$lte", ">": "$gt", ">=": "$gte"}
MIRRORED = {"=": "=", "<>": "<>", "<": ">", "<=": ">=", ">": "<", ">=": "<="}

_NEIGHBOURS = {"<": ("<=", -math.inf), "<=": ("<", math.inf), ">": (">=", math.inf), ">=": (">", -math.inf)}
_MOST_DECIMALS = 6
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
    else:
        left, right = equated(left, right)
    return _truth(OPERATORS[symbol], left.mql, right.mql)


def equated(left: Value, right: Value) -> tuple[Value, Value]:
    """Two values that are no literals, in the forms that are the same exactly if the values are equal."""
    if left.type == right.type and not (spells_dates(left) or spells_dates(right)):
        return left, right
    if is_id(left) or is_id(right):
        return _converted_if_possible(left, cast_to_text), _converted_if_possible(right, cast_to_text)
    return _loosely(left, right), _loosely(right, left)


def is_id(value: Value) -> bool:
    """An ID is its exact text: `007` and `7` may be two records."""
    return value.origin is not None and value.origin.is_id and value.type == "text"


def is_between(value: Value, low: Value, high: Value) -> Value:
    return Value({"$min": [compare(">=", value, low).mql, compare("<=", value, high).mql]}, "truth")


def is_among(value: Value, choices: Sequence[Node]) -> Value:
    if not choices:
        return Value(constant(FALSE), "truth")
    wanted = constant([one for choice in choices for one in equals(value, choice)])
    otherwise = UNKNOWN if any(choice.value is None for choice in choices) else FALSE
    subject = _converted_if_possible(value, as_date) if spells_dates(value) else value
    found = strict(lambda one: cond({"$in": [one, wanted]}, TRUE, otherwise), subject.mql, otherwise=UNKNOWN)
    if value.spellings & DATE_READINGS:  # '31.01.2024' finds its own spelling too
        found = cond({"$in": [or_else(value.mql), wanted]}, TRUE, found)
    return Value(found, "truth")


def spells_dates(value: Value) -> bool:
    """Whether it is a field of dates that holds some as text, where one moment has many spellings."""
    origin = value.origin
    return (
        origin is not None and origin.order == "date" and bool(origin.readings & {"date", "zoned"} or origin.spellings)
    )


def negate(truth: Value) -> Value:
    return Value({"$subtract": [TRUE, truth.mql]}, "truth")


def not_a_date(node: Node) -> BadQuery:
    hint = "Write it as '2024-01-31' or '2024-01-31T10:30:00', in single quotes. For a year, use YEAR()."
    return node.error(f"{node.text[:40] or 'This number'} is not a date", hint)


def _not_a_number(node: Node) -> BadQuery:
    hint = "Write a number as 1234.5, with no currency or separator. To compare text, use CAST(x AS TEXT)."
    return node.error(f"{node.text[:40]} is not a number", hint)


def equals(value: Value, node: Node) -> list[Any]:
    """Everything that `value` may hold and that is equal to this literal."""
    if node.value is None:
        return []
    typed = _in_type_of(value, node)
    if not value.strays and kind_of(typed) != value.type and re.search("[0-9]", spelled(typed)):
        # It cannot be equal to anything here, and is most likely a date or a number in another notation.
        if value.type == "date":
            raise not_a_date(node)
        if value.type == "number" and value.origin:
            raise _not_a_number(node)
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
    if order_of(value) == "number" and "text" in value.kinds:
        found += _with_trailing_zeros(node)
        found += _in_local_spellings([spelled(node.value), *_with_trailing_zeros(node)], value.spellings)
    if spells_dates(value):
        found += filter(None, [date_in(spelled(node.value))])
    decimals = [Decimal128(repr(typed))] if _is_fraction(typed) else []
    return [*{(kind_of(one), one): one for one in found}.values(), *decimals]


def _with_trailing_zeros(node: Node) -> list[str]:
    """9000 finds "9000.00". A fraction in quotes finds only itself, since '1.1' and '1.10' may be two versions."""
    plain = re.fullmatch(r"(-?(?:0|[1-9][0-9]*))(?:\.([0-9]+))?", spelled(node.value))
    if not plain or (plain[2] and isinstance(node.value, str)) or re.match("0[0-9]", node.text):
        return []
    fraction = plain[2] or "0"
    return [f"{plain[1]}.{fraction:0<{width}}" for width in range(len(fraction), _MOST_DECIMALS + 1)]


def _in_local_spellings(numbers: list[str], spellings: frozenset[str]) -> list[str]:
    """1234.5 finds "1.234,5" in a field that is read so."""
    point, group = ",." if "comma number" in spellings else ".,"
    found = []
    for number in numbers if spellings else ():
        if plain := re.fullmatch(r"(-?)(0|[1-9][0-9]{0,17})(\.[0-9]+)?", number):
            sign, whole, fraction = plain.groups("")
            wholes = [f"{int(whole):_}".replace("_", mark) for mark in ("", group, *GROUP_SPACES)]
            found += [sign + one + fraction.replace(".", point) for one in wholes]
    return found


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
    order = common_order([left, right])
    if order in (None, "text") and left.type == right.type:
        return sortable(left), sortable(right)
    return in_order(left, order or "text"), in_order(right, order or "text")


def _against_literal(value: Value, node: Node) -> tuple[Value, Value]:
    text = spelled(node.value)
    order = _order_against(value, node)
    if node.is_parameter and not text.strip() and order != "text":
        raise node.error(f"This parameter is empty, where a {order} is needed", "For NULL, write NULLIF(:name, '').")
    if order == "duration":
        written = f"{text}:00" if text.count(":") == 1 else text
        if not re.fullmatch(DURATION, written):
            raise node.error(f"{node.text[:40]} is not a duration", "Write it as '1:30:00', or use TIME_TO_SEC().")
        return as_seconds(value), as_seconds(literal(replace(node, value=written)))
    if order == "date" and date_in(text) is None:
        if not (isinstance(node.value, str) and _START_OF_A_DATE.fullmatch(text)):
            raise not_a_date(node)
        return cast_to_text(as_date(value)), literal(node)
    if order == "number" and isinstance(node.value, str) and number_in(text) is None:
        if value.type == "boolean" and boolean_in(text) is not None:
            return as_number(value), as_number(literal(replace(node, value=boolean_in(text))))
        if not (node.is_parameter or (text and value.origin)):
            return cast_to_text(value), literal(node)
        raise _not_a_number(node)
    if value.type == "boolean" and (flag := boolean_in(text)) is not None:
        return sortable(value), literal(replace(node, value=flag))
    return in_order(value, order), in_order(literal(node), order)


def _order_against(value: Value, node: Node) -> Order:
    """The value's own order, if it has one other than that of text. Otherwise the literal tells what is meant."""
    own, text = order_of(value), spelled(node.value)
    if own and own != "text":
        return own
    undecided = own is None and (value.origin is not None or value.type == "mixed")
    if kind_of(node.value) == "number" or (undecided and (node.value in (True, False) or number_in(text) is not None)):
        return "number"
    if re.fullmatch(DURATION, text):
        return "duration"
    # What DATETIME() gives has a space where this has a T, so as text they would not compare.
    return "date" if date_in(text) and (value.origin or undecided or "T" in text) else "text"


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
    if common_order([value, other]) == "date":
        return _converted_if_possible(value, as_date)
    return _converted_if_possible(value, as_number if "number" in (value.type, other.type) else cast_to_text)


def _converted_if_possible(value: Value, conversion: Callable[[Value], Value]) -> Value:
    return value.with_mql(let(lambda one: or_else(conversion(value.with_mql(one)).mql, one), value.mql))


def _truth(operator: str, left: Mql, right: Mql) -> Value:
    return Value(strict(lambda a, b: cond({operator: [a, b]}, TRUE, FALSE), left, right, otherwise=UNKNOWN), "truth")
