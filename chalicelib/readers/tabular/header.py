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
from chalicelib.readers.assemble.read_notes import ReadNotes
from chalicelib.readers.inference.cells import Cells
from chalicelib.readers.inference.text_values import rough_notation
from chalicelib.readers.naming import FieldSettings, clean_name
from chalicelib.readers.tabular.sheet import Row, Unreadable

SEARCHED_ROWS = 50
_EMPTY: Row = []
GROUP_ROWS = 3


@dataclass(frozen=True, slots=True)
class NameRow:
    """A row read as column names, in case it is a header."""

    number: int
    width: int
    names: dict[int, str]
    """Each filled cell by its place, after `rename`."""

    @classmethod
    def of(cls, number: int, row: Row, settings: FieldSettings) -> "NameRow":
        if len(row) > limits.TABLE_COLUMNS:
            raise BadFile(f"row {number} has more than {limits.TABLE_COLUMNS:,} columns.")
        filled = ((at, _name(cell)) for at, cell in enumerate(row) if cell != "")
        return cls(number, len(row), settings.renamed_together({at: name for at, name in filled if name}))

    @property
    def folded(self) -> dict[int, str]:
        return {at: name.casefold() for at, name in self.names.items()}

    def place_of(self, name: str) -> int | None:
        return next((at for at, one in self.folded.items() if one == fold(name)), None)

    def id_places(self, settings: FieldSettings) -> list[int] | None:
        places = {name: at for at, name in reversed(self.folded.items())}
        return [places[name] for name in settings.ids] if places.keys() >= set(settings.ids) else None

    @property
    def has_values(self) -> bool:
        """Whether a cell is a number or a date."""
        return not all(map(is_wording, self.names.values()))


def is_wording(value: Any) -> bool:
    return type(value) is str and rough_notation(value) in ("word", "filler")


def _name(cell: Any) -> str:
    if isinstance(cell, Unreadable):
        return ""
    if type(cell) is str:
        return clean_name(cell)
    return as_text(Cells([cell], ()).values[0] if isinstance(cell, datetime | time | timedelta) else cell)


class HeaderSearch:
    """Looks for the header in a sheet's first rows, and takes no more of `rows` than it needs."""

    def __init__(self, rows: Iterator[Row], settings: FieldSettings, header_row: int | None) -> None:
        self.rows: list[Row] = []
        self._source, self._settings, self._header_row = rows, settings, header_row
        self._name_rows: list[NameRow] = []
        self._notes = ReadNotes()

    def name_row(self, at: int) -> NameRow | None:
        """One of the rows that are not empty."""
        while at >= len(self._name_rows) and (row := next(self._source, None)) is not None:
            self._notes.count_rows(1)
            name_row = NameRow.of(len(self.rows) + 1, row, self._settings) if row.count("") < len(row) else None
            self.rows.append(row if name_row else _EMPTY)
            if name_row and name_row.names and name_row.number >= (self._header_row or 0):
                self._name_rows.append(name_row)
        return self._name_rows[at] if at < len(self._name_rows) else None

    def name_rows(self, start: int = 0, stop: int = SEARCHED_ROWS) -> Iterator[NameRow]:
        while start < stop and (name_row := self.name_row(start)):
            yield name_row
            start += 1

    def above(self, header: NameRow) -> list[NameRow]:
        return [name_row for name_row in self._name_rows if name_row.number < header.number]

    def below(self, header: NameRow) -> list[NameRow]:
        start = len(self.above(header)) + 1
        return list(self.name_rows(start, start + 10))

    def header(self) -> NameRow | None:
        """The first row that names the ID columns, and is not a value or a label that happens to read `ID`."""
        if self._header_row:
            name_row = self.name_row(0)
            return (
                name_row
                if name_row and name_row.number == self._header_row and name_row.id_places(self._settings)
                else None
            )
        for at, name_row in enumerate(self.name_rows()):
            if name_row.id_places(self._settings) and not (self._is_data(name_row) or self._is_label(at, name_row)):
                lower = self.name_row(at + 1)
                if not (lower and self._is_group_row(name_row, lower)):
                    return self._joined(name_row, lower) if lower else name_row
        return None

    def _joined(self, name_row: NameRow, lower: NameRow) -> NameRow:
        """The header, with the row below if that goes on with it, as in the CSV of `ID` merged over two rows."""
        goes_on = lower.number == name_row.number + 1 and lower.names.keys().isdisjoint(
            name_row.id_places(self._settings) or ()
        )
        repeats = len(set(lower.folded.values())) < len(lower.names)
        if goes_on and repeats and lower.names.keys() - name_row.names.keys() and not lower.has_values:
            return NameRow(
                lower.number, max(name_row.width, lower.width), dict(sorted((name_row.names | lower.names).items()))
            )
        return name_row

    def _is_data(self, name_row: NameRow) -> bool:
        """Whether it stands in a table that began above it, as Indonesia's code does in a list of countries."""
        in_table = len(self._settings.ids) == 1 and any(
            _could_head(upper, name_row) and (name_row.has_values or name_row.number - upper.number > GROUP_ROWS)
            for upper in self._unbroken_above(name_row)
        )
        return in_table and not self._heads_numbers(name_row)

    def _heads_numbers(self, name_row: NameRow) -> bool:
        """Whether every value below the ID's name holds a digit, as neither that name nor a country's code does."""
        [place] = name_row.id_places(self._settings) or [0]
        below = [lower.names[place] for lower in self.below(name_row) if place in lower.names]
        return bool(below) and all(any(map(str.isdigit, value)) for value in below)

    def _unbroken_above(self, name_row: NameRow) -> list[NameRow]:
        above = self.above(name_row)
        unbroken = [upper for back, upper in enumerate(reversed(above), 1) if upper.number == name_row.number - back]
        return [upper for upper in unbroken if len(upper.names) > 1][-1:]

    def _is_label(self, at: int, name_row: NameRow) -> bool:
        """Whether it is a detail of the export, such as `ID | 2024-117`, above the real header."""
        others = [name for name in name_row.folded.values() if name not in self._settings.ids]
        if len(name_row.names) > 2 or not all(any(map(str.isdigit, name)) for name in others):
            return False
        later = (lower for lower in self.name_rows(at + 1, at + 10) if lower.id_places(self._settings))
        return any(len(one.names) > len(name_row.names) and not one.has_values for one in later)

    def _is_group_row(self, name_row: NameRow, lower: NameRow) -> bool:
        """Whether the ID's name is merged over two rows, of which this is the upper."""
        if lower.id_places(self._settings) != name_row.id_places(self._settings):
            return False
        shared = lower.folded.items() & name_row.folded.items()
        merged = len(set(name_row.folded.values())) < len(name_row.names) or lower.names.keys() - name_row.names.keys()
        return lower.number == name_row.number + 1 and bool(merged or len(shared) > len(self._settings.ids))

    def is_prose(self) -> bool:
        """Whether it is no table, most of whose rows would have the same number of cells."""
        widths = Counter(name_row.width for name_row in self.name_rows())
        return all(count < 2 or count * 2 <= widths.total() for width, count in widths.items() if width > 1)

    def names_an_id_column(self) -> bool:
        return any(
            not set(self._settings.ids).isdisjoint(name_row.folded.values())
            for name_row in self.name_rows(0, GROUP_ROWS)
        )

    def why_no_header(self) -> tuple[str, str | None]:
        """Why no header was found, and the names of the likeliest row with what to set. No hint if it is empty."""
        name_rows = list(self.name_rows(0, 1 if self._header_row else SEARCHED_ROWS))
        if not name_rows and not (self._header_row and any(self.rows)):
            return "it is empty", None
        ids = dict(zip(self._settings.ids, self._settings.needed_id_names, strict=True))
        best = max(name_rows, key=lambda name_row: _header_likeness(name_row, ids), default=NameRow(0, 0, {}))
        missing = [name for folded, name in ids.items() if folded not in best.folded.values()]
        if not missing:
            reason = (
                f'"{self._settings.needed_id_names[0]}" is in row {best.number}, which does not look like the header'
            )
            return reason, f"If it is, set header_row = {best.number}."
        where = f"row {self._header_row}" if self._header_row else f"the first {SEARCHED_ROWS} rows"
        names = [name[:40] for name in best.names.values()]
        shown = ", ".join(names[:12]) + (", …" if len(names) > 12 else "")
        listed = f"Row {best.number} has {shown}. " if names else ""
        return f'there is no "{missing[0]}" column in {where}', listed + id_hint(missing[0], names)


def _could_head(upper: NameRow, name_row: NameRow) -> bool:
    """Whether `upper` could be the header of a table that `name_row` is a row of."""
    names = upper.folded.values()
    labelled = any(name.endswith(":") or name.startswith("#") for name in names)
    distinct = len(set(names)) == len(names)
    return upper.names.keys() >= name_row.names.keys() and distinct and not labelled and not upper.has_values


def _header_likeness(name_row: NameRow, ids: dict[str, str]) -> tuple[int, int]:
    names = set(name_row.folded.values())
    return len(names & ids.keys()), sum(map(is_wording, names))


def id_hint(missing: str, names: list[str]) -> str:
    wanted = fold(missing)
    likely = next((name for name in names if fold(name).endswith(wanted) or fold(name).startswith(wanted)), None)
    if likely:
        return f'Set id = "{likely}" for the feed, or pass --id, if that identifies a record.'
    return did_you_mean(missing, names) or "Set id for the feed, or pass --id, to the name that identifies a record."
