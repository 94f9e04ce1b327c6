"""How to read a column that is mostly numbers: its decimal mark, its unit, and whether they are numbers at all."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import partial
from typing import Any

from chalicelib.core.amounts import PERCENT, is_one_currency
from chalicelib.core.values import as_text
from chalicelib.readers.inference.evidence import (
    CODES,
    NO_VOTE,
    VOTES,
    Decision,
    Evidence,
    is_outvoted,
    keep_stored,
)
from chalicelib.readers.inference.survey import Survey
from chalicelib.readers.inference.text_values import NUMERALS, Notation, notation_of, padding_of, read_number

_POINTS: tuple[Notation, ...] = ("point", "point or thousands")
_COMMAS: tuple[Notation, ...] = ("comma", "comma or thousands")
_EITHER: tuple[Notation, ...] = ("point or thousands", "comma or thousands")
_DATE_NAME = re.compile(
    r"(?i:(?<![a-z])(?:date|released|start|end|updated|created|modified|expires|дата)(?![a-z]))|Date"
)
_DAY_NUMBER = re.compile(r"[1-5]\d{4}(?:\.\d+)?")
_COMPARED_NUMBERS = 200_000
_PERCENT = "5% is stored as 0.05, and 5 as 5."


def shown_decimal_mark(survey: Survey) -> set[str]:
    """The marks that are certain to be decimal ones, if the column is one of numbers."""
    survey = survey.with_amounts_as_numbers({unit for unit, _ in survey.amounts})
    if survey.count(*NUMERALS) <= survey.notations["word"] or survey.count("dotted", *CODES):
        return set()
    return {mark for mark, count in ((".", survey.count("point")), (",", survey.count("comma"))) if count}


def readable_units(evidence: Evidence) -> frozenset[str]:
    """The units whose amounts are numbers here. A field has one, or else its numbers could not be compared."""
    survey = evidence.survey
    sent = {unit for unit, _ in survey.amounts}
    if evidence.declared and not evidence.ruled:
        return frozenset(sent)
    own = [evidence.currency] if evidence.currency else []
    units = {unit for unit in sent - {""} if is_one_currency([*own, unit])}
    if units and not is_one_currency([*own, *units]):
        units = units & {_usual_unit(survey)} if evidence.ruled else set()
    # With no other numbers beside it, (1) is more likely a label than minus one.
    labels = survey.amounts.keys() == {("", "integer")} and not survey.count(*VOTES["number"])
    return frozenset(units if labels and evidence.known.type != "number" else units | (sent & {""}))


def _usual_unit(survey: Survey) -> str:
    """That of most amounts, or else the first."""
    counts: Counter[str] = Counter()
    for kind in sorted(survey.amounts, key=survey.amount_examples.__getitem__):
        counts[kind[0]] += survey.amounts[kind] if kind[0] else 0
    return counts.most_common(1)[0][0]


def decide_numbers(evidence: Evidence) -> Decision:
    survey = evidence.survey
    mark = evidence.decimal or _decimal_mark(evidence)
    if mark is None:
        return _decide_unsure_marks(evidence)
    notations = _numerals_with(mark)
    decision = Decision("number", dict.fromkeys(notations, partial(read_number, mark)), mark=mark)
    decision.doubts += _unit_doubts(evidence, mark)
    if evidence.declared:
        decision.readers["code"] = partial(read_number, ".")
        return decision
    if evidence.known.type == "number" and not evidence.known.codes and not survey.count("code", "long"):
        decision.readers["long integer"] = int
    elif survey.count(*NUMERALS) and _has_codes(evidence):
        return _unread_numbers(survey)
    if survey.count(*NUMERALS) and (unread := _unless_identifiers(evidence, mark, notations)):
        return unread
    if survey.count(*VOTES["number"]) and _may_be_day_numbers(evidence):
        message = (
            "is a number, but the field seems to hold dates. It is kept as sent: ask for cells formatted as dates."
        )
        decision.doubts.append((VOTES["number"], message))
    return decision


def _has_codes(evidence: Evidence) -> bool:
    """Codes that came to a field as strays among its numbers do not turn those into text when both are sent again."""
    known = evidence.known
    if known.codes and known.type == "number" and evidence.survey.count(*NUMERALS) <= known.votes["number"]:
        return False
    return evidence.coded or known.codes > 0


def _unless_identifiers(evidence: Evidence, mark: str, notations: list[Notation]) -> Decision | None:
    """The decision to keep digits as text, if they look like versions, telephone numbers or titles."""
    survey = evidence.survey
    if not survey.amounts:
        if is_dotted(survey) or survey.notations["triplets"] == survey.count(*VOTES["number"]):
            return _unread_numbers(survey, coded=is_dotted(survey))
        if twins := _twins(evidence, mark, notations):
            message = f"is kept as text, as are the column's other numbers: {twins} would become equal."
            hint = f"Set {evidence.setting('number')} if they are."
            return _unread_numbers(survey, doubts=[(NUMERALS, f"{message} {hint}")], coded=True)
    return _unread_numbers(survey) if _is_respelled(survey, mark) and is_outvoted(evidence, "number") else None


def _unit_doubts(evidence: Evidence, mark: str) -> Iterator[tuple[tuple[Notation, ...], str]]:
    survey = evidence.survey
    units = {unit for unit, _ in survey.amounts} - {""}
    mixed = units | {evidence.currency} if evidence.currency else units
    if survey.notations["amount"] and evidence.ruled and units:
        own = evidence.currency or _usual_unit(survey)
        if others := " and ".join(sorted(units - readable_units(evidence))):
            yield ("amount",), f"is not in {own}, as the field's numbers are. Amounts in {others} are invalid here."
    elif survey.notations["amount"] and evidence.currency:
        yield ("amount",), f"is not in {evidence.currency}, as the field's numbers are. Such values are kept as text."
    elif evidence.declared and not evidence.ruled and units and not is_one_currency(mixed):
        yield NUMERALS, f"and the other values lose their units, though the field mixes {' and '.join(sorted(mixed))}."
    elif units == {PERCENT} and survey.count(*VOTES["number"]) > survey.amounts.total():
        yield VOTES["number"], f"is among both percentages and plain numbers. {_PERCENT}"
    elif units == {PERCENT} and evidence.known.type == "number" and not evidence.known.percentages:
        yield VOTES["number"], f"is a percentage, but the field's stored numbers came without a % sign. {_PERCENT}"
    elif not units and evidence.known.percentages and _are_mostly_above_one(evidence, mark):
        yield VOTES["number"], f"has no % sign, as the field's stored numbers had. {_PERCENT}"


def _are_mostly_above_one(evidence: Evidence, mark: str) -> bool:
    """Smaller numbers are what a workbook or an export has for percentages."""
    numbers = (read_number(mark, one) if _is_numeral(one, mark) else one for one in evidence.values())
    above = Counter(abs(one) > 1 for one in numbers if type(one) in (int, float))
    return above[True] > above[False]


def _is_numeral(value: Any, mark: str) -> bool:
    return type(value) is str and notation_of(value) in _numerals_with(mark)


def _numerals_with(mark: str) -> list[Notation]:
    return [one for one in NUMERALS if one != ("comma" if mark == "." else "point")]


def _decide_unsure_marks(evidence: Evidence) -> Decision:
    """Among numbers, the text 1.234 would be answered as a number and 1,234 left out of sums. So neither is stored."""
    survey = evidence.survey
    if evidence.ruled:
        marks: dict[Notation, str] = {"integer": ".", "code": ".", "point": ".", "comma": ","}
        return Decision("number", {one: partial(read_number, mark) for one, mark in marks.items()}, mark="")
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
    _, example = evidence.survey.first(*VOTES["number"])
    return evidence.known.type == "date" or bool(_DATE_NAME.search(evidence.name) and _DAY_NUMBER.fullmatch(example))


def _unread_numbers(survey: Survey, **details: Any) -> Decision:
    if survey.notations["number"] * 2 > survey.notations.total() - survey.count(*NO_VOTE):
        return Decision("number", **details)
    return Decision("text", {"number": as_text}, **details)


def _decimal_mark(evidence: Evidence) -> str | None:
    survey = evidence.survey
    points, commas = survey.notations["point"], survey.notations["comma"]
    if points and commas:
        return None
    if points or commas:
        return "." if points else ","
    if not survey.count(*_EITHER):
        return "."
    # These may be the field's own unread texts in an export, whose other columns say nothing of their origin.
    known = evidence.known
    may_be_stored = known.type == "text" and survey.count(*NUMERALS) <= known.kinds.get("text", 0)
    return None if may_be_stored and known.texts and not known.has_only_placeholders else evidence.habits.decimal_mark


def is_dotted(survey: Survey) -> bool:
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
