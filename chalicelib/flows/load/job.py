"""One task of one delivery, done under its collection's lease."""

import threading
from copy import copy

from msgspec.structs import replace

from chalicelib.core.catalog import Field, Fields, covers, sum_fields, walk
from chalicelib.core.deadline import Deadline
from chalicelib.core.errors import BadFile
from chalicelib.core.interpreter import collect_all_garbage
from chalicelib.core.names import BOOKKEEPING, EARLIER, key_of, name_of
from chalicelib.flows.load.series import Series
from chalicelib.flows.services import Services
from chalicelib.flows.webhooks.events import outcome_event
from chalicelib.merge.tally import Tally
from chalicelib.store.delivery import Delivery
from chalicelib.store.mongo.arrivals import delivery_queue
from chalicelib.store.mongo.contents import catalogs, journal
from chalicelib.store.mongo.contents.catalogs import CollectionState
from chalicelib.store.mongo.contents.journal import Entry
from chalicelib.store.mongo.contents.scan import scan_catalog
from chalicelib.store.mongo.leases import Lease

SAVE_SECONDS = 15.0


class OutOfTime(Exception):
    """The deadline is near. The work has saved its place, and a later run goes on from there."""


class Job:
    def __init__(
        self, services: Services, lease: Lease, delivery: Delivery, deadline: Deadline, series: Series | None = None
    ) -> None:
        self.services, self.lease, self.delivery, self.deadline = services, lease, delivery, deadline
        self.database, self.collection, self.turn = services.database, delivery.collection, delivery.turn
        self.series = series or Series(self.database, self.collection)
        self.records = self.series.records
        self._states = self._read_states()
        self._before = self._states[0] if self._states else None
        self._saved = copy(delivery)
        self._next_save = Deadline.after(SAVE_SECONDS)
        self._catalog_lock = threading.RLock()

    def _read_states(self) -> tuple[CollectionState, CollectionState] | None:
        if self.series.state and self.delivery.ranking is None:  # so this turn has written none
            return self.series.state, self.series.state
        return catalogs.read_states(self.database, self.collection, self.turn)

    def save(self) -> None:
        """A new outcome is saved with its event, so that a webhook hears of exactly those that stand."""
        delivery, saved = self.delivery, self._saved
        has_ended, begins = delivery.task == "archive", saved.ranking is None and delivery.ranking is not None
        event = outcome_event(self.services, delivery) if has_ended and delivery.status != saved.status else None
        step = delivery_queue.prepare_save(self.database, self.lease, saved, delivery, event, begins)
        self._saved = copy(delivery)
        # Only on a first try: trouble with the next delivery must not use up this one's tries.
        self.series.save(step, put_off=has_ended and self.turn < self.series.last_turn and not delivery.interrupted)

    @property
    def save_is_due(self) -> bool:
        return self.deadline.passed or self._next_save.passed

    def save_place(self) -> None:
        """The task has not killed this loader so far, so earlier deaths no longer count against it."""
        out_of_time = self.deadline.passed
        self.delivery.tries = 0 if out_of_time else 1
        self.save()
        if out_of_time:
            raise OutOfTime
        collect_all_garbage()
        self._next_save = Deadline.after(SAVE_SECONDS)

    @property
    def before(self) -> CollectionState:
        """The collection's state when this turn began."""
        self._before = self._before or scanned_state(self.services, self.collection)
        return self._before

    @property
    def state(self) -> CollectionState:
        return self._states[1] if self._states else self.before

    @property
    def has_written_state(self) -> bool:
        return self._states is not None and self._states[0] is not self._states[1]

    def announce(self, fields: Fields, id_keys: list[str | None], feed: str | None = None) -> None:
        """Tell the catalog of what is about to be stored. Queries trust that what it lacks is not there."""
        with self._catalog_lock:
            now = self.state
            new_keys = [key for key in id_keys if key not in now.id_keys]
            first_feed = now.first_feed or feed
            if new_keys or first_feed != now.first_feed or not covers(now.fields, fields):
                more = sum_fields(now.fields, fields)
                self.write_state(replace(now, fields=more, id_keys=now.id_keys + new_keys, first_feed=first_feed))

    def write_state(self, now: CollectionState) -> None:
        catalogs.write_state(self.lease, self.turn, self.before, now)
        self._states, self.series.state = (self.before, now), now

    def commit(self, entry: Entry) -> Entry:
        """Journal an entry, and give the one whose records may now be written."""
        standing = journal.commit(self.database, entry, lambda: catalogs.pack_state(self.before))
        # Checked after the write: either this fails, or any successor will find the entry and account for it.
        self.lease.check()
        self.announce(_kinds_added(standing.merged.tally), [])
        return standing


def present_state(services: Services, collection: str) -> CollectionState:
    return catalogs.read_state(services.database, collection) or scanned_state(services, collection)


def scanned_state(services: Services, collection: str) -> CollectionState:
    """Before its first load, a collection may already hold documents of another origin."""
    fields = scan_catalog(services.database, collection).fields
    fields = {key: one for key, one in fields.items() if key not in ("_id", BOOKKEEPING)}
    if odd := next((one.name for _, one in walk(fields) if key_of(one.name) != one.name), None):
        message = (
            f'The collection {collection} has documents with the key "{odd}", which feeddock would store otherwise.'
        )
        raise BadFile(message, "Load into another collection.")
    return CollectionState(fields, [None], feeds={EARLIER: []}) if fields else CollectionState()


def _kinds_added(tally: Tally) -> Fields:
    """A value that shows again may be of a kind that the catalog no longer lists."""
    added = {key: {kind: n for kind, n in kinds.items() if n > 0} for key, kinds in tally.kinds.items()}
    return {key: Field(name_of(key), kinds) for key, kinds in added.items() if kinds}
