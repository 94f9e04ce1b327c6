"""The changes feed. The journal says which records to send, and each is sent as whole deliveries have now left it."""

from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

import msgspec

from chalicelib.core.catalog import Catalog, Fields, walk
from chalicelib.core.deadline import NEVER, Deadline
from chalicelib.core.errors import BadRequest
from chalicelib.core.model import Record
from chalicelib.core.names import document_id
from chalicelib.flows.changes.cursors import Cursor, JournalPosition, check_cursor, cursor_text, read_cursor
from chalicelib.flows.query.moments import whole_moment
from chalicelib.flows.query.past import catalog_before
from chalicelib.flows.review.history import steps_back
from chalicelib.flows.services import Services
from chalicelib.merge.diff import Change
from chalicelib.output.formats import FORMATS
from chalicelib.output.shapes import shaper
from chalicelib.output.spelling import to_text
from chalicelib.store.mongo.answers import listing, snapshots
from chalicelib.store.mongo.arrivals import deliveries
from chalicelib.store.mongo.contents import journal
from chalicelib.store.mongo.contents.catalogs import read_catalog
from chalicelib.store.mongo.contents.journal import stamp_of, turn_of
from chalicelib.store.mongo.contents.records import Records
from chalicelib.store.mongo.database import Database

_PAGE_BYTES = 2_500_000
"""With this much, a page fits Lambda's response even if most of it must be escaped."""
_AT_ONCE = 500


class ChangedRecord(msgspec.Struct):
    """`record` is null if it has been removed."""

    id: str
    record: dict[str, Any] | None


class Changes(msgspec.Struct):
    """Ask again with `next` as `after`: at once while there is `more`, and otherwise when you like."""

    changes: list[ChangedRecord]
    next: str
    more: bool


class _Due(NamedTuple):
    """A record to send, and the follower's place once it is sent."""

    key: Any
    """Its `_id`. None only moves the place on."""
    place: JournalPosition


def read_changes(services: Services, collection: str, after: str, size: int, deadline: Deadline = NEVER) -> Changes:
    cursor = read_cursor(after, collection) if after else None
    with snapshots.unless_gone():
        return _Reader(whole_moment(services.database, [collection]).snapshot, collection).page(cursor, size, deadline)
    return _Reader(services.database, collection).page(cursor, size, deadline)


class _Reader:
    """It needs no snapshot: what a delivery under way has written is taken back through the journal."""

    def __init__(self, database: Database, collection: str) -> None:
        self._database, self._collection, self._prefix = database, collection, document_id(collection, "")
        # In this order, a turn that ends between the two reads is taken whole.
        latest, running = journal.last_mark(database, collection), deliveries.running(database, collection)
        self._seen = journal.last_mark(
            database, collection, stamp_of(running.turn if running else turn_of(latest.stamp) + 1)
        )
        self._stop = self._seen.stamp + 1
        catalog = read_catalog(database, collection)
        if catalog is None and not running and listing.keys_after(database, collection, [], 1, None):
            raise BadRequest(f'Another program fills "{collection}", so feeddock does not know its changes.')
        self._fields = (catalog_before(database, collection, self._stop) or catalog or Catalog(collection, {})).fields
        self._shape = shaper(self._fields, managed=True)

    def page(self, cursor: Cursor | None, size: int, deadline: Deadline) -> Changes:
        rebuilt, place = deliveries.last_rebuilt(self._database), self._start(cursor)
        changes: dict[str, ChangedRecord] = {}
        used, more = 0, False
        for due, change, cost in self._with_records(self._due(place, size), min(size + 1, _AT_ONCE)):
            if change and change.id not in changes:
                if more := len(changes) == size or (bool(changes) and used + cost > _PAGE_BYTES):
                    break
                changes[change.id], used = change, used + cost
            place = due.place
            if more := deadline.passed:
                break
        if cursor:
            check_cursor(self._database, cursor)  # last, since the journal may expire meanwhile
        onward = Cursor(self._collection, rebuilt, *self._seen, place if more else JournalPosition(self._stop))
        return Changes(list(changes.values()), cursor_text(onward), more)

    def _start(self, cursor: Cursor | None) -> JournalPosition:
        """When a field changes its type, answers spell even the unchanged records anew, so all are sent again."""
        if cursor is None:
            return JournalPosition(self._stop, listed=[])
        if cursor.seen_stamp != self._seen.stamp:
            earlier = catalog_before(self._database, self._collection, cursor.seen_stamp + 1)
            then, now = _types(earlier.fields if earlier else {}), _types(self._fields)
            if any(then[path] != now[path] for path in then.keys() & now.keys()):
                return msgspec.structs.replace(cursor.place, listed=[])
        return cursor.place

    def _due(self, place: JournalPosition, size: int) -> Iterator[_Due]:
        after, most = place.listed, min(size + 1, _AT_ONCE)
        while after is not None:
            keys = listing.keys_after(self._database, self._collection, after, most, self._stop)
            yield from (_Due(key, JournalPosition(place.stamp, place.offset, [key])) for key in keys)
            after = keys[-1:] if len(keys) == most else None
        for entry, refused in journal.lasting_entries(self._database, self._collection, place.stamp, self._stop):
            changes = entry.merged.all_changes()
            for at in range(place.offset if entry.stamp == place.stamp else 0, len(changes)):
                if _shows(changes[at]) and (refused is None or changes[at].id in refused):
                    yield _Due(self._prefix + changes[at].id, JournalPosition(entry.stamp, at + 1))
            yield _Due(None, JournalPosition(entry.stamp + 1))

    def _with_records(self, due: Iterator[_Due], most: int) -> Iterator[tuple[_Due, ChangedRecord | None, int]]:
        """With the bytes that each takes. A listing tells of no removal: the record may be one that is yet to come."""
        while some := list(islice(due, most)):
            spelled = self._spelled(self._records([one.key for one in some if one.key is not None]))
            for one in some:
                record_id = self._id_of(one.key)
                line = spelled.get(record_id)
                if one.key is None or (line is None and one.place.listed):
                    yield one, None, 0
                else:
                    record: Any = line and msgspec.Raw(line)
                    yield one, ChangedRecord(record_id, record), len(line or "") + len(record_id)

    def _records(self, keys: list[Any]) -> dict[str, Record]:
        database, collection = self._database, self._collection
        ids = [self._id_of(key) for key in keys if self._is_loaded(key)]
        stored = Records(database, collection).fetch(ids) if ids else {}
        # With no snapshot, one that is being removed or brought back can slip between the two places that keep it.
        if missed := [record_id for record_id in ids if record_id not in stored]:
            stored |= Records(database, collection).fetch(missed)
        for _, change, after in steps_back(database, collection, dict(stored), self._stop):
            stored[change.id] = change.before(after)
        others = listing.documents_with(database, collection, [key for key in keys if not self._is_loaded(key)])
        records = {record_id: one.record for record_id, one in stored.items() if one.record is not None}
        return {self._id_of(document.pop("_id")): document for document in others} | records

    def _spelled(self, records: dict[str, Record]) -> dict[str, bytes]:
        """Each as the JSON that an answer gives."""
        lines, rows = FORMATS["jsonl"].lines, list(records.values())
        assert lines
        self._shape(rows)
        return dict(zip(records, lines.rows(self._fields, rows).splitlines(), strict=True)) if rows else {}

    def _is_loaded(self, key: Any) -> bool:
        return isinstance(key, str) and key.startswith(self._prefix)

    def _id_of(self, key: Any) -> str:
        return to_text(key).removeprefix(self._prefix)


def _shows(change: Change) -> bool:
    """False if only the record's claims change."""
    return (change.old is None) != (change.new is None) or bool(change.old or change.new)


def _types(fields: Fields) -> dict[tuple[str, ...], tuple[str, bool]]:
    return {path: (one.type, bool(one.repeats)) for path, one in walk(fields) if one.kinds or one.elements}
