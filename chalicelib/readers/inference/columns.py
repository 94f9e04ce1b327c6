"""A column's way from cells to values: prepare, survey all of it, settle its type, convert."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import chain
from typing import Any, cast

import orjson

from chalicelib.core.catalog import Field, add_counts
from chalicelib.core.model import Doubtful, Issue, Marker
from chalicelib.core.names import key_of
from chalicelib.core.values import Kind, as_text
from chalicelib.readers.assemble.row_notes import Tally
from chalicelib.readers.inference.cells import EXCEL_DIGITS, GAP, Cells
from chalicelib.readers.inference.choose_type import CODE_FORMS, Case, Verdict, judge, keep_stored
from chalicelib.readers.inference.dates import read_with_format
from chalicelib.readers.inference.survey import NATIVE_FORMS, Survey
from chalicelib.readers.inference.text_values import CURRENCY, Form, form_of, is_numeric, iso_dates
from chalicelib.readers.tabular.sheet import Unreadable

_TRUTHS = dict.fromkeys(("true", "t", "yes", "y", "1"), True) | dict.fromkeys(("false", "f", "no", "n", "0"), False)
_MONEY = re.compile(rf"\0(-?)(?:[{CURRENCY}]\s?(-?\d[^\0%]*)|(\d[^\0%]*?)\s?[{CURRENCY}])(?=\0)")
_DIGITS = re.compile(r"\0\d+\0")
_MANY_DIGITS = re.compile(r"\0[^\0]{30}")
_PLAIN_FORMS: set[Form] = {"integer", "point", "point or thousands", "filler", "word"}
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
    ) -> None:
        """`declared` is its entry in `types`. The text of a `plain` column stays text, as an ID's does."""
        self.key = key_of(field.name)
        self.field, self.counts, self.sheet, self.is_id = field, field.kinds, sheet, is_id
        self.known = known or Field(field.name)
        kind, _, self._format = (declared or "").partition(":")
        self.declared = cast(Kind | None, kind or None)
        self._plain = plain or is_id or kind == "text"
        self._nested = nested
        self._survey = Survey()
        self._verdict = Verdict("text")
        self._values = _Values(self._verdict)
        self._huge = self._rewrites = self._bulk = False
        self.marked = False
        """Whether a converted value may be a Marker or a Doubtful."""

    @property
    def kind(self) -> Kind:
        return self._verdict.kind

    @property
    def has_codes(self) -> bool:
        return self._survey.count(*CODE_FORMS) > 0

    def prepare(self, cells: Cells) -> Cells:
        """Apply what the `types` setting says of each cell alone."""
        if self.declared == "text" and not cells.only_text:
            return _changed(cells, as_text)
        if self.declared == "boolean":
            return _changed(cells, lambda value: _TRUTHS.get(as_text(value).lower()))
        if self._format:
            return _changed(cells, lambda value: read_with_format(as_text(value), self._format))
        if self.declared == "number" and (amounts := list(_MONEY.finditer(cells.text))):
            bare = {found[0][1:]: found.expand(r"\1\2\3") for found in amounts}
            return cells.replaced({text: bare[text] for text in bare if form_of(text) == "unit"})
        return cells

    def survey(self, cells: Cells, tally: Tally) -> None:
        self._survey.add(cells, self._plain)
        if self.declared == "text" and not self.field.codes and _DIGITS.search(cells.text):
            self.field.codes = 1
        self.marked |= Marker in cells.types or Unreadable in cells.types
        if Unreadable in cells.types:
            for row, value in zip(cells.rows, cells.values, strict=True):
                if type(value) is Unreadable:
                    tally.issues.append(self._issue(f"The cell holds {value.shown}, so the stored value is kept.", row))
        if cells.huge and not self._huge:
            self._huge = True
            pairs = zip(cells.rows, cells.values, strict=True)
            row = next(row for row, one in pairs if type(one) in (int, float) and abs(one) >= EXCEL_DIGITS)
            message = "The number has more than the 15 digits that Excel keeps. If it is a code, ask for it as text."
            tally.issues.append(self._issue(message, row))

    def settle(self, decimal: str | None, coded: bool, again: Callable[[], Iterator[Cells]], tally: Tally) -> None:
        def values() -> Iterator[Any]:
            return chain.from_iterable(cells.values for cells in again())

        forms = self._survey.forms
        if forms and not self._plain:
            coded = coded or self.known.codes > 0
            case = Case(self.field.name, self._survey, self.known, self.declared, decimal, coded, self._nested, values)
            self._verdict = judge(case)
        verdict = self._verdict
        if self._format:
            # What the feed's own format did not read is not read by another.
            verdict.readers, verdict.doubts = dict.fromkeys(verdict.readers, Doubtful), []
        verdict.readers = {form: reader for form, reader in verdict.readers.items() if form in forms}
        self._values = _Values(verdict)
        self._rewrites = "number" in verdict.readers
        keeps = keep_stored in verdict.readers.values()
        self._bulk = verdict.kind == "number" and verdict.mark == "." and forms.keys() <= _PLAIN_FORMS and not keeps
        self.marked |= keeps or Doubtful in verdict.readers.values()
        self.field.codes |= verdict.coded
        for form, count in forms.items():
            if verdict.readers.get(form) is not keep_stored:
                add_counts(self.counts, {self._kind_of(form): count})
        add_counts(self.field.texts, self._text_readings())
        for issue in self._issues():
            tally.issues.append(issue)

    def _text_readings(self) -> dict[str, int]:
        """What the values that are stored as text read as."""
        survey, readers = self._survey, self._verdict.readers
        stored = [form for form in survey.forms if readers.get(form) is not keep_stored]
        texts = survey.count(*[form for form in stored if self._kind_of(form) == "text"])
        if self.kind != "text":
            doubtful = survey.count(*[form for form in stored if readers.get(form) is Doubtful])
            zoned = survey.readings["zoned"]
            return {"zoned": zoned, "word": doubtful, "placeholder": texts - zoned - doubtful}
        readings = {reading: count for reading, count in survey.readings.items() if reading != "word"}
        if "number" in readers:
            readings["number"] = readings.get("number", 0) + survey.forms["number"]
        return readings | {"word": texts - sum(readings.values())}

    def convert(self, cells: Cells) -> list[Any]:
        """The values to store, with "" for a blank."""
        if self._bulk and self._verdict.readers and (numbers := self._plain_numbers(cells)):
            return numbers
        if self._verdict.kind == "date" and not self._format and (dates := iso_dates(cells)):
            return dates
        values, read = cells.values, self._values.__getitem__
        if len(self._verdict.readers) > self._rewrites and cells.texts:
            if len(self._values) > _REMEMBERED:
                self._values.clear()
            values = list(map(read, values)) if cells.only_text else [read(v) if type(v) is str else v for v in values]
        if self._rewrites and float in cells.types:
            values = [as_text(value) if type(value) in (int, float) else value for value in values]
        if Unreadable in cells.types:
            values = [Marker.KEEP if type(value) is Unreadable else value for value in values]
        return values

    def _plain_numbers(self, cells: Cells) -> list[Any] | None:
        """Plain digits are also JSON, which is read many times faster than by a call for each cell."""
        if not cells.only_text or not is_numeric(cells.text) or "\0-0\0" in cells.text:
            return None
        if "word" in self._survey.forms and _MANY_DIGITS.search(cells.text):
            return None
        text = cells.text.replace(GAP, ",")
        with suppress(orjson.JSONDecodeError):
            numbers: list[Any] = orjson.loads("[" + text.replace(",,", ',"",').replace(",,", ',"",')[1:-1] + "]")
            if "0," in text and "." in text:
                return [one.__trunc__() if type(one) is float and one.is_integer() else one for one in numbers]
            return numbers
        return None

    def _kind_of(self, form: Form) -> Kind:
        reader = self._verdict.readers.get(form)
        if reader:
            return "text" if reader is Doubtful else self.kind
        return cast(Kind, form) if form in NATIVE_FORMS.values() else "text"

    def _issues(self) -> Iterator[Issue]:
        survey, told = self._survey, set[Form]()
        for forms, message in self._verdict.doubts:
            row, example = survey.first(*forms)
            told.update(forms)
            yield self._issue(f'"{example}" {message}', row)
        strays = [form for form in survey.forms if form not in told and self._kind_of(form) != self.kind]
        if strays and self.kind != "text":
            (row, example), count = survey.first(*strays), survey.count(*strays)
            which = f'"{example}" does' if count == 1 else f'"{example}" and {count - 1:,} more do'
            among = f"the format {self._format}" if self._format else f"among {_PLURALS[self.kind]}"
            yield self._issue(f"{which} not fit {among}, and {'is' if count == 1 else 'are'} kept as sent.", row)

    def _issue(self, message: str, row: int | None) -> Issue:
        return Issue(message, self.sheet, row, self.field.name)


class _Values(dict[str, Any]):
    """What each text of a column becomes, worked out once."""

    def __init__(self, verdict: Verdict) -> None:
        self._readers = verdict.readers

    def __missing__(self, text: str) -> Any:
        reader = self._readers.get(form_of(text))
        value = self[text] = reader(text) if reader else text
        return value


def _changed(cells: Cells, change: Callable[[Any], Any]) -> Cells:
    """The cells after a change, which gives None for a value that it leaves alone."""
    pairs = [(type(value), value) if type(value) in _SCALARS and value != "" else None for value in cells.values]
    results = {pair: change(pair[1]) for pair in set(pairs) if pair}
    changed = zip(map(results.get, pairs), cells.values, strict=True)  # type: ignore[arg-type]
    return Cells([old if new is None else new for new, old in changed], cells.rows)


_SCALARS = {str, *NATIVE_FORMS}
