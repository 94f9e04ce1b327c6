"""Parts that are read ahead of their turn, and the signs by which a writer follows those who read them.

All lie beside the turn's staged batches, in a folder for the file and the terms that it is read by. A turn alone does
not tell the file, since a rebuild may give its number to another. For each order:

    <order>.asked            is there for as long as the writer wants it
    <order>.at.<number>.*    is put anew each second, with the number of the part that is being read
    <order>.part.<number>    a part, whose bulk may lie in <order>.piece.*
    <order>.ended
"""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from typing import TYPE_CHECKING

import bson
import msgspec
from xxhash import xxh3_128_hexdigest

from chalicelib.core.errors import NotFound, Unavailable
from chalicelib.core.limits import BATCH_RECORDS, MB
from chalicelib.core.model import Issue, Part, Place, Rows
from chalicelib.store.bucket.objects import Bucket, Stored
from chalicelib.store.bucket.staged import staged_folder
from chalicelib.store.packed_rows import Damaged, compress, decompress, pack_rows, unpack_rows

if TYPE_CHECKING:  # which would cost a preparer the import of the driver
    from chalicelib.store.delivery import Delivery

WORTH_BYTES = 2 * MB
"""A smaller file is read before a process or a Lambda has started."""
SMALLEST_BYTES = 16 * 1024
RESERVE_BYTES = 1024 * MB
"""So much of the bucket's disk is left to the writer, whose saved batches take less."""
_PIECE_BYTES = 8 * MB


def is_worth_preparing(delivery: "Delivery") -> bool:
    return delivery.stored is not None and delivery.stored.size >= WORTH_BYTES and not delivery.request


def has_room(bucket: Bucket) -> bool:
    return bucket.free_bytes() > RESERVE_BYTES


def withdraw_orders(bucket: Bucket, collection: str, turn: int) -> None:
    """A preparer removes what it saves after this."""
    for stored in bucket.list(f"{staged_folder(collection, turn)}prepared-"):
        if stored.key.endswith(".asked"):
            bucket.delete(stored)


class Order(msgspec.Struct, frozen=True):
    """For every `stride`th part of a file, from the `first`."""

    first: int
    stride: int
    tag: str = msgspec.field(default_factory=lambda: os.urandom(4).hex())

    def __str__(self) -> str:
        return f"{self.first}-{self.stride}-{self.tag}"

    def covers(self, number: int) -> bool:
        return number >= self.first and (number - self.first) % self.stride == 0


@dataclass
class Signs:
    """What the bucket shows of one order."""

    asked: bool = False
    ended: bool = False
    reached: int | None = None
    """The last part that it is known to have begun."""
    parts: dict[int, Stored] = field(default_factory=dict)
    objects: list[Stored] = field(default_factory=list)

    def is_about_to_give(self, number: int, stride: int) -> bool:
        is_near = self.reached is not None and 0 <= number - self.reached <= 2 * stride
        return is_near and not self.ended and number not in self.parts


class _Run(msgspec.Struct, frozen=True):
    """Encoded items, of which all but the last few are in objects of their own."""

    pieces: list[Stored]
    rest: list[bytes]


class _Bare(Part):
    """How a part is decoded that was saved without these two."""

    rows: list[None]  # type: ignore[assignment]
    issues: list[None]  # type: ignore[assignment]


class _Saved(msgspec.Struct, frozen=True):
    place: Place
    assumptions: bytes
    part: bytes
    issues: _Run
    rows: _Run


class Shelf:
    """Where one turn's file is prepared."""

    def __init__(self, bucket: Bucket, collection: str, turn: int, file: Stored, terms: bytes) -> None:
        digest = xxh3_128_hexdigest(terms + msgspec.msgpack.encode(file))
        self._bucket, self._folder = bucket, f"{staged_folder(collection, turn)}prepared-{digest}/"

    def signs(self, order: Order | None = None) -> dict[Order, Signs]:
        found: dict[Order, Signs] = {}
        for stored in self._bucket.list(f"{self._folder}{order or ''}"):
            name, kind, *more = stored.key.removeprefix(self._folder).split(".")
            first, stride, tag = name.split("-")
            signs = found.setdefault(Order(int(first), int(stride), tag), Signs())
            signs.objects.append(stored)
            signs.asked |= kind == "asked"
            signs.ended |= kind == "ended"
            if kind in ("at", "part"):
                signs.reached = max(signs.reached or 0, int(more[0]))
            if kind == "part":
                signs.parts[int(more[0])] = stored
        return found

    def ask(self, order: Order) -> None:
        self._put(order, "asked")

    def is_asked(self, order: Order) -> bool:
        return bool(self._bucket.list(f"{self._folder}{order}.asked"))

    def tell_place(self, order: Order, number: int, last: Stored | None) -> Stored:
        """In the place of the `last` such sign."""
        sign = self._put(order, f"at.{number}.{os.urandom(4).hex()}")
        if last:
            self._bucket.delete(last)
        return sign

    def tell_end(self, order: Order) -> None:
        self._put(order, "ended")

    def clear(self, order: Order) -> None:
        for stored in self._bucket.list(f"{self._folder}{order}.asked"):
            self._bucket.delete(stored)
        for signs in self.signs(order).values():
            for stored in signs.objects:
                self._bucket.delete(stored)

    def save(self, order: Order, place: Place, part: Part, assumptions: bytes) -> bool:
        """False for a part so small that the writer reads it sooner than it would fetch it."""
        bare, unsaved = msgspec.msgpack.encode(replace(part, rows=[], issues=[])), iter(part.issues)
        lists = iter(lambda: list(islice(unsaved, BATCH_RECORDS)), [])
        issues = self._save_run(order, map(msgspec.msgpack.encode, lists))
        rows = self._save_run(order, (bson.encode({"": pack_rows(some)}) for some in part.rows))
        if not part.read or not (issues.pieces or rows.pieces or sum(map(len, rows.rest)) >= SMALLEST_BYTES):
            return False
        saved = _Saved(place, assumptions, bare, issues, rows)
        self._put(order, f"part.{place.number}", compress(msgspec.msgpack.encode(saved)))
        return True

    def take(self, stored: Stored, place: Place) -> tuple[Part, bytes] | None:
        """A part with its assumptions, which leaves the shelf. None if it is gone, damaged or another member."""
        try:
            saved = msgspec.msgpack.decode(self._take(stored), type=_Saved)
        except (NotFound, Damaged):
            return None
        if saved.place != place:
            return None
        issues = (msgspec.msgpack.decode(some, type=list[Issue]) for some in self._items(saved.issues))
        rows: Iterator[Rows] = (unpack_rows(bson.decode(some)[""]) for some in self._items(saved.rows))
        bare = msgspec.msgpack.decode(saved.part, type=_Bare)
        return replace(bare, issues=chain.from_iterable(issues), rows=rows), saved.assumptions

    def _save_run(self, order: Order, items: Iterable[bytes]) -> _Run:
        run, size = _Run([], []), 0
        for item in items:
            if size > _PIECE_BYTES:
                piece = compress(msgspec.msgpack.encode(run.rest))
                run, size = _Run([*run.pieces, self._put(order, f"piece.{os.urandom(8).hex()}", piece)], []), 0
            run.rest.append(item)
            size += len(item)
        return run

    def _items(self, run: _Run) -> Iterator[bytes]:
        for stored in run.pieces:
            try:
                items = msgspec.msgpack.decode(self._take(stored), type=list[bytes])
            except (NotFound, Damaged):
                # Its part has left the shelf, so the next try reads it from the file.
                raise Unavailable(f"{stored.key} is gone or damaged.", "The load will be tried again.") from None
            yield from items
        yield from run.rest

    def _take(self, stored: Stored) -> bytes:
        packed = b"".join(self._bucket.read(stored.key))
        self._bucket.delete(stored)
        return decompress(packed)

    def _put(self, order: Order, name: str, content: bytes = b"") -> Stored:
        if content and not has_room(self._bucket):
            raise Unavailable("The rest of the bucket's disk is left to the writer.")
        return self._bucket.put(f"{self._folder}{order}.{name}", [content])
