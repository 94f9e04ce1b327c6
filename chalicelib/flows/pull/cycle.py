"""One feed's cycle: list its server, and take what is ready, oldest first."""

import re
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from datetime import UTC, date, datetime
from functools import partial
from itertools import accumulate

from chalicelib.core.config import Feed
from chalicelib.core.deadline import Deadline
from chalicelib.flows.pull.checkpoints import Checkpoints, recover
from chalicelib.flows.pull.download import Fetch, Unsettled, is_current, is_overdue, remote_version
from chalicelib.flows.services import Services
from chalicelib.sources.retry import retried
from chalicelib.sources.selection import first_day
from chalicelib.sources.source import Listing, Refusal, RemoteFile, Source, SourceError
from chalicelib.store.delivery import Delivery
from chalicelib.store.mongo.database import now
from chalicelib.store.mongo.leases import Lease
from chalicelib.store.mongo.pulls.feeds import FeedState, save_feed
from chalicelib.store.mongo.pulls.remote_files import FileState, file_states, mark_gone, save_files

FETCH_TRIES = 3
"""In how many pulls a file may fail before it is given up, and later ones go ahead."""
MOST_UNREAD_VERSIONS = 240
"""A file that has changed so often without settling is no upload in progress, and later ones go ahead."""
LONGEST_WAIT_SECONDS = 120
LARGE_AT_ONCE = 24
"""How many large files a pull lands at once. On its way to S3, each takes about 33 MB of the function's memory."""
LARGE_BYTES = 2 * 1024 * 1024
_NEXT_TRY_SECONDS = 55

FileWithState = tuple[RemoteFile, FileState]


class _NoRoom(Exception):
    """Other feeds' large files took all the time that the pull had."""


@dataclass(frozen=True)
class Run:
    """What the feeds of one pull share."""

    services: Services
    force: bool
    deadline: Deadline
    landed: Callable[[Delivery], None] | None
    stopped: threading.Event = field(default_factory=threading.Event)
    large_files: threading.Semaphore = field(default_factory=lambda: threading.Semaphore(LARGE_AT_ONCE))

    def task(self, feed: Feed) -> str:
        return f"Pulling {feed.name}"

    def wait(self, seconds: float) -> bool:
        """False, at once, if there is no time for that."""
        return seconds < self.deadline.left and not self.stopped.wait(seconds)

    @contextmanager
    def room_for(self, file: RemoteFile) -> Iterator[None]:
        """Wait until there is memory to land the file. A small one never waits."""
        with ExitStack() as held:
            if file.size is None or file.size > LARGE_BYTES:
                while not self.large_files.acquire(timeout=0.2):
                    if self.stopped.is_set() or self.deadline.passed:
                        raise _NoRoom
                held.callback(self.large_files.release)
            yield


@dataclass(frozen=True)
class FeedPull:
    """The lists fill as it goes, so they are right also when it fails midway."""

    run: Run
    feed: Feed
    source: Source
    state: FeedState
    lease: Lease
    deliveries: list[Delivery]
    unsettled: list[str]
    problems: list[str]
    _unlisted: list[str] = field(default_factory=list)
    """Those of the problems that the latest listing had."""

    def cycle(self) -> float | None:
        """Gives the seconds after which there is more to do, or None if nothing is left undone."""
        again = self._take_all()
        if self.run.force and self.unsettled and again is not None and self._wait_out(again):
            self.unsettled.clear()
            again = self._take_all()
        return again

    def _take_all(self) -> float | None:
        """Deleting or moving the files of a listing that was cut brings others into view, so it is asked for again."""
        while not is_overdue(self.run.deadline):
            began, since, landed = now(), first_day(self.feed, self.state.caught_up), len(self.deliveries)
            listing = retried(partial(self.source.list, since), self.run.deadline)
            self.problems[:] = [problem for problem in self.problems if problem not in self._unlisted]
            self._unlisted[:] = listing.problems
            self.problems.extend(listing.problems)
            checkpoints = Checkpoints(self.run.services)
            again = self._take(self._look(listing, began), checkpoints)
            checkpoints.save()
            if again is not None or not listing.cut or self.feed.after == "keep" or len(self.deliveries) == landed:
                return again
        return 0

    def _wait_out(self, seconds: float) -> bool:
        task = f"Waiting for the files of {self.feed.name} to settle"
        end = Deadline.after(seconds)
        if seconds > min(LONGEST_WAIT_SECONDS, self.run.deadline.left):
            return False
        try:
            while not end.passed:
                self.run.services.progress.update(task, int(seconds - end.left), round(seconds))
                if not self.run.wait(min(end.left, 1)):
                    return False
        finally:
            self.run.services.progress.finish(task)
        return True

    def _look(self, listing: Listing, began: datetime) -> list[FileWithState]:
        """Note since when each listed file has been as it is."""
        services = self.run.services
        states = file_states(services.database, self.feed.name, (file.path for file in listing.files))
        recover(services, self.feed, states.values())
        with ThreadPoolExecutor(self.source.lanes) as pool:
            each = pool.map if self.source.lanes > 1 else map
            files = list(each(lambda file: self._exact(file, states[file.path]), listing.files))
        seen = [(file, states[file.path]) for file in files if file]
        changed = [state for file, state in seen if _observe(file, state, self.state.listed)]
        if not is_overdue(self.run.deadline):
            self.state.listed = began
        save_feed(self.lease, self.state)
        save_files(services.database, changed)
        if self.feed.after != "keep" and not listing.problems:
            mark_gone(services.database, self.feed.name, states.values())
        return _in_order(seen)

    def _exact(self, file: RemoteFile, state: FileState) -> RemoteFile | None:
        if file.rough is None:
            return file
        # Any rewrite of an old file shows even in a rough listing, so the server need not be asked about each.
        is_old = file.written_by is not None and file.written_by < time.time()
        if is_old and state.version and state.version.tag and state.rough == file.rough:
            return replace(file, size=state.version.size, version_tag=state.version.tag, modified=state.modified)
        if is_overdue(self.run.deadline):
            return None
        try:
            exact = retried(lambda: self.source.inspect(file), self.run.deadline)
        except Refusal:
            # If it has landed, it can stay as it was. If not, fetching it will say what is wrong.
            return None if state.read is not None else file
        return exact and replace(exact, rough=file.rough if is_old else None)

    def _take(self, seen: list[FileWithState], checkpoints: Checkpoints) -> float | None:
        if is_overdue(self.run.deadline):
            return 0  # not every file may have been looked at, so the order is not known
        work = [(file, state) for file, state in seen if self._needs_work(state)]
        for done, (file, state) in enumerate(work):
            self.run.services.progress.update(self.run.task(self.feed), done, len(work))
            # Every run lands a file, however short it is, so that a backlog always shrinks.
            if self.run.stopped.is_set() or (self.deliveries and self.run.deadline.passed):
                return 0
            try:
                if not is_current(state) and self._settles_in(state) > 0:
                    raise Unsettled
                if not self._take_one(file, state, checkpoints):
                    return _NEXT_TRY_SECONDS
            except _NoRoom:
                return 0
            except Unsettled:
                if state.unread_versions > MOST_UNREAD_VERSIONS:
                    self.problems.append(f"{file.name} never stops changing, so it cannot be taken.")
                    continue
                waiting = [pair for pair in work[done:] if pair[1].read is None or pair[1] is state]
                self.unsettled.extend(file.name for file, _ in waiting)
                return max(0, *(self._settles_in(state) for _, state in waiting))
        return None

    def _needs_work(self, state: FileState) -> bool:
        return not state.oversized and (self.feed.after != "keep" or not is_current(state))

    def _settles_in(self, state: FileState) -> float:
        return state.since + self.feed.settle - time.time()

    def _take_one(self, file: RemoteFile, state: FileState, checkpoints: Checkpoints) -> bool:
        """Whether later files may go ahead."""
        fetch = Fetch(self.run.services, self.feed, self.source, file, state, self.run.deadline)
        try:
            if not is_current(state):
                with self.run.room_for(file):
                    checkpoints.before_landing()
                    delivery = fetch.land()
                checkpoints.save_later(state)
                self._announce(delivery)
        except SourceError as error:
            return self._failed(fetch, error)
        if self.feed.after != "keep" and state.read is not None:
            checkpoints.save()  # or the next file of this name could pass for the one that has landed
            self.lease.check()
            try:
                fetch.dispose()
            except SourceError as error:
                verb = "deleted" if self.feed.after == "delete" else "moved"
                self.problems.append(f"{file.name} has landed, but was not {verb}: {error}")
        return True

    def _failed(self, fetch: Fetch, error: SourceError) -> bool:
        state = fetch.state
        if state.refused:
            return True
        state.failures += 1
        # One that was only being read again to compare has landed, so it is no failed delivery.
        if state.failures < FETCH_TRIES or state.read is not None:
            self.problems.append(f"{fetch.file.name} cannot be fetched: {error}")
            save_files(self.run.services.database, [state])
            return state.failures >= FETCH_TRIES
        reason = f"It could not be fetched in {FETCH_TRIES} pulls: {error} A later pull takes it once it can be."
        self._announce(fetch.give_up(reason))
        return True

    def _announce(self, delivery: Delivery | None) -> None:
        if delivery:
            self.deliveries.append(delivery)
            if self.run.landed:
                self.run.landed(delivery)


def _observe(file: RemoteFile, state: FileState, listed_before: datetime | None) -> bool:
    """Bring the state up to date with a listing, and say whether that changed it."""
    version = remote_version(file)
    changed = (state.version, state.rough) != (version, file.rough)
    if state.version is None or not state.version.matches(version):
        state.start_over(_unchanged_since(file, listed_before))
    state.version, state.modified, state.rough = version, file.modified, file.rough
    return changed


def _unchanged_since(file: RemoteFile, listed_before: datetime | None) -> float:
    """A time older than the last listing, which did not show this version, was set by the uploader."""
    earliest = listed_before.replace(tzinfo=UTC).timestamp() if listed_before else 0
    believed = file.written_by is not None and file.written_by >= earliest
    return min(file.written_by or 0, time.time()) if believed else time.time()


def _in_order(seen: list[FileWithState]) -> list[FileWithState]:
    """By time, then by the folder's date and the name. A file with no time follows the one before it by name."""
    by_name = sorted(seen, key=lambda pair: _name_order(pair[0]))
    own_times = [file.modified or 0.0 for file, _ in by_name]
    times: Iterable[float] = accumulate(own_times, lambda earlier, own: own or earlier)
    return [pair for _, pair in sorted(zip(times, by_name, strict=True), key=lambda timed: timed[0])]


def _name_order(file: RemoteFile) -> tuple[date, str, str]:
    """part_2 comes before part_10."""
    return file.day or date.min, re.sub(r"[0-9]+", lambda digits: digits[0].zfill(20), file.name), file.path
