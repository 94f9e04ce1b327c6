"""One remote file: landing it whole and once, and only then deleting or moving it."""

import time
from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import dataclass
from hashlib import sha256

from chalicelib.core import limits
from chalicelib.core.config import Feed
from chalicelib.core.deadline import Deadline
from chalicelib.flows.intake.landing import land_pulled, refuse
from chalicelib.flows.services import Services
from chalicelib.sources.retry import retried
from chalicelib.sources.source import Hiccup, RemoteFile, Source, SourceError
from chalicelib.store.delivery import Delivery
from chalicelib.store.mongo.leases import LeaseLost
from chalicelib.store.mongo.pulls.pull_tokens import next_token
from chalicelib.store.mongo.pulls.remote_files import FileState, Version, save_files

_HOUR, _DAY = 3600, 86400
_OVERTIME_SECONDS = 20
_LAST_REQUEST_SECONDS = 5


class Unsettled(Exception):
    """The file is still being written."""


class _Gone(Exception):
    pass


class _SameBytes(Exception):
    pass


class _Oversized(Exception):
    pass


def is_overdue(deadline: Deadline) -> bool:
    """Looking at a listing's files may go on a little past the deadline, so that a short run lands one."""
    return deadline.left < -_OVERTIME_SECONDS


def last_moment(deadline: Deadline) -> Deadline:
    """When a request that is under way is broken off, so that the failure is recorded before Lambda ends the pull."""
    return Deadline(deadline.at + _OVERTIME_SECONDS + _LAST_REQUEST_SECONDS)


def remote_version(file: RemoteFile) -> Version:
    return Version(file.size, file.version_tag, file.restless)


def is_current(state: FileState) -> bool:
    """Whether the bytes on the server can be taken for those that landed, without reading them again."""
    if state.read is None or state.version is None:
        return False
    if state.version.tag and not state.version.restless:
        return state.sure
    return time.time() - state.read < _trusted_seconds(state.read - state.since, state.version, state.sure)


def _trusted_seconds(unchanged_seconds: float, version: Version, sure: bool) -> float:
    """With no time or ETag to go by, a file is read again the more rarely the longer it has stood unchanged."""
    if unchanged_seconds >= _HOUR:
        return min(unchanged_seconds, _DAY)
    return _HOUR if sure and version.size is not None else 0


@dataclass(frozen=True)
class Fetch:
    services: Services
    feed: Feed
    source: Source
    file: RemoteFile
    state: FileState
    deadline: Deadline

    def land(self) -> Delivery | None:
        """None if the file is gone, or is what landed before. The caller saves the state."""
        try:
            return self._land() if self.state.refused else retried(self._land, self.deadline)
        except _Gone:
            return None
        except _Oversized:
            self.state.oversized = True
            return self.give_up(str(limits.oversized("It")))

    def give_up(self, reason: str) -> Delivery:
        token = f"{next_token(self.state)} refused {self.state.since!r} {self.state.oversized}"
        delivery = refuse(self.services, self.feed, self.file.name, f"{self.file.name}: {reason}", token)
        self.state.refused = True
        self._save()
        return delivery

    def dispose(self) -> None:
        """Delete or move the file, unless it has changed since it landed."""
        try:
            retried(self._dispose, self.deadline)
        except _Gone:
            pass
        except (Unsettled, _Oversized):
            return
        self.state.start_over(time.time())
        self._save()

    def _land(self) -> Delivery | None:
        state, began, delivery = self.state, time.time(), None
        try:
            with closing(self._new_chunks()) as chunks:
                delivery = land_pulled(self.services, self.feed, self.file.name, chunks, state)
            if delivery is None:
                raise LeaseLost  # the next pull finds out which bytes the other one has landed
            state.count_landing()
        except _SameBytes:
            pass
        # The tick of the server's clock that gave the version tag is over `resolution` after we first saw it.
        state.sure = began - state.since >= self.file.resolution and not self.file.restless
        state.read, state.failures, state.refused, state.unread_versions = began, 0, False, 0
        return delivery

    def _dispose(self) -> None:
        if self.state.sure:
            self._check_unchanged()
        else:
            digest = sha256()
            for chunk in self._chunks():
                digest.update(chunk)
            if digest.hexdigest() != self.state.digest:
                raise Unsettled
        self.source.dispose(self.file)

    def _new_chunks(self) -> Generator[bytes, None, None]:
        state, digest = self.state, sha256()
        for chunk in self._chunks():
            digest.update(chunk)
            yield chunk
        # Where files are taken away, a new version is a new arrival even with the same bytes.
        if digest.hexdigest() == state.digest and (self.feed.after == "keep" or state.read is not None):
            raise _SameBytes
        state.offered = digest.hexdigest()

    def _chunks(self) -> Iterator[bytes]:
        """All of the version that was listed, or an exception."""
        if (self.file.size or 0) > limits.FILE_BYTES:
            raise _Oversized
        size = 0
        try:
            with closing(self.source.read(self.file)) as chunks:
                for chunk in chunks:
                    size += len(chunk)
                    if size > limits.FILE_BYTES:
                        raise _Oversized
                    yield chunk
        except SourceError as error:
            if not isinstance(error, Hiccup):
                self._check_unchanged()
            raise
        self._check_unchanged()
        if self.file.size not in (None, size):
            raise Hiccup(f"The server lists {self.file.size:,} bytes, but sent {size:,}.")

    def _check_unchanged(self) -> None:
        current = retried(lambda: self.source.inspect(self.file), self.deadline)
        if current is None:
            raise _Gone
        if not remote_version(current).matches(remote_version(self.file)):
            self.state.start_over(time.time())
            self.state.version = remote_version(current)
            self._save()
            raise Unsettled

    def _save(self) -> None:
        save_files(self.services.database, [self.state])
