"""One delivery's turn at its collection, under the collection's lease."""

from dataclasses import dataclass
from typing import Any

from chalicelib.core.catalog import walk
from chalicelib.core.errors import BadFile
from chalicelib.core.model import Deadline
from chalicelib.core.names import STAMP, key_of
from chalicelib.flows.services import Services
from chalicelib.store.mongo import deliveries, journal
from chalicelib.store.mongo.catalogs import CatalogState, state_before, write_state, written_state_before
from chalicelib.store.mongo.deliveries import Delivery
from chalicelib.store.mongo.journal import Entry
from chalicelib.store.mongo.leases import Lease
from chalicelib.store.mongo.scan import scan_catalog


class OutOfTime(Exception):
    """The deadline is near. The work has saved its place, and a later run goes on from there."""


@dataclass
class Turn:
    services: Services
    lease: Lease
    delivery: Delivery
    deadline: Deadline

    def save(self, **values: Any) -> None:
        self.delivery = deliveries.save(self.services.database, self.lease, self.delivery, **values)

    def catalog_before(self) -> CatalogState:
        collection, turn = self.delivery.collection, self.delivery.turn
        return written_state_before(self.lease, turn) or starting_state(self.services, collection, turn)

    def write_catalog(self, before: CatalogState, now: CatalogState) -> None:
        write_state(self.lease, self.delivery.turn, before, now)

    def commit(self, entry: Entry) -> Entry:
        """Journal an entry, and give the one whose records may now be written."""
        standing = journal.commit(self.services.database, entry)
        # Checked after the write: either this fails, or any successor will find the entry and account for it.
        self.lease.check()
        return standing


def starting_state(services: Services, collection: str, turn: int | None = None) -> CatalogState:
    """Before its first load, a collection may already hold documents of another origin."""
    if state := state_before(services.database, collection, turn):
        return state
    fields = scan_catalog(services.database, collection).fields
    fields = {key: one for key, one in fields.items() if key not in ("_id", STAMP)}
    if odd := next((one.name for _, one in walk(fields) if key_of(one.name) != one.name), None):
        message = (
            f'The collection {collection} has documents with the key "{odd}", which feeddock would store otherwise.'
        )
        raise BadFile(message, "Load into another collection.")
    return CatalogState(fields)
