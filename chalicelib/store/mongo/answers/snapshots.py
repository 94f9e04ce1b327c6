"""Reading the database as it was at one moment. MongoDB allows that on a replica set, for about five minutes back."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from weakref import WeakValueDictionary

from bson import Timestamp
from pymongo.errors import OperationFailure
from pymongo.read_concern import ReadConcern

from chalicelib.store.mongo.database import Database, Document, MongoCollection, cluster_time
from chalicelib.store.mongo.failures import across_elections
from chalicelib.store.mongo.shards import has_shards

ClusterTime = str
"""MongoDB's own clock, spelt so that a later time sorts later."""

_NOT_OFFERED = {20, 72, 123}  # by a standalone server, or one before 5.0
_ATLAS = 8000  # any refusal by its shared tiers; if it is not of snapshots, the plain read meets it too
_GONE = {239, 246, 250, 272}  # too old, or from before the collection was indexed, sharded or moved

_without: WeakValueDictionary[int, Any] = WeakValueDictionary()
"""The clients whose server has no snapshots, by identity: any two clients of one server are equal."""


class _At(ReadConcern):
    """The driver's own snapshot sessions cannot be given an earlier time."""

    def __init__(self, time: ClusterTime) -> None:
        super().__init__("snapshot")
        self._time = Timestamp(*map(int, time.split(".")))

    @property
    def document(self) -> Document:
        return {"level": "snapshot", "atClusterTime": self._time}


def find_now(database: Database, table: str, name: str) -> tuple[Document | None, ClusterTime | None]:
    """One of feeddock's own documents, and the cluster time at which it was so. With no snapshots there is no time."""
    command = {"find": f"_feeddock.{table}", "filter": {"_id": name}}
    if id(database.client) not in _without:
        if has_shards(database):
            # A router takes the latest time that it has heard of, which may be from before writes through another.
            across_elections(lambda: database.command(command))
        try:
            reply = across_elections(lambda: database.command({**command, "readConcern": {"level": "snapshot"}}))
        except OperationFailure as error:
            if error.code in _NOT_OFFERED:
                do_without(database)
            elif not (is_gone(error) or error.code == _ATLAS):
                raise
        else:
            # The reply about a collection that does not exist has no time of its own.
            time = reply["cursor"].get("atClusterTime") or reply["operationTime"]
            return next(iter(reply["cursor"]["firstBatch"]), None), cluster_time(time)
    return database[f"_feeddock.{table}"].find_one({"_id": name}), None


def do_without(database: Database) -> None:
    _without[id(database.client)] = database.client


def time_now(database: Database) -> ClusterTime | None:
    """A cluster time that is after every write that has been acknowledged, and before any that is yet to be made."""
    return find_now(database, "about", "database")[1]


def database_at(database: Database, time: ClusterTime | None) -> Database:
    return database if time is None else database.with_options(read_concern=_At(time))


def table_at(table: MongoCollection, time: ClusterTime | None) -> MongoCollection:
    return table if time is None else table.with_options(read_concern=_At(time))


def is_gone(error: BaseException) -> bool:
    """Whether a read failed because its snapshot is no longer kept, or its collection has none."""
    return isinstance(error, OperationFailure) and error.code in _GONE


@contextmanager
def unless_gone() -> Iterator[None]:
    """Leave the block if that happens."""
    try:
        yield
    except OperationFailure as error:
        if not is_gone(error):
            raise
