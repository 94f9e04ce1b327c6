"""Dates in IDs. However a file spells one, the ID has it as answers do."""

import re
from collections.abc import Callable, Iterable

from chalicelib.core.values import date_text
from chalicelib.readers.inference.dates import DateOrder, date_mark, read_date

_COMPONENT = re.compile(r"((?:[^\\|]|\\.)*)\|", re.DOTALL)
_ESCAPE = re.compile(r"\\(.)", re.DOTALL)
_VERSION = re.compile(r"\d{4}\.(?:\d\.\d+|\d+\.\d)")


def key_spelling(text: str, order: DateOrder | None = None) -> str:
    """One component of an ID. Without an `order`, the likes of 03/04/2025 stay as they are. So does 2024.1.5."""
    day_first, month_first = read_date(text) if 8 <= len(text) <= 64 else (None, None)
    if day_first and month_first and day_first != month_first:
        date = {"day first": day_first, "month first": month_first, None: None}[order]
    else:
        date = day_first or month_first
    return date_text(date) if date and not _VERSION.fullmatch(text) else text


def with_components_changed(record_id: str, composite: bool, change: Callable[[str], str]) -> str:
    """`change` sees each component still escaped, which no date needs to be."""
    if not composite:
        return change(record_id)
    return "|".join(map(change, _COMPONENT.findall(f"{record_id}|") if "\\" in record_id else record_id.split("|")))


def respell_id(record_id: str, composite: bool, order: DateOrder | None = None) -> tuple[str, list[str]]:
    """An ID of database format 1 as a load spells it today, and its components as their fields hold them."""
    respelled = with_components_changed(record_id, composite, lambda component: key_spelling(component, order))
    components = (
        [_ESCAPE.sub(r"\1", component) for component in _COMPONENT.findall(f"{respelled}|")]
        if composite
        else [respelled]
    )
    return respelled, components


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
