"""A column's type, settled from all its cells and from the catalog."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import partial
from typing import Any

from chalicelib.core.catalog import Field
from chalicelib.core.model import Doubtful, Marker
from chalicelib.core.values import Kind, as_text
from chalicelib.readers.inference.amounts import PERCENT
from chalicelib.readers.inference.dates import DateOrder, read_date, read_time, read_zoned
from chalicelib.readers.inference.survey import NATIVE, ORDERED_DATES, Survey
from chalicelib.readers.inference.text_values import NUMERALS, Notation, notation_of, padding_of, read_number

CODES: tuple[Notation, ...] = ("code", "long", "long integer")
_POINTS: tuple[Notation, ...] = ("point", "point or thousands")
_COMMAS: tuple[Notation, ...] = ("comma", "comma or thousands")
_EITHER: tuple[Notation, ...] = ("point or thousands", "comma or thousands")
_UNSURE_DATES: tuple[Notation, ...] = ("either first", "short year")
_NO_VOTE: tuple[Notation, ...] = ("placeholder", "unknown")
_VOTES: dict[Kind, tuple[Notation, ...]] = {
    "date": ("date", "one date", "short year", *ORDERED_DATES),
    "number": ("number", "rounded", *NUMERALS),
    "boolean": ("boolean", "truth"),
}
_DATE_NAME = re.compile(
    r"(?i:(?<![a-z])(?:date|released|start|end|updated|created|modified|expires|дата)(?![a-z]))|Date"
)
_DAY_NUMBER = re.compile(r"[1-5]\d{4}(?:\.\d+)?")
_TOO_FEW = 5
_FEW_WORDS = 3
_COMPARED_NUMBERS = 200_000


@dataclass(frozen=True, slots=True)
class FileHabits:
    """What the columns of one file show, taken together, of how it writes numbers and dates."""

    decimal_mark: str | None = None
    date_orders: dict[str, DateOrder] = field(default_factory=dict)
    """By the mark between the day and the month."""


@dataclass(frozen=True, slots=True)
class Evidence:
    """All that bears on the type of a column."""

    name: str
    survey: Survey
    known: Field
    declared: Kind | None
    decimal: str | None
    """The feed's setting."""
    habits: FileHabits
    coded: bool
    """Whether this or another sheet of the file has codes in the field."""
    currency: str | None
    """The field's, from the catalog or an earlier sheet."""
    nested: bool
    values: Callable[[], Iterator[Any]]
    """The column once more. That is a pass over the whole file, so it is the last resort."""

    def setting(self, kind: str) -> str:
        return f'types = {{ "{self.name}" = "{kind}" }}'


@dataclass(slots=True)
class Decision:
    kind: Kind
    readers: dict[Notation, Callable[[Any], Any]] = field(default_factory=dict)
    """How to turn each notation into the column's kind. Any other notation is kept as sent."""
    doubts: list[tuple[tuple[Notation, ...], str]] = field(default_factory=list)
    """Notations that a person should hear about, with what to say after the first example."""
    coded: bool = False
    mark: str = "."
    units: frozenset[str] = frozenset()
    """Amounts in these units are read as their digits are."""


def keep_stored(_text: str) -> Marker:
    return Marker.KEEP


def blank(_text: str) -> str:
    return ""


def choose_type(evidence: Evidence) -> Decision:
    if _fits_untyped_field(evidence):
        return Decision("text")
    units = _units(evidence)
    evidence = replace(evidence, survey=evidence.survey.with_amounts_as_numbers(units))
    survey, known = evidence.survey, evidence.known
    decision = _DECIDERS[evidence.declared or _vote(evidence)](evidence)
    decision.units = units
    decision.coded |= not evidence.declared and any(one not in decision.readers for one in _found(survey, CODES))
    if decision.kind != "text" or survey.count("zoned", "time") > survey.notations["word"]:
        decision.readers["unknown"] = blank
    if decision.kind != "date":
        decision.readers |= dict.fromkeys((*_UNSURE_DATES, "no such date"), Doubtful)
        if survey.count(*_UNSURE_DATES) and "date" in known.kinds:
            hint = f"Set {evidence.setting('date:FORMAT')}."
            decision.doubts.append((_UNSURE_DATES, f"may be a date. {_KEPT_DATES} {hint}"))
    if survey.notations["rounded"]:
        outcome = "It is kept as text"
        if known.kinds and not evidence.nested:
            decision.readers["rounded"], outcome = keep_stored, "The stored value is kept"
        message = f"looks like a long number that Excel has rounded. {outcome}: ask for the column formatted as text."
        decision.doubts.append((("rounded",), message))
    return decision


def shown_decimal_mark(survey: Survey) -> set[str]:
    """The marks that are certain to be decimal ones, if the column is one of numbers."""
    survey = survey.with_amounts_as_numbers({unit for unit, _ in survey.amounts})
    if survey.count(*NUMERALS) <= survey.notations["word"] or survey.count("dotted", *CODES):
        return set()
    return {mark for mark, count in ((".", survey.count("point")), (",", survey.count("comma"))) if count}


def shown_date_orders(survey: Survey) -> set[tuple[str, DateOrder]]:
    orders: list[DateOrder] = ["day first", "month first"]
    return {(mark, order) for mark in survey.date_marks for order in orders if survey.notations[order]}


def date_order(survey: Survey, habits: FileHabits) -> DateOrder | None:
    """The column's own dates settle it if they show an order at all, and else those of the file's other columns."""
    if len(survey.date_marks) != 1:
        return None
    if shown := shown_date_orders(survey):
        return shown.pop()[1] if len(shown) == 1 else None
    return habits.date_orders.get(next(iter(survey.date_marks)))


def _found(survey: Survey, notations: tuple[Notation, ...]) -> list[Notation]:
    return [one for one in notations if survey.notations[one]]


def _fits_untyped_field(evidence: Evidence) -> bool:
    """Whether the field holds text that was never typed, such as XML's, and the column is no more than that again."""
    survey, known = evidence.survey, evidence.known
    is_untyped = known.verbatim and known.type in ("text", "object")
    if evidence.declared or not is_untyped or survey.count(*NATIVE.values()):
        return False
    values = survey.notations.total() - survey.count("word", *_NO_VOTE)
    plain = sum(survey.readings[reading] for reading in ("number", "date", "zoned"))
    stored = known.kinds.get("text", 0) + known.elements.get("text", 0)
    return values <= stored and (values <= plain or "word" in known.texts)


def _units(evidence: Evidence) -> frozenset[str]:
    """The units whose amounts are numbers here. A field has one, or else its numbers could not be compared."""
    survey = evidence.survey
    sent = {unit for unit, _ in survey.amounts}
    if evidence.declared:
        return frozenset(sent)
    units = sent & {evidence.currency} if evidence.currency else sent - {""}
    units = units if len(units) == 1 else set()
    # With no other numbers beside it, (1) is more likely a label than minus one.
    labels = survey.amounts.keys() == {("", "integer")} and not survey.count(*_VOTES["number"])
    return frozenset(units if labels and evidence.known.type != "number" else units | (sent & {""}))


def _vote(evidence: Evidence) -> Kind:
    """Placeholders such as TBD have no vote. The catalog has one only where the column would otherwise be text."""
    survey, known = evidence.survey, evidence.known
    votes = {kind: survey.count(*notations) for kind, notations in _VOTES.items()}
    # What only a field of numbers or dates would take for one of its own.
    if known.type == "number":
        votes["number"] += survey.count("long integer") + survey.count("amount") * bool(evidence.currency)
    elif known.type == "date":
        votes["date"] += survey.notations["no such date"]
    texts = survey.notations.total() - survey.count(*_NO_VOTE) - sum(votes.values())
    best = max(votes, key=votes.__getitem__)
    if votes[best] > texts or (best == "date" and votes[best] == texts > 0):
        return best
    if not (votes[best] or known.type in votes):
        return "text"
    # A word that is repeated, as "On request" is among prices, has one vote.
    if (different := _different_words(evidence)) is not None:
        texts -= survey.notations["word"] - different
        if votes[best] and _different(evidence, _VOTES[best], texts) + (best == "date") > texts:
            return best
    if known.type in votes and votes[known.type] + known.votes[known.type] > texts + known.votes["text"]:
        return known.type
    return "text"


def _different_words(evidence: Evidence) -> int | None:
    """None if there are more than a few, or if the field is known to hold words."""
    if not evidence.survey.notations["word"] or (evidence.known.type == "text" and evidence.known.votes["text"]):
        return None
    words = _different(evidence, ("word",), _FEW_WORDS)
    return words if words <= _FEW_WORDS else None


def _different(evidence: Evidence, notations: tuple[Notation, ...], most: int) -> int:
    """How many different values have one of these notations. Counting stops once it passes `most`."""
    seen, count = set(), 0
    for value in evidence.values():
        if value != "" and value not in seen:
            seen.add(value)
            count += _counted_as(value, evidence.survey) in notations
            if count > most:
                break
    return count


def _counted_as(value: Any, survey: Survey) -> Notation | None:
    notation = notation_of(value) if type(value) is str else NATIVE.get(type(value))
    return "integer" if notation == "amount" and not survey.notations["amount"] else notation


def _outvoted(evidence: Evidence, kind: Kind) -> bool:
    """Whether a few cells stand against a field that is known to hold words, as the title "2.0" does."""
    known = evidence.known
    words = min(known.votes["text"], known.texts.get("word", 0)) if known.texts else known.votes["text"]
    few = evidence.survey.count(*_VOTES[kind]) < min(_TOO_FEW, words)
    return few and not evidence.declared and known.type == "text"


def _decide_text(evidence: Evidence) -> Decision:
    survey = evidence.survey
    decision = Decision("text", {"number": as_text}, coded=_is_dotted(survey))
    if survey.notations["time"] > survey.notations["word"] and not survey.has_only_plain_times:
        decision.readers["time"] = read_time
    units = sorted({unit for unit, _ in survey.amounts} - {""})
    if units and survey.notations["amount"] * 2 > survey.notations.total():
        units = sorted({*units, evidence.currency or units[0]})
        message = f"is kept as text, as is the whole column, since it mixes the units {' and '.join(units)}."
        hint = f"Ask for the unit in a column of its own, or set {evidence.setting('text')} to keep it so."
        decision.doubts.append((("amount",), f"{message} {hint}"))
    return decision


def _decide_truths(evidence: Evidence) -> Decision:
    if evidence.survey.notations["truth"] and _outvoted(evidence, "boolean"):
        return Decision("text")
    return Decision("boolean", {"truth": lambda text: text.lower() == "true"})


def _decide_numbers(evidence: Evidence) -> Decision:
    survey = evidence.survey
    mark = evidence.decimal or _decimal_mark(evidence)
    if mark is None:
        return _decide_unsure_marks(evidence)
    notations = [one for one in NUMERALS if one != ("comma" if mark == "." else "point")]
    decision = Decision("number", dict.fromkeys(notations, partial(read_number, mark)), mark=mark)
    decision.doubts += _unit_doubts(evidence)
    if evidence.declared:
        decision.readers["code"] = partial(read_number, ".")
        return decision
    if evidence.known.type == "number" and not evidence.known.codes and not survey.count("code", "long"):
        decision.readers["long integer"] = int
    elif survey.count(*NUMERALS) and _has_codes(evidence):
        return _unread_numbers(survey)
    if survey.count(*NUMERALS) and (unread := _unless_identifiers(evidence, mark, notations)):
        return unread
    if survey.count(*_VOTES["number"]) and _may_be_day_numbers(evidence):
        message = (
            "is a number, but the field seems to hold dates. It is kept as sent: ask for cells formatted as dates."
        )
        decision.doubts.append((_VOTES["number"], message))
    return decision


def _has_codes(evidence: Evidence) -> bool:
    return evidence.coded or evidence.known.codes > 0


def _unless_identifiers(evidence: Evidence, mark: str, notations: list[Notation]) -> Decision | None:
    """The decision to keep digits as text, if they look like versions, telephone numbers or titles."""
    survey = evidence.survey
    if not survey.amounts:
        if _is_dotted(survey) or survey.notations["triplets"] == survey.count(*_VOTES["number"]):
            return _unread_numbers(survey, coded=_is_dotted(survey))
        if twins := _twins(evidence, mark, notations):
            message = f"is kept as text, as are the column's other numbers: {twins} would become equal."
            hint = f"Set {evidence.setting('number')} if they are."
            return _unread_numbers(survey, doubts=[(NUMERALS, f"{message} {hint}")], coded=True)
    return _unread_numbers(survey) if _is_respelled(survey, mark) and _outvoted(evidence, "number") else None


def _unit_doubts(evidence: Evidence) -> Iterator[tuple[tuple[Notation, ...], str]]:
    survey = evidence.survey
    units = {unit for unit, _ in survey.amounts} - {""}
    if survey.notations["amount"] and evidence.currency:
        yield ("amount",), f"is not in {evidence.currency}, as the field's numbers are. Such values are kept as text."
    elif evidence.declared and len(units | {evidence.currency} - {None}) > 1 and units:
        named = " and ".join(sorted({*units, evidence.currency or min(units)}))
        yield NUMERALS, f"and the other values lose their units, though the field mixes {named}."
    elif units == {PERCENT} and survey.count(*_VOTES["number"]) > survey.amounts.total():
        yield _VOTES["number"], "is among both percentages and plain numbers. 5% is stored as 0.05, and 5 as 5."


def _decide_unsure_marks(evidence: Evidence) -> Decision:
    """Among numbers, the text 1.234 would be answered as a number and 1,234 left out of sums. So neither is stored."""
    survey = evidence.survey
    decision = _unread_numbers(survey)
    outcome = "the column's text is kept as sent"
    if survey.count(*_EITHER) and "number" in (decision.kind, evidence.known.type) and not evidence.nested:
        decision.readers |= dict.fromkeys(_EITHER, keep_stored)
        outcome = "the likes of it are not loaded and the stored values are kept. Other text is kept as sent"
    hint = 'Set decimal = "." or decimal = "," for the feed.'
    decision.doubts.append(((*_POINTS, *_COMMAS), f"may have a decimal mark or a thousands mark, so {outcome}. {hint}"))
    return decision


def _may_be_day_numbers(evidence: Evidence) -> bool:
    """Excel saves a date that has lost its format as a count of days, such as 45322."""
    _, example = evidence.survey.first(*_VOTES["number"])
    return evidence.known.type == "date" or bool(_DATE_NAME.search(evidence.name) and _DAY_NUMBER.fullmatch(example))


def _unread_numbers(survey: Survey, **details: Any) -> Decision:
    if survey.notations["number"] * 2 > survey.notations.total() - survey.count(*_NO_VOTE):
        return Decision("number", **details)
    return Decision("text", {"number": as_text}, **details)


def _decimal_mark(evidence: Evidence) -> str | None:
    survey = evidence.survey
    points, commas = survey.notations["point"], survey.notations["comma"]
    if points or commas:
        return None if points and commas else "." if points else ","
    if not survey.count(*_EITHER):
        return "."
    # These may be the field's own unread texts in an export, whose other columns say nothing of their origin.
    may_be_stored = evidence.known.type == "text" and survey.count(*NUMERALS) <= evidence.known.kinds.get("text", 0)
    return None if may_be_stored and evidence.known.texts else evidence.habits.decimal_mark


def _is_dotted(survey: Survey) -> bool:
    """Whether 1.2 stands among the likes of 1.2.3, too many of them to be slips."""
    return survey.notations["dotted"] * 10 > survey.count(*NUMERALS)


def _is_respelled(survey: Survey, mark: str) -> bool:
    unusual = survey.count("spaced", "triplets", *_COMMAS) + survey.amounts.total()
    return unusual > 0 or mark == "," or any(counted < written for _, counted, written in survey.paddings)


def _twins(evidence: Evidence, mark: str, notations: list[Notation]) -> str | None:
    """Two texts of the column that differ only in zeros after the decimal mark, as 1.1 and 1.10 do."""
    places = {(counted, written) if used == mark else (0, 0) for used, counted, written in evidence.survey.paddings}
    if evidence.survey.notations["number"]:
        places |= {(counted, counted) for counted, _ in places}
    if len(places) == len({counted for counted, _ in places}):
        return None
    seen: dict[float, tuple[int, str]] = {}
    for value in evidence.values():
        native = type(value) in (int, float)
        if native or (type(value) is str and notation_of(value) in notations):
            text, used = (as_text(value), ".") if native else (value, mark)
            found, counted, written = padding_of(text)
            zeros = written - counted if found == used else 0
            other_zeros, other = seen.setdefault(read_number(used, text), (zeros, text))
            if other_zeros != zeros:
                return f"{other} and {text}"
            if len(seen) > _COMPARED_NUMBERS:
                break  # So many different values are amounts, and not the numbers of versions or chapters.
    return None


def _decide_dates(evidence: Evidence) -> Decision:
    survey = evidence.survey
    is_plain = survey.readings["date"] + survey.notations["date"] == survey.count(*_VOTES["date"])
    if not is_plain and "date" not in evidence.known.kinds and _outvoted(evidence, "date"):
        return Decision("text")
    day_first, month_first = (lambda text: read_date(text)[0]), (lambda text: read_date(text)[1])
    decision = Decision("date", {"one date": day_first, "day first": day_first, "month first": month_first})
    decision.readers |= dict.fromkeys(_UNSURE_DATES, Doubtful)
    if evidence.declared:
        decision.readers["zoned"] = lambda text: read_zoned(text) or text
    if not evidence.nested:
        decision.readers["no such date"] = keep_stored
        decision.doubts += [(("no such date",), _NO_SUCH_DATE)] if survey.notations["no such date"] else []
    if order := date_order(survey, evidence.habits):
        decision.readers["either first"] = decision.readers[order]
    elif survey.notations["either first"]:
        hint = _format_hint(evidence, survey.first("either first")[1], "%Y")
        decision.doubts.append((("either first",), f"may have the day or the month first. {_KEPT_DATES} {hint}"))
    if survey.notations["short year"]:
        hint = _format_hint(evidence, survey.first("short year")[1], "%y")
        decision.doubts.append((("short year",), f"is a date with a two-digit year. {_KEPT_DATES} {hint}"))
    if (
        shown_date_orders(survey)
        and survey.notations["date"]
        and not survey.notations["either first"]
        and _may_be_swapped(evidence)
    ):
        decision.doubts.append((("date",), _SWAPPED))
    return decision


def _format_hint(evidence: Evidence, example: str, year: str) -> str:
    mark = next(character for character in example if not character.isdigit())
    if example.partition(mark)[2][:1].isalpha():
        return f"Set {evidence.setting(f'date:%d{mark}%b{mark}{year}')}."
    return f'Set {evidence.setting(f"date:%d{mark}%m{mark}{year}")}, or "date:%m{mark}%d{mark}{year}".'


def _may_be_swapped(evidence: Evidence) -> bool:
    """Excel in another country converts the dates that it can, the wrong way round, and leaves the rest as text."""
    return all(value.day <= 12 for value in evidence.values() if type(value) is datetime)


_DECIDERS: dict[Kind, Callable[[Evidence], Decision]] = {
    "text": _decide_text,
    "boolean": _decide_truths,
    "number": _decide_numbers,
    "date": _decide_dates,
}
_KEPT_DATES = "Such values are kept as text, and never overwrite a stored date."
_NO_SUCH_DATE = "is a date that does not exist. Such values are not loaded, and the stored ones are kept."
_SWAPPED = (
    "may have had its day and month swapped by Excel: no date cell of the column has a day past 12,"
    " and the other dates are text. It is kept as sent."
)
