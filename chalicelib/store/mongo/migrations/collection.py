"""One collection's journal, catalog and deliveries in format 2, and the patches that its records need.

This reads only what the upgrade leaves unchanged until all of it is done, so a later run simply does it again.
"""

from collections import defaultdict
from contextlib import closing
from functools import partial

from msgspec.structs import replace

from chalicelib.core.catalog import Fields, add_counts, add_fields, sum_fields
from chalicelib.core.config import Feed
from chalicelib.core.model import Record
from chalicelib.core.names import BOOKKEEPING, EARLIER, document_id
from chalicelib.core.progress import Progress
from chalicelib.core.values import Kind, kind_of
from chalicelib.merge.batches import Merged, merged_of
from chalicelib.merge.ranking import Ranking
from chalicelib.merge.stored import NOTHING, sole_claim
from chalicelib.store.delivery import Delivery
from chalicelib.store.mongo.arrivals import delivery_queue
from chalicelib.store.mongo.contents import catalogs, journal
from chalicelib.store.mongo.contents.catalogs import CollectionState
from chalicelib.store.mongo.contents.journal import Entry, Phase, stamp_of, turn_of
from chalicelib.store.mongo.contents.records import Records
from chalicelib.store.mongo.database import Database
from chalicelib.store.mongo.leases import Lease
from chalicelib.store.mongo.migrations.counts import add_new_counts, count_texts_in, mark_verbatim
from chalicelib.store.mongo.migrations.format1 import (
    OldDelivery,
    OldEntry,
    journaled_deliveries,
    old_catalog,
    old_deliveries,
    old_entries,
)
from chalicelib.store.mongo.migrations.new_keys import NewKeys, Spelling
from chalicelib.store.mongo.migrations.patches import Patch, discard_patches
from chalicelib.store.mongo.migrations.receipts import upgraded
from chalicelib.store.mongo.migrations.retrace import Circumstances, retrace
from chalicelib.store.mongo.migrations.sorted_journal import OldRecord, SortedJournal

_BATCH_RECORDS = 1000
_BATCH_ROWS = 20_000


def prepare_upgrade(database: Database, lease: Lease, spelling: Spelling, progress: Progress) -> None:
    """The lease is the collection's."""
    with closing(SortedJournal()) as steps:
        collection = _Collection(database, lease, steps)
        if collection.catalog:
            collection.sort_journal()
            collection.retrace_records(spelling, progress)
            collection.write_journal(collection.write_state())
        collection.write_deliveries()


class _Collection:
    def __init__(self, database: Database, lease: Lease, steps: SortedJournal) -> None:
        self._database, self._lease, self._name, self._steps = database, lease, lease.name, steps
        self._deliveries: dict[int, Delivery] = {}
        self._sent: dict[int, Fields] = {}
        """By delivery that was loaded, unless its journal has expired."""
        self._sent_earlier: Fields = {}
        self._feeds_earlier: set[str] = set()
        """These two are of the deliveries that stand, but whose journal has expired."""
        self._undo_stamps: dict[int, int] = {}
        self._void_turns: set[int] = set()
        unfinished, journaled = set(), journaled_deliveries(database, self._name)
        for old in old_deliveries(database, {"collection": self._name}):
            delivery = self._deliveries[old.delivery.number] = old.delivery
            if old.is_unfinished:
                unfinished.add(delivery.turn)
            if old.is_unfinished or delivery.status == "failed":
                self._void_turns.add(delivery.turn)
            if old.undone:
                self._undo_stamps[delivery.number] = stamp_of(old.undone["turn"], Phase.RESUMABLE)
            if old.stands or (old.undone and delivery.number in journaled):
                self._note_sent(old, delivery.number in journaled)
        self.catalog = old_catalog(database, self._name, unfinished)
        self._fields, self._id_key = self.catalog or ({}, None)
        loaded = (one for one in self._deliveries.values() if one.status in ("loaded", "undone"))
        self._loaded = sorted(loaded, key=lambda one: one.loaded_turn or 0)
        self._feeds: dict[str, Feed] = {}
        for delivery in sorted(self._loaded, key=lambda one: one.status == "loaded"):
            self._feeds.pop(delivery.feed, None)
            self._feeds[delivery.feed] = delivery.settings or Feed(name=delivery.feed)
        self._first_feed = self._loaded[0].feed if self._loaded else ""
        senders = self._feeds_earlier if len(self._feeds) > 1 else {self._first_feed}
        self._earlier_feed = min(senders) if len(senders) == 1 else EARLIER
        self._has_earlier = False
        self._kinds: dict[str, dict[Kind, int]] = defaultdict(dict)
        """By key, how many more or fewer values of each kind are stored where records meet."""

    def sort_journal(self) -> None:
        prefix = document_id(self._name, "")
        # Only IDs of this form are feeddock's.
        ours = {"_id": {"$gt": prefix, "$lt": f"{prefix[:-1]}`"}}
        table = self._database[self._name]
        self._steps.add_ids(found["_id"][len(prefix) :] for found in table.find(ours, ["_id"]))
        self._has_earlier = table.find_one({BOOKKEEPING: {"$exists": False}}, ["_id"]) is not None
        for entry in old_entries(self._database, self._name):
            self._steps.add_entry(entry, self._deliveries[entry.delivery].feed)
        self._steps.shared |= self._has_earlier or len(self._feeds) > 1

    def retrace_records(self, spelling: Spelling, progress: Progress) -> None:
        keys = NewKeys(self._feeds, self._fields, self._steps, spelling)
        self._steps.rename(keys.changed_ids())
        discard_patches(self._database, self._name)
        with progress.during(task := f"Upgrading {self._name}"):
            for number, batch in enumerate(self._steps.batches(_BATCH_RECORDS)):
                patch = self._retrace_batch(batch, keys)
                self._lease.check()
                patch.save(self._database, number)
                progress.update(task, number * _BATCH_RECORDS + len(batch))

    def write_journal(self, state: CollectionState) -> None:
        """Each turn keeps the catalog from before it, in which the kinds are those that had been sent by then."""
        fields = sum_fields(state.fields)
        for sent in self._standing_fields():
            add_fields(fields, sent, -1)
        for key, one in fields.items():
            one.kinds = self._sent_earlier.get(key, one).kinds | state.fields[key].kinds
        before = partial(catalogs.pack_state, replace(state, fields=fields, id_keys=[None]))
        turn = None
        for old in old_entries(self._database, self._name):
            if turn_of(old.stamp) not in self._void_turns:
                entry = Entry(old.stamp, self._name, old.delivery, old.action, self._merged(old), old.time)
                self._lease.check()
                journal.commit(self._database, entry, before)
                if turn != turn_of(old.stamp):
                    turn = turn_of(old.stamp)
                    add_fields(fields, self._sent.get(old.delivery, {}), 1 if old.action == "load" else -1)

    def write_state(self) -> CollectionState:
        for sent in (self._sent_earlier, *self._standing_fields()):
            add_new_counts(self._fields, sent)
        for key in self._kinds.keys() & self._fields.keys():
            add_counts(self._fields[key].kinds, self._kinds[key])
        feeds = {name: [feed.renamed(one) for one in feed.id] for name, feed in self._feeds.items()}
        earlier: dict[str, list[str]] = {EARLIER: []} if self._has_earlier else {}
        newer_by = {name: feed.renamed(feed.newer_by) for name, feed in self._feeds.items() if feed.newer_by}
        state = CollectionState(
            self._fields,
            id_keys=[self._id_key] if any(one.kinds for one in self._fields.values()) else [],
            first_feed=self._first_feed or None,
            feeds=earlier | feeds,
            # A feed that shares a record with values of unknown origin may well have sent those itself.
            settled=list(earlier) if self._earlier_feed == EARLIER else [],
            ranking=Ranking(newer_by=newer_by),
        )
        catalogs.write_state(self._lease, 0, state, state)
        return state

    def write_deliveries(self) -> None:
        retries = {one.retry_of: one.id for one in self._deliveries.values()}
        for old in old_deliveries(self._database, {"collection": self._name}):
            fields = self._sent.get(old.delivery.number) or old.fields()
            after = upgraded(old, fields, self._first_arrival(old.delivery), retries.get(old.delivery.id))
            after.across_feeds = self._steps.shared and bool(after.readings)
            delivery_queue.save(self._database, self._lease, old.delivery, after)

    def _standing_fields(self) -> list[Fields]:
        return [fields for number, fields in self._sent.items() if number not in self._undo_stamps]

    def _note_sent(self, old: OldDelivery, is_journaled: bool) -> None:
        mark_verbatim(fields := old.fields(), old)
        if is_journaled or not old.batches:
            self._sent[old.delivery.number] = fields
        else:
            add_fields(self._sent_earlier, fields)
            self._feeds_earlier.add(old.delivery.feed)

    def _retrace_batch(self, batch: dict[str, list[OldRecord]], keys: NewKeys) -> Patch:
        circumstances = Circumstances(self._first_feed, self._earlier_feed, self._void_turns, self._undo_stamps)
        stored = Records(self._database, self._name).fetch([one.id for sources in batch.values() for one in sources])
        patch, rows, waiting = Patch(self._name), defaultdict(list), 0
        for record_id, sources in batch.items():
            olds = [(stored.get(one.id, NOTHING), self._steps.steps(one.id)) for one in sources]
            retraced = retrace(record_id, olds, keys.for_records(record_id, sources), circumstances)
            self._steps.keep(retraced)
            had = {one.id: stored[one.id] for one in sources if one.id in stored}
            patch.add(record_id, had, retraced.end)
            if len(sources) > 1:
                self._count_kinds([one.record for one in had.values()], retraced.end.record)
            if retraced.start.record is not None:
                self._has_earlier |= self._earlier_feed == EARLIER or not retraced.start.stamp
                rows[0].append(retraced.start.record)
            for number, row in retraced.rows:
                rows[number].append(row)
            if (waiting := waiting + len(retraced.rows)) > _BATCH_ROWS:
                self._count_texts(rows)
                waiting = 0
        self._count_texts(rows)
        return patch

    def _count_texts(self, rows: dict[int, list[Record]]) -> None:
        """Uses up `rows`, which are by delivery. Under 0 are those from before the journal, which no undo reaches."""
        while rows:
            number, some = rows.popitem()
            count_texts_in(self._sent.get(number, {}) if number else self._fields, some)

    def _count_kinds(self, gone: list[Record | None], coming: Record | None) -> None:
        for record, count in (*((one, -1) for one in gone), (coming, 1)):
            for key, value in (record or {}).items():
                kinds = self._kinds[key]
                kinds[kind_of(value)] = kinds.get(kind_of(value), 0) + count

    def _merged(self, old: OldEntry) -> Merged:
        merged = merged_of(self._steps.new_changes(old))
        if old.action == "load":
            merged.ids, merged.numbers = self._steps.new_ids(old), old.numbers
            merged.sent, merged.origins = self._steps.new_sent(old), self._steps.new_origins(old)
            merged.earlier = {merged.ids[at]: rows for at, rows in old.earlier.items()}
            merged.sole = sole_claim(self._deliveries[old.delivery].feed, self._first_feed)
            merged.tally.inserted += merged.sent.count(None)
        return merged

    def _first_arrival(self, delivery: Delivery) -> int | None:
        first = None
        while delivery.retry_of:
            first = int(delivery.retry_of)
            if first not in self._deliveries:
                break
            delivery = self._deliveries[first]
        return first
