"""The third stage: parts as batches that are ready to merge, kept in memory or saved in the bucket."""

from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import replace

from chalicelib.core.deadline import NEVER, Deadline
from chalicelib.core.limits import BATCH_BYTES, BATCH_RECORDS, MB
from chalicelib.core.model import Part, Rows
from chalicelib.core.requests import Unpin
from chalicelib.flows.load import states
from chalicelib.flows.load.draft import Draft
from chalicelib.flows.load.job import Job, OutOfTime
from chalicelib.flows.load.read import sum_up
from chalicelib.flows.load.withdrawals import Withdrawals
from chalicelib.flows.rules.claims_ahead import ClaimsAhead
from chalicelib.flows.rules.whole_records import RecordRules
from chalicelib.merge.batches import Batch, Role, Section
from chalicelib.store.bucket.staged import save_batches, saved_batches
from chalicelib.store.delivery import Delivery, SavedWork
from chalicelib.store.mongo.contents.record_sizes import FEW, batch_size

MEMORY_BYTES = 32 * MB
"""Batches that hold more than this are saved."""
_SETTLED_PER_ROW = 25
"""A settled row is only its ID in the journal, so this many take the room of one row in a batch."""


def stage(
    draft: Draft, parts: Iterable[Part], earlier: Iterable[Batch] = (), pause: Deadline = NEVER
) -> Iterator[Batch]:
    """The batches that follow the `earlier` ones. Past `pause`, OutOfTime is raised at the end of a member."""
    with closing(ClaimsAhead()) as ahead:
        withdrawals, rules = Withdrawals(draft, ahead), RecordRules(draft, ahead)
        for section in (section for batch in earlier for section in batch):
            withdrawals.observe(section)
            rules.observe(section)
        yield from said_batches(draft, parts, withdrawals, rules, pause)
    yield from withdrawals.omitted()


def said_batches(
    draft: Draft, parts: Iterable[Part], withdrawals: Withdrawals, rules: RecordRules, pause: Deadline = NEVER
) -> Iterator[Batch]:
    """Those of the rows that the rules let pass. Small members share a batch, so that they share its round trips."""
    filling = _Filling()
    for part in parts:
        sum_up(draft, part)
        for section in _sections(draft, part, withdrawals, rules):
            if not filling.has_room(section):
                yield filling.take()
            filling.add(section)
            if filling.is_fuller_than(0.9):
                yield filling.take()
        if filling.is_fuller_than(0.25):
            yield filling.take()
        if part.member and not filling.batch and pause.passed:
            draft.flush_issues()
            raise OutOfTime
    if filling.batch:
        yield filling.take()
    for batch in withdrawals.close():
        rules.observe(batch[0])
        yield batch
    draft.flush_issues()


def keep(job: Job, draft: Draft, batches: Iterator[Batch]) -> Iterable[Batch]:
    """All the batches, so that they can be gone through more than once. Those of a resumable load are saved."""
    delivery, size = job.delivery, 0
    kept: list[Batch] = []
    while not delivery.resumable:
        if (batch := next(batches, None)) is None:
            return kept
        kept.append(batch)
        size += sum(section.rows.size for section in batch)
        if size > MEMORY_BYTES:
            states.make_resumable(job)
    if not (delivery.saved and delivery.saved.complete):
        _save(job, draft, kept, batches)
    return SavedBatches(job, draft)


class SavedBatches:
    """A resumable load's batches, from the first that is not surely written."""

    def __init__(self, job: Job, draft: Draft) -> None:
        self._job, self._draft = job, draft

    def __iter__(self) -> Iterator[Batch]:
        delivery = self._job.delivery
        keys = delivery.saved.staged[delivery.written :] if delivery.saved else []
        return saved_batches(self._job.services.bucket, keys, self._draft.summary.fields)


def _save(job: Job, draft: Draft, first: list[Batch], rest: Iterator[Batch]) -> None:
    keys = list(job.delivery.saved.staged) if job.delivery.saved else []
    try:
        batches = iter(lambda: first.pop(0) if first else next(rest, None), None)
        save_batches(job.services.bucket, job.collection, job.turn, batches, keys)
    except OutOfTime:
        states.keep_staged(job, SavedWork(draft.summary, keys))
        job.save_place()
        raise
    states.keep_staged(job, SavedWork(draft.summary, keys, True, draft.scope))


def _sections(draft: Draft, part: Part, withdrawals: Withdrawals, rules: RecordRules) -> Iterator[Section]:
    request, role = draft.intent.request, _role(draft, part)
    newer_by = draft.feed.path_to(draft.feed.newer_by, draft.known)
    for rows in _beside_their_records(draft, part):
        whole = Section(rows, role, part.member, newer_by, part.fields)
        for sent in [whole] if request and request.kind == "correction" else withdrawals.split(whole):
            section = rules.passing(sent, part.left_out)
            if section.rows.ids:
                withdrawals.observe(section)
                yield section


def _beside_their_records(draft: Draft, part: Part) -> Iterator[Rows]:
    """A batch also holds the stored records of its rows. Where those have more fields, they may be far larger."""
    is_narrow = not draft.before.fields.keys() <= part.fields.keys()
    for rows in part.rows:
        count = most = len(rows.ids)
        if is_narrow and count > FEW and not rows.settled:
            most = batch_size(draft.services.database, draft.feed.collection, rows.ids)
        if count <= most:
            yield rows
            continue
        for start in range(0, count, most):
            yield replace(rows.only(list(range(start, min(start + most, count)))), size=BATCH_BYTES)


def _role(draft: Draft, part: Part) -> Role:
    request = draft.intent.request
    if isinstance(request, Unpin):
        return "unset" if request.fields else "withdraw"
    if isinstance(draft.intent, Delivery) and draft.intent.redo and draft.intent.across_feeds:
        return "replace across feeds" if part.replaces else "merge across feeds"
    return "replace" if part.replaces else "merge"


class _Filling:
    def __init__(self) -> None:
        self.batch: Batch = []
        self._ids: set[str] = set()
        self._rows, self._size = 0.0, 0

    def has_room(self, section: Section) -> bool:
        rows = section.rows
        room = self._rows + _weight(rows) <= BATCH_RECORDS and self._size + rows.size <= BATCH_BYTES
        return not self.batch or (room and self._ids.isdisjoint(rows.ids))

    def is_fuller_than(self, share: float) -> bool:
        return self._rows > BATCH_RECORDS * share or self._size > BATCH_BYTES * share

    def add(self, section: Section) -> None:
        self.batch.append(section)
        self._ids.update(section.rows.ids)
        self._rows += _weight(section.rows)
        self._size += section.rows.size

    def take(self) -> Batch:
        batch, self.batch, self._ids, self._rows, self._size = self.batch, [], set(), 0, 0
        return batch


def _weight(rows: Rows) -> float:
    return len(rows.ids) / (_SETTLED_PER_ROW if rows.settled else 1)
