"""A delivered file as parts: one for a plain file, and one for each member of an archive.

This module opens archives. formats.py chooses the reader for what is in them.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import BinaryIO

from xxhash import xxh3_64_intdigest

from chalicelib.core import limits
from chalicelib.core.catalog import Fields, add_fields
from chalicelib.core.config import Feed
from chalicelib.core.errors import BadFile
from chalicelib.core.interpreter import collect_new_garbage
from chalicelib.core.model import Part, Place, SheetReport
from chalicelib.readers.archives import (
    GZIP_MARK,
    ZIP_MARKS,
    ArchiveUsage,
    PastLimit,
    Tar,
    Zip,
    check_directory,
    damage_refused,
    in_memory,
    is_tar,
    open_gzip,
)
from chalicelib.readers.assemble.parts import make_part
from chalicelib.readers.excerpts.mended import excerpt_readers
from chalicelib.readers.formats import Reader, choose_reader, needs_random_access
from chalicelib.readers.members import reason_by_name, reason_by_refusal
from chalicelib.readers.nested.xml_names import NamesClash
from chalicelib.readers.pgp import decrypt, is_encrypted
from chalicelib.readers.resent.recognizer import ReadAgain, Recognizer
from chalicelib.readers.tabular.find_tables import TableContent

# Loads run with the garbage collector off, and each member leaves a few cycles behind.
_COLLECT_EVERY = 100
_NAMED = 20

Via = Callable[[Place, Callable[[], Part]], Part]
"""Gives the part at this place: by the function that reads it, or from elsewhere."""


@dataclass(frozen=True, slots=True)
class _Unpacked:
    """Something that is not an archive, or an archive that could not be opened."""

    member: str | None
    content: Reader | BadFile | str
    """Its reader, or why it cannot be opened, or why it is passed over."""
    excerpt: bool = False


@dataclass
class _Outcomes:
    """What became of the members. A README that is passed over must not make a success of an archive without data."""

    any_read: bool = False
    errors: list[str] = field(default_factory=list)
    passed_over: list[str] = field(default_factory=list)

    def add(self, part: Part) -> None:
        if part.error:
            self.errors.append(part.error)
        elif part.passed_over:
            self.passed_over.append(part.member or "")
        else:
            self.any_read = True

    def check(self) -> None:
        if self.passed_over and not self.any_read:
            names = ", ".join(self.passed_over[:_NAMED]) + (", …" if len(self.passed_over) > _NAMED else "")
            raise BadFile(" ".join(self.errors[:_NAMED]) or f"it holds no data, only {names}.")


def read_file(
    path: Path,
    name: str,
    feed: Feed,
    known: Fields,
    *,
    start: int = 0,
    recognizer: Recognizer | None = None,
    via: Via | None = None,
) -> Iterator[Part]:
    """Each part's fields are added to `known` before it is given. `start` parts are passed over unread.

    `recognizer` is for the first part that has rows, since that may change the records which a later one names.
    """
    with path.open("rb") as source:
        try:
            if path.stat().st_size > limits.FILE_BYTES:
                raise limits.oversized("it")
            files = unpack(lambda: source, None, 0, ArchiveUsage(), feed)
            outcomes = _Outcomes()
            for place, unpacked in islice(_placed(files), start, None):
                if place.number and place.number % _COLLECT_EVERY == 0:
                    collect_new_garbage()
                read = partial(_read, unpacked, feed, known, recognizer)
                part = via(place, read) if via and callable(unpacked.content) else read()
                recognizer = None if part.read else recognizer
                outcomes.add(part)
                add_fields(known, part.fields)
                yield part
                del part  # so that two parts are never in memory at once
            if not start:
                outcomes.check()
        except BadFile as error:
            raise BadFile(f"{name}: {error.message}", error.hint) from None


def _placed(files: Iterator[_Unpacked]) -> Iterator[tuple[Place, _Unpacked]]:
    trail = 0
    for number, unpacked in enumerate(files):
        trail = xxh3_64_intdigest(ascii(unpacked.member).encode(), trail)
        yield Place(number, trail), unpacked


def _read(unpacked: _Unpacked, feed: Feed, known: Fields, recognizer: Recognizer | None) -> Part:
    if isinstance(unpacked.content, str):
        return _passed_over(unpacked.member, unpacked.content)
    try:
        if isinstance(unpacked.content, BadFile):
            raise unpacked.content
        with damage_refused():
            content, prefixed = unpacked.content(feed, known), Fields()
            replaces = feed.mode != "merge" if feed.mode else bool(feed.replace_by) or not content.typed_by_hand
            while True:
                following = None
                if recognizer and isinstance(content, TableContent):
                    content.recognizer = following = recognizer.begin()
                try:
                    part = make_part(content, unpacked.member, feed, known, replaces, following)
                    return replace(part, excerpt=part.excerpt or unpacked.excerpt, typed_by_hand=content.typed_by_hand)
                except NamesClash as clash:
                    prefixed |= clash.fields
                except ReadAgain:
                    pass
                content = unpacked.content(feed, prefixed | known)
    except BadFile as error:
        if unpacked.member is None:
            raise
        if reason := reason_by_refusal(unpacked.member, error):
            return _passed_over(unpacked.member, reason)
        return Part(unpacked.member, error=f"{unpacked.member}: {error}")


def _passed_over(member: str | None, reason: str) -> Part:
    return Part(member, sheets=[SheetReport(None, ignored=reason)], passed_over=True)


def unpack(
    opener: Callable[[], BinaryIO], member: str | None, depth: int, usage: ArchiveUsage, feed: Feed
) -> Iterator[_Unpacked]:
    try:
        with damage_refused():
            opened = _open(opener(), depth, usage, feed)
    except PastLimit:
        raise
    except BadFile as error:
        yield _Unpacked(member, error)
        return
    if not isinstance(opened, Zip | Tar):
        readers = excerpt_readers(opened)
        for kind, reader in readers.items():
            yield _Unpacked(
                "/".join(filter(None, [member, kind])) if len(readers) > 1 else member, reader, excerpt=True
            )
        if not readers:
            yield _Unpacked(member, opened)
        return
    try:
        yield from _unpack_members(opened, member, usage, feed)
    except PastLimit:
        raise
    except BadFile as error:
        yield _Unpacked(member or "(the rest of the archive)", error)


def _unpack_members(archive: Zip | Tar, member: str | None, usage: ArchiveUsage, feed: Feed) -> Iterator[_Unpacked]:
    for inner in archive.members:
        name = f"{member}/{inner.name}" if member else inner.name or "(no name)"
        if reason := reason_by_name(inner.name):
            yield _Unpacked(name, reason)
        else:
            yield from unpack(inner.open, name, archive.depth + 1, usage, feed)


def _open(source: BinaryIO, depth: int, usage: ArchiveUsage, feed: Feed) -> Zip | Tar | Reader:
    source.seek(0)
    head = source.read(512)
    if depth > limits.ARCHIVE_DEPTH:
        raise BadFile(f"it is inside more than {limits.ARCHIVE_DEPTH} archives.")
    if head.startswith(GZIP_MARK):
        return _open(open_gzip(source, usage), depth + 1, usage, feed)
    if is_encrypted(head):
        most = limits.INNER_BYTES if depth else limits.FILE_BYTES
        return _open(decrypt(source, feed, usage, most), depth + 1, usage, feed)
    if is_tar(head):
        return Tar(source, depth, usage)
    if depth and needs_random_access(head):
        source = in_memory(source)
    if head.startswith(ZIP_MARKS):
        check_directory(source)
    return choose_reader(source, head, feed.encoding) or Zip(source, depth, usage)
