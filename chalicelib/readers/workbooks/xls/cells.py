"""Any BIFF8 cell, read one at a time. This is the meaning that the fast path must match."""

import struct
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile
from typing import Any

from chalicelib.readers.tabular.sheet import Row
from chalicelib.readers.workbooks.cells import NO_RESULT, PackedNumbers, error_cell, number_cell, style_at
from chalicelib.readers.workbooks.formats import NumberFormat
from chalicelib.readers.workbooks.grid import Display, Range
from chalicelib.readers.workbooks.refusals import damaged
from chalicelib.readers.workbooks.xls.records import Kind, records
from chalicelib.readers.workbooks.xls.strings import shared_strings, short_text

_CELLS = frozenset(
    {Kind.LABELSST, Kind.RK, Kind.MULRK, Kind.NUMBER, Kind.BOOLERR, Kind.LABEL, Kind.RSTRING, Kind.FORMULA}
)
_COLUMNS = 256
HIDDEN_FLAG = 0x20

_cell = struct.Struct("<HHHH2xI").unpack_from
_styled_number = struct.Struct("<8xHd").unpack_from
_PACKED_RUNS = {6 + 6 * count: struct.Struct("8x" + "6s" * count).unpack_from for count in range(1, _COLUMNS + 1)}


@dataclass(frozen=True)
class Book:
    stream: bytes
    styles: list[NumberFormat]
    string_records: list[bytes]
    from_1904: bool
    is_calculated: bool
    """Programs that cannot calculate save empty text for every formula, and name no calculation engine."""

    @cached_property
    def strings(self) -> list[str]:
        return shared_strings(self.string_records)


def stored_rows(book: Book, stream: bytes, at: int, display: Display) -> dict[int, Row]:
    """Rows by index. One loop with the common cells written out in it, since a call for each would double its time."""
    packed = PackedNumbers(book.styles).__getitem__
    rows: dict[int, Row] = {}
    row: Row = []
    current, room, usual_width, last_cell = -1, 0, 0, len(stream) - 14
    while at <= last_cell:
        kind, size, index, column, string = _cell(stream, at)
        if kind == Kind.LABELSST and index == current and column < room:
            row[column] = book.strings[string]
        elif kind in _CELLS:
            if index != current:
                current, row = index, rows.setdefault(index, [""] * usual_width)
                room = len(row)
            end = column + size // 6 - 1 if kind == Kind.MULRK else column + 1
            if end > room:
                room = _widen(row, end)
                usual_width = max(usual_width, min(room, usual_width + 8))  # one stray cell widens only its own row
            if kind == Kind.RK:
                row[column] = packed(stream[at + 8 : at + 14])
            elif kind == Kind.MULRK:
                row[column:end] = map(packed, _PACKED_RUNS[size](stream, at))
            elif kind == Kind.NUMBER:
                row[column] = _number(book, stream, at)
            else:
                row[column] = book.strings[string] if kind == Kind.LABELSST else _rarer_cell(book, stream, at)
        elif kind == Kind.EOF:
            return rows
        elif kind == Kind.ROW:
            if size >= 16 and stream[at + 16] & HIDDEN_FLAG:
                display.hidden_rows.add(index)
        elif kind == Kind.MERGECELLS:
            for edges in struct.iter_unpack("<4H", stream[at + 6 : at + 4 + size]):
                display.merge(Range(*edges))
        elif kind == Kind.BOF:
            at = after_chart(stream, at)
            continue
        at += 4 + size
    if next(kind for kind, _, _ in records(stream, at) if kind == Kind.EOF or kind in _CELLS) != Kind.EOF:
        raise damaged()
    return rows


def _widen(row: Row, width: int) -> int:
    if width > _COLUMNS:
        raise damaged()
    row += [""] * (width - len(row))
    return width


def _number(book: Book, stream: bytes, at: int) -> Any:
    style, number = _styled_number(stream, at)
    return number_cell(number, style_at(book.styles, style))


def _rarer_cell(book: Book, stream: bytes, at: int) -> Any:
    following = records(stream, at)
    kind, data, _ = next(following)
    if kind == Kind.BOOLERR:
        return error_cell(data[6]) if data[7] else bool(data[6])
    if kind != Kind.FORMULA:
        return _text(data, 6, following)
    if data[12:14] != b"\xff\xff":
        return _number(book, stream, at)
    match data[6]:
        case 0:
            kind, data, _ = next(
                found for found in following if found[0] not in (Kind.ARRAY, Kind.TABLE, Kind.SHAREDFORMULA)
            )
            return _text(data, 0, following) if kind == Kind.STRING else NO_RESULT
        case 1:
            return bool(data[8])
        case 2:
            return error_cell(data[8])
    return "" if book.is_calculated else NO_RESULT


def _text(data: bytes, at: int, following: Iterator[tuple[int, bytes, int]]) -> str:
    return short_text(
        data, at, more=[more for _, more, _ in takewhile(lambda found: found[0] == Kind.CONTINUE, following)]
    )


def after_chart(stream: bytes, at: int) -> int:
    """A chart within a sheet has records that look like cells."""
    depth = 0
    for kind, _, end in records(stream, at):
        depth += (kind == Kind.BOF) - (kind == Kind.EOF)
        if not depth:
            return end
    raise damaged()
