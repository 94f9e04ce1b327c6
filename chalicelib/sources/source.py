"""What a pull needs of a partner's server, whatever its protocol."""

import socket
import ssl
from collections.abc import Callable, Generator
from dataclasses import dataclass, field
from datetime import date, datetime
from typing import Protocol

from chalicelib.core.errors import BadConfig, FeeddockError, Unavailable
from chalicelib.sources.pace import LEAST_BYTES_A_SECOND, PullOverdue, Trickle

CHUNK_BYTES = 1024 * 1024
MOST_FILES = 200_000
MOST_DEPTH = 20

ReadSecret = Callable[[str], bytes]


@dataclass(frozen=True, slots=True)
class RemoteFile:
    path: str
    """What tells it from the feed's other files. Bytes that are not UTF-8 are surrogates."""
    name: str
    """What a person sees."""
    size: int | None = None
    version_tag: str = ""
    """The server's words for this version: its time or ETag. Empty if it has none."""
    resolution: float = 1
    """For how many seconds a rewrite may keep the same version_tag."""
    restless: bool = False
    """The version_tag follows the server's clock, as on a page that a script makes, so it says nothing."""
    modified: float | None = None
    """Its time on the server's clock, which is good for ordering and no more."""
    written_by: float | None = None
    """The latest moment, on our clock, that its time can stand for."""
    rough: str | None = None
    """If `inspect` can tell more than the listing did: what the listing said."""
    day: date | None = None
    """The date of its folder."""
    address: str = ""
    """Where to fetch it, if `path` does not say. It may hold a token, so it is neither shown nor stored."""


@dataclass
class Listing:
    files: list[RemoteFile] = field(default_factory=list)
    """Those that the feed takes."""
    others: int = 0
    """How many more there are."""
    folders: int = 0
    """How many folders were found."""
    problems: list[str] = field(default_factory=list)
    """What could not be listed, though the rest was."""
    cut: bool = False
    """The server shows only so many files of a folder. Others come into view once these are taken away."""

    def add(self, file: RemoteFile, wanted: bool) -> None:
        if not wanted:
            self.others += 1
        elif len(self.files) < MOST_FILES:
            self.files.append(file)
        else:
            raise BadConfig(f"The server lists over {MOST_FILES:,} files.", "Narrow the feed's url or files.")


class Source(Protocol):
    """It connects on first use, and again after `close` or a failure."""

    lanes: int
    """How many threads may call `inspect` at once."""
    certificate_expires: datetime | None

    def list(self, since: date) -> Listing:
        """`since` is the first day of a dated URL."""

    def inspect(self, file: RemoteFile) -> RemoteFile | None:
        """The file as it is now, or None if it is gone."""

    def read(self, file: RemoteFile) -> Generator[bytes, None, None]: ...

    def dispose(self, file: RemoteFile) -> None:
        """Do what the feed's `after` says."""

    def close(self) -> None: ...


class SourceError(Unavailable):
    """The partner's server failed, and not our bucket or database."""


class Hiccup(SourceError):
    """A failure that may be over in a second."""


class Refusal(SourceError):
    """The server works, and says no to this one request."""


class Busy(Hiccup, Refusal):
    """The server says no to this one request, for now."""


def network_error(server: str, error: BaseException, *, connecting: bool) -> FeeddockError:
    if isinstance(error, socket.gaierror):
        kind = Hiccup if error.errno == socket.EAI_AGAIN else SourceError
        return kind(f"The host name of {server} cannot be resolved.", "Check the feed's url.")
    if isinstance(error, Trickle):
        hint = "Tell the partner. A longer timeout lets a small file through."
        return SourceError(f"{server} sends too slowly: under {LEAST_BYTES_A_SECOND:,} bytes a second.", hint)
    if isinstance(error, PullOverdue):
        return SourceError(f"{server} did not finish in the time that a pull has.")
    if isinstance(error, TimeoutError):
        if not connecting:
            return Hiccup(f"{server} stopped answering.", "If it is only slow, raise the feed's timeout.")
        hint = "Check the url's scheme, host and port, and that the partner's firewall allows this address."
        return SourceError(f"{server} did not answer in time.", hint)
    if isinstance(error, ConnectionRefusedError):
        return Hiccup(f"{server} refused the connection.", "Check the url's host and port, and that the server is up.")
    if connecting and isinstance(error, OSError) and not isinstance(error, ssl.SSLError) and error.strerror:
        return Hiccup(f"{server} cannot be reached: {error.strerror}.")
    return Hiccup(f"The connection to {server} broke off.")


def read_password(read_secret: ReadSecret, reference: str | None) -> bytes | None:
    """Editors add a line end to a file, and Notepad a byte-order mark."""
    return read_secret(reference).removeprefix(b"\xef\xbb\xbf").rstrip(b"\r\n") if reference else None


def printable(text: str) -> str:
    """A server's text, made safe for a terminal and for MongoDB."""
    return "".join(char if char.isprintable() or char in "\xa0\u3000" else "\ufffd" for char in text)
