"""How long a collection's history is kept. A setting that is absent never shortens it."""

from datetime import timedelta

from chalicelib.core.config import NO_FEEDS_FILE
from chalicelib.core.names import CORRECTIONS, MANUAL
from chalicelib.flows.services import Services
from chalicelib.store.mongo.arrivals import deliveries
from chalicelib.store.mongo.contents.declared import declare, declared

_DEFAULT = timedelta(days=90)


def history_span(services: Services, collection: str) -> timedelta | None:
    """None if today's settings do not say, and then nothing expires."""
    config, database = services.config(), services.database
    if (seconds := config.collection(collection).history) is not None:
        return timedelta(seconds=seconds)
    earlier = declared(database, collection)
    if collection in config.collection_names:
        return max(_DEFAULT, timedelta(seconds=earlier.get("history", 0)))
    return (
        None
        if config is NO_FEEDS_FILE
        or earlier
        or deliveries.has_feed_besides(database, collection, [MANUAL, CORRECTIONS])
        else _DEFAULT
    )


def remember_history(services: Services, collection: str) -> None:
    config = services.config()
    if collection in config.collection_names:
        declare(services.database, collection, config.collection(collection).history)
