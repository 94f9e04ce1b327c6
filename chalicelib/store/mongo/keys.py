"""API keys. Only their hashes are stored."""

import hashlib
import secrets
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal

from pymongo.errors import DuplicateKeyError

from chalicelib.core.errors import Conflict, NotFound, did_you_mean
from chalicelib.store.mongo.cache import DatabaseCache
from chalicelib.store.mongo.database import Database, Document, now, own

KeyKind = Literal["read", "admin", "link", "partner"]

TRUST_SECONDS = 5.0
"""How long a key is accepted without asking the database again."""


@dataclass(frozen=True, slots=True)
class Key:
    id: str
    """Its hash. A name can be used again once its key is revoked."""
    name: str
    admin: bool
    collections: tuple[str, ...]
    """Empty for all of them."""
    created: datetime
    link: bool
    """Whether it is made to stand in a URL."""
    feed: str | None = None
    """For a partner's key, the one feed that it is for. It covers no collection."""

    @property
    def kind(self) -> KeyKind:
        if self.feed:
            return "partner"
        if self.admin:
            return "admin"
        return "link" if self.link else "read"

    def covers(self, collection: str) -> bool:
        return not self.feed and (not self.collections or collection in self.collections)


_trusted: DatabaseCache[Key] = DatabaseCache()


def add_key(
    database: Database,
    name: str,
    admin: bool = False,
    collections: tuple[str, ...] = (),
    lasts: timedelta | None = None,
    link: bool = False,
    feed: str | None = None,
) -> str:
    secret = f"fd_{secrets.token_urlsafe(32)}"
    key = {"_id": _digest(secret), "name": name, "admin": admin, "collections": collections, "created": now()}
    if link:
        key["link"] = True
    if feed:
        key["feed"] = feed
    if lasts:
        key["expires"] = now() + lasts
    try:
        own(database, "keys").insert_one(key)
    except DuplicateKeyError:
        raise Conflict(f'There is already a key named "{name}".', "Revoke it, or choose another name.") from None
    return secret


def list_keys(database: Database) -> list[Key]:
    return [_key(found) for found in own(database, "keys").find().sort("name")]


def revoke_key(database: Database, name: str) -> None:
    _trusted.clear()
    if not own(database, "keys").delete_one({"name": name}).deleted_count:
        raise NotFound(f'There is no key named "{name}".', did_you_mean(name, [k.name for k in list_keys(database)]))


def find_key(database: Database, secret: str) -> Key | None:
    digest = _digest(secret)
    if key := _trusted.get(database, digest):
        return key
    key = valid_key(database, digest)
    if key:
        _trusted.put(database, digest, key, TRUST_SECONDS)
    return key


def valid_key(database: Database, key_id: str) -> Key | None:
    """None if it is revoked or has expired."""
    found = own(database, "keys").find_one({"_id": key_id})
    # MongoDB removes what has expired only once a minute.
    return _key(found) if found and found.get("expires", datetime.max) > now() else None


def _digest(secret: str) -> str:
    # Keys are 256 random bits, so a slow or salted hash would add nothing.
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def _key(found: Document) -> Key:
    return Key(
        found["_id"],
        found["name"],
        found["admin"],
        tuple(found["collections"]),
        found["created"],
        "link" in found,
        found.get("feed"),
    )
