"""The last stage: the catalog and the receipt, after which the delivery counts as loaded."""

from contextlib import suppress
from itertools import chain

from msgspec.structs import replace

from chalicelib.core.catalog import Fields, add_fields, sum_fields
from chalicelib.core.errors import Conflict
from chalicelib.flows.load import states
from chalicelib.flows.load.draft import Draft
from chalicelib.flows.load.job import Job
from chalicelib.flows.load.outcomes import load_outcome
from chalicelib.merge.ranking import Ranking
from chalicelib.merge.tally import Tally
from chalicelib.rules.declared_types import declare_types
from chalicelib.rules.fields import field_rules
from chalicelib.store.delivery import Reading
from chalicelib.store.mongo.arrivals import deliveries
from chalicelib.store.mongo.contents.catalogs import CollectionState


def publish(job: Job, draft: Draft, tallies: dict[int, Tally]) -> None:
    tally, delivery = Tally.total(tallies.values()), job.delivery
    state = state_after_load(draft, tally)
    if delivery.ids_confirmed:
        state = replace(state, settled=[*state.settled, draft.feed.name])
    outcome = load_outcome(draft, tally, state.fields)
    job.write_state(state)
    if draft.scope and not draft.scope.paths and delivery.kind == "file" and not delivery.redo:
        _reject_earlier_snapshots(job)
    stamps = (min(tallies), max(tallies) + 1) if tallies else (0, 0)
    states.finish_load(job, outcome, draft.error, [replace(reading_of(draft, job.turn), stamps=stamps)])


def reading_of(draft: Draft, turn: int) -> Reading:
    summary = draft.summary
    said = summary.fields, draft.scope, summary.sheet_names
    return Reading(draft.number, turn, draft.feed.name, draft.number, *said, members=summary.members)


def state_after_load(draft: Draft, tally: Tally) -> CollectionState:
    state = state_after(draft.before, tally, draft.ranking, added=[draft.summary.fields])
    return with_feed(state, draft)


def with_feed(state: CollectionState, draft: Draft) -> CollectionState:
    name, request = draft.feed.name, draft.intent.request
    keeps_id = request and not (request.kind == "replay" and draft.feed.names_id)
    id_names = state.feeds.get(name, []) if keeps_id else draft.id_names
    fields, every_id = sum_fields(state.fields), chain(id_names, *state.feeds.values())
    declare_types(fields, field_rules(draft.feed.rules), every_id)
    return replace(
        state,
        fields=fields,
        id_keys=list(dict.fromkeys([*state.id_keys, *draft.summary.id_keys])),
        first_feed=draft.first_feed,
        feeds={**state.feeds, name: id_names},
    )


def state_after(
    before: CollectionState, tally: Tally, ranking: Ranking, added: list[Fields], removed: list[Fields] | None = None
) -> CollectionState:
    """`added` and `removed` are the fields of the readings that come to stand, and that cease to."""
    fields = sum_fields(before.fields, *map(_uncounted, added))
    tally.adjust(fields)
    for gone in removed or ():
        add_fields(fields, _uncounted(gone), -1)
    ranked = before.ranked and before.ranking.among(before.feeds) == ranking.among(before.feeds)
    return replace(before, fields=fields, id_keys=before.id_keys if fields else [], ranking=ranking, ranked=ranked)


def _uncounted(sent: Fields) -> Fields:
    """What a file adds to the catalog, apart from its top-level kinds: those are counted as values are stored."""
    fields = sum_fields(sent)
    for one in fields.values():
        one.kinds.clear()
    return fields


def _reject_earlier_snapshots(job: Job) -> None:
    """Approving one now would bring back what this one has withdrawn."""
    delivery = job.delivery
    for held in deliveries.select(job.database, feed=delivery.feed, status="held", collections=[job.collection]):
        if held.arrival < delivery.arrival and not held.task:
            with suppress(Conflict):
                states.queue_rejection(job.database, held, f"The snapshot of delivery {delivery.id} has superseded it.")
