"""Numbers as Excel shows them, and saves them in CSV: `$9.99`, `12%`, `(40.25)`, `40.25-`."""

import re
from collections import Counter
from collections.abc import Collection, Iterable
from typing import NamedTuple

PERCENT = "%"
SIGNS = "$€£¥￥₽₹₩₪₺₴₫฿"
SPACES = " \u00a0\u202f\u2009"

_CODES = "USD|EUR|GBP|JPY|CHF|CAD|AUD|NZD|SEK|NOK|DKK|PLN|CZK|CNY|INR|BRL|MXN|RUB"
_SIGN = rf"[{SIGNS}]|(?:R|US|CA?|AU?|NZ|HK|S|MX|NT|AR|CL|CO)\$"
UNIT_BEFORE = rf"{_SIGN}|(?:{_CODES}|kr\.?)(?=[{SPACES}])"
UNIT_AFTER = rf"%|{_SIGN}|{_CODES}|kr\.?|zł|Kč|Ft|руб\.?|円|元"
_SAME = {
    "EUR": "€",
    "GBP": "£",
    "INR": "₹",
    "RUB": "₽",
    "руб": "₽",
    "￥": "¥",
    "US$": "USD",
    "PLN": "zł",
    "CZK": "Kč",
    "円": "JPY",
}
_AMOUNT = re.compile(
    rf"([-−+(]?)[{SPACES}]*+({UNIT_BEFORE})?[{SPACES}]*+([-−(]?)"
    rf"([.,]?\d(?:[\d.,'’{SPACES}]*\d)?)?"
    rf"([-)]?)[{SPACES}]*+({UNIT_AFTER})?([-)]?)",
    re.ASCII,
)
# Each look ahead spares most texts a try of every unit.
_FIRST_UNIT = rf"(?=[{SIGNS}]|[A-Z][A-Z$]|kr)(?:{UNIT_BEFORE})"
AMOUNT_START = rf"(?=[-−+(.,0-9{SIGNS}A-Zk])(?:[-−+(.,0-9]|{_FIRST_UNIT})"
_LIKELY = re.compile(
    rf"\0([-−+(]?[{SPACES}]*+(?:{_FIRST_UNIT}[^\0]{{1,64}}+"
    rf"|[.,0-9][0-9.,'’{SPACES}]*+(?=[^\0]{{1,8}}\0)"
    rf"(?:[-)]?[{SPACES}]*+(?:{UNIT_AFTER})[-)]?|[-)])))(?=\0)"
)
_SCALE = r" ?(?:[KkMmB]|[Bb]n|MM|mn|Mio\.?|Mrd\.?|thousand|[mb]illion)"
_ROUND_AMOUNT = re.compile(
    rf"\0-?(?:{_FIRST_UNIT} ?[0-9][0-9.,]*+{_SCALE}|[0-9][0-9.,]*+{_SCALE} ?(?:{_SIGN}|{_CODES}))(?=\0)"
)
_YEAR = re.compile(r"(?:1[89]|20)\d\d")


class Amount(NamedTuple):
    digits: str
    negative: bool
    unit: str
    """A currency, PERCENT, or "" for a negative number as accountants write it."""


def count_amounts(joined: str) -> int:
    """Among texts that each have a NUL on both sides."""
    return sum(count for text, count in Counter(_LIKELY.findall(joined)).items() if split_amount(text))


def count_round_amounts(joined: str) -> int:
    """The likes of `$1.5M`, which are never read as numbers. A column of them shows one near its start."""
    return len(_ROUND_AMOUNT.findall(joined)) if _ROUND_AMOUNT.search(joined, 0, 512) else 0


def split_amount(text: str) -> Amount | None:
    found = _AMOUNT.fullmatch(text)
    if not found:
        return None
    start, unit_before, before, digits, after, unit_after, end = found.groups("")
    signs, unit = (start + before + after + end).replace("−", "-"), (unit_before or unit_after).rstrip(".")
    if signs not in ("", "+", "-", "()") or (unit_before and unit_after):
        return None
    unit = _SAME.get(unit, unit)
    if not digits:
        # The accounting format shows zero as a dash beside the currency.
        return Amount("0", False, unit) if signs == "-" and unit not in ("", PERCENT) else None
    # "(1999)" and "2019-" are years.
    if not unit and (not (after or end) or _YEAR.fullmatch(digits)):
        return None
    return Amount(digits, signs in ("-", "()"), unit)


def with_code(sign: str, code: str) -> str:
    """The unit of a sign that several currencies share, where it is known which is meant. It is the same as both."""
    return f"{sign} ({code})"


def is_one_currency(units: Collection[str]) -> bool:
    """`kr` goes with `kr (SEK)`, and so does `SEK`. But `kr (NOK)` does not, and `kr` alone not with `SEK`."""
    return any(all(_names(unit) <= _names(fullest) for unit in units) for fullest in units)


def first_currency(units: Iterable[str]) -> str | None:
    """The first, with what later ones add to it."""
    first = None
    for unit in units:
        first = unit if first is None or _names(first) < _names(unit) else first
    return first


def _names(unit: str) -> set[str]:
    return set(unit.removesuffix(")").split(" ("))
