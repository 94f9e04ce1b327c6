"""Each feed's state at a glance."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime, timedelta

from chalicelib.core.config import Feed
from chalicelib.core.feed_status import DayRows, FeedStatus
from chalicelib.core.values import moment
from chalicelib.flows.review.receipts import brief
from chalicelib.flows.services import Services
from chalicelib.store.delivery import Delivery
from chalicelib.store.mongo import deliveries
from chalicelib.store.mongo.database import Database, now
from chalicelib.store.mongo.feed_activity import daily_rows, first_expected
from chalicelib.store.mongo.feeds import feed_states

CHART_DAYS = 14


def feed_statuses(services: Services, collections: Sequence[str] = ()) -> list[FeedStatus]:
    """With `collections`, only their feeds, and nothing that those have delivered elsewhere."""
    database = services.database
    feeds = {
        n: feed for n, feed in services.config().feeds.items() if not collections or feed.collection in collections
    }
    states = feed_states(database)
    held = Counter(delivery.feed for delivery in deliveries.select(database, status="held", collections=collections))
    today = now().replace(hour=0, minute=0, second=0, microsecond=0)
    days = [today - timedelta(days=back) for back in reversed(range(CHART_DAYS))]
    rows = daily_rows(database, list(feeds), collections, days[0])
    latest = deliveries.latest_by_feed(database, list(feeds))
    listed = []
    for name, feed in sorted(feeds.items()):
        state, last = states.get(name), latest.get(name)
        late = silent_since(database, feed, last) is not None
        if last and collections and last.collection not in collections:
            last = next(iter(deliveries.select(database, feed=name, collections=collections, limit=1)), None)
        error = (state.error if state and feed.url else None) or (last.error if last else None)
        listed.append(
            FeedStatus(
                name=name,
                collection=feed.collection,
                url=feed.url,
                state="failing" if error else "holding" if held[name] else "late" if late else "healthy",
                error=error,
                held=held[name],
                last_check=moment(state.checked if state else None),
                last_delivery=brief(last) if last else None,
                expect_every=feed.expect_every,
                certificate_expires=moment(state.certificate_expires if state else None),
                rows_by_day=[DayRows(day := f"{one:%Y-%m-%d}", rows.get((name, day), 0)) for one in days],
            )
        )
    return listed


def silent_since(database: Database, feed: Feed, last: Delivery | None) -> datetime | None:
    """When a partner was last heard from, if that is longer ago than `expect_every`."""
    if feed.expect_every is None:
        return None
    heard = last.received if last else first_expected(database, feed.name)
    return heard if now() - heard > timedelta(seconds=feed.expect_every) else None
