"""How many stored records to take at once. Their IDs do not tell their size, as a file's rows do."""

from collections.abc import Iterator

from chalicelib.core.limits import BATCH_BYTES, BATCH_RECORDS
from chalicelib.core.names import document_id
from chalicelib.store.mongo.database import Database, Document

FEW = 64
"""So many are taken without asking."""
_SAMPLE = 16
_MOST_BYTES = 4 * BATCH_BYTES


def in_batches(database: Database, collection: str, ids: list[str]) -> Iterator[list[str]]:
    for start in range(0, len(ids), BATCH_RECORDS):
        some = ids[start : start + BATCH_RECORDS]
        size = batch_size(database, collection, some) if len(some) > FEW else FEW
        yield from (some[at : at + size] for at in range(0, len(some), size))


def batch_size(database: Database, collection: str, ids: list[str]) -> int:
    """For records like these."""
    sample = [document_id(collection, one) for one in ids[:: len(ids) // _SAMPLE or 1]]
    weigh: list[Document] = [
        {"$match": {"_id": {"$in": sample}}},
        {"$group": {"_id": None, "bytes": {"$avg": {"$bsonSize": "$$ROOT"}}}},
    ]
    usual = next((found["bytes"] for found in database[collection].aggregate(weigh)), 1)
    return max(1, min(BATCH_RECORDS, int(_MOST_BYTES / usual)))
