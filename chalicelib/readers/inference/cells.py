"""One column of a chunk, tidied. The work is done on whole columns, since a loop over cells is too slow."""

import math
import re
import unicodedata
from collections.abc import Collection, Sequence
from datetime import date, datetime, time, timedelta
from itertools import compress, repeat
from operator import contains
from typing import Any

import orjson

from chalicelib.core.errors import BadFile
from chalicelib.core.flat import unguarded
from chalicelib.core.model import Marker
from chalicelib.core.values import ALL_NINES, as_text
from chalicelib.core.values import GAP as GAP
from chalicelib.readers.inference.money import CurrencyFormat, Money
from chalicelib.readers.tabular.sheet import Unreadable

INVISIBLE = "\0\u200b\u200e\u200f\u202a\u202c\u2060\ufeff"
EXCEL_DIGITS = 10**15
_AROUND = INVISIBLE + "".join(filter(str.isspace, map(chr, range(0x3001))))
_ERROR = re.compile(r"\0(#(?:N/A|NAME\?|(?:DIV/0|VALUE|REF|NUM|NULL|SPILL|CALC)!|#{4,}))(?=\0)")
_GUARDED = re.compile(r"\0('+[-=+@][^\0]*)")
_WIDE = "０１２３４５６７８９．，－＋／：％"
_NARROW = str.maketrans(_WIDE, "0123456789.,-+/:%")
_WIDE_VALUE = re.compile(rf"[-.,/: \d{_WIDE}￥円]++")
_LONG_BYTES = 500
_ONLY_TEXT = frozenset({str})


def trim(text: str) -> str:
    return unicodedata.normalize("NFC", text.strip(_AROUND))


def with_narrow_digits(text: str) -> str:
    """A number or date that was typed in full-width digits, as East Asian keyboards do, in ordinary ones."""
    return text.translate(_NARROW) if not text.isascii() and _WIDE_VALUE.fullmatch(text) else text


def trim_all(texts: Sequence[str]) -> tuple[list[str], str]:
    """The texts trimmed and in NFC, and the same joined. Raises TypeError if one of them is no text."""
    trimmed = list(map(str.strip, texts))
    joined = GAP.join(["", *trimmed, ""])
    prose = _is_prose(joined, len(trimmed))
    holds_gap = any(map(contains, trimmed, repeat(GAP))) if prose else joined.count(GAP) != len(trimmed) + 1
    if holds_gap or not (joined.isascii() or _is_tidy(joined)):
        trimmed = list(map(trim, texts))
        joined = GAP.join(["", *[text.replace(GAP, "\1") for text in trimmed], ""])
    return trimmed, joined


def _is_prose(joined: str, count: int) -> bool:
    """Whether texts are so long that going through them is faster than searching their joined form."""
    return len(joined) > 64 * count


def _is_tidy(text: str) -> bool:
    return not any(map(text.__contains__, INVISIBLE[1:])) and unicodedata.is_normalized("NFC", text)


def byte_size(text: str) -> int:
    try:
        return len(text) if text.isascii() else len(text.encode())
    except UnicodeEncodeError as error:
        half = ascii(text[error.start]).strip("'")
        raise BadFile(f"its text holds {half}, which is half of a character.", "Export it again.") from None


class Cells:
    """Each value is "" when blank, or else one that a record may hold, a Marker or an Unreadable."""

    __slots__ = ("_text", "_values", "blanks", "currency_formats", "huge", "rows", "size", "texts", "types")

    def __init__(self, values: Sequence[Any], rows: Sequence[int]) -> None:
        self.rows = rows
        self.huge = False
        """Whether a number has more digits than Excel keeps."""
        self.currency_formats: dict[int, CurrencyFormat] = {}
        """By row, for the numbers that a workbook shows with a currency."""
        try:
            self._values: list[Any] | None
            self._text: str | None
            self._values, self._text = trim_all(values)
            self.types: frozenset[type] = _ONLY_TEXT
            self.blanks = 0 if all(self._values) else self._values.count("")
            self.texts = len(values) - self.blanks
            """How many values are text and not blank."""
        except TypeError:
            self._take_mixed(list(values))
        self.size = byte_size(self.text) + (0 if self.only_text else 8 * self.filled)

    @property
    def filled(self) -> int:
        return len(self.rows) - self.blanks

    @property
    def is_prose(self) -> bool:
        return _is_prose(self.text, len(self.rows))

    @property
    def only_text(self) -> bool:
        return self.types == _ONLY_TEXT

    @property
    def values(self) -> list[Any]:
        return self.text[1:-1].split(GAP) if self._values is None else self._values

    @property
    def text(self) -> str:
        """The cells' texts, joined."""
        return GAP.join(["", *self.values, ""]) if self._text is None else self._text

    def holds(self, text: str) -> bool:
        """Whether a cell is exactly this text."""
        if self.is_prose:
            return text in self.values
        # Python finds a text sooner if it does not end in a common character.
        return GAP + text in self.text and GAP + text + GAP in self.text

    def pack(self) -> int:
        """Keep text in one form: short texts joined, which is several times smaller. Gives the bytes then held."""
        if self.only_text and self.rows and "\1" not in self.text:
            if self.size <= _LONG_BYTES * len(self.rows):
                self._values = None
                return self.size + 300
            self._text = None
        return self.size + 40 * (len(self.rows) + len(self.currency_formats)) + 300

    def only(self, rows: Collection[int]) -> "Cells":
        keep = list(map(rows.__contains__, self.rows))
        if all(keep):
            return self
        cells = Cells(list(compress(self.values, keep)), list(compress(self.rows, keep)))
        cells.currency_formats = {row: shown for row, shown in self.currency_formats.items() if row in rows}
        return cells

    def replaced(self, changes: dict[str, Any]) -> "Cells":
        values = [changes.get(value, value) if type(value) is str else value for value in self.values]
        return self._with_values(values)

    def in_excel_digits(self) -> "Cells":
        """With fractions as Excel shows and saves them: what it stores as 3.3000000000000003 is 3.3."""
        floats = [one for one in self.values if type(one) is float] if float in self.types else []
        if b"9" * 16 not in orjson.dumps(floats).translate(ALL_NINES, b"."):
            return self
        return self._with_values([float(f"{one:.15g}") if type(one) is float else one for one in self.values])

    def with_narrow_digits(self) -> "Cells":
        if self.text.isascii() or not any(map(self.text.__contains__, _WIDE[:10])):
            return self
        return self._with_values([with_narrow_digits(one) if type(one) is str else one for one in self.values])

    def without_guards(self) -> "Cells":
        """Without the `'` that a CSV export puts before text such as `=1`."""
        guarded = _GUARDED.findall(self.text) if "'" in self.text else []
        return self.replaced({text: unguarded(text) for text in guarded}) if guarded else self

    def marked(self, clear: str | None, blank: Collection[str] = ()) -> "Cells":
        """With the feed's `clear` as a Marker, its `blank` as blanks, and errors saved as text as Unreadable."""
        if blank and (others := [text for text in blank if text != clear and self._may_hold(text)]):
            values = ["" if _spelling(value) in others else value for value in self.values]
            return self._with_values(values).marked(clear)
        errors = _ERROR.findall(self.text) if "#" in self.text else []
        changes: dict[str, Any] = {shown: Unreadable(shown) for shown in errors}
        if clear and self.holds(trim(clear)):
            changes[trim(clear)] = Marker.CLEAR
        return self.replaced(changes) if changes else self

    def _may_hold(self, text: str) -> bool:
        """A workbook has `0` as a number, and `#N/A` as an error."""
        spells_a_value = not self.only_text and (Unreadable in self.types or text[-1:].isdigit())
        return spells_a_value or self.holds(text)

    def _with_values(self, values: list[Any]) -> "Cells":
        cells = Cells(values, self.rows)
        cells.currency_formats = self.currency_formats
        return cells

    def _take_mixed(self, values: list[Any]) -> None:
        types = set(map(type, values))
        if Money in types:
            pairs = zip(self.rows, values, strict=True)
            self.currency_formats = {row: one.format for row, one in pairs if type(one) is Money}
            values = [float(one) if type(one) is Money else one for one in values]
            types = types - {Money} | {float}
        if float in types:
            values = self._take_floats(values, types)
        if date in types:
            combine, midnight = datetime.combine, time()
            values = [combine(one, midnight) if type(one) is date else one for one in values]
        if datetime in types:
            values = [_in_milliseconds(one) if type(one) is datetime and one.microsecond else one for one in values]
        if time in types or timedelta in types:
            values = [_clock(one) if isinstance(one, time | timedelta) else one for one in values]
            types.add(str)
        texts = [one for one in values if type(one) is str] if str in types else []
        trimmed, self._text = trim_all(texts)
        if trimmed != texts:
            values = [trim(one) if type(one) is str else one for one in values]
        self._values, self.blanks = values, trimmed.count("")
        self.texts = len(texts) - self.blanks
        self.types = frozenset(_STORED_AS.get(one, one) for one in types)

    def _take_floats(self, values: list[Any], types: set[type]) -> list[Any]:
        floats = values if len(types) == 1 else [one for one in values if type(one) is float]
        # The root of the squares is at least the largest, and it is NaN or infinite if any is.
        if not math.hypot(*floats) < EXCEL_DIGITS:
            self.huge = any(EXCEL_DIGITS <= abs(one) < math.inf for one in floats)
            values = [_checked(one) if type(one) is float else one for one in values]
            types.update(map(type, values))
            return values
        if floats is values and all(map(float.is_integer, floats)):
            return list(map(float.__trunc__, floats))
        return [one.__trunc__() if type(one) is float and one.is_integer() else one for one in values]


_STORED_AS: dict[type, type] = {int: float, date: datetime, time: str, timedelta: str}


def _spelling(value: Any) -> str:
    if type(value) is str:
        return value
    return value.shown if type(value) is Unreadable else as_text(value)


def whole(number: float) -> float:
    """A whole number as an int, where a float holds it exactly."""
    return int(number) if number.is_integer() and abs(number) <= 2**53 else number


def _checked(number: float) -> float | Unreadable:
    return whole(number) if math.isfinite(number) else Unreadable("#NUM!")


def _in_milliseconds(moment: datetime) -> datetime:
    rounded = timedelta(milliseconds=round(moment.microsecond / 1000))
    start = moment.replace(microsecond=0)
    return start + rounded if datetime.max - start > rounded else start


def _clock(value: time | timedelta) -> str:
    length = value if isinstance(value, timedelta) else datetime.combine(date.min, value, None) - datetime.min
    total = round(length.total_seconds() * 1000)
    seconds, milliseconds = divmod(abs(total), 1000)
    clock = f"{'-' * (total < 0)}{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"
    return f"{clock}.{milliseconds:03}" if milliseconds else clock
