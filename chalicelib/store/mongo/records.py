"""Reading and writing a collection's records. Every write follows a journal entry and can be repeated."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

import bson
from bson.raw_bson import DEFAULT_RAW_BSON_OPTIONS, RawBSONDocument
from pymongo import DeleteMany, UpdateMany
from pymongo.errors import BulkWriteError, DocumentTooLarge

from chalicelib.core.errors import BadFile
from chalicelib.core.limits import BATCH_BYTES
from chalicelib.core.model import Record
from chalicelib.core.names import STAMP, document_id
from chalicelib.store.mongo.database import Database, Document, own
from chalicelib.store.mongo.failures import across_elections
from chalicelib.store.mongo.journal import INSERTED, Entry
from chalicelib.store.mongo.sameness import Held, split_off_same

_GROUP_RECORDS = 100
_DUPLICATE_KEY = 11000
# Too large, too deep, against the collection's validator, not fit for one of its indexes, or written to a view.
_RECORD_FAULTS = {_DUPLICATE_KEY, 2, 15, 121, 166, 171, 10334, 17280, 17419, 17420, 16755}


def fetch(
    database: Database,
    collection: str,
    ids: list[str],
    keys: list[str] | None = None,
    sent: dict[str, Record] | None = None,
) -> Held:
    """The stored records with these IDs; with `keys`, only those fields. One that `sent` repeats is that very dict."""
    prefix = document_id(collection, "")
    wanted = {"_id": {"$in": [prefix + record_id for record_id in ids]}}
    table = database[collection].with_options(DEFAULT_RAW_BSON_OPTIONS)
    found = table.find(wanted, keys and [*keys, STAMP], batch_size=len(ids) + 1).to_list()
    stored = [bytes(document.raw) for document in found]
    held, stored = split_off_same(stored, prefix, sent) if sent and stored else ({}, stored)
    for record in bson.decode_all(b"".join(stored), database.codec_options):
        record_id = record.pop("_id")[len(prefix) :]
        held[record_id] = record.pop(STAMP, 0), record
    return held


def insert(database: Database, entry: Entry, records: list[Record]) -> None:
    """Insert the entry's new records, given all of its records in order. The ones already there stay as they are."""
    prefix, stamp = document_id(entry.collection, ""), entry.stamp
    documents = []
    for record_id, sent, record in zip(entry.body.ids, entry.body.sent, records, strict=True):
        if sent == INSERTED:
            record["_id"], record[STAMP] = prefix + record_id, stamp
            documents.append(record)
    if documents:
        with _refusals():
            database[entry.collection].insert_many(documents, ordered=False)


def change(database: Database, entry: Entry, together: bool = True) -> None:
    """Make the entry's changes to the records that no later entry has reached.

    Changing records `together` is faster, but one that is refused then stops others.
    """
    removed: list[str] = []
    by_dropped: dict[frozenset[str], list[tuple[str, bytes]]] = defaultdict(list)
    prefix, ids = document_id(entry.collection, ""), entry.body.ids
    for at, _, old, new in entry.body.changes:
        if new is None:
            removed.append(prefix + ids[at])
        else:
            by_dropped[frozenset(old.keys() - new.keys())].append((prefix + ids[at], bson.encode(new)))
    writes: list[UpdateMany | DeleteMany] = [
        _update(dict(group), dropped, entry.stamp)
        for dropped, updates in by_dropped.items()
        for group in _groups(updates, _GROUP_RECORDS if together else 1)
    ]
    if removed:
        _mark_removed(database, entry, removed)
        writes.append(DeleteMany(_fenced(removed, entry.stamp)))
    if writes:
        with _refusals():
            across_elections(lambda: database[entry.collection].bulk_write(writes, ordered=False))


def remove_late_inserts(database: Database, entry: Entry) -> None:
    """For an entry that has been taken back: remove what a paused loader has inserted since.

    An insert is fenced by the record that its successor inserted, but an undo takes that record away.
    """
    ids = [
        document_id(entry.collection, entry.body.ids[at]) for at, sent in enumerate(entry.body.sent) if sent == INSERTED
    ]
    database[entry.collection].delete_many({"_id": {"$in": ids}, STAMP: entry.stamp})


def removal_stamps(database: Database, collection: str, record_id: str) -> list[int]:
    found = own(database, "removed").find({"record": document_id(collection, record_id), "collection": collection})
    return sorted({mark["stamp"] for mark in found}, reverse=True)


def _mark_removed(database: Database, entry: Entry, ids: list[str]) -> None:
    """A removed record can no longer lead to its history, so a mark does."""
    facts = {"collection": entry.collection, "stamp": entry.stamp}
    marks = [{"_id": f"{entry.stamp}-{at}", "record": one, **facts} for at, one in enumerate(ids)]
    with _refusals():
        own(database, "removed").insert_many(marks, ordered=False)


def _groups(updates: list[tuple[str, bytes]], most: int) -> Iterator[list[tuple[str, bytes]]]:
    start = size = 0
    for end, (_, new) in enumerate(updates, 1):
        size += len(new)
        if end - start == most or size > BATCH_BYTES or end == len(updates):
            yield updates[start:end]
            start, size = end, 0


def _update(new: dict[str, bytes], dropped: frozenset[str], stamp: int) -> UpdateMany:
    """One statement in which each record looks up its own new values.

    MongoDB plans each fenced statement anew, so a statement for each record would take three times as long.
    """
    place = {"$indexOfArray": [{"$literal": list(new)}, "$_id"]}
    values = {"$arrayElemAt": [{"$literal": list(map(RawBSONDocument, new.values()))}, place]}
    merge: Document = {"$replaceWith": {"$mergeObjects": ["$$ROOT", values, {STAMP: stamp}]}}
    return UpdateMany(_fenced(list(new), stamp), [merge, {"$unset": list(dropped)}] if dropped else [merge])


def _fenced(ids: list[str], stamp: int) -> Document:
    return {"_id": {"$in": ids}, STAMP: {"$not": {"$gte": stamp}}}


@contextmanager
def _refusals() -> Iterator[None]:
    try:
        yield
    except DocumentTooLarge:
        raise BadFile("A record is larger than MongoDB's 16 MB.") from None
    except BulkWriteError as error:
        faults = [
            fault
            for fault in error.details["writeErrors"]
            if fault["code"] != _DUPLICATE_KEY or " index: _id_ " not in fault["errmsg"]
        ]
        if error.details["writeConcernErrors"] or any(fault["code"] not in _RECORD_FAULTS for fault in faults):
            raise
        if faults:
            raise BadFile(f"MongoDB refused a record: {faults[0]['errmsg'][:300]}.") from None
