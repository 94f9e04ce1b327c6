"""Sparing the rows that a table shares with its feed's last one.

A row is *settled* if loading it again would change nothing: the loader says which are. Such a row is not converted or
built, provided that every column converts its cells as it did last time.

Types and issues still follow from the whole file. A settled row's cell goes unread only in a *uniform* column, such as
one of plain numbers, and only once the column has shown all that it showed last time: the cell can then add nothing to
the survey but a count. Where that proves too little, as when a word comes among the numbers, the file is read again
with nothing spared.
"""

import threading
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import compress, count, repeat
from operator import not_
from typing import NamedTuple

from xxhash import xxh3_64_intdigest

from chalicelib.core.catalog import Fields, path_to
from chalicelib.core.config import Feed
from chalicelib.core.model import Issue, Keys, Part, Rows
from chalicelib.readers.assemble.chunks import Chunk, FirstPass
from chalicelib.readers.inference.columns import Column
from chalicelib.readers.resent.last_file import MOST_ROWS, LastColumn, LastFile, Outline, fingerprints
from chalicelib.readers.tabular.layout import Layout
from chalicelib.readers.tabular.row_groups import RowGroup


class ReadAgain(Exception):
    """Cells that went unread turn out to matter."""


class Seen(NamedTuple):
    """What is known of some rows before they are read."""

    fingerprints: list[int]
    patterns: list[int]
    """For each row that is settled the number of the keys that it gives, and 0 for any other."""
    unread: set[int]
    """The places of the columns in which those rows need not be read."""

    def only(self, keep: list[bool]) -> "Seen":
        return Seen(list(compress(self.fingerprints, keep)), list(compress(self.patterns, keep)), self.unread)


class Recognizer:
    """Follows the reading of one part: its tables as they are read, then `surveyed`, `sift` and `finish`."""

    def __init__(self, last: LastFile | None = None, changed: Collection[str] = ()) -> None:
        """`changed` are the IDs whose rows have ceased to be settled."""
        self._last_columns = last.columns if last else {}
        self._keys = last.keys if last else [()]
        self._numbers = defaultdict(count(len(self._keys)).__next__, zip(self._keys, count()))
        """Of each pattern of keys. That of no keys is 0."""
        self._known: dict[int, int] = {}
        if last:
            rows = zip(last.fingerprints, last.patterns, strict=True)
            self._known = dict(compress(rows, (one not in changed for one in last.ids)) if changed else rows)
        self._lock = threading.Lock()
        self.begin()

    def begin(self) -> "Recognizer":
        self._tables: dict[Layout, int] = {}
        self._ids: list[str] = []
        self._fingerprints: list[int] = []
        self._odd_ids: set[str] = set()
        self._repeated: set[str] = set()
        self._patterns: list[int] = []
        self._unread: dict[tuple[Layout, frozenset[int]], Counter[int]] = {}
        self._unread_from: dict[Column, int] = {}
        self._thinned: set[Column] = set()
        self._whole: set[Column] = set()
        self._surveys: dict[Column, str] = {}
        self._fields: list[tuple[str, str, int, int]] = []
        self._columns: dict[str, LastColumn] = {}
        self._outline: Outline | None = None
        self._watched: set[Column] = set()
        self._by_row: dict[str | None, dict[int, int]] = defaultdict(dict)
        """The patterns again, by sheet and row. Looking them up by ID would take several times as long."""
        self._compared: dict[str, int] = {}
        self._recording = True
        self.spared = False
        self.read = 0
        """The rows of the finished part, or 0 if it cannot be remembered."""
        return self

    def look_at(self, layout: Layout, start: int, rows: RowGroup) -> Seen:
        table = self._tables.setdefault(layout, len(self._tables))
        seed = xxh3_64_intdigest(ascii((table, layout.header.names, layout.sheet.delimiter)).encode())
        found = fingerprints(rows.lines, seed)
        patterns = list(map(self._known.get, found, repeat(0)))
        places = range(max(rows.widths)) if any(patterns) else ()
        return Seen(found, patterns, {at for at in places if self._goes_unread(layout, at, start)})

    def note_rows(self, layout: Layout, numbers: list[int], ids: list[str], seen: Seen) -> None:
        """Those that are records. Only the first pass over the file counts."""
        if not self._recording:
            return
        if len(self._ids) <= MOST_ROWS:
            self._ids += ids
            self._fingerprints += seen.fingerprints
            self._patterns += seen.patterns
            self._by_row[layout.sheet.name].update(zip(numbers, seen.patterns, strict=True) if self._known else ())
        if seen.unread:
            self._unread.setdefault((layout, frozenset(seen.unread)), Counter()).update(filter(None, seen.patterns))

    def note_odd(self, ids: Iterable[str]) -> None:
        """Rows that took a closer look will need it next time too."""
        self._odd_ids.update(ids)

    def keep_whole(self, layout: Layout, places: Iterable[int]) -> None:
        self._whole.update(layout.columns[at] for at in places if at in layout.columns)

    def surveyed(self, first: FirstPass, fields: Fields) -> None:
        """Count the unread cells, before the types are settled."""
        self._recording = False
        self._repeated = set(first.seen_ids.repeats()) if first.seen_ids.count <= MOST_ROWS else set()
        self._odd_ids |= self._repeated
        for (layout, places), patterns in self._unread.items():
            filled: Counter[str] = Counter()
            for pattern, rows in patterns.items():
                filled.update(dict.fromkeys(self._keys[pattern], rows))
            for at in (at for at in places if self._place(layout, at) in self._last_columns):
                self._thinned.add(column := layout.columns[at])
                if not column.surveyed.uniform:
                    raise self._read_again()
                column.surveyed.add_alike(filled[column.key])
        self._surveys = {column: column.surveyed.saved() for column in first.columns}
        self._fields = [(key, one.name, one.codes, one.compact_dates) for key, one in fields.items()]

    def sift(self, first: FirstPass, feed: Feed, fields: Fields, issues: Iterable[Issue]) -> FirstPass:
        """The pass without the rows that are spared. The types are settled, and `issues` has what that showed."""
        is_plain = all(type(one) is Column and not one.respells_ids for one in first.columns)
        is_plain &= len({one.sheet.name for one in self._tables}) == len({id(one.sheet) for one in self._tables})
        # An ID that has the prefix already may name the same record as one that has not.
        is_plain &= not (feed.id_prefix and any(one.startswith(feed.id_prefix) for one in self._ids))
        if is_plain and len(self._ids) <= MOST_ROWS:
            self._watched = _watched(first.columns, feed, fields)
            told = {(issue.sheet, issue.column) for issue in issues}
            self._whole |= {one for one in first.columns if self._repeated or (one.sheet, one.field.name) in told}
            self._describe_columns()
        same = bool(self._columns) and all(
            self._last_columns.get(place, one).conversion == one.conversion for place, one in self._columns.items()
        )
        if self._thinned and not (same and all(map(self._uniform, self._thinned))):
            raise self._read_again()
        self.spared = same and any(self._patterns)
        return replace(first, chunks=lambda: self._unsettled(first.chunks())) if self.spared else first

    def settled_rows(self, first: FirstPass) -> Iterator[Rows]:
        for chunk in first.chunks() if self.spared else ():
            patterns = self._spared_in(chunk)
            if keys := list(map(self._keys.__getitem__, filter(None, patterns))):
                columns = {column: cells for column, cells in chunk.columns.items() if column in self._watched}
                if chunk.nested is None:
                    chunk = replace(chunk, columns=columns, size=sum(cells.size for cells in columns.values()))
                ids, numbers = list(compress(chunk.ids, patterns)), list(compress(chunk.rows, patterns))
                records = list(compress(chunk.records(), patterns))
                yield Rows(ids, numbers, records, chunk.sheet, chunk.size, settled=keys)

    def finish(self, part: Part, has_issues: bool) -> None:
        self.read = part.read if self._columns else 0
        self._outline = None if has_issues else Outline(part.member, part.replaces, self._fields, part.sheets)

    def note_compared(self, rows: Mapping[str, Keys]) -> None:
        """By ID, the keys of each row that the load has left settled, or none for one that has ceased to be so."""
        with self._lock:
            self._compared.update(zip(rows, map(self._numbers.__getitem__, rows.values()), strict=True))
            if len(self._compared) > 2 * MOST_ROWS:  # later members of an archive are compared too
                self.read = 0

    def last_file(self) -> LastFile:
        self._compared |= dict.fromkeys(self._odd_ids, 0)
        patterns = list(map(self._compared.get, self._ids, self._patterns if self.spared else repeat(0)))
        if 0 in self._fingerprints:
            patterns = [mark and pattern for mark, pattern in zip(self._fingerprints, patterns, strict=True)]
        ids, found = list(compress(self._ids, patterns)), list(compress(self._fingerprints, patterns))
        # Patterns that no row has any more are left out.
        every, places = list(self._numbers), dict(zip(dict.fromkeys([0, *filter(None, patterns)]), count()))
        kept, keys = list(map(places.__getitem__, filter(None, patterns))), [every[one] for one in places]
        return LastFile(ids, found, kept, keys, self._columns, self._outline if len(ids) == self.read else None)

    def _read_again(self) -> ReadAgain:
        self._known = {}
        return ReadAgain()

    def _places(self) -> Iterator[tuple[Layout, int, Column]]:
        return ((layout, at, column) for layout in self._tables for at, column in layout.columns.items())

    def _place(self, layout: Layout, at: int) -> str:
        return f"{self._tables[layout]} {at}"

    def _goes_unread(self, layout: Layout, at: int, row: int) -> bool:
        """From this row on. Any later pass over the file gets the answer that the first got."""
        last, column = self._last_columns.get(self._place(layout, at)), layout.columns.get(at)
        if not (last and column):  # it was blank, if it was looked at
            return not (last or at in layout.id_places or layout.ignores(at))
        if self._recording and last.uniform and last.uniform == column.surveyed.uniform:
            self._unread_from.setdefault(column, row)
        return self._unread_from.get(column, row + 1) <= row

    def _uniform(self, column: Column) -> str | None:
        is_needed = column in self._whole or column in self._watched or column.looked_twice
        is_needed |= column.kind == "text" and len(column.surveyed.notations) > 1
        return None if is_needed else column.surveyed.uniform

    def _describe_columns(self) -> None:
        places = {column: (layout, at) for layout, at, column in self._places() if column in self._surveys}
        # The rows that hold only an ID are looked for in the fullest column, which is slow if that seems blank.
        others = (one for one in reversed(places) if not one.is_id)
        by_fill = sorted(others, key=lambda one: (one.surveyed.notations.total(), not self._uniform(one)))
        fullest = set({places[column][0]: column for column in by_fill}.values())
        for column, survey in self._surveys.items():
            uniform = None if column in fullest else self._uniform(column)
            about = column.key, column.sheet, column.is_id, column.setting, column.source
            self._columns[self._place(*places[column])] = LastColumn(*about, survey, column.conversion, uniform)

    def _spared_in(self, chunk: Chunk) -> list[int]:
        """The pattern of each row that is spared, and 0 for any other."""
        patterns = list(map(self._by_row[chunk.sheet].__getitem__, chunk.rows))
        if self._repeated:
            return [0 if one in self._repeated else pattern for one, pattern in zip(chunk.ids, patterns, strict=True)]
        return patterns

    def _unsettled(self, chunks: Iterator[Chunk]) -> Iterator[Chunk]:
        for chunk in chunks:
            if places := list(compress(count(), map(not_, self._spared_in(chunk)))):
                yield chunk.only(places)


def _watched(columns: list[Column], feed: Feed, fields: Fields) -> set[Column]:
    """The columns that settings or rules look at. A settled row's record has these alone."""
    names = [*feed.replace_by, feed.newer_by, *feed.delete_when, *feed.set]
    paths = [*(feed.path_to(name, fields) for name in names), *(path_to(name, fields) for name in feed.rules.fields)]
    keys = {path[0] for path in paths if path}
    return {column for column in columns if column.is_id or column.key in keys or feed.rules.checks}
