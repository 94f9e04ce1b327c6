"""Whether the bucket knows of work that the database does not, as after the database was restored or lost."""

from chalicelib.core.errors import Unavailable
from chalicelib.store.bucket import ledger
from chalicelib.store.bucket.objects import Bucket, Stored
from chalicelib.store.mongo.arrivals import deliveries, delivery_rebuild
from chalicelib.store.mongo.database import Database

_ARCHIVE = ("processed/", "held/", "failed/")


class BucketAhead(Unavailable):
    """New work would take numbers that the archive has already given out, or come before work that it has."""

    def __init__(self, detail: str) -> None:
        hint = "Was the database restored or lost? Pulls and loads wait until `feeddock rebuild` has run."
        super().__init__(f"The bucket is ahead of the database: {detail}.", hint)


def check_not_ahead(database: Database, bucket: Bucket, *, thorough: bool = False) -> None:
    """With `thorough`, and in a bucket that has no ledger, the whole archive is listed."""
    # The bucket is asked first: any turn that it shows had ended in the database before.
    ended = ledger.newest_turns(bucket)
    turns = [*ended.values(), *(archived_files(bucket) if thorough or not ended else ())]
    if turns and max(turns) > (known := deliveries.newest_turn(database)):
        raise BucketAhead(f"its deliveries reach number {max(turns)}, the database's {known}")
    if ended and (number := delivery_rebuild.unfinished_among(database, ended)):
        raise BucketAhead(f"it has the end of delivery {number}, which the database lacks")


def archived_files(bucket: Bucket) -> dict[int, Stored]:
    """By the number of their delivery."""
    listed = [stored for folder in _ARCHIVE for stored in bucket.list(folder)]
    # The shortest key comes last, and so is taken: a failed file lies beside the text of its error.
    paths = ((stored.key.split("/"), stored) for stored in sorted(listed, key=lambda stored: -len(stored.key)))
    return {int(path[2]): stored for path, stored in paths if len(path) > 3 and path[2].isdecimal()}
