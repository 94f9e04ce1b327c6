"""Counting how often a task has stopped its loader. A try is counted as it begins, since a dead loader cannot."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from pymongo.errors import BulkWriteError, PyMongoError

from chalicelib.core.errors import BadFile, Unavailable
from chalicelib.flows.load.turn import OutOfTime, Turn
from chalicelib.store.mongo.database import Document
from chalicelib.store.mongo.deliveries import Delivery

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
    except BulkWriteError:
        raise  # the database answered, and may give the same answer for ever
    except (PyMongoError, Unavailable, KeyboardInterrupt, OutOfTime):
        try:
            turn.save(tries=min(used, turn.delivery.tries))
        except PyMongoError:
            with suppress(Unavailable):
                turn.services.bucket.put(_outage_key(turn.delivery, turn.lease.epoch), [b""])
        raise


def _outage_key(delivery: Delivery, epoch: int) -> str:
    return f"outages/{delivery.id}-{epoch}."
