"""Small pieces of MongoDB's expression language. In all of them a missing value counts as null."""

from collections.abc import Callable
from itertools import count
from typing import Any

Mql = Any
Stage = dict[str, Any]
Filter = dict[str, Any]

NOTHING: Filter = {"_id": {"$in": []}}
NOWHERE = "_feeddock.nothing"
"""A collection that is never written, for a pipeline that needs no records."""
BARRIER: Stage = {"$limit": 2**53}
"""Ends a view. MongoDB moves no filter past it, so no expression can fail on a row that the view leaves out."""

SCRATCH = "%5F"
"""What the names of working fields start with. Escaping never leaves it before anything but `id` and `fd`."""

_variables = count()


def constant(value: Any) -> Mql:
    """Whatever a user wrote passes through here, so that it cannot be read as a field or an operator."""
    return {"$literal": value}


def new_variable() -> str:
    return f"v{next(_variables)}"


def combined(operator: str, filters: list[Filter]) -> Filter:
    flat = [part for one in filters for part in (one[operator] if list(one) == [operator] else [one])]
    return flat[0] if len(flat) == 1 else {operator: flat}


def is_null(value: Mql) -> Mql:
    return {"$lte": [value, None]}


def is_type(value: Mql, name: str) -> Mql:
    return {"$eq": [{"$type": value}, name]}


def or_else(value: Mql, otherwise: Mql = None) -> Mql:
    return {"$ifNull": [value, otherwise]}


def cond(test: Mql, then: Mql, otherwise: Mql = None) -> Mql:
    return {"$cond": [test, then, otherwise]}


def convert(value: Mql, to: str, otherwise: Mql = None) -> Mql:
    return {"$convert": {"input": value, "to": to, "onError": otherwise}}


def matches(text: Mql, pattern: str) -> Mql:
    return {"$regexMatch": {"input": text, "regex": pattern}}


def replaced(text: Mql, old: Mql, new: Mql) -> Mql:
    return {"$replaceAll": {"input": text, "find": old, "replacement": new}}


def let(body: Callable[..., Mql], *values: Mql) -> Mql:
    """`body` on values that are worked out once, however often it uses them."""
    names = [None if _is_simple(value) else new_variable() for value in values]
    bound = {name: value for name, value in zip(names, values, strict=True) if name}
    result = body(*(f"$${name}" if name else value for name, value in zip(names, values, strict=True)))
    return {"$let": {"vars": bound, "in": result}} if bound else result


def strict(body: Callable[..., Mql], *values: Mql, otherwise: Mql = None) -> Mql:
    """As `let`, but `otherwise` if any of the values is null."""

    def guarded(*known: Mql) -> Mql:
        tests = [is_null(one) for one in known if not (isinstance(one, dict) and one.get("$literal") is not None)]
        return cond({"$or": tests} if len(tests) > 1 else tests[0], otherwise, body(*known)) if tests else body(*known)

    return let(guarded, *values)


def each(items: Mql, body: Callable[[Mql], Mql]) -> Mql:
    name = new_variable()
    result = body(f"$${name}")
    return items if result == f"$${name}" else {"$map": {"input": items, "as": name, "in": result}}


def reduced(items: Mql, first: Mql, step: Callable[[Mql, Mql], Mql]) -> Mql:
    """`step` takes the result so far and the next item."""
    return {"$reduce": {"input": items, "initialValue": first, "in": step("$$value", "$$this")}}


def present(items: Mql) -> Mql:
    return {"$filter": {"input": items, "cond": {"$gt": ["$$this", None]}}}


def listed(value: Mql) -> Mql:
    return let(lambda one: cond({"$isArray": [one]}, one, [one]), value)


def flattened(items: Mql) -> Mql:
    """One level of arrays fewer."""
    return reduced(items, [], lambda flat, item: {"$concatArrays": [flat, listed(item)]})


def depth(value: Mql) -> int:
    if isinstance(value, dict):
        return 2 if "$literal" in value else 1 + max(map(depth, value.values()), default=0)
    return 1 + max(map(depth, value), default=0) if isinstance(value, list) else 0


def _is_simple(value: Mql) -> bool:
    return "$literal" in value if isinstance(value, dict) else not isinstance(value, list)
