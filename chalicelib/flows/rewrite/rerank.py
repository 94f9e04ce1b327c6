"""Bringing the stored records into line with a changed `priority`, `prefer` or `newer_by`."""

from collections.abc import Iterator

from msgspec.structs import replace

from chalicelib.core.interpreter import bulk_work
from chalicelib.flows.load import states
from chalicelib.flows.load.job import Job
from chalicelib.flows.load.load import draft_of
from chalicelib.flows.load.outcomes import load_outcome
from chalicelib.flows.load.publish import state_after
from chalicelib.flows.rewrite.write import Leave, refusals, write_changes
from chalicelib.merge.batches import Merged, merged_of
from chalicelib.merge.diff import change_to
from chalicelib.merge.stored import claims_of
from chalicelib.store.mongo.contents.journal import Phase
from chalicelib.store.mongo.contents.record_sizes import FEW, batch_size


@bulk_work()
def rerank(job: Job) -> None:
    draft = draft_of(job)
    ranks, first_feed = draft.merging().ranks, draft.first_feed

    def batches(leave: Leave) -> Iterator[Merged]:
        draft.summary.read, after, most = 0, None, FEW
        while stored := job.records.contested(after, most):
            draft.summary.read += len(stored)
            after, most = next(reversed(stored)), batch_size(job.database, job.collection, list(stored))
            left = {one: current for one, current in stored.items() if not leave(one, current)}
            changes = (change_to(one, now, claims_of(now, first_feed), ranks, first_feed) for one, now in left.items())
            yield merged_of([change for change in changes if change])

    tally = write_changes(job, "ranking", Phase.RESUMABLE, batches)
    tally.met, tally.unchanged = draft.summary.read, draft.summary.read - tally.updated
    job.write_state(state := replace(state_after(job.before, tally, draft.ranking, []), ranked=True))
    states.finish_load(job, load_outcome(draft, tally, state.fields), refusals(tally, "changed"), [])
