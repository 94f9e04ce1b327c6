"""ZIP and gzip, opened without unpacking anything to disk."""

import gzip
import io
import re
import struct
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import BinaryIO, cast

from chalicelib.core import limits
from chalicelib.core.errors import BadFile

ZIP_MARKS = (b"PK\x03\x04", b"PK\x05\x06", b"PK\x07\x08")
GZIP_MARK = b"\x1f\x8b"

_LITTER = re.compile(r"(?i)(?:\A|[/\\])(?:__MACOSX[/\\]|\.[^./\\]|~\$|(?:Thumbs\.db|desktop\.ini)\Z)|[/\\]\Z")
_DIRECTORY_BYTES = 400 * limits.ARCHIVE_MEMBERS
_METHODS = {9: "Deflate64", 12: "bzip2", 14: "LZMA", 93: "Zstandard"}
_SPLIT = "Split it into smaller archives."


class PastLimit(BadFile):
    """The whole delivery is refused, and not only the member at hand."""


@dataclass
class Allowance:
    """What the archives of one delivery, at every depth, have used of the limits."""

    size: int = 0
    members: int = 0

    def spend(self, size: int, members: int = 0) -> None:
        self.size += size
        self.members += members
        if self.size > limits.UNPACKED_BYTES:
            raise PastLimit(f"it unpacks to more than {limits.UNPACKED_BYTES // limits.MB:,} MB.", _SPLIT)
        if self.members > limits.ARCHIVE_MEMBERS:
            raise PastLimit(f"it has more than {limits.ARCHIVE_MEMBERS:,} members.", _SPLIT)


@contextmanager
def damage_refused() -> Iterator[None]:
    """Around all that reads packed bytes."""
    try:
        yield
    except (zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise _damaged(error) from None


def _damaged(error: Exception) -> BadFile:
    return BadFile(f"it is damaged or cut short ({str(error)[:100] or 'it ends early'}).", "Ask for it again.")


def open_gzip(source: BinaryIO, allowance: Allowance) -> BinaryIO:
    """It is read through once, since gzip does not state its size."""
    source.seek(0)
    stream = gzip.GzipFile(fileobj=source, mode="rb")
    while block := stream.read(limits.MB):
        allowance.spend(len(block))
    return cast(BinaryIO, stream)


def in_memory(source: BinaryIO) -> BinaryIO:
    """For a format that is read out of order, which a packed stream does very slowly."""
    source.seek(0)
    content = source.read(limits.INNER_BYTES + 1)
    if len(content) > limits.INNER_BYTES:
        message = (
            f"it is larger than {limits.INNER_BYTES // limits.MB} MB, the limit for a workbook or ZIP in an archive."
        )
        raise BadFile(message, "Deliver it as a file of its own.")
    return io.BytesIO(content)


def check_directory(source: BinaryIO) -> None:
    """Refuse a ZIP whose list of members alone would fill the memory, before anything reads that list."""
    source.seek(max(0, source.seek(0, io.SEEK_END) - 66_000))
    tail = source.read()
    for mark, offset, width in ((b"PK\x06\x06", 40, 8), (b"PK\x05\x06", 12, 4)):
        if (at := tail.rfind(mark)) >= 0:
            if int.from_bytes(tail[at + offset : at + offset + width], "little") > _DIRECTORY_BYTES:
                raise PastLimit(f"it has more than {limits.ARCHIVE_MEMBERS:,} members, or is damaged.", _SPLIT)
            return


class Zip:
    def __init__(self, source: BinaryIO, depth: int, allowance: Allowance) -> None:
        self.depth = depth
        """How many archives it is inside."""
        with _headers_checked():
            self._archive = zipfile.ZipFile(source)
        self.members = [one for one in self._archive.infolist() if not _LITTER.search(one.filename)]
        allowance.spend(sum(one.file_size for one in self.members), len(self.members))

    def open(self, member: zipfile.ZipInfo) -> BinaryIO:
        if member.flag_bits & 1:
            raise BadFile("it is encrypted.", "Ask for an archive without a password.")
        # Python unpacks the other methods with no bound on memory, or not at all.
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            method = _METHODS.get(member.compress_type, "an unusual method")
            raise BadFile(f"it is packed by {method}.", "Ask for a ZIP with the usual method, Deflate.")
        with _headers_checked():
            return cast(BinaryIO, self._archive.open(member))


@contextmanager
def _headers_checked() -> Iterator[None]:
    try:
        yield
    except (NotImplementedError, ValueError, OverflowError, OSError, struct.error) as error:
        raise _damaged(error) from None
