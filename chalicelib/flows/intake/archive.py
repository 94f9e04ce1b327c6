"""The last step of every turn: the ledger records it, the file moves on, and the delivery leaves the queue."""

import filecmp
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial

from chalicelib.core.errors import NotFound
from chalicelib.flows.intake.landing import archive_key, bytes_of
from chalicelib.flows.intake.ledger_turns import record_turns
from chalicelib.flows.services import Services
from chalicelib.store.bucket.landing_notes import drop_notes
from chalicelib.store.bucket.objects import Stored
from chalicelib.store.bucket.prepared import is_worth_preparing, withdraw_orders
from chalicelib.store.bucket.staged import discard_batches
from chalicelib.store.delivery import Delivery
from chalicelib.store.mongo.arrivals import delivery_queue
from chalicelib.store.mongo.leases import Lease

_FOLDERS = {"loaded": "processed", "undone": "processed", "held": "held", "failed": "failed", "rejected": "failed"}


def archive(services: Services, lease: Lease, done: list[Delivery]) -> list[Delivery]:
    """The files do not depend on each other, so they go side by side."""
    with ThreadPoolExecutor(services.bucket.lanes) as pool:
        each = pool.map if min(services.bucket.lanes, len(done)) > 1 else map
        places = list(each(partial(_place, services), done))
        record_turns(services, done, places)
        list(each(partial(_put_away, services), done, places))
    delivery_queue.dequeue(services.database, lease, done)
    return done


def _put_away(services: Services, delivery: Delivery, place: str | None) -> None:
    discard_spent_batches(services, delivery)
    if place and place != delivery.archive:
        with suppress(NotFound):
            move_file(services, delivery, bytes_of(services, delivery), place)
    if delivery.stored and not delivery.archive:
        drop_notes(services.bucket, [delivery.stored])
    delivery.task, delivery.archive = None, place


def discard_spent_batches(services: Services, delivery: Delivery) -> None:
    """A replay's batches are what it said, so they stay."""
    if may_be_prepared := is_worth_preparing(delivery):
        withdraw_orders(services.bucket, delivery.collection, delivery.turn)
    if (delivery.resumable or may_be_prepared) and (delivery.kind != "replay" or delivery.status == "failed"):
        discard_batches(services.bucket, delivery.collection, delivery.turn)


def move_file(services: Services, delivery: Delivery, stored: Stored, key: str) -> None:
    if delivery.status == "failed":
        services.bucket.put(f"{key}.error.txt", [f"{delivery.error}\n".encode()])
    services.bucket.move(stored, key)


def _place(services: Services, delivery: Delivery) -> str | None:
    if delivery.status == "void" or delivery.stored is None:
        return None
    key = archive_key(_FOLDERS[delivery.status], delivery)
    if delivery.archive and delivery.archive.split("/")[0] == key.split("/")[0]:
        return delivery.archive
    return _free_key(services, delivery, key)


def _free_key(services: Services, delivery: Delivery, key: str) -> str:
    """The archive holds the only copies, so if another file has this key, the delivery gets one beside it."""
    folder, _, name = key.rpartition("/")
    spare = f"{folder}/{delivery.received:%Y%m%dT%H%M%S%f}/{name}"
    there = {stored.key: stored for stored in services.bucket.list(f"{folder}/")}
    if spare in there:
        return spare
    if key in there:
        # It is this delivery's own file if a move was cut short, or has been made already.
        fetch = services.bucket.fetch
        with suppress(NotFound), fetch(bytes_of(services, delivery)) as ours, fetch(there[key]) as theirs:
            return key if filecmp.cmp(ours, theirs, shallow=False) else spare
    return key
