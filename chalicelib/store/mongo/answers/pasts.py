"""Pipeline stages that give a collection as it was: its unchanged records, and earlier versions of the others."""

import os
from collections.abc import Sequence
from datetime import timedelta
from itertools import takewhile

import bson
from bson.raw_bson import RawBSONDocument

from chalicelib.core.names import BOOKKEEPING, document_id
from chalicelib.merge.stored import Current
from chalicelib.store.mongo.contents.bookkeeping import bookkeeping, not_reached_by
from chalicelib.store.mongo.database import Database, Document, now, own

INLINE_BYTES = 512 * 1024
"""A pipeline holds 16 MB, and has them again for each time that its query reads the collection."""


class EarlierVersions:
    """A few travel in the pipeline itself. More are saved, and last for `lifetime`."""

    def __init__(self, database: Database, collection: str, stop: int, lifetime: timedelta) -> None:
        self._table, self._prefix = own(database, "pasts"), document_id(collection, "")
        self._stop, self._lifetime = stop, lifetime
        self._name = os.urandom(12).hex()
        self._held: list[RawBSONDocument] = []
        self._held_bytes = 0
        self.saved = 0

    def add(self, versions: dict[str, Current]) -> None:
        for record_id, (stamp, record, claims) in versions.items():
            if record is not None:
                document = {"_id": self._prefix + record_id, **record, BOOKKEEPING: bookkeeping(stamp, claims)}
                self._held.append(RawBSONDocument(encoded := bson.encode(document)))
                self._held_bytes += len(encoded)
        if self._held_bytes > INLINE_BYTES:
            head = {"name": self._name, "expires": now() + self._lifetime}
            self._table.insert_many([{**head, "record": record} for record in self._held])
            self.saved += len(self._held)
            self._held, self._held_bytes = [], 0

    def stages(self) -> list[Document]:
        stages: list[Document] = [{"$match": not_reached_by(self._stop)}]
        if self._held:
            stages.append({"$unionWith": {"pipeline": [{"$documents": {"$literal": [*self._held]}}]}})
        if self.saved:
            saved = [{"$match": {"name": self._name}}, {"$replaceWith": "$record"}]
            stages.append({"$unionWith": {"coll": self._table.name, "pipeline": saved}})
        return stages


def cut_early(pipeline: list[Document], stages: Sequence[Document]) -> list[Document]:
    """Where only the first rows of an order are wanted from `stages`, take only so many of the unchanged records.

    MongoDB does not see that by itself, and would read them all though an index has the order.
    """
    start, rest = pipeline[: len(stages)], pipeline[len(stages) :]
    matches = list(takewhile(lambda stage: "$match" in stage, rest))
    match rest[len(matches) :]:
        case [{"$sort": _} as order, {"$limit": _} as limit, *_] if len(stages) > 1 and start == list(stages):
            return [pipeline[0], *matches, order, limit, *pipeline[1:]]
    return pipeline
