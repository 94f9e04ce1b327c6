"""What each feed says of a record, and where feeds disagree."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from chalicelib.core.answers.provenance import Conflicts, Dispute, FieldSources, Offer, Sources
from chalicelib.core.deadline import NEVER, Deadline
from chalicelib.core.limits import BATCH_RECORDS
from chalicelib.core.names import CORRECTIONS, fold, name_of
from chalicelib.core.values import shown
from chalicelib.flows.query.answers import catalog_of
from chalicelib.flows.query.moments import whole_moment
from chalicelib.flows.review.history import walk_back
from chalicelib.flows.review.record_ids import as_stored, no_record
from chalicelib.flows.services import Services
from chalicelib.merge.claims import DELETED, Claim, is_deleted
from chalicelib.merge.diff import reads_the_same
from chalicelib.merge.ranking import Ranks, winners
from chalicelib.merge.stored import Current, claims_of
from chalicelib.store.mongo.arrivals import deliveries
from chalicelib.store.mongo.contents.catalogs import CollectionState, read_state
from chalicelib.store.mongo.contents.records import Records


def sources_of(services: Services, collection: str, record_id: str) -> Sources:
    services = _between_deliveries(services, collection)
    record_id, state = as_stored(record_id), _state(services, collection)
    current = Records(services.database, collection).get(record_id)
    claims = claims_of(current, state.first_feed or "")
    if not claims:
        raise no_record(collection, record_id)
    claims = _with_deliveries(services, collection, record_id, current, claims, state)
    fields = _described(services, {record_id: claims}, _ranks(state), disputed_only=False)[record_id]
    return Sources(record_id, current.record is not None, is_deleted(claims), fields)


def list_conflicts(
    services: Services, collection: str, after: str | None = None, most: int | None = None, deadline: Deadline = NEVER
) -> Conflicts:
    """From the record that follows `after`. A field that has a correction is settled, and left out."""
    services = _between_deliveries(services, collection)
    state, records = _state(services, collection), Records(services.database, collection)
    found: list[Dispute] = []
    while stored := records.contested(after, min(most or BATCH_RECORDS, BATCH_RECORDS), disputed=True):
        claims = {one: claims_of(current, state.first_feed or "") for one, current in stored.items()}
        for after, fields in _described(services, claims, _ranks(state), disputed_only=True).items():
            found += [Dispute(after, fields)] if fields else []
            if len(found) == most:
                return Conflicts(found, after)
        if deadline.passed:
            return Conflicts(found, after)
    return Conflicts(found, None)


def _between_deliveries(services: Services, collection: str) -> Services:
    return replace(services, database=whole_moment(services.database, [collection]).snapshot)


def _state(services: Services, collection: str) -> CollectionState:
    state = read_state(services.database, collection)
    return state or CollectionState(catalog_of(services, collection).fields)


def _ranks(state: CollectionState) -> Ranks:
    return state.ranking.among(state.feeds).for_fields(state.fields)


def _described(
    services: Services, claims: dict[str, list[Claim]], ranks: Ranks, disputed_only: bool
) -> dict[str, list[FieldSources]]:
    sent = deliveries.get_many(services.database, {claim.delivery for some in claims.values() for claim in some})

    def offer(claim: Claim, key: str, winner: Claim) -> Offer:
        delivery = sent.get(claim.delivery)
        said = (delivery.id, delivery.file, delivery.author, delivery.note) if delivery else (None, None, None, None)
        return Offer(claim.feed, shown(claim.values[key]), claim is winner, *said)

    def fields(some: list[Claim]) -> Iterator[FieldSources]:
        won = winners(some, ranks)
        for key in sorted(won.keys() - {DELETED}, key=fold):
            winner, rivals = won[key], [claim for claim in reversed(some) if key in claim.values]
            if not disputed_only or (winner.feed != CORRECTIONS and _disagree([one.values[key] for one in rivals])):
                offers = sorted((offer(claim, key, winner) for claim in rivals), key=lambda one: not one.wins)
                yield FieldSources(name_of(key), shown(winner.values[key]), winner.feed, offers)

    return {record_id: list(fields(some)) for record_id, some in claims.items()}


def _disagree(values: list[Any]) -> bool:
    return not all(reads_the_same(values[0], value) for value in values)


def _with_deliveries(
    services: Services, collection: str, record_id: str, current: Current, claims: list[Claim], state: CollectionState
) -> list[Claim]:
    """A record that one feed alone claimed kept no deliveries, so its history is asked for those."""
    first_feed = state.first_feed or ""
    unknown = {
        (claim.feed, key): value for claim in claims if not claim.delivery for key, value in claim.values.items()
    }
    brought: dict[tuple[str, str], int] = {}
    for entry, change, after in walk_back(services.database, collection, {record_id: current} if unknown else {}):
        said, had = (_values(claims_of(one, first_feed)) for one in (after, change.before(after)))
        for place, value in unknown.items():
            is_new = place in said and reads_the_same(said[place], value) and had.get(place, ()) != said[place]
            if is_new and entry.action in ("load", "replay"):
                brought.setdefault(place, entry.delivery)
    return [
        Claim(claim.feed, {key: value}, claim.delivery or brought.get((claim.feed, key), 0), claim.sustains)
        for claim in claims
        for key, value in claim.values.items()
    ]


def _values(claims: list[Claim]) -> dict[tuple[str, str], Any]:
    return {(claim.feed, key): value for claim in claims for key, value in claim.values.items()}
