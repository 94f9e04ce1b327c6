"""Bytes as text."""

import codecs
import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO, TextIO

from chalicelib.core.errors import BadFile

ENCODING_HINT = 'Save it as UTF-8, or name its code page in the feed, such as encoding = "windows-1252".'

_MARKS = {
    codecs.BOM_UTF8: "utf-8-sig",
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}


def marked_encoding(head: bytes) -> str | None:
    """The encoding that a byte-order mark states."""
    return next((encoding for mark, encoding in _MARKS.items() if head.startswith(mark)), None)


@contextmanager
def open_text(source: BinaryIO, encoding: str) -> Iterator[TextIO]:
    """The text from its start, with its line ends as they are. The source stays open."""
    source.seek(0)
    text = io.TextIOWrapper(source, encoding, newline="")
    try:
        yield text
    except UnicodeError:
        raise BadFile(f"it is not text in {encoding.removesuffix('-sig').upper()}.", ENCODING_HINT) from None
    finally:
        if not source.closed:
            text.detach()
