"""HTML tables, which many programs save under the name .xls. Each table is a sheet."""

import re
from collections.abc import Iterator
from functools import partial

from selectolax.lexbor import LexborHTMLParser, LexborNode

from chalicelib.readers.tabular.sheet import Row, Sheet
from chalicelib.readers.workbooks import limits
from chalicelib.readers.workbooks.grid import CellRange, SheetView, StoredRows, check_cells, check_columns, grid, place
from chalicelib.readers.workbooks.html.cells import PageFormats, read_cell
from chalicelib.readers.workbooks.refusals import damaged, not_a_workbook, unknown_encoding
from chalicelib.readers.workbooks.signatures import markup_codec

_PIECE_CHARACTERS = 256 * 1024  # a parsed page takes some forty times the memory of its text
_LANDMARK = re.compile(r"(?is)<(?:!--.*?(?:-->|\Z)|(script|style)\b.*?(?:</\1|\Z)|(/?)(table|html)(?=[\s>])[^<>]*+>)")
_NOT_SHOWN = re.compile(r"(?i)display\s*:\s*none")
_ROW = re.compile(r"(?i)<tr[\s>]")
_NESTED_CHARACTERS = 32_767  # a table that is longer than any cell is not a value: the outer one lays out the page


def decoded(content: bytes, encoding: str | None) -> str:
    try:
        return content.decode(markup_codec(content, encoding, [content]))
    except UnicodeDecodeError as error:
        raise (damaged() if error.end == len(error.object) else unknown_encoding()) from error


def sheets(text: str) -> list[Sheet]:
    tables = [table for _, table in sorted(_tables(text))]
    if not tables:
        raise not_a_workbook("a web page with no table")
    page = PageFormats.of(text)
    names = re.findall(r"<x:ExcelWorksheet>\s*<x:Name>([^<]*)", text)
    if len(names) != len(tables):
        names = [f"Table {n + 1}" if len(tables) > 1 else None for n in range(len(tables))]
    return [
        Sheet(name, partial(_rows, table, page), kind="workbook") for name, table in zip(names, tables, strict=True)
    ]


def _tables(text: str) -> list[tuple[int, str]]:
    """Where each table starts, and its content without comments. A table within a cell is also that cell's text."""
    found: list[tuple[int, str]] = []
    inside: list[tuple[int, list[str]]] = []
    at = 0
    for mark in _LANDMARK.finditer(text):
        if inside:
            inside[-1][1].append(text[at : mark.start()])
        at = mark.end() + bool(mark[1])
        name = (mark[3] or "").lower()
        if name == "table" and not mark[2]:
            inside.append((at, []))
            limits.check(len(inside), limits.TABLE_DEPTH, "tables within each other")
            limits.check(len(found), limits.SHEETS, "sheets")
        elif mark[2]:
            for _ in inside[-1:] if name == "table" else inside[:]:
                start, texts = inside.pop()
                found.append((start, "".join(texts)))
                if inside and len(found[-1][1]) <= _NESTED_CHARACTERS:
                    inside[-1][1].append(re.sub(r"<[^<>]*>", " ", found[-1][1]))
    if inside:
        raise damaged()
    return found


def _rows(table: str, page: PageFormats) -> Iterator[Row]:
    if len(table) > limits.CELLS * len("<td>"):
        check_cells(sum(map(table.count, ("<td", "<TD"))))
    view = SheetView()
    return grid(_stored_rows(table, page, view), view)


def _stored_rows(table: str, page: PageFormats, view: SheetView) -> StoredRows:
    taken: dict[int, int] = {}  # for a column, the last row that a cell from above reaches
    for index, element in enumerate(_row_elements(table)):
        if (own := element.attributes) and ("hidden" in own or _NOT_SHOWN.search(own.get("style") or "")):
            view.hidden_rows.add(index)
        row: Row = []
        column = 0
        for cell in element.iter():
            if cell.tag not in ("td", "th"):
                continue
            while taken and taken.get(column, -1) >= index:
                column += 1
            own = cell.attributes
            across, down = (_span(own.get("colspan")), _span(own.get("rowspan"))) if own else (1, 1)
            across = max(1, min(across, limits.COLUMNS - column))
            if (value := read_cell(cell, own, page)) != "":
                check_columns(column + 1)
                place(row, column, [value])
            # Excel marks text that only overflows into its empty neighbours.
            if down > 1 or (across > 1 and "mso-ignore:colspan" not in (own.get("style") or "")):
                view.merge(CellRange(index, index + down - 1, column, column + across - 1))
            if down > 1:
                taken.update(dict.fromkeys(range(column, column + across), index + down - 1))
            column += across
        yield index, row


def _row_elements(table: str) -> Iterator[LexborNode]:
    start = 0
    while start < len(table):
        following = _ROW.search(table, start + _PIECE_CHARACTERS)
        end = following.start() if following else len(table)
        limits.check_size(end - start, limits.ROW_BYTES, "in one row")
        yield from LexborHTMLParser(f"<table>{table[start:end]}</table>").css("tr")
        start = end


def _span(text: str | None) -> int:
    digits = re.match(r"\s*(\d{1,7})", text) if text else None
    return max(int(digits[1]), 1) if digits else 1
