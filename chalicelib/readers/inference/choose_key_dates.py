"""How to read the dates in a column of IDs, so that they meet the IDs that are stored."""

import re
from collections import Counter
from functools import partial

from chalicelib.core.catalog import Field
from chalicelib.core.model import Marker
from chalicelib.core.values import date_text, exact_date
from chalicelib.readers.inference.cells import GAP, Cells
from chalicelib.readers.inference.choose_dates import UNSURE_DATES, date_order, format_hint
from chalicelib.readers.inference.date_keys import key_spelling
from chalicelib.readers.inference.dates import DateOrder, may_be_version, read_date
from chalicelib.readers.inference.evidence import Decision, Evidence, reject_row
from chalicelib.readers.inference.survey import ORDERED_DATES, Survey
from chalicelib.readers.inference.text_values import Notation, notation_of

KEY_DATES: tuple[Notation, ...] = ("one date", "zoned", *ORDERED_DATES)
_DIGITS: tuple[Notation, ...] = ("integer", "code")
_COMPACT = re.compile(r"((?:19|20)\d\d)(\d\d)(\d\d)")
_SAMPLE = 200
_AS_TYPED = "is a date with two readings, so it stays in the ID as typed. Spelled otherwise, it is a new record."


def holds_dates(known: Field) -> bool:
    """Whether most of the IDs that are stored have a date in this field."""
    return 2 * known.texts.get("date", 0) > sum(known.texts.values()) - known.texts.get("placeholder", 0)


def are_compact_dates(cells: Cells) -> bool:
    """Whether most of a column's first IDs are like 20240514."""
    first = [text for text in cells.text[:_SAMPLE].split(GAP)[:-1] if text]
    return 2 * sum(type(_digits_among_dates(text)) is str for text in first) > len(first)


def decide_key_dates(evidence: Evidence) -> Decision:
    """A spelling that the field already holds as typed stays so, or else its own export would not find its records."""
    survey, stored = evidence.survey, evidence.known.texts
    order, among_dates = date_order(survey, evidence.habits), holds_dates(evidence.known)
    decision = Decision("text")
    if survey.notations["zoned"] or not survey.has_only_plain_dates:
        decision.readers = dict.fromkeys(KEY_DATES, partial(key_spelling, order=order))
    if survey.versions and _reads_versions(evidence.known):
        decision.readers["one date"] = partial(_never_a_version, order)
    if _holds_compact_dates(evidence.known) and survey.count(*KEY_DATES):
        decision.readers = dict.fromkeys(KEY_DATES, partial(_in_digits, order))
    if survey.count(*_DIGITS) and "number" not in stored and (among_dates or _are_all_dates(evidence)):
        decision.readers |= dict.fromkeys(_DIGITS, _digits_among_dates)
    unsure = tuple(one for one in UNSURE_DATES if survey.notations[one] and (one == "short year" or not order))
    hint = format_hint(evidence, min(unsure, key=survey.first)) if unsure else f"Set {evidence.setting('date:FORMAT')}."
    decision.rejection = f"is no date with one reading, so its record cannot be found among the stored dates. {hint}"
    if among_dates and survey.count(*unsure) > stored.get("doubtful", 0):
        decision.readers |= dict.fromkeys(unsure, reject_row)
    elif unsure:
        message = "is a date with two readings." if evidence.ruled and evidence.declared == "date" else _AS_TYPED
        decision.doubts.append((unsure, f"{message} {hint}"))
    return decision


def key_readings(survey: Survey, known: Field, decision: Decision) -> Counter[str]:
    """What the texts of the rows that are not rejected read as, once they are respelled. Words go uncounted."""
    readings = survey.readings.copy()
    as_typed = [one for notations, _ in decision.doubts for one in notations]
    readings["doubtful"] += survey.count(*as_typed)
    if decision.readers:
        dates = [one for one in KEY_DATES if one not in as_typed and decision.readers.get(one) is not reject_row]
        readings["date"] = survey.count(*dates) - (0 if _reads_versions(known) else survey.versions)
        readings["zoned"] = 0
    if decision.readers and _holds_compact_dates(known):
        readings["number"] += readings.pop("date", 0) + (0 if _reads_versions(known) else survey.versions)
    if decision.readers.keys() & _DIGITS:
        readings["number"] -= survey.count(*_DIGITS)
        readings["date"] += survey.count(*_DIGITS)
    return readings


def _holds_compact_dates(known: Field) -> bool:
    return known.compact_dates > 0 and "number" in known.texts and "date" not in known.texts


def _in_digits(order: DateOrder | None, text: str) -> str:
    spelled = _never_a_version(order, text)
    return spelled.replace("-", "") if len(spelled) == 10 and exact_date(spelled) is not spelled else spelled


def _are_all_dates(evidence: Evidence) -> bool:
    """Whether the column has dates, and its digits are all like 20240514."""
    if not evidence.survey.count(*KEY_DATES):
        return False
    digits = (one for one in map(str, evidence.values()) if notation_of(one) in _DIGITS)
    return all(type(_digits_among_dates(one)) is str for one in digits)


def _reads_versions(known: Field) -> bool:
    return holds_dates(known) and "word" not in known.texts


def _never_a_version(order: DateOrder | None, text: str) -> str:
    return key_spelling(text.replace(".", "-") if may_be_version(text) else text, order)


def _digits_among_dates(text: str) -> str | Marker:
    """20240514 is a date. 14052024, 240514 and Excel's count of days 45426 may be one."""
    found = _COMPACT.fullmatch(text)
    date = read_date("-".join(found.groups()))[0] if found else None
    return date_text(date) if date else reject_row(text)
