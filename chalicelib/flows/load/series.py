"""Jobs that follow each other under one lease. Each leaves to the next what that would have to ask or wait for."""

from chalicelib.store.mongo.arrivals import delivery_queue
from chalicelib.store.mongo.arrivals.delivery_queue import Save
from chalicelib.store.mongo.contents.catalogs import CollectionState
from chalicelib.store.mongo.contents.records import Records
from chalicelib.store.mongo.database import Database


class Series:
    """A delivery's outcome may be put off, and is then saved in the write that begins the next delivery.

    Every write is still waited for, and comes in the same order. Nothing is written in between, so a loader that dies
    there has only died before saving the outcome.
    """

    def __init__(self, database: Database, collection: str, last_turn: int = 0) -> None:
        self.records, self.last_turn = Records(database, collection), last_turn
        self.state: CollectionState | None = None
        """The collection's, once a job has written it."""
        self.unsaved: list[Save] = []
        """Also those whose write has failed: they go again with the next."""
        self._is_put_off = False

    def save(self, step: Save, put_off: bool) -> None:
        self.unsaved.append(step)
        self._is_put_off = True
        if not put_off:
            self.catch_up()

    def catch_up(self) -> None:
        if self._is_put_off:
            self._is_put_off = False
            delivery_queue.send(self.records.database, self.unsaved)
            self.unsaved.clear()
