"""Asking preparers to read a file, and which of the files that wait are worth it."""

from contextlib import suppress

import msgspec

from chalicelib.core.config import Feed
from chalicelib.core.errors import BadConfig, NotFound
from chalicelib.flows.intake.landing import bytes_of
from chalicelib.flows.load.draft import Draft
from chalicelib.flows.load.settings import feed_for
from chalicelib.flows.prepare.crew import Crew
from chalicelib.flows.prepare.preparer import Request
from chalicelib.readers.terms import terms_of
from chalicelib.store.bucket.prepared import Order, Shelf, is_worth_preparing
from chalicelib.store.delivery import Delivery
from chalicelib.store.mongo.arrivals import deliveries


class Orders:
    """For one delivery's file, as `feed` reads it. An order carries the catalog as the writer has it then."""

    def __init__(self, draft: Draft, crew: Crew, delivery: Delivery, feed: Feed) -> None:
        self._draft, self._crew, self._delivery, self._feed = draft, crew, delivery, feed
        self._file = bytes_of(draft.services, delivery)
        self.shelf = Shelf(draft.services.bucket, delivery.collection, delivery.turn, self._file, terms_of(feed))

    def place(self, order: Order) -> None:
        delivery, known = self._delivery, self._draft.known
        request = Request(delivery.collection, delivery.turn, self._file, delivery.file, self._feed, known, order)
        self.shelf.ask(order)
        self._crew.start(msgspec.msgpack.encode(request))


def order_waiting(draft: Draft, crew: Crew, current: Delivery) -> int:
    """Give each of the next files a preparer, unless it has had one. Gives how many deliveries it saw wait."""
    services, collection = draft.services, current.collection
    queue = deliveries.first_in_queue(services.database, collection, crew.size + 1)
    for at, waiting in enumerate(queue):
        if waiting.turn > current.turn and waiting.task == "load" and is_worth_preparing(waiting):
            with suppress(BadConfig, NotFound):  # which its own turn reports
                feed = feed_for(services.config(), waiting.feed, collection, waiting, draft.before)
                if _will_be_read_whole(draft, feed, queue[:at]):
                    orders = Orders(draft, crew, waiting, feed)
                    if not orders.shelf.signs():
                        orders.place(Order(0, 1))
    return len(queue) - 1


def _will_be_read_whole(draft: Draft, feed: Feed, before: list[Delivery]) -> bool:
    """A table that is sent again is better left to the writer, which knows its rows by their fingerprints."""
    if feed.record:
        return True
    is_backlog = any(one.feed == feed.name for one in before)
    last = deliveries.latest_file(draft.services.database, feed.collection, feed.name) if is_backlog else None
    return last is not None and 2 * last.outcome.inserted > last.outcome.read
