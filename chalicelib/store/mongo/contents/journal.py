"""The journal: one entry for each batch, written before the batch's records.

An entry's number is its stamp: the turn, the phase of that turn, then the batch. Stamps only grow, and a record
carries the stamp of the entry that last changed it. That fences writes, and leads from a record back through its
history with no index.
"""

import enum
from collections.abc import Callable, Container, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal, NamedTuple

import bson
import msgspec
from bson import Int64
from pymongo.errors import DuplicateKeyError

from chalicelib.merge.batches import Merged, Origin, Sent
from chalicelib.merge.diff import Change
from chalicelib.merge.tally import Tally
from chalicelib.store.markers import pack_row, unpack_row
from chalicelib.store.mongo.database import Database, Document, MongoCollection, now, own
from chalicelib.store.mongo.overflow import forget_overflow, pack_bytes, unpack_bytes
from chalicelib.store.mongo.shards import delete_all

EntryKind = Literal["load", "undo", "replay", "ranking", "roll back"]

_BATCH_BITS, _PHASE_BITS = 26, 2
_PAGE = 8
_INSERTED, _VERBATIM = -1, -2


class Phase(enum.IntEnum):
    """Work that cannot be resumed is rolled back when it is cut short, and then done in a way that can."""

    DIRECT = 0
    DIRECT_ROLLBACK = 1
    RESUMABLE = 2
    RESUMABLE_ROLLBACK = 3


@dataclass(frozen=True)
class Entry:
    stamp: int
    collection: str
    delivery: int
    action: EntryKind
    merged: Merged
    time: datetime = field(default_factory=now)


class Mark(NamedTuple):
    """Tells an entry from one that has its stamp in another history, as after a restore."""

    stamp: int = 0
    time: datetime | None = None


def stamp_of(turn: int, phase: int = 0, batch: int = 0) -> int:
    return (((turn << _PHASE_BITS) + phase) << _BATCH_BITS) + batch


def span_of(turn: int, phase: int) -> tuple[int, int]:
    """The first stamp of a phase, and the first after it."""
    return stamp_of(turn, phase), stamp_of(turn, phase + 1)


def turn_of(stamp: int) -> int:
    return stamp >> (_BATCH_BITS + _PHASE_BITS)


def commit(database: Database, entry: Entry, state: Callable[[], bytes] = bytes) -> Entry:
    """Write an entry. If one with its stamp is there already, that one stands and is given back.

    The first of a phase also keeps the collection's `state` before its turn, for those who look back.
    """
    document = _document(database, entry)
    if entry.stamp % (1 << _BATCH_BITS) == 0:
        document["state"] = pack_bytes(database, state(), entry.collection, entry.stamp)
    try:
        _table(database).insert_one(document)
    except DuplicateKeyError:
        return next(entries(database, entry.collection, entry.stamp, entry.stamp + 1))
    return entry


def amend(database: Database, entry: Entry) -> None:
    """Put an entry in the place of one with changes that MongoDB has refused."""
    _table(database).update_one({"_id": entry.stamp}, {"$set": _document(database, entry)})


def entries(
    database: Database, collection: str, start: int, stop: int | None = None, changing: bool = False
) -> Iterator[Entry]:
    """The entries with stamps from `start` up to but not including `stop`, oldest first.

    With `changing`, only those that change a record or its claims.
    """
    wanted = {"changing": {"$ne": False}} if changing else {}
    while True:
        # No cursor is kept open: the caller may take longer over an entry than the server would wait.
        page = list(_table(database).find(_span(collection, start, stop) | wanted, sort=[("_id", 1)], limit=_PAGE))
        yield from (_entry(database, document) for document in page)
        if len(page) < _PAGE:
            return
        start = page[-1]["_id"] + 1


def lasting_entries(
    database: Database, collection: str, start: int, stop: int
) -> Iterator[tuple[Entry, Container[str] | None]]:
    """Those with changes that were not rolled back. Where only some records kept theirs, with the IDs of those."""
    phase, kept = None, None
    for entry in entries(database, collection, start, stop, changing=True):
        if entry.action == "roll back":
            continue
        if entry.stamp >> _BATCH_BITS != phase:
            phase = entry.stamp >> _BATCH_BITS
            rollback = tallies(database, collection, (phase + 1) << _BATCH_BITS, (phase + 2) << _BATCH_BITS)
            kept = Tally.total(rollback.values()).refused if rollback else None
        if kept is None or kept:
            yield entry, kept


def last_mark(database: Database, collection: str, stop: int | None = None) -> Mark:
    """Of the last entry before `stop`, which may be the last that has expired."""
    found = _table(database).find_one(_span(collection, 0, stop), ["time"], sort=[("_id", -1)])
    return Mark(int(found["_id"]), found["time"]) if found else last_forgotten(database, collection)


def last_forgotten(database: Database, collection: str) -> Mark:
    found = own(database, "forgotten").find_one({"_id": collection})
    return Mark(found["stamp"], found["time"]) if found else Mark()


def state_before(database: Database, collection: str, start: int) -> bytes | None:
    """The state before the first turn that has an entry from `start` on. Empty for a turn of format 1."""
    where = {**_span(collection, start, None), "state": {"$exists": True}}
    found = _table(database).find_one(where, ["state"], sort=[("_id", 1)])
    return None if found is None else unpack_bytes(database, found["state"])


def entry_at(database: Database, collection: str, stamp: int) -> Entry | None:
    return next(entries(database, collection, stamp, stamp + 1), None)


def tallies(database: Database, collection: str, start: int, stop: int) -> dict[int, Tally]:
    found = _table(database).find(_span(collection, start, stop), ["tally"], sort=[("_id", 1)])
    return {int(document["_id"]): _tally(database, document) for document in found}


def oldest_stamp(database: Database, collection: str, since: datetime | None = None) -> int | None:
    """The stamp of the oldest entry, or of the oldest one written `since`."""
    recent = {"time": {"$gte": since}} if since else {}
    found = _table(database).find_one({"collection": collection, **recent}, ["_id"], sort=[("_id", 1)])
    return None if found is None else int(found["_id"])


def forget(database: Database, collection: str, stop: int) -> None:
    last = last_mark(database, collection, stop)._asdict()
    own(database, "forgotten").replace_one({"_id": collection}, last, upsert=True)
    delete_all(_table(database), _span(collection, 0, stop))
    forget_overflow(database, collection, stop)


def _span(collection: str, start: int, stop: int | None) -> Document:
    return {"collection": collection, "_id": {"$gte": start} | ({} if stop is None else {"$lt": stop})}


def _document(database: Database, entry: Entry) -> Document:
    head = {"collection": entry.collection, "delivery": entry.delivery, "action": entry.action, "time": entry.time}
    contents = {"tally": msgspec.msgpack.encode(entry.merged.tally), "body": bson.encode(_body(entry.merged))}
    packed = {name: pack_bytes(database, one, entry.collection, entry.stamp) for name, one in contents.items()}
    changing = bool(entry.merged.changes) or None in entry.merged.sent
    return {"_id": Int64(entry.stamp), **head, "changing": changing, **packed}


def _body(merged: Merged) -> Document:
    """Most rows give the same keys, so each such pattern is kept once, and `sent` has its number."""
    patterns: dict[tuple[str, ...], int] = {}
    sent = []
    numbers = {id(None): _INSERTED}  # settled rows share their tuples, which are slow to hash
    for one in merged.sent:
        if (number := numbers.get(id(one))) is None:
            number = numbers[id(one)] = patterns.setdefault(one, len(patterns)) if type(one) is tuple else _VERBATIM
        sent.append(number)
    return {
        "rows": msgspec.msgpack.encode((merged.ids, merged.numbers, sent)),  # BSON would spell out each item's index
        "patterns": list(patterns),
        "verbatim": [pack_row(one) for one in merged.sent if type(one) is dict],
        "origins": merged.origins,
        "earlier": list(merged.earlier.items()),
        "sole": merged.sole,
        "changes": merged.changes,
    }


def _entry(database: Database, document: Document) -> Entry:
    body = bson.decode(unpack_bytes(database, document["body"]))
    patterns: dict[int, Sent] = {_INSERTED: None, **dict(enumerate(map(tuple, body["patterns"])))}
    verbatim = iter(body["verbatim"])
    ids, numbers, sent = msgspec.msgpack.decode(body["rows"])
    merged = Merged(
        ids=ids,
        numbers=numbers,
        sent=[unpack_row(*next(verbatim)) if number == _VERBATIM else patterns[number] for number in sent],
        origins=[
            Origin(start, member, sheet, role, tuple(path)) for start, member, sheet, role, path in body["origins"]
        ],
        earlier=dict(body["earlier"]),
        sole=body["sole"],
        changes=list(map(Change._make, body["changes"])),
        tally=_tally(database, document),
    )
    return Entry(
        int(document["_id"]), document["collection"], document["delivery"], document["action"], merged, document["time"]
    )


def _tally(database: Database, document: Document) -> Tally:
    return msgspec.msgpack.decode(unpack_bytes(database, document["tally"]), type=Tally)


def _table(database: Database) -> MongoCollection:
    return own(database, "journal")
