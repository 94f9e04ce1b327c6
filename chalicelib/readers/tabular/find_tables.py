"""The tables of a workbook or a CSV file: which sheets hold one, and where."""

from collections import Counter
from collections.abc import Iterator
from itertools import chain

from chalicelib.core import limits
from chalicelib.core.catalog import Fields
from chalicelib.core.config import Feed
from chalicelib.core.errors import BadFile, did_you_mean
from chalicelib.core.model import Issue, SheetReport
from chalicelib.core.names import fold
from chalicelib.readers.assemble.chunks import Chunk
from chalicelib.readers.assemble.read_notes import ReadNotes
from chalicelib.readers.excerpts.explanations import without_explanations
from chalicelib.readers.members import NotData
from chalicelib.readers.naming import FieldSettings, Spellings
from chalicelib.readers.resent.recognizer import Recognizer
from chalicelib.readers.tabular.group_names import with_group_names
from chalicelib.readers.tabular.header import HeaderSearch, NameRow
from chalicelib.readers.tabular.layout import Layout
from chalicelib.readers.tabular.row_groups import row_groups
from chalicelib.readers.tabular.sheet import HiddenRow, Sheet
from chalicelib.readers.tabular.table import TableReader

_HIDDEN = "it is hidden"
_LAST_ROWS = (65_536, 1_048_576)


class TableContent:
    typed_by_hand = True

    def __init__(self, sheets: list[Sheet], feed: Feed, known: Fields) -> None:
        self.fields: Fields = {}
        self.recognizer: Recognizer | None = None
        # A text file must load in flat memory. A workbook need not, and its dates are slow to write to disk.
        self.room = (48 if sheets and sheets[0].kind == "text" else 256) * limits.MB
        self._sheets, self._feed = sheets, feed
        self._settings, self._spellings = FieldSettings(feed), Spellings(known)
        self._layouts: dict[tuple[int, int], Layout] = {}
        self._rows: dict[Layout, int] = {}
        self._ignored = _not_chosen(sheets, feed)
        self._refusals: list[BadFile] = []

    @property
    def chosen_sheets(self) -> list[Sheet]:
        return [sheet for at, sheet in enumerate(self._sheets) if at not in self._ignored]

    @property
    def layouts(self) -> list[Layout]:
        """Those of the tables that have been read."""
        return list(self._layouts.values())

    def chunks(self, notes: ReadNotes) -> Iterator[Chunk]:
        for at, sheet in enumerate(self._sheets):
            if at not in self._ignored:
                yield from self._sheet_chunks(at, sheet, notes)
        if self._layouts:
            return
        if self._refusals:
            raise self._refusals[0]
        if hidden := [sheet.name for at, sheet in enumerate(self._sheets) if self._ignored[at] == _HIDDEN]:
            raise BadFile("its visible sheets are empty.", f'To load a hidden one, set sheets = "{hidden[0]}".')

    def reports(self) -> list[SheetReport]:
        reports = [(at, SheetReport(self._sheets[at].name, ignored=why)) for at, why in self._ignored.items()]
        for (at, number), layout in self._layouts.items():
            types = {column.field.name: column.kind for _, column in sorted(layout.columns.items())}
            reports.append((at, SheetReport(layout.sheet.name, number, self._rows[layout], dict(types))))
        return [report for _, report in sorted(reports, key=lambda pair: pair[0])]

    def _sheet_chunks(self, at: int, sheet: Sheet, notes: ReadNotes) -> Iterator[Chunk]:
        lines = without_explanations(sheet, sheet.name, notes)
        search = HeaderSearch(map(sheet.cells, lines), self._settings, self._feed.header_row)
        header = search.header()
        if header is None or self._describes_columns(sheet, search, header):
            self._ignore(at, search, header, notes)
            return
        layout, start = self._layout(at, with_group_names(header, search.rows, self._settings)), header.number + 1
        heads = [*search.above(header), NameRow.of(header.number, search.rows[header.number - 1], self._settings)]
        table, read, hidden = TableReader(layout, heads, notes, self.recognizer), Counter[Layout](), list[int]()
        ends_filled = False
        for group in row_groups(sheet, chain(search.rows[header.number :], lines)):
            notes.count_rows(len(group), len(group) * len(layout.header.names))
            ends_filled = any(group[-1])
            if HiddenRow in set(map(type, group.lines)):
                hidden += [
                    number for number, row in enumerate(group.split(), start) if type(row) is HiddenRow and any(row)
                ]
            while group:
                before = table.read
                found = yield from table.chunks(start, group)
                read[layout] += table.read - before
                done = len(group) if found is None else found + 1
                if found is not None:
                    layout = self._layout(at, NameRow.of(start + found, group[found], self._settings))
                    table = TableReader(layout, search.above(header), notes, self.recognizer)
                    message = "Another header starts here, and the rows below it are read by its names."
                    notes.issues.append(Issue(message, sheet.name, start + found, kind="header"))
                start, group = start + done, group[done:]
        _report_hidden(hidden, sheet, notes)
        if ends_filled:
            _check_end(start - 1, sheet, notes)
        for layout, count in read.items():
            self._rows[layout] = count

    def _layout(self, at: int, header: NameRow) -> Layout:
        if (at, header.number) not in self._layouts:
            if len(self._layouts) == limits.FILE_TABLES:
                raise BadFile(f"it has more than {limits.FILE_TABLES:,} tables.", "Split it into smaller files.")
            layout = Layout(self._sheets[at], header, self._settings, self._spellings, self.fields)
            self._layouts[at, header.number], self._rows[layout] = layout, 0
        return self._layouts[at, header.number]

    def _describes_columns(self, sheet: Sheet, search: HeaderSearch, header: NameRow) -> bool:
        """Whether the sheet is a data dictionary, where `ID` heads a list of another sheet's column names."""
        place = (header.id_places(self._settings) or [0])[0]
        if self._feed.sheets or len(self._sheets) == 1 or not any(place in one.names for one in search.above(header)):
            return False
        listed = [name_row.folded[place] for name_row in search.below(header) if place in name_row.names]
        if sum(any(map(str.isdigit, name)) for name in listed) * 2 >= len(listed):
            return False
        others = (other for at, other in enumerate(self._sheets) if other is not sheet and not other.hidden)
        headers = (HeaderSearch(other.rows(), self._settings, None).header() for other in others)
        return any(len(set(one.folded.values()) & set(listed)) * 2 > len(listed) for one in headers if one)

    def _ignore(self, at: int, search: HeaderSearch, header: NameRow | None, notes: ReadNotes) -> None:
        name = self._sheets[at].name
        reason, hint = ("it describes the columns of another sheet", None) if header else search.why_no_header()
        self._ignored[at] = reason
        if hint:
            kind = NotData if self._sheets[at].kind == "text" and search.is_prose() else BadFile
            refusal = kind(f'in sheet "{name}", {reason}.' if name else f"{reason}.", hint)
            if name and self._feed.sheets:
                raise refusal
            self._refusals.append(refusal)
            if search.names_an_id_column():
                notes.issues.append(Issue(f"The sheet is not loaded: {reason}. {hint}", name, kind="file"))


def _report_hidden(rows: list[int], sheet: Sheet, notes: ReadNotes) -> None:
    """Whoever filtered the sheet may have meant to send only the rest."""
    if rows:
        which = "This row is" if len(rows) == 1 else f"This row and {len(rows) - 1:,} more are"
        notes.issues.append(
            Issue(f"{which} hidden or filtered out. Hidden rows load too.", sheet.name, rows[0], kind="hidden")
        )
    for row in rows[1:]:
        notes.counted_issues.append(
            Issue("The row is hidden or filtered out.", sheet.name, row, counted=True, kind="hidden")
        )


def _check_end(last_row: int, sheet: Sheet, notes: ReadNotes) -> None:
    if last_row in _LAST_ROWS:
        notes.cut_off = True
        message = "The table ends at the last row that a sheet of Excel can hold, so it may be cut off."
        notes.issues.append(Issue(message, sheet.name, last_row, kind="file"))


def _not_chosen(sheets: list[Sheet], feed: Feed) -> dict[int, str]:
    """Why each sheet that is not to be read is left out. `sheets` means nothing to a file that names none."""
    names = [sheet.name for sheet in sheets if sheet.name is not None]
    if not (feed.sheets and names):
        return {at: _HIDDEN for at, sheet in enumerate(sheets) if sheet.hidden}
    for wanted in feed.sheets:
        if fold(wanted) not in map(fold, names):
            raise BadFile(f'it has no sheet "{wanted}".', did_you_mean(wanted, names) or f"It has {', '.join(names)}.")
    chosen = set(map(fold, feed.sheets))
    return {at: "the feed's sheets leave it out" for at, one in enumerate(sheets) if fold(one.name or "") not in chosen}
