"""Previews that wait for the load Lambda, and their results."""

import os
from datetime import datetime, timedelta
from typing import Literal

import msgspec
from pymongo import ReturnDocument

from chalicelib.core.answers.receipts import Receipt
from chalicelib.store.mongo.database import Database, MongoCollection, now, own
from chalicelib.store.mongo.overflow import pack_bytes, unpack_bytes

KEPT = timedelta(hours=1)


class SavedPreview(msgspec.Struct, kw_only=True):
    id: str = msgspec.field(name="_id")
    action: str
    subject: str
    """The id of a delivery, or of an upload if the action is "upload"."""
    collection: str
    status: Literal["waiting", "running", "done", "failed"] = "waiting"
    started: datetime | None = None
    error: str | None = None


def add_preview(database: Database, action: str, subject: str, collection: str) -> SavedPreview:
    preview = SavedPreview(id=os.urandom(16).hex(), action=action, subject=subject, collection=collection)
    _table(database).insert_one({**msgspec.to_builtins(preview), "expires": now() + KEPT})
    return preview


def find_preview(database: Database, preview_id: str) -> tuple[SavedPreview, Receipt | None] | None:
    found = _table(database).find_one({"_id": preview_id})
    if found is None:
        return None
    result = msgspec.json.decode(unpack_bytes(database, found["receipt"]), type=Receipt) if "receipt" in found else None
    return msgspec.convert(found, SavedPreview), result


def claim_preview(database: Database) -> SavedPreview | None:
    running = {"$set": {"status": "running", "started": now()}}
    found = _table(database).find_one_and_update({"status": "waiting"}, running, return_document=ReturnDocument.AFTER)
    return None if found is None else msgspec.convert(found, SavedPreview)


def end_preview(database: Database, preview: SavedPreview, result: Receipt | str) -> None:
    """With its receipt, or with why it failed."""
    ending: dict[str, object] = {"status": "failed", "error": result}
    if isinstance(result, Receipt):
        ending = {"status": "done", "receipt": pack_bytes(database, msgspec.json.encode(result), preview.collection, 0)}
    _table(database).update_one({"_id": preview.id}, {"$set": ending})


def _table(database: Database) -> MongoCollection:
    return own(database, "previews")
