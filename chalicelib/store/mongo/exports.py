"""The state of background exports. A run holds an export for a while, and only the holder can record progress."""

import os
from datetime import timedelta

from pymongo import ReturnDocument

from chalicelib.store.mongo.database import Database, Document, Table, now, own

KEPT = timedelta(days=1)
"""How long an export lasts, from its request and again from each run that advances it."""


def add_export(database: Database, request: Document) -> Document:
    moment = now()
    export = {
        "_id": os.urandom(16).hex(),
        **request,
        "status": "waiting",
        "requested": moment,
        "free_from": moment,
        "expires": moment + KEPT,
        "tries": 0,
        "rows": 0,
        "bytes": 0,
        "parts": [],
    }
    _table(database).insert_one(export)
    return export


def find_export(database: Database, export_id: str) -> Document | None:
    wanted = {"_id": export_id, "status": {"$exists": True}, "expires": {"$gt": now()}}
    return _table(database).find_one(wanted, {"fields": 0})


def living_exports(database: Database) -> set[str]:
    return {found["_id"] for found in _table(database).find({"expires": {"$gt": now()}}, ["_id"])}


def any_waiting(database: Database, longer_than: timedelta = timedelta(0)) -> bool:
    return _table(database).find_one(_free(longer_than), ["_id"]) is not None


def claim_export(database: Database, seconds: float) -> Document | None:
    """Hold the export that has been free for longest."""
    held = {"status": "running", "run": os.urandom(8).hex(), "free_from": now() + timedelta(seconds=seconds)}
    return _table(database).find_one_and_update(
        _free(timedelta(0)),
        {"$set": held, "$inc": {"tries": 1}},
        sort=[("free_from", 1)],
        return_document=ReturnDocument.AFTER,
    )


def release_export(database: Database, export: Document, changes: Document, pause: timedelta = timedelta(0)) -> None:
    """Record a run's outcome, unless another run has taken over."""
    moment = now()
    changes = {**changes, "free_from": moment + pause, "expires": moment + KEPT}
    _table(database).update_one({"_id": export["_id"], "run": export["run"]}, {"$set": changes})


def keep_cursor(database: Database, cursor: str) -> str:
    """A short name for a cursor that is too long for a URL. It expires as an export does."""
    name = os.urandom(16).hex()
    _table(database).insert_one({"_id": name, "cursor": cursor, "expires": now() + KEPT})
    return name


def kept_cursor(database: Database, name: str) -> str:
    """Empty if there is none."""
    return str((_table(database).find_one({"_id": name}, ["cursor"]) or {}).get("cursor", ""))


def _free(since: timedelta) -> Document:
    return {"status": {"$in": ["waiting", "running"]}, "free_from": {"$lte": now() - since}, "expires": {"$gt": now()}}


def _table(database: Database) -> Table:
    return own(database, "exports")
