"""The MongoDB database: connecting, feeddock's own collections, and the format they are in."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Any

import pymongo.collection
import pymongo.database
from bson import Timestamp
from pymongo import IndexModel, MongoClient, ReadPreference, WriteConcern
from pymongo.errors import ConfigurationError, DuplicateKeyError, PyMongoError

from chalicelib.core.disks import temporary_disk_errors
from chalicelib.core.errors import BadConfig, Unavailable
from chalicelib.store.mongo.failures import explain

Document = dict[str, Any]
Database = pymongo.database.Database[Document]
MongoCollection = pymongo.collection.Collection[Document]
Upgrade = Callable[[Database], None]
"""What is done with a database of an earlier format. Without one, such a database is refused."""

FORMAT = 2
IDS_A_QUERY = 20_000
"""A command may have 16 MB."""

_EXPIRING = IndexModel("expires", expireAfterSeconds=0)
_INDEXES = {
    "deliveries": [
        IndexModel("turn", unique=True),
        IndexModel("landed", unique=True, sparse=True),
        IndexModel([("queue", 1), ("turn", 1)], partialFilterExpression={"queue": {"$exists": True}}),
        IndexModel([("feed", 1), ("_id", 1)]),
        IndexModel([("feed", 1), ("received", 1)]),
        IndexModel(
            "feed", partialFilterExpression={"$or": [{"error": {"$type": "string"}}, {"outcome.rejected": {"$gt": 0}}]}
        ),
        IndexModel([("status", 1), ("collection", 1)]),
        IndexModel([("collection", 1), ("loaded_turn", 1)]),
        IndexModel("untold", sparse=True),
        IndexModel("interrupted", sparse=True),
        IndexModel("events.turn", sparse=True),
        IndexModel("rebuilt", sparse=True),
    ],
    "pasts": [IndexModel("name"), _EXPIRING],
    "outbox": [IndexModel([("webhook", 1), ("place", 1)]), _EXPIRING],
    "journal": [IndexModel([("collection", 1), ("_id", 1)])],
    "issues": [IndexModel([("turn", 1), ("start", 1)])],
    "previews": [_EXPIRING],
    "uploads": [_EXPIRING],
    "exports": [_EXPIRING],
    "keys": [IndexModel("name", unique=True), _EXPIRING],
    "remote_files": [IndexModel("feed")],
}


def own(database: Database, name: str) -> MongoCollection:
    """One of feeddock's own collections."""
    return database[f"_feeddock.{name}"]


def now() -> datetime:
    """The time as MongoDB returns it: UTC, with no zone, in whole milliseconds."""
    moment = datetime.now(UTC)
    return moment.replace(tzinfo=None, microsecond=moment.microsecond // 1000 * 1000)


def cluster_time(time: Timestamp) -> str:
    """MongoDB's own clock, spelt so that a later time sorts later."""
    return f"{time.time:010}.{time.inc:010}"


def connect(uri: str, bucket: str, upgrade: Upgrade | None = None) -> Database:
    """Open the database that `uri` names, and check that it belongs with `bucket`."""
    try:
        # The driver's own 30 s of waiting would outlast API Gateway.
        client: MongoClient[Document] = MongoClient(
            uri, serverSelectionTimeoutMS=8000, connectTimeoutMS=5000, maxIdleTimeMS=60_000, appname="feeddock"
        )
        # Whatever the URI prefers: a secondary may lag, and a load that compared with it would store wrong values.
        database = client.get_default_database(read_preference=ReadPreference.PRIMARY)
    except (ConfigurationError, ValueError):
        hint = "Write it as mongodb+srv://USER:PASSWORD@HOST/DATABASE, with any symbol in the password percent-encoded."
        raise BadConfig("The MongoDB URI is malformed, names no database, or has an unknown host.", hint) from None
    try:
        with database_errors():
            database = database.with_options(write_concern=_durable(client))
            check_format(database, bucket, upgrade)
    except BaseException:
        client.close()
        raise
    return database


def _durable(client: MongoClient[Document]) -> WriteConcern:
    """A write that was acknowledged before it was safe could vanish in a crash, under a load that goes on."""
    # Asked for "majority", a standalone MongoDB 8 answers before its journal is on disk, even with `j`.
    hello = client.admin.command("hello")
    replicates = "setName" in hello or hello.get("msg") == "isdbgrid"
    return WriteConcern("majority" if replicates else 1, client.write_concern.document.get("wtimeout"), j=True)


@contextmanager
def database_errors() -> Iterator[None]:
    """Turn the errors of the driver, and of the temporary disk that reading and sorting spill to, into ours."""
    try:
        with temporary_disk_errors():
            yield
    except PyMongoError as error:
        raise explain(error) from error


def check_format(database: Database, bucket: str, upgrade: Upgrade | None = None) -> None:
    found = about(database)
    if not found:
        make_indexes(database)
        try:
            own(database, "about").insert_one({"_id": "database", "format": FORMAT, "bucket": bucket})
        except DuplicateKeyError:
            check_format(database, bucket, upgrade)
    elif found["format"] > FORMAT:
        raise BadConfig(f"The database is in format {found['format']}, from a newer feeddock.", "Upgrade feeddock.")
    elif found["bucket"] != bucket:
        hint = "Set FEEDDOCK_BUCKET to that bucket, or use another database."
        raise BadConfig(f"This database belongs with the bucket {found['bucket']}, not {bucket}.", hint)
    elif needs_upgrade(found):
        if upgrade is None:
            hint = (
                "On a stage `make deploy` does that, and elsewhere any command that reads it. Until then, work waits."
            )
            raise Unavailable(f"The database has yet to be upgraded from format 1 to format {FORMAT}.", hint)
        upgrade(database)


def ping(database: Database) -> None:
    database.command("ping")


def collection_names(database: Database) -> list[str]:
    return database.list_collection_names()


def about(database: Database) -> Document:
    """Its format and bucket, and the stage of an upgrade that is under way. Empty for a new database."""
    return own(database, "about").find_one({"_id": "database"}) or {}


def needs_upgrade(found: Document) -> bool:
    return bool(found["format"] < FORMAT or found.get("upgrading"))


def make_indexes(database: Database) -> None:
    for name, indexes in _INDEXES.items():
        own(database, name).create_indexes(indexes)
