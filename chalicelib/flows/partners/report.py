"""How each feed has done over a period."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from itertools import pairwise

from msgspec.structs import asdict

from chalicelib.core.answers.report import CommonIssue, Day, FeedReport, FieldFill, Lateness, Volume
from chalicelib.core.config.tables import duration
from chalicelib.core.deadline import NEVER, Deadline
from chalicelib.core.errors import BadConfig, BadRequest, NotFound, TooSlow, did_you_mean
from chalicelib.core.model import IssueKind
from chalicelib.core.names import name_of
from chalicelib.core.values import moment
from chalicelib.flows.operate.feed_health import silent_since
from chalicelib.flows.review.lookup import delivery_issues
from chalicelib.flows.services import Services
from chalicelib.store.delivery import Delivery
from chalicelib.store.mongo.arrivals import deliveries
from chalicelib.store.mongo.contents import catalogs
from chalicelib.store.mongo.database import now
from chalicelib.store.mongo.pulls.feed_activity import Claimed, claimed_fields, feeds_that_delivered

DEFAULT_PERIOD = "30d"
LONGEST_PERIOD = timedelta(days=3660)
LISTED_ISSUES = 10


def start_of(since: str) -> datetime:
    """`since` is a duration, or an ISO date or time."""
    start = None
    with suppress(BadConfig, OverflowError):
        start = now() - timedelta(seconds=duration(since, "since"))
    with suppress(ValueError, OverflowError):
        given = datetime.fromisoformat(since)
        start = given.astimezone(UTC).replace(tzinfo=None) if given.tzinfo else given
    if start is None or not now() - LONGEST_PERIOD <= start <= now():
        hint = 'Write it as "30d", "12h" or a past date such as "2026-01-31".'
        raise BadRequest(f'"{since[:100]}" is not a period of up to ten years.', hint)
    return start


def feed_reports(
    services: Services,
    start: datetime,
    feed: str | None = None,
    collections: Sequence[str] = (),
    for_partner: bool = False,
    deadline: Deadline = NEVER,
) -> list[FeedReport]:
    """Of the feeds file's feeds, and any other that delivered in the period. With `collections`, only of those."""
    database, settings = services.database, services.config().feeds
    names = [feed] if feed else sorted({*settings, *feeds_that_delivered(database)})
    files = {name: deliveries.files_since(database, name, start, collections) for name in names}
    filled = {name: {one.collection for one in files[name]} for name in names}
    for name in settings.keys() & names:
        if not collections or settings[name].collection in collections:
            filled[name].add(settings[name].collection)
    names = [name for name in names if filled[name] or for_partner]
    if feed and not names:
        known = [name for name, one in settings.items() if not collections or one.collection in collections]
        raise NotFound(f'There is no feed "{feed}".', did_you_mean(feed, known))
    claimed = _claimed(services, {one for name in names for one in filled[name]}, feed, deadline)
    return [
        FeedReport(
            feed=name,
            since=moment(start) or "",
            **asdict(_volume(files[name])),
            lateness=_lateness(services, name, start, files[name], collections),
            issues=_common_issues(services, files[name], for_partner, deadline),
            records=claimed[name].records,
            fields=_fills(claimed[name]),
            days=_days(files[name], start),
        )
        for name in names
    ]


def _counted(files: Iterable[Delivery]) -> list[Delivery]:
    """A retry stands for the one that it repeats."""
    return [one for one in files if one.status in ("loaded", "held") and not one.retried_as]


def _volume(files: list[Delivery]) -> Volume:
    outcomes = [one.outcome for one in _counted(files)]
    return Volume(
        files=sum(not one.retry_of for one in files),
        failed=sum(one.status == "failed" and not one.retried_as for one in files),
        held=sum(one.status == "held" for one in files),
        rows=sum(one.read for one in outcomes),
        rejected=sum(one.rejected for one in outcomes),
        issue_count=sum(one.issue_count for one in outcomes),
    )


def _days(files: list[Delivery], start: datetime) -> list[Day]:
    by_day = defaultdict(list)
    for one in files:
        by_day[one.received.date()].append(one)
    days = (start.date() + timedelta(days=later) for later in range((now().date() - start.date()).days + 1))
    return [Day(date=day.isoformat(), **asdict(_volume(by_day[day]))) for day in days]


def _lateness(
    services: Services, name: str, start: datetime, files: list[Delivery], collections: Sequence[str]
) -> Lateness:
    feed = services.config().feeds.get(name)
    before = deliveries.last_sent_before(services.database, name, start, collections)
    sent = [one for one in (before, *files) if one and not one.retry_of]
    gaps = [(later.received - earlier.received).total_seconds() for earlier, later in pairwise(sent)]
    last, every = sent[-1] if sent else None, feed.expect_every if feed else None
    return Lateness(
        expect_every=every,
        last_received=moment(last.received) if last else None,
        late=bool(feed and silent_since(services.database, feed, last)),
        late_files=0 if every is None else sum(gap > every for gap in gaps),
        longest_gap=max(gaps, default=None),
    )


def _common_issues(
    services: Services, files: list[Delivery], for_partner: bool, deadline: Deadline
) -> list[CommonIssue]:
    counts, examples = Counter[tuple[IssueKind, str | None]](), {}
    for delivery in (one for one in _counted(files) if one.outcome.issue_count):
        if deadline.passed:
            raise TooSlow("The report takes too long.", "Ask for a shorter period or one feed.")
        for issue in delivery_issues(services, delivery, for_partner):
            counts[issue.kind, issue.column] += 1
            examples[issue.kind, issue.column] = issue.message
    return [CommonIssue(*key, count, examples[key]) for key, count in counts.most_common(LISTED_ISSUES)]


def _claimed(services: Services, collections: set[str], feed: str | None, deadline: Deadline) -> dict[str, Claimed]:
    totals: dict[str, Claimed] = defaultdict(Claimed)
    for collection in sorted(collections):
        state = catalogs.read_state(services.database, collection)
        if state and state.first_feed:
            for name, keys, records in claimed_fields(services.database, collection, state.first_feed, feed, deadline):
                totals[name].add(keys, records)
    return totals


def _fills(claimed: Claimed) -> list[FieldFill]:
    ranked = sorted(claimed.keys.items(), key=lambda item: (-item[1], item[0]))
    return [FieldFill(name_of(key), count, round(count / claimed.records, 4)) for key, count in ranked]
