"""Writing changes that no rows stand behind. What MongoDB refuses of them stops neither the rest nor the queue."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from chalicelib.core.errors import Conflict
from chalicelib.flows.load.job import Job
from chalicelib.merge.batches import Merged, merged_of
from chalicelib.merge.digest import CHANGED_SINCE_PREVIEW, Digest
from chalicelib.merge.stored import NOTHING, Current
from chalicelib.merge.tally import Tally
from chalicelib.store.mongo.contents import journal
from chalicelib.store.mongo.contents.fenced import RefusedRecord
from chalicelib.store.mongo.contents.journal import Entry, EntryKind, Phase, span_of, stamp_of

Leave = Callable[[str, Current], bool]
"""Whether a record is done with."""


def rehearse_changes(batches: Callable[[Leave], Iterator[Merged]]) -> tuple[Tally, str]:
    """What they would come to, and the digest of that."""
    tally, digest = Tally(), Digest()
    for merged in batches(lambda record_id, current: False):
        tally.add(merged.tally)
        digest.add(merged, {})
    return tally, str(digest)


def has_begun(job: Job) -> bool:
    return journal.entry_at(job.database, job.collection, stamp_of(job.turn, Phase.RESUMABLE)) is not None


def check_as_previewed(job: Job, batches: Callable[[Leave], Iterator[Merged]]) -> None:
    based_on = job.delivery.based_on
    if based_on and not has_begun(job) and based_on != rehearse_changes(batches)[1]:
        raise Conflict(CHANGED_SINCE_PREVIEW)


def write_changes(job: Job, action: EntryKind, phase: Phase, batches: Callable[[Leave], Iterator[Merged]]) -> Tally:
    """A later run finishes the last entry, and works out anew what is left."""
    start, stop = span_of(job.turn, phase)
    tallies = journal.tallies(job.database, job.collection, start, stop)
    if tallies and (last := journal.entry_at(job.database, job.collection, max(tallies))):
        tallies[last.stamp] = _write(job, job.commit(last))
    refused = Tally.total(tallies.values()).refused
    worked = False
    with job.services.progress.during(task := f"Working on {job.delivery.file}"):
        for merged in batches(lambda record_id, current: current.stamp >= start or record_id in refused):
            if not merged.changes:
                continue
            if worked and job.save_is_due:
                job.save_place()
            ours = Entry(start + len(tallies), job.collection, job.delivery.number, action, merged)
            if job.commit(ours) is not ours:  # a paused loader has just journaled its own
                return write_changes(job, action, phase, batches)
            tallies[ours.stamp], worked = _write(job, ours), True
            job.services.progress.update(task, sum(tally.updated for tally in tallies.values()))
    return Tally.total(tallies.values())


def write_what_can_be(job: Job, entry: Entry) -> dict[str, str]:
    """Gives why each other change was refused. A unique index may allow one only after another."""
    refused: dict[str, str] = {}
    together = True
    while True:
        try:
            job.records.write(entry, {}, together)
            return {}
        except RefusedRecord as refusal:
            stored = job.records.fetch([change.id for change in entry.merged.changes])
            left = [one.id for one in entry.merged.changes if stored.get(one.id, NOTHING).stamp < entry.stamp]
            if not together and len(left) == len(refused):
                return dict.fromkeys(left, refusal.message)
            refused, together = dict.fromkeys(left, refusal.message), False


def refusals(tally: Tally, verb: str) -> str | None:
    if not tally.refused:
        return None
    record_id, reason = next(iter(tally.refused.items()))
    return f'{len(tally.refused):,} records could not be {verb}, such as "{record_id}". {reason}'


def _write(job: Job, entry: Entry) -> Tally:
    if refused := write_what_can_be(job, entry):
        merged = merged_of([change for change in entry.merged.changes if change.id not in refused])
        merged.tally.refused = entry.merged.tally.refused | refused
        journal.amend(job.database, entry := replace(entry, merged=merged))
    return entry.merged.tally
