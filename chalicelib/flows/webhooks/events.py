"""What webhooks are told: a delivery's outcome, or an alert."""

from contextlib import suppress

import msgspec

from chalicelib.core.errors import FeeddockError
from chalicelib.core.values import moment
from chalicelib.flows.review.receipts import brief
from chalicelib.flows.services import Services
from chalicelib.store.delivery import Delivery
from chalicelib.store.mongo import outbox
from chalicelib.store.mongo.database import now
from chalicelib.store.mongo.outbox import Event


def outcome_event(services: Services, delivery: Delivery) -> Event | None:
    """For the status that a delivery has just come to. None if no webhook wants it."""
    kind = f"delivery.{delivery.status}"
    with suppress(FeeddockError):  # A feeds file that cannot be read just now must lose no event, and stop no load.
        if not _wanting(services, kind):
            return None
    return Event(kind, _body(kind, brief(delivery)), delivery.turn)


def queue_outcomes(services: Services) -> None:
    for event in outbox.events_of_deliveries(services.database):
        outbox.add(services.database, event, _wanting(services, event.type))


def queue_alert(services: Services, subject: str, text: str, but: str | None = None) -> None:
    """It follows the event of any delivery that it tells of."""
    if names := [name for name in _wanting(services, "alert") if name != but]:
        queue_outcomes(services)
        outbox.add(services.database, Event("alert", _body("alert", {"subject": subject, "text": text})), names)


def _wanting(services: Services, kind: str) -> list[str]:
    return [name for name, webhook in services.config().webhooks.items() if kind in webhook.events]


def _body(kind: str, data: object) -> str:
    return msgspec.json.encode({"type": kind, "timestamp": moment(now()), "data": data}).decode()
