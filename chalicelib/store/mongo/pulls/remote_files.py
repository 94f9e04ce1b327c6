"""What pulls remember of each file on a partner's server. Times are seconds since 1970, on our clock."""

from collections.abc import Iterable, Sequence
from hashlib import sha256

import msgspec
from pymongo import ReplaceOne
from pymongo.errors import BulkWriteError

from chalicelib.store.mongo.database import IDS_A_QUERY, Database, own
from chalicelib.store.mongo.leases import LeaseLost

_DUPLICATE_KEY = 11000


class Version(msgspec.Struct, frozen=True):
    """What the server said of a file. See RemoteFile for the fields."""

    size: int | None = None
    tag: str = msgspec.field(default="", name="stamp")
    restless: bool = False

    def matches(self, other: "Version") -> bool:
        return self.size == other.size and (self.tag == other.tag or (self.restless and other.restless))


class FileState(msgspec.Struct, kw_only=True):
    id: str = msgspec.field(name="_id")
    feed: str
    landings: int = 0
    digest: str | None = None
    """Of the bytes that landed last."""
    offered: str | None = None
    """The digest of bytes that were handed over for landing, as their delivery keeps it."""
    unread_versions: int = 0
    """How many versions have been seen since one was read."""
    # The rest is about one version.
    version: Version | None = None
    modified: float | None = None
    rough: str | None = None
    since: float = 0
    """When it is known to have been as it is."""
    read: float | None = None
    """When the last complete download of it began."""
    sure: bool = False
    """Whether any rewrite since that download would show as another version."""
    failures: int = 0
    refused: bool = False
    oversized: bool = False

    def start_over(self, since: float) -> None:
        """Forget the version."""
        self.version, self.since, self.read, self.failures = None, since, None, 0
        self.sure = self.refused = self.oversized = False
        self.unread_versions += 1

    def count_landing(self) -> None:
        self.landings, self.digest, self.offered = self.landings + 1, self.offered, None


def file_id(feed: str, path: str) -> str:
    return f"{feed}/{sha256(path.encode(errors='surrogateescape')).hexdigest()[:32]}"


def file_states(database: Database, feed: str, paths: Iterable[str]) -> dict[str, FileState]:
    """The state of each path, blank for one never seen."""
    ids = {file_id(feed, path): path for path in paths}
    states = {path: FileState(id=key, feed=feed) for key, path in ids.items()}
    keys = list(ids)
    for start in range(0, len(keys), IDS_A_QUERY):
        for document in own(database, "remote_files").find({"_id": {"$in": keys[start : start + IDS_A_QUERY]}}):
            states[ids[document["_id"]]] = msgspec.convert(document, FileState)
    return states


def save_files(database: Database, states: Sequence[FileState]) -> None:
    """A pull that was paused must not set a count of landings back: the next file would pass for landed."""
    writes = [
        ReplaceOne({"_id": state.id, "landings": {"$lte": state.landings}}, msgspec.to_builtins(state), upsert=True)
        for state in states
    ]
    try:
        if writes:
            own(database, "remote_files").bulk_write(writes, ordered=False)
    except BulkWriteError as error:
        if {failure["code"] for failure in error.details["writeErrors"]} != {_DUPLICATE_KEY}:
            raise
        raise LeaseLost from None


def mark_gone(database: Database, feed: str, present: Iterable[FileState]) -> None:
    """Whatever next appears under the name of any other file of the feed is a new arrival."""
    others = {"feed": feed, "read": {"$ne": None}, "_id": {"$nin": [state.id for state in present]}}
    own(database, "remote_files").update_many(others, {"$set": {"version": None, "read": None}})
