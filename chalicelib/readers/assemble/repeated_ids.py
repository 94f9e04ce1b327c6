"""Rows of one file that have the same ID, folded into one record."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from chalicelib.core import limits
from chalicelib.core.catalog import value_at
from chalicelib.core.model import Issue, Marker, Record, Rows
from chalicelib.core.names import name_of
from chalicelib.core.values import as_text, cell_text
from chalicelib.merge.claims import row_effect
from chalicelib.merge.recency import is_older, recency
from chalicelib.readers.assemble.chunks import Chunk, FirstPass
from chalicelib.readers.assemble.group_by_id import RowsById
from chalicelib.readers.assemble.seen_ids import BUCKETS

_WAITING_BYTES = 96 * limits.MB
# Estimates of the memory that a waiting record takes: its values as objects, each field's place, and the rest.
_UNPACKED_FACTOR, _BYTES_A_FIELD, _BYTES_A_RECORD = 3, 100, 700
_MOST_FILLED_FIELDS = 100
_FIELDS_NAMED = 5
"""In one issue."""
_SheetRow = tuple[str | None, int]


@dataclass(slots=True)
class _Folded:
    left: int
    """How many of its rows are still to come."""
    record: Record = field(default_factory=dict)
    places: dict[str, _SheetRow] = field(default_factory=dict)
    """The row that gave each value."""
    last: _SheetRow = (None, 0)
    size: int = 0
    restarted: bool = False


class RepeatedIds:
    """A record waits in memory from its first row to its last.

    Where too many could be waiting at once, the rows are first grouped by ID, and folded a bucket at a time.
    """

    def __init__(
        self,
        first: FirstPass,
        width: int,
        replaces: bool,
        newer_by: tuple[str, ...],
        is_delete_row: Callable[[Record], bool] | None,
    ) -> None:
        """`width` is how many fields a record may have."""
        self._first, self._replaces, self._newer_by = first, replaces, newer_by
        self._is_delete_row = is_delete_row
        self._marked = first.marked or any(column.marked for column in first.columns)
        ids, rows = first.seen_ids.count_repeats()
        self.skipped = rows - ids
        values = _UNPACKED_FACTOR * first.size // max(first.seen_ids.count, 1)
        each = values + _BYTES_A_FIELD * min(width, _MOST_FILLED_FIELDS) + _BYTES_A_RECORD
        self._rows_by_id = RowsById(first) if ids * each > _WAITING_BYTES else None

    def conflicts(self, judged: bool) -> Iterator[Issue]:
        """A record that is `judged` by rules once it is folded may yet be rejected."""
        outcome = "They load or are rejected as one, with this row's values." if judged else "This row wins."
        for chunk, waiting in self._chunks() if self.skipped else ():
            if not waiting.keys().isdisjoint(chunk.ids):
                for record_id, row, record in zip(chunk.ids, chunk.rows, chunk.records(), strict=True):
                    if folded := waiting.get(record_id):
                        place = chunk.sheet, row
                        if folded.record and (issue := self._conflict(record_id, folded, place, record, outcome)):
                            yield issue
                        self._fold(folded, place, record)
                        if not folded.left:
                            del waiting[record_id]

    def rows(self) -> Iterator[Rows]:
        for chunk, waiting in self._chunks():
            if waiting.keys().isdisjoint(chunk.ids):
                yield Rows(chunk.ids, chunk.rows, chunk.records(), chunk.sheet, chunk.size, self._marked)
            else:
                yield from _split(list(self._finished(chunk, waiting)), chunk.sheet, self._marked)

    def _chunks(self) -> Iterator[tuple[Chunk, dict[str, _Folded]]]:
        """Each chunk, with the repeated IDs that it may hold."""
        groups = self._rows_by_id.buckets() if self._rows_by_id else [(range(BUCKETS), self._first.chunks())]
        for buckets, chunks in groups:
            repeats = self._first.seen_ids.repeats(buckets)
            waiting = {record_id: _Folded(count) for record_id, count in repeats.items()}
            for chunk in chunks:
                yield chunk, waiting

    def _finished(self, chunk: Chunk, waiting: dict[str, _Folded]) -> Iterator[tuple[str, _Folded]]:
        """The records whose last row is in the chunk."""
        size = chunk.size // len(chunk.ids)
        for record_id, row, record in zip(chunk.ids, chunk.rows, chunk.records(), strict=True):
            if folded := waiting.get(record_id):
                self._fold(folded, (chunk.sheet, row), record)
                folded.size = max(folded.size, size)
                if not folded.left:
                    folded.last = chunk.sheet, row
                    yield record_id, waiting.pop(record_id)
            else:
                yield record_id, _Folded(0, record, {}, (chunk.sheet, row), size)

    def _fold(self, folded: _Folded, place: _SheetRow, sent: Record) -> None:
        folded.left -= 1
        if not self._is_older(sent, folded, place):
            if self._is_delete_row and self._is_delete_row(folded.record):
                folded.record, folded.places, folded.restarted = {}, {}, True
            given, dropped = self._effect(sent, folded, place)
            for key in dropped:
                del folded.record[key], folded.places[key]
            folded.record.update(given)
            folded.places.update(dict.fromkeys(given, place))
            folded.last = place

    def _conflict(self, record_id: str, folded: _Folded, place: _SheetRow, sent: Record, outcome: str) -> Issue | None:
        """What is lost when this row is folded in."""
        if self._is_older(sent, folded, place):
            message = f"The row is skipped: {_where(folded.last, place[0])} has the same ID, {record_id}, and is newer."
            return Issue(
                message,
                *place,
                name_of(self._newer_by[-1]),
                kind="older",
                id=record_id,
                value=_text(value_at(sent, self._newer_by)),
            )
        held, (given, dropped) = folded.record, self._effect(sent, folded, place)
        lost = [key for key, new in given.items() if held.get(key, new) != new and _differs(held[key], new)]
        if not (lost := lost + dropped):
            return None
        named, unnamed = lost[:_FIELDS_NAMED], lost[_FIELDS_NAMED:]
        names = ", ".join(map(name_of, named)) + (f" and {len(unnamed)} more" if unnamed else "")
        where = _where(folded.places[lost[0]], place[0])
        message = f"The ID {record_id} is also in {where}, which differs in {names}. {outcome}"
        return Issue(message, *place, name_of(lost[0]), kind="duplicate", id=record_id, value=_text(sent.get(lost[0])))

    def _effect(self, sent: Record, folded: _Folded, place: _SheetRow) -> tuple[Record, list[str]]:
        """A row that replaces leaves what other sheets gave."""
        given, dropped = row_effect(folded.record, sent, self._replaces, self._marked)
        return given, [key for key in dropped if folded.places[key][0] == place[0]]

    def _is_older(self, sent: Record, folded: _Folded, place: _SheetRow) -> bool:
        if not self._newer_by:
            return False
        # Another sheet that lacks the column adds to the record, and is no version of it.
        is_version = place[0] == folded.last[0] or recency(sent, self._newer_by) is not None
        return is_version and is_older(sent, folded.record, self._newer_by)


def _differs(held: Any, value: Any) -> bool:
    return held is not Marker.KEEP and as_text(held) != as_text(value)


def _text(value: Any) -> str | None:
    return None if value is None or isinstance(value, Marker) else cell_text(value)


def _where(place: _SheetRow, seen_from: str | None) -> str:
    sheet, row = place
    return f"row {row}" if sheet == seen_from else f'row {row} of sheet "{sheet}"'


def _split(finished: list[tuple[str, _Folded]], sheet: str | None, marked: bool) -> Iterator[Rows]:
    """Folded records may be larger than the rows of their chunk."""
    size = sum(folded.size for _, folded in finished)
    if size > limits.BATCH_BYTES and len(finished) > 1:
        yield from _split(finished[: len(finished) // 2], sheet, marked)
        yield from _split(finished[len(finished) // 2 :], sheet, marked)
    elif finished:
        ids, folds = map(list, zip(*finished, strict=True))
        earlier = {record_id: rows for record_id, folded in finished if (rows := _earlier(folded))}
        restarted = frozenset(record_id for record_id, folded in finished if folded.restarted)
        numbers, records = [one.last[1] for one in folds], [one.record for one in folds]
        yield Rows(ids, numbers, records, sheet, size, marked, earlier, restarted)


def _earlier(folded: _Folded) -> list[tuple[str | None, int, list[str]]]:
    keys: dict[_SheetRow, list[str]] = {}
    for key, place in folded.places.items():
        if place != folded.last:
            keys.setdefault(place, []).append(key)
    return [(*place, given) for place, given in keys.items()]
