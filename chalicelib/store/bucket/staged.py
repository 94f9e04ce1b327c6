"""Staged batches, saved as staged/<collection>/<turn>/<random name>."""

import os
import time
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import bson

from chalicelib.core.catalog import Fields
from chalicelib.core.errors import BadFile
from chalicelib.merge.batches import Batch, Section
from chalicelib.store.bucket.objects import Bucket, Stored
from chalicelib.store.packed_rows import Damaged, compress, decompress, pack_rows, unpack_rows

_STAGED = "staged/"
_LONGEST_DRY_RUN_NS = 24 * 3600 * 10**9


def staged_folder(collection: str, turn: int) -> str:
    return f"{_STAGED}{collection}/{turn}/"


def save_batches(bucket: Bucket, collection: str, turn: int, batches: Iterable[Batch], keys: list[str]) -> None:
    """A few at once, while the next is made. Each that is added to `keys` is saved, also if `batches` raises."""
    under_way: deque[Future[Stored]] = deque()
    with ThreadPoolExecutor(bucket.lanes) as pool:
        try:
            for batch in batches:
                content = compress(bson.encode({"sections": list(map(_packed, batch))}))
                while len(under_way) >= bucket.lanes:
                    keys.append(under_way.popleft().result().key)
                key = staged_folder(collection, turn) + os.urandom(8).hex()
                under_way.append(pool.submit(bucket.put, key, [content]))
        finally:
            keys += [saving.result().key for saving in under_way]


def saved_batches(bucket: Bucket, keys: Iterable[str], fields: Fields) -> Iterator[Batch]:
    """`fields` has at least the kinds that they hold."""
    for key in keys:
        try:
            sections = bson.decode(decompress(b"".join(bucket.read(key))))["sections"]
        except Damaged:
            raise BadFile(f"{key} is damaged in the bucket.", "Restore it, or retry its delivery.") from None
        yield [_unpacked(section, fields) for section in sections]


def scratch_turn() -> int:
    """A name for the batches of a dry run, which has no turn. It tells their age."""
    return -time.time_ns()


def discard_batches(bucket: Bucket, collection: str, turn: int) -> None:
    with ThreadPoolExecutor(bucket.lanes) as pool:
        list(pool.map(bucket.delete, bucket.list(staged_folder(collection, turn))))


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
