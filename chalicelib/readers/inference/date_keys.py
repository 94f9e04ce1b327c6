"""Dates in IDs. However a file spells one, the ID has it as answers do."""

import re
from collections.abc import Callable, Iterable
from functools import partial
from itertools import product
from typing import get_args

from chalicelib.core.values import date_text
from chalicelib.readers.inference.dates import (
    DateOrder,
    date_mark,
    has_short_year,
    may_be_version,
    read_date,
    read_zoned,
)

_COMPONENT = re.compile(r"((?:[^\\|]|\\.)*)\|", re.DOTALL)
_ESCAPE = re.compile(r"\\(.)", re.DOTALL)
_FINER_THAN_STORED = re.compile(r"\.\d{3}0*[1-9]")
_SHORT_YEAR = re.compile(r"(?<=[-/. ])(?=\d\d(?:\Z|[T, ]+\d+:))")


def key_spelling(text: str, order: DateOrder | None = None) -> str:
    """One component of an ID. Without an `order`, the likes of 03/04/2025 stay as they are. So does 2024.1.5."""
    if not 8 <= len(text) <= 64 or may_be_version(text):
        return text
    day_first, month_first = read_date(text)
    if day_first and month_first and day_first != month_first:
        date = {
            "day first": day_first,
            "month first": month_first,
            None: day_first if date_mark(text) == "." else None,
        }[order]
    else:
        date = day_first or month_first or (None if _FINER_THAN_STORED.search(text) else read_zoned(text))
    return date_text(date) if date else text


def possible_ids(record_id: str, composite: bool) -> set[str]:
    """The IDs that one whose dates have two readings may stand for."""

    def spelled(order: DateOrder, century: str, text: str) -> str:
        return key_spelling(_SHORT_YEAR.sub(century, text, 1) if has_short_year(text) else text, order)

    ways = product(get_args(DateOrder), ("19", "20"))
    return {with_components_changed(record_id, composite, partial(spelled, *way)) for way in ways}


def components_of(record_id: str, composite: bool) -> list[str]:
    """Each still escaped, which no date needs to be."""
    if not composite:
        return [record_id]
    return _COMPONENT.findall(f"{record_id}|") if "\\" in record_id else record_id.split("|")


def with_components_changed(record_id: str, composite: bool, change: Callable[[str], str]) -> str:
    return "|".join(map(change, components_of(record_id, composite))) if composite else change(record_id)


def respell_id(record_id: str, composite: bool, order: DateOrder | None = None) -> tuple[str, list[str]]:
    """An ID of database format 1 as a load spells it today, and its components as their fields hold them."""
    components = [key_spelling(component, order) for component in components_of(record_id, composite)]
    return "|".join(components), [_ESCAPE.sub(r"\1", one) for one in components] if composite else components


def order_of_ids(record_ids: Iterable[str]) -> DateOrder | None:
    """The one order of day and month that the dates in these IDs allow, if they show it."""
    orders: set[DateOrder] = set()
    marks = set()
    for component in (component for record_id in record_ids for component in record_id.split("|")):
        if mark := date_mark(component):
            marks.add(mark)
            day_first, month_first = read_date(component)
            if bool(day_first) != bool(month_first):
                orders.add("day first" if day_first else "month first")
    return orders.pop() if len(orders) == len(marks) == 1 else None
