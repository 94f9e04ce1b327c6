"""Keeping house, after each sweep and each pull."""

from datetime import timedelta

from chalicelib.flows.operate.alerts import raise_alerts
from chalicelib.flows.query.indexes import ensure_indexes
from chalicelib.flows.review.timeline import clean_start
from chalicelib.flows.review.undo import remove_late_inserts
from chalicelib.flows.services import Services
from chalicelib.store.mongo import catalogs, deliveries, journal
from chalicelib.store.mongo.database import now
from chalicelib.store.mongo.journal import stamp_of, turn_of
from chalicelib.store.mongo.leases import hold

_LONGEST_PAUSE = timedelta(minutes=20)
"""No Lambda lives longer. A command that wakes later removes its own late inserts."""


def tend(services: Services) -> None:
    """Alerts, declared indexes and the journal's retention."""
    database = services.database
    raise_alerts(services)
    for delivery in deliveries.select(database, {"status": {"$in": ["undone", "failed"]}, "interrupted": True}):
        remove_late_inserts(database, delivery)
        ended = delivery.undone["time"] if delivery.undone else delivery.finished
        if ended and now() - ended > _LONGEST_PAUSE:
            deliveries.clear_flag(database, delivery, "interrupted")
    for collection in services.config().collections:
        ensure_indexes(services, collection)
    for collection in catalogs.loaded_collections(database):
        _expire_journal(services, collection)


def _expire_journal(services: Services, collection: str) -> None:
    database = services.database
    cutoff = now() - timedelta(seconds=services.config().collection(collection).history)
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
