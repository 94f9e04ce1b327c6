"""CSV and its relatives."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import BinaryIO

from chalicelib.core import limits
from chalicelib.core.interpreter import long_csv_fields
from chalicelib.readers.assemble.chunks import too_large
from chalicelib.readers.inference.cells import Cells
from chalicelib.readers.naming import FieldSettings, clean_name
from chalicelib.readers.tabular.header import SEARCHED_ROWS, NameRow
from chalicelib.readers.tabular.quotes import QuotedRows, split_plainly, without_quotes
from chalicelib.readers.tabular.row_groups import RowGroup
from chalicelib.readers.tabular.row_kinds import RowFinding
from chalicelib.readers.tabular.sheet import Line, Row, Sheet, UnendedRow
from chalicelib.readers.text import open_text

_DELIMITERS = ",;\t|"
_LINE_END = re.compile(r"\r\n?|\n")
_CODE = re.compile(r"[^\d\s]*+\d\S*+").fullmatch
_SEP_LINE = re.compile(r'"?sep=([^\r\n"])"?[,;\t]*(?:\r|\n|\Z)', re.IGNORECASE)


def open_delimited(source: BinaryIO, encoding: str, head: str, settings: FieldSettings) -> Sheet:
    """`head` is the start of the text."""
    stated = _SEP_LINE.match(head)
    delimiter = stated[1] if stated else max(_DELIMITERS, key=partial(_fitness, head, settings))
    return Sheet(None, partial(_lines, source, encoding, delimiter, bool(stated)), delimiter=delimiter, kind="text")


@long_csv_fields()
def _fitness(head: str, settings: FieldSettings, delimiter: str) -> tuple[bool, int]:
    """The right delimiter sets the ID's name apart, in the widest header. Failing that, it makes the widest row."""
    widest = 1
    if delimiter in head or delimiter == ",":
        rows = csv.reader(io.StringIO(head, newline=""), delimiter=delimiter, skipinitialspace=True)
        for row in islice(filter(any, rows), SEARCHED_ROWS):
            if any(clean_name(cell).casefold() in settings.id_spellings for cell in row):
                return True, len(row)
            widest = max(widest, len(row))
    return False, widest


def _lines(source: BinaryIO, encoding: str, delimiter: str, stated: bool) -> Iterator[Row | Line]:
    with long_csv_fields(), open_text(source, encoding) as text:
        if stated:
            text.readline()  # Excel does not show this line, so it has no row number.
        lines = iter(partial(text.readline, limits.RECORD_BYTES + 1), "")
        quoted, number = QuotedRows(lines, delimiter), 0
        for line in lines:
            number += 1
            if len(line) > limits.RECORD_BYTES:
                raise too_large(f"row {number}")
            if '"' not in line:
                yield line.rstrip("\r\n") if line[-1] in "\r\n" else split_plainly(line, delimiter)
            elif bare := without_quotes(line, delimiter):
                yield bare
            else:
                rows = quoted.read(line, number)
                number += len(rows) - 1
                yield from rows


def alignment_findings(
    group: RowGroup, grid: dict[int, Cells], header: NameRow, id_place: int, delimiter: str
) -> dict[int, RowFinding]:
    """Rows whose values may not be under their own names."""
    found: dict[int, RowFinding] = {}
    with_breaks = [place for place, cells in grid.items() if "\n" in cells.text or "\r" in cells.text]
    rows = group.split() if with_breaks or set(group.widths) != {header.width} else []
    widths = Counter(map(len, filter(any, rows)))
    if widths.keys() - {header.width}:
        for at, row in enumerate(rows):
            if finding := _width_finding(row, header, widths, delimiter):
                found[at] = finding
    for place in with_breaks:
        for at, row in enumerate(rows):
            spans = place < len(row) and _may_hold_rows(row[place], header.width, delimiter)
            if spans and (finding := _joined_finding(row, header.width, id_place, delimiter)):
                found[at] = finding
    return found


def _may_hold_rows(cell: str, width: int, delimiter: str) -> bool:
    """A mark that a space follows is taken for punctuation."""
    return ("\n" in cell or "\r" in cell) and cell.count(delimiter) - cell.count(f"{delimiter} ") >= max(1, width - 2)


def _joined_finding(row: Row, width: int, id_place: int, delimiter: str) -> RowFinding | None:
    """For a row with a value over several lines."""
    lines = [re.split(f"{re.escape(delimiter)}(?! )", line) for line in _LINE_END.split(delimiter.join(row)) if line]
    widths = list(map(len, lines))
    if set(widths) == {width} and width > 2:
        ids = [line[id_place] for line in lines]
        if all(map(_CODE, ids)) and len(set(ids)) == len(ids):
            return "refuse", f"a stray quote joins it to the row of {ids[1][:60]}."
    if widths.count(width) * 2 > len(lines) or sum(widths) == width * len(lines):
        return "note", "A value spans lines that look like rows. A stray quote may have joined them."
    return None


def _width_finding(row: Row, header: NameRow, widths: Counter[int], delimiter: str) -> RowFinding | None:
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
