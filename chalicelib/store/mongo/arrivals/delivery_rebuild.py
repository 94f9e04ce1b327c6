"""What a rebuild reads and writes of deliveries."""

from pymongo.errors import DuplicateKeyError

from chalicelib.store.delivery import Delivery
from chalicelib.store.mongo.arrivals.delivery_documents import BRIEF, deliveries_table, encode, find_deliveries
from chalicelib.store.mongo.arrivals.delivery_queue import frees_identity, note_retry, unfenced
from chalicelib.store.mongo.database import Database, now
from chalicelib.store.mongo.leases import Lease, LeaseLost


def put_back(database: Database, lease: Lease, delivery: Delivery, landed: str | None) -> None:
    """Write a whole delivery under the number and turn that it had. Only a rebuild does."""
    document = {**encode(database, delivery, Delivery.__struct_fields__), "fence": lease.epoch, "rebuilt": now()}
    document |= {"queue": delivery.collection} if delivery.task else {}
    document |= {"landed": landed} if landed and not frees_identity(delivery) else {}
    if delivery.turn == delivery.number:
        note_retry(database, delivery)
    try:
        deliveries_table(database).replace_one({"_id": delivery.number, **unfenced(lease)}, document, upsert=True)
    except DuplicateKeyError:
        raise LeaseLost from None


def take_different(database: Database) -> list[Delivery]:
    """Those that a rebuild has found to differ. Each is given once."""
    different = list(find_deliveries(database, {"difference": {"$ne": None}}, BRIEF, ("_id", 1)))
    deliveries_table(database).update_many(
        {"_id": {"$in": [one.number for one in different]}}, {"$unset": {"difference": ""}}
    )
    return different


def unfinished_among(database: Database, ended: dict[str, int]) -> int | None:
    """A delivery that has yet to end, though `ended` gives its turn or a later one for its collection."""
    queued = {"queue": {"$in": list(ended)}, "turn": {"$lte": max(ended.values())}}
    where = {**queued, "$or": [{"task": {"$ne": "archive"}}, {"redo": {"$ne": None}}]}
    found = deliveries_table(database).find(where, ["queue", "turn"])
    return min((one["_id"] for one in found if one["turn"] <= ended[one["queue"]]), default=None)


def numbers(database: Database) -> set[int]:
    return {found["_id"] for found in deliveries_table(database).find({}, ["_id"])}
