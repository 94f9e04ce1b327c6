"""Deliveries, and the queue that they form.

A turn is a place in the queue. Turns are given out without gaps or overtaking, by a unique index. A delivery's id is
its first turn; it takes a new one for each later task, such as an undo.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any, Literal, NamedTuple

import msgspec
from pymongo import UpdateOne
from pymongo.errors import DuplicateKeyError

from chalicelib.core.errors import NotFound
from chalicelib.core.receipts import Outcome, UndoOutcome
from chalicelib.store.bucket.objects import Stored, is_tagged
from chalicelib.store.delivery import Delivery, Reading, Redo, SavedWork
from chalicelib.store.mongo.database import Database, Document, Table, now, own
from chalicelib.store.mongo.leases import Lease, LeaseLost
from chalicelib.store.mongo.outbox import Event
from chalicelib.store.mongo.overflow import pack_bytes, unpack_bytes

# These can be large, and have partners' names as keys.
_PACKED: dict[str, Any] = {
    "outcome": Outcome,
    "undone": UndoOutcome,
    "saved": SavedWork,
    "readings": list[Reading],
    "redo": Redo,
}
_BRIEF = {"saved": 0, "readings": 0, "settings": 0, "ranking": 0, "redo": 0}
_ONCE_LOADED = {"status": {"$in": ["loaded", "undone"]}}
_BY_ARRIVAL = [("feed", 1), ("received", 1)]
_SHOWN = {"status": {"$ne": "void"}}
_SENT = {"retry_of": None, "request": None}
_NO_EXCERPT = {"outcome.excerpt": {"$ne": True}}


class Running(NamedTuple):
    """A turn that may have written some of its records."""

    turn: int
    began: str | None


def register(database: Database, landed: str, delivery: Delivery) -> Delivery:
    """Number a delivery, at the end of the queue. If one has already `landed` under that identity, give that one."""
    while True:
        delivery.number = delivery.turn = newest_turn(database) + 1
        document = {**_document(database, delivery, Delivery.__struct_fields__), "landed": landed}
        try:
            _table(database).insert_one(document | ({"queue": delivery.collection} if delivery.task else {}))
            _note_retry(database, delivery)
            return delivery
        except DuplicateKeyError:
            if earlier := find_landed(database, [landed]):
                return earlier[landed]


def enqueue(database: Database, before: Delivery, after: Delivery) -> bool:
    """Give a finished delivery a new task at the end of the queue. False if it has changed meanwhile."""
    unchanged = {"_id": before.number, "turn": before.turn, "status": before.status, "task": None}
    while True:
        after.turn = newest_turn(database) + 1
        values = {**_changes(database, before, after), "queue": after.collection}
        try:
            return bool(_table(database).update_one(unchanged, {"$set": values}).matched_count)
        except DuplicateKeyError:
            continue


def save(database: Database, lease: Lease, before: Delivery, after: Delivery, event: Event | None = None) -> None:
    """Write what has changed, unless a later holder of its collection has changed the delivery."""
    change = {"$set": {**_changes(database, before, after), "fence": lease.epoch}}
    if event:
        change["$push"] = {"events": msgspec.structs.asdict(event)}
    _check_matched(_table(database).update_one(_mine(lease, after), change).matched_count, 1)


def dequeue(database: Database, lease: Lease, archived: list[Delivery]) -> None:
    """Take deliveries out of the queue, and record where each has been archived."""
    writes = []
    for delivery in archived:
        ending = {"task": None, "archive": delivery.archive, "fence": lease.epoch}
        dropped = {"queue": "", **({"landed": ""} if _frees_identity(delivery) else {})}
        writes.append(UpdateOne(_mine(lease, delivery), {"$set": ending, "$unset": dropped}))
    _check_matched(_table(database).bulk_write(writes).matched_count, len(writes))


def clear_flag(database: Database, delivery: Delivery, flag: Literal["untold", "interrupted"]) -> None:
    _table(database).update_one({"_id": delivery.number, "turn": delivery.turn}, {"$unset": {flag: ""}})


def dismiss(database: Database, numbers: list[int]) -> None:
    _table(database).update_many({"_id": {"$in": numbers}}, {"$set": {"dismissed": True}})


def put_back(database: Database, lease: Lease, delivery: Delivery, landed: str | None) -> None:
    """Write a whole delivery under the number and turn that it had. Only a rebuild does."""
    document = {**_document(database, delivery, Delivery.__struct_fields__), "fence": lease.epoch, "rebuilt": now()}
    document |= {"queue": delivery.collection} if delivery.task else {}
    document |= {"landed": landed} if landed and not _frees_identity(delivery) else {}
    if delivery.turn == delivery.number:
        _note_retry(database, delivery)
    try:
        _table(database).replace_one({"_id": delivery.number, **_unfenced(lease)}, document, upsert=True)
    except DuplicateKeyError:
        raise LeaseLost from None


def add_ended(database: Database, delivery: Delivery) -> None:
    """Add one that never goes through the queue, unless its number is taken."""
    with suppress(DuplicateKeyError):
        _table(database).insert_one(_document(database, delivery, Delivery.__struct_fields__))


def queue_those_that_overtook(database: Database, collection: str) -> None:
    """In format 1 a file that could not be fetched ended at once, but the ledger takes turns in order."""
    for first in first_in_queue(database, collection):
        later = {"collection": collection, "turn": {"$gt": first.turn}, "task": None}
        _table(database).update_many(later, {"$set": {"task": "archive", "queue": collection}})


def take_different(database: Database) -> list[Delivery]:
    """Those that a rebuild has found to differ. Each is given once."""
    different = list(_find(database, {"difference": {"$ne": None}}, _BRIEF, ("_id", 1)))
    _table(database).update_many({"_id": {"$in": [one.number for one in different]}}, {"$unset": {"difference": ""}})
    return different


def unfinished_among(database: Database, ended: dict[str, int]) -> int | None:
    """A delivery that has yet to end, though `ended` gives its turn or a later one for its collection."""
    queued = {"queue": {"$in": list(ended)}, "turn": {"$lte": max(ended.values())}}
    where = {**queued, "$or": [{"task": {"$ne": "archive"}}, {"redo": {"$ne": None}}]}
    found = _table(database).find(where, ["queue", "turn"])
    return min((one["_id"] for one in found if one["turn"] <= ended[one["queue"]]), default=None)


def last_ended_turn(database: Database, collection: str) -> int:
    """Up to this turn, all of the collection's have left the queue."""
    if waiting := first_in_queue(database, collection):
        return waiting[0].turn - 1
    return max((one.turn for one in _find(database, {"collection": collection}, _BRIEF, ("turn", -1), 1)), default=0)


def whole(database: Database, numbers: Iterable[int]) -> dict[int, Delivery]:
    """With all their parts, and void ones too."""
    return {one.number: one for one in _find(database, {"_id": {"$in": list(numbers)}}, None)}


def all_in(database: Database, collection: str) -> Iterator[Delivery]:
    return _find(database, {"collection": collection})


def numbers(database: Database) -> set[int]:
    return {found["_id"] for found in _table(database).find({}, ["_id"])}


def identities(database: Database, numbers: list[int]) -> dict[int, str]:
    found = _table(database).find({"_id": {"$in": numbers}}, ["landed"])
    return {one["_id"]: one["landed"] for one in found if "landed" in one}


def newest_turn(database: Database) -> int:
    last = _table(database).find_one({}, ["turn"], sort=[("turn", -1)])
    return 0 if last is None else int(last["turn"])


def first_in_queue(database: Database, collection: str, most: int = 1) -> list[Delivery]:
    return list(_find(database, {"queue": collection}, None, ("turn", 1), most))


def running(database: Database, collection: str) -> Running | None:
    where = {"queue": collection, "task": {"$in": ["load", "undo", "roll back"]}}
    first = _table(database).find_one(where, ["turn", "began", "ranking"], sort=[("turn", 1)])
    return Running(first["turn"], first.get("began")) if first and first.get("ranking") is not None else None


def last_turn_by(database: Database, collection: str, time: datetime) -> int:
    """The collection's last load or undo that had ended by then."""
    loaded = {"collection": collection, **_ONCE_LOADED, "finished": {"$lte": time}}
    found = _table(database).find_one(loaded, ["loaded_turn"], sort=[("loaded_turn", -1)])
    turn: int = found["loaded_turn"] if found else 0
    undone = _find(database, {"status": "undone", "collection": collection, "turn": {"$gt": turn}})
    return max([turn, *(one.turn for one in undone if one.time_of_undo <= time)])


def once_loaded(database: Database, collection: str, after: int = 0, most: int = 0) -> Iterator[Delivery]:
    """Those that were loaded after this turn, even if they were then undone, in order and with their readings."""
    where = {"collection": collection, **_ONCE_LOADED, "loaded_turn": {"$gt": after}}
    return _find(database, where, {"outcome": 0}, ("loaded_turn", 1), most)


def last_rebuilt(database: Database) -> datetime | None:
    """When a rebuild last put a delivery back."""
    found = _table(database).find_one({"rebuilt": {"$exists": True}}, ["rebuilt"], sort=[("rebuilt", -1)])
    return found["rebuilt"] if found else None


def queued(database: Database) -> list[Delivery]:
    return sorted(_find(database, {"queue": {"$exists": True}, **_SHOWN}), key=lambda delivery: delivery.turn)


def get(database: Database, delivery_id: str) -> Delivery:
    number = int(delivery_id) if delivery_id.isascii() and delivery_id.isdigit() and len(delivery_id) < 18 else 0
    for delivery in _find(database, {"_id": number, **_SHOWN}, None):
        return delivery
    raise NotFound(f'There is no delivery "{delivery_id}".')


def get_many(database: Database, numbers: Iterable[int]) -> dict[int, Delivery]:
    return {one.number: one for one in _find(database, {"_id": {"$in": list(numbers)}, **_SHOWN})}


def find_landed(database: Database, identities: list[str]) -> dict[str, Delivery]:
    found = _table(database).find({"landed": {"$in": identities}}, _BRIEF)
    return {document["landed"]: _delivery(database, document) for document in found}


def select(
    database: Database,
    *,
    feed: str | None = None,
    status: str | None = None,
    collections: Sequence[str] = (),
    before: int | None = None,
    limit: int = 0,
) -> list[Delivery]:
    """Newest first, without the bulky parts that only a loader needs."""
    where: Document = {**_SHOWN, **{name: value for name, value in {"feed": feed, "status": status}.items() if value}}
    if collections:
        where["collection"] = {"$in": list(collections)}
    if before:
        where["_id"] = {"$lt": before}
    return list(_find(database, where, _BRIEF, ("_id", -1), limit))


def files_since(database: Database, feed: str, start: datetime, collections: Sequence[str]) -> list[Delivery]:
    """Oldest first, and with no `collections` in any."""
    where = {**_files_of(feed, collections), "received": {"$gte": start}}
    return list(_find(database, where, _BRIEF, ("received", 1), index=_BY_ARRIVAL))


def last_sent_before(database: Database, feed: str, start: datetime, collections: Sequence[str]) -> Delivery | None:
    where = {**_files_of(feed, collections), **_SENT, "received": {"$lt": start}}
    return next(_find(database, where, _BRIEF, ("received", -1), 1, _BY_ARRIVAL), None)


def _files_of(feed: str, collections: Sequence[str]) -> Document:
    return {"feed": feed, "request": None, **_SHOWN, **({"collection": {"$in": collections}} if collections else {})}


def flagged(database: Database, flag: Literal["untold", "interrupted"]) -> list[Delivery]:
    return sorted(_find(database, {flag: True, "redo": None, **_SHOWN}), key=lambda delivery: delivery.number)


def troubled(database: Database, feeds: list[str]) -> list[Delivery]:
    """Those that failed, wholly or in part, or had every row rejected, unless retried or dismissed. Newest first."""
    all_rejected = {"outcome.rejected": {"$gt": 0}, "$expr": {"$eq": ["$outcome.rejected", "$outcome.read"]}}
    where: Document = {"feed": {"$in": feeds}, "status": {"$in": ["failed", "loaded"]}, "retried_as": None}
    where |= {"dismissed": {"$ne": True}, "$or": [{"error": {"$ne": None}}, all_rejected]}
    return list(_find(database, where, _BRIEF, ("_id", -1)))


def last_whole(database: Database, feed: str, file: str | None = None) -> Delivery | None:
    """The partner's latest file, of this name if one is given, that was loaded with no error and no row rejected."""
    whole = {"status": "loaded", "error": None, "outcome.read": {"$gt": 0}, "outcome.rejected": 0, **_NO_EXCERPT}
    where = {"feed": feed, **_SENT, **whole, **({"file": file} if file else {})}
    return next(_find(database, where, _BRIEF, ("_id", -1), 1), None)


def standing(database: Database, collection: str, start: int = 0, feed: str | None = None) -> Iterator[Delivery]:
    """The loaded deliveries from the turn `start` on, with their readings, in order and one at a time."""
    where = {"collection": collection, "status": "loaded", **({"feed": feed} if feed else {})}
    while page := list(
        _find(database, {**where, "loaded_turn": {"$gte": start}}, {"outcome": 0}, ("loaded_turn", 1), 8)
    ):
        yield from page
        start = (page[-1].loaded_turn or 0) + 1


def standing_replays(database: Database, collection: str, start: int) -> list[Delivery]:
    where = {"collection": collection, "loaded_turn": {"$gte": start}, "status": "loaded", "request.type": "Replay"}
    return list(_find(database, where, None, ("loaded_turn", 1)))


def rewrites(database: Database, collection: str, after: int) -> list[tuple[int, int]]:
    """Of each undo and replay since the turn `after`: the turn that it reached back to, and its own."""
    where = {"collection": collection, "turn": {"$gt": after}, "rewrites.0": {"$exists": True}}
    return [tuple(span) for found in _table(database).find(where, ["rewrites"]) for span in found["rewrites"]]


def latest_in(database: Database, collection: str) -> Delivery | None:
    """The one that has the collection's latest turn."""
    return next(_find(database, {"collection": collection, **_SHOWN}, None, ("turn", -1), 1), None)


def latest_file(database: Database, collection: str, feed: str) -> Delivery | None:
    """The feed's file that was loaded last, with its reading."""
    where = {"collection": collection, "feed": feed, "status": "loaded", "request": None, **_NO_EXCERPT}
    return next(_find(database, where, None, ("loaded_turn", -1), 1), None)


def has_feed_besides(database: Database, collection: str, feeds: list[str]) -> bool:
    return _table(database).find_one({"collection": collection, "feed": {"$nin": feeds}, **_SHOWN}, ["_id"]) is not None


def came_before(database: Database, delivery: Delivery, stored: Stored) -> bool:
    """Whether an earlier delivery arrived as this very object."""
    same = {"feed": delivery.feed, "stored.key": stored.key, "stored.version": stored.version}
    return _table(database).find_one({**same, **_SHOWN, "_id": {"$lt": delivery.number}}, ["_id"]) is not None


def collections(database: Database) -> list[str]:
    return list(_table(database).distinct("collection"))


def expired_among(database: Database, turns: list[int], collection: str, cutoff: datetime) -> list[int]:
    """The turns of the collection's deliveries that ended before `cutoff`, and that no longer wait for anyone."""
    ended = {"collection": collection, "finished": {"$lt": cutoff}, "status": {"$ne": "held"}, "task": None}
    named = [{"_id": {"$in": turns}}, {"loaded_turn": {"$in": turns}}]
    found = _table(database).find({**ended, "$or": named}, ["loaded_turn"])
    return [turn for document in found for turn in document.values() if turn]


def latest_by_feed(database: Database, feeds: list[str]) -> dict[str, Delivery]:
    """The last file that each partner sent. A retry or a replay is no sign of life."""
    # In this form MongoDB jumps through the index from feed to feed.
    newest: list[Document] = [
        {"$match": {"feed": {"$in": feeds}}},
        {"$sort": {"feed": -1, "_id": -1}},
        {"$group": {"_id": "$feed", "number": {"$first": "$_id"}}},
    ]
    numbers = [found["number"] for found in _table(database).aggregate(newest)] if feeds else []
    latest = {}
    for last in get_many(database, numbers).values() if numbers else ():
        earlier = {"feed": last.feed, **_SENT}
        for sent in _find(database, earlier, _BRIEF, ("_id", -1), 1) if last.retry_of or last.request else [last]:
            latest[sent.feed] = sent
    return latest


def _note_retry(database: Database, delivery: Delivery) -> None:
    if delivery.retry_of:
        _table(database).update_one({"_id": int(delivery.retry_of)}, {"$set": {"retried_as": delivery.id}})


def _mine(lease: Lease, delivery: Delivery) -> Document:
    return {"_id": delivery.number, "turn": delivery.turn, **_unfenced(lease)}


def _unfenced(lease: Lease) -> Document:
    return {"fence": {"$not": {"$gt": lease.epoch}}}


def _frees_identity(delivery: Delivery) -> bool:
    """Whether another object may come under the same key and version, once this one is archived."""
    return bool(delivery.stored and delivery.stored.reusable and not is_tagged(delivery.stored.key))


def _check_matched(matched: int, wanted: int) -> None:
    if matched < wanted:
        raise LeaseLost


def _find(
    database: Database,
    where: Document,
    left_out: dict[str, int] | None = _BRIEF,
    order: tuple[str, int] | None = None,
    limit: int = 0,
    index: list[tuple[str, int]] | None = None,
) -> Iterator[Delivery]:
    found = _table(database).find(where, left_out, sort=order and [order], limit=limit, hint=index)
    return (_delivery(database, document) for document in found)


def _changes(database: Database, before: Delivery, after: Delivery) -> Document:
    changed = [name for name in Delivery.__struct_fields__ if getattr(after, name) is not getattr(before, name)]
    return _document(database, after, changed)


def _document(database: Database, delivery: Delivery, names: Iterable[str]) -> Document:
    document: Document = {}
    for name in names:
        value = getattr(delivery, name)
        if name in _PACKED:
            document[name] = pack_bytes(database, msgspec.msgpack.encode(value), delivery.collection) if value else None
        else:
            document["_id" if name == "number" else name] = msgspec.to_builtins(value, builtin_types=(datetime,))
    if "outcome" in document:
        # Each feed's chart and state are worked out from these.
        document["outcome"] |= {"read": delivery.outcome.read, "rejected": delivery.outcome.rejected}
        document["outcome"] |= {"excerpt": True} if delivery.outcome.excerpt else {}
    return document


def _delivery(database: Database, document: Document) -> Delivery:
    packed = {name: document.pop(name, None) for name in _PACKED}
    delivery = msgspec.convert(document, Delivery, builtin_types=(datetime,))
    for name, value in packed.items():
        if value:
            setattr(delivery, name, msgspec.msgpack.decode(unpack_bytes(database, value), type=_PACKED[name]))
    return delivery


def _table(database: Database) -> Table:
    return own(database, "deliveries")
