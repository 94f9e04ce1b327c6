"""The compound file that wraps an .xls workbook: a small file system of chained sectors."""

import struct
from array import array
from collections.abc import Iterator, Sequence

from chalicelib.readers.workbooks.refusals import damaged, encrypted, not_a_workbook
from chalicelib.readers.workbooks.signatures import OLE

_LAST_SECTOR = 0xFFFFFFFA  # higher numbers are marks, such as the end of a chain
_TABLE_SECTOR = 0xFFFFFFFD
_SMALL_SECTOR = 64
_OTHER_DOCUMENTS = {"worddocument": "a Word document", "powerpoint document": "a PowerPoint presentation"}


def workbook_stream(content: bytes) -> bytes:
    shift, directory_start, cutoff, small_table_start, index_start = struct.unpack_from("<30xH16xI4xII4xI", content)
    if shift not in (9, 12):
        raise damaged()
    size = 1 << shift
    body = memoryview(content)[size:]
    table = _allocation_table(content, body, size, index_start)

    def chain(start: int) -> bytes:
        return _chain(body, size, table, start)

    directory = chain(directory_start)
    start, length = _workbook_entry(dict(_top_entries(directory)))
    if length < cutoff:
        small_sectors = memoryview(chain(struct.unpack_from("<116xI", directory)[0]))
        stream = _chain(small_sectors, _SMALL_SECTOR, array("I", chain(small_table_start)), start)
    else:
        stream = chain(start)
    if len(stream) < length:
        raise damaged()
    return stream


def _allocation_table(content: bytes, body: memoryview, size: int, index: int) -> "array[int]":
    """For each sector, the one that follows it."""
    sectors = array("I", content[76:512])
    (count,) = struct.unpack_from("<44xI", content)
    if count * size > len(content):
        raise damaged()
    while len(sectors) < count:
        *more, index = struct.unpack_from(f"<{size // 4}I", body, index * size)
        sectors.extend(more)
    return array("I", b"".join(body[sector * size : (sector + 1) * size] for sector in sectors[:count]))


def _chain(body: memoryview, size: int, table: "array[int]", sector: int) -> bytes:
    spans = []
    room = len(body) // size + 1
    while sector < _LAST_SECTOR:
        first = sector
        while (following := table[sector]) == sector + 1:
            sector = following
        room -= sector + 1 - first
        if room < 0 or sector * size >= len(body):  # a loop, or a file cut short
            raise damaged()
        spans.append(body[first * size : (sector + 1) * size])
        sector = following
    return b"".join(spans)


def _top_entries(directory: bytes) -> Iterator[tuple[str, tuple[int, int]]]:
    """The name, first sector and length of each stream at the top. A workbook embedded in a document lies deeper."""
    waiting, seen = list(struct.unpack_from("<76xI", directory)), set()
    while waiting:
        index = waiting.pop()
        if index < _LAST_SECTOR and index not in seen:
            seen.add(index)
            name, left, right, start, length = struct.unpack_from("<64s4xII40xII", directory, index * 128)
            waiting += left, right
            yield name.decode("utf-16-le", "replace").partition("\0")[0].lower(), (start, length)


def _workbook_entry(entries: dict[str, tuple[int, int]]) -> tuple[int, int]:
    if "encryptedpackage" in entries:
        raise encrypted()
    if entry := entries.get("workbook") or entries.get("book"):
        return entry
    kinds = (kind for name, kind in _OTHER_DOCUMENTS.items() if name in entries)
    raise not_a_workbook(next(kinds, "another kind of Office file"))


def wrap(pieces: Sequence[bytes | memoryview]) -> bytes:
    """The simplest compound file around a workbook stream: its allocation table, its directory, and the stream."""
    size, end, free = 4096, 0xFFFFFFFE, 0xFFFFFFFF
    length = sum(map(len, pieces))
    sectors = length // size + 1
    tables = sectors // 1000 + 1
    table = array("I", [_TABLE_SECTOR] * tables + [end])
    table.extend([*range(tables + 2, tables + 1 + sectors), end])
    header = struct.pack("<8s16x5H6x9I", OLE, 0x3E, 4, 0xFFFE, 12, 6, 1, tables, tables, 0, size, end, 0, end, 0)
    index = array("I", range(tables)).tobytes().ljust(436, b"\xff")
    entry = struct.Struct("<64sHBx3I36xIQ")
    directory = entry.pack("Root Entry".encode("utf-16-le"), 22, 5, free, free, 1, end, 0)
    directory += entry.pack("Workbook".encode("utf-16-le"), 18, 2, free, free, free, tables + 1, sectors * size)
    front = (
        (header + index).ljust(size, b"\0"),
        table.tobytes().ljust(tables * size, b"\xff"),
        directory.ljust(size, b"\0"),
    )
    return b"".join([*front, *pieces, bytes(sectors * size - length)])
