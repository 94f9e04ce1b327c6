"""Writing deliveries' turns into the bucket's ledger."""

from collections.abc import Iterator
from itertools import groupby, islice

from msgspec.structs import replace

from chalicelib.core.answers.receipts import Outcome
from chalicelib.core.requests import Correct
from chalicelib.flows.intake.landing import pulled_by_identity
from chalicelib.flows.services import Services
from chalicelib.store.bucket import ledger
from chalicelib.store.bucket.ledger import Turn
from chalicelib.store.delivery import Delivery, Redo
from chalicelib.store.mongo.arrivals import deliveries, delivery_queue
from chalicelib.store.mongo.contents import journal
from chalicelib.store.mongo.database import Database

_PAGE_TURNS = 20


def record_turns(services: Services, done: list[Delivery], places: list[str | None]) -> None:
    """`places` are the keys that their files are about to move to."""
    landed = deliveries.identities(services.database, [delivery.number for delivery in done])
    turns = [_turn(services.database, one, landed, place) for one, place in zip(done, places, strict=True)]
    ledger.write_page(services.bucket, turns)


def record_earlier_turns(services: Services) -> int:
    """Write the turns that the database has and the ledger lacks, and count them. It can be run again."""
    database, bucket, count = services.database, services.bucket, 0
    recorded = {turn.delivery.turn for page in ledger.pages(bucket) for turn in ledger.turns_in(bucket, page)}
    pulled = pulled_by_identity(database)
    for collection in deliveries.collections(database):
        delivery_queue.queue_those_that_overtook(database, collection)
        ended = sorted(
            (past.turn, one.number) for one in deliveries.all_in(database, collection) for past in _ended_turns(one)
        )
        for is_recorded, run in groupby(ended, lambda pair: pair[0] in recorded):
            while not is_recorded and (page := dict(islice(run, _PAGE_TURNS))):
                whole = deliveries.whole(database, page.values())
                landed = deliveries.identities(database, list(whole))
                states = {past.turn: past for one in whole.values() for past in _ended_turns(one)}
                for past in states.values():
                    past.pulled = past.pulled or pulled.get(landed.get(past.number, ""))
                ledger.write_page(bucket, [_turn(database, states[at], landed, states[at].archive) for at in page])
                count += len(page)
    return count


def _ended_turns(delivery: Delivery) -> Iterator[Delivery]:
    """The delivery as each of its turns left it, as far as its present state tells."""
    read_in = delivery.loaded_turn or delivery.number
    held = replace(delivery, status="held", approved=False, error=None, undone=None, rewrites=[])
    if read_in != delivery.number:
        yield replace(held, turn=delivery.number, loaded_turn=delivery.number, outcome=Outcome())
    if read_in != delivery.turn:
        was_loaded = delivery.status in ("loaded", "undone")
        loaded = replace(delivery, status="loaded", error=None, undone=None)
        yield replace(loaded if was_loaded else held, turn=read_in)
    if not delivery.task:
        yield delivery


def _turn(database: Database, delivery: Delivery, landed: dict[int, str], place: str | None) -> Turn:
    kept = replace(delivery, task=None, archive=place, readings=[], saved=None, untold=False, interrupted=False)
    return Turn(kept, landed.get(delivery.number), _redo(database, delivery), delivery.archive)


def _redo(database: Database, delivery: Delivery) -> Redo:
    if delivery.status != "loaded" or delivery.loaded_turn != delivery.turn:
        return Redo()
    if isinstance(delivery.request, Correct):
        pinned: dict[str, list[str]] = {}
        for entry in journal.entries(database, delivery.collection, *delivery.readings[0].stamps):
            for record_id, sent in zip(entry.merged.ids, entry.merged.sent, strict=True):
                pinned.setdefault(record_id, []).extend(sent or ())
        return Redo(pinned=pinned)
    return Redo(replayed={one.delivery: one.settings for one in delivery.readings if delivery.kind == "replay"})
