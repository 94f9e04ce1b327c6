"""Counts of what batches do, which add up to a receipt and to the catalog's counts."""

from collections import Counter
from collections.abc import Iterable
from typing import Any, NamedTuple

from msgspec import Struct

from chalicelib.core.answers.receipts import Example
from chalicelib.core.catalog import Fields, add_counts
from chalicelib.core.model import Keys, Record
from chalicelib.core.names import name_of
from chalicelib.core.values import Kind, kind_of
from chalicelib.merge.diff import Change, by_path, respelled
from chalicelib.merge.excerpts import excerpts

_EXAMPLES = 3
_WITHDRAWN_IDS = 100
_PATHS_WITH_ALL_EXAMPLES = 100
_NEW_ROWS = 3000


class NewRow(NamedTuple):
    id: str
    number: int
    sheet: str | None
    member: str | None


class Tally(Struct):
    # What became of rows.
    inserted: int = 0
    updated: int = 0
    unchanged: int = 0
    skipped: int = 0
    # What became of records, claims and values.
    met: int = 0
    """Stored records that were looked at."""
    overwritten: int = 0
    removed: int = 0
    withdrawn: int = 0
    outranked: int = 0
    withdrawn_ids: list[str] = []
    """The first few."""
    new_rows: list[NewRow] = []
    """Those that became new records. Of many, a sample."""
    paths: dict[str, int] = {}
    """By path, the stored records that change there."""
    examples: dict[str, list[Example]] = {}
    kinds: dict[str, dict[Kind, int]] = {}
    """By stored key, how many more or fewer values of each kind are stored."""
    refused: dict[str, str] = {}
    """By ID, why MongoDB refused a change. Such a change is in no other count."""

    def count_inserts(self, records: list[Record], their_keys: list[Keys], fields: Fields) -> None:
        """For many records at once. `fields` has at least their kinds."""
        self.inserted += len(records)
        counts: Counter[str] = Counter()
        for keys, alike in Counter(their_keys).items():  # most records have the same keys
            counts.update(keys if alike == 1 else dict.fromkeys(keys, alike))
        for key, count in counts.items():
            kinds = fields[key].kinds
            if len(kinds) == 1:
                self._count_kind(key, next(iter(kinds)), count)
            else:
                for kind, some in Counter(kind_of(record[key]) for record in records if key in record).items():
                    self._count_kind(key, kind, some)

    def count_values(self, change: Change) -> bool:
        """Count what happens to a record's values, and say whether a reader would see any of it."""
        old, new = change.old, change.new
        if old is None or new is None:
            self.removed += old is not None
            for key, value in (old or new or {}).items():
                self._count_kind(key, kind_of(value), 1 if old is None else -1)
            return old is not new
        news = overwrites = False
        for key in old | new:
            before, after = old.get(key), new.get(key)
            if type(before) is not type(after):
                self._count_retyping(key, before, after)
                if respelled(before, after):
                    continue
            if isinstance(before, dict | list):
                parts = {path: pair for path, *pair in by_path(name_of(key), before, after)}
                for path, pair in parts.items():
                    self._count_path(path, change.id, *pair)
                if not parts:
                    continue
            else:
                self._count_path(name_of(key), change.id, before, after)
            news, overwrites = True, overwrites or before is not None
        self.overwritten += overwrites
        return news

    def count_row(self, change: Change | None) -> None:
        if change is None or not self.count_values(change):
            self.unchanged += 1
        elif change.old is None:
            self.inserted += 1
        else:
            self.updated += 1

    def count_withdrawal(self, record_id: str) -> None:
        self.withdrawn += 1
        if len(self.withdrawn_ids) < _WITHDRAWN_IDS:
            self.withdrawn_ids.append(record_id)

    def add(self, other: "Tally") -> None:
        for name in self.__struct_fields__:
            if isinstance(count := getattr(other, name), int):
                setattr(self, name, getattr(self, name) + count)
        self.withdrawn_ids = (self.withdrawn_ids + other.withdrawn_ids)[:_WITHDRAWN_IDS]
        self.new_rows += other.new_rows[: _NEW_ROWS - len(self.new_rows)]
        add_counts(self.paths, other.paths)
        for path, examples in other.examples.items():
            self._keep_examples(path, examples)
        for key, kinds in other.kinds.items():
            for kind, count in kinds.items():
                self._count_kind(key, kind, count)
        self.refused |= other.refused

    @classmethod
    def total(cls, tallies: Iterable["Tally"]) -> "Tally":
        total = cls()
        for tally in tallies:
            total.add(tally)
        return total

    def adjust(self, fields: Fields) -> None:
        """Bring the kinds of top-level fields up to date, in place."""
        for key, kinds in self.kinds.items():
            if key in fields:
                add_counts(fields[key].kinds, kinds)

    def _count_kind(self, key: str, kind: Kind, count: int) -> None:
        kinds = self.kinds.get(key) or self.kinds.setdefault(key, {})
        kinds[kind] = kinds.get(kind, 0) + count

    def _count_retyping(self, key: str, before: Any, after: Any) -> None:
        if before is not None:
            self._count_kind(key, kind_of(before), -1)
        if after is not None:
            self._count_kind(key, kind_of(after), 1)

    def _count_path(self, path: str, record_id: str, old: Any, new: Any) -> None:
        seen = self.paths[path] = self.paths.get(path, 0) + 1
        if seen <= _EXAMPLES:
            self._keep_examples(path, [Example(record_id, *excerpts(old, new))])

    def _keep_examples(self, path: str, examples: list[Example]) -> None:
        kept = self.examples.setdefault(path, [])
        most = _EXAMPLES if len(self.examples) <= _PATHS_WITH_ALL_EXAMPLES else 1
        kept += examples[: max(most - len(kept), 0)]
