"""Doing a delivery's tasks, until only archiving it is left."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path

from chalicelib.core.config import Feed
from chalicelib.core.errors import BadFile, BadRequest, Conflict, NotFound
from chalicelib.core.requests import Replay, Rerank
from chalicelib.flows.intake.landing import bytes_of, check_size
from chalicelib.flows.load import states
from chalicelib.flows.load.job import Job
from chalicelib.flows.load.load import load
from chalicelib.flows.load.series import Series
from chalicelib.flows.load.settings import feed_for, ranking_for
from chalicelib.flows.queue.tries import one_try, refusals_end_the_task
from chalicelib.flows.rewrite.replay import replay
from chalicelib.flows.rewrite.rerank import rerank
from chalicelib.flows.rewrite.roll_back import remove_late_inserts, roll_back
from chalicelib.flows.rewrite.undo import undo
from chalicelib.flows.services import Services
from chalicelib.merge.ranking import Ranking
from chalicelib.store.delivery import Delivery, Task
from chalicelib.store.mongo.arrivals import deliveries
from chalicelib.store.mongo.leases import LeaseLost


def do_tasks(job: Job) -> Delivery:
    try:
        while task := _TASKS.get(job.delivery.task):
            task(job)
    except LeaseLost:
        remove_late_inserts(job.database, job.collection, job.turn)
        raise
    return job.delivery


@contextmanager
def in_series(services: Services, taken: list[Delivery]) -> Iterator[Series]:
    """However the block ends, an outcome that was put off is saved."""
    collection = taken[0].collection
    series = Series(services.database, collection, taken[-1].turn)
    try:
        try:
            yield series
        finally:
            series.catch_up()
    except LeaseLost:
        for turn in {step.turn for step in series.unsaved}:
            remove_late_inserts(services.database, collection, turn)
        raise


def _load(job: Job) -> None:
    delivery, resumed = job.delivery, job.delivery.status == "loading"
    try:
        with refusals_end_the_task():
            settings = delivery.settings if resumed or delivery.redo else _settings(job)
            with _file(job) as path, one_try(job, settings, _ranking(job)):
                if isinstance(delivery.request, Replay):
                    replay(job, delivery.request)
                elif isinstance(delivery.request, Rerank):
                    rerank(job)
                else:
                    load(job, path, resumed)
    except NotFound as missing:
        if not (resumed or delivery.redo) and _archived_already(job):
            states.void(job)
        else:
            gone = f"{delivery.file} was replaced or removed in the bucket before it was loaded."
            states.give_up(job, gone if delivery.stored else str(missing))
    except (BadFile, BadRequest, Conflict) as refusal:
        states.give_up(job, str(refusal))


def _undo(job: Job) -> None:
    try:
        with refusals_end_the_task(), one_try(job, None, _ranking(job)):
            undo(job)
    except (BadFile, Conflict, NotFound) as refusal:
        states.give_up(job, str(refusal))


def _file(job: Job) -> AbstractContextManager[Path | None]:
    delivery = job.delivery
    if delivery.stored is None or (delivery.saved and delivery.saved.complete):
        return nullcontext()
    stored = bytes_of(job.services, delivery)
    check_size(delivery.file, stored.size)
    return job.services.bucket.fetch(stored)


def _settings(job: Job) -> Feed:
    delivery = job.delivery
    try:
        feed = feed_for(job.services.config(), delivery.feed, job.collection, delivery, job.before)
    except NotFound as unknown:
        raise BadFile(unknown.message, unknown.hint) from None
    if feed.collection != job.collection:
        raise BadFile(
            f"{delivery.file} arrived for {job.collection}, but its feed now fills {feed.collection}.", "Retry it."
        )
    return feed


def _ranking(job: Job) -> Ranking:
    return job.delivery.ranking or ranking_for(job.services.config(), job.collection, job.before)


def _archived_already(job: Job) -> bool:
    """Whether this delivery came from a listing that was made just before its object left landing/."""
    delivery = job.delivery
    return bool(
        delivery.stored and not delivery.archive and deliveries.came_before(job.database, delivery, delivery.stored)
    )


_TASKS: dict[Task | None, Callable[[Job], None]] = {
    "load": _load,
    "roll back": roll_back,
    "undo": _undo,
    "reject": states.reject,
}
