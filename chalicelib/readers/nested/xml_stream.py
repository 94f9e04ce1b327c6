"""XML as a tree that grows a block at a time, with no entity expanded and nothing fetched."""

import codecs
import re
from collections.abc import Iterator
from functools import partial
from typing import Any, BinaryIO
from xml.etree.ElementTree import Element, ParseError, TreeBuilder, XMLParser, XMLPullParser
from xml.parsers import expat

from chalicelib.core.errors import BadFile
from chalicelib.readers.text import ENCODING_HINT, blocks_of, declared_or_set, encoding_of, marked_encoding, open_text

BLOCK = 32 * 1024

_DECLARED = re.compile(rb"""\s*<\?xml[^>]*?\sencoding\s*=\s*["']([\w.:-]+)""")
_SINGLE_BYTE = re.compile(r"cp125\d|iso8859-\d+|koi8-[ru]")
_ENTITY = re.compile(r"&(?!(?:amp|lt|gt|quot|apos);)[^#;]+;")


def grow(
    source: BinaryIO, setting: str | None, prefixes: dict[str, str] | None = None
) -> Iterator[tuple[Element, int]]:
    """After each block: an element around the root, and about how many bytes came, as UTF-8. 0 means the end.

    The last child at each level may be unfinished. The caller removes what it is done with.
    `prefixes` is filled with the first prefix of each namespace.
    """
    encoding = _encoding(source, setting)
    # Expat reads these itself, and faster than from decoded text.
    native = encoding if encoding == "utf-8" or _SINGLE_BYTE.fullmatch(encoding) else None
    builder = TreeBuilder()
    top = builder.start("", {})
    parser: Any = XMLPullParser(["start-ns"], _parser=XMLParser(target=builder, encoding=native))
    guard, prefixes = _DtdGuard(native), {} if prefixes is None else prefixes
    try:
        for at, block in enumerate(_blocks(source, None if native else encoding)):
            if trimmed := block if at else block.lstrip():
                guard.feed(trimmed)
                parser.feed(trimmed)
                for _, (prefix, namespace) in parser.read_events():
                    prefixes[namespace] = prefixes.get(namespace) or prefix
                yield top, len(block) if native == "utf-8" or block.isascii() else len(block) * 3 // 2
        parser.close()
    except (ParseError, expat.ExpatError) as error:
        raise _malformed(error, encoding) from None
    yield top, 0


def declared_encoding(source: BinaryIO) -> str | None:
    source.seek(0)
    return found[1].decode() if (found := _DECLARED.match(source.read(1024))) else None


def _encoding(source: BinaryIO, setting: str | None) -> str:
    declared = declared_encoding(source)
    source.seek(0)
    head = source.read(4)
    try:
        encoding = marked_encoding(head) or encoding_of(blocks_of(source), declared_or_set(declared, setting))
        "".encode(encoding)
    except (LookupError, UnicodeError):
        raise BadFile(f'it declares the unknown encoding "{declared}".') from None
    return codecs.lookup(encoding).name


def _blocks(source: BinaryIO, encoding: str | None) -> Iterator[bytes | str]:
    if encoding:
        with open_text(source, encoding) as text:
            yield from iter(partial(text.read, BLOCK), "")
    else:
        source.seek(0)
        yield from iter(partial(source.read, BLOCK), b"")


def _malformed(error: ParseError | expat.ExpatError, encoding: str) -> BadFile:
    hint = None
    if "invalid token" in str(error):
        hint = f'Look for a bare "&" or "<", or for text that is not {encoding.upper()}. {ENCODING_HINT}'
    elif re.match("no element found|unclosed", str(error)):
        hint = "The file may be cut short."
    return BadFile(f"it is not well-formed XML: {error}.", hint)


class _DtdGuard:
    """Reads ahead of the real parser, to refuse a DTD that would change the content."""

    def __init__(self, encoding: str | None) -> None:
        self._parser = expat.ParserCreate(encoding)
        self._parser.StartDoctypeDeclHandler = self._doctype
        self._parser.EntityDeclHandler = lambda name, *_: self._refuse(f"the entity {name}")
        self._parser.AttlistDeclHandler = self._attribute
        self._parser.StartElementHandler = self._root
        self._needed = True

    def feed(self, block: bytes | str) -> None:
        if self._needed:
            self._parser.Parse(block)

    def _doctype(self, name: str, system: str | None, public: str | None, internal: bool) -> None:
        if system:
            # With an outside DTD, expat drops an unknown entity from an attribute without a word.
            self._parser.StartElementHandler = None
            self._parser.CharacterDataHandler = lambda text: None
            self._parser.DefaultHandler = self._markup

    def _markup(self, raw: str) -> None:
        if not raw.startswith(("<!", "<?")) and (entity := _ENTITY.search(raw)):
            self._refuse(f"the entity {entity[0]}")

    def _attribute(self, element: str, name: str, kind: str, default: str | None, required: bool) -> None:
        if default is not None:
            self._refuse(f"a default for the attribute {name}")

    def _root(self, name: str, attributes: dict[str, str]) -> None:
        self._needed, self._parser.StartElementHandler = False, None

    def _refuse(self, what: str) -> None:
        raise BadFile(f"it relies on {what[:80]} from a DTD, which is never applied.", "Ask for XML without one.")
