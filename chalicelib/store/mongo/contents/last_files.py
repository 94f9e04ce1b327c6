"""What each feed's last large file left settled. It only saves time, so it may be lost or out of date."""

from contextlib import suppress

from pymongo import WriteConcern
from pymongo.errors import PyMongoError

from chalicelib.core.limits import MB
from chalicelib.store.mongo.database import Database, own

_MOST_BYTES = 15 * MB


def read_last_file(database: Database, collection: str, feed: str) -> bytes | None:
    found = own(database, "last_files").find_one({"_id": f"{collection}/{feed}"})
    return None if found is None else bytes(found["packed"])


def write_last_file(database: Database, collection: str, feed: str, packed: bytes) -> None:
    """It waits for no disk, and its failure is not the delivery's."""
    table = own(database, "last_files").with_options(write_concern=WriteConcern(1, j=False))
    if len(packed) <= _MOST_BYTES:
        with suppress(PyMongoError):
            table.replace_one({"_id": f"{collection}/{feed}"}, {"packed": packed}, upsert=True)
