"""Each feed's state at a glance."""

from collections import Counter
from datetime import datetime, timedelta

from pymongo import ReturnDocument

from chalicelib.core.config import Feed
from chalicelib.core.values import moment
from chalicelib.flows.review.lookup import brief
from chalicelib.flows.services import Services
from chalicelib.store.mongo import deliveries
from chalicelib.store.mongo.database import Database, Document, now, own
from chalicelib.store.mongo.deliveries import Delivery
from chalicelib.store.mongo.feeds import feed_states

CHART_DAYS = 14


def list_feeds(services: Services) -> list[Document]:
    database, feeds = services.database, services.config().feeds
    states = feed_states(database)
    held = Counter(delivery.feed for delivery in deliveries.select(database, {"status": "held"}))
    today = now().replace(hour=0, minute=0, second=0, microsecond=0)
    days = [today - timedelta(days=back) for back in reversed(range(CHART_DAYS))]
    rows = deliveries.rows_by_day(database, list(feeds), days[0])
    latest = deliveries.latest_by_feed(database, list(feeds))
    listed = []
    for name, feed in sorted(feeds.items()):
        state, last = states.get(name), latest.get(name)
        error = (state.error if state and feed.url else None) or (last.error if last else None)
        late = silent_since(database, feed, last) is not None
        listed.append(
            {
                "name": name,
                "collection": feed.collection,
                "url": feed.url,
                "state": "failing" if error else "holding" if held[name] else "late" if late else "healthy",
                "error": error,
                "held": held[name],
                "last_check": moment(state.checked if state else None),
                "last_delivery": brief(last) if last else None,
                "expect_every": feed.expect_every,
                "certificate_expires": moment(state.certificate_expires if state else None),
                "rows_by_day": [{"date": (day := f"{one:%Y-%m-%d}"), "rows": rows.get((name, day), 0)} for one in days],
            }
        )
    return listed


def silent_since(database: Database, feed: Feed, last: Delivery | None) -> datetime | None:
    """When a partner was last heard from, if that is longer ago than `expect_every`."""
    if feed.expect_every is None:
        return None
    heard = last.received if last else _first_expected(database, feed.name)
    return heard if now() - heard > timedelta(seconds=feed.expect_every) else None


def _first_expected(database: Database, name: str) -> datetime:
    """A partner that has never delivered is counted as silent from when feeddock first looked."""
    found = own(database, "expected").find_one_and_update(
        {"_id": name}, {"$setOnInsert": {"since": now()}}, upsert=True, return_document=ReturnDocument.AFTER
    )
    return found["since"] if found else now()
