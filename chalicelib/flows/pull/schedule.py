"""Pulling: which feeds are due, running them side by side, and recording how each went."""

import logging
import threading
import traceback
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from hashlib import sha256

import msgspec

from chalicelib.aws.secrets import read_secret
from chalicelib.core.config import Feed
from chalicelib.core.deadline import NEVER, Deadline
from chalicelib.core.errors import BadConfig, FeeddockError
from chalicelib.flows.intake.bucket_ahead import check_not_ahead
from chalicelib.flows.pull.cycle import FeedPull, Run
from chalicelib.flows.pull.download import last_moment
from chalicelib.flows.services import Services
from chalicelib.sources.protocols import open_source
from chalicelib.store.delivery import Delivery
from chalicelib.store.mongo.database import database_errors, now
from chalicelib.store.mongo.leases import Lease, LeaseLost, hold
from chalicelib.store.mongo.pulls.feeds import FeedState, feed_state, feed_states, save_feed

_FEEDS_AT_ONCE = 64
_FIRST_RETRY_SECONDS = 55
_SCHEDULE_JITTER_SECONDS = 5


@dataclass
class Pulled:
    feed: str
    deliveries: list[Delivery] = field(default_factory=list)
    error: str | None = None
    unsettled: list[str] = field(default_factory=list)
    """Files that have not yet stood unchanged for `settle`, and later ones that wait behind them."""


def pull(
    services: Services,
    names: Sequence[str] = (),
    *,
    force: bool = False,
    deadline: Deadline = NEVER,
    landed: Callable[[Delivery], None] | None = None,
) -> list[Pulled]:
    """Land the new and changed files of the feeds that are due, or with `force` of all.

    `landed` hears of each delivery, on its feed's own thread.
    """
    config = services.config()
    named = [config.feed(name) for name in dict.fromkeys(names)]
    feeds = named or [feed for feed in config.feeds.values() if feed.url]
    if feeds and not force:
        with database_errors():
            states = feed_states(services.database)
        feeds = [feed for feed in feeds if feed.url and _is_due(feed, states.get(feed.name))]
    if feeds or force:
        check_not_ahead(services.database, services.bucket)
    return _side_by_side(Run(services, force, deadline, landed), feeds)


def _side_by_side(run: Run, feeds: list[Feed]) -> list[Pulled]:
    results: dict[str, Pulled | None] = {}
    room = threading.Semaphore(_FEEDS_AT_ONCE)

    def work(feed: Feed) -> None:
        with room:
            results[feed.name] = _pull_alone(run, feed)

    # Daemons, so that Ctrl-C need not wait for a partner that does not answer.
    threads = [threading.Thread(target=work, args=(feed,), daemon=True) for feed in feeds]
    try:
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    except BaseException:
        run.stopped.set()
        grace = Deadline.after(1)
        for thread in filter(threading.Thread.is_alive, threads):
            thread.join(max(grace.left, 0))
        raise
    return [pulled for feed in feeds if (pulled := results[feed.name])]


def _pull_alone(run: Run, feed: Feed) -> Pulled | None:
    """None if the feed turns out to be another pull's work."""
    pulled = Pulled(feed.name)
    try:
        with database_errors():
            return pulled if _pull_leased(run, feed, pulled) else None
    except LeaseLost:
        pass
    except Exception as error:
        pulled.error = _explain(feed, error)
    finally:
        run.services.progress.finish(run.task(feed))
    return pulled


def _pull_leased(run: Run, feed: Feed, pulled: Pulled) -> bool:
    database = run.services.database
    while True:
        with hold(database, "feeds", feed.name) as lease:
            if lease:
                state = feed_state(database, feed.name)
                if due := run.force or _is_due(feed, state):
                    _pull_recorded(run, feed, state, lease, pulled)
                return due
        if not run.force:
            return False
        # The other pull may have listed the server before the file came that this one was started for.
        run.services.progress.update(run.task(feed), 0)
        if not run.wait(0.2):
            pulled.error = "Another pull of this feed is still running."
            return True


def _pull_recorded(run: Run, feed: Feed, state: FeedState, lease: Lease, pulled: Pulled) -> None:
    started = now()
    state.caught_up = state.caught_up or started
    pause = feed.every - min(_SCHEDULE_JITTER_SECONDS, feed.every / 10)
    problems: list[str] = []
    try:
        with database_errors(), closing(open_source(feed, read_secret, last_moment(run.deadline))) as source:
            state.certificate_expires = source.certificate_expires
            again = FeedPull(run, feed, source, state, lease, pulled.deliveries, pulled.unsettled, problems).cycle()
        if again is not None:
            pause = min(pause, (now() - started).total_seconds() + again)
        elif not problems:
            state.caught_up = started
    except LeaseLost:
        raise
    except Exception as error:
        problems.append(_explain(feed, error))
        # A wrong password that is tried each minute gets the account locked.
        if not isinstance(error, BadConfig):
            pause = min(pause, _back_off(state, started))
    pulled.error = _summary(problems)
    state.checked, state.due, state.settings = started, started + timedelta(seconds=pause), _digest(feed)
    state.error, state.failing_since = pulled.error, (state.failing_since or started) if problems else None
    if feed.url:
        save_feed(lease, state)


def _back_off(state: FeedState, started: datetime) -> float:
    """As long again as it has been failing."""
    return max(_FIRST_RETRY_SECONDS, (started - (state.failing_since or started)).total_seconds())


def _is_due(feed: Feed, state: FeedState | None) -> bool:
    return state is None or state.due is None or state.due <= now() or state.settings != _digest(feed)


def _digest(feed: Feed) -> str:
    return sha256(msgspec.json.encode(feed)).hexdigest()[:16]


def _summary(problems: list[str]) -> str | None:
    distinct = list(dict.fromkeys(problems))
    more = [f"And {len(distinct) - 3} more."] if len(distinct) > 3 else []
    return " ".join(distinct[:3] + more) or None


def _explain(feed: Feed, error: Exception) -> str:
    if isinstance(error, FeeddockError):
        return str(error)
    # A bug must not stop the other feeds. Its text may hold a secret, so only its kind and place are told.
    place = "".join(traceback.format_tb(error.__traceback__))
    logging.getLogger("feeddock.pull").error("%s while pulling %s\n%s", type(error).__name__, feed.name, place)
    return f"The pull met a fault in feeddock ({type(error).__name__}); the log says where."
