"""The fast path for a large BIFF8 sheet: calamine parses its plain records, on another thread, where it needs no GIL.

calamine shows no number formats, takes a sheet cut short for a whole one, and ends the process when it pieces out of
memory. So it sees only scratch workbooks, of records that a pattern has matched, and cells.py reads all others.
"""

import re
import struct
import tempfile
from collections import deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from itertools import islice

from python_calamine import CalamineSheet, CalamineWorkbook

from chalicelib.core.limits import MB
from chalicelib.readers.tabular.sheet import Row
from chalicelib.readers.workbooks.calamine_sheets import FORMAT_IDS, rows_of, sheet_at
from chalicelib.readers.workbooks.grid import SheetView, StoredRows, place
from chalicelib.readers.workbooks.xls import ole
from chalicelib.readers.workbooks.xls.cells import HIDDEN_FLAG, XlsWorkbook, after_chart, stored_rows
from chalicelib.readers.workbooks.xls.records import RecordType, record, records
from chalicelib.readers.workbooks.xls.strings import SHORT, longest_string

_Blocks = dict[int, list[memoryview]]
"""A piece of a sheet: its plain records by block. A block is the 256 rows whose index has the same high byte."""

_PIECE_BYTES = 6 * MB
_PIECES_AT_ONCE = 2
_BLOCK_ROWS = 256
_STRING_BYTES = 12 * MB  # they are parsed again for each piece
_LONGEST_STRING = 1_000  # calamine copies a shared string for every cell that uses it
_MOST_PACKED_CELLS = 24

_WHOLE, _FLOAT = (b"[%s]" % re.escape(bytes(range(flags, 256, 4))) for flags in (2, 0))
_SHOWN = b"[%s]" % re.escape(bytes(flags for flags in range(256) if not flags & HIDDEN_FLAG))
_FRACTION = (_FLOAT + rb".[\x00-\xef]\x3f", rb".{6}[\x00-\xef]\x3f")
# For each kind of format, the packed and the eight-byte numbers that calamine reads as dates.py does: any finite
# number, a date from 1944 or so on, and a part of a day.
_ORDINARY = {
    "number": (rb"...[^\x7f\xff]", rb".{7}[^\x7f\xff]"),
    "date": (rb"(?:%s.[\x01-\x3f]\x00|%s.[\xd0-\xff]\x40)" % (_WHOLE, _FLOAT), rb".{6}[\xd0-\xff]\x40"),
    "time": _FRACTION,
    "duration": _FRACTION,
}


def fast_rows(book: XlsWorkbook, start: int, view: SheetView) -> StoredRows | None:
    """The rows, or None for a sheet that calamine could not hold."""
    height, width = _stated_size(book.stream, start)
    if not (height and width and _are_plain_strings(book.string_records)):
        return None
    if (longest := longest_string(book.string_records)) > _LONGEST_STRING:
        return None
    kinds = tuple(style.kind for style in book.styles)
    others: list[memoryview] = []
    # Any cell may hold a copy of the longest string.
    pieces = _pieces(
        book.stream, start, _plain_records(kinds, height, width), _PIECE_BYTES * SHORT // longest, width, others
    )
    return _rows(book, _globals(book, kinds), pieces, others, view)


def _rows(
    book: XlsWorkbook, global_records: bytes, pieces: Iterator[_Blocks], others: list[memoryview], view: SheetView
) -> StoredRows:
    """A block becomes Python objects only once the rows above it are used up, and so takes over their memory."""
    with ThreadPoolExecutor(1) as pool:
        started = deque(
            (piece, pool.submit(_parse, global_records, piece)) for piece in islice(pieces, _PIECES_AT_ONCE)
        )
        later = iter(list(pieces))  # `others` is complete only once all pieces are cut
        rows, following = _read_exactly(book, others, view), 0
        while started:
            piece, parsed = started.popleft()
            failed = parsed.exception()  # a Rust panic arrives here too
            for block, spans in sorted(piece.items()):
                _overlay(rows, _read_exactly(book, spans, view) if failed else rows_of(parsed.result().popleft()))
                end = (block + 1) * _BLOCK_ROWS
                yield from [(index, rows.pop(index)) for index in range(following, end) if index in rows]
                following = end
            started.extend((piece, pool.submit(_parse, global_records, piece)) for piece in islice(later, 1))
    yield from sorted(rows.items())


def _read_exactly(book: XlsWorkbook, spans: list[memoryview], view: SheetView) -> dict[int, Row]:
    return stored_rows(book, b"".join([*spans, record(RecordType.EOF)]), 0, view)


def _are_plain_strings(string_records: list[bytes]) -> bool:
    # calamine decodes each record alone, which garbles an emoji whose halves lie in two.
    if any(b"\xd8" <= data[-1:] <= b"\xdb" for data in string_records):
        return False
    return sum(map(len, string_records)) <= _STRING_BYTES


def _stated_size(stream: bytes, start: int) -> tuple[int, int]:
    """The height and width that the sheet states. They may be wrong, so cells outside them are read exactly."""
    for kind, data, _ in records(stream, start):
        if kind == RecordType.DIMENSIONS and len(data) >= 12:
            height, width = struct.unpack_from("<4xI2xH", data)
            return min(height, 65_536), min(width, 256)
        if kind in (RecordType.EOF, RecordType.ROW):
            break
    return 0, 0


def _pieces(
    stream: bytes, at: int, plain: re.Pattern[bytes], most: int, width: int, others: list[memoryview]
) -> Iterator[_Blocks]:
    """Each piece lies below the one before. All other records, up to the end of the sheet, are added to `others`."""
    piece: _Blocks = {}
    whole, room, top = memoryview(stream), most // 3, 0  # the first piece is waited for, so it is short
    while True:
        if found := plain.match(stream, at, at + most):
            block, span, at = found[1][0], whole[at : found.end()], found.end()
            # A piece ends between two blocks, unless one block alone is as large as a piece.
            if (room < 0 and block not in piece) or room < -most:
                yield piece
                piece, room, top = {}, most, max(piece) + 1
            if block < top:
                others.append(span)
            else:
                # calamine holds a block as a rectangle, however few of its cells are filled.
                room -= len(span) + (0 if block in piece else _BLOCK_ROWS * width)
                piece.setdefault(block, []).append(span)
            continue
        kind, size = struct.unpack_from("<HH", stream, at)
        if kind == RecordType.EOF:
            break
        if kind == RecordType.BOF:
            at = after_chart(stream, at)
        else:
            others.append(whole[at : at + 4 + size])
            at += 4 + size
    if piece:
        yield piece


def _parse(global_records: bytes, piece: _Blocks) -> deque[CalamineSheet]:
    """A sheet for each block. Their workbook is a file, since calamine reads only that without the GIL."""
    opening, closing = record(RecordType.BOF, struct.pack("<HH12x", 0x600, 0x10)), record(RecordType.EOF)
    listing: list[bytes] = []
    sheets: list[bytes | memoryview] = []
    start = len(global_records) + len(piece) * len(_listed(0, 0)) + len(closing)
    for block, spans in sorted(piece.items()):
        listing.append(_listed(block, start))
        sheets += opening, *spans, closing
        start += len(opening) + sum(map(len, spans)) + len(closing)
    with tempfile.NamedTemporaryFile(suffix=".xls") as file:
        file.write(ole.wrap([global_records, *listing, closing, *sheets]))
        file.flush()
        with CalamineWorkbook.from_path(file.name) as workbook:
            return deque(sheet_at(workbook, at) for at in range(len(piece)))


def _listed(block: int, start: int) -> bytes:
    return record(RecordType.BOUNDSHEET, struct.pack("<I2x", start) + b"\3\0%03d" % block)


def _globals(book: XlsWorkbook, kinds: tuple[str, ...]) -> bytes:
    """All of a workbook that comes before its list of sheets."""
    first, *more = book.string_records or [bytes(8)]
    return b"".join([
        record(RecordType.BOF, struct.pack("<HH12x", 0x600, 5)),
        record(RecordType.DATEMODE, struct.pack("<H", book.from_1904)),
        *(record(RecordType.XF, struct.pack("<2xH16x", FORMAT_IDS.get(kind, 0))) for kind in kinds),
        record(RecordType.SST, first),
        *(record(RecordType.CONTINUE, data) for data in more),
    ])  # fmt: skip


def _overlay(rows: dict[int, Row], more: dict[int, Row]) -> None:
    for index in rows.keys() & more.keys():
        row = rows[index]
        for column, cell in enumerate(more.pop(index)):
            if cell != "":
                place(row, column, [cell])
    rows.update(more)


@lru_cache(maxsize=8)
def _plain_records(kinds: tuple[str, ...], height: int, width: int) -> re.Pattern[bytes]:
    """Matches the plain records of one block, whose number is its group."""

    def numbers(width_index: int) -> bytes:
        return b"(?:%s)" % b"|".join(
            _styles(kinds, kind) + _ORDINARY[kind][width_index] for kind in _ORDINARY if kind in kinds
        )

    def cell(kind: int, size: int, content: bytes) -> bytes:
        return re.escape(struct.pack("<HH", kind, size)) + content

    def place_within(columns: int) -> bytes:
        return rb".\1[\x00-\x%02x]\x00" % (columns - 1)

    packed, where = numbers(0), place_within(width)
    packed_rows = [
        cell(RecordType.MULRK, 6 + 6 * count, b"%s%s{%d}.." % (place_within(width - count + 1), packed, count))
        for count in range(2, min(_MOST_PACKED_CELLS, width) + 1)
    ]
    blanks = [
        cell(RecordType.MULBLANK, 6 + 2 * count, b".{%d}" % (6 + 2 * count)) for count in range(2, min(width, 32) + 1)
    ]
    choices = [
        cell(RecordType.LABELSST, 10, where + b".{6}"),
        cell(RecordType.RK, 10, where + packed),
        cell(RecordType.NUMBER, 14, where + numbers(1)),
        cell(RecordType.BLANK, 6, b".{6}"),
        cell(RecordType.ROW, 16, b".{12}%s..." % _SHOWN),
        cell(RecordType.BOOLERR, 8, where + rb"..[\x00\x01]\x00"),
        *packed_rows,
        *blanks,
    ]
    return re.compile(rb"(?=.{5}([\x00-\x%02x]))(?:%s)++" % ((height - 1) >> 8, b"|".join(choices)), re.DOTALL)


def _styles(kinds: tuple[str, ...], wanted: str) -> bytes:
    """A pattern for the two bytes of each style of a kind."""
    choices = []
    for high in range((min(len(kinds), 65_536) + 255) >> 8):
        if lows := bytes(low for low, kind in enumerate(kinds[high << 8 : (high + 1) << 8]) if kind == wanted):
            choices.append(rb"[%s]\x%02x" % (re.escape(lows), high))
    return b"(?:%s)" % b"|".join(choices)
