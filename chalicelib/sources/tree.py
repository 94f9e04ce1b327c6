"""What FTP and SFTP have in common: a tree of folders to walk, and files to delete or move."""

import posixpath
import re
from abc import ABC, abstractmethod
from collections.abc import Generator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime
from urllib.parse import unquote, urlsplit

from chalicelib.core.config import Feed
from chalicelib.core.errors import BadConfig
from chalicelib.sources.selection import dated, takes
from chalicelib.sources.source import MOST_DEPTH, Listing, Refusal, RemoteFile, SourceError, printable

# Many servers give local time as if it were UTC. That is up to 12 hours behind, and clocks drift as well.
_CLOCK_DOUBT = 14 * 3600


@dataclass(frozen=True, slots=True)
class ListedItem:
    """One line of a folder's listing. The fields are those of RemoteFile."""

    name: str
    size: int | None = None
    modified: float | None = None
    resolution: float = 1
    rough: str | None = None
    is_folder: bool = False
    identity: str | None = None
    """The same for a folder and for every link to it."""


@dataclass(frozen=True)
class Folder:
    entries: list[ListedItem]
    cut: bool = False
    """The server has, or may have, more than it shows."""


class TreeSource(ABC):
    lanes = 1
    certificate_expires: datetime | None = None

    def __init__(self, feed: Feed, default_port: int) -> None:
        url = urlsplit(feed.url or "")
        self.feed = feed
        self.host, self.port = url.hostname or "", url.port or default_port
        self.user = unquote(url.username or "")
        self.server = f"{self.host}:{self.port}"
        # "#" and "?" mean nothing to these protocols, so they belong to the folder's name.
        path = (feed.url or "").partition(url.netloc)[2]
        fixed, self._dated_part = re.split(r"(?=/[^/]*[{}])|\Z", path, maxsplit=1)
        self._folder = _unquoted(fixed)
        # No cached_property: in Python 3.11 all instances share its lock, so a dead partner would hold up the rest.
        self._root = ""
        self._moved: dict[str, set[str] | None] = {}
        """The names that are taken in each folder that files are moved to; None if they cannot all be listed."""

    @abstractmethod
    def _roots(self, folder: str) -> list[str]:
        """The absolute paths that a URL's folder may stand for, the likelier first."""

    @abstractmethod
    def _is_folder(self, path: str) -> bool: ...

    @abstractmethod
    def _list(self, folder: str) -> Folder | None:
        """None if there is no such folder."""

    @abstractmethod
    def _entry(self, path: str) -> ListedItem | None: ...

    @abstractmethod
    def _read(self, path: str, size: int | None) -> Generator[bytes, None, None]: ...

    @abstractmethod
    def _delete(self, path: str) -> None: ...

    @abstractmethod
    def _rename(self, path: str, target: str) -> None: ...

    @abstractmethod
    def _make_folder(self, path: str) -> None: ...

    def _identity(self, folder: str) -> str | None:
        """ListedItem.identity, on a server that lists a link to a folder as a folder."""
        return None

    def list(self, since: date) -> Listing:
        self._root = self._root or self._find_root()
        listing = Listing()
        seen: set[str] = set()
        for folder, day in dated(self._dated_part.strip("/"), since).items():
            self._walk(_unquoted(folder), day, listing, seen)
        if not listing.folders and not self._dated_part:
            raise self._no_folder()
        return listing

    def inspect(self, file: RemoteFile) -> RemoteFile | None:
        entry = self._entry(self._absolute(file.path))
        return _remote_file(file.path, entry, file.day) if entry and not entry.is_folder else None

    def read(self, file: RemoteFile) -> Generator[bytes, None, None]:
        return self._read(self._absolute(file.path), file.size)

    def dispose(self, file: RemoteFile) -> None:
        if self._done is None:
            self._delete(self._absolute(file.path))
        else:
            self._rename(self._absolute(file.path), self._free_name(posixpath.join(self._done, file.path)))

    def _find_root(self) -> str:
        for root in dict.fromkeys(self._roots(self._folder)):
            if self._is_folder(root):
                return posixpath.normpath(root)
        raise self._no_folder()

    @property
    def _done(self) -> str | None:
        """The folder that files are moved to."""
        if not self.feed.after.startswith("move:"):
            return None
        done = self._absolute(self.feed.after.removeprefix("move:").strip())
        if done == self._root:
            raise BadConfig("after moves files to the folder that they are in.", 'Name another, as in "move:done".')
        return done

    def _absolute(self, path: str) -> str:
        return posixpath.normpath(posixpath.join(self._root, path))

    def _no_folder(self) -> BadConfig:
        message = f"{self.server} has no folder {printable(self._folder or '/')} that this user may open."
        return BadConfig(message, "Check the path in the feed's url, and its letter case.")

    def _walk(self, folder: str, day: date | None, listing: Listing, seen: set[str]) -> None:
        if self._absolute(folder) == self._done:
            return
        listed = self._list(self._absolute(folder))
        if listed is None:
            return
        listing.folders += 1
        if listed.cut:
            listing.cut = True
            listing.problems.append(
                f"{self.server} cuts the listing of {printable(self._absolute(folder))} short, so files other than the"
                f" {len(listed.entries):,} shown cannot land. Ask the partner to raise its limit or to clear old files."
            )
        if self.feed.recursive and not folder:
            seen.update(filter(None, [self._identity(self._root)]))
        for entry in listed.entries:
            # A name is one step, so that no listing leads out of the feed's folder.
            if entry.name in ("", ".", "..") or re.search(r"[/\0\r\n]|\.\.\\", entry.name):
                continue
            path = posixpath.join(folder, entry.name)
            if not entry.is_folder:
                listing.add(_remote_file(path, entry, day), takes(self.feed, path))
            elif self.feed.recursive and not entry.name.startswith(".") and entry.identity not in seen:
                seen.update(filter(None, [entry.identity]))
                self._descend(path, day, listing, seen)

    def _descend(self, folder: str, day: date | None, listing: Listing, seen: set[str]) -> None:
        if folder.count("/") >= MOST_DEPTH:
            raise SourceError(f"The folders on {self.server} nest over {MOST_DEPTH} deep.", "Is a link leading back?")
        before = listing.folders
        with suppress(Refusal):
            self._walk(folder, day, listing, seen)
        if listing.folders == before and self._absolute(folder) != self._done:
            listing.problems.append(f"The folder {printable(folder)} cannot be listed.")

    def _free_name(self, target: str) -> str:
        """A name in an existing folder, under which no earlier file is lost."""
        folder, name = posixpath.split(target)
        if folder not in self._moved:
            self._make_folders(folder)
            listed = self._list(folder) or Folder([])
            self._moved[folder] = None if listed.cut else {entry.name.casefold() for entry in listed.entries}
        if (taken := self._moved[folder]) is not None and name.casefold() not in taken:
            taken.add(name.casefold())
            return target
        stem, extension = posixpath.splitext(target)
        return f"{stem}.{datetime.now(UTC):%Y%m%dT%H%M%S%f}{extension}"

    def _make_folders(self, folder: str) -> None:
        if folder.strip("/") and not self._is_folder(folder):
            self._make_folders(posixpath.dirname(folder))
            self._make_folder(folder)


def _remote_file(path: str, entry: ListedItem, day: date | None) -> RemoteFile:
    # A server with no clock, or no time for the file, says 1970.
    believable = entry.modified is not None and entry.modified > 86400 * 365
    return RemoteFile(
        path,
        printable(path),
        entry.size,
        version_tag=repr(entry.modified) if entry.modified else "",
        resolution=entry.resolution,
        modified=entry.modified,
        written_by=(entry.modified or 0) + entry.resolution + _CLOCK_DOUBT if believable else None,
        rough=entry.rough,
        day=day,
    )


def _unquoted(path: str) -> str:
    return unquote(path, errors="surrogateescape")
