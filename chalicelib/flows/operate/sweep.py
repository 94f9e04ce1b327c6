"""Finish whatever waits, whether or not an event announced it."""

from chalicelib.core.deadline import NEVER, Deadline
from chalicelib.flows.correct.requests import send_rerankings
from chalicelib.flows.intake import uploads
from chalicelib.flows.intake.landing import WAKE, adopt, feed_of
from chalicelib.flows.operate.alerts import raise_alerts
from chalicelib.flows.operate.retention import tend
from chalicelib.flows.operate.steps import run_each
from chalicelib.flows.partners.workbook_requests import is_request
from chalicelib.flows.query.export_runs import tend_exports
from chalicelib.flows.queue.queue import load_waiting
from chalicelib.flows.review.previews import run_previews
from chalicelib.flows.services import Services
from chalicelib.flows.webhooks.send import send_events
from chalicelib.store.bucket.objects import LANDING
from chalicelib.store.delivery import Delivery
from chalicelib.store.mongo.arrivals import deliveries
from chalicelib.store.mongo.database import now


def answer_event(services: Services, key: str, deadline: Deadline = NEVER) -> list[Delivery]:
    """An object has appeared in landing/. The event may be doubled or late, so it only says where to look."""
    if key.startswith(WAKE):
        _take_wake_calls(services)
        finished = load_waiting(services, deadline=deadline)
    else:
        finished = _load_landed(services, key, deadline)
    if finished:
        send_events(services, retry=False)
    return finished


def _load_landed(services: Services, key: str, deadline: Deadline) -> list[Delivery]:
    feed = feed_of(key)
    adopt(services, feed if key.startswith(f"{LANDING}{feed}/") else None)
    collections = [delivery.collection for delivery in deliveries.queued(services.database) if delivery.feed == feed]
    finished = load_waiting(services, collections, deadline) if collections else []
    if any(one.error or one.status == "held" or one.outcome.rejected for one in finished):
        raise_alerts(services)
    return finished


def sweep(services: Services, deadline: Deadline = NEVER) -> list[Delivery]:
    finished: list[Delivery] = []
    run_each(
        [
            lambda: adopt(services),
            lambda: _take_wake_calls(services),
            lambda: send_rerankings(services),
            lambda: finished.extend(load_waiting(services, deadline=deadline)),
            lambda: tend_exports(services),
            lambda: uploads.remove_abandoned(services),
            lambda: tend(services),
        ]
    )
    return finished


def backlog(services: Services) -> tuple[int, float]:
    """How many deliveries wait, and for how many seconds the oldest has."""
    since = [delivery.queued or now() for delivery in deliveries.queued(services.database)]
    return len(since), (now() - min(since)).total_seconds() if since else 0


def _take_wake_calls(services: Services) -> None:
    for stored in services.bucket.list(WAKE):
        services.bucket.delete(stored)
        if is_request(stored.key):
            from chalicelib.flows.partners.workbook import make_requested_workbook

            make_requested_workbook(services, stored.key)
    run_previews(services)
