"""Everything that a user can see of an installation, in a form that two runs can be compared by."""

from msgspec import to_builtins

from chalicelib.core.errors import NotFound
from chalicelib.flows.query.fields import list_fields
from chalicelib.flows.review.history import record_history
from chalicelib.flows.review.lookup import all_issues, list_deliveries
from chalicelib.flows.review.receipts import receipt
from chalicelib.store.mongo.arrivals.deliveries import get
from chalicelib.store.mongo.contents import catalogs


def stored_records(services, collection="metadata"):
    found = services.database[collection].find({}, {"_fd": 0})
    return {record.pop("_id").removeprefix(f"{collection}_"): record for record in found}


def history(services, record_id):
    try:
        return [{**change, "time": None} for change in to_builtins(record_history(services, "metadata", record_id))]
    except NotFound:
        return None


def receipts(services, limit=0):
    """Newest first."""
    return [to_builtins(receipt(delivery)) for delivery in list_deliveries(services, limit=limit)]


def visible(services, ids):
    shown = receipts(services)
    timeless = {"received": None, "finished": None}
    return {
        "records": stored_records(services),
        "fields": list_fields(services, "metadata"),
        "history": {record_id: history(services, record_id) for record_id in ids},
        "receipts": [{**one, **timeless, "undone": one["undone"] and {**one["undone"], "time": None}} for one in shown],
        "issues": [list(all_issues(services, get(services.database, one["id"]))) for one in shown],
        "bucket": sorted(
            {one.key for one in services.bucket.list("") if not one.key.startswith(("outages/", "ledger/", "."))}
        ),
    }


def backup(database, session=None):
    """Gives the function that restores it."""
    saved = {name: list(database[name].find(session=session)) for name in database.list_collection_names()}

    def restore():
        for name in database.list_collection_names():
            database[name].delete_many({})
            if saved.get(name):
                database[name].insert_many(saved[name])
        catalogs._cache.clear()

    return restore


def lose_database(services):
    for name in services.database.list_collection_names():
        if name != "_feeddock.about":
            services.database[name].delete_many({})
    catalogs._cache.clear()


def empty(services):
    """Start again, which is quicker than making a new database."""
    lose_database(services)
    for stored in services.bucket.list(""):
        services.bucket.delete(stored)
