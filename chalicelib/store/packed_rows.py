"""Rows as the bucket keeps them. Nested records stay encoded until something needs more than their top level."""

import struct
from collections import UserList
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import bson
import lz4.block
from xxhash import xxh3_64_digest

from chalicelib.core.model import Record, Rows
from chalicelib.store.markers import pack_row, unpack_row

_NESTED = (dict, list)
size_at = struct.Struct("<i").unpack_from
"""Reads the length with which a BSON document or text begins."""


class Sketch(dict[str, Any]):
    """A record whose objects and arrays are left empty. It has the keys and kinds that inserting it must count."""

    __slots__ = ("encoded",)
    encoded: bytes
    """The whole record."""

    def whole(self) -> Record:
        return bson.decode(self.encoded)


class PackedRecords(UserList[Record]):
    """A list like any other, which is decoded when it is first used."""

    def __init__(self, tops: list[Record], packed: bytes) -> None:
        self.tops, self.packed = tops, packed

    @cached_property
    def data(self) -> list[Record]:  # type: ignore[override]
        return bson.decode_all(decompress(self.packed))

    def __len__(self) -> int:
        return len(self.tops)

    def __iter__(self) -> Iterator[Record]:
        return iter(self.data)


class Damaged(Exception):
    """Packed bytes do not match their checksum."""


def compress(content: bytes) -> bytes:
    """LZ4's own frames have a checksum too, but take ten times as long to open."""
    packed: bytes = lz4.block.compress(content)
    return xxh3_64_digest(packed) + packed


def decompress(packed: bytes) -> bytes:
    checksum, rest = packed[:8], memoryview(packed)[8:]
    if xxh3_64_digest(rest) != checksum:
        raise Damaged
    return bytes(lz4.block.decompress(rest))


def pack_rows(rows: Rows) -> list[Any]:
    """For BSON."""
    records: Any = list(map(pack_row, rows.records)) if rows.marked else rows.records
    packed = None
    if unopened := _unopened(rows):
        records, packed = unopened.tops, unopened.packed
    elif not rows.marked and records and any(type(value) in _NESTED for value in records[0].values()):
        records, packed = list(map(_top_of, records)), compress(b"".join(map(bson.encode, records)))
    about = rows.sheet, rows.size, rows.marked, list(rows.earlier.items()), sorted(rows.restarted), rows.settled
    return [rows.ids, rows.numbers, list(records), packed, *about, rows.sheet_place]


def unpack_rows(packed_rows: list[Any]) -> Rows:
    ids, numbers, records, packed, sheet, size, marked, earlier, restarted, settled, place = packed_rows
    if packed is not None:
        records = PackedRecords(records, packed)
    elif marked:
        records = [unpack_row(*row) for row in records]
    settled = settled and list(map(tuple, settled))
    return Rows(ids, numbers, records, sheet, size, marked, dict(earlier), frozenset(restarted), settled, place)


def records_with(rows: Rows, key: str) -> Sequence[Record]:
    """The records, to be read only at this top-level key."""
    unopened = _unopened(rows)
    if unopened and not any(type(top.get(key)) in _NESTED for top in unopened.tops):
        return unopened.tops
    return rows.records


def sketched(rows: Rows) -> Rows:
    """With a Sketch for each record that is still encoded."""
    if not (unopened := _unopened(rows)):
        return rows
    content, start, sketches = decompress(unopened.packed), 0, []
    for sketch in map(Sketch, unopened.tops):
        stop = start + size_at(content, start)[0]
        sketch.encoded, start = content[start:stop], stop
        sketches.append(sketch)
    return replace(rows, records=list(sketches))


def _unopened(rows: Rows) -> PackedRecords | None:
    """Once they have been decoded, the records may have been changed."""
    records = rows.records
    return records if isinstance(records, PackedRecords) and "data" not in vars(records) else None


def _top_of(record: Record) -> Record:
    return {key: type(value)() if type(value) in _NESTED else value for key, value in record.items()}
