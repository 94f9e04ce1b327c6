"""The last step of every turn: the file moves on, and the delivery leaves the queue."""

from contextlib import suppress
from dataclasses import replace

from chalicelib.core.errors import NotFound
from chalicelib.flows.intake.landing import archive_key, bytes_of
from chalicelib.flows.services import Services
from chalicelib.store.mongo import deliveries
from chalicelib.store.mongo.deliveries import Delivery
from chalicelib.store.mongo.leases import Lease

_FOLDERS = {"loaded": "processed", "undone": "processed", "held": "held", "failed": "failed", "rejected": "failed"}


def archive(services: Services, lease: Lease, done: list[Delivery]) -> list[Delivery]:
    archived = [replace(delivery, task=None, archive=_move(services, delivery)) for delivery in done]
    deliveries.dequeue(services.database, lease, archived)
    return archived


def _move(services: Services, delivery: Delivery) -> str | None:
    if delivery.status == "void":
        return None
    key = archive_key(_FOLDERS[delivery.status], delivery)
    if key != delivery.archive:
        with suppress(NotFound):
            services.bucket.move(bytes_of(services, delivery), key)
        if delivery.status == "failed":
            services.bucket.put(f"{key}.error.txt", [f"{delivery.error}\n".encode()])
    return key
