"""Leaving the records as if a delivery had never arrived."""

from functools import partial

from msgspec.structs import replace

from chalicelib.core.answers.receipts import UndoOutcome
from chalicelib.core.interpreter import bulk_work
from chalicelib.flows.load import states
from chalicelib.flows.load.job import Job, present_state
from chalicelib.flows.load.outcomes import fields_beyond, path_changes
from chalicelib.flows.load.settings import ranking_for
from chalicelib.flows.rewrite.revision import Revision
from chalicelib.flows.rewrite.standing import check_undoable, clean_start, standing_readings
from chalicelib.flows.rewrite.write import check_as_previewed, has_begun, refusals, rehearse_changes, write_changes
from chalicelib.flows.services import Services
from chalicelib.merge.ranking import Ranking
from chalicelib.merge.tally import Tally
from chalicelib.store.delivery import Delivery
from chalicelib.store.mongo.contents.catalogs import CollectionState
from chalicelib.store.mongo.contents.journal import Phase, stamp_of
from chalicelib.store.mongo.contents.records import Records


@bulk_work()
def undo(job: Job) -> None:
    delivery = job.delivery
    assert delivery.ranking, "states.begin sets it"
    if not has_begun(job):
        check_undoable(job.services, delivery)
    revision = _revision(job.services, job.records, delivery, job.before, delivery.ranking)
    with revision.timeline(stamp_of(job.turn)) as timeline:
        batches = partial(timeline.merged, revision.ranks)
        check_as_previewed(job, batches)
        for reading in revision.coming:
            job.announce(reading.fields, [])
        tally = write_changes(job, "undo", Phase.RESUMABLE, batches)
    state = revision.state(tally)
    if delivery.ids_confirmed:
        state = replace(state, settled=[feed for feed in state.settled if feed != delivery.feed])
    job.write_state(state)
    states.finish_undo(job, _outcome(revision, state, tally), refusals(tally, "restored"), revision.start)


@bulk_work()
def preview_undo(services: Services, delivery: Delivery) -> tuple[UndoOutcome, str]:
    """What it would come to now, and the digest of that."""
    collection, before = delivery.collection, present_state(services, delivery.collection)
    ranking = ranking_for(services.config(), collection, before)
    revision = _revision(services, Records(services.database, collection), delivery, before, ranking)
    with revision.timeline(None) as timeline:
        tally, digest = rehearse_changes(partial(timeline.merged, revision.ranks))
    return _outcome(revision, revision.state(tally), tally), digest


def _revision(
    services: Services, records: Records, delivery: Delivery, before: CollectionState, ranking: Ranking
) -> Revision:
    """When a replay goes, the readings that it took the place of come back."""
    database, collection, number = services.database, delivery.collection, delivery.number
    start = clean_start(
        database, collection, min([delivery.loaded_turn or 0, *(one.turn for one in delivery.readings)])
    )
    going = [one for one in standing_readings(database, collection, start) if number in (one.delivery, one.read_by)]
    replaced = {reading.delivery for reading in going} - {number}
    standing = standing_readings(database, collection, start, number) if replaced else ()
    coming = [reading for reading in standing if reading.delivery in replaced]
    return Revision(services, records, before, ranking, start, going, coming, number)


def _outcome(revision: Revision, after: CollectionState, tally: Tally) -> UndoOutcome:
    changed, refused = tally.inserted + tally.updated, len(tally.refused)
    named = max(revision.named, changed + refused)
    return UndoOutcome(
        restored=changed - tally.removed,
        removed=tally.removed,
        kept=named - changed - refused,
        refused=refused,
        removed_fields=fields_beyond(revision.before.fields, after.fields),
        changes=path_changes(tally, named),
    )
