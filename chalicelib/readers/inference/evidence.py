"""What the type of a column is chosen from, and what the choice consists of."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from chalicelib.core.amounts import is_one_currency
from chalicelib.core.catalog import Field
from chalicelib.core.model import Marker
from chalicelib.core.values import Kind
from chalicelib.readers.inference.dates import DateOrder
from chalicelib.readers.inference.survey import ORDERED_DATES, Survey
from chalicelib.readers.inference.text_values import NUMERALS, Notation

CODES: tuple[Notation, ...] = ("code", "long", "long integer")
NO_VOTE: tuple[Notation, ...] = ("placeholder", "unknown")
VOTES: dict[Kind, tuple[Notation, ...]] = {
    "date": ("date", "one date", "short year", *ORDERED_DATES),
    "number": ("number", "rounded", *NUMERALS),
    "boolean": ("boolean", "truth"),
}
_TOO_FEW = 5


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
    ruled: bool = False
    """Whether a rule will refuse each value that is not read as the declared type."""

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
    rejection: str = ""
    """Why a row is rejected, to follow the text for which a reader of an ID gives a Marker."""
    units: frozenset[str] = frozenset()
    """Amounts in these units are read as their digits are."""

    @property
    def reader_names(self) -> list[tuple[Notation, object]]:
        """The same for two decisions only if their readers do the same."""
        return sorted((notation, _described(reader)) for notation, reader in self.readers.items())


def _described(reader: Callable[[Any], Any]) -> object:
    """A lambda is like no other, since its name does not tell what it does."""
    if isinstance(reader, partial):
        return _described(reader.func), reader.args, reader.keywords
    return os.urandom(8) if reader.__name__ == "<lambda>" else reader.__name__


def keep_stored(_text: str) -> Marker:
    return Marker.KEEP


def reject_row(_text: str) -> Marker:
    """For a part of an ID."""
    return Marker.KEEP


def blank(_text: str) -> str:
    return ""


def is_outvoted(evidence: Evidence, kind: Kind) -> bool:
    """Whether a few cells stand against a field that is known to hold words, as the title "2.0" does."""
    known = evidence.known
    words = min(known.votes["text"], known.words) if known.texts else known.votes["text"]
    few = evidence.survey.count(*VOTES[kind]) < min(_TOO_FEW, words)
    in_its_currency = evidence.currency and any(
        is_one_currency([evidence.currency, unit]) for unit, _ in evidence.survey.amounts
    )
    return few and not (evidence.declared or in_its_currency) and known.type == "text"
