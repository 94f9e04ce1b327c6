"""A column's way from cells to values: prepare, survey all of it, settle its type, convert."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import chain
from typing import Any, Literal, cast

import orjson

from chalicelib.core.amounts import PERCENT, first_currency, is_one_currency
from chalicelib.core.catalog import Field, add_counts
from chalicelib.core.model import Doubtful, Issue, IssueKind, Marker
from chalicelib.core.names import key_of
from chalicelib.core.values import TRUTHS, Kind, as_text, count_texts
from chalicelib.readers.assemble.read_notes import ReadNotes
from chalicelib.readers.inference.cells import EXCEL_DIGITS, GAP, Cells, with_narrow_digits
from chalicelib.readers.inference.choose_dates import shown_date_orders
from chalicelib.readers.inference.choose_key_dates import are_compact_dates, decide_key_dates, holds_dates, key_readings
from chalicelib.readers.inference.choose_numbers import shown_decimal_mark
from chalicelib.readers.inference.choose_type import choose_type
from chalicelib.readers.inference.consulting import consult
from chalicelib.readers.inference.dates import DateOrder, read_with_format
from chalicelib.readers.inference.evidence import (
    CODES,
    Decision,
    Evidence,
    FileHabits,
    blank,
    keep_stored,
    reject_row,
)
from chalicelib.readers.inference.survey import NATIVE, ORDERED_DATES, Survey
from chalicelib.readers.inference.text_values import NUMERALS, Notation, amount_kind, is_numeric, iso_dates, notation_of
from chalicelib.readers.tabular.sheet import Unreadable

SavedAs = Literal["csv", "workbook", "exported workbook", "document"]

_DIGITS = re.compile(r"\0\d+\0")
_MAY_BE_DATE = re.compile(
    r"\0(?:\d{1,4}+[-/.]\d\d?+[-/.]\d{1,4}+(?![-/.\d])|\d\d?+(?:st|nd|rd|th)?\.?[-/ ][A-Za-z]{3}"
    r"|[JFMASONDTW][A-Za-z]{2,8}+(?:\.? \d|, ))"
)
_MANY_DIGITS = re.compile(r"\0[^\0]{30}")
_PLAIN: set[Notation] = {"integer", "point", "point or thousands", "placeholder", "unknown", "word"}
_MAY_BE_LOCAL: tuple[Notation, ...] = (
    *(one for one in NUMERALS if one != "integer"),
    "one date",
    "short year",
    *ORDERED_DATES,
)
_LEFT_OUT = (keep_stored, blank, reject_row)
_REMEMBERED = 20_000
_PLURALS: dict[Kind, str] = {"number": "numbers", "date": "dates", "boolean": "true and false"}


class Column:
    """One field of one table, or one path of nested records. Its kinds are added to `counts` when it is settled."""

    def __init__(
        self,
        field: Field,
        known: Field | None,
        declared: str | None,
        sheet: str | None = None,
        is_id: bool = False,
        plain: bool = False,
        nested: bool = False,
        source: SavedAs = "document",
    ) -> None:
        """`declared` is its entry in `types`. The text of a `plain` column stays text, as an ID's does."""
        self.key = key_of(field.name)
        self.field, self.counts, self.sheet, self.is_id = field, field.kinds, sheet, is_id
        self.known = known or Field(field.name)
        self.setting = declared
        kind, _, self._format = (declared or "").partition(":")
        self.declared = cast(Kind | None, kind or None)
        self._plain = plain or is_id or kind == "text"
        self._finds_key_dates = is_id and kind != "text" and not self._format
        self._nested, self.source = nested, source
        self.surveyed = Survey()
        self._decision = Decision("text")
        self._values = _ConvertedTexts(self._decision, is_id)
        self._told_of_long_number = self._numbers_as_text = self._all_plain_numbers = False
        self.ruled = False
        """Whether a rule reports each value that is not of its type, so that the column need not."""
        self.standard: Callable[[Any], Any] | None = None
        """Gives a value its rule's spelling, which must come before an ID is made of it, or a number turned to text."""
        self.marked = False
        """Whether a converted value may be a Marker or a Doubtful."""
        self.blanks_more = False
        """Whether a cell that is filled may be converted to a blank."""
        self.looked_twice = False
        """Whether the survey was not enough to settle its type and its counts."""
        self.respells_ids = False
        """Whether it is an ID column with dates that `convert` spells in another way."""

    @property
    def kind(self) -> Kind:
        return self._decision.kind

    @property
    def conversion(self) -> str:
        """The same for two settled columns only if each cell becomes the same value in both."""
        decision = self._decision
        about = self.key, self.source, self.setting, decision.kind, decision.mark, sorted(decision.units)
        return repr((*about, decision.reader_names))

    @property
    def rejection(self) -> str:
        """Why a row is rejected where `convert` gives a Marker for a part of its ID."""
        return self._decision.rejection

    @property
    def has_codes(self) -> bool:
        return not self.is_id and self.surveyed.count(*CODES) > 0

    def decimal_marks(self) -> set[str]:
        """The decimal marks that it shows its file to use."""
        holds_text = self.known.type == "text" and bool(self.known.verbatim or self.known.codes)
        return set() if self._plain or holds_text else shown_decimal_mark(self.surveyed)

    def date_orders(self) -> set[tuple[str, DateOrder]]:
        return shown_date_orders(self.surveyed)

    def prepare(self, cells: Cells) -> Cells:
        """Apply what the kind of file and the `types` setting say of each cell alone."""
        if self.source == "csv":
            cells = cells.without_guards()
        elif self.source == "workbook" and not self.is_id:
            cells = cells.in_excel_digits()
        if self.standard and (self.is_id or not cells.only_text):
            cells = _changed(cells, self.standard)
        if self.declared == "text" and not cells.only_text:
            return _changed(cells, as_text)
        if self.declared == "boolean":
            return _changed(cells, lambda value: TRUTHS.get(as_text(value).lower()))
        if self._format:
            return _changed(cells, lambda value: read_with_format(as_text(value), self._format))
        return cells

    def survey(self, cells: Cells, notes: ReadNotes) -> None:
        cells = cells if self._plain else cells.with_narrow_digits()
        # Most IDs are soon seen to hold no date.
        dated = self._finds_key_dates and (holds_dates(self.known) or _MAY_BE_DATE.search(cells.text))
        self.surveyed.add(cells, self._plain and not dated)
        self.field.compact_dates |= self._finds_key_dates and are_compact_dates(cells)
        if self.declared == "text" and not self.field.codes and _DIGITS.search(cells.text):
            self.field.codes = 1
        self.marked |= Marker in cells.types or Unreadable in cells.types
        if Unreadable in cells.types:
            for row, value in zip(cells.rows, cells.values, strict=True):
                if type(value) is Unreadable:
                    notes.issues.append(
                        self._issue("unreadable", f"The cell holds {value.shown}, so the stored value is kept.", row)
                    )
        if cells.huge and not self._told_of_long_number:
            self._told_of_long_number = True
            pairs = zip(cells.rows, cells.values, strict=True)
            row = next(row for row, one in pairs if type(one) in (int, float) and abs(one) >= EXCEL_DIGITS)
            message = "The number has more than the 15 digits that Excel keeps. If it is a code, ask for it as text."
            notes.issues.append(self._issue("ambiguous", message, row))

    def settle(
        self,
        decimal: str | None,
        habits: FileHabits,
        coded: bool,
        again: Callable[[], Iterator[Cells]],
        notes: ReadNotes,
    ) -> None:
        def values() -> Iterator[Any]:
            self.looked_twice = True
            return chain.from_iterable(cells.with_narrow_digits().values for cells in again())

        about = self.field.name, self.surveyed, self.known, self.declared, decimal, habits
        currency = first_currency([*self.known.currencies, *self.field.currencies])
        evidence = Evidence(*about, coded, currency, self._nested, values, self.ruled)
        if self._finds_key_dates:
            self._decision = consult(self.field, decide_key_dates, evidence)
            self.respells_ids = bool(self._decision.readers)
        elif self.surveyed.notations and not (self._plain or self._is_exported_text()):
            self._decision = consult(self.field, choose_type, evidence)
        decision = self._decision
        self.surveyed = self.surveyed.with_amounts_as_numbers(decision.units)
        notations = self.surveyed.notations
        if self._format:
            self._read_no_other_format()
        decision.readers = {notation: reader for notation, reader in decision.readers.items() if notation in notations}
        if self.ruled:
            decision.readers = {one: reader for one, reader in decision.readers.items() if reader is not keep_stored}
        readers = decision.readers.values()
        self._values = _ConvertedTexts(decision, self.is_id)
        self._numbers_as_text = "number" in decision.readers
        keeps = keep_stored in readers
        self._all_plain_numbers = (
            decision.kind == "number" and decision.mark == "." and notations.keys() <= _PLAIN and not keeps
        )
        self.marked |= keeps or Doubtful in readers
        self.blanks_more = blank in readers
        self._count(again)
        for issue in self._issues():
            notes.issues.append(issue)

    def _is_exported_text(self) -> bool:
        """An exported workbook has numbers and dates as such, so where it has only text that is text."""
        only_text = not self.surveyed.count(*NATIVE.values()) and self.known.type in ("text", "object")
        return self.source == "exported workbook" and only_text and not self.declared

    def _read_no_other_format(self) -> None:
        decision = self._decision
        decision.readers = {one: how if how in _LEFT_OUT else Doubtful for one, how in decision.readers.items()}
        decision.doubts = [doubt for doubt in decision.doubts if doubt[0] == ("no such date",)]

    def _count(self, again: Callable[[], Iterator[Cells]]) -> None:
        """Add what will be stored to the field's counts."""
        decision, field = self._decision, self.field
        for notation, count in self._stored().items():
            add_counts(self.counts, {self._kind_of(notation): count})
        if self._keeps_local_spellings():
            self.looked_twice = True
            for cells in again():
                add_counts(field.texts, _readings_of(self.convert(cells)))
        else:
            add_counts(field.texts, self._text_readings())
        field.codes |= decision.coded
        field.verbatim |= self._plain and "text" in self.counts
        field.percentages |= decision.kind == "number" and PERCENT in decision.units
        currencies = decision.units - {"", PERCENT}
        if decision.kind == "number" and is_one_currency(currencies):
            field.currencies |= dict.fromkeys(sorted(currencies), 1)

    def _keeps_local_spellings(self) -> bool:
        """Whether it stays text though it may be mostly the likes of `9,500`, which the survey does not tell apart."""
        survey = self.surveyed
        if self.kind != "text" or self._plain or not survey.count(*_MAY_BE_LOCAL):
            return False
        plain = sum(survey.readings[reading] for reading in ("number", "date"))
        return survey.count("integer", *_MAY_BE_LOCAL) > max(plain - survey.count(*CODES), survey.notations["word"])

    def _stored(self) -> Counter[Notation]:
        readers = self._decision.readers
        return Counter({one: n for one, n in self.surveyed.notations.items() if readers.get(one) not in _LEFT_OUT})

    def _text_readings(self) -> dict[str, int]:
        """What the values that are stored as text read as."""
        survey, readers, stored = self.surveyed, self._decision.readers, self._stored()
        texts = sum(count for notation, count in stored.items() if self._kind_of(notation) == "text")
        doubtful = sum(count for notation, count in stored.items() if readers.get(notation) is Doubtful)
        if self.kind != "text":
            zoned = 0 if "zoned" in readers else stored["zoned"]
            strays = {"zoned": zoned, "doubtful": doubtful, "amount": stored["amount"] if self.kind == "number" else 0}
            return {**strays, "placeholder": texts - sum(strays.values())}
        counted = key_readings(survey, self.known, self._decision) if self._finds_key_dates else survey.readings
        readings = Counter({reading: count for reading, count in counted.items() if reading != "word"})
        readings["placeholder"] -= survey.notations["unknown"] * self.blanks_more
        readings["number"] += stored["number"] * self._numbers_as_text
        readings["amount"] += stored["amount"] * (self._kind_of("amount") == "text")
        readings["doubtful"] += doubtful
        return {**readings, "word": max(0, texts - readings.total())}

    def convert(self, cells: Cells) -> list[Any]:
        """The values to store, with "" for a blank."""
        if self._all_plain_numbers and self._decision.readers and (numbers := self._plain_numbers(cells)):
            return numbers
        if self._decision.kind == "date" and not self._format and (dates := iso_dates(cells)):
            return dates
        values, read = cells.values, self._values.__getitem__
        if len(self._decision.readers) > self._numbers_as_text and cells.texts:
            if len(self._values) > _REMEMBERED:
                self._values.clear()
            values = list(map(read, values)) if cells.only_text else [read(v) if type(v) is str else v for v in values]
        if cells.currency_formats:
            values = self._with_other_currencies_as_text(cells, values)
        if self._numbers_as_text and float in cells.types:
            values = [as_text(value) if type(value) in (int, float) else value for value in values]
        if Unreadable in cells.types:
            values = [Marker.KEEP if type(value) is Unreadable else value for value in values]
        return values

    def _with_other_currencies_as_text(self, cells: Cells, values: list[Any]) -> list[Any]:
        units = frozenset() if self._numbers_as_text else self._decision.units
        if all(shown.currency in units for shown in set(cells.currency_formats.values())):
            return values
        others = {row: shown for row, shown in cells.currency_formats.items() if shown.currency not in units}
        return [others[row].show(one) if row in others else one for row, one in zip(cells.rows, values, strict=True)]

    def convert_text(self, text: str) -> Any:
        return self._values[text]

    def _plain_numbers(self, cells: Cells) -> list[Any] | None:
        """Plain digits are also JSON, which is read many times faster than by a call for each cell."""
        if not cells.only_text or not is_numeric(cells.text) or "\0-0\0" in cells.text:
            return None
        if "word" in self.surveyed.notations and _MANY_DIGITS.search(cells.text):
            return None
        text = cells.text.replace(GAP, ",")
        with suppress(orjson.JSONDecodeError):
            numbers: list[Any] = orjson.loads("[" + text.replace(",,", ',"",').replace(",,", ',"",')[1:-1] + "]")
            if "0," in text and "." in text:
                return [one.__trunc__() if type(one) is float and one.is_integer() else one for one in numbers]
            return numbers
        return None

    def _kind_of(self, notation: Notation) -> Kind:
        reader = self._decision.readers.get(notation)
        if reader:
            return "text" if reader is Doubtful else self.kind
        return cast(Kind, notation) if notation in NATIVE.values() else "text"

    def _issues(self) -> Iterator[Issue]:
        told = set[Notation]()
        for notations, message in self._decision.doubts:
            row, example = self.surveyed.first(*notations)
            told.update(notations)
            # A rule says only that an amount is no number, and knows nothing of currencies.
            if not (self.ruled and self._stays_untyped(notations)) or notations == ("amount",):
                yield self._issue("ambiguous", f'"{example}" {message}', row)
        if self.blanks_more:
            yield self._issue_about(
                "blank", ["unknown"], "is no value, and is read as a blank.", "are no values, and are read as blanks."
            )
        strays = [one for one in self._stored() if one not in told and self._kind_of(one) != self.kind]
        if strays and self.kind != "text" and not self.ruled:
            among = f"the format {self._format}" if self._format else f"among {_PLURALS[self.kind]}"
            yield self._issue_about(
                "mixed",
                strays,
                f"does not fit {among}, and is kept as sent.",
                f"do not fit {among}, and are kept as sent.",
            )

    def _stays_untyped(self, notations: tuple[Notation, ...]) -> bool:
        stored = self._stored().keys() & notations
        return bool(stored) and all(self._kind_of(one) != self.kind for one in stored)

    def _issue_about(self, kind: IssueKind, notations: list[Notation], of_one: str, of_several: str) -> Issue:
        (row, example), count = self.surveyed.first(*notations), self.surveyed.count(*notations)
        return self._issue(
            kind, f'"{example}" {of_one}' if count == 1 else f'"{example}" and {count - 1:,} more {of_several}', row
        )

    def _issue(self, kind: IssueKind, message: str, row: int | None) -> Issue:
        return Issue(message, self.sheet, row, self.field.name, kind=kind)


class _ConvertedTexts(dict[str, Any]):
    """What each text of a column becomes, worked out once."""

    def __init__(self, decision: Decision, is_id: bool) -> None:
        self._readers, self._units, self._is_id = decision.readers, decision.units, is_id

    def __missing__(self, sent: str) -> Any:
        text = sent if self._is_id else with_narrow_digits(sent)
        notation = notation_of(text)
        if notation == "amount" and (amount := amount_kind(text)) and amount[0] in self._units:
            notation = amount[1]
        reader = self._readers.get(notation)
        value = self[sent] = reader(text) if reader else sent
        return value


def _readings_of(values: list[Any]) -> dict[str, int]:
    texts = [value.replace(GAP, " ") for value in values if type(value) is str and value]
    readings = count_texts(GAP.join(["", *texts, ""]), len(texts))
    add_counts(readings, {"doubtful": sum(type(value) is Doubtful for value in values)})
    return readings


def _changed(cells: Cells, change: Callable[[Any], Any]) -> Cells:
    """The cells after a change, which gives None for a value that it leaves alone."""
    pairs = [(type(value), value) if type(value) in _SCALARS and value != "" else None for value in cells.values]
    results = {pair: change(pair[1]) for pair in set(pairs) if pair}
    changed = zip(map(results.get, pairs), cells.values, strict=True)  # type: ignore[arg-type]
    return Cells([old if new is None else new for new, old in changed], cells.rows)


_SCALARS = {str, *NATIVE}
