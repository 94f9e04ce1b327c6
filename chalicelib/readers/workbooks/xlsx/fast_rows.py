"""calamine as a parser for runs of .xlsx rows, on another thread, where it needs no GIL.

It ends the process when the rectangle around a sheet's cells does not fit in memory, so it never sees a partner's
file. The thread opens a scratch workbook, whose shared strings calamine then parses once, and writes each run of rows
into that workbook's only sheet, which calamine reads from the file anew whenever it is asked for it.
"""

import os
import re
import tempfile
import zipfile
from concurrent.futures import Executor, Future
from contextlib import ExitStack
from typing import IO

from python_calamine import CalamineSheet, CalamineWorkbook

from chalicelib.core.limits import MB
from chalicelib.readers.tabular.sheet import Row
from chalicelib.readers.workbooks.calamine_sheets import FORMAT_IDS, LONGEST_STRING, rows_of, sheet_at
from chalicelib.readers.workbooks.xlsx.book import Book

RUN_BYTES = 3 * MB

_SCHEMA = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
_SHEET = "xl/sheet.xml"
_OPENING, _CLOSING = b"<worksheet><sheetData>", b"</sheetData></worksheet>"
_ZIP_HEADER_BYTES = 30
_STRING_BYTES = 24 * MB
_PLAIN_STRINGS = rb'(?:<si><t(?:>| xml:space="preserve">)[^<]{1,%d}+</t></si>)++' % LONGEST_STRING


class Parser:
    """The scratch file lasts as long as `files`, which must outlive the work of `pool`, a single thread."""

    def __init__(self, book: Book, sheet_bytes: int, pool: Executor, files: ExitStack) -> None:
        self._book, self._pool, self._files = book, pool, files
        self._room = min(4 * sheet_bytes, 2 * RUN_BYTES)
        self._strings = _string_table(book, min(sheet_bytes, _STRING_BYTES))
        self._opened = pool.submit(self._open)

    def start(self, rows: bytes) -> Future[CalamineSheet]:
        if self._strings is None:
            rows = rows.replace(b' t="s"', b' t="str"')
        return self._pool.submit(self._parse, rows)

    def rows(self, parsed: CalamineSheet, has_shared: bool) -> dict[int, Row]:
        rows = rows_of(parsed)
        if has_shared and self._strings is None:
            strings = self._book.strings
            for row in rows.values():
                row[:] = [strings[int(cell)] if type(cell) is str and cell else cell for cell in row]
        return rows

    def _open(self) -> tuple[int, CalamineWorkbook]:
        file = self._files.enter_context(tempfile.NamedTemporaryFile(suffix=".xlsx"))  # noqa: SIM115
        self._write_workbook(file)
        return file.fileno(), CalamineWorkbook.from_path(file.name)

    def _parse(self, rows: bytes) -> CalamineSheet:
        file, workbook = self._opened.result()
        # One call, since after each the thread must wait its turn for the GIL.
        sheet = b"".join((_OPENING, rows, _CLOSING))
        if os.pwrite(file, sheet, _ZIP_HEADER_BYTES + len(_SHEET)) < len(sheet):
            raise OSError("The scratch workbook was not written whole.")
        return sheet_at(workbook, 0)

    def _write_workbook(self, file: IO[bytes]) -> None:
        link = f'<Relationships><Relationship Id="a" Type="{_SCHEMA}/%s" Target="%s"/></Relationships>'
        styles = "".join(f'<xf numFmtId="{FORMAT_IDS.get(kind, 0)}"/>' for kind in self._book.kinds)
        with zipfile.ZipFile(file, "w") as archive:
            # Not XML, so that a calamine that kept what it first read would fail, and not give an empty sheet. The
            # spare bytes keep it from reaching the end, where the checksum would be compared.
            archive.writestr(_SHEET, bytes(self._room + MB // 8))
            archive.writestr("_rels/.rels", link % ("officeDocument", "xl/workbook.xml"))
            archive.writestr("xl/_rels/workbook.xml.rels", link % ("worksheet", "sheet.xml"))
            archive.writestr("xl/styles.xml", f"<styleSheet><cellXfs>{styles}</cellXfs></styleSheet>")
            archive.writestr("xl/sharedStrings.xml", self._strings or b"<sst></sst>")
            archive.writestr(
                "xl/workbook.xml",
                f'<workbook xmlns:r="{_SCHEMA}"><workbookPr date1904="{self._book.from_1904:d}"/>'
                '<sheets><sheet name="a" sheetId="1" r:id="a"/></sheets></workbook>',
            )
        file.flush()


def _string_table(book: Book, most: int) -> bytes | None:
    """None when the strings are better looked up afterwards, by the indexes that calamine then gives as text."""
    markup = book.string_markup(most)
    if not markup or b"_x" in markup or b"\r" in markup or not re.fullmatch(_PLAIN_STRINGS, markup):
        markup = _plain_markup(book.strings, most)
    return markup and b"<sst>%s</sst>" % markup


def _plain_markup(strings: list[str], most: int) -> bytes | None:
    if not strings or len(strings) > most // 16:
        return None
    lengths = list(map(len, strings))
    if sum(lengths) > most or max(lengths) > LONGEST_STRING:
        return None
    text = "\0".join(strings).encode()
    if text.count(b"\0") >= len(strings):
        return None
    item = b'<si><t xml:space="preserve">'
    for plain, escaped in (b"&", b"&amp;"), (b"<", b"&lt;"), (b"\r", b"&#13;"), (b"_x", b"_x005F_x"):
        text = text.replace(plain, escaped) if plain[:1] in text else text
    return b"%s%s</t></si>" % (item, text.replace(b"\0", b"</t></si>" + item))
