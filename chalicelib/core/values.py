"""The values that records hold, and their one spelling as text.

A stored value is text, an int, a float that is not whole or is past 2**53, a bool, a naive datetime in whole
milliseconds (midnight for a plain date), or a list or dict of these. A time or duration is text such as `01:56:20`.
A blank has no key; only inside a JSON array do None and "" keep their places.
"""

import json
import math
import re
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime
from functools import lru_cache
from itertools import compress
from operator import ne
from typing import Any, Literal

from chalicelib.core.amounts import AMOUNT_START, count_amounts, count_round_amounts, split_amount
from chalicelib.core.local_spellings import count_local_spellings, starts_with_local_spellings
from chalicelib.core.names import name_of

Kind = Literal["text", "number", "boolean", "date", "object", "array", "other"]

TRUTHS = dict.fromkeys(("true", "t", "yes", "y", "1"), True) | dict.fromkeys(("false", "f", "no", "n", "0"), False)
"""How a field that is declared boolean may be spelled."""

GAP = "\0"
"""Stands around each text when many are joined, so that one pattern can search them all."""

PLACEHOLDER = re.compile(
    r"\0(?=[^\0]{1,12}+\0)"  # none is longer, which soon rules most texts out
    r"(?i:tb[acd]|#?n\.?/?a\.?|none|null|nil|nan|\\N|-?inf(?:inity)?|unknown|open|pending|various|ongoing|perpetual"
    r"|nat|undefined|[(<](?:null|none|blank|na)[)>]|[-–—−?.x]{1,3})(?=\0)"
)
"""Finds, in joined texts, the words that people write where a number or a date would stand."""

_ISO_TIME = r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?"
_READS_AS = re.compile(
    r"(?P<number>[-+]?(?:\d+\.?\d*|\.\d+)(?:[Ee][-+]?\d+)?)"
    rf"|(?P<date>\d{{4}}-\d\d-\d\d|{_ISO_TIME})"
    rf"|(?P<zoned>{_ISO_TIME} ?(?:Z|[-+]\d\d(?::?\d\d)?))"
    r"|(?P<duration>-?\d{1,9}:\d\d:\d\d(?:\.\d+)?)",
    re.ASCII,
)
_FIRST_TEXT = re.compile(r"\0[^\0]")
ALL_NINES = bytes.maketrans(b"012345678", b"9" * 9)
_NUMERIC_START = re.compile(rf"\0(?:{AMOUNT_START})")
_NUMERIC_SHAPE = re.compile(rb"\0([-+.9][-+.:9EeTZ ]{0,63}+)(?=\0)")

_SINGLE_TYPES = frozenset({str, bool, int, float, datetime})
_KINDS: dict[type, Kind] = {
    str: "text",
    bool: "boolean",
    int: "number",
    float: "number",
    datetime: "date",
    dict: "object",
    list: "array",
}


def kind_of(value: object) -> Kind:
    # The search is for subclasses, such as the driver's 64-bit int.
    return _KINDS.get(type(value)) or next((k for cls, k in _KINDS.items() if isinstance(value, cls)), "other")


@lru_cache(maxsize=1 << 12)
def reads_as(text: str) -> str:
    """One of "number", "date" (ISO, no zone), "zoned" (an ISO time with a zone), "duration", "placeholder" and "word".

    Only the pattern counts, and not which digits fill it.
    """
    if found := _READS_AS.fullmatch(text):
        return str(found.lastgroup)
    return "placeholder" if PLACEHOLDER.match(f"{GAP}{text}{GAP}") else "word"


def count_texts(joined: str, filled: int) -> dict[str, int]:
    """`reads_as` for many texts at once. Each has a GAP on both sides, and `filled` of them are not empty.

    Words such as `$9.99` and `12%` count as "amount", and those such as `9,50` as `count_local_spellings` has them.
    """
    is_local = starts_with_local_spellings(joined)
    if not (is_local or _NUMERIC_START.search(joined) or starts_with_placeholder(joined)):
        return {"word": filled} if filled else {}
    shapes = joined.encode(errors="replace").translate(ALL_NINES)
    first = shapes[: shapes.find(0, 1)]
    if 1 < len(first) < 65 and len(shapes) == len(first) * filled + 1 and shapes.startswith(first * filled):
        shape = first[1:].decode()
        if not (is_local or split_amount(shape) or count_round_amounts(f"{GAP}{shape}{GAP}")):
            return {reads_as(shape): filled}
    counts: Counter[str] = Counter()
    found = _NUMERIC_SHAPE.findall(shapes)
    for shape, count in Counter(found).items() if found else ():
        if (reading := reads_as(shape.decode())) not in ("word", "placeholder"):
            counts[reading] += count
    if counts.total() < filled and (counts or is_local):
        counts.update(count_local_spellings(joined))
    rest = filled - counts.total()
    counts["amount"] = count_amounts(joined) + count_round_amounts(joined) if rest else 0
    # Among nothing but words, placeholders are not worth a search.
    if rest and (counts.total() or starts_with_placeholder(joined)):
        counts["placeholder"] = len(PLACEHOLDER.findall(joined))
    counts["word"] = filled - counts.total()
    return dict(+counts)


def starts_with_placeholder(joined: str) -> bool:
    first = _FIRST_TEXT.search(joined)
    return first is not None and PLACEHOLDER.match(joined, first.start()) is not None


def spell_values(readings: Mapping[str, int]) -> bool:
    """Whether texts with these counts are mostly numbers or dates, leaving placeholders aside."""
    return sum(readings.values()) - readings.get("placeholder", 0) > 2 * readings.get("word", 0)


def identical(a: Any, b: Any) -> bool:
    """Equal at every depth, without taking true for 1 as Python does. Another program's NaN is itself."""
    if a is b or a != b:
        return a is b or (type(a) is type(b) is float and math.isnan(a) and math.isnan(b))
    if isinstance(a, dict):
        return all(identical(value, b[key]) for key, value in a.items())
    if isinstance(a, list):
        return all(map(identical, a, b))
    return isinstance(a, bool) == isinstance(b, bool)


def keys_unlike(given: dict[str, Any], held: dict[str, Any]) -> list[str]:
    """The keys of `given` at which `held` has no identical value. Single values of one type need only be compared."""
    values, others = list(given.values()), list(map(held.get, given))
    types = list(map(type, values))
    are_plain = _SINGLE_TYPES.issuperset(types) and types == list(map(type, others))
    doubtful = compress(given, map(ne, values, others)) if are_plain else given
    return [key for key in doubtful if key not in held or not identical(held[key], given[key])]


def date_text(value: datetime) -> str:
    if value.microsecond:
        return value.isoformat(timespec="milliseconds")
    return value.isoformat().removesuffix("T00:00:00")


def exact_date(value: Any) -> Any:
    """The date that a text is, if it is spelled just as answers spell it. Anything else as it is."""
    if type(value) is str:
        with suppress(ValueError):
            date = datetime.fromisoformat(value)
            return date if date.tzinfo is None and date_text(date) == value else value
    return value


def as_text(value: Any) -> str:
    """A single value as answers spell it."""
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, datetime):
        return date_text(value)
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**63:
        return str(int(value))
    return str(value)


def shown(value: Any) -> Any:
    """A stored value in JSON's own types and with its names unescaped."""
    if isinstance(value, dict):
        return {name_of(key): shown(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return [shown(inner) for inner in value]
    if isinstance(value, int) and not isinstance(value, bool):
        return int(value)  # the driver's 64-bit int is a class of its own
    return value if value is None or type(value) in (str, bool, float) else as_text(value)


def cell_text(value: Any) -> str:
    """Any stored value as one cell spells it."""
    return json.dumps(shown(value), ensure_ascii=False) if isinstance(value, dict | list) else as_text(value)


def moment(time: datetime | None) -> str | None:
    """When feeddock did something, in UTC."""
    return None if time is None else time.isoformat(timespec="seconds") + "Z"
