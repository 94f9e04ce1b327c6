"""Keeping house, after each sweep and each pull."""

from collections.abc import Callable, Iterable
from datetime import timedelta
from functools import partial
from typing import TypeVar

from chalicelib.flows.operate.alerts import raise_alerts
from chalicelib.flows.operate.history_span import history_span, remember_history
from chalicelib.flows.operate.steps import run_each
from chalicelib.flows.query.indexes import ensure_indexes
from chalicelib.flows.review.timeline import clean_start
from chalicelib.flows.review.undo import remove_late_inserts
from chalicelib.flows.services import Services
from chalicelib.store.mongo import catalogs, deliveries, journal
from chalicelib.store.mongo.database import now
from chalicelib.store.mongo.deliveries import Delivery
from chalicelib.store.mongo.journal import stamp_of, turn_of
from chalicelib.store.mongo.leases import hold

_LONGEST_PAUSE = timedelta(minutes=20)
"""No Lambda lives longer. A command that wakes later removes its own late inserts."""
_T = TypeVar("_T")


def tend(services: Services) -> None:
    """Alerts, declared indexes, and removing what has expired or was left behind."""
    database = services.database
    interrupted = {"status": {"$in": ["undone", "failed"]}, "interrupted": True}

    def for_each(job: Callable[[Services, _T], object], subjects: Iterable[_T]) -> None:
        run_each(partial(job, services, subject) for subject in subjects)

    run_each(
        [
            lambda: raise_alerts(services),
            lambda: for_each(_clear_up_after, deliveries.select(database, interrupted)),
            lambda: for_each(ensure_indexes, services.config().collections),
            lambda: for_each(remember_history, services.config().collection_names),
            lambda: for_each(_expire_journal, catalogs.loaded_collections(database)),
            services.bucket.tidy,
        ]
    )


def _clear_up_after(services: Services, delivery: Delivery) -> None:
    remove_late_inserts(services.database, delivery)
    ended = delivery.undone["time"] if delivery.undone else delivery.finished
    if ended and now() - ended > _LONGEST_PAUSE:
        deliveries.clear_flag(services.database, delivery, "interrupted")


def _expire_journal(services: Services, collection: str) -> None:
    database, span = services.database, history_span(services, collection)
    if span is None:
        return
    cutoff = now() - span
    if journal.first_stamp(database, collection) == journal.first_stamp(database, collection, cutoff):
        return
    with hold(database, catalogs.TABLE, collection) as lease:
        # Recovery reads the journal, so it stays whole while anything is unfinished.
        if lease and not deliveries.first_in_queue(database, collection):
            recent = journal.first_stamp(database, collection, cutoff)
            newest = deliveries.select(database, {"collection": collection}, limit=1, newest_by="turn")[0].turn
            # Undoing a recent delivery may need an older one that was undone after it.
            keep = clean_start(database, collection, turn_of(recent)) if recent else newest + 1
            lease.check()
            journal.forget(database, collection, stamp_of(keep))
