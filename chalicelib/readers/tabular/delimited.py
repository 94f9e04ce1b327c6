"""CSV and its relatives."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import BinaryIO

from chalicelib.core import limits
from chalicelib.core.errors import BadFile
from chalicelib.readers.assemble.chunks import too_large
from chalicelib.readers.inference.cells import Cells
from chalicelib.readers.naming import Settings, clean_name
from chalicelib.readers.tabular.header import SEARCHED_ROWS, Line
from chalicelib.readers.tabular.row_kinds import Finding
from chalicelib.readers.tabular.sheet import Row, Sheet, UnendedRow
from chalicelib.readers.text import open_text

_DELIMITERS = ",;\t|"
_DOS_END = "\x1a"
_SEP_LINE = re.compile(r'"?sep=([^\r\n"])"?[,;\t]*(?:\r|\n|\Z)', re.IGNORECASE)
_TEXT_FORMULA = re.compile(r'="([^"]*)"')

csv.field_size_limit(max(csv.field_size_limit(), limits.RECORD_BYTES))


@dataclass(frozen=True, slots=True)
class Delimited(Sheet):
    delimiter: str = ","


def open_delimited(source: BinaryIO, encoding: str, head: str, settings: Settings) -> Delimited:
    """`head` is the start of the text."""
    stated = _SEP_LINE.match(head)
    delimiter = stated[1] if stated else max(_DELIMITERS, key=partial(_fitness, head, settings))
    return Delimited(None, partial(_rows, source, encoding, delimiter, bool(stated)), delimiter=delimiter)


def _fitness(head: str, settings: Settings, delimiter: str) -> tuple[bool, int]:
    """The right delimiter sets the ID's name apart, in the widest header. Failing that, it makes the widest row."""
    widest = 1
    if delimiter in head or delimiter == ",":
        rows = csv.reader(io.StringIO(head, newline=""), delimiter=delimiter, skipinitialspace=True)
        for row in islice(filter(any, rows), SEARCHED_ROWS):
            if any(clean_name(cell).casefold() in settings.id_spellings for cell in row):
                return True, len(row)
            widest = max(widest, len(row))
    return False, widest


def _rows(source: BinaryIO, encoding: str, delimiter: str, stated: bool) -> Iterator[Row]:
    with open_text(source, encoding) as text:
        if stated:
            text.readline()  # Excel does not show this line, so it has no row number.
        lines = iter(partial(text.readline, limits.RECORD_BYTES + 1), "")
        quoted = _QuotedRows(lines, delimiter)
        for number, line in enumerate(lines, 1):
            if len(line) > limits.RECORD_BYTES:
                raise too_large(f"row {number}")
            if line[-1] not in "\r\n":
                line = line.removesuffix(_DOS_END)
                yield UnendedRow(quoted.read(line, number) if '"' in line else line.split(delimiter))
            else:
                yield quoted.read(line, number) if '"' in line else line.rstrip("\r\n").split(delimiter)


class _QuotedRows:
    """Reads a row that holds quotes, which may go on over the lines that follow."""

    def __init__(self, lines: Iterator[str], delimiter: str) -> None:
        self._lines, self._delimiter = lines, delimiter
        self._reader = csv.reader(iter(self._next_line, ""), delimiter=delimiter, skipinitialspace=True, strict=True)
        self._first = ""
        self._more = 0
        """How many characters the row has taken after its first line."""

    def read(self, line: str, number: int) -> Row:
        self._first, self._more = line, 0
        try:
            row = next(self._reader)
        except csv.Error:
            if self._more:
                raise _unclosed(number) from None
            return _split_loosely(line, self._delimiter, number)
        # `="007"` is how exports keep Excel from reading a code as a number.
        return list(map(_unwrapped, row)) if self._more or '="' in line else row

    def _next_line(self) -> str:
        line, self._first = self._first, ""
        if not line:
            line = next(self._lines, "")
            self._more += len(line)
        return line if self._more <= limits.RECORD_BYTES else ""


def _unwrapped(cell: str) -> str:
    found = _TEXT_FORMULA.fullmatch(cell)
    return found[1] if found else cell


def _split_loosely(line: str, delimiter: str, number: int) -> Row:
    """A line on which something follows a closing quote: a space, or the rest of `"Weird Al" Yankovic`."""
    mark = re.escape(delimiter)
    cell = re.compile(rf' *(?:"((?:[^"]|"")*)" *|("[^"{mark}]*"[^{mark}]*|(?![ "])[^{mark}]*)){mark}')
    text, at, row = line.rstrip("\r\n") + delimiter, 0, []
    while at < len(text):
        if not (found := cell.match(text, at)):
            raise _unclosed(number)
        row.append(_unwrapped(found[2]) if found[1] is None else found[1].replace('""', '"'))
        at = found.end()
    return row


def _unclosed(number: int) -> BadFile:
    hint = 'The file may be cut short. Inside a quoted value, a quote is written twice ("").'
    return BadFile(f"a quote that opens in row {number} is not closed where its value ends.", hint)


def shape_findings(rows: list[Row], grid: dict[int, Cells], header: Line, delimiter: str) -> dict[int, Finding]:
    """Rows whose values may not be under their own names."""
    found: dict[int, Finding] = {}
    for place, cells in grid.items():
        for at, row in enumerate(rows) if "\n" in cells.text else ():
            if place < len(row) and _holds_rows(row[place], header.width, delimiter):
                found[at] = "note", "A value spans lines that look like rows. A stray quote may have joined them."
    widths = Counter(map(len, filter(any, rows)) if set(map(len, rows)) != {header.width} else ())
    if widths.keys() - {header.width}:
        for at, row in enumerate(rows):
            if finding := _width_finding(row, header, widths, delimiter):
                found[at] = finding
    return found


def _holds_rows(cell: str, width: int, delimiter: str) -> bool:
    """A mark that a space follows is taken for punctuation."""
    return 0 < cell.count("\n") * (width - 1) == cell.count(delimiter) - cell.count(f"{delimiter} ")


def _width_finding(row: Row, header: Line, widths: Counter[int], delimiter: str) -> Finding | None:
    counts = f"has {len(row)} cells where the header has {header.width}"
    if "".join(row[header.width :]).strip():
        return "reject", f"The row is not loaded: it {counts}. A value that holds {delimiter!r} must be in quotes."
    if len(row) > header.width and widths[len(row)] <= widths[header.width]:
        return "note", f"The row {counts}. If a value holds {delimiter!r}, those after it have moved."
    if len(row) <= max(header.names) and "".join(row).strip():
        if type(row) is UnendedRow:
            return "cut off", f"The row is not loaded: it {counts} and no line end, so the file looks cut off."
        return "note once", f"The row {counts}. The cells that it lacks, and that later rows lack, are taken as blank."
    return None
