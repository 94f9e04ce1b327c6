"""An action that is sent twice is done once."""

import os
from datetime import timedelta
from hashlib import sha256

from chalicelib.core.requests import Intent
from chalicelib.flows.services import Services
from chalicelib.store.delivery import Delivery
from chalicelib.store.mongo.arrivals import deliveries
from chalicelib.store.mongo.database import now

_RECENT_FOR = timedelta(seconds=10)


def token_for(services: Services, feed: str, collection: str, intent: Intent, once: str | None) -> str:
    """Two actions with one token are one delivery.

    `once` is an HTTP caller's own name for the action, which may be empty. Without a name, an action repeats the
    collection's latest delivery if that asks the same and is still in the queue or, over HTTP, has only just ended.
    """
    asked = _asked(intent)
    if once:
        return f"{collection} {asked} named {once}"
    latest = deliveries.latest_in(services.database, collection)
    if latest is None:
        return os.urandom(16).hex()
    if latest.token and (latest.feed, _asked(latest)) == (feed, asked) and _is_fresh(services, latest, once):
        return latest.token
    return f"{collection} {asked} after {latest.turn}"


def _asked(intent: Intent) -> str:
    asked = intent.request, intent.retry_of, intent.author, intent.note, intent.based_on
    return sha256(repr(asked).encode()).hexdigest()


def _is_fresh(services: Services, latest: Delivery, once: str | None) -> bool:
    if latest.task or latest.status in ("undone", "failed", "rejected"):
        return latest.turn == latest.number and bool(latest.task)
    feed = services.config().feeds.get(latest.feed)
    same_settings = feed is None or bool(latest.options) or latest.settings == feed or latest.kind == "withdrawal"
    return once is not None and same_settings and now() - (latest.finished or now()) < _RECENT_FOR
