"""The IDs of records."""

import re
from typing import Any

from chalicelib.core import limits
from chalicelib.core.model import Issue, Marker
from chalicelib.core.values import as_text
from chalicelib.readers.inference.cells import EXCEL_DIGITS, GAP, Cells
from chalicelib.readers.tabular.sheet import Unreadable

IdFaults = dict[int, tuple[str | None, str]]
"""By the place of a row that has no usable ID: the column at fault, and why."""

_WITH_POINT = re.compile(r"\0(0|-?[1-9][0-9]*)\.0(?=\0)")
_ROUNDED = re.compile(r"\0([0-9](?:[.,][0-9]+)?[Ee]\+(?:1[1-9]|2[0-9]))(?=\0)")
_AS_TEXT = "Ask for the column formatted as text."


def id_texts(name: str, cells: Cells, faults: IdFaults, drop_point: bool = False) -> list[str]:
    """One ID column as text. A table saved as text writes the number 42 as 42.0 at times, and that is still 42."""
    if drop_point and f".0{GAP}" in cells.text:
        cells = cells.replaced({f"{number}.0": number for number in _WITH_POINT.findall(cells.text)})
    rounded = set(_ROUNDED.findall(cells.text)) if "+" in cells.text else set()
    values = cells.values
    if cells.only_text and not rounded:
        return values
    if not (rounded or cells.huge) and set(map(type, values)) <= {int, str}:
        return list(map(str, values))
    for at, value in enumerate(values):
        if fault := _fault(value, rounded, cells.huge):
            faults.setdefault(at, (name, f"{name} {fault}"))
    return [one.shown if isinstance(one, Unreadable) else as_text(one) for one in values]


def _fault(value: Any, rounded: set[str], huge: bool) -> str | None:
    if isinstance(value, Unreadable):
        return f"holds {value.shown}"
    if isinstance(value, Marker):
        return "cannot be cleared"
    if isinstance(value, dict | list):
        return "holds several values"
    lossy = huge and type(value) in (int, float) and abs(value) >= EXCEL_DIGITS
    # Excel writes zeros for the digits past the fifteenth.
    if value in rounded or (lossy and (type(value) is float or value % 10 == 0)):
        return f"{as_text(value)} may have lost digits in Excel. {_AS_TEXT}"
    return None


def join_ids(names: list[str], components: list[list[str]], faults: IdFaults) -> list[str]:
    """The ID of each row. A composite one has its components joined by "|", with "|" and "\\" escaped inside them."""
    ids = components[0] if len(components) == 1 else list(map("|".join, zip(*map(_escaped, components), strict=True)))
    empty = "|" * (len(components) - 1)
    if empty in ids or max(map(len, ids), default=0) > limits.ID_CHARACTERS:
        column, named = names[0] if len(names) == 1 else None, " + ".join(names)
        for at, record_id in enumerate(ids):
            if record_id == empty:
                faults.setdefault(at, (column, f"{named} is empty"))
            elif len(record_id) > limits.ID_CHARACTERS:
                faults.setdefault(at, (column, f"{named} is longer than {limits.ID_CHARACTERS:,} characters"))
    return ids


def id_issue(fault: tuple[str | None, str], sheet: str | None, row: int, sent: str) -> Issue:
    """`sent` is what stood in the place of the ID."""
    column, message = fault
    return Issue(message, sheet, row, column, kind="id", value=sent if sent.strip("|") else None)


def _escaped(texts: list[str]) -> list[str]:
    joined = "".join(texts)
    if "|" not in joined and "\\" not in joined:
        return texts
    return [text.replace("\\", "\\\\").replace("|", "\\|") for text in texts]
