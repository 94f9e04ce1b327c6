"""Counting how often a task has stopped its loader, so that none holds up the queue for ever."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from chalicelib.core.config import Feed
from chalicelib.core.errors import BadFile, Refused, Unavailable
from chalicelib.flows.load import states
from chalicelib.flows.load.job import Job, OutOfTime
from chalicelib.merge.ranking import Ranking
from chalicelib.store.mongo.database import database_errors
from chalicelib.store.mongo.failures import DriverError, is_outage

MAX_TRIES = 5


@contextmanager
def one_try(job: Job, settings: Feed | None, ranking: Ranking) -> Iterator[None]:
    """A try that ends in an outage or Ctrl-C is given back: in the database if it answers, else through the bucket."""
    used = _tries_used(job)
    try:
        states.begin(job, used, settings, ranking)
        yield
    except (DriverError, Unavailable, KeyboardInterrupt, OutOfTime) as error:
        if isinstance(error, DriverError) and not is_outage(error):
            raise
        try:
            states.give_back_try(job, used)
        except DriverError:
            with suppress(Unavailable):
                job.services.bucket.put(_outage_key(job, job.lease.epoch), [b""])
        raise


@contextmanager
def refusals_end_the_task() -> Iterator[None]:
    """A task that meets a full temporary disk, or a limit of the database, must not hold up the queue for ever."""
    try:
        with database_errors():
            yield
    except Refused as refusal:
        raise BadFile(refusal.message, refusal.hint) from None


def _tries_used(job: Job) -> int:
    delivery, tries = job.delivery, job.delivery.tries
    if tries and job.services.bucket.list(_outage_key(job, delivery.try_epoch)):
        tries -= 1
    if tries >= MAX_TRIES:
        hint = "It may need more memory or time than the loader has; the loader's log says more."
        raise BadFile(f"{delivery.file} stopped its loader {MAX_TRIES} times.", hint)
    return tries


def _outage_key(job: Job, epoch: int) -> str:
    return f"outages/{job.delivery.id}-{epoch}."
