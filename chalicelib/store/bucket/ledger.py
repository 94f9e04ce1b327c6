"""The ledger: how each turn ended, which with the archived files is all that a rebuild needs.

A page holds turns that follow each other in one collection. Each collection's newest page lies apart from its earlier
ones, so that one short listing tells how far the bucket has got.
"""

import zlib
from typing import NamedTuple
from urllib.parse import quote, unquote

import msgspec

from chalicelib.core.errors import BadFile, NotFound
from chalicelib.store.bucket.objects import Bucket, Stored
from chalicelib.store.delivery import Delivery, Redo

_NEWEST, _EARLIER = "ledger/newest/", "ledger/earlier/"


class Turn(msgspec.Struct, frozen=True):
    delivery: Delivery
    """As the turn left it."""
    landed: str | None = None
    """The identity under which it was registered."""
    redo: Redo = Redo()
    was_archived: str | None = None
    """Where an earlier turn had put its file."""


class LedgerPage(NamedTuple):
    last: int
    first: int
    collection: str

    @property
    def name(self) -> str:
        return f"{self.last:010}-{self.first:010}-{quote(self.collection, safe='')}"


def write_page(bucket: Bucket, turns: list[Turn]) -> None:
    first, last = turns[0].delivery, turns[-1].delivery
    page = LedgerPage(last.turn, first.turn, last.collection)
    bucket.put(_NEWEST + page.name, [zlib.compress(msgspec.msgpack.encode(turns), 1)])
    listed = sorted(_listed(bucket, _NEWEST), key=lambda pair: pair[0])
    for earlier, stored in [pair for pair in listed if pair[0].collection == page.collection][:-1]:
        bucket.move(stored, _EARLIER + earlier.name)


def turns_in(bucket: Bucket, page: LedgerPage) -> list[Turn]:
    try:
        content = b"".join(bucket.read(_NEWEST + page.name))
    except NotFound:
        content = b"".join(bucket.read(_EARLIER + page.name))
    try:
        return msgspec.msgpack.decode(zlib.decompress(content), type=list[Turn])
    except (zlib.error, msgspec.DecodeError) as error:
        hint = "Put back a good copy of it, or remove it from ledger/ to go on without those turns."
        raise BadFile(f"The ledger's page {page.name} cannot be read: {error}.", hint) from None


def newest_turns(bucket: Bucket) -> dict[str, int]:
    """By collection."""
    return {page.collection: page.last for page in sorted(page for page, _ in _listed(bucket, _NEWEST))}


def pages(bucket: Bucket) -> list[LedgerPage]:
    """Oldest first. Two may overlap, where archiving was cut short and done again."""
    return sorted({page for folder in (_NEWEST, _EARLIER) for page, _ in _listed(bucket, folder)})


def _listed(bucket: Bucket, folder: str) -> list[tuple[LedgerPage, Stored]]:
    named = ((stored.key[len(folder) :].split("-", 2), stored) for stored in bucket.list(folder))
    return [
        (LedgerPage(int(parts[0]), int(parts[1]), unquote(parts[2])), stored)
        for parts, stored in named
        if len(parts) == 3 and parts[0].isdecimal() and parts[1].isdecimal()
    ]
