"""What is kept about every row of a file while it is read, in a few bytes a row."""

import pickle
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from chalicelib.core import limits
from chalicelib.core.errors import BadFile
from chalicelib.core.model import Issue

BUCKETS = 256
_LOOSE_IDS = 100_000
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


@dataclass
class Tally:
    """The counts and issues of one pass over a file."""

    rows: int = 0
    cells: int = 0
    rejected: int = 0
    rejected_ids: list[str] = field(default_factory=list)
    cut_off: bool = False
    issues: CompressedList[Issue] = field(default_factory=CompressedList)
    more_issues: CompressedList[Issue] = field(default_factory=CompressedList)
    """One for each further row that an issue counts as "and 3 more"."""

    def meet(self, rows: int, cells: int = 0) -> None:
        """Count rows, empty ones too, against the limits."""
        self.rows += rows
        self.cells += cells
        if self.rows > limits.FILE_ROWS:
            raise BadFile(f"it has more than {limits.FILE_ROWS:,} rows.", "Split it into smaller files.")
        if self.cells > limits.FILE_CELLS:
            raise BadFile(f"it has more than {limits.FILE_CELLS:,} cells.", "Split it into smaller files.")

    def reject(self, issue: Issue, record_id: str | None = None) -> None:
        self.rejected += 1
        if record_id:
            self.rejected_ids.append(record_id)
        self.issues.append(issue)


def bucket_of(record_id: str) -> int:
    return zlib.crc32(record_id.encode()) % BUCKETS


class Ledger:
    """The IDs of a file. Many IDs are dealt into buckets, so that repeats are found a bucket at a time."""

    def __init__(self) -> None:
        self.count = 0
        self._ids: list[str] = []
        self._buckets: list[CompressedList[str]] = []

    def add(self, ids: list[str]) -> None:
        self.count += len(ids)
        self._ids += ids
        if self.count > _LOOSE_IDS:
            self._buckets = self._buckets or [CompressedList(200) for _ in range(BUCKETS)]
            for record_id in self._ids:
                self._buckets[bucket_of(record_id)].append(record_id)
            self._ids = []

    def repeats(self, buckets: range = range(BUCKETS)) -> dict[str, int]:
        """How often each ID of these buckets came, for those that came more than once."""
        if not self._buckets:
            return {one: count for one, count in _repeated(self._ids) if bucket_of(one) in buckets}
        return {one: count for at in buckets for one, count in _repeated(list(self._buckets[at]))}

    def count_repeats(self) -> tuple[int, int]:
        """How many IDs came more than once, and how many rows have those IDs."""
        groups: list[Iterable[str]] = [self._ids, *self._buckets]
        counts = Counter(count for ids in groups for _, count in _repeated(list(ids)))
        return counts.total(), sum(count * ids for count, ids in counts.items())


def _repeated(ids: list[str]) -> list[tuple[str, int]]:
    if len(set(ids)) == len(ids):
        return []
    return [(one, count) for one, count in Counter(ids).items() if count > 1]
