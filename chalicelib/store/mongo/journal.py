"""The journal: one entry for each batch, written once and before the batch's records.

An entry's number is its stamp: the turn, then the batch. Stamps only grow, and a record carries the stamp of the
entry that last changed it. That fences writes, and leads from a record back through its history with no index.
"""

import hashlib
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal, NamedTuple

import bson
from bson import Int64
from pymongo.errors import DuplicateKeyError

from chalicelib.core.model import Doubtful, Marker, Record
from chalicelib.store.mongo.database import Database, Document, Table, now, own
from chalicelib.store.mongo.tally import Tally

_BATCH_BITS = 28
REVERSAL = 1 << (_BATCH_BITS - 1)
"""The first batch number of an undo or a rollback. A rollback shares its turn with the load that it takes back."""

_PIECE_BYTES = 8 * 1024 * 1024  # a document holds at most 16 MB

Action = Literal["load", "undo", "roll back"]


class Change(NamedTuple):
    at: int
    """The record's index in the entry's `ids`."""
    previous: int
    """The stamp that the record had, or 0."""
    old: Record
    new: Record | None
    """None if the record is removed."""


class Origin(NamedTuple):
    """Where the records from `start` on came from, and how they were applied."""

    start: int
    member: str | None
    sheet: str | None
    replaces: bool
    newer_by: list[str]


@dataclass
class Body:
    """Of an inserted record only the ID is kept: its values are in the record, or in the changes made to it since."""

    ids: list[str] = field(default_factory=list)
    rows: list[int] = field(default_factory=list)
    origins: list[Origin] = field(default_factory=list)
    changes: list[Change] = field(default_factory=list)
    sent: list[int] = field(default_factory=list)
    """For each ID: INSERTED, VERBATIM, or the index in `patterns` of the fields that were sent, changed or not."""
    patterns: list[list[str]] = field(default_factory=list)
    verbatim: dict[str, list[Any]] = field(default_factory=dict)
    """By index, records that cannot be told from what they left stored: those with markers, and older ones."""
    earlier: dict[str, list[Any]] = field(default_factory=dict)
    """By index, what Batch.earlier holds."""

    def origin(self, at: int) -> Origin:
        return next(origin for origin in reversed(self.origins) if origin.start <= at)


INSERTED, VERBATIM = -1, -2


@dataclass(frozen=True)
class Entry:
    stamp: int
    collection: str
    delivery: int
    action: Action
    body: Body
    tally: Tally
    time: datetime = field(default_factory=now)


def stamp_of(turn: int, batch: int = 0) -> int:
    return Int64(turn << _BATCH_BITS | batch)


def turn_of(stamp: int) -> int:
    return stamp >> _BATCH_BITS


def spell_out(sent: Record) -> list[Any]:
    """A record with markers, in a form that can be stored."""
    markers = {key: value.value for key, value in sent.items() if isinstance(value, Marker)}
    doubtful = [key for key, value in sent.items() if isinstance(value, Doubtful)]
    return [{key: value for key, value in sent.items() if key not in markers}, markers, doubtful]


def spelled_out(values: Record, markers: dict[str, str], doubtful: list[str]) -> Record:
    return values | {key: Marker(m) for key, m in markers.items()} | {key: Doubtful(values[key]) for key in doubtful}


def commit(database: Database, entry: Entry) -> Entry:
    """Write an entry. If one with its stamp is there already, that one stands and is given back."""
    packed = zlib.compress(bson.encode(vars(entry.body)), 1)
    first, *rest = (packed[start : start + _PIECE_BYTES] for start in range(0, len(packed), _PIECE_BYTES))
    pieces = [f"{entry.stamp}-{hashlib.sha256(piece).hexdigest()}" for piece in rest]
    head = {"collection": entry.collection, "delivery": entry.delivery, "action": entry.action, "time": entry.time}
    for name, piece in zip(pieces, rest, strict=True):
        overflow = {"collection": entry.collection, "stamp": entry.stamp, "bytes": piece}
        own(database, "overflow").replace_one({"_id": name}, overflow, upsert=True)
    try:
        document = {"_id": entry.stamp, **head, "tally": entry.tally.document(), "body": first, "pieces": pieces}
        _table(database).insert_one(document)
    except DuplicateKeyError:
        return next(entries(database, entry.collection, entry.stamp, entry.stamp + 1))
    return entry


def entries(database: Database, collection: str, start: int, stop: int | None = None) -> Iterator[Entry]:
    """The entries with stamps from `start` up to but not including `stop`, oldest first."""
    while True:
        # No cursor is kept open: the caller may take longer over an entry than the server would wait.
        page = list(_table(database).find(_span(collection, start, stop), sort=[("_id", 1)], limit=8))
        yield from (_entry(database, document) for document in page)
        if len(page) < 8:
            return
        start = page[-1]["_id"] + 1


def entry_at(database: Database, collection: str, stamp: int) -> Entry | None:
    return next(entries(database, collection, stamp, stamp + 1), None)


def tallies(database: Database, collection: str, start: int, stop: int) -> dict[int, Tally]:
    found = _table(database).find(_span(collection, start, stop), ["tally"], sort=[("_id", 1)])
    return {document["_id"]: Tally.of(document["tally"]) for document in found}


def first_stamp(database: Database, collection: str, since: datetime | None = None) -> int | None:
    """The stamp of the oldest entry, or of the oldest one written `since`."""
    recent = {"time": {"$gte": since}} if since else {}
    found = _table(database).find_one({"collection": collection, **recent}, ["_id"], sort=[("_id", 1)])
    return None if found is None else int(found["_id"])


def forget(database: Database, collection: str, stop: int) -> None:
    _table(database).delete_many(_span(collection, 0, stop))
    for name in ("overflow", "removed"):
        own(database, name).delete_many({"collection": collection, "stamp": {"$lt": stop}})


def _span(collection: str, start: int, stop: int | None) -> Document:
    return {"collection": collection, "_id": {"$gte": start} | ({} if stop is None else {"$lt": stop})}


def _entry(database: Database, document: Document) -> Entry:
    overflow = own(database, "overflow")
    rest = [piece["bytes"] for name in document["pieces"] for piece in overflow.find({"_id": name})]
    body = Body(**bson.decode(zlib.decompress(b"".join([document["body"], *rest]))))
    body.origins = [Origin(*origin) for origin in body.origins]
    body.changes = [Change(*change) for change in body.changes]
    head = [document[name] for name in ("_id", "collection", "delivery", "action")]
    return Entry(head[0], head[1], head[2], head[3], body, Tally.of(document["tally"]), document["time"])


def _table(database: Database) -> Table:
    return own(database, "journal")
