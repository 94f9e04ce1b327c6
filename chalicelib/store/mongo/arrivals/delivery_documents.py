"""A delivery as a MongoDB document."""

from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import Any

import msgspec

from chalicelib.core.answers.receipts import Outcome, UndoOutcome
from chalicelib.store.delivery import Delivery, Reading, Redo, SavedWork
from chalicelib.store.mongo.database import Database, Document, MongoCollection, own
from chalicelib.store.mongo.overflow import pack_bytes, unpack_bytes

# These can be large, and have partners' names as keys.
_PACKED: dict[str, Any] = {
    "outcome": Outcome,
    "undone": UndoOutcome,
    "saved": SavedWork,
    "readings": list[Reading],
    "redo": Redo,
}
BRIEF = {"saved": 0, "readings": 0, "settings": 0, "ranking": 0, "redo": 0}


def find_deliveries(
    database: Database,
    where: Document,
    left_out: dict[str, int] | None = BRIEF,
    order: tuple[str, int] | None = None,
    limit: int = 0,
    index: list[tuple[str, int]] | None = None,
) -> Iterator[Delivery]:
    found = deliveries_table(database).find(where, left_out, sort=order and [order], limit=limit, hint=index)
    return (decode(database, document) for document in found)


def encode(database: Database, delivery: Delivery, names: Iterable[str]) -> Document:
    document: Document = {}
    for name in names:
        value = getattr(delivery, name)
        if name in _PACKED:
            document[name] = pack_bytes(database, msgspec.msgpack.encode(value), delivery.collection) if value else None
        else:
            document["_id" if name == "number" else name] = msgspec.to_builtins(value, builtin_types=(datetime,))
    if "outcome" in document:
        # Each feed's chart and state are worked out from these.
        document["outcome"] |= {"read": delivery.outcome.read, "rejected": delivery.outcome.rejected}
        document["outcome"] |= {"excerpt": True} if delivery.outcome.excerpt else {}
    return document


def decode(database: Database, document: Document) -> Delivery:
    packed = {name: document.pop(name, None) for name in _PACKED}
    delivery = msgspec.convert(document, Delivery, builtin_types=(datetime,))
    for name, value in packed.items():
        if value:
            setattr(delivery, name, msgspec.msgpack.decode(unpack_bytes(database, value), type=_PACKED[name]))
    return delivery


def deliveries_table(database: Database) -> MongoCollection:
    return own(database, "deliveries")
