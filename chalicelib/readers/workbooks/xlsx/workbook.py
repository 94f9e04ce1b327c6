"""What the sheets of an .xlsx workbook share: its settings, number formats and strings."""

import re
from collections.abc import Iterator
from functools import cached_property
from xml.etree.ElementTree import Element

from chalicelib.readers.workbooks import limits
from chalicelib.readers.workbooks.cells import unescape
from chalicelib.readers.workbooks.markup import XmlDocument, cut_before, local
from chalicelib.readers.workbooks.number_formats import GENERAL, NumberFormat, numbered_formats
from chalicelib.readers.workbooks.package import Package
from chalicelib.readers.workbooks.refusals import damaged

_SEPARATOR = "\x7f"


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

    @cached_property
    def strings(self) -> list[str]:
        member = self._strings_member
        strings: list[str] = []
        if member and self._package.size(member):
            for some in _strings_by_piece(self._package.document(member)):
                strings += some
                limits.check(len(strings), limits.SHARED_STRINGS, "shared strings")
        return strings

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
    between_strings = b"</%st></%ssi><%ssi><%st>" % ((prefix,) * 4)
    for piece in cut_before(document.blocks(), b"<%ssi>" % prefix):
        piece = piece if piece.endswith(b"si>") else piece.partition(document.closing)[0]
        if _SEPARATOR.encode() in piece or (b"&" in piece and re.search(rb"&#(?:0*127|x0*7[fF]);", piece)):
            strings = list(map(rich_text, document.parse(piece).iterfind("{*}si")))
        else:
            # Neighbouring plain strings become one text, which is several times faster to parse and split.
            joined = piece.replace(b'<t xml:space="preserve">', b"<t>").replace(between_strings, _SEPARATOR.encode())
            items = document.parse(joined).iterfind("{*}si")
            strings = [text for item in items for text in rich_text(item).split(_SEPARATOR)]
        yield list(map(unescape, strings)) if b"_" in piece and b"_x" in piece else strings
