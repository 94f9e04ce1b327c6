"""What the first bytes of a file say of its format and its encoding."""

import codecs
import re
from collections.abc import Iterable

from chalicelib.readers.text import BOM, declared_or_set, encoding_of
from chalicelib.readers.workbooks.refusals import unknown_encoding

HEAD_BYTES = 256 * 1024  # a page's styles come before its first table
ZIP = b"PK\x03\x04"
OLE = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"

_BARE_BIFF = rb"\x09[\x00\x02\x04\x08][\x04-\x14]\x00..[\x05\x10\x00]"
_FIRST_TAG = r"(?s)(?:\s|<\?.*?>|<!--.*?-->|<!(?i:doctype)[^>\[]*+(?:\[.*?\]\s*)?>)*+<([\w:.-]++)([^<>]*+)"
_FRAGMENT_TAGS = "table|head|body|meta|title|link|style|script|div|span|p|b|br|h[1-6]|center|font|form|img|strong"


def is_xls(head: bytes) -> bool:
    return head.startswith(OLE) or bool(re.match(_BARE_BIFF, head, re.DOTALL))


def is_xml2003(head: bytes) -> bool:
    tag = re.match(_FIRST_TAG, _rough_text(head))
    return bool(tag and tag[1].endswith("Workbook") and "urn:schemas-microsoft-com:office:spreadsheet" in tag[2])


def is_html(head: bytes) -> bool:
    text = _rough_text(head)
    tag = re.match(_FIRST_TAG, text)
    if not tag:
        return False
    name = tag[1].lower()
    if name == "html":
        return True
    # A partner's own XML may have a root named `table`, but not with HTML's cells in it.
    return bool(re.fullmatch(_FRAGMENT_TAGS, name)) and all(
        re.search(rf"(?i)<{inner}[\s>]", text) for inner in ("table", "t[dh]")
    )


def is_web_archive(head: bytes) -> bool:
    """MHTML, which Excel calls a single file web page."""
    headers = re.match(rb"(?:\xef\xbb\xbf)?\s*+((?:(?:[\w-]++:|[ \t])[^\n]*+\n)++)", head)
    return bool(headers and re.search(rb"(?im)^content-type:\s*(?:multipart/related|text/html)", headers[1]))


def markup_codec(head: bytes, setting: str | None, blocks: Iterable[bytes]) -> str:
    """The codec of an XML or HTML document, whose `blocks` are read only if it may be in a code page."""
    declared = re.search(rb"""(?i)<(?:\?xml|meta)\s[^<>]*?(?:encoding|charset)\s*=\s*["']?([\w-]+)""", head[:4096])
    # A declaration that can be read as ASCII is not in UTF-16, whatever it says.
    name = declared[1].decode() if declared and not declared[1].lower().startswith((b"utf-16", b"unicode")) else None
    return _marked_codec(head) or encoding_of(blocks, choose_codec(name, setting))


def choose_codec(declared: str | None, setting: str | None) -> str | None:
    """What a file declares wins, unless it is the Western code page, which many programs name whatever they write."""
    try:
        name = codecs.lookup(declared).name if declared else None
    except LookupError:
        if setting is None:
            raise unknown_encoding() from None
        return setting
    if name in ("cp1252", "iso8859-1", "ascii"):
        return setting or "cp1252"
    return declared_or_set(name, setting)


def _marked_codec(head: bytes) -> str | None:
    if head.startswith(codecs.BOM_UTF8):
        return "utf-8-sig"
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    return "utf-16-le" if head.startswith(b"<\0") else None


def _rough_text(head: bytes) -> str:
    return head.decode(_marked_codec(head) or "latin-1", "replace").lstrip(BOM)
