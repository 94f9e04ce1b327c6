"""What only a rebuild may do, since no other loader is at work then: set stamps and times back."""

from datetime import datetime

from pymongo import ReplaceOne

from chalicelib.core.names import BOOKKEEPING, document_id
from chalicelib.merge.stored import Current
from chalicelib.store.mongo.contents.bookkeeping import bookkeeping
from chalicelib.store.mongo.contents.journal import stamp_of
from chalicelib.store.mongo.database import Database, Document, own
from chalicelib.store.mongo.shards import delete_all


def put_records_back(database: Database, collection: str, past: dict[str, Current]) -> None:
    """Each is written in its old place before it leaves the other, so this can be cut short and repeated."""
    present = {one: was for one, was in past.items() if was.record is not None}
    absent = {one: was for one, was in past.items() if was.record is None and was.stamp}
    places = [
        (database[collection], document_id(collection, ""), present),
        (own(database, "absent"), f"{collection}/", absent),
    ]
    for table, prefix, kept in places:
        if writes := [ReplaceOne({"_id": prefix + one}, _document(was), upsert=True) for one, was in kept.items()]:
            table.bulk_write(writes, ordered=False)
    for table, prefix, kept in places:
        delete_all(table, {"_id": {"$in": [prefix + one for one in past.keys() - kept.keys()]}})


def forget_turn(database: Database, turn: int) -> None:
    delete_all(own(database, "journal"), _entries_of(turn))


def date_turn(database: Database, turn: int, time: datetime) -> None:
    """Give a turn's journal entries the time at which it first ran."""
    own(database, "journal").update_many(_entries_of(turn), {"$min": {"time": time}})


def _document(current: Current) -> Document:
    return {**(current.record or {}), BOOKKEEPING: bookkeeping(current.stamp, current.claims)}


def _entries_of(turn: int) -> Document:
    return {"_id": {"$gte": stamp_of(turn), "$lt": stamp_of(turn + 1)}}
