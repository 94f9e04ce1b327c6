"""Leaving nothing of work that has failed, or that was cut short and cannot be resumed."""

from collections.abc import Iterator

from chalicelib.core.interpreter import bulk_work
from chalicelib.flows.load import states
from chalicelib.flows.load.job import Job
from chalicelib.flows.rewrite.timeline import timeline
from chalicelib.flows.rewrite.write import Leave, write_changes, write_what_can_be
from chalicelib.merge.batches import Merged, merged_of
from chalicelib.merge.diff import Change, change_between
from chalicelib.merge.stored import NOTHING, Current
from chalicelib.store.mongo.contents import journal
from chalicelib.store.mongo.contents.journal import Phase, span_of, stamp_of
from chalicelib.store.mongo.contents.records import Records
from chalicelib.store.mongo.database import Database


def roll_back(job: Job) -> None:
    take_back(job, Phase.RESUMABLE)
    take_back(job, Phase.DIRECT)
    if job.has_written_state:
        job.write_state(job.before)
    states.finish_rollback(job)


@bulk_work()
def take_back(job: Job, phase: Phase) -> None:
    span = span_of(job.turn, phase)
    if not journal.tallies(job.database, job.collection, span[0], span[1]):
        return
    job.write_state(job.state)  # under this lease's epoch, which keeps a paused loader from publishing that work

    def subject() -> Iterator[list[str]]:
        for entry in journal.entries(job.database, job.collection, *span):
            # Finishing its changes first gives each record a stamp that fences out a paused loader.
            write_what_can_be(job, job.commit(entry))
            yield [change.id for change in entry.merged.all_changes()]

    with timeline(job.services, job.records, job.before.first_feed or "", subject()) as opened:
        opened.read(*span)

        def batches(leave: Leave) -> Iterator[Merged]:
            for batch in opened.rewound(leave):
                yield merged_of([change for one, states in batch.items() if (change := _back(one, *states))])

        write_changes(job, "roll back", Phase(phase + 1), batches)


def remove_late_inserts(database: Database, collection: str, turn: int) -> None:
    """A paused loader's insert is fenced by the record that its successor wrote, unless that has been removed again."""
    records = Records(database, collection)
    for entry in journal.entries(database, collection, stamp_of(turn), stamp_of(turn + 1)):
        records.remove_late_inserts(entry)


def _back(record_id: str, current: Current, past: Current) -> Change | None:
    """An insert that was never made is marked as removed too, in case a paused loader makes it yet."""
    return (
        Change(record_id, 0, None, None, None, None) if current is NOTHING else change_between(record_id, current, past)
    )
