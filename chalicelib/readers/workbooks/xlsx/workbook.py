"""What the sheets of an .xlsx workbook share: its settings, number formats and strings."""

import html
import re
from collections.abc import Iterator
from xml.etree.ElementTree import Element

from chalicelib.readers.workbooks import limits
from chalicelib.readers.workbooks.cells import unescape
from chalicelib.readers.workbooks.markup import XmlDocument, cut_before, local
from chalicelib.readers.workbooks.number_formats import GENERAL, NumberFormat, numbered_formats
from chalicelib.readers.workbooks.package import Package
from chalicelib.readers.workbooks.refusals import damaged

_SEPARATOR = "\x7f"
# What takes a parser to read, or to refuse.
_MARKUP_BYTES = b"<" + bytes(range(32)).translate(None, b"\t\n")
_OTHER_ENTITY = re.compile(rb"&(?!amp;|lt;|gt;|quot;|apos;)")


class XlsxWorkbook:
    def __init__(self, package: Package, main: str) -> None:
        self._package = package
        self._main = main
        self._strings_member = package.shared_strings(main)
        self.settings = package.tree(main)
        if local(self.settings.tag) != "workbook":
            raise damaged()
        self.from_1904 = self._is_set("workbookPr", "date1904")
        # Programs that cannot calculate save 0 for every formula, and ask Excel to work it out on opening.
        self.zero_is_no_result = self._is_set("calcPr", "fullCalcOnLoad")
        self.styles = self._styles()
        self.kinds = tuple(style.kind for style in self.styles)
        self.strings: list[str] = []

    def read_strings(self) -> None:
        """To be called before any cell is read."""
        member = self._strings_member
        if member and self._package.size(member) and not self.strings:
            strings: list[str] = []
            for some in _strings_by_piece(self._package.document(member, once=True)):
                strings += some
                limits.check(len(strings), limits.SHARED_STRINGS, "shared strings")
            self.strings = strings

    def _is_set(self, element: str, attribute: str) -> bool:
        return any(found.get(attribute) in ("1", "true") for found in self.settings.iterfind("{*}" + element))

    def _styles(self) -> list[NumberFormat]:
        member = self._package.related(self._main, "styles")
        if not member and "xl/styles.xml" not in self._package:
            return [GENERAL]
        tree = self._package.tree(member or "xl/styles.xml")
        codes = {int(e.attrib["numFmtId"]): e.get("formatCode", "") for e in tree.iterfind("{*}numFmts/{*}numFmt")}
        ids = [int(style.get("numFmtId", 0)) for style in tree.iterfind("{*}cellXfs/{*}xf")]
        return numbered_formats(ids, codes, self.from_1904)


def rich_text(item: Element) -> str:
    """The text of a string's runs, without its phonetic guide."""
    texts = []
    for child in item:
        name = local(child.tag)
        if name == "t":
            texts.append(child.text or "")
        elif name == "r":
            texts.append(rich_text(child))
    return "".join(texts)


def _strings_by_piece(document: XmlDocument) -> Iterator[list[str]]:
    prefix = document.prefix
    opening, closing = b"<%ssi><%st>" % (prefix, prefix), b"</%st></%ssi>" % (prefix, prefix)
    for piece in cut_before(document.blocks(), b"<%ssi>" % prefix):
        piece = piece if piece.endswith(b"si>") else piece.partition(document.closing)[0]
        piece = piece.replace(b'<t xml:space="preserve">', b"<t>") if b"=" in piece else piece
        strings = _plain_strings(piece, opening, closing) or _parsed_strings(document, piece, closing + opening)
        yield list(map(unescape, strings)) if b"_" in piece and b"_x" in piece else strings


def _plain_strings(piece: bytes, opening: bytes, closing: bytes) -> list[str] | None:
    """Without a parser, if the piece has no markup but the tags around each string."""
    if not (piece.startswith(opening) and piece.endswith(closing)) or (b"&" in piece and _OTHER_ENTITY.search(piece)):
        return None
    strings = str(memoryview(piece)[len(opening) : -len(closing)], "utf-8").split((closing + opening).decode())
    if len(piece) - len(piece.translate(None, _MARKUP_BYTES)) != len(strings) * (opening + closing).count(b"<"):
        return None
    return [html.unescape(text) if "&" in text else text for text in strings] if b"&" in piece else strings


def _parsed_strings(document: XmlDocument, piece: bytes, between_strings: bytes) -> list[str]:
    if _SEPARATOR.encode() in piece or (b"&" in piece and re.search(rb"&#(?:0*127|x0*7[fF]);", piece)):
        return list(map(rich_text, document.parse(piece).iterfind("{*}si")))
    # Neighbouring plain strings become one text, which is several times faster to parse and split.
    items = document.parse(piece.replace(between_strings, _SEPARATOR.encode())).iterfind("{*}si")
    return [text for item in items for text in rich_text(item).split(_SEPARATOR)]
