"""A folder keeps no versions, so a file's version is made from what the system says of it.

Copying the whole folder changes that for every file. A note of a waiting file's digest lets it be known again.
"""

import hashlib
import os
from pathlib import Path

from chalicelib.store.bucket.objects import Stored, is_tagged


def stored_file(key: str, status: os.stat_result) -> Stored:
    # Quoted like an ETag, since a file moved out and back in has the same version again.
    return Stored(key, f'"{status.st_ino}-{status.st_mtime_ns}-{status.st_size}"', status.st_size)


def is_same(root: Path, earlier: Stored, found: Stored) -> bool:
    """Whether `found` is the file that was `earlier`, here or in the folder that this one is a copy of."""
    if (earlier.key, earlier.size) != (found.key, found.size):
        return False
    if earlier == found or is_tagged(found.key):  # a tagged key is written once
        return True
    note = _note(root, found.key)
    try:
        facts, inode = note.read_text().split(), str(note.stat().st_ino)
    except FileNotFoundError:
        return earlier.version.split("-")[1:] == found.version.split("-")[1:]
    # A note that is still in its own inode was not copied, and then the file has been written again.
    return facts[:1] != [inode] and facts[1:] == [earlier.version, _digest(root / found.key)]


def keep_note(root: Path, stored: Stored) -> None:
    note, digest = _note(root, stored.key), _digest(root / stored.key)
    note.parent.mkdir(exist_ok=True)
    with note.open("w") as file:
        file.write(f"{os.fstat(file.fileno()).st_ino} {stored.version} {digest}")


def drop_note(root: Path, key: str) -> None:
    _note(root, key).unlink(missing_ok=True)


def kept_key(dropped: Stored) -> str:
    return f".kept/{hashlib.sha256(f'{dropped.key} {dropped.version}'.encode()).hexdigest()}"


def _note(root: Path, key: str) -> Path:
    return root / ".digests" / hashlib.sha256(key.encode()).hexdigest()


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
