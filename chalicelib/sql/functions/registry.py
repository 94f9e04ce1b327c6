"""Every function and operator by name. A new function is a line here, and one in docs/sql.md."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from chalicelib.core.errors import did_you_mean
from chalicelib.sql.functions import arithmetic, dates, letter_case, texts
from chalicelib.sql.functions.arithmetic import guarded, leading_number, numeric
from chalicelib.sql.syntax.tree import Node
from chalicelib.sql.values.comparisons import compare
from chalicelib.sql.values.conversions import (
    TRUE,
    Value,
    apply,
    as_date,
    as_seconds,
    as_truth,
    cast_to_text,
    one_of,
)
from chalicelib.sql.values.mql import Mql, cond, or_else, strict
from chalicelib.sql.values.ordering import common_order, expect, expect_an_order, order_of, ranked, sortable, unranked

_ANY = 127
_TABLE_OF_LETTERS = 200


class Function(NamedTuple):
    least: int
    most: int
    build: Callable[..., Value]
    on_arrays: bool = False
    """Whether it takes an array whole. Any other function is applied to each element."""
    copies_text: bool = False
    """Whether its result is a new text as long as its arguments, which therefore count against a row's memory."""
    grows_text: bool = False
    """Whether its result can be longer than all its arguments. `build` first takes the bytes that it may have."""
    time_at: int | None = None
    """The place of the argument that is a time, and that is the present if it is 'now' or left out."""
    terms: int = 1
    """What a call counts towards a query's size."""


def _coalesce(*values: Value) -> Value:
    return one_of(values, lambda parts: {"$ifNull": parts})


def _nullif(*values: Value) -> Value:
    def blank(value: Value, other: Value) -> Value:
        return one_of([value], lambda parts: cond({"$eq": [compare("=", value, other).mql, TRUE]}, None, parts[0]))

    return apply(blank, *values, shared=True)


def _iif(test: Value, *results: Value) -> Value:
    return one_of(results, lambda parts: cond({"$eq": [as_truth(test).mql, TRUE]}, *parts))


def _extreme(operator: str) -> Callable[..., Value]:
    def choose(parts: list[Mql]) -> Mql:
        return strict(lambda *known: {operator: list(known)}, *parts)

    def extreme(*values: Value) -> Value:
        order = common_order(map(expect_an_order, values))
        if order is None or order == "text" or not any(value.type in ("text", "mixed") for value in values):
            return one_of(list(map(sortable, values)), choose)
        return one_of(values, lambda _: unranked(choose([ranked(value, order) for value in values])))

    return extreme


def _copying(least: int, most: int, build: Callable[..., Value], terms: int = 1) -> Function:
    return Function(least, most, build, copies_text=True, terms=terms)


def _dated(build: Callable[..., Value], most: int = 6) -> Function:
    return Function(0, most, build, time_at=0)


def _array_length(value: Value) -> Value:
    return Value({"$size": or_else(value.mql, [])} if value.many else cond({"$gt": [value.mql, None]}, 1, 0), "number")


def _single(operator: str) -> Function:
    return Function(1, 1, numeric(lambda number: {operator: [number]}))


OPERATORS = {
    "+": Function(2, _ANY, arithmetic.variadic("$add")),
    "*": Function(2, _ANY, arithmetic.variadic("$multiply")),
    "/": Function(2, 2, arithmetic.divide),
    "%": Function(2, 2, arithmetic.remainder),
    "||": _copying(2, _ANY, texts.joined),
}
FUNCTIONS = {
    "COALESCE": Function(2, _ANY, _coalesce, on_arrays=True),
    "IFNULL": Function(2, 2, _coalesce, on_arrays=True),
    "NULLIF": Function(2, 2, _nullif),
    "IIF": Function(3, 3, _iif, on_arrays=True),
    "MIN": Function(2, _ANY, _extreme("$min")),
    "MAX": Function(2, _ANY, _extreme("$max")),
    "ARRAY_LENGTH": Function(1, 1, _array_length, on_arrays=True),
    "ABS": _single("$abs"),
    "CEIL": _single("$ceil"),
    "CEILING": _single("$ceil"),
    "FLOOR": _single("$floor"),
    "TRUNC": _single("$trunc"),
    "EXP": _single("$exp"),
    "SIGN": Function(1, 1, guarded(lambda number: {"$cmp": [number, 0]})),
    "ROUND": Function(1, 2, arithmetic.rounded),
    "MOD": Function(2, 2, arithmetic.modulo),
    "POW": Function(2, 2, arithmetic.power),
    "POWER": Function(2, 2, arithmetic.power),
    "SQRT": Function(1, 1, arithmetic.partial("$sqrt", "$gte")),
    "LN": Function(1, 1, arithmetic.partial("$ln", "$gt")),
    "LOG10": Function(1, 1, arithmetic.partial("$log10", "$gt")),
    "LENGTH": Function(1, 1, texts.length),
    "UPPER": _copying(1, 1, texts.textual(letter_case.upper), terms=_TABLE_OF_LETTERS),
    "LOWER": _copying(1, 1, texts.textual(letter_case.lower), terms=_TABLE_OF_LETTERS),
    "TRIM": _copying(1, 2, texts.trimming("$trim")),
    "LTRIM": _copying(1, 2, texts.trimming("$ltrim")),
    "RTRIM": _copying(1, 2, texts.trimming("$rtrim")),
    "SUBSTR": _copying(2, 3, texts.substring),
    "SUBSTRING": _copying(2, 3, texts.substring),
    "REPLACE": Function(3, 3, texts.replacing, copies_text=True, grows_text=True),
    "INSTR": Function(2, 2, texts.position),
    "CONCAT": _copying(1, _ANY, texts.concat),
    "DATE": _dated(dates.date),
    "TIME": _dated(dates.formatted("%H:%M:%S")),
    "DATETIME": _dated(dates.formatted("%Y-%m-%d %H:%M:%S")),
    "NOW": _dated(as_date, most=0),
    "TIME_TO_SEC": Function(
        1, 1, lambda value: as_seconds(value if order_of(value) == "text" else expect(value, "duration"))
    ),
    "JULIANDAY": _dated(dates.julian_day),
    "UNIXEPOCH": _dated(dates.unix_time),
    "STRFTIME": Function(1, 7, dates.strftime, time_at=1, terms=dates.MAX_FORMAT // 2),
    "YEAR": Function(1, 1, dates.part("$year"), time_at=0),
    "MONTH": Function(1, 1, dates.part("$month"), time_at=0),
    "DAY": Function(1, 1, dates.part("$dayOfMonth"), time_at=0),
}
_FOLDING = _copying(1, 1, letter_case.folded, terms=_TABLE_OF_LETTERS)
AGGREGATES = {"COUNT": (0, 1), "GROUP_CONCAT": (1, 2), **dict.fromkeys(("SUM", "TOTAL", "AVG", "MIN", "MAX"), (1, 1))}

_DATED = ("DATE", "TIME", "DATETIME", "JULIANDAY", "UNIXEPOCH")
_FIXED = {"STRFTIME": (0, 2, 3, 4, 5, 6), "GROUP_CONCAT": (1,), **dict.fromkeys(_DATED, (1, 2, 3, 4, 5))}
"""The arguments that must be written out: formats, modifiers and separators."""

_CASTS: dict[str, Callable[[Value], Value]] = {
    "INT": partial(leading_number, integer=True),
    **dict.fromkeys(("CHAR", "CLOB", "TEXT", "STRING"), cast_to_text),
    **dict.fromkeys(("REAL", "FLOA", "DOUB", "NUM", "DEC"), leading_number),
    **dict.fromkeys(("DATETIME", "TIMESTAMP"), lambda value: Value(dates.moment(value), "date")),
    "DATE": dates.date,
}


def check_call(node: Node) -> str:
    """The op of a call whose name and arguments are in order: call, aggregate or distinct."""
    name, given = node.value, len(node.args)
    aggregate = name in AGGREGATES and (name not in FUNCTIONS or given < 2)
    if not aggregate and name not in FUNCTIONS:
        quoted = "A name with brackets in it needs double quotes."
        raise node.error(f"There is no function {name}", did_you_mean(name, [*FUNCTIONS, *AGGREGATES]) or quoted)
    least, most = AGGREGATES[name] if aggregate else FUNCTIONS[name][:2]
    if not least <= given <= most:
        raise node.error(f"{name} takes {least if least == most else f'{least} to {most}'} argument(s), not {given}")
    if node.op == "distinct" and not (aggregate and given):
        raise node.error("DISTINCT belongs in an aggregate, before its argument")
    for place, argument in enumerate(node.args):
        if place in _FIXED.get(name, ()) and not (argument.op == "literal" and isinstance(argument.value, str)):
            raise argument.error(f"This argument of {name} must be text in single quotes")
    return "aggregate" if aggregate and node.op == "call" else node.op


def function_of(node: Node) -> Function | None:
    if node.op == "folded":
        return _FOLDING
    if node.op == "cast":
        conversion = _cast(node)
        return Function(1, 1, conversion, time_at=0 if "DATE" in node.value or "TIME" in node.value else None)
    if node.op == "call":
        return FUNCTIONS[node.value]
    return OPERATORS[node.value] if node.op == "operator" else None


def _cast(node: Node) -> Callable[[Value], Value]:
    """As in SQLite, a part of the type's name decides: BIGINT, VARCHAR."""
    for part, conversion in _CASTS.items():
        if part in node.value:
            return conversion
    raise node.error(f"There is no type {node.value}", "Use INTEGER, REAL, NUMERIC, TEXT, DATE or DATETIME.")
