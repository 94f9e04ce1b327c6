"""The rows of a file that have issues, as they were sent."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from chalicelib.core.answers.receipts import ListedIssue
from chalicelib.core.catalog import TEXT_KEY, Fields
from chalicelib.core.config import Feed
from chalicelib.core.errors import BadFile, BadRequest
from chalicelib.core.excerpts import EXPLANATIONS, JSON_SHEET, XML_SHEET, ErrorCell, ExcerptRow, ExcerptSheet
from chalicelib.core.flat import unguarded
from chalicelib.core.names import fold
from chalicelib.core.values import as_text
from chalicelib.readers.archives import ArchiveUsage, damage_refused
from chalicelib.readers.assemble.chunks import Content, FirstPass
from chalicelib.readers.assemble.parts import settled_pass
from chalicelib.readers.assemble.read_notes import ReadNotes
from chalicelib.readers.excerpts.paths import Steps, cells_of, name_of_steps
from chalicelib.readers.files import unpack
from chalicelib.readers.formats import Reader
from chalicelib.readers.inference.cells import Cells, trim
from chalicelib.readers.inference.columns import Column
from chalicelib.readers.inference.money import Money
from chalicelib.readers.inference.text_values import notation_of
from chalicelib.readers.naming import FieldSettings
from chalicelib.readers.nested.documents import NestedContent
from chalicelib.readers.nested.reshape import reshaped
from chalicelib.readers.nested.xml_names import NamesClash, local
from chalicelib.readers.tabular.find_tables import TableContent
from chalicelib.readers.tabular.layout import Layout
from chalicelib.readers.tabular.sheet import Row, Unreadable

MOST_CELLS = 2_000_000
_TWO_READINGS = ("either first", "point or thousands", "comma or thousands")
_SAME_ID = "It has no issue, but belongs to the same record as a row that has."

_Wanted = dict[tuple[str | None, int], list[ListedIssue]]
"""By sheet and row, in one member."""


def too_many_issues() -> BadRequest:
    return BadRequest("The file has too many issues for a workbook.", "Ask for them as CSV, and mend the file itself.")


class Excerpt:
    """A record may be made of several rows. They go together, or the one that comes back would undo the others."""

    def __init__(self, feed: Feed, known: Fields, issues: list[ListedIssue]) -> None:
        self.sheets: list[ExcerptSheet] = []
        self._feed, self._known, self._settings = feed, known, FieldSettings(feed)
        self._issues: dict[str | None, _Wanted] = defaultdict(dict)
        self._ids: set[str] = set()
        for issue in issues:
            if issue.row and issue.kind not in ("header", "file"):
                self._issues[issue.member or None].setdefault((issue.sheet, issue.row), []).append(issue)
                self._ids.update([issue.id.removeprefix(feed.id_prefix)] if issue.id else [])
        self._nested: dict[str, tuple[ExcerptSheet, dict[Steps, int]]] = {}
        self._shown: set[int] = set()
        self._cells = 0

    @property
    def has_rows(self) -> bool:
        return bool(self._issues)

    def shows(self, issue: ListedIssue) -> bool:
        return id(issue) in self._shown

    def read(self, path: Path) -> None:
        with path.open("rb") as file:
            for unpacked in unpack(lambda: file, None, 0, ArchiveUsage(), self._feed):
                member, reader = unpacked.member, unpacked.content
                try:
                    if isinstance(reader, BadFile):
                        raise reader
                    if not isinstance(reader, str):
                        with damage_refused():
                            self._add_member(member, reader)
                except BadFile:
                    # Any other was set aside by the load too.
                    if member is None or member in self._issues:
                        raise

    def _add_member(self, member: str | None, reader: Reader) -> None:
        content, first = self._settled(reader)
        wanted = dict(self._issues.get(member, {}))
        for chunk in first.chunks():
            for row, record_id in zip(chunk.rows, chunk.ids, strict=True):
                if record_id in self._ids:
                    wanted.setdefault((chunk.sheet, row), [])
        if wanted and isinstance(content, NestedContent):
            self._add_records(member, content, first, wanted)
        elif wanted and isinstance(content, TableContent):
            for sheet in content.chosen_sheets:
                self._add_tables(member, [one for one in content.layouts if one.sheet is sheet], wanted)

    def _settled(self, reader: Reader) -> tuple[Content, FirstPass]:
        prefixed = Fields()
        while True:
            try:
                content = reader(self._feed, prefixed | self._known)
                return content, settled_pass(content, self._feed, ReadNotes())
            except NamesClash as clash:
                prefixed |= clash.fields

    def _add_tables(self, member: str | None, layouts: list[Layout], wanted: _Wanted) -> None:
        """A sheet for each table of one sheet. The rows above the header stay, since they may be part of its names."""
        source, headers = layouts[0].sheet, {layout.header.number: layout for layout in layouts}
        last = max((row for sheet, row in wanted if sheet == source.name), default=0)
        name = source.name or Path(member or "Rows").stem
        above: list[Row] = []
        table = None
        for number, row in enumerate(islice(source.rows(), last), 1):
            if number in headers:
                header = list(map(_as_sent, row))
                table = headers[number], ExcerptSheet(name, header, [[] for _ in above] if table else above)
            elif table is None:
                above.append(list(map(_as_sent, row)))
            elif (issues := wanted.get((source.name, number))) is not None:
                if not table[1].rows:
                    self.sheets.append(table[1])
                self._add_row(*table, row, issues, _place(member, f"row {number}"))

    def _add_row(self, layout: Layout, sheet: ExcerptSheet, row: Row, issues: list[ListedIssue], where: str) -> None:
        header = sheet.header
        if not sheet.rows:
            if EXPLANATIONS in header:
                header[header.index(EXPLANATIONS)] = _Dropped("")
            header += [""] * (max(layout.columns) + 1 - len(header))
        is_text, is_rejected = layout.sheet.kind == "text", any(one.kind == "row" for one in issues)
        width = layout.header.width if is_rejected and is_text else len(header)
        cells = {
            at: _certain(unguarded(cell) if is_text else _as_sent(cell), layout.columns.get(at))
            for at, cell in enumerate(row[:width])
            if cell != "" and not isinstance(header[at], _Dropped)
        }
        places = {fold(column.field.name): at for at, column in layout.columns.items()}
        marked: list[tuple[ListedIssue, Iterable[int]]] = []
        for issue in issues:
            name = fold(issue.column or "")
            found = [at for one, at in places.items() if name and f"{one}.".startswith(f"{name}.")]
            if not found and issue.kind == "required":
                header += [] if issue.column in header else [issue.column]
                found = [header.index(issue.column)]
            for at in found if issue.value else ():
                if at < len(row) and isinstance(row[at], Money) and issue.kind == "mixed":
                    cells[at] = issue.value  # with its currency
            marked.append((issue, found or (layout.id_places if issue.kind == "id" else [])))
        surplus = [_as_sent(cell) for cell in row[width:]] if is_rejected else []
        self._keep(sheet, ExcerptRow(cells, where, surplus=surplus), marked)

    def _add_records(self, member: str | None, content: NestedContent, first: FirstPass, wanted: _Wanted) -> None:
        name = JSON_SHEET if content.typed_by_hand else XML_SHEET
        sheet, places = self._nested.setdefault(name, (ExcerptSheet(name, []), {}))
        columns = {id(column.field): column for column in first.columns}
        top_level = {fold(one.name): columns.get(id(one)) for one in content.fields.values()}

        def place_of(steps: Steps) -> int:
            if steps not in places:
                places[steps] = len(places)
                sheet.header.append(name_of_steps(steps))
            return places[steps]

        # Split as the load split them, but with no value moved.
        for number, record, _ in reshaped(content.parse(ReadNotes()), replace(self._feed, rename={})):
            if (issues := wanted.get((None, number))) is None:
                continue
            sent = dict(cells_of(record))
            for steps in (steps for steps in sent if len(steps) == 1):
                sent[steps] = _certain(sent[steps], top_level.get(fold(self._settings.renamed(str(steps[0])))))
            cells = {place_of(steps): cell for steps, cell in sent.items()}
            marked = [(issue, list(map(place_of, self._paths_of(issue, sent)))) for issue in issues]
            if not sheet.rows:
                self.sheets.append(sheet)
            self._keep(sheet, ExcerptRow(cells, _place(member, f"record {number}")), marked)

    def _paths_of(self, issue: ListedIssue, sent: dict[Steps, Any]) -> list[Steps]:
        """The values at the issue's field; among several, those that it quotes."""
        if not issue.column:
            return []
        inside = [
            steps for steps in sent if any(f"{one}.".startswith(f"{fold(issue.column)}.") for one in self._names(steps))
        ]
        quoted = [steps for steps in inside or sent if trim(as_text(sent[steps])) == issue.value]
        is_lacking = issue.kind in ("required", "id") and not inside and "." not in issue.column
        return [(issue.column,)] if is_lacking else quoted or inside

    def _names(self, steps: Steps) -> Iterator[str]:
        """What the load may have called a path."""
        names = [re.sub(r"\A@", "", local(one)) for one in steps if isinstance(one, str) and one != TEXT_KEY]
        for length in range(1, len(names) + 1):
            yield fold(".".join([self._settings.renamed(".".join(names[:length])), *names[length:]]))

    def _keep(self, sheet: ExcerptSheet, row: ExcerptRow, marked: Iterable[tuple[ListedIssue, Iterable[int]]]) -> None:
        lines = []
        for issue, found in marked:
            self._shown.add(id(issue))
            places = list(found)
            column = sheet.header[places[0]] if len(places) == 1 else issue.column
            lines.append(f"{column}: {issue.message}" if column else issue.message)
            for at in places:
                row.marks[at] = f"{row.marks.get(at, '')}\n{issue.message}".lstrip()
        row.explanation += ". " + "\n".join(lines or [_SAME_ID])
        sheet.rows.append(row)
        self._cells += len(row.cells)
        if self._cells > MOST_CELLS:
            raise too_many_issues()


class _Dropped(str):
    """The blank header that takes the place of an earlier excerpt's explanations."""

    __slots__ = ()


def _place(member: str | None, row: str) -> str:
    return f"{member}, {row}" if member else row.capitalize()


def _as_sent(cell: Any) -> Any:
    if isinstance(cell, Unreadable):
        return ErrorCell()
    if type(cell) in (str, int, float):
        return cell
    return float(cell) if isinstance(cell, float) else Cells([cell], ()).values[0]


def _certain(cell: Any, column: Column | None) -> Any:
    """`03/04/2020` and `1,234` were read by the help of other rows, which the excerpt lacks."""
    if column and type(cell) is str and notation_of(text := trim(cell)) in _TWO_READINGS:
        value = column.convert_text(text)
        if type(value) in (int, float, datetime) or (column.respells_ids and type(value) is str):
            return value
    return cell
