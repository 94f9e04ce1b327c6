"""How to read a column that is mostly dates: whether the day or the month comes first."""

from datetime import datetime

from chalicelib.core.model import Doubtful
from chalicelib.readers.inference.dates import DateOrder, read_date, read_zoned
from chalicelib.readers.inference.evidence import VOTES, Decision, Evidence, FileHabits, is_outvoted, keep_stored
from chalicelib.readers.inference.survey import Survey
from chalicelib.readers.inference.text_values import Notation

UNSURE_DATES: tuple[Notation, ...] = ("either first", "short year")
KEPT_DATES = "Such values are kept as text, and never overwrite a stored date."
_NO_SUCH_DATE = "is a date that does not exist. Such values are not loaded, and the stored ones are kept."
_SWAPPED = (
    "may have had its day and month swapped by Excel: no date cell of the column has a day past 12,"
    " and the other dates are text. It is kept as sent."
)


def shown_date_orders(survey: Survey) -> set[tuple[str, DateOrder]]:
    orders: list[DateOrder] = ["day first", "month first"]
    return {(mark, order) for mark in survey.date_marks for order in orders if survey.notations[order]}


def date_order(survey: Survey, habits: FileHabits) -> DateOrder | None:
    """The column's own dates settle it if they show an order at all, and else those of the file's other columns.

    Where nothing shows one, dates with points have the day first, as in every country that writes them so.
    """
    if len(survey.date_marks) != 1:
        return None
    if shown := shown_date_orders(survey):
        return shown.pop()[1] if len(shown) == 1 else None
    [mark] = survey.date_marks
    return habits.date_orders.get(mark, "day first" if mark == "." else None)


def decide_dates(evidence: Evidence) -> Decision:
    survey = evidence.survey
    is_plain = survey.readings["date"] + survey.notations["date"] == survey.count(*VOTES["date"])
    if not is_plain and "date" not in evidence.known.kinds and is_outvoted(evidence, "date"):
        return Decision("text")
    decision = Decision("date", {"one date": _day_first, "day first": _day_first, "month first": _month_first})
    decision.readers |= dict.fromkeys(UNSURE_DATES, Doubtful)
    if evidence.declared:
        decision.readers["zoned"] = _zoned
    if not evidence.nested:
        decision.readers["no such date"] = keep_stored
        decision.doubts += [(("no such date",), _NO_SUCH_DATE)] if survey.notations["no such date"] else []
    if order := date_order(survey, evidence.habits):
        decision.readers["either first"] = decision.readers[order]
    elif survey.notations["either first"]:
        hint = format_hint(evidence, "either first")
        decision.doubts.append((("either first",), f"may have the day or the month first. {KEPT_DATES} {hint}"))
    if survey.notations["short year"]:
        hint = format_hint(evidence, "short year")
        decision.doubts.append((("short year",), f"is a date with a two-digit year. {KEPT_DATES} {hint}"))
    if (
        shown_date_orders(survey)
        and survey.notations["date"]
        and not survey.notations["either first"]
        and _may_be_swapped(evidence)
    ):
        decision.doubts.append((("date",), _SWAPPED))
    return decision


def _day_first(text: str) -> datetime | None:
    return read_date(text)[0]


def _month_first(text: str) -> datetime | None:
    return read_date(text)[1]


def _zoned(text: str) -> datetime | str:
    return read_zoned(text) or text


def format_hint(evidence: Evidence, notation: Notation) -> str:
    example, year = evidence.survey.first(notation)[1], "%y" if notation == "short year" else "%Y"
    mark = next(character for character in example if not character.isdigit())
    if example.partition(mark)[2][:1].isalpha():
        return f"Set {evidence.setting(f'date:%d{mark}%b{mark}{year}')}."
    return f'Set {evidence.setting(f"date:%d{mark}%m{mark}{year}")}, or "date:%m{mark}%d{mark}{year}".'


def _may_be_swapped(evidence: Evidence) -> bool:
    """Excel in another country converts the dates that it can, the wrong way round, and leaves the rest as text."""
    return all(value.day <= 12 for value in evidence.values() if type(value) is datetime)
