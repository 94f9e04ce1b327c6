"""A collection's records. Every write follows a journal entry and can be repeated.

A record that is removed leaves a document in feeddock's own collection `absent`. That keeps its stamp, which leads to
its history, and the claims and corrections that wait for it. Where an ID is in both, the later stamp counts.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

import bson
from bson.raw_bson import DEFAULT_RAW_BSON_OPTIONS, RawBSONDocument

from chalicelib.core.model import Record
from chalicelib.core.names import BOOKKEEPING, document_id
from chalicelib.merge.stored import NOTHING, Current, Packed
from chalicelib.store.mongo.contents import fenced
from chalicelib.store.mongo.contents.bookkeeping import (
    CONTESTED,
    DISPUTED,
    FEEDS_PATH,
    bookkeeping,
    claimed_by,
    current_of,
    stamp_is,
)
from chalicelib.store.mongo.contents.journal import Entry
from chalicelib.store.mongo.contents.sameness import split_off_same
from chalicelib.store.mongo.database import Database, Document, MongoCollection, own
from chalicelib.store.mongo.shards import delete_all
from chalicelib.store.packed_rows import Sketch


class Records:
    """For one piece of work: it asks only once whether the collection has absent records."""

    def __init__(self, database: Database, collection: str) -> None:
        self.database, self.collection = database, collection
        self._present, self._prefix = database[collection], document_id(collection, "")
        self._absent, self._absent_prefix = own(database, "absent"), f"{collection}/"
        self._has_absent = self._absent.find_one(_all_of(self._absent_prefix), ["_id"]) is not None
        self._vacant: tuple[str, ...] = ()
        """How no stored ID begins."""

    def fetch(
        self,
        ids: list[str],
        sent: dict[str, Record] | None = None,
        sole: Packed = None,
        keys: Iterable[str] | None = None,
    ) -> dict[str, Current]:
        """What is stored under these IDs. A record that `sent` repeats, with the claims `sole`, is that very dict.

        With `keys`, records have only those fields.
        """
        wanted = None if keys is None else [*keys, BOOKKEEPING]
        if not ids:
            return {}
        table = self._present.with_options(DEFAULT_RAW_BSON_OPTIONS)
        cursor = table.find(_among(self._prefix, ids), wanted, batch_size=len(ids) + 1)
        documents = [bytes(one.raw) for one in cursor.to_list()]
        found, documents = split_off_same(documents, self._prefix, sent, sole) if sent else ({}, documents)
        for document in bson.decode_all(b"".join(documents), self.database.codec_options):
            record_id = document.pop("_id")[len(self._prefix) :]
            found[record_id] = current_of(document, absent=False)
        for record_id, current in self._find_absent(_among(self._absent_prefix, ids)):
            if current.stamp > found.get(record_id, NOTHING).stamp:
                found[record_id] = current
        return found

    def get(self, record_id: str) -> Current:
        return self.fetch([record_id]).get(record_id, NOTHING)

    def present(self, ids: list[str]) -> set[str]:
        return {one for one, current in self.fetch(ids, keys=()).items() if current.record is not None}

    def some_ids(self, start: str) -> list[str]:
        """The first few that begin so."""
        if start in self._vacant:
            return []
        found = self._present.find(_all_of(self._prefix + start), ["_id"], sort=[("_id", 1)], limit=10).to_list()
        self._vacant += () if found else (start,)
        return [one["_id"][len(self._prefix) :] for one in found]

    def claimed(self, feed: str, first_feed: str | None, keys: list[str]) -> Iterator[tuple[str, Current]]:
        """Each record that a feed claims, with only these fields."""
        yield from self._find({**claimed_by(feed, first_feed), **_all_of(self._prefix)}, [*keys, BOOKKEEPING])
        yield from self._find_absent({FEEDS_PATH: feed, **_all_of(self._absent_prefix)})

    def is_empty(self) -> bool:
        return not self._has_absent and self._present.find_one({}, ["_id"]) is None

    def estimated_count(self) -> int:
        """Of all documents. It costs nothing, and is exact except after a crash or while a shard's documents move."""
        return self._present.estimated_document_count()

    def count_claimed(self, feed: str, first_feed: str | None) -> int:
        present = self._present.count_documents({**claimed_by(feed, first_feed), **_all_of(self._prefix)})
        return present + self._absent.count_documents({FEEDS_PATH: feed, **_all_of(self._absent_prefix)})

    def contested(self, after: str | None, most: int, disputed: bool = False) -> dict[str, Current]:
        """The next records, by ID, that have several claims; with `disputed`, a claim that the record does not show."""
        ids = _all_of(self._prefix)["_id"] | {"$gt": self._prefix + (after or "")}
        return dict(self._find({**(DISPUTED if disputed else CONTESTED), "_id": ids}, None, most))

    def write(self, entry: Entry, new_records: dict[str, Record], together: bool = True) -> None:
        """Make the entry's changes to the records that no later entry has reached. `new_records` are used up.

        Changing records `together` is faster, but one that MongoDB refuses then stops others.
        """
        stamp, sole = entry.stamp, bookkeeping(entry.stamp, entry.merged.sole)
        inserts: list[Any] = []
        if self._vacant and any(one.startswith(self._vacant) for one in entry.merged.ids):
            self._vacant = ()
        for record_id, record in new_records.items():
            record["_id"], record[BOOKKEEPING] = self._prefix + record_id, sole
            inserts.append(_spliced(record) if type(record) is Sketch else record)
        absent, returning, removed = [], [], []
        updates: dict[frozenset[str] | None, dict[str, Record]] = defaultdict(dict)
        for record_id, _, old, new, _, claims in entry.merged.changes:
            kept = {BOOKKEEPING: bookkeeping(stamp, claims)}
            if new is None:
                absent.append({"_id": self._absent_prefix + record_id, **kept})
                removed += [] if old is None else [self._prefix + record_id]
            elif old is None:
                inserts.append({"_id": self._prefix + record_id, **new, **kept})
                returning.append(self._absent_prefix + record_id)
            else:
                dropped = frozenset(old.keys() - new.keys()) if old or new else None
                updates[dropped][self._prefix + record_id] = new | kept
        if absent:
            self._has_absent = True
        fenced.put(self._absent, absent, stamp)
        fenced.delete(self._present, removed, stamp)
        refusals = [fenced.put(self._present, inserts, stamp), fenced.update(self._present, updates, stamp, together)]
        fenced.raise_refusal(refusals)
        fenced.delete(self._absent, returning, stamp)

    def remove_late_inserts(self, entry: Entry) -> None:
        """Remove what a paused loader has inserted after a later entry had removed it."""
        inserted = entry.merged.inserted + entry.merged.returned
        later = {**_among(self._absent_prefix, inserted), **stamp_is({"$gt": entry.stamp})}
        if ids := [record_id for record_id, _ in self._find_absent(later)]:
            delete_all(self._present, {**_among(self._prefix, ids), **stamp_is({"$eq": entry.stamp})})

    def forget_absent(self, stop: int) -> None:
        """Those that lead only to expired history. Claims and corrections never expire."""
        self._absent.delete_many({**_all_of(self._absent_prefix), BOOKKEEPING: {"$lt": stop}})

    def index_feeds(self) -> None:
        """So that a feed's claims are found without reading all records. The first feed's own records are not in it."""
        self._present.create_index(FEEDS_PATH, sparse=True)

    def _find(self, where: Document, keys: list[str] | None, most: int = 0) -> Iterator[tuple[str, Current]]:
        return _found(self._present, self._prefix, where, keys, most, absent=False)

    def _find_absent(self, where: Document) -> Iterator[tuple[str, Current]]:
        return _found(self._absent, self._absent_prefix, where, None, 0, absent=True) if self._has_absent else iter(())


def _found(
    table: MongoCollection, prefix: str, where: Document, keys: list[str] | None, most: int, absent: bool
) -> Iterator[tuple[str, Current]]:
    for document in table.find(where, keys, sort=[("_id", 1)] if most else None, limit=most, batch_size=10_000):
        yield document.pop("_id")[len(prefix) :], current_of(document, absent)


def _spliced(sketch: Sketch) -> RawBSONDocument:
    """The whole record between the `_id` and the bookkeeping that its sketch was given, without decoding it."""
    before, after = (bson.encode({key: sketch[key]}) for key in ("_id", BOOKKEEPING))
    pieces = before[4:-1], memoryview(sketch.encoded)[4:-1], after[4:]
    return RawBSONDocument(b"".join([(4 + sum(map(len, pieces))).to_bytes(4, "little"), *pieces]))


def _among(prefix: str, ids: list[str]) -> Document:
    return {"_id": {"$in": [prefix + record_id for record_id in ids]}}


def _all_of(prefix: str) -> Document:
    return {"_id": {"$gt": prefix, "$lt": prefix[:-1] + chr(ord(prefix[-1]) + 1)}}
