"""Leases: one holder at a time, by the database's clock, and taken over soon after the holder dies."""

import os
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass

from pymongo import ReturnDocument
from pymongo.errors import PyMongoError

from chalicelib.store.mongo.database import Database, Document, MongoCollection, own

LEASE_SECONDS = 20.0
LOADERS = "loaders"


class LeaseLost(Exception):
    """Another process has taken over. It finishes the work, so this one just stops."""


@dataclass(frozen=True)
class Lease:
    table: MongoCollection
    name: str
    epoch: int
    """Grows with each holder. A write that names it cannot land after a successor's."""

    def write(self, values: Document) -> None:
        """Change the document that carries the lease, if the lease is still ours."""
        if not self.table.update_one(self._mine, {"$set": values}).matched_count:
            raise LeaseLost

    def check(self) -> None:
        if self.table.find_one(self._mine, {"_id": 1}) is None:
            raise LeaseLost

    @property
    def _mine(self) -> Document:
        return {"_id": self.name, "epoch": self.epoch}

    def _renew_until(self, released: threading.Event) -> None:
        while not released.wait(LEASE_SECONDS / 5):
            with suppress(PyMongoError):
                self.table.update_one({**self._mine, "holder": {"$ne": None}}, [{"$set": {"held_until": _expiry()}}])

    def _release(self) -> None:
        # If this fails, the lease runs out by itself.
        with suppress(PyMongoError):
            self.table.update_one(self._mine, {"$unset": {"held_until": ""}, "$rename": {"holder": "last_holder"}})


@contextmanager
def hold(database: Database, table: str, name: str) -> Iterator[Lease | None]:
    """Take the lease in the document `name` of one of feeddock's own collections. None if another has it."""
    lease = _take(own(database, table), name)
    if lease is None:
        yield None
        return
    released = threading.Event()
    threading.Thread(target=lease._renew_until, args=(released,), daemon=True).start()
    try:
        yield lease
    finally:
        released.set()
        lease._release()


def hold_collection(database: Database, collection: str) -> AbstractContextManager[Lease | None]:
    """The lease of the one loader that may change a collection."""
    return hold(database, LOADERS, collection)


LeaseState = Document


def loader_of(database: Database, collection: str) -> LeaseState | None:
    """The document of a collection's lease. It never again becomes what it once was."""
    return own(database, LOADERS).find_one({"_id": collection})


def epoch_of(lease: LeaseState | None) -> int:
    return lease["epoch"] if lease else 0


def is_free(lease: Document) -> bool:
    """False also if it has run out, since its holder may only be paused."""
    return lease.get("holder") is None


def _take(table: MongoCollection, name: str) -> Lease | None:
    holder = os.urandom(12).hex()
    taken = {"holder": holder, "epoch": {"$add": [{"$ifNull": ["$epoch", 0]}, 1]}, "held_until": _expiry()}
    if_free = {key: {"$cond": [{"$gt": ["$held_until", "$$NOW"]}, f"${key}", value]} for key, value in taken.items()}
    found = table.find_one_and_update(
        {"_id": name}, [{"$set": if_free}], ["holder", "epoch"], upsert=True, return_document=ReturnDocument.AFTER
    )
    return Lease(table, name, found["epoch"]) if found and found["holder"] == holder else None


def _expiry() -> Document:
    return {"$add": ["$$NOW", int(LEASE_SECONDS * 1000)]}
