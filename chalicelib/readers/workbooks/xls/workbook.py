"""Excel 97 to 2003 (BIFF8): the settings, formats and strings that a workbook's sheets share."""

import struct
from collections.abc import Iterator
from functools import partial
from itertools import pairwise

from chalicelib.readers.tabular.sheet import Row, Sheet
from chalicelib.readers.workbooks import limits, signatures
from chalicelib.readers.workbooks.formats import numbered_formats
from chalicelib.readers.workbooks.grid import Display, grid
from chalicelib.readers.workbooks.refusals import damaged, encrypted
from chalicelib.readers.workbooks.xls import ole
from chalicelib.readers.workbooks.xls.cells import Book, stored_rows
from chalicelib.readers.workbooks.xls.records import Kind, records
from chalicelib.readers.workbooks.xls.strings import short_text

_BIFF8 = 0x600
_WORKSHEET = 0
_LARGE_SHEET_BYTES = 512 * 1024  # below this, the fast path takes longer to set up than it saves

_Settings = dict[int, list[bytes]]


def sheets(content: bytes, encoding: str | None) -> list[Sheet]:
    stream = ole.workbook_stream(content) if content.startswith(signatures.OLE) else content
    settings = _settings(stream)
    if Kind.FILEPASS in settings:
        raise encrypted()
    if struct.unpack_from("<H2xH", stream) != (Kind.BOF, _BIFF8) or Kind.BOUNDSHEET not in settings:
        from chalicelib.readers.workbooks.xls import legacy

        return legacy.sheets(stream, _number(settings, Kind.CODEPAGE), encoding)
    return list(_worksheets(stream, settings))


def _settings(stream: bytes) -> _Settings:
    """The records before the first sheet, by their kind. The shared strings run on through several."""
    settings: _Settings = {}
    last = None
    for kind, data, _ in records(stream, 0):
        if kind == Kind.EOF:
            return settings
        last = Kind.SST if kind == Kind.CONTINUE and last == Kind.SST else kind
        settings.setdefault(last, []).append(data)
    raise damaged()


def _worksheets(stream: bytes, settings: _Settings) -> Iterator[Sheet]:
    codes = {struct.unpack_from("<H", data)[0]: short_text(data, 2) for data in settings.get(Kind.FORMAT, ())}
    ids = [struct.unpack_from("<2xH", data)[0] for data in settings.get(Kind.XF, ())]
    from_1904 = _number(settings, Kind.DATEMODE) == 1
    book = Book(
        stream,
        numbered_formats(ids, codes, from_1904),
        settings.get(Kind.SST, []),
        from_1904,
        Kind.RECALCID in settings,
    )
    limits.check(len(settings[Kind.BOUNDSHEET]), limits.SHEETS, "sheets")
    starts = sorted(struct.unpack_from("<I", data)[0] for data in settings[Kind.BOUNDSHEET])
    ends = dict(pairwise([*starts, len(stream)]))
    for data in settings[Kind.BOUNDSHEET]:
        start, state, kind = struct.unpack_from("<IBB", data)
        if kind == _WORKSHEET:
            rows = partial(_rows, book, start, ends[start] - start)
            yield Sheet(short_text(data, 6, count_bytes=1), rows, hidden=bool(state & 3))


def _rows(book: Book, start: int, size: int) -> Iterator[Row]:
    kind, _, start = next(records(book.stream, start))
    if kind != Kind.BOF:
        raise damaged()
    display, rows = Display(), None
    if size >= _LARGE_SHEET_BYTES:
        from chalicelib.readers.workbooks.xls.fast_sheets import fast_rows

        rows = fast_rows(book, start, display)
    if rows is None:
        rows = sorted(stored_rows(book, book.stream, start, display).items())
    return grid(rows, display)


def _number(settings: _Settings, kind: int) -> int | None:
    return int.from_bytes(settings[kind][0][:2], "little") if kind in settings else None
