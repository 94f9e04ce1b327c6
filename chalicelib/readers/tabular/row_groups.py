"""A sheet's rows, a chunk's worth at a time. A line of text is split only as far as its cells are needed."""

from collections.abc import Iterator, Sequence
from itertools import compress, islice
from typing import overload

from chalicelib.core import limits
from chalicelib.readers.tabular.sheet import Line, Row, Sheet

CHUNK_CELLS = 2_500_000  # blank ones too
_STEP = 50
_FILLED_CELLS = 100_000


class RowGroup(Sequence[Row]):
    def __init__(self, sheet: Sheet, lines: list[Row | Line], widths: list[int]) -> None:
        self._sheet, self.lines = sheet, lines
        self.widths = widths
        """How many cells each row has."""
        self._rows: list[Row] = []

    def __len__(self) -> int:
        return len(self.lines)

    @overload
    def __getitem__(self, at: int) -> Row: ...

    @overload
    def __getitem__(self, at: slice) -> "RowGroup": ...

    def __getitem__(self, at: int | slice) -> "Row | RowGroup":
        if isinstance(at, slice):
            return RowGroup(self._sheet, self.lines[at], self.widths[at])
        return self._sheet.cells(self.lines[at])

    def only(self, keep: list[bool]) -> "RowGroup":
        return RowGroup(self._sheet, list(compress(self.lines, keep)), list(compress(self.widths, keep)))

    def split(self, columns: int = -1) -> list[Row]:
        """The rows. With `columns`, only that many cells of each are sure to be right.

        They are kept so that their cells are freed a row at a time, which leaves memory in order for the next group.
        """
        delimiter = self._sheet.delimiter
        self._rows = [line.split(delimiter, columns) if isinstance(line, str) else line for line in self.lines]
        return self._rows


def row_groups(sheet: Sheet, lines: Iterator[Row | Line]) -> Iterator[RowGroup]:
    """The rows of a text file are all weighed, since they can be of any size. For the rest, a sample is enough."""
    group, delimiter = RowGroup(sheet, [], []), sheet.delimiter
    size = cells = filled = 0
    while more := list(islice(lines, _STEP if group else 1)):
        sample = sheet.cells(more[-1])
        if sheet.kind == "text":
            widths = [line.count(delimiter) + 1 if isinstance(line, str) else len(line) for line in more]
            size += sum([len(line if isinstance(line, str) else "".join(line)) for line in more])
        else:
            widths = list(map(len, more))
            size += sum(len(cell) for cell in filter(None, sample) if type(cell) is str) * len(more)
        group.lines += more
        group.widths += widths
        cells += sum(widths)
        filled += (len(sample) - sample.count("")) * len(more)
        is_long = len(group) + _STEP > limits.BATCH_RECORDS
        if is_long or cells * 2 > CHUNK_CELLS or filled > _FILLED_CELLS or size * 2 > limits.BATCH_BYTES:
            yield group
            group, size, cells, filled = RowGroup(sheet, [], []), 0, 0, 0
    if group:
        yield group
