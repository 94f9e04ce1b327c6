"""The upgrade from format 1, in stages. It can be cut short at any call; the next run goes on."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from chalicelib.core.progress import Progress
from chalicelib.store.mongo.arrivals import deliveries
from chalicelib.store.mongo.database import FORMAT, Database, about, make_indexes, needs_upgrade, own
from chalicelib.store.mongo.leases import Lease, LeaseLost, hold_collection
from chalicelib.store.mongo.migrations.collection import prepare_upgrade
from chalicelib.store.mongo.migrations.format1 import KEPT, kept
from chalicelib.store.mongo.migrations.new_keys import Spelling
from chalicelib.store.mongo.migrations.patches import apply_patches
from chalicelib.store.mongo.migrations.shut_out import shut_out

_UPGRADE = "_upgrade"
"""The name of the upgrade's own lease, which no collection can have."""


def upgrade_database(database: Database, spelling: Spelling, progress: Progress, finish: Callable[[], None]) -> None:
    """`finish` is called once all is in format 2, while nothing else may use the database yet."""
    while needs_upgrade(about(database)):
        with suppress(LeaseLost), _waiting_for(database, _UPGRADE) as lease:
            if about(database)["format"] < FORMAT:
                # From here on, the release that wrote format 1 refuses to connect.
                _enter(database, lease, "shutting out")
            if about(database).get("upgrading") == "shutting out":
                shut_out(database, lease)
                make_indexes(database)
                _enter(database, lease, "converting")
            if about(database).get("upgrading") == "converting":
                for collection in deliveries.collections(database):
                    _convert(database, collection, spelling, progress)
                _enter(database, lease, "clearing")
            if about(database).get("upgrading") == "clearing":
                _clear(database)
                finish()
                _enter(database, lease, None)


def _enter(database: Database, lease: Lease, stage: str | None) -> None:
    lease.check()
    own(database, "about").update_one({"_id": "database"}, {"$set": {"format": FORMAT, "upgrading": stage}})


def _convert(database: Database, collection: str, spelling: Spelling, progress: Progress) -> None:
    stages, name = kept(database, "stages"), {"_id": collection}
    with _waiting_for(database, collection) as lease:
        if stages.find_one(name) is None:
            prepare_upgrade(database, lease, spelling, progress)
            lease.check()
            stages.replace_one(name, {"patched": False}, upsert=True)
        if stages.find_one({**name, "patched": False}):
            apply_patches(database, lease)
            stages.replace_one(name, {"patched": True})


def _clear(database: Database) -> None:
    """Previews last an hour, and are asked for again."""
    own(database, "deliveries").update_many({KEPT: {"$exists": True}}, {"$unset": {KEPT: "", "place": ""}})
    own(database, "previews").delete_many({})
    own(database, "removed").drop()
    for name in ("collections", "journal", "patches", "stages"):
        kept(database, name).drop()


@contextmanager
def _waiting_for(database: Database, name: str) -> Iterator[Lease]:
    while True:
        with hold_collection(database, name) as lease:
            if lease:
                yield lease
                return
        time.sleep(0.2)
