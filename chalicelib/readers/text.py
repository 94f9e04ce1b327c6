"""Bytes as text."""

import codecs
import io
import math
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from itertools import chain, dropwhile, filterfalse, islice
from typing import BinaryIO, TextIO

from chalicelib.core.config.shapes import ONLY
from chalicelib.core.errors import BadFile

BOM = "\ufeff"
ENCODING_HINT = 'Save it as UTF-8, or name its code page in the feed, such as encoding = "windows-1252".'

_BLOCK = 64 * 1024
_SAMPLE = re.compile(rb"(?s)[\x80-\xff].{0,4096}[\x80-\xbf]{0,3}")
_NOT_ASCII = re.compile(r"[^\0-\x7f]")
_VALUE_END = re.compile(r"[\n\r\t,;|<>\"]")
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
    """UTF-8 or the named code page, for text with no byte-order mark. Partners who use the one send the other too.

    Text that mixes the two counts as UTF-8, so that it is refused: a code page would take any bytes, and garble them.
    """
    name = _codec(code_page or "utf-8")
    if name.startswith("utf-") or (code_page or "").startswith(ONLY):
        return name
    rest = dropwhile(bytes.isascii, blocks)
    start = b"".join(islice(rest, 2))
    if not (sample := _SAMPLE.search(start)):
        return name
    from charset_normalizer import from_bytes

    # Not its best match, which for a short text such as "Ü,Ö" is the garbled one.
    matches = from_bytes(sample[0], cp_isolation=["utf_8", name], threshold=math.inf, preemptive_behaviour=False)
    starts_in_utf8 = any("utf_8" in match.could_be_from_charset for match in matches)
    # Many programs name the Western page whatever they write. XML in another is large, and its start is enough.
    searched = [start] if start.startswith(b"<?xml") and name != "cp1252" else chain([start], rest)
    return "utf-8" if starts_in_utf8 or _has_utf8_value(searched, _sign_of_utf8(name)) else name


def declared_or_set(declared: str | None, setting: str | None) -> str | None:
    """A setting that rules UTF-8 out does so whichever code page a file declares."""
    return ONLY * (setting or "").startswith(ONLY) + declared if declared else setting


def _codec(encoding: str) -> str:
    name = codecs.lookup(encoding.removeprefix(ONLY)).name
    # Latin-1 and ASCII are what programs call Windows-1252, whose dashes and quotes they lack.
    return "cp1252" if name in ("iso8859-1", "ascii") else name


def blocks_of(source: BinaryIO) -> Iterator[bytes]:
    source.seek(0)
    return iter(partial(source.read, _BLOCK), b"")


def _has_utf8_value(blocks: Iterable[bytes], sign: re.Pattern[str]) -> bool:
    for block in filterfalse(bytes.isascii, blocks):
        if sign.search(block.decode(errors="ignore")):
            # The values at a block's ends may be cut, and then seem valid.
            values = _VALUE_END.split(block.decode(errors="replace"))[1 : None if len(block) % _BLOCK else -1]
            if any("\ufffd" not in value for value in filter(sign.search, values)):
                return True
    return False


@cache
def _sign_of_utf8(code_page: str) -> re.Pattern[str]:
    """A value in a code page is valid UTF-8 now and then, as `É®` is, but hardly ever with these characters."""
    if len(b"\xe0\xe0".decode(code_page, "replace")) == 1:  # an East Asian page, with two bytes to a character
        return re.compile("[\\u3000-\\u9fff\\uac00-\\ud7a3]{3}")
    own = bytes(range(128, 256)).decode(code_page, "replace")
    return re.compile(rf"[{own}]|[^\0-\x7f]{{3}}" if code_page.startswith("cp125") else f"[{own}]")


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
        if encoding.startswith("utf-8") and _has_utf8_value(blocks_of(source), _NOT_ASCII):
            hint = 'Save it as UTF-8. If it is all in one code page, set encoding to "only " and the name of that page.'
            raise BadFile("it mixes UTF-8 with another encoding, so some of it would be garbled.", hint) from None
        raise BadFile(f"it is not text in {encoding.removesuffix('-sig').upper()}.", ENCODING_HINT) from None
    finally:
        if not source.closed:
            text.detach()
