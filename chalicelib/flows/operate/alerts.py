"""Alerts, once an incident. docs/alerts.md says what to do about each."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import timedelta
from functools import partial
from typing import NamedTuple

from chalicelib.core.config import NO_FEEDS_FILE
from chalicelib.core.errors import BadConfig, Unavailable
from chalicelib.core.values import moment
from chalicelib.flows.intake.bucket_ahead import BucketAhead, check_not_ahead
from chalicelib.flows.operate.feed_health import silent_since
from chalicelib.flows.operate.steps import run_each
from chalicelib.flows.services import Services
from chalicelib.flows.webhooks.events import queue_alert
from chalicelib.store.delivery import Delivery
from chalicelib.store.mongo import incidents, outbox
from chalicelib.store.mongo.arrivals import deliveries, delivery_queue
from chalicelib.store.mongo.database import now
from chalicelib.store.mongo.leases import hold
from chalicelib.store.mongo.pulls.feeds import feed_states

STUCK_AFTER = timedelta(minutes=30)
CERTIFICATE_NOTICE = timedelta(days=30)


class Alert(NamedTuple):
    subject: str
    text: str
    webhook: str | None = None
    """The one that it is about, which is not told."""


def raise_alerts(services: Services) -> None:
    """Each is marked as told only after it is sent, so a failure repeats an alert and never loses one."""
    with hold(services.database, "duties", "alerts") as lease:
        if lease:
            untold = deliveries.flagged(services.database, "untold")
            run_each([*(partial(_tell_of, services, one) for one in untold), partial(_tell_incidents, services)])


def _tell(services: Services, alert: Alert) -> None:
    services.notify(alert.subject, alert.text)
    with suppress(BadConfig):  # A broken feeds file names no webhook, and must not repeat the alert for ever.
        queue_alert(services, alert.subject, alert.text, but=alert.webhook)


def _tell_of(services: Services, delivery: Delivery) -> None:
    if alert := about_delivery(delivery):
        _tell(services, alert)
    delivery_queue.clear_flag(services.database, delivery, "untold")


def _tell_incidents(services: Services) -> None:
    told = incidents.told(services.database)
    current = dict(_conditions(services))

    def tell(key: str) -> None:
        _tell(services, current[key])
        incidents.mark_told(services.database, key)

    # Without the feeds file, a feed's incident cannot be seen, and may well go on.
    blind = services.config() is NO_FEEDS_FILE
    if over := [key for key in told - current.keys() if not blind or key.startswith(("stuck ", "ahead"))]:
        incidents.forget(services.database, over)
    run_each(partial(tell, key) for key in sorted(current.keys() - told))


def about_failing_feed(name: str, error: str) -> Alert:
    return Alert(f"Feed cannot be fetched. {name}", f"{error} Try `feeddock check {name}`.")


def about_delivery(delivery: Delivery) -> Alert | None:
    about, outcome = f"{delivery.feed}: {delivery.file}", delivery.outcome
    look = f"See `feeddock deliveries {delivery.id}`."
    if delivery.status == "failed":
        return Alert(f"File failed. {about}", f"{delivery.error} Nothing was changed. {look}")
    if delivery.status == "held":
        changes = "; ".join(change.summary for change in outcome.changes[:3])
        reasons = " ".join(filter(None, [delivery.error, *outcome.holds, changes and f"It would change {changes}."]))
        return Alert(f"File held. {about}", f"{reasons} {look} Then approve or reject it.")
    rejected = f"{outcome.rejected:,} of {outcome.read:,} rows were rejected. " if outcome.rejected else ""
    if delivery.error and delivery.turn != delivery.loaded_turn:
        return Alert(f"Undo failed. {about}", f"{delivery.error} {look}")
    if delivery.error:
        return Alert(f"File partly loaded. {about}", f"{delivery.error} {rejected}{look}")
    return Alert(f"Rows rejected. {about}", f"{rejected}{look}") if rejected else None


def _conditions(services: Services) -> Iterator[tuple[str, Alert]]:
    """What is wrong now. An incident lasts as long as its key is given."""
    database, feeds = services.database, services.config().feeds
    states = feed_states(database)
    latest = deliveries.latest_by_feed(database, [name for name in feeds if feeds[name].expect_every is not None])
    for name, feed in feeds.items():
        state = states.get(name) if feed.url else None
        if state and state.error:
            yield f"failing {name} {state.failing_since}", about_failing_feed(name, state.error)
        if state and (expires := state.certificate_expires) and expires - now() < CERTIFICATE_NOTICE:
            text = f"Its client certificate is valid until {moment(expires)}. Get a new one from the partner."
            yield f"certificate {name} {expires}", Alert(f"Certificate expires soon. {name}", text)
        if since := silent_since(database, feed, latest.get(name)):
            text = f"No file has arrived since {moment(since)}, which is longer than expect_every."
            yield f"silent {name} {since}", Alert(f"Partner is silent. {name}", text)
    for name, error in outbox.failures(database).items():
        if name in services.config().webhooks:
            text = f"{error} Its events wait, and are sent in order once it works again."
            yield f"webhook {name}", Alert(f"Webhook is failing. {name}", text, name)
    try:
        check_not_ahead(services.database, services.bucket)
    except BucketAhead as ahead:
        yield "ahead", Alert("Bucket is ahead of the database", str(ahead))
    except Unavailable:
        pass  # an outage of the bucket must not hide the other incidents
    for delivery in reversed(deliveries.queued(database)):
        if delivery.queued and now() - delivery.queued > STUCK_AFTER:
            text = (
                f"Delivery {delivery.id} has been in the queue since {moment(delivery.queued)}. Check the load's log."
            )
            yield (
                f"stuck {delivery.collection}",
                Alert(f"File stuck in landing. {delivery.feed}: {delivery.file}", text),
            )
