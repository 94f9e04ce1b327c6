"""Work through a collection's queue: one holder at a time, one delivery at a time, in order."""

import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import takewhile

import msgspec

from chalicelib.core.errors import BadFile, Conflict, NotFound
from chalicelib.core.model import NEVER, Deadline
from chalicelib.flows.intake.archive import archive
from chalicelib.flows.intake.bucket_ahead import check_not_ahead
from chalicelib.flows.intake.landing import bytes_of, check_size, settings_for
from chalicelib.flows.load.load import load
from chalicelib.flows.load.tries import one_try, refusals_end_the_task, tries_used
from chalicelib.flows.load.turn import OutOfTime, Turn
from chalicelib.flows.operate.history_span import remember_history
from chalicelib.flows.query.indexes import ensure_indexes
from chalicelib.flows.review.undo import check_journal, has_begun, remove_late_inserts, roll_back, undo
from chalicelib.flows.services import Services
from chalicelib.store.mongo import catalogs, deliveries
from chalicelib.store.mongo.database import Document, database_errors, now
from chalicelib.store.mongo.deliveries import Delivery, Task
from chalicelib.store.mongo.leases import Lease, LeaseLost, hold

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
            with hold(services.database, catalogs.TABLE, collection) as lease:
                if lease is None:
                    break
                check_not_ahead(services.database, services.bucket)
                while waiting := deliveries.first_in_queue(services.database, collection, _TOGETHER):
                    if finished and deadline.passed:
                        raise OutOfTime
                    finished += archive(services, lease, _take_turns(services, lease, waiting, deadline))
            remember_history(services, collection)
            ensure_indexes(services, collection)
    return [delivery for delivery in finished if delivery.status != "void"]


def _take_turns(services: Services, lease: Lease, waiting: list[Delivery], deadline: Deadline) -> list[Delivery]:
    """Small files that wait in a row are archived together, and so share those requests."""
    done = []
    for delivery in list(takewhile(_is_small_load, waiting)) or waiting[:1]:
        done.append(_take_turn(Turn(services, lease, delivery, deadline)))
        if deadline.passed:
            break
    return done


def _is_small_load(delivery: Delivery) -> bool:
    return delivery.task == "load" and delivery.stored is not None and delivery.stored.size < _SMALL_BYTES


def _take_turn(turn: Turn) -> Delivery:
    try:
        while task := _TASKS.get(turn.delivery.task):
            task(turn)
    except LeaseLost:
        database, number = turn.services.database, turn.delivery.number
        for delivery in deliveries.get_many(database, [number]).values():
            remove_late_inserts(database, delivery)
        raise
    return turn.delivery


def _load(turn: Turn) -> None:
    services, delivery = turn.services, turn.delivery
    resumed = delivery.status == "loading"
    try:
        tries = tries_used(turn)
        settings = delivery.settings if resumed else _settings(services, delivery)
        stored = bytes_of(services, delivery)
        check_size(delivery.file, stored.size)
        start = {"status": "loading", "settings": settings, "interrupted": resumed}
        with refusals_end_the_task(), services.bucket.fetch(stored) as path, one_try(turn, tries, start):
            load(turn, path, resumed)
    except NotFound:
        if not resumed and _archived_already(services, delivery):
            turn.save(status="void", feed="", task="archive")
        else:
            _fail(turn, f"{delivery.file} was replaced or removed in the bucket before it was loaded.", resumed)
    except BadFile as refusal:
        _fail(turn, str(refusal), resumed)


def _undo(turn: Turn) -> None:
    try:
        check_journal(turn.services.database, turn.delivery)
        # Once it has changed a record, an undo can only go on.
        tries = 0 if has_begun(turn) else tries_used(turn)
        with refusals_end_the_task(), one_try(turn, tries, {}):
            undo(turn)
    except (BadFile, Conflict) as refusal:
        if has_begun(turn):
            raise
        turn.save(task="archive", error=f"It was not undone. {refusal}", untold=True)


def _settings(services: Services, delivery: Delivery) -> Document:
    try:
        feed = settings_for(services.config(), delivery.feed, delivery.options)
    except NotFound as unknown:
        raise BadFile(unknown.message, unknown.hint) from None
    if feed.collection != delivery.collection:
        message = f"{delivery.file} arrived for {delivery.collection}, but its feed now fills {feed.collection}."
        raise BadFile(message, "Retry it.")
    return dict(msgspec.to_builtins(feed))


def _archived_already(services: Services, delivery: Delivery) -> bool:
    """Whether this delivery came from a listing that was made just before its object left landing/."""
    if delivery.stored is None or delivery.archive:
        return False
    same = {"feed": delivery.feed, "stored.key": delivery.stored.key, "stored.version": delivery.stored.version}
    return bool(deliveries.select(services.database, {**same, "_id": {"$lt": delivery.number}}, limit=1))


def _fail(turn: Turn, reason: str, resumed: bool) -> None:
    if turn.delivery.status == "loading":
        turn.save(task="roll back", error=reason, interrupted=resumed)
    else:
        turn.save(status="failed", task="archive", error=reason, outcome={}, finished=now(), untold=True)


def _reject(turn: Turn) -> None:
    turn.save(status="rejected", task="archive", finished=now())


_TASKS: dict[Task | None, Callable[[Turn], None]] = {
    "load": _load,
    "roll back": roll_back,
    "undo": _undo,
    "reject": _reject,
}
