"""Every issue of a load, stored in runs."""

from collections.abc import Iterator

from chalicelib.store.mongo.database import Database, Document, own


def save_issues(database: Database, turn: int, start: int, issues: list[Document]) -> None:
    """A recovered load finds the same issues in the same order, so runs that overlap agree."""
    run = {"turn": turn, "start": start, "issues": issues}
    own(database, "issues").replace_one({"_id": f"{turn}-{start}-{len(issues)}"}, run, upsert=True)


def read_issues(database: Database, turn: int) -> Iterator[Document]:
    given = 0
    for run in own(database, "issues").find({"turn": turn}, sort=[("start", 1)], batch_size=20):
        fresh = run["issues"][given - run["start"] :]
        given += len(fresh)
        yield from fresh
