"""The state of background exports. A run holds an export for a while, and only the holder can record progress."""

import os
from datetime import datetime, timedelta
from typing import Any, Literal

import msgspec
from pymongo import ReturnDocument

from chalicelib.core.answers.problem import Problem
from chalicelib.store.mongo.database import Database, Document, MongoCollection, now, own

KEPT = timedelta(days=1)
"""How long an export lasts, from its request and again from each run that advances it."""

ExportStatus = Literal["waiting", "running", "done", "failed", "cancelled"]

_UNFINISHED = {"status": {"$in": ["waiting", "running"]}}


class SavedCollection(msgspec.Struct):
    name: str
    fields: list[list[Any]]
    managed: bool
    id_key: str | None
    indexed: list[str]


class SavedInputs(msgspec.Struct):
    collections: list[SavedCollection]
    views: dict[str, str]
    names: dict[str, str]


class ExportState(msgspec.Struct, kw_only=True):
    id: str = msgspec.field(name="_id", default_factory=lambda: os.urandom(16).hex())
    owner: str | None = None
    """The id of the API key that asked for it. Format 1 did not keep that."""
    collection: str
    query: str
    unwind: tuple[str, ...]
    parameters: str = "{}"
    """As JSON, since their names are the caller's."""
    search: str = ""
    record_ids: bool = False
    named: tuple[str, ...] = ()
    """The collections and views that the query names."""
    as_of: str = ""
    format: str
    status: ExportStatus = "waiting"
    error: Problem | None = None
    requested: datetime = msgspec.field(default_factory=now)
    expires: datetime = msgspec.field(default_factory=lambda: now() + KEPT)

    run: str = ""
    """The run that claimed it last."""
    free_from: datetime = msgspec.field(default_factory=now)
    """Until then that run holds it."""
    tries: int = 0
    """Claims since it last advanced."""

    rows: int = 0
    bytes: int = 0
    parts: list[str] = []
    """Its files in the bucket, in order."""
    written: bool = False
    """Whether the parts hold every row."""
    last_sort_keys: list[Any] = msgspec.field(name="keys", default_factory=list)

    sources: SavedInputs | None = None
    """What the first part was written by."""
    time: str | None = None
    versions: list[str] = []
    """These two are of the moment at which the last part was read."""
    warning: str | None = None


def add_export(database: Database, export: ExportState, most: int) -> bool:
    """False, and nothing is added, if its owner has `most` under way.

    The key's own document lists them, so that of requests that come together only as many as fit are taken.
    """
    keys, owner = own(database, "keys"), {"_id": export.owner}
    listed = (keys.find_one(owner) or {}).get("exports", [])
    # A cancelled export keeps its place until its run lets go, since MongoDB may still be working on it.
    under_way = {"_id": {"$in": listed}, "$or": [_UNFINISHED, {"free_from": {"$gt": now()}}]}
    ended = set(listed).difference(_table(database).distinct("_id", under_way))
    keys.update_one(owner, {"$pullAll": {"exports": list(ended)}})
    _table(database).insert_one(_document(export))
    has_room = {**owner, f"exports.{most - 1}": {"$exists": False}}
    if keys.update_one(has_room, {"$push": {"exports": export.id}}).modified_count:
        return True
    _table(database).delete_one({"_id": export.id})
    return False


def find_export(database: Database, export_id: str) -> ExportState | None:
    """Without its catalogs, which may be large."""
    wanted = {"_id": export_id, "status": {"$exists": True}, "expires": {"$gt": now()}}
    return _state(_table(database).find_one(wanted, {"sources": 0}))


def living_exports(database: Database) -> set[str]:
    """Those whose files are still needed."""
    living = {"expires": {"$gt": now()}, "status": {"$ne": "cancelled"}}
    return {found["_id"] for found in _table(database).find(living, ["_id"])}


def any_waiting(database: Database, longer_than: timedelta = timedelta(0)) -> bool:
    return _table(database).find_one(_free(longer_than), ["_id"]) is not None


def claim_export(database: Database, seconds: float) -> ExportState | None:
    """Hold the export that has been free for longest."""
    held = {"status": "running", "run": os.urandom(8).hex(), "free_from": now() + timedelta(seconds=seconds)}
    claimed = _table(database).find_one_and_update(
        _free(timedelta(0)),
        {"$set": held, "$inc": {"tries": 1}},
        sort=[("free_from", 1)],
        return_document=ReturnDocument.AFTER,
    )
    return _state(claimed)


def still_held(database: Database, export: ExportState) -> bool:
    """False once it is cancelled, or another run has taken over."""
    return _table(database).find_one({"_id": export.id, "run": export.run, **_UNFINISHED}, ["_id"]) is not None


def release_export(database: Database, export: ExportState, pause: timedelta = timedelta(0)) -> None:
    """Record a run's outcome, if the run still holds the export."""
    ours = {"_id": export.id, "run": export.run}
    export = msgspec.structs.replace(export, free_from=now() + pause, expires=now() + KEPT)
    if not _table(database).replace_one({**ours, **_UNFINISHED}, _document(export)).matched_count:
        _table(database).update_one(ours, {"$set": {"free_from": now()}})


def cancel_export(database: Database, export_id: str, reason: Problem) -> None:
    """One that has ended stays as it is."""
    cancelled = {"status": "cancelled", "error": msgspec.to_builtins(reason)}
    _table(database).update_one({"_id": export_id, **_UNFINISHED}, {"$set": cancelled})


def keep_cursor(database: Database, cursor: str) -> str:
    """A short name for a cursor that is too long for a URL. It expires as an export does."""
    name = os.urandom(16).hex()
    _table(database).insert_one({"_id": name, "cursor": cursor, "expires": now() + KEPT})
    return name


def kept_cursor(database: Database, name: str) -> str:
    """Empty if there is none."""
    return str((_table(database).find_one({"_id": name}, ["cursor"]) or {}).get("cursor", ""))


def _free(since: timedelta) -> Document:
    return {**_UNFINISHED, "free_from": {"$lte": now() - since}, "expires": {"$gt": now()}}


def _state(document: Document | None) -> ExportState | None:
    return msgspec.convert(document, ExportState) if document else None


def _document(export: ExportState) -> Document:
    # Sort keys may be of any BSON type, which the driver must get as they are.
    plain = msgspec.to_builtins(msgspec.structs.replace(export, last_sort_keys=[]), builtin_types=(datetime,))
    return {**plain, "keys": export.last_sort_keys}


def _table(database: Database) -> MongoCollection:
    return own(database, "exports")
