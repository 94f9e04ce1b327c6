"""Which readings stand, and how far back the journal must be gone through to apply them again."""

import math
from collections.abc import Iterable, Iterator

from chalicelib.core.errors import Conflict
from chalicelib.flows.operate.history_span import history_span
from chalicelib.flows.services import Services
from chalicelib.store.bucket.staged import saved_batches
from chalicelib.store.delivery import Delivery, Reading
from chalicelib.store.mongo.arrivals import deliveries
from chalicelib.store.mongo.contents import journal
from chalicelib.store.mongo.database import Database, now


def clean_start(database: Database, collection: str, turn: int) -> int:
    """The last turn, up to `turn`, at whose start the records were as no undo or replay has changed them since."""
    while past := [reached for reached, own in deliveries.rewrites(database, collection, turn) if reached < turn < own]:
        turn = min(past)
    return turn


def standing_readings(
    database: Database, collection: str, start: int, without: int | None = None, replayed: Iterable[Reading] = ()
) -> Iterator[Reading]:
    """Of each loaded delivery from the turn `start` on, its latest reading, in order.

    They are those that would stand had the delivery `without` never come, and once those in `replayed` do.
    """
    replays = [one for one in deliveries.standing_replays(database, collection, start) if one.number != without]
    latest = {reading.delivery: reading for reading in (*(r for one in replays for r in one.readings), *replayed)}
    for delivery in deliveries.standing(database, collection, start):
        if delivery.number != without and delivery.kind != "replay" and delivery.readings:
            yield latest.get(delivery.number, delivery.readings[0])


def named_by(services: Services, collection: str, reading: Reading) -> Iterator[list[str]]:
    """The IDs that it names or withdrew, a batch at a time."""
    for batch in saved_batches(services.bucket, reading.staged, {}):
        yield [record_id for section in batch if section.role != "wait" for record_id in section.rows.ids]
    for entry in journal.entries(services.database, collection, *reading.stamps):
        yield entry.merged.ids


def has_expired(services: Services, delivery: Delivery) -> bool:
    """Entries expire oldest first and a whole turn at a time, so one look at the oldest that it needs tells."""
    span = history_span(services, delivery.collection)
    if span is not None and delivery.finished and delivery.finished < now() - span:
        return True
    database, collection = services.database, delivery.collection
    if delivery.rewrites:
        reached = min(turn for turn, _ in delivery.rewrites)
        return journal.last_forgotten(database, collection).stamp >= journal.stamp_of(reached)
    firsts = [reading.stamps[0] for reading in delivery.readings if reading.stamps[1]]
    return bool(firsts) and (journal.oldest_stamp(database, collection) or math.inf) > min(firsts)


def check_undoable(services: Services, delivery: Delivery) -> None:
    if delivery.kind == "ranking":
        raise Conflict(f"Delivery {delivery.id} follows from the feeds file.", "Change priority or prefer back there.")
    if has_expired(services, delivery):
        hint = f"To undo deliveries for longer, raise `history` in [collections.{delivery.collection}]."
        raise Conflict(f"Delivery {delivery.id} cannot be undone: its journal has expired.", hint)
