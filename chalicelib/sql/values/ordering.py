"""The one order of a value, which `<`, ORDER BY, MIN and MAX share, and the error when it has another than is asked.

Numbers and dates have their own. A field of text has that of what most of its texts spell. Text that a query works out
has none until it meets the other side of a comparison.
"""

import re
from collections.abc import Iterable

from bson import Decimal128

from chalicelib.core.catalog import Field
from chalicelib.core.errors import BadQuery
from chalicelib.core.local_spellings import DATE_READINGS, NUMBER_READINGS
from chalicelib.sql.syntax.tree import Node
from chalicelib.sql.values.conversions import (
    FieldFacts,
    Order,
    Value,
    as_date,
    as_number,
    as_seconds,
    by_kind,
    cast_to_text,
)
from chalicelib.sql.values.mql import Mql, cond, constant, convert, let, matches, strict

_ORDER_OF_TYPE: dict[str, Order] = {"number": "number", "boolean": "number", "date": "date"}
_ORDER_OF_READING: dict[str, Order] = {
    "number": "number",
    "date": "date",
    "zoned": "date",
    "duration": "duration",
    "doubtful": "doubtful",
    **dict.fromkeys(NUMBER_READINGS, "number"),
    **dict.fromkeys(DATE_READINGS, "date"),
}
_PRECEDENCE: tuple[Order, ...] = ("date", "number", "duration", "doubtful", "doubtful number", "text")
_LOCAL_READINGS: dict[Order | None, frozenset[str]] = {"number": NUMBER_READINGS, "date": DATE_READINGS}
_MEANT: dict[Order, Order] = {"doubtful": "date", "doubtful number": "number"}
_LONG_DIGITS = "[0-9]{19,34}"
"""Too many for a 64-bit integer, and few enough for a decimal: an account number, say."""

_HOLDS: dict[Order | None, str] = {
    "duration": "durations",
    "number": "numbers",
    "date": "dates",
    "text": "text",
    "doubtful": "dates in an unknown format",
    "doubtful number": "numbers with an unknown decimal mark",
}


def origin_of(column: Node, field: Field) -> FieldFacts:
    """Placeholders such as `TBD` have no vote, and a field that holds nothing else has no order yet."""
    votes = dict.fromkeys(_PRECEDENCE, 0.0)
    for kind, count in field.kinds.items():
        if kind not in ("text", "object"):
            votes[_ORDER_OF_TYPE.get(kind, "text")] += count
    for reading, count in field.texts.items():
        if reading != "placeholder":
            share = count / sum(field.texts.values())
            votes[_ORDER_OF_READING.get(reading, "text")] += field.kinds.get("text", 0) * share
    held = [order for order in _PRECEDENCE if votes[order]]
    usual = _ORDER_OF_TYPE.get(field.type) or max(held, key=votes.__getitem__, default=None)
    amounts = field.kinds.get("text", 0) * field.texts.get("amount", 0) / (sum(field.texts.values()) or 1)
    if usual == "number" and amounts > votes["number"]:
        usual = "text"  # Most of it is in another currency than its numbers.
    # A few amounts among words, as in titles, are words too.
    among_words = 2 * field.texts.get("amount", 0) <= field.words
    readings = frozenset("word" if reading == "amount" and among_words else reading for reading in field.texts)
    order, spellings = _with_local_spellings(usual, field, column.value.is_id)
    return FieldFacts(column, order, frozenset(held), readings, column.value.is_id, spellings)


def _with_local_spellings(order: Order | None, field: Field, is_id: bool) -> tuple[Order | None, frozenset[str]]:
    """The spellings in which a field of text is read, or the doubt that they cast on its order, as `9,500` does."""
    texts = field.texts
    spellings = frozenset(one for one in texts if one in _LOCAL_READINGS.get(order, ()))
    if field.type != "text" or not spellings:
        return order, frozenset()
    if "doubtful number" in spellings or {"point number", "comma number"} <= spellings:
        doubt: Order = "doubtful number"
    elif order == "date" and len(texts.keys() & {"day first", "month first", "doubtful"}) > 1:
        doubt = "doubtful"
    else:
        return order, spellings
    # A few IDs that are spelled oddly are words among the others.
    are_few = is_id and 2 * sum(texts[one] for one in spellings) < sum(texts.values())
    return order if are_few else doubt, frozenset()


def order_of(value: Value) -> Order | None:
    return _ORDER_OF_TYPE.get(value.type) or (value.origin.order if value.origin else None)


def common_order(values: Iterable[Value]) -> Order | None:
    orders = set(map(order_of, values))
    return next((order for order in _PRECEDENCE if order in orders), None)


def is_spelled(value: Value) -> bool:
    """Whether it is text that stands for numbers or dates."""
    return value.type in ("text", "mixed") and order_of(value) not in (None, "text")


def expect(value: Value, order: Order) -> Value:
    """The same value, unless it is a field that mostly holds something else."""
    if value.origin and value.origin.order not in (None, order):
        raise _unreadable(value.origin, order)
    return value


def expect_an_order(value: Value) -> Value:
    """The same value, unless it is a field of amounts that stayed text, where `$9` would come after `€10`."""
    if value.origin and value.origin.order == "text" and "amount" in value.origin.readings:
        name = f'"{value.origin.column.value.name}"'
        hint = (
            f"Pick one sign and take it out, as in REPLACE({name}, '$', '') + 0 with WHERE {name} LIKE '$%'. "
            f"For the order of text, use CAST({name} AS TEXT)."
        )
        raise value.origin.column.error(
            f"{name} holds amounts as text, as mixed currencies are, and has no order", hint
        )
    return value


def expect_some_numbers(value: Value) -> Value:
    """Arithmetic shows a NULL for each word, so it is of use as soon as a field has any numbers."""
    has_numbers = value.origin and "number" in value.origin.held and value.origin.order != "doubtful number"
    return value if has_numbers else expect(value, "number")


def in_order(value: Value, order: Order) -> Value:
    """The value as it is compared in this order. What has no place there is null."""
    expect(value, _MEANT.get(order, order))
    if order == "number":
        return _exact_number(value)
    return {"date": as_date, "duration": as_seconds}.get(order, cast_to_text)(value)


def sortable(value: Value) -> Value:
    """The value as it sorts."""
    order = order_of(value)
    if order and is_spelled(value):
        return in_order(value, order)
    if not value.strays or (value.type == "mixed" and "object" not in value.strays):
        return value
    if value.type == "boolean":
        return Value(by_kind(value, {"boolean": lambda one: one}), "boolean")
    return {"number": as_number, "date": as_date}.get(value.type, cast_to_text)(value)


def ranked(value: Value, order: Order) -> Mql:
    """An object that sorts in this order and still has the value as it was sent, for `unranked`. Null has no rank."""

    def pair(one: Mql) -> Mql:
        rank = in_order(value.with_mql(one), order).mql
        return strict(lambda known: {"rank": known, "value": one}, rank)

    return let(pair, value.mql)


def unranked(pair: Mql) -> Mql:
    return let(lambda one: f"{one}.value", pair)


def _exact_number(value: Value) -> Value:
    if value.literal:
        written = value.literal.value if value.type == "text" else value.literal.text
        long = re.fullmatch(_LONG_DIGITS, written)
        return Value(constant(Decimal128(written)), "number") if long else as_number(value)
    if value.type != "text" or value.strays:
        return as_number(value)

    def parse(text: Mql) -> Mql:
        return cond(matches(text, rf"^{_LONG_DIGITS}\z"), convert(text, "decimal"), as_number(value.with_mql(text)).mql)

    return Value(let(parse, value.mql), "number")


def _unreadable(origin: FieldFacts, wanted: Order) -> BadQuery:
    name = f'"{origin.column.value.name}"'
    if wanted in ("text", "duration"):
        hint = f"To read it as text, use CAST({name} AS TEXT)."
    elif origin.order == "doubtful number":
        hint = f"""Set the feed's decimal, and {name} = "number" in its types, and load it again."""
        hint += f" Or take the thousands mark out, as in REPLACE({name}, ',', '') + 0."
    elif origin.order == "duration":
        hint = f"Compare it with a duration such as '1:30:00'. For its seconds, use TIME_TO_SEC({name})."
    elif origin.order == "date":
        hint = f"For a number, use YEAR({name}) or JULIANDAY({name})."
    elif origin.order == "number":
        hint = f"Compare it with a number. For seconds since 1970, use DATE({name}, 'unixepoch')."
    elif wanted == "date":
        hint = f"""Give its format in the feed's types, as in {name} = "date:%d/%m/%Y", and load it again."""
        hint += f" To read it as it is, use CAST({name} AS TEXT)."
    else:
        hint = (
            f"{name} + 0 reads those that are plain numbers. Take out other signs "
            f"with REPLACE(), or set its type in the feed's types. To compare it as text, put the other side in quotes."
        )
    return origin.column.error(f"{name} holds {_HOLDS[origin.order]}, which cannot be read as {_HOLDS[wanted]}", hint)
