"""Staged batches, saved as staged/<collection>/<turn>/<random name>."""

import os
import time
import zlib
from collections.abc import Iterable, Iterator
from typing import Any

import bson

from chalicelib.core.catalog import Fields
from chalicelib.core.model import Rows
from chalicelib.merge.batches import Batch, Section
from chalicelib.store.bucket.objects import Bucket, Stored
from chalicelib.store.markers import pack_row, unpack_row

_STAGED = "staged/"
_LONGEST_DRY_RUN_NS = 24 * 3600 * 10**9


def save_batch(bucket: Bucket, collection: str, turn: int, batch: Batch) -> str:
    key = f"{_STAGED}{collection}/{turn}/{os.urandom(8).hex()}"
    bucket.put(key, [zlib.compress(bson.encode({"sections": list(map(_packed, batch))}), 1)])
    return key


def saved_batches(bucket: Bucket, keys: Iterable[str], fields: Fields) -> Iterator[Batch]:
    """`fields` has at least the kinds that they hold."""
    for key in keys:
        sections = bson.decode(zlib.decompress(b"".join(bucket.read(key))))["sections"]
        yield [_unpacked(section, fields) for section in sections]


def scratch_turn() -> int:
    """A name for the batches of a dry run, which has no turn. It tells their age."""
    return -time.time_ns()


def discard_batches(bucket: Bucket, collection: str, turn: int) -> None:
    for stored in bucket.list(f"{_STAGED}{collection}/{turn}/"):
        bucket.delete(stored)


def staged_turns(bucket: Bucket, collection: str) -> set[int]:
    """Apart from the dry runs that may still be under way."""
    recent = range(scratch_turn(), scratch_turn() + _LONGEST_DRY_RUN_NS)
    return {turn for stored in bucket.list(f"{_STAGED}{collection}/") if (turn := _turn_of(stored)) not in recent}


def _turn_of(stored: Stored) -> int:
    return int(stored.key.split("/")[2])


def _packed(section: Section) -> list[Any]:
    rows = section.rows
    records = list(map(pack_row, rows.records)) if rows.marked else rows.records
    packed = [rows.ids, rows.numbers, records, rows.sheet, rows.size, rows.marked, list(rows.earlier.items())]
    return [packed, section.role, section.member, section.newer_by, rows.settled]


def _unpacked(section: list[Any], fields: Fields) -> Section:
    (ids, numbers, records, sheet, size, marked, earlier), role, member, newer_by, settled = section
    records = [unpack_row(*row) for row in records] if marked else records
    rows = Rows(
        ids, numbers, records, sheet, size, marked, dict(earlier), settled=settled and list(map(tuple, settled))
    )
    return Section(rows, role, member, tuple(newer_by), fields)
