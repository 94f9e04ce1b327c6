"""The functions of text. They count characters from 1, as SQLite does."""

from collections.abc import Callable
from dataclasses import replace

from chalicelib.sql.functions.arithmetic import whole
from chalicelib.sql.values.conversions import Type, Value, as_number, cast_to_text
from chalicelib.sql.values.mql import Mql, cond, constant, each, let, or_else, reduced, replaced, strict
from chalicelib.sql.values.text_size import byte_length, if_it_fits

_FAR = 2**30
_RUN = 500


def textual(body: Callable[..., Mql], result: Type = "text") -> Callable[..., Value]:
    """A function whose body takes texts and never meets a null."""
    return lambda *values: Value(strict(body, *(cast_to_text(value).mql for value in values)), result)


def joined(*values: Value) -> Value:
    return Value({"$concat": [cast_to_text(value).mql for value in values]}, "text")


def concat(*values: Value) -> Value:
    return Value({"$concat": [or_else(cast_to_text(value).mql, "") for value in values]}, "text")


def trimming(operator: str) -> Callable[..., Value]:
    trim = textual(lambda text, characters=" ": {operator: {"input": text, "chars": characters}})

    def trimmed(text: Value, *characters: Value) -> Value:
        """Without its spaces, a field of text still has its order."""
        return replace(trim(text, *characters), origin=text.origin if text.type == "text" and not characters else None)

    return trimmed


length = textual(lambda text: {"$strLenCP": or_else(text, "")}, "number")
position = textual(lambda text, part: {"$add": [{"$indexOfCP": [text, or_else(part, "")]}, 1]}, "number")


def replacing(most: int, text: Value, old: Value, new: Value) -> Value:
    """The result may have `most` bytes."""
    old, new = cast_to_text(old), cast_to_text(new)
    sizes = [len(str(one.literal.value).encode()) for one in (old, new) if one.literal]
    grows = len(sizes) < 2 or sizes[0] < sizes[1]

    def replace_all(text: Mql, old: Mql, new: Mql) -> Mql:
        rest = byte_length(replaced(text, old, ""))
        times = {"$divide": [{"$subtract": [byte_length(text), rest]}, {"$max": [byte_length(old), 1]}]}
        size = {"$add": [rest, {"$multiply": [times, byte_length(new)]}]}
        return cond({"$eq": [old, ""]}, text, replaced(if_it_fits(text, size, most) if grows else text, old, new))

    return textual(replace_all)(text, old, new)


def join_all(items: Mql, separator: str, most: int) -> Mql:
    """An array of texts as one of up to `most` bytes, or null if it is empty."""

    def join(texts: Mql) -> Mql:
        return reduced(texts, None, lambda start, text: or_else({"$concat": [start, constant(separator), text]}, text))

    def join_in_runs(texts: Mql) -> Mql:
        # Each step copies the text so far, so one long run would take quadratic time.
        starts = {"$range": [0, {"$size": texts}, _RUN]}
        size = {"$sum": each(texts, lambda text: {"$add": [byte_length(text), len(separator.encode())]})}
        return join(each(if_it_fits(starts, size, most), lambda start: join({"$slice": [texts, start, _RUN]})))

    return let(join_in_runs, items)


def substring(text: Value, start: Value, count: Value | None = None) -> Value:
    """A negative start counts from the end, and a negative count takes the characters before the start."""

    def cut(text: Mql, start: Mql, count: Mql) -> Mql:
        def between(first: Mql) -> Mql:
            ends = [first, {"$add": [first, count]}]
            low = {"$max": [{"$min": ends}, 0]}
            return {"$substrCP": [text, low, {"$max": [{"$subtract": [{"$max": ends}, low]}, 0]}]}

        return let(between, {"$add": [start, cond({"$lt": [start, 0]}, {"$strLenCP": or_else(text, "")}, -1)]})

    counted = _bounded(count) if count else constant(_FAR)
    return Value(strict(cut, cast_to_text(text).mql, _bounded(start), counted), "text")


def _bounded(value: Value) -> Mql:
    return strict(lambda n: {"$max": [{"$min": [n, _FAR // 2]}, -_FAR // 2]}, whole(as_number(value).mql))
