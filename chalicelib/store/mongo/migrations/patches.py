"""Changes to stored records. All are worked out and saved before the first is made, since they rest on the old ones."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import bson
from pymongo import ReplaceOne

from chalicelib.core.model import Record
from chalicelib.core.names import BOOKKEEPING, document_id
from chalicelib.core.values import identical
from chalicelib.merge.stored import NOTHING, Current
from chalicelib.store.mongo.arrivals import deliveries
from chalicelib.store.mongo.contents import fenced
from chalicelib.store.mongo.contents.bookkeeping import bookkeeping
from chalicelib.store.mongo.contents.journal import stamp_of
from chalicelib.store.mongo.database import Database, own
from chalicelib.store.mongo.leases import Lease
from chalicelib.store.mongo.migrations.format1 import kept
from chalicelib.store.mongo.overflow import pack_bytes, unpack_bytes
from chalicelib.store.mongo.shards import delete_all


@dataclass
class Patch:
    """For one batch of records. A record whose values or ID change is deleted, and then put back."""

    collection: str
    deleted: list[str] = field(default_factory=list)
    put: list[Record] = field(default_factory=list)
    claimed: list[tuple[str, Record]] = field(default_factory=list)
    absent: list[Record] = field(default_factory=list)

    def add(self, record_id: str, stored: dict[str, Current], wanted: Current) -> None:
        """`stored` has the records of format 1 that become this one."""
        was, name = stored.get(record_id, NOTHING), document_id(self.collection, record_id)
        reserved = {BOOKKEEPING: bookkeeping(wanted.stamp, wanted.claims)} if wanted.stamp else {}
        if wanted.record is None and reserved:
            self.absent.append({"_id": f"{self.collection}/{record_id}", **reserved})
        if len(stored) == 1 and was.record is not None and identical(was.record, wanted.record) and reserved:
            if was.stamp != wanted.stamp or was.claims != wanted.claims:
                self.claimed.append((name, reserved))
        elif stored != {record_id: wanted}:
            self.deleted += [document_id(self.collection, one) for one in stored]
            if wanted.record is not None:
                self.put.append({"_id": name, **wanted.record, **reserved})

    def save(self, database: Database, number: int) -> None:
        if self.deleted or self.put or self.claimed or self.absent:
            packed = pack_bytes(database, bson.encode(vars(self)), self.collection, 0)
            name = {"_id": f"{self.collection}/{number}"}
            kept(database, "patches").replace_one(name, {"collection": self.collection, **packed}, upsert=True)


def discard_patches(database: Database, collection: str) -> None:
    kept(database, "patches").delete_many({"collection": collection})


def apply_patches(database: Database, lease: Lease) -> None:
    """The lease is the collection's. All deletions come first, so that no unique index meets a value twice."""
    table, later = database[lease.name], stamp_of(deliveries.newest_turn(database) + 1)
    for patch in _saved(database, lease):
        if patch.deleted:
            delete_all(table, {"_id": {"$in": patch.deleted}})
    for patch in _saved(database, lease):
        if patch.put:
            table.bulk_write([ReplaceOne({"_id": one["_id"]}, one, upsert=True) for one in patch.put], ordered=False)
        if patch.claimed:
            fenced.raise_refusal([fenced.update(table, {None: dict(patch.claimed)}, later, together=True)])
        fenced.put(own(database, "absent"), patch.absent, 0)


def _saved(database: Database, lease: Lease) -> Iterator[Patch]:
    table = kept(database, "patches")
    for name in table.find({"collection": lease.name}, ["_id"]).to_list():
        for found in table.find(name).to_list():
            lease.check()
            yield Patch(**bson.decode(unpack_bytes(database, found)))
