"""Every issue of a load, stored in runs."""

from collections.abc import Iterator

import msgspec

from chalicelib.core.answers.receipts import ListedIssue
from chalicelib.store.mongo.database import Database, MongoCollection, own
from chalicelib.store.mongo.shards import delete_all


def save_issues(database: Database, turn: int, start: int, issues: list[ListedIssue]) -> None:
    """`start` is the number of issues before these."""
    run = {"turn": turn, "start": start, "issues": msgspec.to_builtins(issues)}
    _table(database).replace_one({"_id": f"{turn}-{start}-{len(issues)}"}, run, upsert=True)


def read_issues(database: Database, turn: int) -> Iterator[ListedIssue]:
    given = 0
    for run in _table(database).find({"turn": turn}, sort=[("start", 1)], batch_size=20):
        # Runs overlap where a loader that was taken over went on for a moment.
        fresh = run["issues"][given - run["start"] :]
        given += len(fresh)
        yield from msgspec.convert(fresh, list[ListedIssue])


def drop_issues_from(database: Database, turn: int, start: int) -> None:
    delete_all(_table(database), {"turn": turn, "start": {"$gte": start}})


def turns_with_issues(database: Database) -> list[int]:
    return list(_table(database).distinct("turn"))


def forget_issues(database: Database, turns: list[int]) -> None:
    if turns:
        _table(database).delete_many({"turn": {"$in": turns}})


def _table(database: Database) -> MongoCollection:
    return own(database, "issues")
