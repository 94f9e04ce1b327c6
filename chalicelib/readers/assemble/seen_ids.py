"""The IDs of a file, kept to find those that repeat."""

import zlib
from collections import Counter
from collections.abc import Iterable

from chalicelib.readers.assemble.compressed_list import CompressedList

BUCKETS = 256
_LOOSE_IDS = 500_000


def bucket_of(record_id: str) -> int:
    return zlib.crc32(record_id.encode()) % BUCKETS


class SeenIds:
    """The IDs of a file. Many IDs are spread over buckets, so that repeats are found a bucket at a time."""

    def __init__(self) -> None:
        self.count = 0
        self._ids: list[str] = []
        self._buckets: list[CompressedList[str]] = []
        self._repeats: tuple[int, int] | None = None

    def add(self, ids: list[str]) -> None:
        self.count, self._repeats = self.count + len(ids), None
        self._ids += ids
        if self.count > _LOOSE_IDS:
            self._buckets = self._buckets or [CompressedList(200) for _ in range(BUCKETS)]
            for record_id in self._ids:
                self._buckets[bucket_of(record_id)].append(record_id)
            self._ids = []

    def repeats(self, buckets: range = range(BUCKETS)) -> dict[str, int]:
        """How often each ID of these buckets came, for those that came more than once."""
        if not any(self.count_repeats()):
            return {}
        if not self._buckets:
            return {one: count for one, count in _repeated(self._ids) if bucket_of(one) in buckets}
        return {one: count for at in buckets for one, count in _repeated(list(self._buckets[at]))}

    def count_repeats(self) -> tuple[int, int]:
        """How many IDs came more than once, and how many rows have those IDs."""
        if self._repeats is None:
            groups: list[Iterable[str]] = [self._ids, *self._buckets]
            counts = Counter(count for ids in groups for _, count in _repeated(list(ids)))
            self._repeats = counts.total(), sum(count * ids for count, ids in counts.items())
        return self._repeats


def _repeated(ids: list[str]) -> list[tuple[str, int]]:
    if len(set(ids)) == len(ids):
        return []
    return [(one, count) for one, count in Counter(ids).items() if count > 1]
