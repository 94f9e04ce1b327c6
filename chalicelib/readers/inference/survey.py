"""What all the cells of one column look like."""

from ast import literal_eval
from collections import Counter
from collections.abc import Collection
from copy import copy
from datetime import datetime
from functools import lru_cache
from itertools import repeat
from typing import Any

from chalicelib.core.amounts import count_round_amounts
from chalicelib.core.values import as_text, count_texts, reads_as
from chalicelib.readers.inference.cells import Cells
from chalicelib.readers.inference.dates import date_mark, is_time, may_be_version
from chalicelib.readers.inference.text_values import (
    AmountKind,
    Notation,
    Padding,
    amount_kind,
    count_notations,
    notation_of,
    padding_of,
)

NATIVE: dict[type, Notation] = {int: "number", float: "number", datetime: "date", bool: "boolean"}
ORDERED_DATES: tuple[Notation, ...] = ("day first", "month first", "either first")

_UNIFORM: list[tuple[set[Notation], str | None]] = [
    ({"word"}, None),
    ({"integer", "point", "point or thousands"}, "number"),
    ({"comma"}, None),
    ({"one date"}, "date"),
    ({"one date", *ORDERED_DATES}, None),
    *(({notation}, None) for notation in set(NATIVE.values())),
]
"""The notations that a uniform column may have, with the reading that is counted for them.

Where a column has several, its type may depend on which they are, but never on how many cells have each. What the
catalog counts of a column that stays text does, so that is read whole.
"""


class Survey:
    def __init__(self) -> None:
        self.notations: Counter[Notation] = Counter()
        self.examples: dict[Notation, tuple[int, str]] = {}
        """The row and the text of the first cell of each notation."""
        self.amounts: Counter[AmountKind] = Counter()
        self.amount_examples: dict[AmountKind, tuple[int, str]] = {}
        self.paddings: set[Padding] = set()
        self.date_marks: set[str] = set()
        self.has_only_plain_dates = True
        """Whether each text that is a date is like 2024-01-31, with no time."""
        self.versions = 0
        """How many of its dates are like 2024.1.5."""
        self.has_only_plain_times = True
        """Whether each text that is a time is like 01:56:20."""
        self.readings: Counter[str] = Counter()
        """How many of its texts have each result of `reads_as`. Words may be left uncounted."""

    def add(self, cells: Cells, plain: bool = False) -> None:
        """With `plain`, all text counts as words."""
        notations: Counter[Notation] = Counter()
        texts = cells.texts
        if texts and plain:
            notations["word"] = texts
            self.readings.update(count_texts(cells.text, texts))
        elif texts:
            notations, shapes, amounts = count_notations(cells)
            self._add_amounts(cells, amounts)
            for shape, count in shapes.items():
                if (reading := reads_as(shape)) != "placeholder":
                    self.readings[reading] += count
            self.readings["placeholder"] += notations["placeholder"] + notations["unknown"]
            if notations["word"] and (round_amounts := count_round_amounts(cells.text)):
                self.readings["amount"] += round_amounts
            self.paddings.update(filter(None, map(_padding_of_number, shapes)))
            if any(notation in notations for notation in ("one date", *ORDERED_DATES)):
                plain_dates = sum(
                    count for shape, count in shapes.items() if len(shape) == 10 and reads_as(shape) == "date"
                )
                self.date_marks.update(filter(None, map(date_mark, shapes)))
                self.versions += sum(count for shape, count in shapes.items() if may_be_version(shape))
                self.has_only_plain_dates &= plain_dates >= sum(notations[one] for one in ("one date", *ORDERED_DATES))
            if "time" in notations:
                self.has_only_plain_times &= all(
                    len(shape) == 8 and "M" not in shape for shape in filter(is_time, shapes)
                )
        if not cells.only_text:
            notations += _count_natives(cells, texts)
        if money := len(cells.currency_formats):
            self._add_money(cells)
            notations["number"] -= money
            notations["amount"] += money
            notations = +notations
        if not plain:
            self._find_examples(cells, notations.keys() - self.notations.keys())
        self.notations += notations

    @property
    def uniform(self) -> str | None:
        """What its cells are like, if more of the same would only raise its counts."""
        readings = {reading: count for reading, count in self.readings.items() if count and reading != "word"}
        for notations, reading in _UNIFORM:
            expected = {reading: self.notations.total()} if reading else {}
            if self.examples and self.notations.keys() <= notations and readings == expected:
                shown = self.notations, self.paddings, self.date_marks
                return repr((*map(sorted, shown), self.has_only_plain_dates))
        return None

    def add_alike(self, cells: int) -> None:
        """Count more cells of a uniform column, under any of its notations."""
        self.notations[next(iter(self.notations))] += cells
        for reading in (+self.readings).keys() - {"word"}:
            self.readings[reading] += cells

    def saved(self) -> str:
        return repr({name: dict(one) if isinstance(one, Counter) else one for name, one in vars(self).items()})

    def restore(self, saved: str) -> None:
        for name, value in literal_eval(saved).items():
            setattr(self, name, type(getattr(self, name))(value))

    def with_amounts_as_numbers(self, units: Collection[str]) -> "Survey":
        """A copy in which the amounts in these units count under the notation of their digits."""
        other = copy(self)
        other.notations, other.examples = self.notations.copy(), self.examples.copy()
        other.examples.pop("amount", None)
        for (unit, notation), count in self.amounts.items():
            counted_as: Notation = notation if unit in units else "amount"
            other.notations["amount"] -= count
            other.notations[counted_as] += count
            example = self.amount_examples[unit, notation]
            other.examples[counted_as] = min(example, other.examples.get(counted_as, example))
        other.notations = +other.notations
        return other

    def count(self, *notations: Notation) -> int:
        return sum(map(self.notations.get, notations, repeat(0)))

    def first(self, *notations: Notation) -> tuple[int | None, str]:
        return min((self.examples[notation] for notation in notations if notation in self.examples), default=(None, ""))

    def _add_amounts(self, cells: Cells, amounts: Counter[AmountKind]) -> None:
        wanted = amounts.keys() - self.amounts.keys()
        self.amounts += amounts
        for row, value in zip(cells.rows, cells.values, strict=True) if wanted else ():
            if type(value) is str and (kind := amount_kind(value)) in wanted:
                self.amount_examples[kind] = row, value
                wanted.remove(kind)
                if not wanted:
                    return

    def _add_money(self, cells: Cells) -> None:
        """A number in a currency format is an amount, as the text that Excel makes of it would be."""
        for shown, count in Counter(cells.currency_formats.values()).items():
            kind: AmountKind = shown.currency, "number"
            self.amounts[kind] += count
            if kind not in self.amount_examples:
                row = next(row for row, one in cells.currency_formats.items() if one is shown)
                self.amount_examples[kind] = row, shown.show(cells.values[cells.rows.index(row)])

    def _find_examples(self, cells: Cells, wanted: set[Notation]) -> None:
        for row, value in zip(cells.rows, cells.values, strict=True) if wanted else ():
            if (notation := _notation_of_value(value)) in wanted and row not in cells.currency_formats:
                self.examples[notation] = row, as_text(value)[:60]
                wanted.remove(notation)
                if not wanted:
                    return


def _count_natives(cells: Cells, texts: int) -> Counter[Notation]:
    only, *others = cells.types - {str} or {str}
    if not others and only in NATIVE:
        return +Counter({NATIVE[only]: cells.filled - texts})
    return Counter(filter(None, map(NATIVE.get, map(type, cells.values))))


def _notation_of_value(value: Any) -> Notation | None:
    return notation_of(value) if value and type(value) is str else NATIVE.get(type(value))


@lru_cache(maxsize=1 << 12)
def _padding_of_number(shape: str) -> Padding | None:
    return padding_of(shape) if shape[-1].isdigit() else None
