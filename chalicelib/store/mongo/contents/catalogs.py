"""Each collection's catalog and other state: as it is now, and as it was before the turn that last changed it."""

import os
import zlib

import msgspec
from pymongo.errors import DuplicateKeyError

from chalicelib.core.catalog import Catalog, Fields
from chalicelib.merge.ranking import Ranking
from chalicelib.store.mongo.cache import DatabaseCache
from chalicelib.store.mongo.database import Database, MongoCollection, own
from chalicelib.store.mongo.leases import LOADERS, Lease, LeaseLost

_cache: DatabaseCache[Catalog] = DatabaseCache()


class CollectionState(msgspec.Struct, frozen=True):
    """All that a delivery changes about a collection, its records apart."""

    fields: Fields = {}
    id_keys: list[str | None] = []
    """The fields that have held the records' IDs. None stands for a composite or nested one."""
    first_feed: str | None = None
    """The feed that claims the records that name none."""
    feeds: dict[str, list[str]] = {}
    """Each feed that has delivered, with the names of its latest ID."""
    settled: list[str] = []
    """The feeds that are known to mean the same things by their IDs as the others do."""
    ranking: Ranking = Ranking()
    ranked: bool = True
    """False while some records follow an earlier ranking."""


def read_catalog(database: Database, collection: str) -> Catalog | None:
    """None if feeddock never loaded the collection. The result is shared: do not change it."""
    table, cached = _table(database), _cache.get(database, collection)
    # By `_id` alone, MongoDB finds a document without planning a query.
    if cached and table.find_one({"_id": collection}, {"_id": 0, "version": 1}) == {"version": cached.version}:
        return cached
    found = table.find_one({"_id": collection}, ["now", "version"])
    if found is None:
        return None
    catalog = catalog_from(collection, found["now"], found["version"])
    _cache.put(database, collection, catalog)
    return catalog


def catalog_from(collection: str, packed: bytes, version: int = 0) -> Catalog:
    state = _unpacked(packed)
    id_key = state.id_keys[0] if len(state.id_keys) == 1 else None
    return Catalog(collection, state.fields, version=version, id_key=id_key)


def was_loaded(database: Database, collection: str) -> bool:
    """Once true it stays so, and then needs no round trip."""
    return (_cache.get(database, collection) or read_catalog(database, collection)) is not None


def loaded_collections(database: Database) -> list[str]:
    return sorted(found["_id"] for found in _table(database).find({}, ["_id"]))


def read_state(database: Database, collection: str) -> CollectionState | None:
    found = _table(database).find_one({"_id": collection}, ["now"])
    return None if found is None else _unpacked(found["now"])


def read_states(database: Database, collection: str, turn: int) -> tuple[CollectionState, CollectionState] | None:
    """The state before `turn` began, and the state now. They are one object if that turn has written none."""
    found = _table(database).find_one({"_id": collection})
    if found is None:
        return None
    now = _unpacked(found["now"])
    return _unpacked(found["before"]) if found["turn"] == turn else now, now


def write_state(lease: Lease, turn: int, before: CollectionState, now: CollectionState) -> None:
    """The lease is the collection's. The write cannot land after one by a later holder."""
    values = {"turn": turn, "epoch": lease.epoch, "before": pack_state(before), "now": pack_state(now)}
    version = int.from_bytes(os.urandom(7))  # A count would repeat itself after a restore.
    mine = {"_id": lease.name, "epoch": {"$lte": lease.epoch}}
    try:
        _table(lease.table.database).update_one(mine, {"$set": values | {"version": version}}, upsert=True)
    except DuplicateKeyError:
        raise LeaseLost from None


def drop_collection(database: Database, collection: str) -> None:
    """For one that has no deliveries, such as the deploy's trial."""
    for table in (_table(database), own(database, LOADERS)):
        table.delete_one({"_id": collection})
    database.drop_collection(collection)


def pack_state(state: CollectionState) -> bytes:
    return zlib.compress(msgspec.msgpack.encode(state), 1)


def _unpacked(packed: bytes) -> CollectionState:
    return msgspec.msgpack.decode(zlib.decompress(packed), type=CollectionState)


def _table(database: Database) -> MongoCollection:
    return own(database, "catalogs")
