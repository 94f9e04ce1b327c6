"""A delivery on its way through the stages: what it is read and merged by, and what has been found so far."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from msgspec import UNSET
from msgspec.structs import replace

from chalicelib.core.answers.receipts import ListedIssue
from chalicelib.core.catalog import Fields, field_at, path_to, sum_fields
from chalicelib.core.config import Feed
from chalicelib.core.model import Issue
from chalicelib.core.names import fold
from chalicelib.core.requests import Intent
from chalicelib.flows.services import Services
from chalicelib.merge.batches import Merging
from chalicelib.merge.diff import needing_exactness
from chalicelib.merge.ranking import Ranking
from chalicelib.merge.scope import Scope
from chalicelib.readers.inference.date_keys import components_of
from chalicelib.readers.naming import FieldSettings
from chalicelib.store.delivery import Summary
from chalicelib.store.mongo.contents.catalogs import CollectionState
from chalicelib.store.mongo.contents.records import Records

SHOWN_ISSUES = 100
_ISSUE_RUN = 1000
_ISSUE_CHARACTERS = 2000

KeepIssues = Callable[[int, list[ListedIssue]], None]
"""Takes a run of issues, after the number of those before it."""


@dataclass
class Draft:
    services: Services
    records: Records
    feed: Feed
    intent: Intent
    name: str
    before: CollectionState
    ranking: Ranking
    number: int = 0
    """The delivery's; 0 in a dry run."""
    keep_issues: KeepIssues | None = None
    summary: Summary = field(default_factory=Summary)
    scope: Scope | None = None
    """Known once all is read, for a delivery that withdraws what it leaves out."""
    total: int | None = None
    """How many records there are, where that is known before the end."""
    _unkept_issues: list[ListedIssue] = field(default_factory=list)

    @cached_property
    def known(self) -> Fields:
        """The collection's fields, with those that have been read."""
        return self.as_sent(self.before.fields, self.summary.fields)

    def as_sent(self, *fields: Fields) -> Fields:
        """Their sum, as the feed's files have the ID: without its prefix, and without those of other feeds."""
        total = sum_fields(*fields)
        if self.feed.id_prefix and (path := path_to(self.id_names[0], total)):
            field_at(total, path).drop_prefix(self.feed.id_prefix)
        return total

    def take_id(self, names: tuple[str, ...]) -> None:
        """Before anything is read."""
        self.feed = replace(self.feed, id=names)
        self.known = self.as_sent(self.before.fields, self.summary.fields)

    @property
    def is_dry_run(self) -> bool:
        return not self.number

    @property
    def first_feed(self) -> str:
        return self.before.first_feed or self.feed.name

    @property
    def id_names(self) -> list[str]:
        return [self.feed.renamed(name) for name in self.feed.id]

    @property
    def error(self) -> str | None:
        errors = self.summary.errors
        more = self.summary.set_aside - len(errors)
        return " ".join([*errors, *([f"{more:,} more members were set aside."] if more else [])]) or None

    def id_components(self, record_id: str) -> list[str]:
        """Without the feed's prefix."""
        return components_of(record_id.removeprefix(self.feed.id_prefix), len(self.feed.id) > 1)

    def keeps_as_typed(self, name: str) -> bool:
        """Whether this part of the ID has the type "text", so that no date in it is respelled."""
        return self._types.get(fold(name)) == "text"

    @cached_property
    def _types(self) -> Mapping[str, str]:
        return FieldSettings(self.feed).types

    def merging(self) -> Merging:
        ranks = self.ranking.among([*self.before.feeds, self.feed.name]).for_fields(self.known)
        return Merging(self.feed.name, self.number, self.first_feed, ranks, needing_exactness(self.known))

    def note(self, issue: ListedIssue, shown: bool = True) -> None:
        """One that is not `shown` is only in the full list."""
        if shown and len(self.summary.issues) < SHOWN_ISSUES:
            self.summary.issues.append(issue)
        self.summary.issue_count += 1
        self._unkept_issues.append(issue)
        if len(self._unkept_issues) == _ISSUE_RUN:
            self.flush_issues()

    def note_issue(self, issue: Issue, member: str | None) -> None:
        message, value = issue.message[:_ISSUE_CHARACTERS], issue.value and issue.value[:_ISSUE_CHARACTERS]
        place = issue.sheet, issue.row or None, issue.column, member or UNSET
        self.note(ListedIssue(message, *place, issue.kind, issue.id, value), shown=not issue.counted)

    def flush_issues(self) -> None:
        if self._unkept_issues and self.keep_issues:
            self.keep_issues(self.summary.issue_count - len(self._unkept_issues), self._unkept_issues)
        self._unkept_issues = []
