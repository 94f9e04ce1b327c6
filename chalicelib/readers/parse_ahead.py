"""Other processes that parse the next XML members of a ZIP while this one loads the last.

They only ever save time: a member that they do not deliver, for whatever reason, is read here as usual.
"""

import os
import pickle
import sys
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import IO, BinaryIO

import orjson

from chalicelib.core import limits
from chalicelib.core.catalog import Fields
from chalicelib.core.config import Feed
from chalicelib.core.errors import BadFile
from chalicelib.core.interpreter import bulk_work, collect_new_garbage
from chalicelib.readers.archives import ArchiveUsage, Zip, damage_refused
from chalicelib.readers.assemble.read_notes import ReadNotes
from chalicelib.readers.child_process import running
from chalicelib.readers.formats import open_content
from chalicelib.readers.nested.documents import NestedContent, ParsedRecord
from chalicelib.readers.nested.xml_names import NamesClash, prefixed_names

WORTH_BYTES = 2 * limits.MB
_MEMBER_BYTES = 32 * limits.MB
_PACKED_TOGETHER = 25
_PROCESSES = 2  # parsing takes about twice as long as the rest of a load


class ParseAhead:
    def __init__(self, path: Path, feed: Feed) -> None:
        self._path, self._feed = path, feed
        self._wanted = bool(feed.record) and path.stat().st_size >= WORTH_BYTES and (os.cpu_count() or 1) > 1
        self._running = ExitStack()
        self._answers: dict[int, IO[bytes]] = {}

    def content(self, place: int, known: Fields) -> NestedContent | None:
        """The member at this place of the archive, if it has been parsed. Places are asked for in rising order."""
        if self._wanted:
            self._wanted = False
            for first in range(place + 1, place + 1 + _PROCESSES):
                with suppress(OSError):
                    self._start(first)
        elif answers := self._answers.get(place % _PROCESSES):
            with suppress(EOFError, pickle.UnpicklingError):
                at, packs = -1, []
                while at < place:
                    at, packs = pickle.load(answers)
                # The other processes do not know which names the collection has with a prefix.
                if packs and not prefixed_names(known):
                    return NestedContent(partial(_unpacked, packs), self._feed, known, xml=True)
        return None

    def close(self) -> None:
        self._running.close()

    def _start(self, first: int) -> None:
        process = self._running.enter_context(running(__name__, (self._path, self._feed, first)))
        assert process.stdout
        self._answers[first % _PROCESSES] = process.stdout


def _unpacked(packs: list[bytes], notes: ReadNotes) -> Iterator[ParsedRecord]:
    for pack in packs:
        yield from orjson.loads(pack)


def _serve(path: Path, feed: Feed, first: int, output: BinaryIO) -> None:
    """A write waits for its reader, which keeps this process one member ahead and no more."""
    with path.open("rb") as source:
        archive = Zip(source, 0, ArchiveUsage())
        for place, member in islice(enumerate(archive.members), first, None, _PROCESSES):
            packs: list[bytes] = []
            with suppress(BadFile, NamesClash, orjson.JSONEncodeError), damage_refused():
                packs = _packed(member.open(), feed) if member.size <= _MEMBER_BYTES else []
            pickle.dump((place, packs), output)
            output.flush()
            collect_new_garbage()


def _packed(source: BinaryIO, feed: Feed) -> list[bytes]:
    content = open_content(source, feed, {})
    if not isinstance(content, NestedContent) or content.typed_by_hand:
        return []
    found = content.parse(notes := ReadNotes())
    # XML gives only text, lists and objects, and JSON carries those several times faster than pickle or marshal.
    packs = [orjson.dumps(some) for some in iter(lambda: list(islice(found, _PACKED_TOGETHER)), [])]
    return [] if list(notes.issues) else packs  # a member with issues is read again by the loader, to report them


if __name__ == "__main__":
    _path, _feed, _first = pickle.load(sys.stdin.buffer)
    with bulk_work():
        _serve(_path, _feed, _first, sys.stdout.buffer)
