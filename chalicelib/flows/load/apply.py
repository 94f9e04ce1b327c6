"""The fourth stage: each batch is merged with the stored records, journaled and written."""

from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor

from chalicelib.core.model import Rows
from chalicelib.flows.load import states
from chalicelib.flows.load.draft import Draft
from chalicelib.flows.load.job import Job
from chalicelib.merge.batches import Batch, Merged, Merging, ids_of, merge_batch, new_records, rows_by_id
from chalicelib.merge.claims import GIVING
from chalicelib.merge.stored import Current, sole_claim
from chalicelib.merge.tally import Tally
from chalicelib.store.mongo.contents import journal
from chalicelib.store.mongo.contents.journal import Entry, Phase, span_of
from chalicelib.store.packed_rows import Sketch, sketched

WRITERS = 3

Watch = Callable[[Merged], None]
"""Is shown each batch once it is written, on its writer's thread."""


def first_stamp(job: Job) -> int:
    return _span(job)[0]


def apply(
    job: Job, draft: Draft, batches: Iterable[Batch], rehearsed: list[Merged], watch: Watch | None
) -> dict[int, Tally]:
    """Gives each entry's tally by its stamp. `rehearsed` is empty, or has each batch as it merges."""
    writer, task, done = _Writer(job, draft, watch), f"Loading {draft.name}", 0
    start = job.delivery.written or 0
    with ThreadPoolExecutor(WRITERS) as pool, job.services.progress.during(task):
        for number, batch in enumerate(batches, start):
            if job.delivery.resumable and number > start and job.save_is_due:
                writer.wait()
                states.keep_written(job, number)
            job.announce(draft.summary.fields, draft.summary.id_keys, draft.feed.name)
            ids = ids_of(batch)
            writer.make_room(ids)
            work = first_stamp(job) + number, batch, draft.merging(), rehearsed[number] if rehearsed else None
            if draft.total == len(ids):
                writer.write(*work)  # the only batch is not worth a thread
            else:
                writer.under_way.append((pool.submit(writer.write, *work), ids))
            done += len(ids)
            job.services.progress.update(task, done, draft.total)
        writer.wait()
    return dict(sorted(writer.tallies.items()))


class _Writer:
    """Writes a few batches at once, so that the database works while Python prepares the next."""

    def __init__(self, job: Job, draft: Draft, watch: Watch | None) -> None:
        self._job, self._watch = job, watch
        self.tallies = journal.tallies(job.database, job.collection, *_span(job)) if job.delivery.written else {}
        # With a prefix, two IDs of one file may name the same record.
        self._began_empty = not (job.before.feeds or draft.feed.id_prefix) and job.records.is_empty()
        self.under_way: deque[tuple[Future[None], set[str]]] = deque()

    def write(self, stamp: int, batch: Batch, merging: Merging, merged: Merged | None) -> None:
        job = self._job
        if merged is None:
            batch = [one._replace(rows=sketched(one.rows)) if one.role in GIVING else one for one in batch]
            rows = {} if self._is_all_new(batch) else rows_by_id(batch)
            stored = job.records.fetch(list(rows), rows, sole_claim(merging.feed, merging.first_feed))
            for section in batch if stored else ():
                _fill_in(section.rows, stored)
            merged = merge_batch(batch, stored, merging)
        entry = job.commit(Entry(stamp, job.collection, job.delivery.number, "load", merged))
        job.records.write(entry, new_records(batch, entry.merged))
        self.tallies[stamp] = entry.merged.tally
        if self._watch:
            self._watch(entry.merged)

    def _is_all_new(self, batch: Batch) -> bool:
        """A plain file gives each ID once, so its rows meet nothing in a collection that it is the first to fill."""
        return self._began_empty and all(one.member is None and one.role in GIVING for one in batch)

    def make_room(self, ids: set[str]) -> None:
        while len(self.under_way) > WRITERS or any(not ids.isdisjoint(other) for _, other in self.under_way):
            self.under_way.popleft()[0].result()

    def wait(self) -> None:
        while self.under_way:
            self.under_way.popleft()[0].result()


def _fill_in(rows: Rows, stored: dict[str, Current]) -> None:
    """A sketch will do for a record that is new, or that is stored byte for byte. Any other must be compared."""
    if rows.records and type(rows.records[0]) is Sketch:
        for at, (record_id, row) in enumerate(zip(rows.ids, rows.records, strict=True)):
            if isinstance(row, Sketch) and record_id in stored and stored[record_id].record is not row:
                rows.records[at] = row.whole()


def _span(job: Job) -> tuple[int, int]:
    return span_of(job.turn, Phase.RESUMABLE if job.delivery.resumable else Phase.DIRECT)
