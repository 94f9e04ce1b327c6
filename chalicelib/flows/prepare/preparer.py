"""A preparer: a Lambda or a process that reads parts of a file ahead of their turn. It needs no database."""

import os
import pickle
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import msgspec

from chalicelib.core.catalog import Fields
from chalicelib.core.config import Feed
from chalicelib.core.errors import BadFile, NotFound, Unavailable
from chalicelib.core.interpreter import bulk_work, collect_new_garbage
from chalicelib.core.model import Part, Place
from chalicelib.readers.assumptions import read_noting
from chalicelib.readers.files import read_file
from chalicelib.readers.terms import terms_of
from chalicelib.store.bucket.objects import Bucket, Stored
from chalicelib.store.bucket.prepared import Order, Shelf

BEAT_SECONDS = 1.0
_PASSED_IN_A_ROW = 20
"""After so many parts that were not worth saving, the rest are left to the writer too."""


class Request(msgspec.Struct, frozen=True):
    collection: str
    turn: int
    file: Stored
    name: str
    feed: Feed
    known: Fields
    order: Order


def prepare(bucket: Bucket, encoded: bytes, quit_now: Callable[[], None] = lambda: None) -> int:
    """Gives the number of parts that it saved. A file's faults are left for the writer to find.

    `quit_now` is called, on another thread, once the order has been withdrawn. A part may take long to end.
    """
    try:
        request = msgspec.msgpack.decode(encoded, type=Request)
    except msgspec.DecodeError:  # another release made it
        return 0
    shelf = Shelf(bucket, request.collection, request.turn, request.file, terms_of(request.feed))
    if not shelf.is_asked(request.order):
        return 0
    preparer, first = _Preparer(shelf, request.order, request.known), request.order.first
    with preparer.giving_signs(quit_now), suppress(BadFile), bulk_work():
        try:
            with bucket.fetch(request.file) as path:
                for _ in read_file(path, request.name, request.feed, request.known, start=first, via=preparer):
                    if not preparer.is_wanted:
                        break
        except NotFound:  # its turn is over
            shelf.clear(request.order)
    return preparer.saved


class _Preparer:
    def __init__(self, shelf: Shelf, order: Order, known: Fields) -> None:
        self._shelf, self._order, self._known = shelf, order, known
        self._number, self._passed, self._withdrawn = order.first, 0, False
        self.saved = 0

    @property
    def is_wanted(self) -> bool:
        return not self._withdrawn and self._passed < _PASSED_IN_A_ROW

    def __call__(self, place: Place, read: Callable[[], Part]) -> Part:
        if not self._order.covers(place.number):
            return Part()
        self._number = place.number
        part, assumptions = read_noting(read, self._known)
        is_saved = assumptions is not None and self._shelf.save(self._order, place, part, assumptions)
        self.saved += is_saved
        self._passed = 0 if is_saved else self._passed + 1
        self._number += self._order.stride
        collect_new_garbage()
        return part

    @contextmanager
    def giving_signs(self, quit_now: Callable[[], None]) -> Iterator[None]:
        done = threading.Event()

        def beat() -> None:
            sign = None
            with suppress(NotFound, Unavailable):
                while not self._withdrawn and (sign is None or not done.wait(BEAT_SECONDS)):
                    sign = self._shelf.tell_place(self._order, self._number, sign)
                    if self._clear_if_withdrawn():
                        quit_now()

        beating = threading.Thread(target=beat)
        beating.start()
        try:
            yield
        finally:
            done.set()
            beating.join()
            self._shelf.tell_end(self._order)
            self._clear_if_withdrawn()

    def _clear_if_withdrawn(self) -> bool:
        self._withdrawn = not self._shelf.is_asked(self._order)
        if self._withdrawn:
            self._shelf.clear(self._order)
        return self._withdrawn


if __name__ == "__main__":
    _bucket, _request = pickle.load(sys.stdin.buffer)
    prepare(_bucket, _request, quit_now=lambda: os._exit(0))
