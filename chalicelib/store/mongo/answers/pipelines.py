"""Running a pipeline: its documents in batches of bounded size, and MongoDB's limits in our words."""

import math
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from typing import Any

import bson
from bson.codec_options import DatetimeConversion
from pymongo.command_cursor import CommandCursor
from pymongo.cursor import Cursor
from pymongo.errors import DocumentTooLarge, ExecutionTimeout, OperationFailure

from chalicelib.core.deadline import Deadline
from chalicelib.core.errors import BadQuery, TooSlow
from chalicelib.store.mongo.answers import snapshots
from chalicelib.store.mongo.database import Database, Document, MongoCollection
from chalicelib.store.mongo.shards import has_shards

EXPORT_HINT = "Send the same query to POST /exports, which runs in the background, or page it with page_size."

_FIRST_ROWS, _MOST_ROWS, _FETCHED_ROWS = 16, 500, 5000
_BATCH_BYTES = 1024 * 1024

_OUT_OF_MEMORY = {146, 292, 16819, 16945}
_TOO_LARGE = {15, 232, 4568, 10334, 13548, 17419, 17420, 4031700, 7749501}
_ATLAS = 8000
_BAD_VALUE = {2, 14, 159, 241}
_FIRST_UNNAMED_CODE = 15000


def records(database: Database, collection: str, managed: bool) -> MongoCollection:
    if managed:
        return database[collection]
    # Other programs store dates that Python's own cannot hold.
    options = database.codec_options.with_options(datetime_conversion=DatetimeConversion.DATETIME_AUTO)
    return database.get_collection(collection, options)


def batches(
    table: MongoCollection, pipeline: list[Document], deadline: Deadline, most: int = _MOST_ROWS
) -> Generator[list[Document], None, None]:
    """No batch is empty. Past the deadline, TooSlow is raised in place of the next."""
    with _limits(), _cursor(table, pipeline, deadline) as cursor:
        count = _FIRST_ROWS
        while rows := cursor.to_list(max(1, min(count, most, _MOST_ROWS))):
            if deadline.passed:
                raise _too_slow()
            more = cursor.alive
            count = _BATCH_BYTES // len(bson.encode(rows[-1])) if more else 0
            yield rows
            if not more:
                return


def batches_at(
    table: MongoCollection,
    time: snapshots.ClusterTime,
    pipeline: list[Document],
    deadline: Deadline,
    most: int,
    lost: Callable[[], None],
) -> Generator[list[Document], None, None]:
    """The same from a snapshot. If the answer outlasts that, `lost` is called and the rest is read without one."""
    given, last = 0, b""
    with snapshots.unless_gone(), closing(batches(snapshots.table_at(table, time), pipeline, deadline, most)) as found:
        for rows in found:
            given, last = given + len(rows), bson.encode(rows[-1])
            yield rows
        return
    lost()
    if given and has_shards(table.database) and not any("$sort" in stage for stage in pipeline):
        message = "The answer has outlasted MongoDB's snapshot, and shards give rows in no fixed order."
        raise TooSlow(message, "Ask again with ORDER BY, or as an export.")
    # Starting again at the last row that was given shows whether the rows have kept their places.
    with closing(batches(table, [*pipeline, {"$skip": max(given - 1, 0)}], deadline, most)) as found:
        rows = next(found, [])
        if given and (not rows or bson.encode(rows.pop(0)) != last):
            message = "The answer has outlasted MongoDB's snapshot, and its rows have moved meanwhile."
            raise TooSlow(message, "Ask again with ORDER BY, between deliveries, or as an export.")
        yield from [rows] if rows else []
        yield from found


def _cursor(
    table: MongoCollection, pipeline: list[Document], deadline: Deadline
) -> Cursor[Document] | CommandCursor[Document]:
    time = max(int(deadline.left * 1000), 1) if math.isfinite(deadline.left) else 0
    match pipeline:
        case [{"$match": wanted}, {"$project": columns}]:
            # MongoDB starts on a find sooner, which is much of a look-up's time.
            return table.find(wanted, columns, batch_size=_FETCHED_ROWS, max_time_ms=time)
    return table.aggregate(pipeline, allowDiskUse=True, batchSize=_FETCHED_ROWS, maxTimeMS=time)


def places_left(
    database: Database, rows: Sequence[Document | None], keys: list[str], stages: list[Document]
) -> list[int]:
    """The places of the rows that these stages keep. The rows are not stored, and only their `keys` are sent."""
    documents = [
        {"_id": at, **{key: row[key] for key in keys if key in row}} for at, row in enumerate(rows) if row is not None
    ]
    return sorted(_places_left(database, documents, stages)) if documents else []


def _places_left(database: Database, documents: list[Document], stages: list[Document]) -> list[int]:
    try:
        pipeline: list[Document] = [{"$documents": {"$literal": documents}}, *stages, {"$project": {"_id": 1}}]
        return [found["_id"] for found in database.aggregate(pipeline, batchSize=len(documents) + 1)]
    except DocumentTooLarge:
        if not (half := len(documents) // 2):
            raise
        return _places_left(database, documents[:half], stages) + _places_left(database, documents[half:], stages)


def indexed_paths(database: Database, collection: str) -> frozenset[str]:
    """The paths that lead an index which has every record, and compares text as a query does."""
    indexes = database[collection].list_indexes()
    whole = (one["key"] for one in indexes if not {"partialFilterExpression", "collation", "hidden"} & one.keys())
    return frozenset(path for keys in whole for path, kind in list(keys.items())[:1] if kind in (1, -1, "hashed"))


def explain(table: MongoCollection, pipeline: list[Document]) -> Document:
    """How MongoDB would find the records: the stages of its plan, and the indexes that they use."""
    with _limits():
        command = {"aggregate": table.name, "pipeline": pipeline, "cursor": {}}
        answer = table.database.command("explain", command, verbosity="queryPlanner")
    steps = [step for found in _holding(answer, "winningPlan") for step in _holding(found["winningPlan"], "stage")]
    indexes = dict.fromkeys(step["indexName"] for step in steps if "indexName" in step)
    # MongoDB plans a look-up only when it runs it.
    for lookup in _holding(pipeline, "foreignField"):
        known = table.database[lookup["from"]].list_indexes()
        leading = [index["name"] for index in known if next(iter(index["key"])) == lookup["foreignField"]]
        indexes |= dict.fromkeys(f"{lookup['from']}.{name}" for name in leading[:1])
    return {"stages": [step["stage"] for step in steps], "indexes": list(indexes)}


def _holding(value: Any, key: str) -> Iterator[Document]:
    if isinstance(value, dict) and key in value:
        yield value
    if isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _holding(inner, key)


def _too_slow() -> TooSlow:
    return TooSlow("The answer cannot be finished in the time that one request has.", EXPORT_HINT)


@contextmanager
def _limits() -> Iterator[None]:
    try:
        yield
    except ExecutionTimeout as error:
        raise _too_slow() from error
    except DocumentTooLarge as error:
        raise BadQuery("The query is larger than the 16 MB that MongoDB takes.", "Split it.") from error
    except OperationFailure as error:
        reason = str((error.details or {}).get("errmsg", "")).rpartition(":: caused by :: ")[2][:200].rstrip(". ")
        if error.code in _OUT_OF_MEMORY:
            hint = (
                "Narrow it with WHERE or LIMIT, select fewer columns, or sort and join by an index. "
                "Atlas's Free and Flex tiers sort 32 MB at most."
            )
            raise BadQuery("The query needs more memory than this MongoDB tier allows.", hint) from error
        past_tier = error.code == _ATLAS and any(word in reason.lower() for word in ("pipeline", "nest", "tier"))
        if past_tier or error.code in _TOO_LARGE:
            raise BadQuery(f"The query is past a limit of this MongoDB tier: {reason}.", "Simplify it.") from error
        if error.code in _BAD_VALUE or (error.code or 0) >= _FIRST_UNNAMED_CODE:
            raise BadQuery(f"MongoDB could not work out the answer: {reason}.") from error
        raise
