"""Reading what format 1 stored. While the upgrade runs, all that it reads of that format is kept unchanged."""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

import bson
import msgspec

from chalicelib.core.catalog import Fields, unpack
from chalicelib.core.model import Doubtful, Marker, Record
from chalicelib.merge.batches import Sent
from chalicelib.store.delivery import Delivery
from chalicelib.store.mongo.contents.journal import EntryKind
from chalicelib.store.mongo.database import Database, Document, MongoCollection, own

KEPT = "format1"
"""The key under which a delivery keeps what the upgrade overwrites, and the prefix of the upgrade's own tables."""
OVERWRITTEN = ("outcome", "undone", "place")

_INSERTED, _VERBATIM = -1, -2


class OldChange(NamedTuple):
    previous: int
    old: Record
    new: Record | None
    """None if the record is removed."""


@dataclass(frozen=True)
class OldDelivery:
    delivery: Delivery
    """All that both formats store alike."""
    outcome: Document
    undone: Document | None
    place: Document | None

    @property
    def is_unfinished(self) -> bool:
        """Whether its latest turn may have been cut short while it changed records."""
        return self.delivery.task in ("load", "undo", "roll back")

    @property
    def stands(self) -> bool:
        return self.delivery.status == "loaded"

    @property
    def batches(self) -> int:
        """How many journal entries its load wrote."""
        return int(self.place["written"]) if self.place else 0

    def fields(self) -> Fields:
        """Those that its file sent."""
        return unpack(self.place["reading"]["sent"]) if self.place and self.place["reading"] else {}


@dataclass(frozen=True)
class OldEntry:
    """Its stamp means the same in both formats. Only a load has `numbers`, `origins` and `sent`."""

    stamp: int
    delivery: int
    action: EntryKind
    time: datetime
    ids: list[str]
    numbers: list[int]
    origins: list[tuple[int, str | None, str | None, bool, list[str]]]
    """The place of the first row, its member and sheet, whether it replaces, and the path of `newer_by`."""
    sent: list[Sent]
    changes: dict[int, OldChange]
    earlier: dict[int, Any]


def kept(database: Database, name: str) -> MongoCollection:
    return own(database, f"{KEPT}.{name}")


def old_deliveries(database: Database, where: Document) -> Iterator[OldDelivery]:
    """Oldest first. One that was registered after the upgrade began only waits, and needs no upgrade."""
    table = own(database, "deliveries")
    numbers = [found["_id"] for found in table.find({**where, KEPT: {"$exists": True}}, ["_id"], sort=[("_id", 1)])]
    for start in range(0, len(numbers), 20):
        left_out = dict.fromkeys([*OVERWRITTEN, "readings"], 0)
        for found in table.find({"_id": {"$in": numbers[start : start + 20]}}, left_out, sort=[("_id", 1)]).to_list():
            old = found[KEPT]
            delivery = msgspec.convert(found, Delivery, builtin_types=(datetime,))
            yield OldDelivery(delivery, old["outcome"], old["undone"], old["place"])


def journaled_deliveries(database: Database, collection: str) -> set[int]:
    return set(kept(database, "journal").distinct("delivery", {"collection": collection, "action": "load"}))


def old_entries(database: Database, collection: str) -> Iterator[OldEntry]:
    after = -1
    while found := kept(database, "journal").find_one(
        {"collection": collection, "_id": {"$gt": after}}, sort=[("_id", 1)]
    ):
        after = int(found["_id"])
        rest = [piece["bytes"] for name in found["pieces"] for piece in own(database, "overflow").find({"_id": name})]
        body = bson.decode(zlib.decompress(b"".join([found["body"], *rest])))
        patterns: dict[int, Sent] = {_INSERTED: None, **dict(enumerate(map(tuple, body["patterns"])))}
        yield OldEntry(
            *(after, found["delivery"], found["action"], found["time"], body["ids"], body["rows"], body["origins"]),
            sent=[
                _with_markers(*body["verbatim"][str(at)]) if number == _VERBATIM else patterns[number]
                for at, number in enumerate(body["sent"])
            ],
            changes={at: OldChange(*change) for at, *change in body["changes"]},
            earlier={int(at): rows for at, rows in body["earlier"].items()},
        )


def old_catalog(database: Database, collection: str, unfinished: set[int]) -> tuple[Fields, str | None] | None:
    """The fields and the key of the ID, as they were before any of the `unfinished` turns began."""
    found = kept(database, "collections").find_one({"_id": collection, "version": {"$gt": 0}})
    if found is None:
        return None
    state = found["before" if found["turn"] in unfinished else "now"]
    return unpack(state["fields"]), state["id_key"]


def _with_markers(values: Record, markers: dict[str, str], doubtful: list[str]) -> Record:
    marked: Record = {key: Marker(marker) for key, marker in markers.items()}
    return values | marked | {key: Doubtful(values[key]) for key in doubtful}
