"""A list that takes a few bytes an item, for what is kept about every row of a file."""

import pickle
import zlib
from collections.abc import Iterator
from typing import Generic, TypeVar

_Item = TypeVar("_Item")


class CompressedList(Generic[_Item]):
    """A list that only grows, and compresses all but its last items."""

    def __init__(self, loose: int = 5_000) -> None:
        self._packed: list[bytes] = []
        self._items: list[_Item] = []
        self._loose = loose

    def append(self, item: _Item) -> None:
        self._items.append(item)
        if len(self._items) >= self._loose:
            self._packed.append(zlib.compress(pickle.dumps(self._items), 1))
            self._items = []

    def __iter__(self) -> Iterator[_Item]:
        for packed in self._packed:
            yield from pickle.loads(zlib.decompress(packed))
        yield from self._items
