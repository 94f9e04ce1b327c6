"""An excerpt: the rows of a file that have issues, in a workbook that a partner mends and sends again."""

from dataclasses import dataclass, field
from typing import Any

EXPLANATIONS = "Issues (feeddock)"
"""The name of its last column and of its last sheet. Either shows a load that the file is an excerpt."""

JSON_SHEET, XML_SHEET = "JSON (feeddock)", "XML (feeddock)"
"""The sheets whose rows stand for nested records."""


@dataclass(frozen=True, slots=True)
class ErrorCell:
    """Shown as #N/A, which loads as "keep the stored value"."""


@dataclass(slots=True)
class ExcerptRow:
    cells: dict[int, Any]
    """By place, without blanks."""
    explanation: str
    marks: dict[int, str] = field(default_factory=dict)
    """What is wrong with each bad cell."""
    surplus: list[Any] = field(default_factory=list)
    """The cells past the header of a row that was rejected for having them."""


@dataclass(slots=True)
class ExcerptSheet:
    name: str
    header: list[Any]
    above: list[list[Any]] = field(default_factory=list)
    rows: list[ExcerptRow] = field(default_factory=list)
