"""What readers hand to the loader."""

import enum
from collections.abc import Iterable, MutableSequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

from chalicelib.core.catalog import Fields, KeyPath

Record = dict[str, Any]
"""Values (see values.py) by stored key (see names.py). A blank value has no key."""

Keys = tuple[str, ...]
"""Those that a row gives."""


class Marker(enum.Enum):
    """A top-level cell that is an instruction and not a value."""

    CLEAR = "clear"
    """Remove the stored value."""
    KEEP = "keep"
    """The cell is unreadable, as `#N/A` is: keep the stored value, also when the record is replaced."""


class Doubtful(str):
    """Top-level text that may be a date with two readings. It is stored as text, but never over a date."""

    __slots__ = ()


IssueKind = Literal[
    "type", "range", "values", "pattern", "format", "required", "check",  # a rule is broken
    "id", "row", "duplicate", "older", "unreadable", "ambiguous", "blank", "mixed", "hidden", "stale",
    "header", "field", "file",
    "other",  # in a receipt of format 1
]  # fmt: skip
"""docs/rules.md says what each means. Programs count by these, so they keep their names."""

RULE_KINDS = ("type", "range", "values", "pattern", "format", "required", "check")

LooseGroup = tuple[str | None, ...]
"""A row's values in `replace_by`, with None for each that is blank or cannot be read."""

RejectedGroup = tuple[str | None, LooseGroup]
"""A rejected row's ID, if it has a usable one, and its group."""

LeftOut = dict[tuple[str | None, int], list[KeyPath]]
"""By sheet and row, the nested paths whose values were invalid."""


@dataclass(frozen=True, slots=True)
class Issue:
    message: str
    sheet: str | None = None
    row: int | None = None
    column: str | None = None
    counted: bool = False
    """Whether an earlier issue speaks for this row too, as in "and 3 more". Only the full list needs to show it."""
    kind: IssueKind = field(kw_only=True)
    id: str | None = None
    value: str | None = None


@dataclass(frozen=True, slots=True)
class SheetReport:
    """How a sheet was read, or in `ignored` why it was not."""

    name: str | None
    header_row: int | None = None
    rows: int = 0
    columns: dict[str, str] = field(default_factory=dict)
    """The type settled for each field name."""
    ignored: str | None = None


EarlierRows = list[tuple[str | None, int, list[str]]]
"""Rows that were folded into a later one with their ID: the sheet and number of each, and the keys that it gave."""


@dataclass(frozen=True, slots=True)
class Rows:
    """Up to BATCH_RECORDS records and about BATCH_BYTES from one sheet. The loader may change the records."""

    ids: list[str]
    numbers: list[int]
    """The number that a person sees: the row of a sheet or text file, else the record's place, from 1."""
    records: MutableSequence[Record]
    sheet: str | None = None
    size: int = 0
    """Roughly how many bytes the records hold."""
    marked: bool = False
    """Whether a record may hold a Marker or a Doubtful."""
    earlier: dict[str, EarlierRows] = field(default_factory=dict)
    restarted: frozenset[str] = frozenset()
    """The IDs whose rows follow a delete row, and so keep nothing that their feed said before."""
    settled: list[Keys] | None = None
    """For rows that are known to change nothing, the keys of each. Their records hold only what settings look at."""
    sheet_place: int = 0
    """Among the sheets of its part. Settled rows come after all others, so the order of rows does not tell it."""

    def only(self, places: list[int]) -> "Rows":
        ids, size = [self.ids[at] for at in places], self.size * len(places) // max(len(self.ids), 1)
        numbers, records = [self.numbers[at] for at in places], [self.records[at] for at in places]
        earlier = {one: self.earlier[one] for one in ids if one in self.earlier}
        settled = self.settled and [self.settled[at] for at in places]
        return replace(self, ids=ids, numbers=numbers, records=records, size=size, earlier=earlier, settled=settled)


class Place(NamedTuple):
    """Where a part lies in its file."""

    number: int
    trail: int
    """A digest of the members' names up to its own. An inner archive counts as one part while it cannot be opened, so
    two readings of one file may number its members differently."""


@dataclass(frozen=True, slots=True)
class Part:
    """A file, or one member of an archive, that has been read to its end.

    No ID is in a part twice, and `read` is `skipped` + `unchanged` + `rejected` + the records in `rows`.
    `rows` and `issues` are each iterated once, before the next part is asked for, and raise no BadFile.
    """

    member: str | None = None
    fields: Fields = field(default_factory=dict)
    """Every field named, even with no value, and at least the kinds in `rows`. A Doubtful counts as text."""
    rows: Iterable[Rows] = ()
    read: int = 0
    skipped: int = 0
    unchanged: int = 0
    """Rows that are already known to change nothing, and so are not in `rows`."""
    rejected: int = 0
    rejected_ids: list[str] = field(default_factory=list)
    """The IDs of the rejected rows that have a usable one. Another row may have loaded under the same ID."""
    rejected_groups: list[RejectedGroup] = field(default_factory=list)
    left_out: LeftOut = field(default_factory=dict)
    cut_off: bool = False
    """Whether the file shows signs of ending early, so that the absence of a record means nothing."""
    excerpt: bool = False
    """Whether it holds only the rows of an earlier file that had issues."""
    issues: Iterable[Issue] = ()
    sheets: list[SheetReport] = field(default_factory=list)
    replaces: bool = False
    """Whether its records replace the stored ones, and are not merged into them."""
    typed_by_hand: bool = True
    """False for XML, whose names and values are a program's and are taken as they are."""
    error: str | None = None
    """Why this member of an archive was set aside. Such a part has no fields, batches or counts."""
    passed_over: bool = False
    """Whether this member is no data, as a README is not. It has only one entry in `sheets`, which says why."""
