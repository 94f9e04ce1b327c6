"""A pull lands a file under a token of the file's id and how often it has landed before."""

from collections.abc import Iterator

import msgspec

from chalicelib.store.mongo.database import Database, own
from chalicelib.store.mongo.pulls.remote_files import FileState


def next_token(state: FileState) -> str:
    return f"{state.id} {state.landings}"


def last_landings(database: Database) -> Iterator[tuple[str, FileState]]:
    """Each file that has landed, after the token of its latest landing."""
    for found in own(database, "remote_files").find({"landings": {"$gt": 0}}):
        state = msgspec.convert(found, FileState)
        yield f"{state.id} {state.landings - 1}", state
