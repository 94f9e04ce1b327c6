"""Numbers and dates that stayed text in a country's own spelling, such as `9,50` and `31.01.2024`.

Loads count them and queries read them by the same patterns, so each must suit both Python and MongoDB.
"""

import re
from collections import Counter
from functools import lru_cache

GROUP_SPACES = " \u00a0\u202f'’"

_SPACED = rf"[1-9][0-9]{{0,2}}(?:[{GROUP_SPACES}][0-9]{{3}})+"
_LAKHS = r"[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}"
POINT_NUMBER = rf"-?(?:[1-9][0-9]{{0,2}}(?:,[0-9]{{3}})+|{_LAKHS}|{_SPACED})(?:\.[0-9]+)?"
COMMA_NUMBER = (
    rf"-?(?:(?:0|[1-9][0-9]*|[1-9][0-9]{{0,2}}(?:\.[0-9]{{3}})+|{_SPACED}),[0-9]+"
    rf"|[1-9][0-9]{{0,2}}(?:\.[0-9]{{3}}){{2}}(?:\.000)?|{_SPACED})"
)

_DAY, _MONTH, _YEAR = "(?:0?[1-9]|[12][0-9]|3[01])", "(?:0?[1-9]|1[0-2])", "(?:1[89]|2[01])[0-9]{2}"
_NAME = (
    "(?i:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?"
    "|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)"
)
_TIME = "(?:,? [0-9]{1,2}:[0-9]{2}(?::[0-9]{2})?(?: ?[AP]M| GMT| UTC| [-+][0-9]{4})?)?"
WEEKDAY = "(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)(?:[a-z]{0,3}day)?,? "
LOCAL_DATE = (
    rf"(?:{_DAY}\.{_MONTH}\.{_YEAR}|{_YEAR}/{_MONTH}/{_DAY}"
    rf"|(?:{WEEKDAY})?(?:{_DAY}[- ]{_NAME}[- ]{_YEAR}|{_NAME} {_DAY},? {_YEAR})){_TIME}"
)
"""Those with one reading. Where dates are written with points, the day comes first."""
YEAR_LAST = rf"{_DAY}[-/]{_DAY}[-/]{_YEAR}{_TIME}"
_SHORT_YEAR = rf"(?:{_DAY}/{_DAY}/|[0-3][0-9]\.[01][0-9]\.|{_DAY}[- ]{_NAME}[- ])[0-9]{{2}}{_TIME}"

NUMBER_READINGS = frozenset({"point number", "comma number", "spaced number", "doubtful number"})
DATE_READINGS = frozenset({"local date", "day first", "month first"})

_START = (
    rf"-?[0-9]++(?:[,/{GROUP_SPACES}][0-9]|\.[0-9]++[.,]|[- ][A-Za-z]{{3,9}}+[- ][0-9]|-[0-9]{{1,2}}+-[0-9]{{4}})"
    r"|[JFMASONDTW][A-Za-z]{2,8}+(?: [0-9]|, )|[MTWFS][a-z]{2,8}+ [JFMASOND][a-z]{2,8}+ [0-9]"
)
_LIKELY = re.compile(rf"\0(?:{_START})")
# These take long to compile and most files never need them, so they are left to the cache of `re`.
_LOCAL = rf"\0(?={_START})({POINT_NUMBER}|{COMMA_NUMBER}|{LOCAL_DATE}|{YEAR_LAST}|{_SHORT_YEAR})(?=\0)"
_POINT_OR_THOUSANDS = re.compile(r"\0-?[1-9][0-9]{0,2}\.[0-9]{3}(?=\0)")
_SAMPLE = 400


def starts_with_local_spellings(joined: str) -> bool:
    return bool(_LIKELY.search(joined, 0, _SAMPLE) and re.search(_LOCAL, joined[:_SAMPLE]))


def count_local_spellings(joined: str) -> Counter[str]:
    """Among texts that each have a NUL on both sides. One with two readings has that which the others show, if any.

    Beside `9,50`, the likes of `1.234` are no plain numbers, and so "number" has a count below zero.
    """
    counts: Counter[str] = Counter()
    if not _LIKELY.search(joined):
        return counts
    for text, count in Counter(re.findall(_LOCAL, joined)).items():
        counts[_reading(text)] += count
    _settle(counts, "either mark", ("point number", "comma number"), "doubtful number")
    _settle(counts, "either first", ("day first", "month first"), "doubtful")
    if counts["comma number"] and (unsure := len(_POINT_OR_THOUSANDS.findall(joined))):
        counts.update({"doubtful number": unsure, "number": -unsure})
    return counts


def _settle(counts: Counter[str], unsure: str, readings: tuple[str, str], otherwise: str) -> None:
    shown = [one for one in readings if counts[one]]
    counts[shown[0] if len(shown) == 1 else otherwise] += counts.pop(unsure, 0)


@lru_cache(maxsize=1 << 14)
def _reading(text: str) -> str:
    with_comma = re.fullmatch(COMMA_NUMBER, text)
    if re.fullmatch(POINT_NUMBER, text):
        if not with_comma:
            return "point number"
        return "either mark" if "," in text else "spaced number"
    if with_comma:
        return "comma number"
    if re.fullmatch(YEAR_LAST, text):
        first, second = map(int, re.split("[-/]", text)[:2])
        if first > 12:
            return "day first"
        return "month first" if second > 12 else "either first"
    return "local date" if re.fullmatch(LOCAL_DATE, text) else "doubtful"
