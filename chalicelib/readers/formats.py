"""Choosing a reader by what a file holds, never by its name."""

import re
from functools import partial
from typing import BinaryIO

from chalicelib.core.catalog import Fields
from chalicelib.core.config import Feed
from chalicelib.core.errors import BadFile
from chalicelib.readers.assemble.chunks import Content
from chalicelib.readers.naming import Settings
from chalicelib.readers.nested.documents import Documents
from chalicelib.readers.tabular.delimited import open_delimited
from chalicelib.readers.tabular.find_tables import Tables
from chalicelib.readers.text import ENCODING_HINT, marked_encoding
from chalicelib.readers.workbooks import open_workbook

_HEAD_BYTES = 256 * 1024
_JSON = re.compile(r'\s*(?:\{|\[\s*(?:[\[\]{"]|\d+\s*[,\]]|\Z))')
_WRAPPED_JSON = re.compile(r'(?:\s*+(?://|```)[^\n]*+\n){1,20}\s*+\[?\s*+\{\s*+"')
_MARKUP = re.compile(r"\s*<[?!\w]")
_OTHER_FORMATS = {
    b"%PDF": "a PDF",
    b"\x89PNG": "an image",
    b"\xff\xd8\xff": "an image",
    b"Rar!": "a RAR archive",
    b"7z\xbc\xaf": "a 7z archive",
    b"\xfd7zXZ": "an xz archive",
    b"PAR1": "a Parquet file",
}
_FORMATS = "Ask for a workbook, CSV, JSON or XML, alone or in ZIP or gzip."


def open_content(source: BinaryIO, feed: Feed, known: Fields) -> Content:
    """For all but archives and the workbooks that are not text."""
    source.seek(0)
    start = source.read(_HEAD_BYTES)
    encoding = marked_encoding(start) or feed.encoding or "utf-8"
    # Only the marks of a format are looked for here. The reader decodes the file strictly.
    head = start.decode(encoding, "replace")
    if _MARKUP.match(head):
        sheets = None if feed.record else open_workbook(source, feed.encoding)
        return _xml(source, feed, known) if sheets is None else Tables(sheets, feed, known)
    if _JSON.match(head):
        from chalicelib.readers.nested.json_records import json_records

        return Documents(partial(json_records, source, encoding, feed), feed, known, xml=False)
    _refuse_other_formats(start, head)
    return Tables([open_delimited(source, encoding, head, Settings(feed))], feed, known)


def _xml(source: BinaryIO, feed: Feed, known: Fields) -> Content:
    from chalicelib.readers.nested.xml_records import xml_records

    return Documents(partial(xml_records, source, feed, not known), feed, known, xml=True)


def _refuse_other_formats(start: bytes, head: str) -> None:
    other = next((name for mark, name in _OTHER_FORMATS.items() if start.startswith(mark)), None)
    if other or start[257:263] in (b"ustar\0", b"ustar "):
        raise BadFile(f"it is {other or 'a tar archive'}.", _FORMATS)
    if _WRAPPED_JSON.match(head):
        raise BadFile("it is JSON below a comment or a ``` line.", "Take that line out.")
    if "\0" in head[:4]:
        raise BadFile("it is in no known format, or it is UTF-16 that does not say so.", f"{_FORMATS} {ENCODING_HINT}")
