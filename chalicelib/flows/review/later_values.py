"""What an old file would undo of those that arrived after it. A hold or a retry does not make it younger."""

from collections.abc import Iterator

from chalicelib.flows.rewrite.standing import standing_readings
from chalicelib.flows.services import Services
from chalicelib.merge.batches import Sent
from chalicelib.merge.claims import GIVING
from chalicelib.store.bucket.staged import saved_batches
from chalicelib.store.delivery import Reading
from chalicelib.store.mongo.arrivals import deliveries
from chalicelib.store.mongo.contents import journal


def count_sent_later(
    services: Services, collection: str, arrival: int | None, wanted: dict[str, set[str] | None]
) -> int:
    """How many of these were sent by a file that arrived later: fields by ID, or with None the record. Uses them up."""
    if not wanted or arrival is None:
        return 0
    database, count = services.database, 0
    later = {one.number for one in deliveries.standing(database, collection, arrival) if one.arrival > arrival}
    for reading in standing_readings(database, collection, arrival):
        for record_id, sent in _sent(services, collection, reading) if reading.delivery in later else ():
            if record_id not in wanted:
                continue
            keys = wanted.pop(record_id)
            left = keys.difference(sent) if keys and sent is not None else set()
            count += 1 if keys is None else len(keys) - len(left)
            if left:
                wanted[record_id] = left
    return count


def _sent(services: Services, collection: str, reading: Reading) -> Iterator[tuple[str, Sent]]:
    for batch in saved_batches(services.bucket, reading.staged, {}):
        for rows in (section.rows for section in batch if section.role in GIVING):
            yield from zip(rows.ids, rows.records, strict=True)
    for entry in journal.entries(services.database, collection, *reading.stamps):
        for origin, places in entry.merged.runs():
            if origin.role in ("merge", "replace", "merge across feeds", "replace across feeds"):
                yield from ((entry.merged.ids[at], entry.merged.sent[at]) for at in places)
