"""Who changed this record? Its stamp leads to its last change, and each change to the one before."""

from collections import defaultdict
from collections.abc import Iterator

from chalicelib.core.answers.provenance import ChangeAction, FieldChange, PartChange
from chalicelib.core.deadline import NEVER, Deadline
from chalicelib.core.errors import TooSlow
from chalicelib.core.model import Record
from chalicelib.core.names import CORRECTIONS, fold, name_of
from chalicelib.core.values import moment, shown
from chalicelib.flows.query.moments import whole_moment
from chalicelib.flows.review.record_ids import as_stored, no_record
from chalicelib.flows.services import Services
from chalicelib.merge.diff import Change, by_path, respelled
from chalicelib.merge.stored import Current
from chalicelib.store.delivery import Delivery
from chalicelib.store.mongo.arrivals import deliveries
from chalicelib.store.mongo.contents import journal
from chalicelib.store.mongo.contents.journal import Entry, turn_of
from chalicelib.store.mongo.contents.records import Records
from chalicelib.store.mongo.database import Database


def record_history(
    services: Services, collection: str, record_id: str, deadline: Deadline = NEVER
) -> list[FieldChange]:
    """One element for each change to a field, newest first, as far back as the journal goes."""
    database, record_id = whole_moment(services.database, [collection]).snapshot, as_stored(record_id)
    current = Records(database, collection).get(record_id)
    found: list[FieldChange] = []
    for entry, change, after in walk_back(database, collection, {record_id: current}):
        found += _field_changes(entry, change, after, deliveries.get_many(database, [entry.delivery])[entry.delivery])
        if deadline.passed:
            raise TooSlow("This record has more changes than one request can gather.", "Use `feeddock history`.")
    if not found and current.record is None:
        raise no_record(collection, record_id)
    return found


def read_record(services: Services, collection: str, record_id: str) -> Record:
    """The values that a record holds now."""
    database = whole_moment(services.database, [collection]).snapshot
    record = Records(database, collection).get(record_id := as_stored(record_id)).record
    if record is None:
        raise no_record(collection, record_id)
    return {name_of(key): shown(value) for key, value in record.items()}


def walk_back(
    database: Database, collection: str, stored: dict[str, Current]
) -> Iterator[tuple[Entry, Change, Current]]:
    """The changes to these records, newest first, each with what it left. Work that was rolled back is left out."""
    rolled_back: dict[str, int] = {}
    for entry, change, after in steps_back(database, collection, stored):
        if entry.action == "roll back":
            rolled_back[change.id] = turn_of(entry.stamp)
        if rolled_back.get(change.id) != turn_of(entry.stamp):
            yield entry, change, after


def steps_back(
    database: Database, collection: str, stored: dict[str, Current], stop: int = 1
) -> Iterator[tuple[Entry, Change, Current]]:
    """The same with the work that was rolled back, as far as the stamp `stop`."""
    waiting: dict[int, dict[str, Current]] = defaultdict(dict)
    for record_id, current in stored.items():
        waiting[current.stamp][record_id] = current
    while (stamp := max(waiting, default=0)) >= stop and (entry := journal.entry_at(database, collection, stamp)):
        reached = waiting.pop(stamp)
        for change in (change for change in entry.merged.all_changes() if change.id in reached):
            yield entry, change, reached[change.id]
            waiting[change.previous][change.id] = change.before(reached[change.id])


def _field_changes(entry: Entry, change: Change, after: Current, delivery: Delivery) -> Iterator[FieldChange]:
    old, new = change.old or {}, (after.record if change.old is None else change.new) or {}
    for key in sorted((key for key in new | old if not respelled(old.get(key), new.get(key))), key=fold):
        one, other = old.get(key), new.get(key)
        nested = isinstance(one, dict | list) and type(one) is type(other)
        parts = by_path(name_of(key), one, other) if nested else ()
        member, sheet, row = _place(entry, change.id, key)
        yield FieldChange(
            time=moment(entry.time),
            action=_action(entry, change, delivery),
            field=name_of(key),
            old=shown(one),
            new=shown(other),
            parts=[PartChange(path, shown(before), shown(now)) for path, before, now in parts],
            member=member,
            sheet=sheet,
            row=row,
            delivery=delivery.id,
            feed=delivery.feed,
            file=delivery.file,
            author=delivery.author,
            note=delivery.note,
        )


def _action(entry: Entry, change: Change, delivery: Delivery) -> ChangeAction:
    if entry.action in ("undo", "replay", "ranking"):
        return entry.action
    if delivery.feed == CORRECTIONS:
        return "correct"
    if change.old is None:
        return "insert"
    return "remove" if change.new is None else "update"


def _place(entry: Entry, record_id: str, key: str) -> tuple[str | None, str | None, int | None]:
    merged = entry.merged
    if entry.action != "load":
        return None, None, None
    at = merged.ids.index(record_id)
    origin = next(origin for origin, places in merged.runs() if at in places)
    earlier = [(sheet, row) for sheet, row, keys in merged.earlier.get(record_id, ()) if key in keys]
    sheet, row = earlier[-1] if earlier else (origin.sheet, merged.numbers[at])
    return origin.member, sheet, row or None
