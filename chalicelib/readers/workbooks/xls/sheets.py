"""Excel 97 to 2003 (BIFF8): a workbook's sheets, and the records that they share."""

import struct
from collections.abc import Iterator
from functools import partial
from itertools import pairwise

from chalicelib.readers.tabular.sheet import Row, Sheet
from chalicelib.readers.workbooks import limits, signatures
from chalicelib.readers.workbooks.grid import SheetView, grid
from chalicelib.readers.workbooks.number_formats import numbered_formats
from chalicelib.readers.workbooks.refusals import damaged, encrypted
from chalicelib.readers.workbooks.xls import ole
from chalicelib.readers.workbooks.xls.cells import XlsWorkbook, stored_rows
from chalicelib.readers.workbooks.xls.records import RecordType, records
from chalicelib.readers.workbooks.xls.strings import short_text

_BIFF8 = 0x600
_WORKSHEET = 0
_LARGE_SHEET_BYTES = 512 * 1024  # below this, the fast path takes longer to set up than it saves

_GlobalRecords = dict[int, list[bytes]]


def sheets(content: bytes, encoding: str | None) -> list[Sheet]:
    stream = ole.workbook_stream(content) if content.startswith(signatures.OLE) else content
    by_type = _global_records(stream)
    if RecordType.FILEPASS in by_type:
        raise encrypted()
    if struct.unpack_from("<H2xH", stream) != (RecordType.BOF, _BIFF8) or RecordType.BOUNDSHEET not in by_type:
        from chalicelib.readers.workbooks.xls import legacy

        return legacy.sheets(stream, _number(by_type, RecordType.CODEPAGE), encoding)
    return list(_worksheets(stream, by_type))


def _global_records(stream: bytes) -> _GlobalRecords:
    """The records before the first sheet, by their kind. The shared strings run on through several."""
    by_type: _GlobalRecords = {}
    last = None
    for kind, data, _ in records(stream, 0):
        if kind == RecordType.EOF:
            return by_type
        last = RecordType.SST if kind == RecordType.CONTINUE and last == RecordType.SST else kind
        by_type.setdefault(last, []).append(data)
    raise damaged()


def _worksheets(stream: bytes, by_type: _GlobalRecords) -> Iterator[Sheet]:
    codes = {struct.unpack_from("<H", data)[0]: short_text(data, 2) for data in by_type.get(RecordType.FORMAT, ())}
    ids = [struct.unpack_from("<2xH", data)[0] for data in by_type.get(RecordType.XF, ())]
    from_1904 = _number(by_type, RecordType.DATEMODE) == 1
    book = XlsWorkbook(
        stream,
        numbered_formats(ids, codes, from_1904),
        by_type.get(RecordType.SST, []),
        from_1904,
        RecordType.RECALCID in by_type,
    )
    limits.check(len(by_type[RecordType.BOUNDSHEET]), limits.SHEETS, "sheets")
    starts = sorted(struct.unpack_from("<I", data)[0] for data in by_type[RecordType.BOUNDSHEET])
    ends = dict(pairwise([*starts, len(stream)]))
    for data in by_type[RecordType.BOUNDSHEET]:
        start, state, kind = struct.unpack_from("<IBB", data)
        if kind == _WORKSHEET:
            rows = partial(_rows, book, start, ends[start] - start)
            yield Sheet(short_text(data, 6, count_bytes=1), rows, hidden=bool(state & 3), kind="workbook")


def _rows(book: XlsWorkbook, start: int, size: int) -> Iterator[Row]:
    kind, _, start = next(records(book.stream, start))
    if kind != RecordType.BOF:
        raise damaged()
    view, rows = SheetView(), None
    if size >= _LARGE_SHEET_BYTES:
        from chalicelib.readers.workbooks.xls.fast_sheets import fast_rows

        rows = fast_rows(book, start, view)
    if rows is None:
        rows = sorted(stored_rows(book, book.stream, start, view).items())
    return grid(rows, view)


def _number(by_type: _GlobalRecords, kind: int) -> int | None:
    return int.from_bytes(by_type[kind][0][:2], "little") if kind in by_type else None
