"""Events on their way to webhooks.

A delivery's event is saved with its outcome, in the same write, and later moved here, once for each webhook.
"""

import os
from collections.abc import Iterable
from contextlib import AbstractContextManager, suppress
from datetime import datetime, timedelta

import msgspec
from pymongo.errors import DuplicateKeyError

from chalicelib.store.mongo.database import Database, now, own
from chalicelib.store.mongo.leases import Lease, hold

KEPT = timedelta(days=30)


class Event(msgspec.Struct, frozen=True):
    type: str
    body: str
    turn: int = 0
    time: datetime = msgspec.field(default_factory=now)
    id: str = msgspec.field(default_factory=lambda: f"msg_{os.urandom(16).hex()}")


def events_of_deliveries(database: Database) -> list[Event]:
    """Those that are not yet in the outbox, in the order of their turns."""
    found = own(database, "deliveries").find({"events.turn": {"$gt": 0}}, ["events"])
    events = (msgspec.convert(event, Event) for delivery in found for event in delivery["events"])
    return sorted(events, key=lambda event: event.turn)


def add(database: Database, event: Event, webhooks: Iterable[str]) -> None:
    """At the end of each webhook's line, unless it is there already."""
    table = own(database, "outbox")
    for name in webhooks:
        last = table.find_one({"webhook": name}, ["place"], sort=[("place", -1)])
        place = {"_id": f"{name}/{event.id}", "webhook": name, "place": last["place"] + 1 if last else 0}
        with suppress(DuplicateKeyError):
            table.insert_one({**place, **msgspec.structs.asdict(event), "expires": now() + KEPT})
    if event.turn:
        own(database, "deliveries").update_one({"events.turn": event.turn}, {"$pull": {"events": {"id": event.id}}})


def first(database: Database, webhook: str) -> Event | None:
    found = own(database, "outbox").find_one({"webhook": webhook}, sort=[("place", 1)])
    return None if found is None else msgspec.convert(found, Event)


def remove(database: Database, webhook: str, event: Event) -> None:
    own(database, "outbox").delete_one({"_id": f"{webhook}/{event.id}"})


def hold_webhook(database: Database, webhook: str) -> AbstractContextManager[Lease | None]:
    """The lease of the one process that may send to a webhook."""
    return hold(database, "webhooks", webhook)


def note_failure(lease: Lease, error: str | None) -> None:
    lease.write({"error": error})


def failures(database: Database) -> dict[str, str]:
    """For each webhook whose last try failed, why."""
    return {found["_id"]: found["error"] for found in own(database, "webhooks").find({"error": {"$type": "string"}})}
