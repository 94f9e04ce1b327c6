"""A column's type, settled from all its cells and from the catalog."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from typing import Any

from chalicelib.core.catalog import Field
from chalicelib.core.model import Doubtful, Marker
from chalicelib.core.values import Kind, as_text
from chalicelib.readers.inference.dates import read_date
from chalicelib.readers.inference.survey import ORDERED_FORMS, Survey
from chalicelib.readers.inference.text_values import Form, form_of, padding_of, read_number

CODE_FORMS: tuple[Form, ...] = ("code", "long")
_POINTS: tuple[Form, ...] = ("point", "point or thousands")
_COMMAS: tuple[Form, ...] = ("comma", "comma or thousands")
_EITHER: tuple[Form, ...] = ("point or thousands", "comma or thousands")
_NUMERALS: tuple[Form, ...] = ("integer", "spaced", "triplets", *_POINTS, *_COMMAS)
_UNSURE_DATES: tuple[Form, ...] = ("either first", "short year")
_VOTES: dict[Kind, tuple[Form, ...]] = {
    "date": ("date", "one date", "short year", *ORDERED_FORMS),
    "number": ("number", "rounded", *_NUMERALS),
    "boolean": ("boolean", "truth"),
    "text": ("word", "unit", "dotted", *CODE_FORMS),
}
_DATE_NAME = re.compile(r"(?i:(?<![a-z])(?:date|released|start|end|дата)(?![a-z]))|Date")
_DAY_NUMBER = re.compile(r"[1-5]\d{4}(?:\.\d+)?")
_TOO_FEW = 5
_COMPARED_NUMBERS = 200_000


@dataclass(frozen=True, slots=True)
class Case:
    """All that bears on the type of a column."""

    name: str
    survey: Survey
    known: Field
    declared: Kind | None
    decimal: str | None
    coded: bool
    """Whether the field holds codes in the catalog, or in another sheet of the file."""
    nested: bool
    values: Callable[[], Iterator[Any]]
    """The column once more. That is a pass over the whole file, so it is the last resort."""

    def setting(self, kind: str) -> str:
        return f'types = {{ "{self.name}" = "{kind}" }}'


@dataclass(slots=True)
class Verdict:
    kind: Kind
    readers: dict[Form, Callable[[Any], Any]] = field(default_factory=dict)
    """How to turn each form into the column's kind. Any other form is kept as sent."""
    doubts: list[tuple[tuple[Form, ...], str]] = field(default_factory=list)
    """Forms that a person should hear about, with what to say after the first example."""
    coded: bool = False
    mark: str = "."


def judge(case: Case) -> Verdict:
    survey = case.survey
    kind = case.declared or _vote(survey, case.known)
    verdict = _JUDGES[kind](case)
    verdict.coded |= not case.declared and survey.count(*CODE_FORMS) > 0
    if verdict.kind != "date":
        verdict.readers |= dict.fromkeys(_UNSURE_DATES, Doubtful)
        if survey.count(*_UNSURE_DATES) and "date" in case.known.kinds:
            verdict.doubts.append((_UNSURE_DATES, f"may be a date. {_KEPT_DATES} Set {case.setting('date:FORMAT')}."))
    if survey.forms["rounded"]:
        verdict.doubts.append((("rounded",), _ROUNDED))
    return verdict


def _vote(survey: Survey, known: Field) -> Kind:
    """Fillers such as TBD have no vote. The catalog has one only where the column would otherwise be text."""
    votes = {kind: survey.count(*forms) for kind, forms in _VOTES.items()}
    words = votes.pop("text")
    best = max(votes, key=votes.__getitem__)
    if votes[best] > words or (best == "date" and votes[best] == words > 0):
        return best
    if known.type in votes and votes[known.type] + known.votes[known.type] > words + known.votes["text"]:
        return known.type
    return "text"


def _outvoted(case: Case, kind: Kind) -> bool:
    """Whether a few cells stand against a field that is known to be text, as the title "2.0" does."""
    count = case.survey.count(*_VOTES[kind])
    return not case.declared and case.known.type == "text" and count < min(_TOO_FEW, case.known.votes["text"])


def _judge_text(case: Case) -> Verdict:
    verdict = Verdict("text", {"number": as_text})
    if case.survey.forms["unit"] * 2 > case.survey.forms.total():
        hint = f'Set {case.setting("number")} to drop a currency sign, or "text" to keep it.'
        if "%" in case.survey.first("unit")[1]:
            hint = f"Ask for it without the sign, or set {case.setting('text')} to keep it so."
        verdict.doubts.append((("unit",), f"is a number with a unit, so the column is kept as text. {hint}"))
    verdict.coded = _is_dotted(case.survey)
    return verdict


def _judge_truths(case: Case) -> Verdict:
    if case.survey.forms["truth"] and _outvoted(case, "boolean"):
        return Verdict("text")
    return Verdict("boolean", {"truth": lambda text: text.lower() == "true"})


def _judge_numbers(case: Case) -> Verdict:
    survey = case.survey
    mark = case.decimal or _decimal_mark(survey)
    if mark is None:
        return _judge_unsure_marks(case)
    forms = [form for form in _NUMERALS if form != ("comma" if mark == "." else "point")]
    if case.declared:
        readers = dict.fromkeys(forms, partial(read_number, mark))
        return Verdict("number", {"code": partial(read_number, "."), **readers}, mark=mark)
    if survey.count(*_NUMERALS):
        if case.coded or _is_dotted(survey) or survey.forms["triplets"] == survey.count(*_VOTES["number"]):
            return _unread_numbers(survey, coded=_is_dotted(survey))
        if twins := _twins(case, mark, forms):
            message = f"is kept as text, as are the column's other numbers: {twins} would become equal."
            hint = f"Set {case.setting('number')} if they are."
            return _unread_numbers(survey, doubts=[(_NUMERALS, f"{message} {hint}")], coded=True)
        if _is_respelled(survey, mark) and _outvoted(case, "number"):
            return _unread_numbers(survey)
    verdict = Verdict("number", dict.fromkeys(forms, partial(read_number, mark)), mark=mark)
    if survey.count(*_VOTES["number"]) and _may_be_day_numbers(case):
        message = (
            "is a number, but the field seems to hold dates. It is kept as sent: ask for cells formatted as dates."
        )
        verdict.doubts.append((_VOTES["number"], message))
    return verdict


def _judge_unsure_marks(case: Case) -> Verdict:
    """Among numbers the text 1.234 would be answered as that number, which is a guess. So there it is not stored."""
    verdict = _unread_numbers(case.survey)
    outcome = "the column's text is kept as sent"
    if case.survey.forms["point or thousands"] and "number" in (verdict.kind, case.known.type) and not case.nested:
        verdict.readers["point or thousands"] = keep_stored
        outcome = "the likes of 1.234 are not loaded and the stored values are kept. Other text is kept as sent"
    hint = 'Set decimal = "." or decimal = "," for the feed.'
    verdict.doubts.append(((*_POINTS, *_COMMAS), f"may have a decimal mark or a thousands mark, so {outcome}. {hint}"))
    return verdict


def keep_stored(_text: str) -> Marker:
    return Marker.KEEP


def _may_be_day_numbers(case: Case) -> bool:
    """Excel saves a date that has lost its format as a count of days, such as 45322."""
    _, example = case.survey.first(*_VOTES["number"])
    return case.known.type == "date" or bool(_DATE_NAME.search(case.name) and _DAY_NUMBER.fullmatch(example))


def _unread_numbers(survey: Survey, **details: Any) -> Verdict:
    if survey.forms["number"] * 2 > survey.forms.total() - survey.forms["filler"]:
        return Verdict("number", **details)
    return Verdict("text", {"number": as_text}, **details)


def _decimal_mark(survey: Survey) -> str | None:
    points, commas = survey.forms["point"], survey.forms["comma"]
    if points and commas:
        return None
    return "," if commas else "." if points or not survey.count(*_EITHER) else None


def _is_dotted(survey: Survey) -> bool:
    """Whether 1.2 stands among the likes of 1.2.3, too many of them to be slips."""
    return survey.forms["dotted"] * 10 > survey.count(*_NUMERALS)


def _is_respelled(survey: Survey, mark: str) -> bool:
    unusual = survey.count("spaced", "triplets", *_COMMAS)
    return unusual > 0 or mark == "," or any(counted < written for _, counted, written in survey.paddings)


def _twins(case: Case, mark: str, forms: list[Form]) -> str | None:
    """Two texts of the column that differ only in zeros after the decimal mark, as 1.1 and 1.10 do."""
    places = {(counted, written) if used == mark else (0, 0) for used, counted, written in case.survey.paddings}
    if case.survey.forms["number"]:
        places |= {(counted, counted) for counted, _ in places}
    if len(places) == len({counted for counted, _ in places}):
        return None
    seen: dict[float, tuple[int, str]] = {}
    for value in case.values():
        native = type(value) in (int, float)
        if native or (type(value) is str and form_of(value) in forms):
            text, used = (as_text(value), ".") if native else (value, mark)
            found, counted, written = padding_of(text)
            zeros = written - counted if found == used else 0
            other_zeros, other = seen.setdefault(read_number(used, text), (zeros, text))
            if other_zeros != zeros:
                return f"{other} and {text}"
            if len(seen) > _COMPARED_NUMBERS:
                break  # So many different values are amounts, and not the numbers of versions or chapters.
    return None


def _judge_dates(case: Case) -> Verdict:
    survey = case.survey
    day_first, month_first = (lambda text: read_date(text)[0]), (lambda text: read_date(text)[1])
    verdict = Verdict("date", {"one date": day_first, "day first": day_first, "month first": month_first})
    verdict.readers |= dict.fromkeys(_UNSURE_DATES, Doubtful)
    orders = [form for form in ORDERED_FORMS[:2] if survey.forms[form]]
    if len(orders) == 1 and len(survey.date_marks) == 1:
        verdict.readers["either first"] = verdict.readers[orders[0]]
    elif survey.forms["either first"]:
        hint = _format_hint(case, survey.first("either first")[1], "%Y")
        verdict.doubts.append((("either first",), f"may have the day or the month first. {_KEPT_DATES} {hint}"))
    if survey.forms["short year"]:
        hint = _format_hint(case, survey.first("short year")[1], "%y")
        verdict.doubts.append((("short year",), f"is a date with a two-digit year. {_KEPT_DATES} {hint}"))
    if orders and survey.forms["date"] and not survey.forms["either first"] and _may_be_swapped(case):
        verdict.doubts.append((("date",), _SWAPPED))
    return verdict


def _format_hint(case: Case, example: str, year: str) -> str:
    mark = next(character for character in example if not character.isdigit())
    if example.partition(mark)[2][:1].isalpha():
        return f"Set {case.setting(f'date:%d{mark}%b{mark}{year}')}."
    return f'Set {case.setting(f"date:%d{mark}%m{mark}{year}")}, or "date:%m{mark}%d{mark}{year}".'


def _may_be_swapped(case: Case) -> bool:
    """Excel in another country converts the dates that it can, the wrong way round, and leaves the rest as text."""
    return all(value.day <= 12 for value in case.values() if type(value) is datetime)


_JUDGES: dict[Kind, Callable[[Case], Verdict]] = {
    "text": _judge_text,
    "boolean": _judge_truths,
    "number": _judge_numbers,
    "date": _judge_dates,
}
_KEPT_DATES = "Such values are kept as text, and never overwrite a stored date."
_ROUNDED = "looks like a long number that Excel has rounded. It is kept as text: ask for the column formatted as text."
_SWAPPED = (
    "may have had its day and month swapped by Excel: no date cell of the column has a day past 12,"
    " and the other dates are text. It is kept as sent."
)
