"""ZIP, tar and gzip, opened without unpacking anything to disk."""

import gzip
import io
import struct
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import BinaryIO, Self, cast

from chalicelib.core import limits
from chalicelib.core.errors import BadFile

ZIP_MARKS = (b"PK\x03\x04", b"PK\x05\x06", b"PK\x07\x08")
GZIP_MARK = b"\x1f\x8b"

_UTF8_NAME = 0x800
_DIRECTORY_BYTES = 400 * limits.ARCHIVE_MEMBERS
_METHODS = {9: "Deflate64", 12: "bzip2", 14: "LZMA", 93: "Zstandard"}
_SPLIT = "Split it into smaller archives."


class PastLimit(BadFile):
    """The whole delivery is refused, and not only the member at hand."""


@dataclass
class ArchiveUsage:
    """What the archives of one delivery, at every depth, have used of the limits."""

    size: int = 0
    members: int = 0

    def add(self, size: int, members: int = 0) -> None:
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
    except (zipfile.BadZipFile, tarfile.TarError, gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise _damaged(error) from None


def _damaged(error: Exception) -> BadFile:
    return BadFile(f"it is damaged or cut short ({str(error)[:100] or 'it ends early'}).", "Ask for it again.")


def open_gzip(source: BinaryIO, usage: ArchiveUsage) -> BinaryIO:
    """It is read through once, since gzip does not state its size."""
    source.seek(0)
    stream = gzip.GzipFile(fileobj=source, mode="rb")
    while block := stream.read(limits.MB):
        usage.add(len(block))
    return cast(BinaryIO, stream)


def in_memory(source: BinaryIO) -> BinaryIO:
    """For a format that is read out of order, which a packed stream does very slowly."""
    source.seek(0)
    if isinstance(source, io.BytesIO):
        return source
    content = source.read(limits.INNER_BYTES + 1)
    if len(content) > limits.INNER_BYTES:
        message = f"it is larger than {limits.INNER_BYTES // limits.MB} MB, the limit for such a file in an archive."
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


@dataclass(frozen=True, slots=True)
class Member:
    name: str
    size: int
    open: Callable[[], BinaryIO]


class Zip:
    def __init__(self, source: BinaryIO, depth: int, usage: ArchiveUsage) -> None:
        self.depth = depth
        """How many archives it is inside."""
        with _headers_checked():
            self._archive = zipfile.ZipFile(source)
        listed = [Member(_zip_name(one), one.file_size, partial(self._open, one)) for one in self._archive.infolist()]
        self.members = [one for one in listed if one.size or not one.name.endswith("/")]
        usage.add(sum(one.size for one in self.members), len(self.members))

    def _open(self, member: zipfile.ZipInfo) -> BinaryIO:
        if member.flag_bits & 1:
            raise BadFile("it is encrypted.", "Ask for an archive without a password.")
        # Python unpacks the other methods with no bound on memory, or not at all.
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            method = _METHODS.get(member.compress_type, "an unusual method")
            raise BadFile(f"it is packed by {method}.", "Ask for a ZIP with the usual method, Deflate.")
        with _headers_checked():
            return cast(BinaryIO, self._archive.open(member))


def _zip_name(member: zipfile.ZipInfo) -> str:
    """A ZIP does not say which code page a name is in, so one that is not UTF-8 is shown with escapes."""
    raw = member.filename.encode("utf-8" if member.flag_bits & _UTF8_NAME else "cp437", "backslashreplace")
    name = raw.decode("utf-8", "ignore")
    # Old programs on Windows separate folders by a backslash. In Shift JIS, that byte is half of many characters.
    return name.replace("\\", "/") if name.encode() == raw else raw.decode("ascii", "backslashreplace")


def is_tar(head: bytes) -> bool:
    return head[257:263] in (b"ustar\0", b"ustar ")


class Tar:
    """It has no list of members, so they are found one after the other."""

    def __init__(self, source: BinaryIO, depth: int, usage: ArchiveUsage) -> None:
        self.depth = depth
        self.members = self._members(source, usage)

    def _members(self, source: BinaryIO, usage: ArchiveUsage) -> Iterator[Member]:
        source.seek(0)
        with damage_refused(), _headers_checked():
            archive = tarfile.TarFile(fileobj=source, tarinfo=_TarHeader, encoding="utf-8", errors="backslashreplace")
            for one in archive:
                usage.add(one.size if one.issparse() else 0, 1)
                if not one.isdir():
                    yield Member(one.name.removeprefix("./"), one.size, partial(_unpack, archive, one))
            # tarfile takes a damaged or missing header for the end.
            source.seek(archive.offset)
            if source.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
                raise EOFError


class _TarHeader(tarfile.TarInfo):
    @classmethod
    def frombuf(cls, buf: bytes | bytearray, encoding: str, errors: str) -> Self:
        """tarfile reads an extended header into memory, whatever its size."""
        header = super().frombuf(buf, encoding, errors)
        if header.size < 0 or (header.size > limits.MB and not header.isfile()):
            raise tarfile.ReadError("a header has an impossible size")
        return header


def _unpack(archive: tarfile.TarFile, member: tarfile.TarInfo) -> BinaryIO:
    if not member.isfile():
        raise BadFile("it is a link or a device, not a file.", "Ask for an archive with the file itself.")
    stream = cast(BinaryIO, archive.extractfile(member))
    # Readers go back to a member's start, for which gzip would unpack all the members before it again.
    return in_memory(stream) if member.size <= limits.INNER_BYTES else stream


@contextmanager
def _headers_checked() -> Iterator[None]:
    try:
        yield
    except (NotImplementedError, ValueError, OverflowError, OSError, struct.error) as error:
        raise _damaged(error) from None
