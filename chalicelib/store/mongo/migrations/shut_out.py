"""The upgrade's first stage: format 1 is set aside, and its loaders can no longer write. Each step can be repeated.

Nothing here needs more than the role readWrite, which may not change the validator of a table that exists.
"""

import time
from datetime import datetime

from chalicelib.store.mongo.database import Database, Document, own
from chalicelib.store.mongo.leases import LOADERS, Lease
from chalicelib.store.mongo.migrations.format1 import KEPT, OVERWRITTEN, kept

_NO_DOCUMENT: Document = {"_id": {"$exists": False}}
_ONLY_NEW_ENTRIES: Document = {"body": {"$type": "object"}}


def shut_out(database: Database, lease: Lease) -> None:
    if not own(database, "collections").options().get("validator"):
        _take_over_leases(database)
        lease.check()
        _guard(database, "collections", _NO_DOCUMENT)
    # A loader that was at work stops at its next batch, but those that it has journaled are still on their way.
    while kept(database, "collections").find_one({"$expr": {"$gt": ["$quiet_from", "$$NOW"]}}, ["_id"]):
        time.sleep(0.2)
    journal = own(database, "journal")
    if not journal.options().get("validator"):
        lease.check()
        if not database.list_collection_names(filter={"name": kept(database, "journal").name}):
            journal.rename(kept(database, "journal").name)
        _guard(database, "journal", _ONLY_NEW_ENTRIES)
    _fence_deliveries(database)


def _take_over_leases(database: Database) -> None:
    """Format 1 keeps a collection's lease and its catalog in one document."""
    table = own(database, "collections")
    taken = {"epoch": {"$add": ["$epoch", 1]}, "quiet_from": "$held_until", "held_until": datetime(9999, 1, 1)}
    table.update_many({"holder": {"$ne": "upgrade"}}, [{"$set": {**taken, "holder": "upgrade"}}])
    for document in table.find():
        kept(database, "collections").replace_one({"_id": document["_id"]}, document, upsert=True)


def _guard(database: Database, name: str, validator: Document) -> None:
    """In one step, put an empty table with this validator in the place of another."""
    spare = kept(database, "spare")
    spare.drop()
    database.create_collection(spare.name, validator=validator)
    spare.rename(own(database, name).name, dropTarget=True)


def _fence_deliveries(database: Database) -> None:
    deliveries = own(database, "deliveries")
    for old in kept(database, "collections").find({}, ["epoch"]).to_list():
        own(database, LOADERS).update_one({"_id": old["_id"]}, {"$max": {"epoch": old["epoch"]}}, upsert=True)
        deliveries.update_many({"collection": old["_id"]}, {"$max": {"fence": old["epoch"]}})
    deliveries.update_many({KEPT: {"$exists": False}}, [{"$set": {KEPT: {name: f"${name}" for name in OVERWRITTEN}}}])
