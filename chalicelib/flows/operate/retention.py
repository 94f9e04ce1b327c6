"""Keeping house, after each sweep and each pull."""

from collections.abc import Callable, Iterable
from datetime import datetime, timedelta
from functools import partial
from typing import TypeVar

from chalicelib.flows.intake.bucket_ahead import check_not_ahead
from chalicelib.flows.operate.alerts import raise_alerts
from chalicelib.flows.operate.history_span import history_span, remember_history
from chalicelib.flows.operate.steps import run_each
from chalicelib.flows.query.indexes import ensure_indexes
from chalicelib.flows.rewrite.roll_back import remove_late_inserts
from chalicelib.flows.rewrite.standing import clean_start
from chalicelib.flows.services import Services
from chalicelib.flows.webhooks.send import send_events
from chalicelib.store.bucket.staged import discard_batches, staged_turns
from chalicelib.store.delivery import Delivery
from chalicelib.store.mongo.arrivals import deliveries, delivery_queue, issues
from chalicelib.store.mongo.contents import journal
from chalicelib.store.mongo.contents.journal import stamp_of, turn_of
from chalicelib.store.mongo.contents.records import Records
from chalicelib.store.mongo.database import now
from chalicelib.store.mongo.leases import hold_collection

_LONGEST_PAUSE = timedelta(minutes=20)
"""No Lambda lives longer. A command that wakes later removes its own late inserts."""
_T = TypeVar("_T")


def tend(services: Services) -> None:
    """Webhooks, alerts, declared indexes, and removing what has expired or was left behind."""
    database = services.database

    def for_each(job: Callable[[Services, _T], object], subjects: Iterable[_T]) -> None:
        run_each(partial(job, services, subject) for subject in subjects)

    run_each(
        [
            lambda: send_events(services),
            lambda: raise_alerts(services),
            lambda: send_events(services, retry=False),  # the alerts
            lambda: for_each(_clear_up_after, deliveries.flagged(database, "interrupted")),
            lambda: for_each(ensure_indexes, services.config().collections),
            lambda: for_each(remember_history, services.config().collection_names),
            lambda: for_each(_expire, deliveries.collections(database)),
            services.bucket.tidy,
        ]
    )


def _clear_up_after(services: Services, delivery: Delivery) -> None:
    for turn in {delivery.turn, delivery.loaded_turn or delivery.turn}:
        remove_late_inserts(services.database, delivery.collection, turn)
    if not delivery.task and now() - max(filter(None, [delivery.finished, delivery.queued])) > _LONGEST_PAUSE:
        delivery_queue.clear_flag(services.database, delivery, "interrupted")


def _expire(services: Services, collection: str) -> None:
    if (span := history_span(services, collection)) is not None:
        _expire_journal(services, collection, now() - span)
        _expire_issues(services, collection, now() - span)


def _expire_journal(services: Services, collection: str, cutoff: datetime) -> None:
    database = services.database
    if journal.oldest_stamp(database, collection) == journal.oldest_stamp(database, collection, cutoff):
        return
    with hold_collection(database, collection) as lease:
        # Recovery reads the journal, so it stays whole while anything is unfinished.
        if lease and not deliveries.first_in_queue(database, collection):
            check_not_ahead(database, services.bucket)  # an undo that a rebuild has yet to apply reads it too
            recent = journal.oldest_stamp(database, collection, cutoff)
            # Undoing a recent delivery may need an older one that was undone after it.
            keep = (
                clean_start(database, collection, turn_of(recent)) if recent else deliveries.newest_turn(database) + 1
            )
            lease.check()
            journal.forget(database, collection, stamp_of(keep))
            Records(database, collection).forget_absent(stamp_of(keep))
            # A backup from before now has replays whose batches a rebuild may need.
            old = {turn for turn in staged_turns(services.bucket, collection) if turn < keep}
            replays = {one.number for one in deliveries.get_many(database, old).values() if one.kind == "replay"}
            for turn in old - replays:
                discard_batches(services.bucket, collection, turn)


def _expire_issues(services: Services, collection: str, cutoff: datetime) -> None:
    """A receipt keeps its first issues for good."""
    turns = issues.turns_with_issues(services.database)
    issues.forget_issues(services.database, deliveries.expired_among(services.database, turns, collection, cutoff))
