"""Who changed this record? Its stamp leads to its last change, and each change to the one before."""

import unicodedata
from collections.abc import Iterator

from chalicelib.core.errors import NotFound, TooSlow
from chalicelib.core.model import NEVER, Deadline, Record
from chalicelib.core.names import fold, name_of
from chalicelib.core.values import moment, shown
from chalicelib.flows.services import Services
from chalicelib.merge.changes import changed, respelled
from chalicelib.store.mongo import deliveries, journal, records
from chalicelib.store.mongo.database import Database, Document
from chalicelib.store.mongo.deliveries import Delivery
from chalicelib.store.mongo.journal import Entry

_Event = tuple[int, int, list[Document]]
"""An entry's stamp, its delivery, and what it did to the record."""


def record_history(services: Services, collection: str, record_id: str, deadline: Deadline = NEVER) -> list[Document]:
    """One element for each change to a field, newest first, as far back as the journal goes."""
    database, record_id = services.database, _as_stored(record_id)
    # A record that an undo removed, and that perhaps came again, has a chain for each of its lives.
    lives: list[tuple[int, Record]] = [(stamp, {}) for stamp in records.removal_stamps(database, collection, record_id)]
    lives += records.fetch(database, collection, [record_id]).values()
    by_stamp = {}
    for event in (event for life in lives for event in _chain(database, collection, record_id, *life)):
        by_stamp[event[0]] = event
        if deadline.passed:
            raise TooSlow("This record has more changes than one request can gather.", "Use `feeddock history`.")
    events = [by_stamp[stamp] for stamp in sorted(by_stamp, reverse=True)]
    sources = deliveries.get_many(database, {number for _, number, _ in events})
    found = [
        {**change, **_source(sources[number])}
        for _, number, changes in events
        for change in changes
        if sources[number].status != "failed"  # its load and its rollback cancel out
    ]
    if not found and not any(record for _, record in lives):
        raise _no_record(collection, record_id)
    return found


def read_record(services: Services, collection: str, record_id: str) -> Document:
    """The values that a record holds now."""
    record_id = _as_stored(record_id)
    for _, record in records.fetch(services.database, collection, [record_id]).values():
        return {name_of(key): shown(value) for key, value in record.items()}
    raise _no_record(collection, record_id)


def _as_stored(record_id: str) -> str:
    return unicodedata.normalize("NFC", record_id.strip())


def _no_record(collection: str, record_id: str) -> NotFound:
    hint = "Give the ID as the partner wrote it; join the parts of a composite one with |."
    return NotFound(f'There is no record "{record_id}" in {collection}.', hint)


def _chain(database: Database, collection: str, record_id: str, stamp: int, record: Record) -> Iterator[_Event]:
    while stamp and (entry := journal.entry_at(database, collection, stamp)):
        at = entry.body.ids.index(record_id)
        change = next((one for one in entry.body.changes if one.at == at), None)
        stamp, old, new = (0, {}, record) if change is None else (change.previous, change.old, change.new or {})
        action = "undo" if entry.action != "load" else "update" if change else "insert"
        keys = sorted((key for key in new | old if not respelled(old.get(key), new.get(key))), key=fold)
        head = {"time": moment(entry.time), "action": action}
        values = {key: {"field": name_of(key), "old": shown(old.get(key)), "new": shown(new.get(key))} for key in keys}
        yield entry.stamp, entry.delivery, [{**head, **values[key], **_place(entry, at, key)} for key in keys]
        record = changed(record, new, old)


def _place(entry: Entry, at: int, key: str) -> Document:
    if entry.action != "load":
        return {"member": None, "sheet": None, "row": None}
    origin = entry.body.origin(at)
    earlier = [(sheet, row) for sheet, row, keys in entry.body.earlier.get(str(at), ()) if key in keys]
    sheet, row = earlier[-1] if earlier else (origin.sheet, entry.body.rows[at])
    return {"member": origin.member, "sheet": sheet, "row": row}


def _source(delivery: Delivery) -> Document:
    return {"delivery": delivery.id, "feed": delivery.feed, "file": delivery.file}
