"""Each feed's state at a glance."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime, timedelta
from functools import cache, partial
from itertools import filterfalse

from chalicelib.core.answers.feed_status import Condition, DayRows, FeedStatus, MissingDelivery
from chalicelib.core.config import Feed
from chalicelib.core.errors import Conflict
from chalicelib.core.values import moment
from chalicelib.flows.review.receipts import brief
from chalicelib.flows.services import Services
from chalicelib.store.delivery import Delivery
from chalicelib.store.mongo.arrivals import deliveries, delivery_queue
from chalicelib.store.mongo.database import Database, now
from chalicelib.store.mongo.pulls.feed_activity import daily_rows, first_expected
from chalicelib.store.mongo.pulls.feeds import feed_states

CHART_DAYS = 14
LISTED_PROBLEMS = 20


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
    unmended = open_problems(database, list(feeds.values()))
    listed = []
    for name, feed in sorted(feeds.items()):
        state, last = states.get(name), latest.get(name)
        late = silent_since(database, feed, last) is not None
        if last and collections and last.collection not in collections:
            last = next(iter(deliveries.select(database, feed=name, collections=collections, limit=1)), None)
        check_error = state.error if state and feed.url else None
        own = [one for one in unmended if one.feed == name and (not collections or one.collection in collections)]
        problems = list(map(_problem, own[:LISTED_PROBLEMS]))
        error = check_error or next((problem.reason for problem in problems), None)
        signs: dict[Condition, object] = {"failing": error, "holding": held[name], "late": late}
        present = [one for one, sign in signs.items() if sign] or ["healthy"]
        listed.append(
            FeedStatus(
                name=name,
                collection=feed.collection,
                url=feed.url,
                state=present[0],
                states=present,
                error=error,
                check_error=check_error,
                problems=problems,
                problem_count=len(own),
                held=held[name],
                last_check=moment(state.checked if state else None),
                last_delivery=brief(last) if last else None,
                expect_every=feed.expect_every,
                certificate_expires=moment(state.certificate_expires if state else None),
                rows_by_day=[DayRows(day := f"{one:%Y-%m-%d}", rows.get((name, day), 0)) for one in days],
            )
        )
    return listed


def open_problems(database: Database, feeds: list[Feed]) -> list[Delivery]:
    """The deliveries whose data is still missing, newest first. A retry takes over from the one that it repeats."""
    snapshots = {feed.name for feed in feeds if feed.mode == "snapshot" and not feed.replace_by}
    last_whole = cache(partial(deliveries.last_whole, database))

    def is_mended(delivery: Delivery) -> bool:
        """A later file need not hold the same rows, unless it is a snapshot, or the very one that was not fetched."""
        if delivery.feed in snapshots:
            later = last_whole(delivery.feed)
        else:
            later = last_whole(delivery.feed, delivery.file) if delivery.stored is None else None
        return later is not None and later.number > delivery.number

    return list(filterfalse(is_mended, deliveries.troubled(database, [feed.name for feed in feeds])))


def dismiss(database: Database, chosen: list[Delivery]) -> None:
    """Take these deliveries' problems off their feeds. Their receipts stay as they are."""
    for delivery in chosen:
        if delivery.status not in ("failed", "loaded") or not (delivery.error or delivery.outcome.rejected):
            raise Conflict(f"Delivery {delivery.id} is {delivery.status}, and has no problem to dismiss.")
    delivery_queue.dismiss(database, [delivery.number for delivery in chosen])


def _problem(delivery: Delivery) -> MissingDelivery:
    reason = delivery.error or f"Every row was rejected ({delivery.outcome.rejected:,})."
    return MissingDelivery(delivery.id, delivery.file, moment(delivery.received), reason)


def silent_since(database: Database, feed: Feed, last: Delivery | None) -> datetime | None:
    """When a partner was last heard from, if that is longer ago than `expect_every`."""
    if feed.expect_every is None:
        return None
    heard = last.received if last else first_expected(database, feed.name)
    return heard if now() - heard > timedelta(seconds=feed.expect_every) else None
