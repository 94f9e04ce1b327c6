"""Load one delivery: read, diff, write, a batch at a time."""

import gc
import time
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path

import msgspec

from chalicelib.core.catalog import Fields, covers, sum_fields
from chalicelib.core.config import Feed
from chalicelib.core.errors import BadFile
from chalicelib.core.interpreter import bulk_work
from chalicelib.flows.load.dry_run import dry_run
from chalicelib.flows.load.outcomes import closing_issues, load_outcome
from chalicelib.flows.load.reading import Reading
from chalicelib.flows.load.turn import OutOfTime, Turn
from chalicelib.store.mongo import journal, records
from chalicelib.store.mongo.database import now
from chalicelib.store.mongo.issues import save_issues
from chalicelib.store.mongo.journal import REVERSAL, Entry, stamp_of
from chalicelib.store.mongo.plan import Piece, plan, sent_by_id
from chalicelib.store.mongo.tally import Tally

WRITERS = 3
SAVE_SECONDS = 15.0


def load(turn: Turn, path: Path, resumed: bool) -> None:
    """Bring the delivery to `loaded` or `held`. After BadFile it may need rolling back."""
    delivery, services = turn.delivery, turn.services
    feed = msgspec.convert(delivery.settings, Feed)
    before = turn.catalog_before()
    keep_issues = partial(save_issues, services.database, delivery.turn)
    with bulk_work():
        if feed.hold_above is not None and not delivery.approved and delivery.place is None:
            outcome, error, holds = dry_run(services, feed, path, delivery.file, before, keep_issues)
            if holds:
                turn.save(status="held", outcome=outcome, error=error, **_ending(turn), untold=True)
                return
            # From here on the records change, so a recovery must not judge the file by them again.
            turn.save(place={"reading": None, "written": 0})
        place = delivery.place or {"reading": None, "written": 0}
        reading = Reading(feed, before, keep_issues, place["reading"])
        with services.progress.during(f"Loading {delivery.file}"):
            tally = _Writer(turn, reading, place["written"], resumed).write_all(reading.batches(path, delivery.file))
    if closing := closing_issues(reading, tally):
        keep_issues(reading.summary.issue_count, closing)
    fields = sum_fields(before.fields, uncounted(reading.sent))
    tally.adjust(fields)
    turn.write_catalog(before, reading.state(fields))
    error = reading.summary.error
    turn.save(
        status="loaded",
        outcome=load_outcome(reading, tally),
        error=error,
        place={"reading": reading.place, "written": reading.summary.batches},
        untold=bool(error or reading.summary.rejected),
        **_ending(turn),
    )


def uncounted(sent: Fields) -> Fields:
    """What a file adds to the catalog, apart from its top-level kinds: those are counted from the journal."""
    fields = sum_fields(sent)
    for one in fields.values():
        one.kinds.clear()
    return fields


def _ending(turn: Turn) -> dict[str, object]:
    return {"task": "archive", "finished": now(), "loaded_turn": turn.delivery.turn}


class _Writer:
    """Writes a few batches at once, so that the database works while Python prepares the next."""

    def __init__(self, turn: Turn, reading: Reading, written: int, resumed: bool) -> None:
        self._turn, self._reading, self._written = turn, reading, written
        self._database, self._collection = turn.services.database, turn.delivery.collection
        span = stamp_of(turn.delivery.turn), stamp_of(turn.delivery.turn, REVERSAL)
        self._tallies = journal.tallies(self._database, self._collection, *span) if resumed else {}
        self._journaled = max(self._tallies, default=0)
        self._flying: deque[tuple[Future[None], set[str]]] = deque()
        self._catalogued = reading.before
        self._save_at = time.monotonic() + SAVE_SECONDS

    def write_all(self, batches: Iterator[tuple[int, list[Piece]]]) -> Tally:
        delivery, done, worked = self._turn.delivery, 0, False
        with ThreadPoolExecutor(WRITERS) as pool:
            for number, pieces in batches:
                ids = [record_id for piece in pieces for record_id in piece.batch.ids]
                stamp = stamp_of(delivery.turn, number)
                if number < self._written:
                    _check_same(journal.entry_at(self._database, self._collection, stamp), ids)
                else:
                    if worked:
                        self._pause_if_due(number)
                    worked = True
                    self._catalog_first(stamp)
                    self._make_room(named := set(ids))
                    if self._reading.total == len(ids):
                        self._write(stamp, pieces, ids)  # the only batch is not worth a thread
                    else:
                        self._flying.append((pool.submit(self._write, stamp, pieces, ids), named))
                done += len(ids)
                self._turn.services.progress.update(f"Loading {delivery.file}", done, self._reading.total)
            self._land_all()
        if len(self._tallies) != self._reading.summary.batches:
            raise _read_differently()
        return Tally.total(tally for _, tally in sorted(self._tallies.items()))

    def _write(self, stamp: int, pieces: list[Piece], ids: list[str]) -> None:
        held = records.fetch(self._database, self._collection, ids, self._needed_keys(pieces), sent_by_id(pieces))
        planned = plan(pieces, held)
        fresh = Entry(stamp, self._collection, self._turn.delivery.number, "load", planned.body, planned.tally)
        entry = self._turn.commit(fresh)
        _check_same(entry, ids)
        records.insert(self._database, entry, planned.records)
        records.change(self._database, entry)
        self._tallies[stamp] = entry.tally

    def _needed_keys(self, pieces: list[Piece]) -> list[str] | None:
        """A few columns merged into wide records need only those columns of them."""
        keys = {key for piece in pieces for key in (*piece.fields, *piece.rules.newer_by[:1])}
        narrow = 2 * len(keys) < len(self._reading.before.fields)
        return list(keys) if narrow and not any(piece.rules.replaces for piece in pieces) else None

    def _catalog_first(self, stamp: int) -> None:
        """Queries trust that a field or kind which the catalog lacks is not stored."""
        needed, stored = self._reading.state(self._reading.known), self._catalogued
        # Up to the last journaled batch, the stored catalog is already ahead of this reading.
        if stamp > self._journaled and not (needed.id_key == stored.id_key and covers(stored.fields, needed.fields)):
            self._turn.write_catalog(self._reading.before, needed)
            self._catalogued = replace(needed, fields=sum_fields(needed.fields))

    def _make_room(self, ids: set[str]) -> None:
        while len(self._flying) > WRITERS or any(not ids.isdisjoint(other) for _, other in self._flying):
            self._flying.popleft()[0].result()

    def _land_all(self) -> None:
        while self._flying:
            self._flying.popleft()[0].result()

    def _pause_if_due(self, written: int) -> None:
        out_of_time = self._turn.deadline.passed
        if out_of_time or time.monotonic() > self._save_at:
            self._land_all()
            # The file has not killed this loader so far, so earlier deaths no longer count against it.
            self._turn.save(place={"reading": self._reading.place, "written": written}, tries=0 if out_of_time else 1)
            if out_of_time:
                raise OutOfTime
            gc.collect()
            self._save_at = time.monotonic() + SAVE_SECONDS


def _check_same(entry: Entry | None, ids: list[str]) -> None:
    if entry is None or entry.body.ids != ids:
        raise _read_differently()


def _read_differently() -> BadFile:
    return BadFile("feeddock was upgraded during this load, and now reads the file differently.", "Retry it.")
