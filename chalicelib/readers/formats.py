"""The formats that are read. A reader is chosen by what a file holds, never by its name.

To add a format, give it a branch in `open_content`, take it out of `_UNREAD_FORMATS`, and name it in `_FORMATS`, the
advice that a refusal ends with. Its reader gives either

- a list of `Sheet`s, which are rows of cells, for `TableContent`: see tabular/delimited.py. Each states its `kind`.
  A row's number in issues and history is its place in the sheet, so give empty rows too, and count the header; or
- a stream of records for `NestedContent`, which numbers them from 1: see nested/json_records.py.

Headers, types, IDs and issues then work as they do for every other format.
"""

import re
from collections.abc import Callable
from functools import partial
from typing import BinaryIO

from chalicelib.core.catalog import Fields
from chalicelib.core.config import Feed
from chalicelib.core.errors import BadFile
from chalicelib.readers.archives import ZIP_MARKS
from chalicelib.readers.assemble.chunks import Content
from chalicelib.readers.members import NotData
from chalicelib.readers.naming import FieldSettings
from chalicelib.readers.nested.documents import NestedContent
from chalicelib.readers.tabular.delimited import open_delimited
from chalicelib.readers.tabular.find_tables import TableContent
from chalicelib.readers.text import BOM, ENCODING_HINT, blocks_of, encoding_of, marked_encoding
from chalicelib.readers.workbooks import open_workbook
from chalicelib.readers.workbooks.signatures import is_web_archive

Reader = Callable[[Feed, Fields], Content]

# The container of Excel 95 to 2003, and the first records of the versions before.
_EXCEL_MARKS = (b"\xd0\xcf\x11\xe0", b"\x09\x00", b"\x09\x02", b"\x09\x04", b"\x09\x08")
_HEAD_BYTES = 256 * 1024
_JSON = re.compile(r'\s*(?:\{|\[\s*(?:[\[\]{"]|\d+\s*[,\]]|\Z))')
_WRAPPED_JSON = re.compile(r'(?:\s*+(?://|```)[^\n]*+\n){1,20}\s*+\[?\s*+\{\s*+"')
_MARKUP = re.compile(r"\s*<[?!\w]")
_MEDIA = {
    rb"%PDF": "a PDF",
    rb"\{\\rtf": "an RTF document",
    rb"\x89PNG": "a PNG image",
    rb"\xff\xd8\xff": "a JPEG image",
    rb"GIF8[79]a": "a GIF image",
    rb"RIFF....WEBP": "a WebP image",
    rb"II\*\0|MM\0\*": "a TIFF image",
    rb"BM....\0\0\0\0": "a BMP image",
    rb"8BPS\0": "a Photoshop image",
    rb"\0...ftyp(?:hei|avi|mif)": "a HEIF or AVIF image",
    rb"\0...ftyp|RIFF....(?:WAVE|AVI )|ID3[\x02-\x04]|OggS\0|fLaC\0|\x1aE\xdf\xa3": "audio or video",
}
_UNREAD_FORMATS = {
    rb"Rar!\x1a": "a RAR archive",
    rb"7z\xbc\xaf": "a 7z archive",
    rb"\xfd7zXZ": "an xz archive",
    rb"BZh[1-9]1AY&SY": "a bzip2 archive",
    rb"\x28\xb5\x2f\xfd": "a Zstandard archive",
    rb"PAR1": "a Parquet file",
    rb"Obj\x01": "an Avro file",
    rb"SQLite format 3\0": "an SQLite database",
    rb"\0\x01\0\0Standard (?:Jet|ACE) DB": "an Access database",
    rb"[\x03\x30\x83\x8b\xf5].[\x01-\x0c][\x01-\x1f]...\0.{4}\0\0": "a dBase file",
    rb"ID;P[^\r\n]*\r?\n[A-Z];": "a SYLK file",
    rb"TABLE\r?\n0,1\r?\n": "a DIF file",
    rb"-----BEGIN PGP SIGNED MESSAGE": "signed with PGP, but not encrypted",
}
_FORMATS = "Ask for a workbook, CSV, JSON or XML, alone or in ZIP, tar or gzip."


def needs_random_access(head: bytes) -> bool:
    return head.startswith(ZIP_MARKS + _EXCEL_MARKS)


def choose_reader(source: BinaryIO, head: bytes, encoding: str | None) -> Reader | None:
    """None for a ZIP of ordinary files. A workbook may be a ZIP too, and only opening it tells them apart."""
    if head.startswith(ZIP_MARKS + _EXCEL_MARKS) and (sheets := open_workbook(source, encoding)) is not None:
        return partial(TableContent, sheets)
    return None if head.startswith(ZIP_MARKS) else partial(open_content, source)


def open_content(source: BinaryIO, feed: Feed, known: Fields) -> Content:
    """Reads any format but the binary workbooks, which `choose_reader` has already opened."""
    source.seek(0)
    start = source.read(_HEAD_BYTES)
    encoding = marked_encoding(start) or encoding_of(blocks_of(source), feed.encoding)
    # Only the marks of a format are looked for here. The reader decodes the file strictly.
    head = start.decode(encoding, "replace").lstrip(BOM)
    _refuse_other_formats(start, head)
    if is_web_archive(start) and (sheets := open_workbook(source, feed.encoding)):
        return TableContent(sheets, feed, known)
    if _MARKUP.match(head):
        sheets = None if feed.record else open_workbook(source, feed.encoding)
        return _xml(source, feed, known) if sheets is None else TableContent(sheets, feed, known)
    if _JSON.match(head):
        from chalicelib.readers.nested.json_records import json_records

        return NestedContent(partial(json_records, source, encoding, feed), feed, known, xml=False)
    return TableContent([open_delimited(source, encoding, head, FieldSettings(feed))], feed, known)


def _xml(source: BinaryIO, feed: Feed, known: Fields) -> Content:
    from chalicelib.readers.nested.xml_records import xml_records

    return NestedContent(partial(xml_records, source, feed, known), feed, known, xml=True)


def _refuse_other_formats(start: bytes, head: str) -> None:
    for formats, refusal in ((_MEDIA, NotData), (_UNREAD_FORMATS, BadFile)):
        for mark, name in formats.items():
            if re.match(mark, start, re.DOTALL):
                raise refusal(f"it is {name}.", _FORMATS)
    if _WRAPPED_JSON.match(head):
        raise BadFile("it is JSON below a comment or a ``` line.", "Take that line out.")
    if "\0" in head[:4]:
        raise BadFile("it is in no known format, or it is UTF-16 that does not say so.", f"{_FORMATS} {ENCODING_HINT}")
