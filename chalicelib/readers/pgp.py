"""Files that are encrypted with PGP. What they hold is kept in memory, and never written to disk.

The library cannot be stopped at a size, and holds the interpreter's lock while it writes. So it runs in a process of
its own, pgp_process.py, which is ended if the content passes a limit.
"""

import io
import mmap
import re
from collections.abc import Iterator
from contextlib import contextmanager
from subprocess import PIPE
from tempfile import NamedTemporaryFile
from typing import IO, BinaryIO

from chalicelib.core import limits
from chalicelib.core.config import Feed
from chalicelib.core.errors import BadConfig, BadFile
from chalicelib.readers.archives import ArchiveUsage, in_memory
from chalicelib.readers.child_process import running

_ARMOUR = rb"(?:\xef\xbb\xbf)?\s*-----BEGIN PGP MESSAGE"
# RFC 9580: a message starts with the packet of its session key, in the old or the new form, perhaps after a marker.
_MARKER = rb"(?:[\xa8\xca]\x03PGP)?"
_FOR_A_KEY = rb"(?:\x84.|\x85..|\x86....|\xc1(?:[\0-\xbf]|[\xc0-\xdf].|\xff....))[\x03\x06]"
_FOR_A_PASSWORD = rb"[\x8c\xc3].[\x04-\x06]"
_MESSAGE = re.compile(rb"(?s)%s|%s(?:%s|%s)" % (_ARMOUR, _MARKER, _FOR_A_KEY, _FOR_A_PASSWORD))

_ARMOUR_END = re.compile(rb"-----END PGP MESSAGE-----\s*")

_ENCRYPTED = "it is encrypted with PGP, and "
_PROCESS = "chalicelib.readers.pgp_process"
_CAUSES = {
    "no-key": (
        "pgp_key holds no secret key that can decrypt",
        "Give the output of `gpg --export-secret-keys`, for an RSA or elliptic-curve key that has not expired.",
    ),
    "password": ("pgp_key_password is missing or wrong", None),
    "other-key": ("not for the key in pgp_key", "Set the right key, or send the partner this one's public key."),
    "weak": ("in a way that is no longer safe ({})", "Ask for AES, with integrity protection."),
    "damaged": (
        "it is damaged, cut short, joined to another or packed by bzip2 ({})",
        "Ask for it again, packed by zlib or not at all.",
    ),
}


def is_encrypted(head: bytes) -> bool:
    return _MESSAGE.match(head) is not None


def decrypt(source: BinaryIO, feed: Feed, usage: ArchiveUsage, most: int) -> BinaryIO:
    """Up to `most` bytes, all of which have passed the message's check for changes."""
    if not feed.pgp_key:
        raise BadFile("it is encrypted with PGP, and the feed has no key.", 'Set pgp_key = "file:PATH" for the feed.')
    with _on_disk(source) as path:
        if _has_another_message(path):
            raise BadFile("it holds several PGP messages, one after another.", "Ask for each as a file, or in a ZIP.")
        return _run(path, feed, usage, most)


def check_key(feed: Feed) -> None:
    """Raises BadConfig unless `pgp_key` holds a key that can decrypt, and that the password unlocks."""
    try:
        _run(None, feed, ArchiveUsage(), 0)
    except BadFile as error:
        raise BadConfig(error.message.removeprefix(_ENCRYPTED), error.hint) from None


def _run(path: str | None, feed: Feed, usage: ArchiveUsage, most: int) -> BinaryIO:
    key, password = _secret(feed, "pgp_key"), _secret(feed, "pgp_key_password").rstrip(b"\r\n")
    with running(_PROCESS, (path, key, password.decode(errors="replace")), PIPE) as process:
        assert process.stdout and process.stderr
        content = _read(process.stdout, usage, most)
        cause = process.stderr.read().decode(errors="replace")
        if process.wait():
            raise _refusal(cause)
    return content


def _has_another_message(path: str) -> bool:
    """The library stops at the end of an armour, and passes over the rest."""
    with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        end = _ARMOUR_END.search(content) if re.match(_ARMOUR, content) else None
        return bool(end and (_MESSAGE.match(content, end.end()) or content.find(b"-----BEGIN PGP", end.end()) >= 0))


def _secret(feed: Feed, setting: str) -> bytes:
    from chalicelib.aws.secrets import read_secret

    try:
        return read_secret(reference) if (reference := getattr(feed, setting)) else b""
    except BadConfig as error:
        raise BadFile(f"{_ENCRYPTED}{setting} cannot be read.", str(error)) from None


@contextmanager
def _on_disk(source: BinaryIO) -> Iterator[str]:
    """The path of the encrypted bytes. Those of an archive's member are copied."""
    if type(source) is io.BufferedReader:
        yield str(source.name)
        return
    with NamedTemporaryFile() as copy:
        copy.write(in_memory(source).read())
        copy.flush()
        yield copy.name


def _read(output: IO[bytes], usage: ArchiveUsage, most: int) -> BinaryIO:
    content = io.BytesIO()
    while block := output.read(limits.MB):
        usage.add(len(block))
        content.write(block)
        if content.tell() > most:
            message = f"it is larger than {most // limits.MB} MB once it is decrypted."
            raise BadFile(message, "Split it, or zip it before it is encrypted.")
    return content


def _refusal(cause: str) -> Exception:
    kind, _, detail = cause.strip().partition(" ")
    if kind not in _CAUSES:
        return RuntimeError(f"The process that decrypts has failed: {cause[-500:]}")
    message, hint = _CAUSES[kind]
    return BadFile(f"{_ENCRYPTED}{message.format(detail[:200])}.", hint)
