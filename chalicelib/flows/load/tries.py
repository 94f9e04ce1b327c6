"""Counting how often a task has stopped its loader. A try is counted as it begins, since a dead loader cannot."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from pymongo.errors import PyMongoError

from chalicelib.core.errors import BadFile, Refused, Unavailable
from chalicelib.flows.load.turn import OutOfTime, Turn
from chalicelib.store.mongo.database import Document, database_errors
from chalicelib.store.mongo.deliveries import Delivery
from chalicelib.store.mongo.failures import is_outage

MAX_TRIES = 5


def tries_used(turn: Turn) -> int:
    delivery, tries = turn.delivery, turn.delivery.tries
    if tries and turn.services.bucket.list(_outage_key(delivery, delivery.try_epoch)):
        tries -= 1
    if tries >= MAX_TRIES:
        hint = "It may need more memory or time than the loader has; the loader's log says more."
        raise BadFile(f"{delivery.file} stopped its loader {MAX_TRIES} times.", hint)
    return tries


@contextmanager
def one_try(turn: Turn, used: int, start: Document) -> Iterator[None]:
    """A try that ends in an outage or Ctrl-C is given back: in the database if it answers, else through the bucket."""
    try:
        turn.save(tries=used + 1, try_epoch=turn.lease.epoch, **start)
        yield
    except (PyMongoError, Unavailable, KeyboardInterrupt, OutOfTime) as error:
        if isinstance(error, PyMongoError) and not is_outage(error):
            raise
        try:
            turn.save(tries=min(used, turn.delivery.tries))
        except PyMongoError:
            with suppress(Unavailable):
                turn.services.bucket.put(_outage_key(turn.delivery, turn.lease.epoch), [b""])
        raise


@contextmanager
def refusals_end_the_task() -> Iterator[None]:
    """A task that meets a full temporary disk, or a limit of the database, must not hold up the queue for ever."""
    try:
        with database_errors():
            yield
    except Refused as refusal:
        raise BadFile(refusal.message, refusal.hint) from None


def _outage_key(delivery: Delivery, epoch: int) -> str:
    return f"outages/{delivery.id}-{epoch}."
