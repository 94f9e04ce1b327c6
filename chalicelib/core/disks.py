"""Telling a full disk from other failures, and naming it."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager

from chalicelib.core.errors import DiskFull

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def is_full(error: BaseException) -> bool:
    return isinstance(error, OSError) and error.errno in _NO_ROOM


@contextmanager
def temporary_disk_errors() -> Iterator[None]:
    """Code that writes anywhere else names its own disk, so a lack of room that gets here is the temporary one's."""
    try:
        yield
    except Exception as error:
        import tempfile

        if getattr(error, "sqlite_errorname", None) == "SQLITE_FULL":
            folder = os.environ.get("SQLITE_TMPDIR") or os.environ.get("TMPDIR") or "/var/tmp or /tmp"
        elif is_full(error) or (isinstance(error, FileNotFoundError) and "No usable temporary" in str(error)):
            folder = tempfile.tempdir or os.environ.get("TMPDIR") or "/tmp"
        else:
            raise
        hint = "Make room there, or name a larger one in TMPDIR, and try again."
        raise DiskFull(f"The temporary disk ({folder}) is full.", hint) from error
