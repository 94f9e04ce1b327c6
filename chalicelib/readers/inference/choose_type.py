"""A column's type, chosen from all its cells and from the catalog."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from chalicelib.core.model import Doubtful
from chalicelib.core.values import Kind, as_text, spell_values
from chalicelib.readers.inference.choose_dates import KEPT_DATES, UNSURE_DATES, decide_dates
from chalicelib.readers.inference.choose_numbers import decide_numbers, is_dotted, readable_units
from chalicelib.readers.inference.dates import read_time
from chalicelib.readers.inference.evidence import (
    CODES,
    NO_VOTE,
    VOTES,
    Decision,
    Evidence,
    blank,
    is_outvoted,
    keep_stored,
)
from chalicelib.readers.inference.survey import NATIVE, Survey
from chalicelib.readers.inference.text_values import Notation, may_be_a_word, notation_of

_FEW_WORDS = 3
_TWO_READINGS: tuple[Notation, ...] = ("point or thousands", "comma or thousands", *UNSURE_DATES)


def choose_type(evidence: Evidence) -> Decision:
    if _fits_untyped_field(evidence):
        is_among_values = spell_values(evidence.known.readings) and not evidence.nested
        return Decision("text", {"unknown": blank} if is_among_values else {})
    units = readable_units(evidence)
    evidence = replace(evidence, survey=evidence.survey.with_amounts_as_numbers(units))
    survey, known = evidence.survey, evidence.known
    decision = _DECIDERS[evidence.declared or _vote(evidence)](evidence)
    decision.units = units
    decision.coded |= not evidence.declared and any(one not in decision.readers for one in _found(survey, CODES))
    if decision.kind != "text" or _is_text_only_for_its_spelling(evidence) or _says_nothing_yet(evidence):
        decision.readers["unknown"] = blank
    if decision.kind != "date":
        decision.readers |= dict.fromkeys((*UNSURE_DATES, "no such date"), Doubtful)
        if survey.count(*UNSURE_DATES) and "date" in known.kinds:
            hint = f"Set {evidence.setting('date:FORMAT')}."
            decision.doubts.append((UNSURE_DATES, f"may be a date. {KEPT_DATES} {hint}"))
    if survey.notations["rounded"]:
        outcome = "It is kept as text"
        if known.kinds and not evidence.nested:
            decision.readers["rounded"], outcome = keep_stored, "The stored value is kept"
        message = f"looks like a long number that Excel has rounded. {outcome}: ask for the column formatted as text."
        decision.doubts.append((("rounded",), message))
    if not decision.doubts and (strays := _strays_in_field(evidence, decision.kind)):
        hint = f" Set {evidence.setting('boolean')} to read the likes of 1 and Yes." * (known.type == "boolean")
        decision.doubts.append((strays, f"is not a {known.type}, as the field's values are, but is stored.{hint}"))
    return decision


def _strays_in_field(evidence: Evidence, kind: Kind) -> tuple[Notation, ...]:
    """A column that is all of another type has no strays of its own. One that outvotes its field changes the type."""
    survey, known = evidence.survey, evidence.known
    if evidence.declared or known.type not in VOTES or known.type == kind:
        return ()
    notations = VOTES.get(kind, ("word", "time", *CODES))
    return notations if 0 < survey.count(*notations) <= known.votes[known.type] else ()


def _is_text_only_for_its_spelling(evidence: Evidence) -> bool:
    """Whether its texts stand for numbers, dates or times, among which "N/A" is no value either."""
    survey, known = evidence.survey, evidence.known
    is_typed = known.type in VOTES and any(known.votes.values()) and not evidence.declared
    unread = survey.count("zoned", "time") + (0 if evidence.declared else survey.count(*_TWO_READINGS))
    return unread > survey.notations["word"] or (is_typed and not survey.notations["word"])


def _says_nothing_yet(evidence: Evidence) -> bool:
    """Whether it and its field have only the likes of "N/A", which would stay among the numbers of later files."""
    survey = evidence.survey
    if evidence.declared or evidence.nested or evidence.known.words or not survey.notations["unknown"]:
        return False
    if survey.count(*NO_VOTE) < survey.notations.total():
        return False
    texts = {value for value in evidence.values() if type(value) is str}
    return not any(notation_of(text) == "unknown" and may_be_a_word(text) for text in texts)


def _found(survey: Survey, notations: tuple[Notation, ...]) -> list[Notation]:
    return [one for one in notations if survey.notations[one]]


def _fits_untyped_field(evidence: Evidence) -> bool:
    """Whether the field holds text that was never typed, such as XML's, and the column is no more than that again."""
    survey, known = evidence.survey, evidence.known
    is_untyped = known.verbatim and known.type in ("text", "object") and not known.has_only_placeholders
    if evidence.declared or not is_untyped or survey.count(*NATIVE.values()):
        return False
    values = survey.notations.total() - survey.count("word", *NO_VOTE)
    plain = sum(survey.readings[reading] for reading in ("number", "date", "zoned"))
    stored = known.kinds.get("text", 0) + known.elements.get("text", 0)
    has_other_texts = known.texts.keys() - {"number", "date", "zoned", "duration", "placeholder"}
    return values <= stored and (values <= plain or bool(has_other_texts))


def _vote(evidence: Evidence) -> Kind:
    """Placeholders such as TBD have no vote. The catalog has one only where the column would otherwise be text."""
    survey, known = evidence.survey, evidence.known
    votes = {kind: survey.count(*notations) for kind, notations in VOTES.items()}
    # What only a field of numbers or dates would take for one of its own.
    if known.type == "number":
        votes["number"] += survey.count("long integer") + survey.count("amount") * bool(evidence.currency)
    elif known.type == "date":
        votes["date"] += survey.notations["no such date"]
    texts = survey.notations.total() - survey.count(*NO_VOTE) - sum(votes.values())
    best = max(votes, key=votes.__getitem__)
    # Answers spell the numbers in a field of words as text, so its export may well seem to be mostly numbers.
    if known.type == "text" and texts and best in known.kinds and survey.notations.total() <= sum(known.kinds.values()):
        return "text"
    if votes[best] > texts or (best == "date" and votes[best] == texts > 0):
        return best
    if not (votes[best] or known.type in votes):
        return "text"
    # A word that is repeated, as "On request" is among prices, has one vote.
    if (different := _different_words(evidence)) is not None:
        texts -= survey.notations["word"] - different
        if votes[best] and _different(evidence, VOTES[best], texts) + (best == "date") > texts:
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


def _decide_text(evidence: Evidence) -> Decision:
    survey = evidence.survey
    decision = Decision("text", {"number": as_text}, coded=is_dotted(survey))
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
    if evidence.survey.notations["truth"] and is_outvoted(evidence, "boolean"):
        return Decision("text")
    return Decision("boolean", {"truth": _is_true})


def _is_true(text: str) -> bool:
    return text.lower() == "true"


_DECIDERS: dict[Kind, Callable[[Evidence], Decision]] = {
    "text": _decide_text,
    "boolean": _decide_truths,
    "number": decide_numbers,
    "date": decide_dates,
}
