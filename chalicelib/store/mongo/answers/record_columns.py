"""Expressions that tell, from a record's bookkeeping, when its values last changed and which feeds claim it."""

from datetime import datetime
from itertools import accumulate

from chalicelib.core.names import BOOKKEEPING, CORRECTIONS, EARLIER
from chalicelib.store.mongo.arrivals import deliveries
from chalicelib.store.mongo.contents.bookkeeping import FEEDS_PATH, VALUES_STAMP
from chalicelib.store.mongo.contents.catalogs import read_state
from chalicelib.store.mongo.contents.journal import stamp_of
from chalicelib.store.mongo.database import Database, Document, own


def updated_column(database: Database, collection: str) -> Document:
    """A stamp has its turn, and deliveries, which never expire, have each turn's time."""
    times = _turn_times(database, collection)
    turn = {"$floor": {"$divide": [VALUES_STAMP, stamp_of(1)]}}
    # MongoDB makes a hash table of a constant array. For a turn that is not in it, -1 leads to the null at the end.
    return {"$arrayElemAt": [{"$literal": [*times.values(), None]}, {"$indexOfArray": [{"$literal": [*times]}, turn]}]}


def feeds_column(database: Database, collection: str) -> Document:
    state = read_state(database, collection)
    first = {"$literal": [state.first_feed] if state and state.first_feed else []}
    claiming = {"$ifNull": [f"${FEEDS_PATH}", {"$cond": [f"${BOOKKEEPING}", first, []]}]}
    return {"$sortArray": {"input": {"$setDifference": [claiming, [CORRECTIONS, EARLIER]]}, "sortBy": 1}}


def _turn_times(database: Database, collection: str) -> dict[int, datetime]:
    """When each turn ended, or for one that has not, when it was queued. No turn is earlier than the one before."""
    times, undone = {}, []
    wanted = ["turn", "loaded_turn", "received", "queued", "finished", "status"]
    for one in own(database, "deliveries").find({"collection": collection}, wanted):
        times[one["turn"]] = one.get("queued") or one["received"]
        if one.get("loaded_turn") and one.get("finished"):
            times[one["loaded_turn"]] = one["finished"]
        if one["status"] == "undone":
            undone.append(one["_id"])
    for delivery in deliveries.get_many(database, undone).values() if undone else ():
        if delivery.undone and delivery.undone.time:
            ended = datetime.fromisoformat(delivery.undone.time).replace(tzinfo=None)
            times[delivery.turn] = max(times[delivery.turn], ended)
    turns = sorted(times)
    return dict(zip(turns, accumulate((times[turn] for turn in turns), max), strict=True))
