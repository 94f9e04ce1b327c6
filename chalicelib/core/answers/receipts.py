"""Receipts: what a person or a program is told about a delivery."""

from typing import Any, Literal

from msgspec import UNSET, Struct, UnsetType

from chalicelib.core.model import IssueKind

Status = Literal["waiting", "loading", "loaded", "held", "failed", "rejected", "undone"]
DeliveryKind = Literal["file", "correction", "withdrawal", "replay", "ranking"]


class ListedIssue(Struct, frozen=True):
    """`row` is the number that Excel shows. `member` is there for a file inside an archive.

    `id` is that of the row's record, and `value` the cell as text.
    """

    message: str
    sheet: str | None = None
    row: int | None = None
    column: str | None = None
    member: str | UnsetType = UNSET
    kind: IssueKind = "other"
    id: str | None = None
    value: str | None = None


class ListedSheet(Struct, frozen=True):
    """How a sheet was read, with the type of each column; or in `ignored` why it was not."""

    name: str | None
    header_row: int | None
    rows: int
    ignored: str | None
    columns: dict[str, str]
    member: str | UnsetType = UNSET


class Example(Struct, frozen=True):
    id: str
    old: Any
    new: Any


class PathChange(Struct, frozen=True):
    """How many of the stored records change in one field, which may be a path such as `Details.Status`."""

    field: str
    records: int
    of: int
    summary: str
    examples: list[Example]


class Counts(Struct, kw_only=True):
    """`read` is the sum of the next five, which count rows."""

    read: int = 0
    inserted: int = 0
    updated: int = 0
    unchanged: int = 0
    skipped: int = 0
    rejected: int = 0
    overwritten: int = 0
    withdrawn: int = 0
    removed: int = 0
    outranked: int = 0
    issue_count: int = 0


class Outcome(Counts, kw_only=True):
    """What a delivery came to."""

    new_fields: list[str] = []
    removed_fields: list[str] = []
    holds: list[str] = []
    issues: list[ListedIssue] = []
    changes: list[PathChange] = []
    sheets: list[ListedSheet] = []
    withdrawn_ids: list[str] = []
    excerpt: bool = False
    """Whether its file held only the rows of an earlier one that had issues."""


class UndoOutcome(Struct, frozen=True):
    """What an undo did to the records that its delivery named or withdrew. A preview has no `time`."""

    restored: int
    removed: int
    kept: int
    refused: int
    removed_fields: list[str]
    changes: list[PathChange]
    time: str | UnsetType = UNSET


class BriefReceipt(Counts):
    """A receipt without its lists of issues, changes and sheets."""

    id: str | None
    feed: str
    collection: str
    file: str
    status: Status | Literal["preview"]
    kind: DeliveryKind = "file"
    error: str | None = None
    pending: Literal["undo", "reject"] | None = None
    received: str | None = None
    finished: str | None = None
    approved: bool = False
    retry_of: str | None = None
    retried_as: str | None = None
    author: str | None = None
    note: str | None = None
    undone: UndoOutcome | None = None
    new_fields: list[str] = []
    removed_fields: list[str] = []
    holds: list[str] = []


class Receipt(BriefReceipt):
    """The last three are in previews only. `digest` stands for the outcome, and an action can be `based_on` it."""

    issues: list[ListedIssue] = []
    changes: list[PathChange] = []
    sheets: list[ListedSheet] = []
    withdrawn_ids: list[str] = []
    would_hold: bool | UnsetType = UNSET
    newer_values: int | UnsetType = UNSET
    digest: str | UnsetType = UNSET


class Preview(Struct, frozen=True):
    """A dry run that was asked for over HTTP. Its `result` is there once it is done."""

    id: str
    action: str
    collection: str
    status: Literal["waiting", "running", "done", "failed"]
    error: str | None = None
    result: Receipt | None = None
