"""What a delivery withdraws: by its delete rows, and by what a snapshot leaves out. Both wait for its end."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

from msgspec import UNSET
from msgspec.structs import replace

from chalicelib.core.answers.receipts import ListedIssue
from chalicelib.core.catalog import KeyPath, value_at
from chalicelib.core.errors import BadFile
from chalicelib.core.model import LooseGroup, Record, Rows
from chalicelib.core.names import fold
from chalicelib.core.requests import Withdraw
from chalicelib.core.values import as_text
from chalicelib.flows.load.draft import Draft
from chalicelib.flows.rules.claims_ahead import ClaimsAhead
from chalicelib.merge.batches import Batch, Role, Section
from chalicelib.merge.claims import said_by
from chalicelib.merge.delete_rows import delete_row_test
from chalicelib.merge.recency import is_earlier, recency_of
from chalicelib.merge.scope import Scope, group_of, pack_groups
from chalicelib.merge.stored import claims_of
from chalicelib.readers.assemble.rejected_groups import loose_group
from chalicelib.store.mongo.contents.record_sizes import in_batches

_SheetPlace = tuple[int, int]
"""Its member's place in the delivery, and its own in that."""


class _Row(NamedTuple):
    place: tuple[_SheetPlace, int]
    """Its sheet's place, and its number."""
    group: int
    version: str
    """The text of its `newer_by`."""


def can_withdraw(draft: Draft) -> bool:
    return _has_scope(draft) or bool(draft.feed.delete_when)


def _has_scope(draft: Draft) -> bool:
    return draft.feed.mode == "snapshot" or bool(draft.feed.replace_by) or isinstance(draft.intent.request, Withdraw)


class Withdrawals:
    """Is shown each section, and then gives the batches that withdraw."""

    def __init__(self, draft: Draft, ahead: ClaimsAhead) -> None:
        self._draft, self._feed, self._ahead = draft, draft.feed, ahead
        self._members: dict[str | None, int] = {}
        self._sheets: dict[_SheetPlace, tuple[str | None, str | None]] = {}
        self._named: dict[str, _Row | None] = {}
        self._deletes: dict[str, _Row] = {}
        self._delete_rows = 0
        self._group_values: dict[int, tuple[Any, ...]] = {}

    def split(self, section: Section) -> list[Section]:
        """Delete rows are set apart to wait. A row that follows one for its ID keeps nothing of the earlier claim."""
        is_delete_row, rows = delete_row_test(self._feed, section.fields), section.rows
        if not (is_delete_row or self._deletes):
            return [section]
        places: dict[Role, list[int]] = defaultdict(list)
        for at, (record_id, row) in enumerate(zip(rows.ids, rows.records, strict=True)):
            afresh = record_id in self._deletes or record_id in rows.restarted
            if is_delete_row and is_delete_row(row):
                places["wait"].append(at)
            else:
                places["replace" if afresh else section.role].append(at)
        return [section._replace(rows=rows.only(some), role=role) for role, some in places.items()]

    def observe(self, section: Section) -> None:
        rows = section.rows
        if section.role == "wait":
            self._delete_rows += len(rows.ids)
            self._deletes.update(zip(rows.ids, self._described(section), strict=True))
            return
        if self._feed.replace_by:
            self._named.update(zip(rows.ids, self._described(section), strict=True))
            return
        if _has_scope(self._draft):
            self._named.update(dict.fromkeys(rows.ids))
        for record_id in self._deletes.keys() & rows.ids if self._deletes else ():
            del self._deletes[record_id]

    def close(self) -> Iterator[Batch]:
        """Settle the draft's scope, and give the delete rows that are for single records."""
        draft, summary = self._draft, self._draft.summary
        self._check_columns()
        if can_withdraw(draft) and (summary.cut_off or summary.set_aside):
            cause = "a member was set aside" if summary.set_aside else "the file seems to be cut off"
            draft.note(ListedIssue(f"Nothing was withdrawn, since {cause}.", kind="file"))
            summary.skipped += self._delete_rows
            return
        if summary.excerpt and self._feed.replace_by and self._delete_rows:
            # The rows that followed them in the whole file are not here.
            message = "Delete rows are skipped in a workbook of issues. Send them in a whole file."
            draft.note(ListedIssue(message, kind="file"))
            summary.skipped += self._delete_rows
        if _has_scope(draft) and not summary.excerpt:
            draft.scope = self._scope()
        if not self._feed.replace_by:
            summary.skipped += self._delete_rows - len(self._deletes)
            yield from self._single_deletes()

    def omitted(self) -> Iterator[Batch]:
        """The feed's stored claims that the draft's scope withdraws."""
        draft, scope = self._draft, self._draft.scope
        if scope is None:
            return
        ids, emptied, newer = set(scope.overruled), set(), set()
        for record_id, said in self._claims(scope):
            if scope.withdraws(record_id, said, record_id in self._named or record_id in self._single):
                ids.add(record_id)
                emptied.add(group_of(said, scope.paths))
            elif scope.deleted and scope.spares_as_newer(said):
                newer.add(group_of(said, scope.paths))
        if self._feed.replace_by:
            emptied |= {row.group for one in scope.overruled if (row := self._named[one])}
            updated, skipped = (len(self._last_deletes.keys() & groups) for groups in (emptied, newer - emptied))
            draft.summary.updated += updated
            self._point_out_missed_deletes(emptied | newer | {row.group for row in self._named.values() if row})
            draft.summary.skipped += skipped
            draft.summary.unchanged += self._delete_rows - updated - skipped
        for some in self._in_batches(sorted(ids)):
            yield [Section(Rows(some, [0] * len(some), [{}] * len(some)), "omit")]

    @property
    def _single(self) -> dict[str, _Row]:
        return {} if self._feed.replace_by else self._deletes

    @cached_property
    def _last_deletes(self) -> dict[int, _Row]:
        rows = sorted(self._deletes.values()) if self._feed.replace_by else []
        return {row.group: row for row in rows}

    def _point_out_missed_deletes(self, met: set[int]) -> None:
        """What the sender meant to end may be stored in another spelling. Nor does a blank stand for every value."""
        if self._feed.name not in self._draft.before.feeds:
            return
        for row in (row for row in self._last_deletes.values() if row.group not in met):
            member, sheet = self._sheets[row.place[0]]
            message = f"This delete row withdraws nothing: the feed has no record with {self._told(row.group)}."
            self._draft.note(ListedIssue(message, sheet, row.place[1], member=member or UNSET, kind="row"))

    def _scope(self) -> Scope:
        spared = frozenset(self._draft.summary.rejected_ids)
        if not self._feed.replace_by:
            return Scope([], pack_groups([group_of({}, [])]), spared=spared)
        overruled, groups = set(), set()
        for record_id, row in self._named.items():
            delete = self._last_deletes.get(row.group) if row else None
            if row and delete and delete.place > row.place and not _is_older(delete, row):
                overruled.add(record_id)
            elif row:
                groups.add(row.group)
        deleted = {group: row.version for group, row in self._last_deletes.items() if group not in groups}
        scope = Scope(self._paths(), b"", deleted, self._newer_by(), spared, frozenset(overruled))
        groups -= self._incomplete(groups - self._last_deletes.keys(), scope)
        return replace(scope, groups=pack_groups(groups))

    def _incomplete(self, groups: set[int], scope: Scope) -> set[int]:
        """The groups with a rejected row whose ID is unusable or new. It may stand for any of their stored records."""
        draft, prefix = self._draft, self._feed.id_prefix
        if not draft.summary.rejected_groups:
            return set()
        rejected = [(one and prefix + one.removeprefix(prefix), group) for one, group in draft.summary.rejected_groups]
        claimed = self._ahead.claimed(draft, sorted({one for one, _ in rejected if one}))
        by_places: dict[tuple[int, ...], set[LooseGroup]] = defaultdict(set)
        for rejected_id, group in rejected:
            if any(group) and rejected_id not in claimed and rejected_id not in self._named:
                places = tuple(at for at, text in enumerate(group) if text)
                by_places[places].add(_known_part(group, places, prefix))
        incomplete = set()
        for one in groups if by_places else ():
            group = loose_group(self._group_values[one])
            if any(_known_part(group, places, prefix) in some for places, some in by_places.items()):
                incomplete.add(one)
        # Today's claims do not tell a replayed file whether it would have withdrawn any.
        told = incomplete & self._with_unnamed(scope) if incomplete and not self._ahead.turn else incomplete
        for one in sorted(told):
            message = f"Nothing is withdrawn for {self._told(one)}, since a rejected row may stand for a stored record."
            draft.note(ListedIssue(message, kind="file"))
        return incomplete

    def _with_unnamed(self, scope: Scope) -> set[int]:
        """The groups with a claim that no row names."""
        unnamed = (said for one, said in self._claims(scope) if one not in self._named and one not in scope.spared)
        return {group_of(said, scope.paths) for said in unnamed}

    def _told(self, group: int) -> str:
        pairs = zip(self._feed.replace_by, self._group_values[group], strict=True)
        return ", ".join(f"a blank {name}" if one is None else f'{name} "{as_text(one)[:60]}"' for name, one in pairs)

    def _single_deletes(self) -> Iterator[Batch]:
        newer_by = self._newer_by()
        by_sheet: dict[_SheetPlace, list[str]] = defaultdict(list)
        for record_id, row in self._deletes.items():
            by_sheet[row.place[0]].append(record_id)
        for place, (member, sheet) in self._sheets.items():
            for ids in self._in_batches(by_sheet[place]):
                rows = [self._deletes[one] for one in ids]
                numbers, versions = [row.place[1] for row in rows], [_holding(newer_by, row.version) for row in rows]
                yield [Section(Rows(ids, numbers, versions, sheet), "withdraw", member, newer_by)]

    def _in_batches(self, ids: list[str]) -> Iterator[list[str]]:
        return in_batches(self._draft.services.database, self._feed.collection, ids)

    def _claims(self, scope: Scope) -> Iterator[tuple[str, Record]]:
        """The feed's claims, as far as the scope needs their values."""
        draft, feed = self._draft, self._feed.name
        if feed not in draft.before.feeds:
            return
        if feed != draft.before.first_feed and not draft.is_dry_run:
            draft.records.index_feeds()
        keys = [path[0] for path in (*scope.paths, scope.newer_by) if path]
        for record_id, current in draft.records.claimed(feed, draft.before.first_feed, keys):
            yield record_id, said_by(claims_of(current, draft.first_feed), feed)

    def _described(self, section: Section) -> Iterator[_Row]:
        sheet = self._members.setdefault(section.member, len(self._members)), section.rows.sheet_place
        self._sheets[sheet] = section.member, section.rows.sheet
        paths, newer_by = self._paths(), self._newer_by()
        for number, row in zip(section.rows.numbers, section.rows.records, strict=True):
            version = value_at(row, newer_by) if newer_by else None
            if (group := group_of(row, paths)) not in self._group_values:
                self._group_values[group] = tuple(value_at(row, path) for path in paths)
            yield _Row((sheet, number), group, "" if version is None else as_text(version))

    def _check_columns(self) -> None:
        feed, summary = self._feed, self._draft.summary
        for name in feed.replace_by if summary.read else ():
            if not (name in feed.optional or feed.path_to(name, summary.fields)):
                raise BadFile(
                    f'{self._draft.name} has no "{name}", which replace_by names.', "Mend the one or the other."
                )
        for name in feed.delete_when if summary.read else ():
            if not feed.path_to(name, self._draft.known):
                self._draft.note(
                    ListedIssue(f'No record has "{name}", so delete_when finds no row.', column=name, kind="field")
                )

    def _paths(self) -> list[KeyPath]:
        return [self._feed.path_to(name, self._draft.known) for name in self._feed.replace_by]

    def _newer_by(self) -> KeyPath:
        return self._feed.path_to(self._feed.newer_by, self._draft.known)


def _known_part(group: LooseGroup, places: tuple[int, ...], id_prefix: str) -> LooseGroup:
    return tuple((group[at] or "").removeprefix(fold(id_prefix)) for at in places)


def _is_older(row: _Row, other: _Row) -> bool:
    return is_earlier(recency_of(row.version), recency_of(other.version))


def _holding(path: KeyPath, value: str) -> Record:
    return {path[0]: _holding(path[1:], value) if path[1:] else value} if path else {}
