"""A delivered file as parts: one for a plain file, and one for each member of an archive."""

import gc
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import BinaryIO

from chalicelib.core import limits
from chalicelib.core.catalog import Fields, add_fields
from chalicelib.core.config import Feed
from chalicelib.core.errors import BadFile
from chalicelib.core.model import Part, SheetReport
from chalicelib.readers.archives import (
    GZIP_MARK,
    ZIP_MARKS,
    Allowance,
    PastLimit,
    Tar,
    Zip,
    check_directory,
    damage_refused,
    in_memory,
    is_tar,
    open_gzip,
)
from chalicelib.readers.assemble.chunks import Content
from chalicelib.readers.assemble.parts import make_part
from chalicelib.readers.assemble.watched import Watched
from chalicelib.readers.formats import open_content
from chalicelib.readers.members import reason_by_name, reason_by_refusal
from chalicelib.readers.nested.xml_names import NamesClash
from chalicelib.readers.parse_ahead import Ahead
from chalicelib.readers.tabular.find_tables import Tables
from chalicelib.readers.workbooks import open_workbook

# Loads run with the garbage collector off, and each member leaves a few cycles behind.
_COLLECT_EVERY = 100
_NAMED = 20
# The container of Excel 95 to 2003, and the first records of the versions before.
_EXCEL_MARKS = (b"\xd0\xcf\x11\xe0", b"\x09\x00", b"\x09\x02", b"\x09\x04", b"\x09\x08")


@dataclass(frozen=True, slots=True)
class _Leaf:
    """Something that is not an archive, or an archive that could not be opened."""

    member: str | None
    content: Callable[[Feed, Fields], Content] | BadFile | str
    """Its reader, or why it cannot be opened, or why it is passed over."""
    place: int | None = None
    """Its place among the members, if it is directly inside the delivered ZIP."""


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


def read_file(path: Path, name: str, feed: Feed, known: Fields, *, start: int = 0) -> Iterator[Part]:
    """Each part's fields are added to `known` before it is given. `start` parts are passed over unread."""
    with path.open("rb") as source, closing(Ahead(path, feed)) as ahead:
        try:
            if path.stat().st_size > limits.FILE_BYTES:
                raise limits.oversized("it")
            leaves = _leaves(lambda: source, None, 0, Allowance(), feed.encoding)
            outcomes = _Outcomes()
            for number, leaf in enumerate(islice(leaves, start, None), 1):
                if number % _COLLECT_EVERY == 0:
                    gc.collect(0)
                part = _read(leaf, feed, known, ahead)
                outcomes.add(part)
                add_fields(known, part.fields)
                yield part
                del part  # so that two parts are never in memory at once
            if not start:
                outcomes.check()
        except BadFile as error:
            raise BadFile(f"{name}: {error.message}", error.hint) from None


def _read(leaf: _Leaf, feed: Feed, known: Fields, ahead: Ahead) -> Part:
    if isinstance(leaf.content, str):
        return _passed_over(leaf.member, leaf.content)
    try:
        if isinstance(leaf.content, BadFile):
            raise leaf.content
        with damage_refused():
            parsed = None if leaf.place is None else ahead.content(leaf.place, known)
            content, prefixed = parsed or leaf.content(feed, known), Fields()
            replaces = feed.mode != "merge" if feed.mode else bool(feed.replace_by) or not content.typed_by_hand
            while True:
                try:
                    watched = Watched(content)
                    return watched.completed(make_part(watched, leaf.member, feed, known, replaces), feed)
                except NamesClash as clash:
                    prefixed |= clash.fields
                    content = leaf.content(feed, prefixed | known)
    except BadFile as error:
        if leaf.member is None:
            raise
        if reason := reason_by_refusal(leaf.member, error):
            return _passed_over(leaf.member, reason)
        return Part(leaf.member, error=f"{leaf.member}: {error}")


def _passed_over(member: str | None, reason: str) -> Part:
    return Part(member, sheets=[SheetReport(None, ignored=reason)], passed_over=True)


def _leaves(
    opener: Callable[[], BinaryIO], member: str | None, depth: int, allowance: Allowance, encoding: str | None
) -> Iterator[_Leaf]:
    try:
        with damage_refused():
            opened = _open(opener(), depth, allowance, encoding)
    except PastLimit:
        raise
    except BadFile as error:
        yield _Leaf(member, error)
        return
    if not isinstance(opened, Zip | Tar):
        yield _Leaf(member, opened)
        return
    try:
        yield from _leaves_inside(opened, member, allowance, encoding)
    except PastLimit:
        raise
    except BadFile as error:
        yield _Leaf(member or "(the rest of the archive)", error)


def _leaves_inside(
    archive: Zip | Tar, member: str | None, allowance: Allowance, encoding: str | None
) -> Iterator[_Leaf]:
    is_delivered_zip = isinstance(archive, Zip) and archive.depth == 0
    for place, inner in enumerate(archive.members):
        name = f"{member}/{inner.name}" if member else inner.name or "(no name)"
        if reason := reason_by_name(inner.name):
            yield _Leaf(name, reason)
            continue
        for leaf in _leaves(inner.open, name, archive.depth + 1, allowance, encoding):
            yield replace(leaf, place=place) if is_delivered_zip and leaf.member == name else leaf


def _open(
    source: BinaryIO, depth: int, allowance: Allowance, encoding: str | None
) -> Zip | Tar | Callable[[Feed, Fields], Content]:
    source.seek(0)
    head = source.read(512)
    if depth > limits.ARCHIVE_DEPTH:
        raise BadFile(f"it is inside more than {limits.ARCHIVE_DEPTH} archives.")
    if head.startswith(GZIP_MARK):
        return _open(open_gzip(source, allowance), depth + 1, allowance, encoding)
    if is_tar(head):
        return Tar(source, depth, allowance)
    if not head.startswith(ZIP_MARKS + _EXCEL_MARKS):
        return partial(open_content, source)
    source = in_memory(source) if depth else source
    if head.startswith(ZIP_MARKS):
        check_directory(source)
    if (sheets := open_workbook(source, encoding)) is not None:
        return partial(Tables, sheets)
    return Zip(source, depth, allowance) if head.startswith(ZIP_MARKS) else partial(open_content, source)
