"""What a file offers for the settings `id`, `record` and `encoding`, going by its beginning."""

import re
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO

from chalicelib.core.catalog import TEXT_KEY
from chalicelib.core.config import Feed
from chalicelib.core.errors import BadFile
from chalicelib.core.receipts import Choices
from chalicelib.readers.archives import ArchiveUsage, damage_refused
from chalicelib.readers.assemble.read_notes import ReadNotes
from chalicelib.readers.files import _unpack
from chalicelib.readers.naming import FieldSettings
from chalicelib.readers.nested.documents import NestedContent
from chalicelib.readers.nested.xml_names import local
from chalicelib.readers.nested.xml_records import _outermost_first, _sample
from chalicelib.readers.tabular.find_tables import TableContent
from chalicelib.readers.tabular.header import HeaderSearch, is_wording
from chalicelib.readers.text import blocks_of, marked_encoding, open_text

_MEMBERS = 10
_RECORDS = 20
_MOST_NAMES = 500
_BLOCK = 64 * 1024
_FOREIGN_WORDS = re.compile(rb"[A-Za-z]{0,12}[\x80-\xff][\w \x80-\xff]{0,23}")
_WINDOWS_PAGES = tuple(f"windows-{number}" for number in (1252, 1250, 1251, *range(1253, 1259)))
_ENCODINGS = (*_WINDOWS_PAGES, "cp850", "cp866", "koi8-r", "mac-roman", "cp932", "gb18030", "big5", "cp949")


def choices_in(path: Path, feed: Feed) -> Choices:
    """A part that cannot be read offers nothing more. Its dry run says why."""
    found = Choices()
    with path.open("rb") as file, suppress(BadFile):
        for part in islice(_unpack(lambda: file, None, 0, ArchiveUsage(), feed), _MEMBERS):
            if isinstance(part.content, partial):
                with suppress(BadFile), damage_refused():
                    _add_part(found, part.content, feed)
    columns, elements = (list(dict.fromkeys(names))[:_MOST_NAMES] for names in (found.columns, found.elements))
    # An old workbook that names no code page cannot be opened without one, and so gives no sample.
    unsampled = dict.fromkeys(_ENCODINGS, "") if feed.encoding or not (columns or elements) else {}
    return Choices(columns, elements, found.encodings or unsampled)


def _add_part(found: Choices, opener: partial[Any], feed: Feed) -> None:
    [source] = opener.args
    if not isinstance(source, list):
        found.encodings = found.encodings or _readings(source)
    content: TableContent | NestedContent = opener(feed, {})
    if isinstance(content, TableContent):
        for sheet in content._sheets:
            rows = [] if sheet.hidden else HeaderSearch(sheet.rows(), FieldSettings(feed), feed.header_row).name_rows()
            if header := max(rows, key=lambda row: sum(map(is_wording, row.names.values())), default=None):
                found.columns += header.names.values()
        return
    if not content.typed_by_hand and (root := _sample(source, feed)) is not None:
        found.elements += (local(one.tag) for one in _outermost_first(root) if len(one) or one.attrib)
    for _, record, _ in islice(content.parse(ReadNotes()), _RECORDS):
        found.columns += _single_paths(record)
        if content.typed_by_hand:
            found.elements += [feed.record] if feed.record else _lists_of_objects(record)


def _single_paths(record: dict[str, Any], above: str = "") -> Iterator[str]:
    for name, value in record.items():
        if isinstance(value, dict):
            yield from _single_paths(value, f"{above}{name}.")
        elif not isinstance(value, list):
            yield above.removesuffix(".") if name == TEXT_KEY else above + name


def _lists_of_objects(record: dict[str, Any]) -> Iterator[str]:
    for name, value in record.items():
        if isinstance(value, dict):
            yield from _lists_of_objects(value)
        elif isinstance(value, list) and any(isinstance(one, dict) for one in value):
            yield name


def _readings(source: BinaryIO) -> dict[str, str]:
    """For text that is not Unicode: how its first words beyond ASCII read in each usual encoding."""
    if marked_encoding(next(blocks_of(source), b"")):
        return {}
    with suppress(BadFile), open_text(source, "utf-8") as text:
        deque(iter(partial(text.read, _BLOCK), ""), 0)
        return {}
    block = next((block for block in blocks_of(source) if not block.isascii()), b"")
    words = found[0] if (found := _FOREIGN_WORDS.search(block)) else b""
    return {name: words.decode(name, "replace") for name in _ENCODINGS}
