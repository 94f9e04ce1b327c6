"""The writer's side: it asks for files to be prepared, and takes each part whose assumptions still hold.

Preparers only ever save time. A part that they do not deliver, for whatever reason, is read by the writer.
"""

import time
from collections.abc import Callable
from contextlib import suppress

import msgspec

from chalicelib.core.config import Feed
from chalicelib.core.deadline import Deadline
from chalicelib.core.errors import FeeddockError
from chalicelib.core.model import Part
from chalicelib.flows.intake.landing import bytes_of
from chalicelib.flows.load.draft import Draft
from chalicelib.flows.load.settings import feed_for
from chalicelib.flows.prepare.crew import Crew
from chalicelib.flows.prepare.preparer import Request
from chalicelib.readers.assumptions import still_hold
from chalicelib.readers.terms import terms_of
from chalicelib.store.bucket.prepared import Order, Shelf, Signs, is_worth_preparing
from chalicelib.store.delivery import Delivery
from chalicelib.store.mongo.arrivals import deliveries

SILENT_SECONDS = 5.0
"""A preparer that gives no sign for so long is taken for dead."""
_POLL_SECONDS = 0.05
_FRESH_SECONDS = 0.25
_QUEUE_SECONDS = 5.0
_SETBACKS = 3
_ROUNDS = 4


def ahead_of(draft: Draft, delivery: Delivery) -> "Ahead | None":
    crew = draft.services.crew
    return Ahead(draft, delivery, crew) if crew and crew.size and is_worth_preparing(delivery) else None


class Ahead:
    """Gives the parts of the file whose turn it is."""

    def __init__(self, draft: Draft, delivery: Delivery, crew: Crew) -> None:
        self._draft, self._delivery, self._crew = draft, delivery, crew
        self._signs: dict[Order, Signs] = {}
        self._heard: dict[Order, float] = {}
        """When each order's signs last changed."""
        self._next_look = self._next_in_queue = Deadline(0)
        self._setbacks = self._rounds = 0
        """Parts that did not hold, and waits for a lone preparer, since the file was last shared out."""
        self._has_read = self._crew_is_idle = False

    def __call__(self, number: int, read: Callable[[], Part]) -> Part:
        self._look()
        self._ask(number)
        part = self._prepared(number) or read()
        self._has_read |= bool(part.read)
        return part

    def _ask(self, number: int) -> None:
        """The rest of an archive is shared out once a member has shown its fields, and anew after setbacks."""
        size = self._crew.size
        if self._has_read and self._rounds < _ROUNDS and (not self._signs or self._setbacks >= self._patience):
            for order in self._signs:
                self._shelf.clear(order)
            orders = [Order(number + 1 + share, size) for share in range(size)]
            for order in orders:
                self._order(self._delivery, self._draft.feed, order)
            self._signs, self._setbacks, self._rounds = {order: Signs(True) for order in orders}, 0, self._rounds + 1
        if self._draft.known and self._next_in_queue.passed:
            self._next_in_queue = Deadline.after(_QUEUE_SECONDS)
            self._ask_for_waiting(size)

    def _ask_for_waiting(self, size: int) -> None:
        draft, services, collection = self._draft, self._draft.services, self._delivery.collection
        queue = deliveries.first_in_queue(services.database, collection, size + 1)
        self._crew_is_idle = len(queue) <= size // 2
        for at, waiting in enumerate(queue):
            if waiting.turn > self._delivery.turn and waiting.task == "load" and is_worth_preparing(waiting):
                with suppress(FeeddockError):  # which its own turn reports
                    feed = feed_for(services.config(), waiting.feed, collection, waiting, draft.before)
                    if self._will_be_read_whole(feed, queue[:at]) and not self._shelf_of(waiting, feed).signs():
                        self._order(waiting, feed, Order(0, 1))

    def _will_be_read_whole(self, feed: Feed, before: list[Delivery]) -> bool:
        """A table that is sent again is better left to the writer, which knows its rows by their fingerprints."""
        if feed.record:
            return True
        is_backlog = any(one.feed == feed.name for one in before)
        last = deliveries.latest_file(self._draft.services.database, feed.collection, feed.name) if is_backlog else None
        return last is not None and 2 * last.outcome.inserted > last.outcome.read

    def _order(self, delivery: Delivery, feed: Feed, order: Order) -> None:
        file = bytes_of(self._draft.services, delivery)
        request = Request(delivery.collection, delivery.turn, file, delivery.file, feed, self._draft.known, order)
        self._shelf_of(delivery, feed).ask(order)
        self._crew.start(msgspec.msgpack.encode(request))

    def _prepared(self, number: int) -> Part | None:
        while order := next((one for one in self._signs if one.covers(number)), None):
            signs = self._signs[order]
            if stored := signs.parts.pop(number, None):
                taken = self._shelf.take(stored)
                if taken and still_hold(taken[1], taken[0], self._draft.known):
                    return taken[0]
                self._setbacks += 1
            if stored or signs.ended or signs.reached is None or not 0 <= number - signs.reached <= 2 * order.stride:
                return None
            if time.monotonic() - self._heard[order] > SILENT_SECONDS:
                self._setbacks = self._patience
                signs.ended = True
                self._shelf.tell_end(order)
                return None
            self._setbacks += self._crew_is_idle and order.stride == 1
            time.sleep(_POLL_SECONDS)
            self._look(again=True)
        return None

    def _look(self, again: bool = False) -> None:
        if not (again or self._next_look.passed):
            return
        earlier = self._signs
        self._signs = {order: signs for order, signs in self._shelf.signs().items() if signs.asked}
        for order, signs in self._signs.items():
            before = earlier.get(order) or Signs()
            if not set(signs.objects) <= set(before.objects):
                self._heard[order] = time.monotonic()
            if before.reached is not None:  # by parts that have been taken since
                signs.reached = max(before.reached, signs.reached or 0)
        self._next_look = Deadline.after(_FRESH_SECONDS)

    @property
    def _patience(self) -> int:
        return _SETBACKS << self._rounds

    @property
    def _shelf(self) -> Shelf:
        return self._shelf_of(self._delivery, self._draft.feed)

    def _shelf_of(self, delivery: Delivery, feed: Feed) -> Shelf:
        return Shelf(self._draft.services.bucket, delivery.collection, delivery.turn, terms_of(feed))
