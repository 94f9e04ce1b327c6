"""Any BIFF8 cell, read one at a time. This is the meaning that the fast path must match."""

import struct
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile
from typing import Any

from chalicelib.readers.tabular.sheet import Row
from chalicelib.readers.workbooks.cells import NO_RESULT, PackedNumbers, error_cell, number_cell, style_at
from chalicelib.readers.workbooks.grid import CellRange, SheetView
from chalicelib.readers.workbooks.number_formats import NumberFormat
from chalicelib.readers.workbooks.refusals import damaged
from chalicelib.readers.workbooks.xls.records import RecordType, records
from chalicelib.readers.workbooks.xls.strings import shared_strings, short_text

_CELLS = frozenset(
    {
        RecordType.LABELSST,
        RecordType.RK,
        RecordType.MULRK,
        RecordType.NUMBER,
        RecordType.BOOLERR,
        RecordType.LABEL,
        RecordType.RSTRING,
        RecordType.FORMULA,
    }
)
_COLUMNS = 256
HIDDEN_FLAG = 0x20

_cell = struct.Struct("<HHHH2xI").unpack_from
_styled_number = struct.Struct("<8xHd").unpack_from
_PACKED_CELLS = {6 + 6 * count: struct.Struct("8x" + "6s" * count).unpack_from for count in range(1, _COLUMNS + 1)}


@dataclass(frozen=True)
class XlsWorkbook:
    stream: bytes
    styles: list[NumberFormat]
    string_records: list[bytes]
    from_1904: bool
    is_calculated: bool
    """Programs that cannot calculate save empty text for every formula, and name no calculation engine."""

    @cached_property
    def strings(self) -> list[str]:
        return shared_strings(self.string_records)


def stored_rows(book: XlsWorkbook, stream: bytes, at: int, view: SheetView) -> dict[int, Row]:
    """Rows by index. One loop with the common cells written out in it, since a call for each would double its time."""
    packed = PackedNumbers(book.styles).__getitem__
    rows: dict[int, Row] = {}
    row: Row = []
    current, room, usual_width, last_cell = -1, 0, 0, len(stream) - 14
    while at <= last_cell:
        kind, size, index, column, string = _cell(stream, at)
        if kind == RecordType.LABELSST and index == current and column < room:
            row[column] = book.strings[string]
        elif kind in _CELLS:
            if index != current:
                current, row = index, rows.setdefault(index, [""] * usual_width)
                room = len(row)
            end = column + size // 6 - 1 if kind == RecordType.MULRK else column + 1
            if end > room:
                room = _widen(row, end)
                usual_width = max(usual_width, min(room, usual_width + 8))  # one stray cell widens only its own row
            if kind == RecordType.RK:
                row[column] = packed(stream[at + 8 : at + 14])
            elif kind == RecordType.MULRK:
                row[column:end] = map(packed, _PACKED_CELLS[size](stream, at))
            elif kind == RecordType.NUMBER:
                row[column] = _number(book, stream, at)
            else:
                row[column] = book.strings[string] if kind == RecordType.LABELSST else _rarer_cell(book, stream, at)
        elif kind == RecordType.EOF:
            return rows
        elif kind == RecordType.ROW:
            if size >= 16 and stream[at + 16] & HIDDEN_FLAG:
                view.hidden_rows.add(index)
        elif kind == RecordType.MERGECELLS:
            for edges in struct.iter_unpack("<4H", stream[at + 6 : at + 4 + size]):
                view.merge(CellRange(*edges))
        elif kind == RecordType.BOF:
            at = after_chart(stream, at)
            continue
        at += 4 + size
    if next(kind for kind, _, _ in records(stream, at) if kind == RecordType.EOF or kind in _CELLS) != RecordType.EOF:
        raise damaged()
    return rows


def _widen(row: Row, width: int) -> int:
    if width > _COLUMNS:
        raise damaged()
    row += [""] * (width - len(row))
    return width


def _number(book: XlsWorkbook, stream: bytes, at: int) -> Any:
    style, number = _styled_number(stream, at)
    return number_cell(number, style_at(book.styles, style))


def _rarer_cell(book: XlsWorkbook, stream: bytes, at: int) -> Any:
    following = records(stream, at)
    kind, data, _ = next(following)
    if kind == RecordType.BOOLERR:
        return error_cell(data[6]) if data[7] else bool(data[6])
    if kind != RecordType.FORMULA:
        return _text(data, 6, following)
    if data[12:14] != b"\xff\xff":
        return _number(book, stream, at)
    match data[6]:
        case 0:
            kind, data, _ = next(
                found
                for found in following
                if found[0] not in (RecordType.ARRAY, RecordType.TABLE, RecordType.SHAREDFORMULA)
            )
            return _text(data, 0, following) if kind == RecordType.STRING else NO_RESULT
        case 1:
            return bool(data[8])
        case 2:
            return error_cell(data[8])
    return "" if book.is_calculated else NO_RESULT


def _text(data: bytes, at: int, following: Iterator[tuple[int, bytes, int]]) -> str:
    return short_text(
        data, at, more=[more for _, more, _ in takewhile(lambda found: found[0] == RecordType.CONTINUE, following)]
    )


def after_chart(stream: bytes, at: int) -> int:
    """A chart within a sheet has records that look like cells."""
    depth = 0
    for kind, _, end in records(stream, at):
        depth += (kind == RecordType.BOF) - (kind == RecordType.EOF)
        if not depth:
            return end
    raise damaged()
