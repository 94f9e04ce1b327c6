"""Excel's binary workbook, .xlsb. Its records are read here, because no library gives their number formats."""

import struct
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any

from chalicelib.readers.tabular.sheet import Row, Sheet
from chalicelib.readers.workbooks import limits
from chalicelib.readers.workbooks.cells import PackedNumbers, error_cell, number_cell, style_at
from chalicelib.readers.workbooks.grid import CellRange, SheetView, check_cells, grid, place
from chalicelib.readers.workbooks.number_formats import NumberFormat, numbered_formats
from chalicelib.readers.workbooks.package import Package
from chalicelib.readers.workbooks.refusals import damaged

_ROW, _BLANK, _RK, _SHARED, _RICH_TEXT = 0, 1, 2, 7, 62
_ERRORS, _BOOLEANS, _NUMBERS, _TEXTS = (3, 11), (4, 10), (5, 9), (6, 8)  # a constant, and a formula's result
_SHORT_CELLS = range(12, 19)  # the kinds 1 to 7 again, with no column: each follows the cell before it
_STRING, _FORMAT, _STYLE, _END_CELLS, _SETTINGS, _SHEET, _MERGE = 19, 44, 47, 146, 153, 156, 176
_END_SHEETS, _BEGIN_CELL_STYLES = 144, 617
_HIDDEN_FLAG = 0x10

_integer = struct.Struct("<I").unpack_from


def sheets(package: Package, main: str) -> list[Sheet]:
    settings = list(_records(iter([package.read(main)])))
    if all(kind != _END_SHEETS for kind, _ in settings):
        raise damaged()
    styles = _styles(package, main, from_1904=any(kind == _SETTINGS and data[0] & 1 for kind, data in settings))
    strings = cache(partial(_strings, package, main))
    relations = package.relations(main)
    found = []
    for data in (data for kind, data in settings if kind == _SHEET and _integer(data, 8)[0] != 0xFFFFFFFF):
        link = _text(data, 8)
        kind, member = relations[link]
        if kind == "worksheet":
            rows = partial(_rows, package, member, styles, strings)
            found.append(Sheet(_text(data, 12 + 2 * len(link)), rows, hidden=bool(data[0]), kind="workbook"))
    return found


def _styles(package: Package, main: str, from_1904: bool) -> list[NumberFormat]:
    member = package.related(main, "styles")
    codes: dict[int, str] = {}
    ids: list[int] = []
    for kind, data in _records(iter([package.read(member)] if member else [])):
        if kind == _FORMAT:
            codes[struct.unpack_from("<H", data)[0]] = _text(data, 2)
        elif kind == _BEGIN_CELL_STYLES:
            ids.clear()  # those before it are named styles, which cells do not refer to
        elif kind == _STYLE:
            ids.append(struct.unpack_from("<2xH", data)[0])
    return numbered_formats(ids, codes, from_1904)


def _strings(package: Package, main: str) -> list[str]:
    member = package.shared_strings(main)
    strings = []
    for kind, data in _records(package.blocks(member)) if member else ():
        if kind == _STRING:
            strings.append(_text(data, 1))
            limits.check(len(strings), limits.SHARED_STRINGS, "shared strings")
    return strings


def _rows(package: Package, member: str, styles: list[NumberFormat], strings: Callable[[], list[str]]) -> Iterator[Row]:
    limits.check_size(package.size(member), limits.XLSB_SHEET_BYTES, "in one .xlsb sheet")
    records = _records(package.blocks(member))
    view = SheetView()
    rows = list(_stored_rows(records, partial(_value, styles, PackedNumbers(styles), strings()), view))
    for data in (data for kind, data in records if kind == _MERGE):
        view.merge(CellRange(*struct.unpack("<4I", data)))
    return grid(rows, view)


def _stored_rows(
    records: Iterator[tuple[int, bytes]], value: Callable[[int, bytes], Any], view: SheetView
) -> Iterator[tuple[int, Row]]:
    """Each row is given when it starts, and filled afterwards."""
    row: Row = []
    column, cells = -1, 0
    for kind, data in records:
        if kind in _SHORT_CELLS:
            kind, data = kind - 11, struct.pack("<I", column + 1) + data
        if kind == _ROW:
            cells += len(row) or 1
            check_cells(cells)
            row, column = [], -1
            limits.check(_integer(data)[0] + 1, limits.ROWS, "rows")
            if len(data) > 11 and data[11] & _HIDDEN_FLAG:
                view.hidden_rows.add(_integer(data)[0])
            yield _integer(data)[0], row
        elif kind < 12 or kind == _RICH_TEXT:
            (column,) = _integer(data)
            if kind != _BLANK:
                place(row, column, [value(kind, data)])
        elif kind == _END_CELLS:
            return
    raise damaged()


def _value(styles: list[NumberFormat], numbers: PackedNumbers, strings: list[str], kind: int, data: bytes) -> Any:
    if kind == _SHARED:
        return strings[_integer(data, 8)[0]]
    if kind == _RK:
        return numbers[data[4:6] + data[8:12]]
    if kind in _NUMBERS:
        return number_cell(struct.unpack_from("<d", data, 8)[0], style_at(styles, data[4] | data[5] << 8))
    if kind in _BOOLEANS:
        return bool(data[8])
    if kind in _ERRORS:
        return error_cell(data[8])
    return _text(data, 8 if kind in _TEXTS else 9)


def _text(data: bytes, at: int) -> str:
    end = at + 4 + 2 * _integer(data, at)[0]
    if end > len(data):
        raise damaged()
    return data[at + 4 : end].decode("utf-16-le", "replace")


def _records(blocks: Iterator[bytes]) -> Iterator[tuple[int, bytes]]:
    """The kind and the data of each record. Its kind and size are written seven bits to a byte."""
    data, at = b"", 0
    for block in blocks:
        data, at = data[at:] + block, 0
        limits.check_size(len(data), limits.WHOLE_MEMBER_BYTES, "in one record")
        while at + 2 <= len(data):
            kind, size, start = data[at], data[at + 1], at + 2
            if (kind | size) & 0x80:
                kind, start = _seven_bit(data, at)
                size, start = _seven_bit(data, start)
            if start + size > len(data):
                break
            at = start + size
            yield kind, data[start:at]
    if at < len(data):
        raise damaged()


def _seven_bit(data: bytes, at: int) -> tuple[int, int]:
    """A number and where it ends, which is past the data if it is cut off."""
    number = 0
    for place_value, byte in enumerate(data[at : at + 4]):
        number |= (byte & 0x7F) << 7 * place_value
        if byte < 0x80:
            return number, at + place_value + 1
    return number, len(data) + 1
