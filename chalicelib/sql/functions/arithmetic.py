"""Arithmetic and the functions of numbers. None fails on any value: what has no result is null."""

from collections.abc import Callable

from bson import Decimal128

from chalicelib.sql.syntax.literals import NUMBER
from chalicelib.sql.values.conversions import Value, as_number, by_kind
from chalicelib.sql.values.mql import Mql, cond, convert, let, or_else, strict
from chalicelib.sql.values.ordering import expect_some_numbers

_NUDGE = Decimal128("1.0000000000000000000000001")


def numeric(body: Callable[..., Mql]) -> Callable[..., Value]:
    """A function whose body takes numbers and gives null for a null."""
    return lambda *values: Value(body(*(as_number(expect_some_numbers(value)).mql for value in values)), "number")


def guarded(body: Callable[..., Mql]) -> Callable[..., Value]:
    """A function whose body never meets a null."""
    return numeric(lambda *numbers: strict(body, *numbers))


def whole(number: Mql) -> Mql:
    """Cut off towards zero, and held to 64 bits as SQLite holds it."""
    return let(lambda n: convert(n, "long", cond({"$lt": [n, 0]}, -(2**63), 2**63 - 1)), number)


def variadic(operator: str) -> Callable[..., Value]:
    return numeric(lambda *numbers: {operator: list(numbers)})


def _dividing(operator: str) -> Callable[[Mql, Mql], Mql]:
    # The divisor itself becomes null, since MongoDB works out constant parts even in a branch that is never taken.
    return lambda top, bottom: {operator: [top, let(lambda n: cond({"$eq": [n, 0]}, None, n), bottom)]}


divide = numeric(_dividing("$divide"))
modulo = numeric(_dividing("$mod"))
remainder = numeric(lambda top, bottom: _dividing("$mod")(whole(top), whole(bottom)))


def partial(operator: str, test: str) -> Callable[..., Value]:
    """A function that is defined only where `test` holds between its argument and 0."""
    return numeric(lambda number: {operator: let(lambda n: cond({test: [n, 0]}, n), number)})


@guarded
def power(base: Mql, exponent: Mql) -> Mql:
    fractional = {"$and": [{"$lt": [base, 0]}, {"$ne": [exponent, {"$trunc": exponent}]}]}
    infinite = {"$and": [{"$eq": [base, 0]}, {"$lt": [exponent, 0]}]}
    return {"$pow": [cond({"$or": [fractional, infinite]}, None, base), exponent]}


@guarded
def rounded(number: Mql, places: Mql = 0) -> Mql:
    """MongoDB rounds a half to the even side. In decimal 2.675 is a half, and a nudge sends it away from zero."""
    nudged = {"$multiply": [convert(number, "decimal"), _NUDGE]}
    result = convert({"$round": [nudged, {"$min": [{"$max": [whole(places), 0]}, 20]}]}, "double")
    return cond({"$eq": [number, {"$trunc": number}]}, number, result)


def leading_number(value: Value, integer: bool = False) -> Value:
    """CAST reads as much of a text as is a number, and 0 if that is nothing."""

    def parse(text: Mql) -> Mql:
        found = {"$regexFind": {"input": text, "regex": r"^\s*" + ("[+-]?[0-9]+" if integer else NUMBER)}}
        return or_else(as_number(Value(let(lambda one: f"{one}.match", found), "text")).mql, 0)

    number = by_kind(
        value,
        {
            "number": lambda one: one,
            "boolean": lambda one: {"$toInt": one},
            "text": lambda one: strict(parse, one),
            "date": lambda one: {"$year": one},
        },
    )
    return Value(whole(number) if integer else number, "number")
