"""How each feed's pulls have gone. Times are UTC with no zone."""

from datetime import datetime

import msgspec

from chalicelib.store.mongo.database import Database, Document, own
from chalicelib.store.mongo.leases import Lease


class FeedState(msgspec.Struct, kw_only=True):
    name: str = msgspec.field(name="_id")
    checked: datetime | None = None
    """When the last finished pull began."""
    error: str | None = None
    failing_since: datetime | None = None
    certificate_expires: datetime | None = None
    """The end of the feed's client certificate."""
    due: datetime | None = None
    settings: str | None = None
    """A digest of the settings that `due` was worked out for."""
    listed: datetime | None = None
    """When the last listing of the server began."""
    caught_up: datetime | None = None
    """When the last pull began that left nothing undone; before there is one, the first pull."""


def feed_states(database: Database) -> dict[str, FeedState]:
    """The state of every feed that has been pulled."""
    return {document["_id"]: _state(document) for document in own(database, "feeds").find()}


def feed_state(database: Database, name: str) -> FeedState:
    return _state(own(database, "feeds").find_one({"_id": name}) or {"_id": name})


def save_feed(lease: Lease, state: FeedState) -> None:
    fields = msgspec.to_builtins(state, builtin_types=(datetime,))
    del fields["_id"]
    lease.write(fields)


def _state(document: Document) -> FeedState:
    return msgspec.convert(document, FeedState)
