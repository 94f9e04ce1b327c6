"""What feeds have delivered lately, and since when a first delivery is expected."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from pymongo import ReturnDocument

from chalicelib.core.deadline import Deadline
from chalicelib.core.names import BOOKKEEPING
from chalicelib.merge.stored import FEED, OTHER_VALUES, SHOWN_KEYS
from chalicelib.store.mongo.answers.pipelines import batches
from chalicelib.store.mongo.contents.bookkeeping import CLAIMS_PATH, claimed_by
from chalicelib.store.mongo.database import Database, Document, now, own


@dataclass
class Claimed:
    """How many records a feed claims, and in how many it gives each key."""

    records: int = 0
    keys: Counter[str] = field(default_factory=Counter)

    def add(self, keys: set[str], records: int) -> None:
        self.records += records
        self.keys.update(dict.fromkeys(keys, records))


def claimed_fields(
    database: Database, collection: str, first_feed: str, feed: str | None, deadline: Deadline
) -> Iterator[tuple[str, set[str], int]]:
    """A feed, some keys, and how many records it gives just those for. With no `feed`, all feeds in the same scan."""
    pairs = {"$objectToArray": {"$ifNull": [f"$$claim.{OTHER_VALUES}", {}]}}
    outranked = {"$filter": {"input": pairs, "cond": {"$ne": ["$$this.v", None]}}}
    shown = {"$ifNull": [f"$$claim.{SHOWN_KEYS}", _keys({"$objectToArray": "$$ROOT"})]}
    claims = {"$ifNull": [f"${CLAIMS_PATH}", [{FEED: {"$literal": first_feed}}]]}
    said = {"feed": f"$$claim.{FEED}", "keys": {"$concatArrays": [shown, _keys(outranked)]}}
    pipeline: list[Document] = [
        {"$match": claimed_by(feed, first_feed) if feed else {BOOKKEEPING: {"$exists": True}}},
        {"$group": {"_id": {"$map": {"input": claims, "as": "claim", "in": said}}, "records": {"$sum": 1}}},
    ]
    for shape in (one for batch in batches(database[collection], pipeline, deadline) for one in batch):
        for name in {claim["feed"] for claim in shape["_id"]}:
            keys = {key for claim in shape["_id"] if claim["feed"] == name for key in claim["keys"]}
            yield name, keys - {"_id", BOOKKEEPING}, shape["records"]


def _keys(pairs: Document) -> Document:
    return {"$map": {"input": pairs, "in": "$$this.k"}}


def feeds_that_delivered(database: Database) -> list[str]:
    """From the index, in one step for each feed."""
    return list(filter(None, own(database, "deliveries").distinct("feed")))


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
