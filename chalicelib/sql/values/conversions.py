"""An expression with what is known of its type, and the conversions between types."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from chalicelib.core.values import Kind, kind_of
from chalicelib.core.values import as_text as spelled
from chalicelib.sql.syntax.literals import DATE, DURATION, NUMBER, date_in, number_in
from chalicelib.sql.syntax.tree import Node
from chalicelib.sql.values.local_spellings import local_date, plain_number
from chalicelib.sql.values.mql import (
    Mql,
    cond,
    constant,
    convert,
    each,
    flattened,
    is_type,
    let,
    matches,
    or_else,
    replaced,
)

Type = Kind | Literal["null", "mixed", "truth"]

Order = Literal["number", "date", "duration", "text", "doubtful", "doubtful number"]
"""Texts with two readings, such as `01/02/2024` and `9,500`, are doubtful: nobody knows their order."""

FALSE, UNKNOWN, TRUE = 0, 1, 2
"""A truth is one of these, so that AND is the least of its operands and OR the greatest."""

_NONE: frozenset[Kind] = frozenset()


@dataclass(frozen=True, slots=True)
class FieldFacts:
    """What the catalog tells of the field that a value comes from."""

    column: Node
    order: Order | None
    held: frozenset[Order]
    """The orders in which any of its values has a place."""
    readings: frozenset[str]
    """What its texts read as; see `Field.texts`."""
    is_id: bool = False
    spellings: frozenset[str] = frozenset()
    """The local spellings in which its texts are read as numbers or dates."""


@dataclass(frozen=True, slots=True)
class Value:
    mql: Mql
    type: Type
    strays: frozenset[Kind] = _NONE
    """The other kinds that it may hold; for a mixed value, all of them."""
    many: bool = False
    """Whether it is a flat array of such values, or null if there are none."""
    literal: Node | None = None
    origin: FieldFacts | None = None

    def with_mql(self, mql: Mql) -> "Value":
        return replace(self, mql=mql)

    @property
    def spellings(self) -> frozenset[str]:
        return self.origin.spellings if self.origin else frozenset()

    @property
    def kinds(self) -> frozenset[Kind]:
        return self.strays if self.type in ("null", "mixed", "truth") else self.strays | {self.type}


def literal(node: Node) -> Value:
    return Value(constant(node.value), "null" if node.value is None else kind_of(node.value), literal=node)


def _known(value: Value, convert: Callable[[Any], Any]) -> Value | None:
    """A literal is converted here and now."""
    if value.type == "null":
        return value
    return literal(replace(value.literal, value=convert(value.literal.value))) if value.literal else None


def by_kind(value: Value, ways: dict[Kind, Callable[[Mql], Mql]], keep: bool = False) -> Mql:
    """Convert each kind in its own way; any other becomes null, or with `keep` stays."""
    met = [kind for kind in ways if kind in value.kinds]
    if not met:
        return value.mql if keep else None
    if len(value.kinds) == 1:
        return ways[met[0]](value.mql)

    def choose(one: Mql) -> Mql:
        branches = [{"case": _is_kind(one, kind), "then": ways[kind](one)} for kind in met]
        return {"$switch": {"branches": branches, "default": one if keep else None}}

    return let(choose, value.mql)


def _is_kind(value: Mql, kind: Kind) -> Mql:
    if kind == "number":
        return {"$isNumber": value}
    if kind == "other":
        return {"$not": {"$in": [{"$type": value}, ["object", "array"]]}}
    return is_type(value, {"text": "string", "boolean": "bool"}.get(kind, kind))


def _same(value: Mql) -> Mql:
    return value


def as_number(value: Value) -> Value:
    """Text counts if it spells a number, however loosely. Anything else is null."""
    ways: dict[Kind, Callable[[Mql], Mql]] = {
        "number": _same,
        "text": lambda text: _number_of_text(plain_number(text, value.spellings)),
    }
    if value.type != "number":
        ways["boolean"] = lambda one: {"$toInt": one}
    known = _known(value, lambda one: number_in(one) if isinstance(one, str) else _number_of(one))
    return known or Value(by_kind(value, ways), "number")


def _number_of(value: Any) -> Any:
    if isinstance(value, bool):
        return int(value)
    return value if kind_of(value) == "number" else None


def _number_of_text(text: Mql) -> Mql:
    def parse(digits: Mql) -> Mql:
        # A failed conversion is slow, so only what may pass a double's 15 digits is tried as a long.
        double = convert(digits, "double")
        exact = cond({"$gt": [{"$strLenBytes": digits}, 15]}, convert(digits, "long", double), double)
        return cond(matches(digits, rf"^{NUMBER}\z"), exact)

    return let(parse, {"$trim": {"input": text}})


TEXT_WAYS: dict[Kind, Callable[[Mql], Mql]] = {
    "text": _same,
    "number": lambda one: {"$toString": {"$add": [one, 0]}},  # adding 0 takes the sign from -0.0
    "boolean": lambda one: {"$toString": one},
    "date": lambda one: {
        "$rtrim": {"input": replaced(replaced({"$toString": one}, "T00:00:00.000Z", ""), ".000Z", ""), "chars": "Z"}
    },
    "other": lambda one: let(lambda it: cond(is_type(it, "binData"), {"$toString": it}, convert(it, "string")), one),
}


def cast_to_text(value: Value) -> Value:
    return _known(value, spelled) or Value(by_kind(value, TEXT_WAYS), "text")


def as_date(value: Value) -> Value:
    known = _known(value, lambda one: date_in(spelled(one)))
    return known or Value(
        by_kind(value, {"date": _same, "text": lambda text: date_of_text(text, value.spellings)}), "date"
    )


def date_of_text(text: Mql, spellings: frozenset[str] = frozenset()) -> Mql:
    return let(lambda one: cond(matches(one, rf"^{DATE}\z"), convert(one, "date"), local_date(one, spellings)), text)


def as_seconds(value: Value) -> Value:
    """A time or duration, which is stored as text such as `01:56:20`. Anything else is null."""

    def total(found: Mql) -> Mql:
        sign, *parts = ({"$arrayElemAt": [f"{found}.captures", place]} for place in range(4))
        seconds = [{"$multiply": [{"$toDouble": part}, unit]} for part, unit in zip(parts, (3600, 60, 1), strict=True)]
        return {"$multiply": [{"$add": seconds}, cond({"$eq": [sign, "-"]}, -1, 1)]}

    return Value(let(total, {"$regexFind": {"input": cast_to_text(value).mql, "regex": rf"^{DURATION}\z"}}), "number")


def as_truth(value: Value) -> Value:
    """As in SQLite, a number is true unless it is 0, and text that is no number is false. XML's `true` is true."""
    if value.type == "truth":
        return value

    def truth(one: Value) -> Value:
        other = cond({"$in": [one.mql, ["true", True]]}, TRUE, FALSE) if one.type != "number" else UNKNOWN
        number = let(lambda n: cond({"$isNumber": n}, cond(n, TRUE, FALSE), other), as_number(one).mql)
        return Value(cond({"$lte": [one.mql, None]}, UNKNOWN, number), "truth")

    return apply(truth, value, shared=True)


def as_value(value: Value) -> Value:
    """A truth as SQLite answers it: 1, 0 or NULL."""
    return Value({"$arrayElemAt": [[0, None, 1], value.mql]}, "number") if value.type == "truth" else value


def apply(function: Callable[..., Value], *values: Value, shared: bool = False) -> Value:
    """A function of single values, on each element of those that are arrays. A truth holds if any element's does.

    A `shared` function may use each argument several times.
    """
    if not shared and not any(value.many for value in values):
        return function(*values)
    results: list[Value] = []

    def on_bound(*bound: Mql) -> Mql:
        results.append(_on_elements(function, [value.with_mql(mql) for value, mql in zip(values, bound, strict=True)]))
        return results[0].mql

    # Bound first, no argument is worked out again for each element of another.
    mql = let(on_bound, *(value.mql for value in values))
    return results[0].with_mql(mql)


def _on_elements(function: Callable[..., Value], values: list[Value]) -> Value:
    place = next((place for place, value in enumerate(values) if value.many), None)
    if place is None:
        return function(*values)
    results: list[Value] = []

    def on_element(element: Mql) -> Mql:
        one = replace(values[place], mql=element, many=False)
        results.append(_on_elements(function, [*values[:place], one, *values[place + 1 :]]))
        return results[0].mql

    mql = each(values[place].mql, on_element)
    if results[0].type == "truth":
        return Value(or_else({"$max": mql}, UNKNOWN), "truth")
    return replace(results[0], mql=flattened(mql) if results[0].many else mql, many=True, literal=None)


def one_of(values: Sequence[Value], choose: Callable[[list[Mql]], Mql]) -> Value:
    """A value that is one of these, as in CASE or COALESCE."""
    if any(value.type == "date" for value in values):
        values = [as_date(value) if value.literal and as_date(value).type == "date" else value for value in values]
    many = any(value.many for value in values)
    parts = [value.mql if value.many or not many else _alone(value.mql) for value in values]
    types = {value.type for value in values} - {"null"}
    kinds = _NONE.union(*(value.kinds for value in values))
    type: Type = "mixed" if len(types) > 1 else next(iter(types), "null")
    return Value(choose(parts), type, kinds - {type}, many, origin=shared_origin(values))


def shared_origin(values: Sequence[Value]) -> FieldFacts | None:
    """A field of text keeps its order through a choice, if whatever else is not a literal has that order too."""
    others = [value for value in values if not value.literal]
    origin = next((value.origin for value in others if value.origin and value.type in ("text", "mixed")), None)
    orders = {value.origin.order if value.origin else value.type for value in others}
    return origin if origin and orders == {origin.order} else None


def _alone(value: Mql) -> Mql:
    return let(lambda one: cond({"$gt": [one, None]}, [one]), value)
