"""Suggested settings. Each is kept with the preview that worked it out, and expires with it."""

import msgspec

from chalicelib.core.answers.suggestions import UploadSuggestion
from chalicelib.store.mongo.database import Database, own
from chalicelib.store.mongo.overflow import pack_bytes, unpack_bytes


def save_suggestion(database: Database, preview_id: str, suggestion: UploadSuggestion) -> None:
    packed = pack_bytes(database, msgspec.json.encode(suggestion), suggestion.receipt.collection, 0)
    own(database, "previews").update_one({"_id": preview_id}, {"$set": {"suggestion": packed}})


def find_suggestion(database: Database, preview_id: str) -> UploadSuggestion | None:
    found = own(database, "previews").find_one({"_id": preview_id, "suggestion": {"$exists": True}}, ["suggestion"])
    if found is None:
        return None
    return msgspec.json.decode(unpack_bytes(database, found["suggestion"]), type=UploadSuggestion)
