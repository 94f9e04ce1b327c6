"""What a piece of text looks like, taken alone. The column that it stands in decides what it is."""

import re
from collections import Counter
from datetime import datetime
from decimal import Decimal
from functools import lru_cache
from itertools import compress
from typing import Any, Literal

from chalicelib.core.amounts import PERCENT, SIGNS, UNIT_AFTER, UNIT_BEFORE, split_amount
from chalicelib.core.local_spellings import WEEKDAY
from chalicelib.core.values import ALL_NINES, PLACEHOLDER, reads_as, starts_with_placeholder
from chalicelib.readers.inference.cells import GAP, Cells, whole
from chalicelib.readers.inference.dates import has_short_year, is_time, looks_like_date, read_date

Notation = Literal[
    "word",
    "placeholder",  # TBD
    "unknown",  # N/A
    "integer",  # 1234
    "spaced",  # 1 234
    "triplets",  # 612 345 678, as telephone numbers are written
    "point",  # 1,234.5
    "comma",  # 1.234,5
    "point or thousands",  # 1.234
    "comma or thousands",  # 1,234
    "code",  # 007, +4420, 1E5: a number would be spelled otherwise
    "long",  # more digits than a float holds
    "long integer",  # the same, but it fits in 64 bits
    "dotted",  # 1.2.3
    "rounded",  # 1.23457E+12, which is how Excel saves a long number as text
    "amount",  # $9.99, 12%, (40.25)
    "truth",  # TRUE
    "one date",  # 2024-01-31
    "day first",  # 31/01/2024
    "month first",  # 1/31/2024
    "either first",  # 03/04/2025
    "short year",  # 31/01/24
    "no such date",  # 2024-02-30
    "time",  # 1:56:20, 1:56 PM
    "zoned",  # 2024-01-31T10:30:00+02:00
    # Cells that are not text go by their kind.
    "number",
    "date",
    "boolean",
]

Padding = tuple[str, int, int]
"""A decimal mark, how many digits after it count, and how many were written."""

AmountKind = tuple[str, Notation]
"""The unit of an amount, and the notation of its digits."""

NUMERALS: tuple[Notation, ...] = (
    "integer",
    "spaced",
    "triplets",
    "point",
    "point or thousands",
    "comma",
    "comma or thousands",
)
_SPACE = r" \u00a0\u202f\u2009'’"
_DIGITS = rf"[-−().,\d{_SPACE}]{{1,60}}+"
# Whatever may be a number, a date or a truth value. Most words fail it at their first letter.
_CANDIDATE = (
    rf"[-−+.(\d{SIGNS}][-−+.,:/%()\dEeTZ{_SPACE}{SIGNS}]{{0,60}}+(?:[AaPp][Mm])?"
    rf"|[-−+(]?(?:(?:{UNIT_BEFORE}){_DIGITS}|{_DIGITS}(?:{UNIT_AFTER})\)?)"
    r"|\d\d?(?:st|nd|rd|th|\.)?[-/ ][A-Za-z]{3,9}+[-/., ]{1,3}\d\d[-.,: \dAPMapm]{0,24}+"
    r"|[JFMASOND][A-Za-z]{2,8}+\.? \d\d?(?:st|nd|rd|th)?,? \d{4}[-.,: \dAPMapm]{0,24}+"
    rf"|{WEEKDAY}[-.,:/ \dA-Za-z]{{8,40}}+"
    r"|true|True|TRUE|false|False|FALSE"
)
_CANDIDATES = re.compile(
    rf"\0(?=[-−+.(\d{SIGNS}tfk]|[A-Z]{{1,2}}+\$|[A-Z]{{3}}|[JFMASONDTW])({_CANDIDATE})(?=\0)", re.ASCII
)
_NEVER_A_WORD = re.compile(
    r"(?i:n\.?/a\.?|n\.a\.?|null|\\N|[(<](?:null|none|blank|na)[)>])|NaN|nan|NaT|[-–—−]{1,3}|0000-00-00(?: 00:00:00)?"
)
_UNKNOWN = re.compile(rf"{_NEVER_A_WORD.pattern}|(?i:na\.?|none|nil|nan|nat|unknown|undefined)|[?.]")
_LONGEST = 64
_SHORT = 4096
_SIGNS_OF_A_VALUE = (*"0123456789", "$", "€", "£", "rue\0", "RUE\0", "alse\0", "ALSE\0")
_ISO_DATE = re.compile(r"\0\d{4}-\d\d-\d\d")
_LEADING_ZERO = re.compile(r"\x000\d")
_ISO_SHAPE = bytes.maketrans(b"012345678 ", b"9" * 9 + b"T")
_SHAPE = bytes.maketrans(b"12345678", b"9" * 8)
_TAKES_VALUE = re.compile(r"[^\0]{16}|\d[Ee]|[-/.]\d+[-/.]|[A-Za-z]{3}.*\d|\d{4}[-)]")


def _decimal_pattern(mark: str, other: str) -> re.Pattern[str]:
    groups = rf"[1-9]\d{{0,2}}(?:(?:\{other}\d{{3}})+|(?:[{_SPACE}]\d{{3}})+)|[1-9]\d?(?:\{other}\d\d)+\{other}\d{{3}}"
    exponent = r"(?:[Ee][-+]?\d{1,3})?"
    return re.compile(rf"[-−]?(?:(?:0|[1-9]\d*|{groups})(?:\{mark}\d+{exponent})?|\{mark}\d+)", re.ASCII)


_WITH_POINT, _WITH_COMMA = _decimal_pattern(".", ","), _decimal_pattern(",", ".")
_POWER = re.compile(r"-?\d(?:[Ee][-+]\d\d|e-\d{1,3}|e\+\d{3})")
_ROUNDED = re.compile(r"\d(?:[.,]\d{1,5})?E\+(?:1[1-9]|2\d)")
_CODE = re.compile(r"\+\d+(?:\.\d+)?|-?0\d+(?:\.\d+)?|\d+[Ee]\d\d?")
_DOTTED = re.compile(r"\d+(?:[.,]\d+){2,}")
_TRIPLETS = re.compile(r"\d{3} \d{3} \d{3}")
_FRACTION = re.compile(r"([.,])(\d*?)(0*)\Z")
_DIGITS_ONLY = {mark: str.maketrans(f"{mark}−", ".-", f"{other} \u00a0\u202f\u2009'’") for mark, other in (".,", ",.")}


def count_notations(cells: Cells) -> tuple[Counter[Notation], Counter[str], Counter[AmountKind]]:
    """The notations of a column's texts, the shapes of those that are not words, and the kinds of its amounts.

    A shape has 9 for every digit but 0. A column has few shapes, and most notations follow from the shape.
    """
    text, texts = cells.text, cells.texts
    if iso_dates(cells):
        shape = "9999-99-99T99:99:99" if ":" in text else "9999-99-99"
        return Counter({"one date": texts}), Counter({shape: texts}), Counter()
    if cells.only_text and not cells.is_prose and _are_integers(text):
        return Counter({"integer": texts}), Counter({"9": texts}), Counter()
    found = _candidates(cells)
    as_shapes = found.encode().translate(_SHAPE).decode().split(GAP)
    shapes = Counter(as_shapes)
    del shapes[""]
    by_value = set(filter(_takes_value, shapes))
    samples = Counter(compress(found.split(GAP), map(by_value.__contains__, as_shapes)) if by_value else ())
    samples.update({shape: count for shape, count in shapes.items() if shape not in by_value})
    notations: Counter[Notation] = Counter()
    amounts: Counter[AmountKind] = Counter()
    for sample, count in samples.items():
        notations[notation := _known_notation(sample)] += count
        if notation == "amount" and (kind := amount_kind(sample)):
            amounts[kind] += count
    # A long column of nothing but words is not worth a search for placeholders.
    if shapes.total() < texts and (
        shapes or not cells.only_text or len(text) < _SHORT or starts_with_placeholder(text)
    ):
        for placeholder, count in Counter(PLACEHOLDER.findall(text)).items():
            if placeholder[1:] not in samples:
                notations[_known_notation(placeholder[1:])] += count
    notations["word"] = texts - (notations.total() - notations["word"])
    return +notations, shapes, amounts


def _candidates(cells: Cells) -> str:
    """The texts that may be values, joined. Each shortcut saves searching a kind of column that is common."""
    text = cells.text
    if cells.only_text and cells.is_prose:
        text = GAP.join(["", *[one for one in cells.values if len(one) <= _LONGEST and GAP not in one], ""])
    if not any(map(text.__contains__, _SIGNS_OF_A_VALUE)):
        return ""
    if cells.only_text and not cells.is_prose and is_numeric(text):
        return text
    return GAP.join(_CANDIDATES.findall(text))


def _are_integers(text: str) -> bool:
    """Whether a joined column holds nothing but up to 15 digits with no leading zero."""
    if not (text[:20].replace(GAP, "").isdigit() and text.isascii()):
        return False
    nines = text.encode().translate(ALL_NINES)
    return not (nines.translate(None, b"9\0") or b"9" * 16 in nines or _LEADING_ZERO.search(text))


def is_numeric(text: str) -> bool:
    """Whether a joined column holds nothing but digits, points and minus signs."""
    return text.isascii() and not text.encode().translate(None, b"0123456789.-\0")


def iso_dates(cells: Cells) -> list[Any] | None:
    """The dates and blanks of a column that is all in the notation 2024-01-31, with or without 10:30:00."""
    if not (cells.only_text and _ISO_DATE.search(cells.text, 0, 21 + cells.blanks)):
        return None
    shapes = cells.text.encode().translate(_ISO_SHAPE).replace(b"\09999-99-99T99:99:99", b"\0")
    if shapes.replace(b"\09999-99-99", b"\0").strip(b"\0"):
        return None
    try:
        read = datetime.fromisoformat
        return [value and read(value) for value in cells.values]
    except ValueError:
        return None


@lru_cache(maxsize=1 << 12)
def _takes_value(shape: str) -> bool:
    return _TAKES_VALUE.search(shape) is not None and reads_as(shape) != "zoned"


def notation_of(text: str) -> Notation:
    between = f"{GAP}{text}{GAP}"
    if GAP in text or len(text) > _LONGEST:
        return "word"
    if _UNKNOWN.fullmatch(text):
        return "unknown"
    notation = _notation_of_candidate(text) if _CANDIDATES.match(between) else "word"
    return "placeholder" if notation == "word" and PLACEHOLDER.match(between) else notation


def may_be_a_word(unknown: str) -> bool:
    """With no values beside it, `NA` may be Namibia and `None` an answer, but `N/A` is neither."""
    return _NEVER_A_WORD.fullmatch(unknown) is None


def rough_notation(text: str) -> Literal["word", "filler", "value"]:
    """A notation in three classes, which are enough to tell headers and totals from records."""
    notation = notation_of(text)
    if notation in ("word", "time"):
        return "word"
    return "filler" if notation in ("placeholder", "unknown") else "value"


_known_notation = lru_cache(maxsize=1 << 15)(notation_of)


def _notation_of_candidate(text: str) -> Notation:
    if text.isdigit():
        if text[0] == "0" and len(text) > 1:
            return "code"
        return _long(text) if len(text) > 15 else "integer"
    if text.lower() in ("true", "false"):
        return "truth"
    if is_time(text):
        return "time"
    return _date_notation(text) or _number_notation(text) or _other_notation(text)


def _date_notation(text: str) -> Notation | None:
    day_first, month_first = read_date(text) if len(text) >= 8 else (None, None)
    if day_first and month_first:
        return "one date" if day_first == month_first else "either first"
    if day_first or month_first:
        return "day first" if day_first else "month first"
    if reads_as(text) == "zoned":
        return "zoned"
    if has_short_year(text):
        return "short year"
    return "no such date" if looks_like_date(text) else None


def _long(text: str) -> Notation:
    return "long integer" if text.removeprefix("-").isdigit() and abs(int(text)) < 2**63 else "long"


def _number_notation(text: str) -> Notation | None:
    if _ROUNDED.fullmatch(text):
        return "rounded"
    point, comma = _WITH_POINT.fullmatch(text) or _POWER.fullmatch(text), _WITH_COMMA.fullmatch(text)
    if not (point or comma) or text in ("-0", "−0"):
        return None
    if exact_float(text.translate(_DIGITS_ONLY["." if point else ","])) is None:
        return _long(text)
    if not (point and comma):
        return "point" if point else "comma"
    if "." in text or "," in text:
        return "point or thousands" if "." in text else "comma or thousands"
    if text[1:].isdigit():
        return "integer"
    return "triplets" if _TRIPLETS.fullmatch(text) else "spaced"


def _other_notation(text: str) -> Notation:
    if _CODE.fullmatch(text):
        return "code" if exact_float(text) is not None else "long"
    if _DOTTED.fullmatch(text):
        return "dotted"
    return "amount" if amount_kind(text) else "word"


def amount_kind(text: str) -> AmountKind | None:
    amount = split_amount(text)
    if not amount or (notation := notation_of(amount.digits)) not in NUMERALS:
        return None
    if amount.unit == PERCENT and notation == "point or thousands":
        return PERCENT, "point"
    # Where these signs come first, a comma groups thousands.
    if notation == "comma or thousands" and text.lstrip("-−( ").startswith(("$", "£", "¥", "₹")):
        return amount.unit, "point"
    return amount.unit, "spaced" if notation == "triplets" else notation


def exact_float(text: str) -> float | None:
    """None where a float would lose digits of the text."""
    number = float(text)
    if len(text) <= 15 and "e" not in text and "E" not in text:
        return number
    if text.lstrip("+-").isdigit():
        return number if abs(number) < 10**15 else None
    return number if len(text) < 99 and Decimal(text) in (Decimal(repr(number)), Decimal(f"{number:.17g}")) else None


def read_number(mark: str, text: str) -> float:
    try:
        return whole(float(text.translate(_DIGITS_ONLY[mark])))
    except ValueError:
        if not (amount := split_amount(text)):
            raise
    # Dividing by 100 would not give the float that is nearest to the digits.
    power = "e-2" if amount.unit == PERCENT else ""
    return whole(float("-" * amount.negative + amount.digits.translate(_DIGITS_ONLY[mark]) + power))


def padding_of(text: str) -> Padding:
    found = _FRACTION.search(text)
    return (found[1], len(found[2]), len(found[0]) - 1) if found else ("", 0, 0)
