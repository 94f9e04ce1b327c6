"""Excel 2007 and later: .xlsx and .xlsm, transitional or strict.

A sheet is read in pieces of whole rows, so memory stays flat. calamine parses the plain cells of each piece on another
thread, and cells.py reads the few that calamine would get wrong.
"""

import re
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from functools import partial

from python_calamine import CalamineSheet

from chalicelib.core.limits import MB
from chalicelib.readers.tabular.sheet import Row, Sheet
from chalicelib.readers.workbooks import limits
from chalicelib.readers.workbooks.calamine_sheets import rows_of
from chalicelib.readers.workbooks.grid import CellRange, SheetView, StoredRows, check_cells, grid
from chalicelib.readers.workbooks.markup import ATTRIBUTES, PREFIX, XmlDocument, attributes, cut_before
from chalicelib.readers.workbooks.package import Package
from chalicelib.readers.workbooks.refusals import damaged
from chalicelib.readers.workbooks.xlsx.cells import add_cells, position, read_rows
from chalicelib.readers.workbooks.xlsx.fast_rows import parse_rows, rows_with_strings
from chalicelib.readers.workbooks.xlsx.plain_cells import SplitPiece, apply_formats, split_piece
from chalicelib.readers.workbooks.xlsx.workbook import XlsxWorkbook

_Started = tuple[bytes, SplitPiece | None, Future[CalamineSheet] | None]

_FAST_PIECE_BYTES = 3 * MB
_PIECES_AHEAD = 4
_HIDDEN_ROW = re.compile(rb"""<%srow\s[^<>]*?hidden\s*=\s*["'](?:1|true)[^<>]*+""" % PREFIX)
_ROW_NUMBER = re.compile(rb"""\sr\s*=\s*["'](\d{1,7})""")
_MERGE = re.compile(rb"""<[\w.:-]*?mergeCell\s[^<>]*?ref\s*=\s*["']([$\w]+):([$\w]+)""")


def sheets(package: Package, main: str) -> list[Sheet]:
    book = XlsxWorkbook(package, main)
    relations = package.relations(main)
    found = []
    for entry in map(attributes, book.settings.iterfind("{*}sheets/{*}sheet")):
        kind, member = relations.get(entry.get("id", ""), (None, ""))
        if kind is None and entry.get("id"):
            raise damaged()
        if kind == "worksheet":
            hidden = entry.get("state", "visible") != "visible"
            found.append(Sheet(entry["name"], partial(_rows, package, member, book), hidden, kind="workbook"))
    return found


def _rows(package: Package, member: str, book: XlsxWorkbook) -> Iterator[Row]:
    with ThreadPoolExecutor(1) as pool:
        scanned = pool.submit(_scan, package, member)
        book.read_strings()
        document, view = scanned.result()
        yield from grid(_stored_rows(document, book, pool), view)


def _scan(package: Package, member: str) -> tuple[XmlDocument, SheetView]:
    """Goes through the whole sheet first, which proves its checksum and finds its hidden rows and merged ranges."""
    document = package.document(member)
    may_be_too_many = package.size(member) > limits.CELLS * len("<c/>")
    view, cells = SheetView(), 0
    for piece in cut_before(document.blocks(), b"<"):
        if may_be_too_many:
            cells += piece.count(b"<%sc " % document.prefix) + piece.count(b"<%sc>" % document.prefix)
            check_cells(cells)
        if b"g" in piece and b"mergeCell" in piece:  # most pieces lack "g", and one byte is found fastest
            for tag in _MERGE.finditer(piece):
                (top, left), (bottom, right) = position(tag[1].decode()), position(tag[2].decode())
                view.merge(CellRange(top, bottom, left, right))
        if b"hidden" in piece:
            numbers = (_ROW_NUMBER.search(tag) for tag in _HIDDEN_ROW.findall(piece))
            view.hidden_rows.update(int(number[1]) - 1 for number in numbers if number)
    return document, view


def _stored_rows(document: XmlDocument, book: XlsxWorkbook, pool: Executor) -> StoredRows:
    following = 0
    for piece, split, parsed in _parsed_ahead(document, book, pool):
        if split and parsed and not parsed.exception():  # a Rust panic arrives here too
            rows = rows_with_strings(parsed.result(), book) if split.has_shared else rows_of(parsed.result())
            apply_formats(rows, split, book)
            add_cells(rows, document.parse(split.other_cells), book)
        else:
            rows = read_rows(document.parse(piece), book, following)
        if rows:
            following = max(rows) + 1
            yield from sorted(rows.items())


def _parsed_ahead(document: XmlDocument, book: XlsxWorkbook, pool: Executor) -> Iterator[_Started]:
    """Each piece, once the next few are being parsed too."""
    started: deque[_Started] = deque()
    for piece in _pieces(document):
        split = split_piece(piece, document.prefix, book) if len(piece) <= _FAST_PIECE_BYTES else None
        started.append((piece, split, split and pool.submit(parse_rows, split.plain_rows, book)))
        if len(started) > _PIECES_AHEAD:
            yield started.popleft()
    yield from started


def _pieces(document: XmlDocument) -> Iterator[bytes]:
    """The content of sheetData, in pieces of whole rows."""
    offset, opening = next(document.find(rb"<(%s)sheetData%s/?>" % (PREFIX, ATTRIBUTES)), (0, None))
    if opening is None:
        raise damaged()
    if opening[0].endswith(b"/>"):
        return
    yield from cut_before(_cell_blocks(document.blocks(offset + len(opening[0])), opening[1]), b"<%srow" % opening[1])


def _cell_blocks(blocks: Iterator[bytes], prefix: bytes) -> Iterator[bytes]:
    for piece in cut_before(blocks, b"<"):
        end = piece.find(b"</%ssheetData" % prefix)
        yield piece if end < 0 else piece[:end]
        if end >= 0:
            return
    raise damaged()
