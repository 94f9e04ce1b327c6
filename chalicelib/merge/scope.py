"""Which of a feed's claims a delivery withdraws by leaving their records out."""

from array import array
from bisect import bisect_left
from collections.abc import Iterable
from hashlib import blake2b

from msgspec import Struct

from chalicelib.core.catalog import KeyPath, value_at
from chalicelib.core.model import Record
from chalicelib.core.values import as_text
from chalicelib.merge.recency import is_earlier, recency, recency_of


class Scope(Struct, frozen=True):
    """The groups that a delivery is a snapshot of. With no `paths`, all of the feed's claims are one group."""

    paths: list[KeyPath]
    groups: bytes
    """Those that its rows name. Packed, since each delivery of a feed may name very many, and an undo reads all."""
    deleted: dict[int, str] = {}
    """Those that only delete rows name, each with its row's `newer_by`."""
    newer_by: KeyPath = ()
    spared: frozenset[str] = frozenset()
    """The IDs of rejected rows."""
    overruled: frozenset[str] = frozenset()
    """The IDs of rows that a delete row for their group follows."""

    def withdraws(self, record_id: str, said: Record, named: bool) -> bool:
        """`said` is the feed's claim, and `named` whether a row of the delivery has this ID."""
        if named:
            return record_id in self.overruled
        if record_id in self.spared:
            return False
        group = group_of(said, self.paths)
        if group in self.deleted:
            return not self.spares_as_newer(said)
        groups = memoryview(self.groups).cast("q")
        at = bisect_left(groups, group)
        return at < len(groups) and groups[at] == group

    def spares_as_newer(self, said: Record) -> bool:
        """Whether a claim is newer than the delete row for its group."""
        version = self.deleted.get(group_of(said, self.paths))
        if version is None or not self.newer_by:
            return False
        return is_earlier(recency_of(version), recency(said, self.newer_by))


def group_of(record: Record, paths: list[KeyPath]) -> int:
    """A digest of its values at these paths."""
    texts = ("" if (value := value_at(record, path)) is None else as_text(value) for path in paths)
    return int.from_bytes(blake2b("\0".join(texts).encode(), digest_size=8).digest(), signed=True)


def pack_groups(groups: Iterable[int]) -> bytes:
    return array("q", sorted(groups)).tobytes()
