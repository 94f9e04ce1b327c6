"""What a file offers for the settings `id`, `record` and `encoding`, going by its beginning."""

import codecs
import re
from collections import deque
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO

from chalicelib.core.config import Feed
from chalicelib.core.errors import BadFile
from chalicelib.core.receipts import Choices
from chalicelib.readers.archives import damage_refused
from chalicelib.readers.assemble.read_notes import ReadNotes
from chalicelib.readers.nested.documents import NestedContent
from chalicelib.readers.nested.xml_names import local
from chalicelib.readers.nested.xml_records import outermost_first, sample_root
from chalicelib.readers.nested.xml_stream import declared_encoding
from chalicelib.readers.samples import arrays_of_objects, first_readers, likely_header, single_values
from chalicelib.readers.tabular.find_tables import TableContent
from chalicelib.readers.text import blocks_of, marked_encoding, open_text

_RECORDS = 20
_MOST_NAMES = 500
_BLOCK = 64 * 1024
_FOREIGN_WORDS = re.compile(rb"[A-Za-z]{0,12}[\x80-\xff][\w \x80-\xff]{0,23}")
_WINDOWS_PAGES = tuple(f"windows-{number}" for number in (1252, 1250, 1251, *range(1253, 1259)))
_ENCODINGS = (*_WINDOWS_PAGES, "cp850", "cp866", "koi8-r", "mac-roman", "cp932", "gb18030", "big5", "cp949")


def choices_in(path: Path, feed: Feed) -> Choices:
    """A part that cannot be read offers nothing more. Its dry run says why."""
    found = Choices()
    with path.open("rb") as file:
        for reader in first_readers(file, feed):
            with suppress(BadFile), damage_refused():
                _add_part(found, reader, feed)
    columns, elements = (list(dict.fromkeys(names))[:_MOST_NAMES] for names in (found.columns, found.elements))
    # An old workbook that names no code page cannot be opened without one, and so gives no sample.
    unsampled = dict.fromkeys(_ENCODINGS, "") if feed.encoding or not (columns or elements) else {}
    return Choices(columns, elements, found.encodings or unsampled)


def likely_encoding(path: Path, feed: Feed) -> tuple[str, str] | None:
    """For a file that cannot be read as Unicode: the likeliest code page, and how some of its words read in that."""
    from charset_normalizer import from_bytes

    with path.open("rb") as file, damage_refused():
        for [source] in (reader.args for reader in first_readers(file, feed)):
            if isinstance(source, list) or not (readings := _readings(source)) or declared_encoding(source):
                continue
            block = next(block for block in blocks_of(source) if not block.isascii())
            lines = b"\n".join(line for line in block.splitlines() if not line.isascii())
            matches = from_bytes(lines, cp_isolation=list(_ENCODINGS))
            best = [one.could_be_from_charset for one in matches if one.chaos <= matches[0].chaos]
            alike = {codecs.lookup(name).name for names in best for name in names}
            likeliest = next((name for name in _ENCODINGS if codecs.lookup(name).name in alike), _ENCODINGS[0])
            return likeliest, readings[likeliest]
    return None


def _add_part(found: Choices, opener: partial[Any], feed: Feed) -> None:
    [source] = opener.args
    if not isinstance(source, list):
        found.encodings = found.encodings or _readings(source)
    content: TableContent | NestedContent = opener(feed, {})
    if isinstance(content, TableContent):
        for sheet in content.chosen_sheets:
            if header := likely_header(sheet, feed):
                found.columns += header.names.values()
        return
    if not content.typed_by_hand and (root := sample_root(source, feed)) is not None:
        found.elements += (local(one.tag) for one in outermost_first(root) if len(one) or one.attrib)
    for _, record, _ in islice(content.parse(ReadNotes()), _RECORDS):
        found.columns += dict(single_values(record))
        if content.typed_by_hand:
            found.elements += [feed.record] if feed.record else dict(arrays_of_objects(record))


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
