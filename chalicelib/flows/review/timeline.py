"""What records would be had a delivery never arrived, worked out from the journal.

A record is first taken back, change by change, to a time when it held nothing from an undone delivery. That also
shows what each delivery sent. Then the deliveries that still stand are applied again.
"""

import pickle
import zlib
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from itertools import groupby
from typing import Any, NamedTuple

from chalicelib.core.model import Record
from chalicelib.merge.changes import changed, settle_markers
from chalicelib.merge.recency import is_older
from chalicelib.store.mongo import deliveries, journal
from chalicelib.store.mongo.database import Database
from chalicelib.store.mongo.deliveries import Delivery
from chalicelib.store.mongo.journal import INSERTED, REVERSAL, VERBATIM, Entry, Origin, spelled_out, stamp_of

_Sending = tuple[list[str], bool, list[str]]
"""The fields that were sent, and the rules by which they were applied."""


class Step(NamedTuple):
    """What one journal entry did with one record."""

    id: str
    stands: bool
    """Whether it belongs to a delivery that is to be applied again."""
    inserted: bool
    old: Record
    new: Record | None
    keys: list[str] | None
    verbatim: list[Any] | None
    replaces: bool
    newer_by: list[str]


def clean_start(database: Database, collection: str, turn: int) -> int:
    """The last turn, up to `turn`, at whose start the records held nothing that has been undone since."""
    undone = deliveries.select(database, {"status": "undone", "collection": collection}, newest_by="loaded_turn")
    for delivery in undone:
        if delivery.undone and (delivery.loaded_turn or 0) < turn < delivery.undone["turn"]:
            turn = delivery.loaded_turn or 0
    return turn


def load_entries(database: Database, delivery: Delivery, turn: int) -> Iterator[Entry]:
    return journal.entries(database, delivery.collection, stamp_of(turn), stamp_of(turn, REVERSAL))


def timelines(
    database: Database, delivery: Delivery, loaded_turn: int, start: int, stop: int | None
) -> Iterator[dict[str, list[Step]]]:
    """In batches, each record that a delivery named, with its steps between two stamps.

    The journal is read once and sorted into batches on disk, so memory grows only with the IDs.
    """
    import sqlite3

    batch_of: dict[str, int] = {}
    for number, entry in enumerate(load_entries(database, delivery, loaded_turn)):
        for record_id in entry.body.ids:
            batch_of.setdefault(record_id, number)
    with closing(sqlite3.connect("")) as spill:
        spill.execute("CREATE TABLE steps (batch INTEGER, stamp INTEGER, steps BLOB, PRIMARY KEY (batch, stamp))")
        latest: dict[str, _Sending | None] = {}
        statuses: dict[int, str] = {delivery.number: "undone"}
        for entry in journal.entries(database, delivery.collection, start, stop):
            if entry.delivery not in statuses:
                statuses[entry.delivery] = deliveries.get_many(database, [entry.delivery])[entry.delivery].status
            # A failed load and its rollback cancel out.
            if statuses[entry.delivery] != "failed":
                found = _steps_by_batch(entry, statuses[entry.delivery] != "undone", batch_of, latest)
                spill.executemany("INSERT INTO steps VALUES (?, ?, ?)", [(n, entry.stamp, _pack(s)) for n, s in found])
        for number, ids in groupby(batch_of, batch_of.__getitem__):
            batch: dict[str, list[Step]] = {record_id: [] for record_id in ids}
            for (packed,) in spill.execute("SELECT steps FROM steps WHERE batch = ? ORDER BY stamp", [number]):
                for step in _unpack(packed):
                    batch[step.id].append(step)
            yield batch


def without_undone(record: Record | None, steps: list[Step]) -> Record | None:
    """The record as the standing deliveries alone would have left it."""
    sendings = []
    for step in reversed(steps):
        if step.stands and record is not None:
            sendings.append((step, _sent(step, record)))
        record = None if step.inserted else step.old if step.new is None else changed(record or {}, step.new, step.old)
    for step, sent in reversed(sendings):
        if not (record and step.newer_by and is_older(sent, record, tuple(step.newer_by))):
            values, cleared = settle_markers(record or {}, sent) if step.verbatim else (sent, [])
            record = values if step.replaces else changed(record or {}, dict.fromkeys(cleared), values)
    return record


def _sent(step: Step, after: Record) -> Record:
    if step.verbatim:
        return spelled_out(*step.verbatim)
    return after if step.keys is None else {key: after[key] for key in step.keys if key in after}


def _steps_by_batch(
    entry: Entry, stands: bool, batch_of: dict[str, int], latest: dict[str, _Sending | None]
) -> list[tuple[int, list[Step]]]:
    """`latest` has each record's last step, if it stands. Sending the same again is left out, as daily files do."""
    body = entry.body
    changes = {change.at: change for change in body.changes}
    found = defaultdict(list)
    origins = body.origins or [Origin(0, None, None, False, [])]
    for (start, _, _, replaces, newer_by), stop in zip(origins, [*(o.start for o in origins[1:]), None], strict=True):
        sendings = [(keys, replaces, newer_by) for keys in body.patterns]
        for at, record_id in enumerate(body.ids[start:stop], start):
            if record_id not in batch_of:
                continue
            sent = body.sent[at] if entry.action == "load" else None
            if not (stands or sent == INSERTED or at in changes):
                continue  # it did nothing, and is not to be applied again
            sending = sendings[sent] if stands and sent is not None and sent >= 0 else None
            if sending and at not in changes and latest.get(record_id) == sending:
                continue
            latest[record_id] = sending
            old, new = changes[at][2:] if at in changes else ({}, {})
            keys, verbatim = sending and sending[0], body.verbatim[str(at)] if sent == VERBATIM else None
            step = Step(
                record_id, stands and sent is not None, sent == INSERTED, old, new, keys, verbatim, replaces, newer_by
            )
            found[batch_of[record_id]].append(step)
    return list(found.items())


def _pack(steps: list[Step]) -> bytes:
    return zlib.compress(pickle.dumps([tuple(step) for step in steps]), 1)


def _unpack(packed: bytes) -> Iterator[Step]:
    return map(Step._make, pickle.loads(zlib.decompress(packed)))
