"""Going through all of a collection's records, a few at a time."""

from typing import Any

from chalicelib.core.names import document_id
from chalicelib.store.mongo.contents.bookkeeping import stamp_is
from chalicelib.store.mongo.database import Database, Document, own


def keys_after(database: Database, collection: str, after: list[Any], most: int, removed_from: int | None) -> list[Any]:
    """The next values of `_id`, which is of any type in a document that was there before the first load.

    `after` is empty or has the last. They include those of records that were removed at the stamp `removed_from` on.
    """
    later = [{"$match": {"$expr": {"$gt": ["$_id", {"$literal": key}]}}} for key in after]
    first: list[Document] = [{"$sort": {"_id": 1}}, {"$limit": most}, {"$project": {"_id": 1}}]
    pipeline = [*later, *first]
    if removed_from is not None:
        prefix = f"{collection}/"
        record_id = {"$substrCP": ["$_id", len(prefix), {"$strLenCP": "$_id"}]}
        removed: list[Document] = [
            {"$match": {"_id": {"$gt": prefix, "$lt": f"{collection}0"}, **stamp_is({"$gte": removed_from})}},
            {"$project": {"_id": {"$concat": [document_id(collection, ""), record_id]}}},
        ]
        union = {"coll": own(database, "absent").name, "pipeline": [*removed, *later]}
        pipeline += [{"$unionWith": union}, *first]
    return [found["_id"] for found in database[collection].aggregate(pipeline, batchSize=most + 1)]


def documents_with(database: Database, collection: str, keys: list[Any]) -> list[Document]:
    return database[collection].find({"_id": {"$in": keys}}).to_list() if keys else []
