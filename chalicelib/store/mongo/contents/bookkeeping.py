"""What a stored record holds under its reserved key: a bare stamp, or its claims and its stamp.

Once only its claims have changed, it also holds the stamp of the last change to its values, and so is never bare.
"""

from typing import Any

from bson import Int64

from chalicelib.core.model import Record
from chalicelib.core.names import BOOKKEEPING, EARLIER
from chalicelib.merge.stored import FEED, OTHER_VALUES, UNCLAIMED, Current, Packed
from chalicelib.store.mongo.database import Document

_CLAIMS, _STAMP, _VALUES_STAMP = "c", "s", "u"

CLAIMS_PATH = f"{BOOKKEEPING}.{_CLAIMS}"
FEEDS_PATH = f"{BOOKKEEPING}.{_CLAIMS}.{FEED}"
CONTESTED: Document = {f"{BOOKKEEPING}.{_CLAIMS}.1": {"$exists": True}}
DISPUTED: Document = {**CONTESTED, f"{BOOKKEEPING}.{_CLAIMS}.{OTHER_VALUES}": {"$exists": True}}
VALUES_STAMP: Document = {"$ifNull": [f"${BOOKKEEPING}.{_VALUES_STAMP}", f"${BOOKKEEPING}.{_STAMP}", f"${BOOKKEEPING}"]}
"""An expression for the stamp that last changed a record's values."""


def bookkeeping(stamp: int, claims: Packed) -> Any:
    return Int64(stamp) if claims is None else {_CLAIMS: claims, _STAMP: Int64(stamp)}


def with_same_values(new: Document) -> Document:
    """An expression for a record's bookkeeping where only its claims change. `new` gives what `bookkeeping` made."""
    spelled_out = {"$cond": [{"$isNumber": "$$new"}, {_CLAIMS: None, _STAMP: "$$new"}, "$$new"]}
    return {"$let": {"vars": {"new": new}, "in": {"$mergeObjects": [spelled_out, {_VALUES_STAMP: VALUES_STAMP}]}}}


def current_of(document: Record, absent: bool) -> Current:
    """For a document without its `_id`."""
    kept = document.pop(BOOKKEEPING, None)
    record = None if absent else document
    if isinstance(kept, dict):
        return Current(kept[_STAMP], record, kept[_CLAIMS])
    return Current(0, record, UNCLAIMED) if kept is None else Current(kept, record, None)


def stamp_is(condition: Document) -> Document:
    return {"$or": [{BOOKKEEPING: condition}, {f"{BOOKKEEPING}.{_STAMP}": condition}]}


def not_reached_by(stamp: int) -> Document:
    """Matches the records that neither this entry nor a later one has changed."""
    return {path: {"$not": {"$gte": stamp}} for path in (BOOKKEEPING, f"{BOOKKEEPING}.{_STAMP}")}


def claimed_by(feed: str, first_feed: str | None) -> Document:
    ways: list[Document] = [{FEEDS_PATH: feed}]
    if feed == first_feed:
        ways += [{BOOKKEEPING: {"$type": "number"}}, {f"{BOOKKEEPING}.{_CLAIMS}": {"$type": "null"}}]
    if feed == EARLIER:
        ways.append({BOOKKEEPING: {"$exists": False}})
    return {"$or": ways}
