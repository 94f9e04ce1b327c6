"""The counts and issues that reading a file gives besides its records."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from chalicelib.core import limits
from chalicelib.core.errors import BadFile
from chalicelib.core.model import Issue, RejectedGroup
from chalicelib.readers.assemble.compressed_list import CompressedList
from chalicelib.readers.assemble.rejected_groups import loose_group


@dataclass
class ReadNotes:
    """The counts and issues of one pass over a file."""

    rows: int = 0
    cells: int = 0
    rejected: int = 0
    rejected_ids: list[str] = field(default_factory=list)
    rejected_groups: list[RejectedGroup] = field(default_factory=list)
    cut_off: bool = False
    excerpt: bool = False
    issues: CompressedList[Issue] = field(default_factory=CompressedList)
    counted_issues: CompressedList[Issue] = field(default_factory=CompressedList)
    """One for each further row that an issue counts as "and 3 more"."""

    def count_rows(self, rows: int, cells: int = 0) -> None:
        """Count rows, empty ones too, against the limits."""
        self.rows += rows
        self.cells += cells
        if self.rows > limits.FILE_ROWS:
            raise BadFile(f"it has more than {limits.FILE_ROWS:,} rows.", "Split it into smaller files.")
        if self.cells > limits.FILE_CELLS:
            raise BadFile(f"it has more than {limits.FILE_CELLS:,} cells.", "Split it into smaller files.")

    def reject(self, issue: Issue, group: Sequence[Any] = ()) -> None:
        """`group` has the row's values in `replace_by`."""
        self.rejected += 1
        if group:
            self.rejected_groups.append((issue.id, loose_group(group)))
        if issue.id:
            self.rejected_ids.append(issue.id)
        self.issues.append(issue)
