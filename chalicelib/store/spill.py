"""Working data that may outgrow memory, in a temporary SQLite database that vanishes when it is closed."""

import pickle
import zlib
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Generic, TypeVar

if TYPE_CHECKING:
    import sqlite3

_Value = TypeVar("_Value")


def open_spill(schema: str) -> "sqlite3.Connection":
    import sqlite3  # most loads spill nothing

    spill = sqlite3.connect("")
    spill.executescript(schema)
    return spill


def compressed(value: object) -> bytes:
    return zlib.compress(pickle.dumps(value), 1)


def decompressed(packed: bytes) -> Any:
    return pickle.loads(zlib.decompress(packed))


class SpilledById(Generic[_Value]):
    """The latest value for each record's ID. It costs nothing until one is written."""

    def __init__(self, compress: bool) -> None:
        """Compressing pays for whole records, but not for a few fields."""
        self._pack = compressed if compress else pickle.dumps
        self._unpack = decompressed if compress else pickle.loads
        self._spill: sqlite3.Connection | None = None

    def write(self, values: Iterable[tuple[str, _Value]]) -> None:
        self._spill = self._spill or open_spill("CREATE TABLE latest (id TEXT PRIMARY KEY, value BLOB)")
        self._spill.executemany("REPLACE INTO latest VALUES (?, ?)", ((one, self._pack(v)) for one, v in values))

    def read(self, ids: Iterable[str]) -> dict[str, _Value]:
        if self._spill is None:
            return {}
        found = (self._spill.execute("SELECT id, value FROM latest WHERE id = ?", [one]) for one in ids)
        return {record_id: self._unpack(packed) for rows in found for record_id, packed in rows}

    def close(self) -> None:
        if self._spill:
            self._spill.close()
