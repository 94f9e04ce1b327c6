"""What a number format makes of a cell's number: a date, a time, a duration, zero-padded text, money, or the number."""

import operator
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any, Literal

from chalicelib.core.amounts import PERCENT, split_amount, with_code
from chalicelib.readers.inference.money import CurrencyFormat
from chalicelib.readers.workbooks import dates

FormatKind = Literal["number", "date", "time", "duration", "padded", "currency"]
SHOWN_KINDS: tuple[FormatKind, ...] = ("padded", "currency")
"""Numbers that calamine reads, but without the zeros or the currency that their format shows."""


@dataclass(frozen=True, slots=True)
class NumberFormat:
    kind: FormatKind
    read: Callable[[float], Any]


GENERAL = NumberFormat("number", float)

# Only the kind matters, so one code stands for the many spellings, East Asian and Thai among them.
_BUILT_IN = {
    **dict.fromkeys([*range(14, 18), 22, *range(27, 32), 36, *range(50, 59), *range(71, 75), 77, 81], "yyyy-mm-dd"),
    **dict.fromkeys([*range(18, 22), *range(32, 36), 45, 47, 75, 76, 78, 80], "hh:mm:ss"),
    **dict.fromkeys([46, 79], "[h]:mm:ss"),
}
_NAMED = {
    **dict.fromkeys(["general date", "long date", "medium date", "short date"], "yyyy-mm-dd"),
    **dict.fromkeys(["long time", "medium time", "short time"], "hh:mm:ss"),
    **dict.fromkeys(["general number", "currency", "fixed", "percent", "scientific"], ""),
    "euro currency": "[$€-2] #,##0.00",
    **dict.fromkeys(["yes/no", "true/false", "on/off"], ""),
}
# A format names its country by a Windows locale number or by two letters. A plain `$` is that of the United States.
_DOLLARS = {
    "CA$": "CA 1009 C0C",
    "MX$": "MX 80A",
    "A$": "AU C09",
    "NZ$": "NZ 1409 481",
    "HK$": "HK 3C09 C04",
    "S$": "SG 4809 1004",
    "AR$": "AR 2C0A",
    "CL$": "CL 340A",
    "CO$": "CO 240A",
}
_DOLLAR_OF = {country: sign for sign, countries in _DOLLARS.items() for country in countries.split()}
_SHARING_A_SIGN = {
    "kr": {"SEK": "SE 41D", "NOK": "NO 414 814", "DKK": "DK FO GL 406 438 46F", "ISK": "IS 40F"},
    "¥": {"JPY": "JP 411", "CNY": "CN 804"},
}
_TOKEN = re.compile(r'"[^"]*"?|[\\_*].|\[[^\]]*\]?|general|standard|am/pm|(?<=s)[.,]0+|.', re.IGNORECASE | re.DOTALL)
_CONDITION = re.compile(r"\[(<=|>=|<>|<|>|=)\s*(-?\d+(?:\.\d+)?(?:E[-+]?\d+)?)\]")
_COMPARE: dict[str, Callable[[float, float], bool]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "=": operator.eq,
    "<>": operator.ne,
}


def numbered_formats(ids: list[int], codes: dict[int, str], from_1904: bool) -> list[NumberFormat]:
    """The format of each cell style, from its format's number and the codes that the workbook defines."""
    return [number_format(codes.get(number) or _BUILT_IN.get(number, ""), from_1904) for number in ids or [0]]


@lru_cache(maxsize=1024)
def number_format(code: str, from_1904: bool = False) -> NumberFormat:
    sections = _sections(_NAMED.get(code.lower(), code))
    kind = _calendar_kind({token.lower() for token in sections[0]})
    if kind == "duration":
        return NumberFormat(kind, dates.as_duration)
    if kind:
        return NumberFormat(kind, partial(dates.as_date if kind == "date" else dates.as_time, from_1904=from_1904))
    masks = [_DigitMask.of(section) for section in sections[:3] if "@" not in section]
    if any(mask.pads for mask in masks):
        return NumberFormat("padded", partial(_padded, masks))
    currency = _currency_format(sections)
    return NumberFormat("currency", currency.read) if currency else GENERAL


def _sections(code: str) -> list[list[str]]:
    sections: list[list[str]] = [[]]
    for token in _TOKEN.findall(code):
        if token == ";":
            sections.append([])
        else:
            sections[-1].append(token)
    return sections


def _calendar_kind(tokens: set[str]) -> FormatKind | None:
    if any(re.fullmatch(r"\[(h+|m+|s+)\]", token) for token in tokens):
        return "duration"
    if tokens & {"0", "#", "?", "general"}:
        return None
    if tokens & {"y", "d"}:
        return "date"
    if tokens & {"h", "s"}:
        return "time"
    return "date" if "m" in tokens else None


def _currency_format(sections: list[list[str]]) -> CurrencyFormat | None:
    """A currency is a sign that would count as one in CSV, or whatever Excel marks as one: `[$AED]`."""
    if not (positive := _around_digits(sections[0])):
        return None
    amount = split_amount("1".join(positive).strip())
    marked = "".join(_literal(token) for token in sections[0] if token.startswith("[$"))
    currency = amount.unit if amount else marked.strip()
    if currency in ("", PERCENT):
        return None
    negative = _around_digits(sections[1]) if len(sections) > 1 else None
    if not (negative and set("".join(negative)) & set("-−(")):  # a colour alone would be lost in text
        negative = "-" + positive[0], positive[1]
    if code := _currency_code(currency, sections[0]):
        # As text it must not be taken for another country's.
        currency, positive, negative = with_code(currency, code), ("", f" {code}"), ("-", f" {code}")
    whole, _, fraction = "".join(token for token in sections[0] if len(token) == 1).partition(".")
    return CurrencyFormat(currency, fraction.count("0"), "," in whole, positive, negative)


def _currency_code(sign: str, tokens: list[str]) -> str | None:
    named = {_country(token) for token in tokens if token.startswith("[$")}
    return next((code for code, where in _SHARING_A_SIGN.get(sign, {}).items() if named & set(where.split())), None)


def _country(token: str) -> str:
    return token.removesuffix("]").partition("-")[2].upper().rpartition("-")[2][-4:].lstrip("0")


def _around_digits(tokens: list[str]) -> tuple[str, str] | None:
    """The texts that a section shows before and after the number."""
    places = [at for at, token in enumerate(tokens) if token.lower() in ("0", "#", "?", "general")]
    if not places:
        return None
    before, after = tokens[: places[0]], tokens[places[-1] + 1 :]
    return "".join(map(_literal, before)), "".join(_literal(token) for token in after if token != ",")


@dataclass(frozen=True, slots=True)
class _DigitMask:
    """One section of a format for whole numbers, such as `00000-0000`."""

    condition: tuple[str, float] | None
    pads: bool
    zeros: int
    texts: list[str]
    """What stands before each digit's place, and after the last."""

    @classmethod
    def of(cls, tokens: list[str]) -> "_DigitMask":
        found = next(filter(None, map(_CONDITION.fullmatch, tokens)), None)
        places = "".join(token for token in tokens if token in ("0", "#"))
        zeros = len(places.lstrip("#"))
        code = "".join(token for token in tokens if len(token) == 1)
        is_quantity = code.count(".") == 1 or re.search(r"[,%?]|[Ee][+-]", code)
        texts = [""]
        for token in tokens:
            if token in ("0", "#"):
                texts.append("")
            elif not token.startswith("["):
                texts[-1] += _literal(token)
        return cls(found and (found[1], float(found[2])), zeros > 1 and not is_quantity, zeros, texts)

    def show(self, whole: int) -> str:
        digits = str(whole).zfill(self.zeros)
        before, *between, after = self.texts
        if not any(between):
            return (before + digits + after).strip()
        spare = len(digits) - len(between)  # the first place takes the digits that have none
        places = [digits[:spare], *digits[spare:]] if spare > 0 else [*[""] * (1 - spare), *digits]
        return (before + "".join(map(operator.add, places, self.texts[1:]))).strip()


def _literal(token: str) -> str:
    if token.startswith("[$"):
        sign = token[2:].removesuffix("]").partition("-")[0]
        return _DOLLAR_OF.get(_country(token), sign) if sign == "$" else sign
    if token[0] in "[_*":
        return ""
    return token[1:] if token[0] == "\\" else token.strip('"')


def _padded(masks: list[_DigitMask], number: float) -> str | float:
    mask = _mask_for(masks, number) if len(masks) > 1 else masks[0]
    # Excel would show a fraction rounded, and a negative number is no code: both keep their value.
    return mask.show(int(number)) if mask.pads and 0 <= number < 1e21 and not number % 1 else number


def _mask_for(masks: list[_DigitMask], number: float) -> _DigitMask:
    if not masks[0].condition:
        return masks[2] if number == 0 and len(masks) > 2 else masks[0]
    for mask in masks:
        if not mask.condition or _COMPARE[mask.condition[0]](number, mask.condition[1]):
            break
    return mask
