"""Writes that carry a stamp, and leave alone any document that this stamp or a later one has reached.

Each gives MongoDB's reason if it refuses a document, and still writes the others.
"""

from collections.abc import Callable, Iterator
from functools import partial

import bson
from bson.raw_bson import RawBSONDocument
from pymongo import ReplaceOne, UpdateMany
from pymongo.errors import BulkWriteError, DocumentTooLarge

from chalicelib.core.errors import BadFile
from chalicelib.core.limits import BATCH_BYTES
from chalicelib.core.model import Record
from chalicelib.core.names import BOOKKEEPING
from chalicelib.store.mongo.contents.bookkeeping import not_reached_by, with_same_values
from chalicelib.store.mongo.database import Document, MongoCollection
from chalicelib.store.mongo.failures import across_elections
from chalicelib.store.mongo.shards import delete_all, passed_over

_GROUP_RECORDS = 100
_DUPLICATE_KEY = 11000
# Too large, too deep, against the collection's validator, not fit for one of its indexes, or written to a view.
_RECORD_FAULTS = {_DUPLICATE_KEY, 2, 15, 121, 166, 171, 10334, 17280, 17419, 17420, 16755}


class RefusedRecord(BadFile):
    """MongoDB will not store a record, as when a unique index of the user's own forbids it."""


def raise_refusal(reasons: list[str | None]) -> None:
    if reason := next(filter(None, reasons), None):
        raise RefusedRecord(reason)


def put(table: MongoCollection, documents: list[Record], stamp: int) -> str | None:
    """Insert documents, each in the place of any older one with its `_id`."""
    if not documents:
        return None
    taken, reason = _attempt(partial(table.insert_many, documents, ordered=False))
    again = [ReplaceOne({"_id": documents[at]["_id"], **not_reached_by(stamp)}, documents[at]) for at in taken]
    return (_attempt(partial(table.bulk_write, again, ordered=False))[1] if again else None) or reason


def update(
    table: MongoCollection, updates: dict[frozenset[str] | None, dict[str, Record]], stamp: int, together: bool
) -> str | None:
    """`updates` has the new values by `_id`, under the keys that those documents lose; under None, only claims."""
    ids = [name for values in updates.values() for name in values]
    if not ids:
        return None
    writes = [
        _update(group, dropped, stamp)
        for dropped, values in updates.items()
        for group in _groups(values, _GROUP_RECORDS if together else 1)
    ]
    reason = _attempt(partial(across_elections, partial(table.bulk_write, writes, ordered=False)))[1]
    if reason or not together:
        return reason
    # A statement for one record goes to one shard, and follows its chunk if that moves.
    left = set(passed_over(table, _due(ids, stamp)))
    rest = {dropped: {name: values[name] for name in left & values.keys()} for dropped, values in updates.items()}
    return update(table, {dropped: values for dropped, values in rest.items() if values}, stamp, together=False)


def delete(table: MongoCollection, ids: list[str], stamp: int) -> None:
    if ids:
        delete_all(table, _due(ids, stamp))


def _due(ids: list[str], stamp: int) -> Document:
    return {"_id": {"$in": ids}, **not_reached_by(stamp)}


def _groups(values: dict[str, Record], most: int) -> Iterator[dict[str, RawBSONDocument]]:
    group: dict[str, RawBSONDocument] = {}
    size = 0
    for name, new in values.items():
        encoded = bson.encode(new)
        if group and (len(group) == most or size + len(encoded) > BATCH_BYTES):
            yield group
            group, size = {}, 0
        group[name] = RawBSONDocument(encoded)
        size += len(encoded)
    yield group


def _update(new: dict[str, RawBSONDocument], dropped: frozenset[str] | None, stamp: int) -> UpdateMany:
    """One statement in which each record looks up its own new values.

    MongoDB plans each fenced statement anew, so a statement for each record would take three times as long.
    """
    place = {"$indexOfArray": [{"$literal": list(new)}, "$_id"]}
    values = {"$arrayElemAt": [{"$literal": list(new.values())}, place]}
    merge: Document = {"$replaceWith": {"$mergeObjects": ["$$ROOT", values]}}
    if dropped is None:
        merge = {"$set": {BOOKKEEPING: with_same_values({"$getField": {"field": BOOKKEEPING, "input": values}})}}
    return UpdateMany(_due(list(new), stamp), [merge, {"$unset": list(dropped)}] if dropped else [merge])


def _attempt(write: Callable[[], object]) -> tuple[list[int], str | None]:
    """The places of the documents whose `_id` is taken, and why any other was refused."""
    try:
        write()
    except DocumentTooLarge:
        return [], "A record, with what each feed says of it, is larger than MongoDB's 16 MB."
    except BulkWriteError as error:
        faults = error.details["writeErrors"]
        if error.details["writeConcernErrors"] or any(fault["code"] not in _RECORD_FAULTS for fault in faults):
            raise
        refused = [fault for fault in faults if not _is_taken(fault)]
        reason = f"MongoDB refused a record: {refused[0]['errmsg'][:300]}." if refused else None
        return [fault["index"] for fault in faults if _is_taken(fault)], reason
    return [], None


def _is_taken(fault: Document) -> bool:
    return bool(fault["code"] == _DUPLICATE_KEY and " index: _id_ " in fault["errmsg"])
