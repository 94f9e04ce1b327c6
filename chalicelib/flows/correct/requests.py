"""Corrections, withdrawals, replays and changes of rank: deliveries that bring no file."""

from collections.abc import Iterable
from typing import Any

import msgspec

from chalicelib.core.answers.receipts import Receipt
from chalicelib.core.errors import BadRequest, NotFound, did_you_mean
from chalicelib.core.limits import BATCH_RECORDS, MB, RECORD_BYTES
from chalicelib.core.names import CORRECTIONS, MANUAL
from chalicelib.core.requests import Delete, Intent, Pin, Replay, Request, Rerank, Unpin, Withdraw
from chalicelib.flows.correct.single import correction_part
from chalicelib.flows.intake.landing import register_request
from chalicelib.flows.intake.repeats import token_for
from chalicelib.flows.load.settings import ranking_for
from chalicelib.flows.query.answers import catalog_of
from chalicelib.flows.review.dry_runs import new_draft, preview_delivery
from chalicelib.flows.review.record_ids import as_stored
from chalicelib.flows.rewrite.replay import replayable
from chalicelib.flows.services import Services
from chalicelib.store.delivery import Delivery
from chalicelib.store.mongo.arrivals import deliveries
from chalicelib.store.mongo.contents import catalogs

_RANKING = "_ranking"
_NOTE_CHARACTERS = 2000
_NAME_CHARACTERS = 120


def pin(record_id: str, values: dict[str, Any]) -> Pin:
    encoded = msgspec.json.encode(values)
    if len(encoded) > RECORD_BYTES // 2:
        raise BadRequest(f"A correction may hold {RECORD_BYTES // 2 // MB} MB.")
    return Pin(as_stored(record_id), encoded.decode())


def unpin(record_id: str, fields: Iterable[str]) -> Unpin:
    return Unpin(as_stored(record_id), list(fields))


def delete(ids: Iterable[str]) -> Delete:
    distinct = list(dict.fromkeys(map(as_stored, ids)))
    if len(distinct) > BATCH_RECORDS:
        raise BadRequest(f"One correction may delete {BATCH_RECORDS:,} records.")
    return Delete(distinct)


def collection_of(services: Services, feed: str, named: str | None) -> str:
    """Where a feed has claims: the collection that is named, or that it fills, or the only one that it has filled."""
    states = {
        name: catalogs.read_state(services.database, name) for name in catalogs.loaded_collections(services.database)
    }
    feeds = {name: list(state.feeds) for name, state in states.items() if state and named in (None, name)}
    filled = [name for name, some in feeds.items() if feed in some]
    configured = services.config().feeds.get(feed)
    if configured and configured.collection in filled:
        return configured.collection
    if len(filled) > 1:
        raise BadRequest(f"The feed {feed} has delivered to {', '.join(filled)}.", "Name one with --collection.")
    if not filled:
        hint = did_you_mean(feed, {one for some in feeds.values() for one in some} | {MANUAL})
        raise NotFound(f'No feed "{feed}" has delivered to {named or "any collection"}.', None if configured else hint)
    return filled[0]


def preview_request(services: Services, feed: str, collection: str, intent: Intent) -> Receipt:
    return preview_delivery(services, feed, collection, _checked(services, feed, collection, intent), intent)


def send_request(services: Services, feed: str, collection: str, intent: Intent, once: str | None = None) -> Delivery:
    """Refuse a request that does not fit the records, or queue it. See `token_for` for `once`."""
    name = _checked(services, feed, collection, intent)
    intent.token = token_for(services, feed, collection, intent, once)
    return register_request(services, feed, collection, name, intent)


def send_rerankings(services: Services) -> list[Delivery]:
    """For each collection whose records do not follow today's ranking."""
    database, sent = services.database, []
    for collection in catalogs.loaded_collections(database):
        state = catalogs.read_state(database, collection)
        assert state
        today = ranking_for(services.config(), collection, state)
        if state.ranked and state.ranking.among(state.feeds) == today.among(state.feeds):
            continue
        latest = deliveries.latest_in(database, collection)
        if latest and not (latest.kind == "ranking" and (latest.task or latest.ranking == today)):
            intent = Intent(request=Rerank(), token=f"{collection} after {latest.turn}")
            sent.append(register_request(services, _RANKING, collection, "new ranking", intent))
    return sent


def _checked(services: Services, feed: str, collection: str, intent: Intent) -> str:
    """Gives what the receipt has in place of a file's name."""
    request = intent.request
    assert request
    if len(intent.note or "") > _NOTE_CHARACTERS:
        raise BadRequest(f"A note may have {_NOTE_CHARACTERS:,} characters.")
    catalog_of(services, collection)
    name = _name(feed, request)
    if isinstance(request, Pin | Unpin | Delete):
        correction_part(new_draft(services, CORRECTIONS, collection, name, intent), request)
    elif isinstance(request, Replay):
        if (today := services.config().feeds.get(feed)) and today.collection != collection and feed != MANUAL:
            message = f"The feed {feed} now fills {today.collection}, and a replay does not move its files there."
            raise BadRequest(message, f"Retry them, and then run `feeddock withdraw {feed} --collection {collection}`.")
        replayable(new_draft(services, feed, collection, name, intent), request)
    return name if len(name) <= _NAME_CHARACTERS else f"{name[:_NAME_CHARACTERS]}…"


def _name(feed: str, request: Request) -> str:
    if isinstance(request, Pin | Unpin):
        return f"{'set' if isinstance(request, Pin) else 'unset'} {request.id}"
    if isinstance(request, Delete):
        return f"delete {' '.join(request.ids)}"
    return f"{'withdraw' if isinstance(request, Withdraw) else 'replay'} {feed}"
