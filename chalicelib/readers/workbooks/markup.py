"""XML documents too large to hold as a tree, read as UTF-8 blocks and parsed a piece at a time."""

import codecs
import re
from collections.abc import Callable, Container, Iterable, Iterator
from functools import lru_cache
from itertools import chain
from xml.etree.ElementTree import Element, XMLPullParser, fromstring

from chalicelib.core.errors import BadFile
from chalicelib.core.limits import MB
from chalicelib.readers.workbooks import limits
from chalicelib.readers.workbooks.refusals import damaged, unknown_encoding
from chalicelib.readers.workbooks.signatures import markup_codec

BLOCK_BYTES = MB
PREFIX = rb"(?:[\w.-]++:)?"
ATTRIBUTES = rb"""(?:\s(?:[^<>"']|"[^"<]*+"|'[^'<]*+')*+)?"""

_KEPT_BYTES = 96 * MB
_ROOT = re.compile(
    rb"(?:\s|\xef\xbb\xbf|<\?.*?\?>|<!--.*?-->)*+(?:<!DOCTYPE|(<([\w:.-]++)%s/?>))" % ATTRIBUTES, re.DOTALL
)


class XmlDocument:
    """The content of a root element. A small document is read only once, however often it is gone through."""

    def __init__(
        self, read: Callable[[], Iterator[bytes]], size: float, encoding: str | None = None, is_unicode: bool = False
    ) -> None:
        """`is_unicode` is for the members of a package, whose bytes need no check for an unnamed code page."""
        self._is_unicode = is_unicode
        self._read = read
        self._encoding = encoding
        self._kept = list(self._utf8()) if size <= _KEPT_BYTES else None
        root = _ROOT.match(next(iter(self._kept or self._utf8()), b""))
        if not root:
            raise damaged()
        if not root[1]:
            raise BadFile("The workbook's XML has a DOCTYPE, which is not read.", "Save it again from Excel.")
        self.prefix = root[2][: root[2].find(b":") + 1]
        self.opening = root[1].removesuffix(b">").removesuffix(b"/") + b">"
        self.closing = b"</%s>" % root[2]
        self._root, self._start = root[1], root.end()

    def blocks(self, start: int = 0) -> Iterator[bytes]:
        """What follows the root's opening tag, from an offset on."""
        skip = self._start + start
        for block in self._kept or self._utf8():
            if skip < len(block):
                yield block[max(skip, 0) :]
            skip -= len(block)

    def find(self, pattern: bytes) -> Iterator[tuple[int, re.Match[bytes]]]:
        """The offset of each match of a pattern that stays within one tag and the text after it."""
        offset, search = 0, re.compile(pattern).finditer
        for piece in cut_before(self.blocks(), b"<"):
            yield from ((offset + match.start(), match) for match in search(piece))
            offset += len(piece)

    def parse(self, fragment: bytes) -> Element:
        """The root, with only this in it."""
        return fromstring(self.opening + fragment + self.closing)

    def whole(self) -> Element:
        return fromstring(self._root + b"".join(self.blocks()))

    def tag(self, opening: bytes) -> Element:
        """The element of an opening tag, with nothing in it."""
        return self.parse(opening.removesuffix(b">").removesuffix(b"/") + b"/>")[0]

    def elements(self, start: int, names: Container[str], until: str) -> Iterator[Element]:
        """Each element of these names, from an offset to the end of an element. Each is emptied after use."""
        parser: XMLPullParser[Element] = XMLPullParser()
        pending = 0
        for block in chain([self.opening], self.blocks(start)):
            for at in range(0, len(block), 16_384):
                parser.feed(block[at : at + 16_384])
                for event in parser.read_events():
                    element: Element = event[1]  # type: ignore[assignment,misc]
                    name = local(element.tag)
                    if name in names:
                        yield element
                        element.clear()
                        pending = 0
                    if name == until:
                        return
            pending += len(block)
            _check_row(pending)
        raise damaged()

    def _utf8(self) -> Iterator[bytes]:
        blocks = self._read()
        first = next(blocks, b"")
        codec = markup_codec(first, self._encoding, self._read())
        if self._is_unicode and codec in ("utf-8", "utf-8-sig"):
            return chain([first.removeprefix(codecs.BOM_UTF8)], blocks)
        return _recoded(chain([first], blocks), codec)


def _recoded(blocks: Iterable[bytes], codec: str) -> Iterator[bytes]:
    try:
        yield from map(str.encode, codecs.iterdecode(blocks, codec))
    except UnicodeDecodeError as error:
        raise unknown_encoding() from error


def cut_before(blocks: Iterable[bytes], mark: bytes) -> Iterator[bytes]:
    """The same bytes, in pieces that end only just before a mark."""
    rest = b""
    for block in blocks:
        end = block.rfind(mark)
        if end < 0:
            rest += block
            _check_row(len(rest))
        else:
            yield b"".join((rest, memoryview(block)[:end]))
            rest = block[end:]
    yield rest


def _check_row(size: int) -> None:
    limits.check_size(size, limits.ROW_BYTES, "in one row")


@lru_cache(maxsize=1024)
def local(name: str) -> str:
    """A name without its namespace, which differs between the dialects of a format."""
    return name.rpartition("}")[2]


def attributes(element: Element) -> dict[str, str]:
    return {local(name): value for name, value in element.items()}
