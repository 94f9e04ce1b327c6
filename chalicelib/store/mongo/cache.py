"""What a process remembers of a database from one request to the next."""

import math
from typing import Generic, NamedTuple, TypeVar

from chalicelib.core.deadline import Deadline
from chalicelib.store.mongo.database import Database

_Value = TypeVar("_Value")


class _Kept(NamedTuple, Generic[_Value]):
    client: object
    until: Deadline
    value: _Value


class DatabaseCache(Generic[_Value]):
    """One value for each name, such as a collection's. Another client may reach another server, so it finds none."""

    def __init__(self) -> None:
        self._kept: dict[tuple[str, str], _Kept[_Value]] = {}

    def get(self, database: Database, name: str) -> _Value | None:
        kept = self._kept.get((database.name, name))
        return kept.value if kept and kept.client is database.client and not kept.until.passed else None

    def put(self, database: Database, name: str, value: _Value, seconds: float = math.inf) -> None:
        self._kept[database.name, name] = _Kept(database.client, Deadline.after(seconds), value)

    def clear(self) -> None:
        self._kept.clear()
