"""A compiled query, as a pipeline for the whole answer or for the part that follows a known row."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from chalicelib.core.catalog import Fields
from chalicelib.core.model import Record
from chalicelib.sql.values.mql import NOTHING, SCRATCH, Filter, Stage, combined, constant, or_else


class SortKey(NamedTuple):
    path: str
    descending: bool = False
    type: str | None = None
    plain: bool = False
    """Whether it is a stored field of that one kind, in which a plain match, and so an index, can find a place."""
    record_of: str | None = None
    """The collection, if it is the `_id` of a record that feeddock loaded."""


class Place(NamedTuple):
    """How far an answer has come: its rows so far, and the sort keys of the last."""

    rows: int
    keys: Sequence[Any]


@dataclass(frozen=True, slots=True)
class Relation:
    """Rows that a query reads: those that some stages make of a collection's records."""

    collection: str
    stages: list[Stage]
    fields: Fields
    keys: list[SortKey]
    """The order of its rows, in which no two tie."""
    streams: bool = False
    """Whether records that are read in the order of `_id`, which is then the first key, give rows in that order."""
    id_key: str | None = None
    sorted: bool = False
    """Whether its stages have put the rows in that order, which an answer then keeps."""
    id_prefix: str | None = None
    """What `_id` has before the ID, as long as the rows are the collection's own records."""
    indexed: frozenset[str] = frozenset()
    """The paths by which an index finds its rows, if it is asked before the stages."""

    def then(self, stages: list[Stage]) -> "Relation":
        return replace(self, stages=[*self.stages, *stages]) if stages else self


@dataclass(frozen=True, slots=True)
class QueryPlan:
    collection: str
    """The one that its pipelines start from."""
    fields: Fields
    """The columns of the answer, by their keys in the pipeline's documents."""
    stages: list[Stage]
    keys: list[SortKey]
    """An order in which no two rows tie."""
    sorts: bool
    """False if the keys only tell records, and their unwound rows, apart: the query asks for no order."""
    finish: list[Stage]
    limit: int | None
    offset: int
    streams: bool = False
    """As for a Relation."""
    id_key: str | None = None

    def as_relation(self) -> Relation:
        """The answer, for another query to read."""
        cut = self.limit is not None or self.offset > 0
        ordering = [sort_by(self.keys)] if self.sorts else []
        stages = self.resumable(None) if cut else [*self.stages, *ordering, *self._finish_with_keys()]
        keys = [key._replace(path=path) for key, path in zip(self.keys, self._carriers, strict=True)]
        streams = self.streams and not (self.sorts or cut)
        return Relation(self.collection, stages, self.fields, keys, streams, self.id_key, self.sorts)

    def pipeline(self) -> list[Stage]:
        ordering = [sort_by(self.keys)] if self.sorts else []
        return [*self.stages, *ordering, *_window(self.offset, self.limit), *self.finish]

    def counting(self, name: str) -> list[Stage]:
        """One document with the number of its rows under `name`, or none. Nothing is sorted, and no column made."""
        return [*self.stages, *_window(self.offset, self.limit), {"$count": name}]

    def resumable(self, after: Place | None, most: int | None = None) -> list[Stage]:
        """Up to `most` rows that follow `after`, each with its sort keys for `take_keys`."""
        left = None if self.limit is None else max(self.limit - (after.rows if after else 0), 0)
        limit = min((count for count in (left, most) if count is not None), default=None)
        following = [{"$match": _following(self.keys, after.keys)}] if after else []
        if self.sorts or not self.streams:
            ordered = [*self.stages, *following, sort_by(self.keys)]
        else:
            # Sorted before they are unwound or joined, records come straight from the index.
            by_id = self.keys[0]._replace(path="_id")
            start = [{"$match": _compared(by_id, "$gte", after.keys[0])}] if after else []
            ordered = [*start, sort_by([by_id]), *self.stages, *following]
        return [*ordered, *_window(0 if after else self.offset, limit), *self._finish_with_keys()]

    def take_keys(self, rows: list[Record]) -> list[tuple[Any, ...]]:
        """Remove the sort keys from the rows of a resumable pipeline, and give those of each row."""
        return list(zip(*([row.pop(name, None) for row in rows] for name in self._carriers), strict=True))

    @property
    def _carriers(self) -> list[str]:
        """Where a row carries each sort key. Unless `_id` is a column, it stays put, which spares MongoDB a copy."""
        return [
            "_id" if key.path == "_id" and "_id" not in self.fields else f"{SCRATCH}k{turn}"
            for turn, key in enumerate(self.keys)
        ]

    def _finish_with_keys(self) -> list[Stage]:
        *others, last = self.finish
        carriers = self._carriers
        copies = {name: f"${key.path}" for name, key in zip(carriers, self.keys, strict=True) if name != key.path}
        columns = {name: column for name, column in last["$project"].items() if name not in carriers}
        columns |= dict.fromkeys(carriers, 1) if any(columns.values()) else {SCRATCH: 0}
        return [*others, *([{"$set": copies}] if copies else []), {"$project": columns}]


def sort_by(keys: list[SortKey]) -> Stage:
    return {"$sort": {key.path: -1 if key.descending else 1 for key in keys}}


def _window(offset: int, limit: int | None) -> list[Stage]:
    stages: list[Stage] = [{"$skip": offset}] if offset else []
    if limit is not None:
        stages.append({"$limit": limit} if limit else {"$match": NOTHING})
    return stages


def _following(keys: list[SortKey], values: Sequence[Any]) -> Filter:
    """The rows that tie on the first keys and come later on the next. Each way is one range of an index."""
    ways: list[Filter] = []
    ties: list[Filter] = []
    for key, value in zip(keys, values, strict=True):
        ways += [combined("$and", [*ties, later]) for later in _later(key, value)]
        ties.append(_compared(key, "$eq", value))
    return combined("$or", ways)


def _later(key: SortKey, value: Any) -> list[Filter]:
    if key.plain and value is None:
        return [] if key.descending else [{key.path: {"$ne": None}}]
    nulls: list[Filter] = [{key.path: None}] if key.plain and key.descending and key.path != "_id" else []
    return [_compared(key, "$lt" if key.descending else "$gt", value), *nulls]


def _compared(key: SortKey, operator: str, value: Any) -> Filter:
    if key.plain:
        return {key.path: {operator: value}}
    # `_id` is never missing, and its index serves only the bare field.
    stored = "$_id" if key.path == "_id" else or_else(f"${key.path}")
    return {"$expr": {operator: [stored, constant(value)]}}
