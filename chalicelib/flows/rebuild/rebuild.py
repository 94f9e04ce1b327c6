"""Applying, in order, what the bucket has and the database lacks."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace

import msgspec

from chalicelib.core.config import NO_FEEDS_FILE, Feed
from chalicelib.core.errors import Conflict
from chalicelib.flows.intake.archive import move_file
from chalicelib.flows.rebuild.inventory import Inventory, lacking, take_inventory
from chalicelib.flows.rebuild.redo import redo
from chalicelib.flows.services import Services
from chalicelib.store.bucket import ledger
from chalicelib.store.bucket.landing_notes import drop_notes, read_note
from chalicelib.store.bucket.objects import Stored
from chalicelib.store.delivery import Delivery
from chalicelib.store.mongo.arrivals import deliveries, delivery_queue, delivery_rebuild
from chalicelib.store.mongo.database import now
from chalicelib.store.mongo.leases import Lease, LeaseLost, hold_collection
from chalicelib.store.mongo.pulls.remote_files import save_files
from chalicelib.store.mongo.shards import check_shard_keys

_UNRECORDED = "The bucket has its file, but no record of its settings and outcome. `feeddock retry` loads it."


class ReportedDelivery(msgspec.Struct, frozen=True):
    id: str
    feed: str
    file: str
    message: str


class Report(msgspec.Struct, frozen=True):
    """docs/recovery.md explains each part."""

    dry_run: bool
    turns: int
    deliveries: int
    different: list[ReportedDelivery]
    missing: list[ReportedDelivery]
    gaps: list[int]
    waiting: int


def preview_rebuild(services: Services) -> Report:
    return _report(take_inventory(services), [], dry_run=True)


def rebuild(services: Services) -> Report:
    """Until its last turn is in place the bucket is ahead, which keeps other work out also if this is killed."""
    database = services.database
    try:
        with _all_leases(services) as leases:
            found = take_inventory(services)
            _finish_moves(services, found)
            _remember_pulls(services, found)
            for delivery in deliveries.flagged(database, "untold") if found.turns else ():
                delivery_queue.clear_flag(database, delivery, "untold")
            _redo_all(replace(services, config=lambda: NO_FEEDS_FILE), leases, found)
            for number, stored in found.unrecorded.items():
                delivery_queue.add_ended(database, _unrecorded(services, number, stored))
    except LeaseLost:
        raise Conflict("Another process has taken over the rebuild.", "Run it again to see what is left.") from None
    return _report(found, delivery_rebuild.take_different(database), dry_run=False)


@contextmanager
def _all_leases(services: Services) -> Iterator[dict[str, Lease]]:
    leases: dict[str, Lease] = {}
    with ExitStack() as held:
        for collection in sorted({page.collection for page in ledger.pages(services.bucket)}):
            with services.progress.during(task := "Waiting for another loader"):
                while (lease := held.enter_context(hold_collection(services.database, collection))) is None:
                    services.progress.update(task, 0)
                    time.sleep(0.2)
            check_shard_keys(services.database, collection)
            leases[collection] = lease
        yield leases


def _finish_moves(services: Services, found: Inventory) -> None:
    for delivery, stored in found.unmoved.values():
        assert delivery.archive
        move_file(services, delivery, stored, delivery.archive)
        drop_notes(services.bucket, [stored])


def _remember_pulls(services: Services, found: Inventory) -> None:
    """Each partner's file as it was when it last landed. The next pull finds that it did land, and compares."""
    waiting = (read_note(services.bucket, stored.key).pulled for stored in found.waiting)
    states = sorted([*found.pulled.values(), *filter(None, waiting)], key=lambda state: state.landings)
    with suppress(LeaseLost):  # the database knows of later landings of some, and keeps those
        save_files(services.database, list({state.id: state for state in states}.values()))


def _redo_all(services: Services, leases: dict[str, Lease], found: Inventory) -> None:
    done = 0
    with services.progress.during(task := "Rebuilding"):
        for page in found.pages:
            if page.collection not in leases:  # a first delivery has ended since the leases were taken
                raise LeaseLost
            for turn in lacking(services, page):
                turn.delivery.archive = found.places[turn.delivery.number]
                redo(services, leases[page.collection], turn)
                services.progress.update(task, done := done + 1, len(found.turns))


def _unrecorded(services: Services, number: int, stored: Stored) -> Delivery:
    """A failed delivery keeps the file's number taken, and can be retried."""
    feed, name = _feed_and_name(stored)
    settings = services.config().feeds.get(feed) or Feed(name=feed)
    head = Delivery(number=number, turn=number, feed=feed, collection=settings.collection, file=name, received=now())
    head.status, head.error, head.stored, head.archive = "failed", _UNRECORDED, stored, stored.key
    return head


def _feed_and_name(archived: Stored) -> tuple[str, str]:
    parts = archived.key.split("/")
    return parts[1], parts[-1]


def _report(found: Inventory, different: list[Delivery], dry_run: bool) -> Report:
    missing = [
        ReportedDelivery(one.id, one.feed, one.file, f"{one.archive} is not in the bucket.")
        for one in found.lost.values()
    ]
    missing += [
        ReportedDelivery(str(number), *_feed_and_name(one), _UNRECORDED) for number, one in found.unrecorded.items()
    ]
    differences = [ReportedDelivery(one.id, one.feed, one.file, one.difference or "") for one in different]
    return Report(dry_run, len(found.turns), len(found.places), differences, missing, found.gaps, len(found.waiting))
