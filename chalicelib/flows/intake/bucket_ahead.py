"""Whether the bucket knows of work that the database does not, as after the database was restored or lost.

The bucket keeps the newest archived turn as the name of an empty object, so that one short listing tells.
"""

from chalicelib.core.errors import Unavailable
from chalicelib.store.bucket.objects import Bucket, Stored
from chalicelib.store.mongo import deliveries
from chalicelib.store.mongo.database import Database

_MARKS = ".newest/"
_ARCHIVE = ("processed/", "held/", "failed/")


class BucketAhead(Unavailable):
    """New work would take numbers that the archive has already given out."""


def check_not_ahead(database: Database, bucket: Bucket, *, thorough: bool = False) -> None:
    """With `thorough`, and in a bucket that has no mark, the whole archive is listed."""
    # The bucket is asked first: any turn that it shows was in the database before.
    turns = list(_marks(bucket).values())
    if thorough or not turns:
        turns += _archived_numbers(bucket)
    if turns and max(turns) > (known := deliveries.newest_turn(database)):
        raise BucketAhead(
            f"The bucket is ahead of the database: its deliveries reach number {max(turns)}, the database's {known}.",
            "Was the database restored or lost? Pulls and loads wait until `feeddock rebuild` has run.",
        )


def mark_archived(bucket: Bucket, turn: int) -> None:
    marks = _marks(bucket)
    if turn > max(marks.values(), default=0):
        bucket.put(f"{_MARKS}{turn}", [b""])
        for stored in marks:
            bucket.delete(stored)


def _marks(bucket: Bucket) -> dict[Stored, int]:
    return {stored: int(name) for stored in bucket.list(_MARKS) if (name := stored.key[len(_MARKS) :]).isdecimal()}


def _archived_numbers(bucket: Bucket) -> list[int]:
    paths = (stored.key.split("/") for folder in _ARCHIVE for stored in bucket.list(folder))
    return [int(path[2]) for path in paths if len(path) > 3 and path[2].isdecimal()]
