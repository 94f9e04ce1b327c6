"""The steps of a delivery's life. Each changes the delivery and saves it.

waiting -> loading -> loaded -> undone
                   -> held -> waiting (approved), or rejected
                   -> failed
"""

from copy import copy

from msgspec.structs import replace

from chalicelib.core.answers.receipts import Outcome, UndoOutcome
from chalicelib.core.config import Feed
from chalicelib.core.errors import Conflict
from chalicelib.core.values import moment
from chalicelib.flows.load.job import Job
from chalicelib.merge.ranking import Ranking
from chalicelib.store.delivery import Delivery, Reading, SavedWork, Task
from chalicelib.store.mongo.arrivals import delivery_queue
from chalicelib.store.mongo.database import Database, now


def begin(job: Job, tries_used: int, settings: Feed | None, ranking: Ranking) -> None:
    """A try is counted as it begins, since a dead loader cannot count."""
    delivery = job.delivery
    delivery.interrupted |= delivery.ranking is not None
    delivery.tries, delivery.try_epoch, delivery.ranking = tries_used + 1, job.lease.epoch, ranking
    if delivery.task == "load":
        delivery.status, delivery.settings = "loading", settings
    job.save()


def give_back_try(job: Job, tries_used: int) -> None:
    job.delivery.tries = min(tries_used, job.delivery.tries)
    job.save()


def make_resumable(job: Job) -> None:
    job.delivery.resumable = True
    job.save()


def keep_staged(job: Job, saved: SavedWork) -> None:
    job.delivery.saved = saved
    job.save()


def keep_readings(job: Job, readings: list[Reading], saved: SavedWork) -> None:
    job.delivery.readings, job.delivery.saved = readings, saved
    job.save_place()


def keep_written(job: Job, batches: int) -> None:
    job.delivery.written = batches
    if batches:
        job.save_place()
    else:
        job.save()


def hold(job: Job, outcome: Outcome, error: str | None) -> None:
    delivery = job.delivery
    delivery.status, delivery.outcome, delivery.error = "held", outcome, error
    delivery.approved, delivery.untold = False, True
    _end_loading(job)


def finish_load(job: Job, outcome: Outcome, error: str | None, readings: list[Reading]) -> None:
    delivery = job.delivery
    delivery.status, delivery.outcome, delivery.error, delivery.readings = "loaded", outcome, error, readings
    delivery.untold = bool(error or outcome.rejected)
    _end_loading(job)


def finish_replay(job: Job, outcome: Outcome, error: str | None, start: int) -> None:
    job.delivery.rewrites = [(start, job.turn)]
    finish_load(job, outcome, error, job.delivery.readings)


def finish_undo(job: Job, outcome: UndoOutcome, error: str | None, start: int) -> None:
    delivery = job.delivery
    delivery.undone_at = now()
    delivery.status, delivery.undone = "undone", replace(outcome, time=moment(delivery.undone_at) or "")
    delivery.rewrites = [*delivery.rewrites, (start, job.turn)]
    delivery.task, delivery.error, delivery.untold = "archive", error, bool(error)
    job.save()


def give_up(job: Job, reason: str) -> None:
    """Whatever the task has written is rolled back next."""
    delivery = job.delivery
    delivery.error = f"It was not undone. {reason}" if delivery.task == "undo" else reason
    delivery.task = "roll back"
    job.save()


def finish_rollback(job: Job) -> None:
    """A delivery whose undo was given up stays loaded."""
    delivery = job.delivery
    delivery.untold = True
    if delivery.status == "loaded":
        delivery.task = "archive"
        job.save()
    else:
        delivery.status, delivery.outcome, delivery.readings = "failed", Outcome(), []
        _end_loading(job)


def reject(job: Job) -> None:
    delivery = job.delivery
    delivery.status, delivery.task, delivery.finished = "rejected", "archive", now()
    job.save()


def void(job: Job) -> None:
    delivery = job.delivery
    delivery.status, delivery.feed, delivery.task = "void", "", "archive"
    job.save()


def queue_approval(database: Database, held: Delivery, based_on: str | None) -> Delivery:
    approved = copy(held)
    approved.status, approved.approved, approved.error, approved.resumable = "waiting", True, None, False
    return _queue(database, held, approved, "load", based_on)


def queue_undo(database: Database, loaded: Delivery, based_on: str | None) -> Delivery:
    return _queue(database, loaded, copy(loaded), "undo", based_on)


def queue_rejection(database: Database, held: Delivery, note: str | None = None) -> Delivery:
    rejected = copy(held)
    rejected.note = note or held.note
    return _queue(database, held, rejected, "reject", None)


def _queue(database: Database, before: Delivery, after: Delivery, task: Task, based_on: str | None) -> Delivery:
    after.task, after.queued, after.tries, after.based_on = task, now(), 0, based_on
    after.ranking = None
    if not delivery_queue.enqueue(database, before, after):
        raise Conflict(f"Delivery {before.id} has just been acted on by someone else.")
    return after


def _end_loading(job: Job) -> None:
    delivery = job.delivery
    delivery.task, delivery.finished, delivery.loaded_turn = "archive", now(), job.turn
    delivery.saved = delivery.written = None
    job.save()
