"""A folder as the bucket."""

import builtins
import fcntl
import filecmp
import hmac
import os
import signal
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO
from urllib.parse import urlencode

from chalicelib.core.disks import is_full
from chalicelib.core.errors import Forbidden, NotFound, Unavailable
from chalicelib.store.bucket import versions
from chalicelib.store.bucket.objects import (
    LINK_SECONDS,
    Stored,
    attachment,
    chunks_of,
    is_dropped,
    is_tagged,
    lasting_path,
    scratch_file,
)

_QUIET_SECONDS = 5


class FolderBucket:
    link_path = "/_bucket"
    lanes = 1

    def __init__(self, root: Path) -> None:
        self.root = root.resolve()
        self.origin = ""
        """Where the local server, which honours the links, listens."""
        self._link_secret = os.urandom(32)

    @property
    def name(self) -> str:
        return str(self.root)

    def put(self, key: str, chunks: Iterable[bytes]) -> Stored:
        partial = self.root / ".partial" / os.urandom(12).hex()
        try:
            with self._errors(key):
                partial.parent.mkdir(parents=True, exist_ok=True)
                file = partial.open("wb", buffering=0)
            with file:
                fcntl.flock(file, fcntl.LOCK_EX)  # which tells `tidy` that its writer lives
                # An OSError from `chunks` is the caller's own, so only the writes are guarded.
                for chunk in chunks:
                    with self._errors(key):
                        rest = memoryview(chunk)
                        while rest:
                            rest = rest[file.write(rest) :]
                with self._errors(key):
                    os.fsync(file.fileno())
                    stored = versions.stored_file(key, os.fstat(file.fileno()))
                    self._rename(partial, key)
            return stored
        except BaseException:
            with suppress(OSError):
                partial.unlink()
            raise

    def read(self, key: str) -> Iterator[bytes]:
        with self._errors(key), self._path(key).open("rb") as file:
            yield from chunks_of(file)

    def _chunks(self, key: str, file: BinaryIO) -> Iterator[bytes]:
        with self._errors(key):
            yield from chunks_of(file)

    @contextmanager
    def fetch(self, stored: Stored) -> Iterator[Path]:
        # Another loader may move any file while it is being read, and a person may overwrite their own.
        dropped = is_dropped(stored.key)
        key = self._keep(stored) if dropped else stored.key
        with ExitStack() as files:
            with self._errors(key):
                original = files.enter_context(self._path(key).open("rb"))
            path = lasting_path(original) if dropped or is_tagged(key) else None
            if path is None:
                path = files.enter_context(scratch_file())
                with path.open("wb") as copy:
                    copy.writelines(self._chunks(key, original))
            if not dropped:
                self._exactly(stored)
            yield path

    def _keep(self, dropped: Stored) -> str:
        """The key of a copy that lasts until the file is moved, so that what was loaded can always be archived."""

        def unchanged() -> Iterator[bytes]:
            yield from self.read(dropped.key)
            self._exactly(dropped)

        if not self.has_copy(dropped):
            self.put(versions.kept_key(dropped), unchanged())
        return versions.kept_key(dropped)

    def has_copy(self, stored: Stored) -> bool:
        return bool(self.versions(versions.kept_key(stored)))

    def versions(self, key: str) -> builtins.list[Stored]:
        """A listing would go through all that lies beside it."""
        with suppress(NotFound), self._errors(key):
            return [versions.stored_file(key, self._path(key).stat())]
        return []

    def list(self, prefix: str) -> builtins.list[Stored]:
        found = []
        for folder, _, files in os.walk(self._path(prefix.rpartition("/")[0] or ".")):
            above = Path(folder).relative_to(self.root)
            for file in files:
                key = (above / file).as_posix()
                if key.startswith(prefix):
                    with suppress(FileNotFoundError):
                        if key != (spelled := os.fsencode(key).decode(errors="backslashreplace")):
                            self._rename(self.root / key, key := spelled)  # a key must be UTF-8, as in S3
                        status = os.stat(self.root / key)
                        # Not the modification time, which `mv` and `cp -p` carry over from elsewhere.
                        found.append((status.st_ctime_ns, status.st_mtime_ns, key, versions.stored_file(key, status)))
        return [row[-1] for row in sorted(found)]

    def is_complete(self, stored: Stored) -> bool:
        with suppress(NotFound), self._errors(stored.key):
            if not _being_written(self._exactly(stored)):
                versions.keep_note(self.root, stored)
                return bool(self._exactly(stored))
        return False

    def is_same(self, earlier: Stored, found: Stored) -> bool:
        with suppress(NotFound), self._errors(found.key):
            return versions.is_same(self.root, earlier, found)
        return False

    def free_bytes(self) -> float:
        with self._errors("."):
            disk = os.statvfs(self.root)
        return disk.f_bavail * disk.f_frsize

    def tidy(self) -> None:
        for partial in self.root.glob(".partial/*"):
            with suppress(OSError), partial.open("rb") as file:
                status = os.fstat(file.fileno())
                # One that has only just been made is empty, and may not be locked yet.
                if status.st_size or status.st_mtime < time.time() - 60:
                    fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    partial.unlink()

    def copy(self, stored: Stored, key: str) -> Stored:
        self._exactly(stored)
        return self.put(key, self.read(stored.key))

    def move(self, stored: Stored, key: str) -> None:
        with suppress(NotFound), self._errors(key):
            if is_dropped(stored.key):
                self._move_dropped(stored, key)
            else:
                self._rename(self._exactly(stored), key)
                self._clear_up_after(stored.key)

    def _move_dropped(self, dropped: Stored, key: str) -> None:
        """Only its copy moves: it may be a link to a file that goes on changing, or have other bytes by now."""
        if self.has_copy(dropped) or not self.versions(key):
            self._rename(self._path(self._keep(dropped)), key)
        if not self.versions(dropped.key):
            self._clear_up_after(dropped.key)
        elif filecmp.cmp(self._exactly(dropped), self._path(key), shallow=False):
            self.delete(dropped)

    def delete(self, stored: Stored) -> None:
        with suppress(NotFound), self._errors(stored.key):
            if is_dropped(stored.key):
                self._path(versions.kept_key(stored)).unlink(missing_ok=True)
            self._exactly(stored).unlink()
            self._clear_up_after(stored.key)

    def link(self, key: str, filename: str, content_type: str = "application/octet-stream") -> str:
        return self._sign(method="GET", key=key, filename=filename, type=content_type)

    def upload_link(self, key: str) -> str:
        return self._sign(method="PUT", key=key)

    def download(self, parameters: dict[str, str]) -> tuple[Path, dict[str, str]]:
        """The file and the headers for a link, given by its query parameters."""
        path = self._path(self._linked_key("GET", parameters))
        if not path.is_file():
            raise NotFound("The file is no longer there.")
        return path, {"Content-Type": parameters["type"], "Content-Disposition": attachment(parameters["filename"])}

    def upload(self, parameters: dict[str, str], chunks: Iterator[bytes]) -> None:
        self.put(self._linked_key("PUT", parameters), chunks)

    def _linked_key(self, method: str, parameters: dict[str, str]) -> str:
        terms = {name: value for name, value in parameters.items() if name != "signature"}
        signed = hmac.compare_digest(self._signature(terms).encode(), parameters.get("signature", "").encode())
        if not signed or terms["method"] != method or float(terms["expires"]) < time.time():
            raise Forbidden("This link is wrong or has expired.", "Ask for a new one.")
        return terms["key"]

    def _sign(self, **terms: str) -> str:
        terms["expires"] = str(int(time.time()) + LINK_SECONDS)
        return f"{self.origin}{self.link_path}?{urlencode({**terms, 'signature': self._signature(terms)})}"

    def _signature(self, terms: dict[str, str]) -> str:
        return hmac.new(self._link_secret, urlencode(sorted(terms.items())).encode(), "sha256").hexdigest()

    def _path(self, key: str) -> Path:
        if key.startswith("/") or ".." in key.split("/"):
            raise ValueError(f"The key {key!r} leads out of the bucket")
        return self.root / key

    def _exactly(self, stored: Stored) -> Path:
        path = self._path(stored.key)
        with self._errors(stored.key):
            if not versions.is_same(self.root, stored, versions.stored_file(stored.key, path.stat())):
                raise NotFound(f"{stored.key} has been replaced.")
        return path

    def _rename(self, source: Path, key: str) -> None:
        target = self._path(key)
        target.parent.mkdir(parents=True, exist_ok=True)
        source.replace(target)
        # Until its folder is on disk too, a power cut can take the new name back.
        folder = os.open(target.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)

    def _clear_up_after(self, key: str) -> None:
        versions.drop_note(self.root, key)
        # People copy files into landing/<feed>/, so folders of that depth stay.
        if key.count("/") > 2:
            with suppress(OSError):
                self._path(key).parent.rmdir()

    @contextmanager
    def _errors(self, key: str) -> Iterator[None]:
        try:
            yield
        except FileNotFoundError:
            raise NotFound(f"{key} is not in the bucket.") from None
        except OSError as error:
            if is_full(error):
                raise Unavailable(f"The disk of the bucket folder {self.root} is full.", "Make room there.") from error
            raise Unavailable(f"The bucket folder cannot be used: {error.strerror}.") from error


def _being_written(path: Path) -> bool:
    """Where the system cannot tell, this waits for a moment, after which a file that is still growing has changed."""
    with path.open("rb") as file:
        try:
            # Linux refuses a read lease on a file that anyone has open for writing. It signals a lease's holder when
            # someone else opens the file, so the signal is set to one that does nothing.
            fcntl.fcntl(file, fcntl.F_SETSIG, signal.SIGURG)
            fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_RDLCK)
        except BlockingIOError:
            return True
        except (AttributeError, OSError):
            time.sleep(min(max(path.stat().st_ctime + _QUIET_SECONDS - time.time(), 0), _QUIET_SECONDS))
    return False
