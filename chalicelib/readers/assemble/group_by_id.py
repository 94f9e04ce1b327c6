"""The rows of a file regrouped by ID, so that very many repeated IDs can be folded in little memory and no disk."""

from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter

from chalicelib.core import limits
from chalicelib.core.model import Record
from chalicelib.readers.assemble.chunks import Chunk, FirstPass, groups_by_size
from chalicelib.readers.assemble.compressed_list import CompressedList
from chalicelib.readers.assemble.seen_ids import BUCKETS, bucket_of

_SHARE_BYTES = 192 * limits.MB  # before compression
_LOOSE_BYTES = 16 * 1024
_Row = tuple[str | None, str, int, Record, int]
"""Its sheet, ID, number, record and size."""


class RowsById:
    """Holds the rows compressed, in buckets by ID. If they do not all fit, each pass over the file fills a share."""

    def __init__(self, first: FirstPass) -> None:
        self._first = first
        step = -(-BUCKETS // (1 + first.size // _SHARE_BYTES))
        self._shares = [range(at, min(at + step, BUCKETS)) for at in range(0, BUCKETS, step)]
        self._rows: dict[int, CompressedList[_Row]] = {}

    def buckets(self) -> Iterator[tuple[range, Iterator[Chunk]]]:
        for share in self._shares:
            if share.start not in self._rows:
                self._fill(share)
            for at in share:
                yield range(at, at + 1), _chunks(self._rows[at])

    def _fill(self, share: range) -> None:
        loose = max(1, _LOOSE_BYTES * self._first.seen_ids.count // self._first.size)
        self._rows = {at: CompressedList(loose) for at in share}
        for chunk in self._first.chunks():
            size = chunk.size // len(chunk.ids)
            for record_id, row, record in zip(chunk.ids, chunk.rows, chunk.records(), strict=True):
                if bucket := self._rows.get(bucket_of(record_id)):
                    bucket.append((chunk.sheet, record_id, row, record, size))


def _chunks(bucket: CompressedList[_Row]) -> Iterator[Chunk]:
    for sheet, rows in groupby(bucket, itemgetter(0)):
        for group in groups_by_size(rows, itemgetter(4), limits.BATCH_BYTES):
            _, ids, numbers, records, sizes = zip(*group, strict=True)
            yield Chunk(sheet, list(numbers), list(ids), sum(sizes), {}, list(records))
