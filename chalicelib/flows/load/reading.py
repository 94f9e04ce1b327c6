"""A delivery's file as a numbered run of batches, with a place from which that run can be taken up again."""

from collections.abc import Callable, Iterator
from copy import copy
from dataclasses import dataclass, field
from pathlib import Path

from chalicelib.core.catalog import Fields, add_fields, pack, path_to, sum_fields, unpack
from chalicelib.core.config import Feed
from chalicelib.core.errors import BadFile
from chalicelib.core.limits import BATCH_BYTES, BATCH_RECORDS
from chalicelib.core.model import Batch, Part
from chalicelib.merge.changes import rules_for
from chalicelib.merge.recency import check_orderable, recency_path
from chalicelib.readers.files import read_file
from chalicelib.store.mongo.catalogs import CatalogState
from chalicelib.store.mongo.database import Document
from chalicelib.store.mongo.plan import Piece

SHOWN_ISSUES = 100
_SHOWN_SHEETS = 50
_SHOWN_ERRORS = 20
_ISSUE_RUN = 1000
_ISSUE_CHARACTERS = 2000

KeepIssues = Callable[[int, list[Document]], None]
"""Takes a run of issues, after the number of those before it."""


@dataclass
class Summary:
    """What the parts read so far add up to."""

    parts: int = 0
    batches: int = 0
    read: int = 0
    skipped: int = 0
    rejected: int = 0
    issue_count: int = 0
    issues: list[Document] = field(default_factory=list)
    sheets: list[Document] = field(default_factory=list)
    broken: int = 0
    errors: list[str] = field(default_factory=list)
    merged: bool = False
    id_keys: list[str | None] = field(default_factory=list)
    """The fields that held the records' IDs; None stands for a composite or nested one."""

    @property
    def error(self) -> str | None:
        more = self.broken - len(self.errors)
        return " ".join([*self.errors, *([f"{more:,} more members were set aside."] if more else [])]) or None


class Reading:
    """The numbering depends only on the file, the feed and the catalog, so a recovery meets the same batches."""

    def __init__(
        self, feed: Feed, before: CatalogState, keep_issues: KeepIssues, place: Document | None = None
    ) -> None:
        self.feed, self.before, self.place, self._keep_issues = feed, before, place, keep_issues
        self.summary = Summary(**_copied(place["summary"])) if place else Summary()
        self.sent: Fields = unpack(place["sent"]) if place else {}
        self.known = sum_fields(before.fields, self.sent)
        self.total: int | None = None
        """How many records there are, where that is known before the end."""
        self._waiting: list[Piece] = []
        self._ids: set[str] = set()
        self._size = 0
        self._issues: list[Document] = []

    def batches(self, path: Path, name: str) -> Iterator[tuple[int, list[Piece]]]:
        """Small members of an archive share a batch, so that they share its round trips."""
        summary = self.summary
        merged = self.before.merges > 0 or summary.merged
        for part in read_file(path, name, self.feed, self.known, merged=merged, start=summary.parts):
            self._take_in(part)
            rules = rules_for(self.known, part.replaces, recency_path(self.feed, self.known))
            first = summary.batches
            for batch in part.batches:
                if not self._fits(batch):
                    yield self._flush()
                self._hold(Piece(batch, part.member, rules, part.fields))
                if self._fuller_than(0.9):
                    yield self._flush()
            if self._waiting and (summary.batches > first or self._fuller_than(0.25)):
                yield self._flush()
            if not self._waiting and part.member is not None:
                self._mark_place()
        if self._waiting:
            yield self._flush()
        if summary.broken == summary.parts > 0:
            raise BadFile(summary.error or "")
        self._mark_place()

    def state(self, fields: Fields) -> CatalogState:
        """The collection's state, given its fields, once what has been read is stored."""
        id_keys = {*self.summary.id_keys, *([self.before.id_key] if self._had_records else [])}
        return CatalogState(
            fields, id_keys.pop() if len(id_keys) == 1 else None, self.before.merges + self.summary.merged
        )

    @property
    def _had_records(self) -> bool:
        return any(one.kinds for one in self.before.fields.values())

    def _take_in(self, part: Part) -> None:
        summary = self.summary
        summary.parts += 1
        summary.read += part.read
        summary.skipped += part.skipped
        summary.rejected += part.rejected
        member = {"member": part.member} if part.member else {}
        for sheet in part.sheets[: _SHOWN_SHEETS - len(summary.sheets)]:
            report = {"name": sheet.name, "header_row": sheet.header_row, "rows": sheet.rows, "ignored": sheet.ignored}
            summary.sheets.append({**member, **report, "columns": list(map(list, sheet.columns.items()))})
        add_fields(self.sent, part.fields)
        self.total = None if part.member else part.read - part.skipped - part.rejected
        if part.error:
            summary.broken += 1
            named = part.error if (part.member or "") in part.error else f"{part.member}: {part.error}"
            summary.errors = [*summary.errors, named][:_SHOWN_ERRORS]
            self._note({**member, "sheet": None, "row": None, "column": None, "message": part.error})
        for one in part.issues:
            message = one.message[:_ISSUE_CHARACTERS]
            self._note({**member, "sheet": one.sheet, "row": one.row, "column": one.column, "message": message})

    def _note(self, issue: Document) -> None:
        if self.summary.issue_count < SHOWN_ISSUES:
            self.summary.issues.append(issue)
        self.summary.issue_count += 1
        self._issues.append(issue)
        if len(self._issues) == _ISSUE_RUN:
            self._flush_issues()

    def _flush_issues(self) -> None:
        if self._issues:
            self._keep_issues(self.summary.issue_count - len(self._issues), self._issues)
            self._issues = []

    def _fits(self, batch: Batch) -> bool:
        room = len(self._ids) + len(batch.ids) <= BATCH_RECORDS and self._size + batch.size <= BATCH_BYTES
        return not self._waiting or (room and self._ids.isdisjoint(batch.ids))

    def _fuller_than(self, share: float) -> bool:
        return len(self._ids) > BATCH_RECORDS * share or self._size > BATCH_BYTES * share

    def _hold(self, piece: Piece) -> None:
        batch = piece.batch
        if not batch.ids:
            return
        if piece.rules.newer_by:
            check_orderable(self.feed, batch.records, piece.rules.newer_by)
        self._waiting.append(piece)
        self._ids.update(batch.ids)
        self._size += batch.size
        self.summary.merged |= not piece.rules.replaces
        key, *deeper = path_to(self.feed.id[0], piece.fields) or ("",)
        plain = len(self.feed.id) == 1 and not deeper and [one.get(key) for one in batch.records] == batch.ids
        if (found := key if plain else None) not in self.summary.id_keys:
            self.summary.id_keys.append(found)

    def _flush(self) -> tuple[int, list[Piece]]:
        pieces, self._waiting, self._ids, self._size = self._waiting, [], set(), 0
        self.summary.batches += 1
        return self.summary.batches - 1, pieces

    def _mark_place(self) -> None:
        self._flush_issues()
        self.place = {"summary": _copied(vars(self.summary)), "sent": pack(self.sent)}


def _copied(summary: Document) -> Document:
    """Its lists only ever grow, so their items can be shared."""
    return {name: copy(value) for name, value in summary.items()}
