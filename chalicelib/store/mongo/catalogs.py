"""Stored catalogs. Each shares a document with its collection's lease, so only the holder can change it."""

from dataclasses import dataclass, field

from chalicelib.core.catalog import Catalog, Fields, pack, unpack
from chalicelib.store.mongo.database import Database, Document, own
from chalicelib.store.mongo.leases import Lease

TABLE = "collections"

_cache: dict[tuple[str, str], tuple[Database, Catalog]] = {}


@dataclass(frozen=True)
class CatalogState:
    """All that a delivery changes about a collection, its records apart."""

    fields: Fields = field(default_factory=dict)
    id_key: str | None = None
    merges: int = 0
    """How many of its deliveries were merged."""


def read_catalog(database: Database, collection: str) -> Catalog | None:
    """None if feeddock never loaded the collection. The result is shared: do not change it."""
    slot, table = (database.name, collection), own(database, TABLE)
    source, cached = _cache.get(slot, (None, None))
    # By `_id` alone, MongoDB finds a document without planning a query.
    if (
        cached
        and source is database
        and table.find_one({"_id": collection}, {"_id": 0, "version": 1}) == {"version": cached.version}
    ):
        return cached
    found = table.find_one({"_id": collection, "version": {"$gt": 0}}, ["now", "version"])
    if found is None:
        return None
    state = _state(found["now"])
    catalog = Catalog(collection, state.fields, version=found["version"], id_key=state.id_key)
    _cache[slot] = (database, catalog)
    return catalog


def was_loaded(database: Database, collection: str) -> bool:
    """Once true it stays so, and then needs no round trip."""
    cached = _cache.get((database.name, collection), (None, None))[0] is database
    return cached or read_catalog(database, collection) is not None


def loaded_collections(database: Database) -> list[str]:
    return sorted(found["_id"] for found in own(database, TABLE).find({"version": {"$gt": 0}}, ["_id"]))


def state_before(database: Database, collection: str, turn: int | None = None) -> CatalogState | None:
    """The state before `turn` began, however much of it is done; with no turn, the state now."""
    found = own(database, TABLE).find_one({"_id": collection, "version": {"$gt": 0}}, ["now", "before", "turn"])
    return _before(found, turn)


def written_state_before(lease: Lease, turn: int) -> CatalogState | None:
    """The same with no round trip, if this holder has written a state."""
    return _before(lease.written, turn)


def write_state(lease: Lease, turn: int, before: CatalogState, now: CatalogState) -> None:
    lease.write({"turn": turn, "before": _document(before), "now": _document(now)}, {"version": 1})


def _before(found: Document | None, turn: int | None) -> CatalogState | None:
    return _state(found["before" if found["turn"] == turn else "now"]) if found else None


def _state(stored: Document) -> CatalogState:
    return CatalogState(unpack(stored["fields"]), stored["id_key"], stored["merges"])


def _document(state: CatalogState) -> Document:
    return {"fields": pack(state.fields), "id_key": state.id_key, "merges": state.merges}
