"""Counts of what journal entries do, which add up to a receipt and to the catalog's counts."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from chalicelib.core.catalog import Fields, add_counts
from chalicelib.core.model import Record
from chalicelib.core.values import Kind, kind_of, shown
from chalicelib.merge.changes import respelled
from chalicelib.store.mongo.database import Document

EXAMPLES = 3
_EXAMPLE_CHARACTERS = 200
_FIELDS_WITH_EXAMPLES = 100


@dataclass
class Tally:
    records: Counter[str] = field(default_factory=Counter)
    """Records that were inserted, updated, unchanged, older or removed; "overwritten" ones also lost a value."""
    fields: Counter[str] = field(default_factory=Counter)
    """By field, the stored records whose value changes."""
    examples: dict[str, list[Document]] = field(default_factory=dict)
    kinds: dict[str, Counter[Kind]] = field(default_factory=dict)
    """By field, how many more or fewer values of each kind are stored."""

    def count_inserts(self, records: list[Record], known: Fields) -> None:
        self.records["inserted"] += len(records)
        counts: Counter[str] = Counter()
        for keys, alike in Counter(map(tuple, records)).items():  # most records have the same keys
            counts.update(keys if alike == 1 else dict.fromkeys(keys, alike))
        for key, count in counts.items():
            kinds = known[key].kinds
            if len(kinds) == 1:
                self._kinds(key)[next(iter(kinds))] += count
            else:
                self._kinds(key).update(kind_of(record[key]) for record in records if key in record)

    def count_removals(self, records: list[Record]) -> None:
        self.records["removed"] += len(records)
        shapes = [(tuple(record), tuple(map(type, record.values()))) for record in records]
        examples = dict(zip(shapes, records, strict=True))
        for shape, alike in Counter(shapes).items():
            for key, value in examples[shape].items():
                self._kinds(key)[kind_of(value)] -= alike

    def count_change(self, record_id: str, old: Record, new: Record) -> bool:
        """Also says whether the record loses a value."""
        news = overwrites = False
        for key in old | new:
            before, after = old.get(key), new.get(key)
            if type(before) is not type(after):
                self._count_kinds(key, before, after)
                if respelled(before, after):
                    continue
            news, overwrites = True, overwrites or before is not None
            seen = self.fields[key] = self.fields.get(key, 0) + 1
            if seen <= EXAMPLES:
                self._note(key, [{"id": record_id, "old": _excerpt(before), "new": _excerpt(after)}])
        self.records["updated" if news else "unchanged"] += 1
        self.records["overwritten"] += overwrites
        return overwrites

    def add(self, other: "Tally") -> None:
        self.records.update(other.records)
        self.fields.update(other.fields)
        for key, examples in other.examples.items():
            self._note(key, examples)
        for key, kinds in other.kinds.items():
            self._kinds(key).update(kinds)

    def adjust(self, fields: Fields, *, only_up: bool = False) -> None:
        """Bring the kinds of top-level fields up to date, in place."""
        for key, kinds in self.kinds.items():
            if key in fields:
                add_counts(fields[key].kinds, +kinds if only_up else kinds)

    def document(self) -> Document:
        return vars(self)

    @classmethod
    def of(cls, stored: Document) -> "Tally":
        kinds = {key: Counter(counts) for key, counts in stored["kinds"].items()}
        return cls(Counter(stored["records"]), Counter(stored["fields"]), stored["examples"], kinds)

    @classmethod
    def total(cls, tallies: Iterable["Tally"]) -> "Tally":
        total = cls()
        for tally in tallies:
            total.add(tally)
        return total

    def _kinds(self, key: str) -> Counter[Kind]:
        return self.kinds[key] if key in self.kinds else self.kinds.setdefault(key, Counter())

    def _count_kinds(self, key: str, before: Any, after: Any) -> None:
        kinds = self._kinds(key)
        if before is not None:
            kinds[kind_of(before)] -= 1
        if after is not None:
            kinds[kind_of(after)] += 1

    def _note(self, key: str, examples: list[Document]) -> None:
        if key in self.examples or len(self.examples) < _FIELDS_WITH_EXAMPLES:
            self.examples[key] = (self.examples.get(key, []) + examples)[:EXAMPLES]


def _excerpt(value: Any) -> Any:
    plain = shown(value)
    if isinstance(plain, dict | list):
        import orjson

        plain = orjson.dumps(plain).decode()
    return plain[:_EXAMPLE_CHARACTERS] + "…" if isinstance(plain, str) and len(plain) > _EXAMPLE_CHARACTERS else plain
