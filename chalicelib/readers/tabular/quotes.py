"""Lines of CSV that hold quotes: by the standard where they keep to it, and as they were meant where they do not."""

import csv
import re
from collections import deque
from collections.abc import Iterator

from chalicelib.core import limits
from chalicelib.core.errors import BadFile
from chalicelib.readers.tabular.sheet import Line, Row, UnendedRow

_TEXT_FORMULA = re.compile(r'="([^"]*)"')
_DOS_END = "\x1a"


def split_plainly(line: str, delimiter: str) -> Row:
    return _ended(line.rstrip("\r\n").split(delimiter), line)


def without_quotes(line: str, delimiter: str) -> Line | None:
    """For an ended line that has every value in quotes, though none needs them."""
    text = line.rstrip("\r\n")
    if text[0] != '"' or text[-1] != '"' or text == line:
        return None
    bare = text[1:-1].replace(f'"{delimiter}"', delimiter)
    return bare if '"' not in bare and len(text) - len(bare) == 2 * (bare.count(delimiter) + 1) else None


class QuotedRows:
    """Reads a row that holds quotes, which may go on over the lines that follow."""

    def __init__(self, lines: Iterator[str], delimiter: str) -> None:
        self._lines, self._delimiter = lines, delimiter
        self._waiting: deque[str] = deque()
        """Lines that have been read from the file, and are in no row yet."""
        self._taken: list[str] = []
        """The lines of the row at hand."""
        self._reader = self._new_reader()

    def read(self, line: str, number: int) -> list[Row]:
        """The line's row, and those of any lines that were read in search of a closing quote."""
        self._waiting.append(line)
        rows: list[Row] = []
        taken = self._taken
        while self._waiting:
            taken.clear()
            try:
                row = next(self._reader)
            except csv.Error:
                self._reader = self._new_reader()  # It may have met the end of the file.
                rows.append(self._mended(number + len(rows)))
                continue
            if len(taken) > 1 and self._took_rows(row):
                rows += [split_plainly(one, self._delimiter) for one in taken]
            # `="007"` is how exports keep Excel from reading a code as a number.
            elif len(taken) > 1 or '="' in taken[0]:
                rows.append(_ended(list(map(_unwrapped, row)), taken[-1]))
            else:
                rows.append(_ended(row, taken[0]))
        return rows

    def _mended(self, number: int) -> Row:
        """The row of a line that the standard cannot read."""
        line, *later = self._taken
        line = line.removesuffix(_DOS_END)
        row = _split_at_backslashes(line, self._delimiter) if '\\"' in line else None
        if not (row := row or (None if later else _split_loosely(line, self._delimiter))):
            hint = 'The file may be cut short. Inside a quoted value, a quote is written twice ("").'
            raise BadFile(f"a quote that opens in row {number} is not closed where its value ends.", hint)
        self._waiting.extendleft(reversed(later))
        return _ended(row, line)

    def _new_reader(self) -> Iterator[Row]:
        return csv.reader(self._next_lines(), delimiter=self._delimiter, skipinitialspace=True, strict=True)

    def _next_lines(self) -> Iterator[str]:
        """They end early if one row takes more than a record may hold."""
        waiting, taken, size = self._waiting, self._taken, 0
        while line := waiting.popleft() if waiting else next(self._lines, ""):
            size = size + len(line) if taken else 0
            taken.append(line)
            if size > limits.RECORD_BYTES:
                return
            yield line

    def _took_rows(self, row: Row) -> bool:
        """Most TSV has no quoting, so a title that starts with a quote reaches to the next `12"`."""
        if self._delimiter != "\t" or not any("\t" in cell for cell in row):
            return False
        return len({line.count("\t") for line in self._taken if line.strip()}) == 1


def _ended(row: Row, line: str) -> Row:
    return row if line[-1] in "\r\n" else UnendedRow([*row[:-1], row[-1].removesuffix(_DOS_END)])


def _unwrapped(cell: str) -> str:
    found = _TEXT_FORMULA.fullmatch(cell)
    return found[1] if found else cell


def _cells(line: str, delimiter: str, quoted: str, bare: str) -> list[re.Match[str]]:
    """Each cell, with the inside of its quotes as group 1 or else its text as group 2. Empty if one fits neither."""
    cell = re.compile(rf' *+(?:"({quoted})" *+|({bare})){re.escape(delimiter)}')
    text, at, cells = line.rstrip("\r\n") + delimiter, 0, []
    while at < len(text):
        if not (found := cell.match(text, at)):
            return []
        cells.append(found)
        at = found.end()
    return cells


def _split_at_backslashes(line: str, delimiter: str) -> Row:
    r"""A line with `"12\""`, as MySQL and PHP write it."""
    cells = _cells(line, delimiter, r'(?:[^"\\]|\\.|"")*+', f'(?!")[^{re.escape(delimiter)}]*+')
    return [one[2] if one[1] is None else re.sub(r'\\(["\\])|"(")', r"\1\2", one[1]) for one in cells]


def _split_loosely(line: str, delimiter: str) -> Row:
    """A line on which something follows a closing quote: a space, or the rest of `"Weird Al" Yankovic`."""
    mark = re.escape(delimiter)
    cells = _cells(line, delimiter, '(?:[^"]|"")*', f'"[^"{mark}]*"[^{mark}]*|(?!")[^{mark}]*')
    return [_unwrapped(one[2]) if one[1] is None else one[1].replace('""', '"') for one in cells]
