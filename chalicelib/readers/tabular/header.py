"""Finding the row of a sheet that names its columns."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, time, timedelta
from typing import Any

from chalicelib.core import limits
from chalicelib.core.errors import BadFile, did_you_mean
from chalicelib.core.names import fold
from chalicelib.core.values import as_text
from chalicelib.readers.assemble.row_notes import Tally
from chalicelib.readers.inference.cells import Cells
from chalicelib.readers.inference.text_values import form_of
from chalicelib.readers.naming import Settings, clean_name
from chalicelib.readers.tabular.sheet import Row, Unreadable

SEARCHED_ROWS = 50
_EMPTY: Row = []
GROUP_ROWS = 3


@dataclass(frozen=True, slots=True)
class Line:
    """A row taken as names."""

    number: int
    width: int
    names: dict[int, str]
    """Each filled cell by its place, after `rename`."""

    @classmethod
    def of(cls, number: int, row: Row, settings: Settings) -> "Line":
        if len(row) > limits.TABLE_COLUMNS:
            raise BadFile(f"row {number} has more than {limits.TABLE_COLUMNS:,} columns.")
        filled = ((at, _name(cell)) for at, cell in enumerate(row) if cell != "")
        return cls(number, len(row), {at: settings.renamed(name) for at, name in filled if name})

    @property
    def folded(self) -> dict[int, str]:
        return {at: name.casefold() for at, name in self.names.items()}

    def id_places(self, settings: Settings) -> list[int] | None:
        places = {name: at for at, name in reversed(self.folded.items())}
        return [places[name] for name in settings.ids] if places.keys() >= set(settings.ids) else None

    @property
    def has_values(self) -> bool:
        """Whether a cell is a number or a date."""
        return not all(map(is_wording, self.names.values()))


def is_wording(value: Any) -> bool:
    return type(value) is str and form_of(value) in ("word", "filler")


def _name(cell: Any) -> str:
    if isinstance(cell, Unreadable):
        return ""
    if type(cell) is str:
        return clean_name(cell)
    return as_text(Cells([cell], ()).values[0] if isinstance(cell, datetime | time | timedelta) else cell)


class Top:
    """The first rows of a sheet, taken from `rows` only as far as they are needed."""

    def __init__(self, rows: Iterator[Row], settings: Settings, header_row: int | None) -> None:
        self.rows: list[Row] = []
        self._source, self._settings, self._header_row = rows, settings, header_row
        self._lines: list[Line] = []
        self._tally = Tally()

    def line(self, at: int) -> Line | None:
        """One of the rows that are not empty."""
        while at >= len(self._lines) and (row := next(self._source, None)) is not None:
            self._tally.meet(1)
            line = Line.of(len(self.rows) + 1, row, self._settings) if row.count("") < len(row) else None
            self.rows.append(row if line else _EMPTY)
            if line and line.names and line.number >= (self._header_row or 0):
                self._lines.append(line)
        return self._lines[at] if at < len(self._lines) else None

    def lines(self, start: int = 0, stop: int = SEARCHED_ROWS) -> Iterator[Line]:
        while start < stop and (line := self.line(start)):
            yield line
            start += 1

    def above(self, header: Line) -> list[Line]:
        return [line for line in self._lines if line.number < header.number]

    def below(self, header: Line) -> list[Line]:
        start = len(self.above(header)) + 1
        return list(self.lines(start, start + 10))

    def header(self) -> Line | None:
        """The first row that names the ID columns, and is not a value or a label that happens to read `ID`."""
        if self._header_row:
            line = self.line(0)
            return line if line and line.number == self._header_row and line.id_places(self._settings) else None
        for at, line in enumerate(self.lines()):
            if line.id_places(self._settings) and not (self._is_data(line) or self._is_label(at, line)):
                lower = self.line(at + 1)
                if not (lower and self._is_group_row(line, lower)):
                    return self._joined(line, lower) if lower else line
        return None

    def _joined(self, line: Line, lower: Line) -> Line:
        """The header, with the row below if that goes on with it, as in the CSV of `ID` merged over two rows."""
        goes_on = lower.number == line.number + 1 and lower.names.keys().isdisjoint(
            line.id_places(self._settings) or ()
        )
        repeats = len(set(lower.folded.values())) < len(lower.names)
        if goes_on and repeats and lower.names.keys() - line.names.keys() and not lower.has_values:
            return Line(lower.number, max(line.width, lower.width), dict(sorted((line.names | lower.names).items())))
        return line

    def _is_data(self, line: Line) -> bool:
        """Whether it stands in a table that began above it, as Indonesia's code does in a list of countries."""
        in_table = len(self._settings.ids) == 1 and any(
            _heads(upper, line) and (line.has_values or line.number - upper.number > GROUP_ROWS)
            for upper in self._unbroken_above(line)
        )
        return in_table and not self._heads_numbers(line)

    def _heads_numbers(self, line: Line) -> bool:
        """Whether every value below the ID's name holds a digit, as neither that name nor a country's code does."""
        [place] = line.id_places(self._settings) or [0]
        below = [lower.names[place] for lower in self.below(line) if place in lower.names]
        return bool(below) and all(any(map(str.isdigit, value)) for value in below)

    def _unbroken_above(self, line: Line) -> list[Line]:
        above = self.above(line)
        unbroken = [upper for back, upper in enumerate(reversed(above), 1) if upper.number == line.number - back]
        return [upper for upper in unbroken if len(upper.names) > 1][-1:]

    def _is_label(self, at: int, line: Line) -> bool:
        """Whether it is a detail of the export, such as `ID | 2024-117`, above the real header."""
        others = [name for name in line.folded.values() if name not in self._settings.ids]
        if len(line.names) > 2 or not all(any(map(str.isdigit, name)) for name in others):
            return False
        later = (lower for lower in self.lines(at + 1, at + 10) if lower.id_places(self._settings))
        return any(len(one.names) > len(line.names) and not one.has_values for one in later)

    def _is_group_row(self, line: Line, lower: Line) -> bool:
        """Whether the ID's name is merged over two rows, of which this is the upper."""
        if lower.id_places(self._settings) != line.id_places(self._settings):
            return False
        shared = lower.folded.items() & line.folded.items()
        merged = len(set(line.folded.values())) < len(line.names) or lower.names.keys() - line.names.keys()
        return lower.number == line.number + 1 and bool(merged or len(shared) > len(self._settings.ids))

    def is_prose(self) -> bool:
        """Whether it is no table, most of whose lines would have the same number of cells."""
        widths = Counter(line.width for line in self.lines())
        return all(count < 2 or count * 2 <= widths.total() for width, count in widths.items() if width > 1)

    def names_part_of_id(self) -> bool:
        return any(not set(self._settings.ids).isdisjoint(line.folded.values()) for line in self.lines(0, GROUP_ROWS))

    def lack(self) -> tuple[str, str | None]:
        """Why no header was found, and the names of the likeliest row with what to set. No hint if it is empty."""
        lines = list(self.lines(0, 1 if self._header_row else SEARCHED_ROWS))
        if not lines and not (self._header_row and any(self.rows)):
            return "it is empty", None
        ids = dict(zip(self._settings.ids, self._settings.id_names, strict=True))
        best = max(lines, key=lambda line: _likeness(line, ids), default=Line(0, 0, {}))
        missing = [name for folded, name in ids.items() if folded not in best.folded.values()]
        if not missing:
            reason = f'"{self._settings.id_names[0]}" is in row {best.number}, which does not look like the header'
            return reason, f"If it is, set header_row = {best.number}."
        where = f"row {self._header_row}" if self._header_row else f"the first {SEARCHED_ROWS} rows"
        names = [name[:40] for name in best.names.values()]
        shown = ", ".join(names[:12]) + (", …" if len(names) > 12 else "")
        listed = f"Row {best.number} has {shown}. " if names else ""
        return f'there is no "{missing[0]}" column in {where}', listed + id_hint(missing[0], names)


def _heads(upper: Line, line: Line) -> bool:
    names = upper.folded.values()
    labelled = any(name.endswith(":") or name.startswith("#") for name in names)
    distinct = len(set(names)) == len(names)
    return upper.names.keys() >= line.names.keys() and distinct and not labelled and not upper.has_values


def _likeness(line: Line, ids: dict[str, str]) -> tuple[int, int]:
    names = set(line.folded.values())
    return len(names & ids.keys()), sum(map(is_wording, names))


def id_hint(missing: str, names: list[str]) -> str:
    wanted = fold(missing)
    likely = next((name for name in names if fold(name).endswith(wanted) or fold(name).startswith(wanted)), None)
    if likely:
        return f'Set id = "{likely}" for the feed, or pass --id, if that identifies a record.'
    return did_you_mean(missing, names) or "Set id for the feed, or pass --id, to the name that identifies a record."
