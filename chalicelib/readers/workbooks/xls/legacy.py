"""Excel 2 to 95 (BIFF2 to BIFF7), read by xlrd. Their text is in a code page."""

import io
from collections.abc import Iterator
from functools import partial
from typing import Any

import xlrd

from chalicelib.core.config.shapes import ONLY
from chalicelib.readers.tabular.sheet import Row, Sheet
from chalicelib.readers.workbooks.cells import error_cell, number_cell, style_at
from chalicelib.readers.workbooks.grid import CellRange, SheetView, grid
from chalicelib.readers.workbooks.number_formats import NumberFormat, numbered_formats
from chalicelib.readers.workbooks.refusals import unknown_encoding
from chalicelib.readers.workbooks.signatures import choose_codec

_UNICODE = 1200


def sheets(stream: bytes, code_page: int | None, encoding: str | None) -> list[Sheet]:
    declared = None
    if code_page and code_page != _UNICODE:
        declared = xlrd.book.encoding_from_codepage.get(code_page, f"cp{code_page}")
    try:
        book = xlrd.open_workbook(
            file_contents=stream,
            encoding_override=(choose_codec(declared, encoding) or "ascii").removeprefix(ONLY),
            formatting_info=True,
            ragged_rows=True,
            logfile=io.StringIO(),
        )
    except UnicodeDecodeError as error:
        raise unknown_encoding() from error
    codes = {number: found.format_str for number, found in book.format_map.items()}
    styles = numbered_formats([style.format_key for style in book.xf_list], codes, bool(book.datemode))
    return [
        Sheet(sheet.name, partial(_rows, sheet, styles), bool(sheet.visibility), kind="workbook")
        for sheet in book.sheets()
    ]


def _rows(sheet: Any, styles: list[NumberFormat]) -> Iterator[Row]:
    view = SheetView(CellRange(top, bottom - 1, left, right - 1) for top, bottom, left, right in sheet.merged_cells)
    view.hidden_rows.update(index for index, row in sheet.rowinfo_map.items() if row.hidden)
    return grid(enumerate([_value(cell, styles) for cell in row] for row in sheet.get_rows()), view)


def _value(cell: Any, styles: list[NumberFormat]) -> Any:
    if cell.ctype in (xlrd.XL_CELL_NUMBER, xlrd.XL_CELL_DATE):
        return number_cell(cell.value, style_at(styles, cell.xf_index))
    if cell.ctype == xlrd.XL_CELL_ERROR:
        return error_cell(cell.value)
    return bool(cell.value) if cell.ctype == xlrd.XL_CELL_BOOLEAN else cell.value
