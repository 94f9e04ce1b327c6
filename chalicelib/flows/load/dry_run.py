"""What loading a file would do, worked out by the loader's own steps and written nowhere."""

import zlib
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import bson

from chalicelib.core.config import Feed
from chalicelib.core.errors import BadFile
from chalicelib.core.interpreter import bulk_work
from chalicelib.core.model import Record
from chalicelib.flows.load.outcomes import load_outcome
from chalicelib.flows.load.reading import KeepIssues, Reading
from chalicelib.flows.load.turn import starting_state
from chalicelib.flows.review.receipts import present
from chalicelib.flows.services import Services
from chalicelib.merge.changes import changed
from chalicelib.store.mongo import records
from chalicelib.store.mongo.catalogs import CatalogState
from chalicelib.store.mongo.database import Document
from chalicelib.store.mongo.journal import INSERTED, Body
from chalicelib.store.mongo.plan import Plan, plan, sent_by_id
from chalicelib.store.mongo.sameness import Held
from chalicelib.store.mongo.tally import Tally

HANDFUL = 10
"""A file that overwrites fewer records than this is never held."""


class DryRun(NamedTuple):
    outcome: Document
    error: str | None
    holds: bool


def preview_file(
    services: Services, feed: Feed, path: Path, name: str, watch: Callable[[Body], None] | None = None
) -> Document:
    """The receipt that the file would get now."""
    head = {"id": None, "feed": feed.name, "collection": feed.collection, "file": name}
    try:
        found = dry_run(services, feed, path, name, starting_state(services, feed.collection), watch=watch)
    except BadFile as refusal:
        return {**head, "status": "failed", **present({}), "error": str(refusal)}
    return {**head, "status": "preview", **present(found.outcome), "error": found.error, "would_hold": found.holds}


def dry_run(
    services: Services,
    feed: Feed,
    path: Path,
    name: str,
    before: CatalogState,
    keep_issues: KeepIssues = lambda start, issues: None,
    watch: Callable[[Body], None] | None = None,
) -> DryRun:
    named: set[str] = set()
    overwritten: set[str] = set()
    reading, tally, task, done = Reading(feed, before, keep_issues), Tally(), f"Checking {name}", 0
    with bulk_work(), closing(_Overlay()) as overlay, services.progress.during(task):
        for _, pieces in reading.batches(path, name):
            sent = sent_by_id(pieces)
            ids = list(sent)
            stored = records.fetch(services.database, feed.collection, ids, sent=sent)
            held = stored | overlay.read(ids)
            planned = plan(pieces, held)
            if feed.hold_above is not None:
                # By ID, since several members of an archive may name one record.
                named.update(stored)
                overwritten.update(stored.keys() & planned.overwritten)
            tally.add(planned.tally)
            if pieces[0].member is not None:
                overlay.write(planned, held)
            if watch:
                watch(planned.body)
            done += len(ids)
            services.progress.update(task, done, reading.total)
    holds = len(overwritten) >= HANDFUL and len(overwritten) > (feed.hold_above or 0) * len(named)
    return DryRun(load_outcome(reading, tally), reading.summary.error, holds)


class _Overlay:
    """The records that earlier members of an archive would have written, which a later member may name again."""

    def __init__(self) -> None:
        import sqlite3

        self._store = sqlite3.connect("")
        self._store.execute("CREATE TABLE written (id TEXT PRIMARY KEY, record BLOB)")
        self._empty = True

    def read(self, ids: list[str]) -> Held:
        found = [] if self._empty else (self._store.execute("SELECT * FROM written WHERE id = ?", [one]) for one in ids)
        return {record_id: (0, bson.decode(zlib.decompress(packed))) for rows in found for record_id, packed in rows}

    def write(self, planned: Plan, held: Held) -> None:
        ids = planned.body.ids
        after: dict[str, Record] = {
            ids[at]: planned.records[at] for at, sent in enumerate(planned.body.sent) if sent == INSERTED
        }
        after |= {ids[at]: changed(held[ids[at]][1], old, new or {}) for at, _, old, new in planned.body.changes}
        rows = ((record_id, zlib.compress(bson.encode(record), 1)) for record_id, record in after.items())
        self._store.executemany("REPLACE INTO written VALUES (?, ?)", rows)
        self._empty = False

    def close(self) -> None:
        self._store.close()
