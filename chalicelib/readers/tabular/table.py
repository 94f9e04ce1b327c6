"""The rows under one header, as chunks."""

from collections.abc import Generator, Iterator, Sequence
from itertools import compress, repeat, zip_longest
from operator import itemgetter, not_
from typing import Any

from chalicelib.core import limits
from chalicelib.core.errors import BadFile
from chalicelib.core.model import Issue
from chalicelib.readers.assemble.chunks import Chunk, too_large
from chalicelib.readers.assemble.read_notes import ReadNotes
from chalicelib.readers.assemble.record_ids import IdFaults, id_issue, id_texts, join_ids
from chalicelib.readers.inference.cells import Cells
from chalicelib.readers.resent.recognizer import Recognizer, Seen
from chalicelib.readers.tabular.delimited import alignment_findings
from chalicelib.readers.tabular.header import NameRow
from chalicelib.readers.tabular.layout import Layout
from chalicelib.readers.tabular.row_groups import CHUNK_CELLS, RowGroup
from chalicelib.readers.tabular.row_kinds import RowClassifier, RowFinding
from chalicelib.readers.tabular.sheet import Row

_SAMPLE = 16


class TableReader:
    """One pass over the rows of one layout."""

    def __init__(self, layout: Layout, above: list[NameRow], notes: ReadNotes, recognizer: Recognizer | None) -> None:
        self._layout, self._notes, self._recognizer = layout, notes, recognizer
        self._sheet = layout.sheet.name
        self._classifier = RowClassifier(layout.header, above, layout.settings)
        self._noted = False
        self.read = 0

    def chunks(self, start: int, rows: RowGroup) -> Generator[Chunk, None, int | None]:
        """Yields the rows as chunks. If one is the header of another table, stops there and returns its place."""
        too_wide = len(rows) > 1 and len(rows) * max(rows.widths) > CHUNK_CELLS
        numbers = list(range(start, start + len(rows)))
        seen = self._recognizer.look_at(self._layout, start, rows) if self._recognizer and not too_wide else None
        grid = {} if too_wide else self._grid(rows, numbers, seen)
        if too_wide or (len(rows) > 1 and self._size(grid) > limits.BATCH_BYTES):
            del grid
            if self._recognizer:  # with cells unread, it would be cut elsewhere
                self._recognizer.keep_whole(self._layout, self._layout.columns)
            half = len(rows) // 2
            if (found := (yield from self.chunks(start, rows[:half]))) is not None:
                return found
            found = yield from self.chunks(start + half, rows[half:])
            return None if found is None else half + found
        if self._size(grid) > limits.RECORD_BYTES:
            raise too_large(f"row {start}")
        if all(not cells.filled for cells in grid.values()):
            self._classifier.note_empty_rows(start + len(rows) - 1)
            return None
        faults: IdFaults = {}
        ids = self._ids(grid, faults)
        findings = self._classifier.findings(start, rows, grid, self._without_optional_parts(ids, grid))
        header = next((at for at, (action, _) in findings.items() if action == "header"), None)
        if self._layout.sheet.delimiter:
            misaligned = alignment_findings(
                rows[:header], grid, self._layout.header, self._layout.id_places[0], self._layout.sheet.delimiter
            )
            findings |= {at: one for at, one in misaligned.items() if _outranks(one, findings.get(at), rows[at])}
        if self._recognizer:
            self._recognizer.note_odd(ids[at] for at in findings)
            self._recognizer.keep_whole(self._layout, self._classifier.places_with_id_name)
        if dropped := self._report(start, rows, ids, findings, faults, header):
            keep = [at not in dropped for at in range(len(rows) if header is None else header)]
            rows, numbers = rows.only(keep), list(compress(numbers, keep))
            seen = seen and seen.only(keep)
            grid = self._grid(rows, numbers, seen)
            ids = self._ids(grid, {})
        self.read += len(rows)
        if self._recognizer and seen:
            self._recognizer.note_rows(self._layout, numbers, ids, seen)
        if rows:
            yield self._chunk(numbers, ids, grid)
        return header

    def _grid(self, rows: RowGroup, numbers: Sequence[int], seen: Seen | None) -> dict[int, Cells]:
        """The columns that hold something, and the ID columns, by their place."""
        layout, settings = self._layout, self._layout.settings
        columns = (
            _thinned(rows, numbers, seen) if seen and seen.unread else zip(_columns(rows.split()), repeat(numbers))
        )
        grid = {
            at: (Cells if at in layout.id_places else _compact)(cells, their_rows).marked(
                settings.clear, settings.blank
            )
            for at, (cells, their_rows) in enumerate(columns)
            if cells != ("",) * len(cells)
        }
        return {at: Cells(("",) * len(rows), numbers) for at in layout.id_places if at not in grid} | grid

    def _size(self, grid: dict[int, Cells]) -> int:
        names = self._layout.header.names
        return sum(one.size + (len(names.get(at, "")) + 6) * one.filled for at, one in grid.items())

    def _ids(self, grid: dict[int, Cells], faults: IdFaults) -> list[str]:
        """Also turns the ID columns of the grid into text."""
        names, components = [], []
        for at in self._layout.id_parts:
            if at is None:
                components.append([""] * len(grid[self._layout.id_places[0]].rows))
                continue
            column = self._layout.column(at, self._notes)
            names.append(column.field.name)
            components.append(id_texts(column.field.name, column.prepare(grid[at]), faults, column.declared != "text"))
            if components[-1] is not grid[at].values:
                grid[at] = Cells(components[-1], grid[at].rows)
        return join_ids(names, components, faults)

    def _without_optional_parts(self, ids: list[str], grid: dict[int, Cells]) -> list[str]:
        """What tells a record from a total or a note."""
        header, settings = self._layout.header, self._layout.settings
        if settings.needed_id_names == settings.id_names:
            return ids
        return join_ids(settings.needed_id_names, [grid[at].values for at in header.id_places(settings) or ()], {})

    def _report(
        self,
        start: int,
        rows: RowGroup,
        ids: list[str],
        findings: dict[int, RowFinding],
        faults: IdFaults,
        header: int | None,
    ) -> set[int]:
        """Note the issues of these rows, and return the places of those that are no records."""
        dropped = set()
        for at in sorted(at for at in findings.keys() | faults.keys() if header is None or at <= header):
            action, message = findings.get(at, ("note", ""))
            if action == "refuse":
                raise BadFile(
                    f"in row {start + at}, {message}",
                    "A value that holds a quote must be in quotes, with that one doubled.",
                )
            if action in ("reject", "cut off"):
                self._reject(
                    Issue(message, self._sheet, start + at, kind="row", id=None if at in faults else ids[at]), rows[at]
                )
                self._notes.cut_off |= action == "cut off"
            elif action.startswith("note") and at in faults:
                self._reject(id_issue(faults[at], self._sheet, start + at, ids[at]), rows[at])
            elif action.startswith("note"):
                if action == "note" or not self._noted:
                    self._notes.issues.append(Issue(message, self._sheet, start + at, kind="row"))
                self._noted |= action == "note once"
                continue
            dropped.add(at)
        return dropped

    def _reject(self, issue: Issue, row: Row) -> None:
        self.read += 1
        places = map(self._layout.header.place_of, self._layout.settings.group_names)
        self._notes.reject(issue, [None if at is None or at >= len(row) else row[at] for at in places])

    def _chunk(self, numbers: list[int], ids: list[str], grid: dict[int, Cells]) -> Chunk:
        columns = {}
        for at, cells in sorted(grid.items()):
            if cells.filled and not self._layout.ignores(at):
                column = self._layout.column(at, self._notes)
                columns[column] = cells if column.is_id else column.prepare(cells)
        return Chunk(self._sheet, numbers, ids, self._size(grid), columns)


def _columns(rows: list[Row]) -> Iterator[tuple[Any, ...]]:
    return zip(*rows, strict=True) if len(set(map(len, rows))) == 1 else zip_longest(*rows, fillvalue="")


def _thinned(group: RowGroup, numbers: Sequence[int], seen: Seen) -> Iterator[tuple[tuple[Any, ...], Sequence[int]]]:
    """Each column's cells and their rows, without those that go unread."""
    width, unknown = max(group.widths, default=0), list(map(not_, seen.patterns))
    needed = max(set(range(width)) - seen.unread, default=-1) + 1
    rows = group.split(needed)
    if min(group.widths, default=0) < needed:
        rows = [row + [""] * (needed - len(row)) for row in rows]
    some, some_numbers = _columns(group.only(unknown).split()), list(compress(numbers, unknown))
    for at in range(width):
        cells = next(some, ())
        yield (cells, some_numbers) if at in seen.unread else (tuple(map(itemgetter(at), rows)), numbers)


def _compact(values: Sequence[Any], numbers: Sequence[int]) -> Cells:
    """A column that seems mostly blank is held as its other cells alone, so that its blanks cost nothing more."""
    sample = values[:: len(values) // _SAMPLE or 1]
    if sample.count("") < 0.75 * _SAMPLE:
        return Cells(values, numbers)
    # filter(None) is faster, but would also drop 0 and false.
    if len(truthy := list(filter(None, values))) + values.count("") == len(values):
        return Cells(truthy, list(compress(numbers, values)))
    filled = [value != "" for value in values]
    return Cells(list(compress(values, filled)), list(compress(numbers, filled)))


def _outranks(misaligned: RowFinding, other: RowFinding | None, row: Row) -> bool:
    """Whether the finding about a row's cell count is reported in place of the one about its content."""
    if other is None or misaligned[0] == "refuse" or (other[0].startswith("note") and misaligned[0] != "note once"):
        return True
    # A total or a footnote may well end a file. A lone word is as likely to be the start of an ID.
    return misaligned[0] == "cut off" and other[0] == "reject" and len(row) == 1 and " " not in row[0]
