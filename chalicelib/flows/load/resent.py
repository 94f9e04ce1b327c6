"""A file that is sent again costs what has changed in it: which rows are settled, and for how long.

A load leaves a row settled if its feed alone claims the record and the record has the row's values. It stays so until
the journal shows a change to that record. Whatever else is in doubt, every row is compared.
"""

import hashlib
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from pathlib import Path

import msgspec
from xxhash import xxh3_128

from chalicelib.core.catalog import Fields, add_fields
from chalicelib.core.config import Feed
from chalicelib.core.model import Part
from chalicelib.flows.load.job import Job
from chalicelib.merge.batches import Merged
from chalicelib.readers.files import Via, read_file
from chalicelib.readers.resent.last_file import LastFile
from chalicelib.readers.resent.recognizer import Recognizer
from chalicelib.readers.resent.same_bytes import same_part
from chalicelib.readers.terms import terms_of
from chalicelib.store.mongo.contents import journal
from chalicelib.store.mongo.contents.last_files import read_last_file, write_last_file
from chalicelib.store.mongo.database import now

SMALLEST_BYTES = 64 * 1024
"""A smaller file is compared as quickly as it is remembered."""
TRUSTED_FOR = timedelta(days=6)
"""So that a daily file mends within a week what another program has changed."""
_FEW_ENTRIES, _ROWS_PER_ENTRY = 50, 500
"""Reading a longer stretch of the journal would cost more than comparing the rows."""


class _Memory(msgspec.Struct, frozen=True):
    terms: bytes
    """A digest of the settings and the code that the file was read by."""
    digest: bytes | None
    """Of the file, if it was one part."""
    turn: int
    compared: datetime
    """When every row was last compared with its record."""
    records: int
    fields: list[str]
    """These two are the collection's, after that turn."""
    file: LastFile


class Resent:
    """Reads one delivery's file, hears how its batches merge, and remembers it."""

    def __init__(self, job: Job) -> None:
        self._job, self._recognizer = job, Recognizer()
        self._terms = self._digest = b""
        self._prefix, self._compared, self._records = "", now(), 0
        self._same: LastFile | None = None

    @classmethod
    def of(cls, job: Job) -> "Resent | None":
        """For a partner's large file that this run takes from its start to its end."""
        delivery = job.delivery
        is_large = delivery.stored is not None and delivery.stored.size >= SMALLEST_BYTES
        return cls(job) if is_large and not (delivery.request or delivery.saved) else None

    def parts(self, path: Path, feed: Feed, known: Fields, via: Via | None) -> Iterator[Part]:
        """As `read_file` gives them."""
        job, self._prefix = self._job, feed.id_prefix
        self._terms, self._records = terms_of(feed), job.records.estimated_count()
        with path.open("rb") as file:
            self._digest = hashlib.file_digest(file, xxh3_128).digest()
        memory = self._recall(feed)
        if memory and (changed := self._changed_since(memory)) is not None:
            self._compared = memory.compared
            is_same = (memory.digest, memory.fields) == (self._digest, list(known))
            if is_same and changed.isdisjoint(memory.file.ids) and (part := same_part(memory.file, feed, known)):
                self._same = memory.file
                add_fields(known, part.fields)
                return iter([part])
            self._recognizer = Recognizer(memory.file, changed)
        return read_file(path, job.delivery.file, feed, known, recognizer=self._recognizer, via=via)

    def observe(self, merged: Merged) -> None:
        """To be called once the batch is written, from any thread. A later batch may withdraw a row."""
        if self._recognizer.read:
            left = merged.settled | {change.id: () for change in merged.changes if change.new is None}
            if self._prefix:
                left = {one.removeprefix(self._prefix): keys for one, keys in left.items()}
            self._recognizer.note_compared(left)

    def remember(self, parts: int) -> None:
        """For a loaded delivery, unless a second part had rows: that may have changed the records of the first."""
        job, outcome = self._job, self._job.delivery.outcome
        # An excerpt that was known by its bytes would be taken for a whole file.
        if not outcome.excerpt and (self._same or 0 < self._recognizer.read == outcome.read):
            file = self._same or self._recognizer.last_file()
            compared = self._compared if self._same or self._recognizer.spared else now()
            records = self._records + outcome.inserted - outcome.removed
            digest = self._digest if parts == 1 else None
            memory = _Memory(self._terms, digest, job.turn, compared, records, list(job.state.fields), file)
            write_last_file(job.database, job.collection, job.delivery.feed, msgspec.msgpack.encode(memory))

    def _recall(self, feed: Feed) -> _Memory | None:
        job = self._job
        same_id = job.before.feeds.get(feed.name) == list(map(feed.renamed, feed.id))
        if (
            same_id
            and not job.delivery.retry_of
            and (packed := read_last_file(job.database, job.collection, feed.name))
        ):
            with suppress(msgspec.DecodeError):  # another release wrote it
                memory = msgspec.msgpack.decode(packed, type=_Memory)
                if memory.terms == self._terms and now() - memory.compared < TRUSTED_FOR:
                    return memory
        return None

    def _changed_since(self, memory: _Memory) -> set[str] | None:
        """IDs as the file has them. None if the journal cannot tell, or does not account for the count of records."""
        database, collection = self._job.database, self._job.collection
        start, oldest = journal.stamp_of(memory.turn + 1), journal.oldest_stamp(database, collection)
        # A restored database may have a memory that is later than its records.
        if oldest is None or oldest >= start or memory.turn >= self._job.turn:
            return None
        changed, records = set(), memory.records
        for number, entry in enumerate(journal.entries(database, collection, start)):
            if number > _FEW_ENTRIES + len(memory.file.ids) // _ROWS_PER_ENTRY:
                return None
            for change in entry.merged.all_changes():
                records += (change.old is None) - (change.new is None)
                if change.id.startswith(self._prefix):
                    changed.add(change.id[len(self._prefix) :])
        return changed if records == self._records else None
