"""Undo, approve, reject and retry. Each joins the end of its collection's queue."""

from collections import defaultdict

import msgspec

from chalicelib.core.config import Feed
from chalicelib.core.errors import Conflict
from chalicelib.flows.intake.bucket_ahead import check_not_ahead
from chalicelib.flows.intake.landing import MANUAL, bytes_of, land, settings_for
from chalicelib.flows.load.dry_run import preview_file
from chalicelib.flows.review.receipts import receipt
from chalicelib.flows.review.undo import check_undoable, preview_undo
from chalicelib.flows.services import Services
from chalicelib.store.mongo import deliveries, journal
from chalicelib.store.mongo.database import Database, Document
from chalicelib.store.mongo.deliveries import Delivery
from chalicelib.store.mongo.journal import INSERTED, VERBATIM, Body, stamp_of

_NEEDS = {
    "undo": ("loaded",),
    "approve": ("held",),
    "reject": ("held",),
    "retry": ("failed", "rejected", "undone", "loaded"),
}


def check(services: Services, action: str, delivery: Delivery) -> str:
    """Refuse an action that cannot be done. Gives the collection that it would change."""
    if delivery.task:
        raise Conflict(
            f"Delivery {delivery.id} is still in the queue.", "Wait for it, or finish it with `feeddock pull`."
        )
    if delivery.status not in _NEEDS[action]:
        needed = " or ".join(_NEEDS[action])
        raise Conflict(f"Delivery {delivery.id} is {delivery.status}, and {action} needs one that is {needed}.")
    if action == "undo":
        check_undoable(services, delivery)
    if action == "retry":
        bytes_of(services, delivery)
    if action not in ("retry", "approve"):
        return delivery.collection
    collection = _today(services, delivery).collection
    if action == "approve" and collection != delivery.collection:
        raise Conflict(f"The feed {delivery.feed} now fills {collection}.", "Reject this delivery, then retry it.")
    return collection


def start(services: Services, action: str, delivery: Delivery) -> Delivery:
    """Queue an action that `check` has passed. A retry gives a new delivery."""
    if action == "retry":
        file, feed = bytes_of(services, delivery), _today(services, delivery)
        return land(services, feed, delivery.file, file, options=delivery.options, retry_of=delivery.id)
    check_not_ahead(services.database, services.bucket)
    if action == "approve":
        fresh: Document = {"status": "waiting", "approved": True, "place": None, "error": None}
        queued = deliveries.enqueue(services.database, delivery, "load", **fresh)
    else:
        queued = deliveries.enqueue(services.database, delivery, "undo" if action == "undo" else "reject")
    if queued is None:
        raise Conflict(f"Delivery {delivery.id} has just been acted on by someone else.")
    return queued


def preview(services: Services, action: str, delivery: Delivery) -> Document:
    """What an action that `check` has passed would do now, in the form of a receipt."""
    if action == "undo":
        return {**receipt(delivery), "status": "preview", "error": None, "undone": preview_undo(services, delivery)}
    if action == "reject":
        return {**receipt(delivery), "status": "preview"}
    overwritten: dict[str, set[str]] = defaultdict(set)

    def watch(body: Body) -> None:
        for change in body.changes:
            overwritten[body.ids[change.at]].update(change.old)

    feed = _today(services, delivery, **({"hold_above": None} if action == "approve" else {}))
    with services.bucket.fetch(bytes_of(services, delivery)) as path:
        result = preview_file(services, feed, path, delivery.file, watch)
    newer = _count_sent_since(services.database, feed.collection, delivery.loaded_turn or delivery.turn, overwritten)
    return {**result, "id": delivery.id, "newer_values": newer}


def _today(services: Services, delivery: Delivery, **fixed: object) -> Feed:
    config = services.config()
    feed = settings_for(config, delivery.feed, delivery.options)
    if delivery.feed not in (*config.feeds, MANUAL):
        then = msgspec.convert(delivery.settings, Feed) if delivery.settings else feed
        if then != feed or feed.collection != delivery.collection:
            message = f"Delivery {delivery.id} came through the feed {delivery.feed}, but no feeds are set up here."
            raise Conflict(message, "Run this beside the feeds file, or set FEEDDOCK_CONFIG.")
    return msgspec.structs.replace(feed, **fixed)


def _count_sent_since(database: Database, collection: str, turn: int, values: dict[str, set[str]]) -> int:
    """How many of these values, given as fields by ID, a delivery sent after `turn`. Uses up `values`."""
    later = {"status": "loaded", "collection": collection, "loaded_turn": {"$gt": turn}}
    standing = {delivery.number for delivery in deliveries.select(database, later)} if values else set()
    count = 0
    for entry in journal.entries(database, collection, stamp_of(turn + 1)) if standing else ():
        body = entry.body
        for at, record_id in enumerate(body.ids if entry.delivery in standing else ()):
            if keys := values.get(record_id):
                sent = body.sent[at]
                named = (
                    keys if sent == INSERTED else body.verbatim[str(at)][0] if sent == VERBATIM else body.patterns[sent]
                )
                values[record_id] = keys.difference(named)
                count += len(keys) - len(values[record_id])
    return count
