"""What `feeddock report` and the API say of a feed over a period. Each docstring is shown in /openapi.json."""

from msgspec import Struct

from chalicelib.core.model import IssueKind


class Volume(Struct, kw_only=True):
    """`files` counts all that arrived. Rows and issues are those of the files that are loaded or held."""

    files: int = 0
    failed: int = 0
    held: int = 0
    rows: int = 0
    rejected: int = 0
    issue_count: int = 0


class Day(Volume, kw_only=True):
    """One day in UTC."""

    date: str


class Lateness(Struct, kw_only=True):
    """In seconds. A file is late if the silence before it was longer than `expect_every`."""

    expect_every: float | None
    last_received: str | None
    late: bool
    late_files: int
    longest_gap: float | None


class CommonIssue(Struct):
    """`example` is the message of the latest such issue."""

    kind: IssueKind
    column: str | None
    count: int
    example: str


class FieldFill(Struct):
    """In how many of the records that it now claims a feed gives a field, and their share from 0 to 1."""

    name: str
    records: int
    share: float


class FeedReport(Volume, kw_only=True):
    """A feed since a time. `records` and `fields` are as they stand now."""

    feed: str
    since: str
    lateness: Lateness
    issues: list[CommonIssue]
    records: int
    fields: list[FieldFill]
    days: list[Day]
