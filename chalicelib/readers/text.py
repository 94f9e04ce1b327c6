"""Bytes as text."""

import codecs
import io
import math
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import BinaryIO, TextIO

from chalicelib.core.errors import BadFile

BOM = "\ufeff"
ENCODING_HINT = 'Save it as UTF-8, or name its code page in the feed, such as encoding = "windows-1252".'

_BLOCK = 64 * 1024
_SAMPLE = re.compile(rb"(?s)[\x80-\xff].{0,4096}[\x80-\xbf]{0,3}")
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


def encoding_of(blocks: Iterable[bytes], code_page: str | None) -> str:
    """UTF-8 or the named code page, for text with no byte-order mark. Partners who use the one send the other too."""
    name = codecs.lookup(code_page or "utf-8").name
    # Latin-1 and ASCII are what programs call Windows-1252, whose dashes and quotes they lack.
    name = "cp1252" if name in ("iso8859-1", "ascii") else name
    if name.startswith("utf-") or not (sample := _beyond_ascii(blocks)):
        return name
    from charset_normalizer import from_bytes

    # Not its best match, which for a short text such as "Ü,Ö" is the garbled one.
    matches = from_bytes(sample, cp_isolation=["utf_8", name], threshold=math.inf, preemptive_behaviour=False)
    return "utf-8" if any("utf_8" in match.could_be_from_charset for match in matches) else name


def blocks_of(source: BinaryIO) -> Iterator[bytes]:
    source.seek(0)
    return iter(partial(source.read, _BLOCK), b"")


def _beyond_ascii(blocks: Iterable[bytes]) -> bytes:
    """A sample of whole characters, from the first that is not ASCII."""
    rest = iter(blocks)
    text = next((block for block in rest if not block.isascii()), b"") + next(rest, b"")
    return found[0] if (found := _SAMPLE.search(text)) else b""


@contextmanager
def open_text(source: BinaryIO, encoding: str) -> Iterator[TextIO]:
    """The text from its start, with its line ends as they are. The source stays open."""
    source.seek(0)
    start = source.read(32)
    source.seek(0)
    text = io.TextIOWrapper(source, encoding, newline="")
    try:
        # A program that adds a byte-order mark to a text that has one leaves two.
        head = start.decode(encoding, "ignore")
        text.read(len(head) - len(head.lstrip(BOM)))
        yield text
    except UnicodeError as error:
        if "unexpected end of data" in str(error):
            raise BadFile("it ends in the middle of a character.", f"It may be cut short. {ENCODING_HINT}") from None
        raise BadFile(f"it is not text in {encoding.removesuffix('-sig').upper()}.", ENCODING_HINT) from None
    finally:
        if not source.closed:
            text.detach()
