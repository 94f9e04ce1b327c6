"""The incidents that an alert has told of."""

from chalicelib.store.mongo.database import Database, now, own


def told(database: Database) -> set[str]:
    return set(own(database, "incidents").distinct("_id"))


def mark_told(database: Database, key: str) -> None:
    own(database, "incidents").replace_one({"_id": key}, {"told": now()}, upsert=True)


def forget(database: Database, keys: list[str]) -> None:
    own(database, "incidents").delete_many({"_id": {"$in": keys}})
