"""Trying a database, for `feeddock check`."""

from collections.abc import Iterator
from contextlib import contextmanager

import pymongo
from pymongo.errors import ConfigurationError

from chalicelib.core.errors import BadConfig
from chalicelib.store.mongo.database import Database, Document, connect, own
from chalicelib.store.mongo.leases import LOADERS
from chalicelib.store.mongo.shards import check_shard_keys

_PATIENCE_SECONDS = 8


@contextmanager
def opened(uri: str, bucket: str | None) -> Iterator[Database]:
    """With no `bucket`, nothing is set up in a new database."""
    try:
        database = connect(uri, bucket) if bucket else pymongo.MongoClient[Document](uri).get_default_database()
    except (ConfigurationError, ValueError):
        raise BadConfig("The MongoDB URI cannot be used.", "Check FEEDDOCK_MONGODB_URI.") from None
    with database.client:
        yield database


def try_writing(database: Database) -> str:
    """Gives the server's version."""
    with pymongo.timeout(_PATIENCE_SECONDS):
        # It matches nothing, but only a user who may write is let through.
        own(database, "about").delete_one({"_id": "check"})
        version = str(database.client.server_info()["version"])
    for collection in own(database, LOADERS).distinct("_id"):
        check_shard_keys(database, collection)
    return version
