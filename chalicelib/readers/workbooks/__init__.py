"""Workbooks of every format, told apart by their content and read as grids of cells."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import BinaryIO

from chalicelib.readers.tabular.sheet import Line, Row, Sheet
from chalicelib.readers.workbooks import limits, signatures
from chalicelib.readers.workbooks.refusals import refusing_damage


def open_workbook(source: BinaryIO, encoding: str | None) -> list[Sheet] | None:
    """The sheets of a workbook, or None, with `source` rewound, when the content is something else.

    `source` must stay open while the sheets are used. `encoding` is for text whose code page the file does not name.
    """
    with refusing_damage():
        sheets = _sheets(source, encoding)
    if sheets is None:
        source.seek(0)
        return None
    limits.check(len(sheets), limits.SHEETS, "sheets")
    return [replace(sheet, lines=partial(_guarded, sheet.lines)) for sheet in sheets]


def _sheets(source: BinaryIO, encoding: str | None) -> list[Sheet] | None:
    source.seek(0)
    head = source.read(signatures.HEAD_BYTES)
    source.seek(0)
    if head.startswith(signatures.ZIP):
        return _zipped_sheets(source, head)
    if signatures.is_xls(head):
        from chalicelib.readers.workbooks.xls.sheets import sheets as xls_sheets

        return xls_sheets(source.read(), encoding)
    if signatures.is_xml2003(head):
        from chalicelib.readers.workbooks import xml2003

        return xml2003.sheets(source, encoding)
    if signatures.is_html(head):
        from chalicelib.readers.workbooks.html import tables

        return tables.sheets(tables.decoded(source.read(), encoding))
    if signatures.is_web_archive(head):
        from chalicelib.readers.workbooks.html import web_archive

        return web_archive.sheets(source.read(), encoding)
    return None


def _zipped_sheets(source: BinaryIO, head: bytes) -> list[Sheet] | None:
    from chalicelib.readers.workbooks.package import open_package

    package = open_package(source, head)
    if package is None:
        return None
    main = package.main_member()
    if main == "content.xml":
        from chalicelib.readers.workbooks.ods.sheets import sheets as ods_sheets

        return ods_sheets(package)
    if main.endswith(".bin"):
        from chalicelib.readers.workbooks import xlsb

        return xlsb.sheets(package, main)
    from chalicelib.readers.workbooks.xlsx.sheets import sheets as xlsx_sheets

    return xlsx_sheets(package, main)


def _guarded(lines: Callable[[], Iterator[Row | Line]]) -> Iterator[Row | Line]:
    with refusing_damage():
        yield from lines()
