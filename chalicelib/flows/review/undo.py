"""Take a delivery back: on request, or because its load failed midway."""

from collections.abc import Iterator
from contextlib import suppress

from pymongo.errors import BulkWriteError

from chalicelib.core.catalog import add_fields, sum_fields, unpack
from chalicelib.core.errors import BadFile, Conflict
from chalicelib.core.interpreter import bulk_work
from chalicelib.flows.load.load import uncounted
from chalicelib.flows.load.outcomes import undo_outcome
from chalicelib.flows.load.turn import OutOfTime, Turn, starting_state
from chalicelib.flows.operate.history_span import history_span
from chalicelib.flows.review.timeline import Step, clean_start, load_entries, timelines, without_undone
from chalicelib.flows.services import Services
from chalicelib.merge.changes import Rules, difference
from chalicelib.store.mongo import journal, records
from chalicelib.store.mongo.catalogs import CatalogState, state_before
from chalicelib.store.mongo.database import Database, Document, now
from chalicelib.store.mongo.deliveries import Delivery
from chalicelib.store.mongo.journal import REVERSAL, Action, Body, Change, Entry, stamp_of, turn_of
from chalicelib.store.mongo.tally import Tally


def undo(turn: Turn) -> None:
    delivery, services = turn.delivery, turn.services
    before = turn.catalog_before()
    batches = _undo_timelines(services.database, delivery, stamp_of(delivery.turn))
    with services.progress.during(f"Undoing {delivery.file}"):
        tally, named, error = _reverse(turn, "undo", batches, before)
    after = _state_without(delivery, before, tally)
    turn.write_catalog(before, after)
    outcome = undo_outcome(before.fields, after.fields, tally, named)
    undone = {"turn": delivery.turn, "time": now(), "outcome": outcome}
    turn.save(status="undone", task="archive", undone=undone, error=error, untold=bool(error))


def has_begun(turn: Turn) -> bool:
    start = stamp_of(turn.delivery.turn, REVERSAL)
    return bool(journal.tallies(turn.services.database, turn.delivery.collection, start, start + 1))


@bulk_work()
def preview_undo(services: Services, delivery: Delivery) -> Document:
    before = starting_state(services, delivery.collection)
    tally, named = Tally(), 0
    for batch in _undo_timelines(services.database, delivery, None):
        tally.add(_reversal(services.database, delivery, batch)[1])
        named += len(batch)
    return undo_outcome(before.fields, _state_without(delivery, before, tally).fields, tally, named)


def roll_back(turn: Turn) -> None:
    """Leave nothing of a load that has failed."""
    delivery, database = turn.delivery, turn.services.database
    # The catalog is written before any record, so without one there is nothing to take back.
    if before := state_before(database, delivery.collection, delivery.turn):
        for entry in load_entries(database, delivery, delivery.turn):
            # Finishing its changes first gives each record a stamp that fences out a paused loader.
            with suppress(BulkWriteError):
                _change_what_can_be(database, entry)
        span = stamp_of(delivery.turn), stamp_of(delivery.turn, REVERSAL)
        _reverse(turn, "roll back", timelines(database, delivery, delivery.turn, *span), before)
        if before != state_before(database, delivery.collection):
            turn.write_catalog(before, before)
    turn.save(status="failed", task="archive", finished=now(), loaded_turn=delivery.turn, outcome={}, untold=True)


def check_undoable(services: Services, delivery: Delivery) -> None:
    span = history_span(services, delivery.collection)
    if span is not None and delivery.finished and delivery.finished < now() - span:
        raise _expired(delivery)
    check_journal(services.database, delivery)


def check_journal(database: Database, delivery: Delivery) -> None:
    """Entries expire oldest first and a whole turn at a time, so one look at the oldest tells."""
    if delivery.place and delivery.place["written"]:
        oldest = journal.first_stamp(database, delivery.collection)
        if oldest is None or oldest > stamp_of(delivery.loaded_turn or 0):
            raise _expired(delivery)


def remove_late_inserts(database: Database, delivery: Delivery) -> None:
    if delivery.status in ("undone", "failed") and delivery.loaded_turn:
        for entry in load_entries(database, delivery, delivery.loaded_turn):
            records.remove_late_inserts(database, entry)


def _expired(delivery: Delivery) -> Conflict:
    hint = f"To undo deliveries for longer, raise `history` in [collections.{delivery.collection}]."
    return Conflict(f"Delivery {delivery.id} cannot be undone: its journal has expired.", hint)


def _undo_timelines(database: Database, delivery: Delivery, stop: int | None) -> Iterator[dict[str, list[Step]]]:
    loaded = delivery.loaded_turn or 0
    return timelines(database, delivery, loaded, stamp_of(clean_start(database, delivery.collection, loaded)), stop)


@bulk_work()
def _reverse(
    turn: Turn, action: Action, batches: Iterator[dict[str, list[Step]]], before: CatalogState
) -> tuple[Tally, int, str | None]:
    delivery, database, collection = turn.delivery, turn.services.database, turn.delivery.collection
    done = journal.tallies(database, collection, stamp_of(delivery.turn, REVERSAL), stamp_of(delivery.turn + 1))
    total, named, worked = Tally(), 0, False
    error = None
    for number, batch in enumerate(batches):
        stamp = stamp_of(delivery.turn, REVERSAL + number)
        named += len(batch)
        if stamp + 1 in done:  # batches go one at a time, so this one is wholly written
            total.add(done[stamp])
            continue
        if worked and turn.deadline.passed:
            raise OutOfTime
        body, tally = _reversal(database, delivery, batch)
        entry = turn.commit(Entry(stamp, collection, delivery.number, action, body, tally))
        total.add(entry.tally)
        if action == "undo":
            # Restored values may be of a kind that the catalog no longer lists.
            fields = sum_fields(before.fields)
            total.adjust(fields, only_up=True)
            turn.write_catalog(before, CatalogState(fields, before.id_key, before.merges))
        error = _change_what_can_be(database, entry) or error
        worked = stamp not in done
        turn.services.progress.update(f"Undoing {delivery.file}", named)
    return total, named, error and f"Some records could not be restored. {error}"


def _change_what_can_be(database: Database, entry: Entry) -> str | None:
    """A unique index of the user's own may refuse an old value. That must not stop the rest, or the queue."""
    for together in (True, False):
        try:
            records.change(database, entry, together)
            return None
        except BadFile as refusal:
            reason = refusal.message
    return reason


def _reversal(database: Database, delivery: Delivery, batch: dict[str, list[Step]]) -> tuple[Body, Tally]:
    body, tally = Body(), Tally()
    # Where every step stands, the record is already what they alone make it.
    touched = [record_id for record_id, steps in batch.items() if not all(step.stands for step in steps)]
    for record_id, (stamp, record) in sorted(records.fetch(database, delivery.collection, touched).items()):
        target = without_undone(record, batch[record_id])
        if target is None:
            body.changes.append(Change(len(body.ids), stamp, record, None))
        elif found := difference(record, target, Rules(replaces=True, exact=_touched(batch[record_id]))):
            body.changes.append(Change(len(body.ids), stamp, *found))
            tally.count_change(record_id, *found)
        elif turn_of(stamp) == delivery.loaded_turn:
            # A later delivery sent the same, so it stays; but under this stamp it would look like a late insert.
            body.changes.append(Change(len(body.ids), stamp, {}, {}))
        else:
            continue
        body.ids.append(record_id)
    tally.count_removals([change.old for change in body.changes if change.new is None])
    return body, tally


def _touched(steps: list[Step]) -> set[str]:
    """The fields whose value may differ though it compares equal, as `true` and 1 do."""
    return {key for step in steps for key in (*step.old, *(step.verbatim[0] if step.verbatim else ()))}


def _state_without(delivery: Delivery, before: CatalogState, tally: Tally) -> CatalogState:
    reading = (delivery.place or {})["reading"]
    fields = sum_fields(before.fields)
    tally.adjust(fields)
    add_fields(fields, uncounted(unpack(reading["sent"])), -1)
    return CatalogState(fields, before.id_key, before.merges - reading["summary"]["merged"])
