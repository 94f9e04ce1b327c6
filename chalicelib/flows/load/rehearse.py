"""What batches would do, worked out as the loader does it and written nowhere."""

from collections.abc import Callable, Iterable
from contextlib import closing
from dataclasses import dataclass, field

from chalicelib.flows.load.draft import Draft
from chalicelib.flows.load.holds import Holds
from chalicelib.merge.batches import Batch, Merged, merge_batch, new_records, rows_by_id
from chalicelib.merge.digest import Digest
from chalicelib.merge.stored import NOTHING, Current, sole_claim
from chalicelib.merge.tally import Tally
from chalicelib.store.spill import SpilledById


@dataclass
class Rehearsal:
    tally: Tally = field(default_factory=Tally)
    holds: list[str] = field(default_factory=list)
    """Why it would be held."""
    collides: bool = False
    digest: Digest = field(default_factory=Digest)


def rehearse(
    draft: Draft, batches: Iterable[Batch], first_stamp: int = 1, watch: Callable[[Merged], object] | None = None
) -> Rehearsal:
    """With the stamp that the first batch would get, what `watch` is shown can be written as it is."""
    rehearsal, holds, task, done = Rehearsal(), Holds(draft), f"Checking {draft.name}", 0
    sole = sole_claim(draft.feed.name, draft.first_feed)
    # What earlier batches would have written, where a later one may name the same record.
    overlay: SpilledById[Current] = SpilledById(compress=True)
    with closing(overlay), draft.services.progress.during(task):
        for stamp, batch in enumerate(batches, first_stamp):
            rows = rows_by_id(batch)
            stored = draft.records.fetch(list(rows), rows, sole)
            current = stored | overlay.read(rows)
            merged = merge_batch(batch, current, draft.merging())
            holds.observe(batch, stored, merged)
            rehearsal.tally.add(merged.tally)
            if draft.intent.based_on or draft.is_dry_run:
                rehearsal.digest.add(merged, new_records(batch, merged))
            if batch[0].member is not None or (draft.feed.replace_by and draft.feed.delete_when):
                overlay.write(_after(batch, merged, current, stamp).items())
            if watch:
                watch(merged)
            done += len(merged.ids)
            draft.services.progress.update(task, done, draft.total)
    rehearsal.holds, rehearsal.collides = holds.reasons(rehearsal.tally), holds.collides
    return rehearsal


def _after(batch: Batch, merged: Merged, current: dict[str, Current], stamp: int) -> dict[str, Current]:
    inserted = {one: Current(stamp, record, merged.sole) for one, record in new_records(batch, merged).items()}
    return inserted | {change.id: change.after(current.get(change.id, NOTHING), stamp) for change in merged.changes}
