"""Work through a collection's queue: one holder at a time, one delivery at a time, in order."""

import time
from collections.abc import Iterable
from contextlib import suppress
from itertools import takewhile

from chalicelib.core.deadline import NEVER, Deadline
from chalicelib.flows.intake.archive import archive
from chalicelib.flows.intake.bucket_ahead import check_not_ahead
from chalicelib.flows.load.job import Job, OutOfTime
from chalicelib.flows.operate.history_span import remember_history
from chalicelib.flows.query.indexes import ensure_indexes
from chalicelib.flows.queue.tasks import do_tasks, in_series
from chalicelib.flows.services import Services
from chalicelib.store.delivery import Delivery
from chalicelib.store.mongo.arrivals import deliveries
from chalicelib.store.mongo.database import database_errors
from chalicelib.store.mongo.leases import Lease, LeaseLost, hold_collection
from chalicelib.store.mongo.shards import check_shard_keys

_TOGETHER = 20
_SMALL_BYTES = 256 * 1024


def load_waiting(
    services: Services, collections: Iterable[str] | None = None, deadline: Deadline = NEVER
) -> list[Delivery]:
    """Do what waits for these collections, or for all, unless another loader is at it. Gives what was finished."""
    finished: list[Delivery] = []
    errors = []
    with database_errors():
        for name in dict.fromkeys(collections or (one.collection for one in deliveries.queued(services.database))):
            try:
                finished += [] if finished and deadline.passed else _drain(services, name, deadline)
            except Exception as error:  # one collection's trouble must not hold up the others
                errors.append(error)
        if errors:
            raise errors[0]
    return finished


def see_through(services: Services, waiting: list[Delivery]) -> list[Delivery]:
    """These deliveries once their tasks are done: by this process, by another, or after another has died."""
    numbers = [delivery.number for delivery in waiting]
    while True:
        current = deliveries.get_many(services.database, numbers)
        collections = {delivery.collection for delivery in current.values() if delivery.task}
        if not collections:
            services.progress.finish("Waiting for another loader")
            return [current[number] for number in numbers if number in current]
        if not load_waiting(services, collections):
            services.progress.update("Waiting for another loader", 0)
            time.sleep(0.2)


def _drain(services: Services, collection: str, deadline: Deadline) -> list[Delivery]:
    finished: list[Delivery] = []
    with suppress(OutOfTime, LeaseLost):
        # The queue is looked at again after letting go: whoever added to it meanwhile found the lease taken.
        while deliveries.first_in_queue(services.database, collection):
            with hold_collection(services.database, collection) as lease:
                if lease is None:
                    break
                check_not_ahead(services.database, services.bucket)
                check_shard_keys(services.database, collection)
                while waiting := deliveries.first_in_queue(services.database, collection, _TOGETHER):
                    if finished and deadline.passed:
                        raise OutOfTime
                    finished += archive(services, lease, _take_turns(services, lease, waiting, deadline))
            remember_history(services, collection)
            ensure_indexes(services, collection)
    return [delivery for delivery in finished if delivery.status != "void"]


def _take_turns(services: Services, lease: Lease, waiting: list[Delivery], deadline: Deadline) -> list[Delivery]:
    """Small files that wait in a row share requests, and are archived together."""
    taken, done = list(takewhile(_is_small_load, waiting)) or waiting[:1], []
    with in_series(services, taken) as series:
        for delivery in taken:
            done.append(do_tasks(Job(services, lease, delivery, deadline, series)))
            # A later snapshot can reject a held one only once that has left the queue.
            if deadline.passed or delivery.status == "held":
                break
    return done


def _is_small_load(delivery: Delivery) -> bool:
    return delivery.task == "load" and delivery.stored is not None and delivery.stored.size < _SMALL_BYTES
