"""Numbers as Excel shows them, and saves them in CSV: `$9.99`, `12%`, `(40.25)`, `40.25-`."""

import re
from typing import NamedTuple

PERCENT = "%"
SIGNS = "$€£¥￥₽₹₩₪₺₴₫฿"
SPACES = " \u00a0\u202f\u2009"

_CODES = "USD|EUR|GBP|JPY|CHF|CAD|AUD|NZD|SEK|NOK|DKK|PLN|CZK|CNY|INR|BRL|MXN|RUB"
_SIGN = rf"[{SIGNS}]|(?:R|US|CA?|AU?|NZ|HK|S|MX|NT)\$"
UNIT_BEFORE = rf"{_SIGN}|(?:{_CODES}|kr\.?)(?=[{SPACES}])"
UNIT_AFTER = rf"%|{_SIGN}|{_CODES}|kr\.?|zł|Kč|Ft|руб\.?|円|元"
_SAME = {"EUR": "€", "GBP": "£", "INR": "₹", "RUB": "₽", "руб": "₽", "￥": "¥", "US$": "USD", "PLN": "zł", "CZK": "Kč"}
_AMOUNT = re.compile(
    rf"([-−+(]?)[{SPACES}]*+({UNIT_BEFORE})?[{SPACES}]*+([-−(]?)"
    rf"([.,]?\d(?:[\d.,'’{SPACES}]*\d)?)?"
    rf"([-)]?)[{SPACES}]*+({UNIT_AFTER})?([-)]?)",
    re.ASCII,
)
_YEAR = re.compile(r"(?:1[89]|20)\d\d")


class Amount(NamedTuple):
    digits: str
    negative: bool
    unit: str
    """A currency, PERCENT, or "" for a negative number as accountants write it."""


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
