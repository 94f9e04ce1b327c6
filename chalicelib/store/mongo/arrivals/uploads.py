"""Uploads that wait to be confirmed."""

from datetime import timedelta
from typing import Any

import msgspec

from chalicelib.store.mongo.database import Database, now, own

PREFIX = "uploads/"
WAITS = timedelta(days=1)


class Upload(msgspec.Struct, frozen=True):
    id: str
    feed: str
    collection: str
    file: str
    options: dict[str, Any] = {}
    """Settings that override the feed's."""

    @property
    def key(self) -> str:
        return f"{PREFIX}{self.id}"


def save_upload(database: Database, upload: Upload) -> Upload:
    change = {"$set": msgspec.to_builtins(upload), "$setOnInsert": {"expires": now() + WAITS}}
    own(database, "uploads").update_one({"_id": upload.id}, change, upsert=True)
    return upload


def find_upload(database: Database, upload_id: str) -> Upload | None:
    found = own(database, "uploads").find_one({"_id": upload_id})
    return None if found is None else msgspec.convert(found, Upload)
