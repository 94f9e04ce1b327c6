"""Reading a feed's files again under today's settings, each in its old place in the order."""

from collections.abc import Iterator
from contextlib import closing
from functools import partial

from msgspec.structs import replace

from chalicelib.core.answers.receipts import ListedIssue, Outcome
from chalicelib.core.catalog import Fields, add_fields, sum_fields
from chalicelib.core.errors import BadRequest
from chalicelib.core.interpreter import bulk_work
from chalicelib.core.requests import Replay
from chalicelib.flows.intake.landing import bytes_of
from chalicelib.flows.load import states
from chalicelib.flows.load.check import check
from chalicelib.flows.load.draft import Draft
from chalicelib.flows.load.job import Job
from chalicelib.flows.load.load import draft_of
from chalicelib.flows.load.outcomes import load_outcome
from chalicelib.flows.load.publish import reading_of, with_feed
from chalicelib.flows.load.read import read
from chalicelib.flows.load.settings import replayed_feed
from chalicelib.flows.load.stage import said_batches
from chalicelib.flows.load.withdrawals import Withdrawals
from chalicelib.flows.rewrite.claims_then import ClaimsThen
from chalicelib.flows.rewrite.revision import Revision
from chalicelib.flows.rewrite.standing import clean_start, has_expired, standing_readings
from chalicelib.flows.rewrite.stranded import point_out_stranded
from chalicelib.flows.rewrite.write import check_as_previewed, refusals, rehearse_changes, write_changes
from chalicelib.flows.rules.whole_records import RecordRules
from chalicelib.merge.tally import Tally
from chalicelib.store.bucket.staged import discard_batches, save_batches, scratch_turn
from chalicelib.store.delivery import Delivery, Reading, SavedWork, redo_of
from chalicelib.store.mongo.arrivals import deliveries
from chalicelib.store.mongo.contents import journal
from chalicelib.store.mongo.contents.catalogs import CollectionState
from chalicelib.store.mongo.contents.journal import Phase, stamp_of, turn_of


@bulk_work()
def replay(job: Job, request: Replay) -> None:
    delivery, draft = job.delivery, draft_of(job)
    if not delivery.resumable:
        states.make_resumable(job)
    if not (delivery.saved and delivery.saved.complete):
        readings = list(delivery.readings)
        for reading in _read_again(draft, request, job.turn, delivery.readings):
            readings.append(reading)
            if job.save_is_due:
                states.keep_readings(job, list(readings), SavedWork(draft.summary))
        delivery.readings = readings
        states.keep_staged(job, SavedWork(draft.summary, complete=True))
    revision = _revision(draft, delivery.readings)
    job.announce(sum_fields(*(reading.fields for reading in revision.coming)), draft.summary.id_keys)
    with revision.timeline(stamp_of(job.turn)) as timeline:
        batches = partial(timeline.merged, revision.ranks)
        check_as_previewed(job, batches)
        tally = write_changes(job, "replay", Phase.RESUMABLE, batches)
    job.write_state(state := with_feed(revision.state(tally), draft))
    error = " ".join(filter(None, [draft.error, refusals(tally, "changed")]))
    states.finish_replay(job, _outcome(draft, revision, state, tally), error or None, revision.start)


@bulk_work()
def preview_replay(draft: Draft, request: Replay) -> tuple[Outcome, str]:
    """What it would come to now, and the digest of that."""
    turn = scratch_turn()
    try:
        revision = _revision(draft, list(_read_again(draft, request, turn, [])))
        with revision.timeline(None) as timeline:
            tally, digest = rehearse_changes(partial(timeline.merged, revision.ranks))
    finally:
        discard_batches(draft.services.bucket, draft.feed.collection, turn)
    return _outcome(draft, revision, with_feed(revision.state(tally), draft), tally), digest


def replayable(draft: Draft, request: Replay) -> list[Delivery]:
    feed, database = draft.feed, draft.services.database
    forgotten = turn_of(journal.last_forgotten(database, feed.collection).stamp)
    loaded = deliveries.standing(database, feed.collection, forgotten + 1, feed.name)
    if redo := redo_of(draft.intent):
        loaded = (one for one in loaded if one.number in redo.replayed)
    recent = (one for one in loaded if one.kind == "file" and (request.since is None or one.received >= request.since))
    files = [replace(one, readings=[]) for one in recent if not has_expired(draft.services, one)]
    if not files:
        since = f" since {request.since:%Y-%m-%d}" if request.since else " within its history"
        raise BadRequest(f"The feed {feed.name} has loaded no file into {feed.collection}{since}.")
    return files


def _read_again(whole: Draft, request: Replay, turn: int, done: list[Reading]) -> Iterator[Reading]:
    """The files that are not yet `done`. Their batches are saved under `turn`, and their issues go to `whole`."""
    services, collection, redo = whole.services, whole.feed.collection, redo_of(whole.intent)
    files, finished = replayable(whole, request), {reading.delivery for reading in done}
    turns = {one.number: one.loaded_turn or 0 for one in files}
    fields = sum_fields(_fields_without(whole, turns), *(reading.fields for reading in done))
    start, coming = clean_start(services.database, collection, min(turns.values())), turns.keys() - finished
    standing = standing_readings(services.database, collection, start, replayed=done)
    with closing(ClaimsThen(whole, start, (one for one in standing if one.delivery not in coming))) as ahead:
        for file in (one for one in files if one.number not in finished):
            feed = (redo.replayed[file.number] or whole.feed) if redo else replayed_feed(whole, file.options)
            before = replace(whole.before, fields=fields)
            keep_issues = partial(_pass_on_issues, whole, file.file)
            draft = Draft(
                services, whole.records, feed, whole.intent, file.file, before, whole.ranking, file.number, keep_issues
            )
            with services.bucket.fetch(bytes_of(services, file)) as path:
                parts, ahead.turn = (check(draft, part) for part in read(draft, path)), file.loaded_turn or 0
                batches = said_batches(draft, parts, Withdrawals(draft, ahead), RecordRules(draft, ahead, file))
                staged: list[str] = []
                save_batches(services.bucket, collection, turn, batches, staged)
            fields = draft.known
            _add_up(whole, draft)
            settings = None if feed == whole.feed else feed
            ahead.note_scope(reading := reading_of(draft, ahead.turn))
            yield replace(reading, read_by=whole.number, staged=staged, settings=settings)
    point_out_stranded(whole, files, fields)


def _fields_without(whole: Draft, turns: dict[int, int]) -> Fields:
    """What the old readings taught the catalog must not steer the new ones."""
    fields = sum_fields(whole.before.fields)
    for reading in standing_readings(whole.services.database, whole.feed.collection, min(turns.values())):
        if reading.delivery in turns:
            add_fields(fields, reading.fields, -1)
    return fields


def _pass_on_issues(whole: Draft, file: str, start: int, issues: list[ListedIssue]) -> None:
    for issue in issues:
        whole.note(replace(issue, member=f"{file}/{issue.member}" if isinstance(issue.member, str) else file))


def _add_up(whole: Draft, draft: Draft) -> None:
    summary, more = whole.summary, draft.summary
    summary.rejected += more.rejected
    summary.set_aside += more.set_aside
    summary.errors = (summary.errors + more.errors)[:20]
    summary.id_keys = list(dict.fromkeys(summary.id_keys + more.id_keys))
    whole.flush_issues()


def _revision(draft: Draft, coming: list[Reading]) -> Revision:
    database, collection = draft.services.database, draft.feed.collection
    start, replayed = clean_start(database, collection, coming[0].turn), {reading.delivery for reading in coming}
    going = [reading for reading in standing_readings(database, collection, start) if reading.delivery in replayed]
    return Revision(draft.services, draft.records, draft.before, draft.ranking, start, going, coming)


def _outcome(draft: Draft, revision: Revision, after: CollectionState, tally: Tally) -> Outcome:
    """A replay counts records, however many files name each, and the rows that were rejected."""
    changed = tally.inserted + tally.updated
    tally.met = max(revision.named, changed)
    tally.unchanged, draft.summary.read = tally.met - changed, tally.met + draft.summary.rejected
    return load_outcome(draft, tally, after.fields)
