"""Sparing the rows that a table shares with its feed's last one.

A row is *settled* if loading it again would change nothing: the loader says which are. Such a row is not converted or
built, provided that every column converts its cells as it did last time.

Types and issues still follow from the whole file. A settled row's cell goes unread only in a *uniform* column, whose
cells all had one notation, since any of them then adds the same to the survey. Where that proves too little, as when
such a column gains another notation, the file is read again with nothing spared.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import compress, count
from operator import not_
from typing import NamedTuple

from xxhash import xxh3_64_intdigest

from chalicelib.core.catalog import Fields, path_to
from chalicelib.core.config import Feed
from chalicelib.core.model import Issue, Keys, Part, Rows
from chalicelib.readers.assemble.chunks import Chunk, FirstPass
from chalicelib.readers.inference.columns import Column
from chalicelib.readers.inference.text_values import Notation
from chalicelib.readers.resent.last_file import MOST_ROWS, LastColumn, LastFile, Outline, fingerprints
from chalicelib.readers.tabular.layout import Layout
from chalicelib.readers.tabular.sheet import Row


class ReadAgain(Exception):
    """Cells that went unread turn out to matter."""


class Seen(NamedTuple):
    """What is known of some rows before they are read."""

    fingerprints: list[int]
    keys: list[Keys | None]
    """For each row that is settled."""
    unread: set[int]
    """The places of the columns in which those rows need not be read."""

    def only(self, keep: list[bool]) -> "Seen":
        return Seen(list(compress(self.fingerprints, keep)), list(compress(self.keys, keep)), self.unread)


class Recognizer:
    """Follows the reading of one part: its tables as they are read, then `surveyed`, `sift` and `finish`."""

    def __init__(self, last: LastFile | None = None, changed: Collection[str] = ()) -> None:
        """`changed` are the IDs whose rows have ceased to be settled."""
        self._last_columns = last.columns if last else {}
        self._known: dict[int, Keys] = {}
        if last:
            rows = zip(last.fingerprints, map(last.keys.__getitem__, last.patterns), strict=True)
            self._known = dict(compress(rows, (one not in changed for one in last.ids)) if changed else rows)
        self.begin()

    def begin(self) -> "Recognizer":
        self._tables: dict[Layout, int] = {}
        self._ids: list[str] = []
        self._fingerprints: list[int] = []
        self._odd_ids: set[str] = set()
        self._keys: list[Keys | None] = []
        self._unread: dict[tuple[Layout, frozenset[int]], Counter[Keys]] = {}
        self._thinned: set[Column] = set()
        self._whole: set[Column] = set()
        self._surveys: dict[Column, str] = {}
        self._fields: list[tuple[str, str, int]] = []
        self._columns: dict[str, LastColumn] = {}
        self._outline: Outline | None = None
        self._watched: set[Column] = set()
        self._settled: dict[str, Keys] = {}
        self._recording = True
        self.read = 0
        """The rows of the finished part, or 0 if it cannot be remembered."""
        return self

    @property
    def spared(self) -> bool:
        return bool(self._settled)

    def look_at(self, layout: Layout, start: int, rows: list[Row]) -> Seen:
        """A column goes unread only after its first cell, which an issue may quote."""
        table = self._tables.setdefault(layout, len(self._tables))
        found = fingerprints(rows, xxh3_64_intdigest(ascii((table, layout.header.names)).encode()))
        keys = list(map(self._known.get, found))
        columns = layout.columns.items() if any(keys) else ()
        unread = {at for at, one in columns if one.surveyed.has_before(self._last_notation(layout, at), start)}
        return Seen(found, keys, unread)

    def note_rows(self, layout: Layout, ids: list[str], seen: Seen) -> None:
        """Those that are records. Only the first pass over the file counts."""
        if not self._recording:
            return
        if len(self._ids) <= MOST_ROWS:
            self._ids += ids
            self._fingerprints += seen.fingerprints
            self._keys += seen.keys
        if seen.unread:
            self._unread.setdefault((layout, frozenset(seen.unread)), Counter()).update(filter(None, seen.keys))

    def note_odd(self, ids: Iterable[str]) -> None:
        """Rows that took a closer look will need it next time too."""
        self._odd_ids.update(ids)

    def keep_whole(self, layout: Layout, places: Iterable[int]) -> None:
        self._whole.update(layout.columns[at] for at in places if at in layout.columns)

    def surveyed(self, first: FirstPass, fields: Fields) -> None:
        """Count the unread cells, before the types are settled."""
        self._recording = False
        for (layout, places), patterns in self._unread.items():
            filled: Counter[str] = Counter()
            for keys, rows in patterns.items():
                filled.update(dict.fromkeys(keys, rows))
            for at in places:
                self._thinned.add(column := layout.columns[at])
                if column.surveyed.uniform_notation != self._last_notation(layout, at):
                    raise self._read_again()
                column.surveyed.add_alike(filled[column.key])
        self._surveys = {column: column.surveyed.saved() for column in first.columns}
        self._fields = [(key, one.name, one.codes) for key, one in fields.items()]

    def sift(self, first: FirstPass, feed: Feed, fields: Fields, issues: Iterable[Issue]) -> FirstPass:
        """The pass without the rows that are spared. The types are settled, and `issues` has what that showed."""
        is_plain = all(type(one) is Column and not one.respells_ids for one in first.columns)
        # An ID that has the prefix already may name the same record as one that has not.
        is_plain &= not (feed.id_prefix and any(one.startswith(feed.id_prefix) for one in self._ids))
        repeated = self._repeated_ids()
        self._odd_ids |= repeated
        if is_plain and len(self._ids) <= MOST_ROWS:
            self._watched = _watched(first.columns, feed, fields)
            told = {(issue.sheet, issue.column) for issue in issues}
            self._whole |= {one for one in first.columns if repeated or (one.sheet, one.field.name) in told}
            self._describe_columns()
        same = bool(self._columns) and all(
            self._last_columns.get(place, one).conversion == one.conversion for place, one in self._columns.items()
        )
        if self._thinned and not (same and all(map(self._uniform_notation, self._thinned))):
            raise self._read_again()
        if same and self._known:
            self._settled = {one: keys for one, keys in zip(self._ids, self._keys, strict=True) if keys}
            for record_id in repeated:
                self._settled.pop(record_id, None)
        return replace(first, chunks=lambda: self._unsettled(first.chunks())) if self._settled else first

    def settled_rows(self, first: FirstPass) -> Iterator[Rows]:
        for chunk in first.chunks() if self._settled else ():
            keys = list(map(self._settled.get, chunk.ids))
            if any(keys):
                columns = {column: cells for column, cells in chunk.columns.items() if column in self._watched}
                if chunk.nested is None:
                    chunk = replace(chunk, columns=columns, size=sum(cells.size for cells in columns.values()))
                ids, numbers = list(compress(chunk.ids, keys)), list(compress(chunk.rows, keys))
                records = list(compress(chunk.records(), keys))
                yield Rows(ids, numbers, records, chunk.sheet, chunk.size, settled=list(filter(None, keys)))

    def finish(self, part: Part, has_issues: bool) -> None:
        self.read = part.read if self._columns else 0
        self._outline = None if has_issues else Outline(part.member, part.replaces, self._fields, part.sheets)

    def last_file(self, settled: Mapping[str, int], keys: list[Keys]) -> LastFile:
        """`settled` has the IDs that the load has left settled, each with the place in `keys` of those that it gave."""
        ids, found = self._ids, self._fingerprints
        kept = list(map(settled.__contains__, ids))
        if self._odd_ids or 0 in found:
            kept = [
                is_in and bool(mark) and one not in self._odd_ids
                for is_in, mark, one in zip(kept, found, ids, strict=True)
            ]
        ids, found = list(compress(ids, kept)), list(compress(found, kept))
        outline = self._outline if len(ids) == self.read else None
        return LastFile(ids, found, list(map(settled.__getitem__, ids)), keys, self._columns, outline)

    def _read_again(self) -> ReadAgain:
        self._known = {}
        return ReadAgain()

    def _places(self) -> Iterator[tuple[Layout, int, Column]]:
        return ((layout, at, column) for layout in self._tables for at, column in layout.columns.items())

    def _place(self, layout: Layout, at: int) -> str:
        return f"{self._tables[layout]} {at}"

    def _last_notation(self, layout: Layout, at: int) -> Notation | None:
        last = self._last_columns.get(self._place(layout, at))
        return last.uniform if last else None

    def _uniform_notation(self, column: Column) -> Notation | None:
        is_needed = column in self._whole or column in self._watched or column.looked_twice
        return None if is_needed else column.surveyed.uniform_notation

    def _describe_columns(self) -> None:
        places = {column: (layout, at) for layout, at, column in self._places() if column in self._surveys}
        # The rows that hold only an ID are looked for in the fullest column, which is slow if that seems blank.
        others = (one for one in places if not one.is_id)
        by_fill = sorted(others, key=lambda one: (one.surveyed.notations.total(), not self._uniform_notation(one)))
        fullest = set({places[column][0]: column for column in by_fill}.values())
        for column, survey in self._surveys.items():
            uniform = None if column in fullest else self._uniform_notation(column)
            about = column.key, column.sheet, column.is_id, column.setting, column.source
            self._columns[self._place(*places[column])] = LastColumn(*about, survey, column.conversion, uniform)

    def _repeated_ids(self) -> set[str]:
        if len(set(self._ids)) == len(self._ids):
            return set()
        return {one for one, rows in Counter(self._ids).items() if rows > 1}

    def _unsettled(self, chunks: Iterator[Chunk]) -> Iterator[Chunk]:
        for chunk in chunks:
            if places := list(compress(count(), map(not_, map(self._settled.__contains__, chunk.ids)))):
                yield chunk.only(places)


def _watched(columns: list[Column], feed: Feed, fields: Fields) -> set[Column]:
    """The columns that settings or rules look at. A settled row's record has these alone."""
    names = [*feed.replace_by, feed.newer_by, *feed.delete_when, *feed.set]
    paths = [*(feed.path_to(name, fields) for name in names), *(path_to(name, fields) for name in feed.rules.fields)]
    keys = {path[0] for path in paths if path}
    return {column for column in columns if column.is_id or column.key in keys or feed.rules.checks}
