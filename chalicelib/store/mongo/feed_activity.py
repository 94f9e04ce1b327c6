"""What feeds have delivered lately, and since when a first delivery is expected."""

from collections.abc import Sequence
from datetime import datetime

from pymongo import ReturnDocument

from chalicelib.store.mongo.database import Database, Document, now, own


def daily_rows(
    database: Database, feeds: list[str], collections: Sequence[str], since: datetime
) -> dict[tuple[str, str], int]:
    """The rows loaded into `collections`, or with none into any, by feed and ISO date."""
    loaded: Document = {"feed": {"$in": feeds}, "received": {"$gte": since}, "status": "loaded"}
    if collections:
        loaded["collection"] = {"$in": collections}
    day = {"$dateToString": {"date": "$received", "format": "%Y-%m-%d"}}
    totals = {"_id": ["$feed", day], "rows": {"$sum": "$outcome.read"}}
    found = own(database, "deliveries").aggregate([{"$match": loaded}, {"$group": totals}])
    return {tuple(total["_id"]): total["rows"] for total in found}


def first_expected(database: Database, feed: str) -> datetime:
    """A partner that has never delivered is counted as silent from when feeddock first looked."""
    found = own(database, "expected").find_one_and_update(
        {"_id": feed}, {"$setOnInsert": {"since": now()}}, upsert=True, return_document=ReturnDocument.AFTER
    )
    return found["since"] if found else now()
