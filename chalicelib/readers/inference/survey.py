"""What all the cells of one column look like."""

import re
from collections import Counter
from datetime import datetime
from functools import lru_cache
from itertools import repeat
from typing import Any

from chalicelib.core.values import as_text, count_texts, reads_as
from chalicelib.readers.inference.cells import Cells
from chalicelib.readers.inference.text_values import Form, Padding, count_forms, form_of, padding_of

NATIVE_FORMS: dict[type, Form] = {int: "number", float: "number", datetime: "date", bool: "boolean"}
ORDERED_FORMS: tuple[Form, ...] = ("day first", "month first", "either first")

_DATE_MARK = re.compile(r"\d\d?([-/.])\d\d?\1\d{4}")


class Survey:
    def __init__(self) -> None:
        self.forms: Counter[Form] = Counter()
        self.examples: dict[Form, tuple[int, str]] = {}
        """The row and the text of the first cell of each form."""
        self.paddings: set[Padding] = set()
        self.date_marks: set[str] = set()
        self.readings: Counter[str] = Counter()
        """How many of its texts have each result of `reads_as`. Words may be left uncounted."""

    def add(self, cells: Cells, plain: bool = False) -> None:
        """With `plain`, all text counts as words."""
        forms: Counter[Form] = Counter()
        texts = cells.texts
        if texts and plain:
            forms["word"] = texts
            self.readings.update(count_texts(cells.text, texts))
        elif texts:
            forms, shapes = count_forms(cells)
            for shape, count in shapes.items():
                if (reading := reads_as(shape)) != "placeholder":
                    self.readings[reading] += count
            self.readings["placeholder"] += forms["filler"]
            self.paddings.update(filter(None, map(_padding_of_number, shapes)))
            if any(form in forms for form in ORDERED_FORMS):
                self.date_marks.update(found[1] for found in map(_DATE_MARK.match, shapes) if found)
        if not cells.only_text:
            forms += _count_natives(cells, texts)
        if not plain:
            self._find_examples(cells, forms.keys() - self.forms.keys())
        self.forms += forms

    def count(self, *forms: Form) -> int:
        return sum(map(self.forms.get, forms, repeat(0)))

    def first(self, *forms: Form) -> tuple[int | None, str]:
        return min((self.examples[form] for form in forms if form in self.examples), default=(None, ""))

    def _find_examples(self, cells: Cells, wanted: set[Form]) -> None:
        for row, value in zip(cells.rows, cells.values, strict=True) if wanted else ():
            if (form := _form_of_value(value)) in wanted:
                self.examples[form] = row, as_text(value)[:60]
                wanted.remove(form)
                if not wanted:
                    return


def _count_natives(cells: Cells, texts: int) -> Counter[Form]:
    only, *others = cells.types - {str} or {str}
    if not others and only in NATIVE_FORMS:
        return +Counter({NATIVE_FORMS[only]: cells.filled - texts})
    return Counter(filter(None, map(NATIVE_FORMS.get, map(type, cells.values))))


def _form_of_value(value: Any) -> Form | None:
    return form_of(value) if value and type(value) is str else NATIVE_FORMS.get(type(value))


@lru_cache(maxsize=1 << 12)
def _padding_of_number(shape: str) -> Padding | None:
    return padding_of(shape) if shape[-1].isdigit() else None
