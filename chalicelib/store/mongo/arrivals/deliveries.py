"""Looking up deliveries."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from itertools import chain
from typing import Literal, NamedTuple

from chalicelib.core.errors import NotFound
from chalicelib.store.bucket.objects import Stored
from chalicelib.store.delivery import Delivery
from chalicelib.store.mongo.arrivals.delivery_documents import BRIEF, decode, deliveries_table, find_deliveries
from chalicelib.store.mongo.database import IDS_A_QUERY, Database, Document, cluster_time

_ONCE_LOADED = {"status": {"$in": ["loaded", "undone"]}}
_BY_ARRIVAL = [("feed", 1), ("received", 1)]
_SHOWN = {"status": {"$ne": "void"}}
_SENT = {"retry_of": None, "request": None}
_NO_EXCERPT = {"outcome.excerpt": {"$ne": True}}


class Running(NamedTuple):
    """A turn that may have written some of its records."""

    turn: int
    began: str | None
    """A cluster time from just before it, at which answers are read meanwhile."""


def last_ended_turn(database: Database, collection: str) -> int:
    """Up to this turn, all of the collection's have left the queue."""
    if waiting := first_in_queue(database, collection):
        return waiting[0].turn - 1
    return max(
        (one.turn for one in find_deliveries(database, {"collection": collection}, BRIEF, ("turn", -1), 1)), default=0
    )


def whole(database: Database, numbers: Iterable[int]) -> dict[int, Delivery]:
    """With all their parts, and void ones too."""
    return {one.number: one for one in find_deliveries(database, {"_id": {"$in": list(numbers)}}, None)}


def all_in(database: Database, collection: str) -> Iterator[Delivery]:
    return find_deliveries(database, {"collection": collection})


def identities(database: Database, numbers: list[int]) -> dict[int, str]:
    found = deliveries_table(database).find({"_id": {"$in": numbers}}, ["landed"])
    return {one["_id"]: one["landed"] for one in found if "landed" in one}


def newest_turn(database: Database) -> int:
    last = deliveries_table(database).find_one({}, ["turn"], sort=[("turn", -1)])
    return 0 if last is None else int(last["turn"])


def first_in_queue(database: Database, collection: str, most: int = 1) -> list[Delivery]:
    return list(find_deliveries(database, {"queue": collection}, None, ("turn", 1), most))


def running(database: Database, collection: str) -> Running | None:
    where = {"queue": collection, "task": {"$in": ["load", "undo", "roll back"]}}
    first = deliveries_table(database).find_one(where, ["turn", "began", "ranking"], sort=[("turn", 1)])
    if first is None or first.get("ranking") is None:
        return None
    return Running(first["turn"], cluster_time(first["began"]) if first.get("began") else None)


def last_turn_by(database: Database, collection: str, time: datetime) -> int:
    """The collection's last load or undo that had ended by then."""
    loaded = {"collection": collection, **_ONCE_LOADED, "finished": {"$lte": time}}
    found = deliveries_table(database).find_one(loaded, ["loaded_turn"], sort=[("loaded_turn", -1)])
    turn: int = found["loaded_turn"] if found else 0
    undone = find_deliveries(database, {"status": "undone", "collection": collection, "turn": {"$gt": turn}})
    return max([turn, *(one.turn for one in undone if one.time_of_undo <= time)])


def once_loaded(database: Database, collection: str, after: int = 0, most: int = 0) -> Iterator[Delivery]:
    """Those that were loaded after this turn, even if they were then undone, in order and with their readings."""
    where = {"collection": collection, **_ONCE_LOADED, "loaded_turn": {"$gt": after}}
    return find_deliveries(database, where, {"outcome": 0}, ("loaded_turn", 1), most)


def last_rebuilt(database: Database) -> datetime | None:
    """When a rebuild last put a delivery back."""
    found = deliveries_table(database).find_one({"rebuilt": {"$exists": True}}, ["rebuilt"], sort=[("rebuilt", -1)])
    return found["rebuilt"] if found else None


def queued(database: Database) -> list[Delivery]:
    return sorted(find_deliveries(database, {"queue": {"$exists": True}, **_SHOWN}), key=lambda delivery: delivery.turn)


def get(database: Database, delivery_id: str) -> Delivery:
    number = int(delivery_id) if delivery_id.isascii() and delivery_id.isdigit() and len(delivery_id) < 18 else 0
    for delivery in find_deliveries(database, {"_id": number, **_SHOWN}, None):
        return delivery
    raise NotFound(f'There is no delivery "{delivery_id}".')


def get_many(database: Database, numbers: Iterable[int]) -> dict[int, Delivery]:
    return {one.number: one for one in find_deliveries(database, {"_id": {"$in": list(numbers)}, **_SHOWN})}


def find_landed(database: Database, identities: list[str]) -> dict[str, Delivery]:
    some = (identities[start : start + IDS_A_QUERY] for start in range(0, len(identities), IDS_A_QUERY))
    found = chain.from_iterable(deliveries_table(database).find({"landed": {"$in": each}}, BRIEF) for each in some)
    return {document["landed"]: decode(database, document) for document in found}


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
    return list(find_deliveries(database, where, BRIEF, ("_id", -1), limit))


def files_since(database: Database, feed: str, start: datetime, collections: Sequence[str]) -> list[Delivery]:
    """Oldest first, and with no `collections` in any."""
    where = {**_files_of(feed, collections), "received": {"$gte": start}}
    return list(find_deliveries(database, where, BRIEF, ("received", 1), index=_BY_ARRIVAL))


def last_sent_before(database: Database, feed: str, start: datetime, collections: Sequence[str]) -> Delivery | None:
    where = {**_files_of(feed, collections), **_SENT, "received": {"$lt": start}}
    return next(find_deliveries(database, where, BRIEF, ("received", -1), 1, _BY_ARRIVAL), None)


def _files_of(feed: str, collections: Sequence[str]) -> Document:
    return {"feed": feed, "request": None, **_SHOWN, **({"collection": {"$in": collections}} if collections else {})}


def flagged(database: Database, flag: Literal["untold", "interrupted"]) -> list[Delivery]:
    return sorted(find_deliveries(database, {flag: True, "redo": None, **_SHOWN}), key=lambda delivery: delivery.number)


def troubled(database: Database, feeds: list[str]) -> list[Delivery]:
    """Those that failed, wholly or in part, or had every row rejected, unless retried or dismissed. Newest first."""
    all_rejected = {"outcome.rejected": {"$gt": 0}, "$expr": {"$eq": ["$outcome.rejected", "$outcome.read"]}}
    where: Document = {"feed": {"$in": feeds}, "status": {"$in": ["failed", "loaded"]}, "retried_as": None}
    where |= {"dismissed": {"$ne": True}, "$or": [{"error": {"$type": "string"}}, all_rejected]}
    return list(find_deliveries(database, where, BRIEF, ("_id", -1), index=[("feed", 1)]))


def last_whole(database: Database, feed: str, file: str | None = None) -> Delivery | None:
    """The partner's latest file, of this name if one is given, that was loaded with no error and no row rejected."""
    whole = {"status": "loaded", "error": None, "outcome.read": {"$gt": 0}, "outcome.rejected": 0, **_NO_EXCERPT}
    where = {"feed": feed, **_SENT, **whole, **({"file": file} if file else {})}
    return next(find_deliveries(database, where, BRIEF, ("_id", -1), 1), None)


def standing(database: Database, collection: str, start: int = 0, feed: str | None = None) -> Iterator[Delivery]:
    """The loaded deliveries from the turn `start` on, with their readings, in order and one at a time."""
    where = {"collection": collection, "status": "loaded", **({"feed": feed} if feed else {})}
    while page := list(
        find_deliveries(database, {**where, "loaded_turn": {"$gte": start}}, {"outcome": 0}, ("loaded_turn", 1), 8)
    ):
        yield from page
        start = (page[-1].loaded_turn or 0) + 1


def standing_replays(database: Database, collection: str, start: int) -> list[Delivery]:
    where = {"collection": collection, "loaded_turn": {"$gte": start}, "status": "loaded", "request.type": "Replay"}
    return list(find_deliveries(database, where, None, ("loaded_turn", 1)))


def rewrites(database: Database, collection: str, after: int) -> list[tuple[int, int]]:
    """Of each undo and replay since the turn `after`: the turn that it reached back to, and its own."""
    where = {"collection": collection, "turn": {"$gt": after}, "rewrites.0": {"$exists": True}}
    return [tuple(span) for found in deliveries_table(database).find(where, ["rewrites"]) for span in found["rewrites"]]


def latest_in(database: Database, collection: str) -> Delivery | None:
    """The one that has the collection's latest turn."""
    return next(find_deliveries(database, {"collection": collection, **_SHOWN}, None, ("turn", -1), 1), None)


def latest_file(database: Database, collection: str, feed: str) -> Delivery | None:
    """The feed's file that was loaded last, with its reading."""
    where = {"collection": collection, "feed": feed, "status": "loaded", "request": None, **_NO_EXCERPT}
    return next(find_deliveries(database, where, None, ("loaded_turn", -1), 1), None)


def has_feed_besides(database: Database, collection: str, feeds: list[str]) -> bool:
    return (
        deliveries_table(database).find_one({"collection": collection, "feed": {"$nin": feeds}, **_SHOWN}, ["_id"])
        is not None
    )


def came_before(database: Database, delivery: Delivery, stored: Stored) -> bool:
    """Whether an earlier delivery arrived as this very object."""
    same = {"feed": delivery.feed, "stored.key": stored.key, "stored.version": stored.version}
    return deliveries_table(database).find_one({**same, **_SHOWN, "_id": {"$lt": delivery.number}}, ["_id"]) is not None


def collections(database: Database) -> list[str]:
    return list(deliveries_table(database).distinct("collection"))


def expired_among(database: Database, turns: list[int], collection: str, cutoff: datetime) -> list[int]:
    """The turns of the collection's deliveries that ended before `cutoff`, and that no longer wait for anyone."""
    ended = {"collection": collection, "finished": {"$lt": cutoff}, "status": {"$ne": "held"}, "task": None}
    named = [{"_id": {"$in": turns}}, {"loaded_turn": {"$in": turns}}]
    found = deliveries_table(database).find({**ended, "$or": named}, ["loaded_turn"])
    return [turn for document in found for turn in document.values() if turn]


def latest_by_feed(database: Database, feeds: list[str]) -> dict[str, Delivery]:
    """The last file that each partner sent. A retry or a replay is no sign of life."""
    # In this form MongoDB jumps through the index from feed to feed.
    newest: list[Document] = [
        {"$match": {"feed": {"$in": feeds}}},
        {"$sort": {"feed": -1, "_id": -1}},
        {"$group": {"_id": "$feed", "number": {"$first": "$_id"}}},
    ]
    numbers = [found["number"] for found in deliveries_table(database).aggregate(newest)] if feeds else []
    latest = {}
    for last in get_many(database, numbers).values() if numbers else ():
        earlier = {"feed": last.feed, **_SENT}
        for sent in (
            find_deliveries(database, earlier, BRIEF, ("_id", -1), 1) if last.retry_of or last.request else [last]
        ):
            latest[sent.feed] = sent
    return latest
