"""Staged batches, saved as staged/<collection>/<turn>/<random name>."""

import os
import time
from collections.abc import Iterable, Iterator
from typing import Any

import bson

from chalicelib.core.catalog import Fields
from chalicelib.merge.batches import Batch, Section
from chalicelib.store.bucket.objects import Bucket, Stored
from chalicelib.store.packed_rows import compress, decompress, pack_rows, unpack_rows

_STAGED = "staged/"
_LONGEST_DRY_RUN_NS = 24 * 3600 * 10**9


def staged_folder(collection: str, turn: int) -> str:
    return f"{_STAGED}{collection}/{turn}/"


def save_batch(bucket: Bucket, collection: str, turn: int, batch: Batch) -> str:
    key = staged_folder(collection, turn) + os.urandom(8).hex()
    bucket.put(key, [compress(bson.encode({"sections": list(map(_packed, batch))}))])
    return key


def saved_batches(bucket: Bucket, keys: Iterable[str], fields: Fields) -> Iterator[Batch]:
    """`fields` has at least the kinds that they hold."""
    for key in keys:
        sections = bson.decode(decompress(b"".join(bucket.read(key))))["sections"]
        yield [_unpacked(section, fields) for section in sections]


def scratch_turn() -> int:
    """A name for the batches of a dry run, which has no turn. It tells their age."""
    return -time.time_ns()


def discard_batches(bucket: Bucket, collection: str, turn: int) -> None:
    for stored in bucket.list(staged_folder(collection, turn)):
        bucket.delete(stored)


def staged_turns(bucket: Bucket, collection: str) -> set[int]:
    """Apart from the dry runs that may still be under way."""
    recent = range(scratch_turn(), scratch_turn() + _LONGEST_DRY_RUN_NS)
    return {turn for stored in bucket.list(f"{_STAGED}{collection}/") if (turn := _turn_of(stored)) not in recent}


def _turn_of(stored: Stored) -> int:
    return int(stored.key.split("/")[2])


def _packed(section: Section) -> list[Any]:
    return [pack_rows(section.rows), section.role, section.member, section.newer_by]


def _unpacked(section: list[Any], fields: Fields) -> Section:
    rows, role, member, newer_by = section
    return Section(unpack_rows(rows), role, member, tuple(newer_by), fields)
