"""What a file offers for the settings `id`, `record` and `encoding`, going by its beginning."""

import codecs
import re
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import BinaryIO

from msgspec.structs import replace

from chalicelib.core.answers.suggestions import Choices
from chalicelib.core.config import Feed
from chalicelib.core.errors import BadFile
from chalicelib.readers.archives import damage_refused
from chalicelib.readers.nested.xml_stream import declared_encoding
from chalicelib.readers.samples import SampleRow, first_readers, likely_records
from chalicelib.readers.text import blocks_of, marked_encoding, open_text

_MOST_NAMES = 500
_BLOCK = 64 * 1024
_FOREIGN_WORDS = re.compile(rb"[A-Za-z]{0,12}[\x80-\xff][\w \x80-\xff]{0,23}")
_WINDOWS_PAGES = tuple(f"windows-{number}" for number in (1252, 1250, 1251, *range(1253, 1259)))
_ENCODINGS = (*_WINDOWS_PAGES, "cp850", "cp866", "koi8-r", "mac-roman", "cp932", "gb18030", "big5", "cp949")


def choices_in(path: Path, feed: Feed, rows: list[SampleRow]) -> Choices:
    """`rows` is the file's sample. A part that cannot be read offers nothing."""
    columns = names_in(rows)
    # Without the settings that lead straight to one kind of record, the others are seen too.
    records = likely_records(path, replace(feed, record=None, id=Feed(name=feed.name).id))
    elements = [name for name in (*records.likely, *records.wrappers) if name]
    readings: dict[str, str] = {}
    with path.open("rb") as file, suppress(BadFile), damage_refused():
        readings = next((found for _, found in _texts_beyond_unicode(file, feed)), {})
    # An old workbook that names no code page cannot be opened without one, and so gives no sample.
    unsampled = dict.fromkeys(_ENCODINGS, "") if feed.encoding or not (columns or elements) else {}
    return Choices(columns[:_MOST_NAMES], elements[:_MOST_NAMES], readings or unsampled)


def names_in(rows: list[SampleRow]) -> list[str]:
    """In the file's order, as far as its fullest row shows that."""
    return list(dict.fromkeys(name for row in (max(rows, key=len, default={}), *rows) for name in row))


def likely_encoding(path: Path, feed: Feed) -> tuple[str, str] | None:
    """For a file that cannot be read as Unicode: the likeliest code page, and how some of its words read in that."""
    from charset_normalizer import from_bytes

    with path.open("rb") as file, damage_refused():
        for source, readings in _texts_beyond_unicode(file, feed):
            block = next(block for block in blocks_of(source) if not block.isascii())
            lines = b"\n".join(line for line in block.splitlines() if not line.isascii())
            matches = from_bytes(lines, cp_isolation=list(_ENCODINGS))
            best = [one.could_be_from_charset for one in matches if one.chaos <= matches[0].chaos]
            alike = {codecs.lookup(name).name for names in best for name in names}
            likeliest = next((name for name in _ENCODINGS if codecs.lookup(name).name in alike), _ENCODINGS[0])
            return likeliest, readings[likeliest]
    return None


def _texts_beyond_unicode(file: BinaryIO, feed: Feed) -> Iterator[tuple[BinaryIO, dict[str, str]]]:
    """Each part that needs `encoding`, with its readings."""
    for [source] in (reader.args for reader in first_readers(file, feed)):
        if not isinstance(source, list) and (readings := _readings(source)) and not declared_encoding(source):
            yield source, readings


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
