"""Saving what a pull has landed once a second, and making up for what a pull that died had not saved.

No landing depends on that. It has a token that only its file's count of landings gives, and its delivery keeps the
digest. So the next pull finds each landing that was not counted, and at worst reads a file again to compare it.
"""

from collections.abc import Iterable

from chalicelib.core.config import Feed
from chalicelib.core.deadline import Deadline
from chalicelib.flows.intake.bucket_ahead import check_not_ahead
from chalicelib.flows.intake.landing import adopt, uncounted_landings
from chalicelib.flows.pull.download import is_current
from chalicelib.flows.services import Services
from chalicelib.store.mongo.pulls.remote_files import FileState, save_files

CHECKPOINT_SECONDS = 1.0


class Checkpoints:
    """Small files in a row share these requests."""

    def __init__(self, services: Services) -> None:
        self._services = services
        self._unsaved: list[FileState] = []
        self._next = Deadline.after(0)

    def before_landing(self) -> None:
        if self._next.passed:
            self.save()
            check_not_ahead(self._services.database, self._services.bucket)
            self._next = Deadline.after(CHECKPOINT_SECONDS)

    def save_later(self, state: FileState) -> None:
        self._unsaved.append(state)

    def save(self) -> None:
        save_files(self._services.database, self._unsaved)
        self._unsaved.clear()


def recover(services: Services, feed: Feed, states: Iterable[FileState]) -> None:
    """A file's state is saved before it is fetched, so one that is current has had no landing since."""
    doubtful = [state for state in states if not (state.oversized or is_current(state))]
    if doubtful:
        adopt(services, feed.name)
    while landed := uncounted_landings(services.database, doubtful):
        for state, delivery in landed:
            state.offered = (delivery.pulled or state).offered  # format 1 kept it in the state alone
            state.count_landing()
            state.read, state.sure = state.since, False
        doubtful = [state for state, _ in landed]
        save_files(services.database, doubtful)
