"""What feeddock needs of a bucket. S3 and a folder both provide it."""

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, BinaryIO, Protocol
from urllib.parse import quote

LANDING = "landing/"
CHUNK_BYTES = 1024 * 1024
LINK_SECONDS = 300
_HAS_PROC = sys.platform == "linux"


@dataclass(frozen=True, slots=True)
class Stored:
    """One version of one object."""

    key: str
    version: str
    size: int

    @property
    def reusable(self) -> bool:
        """Whether a later object may get the same version, as in an S3 bucket that keeps no versions."""
        return self.version.startswith('"')


class Bucket(Protocol):
    """A method raises NotFound for an object that is gone, and Unavailable when the bucket does not answer."""

    lanes: int
    """How many threads are worth having for requests about different objects."""

    @property
    def name(self) -> str: ...

    def put(self, key: str, chunks: Iterable[bytes]) -> Stored:
        """Store all of `chunks` in flat memory. If they raise, nothing is stored and the error passes through."""

    def read(self, key: str) -> Iterator[bytes]:
        """The newest version, in chunks."""

    def fetch(self, stored: Stored) -> AbstractContextManager[Path]:
        """A local file, not to be changed, with exactly that version."""

    def versions(self, key: str) -> list[Stored]:
        """Of that very key, oldest first."""

    def list(self, prefix: str) -> list[Stored]:
        """Every version under `prefix`, oldest first."""

    def is_complete(self, stored: Stored) -> bool:
        """False while another program may still be writing the object."""

    def has_copy(self, stored: Stored) -> bool:
        """Whether this version can be fetched and moved from a copy that no listing of its key shows."""

    def is_same(self, earlier: Stored, found: Stored) -> bool:
        """Whether an object that is listed now is the one that was `earlier`."""

    def free_bytes(self) -> float: ...

    def tidy(self) -> None:
        """Remove what a `put` has left whose process was killed."""

    def copy(self, stored: Stored, key: str) -> Stored: ...

    def move(self, stored: Stored, key: str) -> None:
        """Does nothing if that version is gone, so it can be repeated."""

    def delete(self, stored: Stored) -> None:
        """Does nothing if that version is gone, and leaves any other alone."""

    def link(self, key: str, filename: str, content_type: str = "application/octet-stream") -> str:
        """A URL that downloads the object with no API key, for LINK_SECONDS."""

    def upload_link(self, key: str) -> str:
        """A URL that takes the object by PUT with no API key, for LINK_SECONDS."""


def is_tagged(key: str) -> bool:
    """Whether feeddock landed this object itself, as landing/<feed>/@<tag>/<name>."""
    parts = key.split("/")
    return len(parts) == 4 and len(parts[2]) == 42 and parts[2].startswith("@")


def is_dropped(key: str) -> bool:
    """Whether someone else put this object into landing/, who may put another in its place."""
    return key.startswith(LANDING) and not is_tagged(key)


def chunks_of(file: BinaryIO) -> Iterator[bytes]:
    return iter(lambda: file.read(CHUNK_BYTES), b"")


@contextmanager
def scratch_file() -> Iterator[Path]:
    """On Linux the file has no name, so a killed loader leaves nothing on the small disk that Lambda then reuses."""
    import tempfile

    with tempfile.TemporaryFile() if _HAS_PROC else tempfile.NamedTemporaryFile(prefix="feeddock-") as file:
        yield lasting_path(file) or Path(file.name)


def lasting_path(file: IO[bytes]) -> Path | None:
    """A path that leads to an open file even once it is moved or removed, on a system that has such paths."""
    return Path(f"/proc/{os.getpid()}/fd/{file.fileno()}") if _HAS_PROC else None


def attachment(filename: str) -> str:
    """A Content-Disposition in which no character of the name has a meaning."""
    return f"attachment; filename*=UTF-8''{quote(filename, safe='')}"
