"""Writing deliveries as they join the queue, advance and leave it.

A turn is a place in the queue. Turns are given out without gaps or overtaking, by a unique index. A delivery's id is
its first turn; it takes a new one for each later task, such as an undo.
"""

from contextlib import suppress
from typing import Literal, NamedTuple

import msgspec
from pymongo import UpdateOne
from pymongo.errors import DuplicateKeyError

from chalicelib.store.bucket.objects import is_tagged
from chalicelib.store.delivery import Delivery
from chalicelib.store.mongo.arrivals.deliveries import find_landed, first_in_queue, newest_turn
from chalicelib.store.mongo.arrivals.delivery_documents import deliveries_table, encode
from chalicelib.store.mongo.database import Database, Document
from chalicelib.store.mongo.leases import Lease, LeaseLost
from chalicelib.store.mongo.outbox import Event


def register(database: Database, landed: str, delivery: Delivery) -> Delivery:
    """Number a delivery, at the end of the queue. If one has already `landed` under that identity, give that one."""
    while True:
        delivery.number = delivery.turn = newest_turn(database) + 1
        document = {**encode(database, delivery, Delivery.__struct_fields__), "landed": landed}
        try:
            deliveries_table(database).insert_one(document | ({"queue": delivery.collection} if delivery.task else {}))
            note_retry(database, delivery)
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
            return bool(deliveries_table(database).update_one(unchanged, {"$set": values}).matched_count)
        except DuplicateKeyError:
            continue


class Save(NamedTuple):
    """One step of a delivery, ready to be sent. Sending it twice does no harm."""

    turn: int
    where: Document
    change: Document


def prepare_save(
    database: Database,
    lease: Lease,
    before: Delivery,
    after: Delivery,
    event: Event | None = None,
    begins: bool = False,
) -> Save:
    """Of what has changed. It fails if a later holder of its collection has changed the delivery."""
    change: Document = {"$set": {**_changes(database, before, after), "fence": lease.epoch}}
    if event:
        change["$addToSet"] = {"events": msgspec.structs.asdict(event)}
    if begins:
        # The cluster's clock ticks for this, after all earlier writes and before this one. See deliveries.Running.
        change["$currentDate"] = {"began": {"$type": "timestamp"}}
    return Save(after.turn, _mine(lease, after), change)


def send(database: Database, saves: list[Save]) -> None:
    """In order, and with one wait for the disk."""
    table = deliveries_table(database)
    if len(saves) == 1:
        matched = table.update_one(saves[0].where, saves[0].change).matched_count
    else:
        matched = table.bulk_write([UpdateOne(one.where, one.change) for one in saves]).matched_count
    _check_matched(matched, len(saves))


def save(database: Database, lease: Lease, before: Delivery, after: Delivery) -> None:
    send(database, [prepare_save(database, lease, before, after)])


def dequeue(database: Database, lease: Lease, archived: list[Delivery]) -> None:
    """Take deliveries out of the queue, and record where each has been archived."""
    writes = []
    for delivery in archived:
        ending = {"task": None, "archive": delivery.archive, "fence": lease.epoch}
        dropped = {"queue": "", **({"landed": ""} if frees_identity(delivery) else {})}
        writes.append(UpdateOne(_mine(lease, delivery), {"$set": ending, "$unset": dropped}))
    _check_matched(deliveries_table(database).bulk_write(writes).matched_count, len(writes))


def clear_flag(database: Database, delivery: Delivery, flag: Literal["untold", "interrupted"]) -> None:
    deliveries_table(database).update_one({"_id": delivery.number, "turn": delivery.turn}, {"$unset": {flag: ""}})


def dismiss(database: Database, numbers: list[int]) -> None:
    deliveries_table(database).update_many({"_id": {"$in": numbers}}, {"$set": {"dismissed": True}})


def add_ended(database: Database, delivery: Delivery) -> None:
    """Add one that never goes through the queue, unless its number is taken."""
    with suppress(DuplicateKeyError):
        deliveries_table(database).insert_one(encode(database, delivery, Delivery.__struct_fields__))


def queue_those_that_overtook(database: Database, collection: str) -> None:
    """In format 1 a file that could not be fetched ended at once, but the ledger takes turns in order."""
    for first in first_in_queue(database, collection):
        later = {"collection": collection, "turn": {"$gt": first.turn}, "task": None}
        deliveries_table(database).update_many(later, {"$set": {"task": "archive", "queue": collection}})


def note_retry(database: Database, delivery: Delivery) -> None:
    if delivery.retry_of:
        deliveries_table(database).update_one({"_id": int(delivery.retry_of)}, {"$set": {"retried_as": delivery.id}})


def _mine(lease: Lease, delivery: Delivery) -> Document:
    return {"_id": delivery.number, "turn": delivery.turn, **unfenced(lease)}


def unfenced(lease: Lease) -> Document:
    return {"fence": {"$not": {"$gt": lease.epoch}}}


def frees_identity(delivery: Delivery) -> bool:
    """Whether another object may come under the same key and version, once this one is archived."""
    return bool(delivery.stored and delivery.stored.reusable and not is_tagged(delivery.stored.key))


def _check_matched(matched: int, wanted: int) -> None:
    if matched < wanted:
        raise LeaseLost


def _changes(database: Database, before: Delivery, after: Delivery) -> Document:
    changed = [name for name in Delivery.__struct_fields__ if getattr(after, name) is not getattr(before, name)]
    return encode(database, after, changed)
