"""The fast path for a large BIFF8 sheet: calamine parses its plain records, on another thread, where it needs no GIL.

calamine shows no number formats, takes a sheet cut short for a whole one, and ends the process when it runs out of
memory. So it sees only scratch workbooks, of records that a pattern has matched, and xls_cells reads all others.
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
from chalicelib.readers.workbooks.grid import Display, StoredRows, place
from chalicelib.readers.workbooks.xls import ole
from chalicelib.readers.workbooks.xls.cells import HIDDEN_FLAG, Book, after_chart, stored_rows
from chalicelib.readers.workbooks.xls.records import Kind, record, records
from chalicelib.readers.workbooks.xls.strings import SHORT, longest_string

_Run = dict[int, list[memoryview]]
"""Plain records by block. A block is the 256 rows whose index has the same high byte."""

_RUN_BYTES = 6 * MB
_RUNS_AT_ONCE = 2
_BLOCK_ROWS = 256
_STRING_BYTES = 12 * MB  # they are parsed again for each run
_LONGEST_STRING = 1_000  # calamine copies a shared string for every cell that uses it
_LONGEST_PACKED_RUN = 24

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


def fast_rows(book: Book, start: int, display: Display) -> StoredRows | None:
    """The rows, or None for a sheet that calamine could not hold."""
    height, width = _claimed_size(book.stream, start)
    if not (height and width and _are_plain_strings(book.string_records)):
        return None
    if (longest := longest_string(book.string_records)) > _LONGEST_STRING:
        return None
    kinds = tuple(style.kind for style in book.styles)
    others: list[memoryview] = []
    # Any cell may hold a copy of the longest string.
    runs = _runs(book.stream, start, _plain_records(kinds, height, width), _RUN_BYTES * SHORT // longest, width, others)
    return _rows(book, _settings(book, kinds), runs, others, display)


def _rows(book: Book, settings: bytes, runs: Iterator[_Run], others: list[memoryview], display: Display) -> StoredRows:
    """A block becomes Python objects only once the rows above it are used up, and so takes over their memory."""
    with ThreadPoolExecutor(1) as pool:
        started = deque((run, pool.submit(_parse, settings, run)) for run in islice(runs, _RUNS_AT_ONCE))
        later = iter(list(runs))  # which completes `others`
        rows, following = _read_exactly(book, others, display), 0
        while started:
            run, parsed = started.popleft()
            failed = parsed.exception()  # which a Rust panic is, too
            for block, spans in sorted(run.items()):
                _overlay(rows, _read_exactly(book, spans, display) if failed else rows_of(parsed.result().popleft()))
                end = (block + 1) * _BLOCK_ROWS
                yield from [(index, rows.pop(index)) for index in range(following, end) if index in rows]
                following = end
            started.extend((run, pool.submit(_parse, settings, run)) for run in islice(later, 1))
    yield from sorted(rows.items())


def _read_exactly(book: Book, spans: list[memoryview], display: Display) -> dict[int, Row]:
    return stored_rows(book, b"".join([*spans, record(Kind.EOF)]), 0, display)


def _are_plain_strings(string_records: list[bytes]) -> bool:
    # calamine decodes each record alone, which garbles an emoji whose halves lie in two.
    if any(b"\xd8" <= data[-1:] <= b"\xdb" for data in string_records):
        return False
    return sum(map(len, string_records)) <= _STRING_BYTES


def _claimed_size(stream: bytes, start: int) -> tuple[int, int]:
    """Nothing rests on the claim being true: a cell outside it is not plain."""
    for kind, data, _ in records(stream, start):
        if kind == Kind.DIMENSIONS and len(data) >= 12:
            height, width = struct.unpack_from("<4xI2xH", data)
            return min(height, 65_536), min(width, 256)
        if kind in (Kind.EOF, Kind.ROW):
            break
    return 0, 0


def _runs(
    stream: bytes, at: int, plain: re.Pattern[bytes], most: int, width: int, others: list[memoryview]
) -> Iterator[_Run]:
    """Each run lies below the one before. All other records, up to the end of the sheet, are added to `others`."""
    run: _Run = {}
    view, room, top = memoryview(stream), most // 3, 0  # the first run is waited for, so it is short
    while True:
        if found := plain.match(stream, at, at + most):
            block, span, at = found[1][0], view[at : found.end()], found.end()
            # A run ends between two blocks, unless one block alone is as large as a run.
            if (room < 0 and block not in run) or room < -most:
                yield run
                run, room, top = {}, most, max(run) + 1
            if block < top:
                others.append(span)
            else:
                # calamine holds a block as a rectangle, however few of its cells are filled.
                room -= len(span) + (0 if block in run else _BLOCK_ROWS * width)
                run.setdefault(block, []).append(span)
            continue
        kind, size = struct.unpack_from("<HH", stream, at)
        if kind == Kind.EOF:
            break
        if kind == Kind.BOF:
            at = after_chart(stream, at)
        else:
            others.append(view[at : at + 4 + size])
            at += 4 + size
    if run:
        yield run


def _parse(settings: bytes, run: _Run) -> deque[CalamineSheet]:
    """A sheet for each block. Their workbook is a file, since calamine reads only that without the GIL."""
    opening, closing = record(Kind.BOF, struct.pack("<HH12x", 0x600, 0x10)), record(Kind.EOF)
    listing: list[bytes] = []
    sheets: list[bytes | memoryview] = []
    start = len(settings) + len(run) * len(_listed(0, 0)) + len(closing)
    for block, spans in sorted(run.items()):
        listing.append(_listed(block, start))
        sheets += opening, *spans, closing
        start += len(opening) + sum(map(len, spans)) + len(closing)
    with tempfile.NamedTemporaryFile(suffix=".xls") as file:
        file.write(ole.wrap([settings, *listing, closing, *sheets]))
        file.flush()
        with CalamineWorkbook.from_path(file.name) as workbook:
            return deque(sheet_at(workbook, at) for at in range(len(run)))


def _listed(block: int, start: int) -> bytes:
    return record(Kind.BOUNDSHEET, struct.pack("<I2x", start) + b"\3\0%03d" % block)


def _settings(book: Book, kinds: tuple[str, ...]) -> bytes:
    """All of a workbook that comes before its list of sheets."""
    first, *more = book.string_records or [bytes(8)]
    return b"".join([
        record(Kind.BOF, struct.pack("<HH12x", 0x600, 5)),
        record(Kind.DATEMODE, struct.pack("<H", book.from_1904)),
        *(record(Kind.XF, struct.pack("<2xH16x", FORMAT_IDS.get(kind, 0))) for kind in kinds),
        record(Kind.SST, first),
        *(record(Kind.CONTINUE, data) for data in more),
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

    def numbers(form: int) -> bytes:
        return b"(?:%s)" % b"|".join(
            _styles(kinds, kind) + _ORDINARY[kind][form] for kind in _ORDINARY if kind in kinds
        )

    def cell(kind: int, size: int, content: bytes) -> bytes:
        return re.escape(struct.pack("<HH", kind, size)) + content

    def place_within(columns: int) -> bytes:
        return rb".\1[\x00-\x%02x]\x00" % (columns - 1)

    packed, where = numbers(0), place_within(width)
    runs = [
        cell(Kind.MULRK, 6 + 6 * count, b"%s%s{%d}.." % (place_within(width - count + 1), packed, count))
        for count in range(2, min(_LONGEST_PACKED_RUN, width) + 1)
    ]
    blanks = [cell(Kind.MULBLANK, 6 + 2 * count, b".{%d}" % (6 + 2 * count)) for count in range(2, min(width, 32) + 1)]
    choices = [
        cell(Kind.LABELSST, 10, where + b".{6}"),
        cell(Kind.RK, 10, where + packed),
        cell(Kind.NUMBER, 14, where + numbers(1)),
        cell(Kind.BLANK, 6, b".{6}"),
        cell(Kind.ROW, 16, b".{12}%s..." % _SHOWN),
        cell(Kind.BOOLERR, 8, where + rb"..[\x00\x01]\x00"),
        *runs,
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
