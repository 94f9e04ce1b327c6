"""Deliveries, and the queue that they form.

A turn is a place in the queue. Turns are given out without gaps or overtaking, by a unique index. A delivery's id is
its first turn; it takes a new one for each later task, such as an undo.
"""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, field, replace
from datetime import datetime
from typing import Any, Literal

from pymongo import ReturnDocument, UpdateOne
from pymongo.errors import DuplicateKeyError

from chalicelib.core.errors import NotFound
from chalicelib.store.bucket.objects import Stored, is_tagged
from chalicelib.store.mongo.database import Database, Document, Table, now, own
from chalicelib.store.mongo.leases import Lease, LeaseLost

Status = Literal["waiting", "loading", "loaded", "held", "failed", "rejected", "undone", "void"]
"""A void delivery is a second registration of an object that had just been archived. It is never shown."""

Task = Literal["load", "roll back", "undo", "reject", "archive"]

_BRIEF = {"place": 0, "settings": 0}
_SHOWN = {"status": {"$ne": "void"}}


@dataclass(frozen=True)
class Delivery:
    number: int
    turn: int
    feed: str
    collection: str
    file: str
    received: datetime
    status: Status = "waiting"
    task: Task | None = None
    queued: datetime | None = None
    stored: Stored | None = None
    """The object that it arrived as."""
    archive: str | None = None
    """The key of its bytes once they have left landing/."""
    options: Document = field(default_factory=dict)
    """Settings given with the file, which override the feed's."""
    retry_of: str | None = None
    approved: bool = False
    settings: Document | None = None
    """The feed as it stood when loading began. Recovery must read the file the same way."""
    tries: int = 0
    try_epoch: int = 0
    interrupted: bool = False
    """Whether a loader vanished while at work on it. That loader may only be paused."""
    place: Document | None = None
    """How far loading has come."""
    outcome: Document = field(default_factory=dict)
    error: str | None = None
    finished: datetime | None = None
    loaded_turn: int | None = None
    undone: Document | None = None
    """The turn, time and counts of its undo."""

    @property
    def id(self) -> str:
        return str(self.number)


def register(database: Database, landed: str, *, untold: bool = False, **facts: Any) -> Delivery:
    """Add a delivery at the end of the queue. If one has already `landed` under that identity, give that one."""
    while True:
        turn = newest_turn(database) + 1
        delivery = Delivery(number=turn, turn=turn, received=now(), queued=now(), **facts)
        document = {
            **vars(delivery),
            "stored": delivery.stored and asdict(delivery.stored),
            "_id": turn,
            "landed": landed,
        }
        del document["number"]
        if delivery.task:
            document["queue"] = delivery.collection
        if untold:
            document["untold"] = True
        try:
            _table(database).insert_one(document)
            return delivery
        except DuplicateKeyError:
            if earlier := find_landed(database, [landed]):
                return earlier[landed]


def enqueue(database: Database, delivery: Delivery, task: Task, **values: Any) -> Delivery | None:
    """Give a finished delivery a new task at the end of the queue. None if it has changed meanwhile."""
    unchanged = {"_id": delivery.number, "turn": delivery.turn, "status": delivery.status, "task": None}
    fresh = {"task": task, "queue": delivery.collection, "queued": now(), "tries": 0, **values}
    while True:
        try:
            found = _table(database).find_one_and_update(
                unchanged, {"$set": {**fresh, "turn": newest_turn(database) + 1}}, return_document=ReturnDocument.AFTER
            )
            return None if found is None else _delivery(found)
        except DuplicateKeyError:
            continue


def save(database: Database, lease: Lease, delivery: Delivery, *, untold: bool = False, **values: Any) -> Delivery:
    """Change a delivery, unless a later holder of its collection has changed it."""
    change = {"$set": {**values, "fence": lease.epoch, **({"untold": True} if untold else {})}}
    _check_matched(_table(database).update_one(_mine(lease, delivery), change).matched_count, 1)
    return replace(delivery, **values)


def dequeue(database: Database, lease: Lease, archived: list[Delivery]) -> None:
    """Take deliveries out of the queue, and record where each has been archived."""
    writes = []
    for delivery in archived:
        reusable = delivery.stored and delivery.stored.reusable and not is_tagged(delivery.stored.key)
        ending = {"task": None, "archive": delivery.archive, "fence": lease.epoch}
        dropped = {"queue": "", **({"landed": ""} if reusable else {})}
        writes.append(UpdateOne(_mine(lease, delivery), {"$set": ending, "$unset": dropped}))
    _check_matched(_table(database).bulk_write(writes).matched_count, len(writes))


def _mine(lease: Lease, delivery: Delivery) -> Document:
    return {"_id": delivery.number, "turn": delivery.turn, "fence": {"$not": {"$gt": lease.epoch}}}


def _check_matched(matched: int, wanted: int) -> None:
    if matched < wanted:
        raise LeaseLost


def first_in_queue(database: Database, collection: str, most: int = 1) -> list[Delivery]:
    return list(map(_delivery, _table(database).find({"queue": collection}, sort=[("turn", 1)], limit=most)))


def queued(database: Database) -> list[Delivery]:
    return sorted(select(database, {"queue": {"$exists": True}}), key=lambda delivery: delivery.turn)


def get(database: Database, delivery_id: str) -> Delivery:
    number = int(delivery_id) if delivery_id.isascii() and delivery_id.isdigit() and len(delivery_id) < 18 else 0
    found = _table(database).find_one({"_id": number, **_SHOWN})
    if found is None:
        raise NotFound(f'There is no delivery "{delivery_id}".')
    return _delivery(found)


def get_many(database: Database, numbers: Iterable[int]) -> dict[int, Delivery]:
    return {delivery.number: delivery for delivery in select(database, {"_id": {"$in": list(numbers)}})}


def find_landed(database: Database, identities: list[str]) -> dict[str, Delivery]:
    found = _table(database).find({"landed": {"$in": identities}}, _BRIEF)
    return {document["landed"]: _delivery(document) for document in found}


def select(database: Database, where: Document, limit: int = 0, newest_by: str = "_id") -> list[Delivery]:
    """Newest first, without the bulky parts that only a loader needs."""
    found = _table(database).find({**_SHOWN, **where}, _BRIEF, sort=[(newest_by, -1)], limit=limit)
    return [_delivery(document) for document in found]


def latest_by_feed(database: Database, feeds: list[str]) -> dict[str, Delivery]:
    # In this form MongoDB jumps through the index from feed to feed.
    newest: list[Document] = [
        {"$match": {"feed": {"$in": feeds}}},
        {"$sort": {"feed": -1, "_id": -1}},
        {"$group": {"_id": "$feed", "number": {"$first": "$_id"}}},
    ]
    numbers = [found["number"] for found in _table(database).aggregate(newest)] if feeds else []
    return {delivery.feed: delivery for delivery in get_many(database, numbers).values()} if numbers else {}


def clear_flag(database: Database, delivery: Delivery, flag: Literal["untold", "interrupted"]) -> None:
    _table(database).update_one({"_id": delivery.number, "turn": delivery.turn}, {"$unset": {flag: ""}})


def rows_by_day(database: Database, feeds: list[str], since: datetime) -> dict[tuple[str, str], int]:
    """The rows loaded, by feed and ISO date."""
    day = {"$dateToString": {"date": "$received", "format": "%Y-%m-%d"}}
    pipeline: list[Document] = [
        {"$match": {"feed": {"$in": feeds}, "received": {"$gte": since}, "status": "loaded"}},
        {"$group": {"_id": ["$feed", day], "rows": {"$sum": "$outcome.read"}}},
    ]
    return {(found["_id"][0], found["_id"][1]): found["rows"] for found in _table(database).aggregate(pipeline)}


def newest_turn(database: Database) -> int:
    last = _table(database).find_one({}, ["turn"], sort=[("turn", -1)])
    return 0 if last is None else int(last["turn"])


def _table(database: Database) -> Table:
    return own(database, "deliveries")


def _delivery(document: Document) -> Delivery:
    values = {name: document[name] for name in Delivery.__dataclass_fields__ if name in document}
    return Delivery(**{**values, "stored": values["stored"] and Stored(**values["stored"])}, number=document["_id"])
