"""Undo, approve, reject and retry. Each joins the end of its collection's queue."""

from collections import defaultdict
from typing import Literal

from chalicelib.core.answers.receipts import Receipt
from chalicelib.core.config import Feed
from chalicelib.core.errors import Conflict
from chalicelib.core.names import MANUAL
from chalicelib.core.requests import Intent
from chalicelib.flows.intake.bucket_ahead import check_not_ahead
from chalicelib.flows.intake.landing import bytes_of, land, settings_for
from chalicelib.flows.intake.repeats import token_for
from chalicelib.flows.load import states
from chalicelib.flows.review.dry_runs import preview_delivery
from chalicelib.flows.review.later_values import count_sent_later
from chalicelib.flows.review.receipts import receipt
from chalicelib.flows.rewrite.standing import check_undoable
from chalicelib.flows.rewrite.undo import preview_undo
from chalicelib.flows.services import Services
from chalicelib.merge.batches import Merged
from chalicelib.store.delivery import Delivery

Action = Literal["undo", "approve", "reject", "retry"]

_NEEDS: dict[Action, tuple[str, ...]] = {
    "undo": ("loaded",),
    "approve": ("held",),
    "reject": ("held",),
    "retry": ("failed", "rejected", "undone", "loaded"),
}


def check(services: Services, action: Action, delivery: Delivery) -> str:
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
    if action not in ("retry", "approve") or delivery.request:
        return delivery.collection
    collection = _today(services, delivery).collection
    if action == "approve" and collection != delivery.collection:
        raise Conflict(f"The feed {delivery.feed} now fills {collection}.", "Reject this delivery, then retry it.")
    return collection


def is_repeat(action: Action, delivery: Delivery, based_on: str | None) -> bool:
    """Whether this very action waits in the queue already, or was done on the strength of the same preview."""
    if delivery.task:
        return delivery.task == action or (action == "approve" and delivery.approved and delivery.status != "loaded")
    done = {"undo": delivery.status == "undone", "approve": delivery.status == "loaded" and delivery.approved}
    return based_on is not None and based_on == delivery.based_on and done.get(action, False)


def start(
    services: Services, action: Action, delivery: Delivery, based_on: str | None = None, once: str | None = None
) -> Delivery:
    """Queue an action that `check` has passed. A retry gives a new delivery; see `token_for` for `once`."""
    if action == "retry":
        collection, intent = check(services, action, delivery), _again(delivery)
        intent.based_on = based_on
        intent.token = token_for(services, delivery.feed, collection, intent, once)
        file = bytes_of(services, delivery)
        return land(services, delivery.feed, collection, delivery.file, file, intent.token, intent)
    check_not_ahead(services.database, services.bucket)
    if action == "reject":
        return states.queue_rejection(services.database, delivery)
    return (states.queue_approval if action == "approve" else states.queue_undo)(services.database, delivery, based_on)


def preview(services: Services, action: Action, delivery: Delivery) -> Receipt:
    """What an action that `check` has passed would do now."""
    if action in ("undo", "reject"):
        shown = receipt(delivery)
        shown.status = "preview"
        if action == "undo":
            (shown.undone, shown.digest), shown.error = preview_undo(services, delivery), None
        return shown
    overwritten: dict[str, set[str]] = defaultdict(set)

    def watch(merged: Merged) -> None:
        for change in merged.changes:
            overwritten[change.id].update(change.old or ())

    collection, intent = check(services, action, delivery), _again(delivery) if action == "retry" else delivery
    with services.bucket.fetch(bytes_of(services, delivery)) as path:
        shown = preview_delivery(services, delivery.feed, collection, delivery.file, intent, path, watch)
    if action == "approve":
        shown.would_hold, shown.holds = False, []
    lost: dict[str, set[str] | None] = {record_id: keys for record_id, keys in overwritten.items() if keys}
    shown.id, shown.newer_values = delivery.id, count_sent_later(services, collection, delivery.arrival, lost)
    return shown


def _again(delivery: Delivery) -> Intent:
    return Intent(
        options=delivery.options, request=delivery.request, retry_of=delivery.id, first_arrival=delivery.arrival
    )


def _today(services: Services, delivery: Delivery) -> Feed:
    config = services.config()
    feed = settings_for(config, delivery.feed, delivery.options)
    if delivery.feed not in (*config.feeds, MANUAL) and (
        (delivery.settings or feed) != feed or feed.collection != delivery.collection
    ):
        message = f"Delivery {delivery.id} came through the feed {delivery.feed}, but no feeds are set up here."
        raise Conflict(message, "Run this beside the feeds file, or set FEEDDOCK_CONFIG.")
    return feed
