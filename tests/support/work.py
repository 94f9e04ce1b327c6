"""How much the database works for something. Unlike a time, that is the same on any machine."""

from collections import Counter
from contextlib import contextmanager


@contextmanager
def examined(database):
    """Once the block ends, the counter has the documents that were read, by collection."""
    counts = Counter()
    database.create_collection("system.profile", capped=True, size=50_000_000)
    database.command("profile", 2)
    try:
        yield counts
    finally:
        database.command("profile", 0)
    for step in database["system.profile"].find({}, ["ns", "docsExamined"]):
        counts[step["ns"].partition(".")[2]] += step.get("docsExamined", 0)
    database["system.profile"].drop()
