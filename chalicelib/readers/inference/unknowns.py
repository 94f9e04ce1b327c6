"""The likes of `N/A` in text that is never given a type, as XML's is not."""

from collections import Counter
from dataclasses import dataclass

from chalicelib.core.catalog import Field
from chalicelib.core.values import PLACEHOLDER, spell_values
from chalicelib.readers.inference.consulting import consult
from chalicelib.readers.inference.text_values import may_be_a_word, notation_of

_NO_DATE = "0000-00-00"


@dataclass(frozen=True, slots=True)
class Unknowns:
    """Those that were found among some texts, and what all of those texts read as."""

    found: set[str]
    readings: dict[str, int]
    known: Field


def unknowns_among_values(joined: str, readings: dict[str, int], field: Field, known: Field | None) -> set[str]:
    """Those that are blanks, since these texts and the stored ones are mostly numbers or dates, or nothing else."""
    if not (readings.keys() & {"placeholder", "word"} or ("date" in readings and _NO_DATE in joined)):
        return set()
    candidates = {one[1:] for one in PLACEHOLDER.findall(joined)}
    if _NO_DATE in joined:
        candidates.update(one for one in (_NO_DATE, f"{_NO_DATE} 00:00:00") if f"\0{one}\0" in joined)
    found = {one for one in candidates if notation_of(one) == "unknown"}
    return consult(field, choose_blanks, Unknowns(found, readings, known or Field(field.name))) if found else found


def choose_blanks(unknowns: Unknowns) -> set[str]:
    together = Counter(unknowns.readings) + unknowns.known.readings
    if spell_values(together):
        return unknowns.found
    return {one for one in unknowns.found if together.keys() == {"placeholder"} and not may_be_a_word(one)}
