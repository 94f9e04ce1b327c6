"""Telling records from the other rows that stand under a header: gaps, comments, totals, notes, more headers."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain, compress, count, repeat
from operator import eq
from typing import Any, Literal

from chalicelib.readers.inference.cells import GAP, Cells, trim
from chalicelib.readers.inference.text_values import rough_notation
from chalicelib.readers.naming import FieldSettings
from chalicelib.readers.tabular.header import NameRow, is_wording
from chalicelib.readers.tabular.sheet import Row

RowAction = Literal["drop", "reject", "cut off", "refuse", "note", "note once", "header"]
"""A "note" leaves the row a record. Of a table's "note once" findings, only the first that is on a record is told."""
RowFinding = tuple[RowAction, str]

_SAMPLE = 20
_TOTAL = (
    r"(?i:(?:(?:grand|sub)[- ]?)?totals?|sum|average|итого|всего|gesamt|summe|totale|totaal|suma|razem|合計|合计)"
    r"(?: ?[:(=][^\0]*)?"
)
_FOOTNOTE = r"(?://|\*|# |```|(?i:notes?|source): )[^\0]*"
_PLAIN_ID = r"[-A-Za-z_]*+\d[-\w.]*+\0"  # an ID such as tt0113277 is no total or footnote, so it is skipped
_IS_TOTAL, _IS_FOOTNOTE = re.compile(_TOTAL).fullmatch, re.compile(_FOOTNOTE).fullmatch
_HAS_DIGIT = re.compile(r"\d").search


@dataclass(slots=True)
class _UsualRecords:
    """What the first records of a table are like."""

    rows: list[dict[int, Any]] = field(default_factory=list)
    digits: bool = False
    """Whether each ID holds a digit."""
    no_spaces: bool = False
    """Whether no ID holds a space."""
    slashes: bool = False
    """Whether IDs start with `//`, which otherwise marks a comment."""
    capitals: bool = False
    """Whether the last word of each ID starts with a capital, as in names and titles."""
    repeats_id: bool = False
    """Whether another cell repeats the ID, as an original title may."""

    def is_sentence(self, label: str) -> bool:
        words = label.split()
        return label.endswith(":") or (self.capitals and len(words) > 2 and words[-1][0].islower())

    def oddness(self, label: str) -> int:
        """In how many ways an ID differs from the usual ones."""
        return (self.digits and not _HAS_DIGIT(label)) + (self.no_spaces and " " in label)

    def pattern(self) -> re.Pattern[str]:
        """Finds every ID that is worth a closer look."""
        odd = [r"[^\d\0]++"] * self.digits + [r"[^ \0]*+ [^\0]*"] * self.no_spaces
        return re.compile(rf"\0(?!{_PLAIN_ID})({'|'.join([*odd, _FOOTNOTE, _TOTAL, ''])})(?=\0)")

    def is_full(self, cells: dict[int, Any]) -> bool:
        """Whether a row has a value wherever all the usual rows have one."""
        return bool(self.rows) and cells.keys() >= set(self.rows[0]).intersection(*self.rows)

    def words_among_values(self, cells: dict[int, Any]) -> int:
        """How many cells are words where the usual rows have numbers or dates; 0 if any is such a value."""
        typed = [
            value
            for at, value in cells.items()
            if (usual := [row[at] for row in self.rows if at in row]) and not any(map(is_wording, usual))
        ]
        return sum(rough_notation(value) == "word" for value in typed) if all(map(is_wording, typed)) else 0


class RowClassifier:
    """Only a few rows are looked at one by one: those with an unusual ID, and those beside a gap or an end."""

    def __init__(self, header: NameRow, above: list[NameRow], settings: FieldSettings) -> None:
        self._header, self._settings = header, settings
        self._places = header.id_places(settings) or []
        self._repeated = [header.folded, *(name_row.folded for name_row in above)]
        self._usual = _UsualRecords()
        self._gap = header.number
        """The last row that held no record."""
        self._first = True
        self.places_with_id_name: set[int] = set()
        """The columns in which a cell is the ID's name, as in a header."""
        self._in_other_table = False
        """Whether the rows since the last gap belong to a table that has no ID column."""

    def findings(
        self, start: int, rows: Sequence[Row], grid: dict[int, Cells], ids: list[str]
    ) -> dict[int, RowFinding]:
        """What to do with each row that is no plain record, by its place. A new header ends the findings."""
        labels = ids if len(self._places) == 1 else [one.strip("|") for one in ids]
        if len(self._usual.rows) < 2:
            self._usual = self._learn(rows, labels)
        lone = self._rows_with_only_an_id(start, rows, grid, labels)
        suspects = sorted(self._rows_to_judge(start, grid, labels) | lone, reverse=True)
        found: dict[int, RowFinding] = {}
        while suspects:
            at = suspects.pop()
            finding = self._judge(start + at, rows[at], labels[at], rows[max(0, at - _SAMPLE) : at])
            if not finding and at in lone:
                # Where many rows are like this, it is how the partner writes records.
                action: RowAction = "note" if len(lone) <= max(3, len(rows) // 10) else "note once"
                finding = action, f'The row is loaded as a record, though it holds only the ID "{labels[at][:60]}".'
            if finding:
                found[at] = finding
            if finding and finding[0] == "header":
                break
            if finding and not finding[0].startswith("note"):
                self._gap = start + at
                if at + 1 < len(rows) and suspects[-1:] != [at + 1]:
                    suspects.append(at + 1)
            else:
                self._first = False
        return found

    def note_empty_rows(self, number: int) -> None:
        """Remember that the rows up to this one are empty."""
        self._gap, self._in_other_table = number, False

    def _learn(self, rows: Sequence[Row], labels: list[str]) -> _UsualRecords:
        sample: list[tuple[str, dict[int, Any]]] = []
        for row, label in zip(rows[:_SAMPLE], labels, strict=False):
            cells = _filled(row)
            if not cells and len(sample) > 1:
                break
            if label and len(set(cells.values())) > 1 and not _IS_TOTAL(label) and not self._names_id(label):
                sample.append((label, cells))
        # The first row is the likeliest to hold units or descriptions.
        usual = sample[1:] or sample
        return _UsualRecords(
            [{at: value for at, value in cells.items() if at not in self._places} for _, cells in usual],
            bool(usual) and all(_HAS_DIGIT(label) for label, _ in usual),
            bool(usual) and all(" " not in label for label, _ in usual),
            len(sample) > 1 and usual[-1][0].startswith("//"),
            bool(sample) and all(label.split()[-1][0].isupper() for label, _ in sample if label.strip()),
            any(list(cells.values()).count(label) > 1 for label, cells in sample),
        )

    def _names_id(self, label: str) -> bool:
        return label.casefold() in self._settings.id_spellings or label.casefold() == "|".join(self._settings.ids)

    def _rows_to_judge(self, start: int, grid: dict[int, Cells], labels: list[str]) -> set[int]:
        joined = GAP.join(["", *labels, ""])
        unusual = set(self._usual.pattern().findall(joined))
        if any(f"{GAP}{name}{GAP}" in joined.casefold() for name in self._settings.id_spellings):
            unusual.update(filter(self._names_id, labels))
        suspects = {0, len(labels) - 1, *compress(count(), map(unusual.__contains__, labels) if unusual else ())}
        name = self._header.names[self._places[0]]
        for at, cells in grid.items():
            if cells.holds(name):
                self.places_with_id_name.add(at)
                suspects.update(row - start for row, one in zip(cells.rows, cells.values, strict=True) if one == name)
        return suspects

    def _rows_with_only_an_id(
        self, start: int, rows: Sequence[Row], grid: dict[int, Cells], labels: list[str]
    ) -> set[int]:
        """The rows that hold only their ID, or have it merged across. Such a row shows in the fullest other column."""
        others = [cells for at, cells in grid.items() if at not in self._places]
        if not (others and self._usual.rows):
            return set()
        fullest = max(others, key=lambda cells: cells.filled)
        values = fullest.values
        if len(values) < len(rows):
            by_row = dict(zip(fullest.rows, values, strict=True))
            values = [by_row.get(start + at, "") for at in range(len(rows))]
        blank = compress(count(), map(eq, values, repeat(""))) if fullest.filled < len(rows) else ()
        may_be_merged = len(others) > 1 and not (self._usual.digits or self._usual.repeats_id)
        merged = compress(count(), map(eq, values, labels)) if may_be_merged else ()
        # In a table of two columns, a row with a code and a blank is nothing unusual.
        narrow = len(self._header.names) - len(self._places) < 2 and self._usual.digits
        return set() if narrow else {at for at in chain(blank, merged) if self._has_only_its_id(rows[at], labels[at])}

    def _has_only_its_id(self, row: Row, label: str) -> bool:
        merged = "" if self._usual.digits or self._usual.repeats_id else label
        for at, cell in enumerate(row):
            if cell != "" and at not in self._places and (type(cell) is not str or trim(cell) not in ("", merged)):
                return False
        return bool(label)

    def _judge(self, number: int, row: Row, label: str, above: Sequence[Row]) -> RowFinding | None:
        cells = _filled(row)
        if not cells:
            self.note_empty_rows(number)
            return "drop", ""
        if self._is_comment(cells, label):
            return "drop", ""
        after_gap = self._gap == number - 1
        name_row = NameRow.of(number, row, self._settings)
        if name_row.folded in self._repeated:
            return "drop", ""
        if self._is_header(name_row, label, after_gap):
            return "header", ""
        if self._in_other_table:
            return "reject", "The row is not loaded: it belongs to a second table, which has no ID column."
        others = {at: value for at, value in cells.items() if at not in self._places}
        return self._judge_by_id(label, others, after_gap, above) if label else None

    def _is_comment(self, cells: dict[int, Any], label: str) -> bool:
        slashed = [value for value in cells.values() if type(value) is str and value.startswith("//")]
        # `/REQ` beside `//REQ` is a slip of the hand, and `/home` beside `//cdn/a.jpg` is a record.
        slashed_id = any(one.startswith("//") or f"/{one}" in slashed for one in label.split("|"))
        if len(slashed) * 2 > len(cells) and (not label or slashed_id):
            return not self._usual.slashes
        return self._first and not self._usual.slashes and label.startswith("//") and "/" not in label[2:]

    def _is_header(self, name_row: NameRow, label: str, after_gap: bool) -> bool:
        if not name_row.id_places(self._settings) or (label and not is_wording(label)):
            return False
        shared = set(name_row.folded.values()) & set(self._header.folded.values())
        set_apart = after_gap and not self._first and (not label or self._names_id(label))
        return len(shared) > 1 or (
            not name_row.has_values and (set_apart or bool(label and self._usual.oddness(label)))
        )

    def _judge_by_id(
        self, label: str, others: dict[int, Any], after_gap: bool, above: Sequence[Row]
    ) -> RowFinding | None:
        usual, shown = self._usual, f'"{label[:60]}"'
        oddness, wording = usual.oddness(label), [value for value in others.values() if is_wording(value)]
        if _IS_TOTAL(label) or (oddness and label.lower().endswith(" total")):
            bare = all(value == label or rough_notation(value) == "filler" for value in wording)
            set_apart = (after_gap and not self._first) or not usual.is_full(others)
            if oddness or (bare and (set_apart or _adds_up(others, above))):
                return "reject", f"The row is not loaded: {shown} looks like a total."
            return "note", f"The row is loaded as a record, though {shown} may be a total."
        lone = len(self._header.names) > 1 and all(value == label for value in others.values())
        is_merged = lone and len(others) > 1 and usual.words_among_values(others) > 0
        if lone and (oddness or is_merged or usual.is_sentence(label) or (_IS_FOOTNOTE(label) and not usual.slashes)):
            return "reject", f"The row is not loaded: {shown} looks like a note or a heading."
        words = usual.words_among_values(others) if oddness else 0
        if after_gap and (words or (oddness > 1 and len(wording) == len(others))):
            self._in_other_table = not self._first
            return "reject", f"The row is not loaded: {shown} looks like a row of units or names."
        if words > 1 or (oddness and after_gap and len(wording) == len(others) and len(usual.rows) > 1):
            return "note", f"The row is loaded as a record, though {shown} is unlike the other IDs."
        if len(wording) == 1 and len(others) > 1 and _IS_TOTAL(wording[0]) and _adds_up(others, above):
            return "note", f'The row is loaded as a record, though "{wording[0]}" may mark a total.'
        return None


def _adds_up(cells: dict[int, Any], above: Sequence[Row]) -> bool:
    """Whether a cell is large enough to be the sum of several above it."""
    for at, value in cells.items():
        amounts = [amount for row in above if at < len(row) and (amount := _amount(row[at]))]
        if len(amounts) > 1 and abs(_amount(value)) >= abs(sum(amounts)) * 0.99:
            return True
    return False


def _amount(cell: Any) -> float:
    """Roughly, since the column's type is not settled yet. 0 for what is no number."""
    with suppress(ValueError, TypeError, OverflowError):
        return float(cell.replace(",", "") if type(cell) is str else cell)
    return 0


def _filled(row: Row) -> dict[int, Any]:
    if row.count("") == len(row):
        return {}
    values = [trim(cell) if cell and type(cell) is str else cell for cell in row]
    return {at: value for at, value in enumerate(values) if value != ""}
