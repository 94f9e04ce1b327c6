"""From the rows that a file stores to the rows that a person sees: gaps filled, merges spread, limits kept."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from chalicelib.readers.tabular.sheet import HiddenRow, Row
from chalicelib.readers.workbooks import limits
from chalicelib.readers.workbooks.refusals import damaged

StoredRows = Iterable[tuple[int, Row]]
"""Rows in order, each with its index from 0. Empty ones may be left out."""

# A range beyond these is a whole column or row that somebody merged, and it must not grow the table.
_TALL = 1_000
_WIDE = 256


class CellRange(NamedTuple):
    """Indexes from 0, with both ends included."""

    top: int
    bottom: int
    left: int
    right: int


class SheetView:
    """A sheet's merged ranges and hidden rows. A reader may add one at any time before it yields its first row."""

    def __init__(self, ranges: Iterable[CellRange] = ()) -> None:
        self.hidden_rows: set[int] = set()
        self.starting: dict[int, list[CellRange]] = {}
        self.open: list[tuple[CellRange, Any]] = []
        self.last_row = -1
        self._count = 0
        self._width = _WIDE
        for merged in ranges:
            self.merge(merged)

    def merge(self, merged: CellRange) -> None:
        self._count += 1
        limits.check(self._count, limits.MERGED_RANGES, "merged ranges in a sheet")
        if merged.top <= merged.bottom and merged.left <= merged.right < limits.COLUMNS:
            self.starting.setdefault(merged.top, []).append(merged)

    def spread(self, index: int, row: Row) -> int:
        """Gives each merged cell of the row its range's value, and returns the work done, in cells."""
        for merged in self.starting.pop(index, ()):
            value = row[merged.left] if merged.left < len(row) else ""
            self.open.append((merged, value))
            if value != "" and merged.bottom - merged.top < _TALL:
                self.last_row = max(self.last_row, merged.bottom)
        self._width = max(self._width, len(row))
        is_empty = row.count("") == len(row)
        work = len(self.open)
        for (top, bottom, left, right), value in self.open:
            if not is_empty or (value != "" and bottom - top < _TALL):
                end = right + 1 if right - left < _WIDE else max(left + 1, min(right + 1, self._width))
                place(row, left, [value] * (end - left))
                work += end - left
        self.open = [entry for entry in self.open if entry[0].bottom > index]
        return work


def place(row: Row, column: int, cells: Row) -> None:
    """Writes cells from a column on, growing the row as needed."""
    if column > len(row):
        check_columns(column + len(cells))
        row += [""] * (column - len(row))
    row[column : column + len(cells)] = cells


def check_columns(count: int) -> None:
    limits.check(count, limits.COLUMNS, "columns")


def check_cells(count: int) -> None:
    limits.check(count, limits.CELLS, "cells in a sheet")


def grid(stored: StoredRows, view: SheetView) -> Iterator[Row]:
    cells = work = 0
    for index, row in enumerate(_every_row(stored, view)):
        if view.open or index in view.starting:
            work += view.spread(index, row)
        cells += len(row)
        if cells > limits.CELLS or work > limits.CELLS:
            check_cells(max(cells, work))
        yield HiddenRow(row) if index in view.hidden_rows else row


def _every_row(stored: StoredRows, view: SheetView) -> Iterator[Row]:
    following = 0
    for index, row in stored:
        if index != following or index >= limits.ROWS:
            if index < following:
                raise damaged()
            limits.check(index + 1, limits.ROWS, "rows")
            yield from ([] for _ in range(following, index))
        following = index + 1
        yield row
    yield from ([] for _ in range(following, view.last_row + 1))
