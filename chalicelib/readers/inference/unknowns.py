"""The likes of `N/A` in text that is never given a type, as XML's is not."""

from collections import Counter

from chalicelib.core.catalog import Field
from chalicelib.core.values import PLACEHOLDER, spell_values
from chalicelib.readers.inference.text_values import may_be_a_word, notation_of

_NO_DATE = "0000-00-00"


def unknowns_among_values(joined: str, readings: dict[str, int], known: Field | None) -> set[str]:
    """Those that are blanks, since these texts and the stored ones are mostly numbers or dates, or nothing else."""
    if not (readings.keys() & {"placeholder", "word"} or ("date" in readings and _NO_DATE in joined)):
        return set()
    together = Counter(readings) + known.readings if known else readings
    among_values = spell_values(together)
    if not among_values and together.keys() != {"placeholder"}:
        return set()
    found = {one[1:] for one in PLACEHOLDER.findall(joined)} | {
        one for one in (_NO_DATE, f"{_NO_DATE} 00:00:00") if f"\0{one}\0" in joined
    }
    return {one for one in found if notation_of(one) == "unknown" and (among_values or not may_be_a_word(one))}
