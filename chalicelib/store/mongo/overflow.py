"""Bytes of any length inside a document. What does not fit there overflows into documents of its own."""

import hashlib
import zlib

from chalicelib.store.mongo.database import Database, Document, own

_PIECE_BYTES = 3 * 1024 * 1024  # a document holds 16 MB, and a delivery has four such values


def pack_bytes(database: Database, content: bytes, collection: str, stamp: int | None = None) -> Document:
    """With a `stamp`, the overflow expires with that journal entry."""
    packed = zlib.compress(content, 1)
    first, *rest = (packed[start : start + _PIECE_BYTES] for start in range(0, len(packed), _PIECE_BYTES))
    names = [f"{stamp}-{hashlib.sha256(piece).hexdigest()}" for piece in rest]
    for name, piece in zip(names, rest, strict=True):
        document = {"collection": collection, "stamp": stamp, "bytes": piece}
        own(database, "overflow").replace_one({"_id": name}, document, upsert=True)
    return {"bytes": first, "overflow": names}


def unpack_bytes(database: Database, packed: Document) -> bytes:
    rest = [piece["bytes"] for name in packed["overflow"] for piece in own(database, "overflow").find({"_id": name})]
    return zlib.decompress(b"".join([packed["bytes"], *rest]))


def forget_overflow(database: Database, collection: str, stop: int) -> None:
    own(database, "overflow").delete_many({"collection": collection, "stamp": {"$lt": stop}})
