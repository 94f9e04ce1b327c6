"""The functions of text. They count characters from 1, as SQLite does."""

from collections.abc import Callable

from chalicelib.sql.functions.arithmetic import whole
from chalicelib.sql.values.conversions import Type, Value, as_number, as_text
from chalicelib.sql.values.mql import Mql, cond, constant, let, or_else, replaced, strict

_FAR = 2**30


def textual(body: Callable[..., Mql], result: Type = "text") -> Callable[..., Value]:
    """A function whose body takes texts and never meets a null."""
    return lambda *values: Value(strict(body, *(as_text(value).mql for value in values)), result)


def joined(*values: Value) -> Value:
    return Value({"$concat": [as_text(value).mql for value in values]}, "text")


def concat(*values: Value) -> Value:
    return Value({"$concat": [or_else(as_text(value).mql, "") for value in values]}, "text")


def trimming(operator: str) -> Callable[..., Value]:
    return textual(lambda text, characters=" ": {operator: {"input": text, "chars": characters}})


length = textual(lambda text: {"$strLenCP": or_else(text, "")}, "number")
position = textual(lambda text, part: {"$add": [{"$indexOfCP": [text, or_else(part, "")]}, 1]}, "number")
replace = textual(lambda text, old, new: cond({"$eq": [old, ""]}, text, replaced(text, old, new)))


def substring(text: Value, start: Value, count: Value | None = None) -> Value:
    """A negative start counts from the end, and a negative count takes the characters before the start."""

    def cut(text: Mql, start: Mql, count: Mql) -> Mql:
        def between(first: Mql) -> Mql:
            ends = [first, {"$add": [first, count]}]
            low = {"$max": [{"$min": ends}, 0]}
            return {"$substrCP": [text, low, {"$max": [{"$subtract": [{"$max": ends}, low]}, 0]}]}

        return let(between, {"$add": [start, cond({"$lt": [start, 0]}, {"$strLenCP": or_else(text, "")}, -1)]})

    counted = _bounded(count) if count else constant(_FAR)
    return Value(strict(cut, as_text(text).mql, _bounded(start), counted), "text")


def _bounded(value: Value) -> Mql:
    return strict(lambda n: {"$max": [{"$min": [n, _FAR // 2]}, -_FAR // 2]}, whole(as_number(value).mql))
