"""The writer's side: it has files prepared, and takes each part whose assumptions still hold.

Preparers only ever save time. A part that they do not deliver, for whatever reason, is read by the writer.
"""

import time
from collections.abc import Callable

from chalicelib.core.deadline import Deadline
from chalicelib.core.errors import NotFound, Unavailable
from chalicelib.core.limits import MB
from chalicelib.core.model import Part, Place
from chalicelib.flows.load.draft import Draft
from chalicelib.flows.load.job import Job
from chalicelib.flows.prepare.crew import Crew
from chalicelib.flows.prepare.orders import Orders, order_waiting
from chalicelib.readers.assumptions import still_hold
from chalicelib.store.bucket.prepared import Order, Signs, has_room, is_worth_preparing

SILENT_SECONDS = 5.0
"""A preparer that gives no sign for so long is taken for dead."""
STUCK_SECONDS = 15.0
"""One that is at a part for so long, and a second more for each MB of the file, is taken for stuck."""
_POLL_SECONDS = 0.05
_FRESH_SECONDS = 0.25
_QUEUE_SECONDS = 5.0
_SETBACKS = 3
_ROUNDS = 4


def ahead_of(job: Job, draft: Draft) -> "Ahead | None":
    crew = job.services.crew
    wanted = is_worth_preparing(job.delivery) and has_room(job.services.bucket)
    return Ahead(job, draft, crew) if wanted and crew and crew.size else None


class Ahead:
    """Gives the parts of the file whose turn it is."""

    def __init__(self, job: Job, draft: Draft, crew: Crew) -> None:
        self._job, self._draft, self._crew = job, draft, crew
        self._made: Orders | None = None
        self._signs: dict[Order, Signs] = {}
        self._heard: dict[Order, float] = {}
        """When each order's signs last changed."""
        self._next_look = self._next_in_queue = Deadline(0)
        self._setbacks = self._rounds = 0
        """What has cost the writer time since it last shared the file out, and how often it has done that."""
        self._has_read = self._crew_is_idle = self._is_alone = False

    def __call__(self, place: Place, read: Callable[[], Part]) -> Part:
        part = None
        try:
            if not self._is_alone:
                self._look()
                self._ask(place.number)
                part = self._prepared(place)
        except (NotFound, Unavailable):
            self._is_alone = True
        part = part or read()
        self._has_read |= bool(part.read)
        return part

    def _ask(self, number: int) -> None:
        """The rest of an archive is shared out once a member has shown its fields, and anew after setbacks."""
        size = self._crew.size
        if self._has_read and self._rounds < _ROUNDS and (not self._signs or self._setbacks >= self._patience):
            for order in self._signs:
                self._orders.shelf.clear(order)
            self._signs = {Order(number + 1 + share, size): Signs(asked=True) for share in range(size)}
            self._setbacks, self._rounds = 0, self._rounds + 1
            for order in self._signs:
                self._orders.place(order)
        if self._draft.known and self._next_in_queue.passed:
            self._next_in_queue = Deadline.after(_QUEUE_SECONDS)
            self._crew_is_idle = order_waiting(self._draft, self._crew, self._job.delivery) < size // 2

    def _prepared(self, place: Place) -> Part | None:
        order = next((one for one in self._signs if one.covers(place.number)), None)
        if order is None:
            return None
        signs = self._wait_for(order, place.number)
        if stored := signs.parts.pop(place.number, None):
            taken = self._orders.shelf.take(stored, place)
            if taken and still_hold(taken[1], taken[0], self._draft.known):
                return taken[0]
        # The preparers of an earlier writer may have been cut short with it.
        self._setbacks += bool(stored) or (signs.ended and not self._rounds)
        return None

    def _wait_for(self, order: Order, number: int) -> Signs:
        """For as long as a preparer is at this part, or nearly. Near the deadline, the time to read it must remain."""
        size = self._job.delivery.stored.size if self._job.delivery.stored else 0
        stuck = Deadline.after(min(STUCK_SECONDS + size / MB, self._job.deadline.left / 3))
        while (signs := self._signs.get(order) or Signs()).is_about_to_give(number, order.stride):
            if stuck.passed or time.monotonic() - self._heard[order] > SILENT_SECONDS:
                self._orders.shelf.tell_end(order)
                signs.ended, self._setbacks = True, self._patience
            else:
                self._setbacks += self._crew_is_idle and order.stride == 1
                time.sleep(_POLL_SECONDS)
                self._look(again=True)
        return signs

    def _look(self, again: bool = False) -> None:
        if not (again or self._next_look.passed):
            return
        earlier = self._signs
        self._signs = {order: signs for order, signs in self._orders.shelf.signs().items() if signs.asked}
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
    def _orders(self) -> Orders:
        """Made once reading has begun, when the feed's ID is settled."""
        self._made = self._made or Orders(self._draft, self._crew, self._job.delivery, self._draft.feed)
        return self._made
