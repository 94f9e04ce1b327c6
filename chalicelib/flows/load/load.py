"""Loading one delivery: read, check, stage, apply, publish. A dry run is the same without the last two."""

import pickle
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from chalicelib.core.answers.receipts import Outcome
from chalicelib.core.deadline import NEVER, Deadline
from chalicelib.core.errors import Conflict
from chalicelib.core.interpreter import bulk_work
from chalicelib.core.limits import BATCH_RECORDS, MB
from chalicelib.core.requests import Correct
from chalicelib.flows.load import states
from chalicelib.flows.load.apply import apply, first_stamp
from chalicelib.flows.load.check import check
from chalicelib.flows.load.draft import Draft
from chalicelib.flows.load.ids.overlap import collides, may_collide
from chalicelib.flows.load.job import Job
from chalicelib.flows.load.outcomes import load_outcome
from chalicelib.flows.load.publish import publish, state_after_load
from chalicelib.flows.load.read import read
from chalicelib.flows.load.rehearse import Rehearsal, rehearse
from chalicelib.flows.load.resent import Resent
from chalicelib.flows.load.stage import MEMORY_BYTES, SavedBatches, keep, stage
from chalicelib.flows.load.withdrawals import can_withdraw
from chalicelib.flows.prepare.ahead import ahead_of
from chalicelib.flows.rewrite.roll_back import take_back
from chalicelib.merge.batches import Batch, Merged
from chalicelib.merge.digest import CHANGED_SINCE_PREVIEW
from chalicelib.readers.files import Via
from chalicelib.store.delivery import SavedWork
from chalicelib.store.mongo.arrivals.issues import drop_issues_from, save_issues
from chalicelib.store.mongo.contents.journal import Phase

LARGE_BYTES = 32 * MB
"""A larger file is worth the time that saving its batches takes."""
_DIRECT_SECONDS = 30
_ONE_IN = 10
"""The changes that are weighed."""


@bulk_work()
def load(job: Job, path: Path | None, resumed: bool) -> None:
    """Bring the delivery to `loaded` or `held`. After BadFile it may need rolling back."""
    draft = _begin(job, resumed)
    pause = job.deadline if job.delivery.resumable else NEVER
    resent, ahead = Resent.of(job), ahead_of(job, draft)
    batches: Iterable[Batch] = _staged(draft, path, SavedBatches(job, draft), pause, resent, ahead)
    judged = _needs_rehearsing(draft) or (may_collide(draft) and not draft.intent.request)
    if judged or job.delivery.resumable:
        batches = keep(job, draft, iter(batches))
    rehearsed: list[Merged] = []
    if judged and job.delivery.written is None:
        if not _is_plainly_fine(draft, batches) and _is_held(job, draft, batches, rehearsed):
            return
        if job.delivery.resumable:
            # From here on the records change, so a later loader must not judge the file by them again.
            states.keep_written(job, 0)
    publish(job, draft, apply(job, draft, batches, rehearsed, resent.observe if resent else None))
    if resent:
        job.series.catch_up()  # a load that may yet be taken back must not be remembered
        resent.remember(draft.summary.parts)


@bulk_work()
def dry_run(draft: Draft, path: Path | None, watch: Callable[[Merged], None] | None = None) -> tuple[Outcome, str]:
    """What loading would come to now, and the digest of that."""
    rehearsal = rehearse(draft, _staged(draft, path), watch=watch)
    return _outcome(draft, rehearsal), str(rehearsal.digest)


def _staged(
    draft: Draft,
    path: Path | None,
    earlier: Iterable[Batch] = (),
    pause: Deadline = NEVER,
    resent: Resent | None = None,
    via: Via | None = None,
) -> Iterator[Batch]:
    parts = read(draft, path, resent, via)
    checked = (check(draft, part) for part in parts)
    return stage(draft, checked, earlier, pause)


def draft_of(job: Job) -> Draft:
    """With what earlier runs have saved."""
    delivery, saved = job.delivery, job.delivery.saved or SavedWork()
    assert delivery.settings and delivery.ranking, "states.begin sets both"
    keep_issues = partial(save_issues, job.database, job.turn)
    if delivery.interrupted:
        drop_issues_from(job.database, job.turn, saved.summary.issue_count)
    facts = delivery.settings, delivery, delivery.file, job.before, delivery.ranking, delivery.number
    return Draft(job.services, job.records, *facts, keep_issues, saved.summary, saved.scope)


def _begin(job: Job, resumed: bool) -> Draft:
    """A small file is written as it is read. If that was cut short, it is taken back and begun again with saving."""
    delivery = job.delivery
    if not delivery.resumable:
        if resumed:
            take_back(job, Phase.DIRECT)
        if resumed or job.deadline.left < _DIRECT_SECONDS or (delivery.stored and delivery.stored.size > LARGE_BYTES):
            states.make_resumable(job)
    return draft_of(job)


def _needs_rehearsing(draft: Draft) -> bool:
    """Whether all must be staged before anything is written: to judge a hold, or since staging reads the records."""
    intent = draft.intent
    may_be_held = draft.feed.hold_above is not None or can_withdraw(draft)
    return may_be_held or bool(intent.based_on) or isinstance(intent.request, Correct)


def _is_plainly_fine(draft: Draft, batches: Iterable[Batch]) -> bool:
    """A large file that only other feeds' IDs could hold needs no rehearsal, if it agrees with those feeds."""
    return draft.summary.read > BATCH_RECORDS and not _needs_rehearsing(draft) and not collides(draft, batches)


def _is_held(job: Job, draft: Draft, batches: Iterable[Batch], rehearsed: list[Merged]) -> bool:
    """Batches that are in memory leave in `rehearsed` what they merge to, which saves merging them again."""
    delivery = job.delivery
    rehearsal = rehearse(draft, batches, first_stamp(job), None if delivery.resumable else _keeping(rehearsed))
    stale = delivery.based_on not in (None, str(rehearsal.digest))
    if stale and delivery.request:
        raise Conflict(CHANGED_SINCE_PREVIEW)
    if stale or (rehearsal.holds and not delivery.approved):
        error = " ".join(filter(None, [CHANGED_SINCE_PREVIEW if stale else None, draft.error]))
        states.hold(job, _outcome(draft, rehearsal), error or None)
        return True
    delivery.ids_confirmed = rehearsal.collides
    return False


def _keeping(rehearsed: list[Merged]) -> Callable[[Merged], None]:
    """All or none. Small batches may make large changes: a withdrawal's are only IDs, and remove whole records."""
    size = 0

    def keep_if_room(merged: Merged) -> None:
        nonlocal size
        size += len(pickle.dumps(merged.changes[::_ONE_IN])) * _ONE_IN
        rehearsed.append(merged)
        if size > MEMORY_BYTES:
            rehearsed.clear()

    return keep_if_room


def _outcome(draft: Draft, rehearsal: Rehearsal) -> Outcome:
    fields = state_after_load(draft, rehearsal.tally).fields
    return replace(load_outcome(draft, rehearsal.tally, fields), holds=rehearsal.holds)
