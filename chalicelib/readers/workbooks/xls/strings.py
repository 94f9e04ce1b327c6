"""BIFF8 text: one or two bytes a character, which may change where a string runs on into the next record."""

import struct
from codecs import utf_16_le_decode
from collections.abc import Callable, Iterator
from functools import partial

from chalicelib.readers.workbooks import limits
from chalicelib.readers.workbooks.refusals import damaged

SHORT = 255
_WIDE, _PHONETIC, _RICH = 1, 4, 8


def short_text(data: bytes, at: int, count_bytes: int = 2, more: list[bytes] | None = None) -> str:
    """A string with no formatting, at an offset of a record. `more` holds the records that continue it."""
    count = int.from_bytes(data[at : at + count_bytes], "little")
    at += count_bytes
    return _characters([data, *(more or ())], 0, at + 1, count, data[at])[0] if count else ""


def shared_strings(records: list[bytes]) -> list[str]:
    strings: list[str] = []
    for text in _other_strings(records, partial(_read_simple, strings)):
        strings.append(text)
    return strings


def longest_string(records: list[bytes]) -> int:
    """The characters of the longest, but never fewer than SHORT."""
    return max(SHORT, max(map(len, _other_strings(records, _skip_short)), default=0))


def _other_strings(records: list[bytes], take: Callable[[bytes, int], int]) -> Iterator[str]:
    """The strings that are too hard for `take`, which handles the simple ones of a record and says where it stopped."""
    index, at = 0, 8
    while index < len(records):
        data = records[index]
        at = take(data, at)
        if at < len(data):
            text, index, at = _read_any(records, index, at)
            yield text
        else:
            index, at = index + 1, at - len(data)


def _skip_short(data: bytes, at: int) -> int:
    size = len(data)
    while at + 3 <= size and not data[at + 1] and (flags := data[at + 2]) <= _WIDE:
        end = at + 3 + (data[at] << flags)
        if end > size:
            break
        at = end
    return at


def _read_simple(strings: list[str], data: bytes, at: int) -> int:
    """Adds the unformatted strings that end within this record."""
    narrow, size, add = data.decode("latin-1"), len(data), strings.append
    while (start := at + 3) <= size:
        count, flags = data[at] | data[at + 1] << 8, data[at + 2]
        if not flags and (end := start + count) <= size:
            add(narrow[start:end])
        elif flags == _WIDE and (end := start + 2 * count) <= size:
            add(utf_16_le_decode(data[start:end], "replace", True)[0])
        else:
            break
        at = end
    limits.check(len(strings), limits.SHARED_STRINGS, "shared strings")
    return at


def _read_any(records: list[bytes], index: int, at: int) -> tuple[str, int, int]:
    data = records[index]
    count, flags = struct.unpack_from("<HB", data, at)
    at += 3
    trailing = 0
    if flags & _RICH:
        trailing += 4 * struct.unpack_from("<H", data, at)[0]
        at += 2
    if flags & _PHONETIC:
        trailing += struct.unpack_from("<I", data, at)[0]
        at += 4
    text, index, at = _characters(records, index, at, count, flags)
    return text, index, at + trailing


def _characters(records: list[bytes], index: int, at: int, count: int, flags: int) -> tuple[str, int, int]:
    """The text, and the record and offset where it ends."""
    wide = b""
    while True:
        piece = records[index][at : at + (count << (flags & _WIDE))]
        wide += piece if flags & _WIDE else piece.decode("latin-1").encode("utf-16-le")
        count -= len(piece) >> (flags & _WIDE)
        if not count:
            return wide.decode("utf-16-le", "replace"), index, at + len(piece)
        if index + 1 == len(records):
            raise damaged()
        index, at, flags = index + 1, 1, records[index + 1][0]
