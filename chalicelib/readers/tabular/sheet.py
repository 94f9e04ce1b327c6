"""A grid of cells, as every tabular format gives it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

Row = list[Any]
"""Cells from column A on. Rows may differ in length.

A cell is "" when blank; otherwise text as it was saved, a float or int, a bool, a date, datetime, time or timedelta,
or an Unreadable. A number whose format pads it with zeros is the text that Excel shows, and one whose format shows a
currency is a Money. Each cell of a merged range holds the range's value.
"""

Line = str
"""A row of a text file that has no quotes and is not split yet, without its line end."""


class HiddenRow(Row):
    """A row of a workbook that is hidden, by hand or by a filter."""


class UnendedRow(Row):
    """The last row of a text file that has no line end."""


@dataclass(frozen=True, slots=True)
class Unreadable:
    """An error cell, a formula with no saved result, or a date that does not exist."""

    shown: str
    """What to call it in an issue, such as `#N/A` or `a formula with no saved result`."""


@dataclass(frozen=True, slots=True)
class Sheet:
    name: str | None
    lines: Callable[[], Iterator[Row | Line]]
    """Every row from row 1 on, empty ones too. Nothing is parsed until it is called, and it can be called again."""
    hidden: bool = False
    kind: Literal["text", "workbook"] = field(kw_only=True)
    """Whether every cell is text, from which types are worked out, or each was saved with a type of its own."""
    delimiter: str = field(default="", kw_only=True)
    """Of CSV and its relatives, which alone give a Line."""

    def rows(self) -> Iterator[Row]:
        return map(self.cells, self.lines())

    def cells(self, line: Row | Line) -> Row:
        return line.split(self.delimiter) if isinstance(line, str) else line
