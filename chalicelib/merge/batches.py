"""Merging a batch of rows with what is stored under their IDs. Nothing is read or written here."""

from bisect import bisect_right
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Literal, NamedTuple

from chalicelib.core.catalog import Fields, KeyPath
from chalicelib.core.model import EarlierRows, Keys, Marker, Record, Rows
from chalicelib.core.names import CORRECTIONS
from chalicelib.core.values import keys_unlike
from chalicelib.merge.claims import (
    DELETED,
    GIVING,
    Mode,
    Sender,
    claims_after,
    has_markers,
    plain_values,
    row_effect,
    said_by,
)
from chalicelib.merge.diff import Change, change_to, differing, reads_the_same
from chalicelib.merge.ranking import Ranks
from chalicelib.merge.recency import is_older
from chalicelib.merge.stored import NOTHING, Current, Packed, claims_of, sole_claim
from chalicelib.merge.tally import NewRow, Tally

_SAMPLED_NEW_ROWS = 100

Role = Mode | Literal["omit", "wait"]
"""Besides the modes: records that a snapshot leaves out, and delete rows that wait for the end of their file."""


class Section(NamedTuple):
    """Rows from one sheet that apply in one way."""

    rows: Rows
    role: Role
    member: str | None = None
    newer_by: KeyPath = ()
    fields: Fields = {}  # noqa: RUF012 (never changed)
    """At least the kinds of its values."""


Batch = list[Section]
"""What is merged, journaled and written at once. Apart from rows that wait, it has no ID twice."""


class Origin(NamedTuple):
    """Where the rows from `start` on came from, and how they were applied."""

    start: int
    member: str | None
    sheet: str | None
    role: Role
    newer_by: KeyPath


Sent = Keys | Record | None
"""What a row said: the keys that it gave, whose values its feed's claim then had; the row itself, where the claim
cannot tell; or None for a row that became a new record as it was."""


@dataclass(frozen=True, slots=True)
class Merging:
    """What all the rows of a batch share."""

    feed: str
    delivery: int
    first_feed: str
    ranks: Ranks
    exact: Collection[str] = ()


@dataclass
class Merged:
    """What a batch does. Of a row that becomes a new record only the ID is kept: its values are in the record."""

    ids: list[str] = field(default_factory=list)
    numbers: list[int] = field(default_factory=list)
    sent: list[Sent] = field(default_factory=list)
    origins: list[Origin] = field(default_factory=list)
    earlier: dict[str, EarlierRows] = field(default_factory=dict)
    sole: Packed = None
    """The claims of each new record."""
    changes: list[Change] = field(default_factory=list)
    tally: Tally = field(default_factory=Tally)
    settled: dict[str, Keys] = field(default_factory=dict)
    """The keys of each compared row that would change nothing if it came again. The journal does not keep them."""

    @property
    def inserted(self) -> list[str]:
        return [record_id for record_id, sent in zip(self.ids, self.sent, strict=True) if sent is None]

    @property
    def returned(self) -> list[str]:
        """The records that come to be by a change, as one does that was once removed."""
        return [change.id for change in self.changes if change.old is None and change.new is not None]

    def all_changes(self) -> list[Change]:
        """With those that insert a record, whose `new` is left empty."""
        return [*(Change(one, 0, None, {}, None, self.sole) for one in self.inserted), *self.changes]

    def runs(self) -> Iterator[tuple[Origin, range]]:
        """Each origin, with the places of its rows."""
        stops = [*(origin.start for origin in self.origins), len(self.ids)][1:]
        return ((origin, range(origin.start, stop)) for origin, stop in zip(self.origins, stops, strict=True))


def merged_of(changes: list[Change]) -> Merged:
    """Changes that no rows stand behind, such as an undo's."""
    merged = Merged(changes=changes)
    for change in changes:
        merged.tally.count_row(change)
    return merged


def ids_of(batch: Batch) -> set[str]:
    return {one for section in batch if section.role != "wait" for one in section.rows.ids}


def rows_by_id(batch: Batch) -> dict[str, Record]:
    """Those that must be compared with their records."""
    rows: dict[str, Record] = {}
    for section in batch:
        if section.role != "wait" and not section.rows.settled:
            rows.update(zip(section.rows.ids, section.rows.records, strict=True))
    return rows


def new_records(batch: Batch, merged: Merged) -> dict[str, Record]:
    """The records that `merged` inserts, which are the batch's own rows unless those have markers."""
    if None not in merged.sent:
        return {}
    rows, marked = rows_by_id(batch), any(section.rows.marked for section in batch)
    return {one: plain_values(rows[one]) if marked and has_markers(rows[one]) else rows[one] for one in merged.inserted}


def merge_batch(batch: Batch, stored: dict[str, Current], merging: Merging) -> Merged:
    merged = Merged(sole=sole_claim(merging.feed, merging.first_feed))
    for section in batch:
        if section.role != "wait":
            rows = section.rows
            merged.origins.append(Origin(len(merged.ids), section.member, rows.sheet, section.role, section.newer_by))
            merged.ids += rows.ids
            merged.numbers += rows.numbers
            merged.earlier |= rows.earlier
            mode: Mode = "withdraw" if section.role == "omit" else section.role
            sender = Sender(merging.feed, merging.delivery, mode, section.newer_by)
            if rows.settled:
                _count_settled(merged, rows.ids, rows.settled)
            else:
                _merge_section(merged, section, sender, stored, merging)
    if merged.tally.inserted:
        merged.tally.new_rows = list(_sample_of_new_rows(merged))
    return merged


def _sample_of_new_rows(merged: Merged) -> Iterator[NewRow]:
    returned = set(merged.returned)
    places = [at for at, sent in enumerate(merged.sent) if sent is None or merged.ids[at] in returned]
    for at in places[:: len(places) // _SAMPLED_NEW_ROWS + 1]:
        origin = merged.origins[bisect_right(merged.origins, at, key=attrgetter("start")) - 1]
        yield NewRow(merged.ids[at], merged.numbers[at], origin.sheet, origin.member)


def _count_settled(merged: Merged, ids: list[str], keys: list[Keys]) -> None:
    """As uncontested rows that equal their records."""
    merged.sent += keys
    merged.tally.met += len(ids)
    merged.tally.unchanged += len(ids)


def _merge_section(
    merged: Merged, section: Section, sender: Sender, stored: dict[str, Current], merging: Merging
) -> None:
    """The first two cases are the common ones, in which the record is its feed's claim and nothing needs ranking."""
    gives_records = sender.mode in GIVING and sender.feed != CORRECTIONS
    inserts, their_keys = [], []
    for record_id, row in zip(section.rows.ids, section.rows.records, strict=True):
        current, marked = stored.get(record_id, NOTHING), section.rows.marked and has_markers(row)
        if gives_records and current is NOTHING and not (marked and Marker.CLEAR in row.values()):
            inserts.append(record := plain_values(row) if marked else row)
            their_keys.append(keys := tuple(record))
            merged.sent.append(None)
            if not marked:
                merged.settled[record_id] = keys
        elif gives_records and not marked and _is_uncontested(current, row, merged.sole, sender):
            _merge_uncontested(merged, record_id, row, current, sender, merging)
        else:
            _merge_claims(merged, record_id, row, current, sender, merging, counts_as_row=section.role != "omit")
    merged.tally.count_inserts(inserts, their_keys, section.fields)


def _is_uncontested(current: Current, row: Record, sole: Packed, sender: Sender) -> bool:
    if current.record is None or current.claims != sole:
        return False
    return not (sender.newer_by and is_older(row, current.record, sender.newer_by))


def _merge_uncontested(
    merged: Merged, record_id: str, row: Record, current: Current, sender: Sender, merging: Merging
) -> None:
    record, change = current.record or {}, None
    if record is not row and (record != row or merging.exact):
        old, new = differing(record, *row_effect(record, row, sender.mode == "replace", marked=False), merging.exact)
        if old or new:
            merged.changes.append(change := Change(record_id, current.stamp, old, new, merged.sole, merged.sole))
    merged.sent.append(keys := tuple(row))
    merged.settled[record_id] = keys
    merged.tally.met += 1
    merged.tally.count_row(change)


def _merge_claims(
    merged: Merged, record_id: str, row: Record, current: Current, sender: Sender, merging: Merging, counts_as_row: bool
) -> None:
    tally, before = merged.tally, claims_of(current, merging.first_feed)
    after = claims_after(before, row, sender)
    in_claim = after is not None and sender.mode in GIVING and not has_markers(row)
    merged.sent.append(tuple(row) if in_claim else row)
    tally.met += current.record is not None
    if after is None:
        tally.skipped += 1
        return
    if change := change_to(record_id, current, after, merging.ranks, merging.first_feed):
        merged.changes.append(change)
    if sender.mode == "withdraw" and sender.feed != CORRECTIONS:
        if after is not before:
            tally.count_withdrawal(record_id)
        tally.updated += counts_as_row and after is not before
        tally.unchanged += counts_as_row and after is before
        if change:
            tally.count_values(change)
        return
    tally.count_row(change)
    if any(claim.feed != sender.feed for claim in after):
        record, own = (change.after(current, 0) if change else current).record or {}, said_by(after, sender.feed)
        lost = (key for key in keys_unlike(own, record) if key in row and key != DELETED)
        tally.outranked += sum(not reads_the_same(own[key], record.get(key)) for key in lost)
