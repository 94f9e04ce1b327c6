"""A follower's place in a collection's changes."""

import base64
from contextlib import suppress
from datetime import datetime
from typing import Annotated, Any

import bson
import msgspec
from bson.errors import BSONError

from chalicelib.core.errors import BadRequest
from chalicelib.flows.query.as_of import Gone
from chalicelib.store.mongo.arrivals import deliveries
from chalicelib.store.mongo.contents import journal
from chalicelib.store.mongo.contents.journal import Mark
from chalicelib.store.mongo.database import Database

_Count = Annotated[int, msgspec.Meta(ge=0, le=2**62)]


class JournalPosition(msgspec.Struct, frozen=True, array_like=True):
    stamp: _Count
    """The journal entry that comes next."""
    offset: _Count = 0
    """How many of its changes are done."""
    listed: Annotated[list[Any], msgspec.Meta(max_length=1)] | None = None
    """While every record is being listed, which comes first: empty, or with the last one's `_id`."""


class Cursor(msgspec.Struct, frozen=True, array_like=True):
    collection: str
    rebuilt: datetime | None
    seen_stamp: _Count
    seen_time: datetime | None
    """These two mark the latest entry that the follower's records may show."""
    place: JournalPosition


def cursor_text(cursor: Cursor) -> str:
    *head, place = msgspec.structs.astuple(cursor)
    packed = bson.encode({"c": [*head, msgspec.structs.astuple(place)]})
    return base64.urlsafe_b64encode(packed).decode().rstrip("=")


def read_cursor(text: str, collection: str) -> Cursor:
    with suppress(BSONError, ValueError, OverflowError, msgspec.ValidationError):
        cursor = msgspec.convert(bson.decode(base64.urlsafe_b64decode(text + "==")).get("c"), Cursor)
        if cursor.collection == collection:
            return cursor
    raise BadRequest('"after" is not a cursor of this collection.', 'Send the "next" of the page before, unchanged.')


def check_cursor(database: Database, cursor: Cursor) -> None:
    """It must lead on through the same history that it came from."""
    again = 'Empty your copy, and start again without "after".'
    if journal.last_forgotten(database, cursor.collection).stamp >= cursor.place.stamp:
        raise Gone("This cursor has expired: the changes that follow it are older than the history.", again)
    seen = journal.last_mark(database, cursor.collection, cursor.seen_stamp + 1)
    if seen != Mark(cursor.seen_stamp, cursor.seen_time) or cursor.rebuilt != deliveries.last_rebuilt(database):
        raise Gone("This cursor is from before the database was restored or rebuilt.", again)
