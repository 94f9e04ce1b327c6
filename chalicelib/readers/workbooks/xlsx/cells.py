"""Any .xlsx cell, read one at a time. This is the meaning that the fast path must match."""

from functools import lru_cache
from operator import itemgetter
from typing import Any
from xml.etree.ElementTree import Element

from chalicelib.readers.tabular.sheet import Row, Unreadable
from chalicelib.readers.workbooks.cells import NO_RESULT, style_at, unescape, written_number
from chalicelib.readers.workbooks.dates import from_iso
from chalicelib.readers.workbooks.grid import check_cells, check_columns
from chalicelib.readers.workbooks.markup import local
from chalicelib.readers.workbooks.refusals import damaged
from chalicelib.readers.workbooks.xlsx.workbook import XlsxWorkbook, rich_text


def read_rows(parent: Element, book: XlsxWorkbook, following: int) -> dict[int, Row]:
    """Rows by index. A row or cell that does not say where it is follows the one before."""
    rows: dict[int, Row] = {}
    cells = []
    for element in parent.iterfind("{*}row"):
        index, column = int(element.get("r") or following + 1) - 1, -1
        following = index + 1
        rows.setdefault(index, [])
        for cell in element.iterfind("{*}c"):
            reference = cell.get("r")
            index, column = position(reference) if reference else (index, column + 1)
            cells.append((index, column, read_cell(cell, book)))
    _fill(rows, cells)
    return rows


def add_cells(rows: dict[int, Row], cells: Element, book: XlsxWorkbook) -> None:
    """Each of these cells says where it is."""
    _fill(rows, [(*position(cell.attrib["r"]), read_cell(cell, book)) for cell in cells])


def _fill(rows: dict[int, Row], cells: list[tuple[int, int, Any]]) -> None:
    """Sizes the rows first, so that many far-flung cells are refused before they take memory."""
    cells = [cell for cell in cells if cell[2] != ""]
    widths = {index: column + 1 for index, column, _ in sorted(cells, key=itemgetter(1))}
    check_columns(max(widths.values(), default=0))
    check_cells(sum(widths.values()))
    for index, width in widths.items():
        row = rows.setdefault(index, [])
        row += [""] * (width - len(row))
    for index, column, value in cells:
        rows[index][column] = value


def read_cell(cell: Element, book: XlsxWorkbook) -> Any:
    kind = cell.get("t", "n")
    text, is_formula = None, False
    for child in cell:
        name = local(child.tag)
        if name == "is":
            return unescape(rich_text(child))
        if name == "v":
            text = child.text or ""
        elif name == "f":
            is_formula = True
    if not text:
        return NO_RESULT if is_formula and (text is None or kind != "str") else ""
    if kind == "n":
        if is_formula and text == "0" and book.zero_is_no_result:
            return NO_RESULT
        return written_number(text, style_at(book.styles, int(cell.get("s") or 0)))
    return _typed(kind, text, book)


def _typed(kind: str, text: str, book: XlsxWorkbook) -> Any:
    match kind:
        case "s":
            if int(text) < 0:
                raise damaged()
            return book.strings[int(text)]
        case "b":
            return text.strip().lower() in ("1", "true")
        case "e":
            return Unreadable(text)
        case "d":
            return from_iso(text)
    return unescape(text)


def position(reference: str) -> tuple[int, int]:
    """The row and the column of `B12`, from 0."""
    letters = reference.rstrip("0123456789")
    return int(reference[len(letters) :]) - 1, column_index(letters)


@lru_cache(maxsize=32_768)
def column_index(letters: str) -> int:
    letters = letters.strip("$")
    if not (letters.isascii() and letters.isalpha() and len(letters) < 8):
        raise damaged()
    return sum((int(letter, 36) - 9) * 26**power for power, letter in enumerate(reversed(letters))) - 1
